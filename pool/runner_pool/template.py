"""Holds what jobs can share, and forks a slot whenever the supervisor asks for one.

The first template imports the entry. If jobs cannot share that import, it leaves a plan and exits,
and the guard starts a second, which holds only the installed packages that the entry imports.
"""

import gc
import marshal
import os
import sys
import time
from typing import NoReturn

from runner_pool import (
    boot,
    cpython,
    exiting,
    frames,
    hugepages,
    messages,
    plan,
    planning,
    procs,
    signals,
    slot,
    sources,
)
from runner_pool.child import Child
from runner_pool.sharing import imports, lazy, packages
from runner_pool.sharing.findings import Findings
from runner_pool.sharing.survey import Survey

_FD_SIZE = 4
_PRELOAD_AGAIN_EXIT = 120
raw_socket = cpython.import_raw_socket()


class Template:
    def __init__(self, folder: str, config: boot.Config, fd: int) -> None:
        self._folder, self._config = folder, config
        self._supervisor = frames.Channel(fd)
        self._handler: boot.Handler | None = None
        self._found = Findings()
        self._child: Child | None = None
        self._preloaded: lazy.Preloaded | None = None
        self._older_fds = exiting.unfinished_files()

    def run(self, chosen: plan.Plan | None) -> NoReturn:
        hugepages.keep_heap_contiguous()
        signals.catch_stops()
        self._plan = chosen or self._load_entry()
        refused: dict[str, str] = {}
        if self._plan["start"] == "reimport":
            found = packages.fork_with(self._plan["packages"], self._folder, refused, None)
            if isinstance(found, int):
                os._exit(found % 256)
            self._found = found
        causes = [f"the package {name} {cause}, so each job imports it" for name, cause in refused.items()]
        self._settle()
        start, description = self._plan["start"], self._plan["description"]
        self._send(
            messages.Loaded(description, start, self._plan["causes"] + causes, self._plan["no_learning"])
        )
        self._serve()

    def _load_entry(self) -> plan.Plan:
        """Returns only if jobs can share the import."""
        config, folder = self._config, self._folder
        survey, home, started = Survey(), imports.surroundings(), time.time()
        signals.unblock()
        try:
            describe, self._handler = survey.run(lambda: boot.load(config))
            description = describe()
            self._found = survey.findings()
            chosen = planning.make(config, description, survey, self._found)
            if chosen["start"] != "fork":
                planning.refuse_conflicts(config, folder, self._found, home, time.time() - started)
                plan.save(folder, chosen)
        except BaseException as error:
            self._send(messages.LoadFailed(str(error)))
            self._exit()
        sources.drop_recent_bytecode(started)
        if chosen["start"] != "fork":
            self._exit()
        exiting.flush(exiting.open_files())  # or each child would write the same buffers again
        signals.block()
        return chosen

    def _settle(self) -> None:
        self._found.hand_over_exit_hooks()
        if self._plan["start"] != "spawn":
            self._child = Child(
                self._folder, self._config, self._plan, self._handler, self._found, self._preloaded
            )
        gc.collect()
        gc.freeze()  # or a child's first collection would copy every page
        hugepages.collapse_heap()

    def _serve(self) -> NoReturn:
        socket = raw_socket.socket(fileno=self._supervisor.fd)
        socket.setblocking(True)  # whatever the entry gave to socket.setdefaulttimeout
        slots: list[int] = []
        while True:
            try:
                data, extra, _, _ = socket.recvmsg(1, raw_socket.CMSG_SPACE(3 * _FD_SIZE))
            except ConnectionError:
                data = b""
            if not data:
                self._exit()
            if data == messages.PRELOAD:
                if self._preload():
                    slots = []
                continue
            fds = list(memoryview(extra[0][2]).cast("i"))
            slots = [pid for pid in slots if not os.waitpid(pid, os.WNOHANG)[0]]
            if (pid := os.fork()) == 0:
                try:
                    socket.close()
                    slot.Slot(self._folder, self._config, self._child, *fds).run()
                except (EOFError, ConnectionError):
                    procs.kill_descendants()
                except BaseException:
                    sys.excepthook(*sys.exc_info())
                finally:
                    os._exit(0)
            slots.append(pid)
            for each in fds:
                os.close(each)

    def _preload(self) -> bool:
        """Returns True in a fork that holds the modules, and serves in this template's place."""
        if self._preloaded:
            self._exit(_PRELOAD_AGAIN_EXIT)  # the template below starts afresh with the new list
        while names := marshal.loads(procs.read(os.path.join(self._folder, messages.PRELOAD_FILE))):
            refused: dict[str, str] = {}
            preloaded, path = lazy.Preloaded(), sys.path[:]
            sys.path[:] = self._plan["path"]
            found = packages.fork_with([(name, None) for name in names], self._folder, refused, preloaded)
            sys.path[:] = path
            if isinstance(found, Findings):
                preloaded.finish()
                found.inherit(self._found)
                self._found, self._preloaded = found, preloaded
                self._settle()
                self._send(messages.Preloaded(refused))
                return True
            if found == 0:  # the supervisor has hung up
                self._exit()
            if found != _PRELOAD_AGAIN_EXIT:
                os._exit(found % 256)  # so that the guard reports it
        self._send(messages.Preloaded({}))
        return False

    def _send(self, message: messages.Message) -> None:
        self._supervisor.send(messages.encode(message))

    def _exit(self, code: int = 0) -> NoReturn:
        cpython.run_exit_hooks()
        if self._child:  # each job has completed the files, so doing so here would spoil them
            os._exit(code)
        gc.unfreeze()
        exiting.complete_files((), has_finalizers=True)
        exiting.leave(code, self._older_fds)
