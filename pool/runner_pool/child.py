"""The process that runs calls: one, unless the pool reuses it.

A forked child pays for every page that it touches, so its path is short, and what can be done
once in the slot is done there.
"""

import os
import resource  # here, or the slot's first wait4 would import it, and it would pass for a job's import
import sys
from collections.abc import Callable
from typing import Any

from runner_pool import (
    boot,
    cpython,
    exiting,
    frames,
    messages,
    origins,
    plan,
    procs,
    signals,
    sources,
    stacks,
)
from runner_pool.reuse import ReuseChecker
from runner_pool.sharing.findings import Findings
from runner_pool.sharing.lazy import LazyImports, Preloaded

# Not 0, so that the slot can tell it from a handler that exits.
CLEAN_EXIT = 117
_WARM_UP_CALLS = 12  # the interpreter specialises a function after eight calls


class Child:
    """Made in a template. With no handler, each child imports the entry for itself."""

    def __init__(
        self,
        folder: str,
        config: boot.Config,
        chosen: plan.Plan,
        handler: boot.Handler | None,
        found: Findings,
        preloaded: Preloaded | None = None,
    ) -> None:
        self._folder, self._config, self._plan = folder, config, chosen
        self._handler, self._found, self._preloaded = handler, found, preloaded
        self._reuse, self._has_finalizers = config["reuse"], chosen["has_finalizers"]
        self._after_fork, self._before_call, self._files = found.after_fork, found.before_call, found.files
        self._lazy: LazyImports | None = None
        self._lazy_imports: list[tuple[str, float, bool]] = []
        self._reply_pipe = self._base = 0

    def prepare(self, calls: int, stack_sink: int, tmp: str) -> None:
        """Call in the slot, or in a spawned child."""
        stacks.report_to(stack_sink)
        self._supervisor, self._tmp = frames.Channel(calls), tmp
        self._older_fds = exiting.unfinished_files()
        self._modules_if_plain = -1

    def prepare_forks(self, reply_pipe: int, base: int) -> None:
        """Call in the slot, after `prepare`."""
        self._reply_pipe, self._base = reply_pipe, base
        self._found.take_over_exit_hooks()
        # Such a child has little to do at its exit, unless it imports more or leaves a file open.
        if not (
            self._preloaded
            or self._files
            or self._has_finalizers
            or "logging" in sys.modules
            or _has_compiled_libraries()
        ):
            self._modules_if_plain = len(sys.modules)
        if self._handler:
            self._warm_up()
        if self._reuse == 1:
            self._lazy = LazyImports(self._preloaded, has_entry=self._handler is not None)
            self._lazy_imports = self._lazy.seen
            if self._preloaded:
                self._after_fork.append(self._lazy.job_began)

    def run(self) -> None:
        for repair in self._after_fork:
            repair()
        signals.enter_job()
        if not self._handler:
            if self._plan["waits_for_call"]:
                self._before_call = [*self._before_call, self._load]
            else:
                self._load()
            memory = procs.resident(os.getpid()) - self._base
            self._supervisor.send(messages.encode(messages.Ready(memory, _usage(0)[0])))
        self._serve(self._supervisor, self._reuse, self._reply_pipe, False)

    def _warm_up(self) -> None:
        """Runs a child's code in the slot, so that children inherit the interpreter's filled caches."""
        reader, writer = map(frames.Channel, os.pipe())
        for _ in range(_WARM_UP_CALLS):
            for repair in self._after_fork:
                repair()
            signals.warm_up()
            writer.send(messages.encode(messages.Call(None)))
            self._serve(reader, 1, writer.fd, True)
            reader.receive()
        os.close(reader.fd)
        os.close(writer.fd)

    def _load(self) -> None:
        sources.restore(self._folder)
        # The first template has shown what the import prints. Here it could end up in a call's log.
        output, null = os.dup(1), os.open(os.devnull, os.O_WRONLY)
        _redirect(null)
        try:
            _, self._handler = boot.load(self._config)
            exiting.flush(())
        except Exception as error:
            _redirect(output)
            print(error)
            os._exit(1)  # without waiting for any thread that the import started
        _redirect(output)
        signals.unblock()  # whatever the entry has blocked
        if self._lazy:
            self._lazy.entry_loaded()

    def _serve(self, supervisor: frames.Channel, reuse: int, reply_pipe: int, is_warm_up: bool) -> None:
        """Ends the process, unless this is a warm-up."""
        pid, checker = os.getpid(), None
        _, request = supervisor.receive()  # a bare messages.Call
        if self._before_call and not is_warm_up:
            for repair in self._before_call:
                repair()
        handler: Callable[[Any], Any] = self._handler  # type: ignore[assignment]
        if reuse != 1:
            checker = ReuseChecker(self._tmp)
        while True:
            reply = handler(request)
            del request  # it may be large, and a reused child would hold it while idle
            if os.getpid() != pid:
                os._exit(0)  # the handler forked, and its copy returned too
            reuse -= 1
            if not (reuse and checker):
                break
            if leftover := checker.leftover():
                supervisor.send(messages.encode(messages.NotReusable(leftover)))
                break
            exiting.flush(self._files + checker.files())
            supervisor.send((messages.REPLY, reply, *_usage(self._base)))
            kind, request = supervisor.receive()
            if kind == messages.DISMISS:
                self._exit(0, True)
        if self._lazy_imports:
            supervisor.send(messages.encode(messages.Imported(self._lazy_imports)))
        has_exit_work = (cpython.other_thread_count() > 0 or cpython.exit_hook_count() > 0) and not is_warm_up
        frame = frames.pack((messages.FINAL_REPLY, reply, has_exit_work))
        if reply_pipe and not has_exit_work and len(frame) <= frames.SMALL:
            os.write(reply_pipe, frame)  # the slot forwards it, so the supervisor wakes only once
        else:
            supervisor.write(frame)
        is_plain = len(sys.modules) == self._modules_if_plain and not (has_exit_work or exiting.open_files())
        if not (is_plain or is_warm_up):
            self._exit(CLEAN_EXIT, has_exit_work)
        exiting.flush(())
        # The dynamic linker would look up _exit anew in each child. A signal's path can be warmed up.
        os.kill(pid, 0 if is_warm_up else signals.CLEAN_END)
        if not is_warm_up:
            os._exit(CLEAN_EXIT)

    def _exit(self, code: int, has_exit_work: bool) -> None:
        if has_exit_work:
            cpython.join_threads()
            cpython.run_exit_hooks()
        exiting.complete_files(self._files, self._has_finalizers)
        exiting.leave(code, self._older_fds)


def main() -> None:
    """A spawned child."""
    folder, config, (fd, stack_sink) = boot.arguments()
    signals.catch_stops()
    chosen = plan.read(folder)
    assert chosen
    child = Child(folder, config, chosen, None, Findings())
    child.prepare(fd, stack_sink, os.environ["TMPDIR"])
    try:
        child.run()
    except (EOFError, ConnectionError):
        os._exit(1)


def _has_compiled_libraries() -> bool:
    paths = [str(each.get("__file__")) for each in origins.namespaces()]
    is_compiled = any(path.endswith(".so") and "lib-dynload" not in path for path in paths)
    return is_compiled or not sys.modules.keys().isdisjoint(("ctypes", "_dbm", "_gdbm"))


def _redirect(fd: int) -> None:
    os.dup2(fd, 1)
    os.dup2(fd, 2)
    os.close(fd)


def _usage(base: int) -> tuple[int, int]:
    """CPU milliseconds so far, and peak bytes above `base`."""
    own, reaped = resource.getrusage(resource.RUSAGE_SELF), resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = own.ru_utime + own.ru_stime + reaped.ru_utime + reaped.ru_stime
    return int(seconds * 1000), own.ru_maxrss * procs.MAXRSS_UNIT - base
