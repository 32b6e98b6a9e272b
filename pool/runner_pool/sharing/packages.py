"""Imports installed packages into a fork of a template, which takes the template's place if it stays safe.

A fork that finds a package unsafe says which and ends, and another tries without it. The template
itself never changes, so the pool can always go back to it.
"""

import builtins
import gc
import importlib
import marshal
import os
import sys
from functools import partial
from typing import Any, NoReturn

from runner_pool import cpython, origins, procs, signals
from runner_pool.sharing import imports
from runner_pool.sharing.findings import Findings
from runner_pool.sharing.lazy import Preloaded
from runner_pool.sharing.survey import Survey

# Each costs an import of the packages before it. After this many, the rest are left out too.
_MOST_REFUSALS = 4
_REFUSED_EXIT = 119


def fork_with(
    wanted: list[imports.Import], folder: str, refused: dict[str, str], preloaded: Preloaded | None
) -> Findings | int:
    """Returns findings in the fork. In the caller, returns the fork's exit code once it has ended.

    `refused` gains the cause for each package that is left out. With `preloaded`, jobs that do not
    import the packages must notice nothing.
    """
    progress = os.path.join(folder, f"importing-{os.getpid()}")
    refusals = 0
    while True:
        if (pid := os.fork()) == 0:
            return _import_all(wanted, progress, preloaded)
        code = procs.reap_until(pid)  # the slots that it replaces end meanwhile
        if not (data := procs.read(progress)):
            return code
        os.unlink(progress)
        index, cause = marshal.loads(data)
        package = _package(wanted[index])
        refused[package] = cause
        refusals += 1
        later = [each for each in wanted[index:] if _package(each) != package]
        wanted = wanted[:index] + (later if refusals < _MOST_REFUSALS else [])


def _package(wanted: imports.Import) -> str:
    return wanted[0].partition(".")[0]


def _import_all(wanted: list[imports.Import], progress: str, preloaded: Preloaded | None) -> Findings:
    def note(index: int, cause: str) -> None:
        with open(progress, "wb") as file:
            marshal.dump((index, cause), file)

    def refuse(index: int, cause: str) -> NoReturn:
        note(index, cause)
        cpython.run_exit_hooks()
        procs.kill_descendants()
        os._exit(_REFUSED_EXIT)

    cpython.forget_exit_hooks()
    survey = Survey()
    survey.run(lambda: None)  # for what Python loaded as it started, even if no package follows
    total, home = survey.findings(), imports.surroundings()
    with _Output(progress + ".output") as output:
        # One survey for each run of imports from one package, so that it is known which to blame.
        for start, run in _runs(wanted):
            note(start, "ends the process")
            before, survey = _visible_state(), Survey()
            try:
                survey.run(partial(_import, run, home))
            except BaseException as error:
                refuse(start, f"fails by itself, with {type(error).__name__}")
            found = survey.findings()
            if found.hazards:
                refuse(start, found.hazards[0].what)
            if any(each.get("__name__") not in before[0] for each in origins.users_namespaces()):
                refuse(start, "imports your own code")
            if preloaded and (output.is_used() or survey.seeds.seeded_a_stream or _has_changed(before)):
                refuse(start, "prints, or changes settings of the whole process")
            if preloaded:
                preloaded.add_group()
            found.inherit(total)
            total = found
            gc.freeze()  # the next survey then looks only at what is new
    imports.enter(home)
    if wanted:
        os.unlink(progress)
    return total


def _runs(wanted: list[imports.Import]) -> list[tuple[int, list[imports.Import]]]:
    runs: list[tuple[int, list[imports.Import]]] = []
    for index, each in enumerate(wanted):
        if not runs or _package(runs[-1][1][0]) != _package(each):
            runs.append((index, []))
        runs[-1][1].append(each)
    return runs


def _import(wanted: list[imports.Import], home: imports.Surroundings) -> None:
    """Adds the package's own changes of the environment and the path to `home`."""
    for name, around in wanted:
        imports.enter(around or home)
        env, path, _ = imports.surroundings()
        importlib.import_module(name)
        for key, value in imports.changes(env, cpython.raw_environment()).items():
            if value is not None:
                home[0][key] = value
        home[1].extend(each for each in imports.surroundings()[1] if each not in path)


def _visible_state() -> tuple[set[str], list[Any], dict[tuple[str, str], Any]]:
    """The modules, the settings, and the functions that libraries like to replace."""
    root = getattr(sys.modules.get("logging"), "root", None)
    settings = [
        (root.handlers[:], root.level) if root else ([], 30),
        (sys.stdout, sys.stderr, sys.excepthook, sys.getrecursionlimit(), sys.path[:], os.getcwd()),
        [cpython.raw_signal.getsignal(number) for number in (*signals.STOPS, signals.ALARM)],
    ]
    patchable = [builtins, *filter(None, map(sys.modules.get, ("os", "time", "socket", "ssl", "json")))]
    functions = {(each.__name__, k): v for each in patchable for k, v in vars(each).items() if callable(v)}
    return set(sys.modules), settings, functions


def _has_changed(before: tuple[set[str], list[Any], dict[tuple[str, str], Any]]) -> bool:
    _, settings, functions = _visible_state()
    return settings != before[1] or any(functions.get(key) is not old for key, old in before[2].items())


class _Output:
    """Takes what the imports print: another process has shown it already."""

    def __init__(self, path: str) -> None:
        self._fd = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        os.unlink(path)

    def __enter__(self) -> "_Output":
        self._saved = os.dup(2)
        os.dup2(self._fd, 1)
        os.dup2(self._fd, 2)
        return self

    def is_used(self) -> bool:
        return os.fstat(self._fd).st_size > 0

    def __exit__(self, *_: object) -> None:
        os.dup2(self._saved, 1)
        os.dup2(self._saved, 2)
        os.close(self._saved)
        os.close(self._fd)
