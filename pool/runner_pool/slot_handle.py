"""The supervisor's view of one slot: hands its child a call, and learns how the call ended."""

from __future__ import annotations

import os
import selectors
import signal
from typing import Any, NamedTuple, Protocol

from runner_pool import frames, messages, signals
from runner_pool.connection import Connection

# How long threads and exit hooks may run after a call has returned.
EXIT_GRACE = 5.0
_TAIL = 1 << 13


class Ending(NamedTuple):
    """Comes only when every process that the call started is dead."""

    reply: Any  # None if the call did not return
    # "exit", "timeout", "memory", "killed", "stale_kill" if the kill was meant for an earlier call, or
    # "misled" if a preloaded module did not suit the call
    cause: str = "exit"
    how: str = ""
    cpu_ms: int | None = None
    peak_memory: int | None = None
    stack: str = ""


def describe_exit(code: int) -> str:
    if code >= 0:
        return f"exited with code {code}"
    name = next((each.name for each in signal.Signals if each == -code), "a signal")
    return f"was killed by {name} (signal {-code})"


class CallListener(Protocol):
    """Receives news of a call while it runs."""

    def output(self, owner: Any, data: bytes) -> None: ...
    def pid_known(self, owner: Any, pid: int) -> None:
        """For a call that began before its child's pid was known."""


class SlotListener(Protocol):
    def on_ended(self, owner: Any, ending: Ending) -> None: ...
    def on_idle(self, handle: SlotHandle) -> None:
        """The slot can take a call."""

    def remove_idle(self, handle: SlotHandle) -> None:
        """The slot must not be given a call."""

    def on_closed(self, handle: SlotHandle, how: str) -> None:
        """The slot will run no more calls. `how` describes the end of its last child."""

    def on_lost(self, handle: SlotHandle) -> None:
        """The slot died without a report."""

    def on_imported(self, imports: list[tuple[str, float, bool]]) -> None: ...
    def on_not_reusable(self, cause: str) -> None: ...


