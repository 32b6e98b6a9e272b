"""How the pool's own processes treat signals.

A stop signal sent to all of them, as systemd sends it, must act only on the supervisor, which
drains. They therefore catch it and do nothing. Ignoring it would not do: a job's subprocesses
would inherit that, and could not be terminated.
"""

import fcntl
import os
import sys

from runner_pool.cpython import raw_signal as raw
from runner_pool.cpython import thread_id

STOPS = (raw.SIGTERM, raw.SIGINT, raw.SIGHUP)
EVENTS = (raw.SIGCHLD, raw.SIGIO, raw.SIGALRM)
# Asks a child for its stack. Programs rarely use it, and by default it does nothing.
DUMP = raw.SIGURG
# A plain child ends itself with this. No program uses it, and by default it ends a process with no core.
CLEAN_END = getattr(raw, "SIGSTKFLT", 0)
# Likewise ends a child that a preloaded module does not suit.
MISLED = getattr(raw, "SIGPWR", 0)
CHILD_ENDED, ALARM = raw.SIGCHLD, raw.SIGALRM

_catching_pid = 0  # the process that catches stop signals; its forks must not
_masks: dict[int, set[int]] = {}  # of the threads that are forking a job's subprocess


def _on_signal(number: int, _: object) -> None:
    if os.getpid() != _catching_pid and number in STOPS:  # a process that the user's import forked
        raw.signal(number, raw.SIG_DFL)
        os.kill(os.getpid(), number)


def _block_stops() -> None:
    # Otherwise a terminate() just after the fork would be lost to the inherited handler.
    _masks[thread_id()] = raw.pthread_sigmask(raw.SIG_BLOCK, STOPS)


def _unblock_stops() -> None:
    raw.pthread_sigmask(raw.SIG_SETMASK, _masks.pop(thread_id(), ()))


def _restore_defaults() -> None:
    for stop in STOPS:
        if raw.getsignal(stop) is _on_signal:
            raw.signal(stop, raw.default_int_handler if stop == raw.SIGINT else raw.SIG_DFL)
    _unblock_stops()


def catch_stops() -> None:
    global _catching_pid
    _catching_pid = os.getpid()
    for stop in STOPS:
        raw.signal(stop, _on_signal)
        raw.siginterrupt(stop, False)


def enter_job() -> None:
    """Call in a child. Fork hooks registered any earlier would slow the slot's own forks."""
    global _catching_pid
    _catching_pid = os.getpid()
    os.register_at_fork(before=_block_stops, after_in_parent=_unblock_stops, after_in_child=_restore_defaults)
    raw.pthread_sigmask(raw.SIG_SETMASK, ())


def warm_up() -> None:
    try:
        os.register_at_fork(before=0)  # type: ignore[arg-type]
    except TypeError:
        pass  # expected: the call only makes CPython build its keyword parser
    raw.pthread_sigmask(raw.SIG_BLOCK, ())
    try:
        os.setpgid(-1, -1)
    except OSError:
        pass  # expected: the call only makes the dynamic linker look it up


def block() -> None:
    """From here on signals wait for `next_event`, and no handler of the user's runs."""
    # macOS drops a blocked signal whose default is to be ignored.
    raw.signal(raw.SIGCHLD, raw.SIG_DFL if sys.platform == "linux" else _on_signal)
    raw.pthread_sigmask(raw.SIG_BLOCK, STOPS + EVENTS)


def unblock() -> None:
    raw.pthread_sigmask(raw.SIG_SETMASK, ())


def signal_on_input(fd: int) -> None:
    """Makes data or a hang-up on `fd` an event."""
    if sys.platform != "linux":
        raw.signal(raw.SIGIO, _on_signal)
    fcntl.fcntl(fd, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(fd, fcntl.F_SETFL, os.O_ASYNC | os.O_NONBLOCK)
    os.kill(os.getpid(), raw.SIGIO)  # for what arrived before this


class KillOnParentDeath:
    """Makes the kernel kill a child's process group when this process dies and its pipe closes."""

    def __init__(self) -> None:
        # A child must close `write_fd`, and lead a process group of its own.
        self._read_fd, self.write_fd = os.pipe()
        if sys.platform == "linux":
            os.set_inheritable(self._read_fd, True)
            fcntl.fcntl(self._read_fd, fcntl.F_SETSIG, raw.SIGKILL)
            fcntl.fcntl(self._read_fd, fcntl.F_SETFL, os.O_ASYNC)

    def set_child(self, child: int) -> None:
        fcntl.fcntl(self._read_fd, fcntl.F_SETOWN, -child)


def next_event() -> int:
    return int(raw.sigwait(EVENTS))


def alarm(seconds: float) -> None:
    raw.setitimer(raw.ITIMER_REAL, seconds)
