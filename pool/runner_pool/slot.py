"""Runs one call at a time: forks a child before there is a call for it, and cleans up after it.

A slot has one child at a time, so whatever else it finds below itself was left by that child.
Limits are enforced here, so they hold while the supervisor waits for its store. After an unclean
end the slot reports and exits, taking with it a socket that may hold half a frame.
"""

import gc
import os
import sys
import time
from typing import Any

from runner_pool import boot, child, frames, messages, procs, scratch, signals

_MEMORY_POLL = 0.02
# Writing to inherited pages raises private memory but not resident memory, so look now and then.
_PRIVATE_POLL = 1.0
_DUMP_WAIT = 0.2
# After a child that lived less than this, the slot reports before it forks, so that the supervisor's
# work overlaps the fork. The next child's pid is then sent when it ends, or has lived this long.
_SHORT_LIFE = 0.02
_CLEAN_ENDS = {child.CLEAN_EXIT, -signals.CLEAN_END} - {0}


def tmp_folder(folder: str, slot_pid: int) -> str:
    return os.path.join(folder, str(slot_pid))


class Slot:
    def __init__(
        self,
        folder: str,
        config: boot.Config,
        forked: child.Child | None,
        control: int,
        calls: int,
        output: int,
    ) -> None:
        self._folder, self._config, self._forked = folder, config, forked
        self._control, self._calls = frames.Channel(control), calls
        procs.adopt_orphans()
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.close(output)
        self._kill_on_death = signals.KillOnParentDeath()
        self._stacks, self._stack_sink = os.pipe()
        self._replies, self._reply_sink = os.pipe()
        for fd in (self._stacks, self._stack_sink, self._replies):
            os.set_blocking(fd, False)
        for fd in (control, calls):
            os.set_inheritable(fd, False)
        self._tmp = tmp_folder(folder, os.getpid())
        os.makedirs(self._tmp, 0o700, exist_ok=True)
        short = config["short_folder"]
        scratch.use(tmp_folder(os.path.join(short, scratch.LINK), os.getpid()) if short else self._tmp)
        self._base = procs.resident(os.getpid()) if forked else 0
        self._count_children = procs.child_counter(os.getpid())
        self._pid = self._child_number = self._call_number = self._peak = 0
        self._pid_reported = True
        self._cause: str | None = None
        self._deadline: float | None = None
        self._memory: int | None = None
        self._memory_base, self._next_private = 0, 0.0

    def run(self) -> None:
        signals.signal_on_input(self._control.fd)
        if self._forked:
            self._forked.prepare(self._calls, self._stack_sink, self._tmp)
            self._forked.prepare_forks(self._reply_sink, self._base)
        self._control.send(messages.encode(messages.ChildStarted(os.getpid(), self._start_child())))
        while True:
            started = time.monotonic()
            status, usage = self._wait()
            code = os.waitstatus_to_exitcode(status)
            self._clean_up()
            cpu_ms = int((usage.ru_utime + usage.ru_stime) * 1000)
            peak = max(self._peak, usage.ru_maxrss * procs.MAXRSS_UNIT - self._base)
            # A bare messages.ChildEnded, up to its stack, reply_frame and next_pid.
            report = (messages.CHILD_ENDED, self._pid, code, self._cause, self._call_number, cpu_ms, peak)
            reply = _read_available(self._replies, frames.SMALL)
            if code not in _CLEAN_ENDS or self._cause:
                scratch.remove(self._tmp)
                self._control.send((*report, _read_available(self._stacks), reply, None))
                return
            self._pid_reported = time.monotonic() - started > _SHORT_LIFE
            if self._pid_reported:
                self._control.send((*report, b"", reply, self._start_child()))
            else:
                self._control.send((*report, b"", reply, 0))
                signals.alarm(_SHORT_LIFE)
                self._start_child()

    def _start_child(self) -> int:
        self._child_number += 1
        self._deadline = self._memory = None
        self._peak = 0
        os.set_blocking(1, True)  # a mode that one child sets, the next would inherit
        forked, unwanted = self._forked, (self._kill_on_death.write_fd, self._control.fd)
        gc.freeze()  # the child's search for open files then touches only what it made itself
        if (pid := os.fork()) == 0:
            try:
                os.setpgid(0, 0)
                for fd in unwanted:
                    os.close(fd)
                if forked:
                    forked.run()
                boot.exec_role(
                    "child", self._config, self._folder, dict(os.environ), self._calls, self._stack_sink
                )
            except (EOFError, ConnectionError):
                pass
            except BaseException:
                sys.excepthook(*sys.exc_info())
            finally:
                os._exit(1)
        self._pid = pid
        self._kill_on_death.set_child(pid)
        return pid

    def _wait(self) -> tuple[int, Any]:
        while True:
            event = signals.next_event()
            if event == signals.CHILD_ENDED:
                while (reaped := os.wait4(-1, os.WNOHANG))[0]:
                    if reaped[0] == self._pid:
                        return reaped[1:]
            else:
                if event == signals.ALARM and not self._pid_reported:
                    self._pid_reported = True
                    self._control.send(messages.encode(messages.ChildStarted(os.getpid(), self._pid)))
                self._read_commands()
                self._enforce()

    def _read_commands(self) -> None:
        try:
            while True:
                # Each is a bare messages.Limit or messages.Kill.
                for kind, child_number, call_number, *limits in self._control.read():
                    if child_number != self._child_number or self._cause:
                        continue
                    self._call_number = call_number
                    if kind == messages.KILL:
                        self._kill("killed")
                    else:
                        seconds, self._memory, self._memory_base = limits
                        self._deadline = None if seconds is None else time.monotonic() + seconds
        except BlockingIOError:
            pass

    def _enforce(self) -> None:
        if self._cause:
            return
        now = time.monotonic()
        if self._deadline is not None and now >= self._deadline:
            self._kill("timeout")
        elif self._memory is not None and self._measure(self._memory, now) > self._memory:
            self._kill("memory")
        elif self._memory is not None or not self._pid_reported:
            signals.alarm(_MEMORY_POLL)
        elif self._deadline is not None:
            signals.alarm(min(max(self._deadline - now, 0.001), 3600))

    def _measure(self, limit: int, now: float) -> int:
        tree = procs.descendants()
        grown = sum(map(procs.resident, tree)) - self._base - self._memory_base
        if grown <= limit and now < self._next_private:
            return 0
        self._next_private = now + _PRIVATE_POLL
        # Pages that the child shares with its own forks are private to none of them.
        own = max(procs.private(self._pid), procs.resident(self._pid) - self._base)
        used = own + sum(procs.private(pid) for pid in tree if pid != self._pid)
        self._peak = max(self._peak, used)
        return used - self._memory_base

    def _kill(self, cause: str) -> None:
        self._cause = cause
        if cause == "timeout":
            import select  # a shared library, which would slow every fork

            _read_available(self._stacks)
            procs.kill(self._pid, signals.DUMP)
            poll = select.poll()
            poll.register(self._stacks, select.POLLIN)
            if poll.poll(_DUMP_WAIT * 1000):
                time.sleep(0.01)  # the dump comes in many small writes
        procs.kill(self._pid)

    def _clean_up(self) -> None:
        if not procs.LINUX:
            procs.kill(-self._pid)  # with no subreaper, the child's own group is all we can reach
        if self._count_children():
            procs.kill_descendants()
        if not scratch.is_empty(self._tmp):
            scratch.remove(self._tmp)
            os.makedirs(self._tmp, 0o700, exist_ok=True)


def _read_available(pipe: int, most: int = 1 << 15) -> bytes:
    try:
        return os.read(pipe, most)
    except BlockingIOError:
        return b""