class SlotHandle:
    def __init__(
        self,
        selector: selectors.BaseSelector,
        listener: SlotListener,
        call_listener: CallListener,
        loads_entry: bool,
        has_preloaded: bool,
    ) -> None:
        self._selector, self._listener, self._call_listener = selector, listener, call_listener
        self._loads_entry, self._has_preloaded = loads_entry, has_preloaded
        self.is_outdated = False  # its template has been replaced
        self.is_reused = False  # its child has run a call, and waits for another
        self.is_dismissed = False
        self._control = Connection(selector, self._from_slot, self._slot_lost)
        self._calls = Connection(selector, self._from_child, self._channel_lost)
        self._output, self._output_sink = os.pipe()
        os.set_blocking(self._output, False)
        selector.register(self._output, selectors.EVENT_READ, self._read_output)
        self.slot_pid = self.pid = 0  # 0 while not known
        self.owner: Any = None  # whatever the caller attached to the running call
        self.loading = True
        self.idle_output = b""
        self._child_number = 1
        self._call_number = self._cpu_before = self._memory_before = 0
        self._limited = False
        self._reply: Any = None
        self._ready: messages.Ready | None = None

    def peer_fds(self) -> list[int]:
        """The slot's descriptors, which the caller must close."""
        return [self._control.peer.detach(), self._calls.peer.detach(), self._output_sink]

    def call(self, owner: Any, request: Any, seconds: float | None, memory: int | None) -> None:
        self.owner, self._reply = owner, None
        self._call_number += 1
        if self._limited or seconds is not None or memory is not None:
            self._limit(seconds, memory)
        self._calls.send(messages.Call(request))

    def kill(self) -> None:
        self._control.send(messages.Kill(self._child_number, self._call_number))

    def dismiss(self) -> None:
        """Lets a reused child run its exit hooks. The slot then closes."""
        self.is_reused, self.is_dismissed = False, True
        self._limit(EXIT_GRACE, None)
        self._calls.send(messages.Dismiss())

    def close(self) -> None:
        """The slot kills its child and exits."""
        self._control.close()
        self._calls.close()
        if self._output >= 0:
            if self._output in self._selector.get_map():
                self._selector.unregister(self._output)
            os.close(self._output)
            self._output = -1

    def finish(self, ending: Ending) -> None:
        for _ in range(32):  # a pipe holds 1 MB at most
            if not self._read_output():
                break
        owner, self.owner = self.owner, None
        if owner is not None:
            self._listener.on_ended(owner, ending)

    def abandon(self) -> None:
        while self._calls.read():
            pass
        self.finish(Ending(self._reply, how="lost the pool process that watched over it"))

    def _limit(self, seconds: float | None, memory: int | None) -> None:
        self._limited = seconds is not None or memory is not None
        self._control.send(
            messages.Limit(self._child_number, self._call_number, seconds, memory, self._memory_before)
        )

    def _read_output(self) -> bool:
        try:
            data = os.read(self._output, 1 << 16) if self._output >= 0 else b""
        except BlockingIOError:
            return False
        if not data:
            if self._output >= 0 and self._output in self._selector.get_map():
                self._selector.unregister(self._output)
        elif self.owner is None:
            self.idle_output = (self.idle_output + data)[-_TAIL:]
        else:
            self._call_listener.output(self.owner, data)
        return bool(data)

    def _from_child(self, message: messages.Message) -> None:
        if isinstance(message, messages.FinalReply):
            self._reply = message.reply
            if message.has_exit_work:
                self._limit(EXIT_GRACE, None)
        elif isinstance(message, messages.Reply):
            if self._limited:
                self._limit(None, None)
            cpu_ms, peak = message.cpu_ms - self._cpu_before, message.peak_memory - self._memory_before
            self.finish(Ending(message.reply, "exit", "", cpu_ms, peak))
            self._cpu_before, self.is_reused = message.cpu_ms, True
            self._listener.on_idle(self)
        elif isinstance(message, messages.Ready):
            self._ready = message
            self._mark_ready()
        elif isinstance(message, messages.Imported):
            self._listener.on_imported(message.imports)
        elif isinstance(message, messages.NotReusable):
            self._listener.on_not_reusable(message.cause)

    def _mark_ready(self) -> None:
        """A child that imports the entry is ready once it and its slot have both said so, in either order."""
        if self.loading and self._ready and self.slot_pid:
            self._memory_before, self._cpu_before = self._ready.memory, self._ready.cpu_ms
            self.loading, self._ready = False, None
            self._listener.on_idle(self)

    def _from_slot(self, message: messages.Message) -> None:
        if isinstance(message, messages.ChildEnded):
            self._child_ended(message)
        elif isinstance(message, messages.ChildStarted):
            is_first = not self.slot_pid
            self.slot_pid, self.pid = message.slot_pid, message.child_pid
            if is_first:
                self._next_child(self.pid)
            elif self.owner is not None:
                self._call_listener.pid_known(self.owner, self.pid)

    def _child_ended(self, ended: messages.ChildEnded) -> None:
        self.pid, self.is_reused = ended.pid, False
        self._child_number += 1
        try:
            for bare in frames.Reader().feed(ended.reply_frame):
                self._from_child(messages.decode(bare))
        except frames.Garbled:
            pass  # treated as no reply
        while self._reply is None and self.owner is not None and self._calls.read():
            pass
        cause = ended.cause or "exit"
        if ended.cause and ended.call_number != self._call_number:
            cause = "stale_kill"
        elif self._has_preloaded and ended.exit_code == -signals.MISLED:
            cause = "misled"
        returned = self._reply is not None and self.owner is not None
        how = "" if returned else describe_exit(ended.exit_code)
        cpu_ms = max(0, ended.cpu_ms - self._cpu_before)
        peak = max(0, ended.peak_memory - self._memory_before)
        self.finish(Ending(self._reply, cause, how, cpu_ms, peak, ended.stack.decode(errors="replace")))
        if returned and ended.next_pid is not None and self._calls.is_open:
            self._next_child(ended.next_pid)
        else:
            self._listener.on_closed(self, how)

    def _next_child(self, pid: int) -> None:
        self.pid, self._limited = pid, False
        if self._loads_entry:
            self.loading, self.idle_output = True, b""
            self._mark_ready()
        else:
            self.loading, self._cpu_before = False, 0
            self._listener.on_idle(self)

    def _channel_lost(self) -> None:
        """The child wrote something that is no frame, or everything below has died."""
        self._listener.remove_idle(self)
        self.kill()

    def _slot_lost(self) -> None:
        self._listener.on_lost(self)
