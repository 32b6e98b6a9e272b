"""How the pool's own processes treat signals.

A stop signal sent to all of them, as systemd sends it, must act only on the supervisor, which
drains. They therefore catch it and do nothing. Ignoring it would not do: a job's subprocesses
would inherit that, and could not be terminated.
"""

import _signal as raw  # type: ignore[import-not-found]  # `signal` would wrap each result in an enum
import _thread
import fcntl
import os
import sys

STOPS = (raw.SIGTERM, raw.SIGINT, raw.SIGHUP)
EVENTS = (raw.SIGCHLD, raw.SIGIO, raw.SIGALRM)
# Asks a child for its stack. Programs rarely use it, and by default it does nothing.
DUMP = raw.SIGURG
CHILD_ENDED, ALARM = raw.SIGCHLD, raw.SIGALRM

_shielded = 0  # the pid that the shield is for
_masks: dict[int, set[int]] = {}  # of the threads that are forking a job's subprocess


def _carry_on(number: int, _: object) -> None:
    if os.getpid() != _shielded and number in STOPS:  # a process that the user's import forked
        raw.signal(number, raw.SIG_DFL)
        os.kill(os.getpid(), number)


def _hold_stops() -> None:
    # Or a terminate() just after the fork would reach the subprocess while it has the shield.
    _masks[_thread.get_ident()] = raw.pthread_sigmask(raw.SIG_BLOCK, STOPS)


def _release_stops() -> None:
    raw.pthread_sigmask(raw.SIG_SETMASK, _masks.pop(_thread.get_ident(), ()))


def _restore_defaults() -> None:
    for stop in STOPS:
        if raw.getsignal(stop) is _carry_on:
            raw.signal(stop, raw.default_int_handler if stop == raw.SIGINT else raw.SIG_DFL)
    _release_stops()


def shield() -> None:
    global _shielded
    _shielded = os.getpid()
    for stop in STOPS:
        raw.signal(stop, _carry_on)
        raw.siginterrupt(stop, False)


def enter_job() -> None:
    """In a child, which has inherited the shield. Hooks set any earlier would tax the slot's forks."""
    global _shielded
    _shielded = os.getpid()
    os.register_at_fork(before=_hold_stops, after_in_parent=_release_stops, after_in_child=_restore_defaults)
    raw.pthread_sigmask(raw.SIG_SETMASK, ())


def rehearse() -> None:
    try:
        os.register_at_fork(before=0)  # type: ignore[arg-type]
    except TypeError:
        pass  # refused, but only after the costly first parsing of its keywords
    raw.pthread_sigmask(raw.SIG_BLOCK, ())


def hold() -> None:
    """From here on signals wait for `next_event`, and no handler of the user's runs."""
    # macOS drops a blocked signal whose default is to be ignored.
    raw.signal(raw.SIGCHLD, raw.SIG_DFL if sys.platform == "linux" else _carry_on)
    raw.pthread_sigmask(raw.SIG_BLOCK, STOPS + EVENTS)


def release() -> None:
    raw.pthread_sigmask(raw.SIG_SETMASK, ())


def announce_input(fd: int) -> None:
    """Makes data or a hang-up on `fd` an event."""
    if sys.platform != "linux":
        raw.signal(raw.SIGIO, _carry_on)
    fcntl.fcntl(fd, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(fd, fcntl.F_SETFL, os.O_ASYNC | os.O_NONBLOCK)
    os.kill(os.getpid(), raw.SIGIO)  # for what arrived before this


class Tripwire:
    """Has the kernel kill a child's process group when its parent dies, with nobody left to do it."""

    def __init__(self) -> None:
        self._watched, self.held = os.pipe()  # a child closes `held`, and leads a group of its own
        if sys.platform == "linux":
            os.set_inheritable(self._watched, True)
            fcntl.fcntl(self._watched, fcntl.F_SETSIG, raw.SIGKILL)
            fcntl.fcntl(self._watched, fcntl.F_SETFL, os.O_ASYNC)

    def aim(self, child: int) -> None:
        fcntl.fcntl(self._watched, fcntl.F_SETOWN, -child)


def next_event() -> int:
    return int(raw.sigwait(EVENTS))


def alarm(seconds: float) -> None:
    raw.setitimer(raw.ITIMER_REAL, seconds)
