"""Watches an import, and then finds what it left."""

import gc
import os
import sys
from collections.abc import Callable
from typing import TypeVar

from runner_pool import procs
from runner_pool.sharing import descriptors, imports, libraries, native_generators, threads
from runner_pool.sharing.exit_hooks import ExitHooks
from runner_pool.sharing.findings import Findings, Hazard
from runner_pool.sharing.patches import Patches
from runner_pool.sharing.seeds import Seeds
from runner_pool.sharing.users_code import UsersCode

T = TypeVar("T")
# SQL whose effect would be lost with its connection, unless a listener repeats it for each new one.
_SESSION_SQL = r"""(?i)["']\s*(pragma|attach|set|use|listen|create\s+temp\w*)\s"""
_LISTENER = r"listens_for\(|event\.listen\(|connection_created|init_command"


class Survey(imports.ImportWatch):
    def __init__(self) -> None:
        super().__init__()
        self.packages: list[imports.Import] = []  # those that another process could repeat
        self.modules: list[str] = []
        self.code = UsersCode()
        self._fds, self._shared_memory = procs.open_fds(), descriptors.shared_memory()
        self._patches = Patches()
        self.seeds = Seeds(self._patches, lambda: self.depth > 0)
        self._exit_hooks = ExitHooks(self._patches)
        self._surroundings = imports.surroundings()

    def run(self, load: Callable[[], T]) -> T:
        self.start()
        self.code.trace()
        try:
            return load()
        finally:
            self.code.pause()
            self.stop()
            self._patches.undo()

    def before_package(self) -> None:
        self.code.pause()
        if (now := imports.surroundings()) != self._surroundings:  # equal ones share their memory
            self._surroundings = now

    def after_package(self, name: str | None, seconds: float) -> None:
        if name and not self.loaded_users_code:
            self.packages.append((name, self._surroundings))
        self.code.trace()

    def after_module(self, name: str) -> None:
        self.modules.append(name)
        self.seeds.watch(name)

    def findings(self) -> Findings:
        """First it closes what libraries hold idle."""
        found, code = Findings(), self.code
        code.finish(gc.get_objects())
        if procs.open_fds() - self._fds:
            has_state = bool(code.ran(_SESSION_SQL)) and not code.anywhere(_LISTENER)
            libraries.drop_idle_connections(gc.get_objects(), has_state)
        if "tqdm.std" in self.modules:
            libraries.release_progress_bars(gc.get_objects())
        gc.collect()  # files that are open only because they are garbage
        objects = gc.get_objects()
        if procs.LINUX:
            threads.survey(found, code)
        descriptors.survey(found, code, objects, procs.open_fds() - self._fds)
        if descriptors.shared_memory() - self._shared_memory:
            place = next(map(str, code.ran(r"\b(R?Lock|Semaphore|Event|Queue|Value|Array|mmap)\(")), None)
            found.hazards.append(Hazard("leaves shared memory or a lock, which jobs would share", place))
        if procs.children(os.getpid()) and (lines := code.ran(r"\b(Popen|Process)\(")):
            found.hazards.append(Hazard("leaves a subprocess running, which jobs would share", str(lines[0])))
        self.seeds.survey(found, code, objects)
        native_generators.survey(found, code, self.modules)
        self._exit_hooks.survey(found, code, objects)
        return found

    def shareable_packages(self, temporary: str) -> list[imports.Import]:
        """Up to the first that was told of a temporary path, which will be gone."""
        if any(name in sys.modules for name in libraries.PATCHERS):
            return []
        first = self.packages[0][1] if self.packages else None
        for index, (_, around) in enumerate(self.packages):
            changed = imports.changes(first[0], around[0]).values() if first and around else ()
            if any(value and value.startswith(os.fsencode(temporary) + b"/tmp") for value in changed):
                return self.packages[:index]
        return self.packages
