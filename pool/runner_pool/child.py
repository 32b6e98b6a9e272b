"""The process that runs calls: one, unless the pool reuses it.

A forked child pays for every page that it touches, so its path is short, and what can be done
once in the slot is done there.
"""

import gc
import os
import sys
from collections.abc import Callable
from typing import Any

from runner_pool import boot, cpython, frames, messages, procs, signals, sources, stacks
from runner_pool.leftovers import ReuseChecker, flush, open_files

# Not 0, so that the slot can tell it from a handler that exits.
CLEAN_EXIT = 117
_WARM_UP_CALLS = 12  # the interpreter specialises a function after eight calls


def prepare(stack_sink: int) -> None:
    """Drops the template's exit hooks and cached state from a slot, and so from its children."""
    stacks.report_to(stack_sink)
    # The template's exit hooks would delete its temporary folders at the end of the first call.
    cpython.forget_exit_hooks()
    if tempfile := sys.modules.get("tempfile"):
        tempfile.tempdir = None  # type: ignore[attr-defined]


class ForkedChild:
    def __init__(
        self, handler: boot.Handler, reuse: int, reseed: Callable[[], None] | None, files: list[Any]
    ) -> None:
        self._handler, self._reuse, self._reseed, self._files = handler, reuse, reseed, files

    def warm_up(self, calls: int, reply_pipe: int, base: int) -> None:
        """Runs a child's code in the slot, so that children inherit the interpreter's filled caches."""
        self._arguments = frames.Channel(calls), self._handler, self._reuse, base, self._files, reply_pipe
        reader, writer = map(frames.Channel, os.pipe())
        for _ in range(_WARM_UP_CALLS):
            if self._reseed:
                self._reseed()
            signals.warm_up()
            writer.send(messages.encode(messages.Call(None)))
            _serve(reader, self._handler, 1, 0, self._files, writer.fd, is_warm_up=True)
            reader.receive()
        os.close(reader.fd)
        os.close(writer.fd)

    def run(self) -> None:
        if self._reseed:
            self._reseed()
        signals.enter_job()
        _serve(*self._arguments)


def main() -> None:
    """A spawned child, which loads the user's code for itself."""
    folder, config, (fd, stack_sink) = boot.arguments()
    signals.catch_stops()
    signals.unblock()
    stacks.report_to(stack_sink)
    sources.restore(folder)
    # The template has shown what the import prints. Here it could end up in the last call's log.
    output, null = os.dup(1), os.open(os.devnull, os.O_WRONLY)
    _redirect(null)
    try:
        _, handler = boot.load(config)
        flush(files := open_files())
    except Exception as error:
        _redirect(output)
        print(error)
        os._exit(1)  # without waiting for any thread that the import started
    _redirect(output)
    signals.enter_job()
    gc.freeze()
    supervisor, pid = frames.Channel(fd), os.getpid()
    try:
        cpu_ms, _ = _usage(0)
        supervisor.send(messages.encode(messages.Ready(procs.resident(pid), cpu_ms)))
        _serve(supervisor, handler, config["reuse"], 0, files)
    except (EOFError, ConnectionError):
        os._exit(1)


def _redirect(fd: int) -> None:
    os.dup2(fd, 1)
    os.dup2(fd, 2)
    os.close(fd)


def _serve(
    supervisor: frames.Channel,
    handler: boot.Handler,
    reuse: int,
    base: int,
    files: list[Any],
    reply_pipe: int | None = None,
    is_warm_up: bool = False,
) -> None:
    """Ends the process, unless this is a warm-up."""
    pid = os.getpid()
    checker = None if reuse == 1 else ReuseChecker()
    while True:
        _, request = supervisor.receive()  # a bare messages.Call
        reply = handler(request)
        del request  # it may be large, and a reused child would hold it while idle
        if os.getpid() != pid:
            os._exit(0)  # the handler forked, and its copy returned too
        reuse -= 1
        if not (reuse and checker and checker.is_reusable()):
            break
        flush(files + checker.files())
        supervisor.send((messages.REPLY, reply, *_usage(base)))
    has_exit_work = (cpython.other_thread_count() > 0 or cpython.exit_hook_count() > 0) and not is_warm_up
    frame = frames.pack((messages.FINAL_REPLY, reply, has_exit_work))
    if reply_pipe and not has_exit_work and len(frame) <= frames.SMALL:
        os.write(reply_pipe, frame)  # the slot forwards it, so the supervisor wakes only once
    else:
        supervisor.write(frame)
    if has_exit_work:
        cpython.join_threads()
        cpython.run_exit_hooks()
    flush(files + open_files())
    if not is_warm_up:
        os._exit(CLEAN_EXIT)


def _usage(base: int) -> tuple[int, int]:
    """CPU milliseconds so far, and peak bytes above `base`."""
    import resource  # a shared library, which would slow every fork

    own, reaped = resource.getrusage(resource.RUSAGE_SELF), resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = own.ru_utime + own.ru_stime + reaped.ru_utime + reaped.ru_stime
    return int(seconds * 1000), own.ru_maxrss * procs.MAXRSS_UNIT - base
