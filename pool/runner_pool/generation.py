"""One load of the user's code: a guard, a template and their slots, seen from the supervisor."""

from __future__ import annotations

import marshal
import os
import selectors
import socket
import subprocess
import time
from collections.abc import Sequence
from typing import Any, Protocol

from runner_pool import boot, messages
from runner_pool.connection import Connection
from runner_pool.learning import Learner
from runner_pool.scratch import Scratch
from runner_pool.slot_handle import CallListener, Ending, SlotHandle, describe_exit

# How long the template's exit hooks may take.
_EXIT_WAIT = 2.0


class GenerationListener(Protocol):
    def on_loaded(self, generation: Generation, description: Any, causes: list[str]) -> None: ...
    def on_notice(self, text: str) -> None: ...
    def on_failed(self, generation: Generation, cause: str) -> None: ...
    def on_ended(self, owner: Any, ending: Ending) -> None: ...


class Generation:
    def __init__(
        self,
        selector: selectors.BaseSelector,
        config: boot.Config,
        listener: GenerationListener,
        call_listener: CallListener,
        *,
        cwd: str | None,
        env: dict[str, str],
        locks: Sequence[int],
    ) -> None:
        self._selector, self.config = selector, config
        self._listener, self._call_listener = listener, call_listener
        self.idle: list[SlotHandle] = []
        self.start = "fork"
        self.loaded = self.retired = self._has_preloaded = False
        self.served = 0  # calls
        self._learner = Learner(listener.on_notice, None)
        self.started = time.monotonic()
        self.deadline: float | None = None
        self._handles: list[SlotHandle] = []
        self._awaiting_cleanup: dict[int, SlotHandle] = {}
        self._slots_to_start = 0
        self._scratch = Scratch()
        self._shortcut = self._scratch.shortcut()
        self._guard = Connection(selector, self._from_guard, self._guard_gone)
        self._template = Connection(selector, self._from_template, lambda: None)
        fds = [self._guard.peer.fileno(), self._template.peer.fileno(), self._scratch.lock, *locks]
        try:
            short_folder = self._shortcut.path if self._shortcut else None
            boot.write_config(self._scratch.path, {**config, "short_folder": short_folder})
            # Its own session, so that a kill of the supervisor's group leaves the guard to clean up.
            self._process = subprocess.Popen(
                boot.command("guard", config["roots"], self._scratch.path, *fds),
                pass_fds=fds,
                start_new_session=True,
                stdin=subprocess.DEVNULL,
                stdout=2,
                cwd=cwd,
                env=env,
            )
        except BaseException:
            self._release()
            raise
        self._guard.peer.close()
        self._template.peer.close()

    def fill(self, size: int) -> None:
        self._slots_to_start += size
        self._start_slots()

    def retire(self) -> None:
        """Takes no more calls, and ends once those that run have ended."""
        self.retired = True
        for handle in [handle for handle in self._handles if handle.owner is None]:
            self._dismiss(handle)
        self._end_if_empty()

    def close(self) -> None:
        """Kills whatever is left, and waits until it is dead."""
        for handle in self._handles:
            handle.close()
        self._guard.close()
        self._process.wait()
        self._release()

    def on_ended(self, owner: Any, ending: Ending) -> None:
        self.served += 1
        if ending.cause == "misled":
            self._learner.stop()
            self._preload()
        self._listener.on_ended(owner, ending)

    def on_idle(self, handle: SlotHandle) -> None:
        if self.retired:
            self._dismiss(handle)
            self._end_if_empty()
            return
        if handle.is_outdated:
            self._drop(handle)
            self.fill(1)
            return
        self.idle.append(handle)
        if self._slots_to_start:
            self._start_slots()

    def remove_idle(self, handle: SlotHandle) -> None:
        if handle in self.idle:
            self.idle.remove(handle)

    def on_closed(self, handle: SlotHandle, how: str) -> None:
        self._drop(handle)
        if self.retired:
            self._end_if_empty()
        elif handle.loading:
            output = handle.idle_output.decode(errors="replace").strip()
            self._listener.on_failed(self, f"a process {how} before it was ready\n{output}".strip())
        else:
            self.fill(1)

    def on_lost(self, handle: SlotHandle) -> None:
        """The slot died. Its call ends only when the guard has killed what it was running."""
        self.remove_idle(handle)
        if self._guard.is_open and handle.slot_pid:
            self._awaiting_cleanup[handle.slot_pid] = handle
            live = [each.slot_pid for each in self._handles if each.slot_pid not in self._awaiting_cleanup]
            self._guard.send(messages.CleanUp(handle.slot_pid, live))
        else:
            self._close_lost(handle)

    def on_imported(self, imports: list[tuple[str, float, bool]]) -> None:
        self._learner.imported(imports, self.served)
        self._preload()

    def on_not_reusable(self, cause: str) -> None:
        self._listener.on_notice(
            f"a process was not reused, because its job {cause}; have the task undo that"
        )

    def _preload(self) -> None:
        if self.retired or not self._template.is_open or (names := self._learner.next_request()) is None:
            return
        try:
            with open(os.path.join(self._scratch.path, messages.PRELOAD_FILE), "wb") as file:
                marshal.dump(names, file)
            self._template.socket.send(messages.PRELOAD)
        except OSError:
            return  # jobs go on importing for themselves
        self._has_preloaded = bool(names)

    def _replace_slots(self) -> None:
        """Each as it becomes idle, so that no call waits or is disturbed."""
        for handle in self._handles:
            handle.is_outdated = True
        for handle in self.idle[:]:
            self.on_idle(handle)

    def _dismiss(self, handle: SlotHandle) -> None:
        if handle.is_reused:
            self.remove_idle(handle)
            handle.dismiss()
        elif not handle.is_dismissed:
            self._drop(handle)

    def _close_lost(self, handle: SlotHandle) -> None:
        handle.abandon()
        self.on_closed(handle, "died")

    def _start_slots(self) -> None:
        # A few at a time: the socket's buffer holds only so many descriptors.
        while self._slots_to_start and self._template.is_open and sum(p.loading for p in self._handles) < 16:
            self._slots_to_start -= 1
            handle = SlotHandle(
                self._selector, self, self._call_listener, self.start != "fork", self._has_preloaded
            )
            self._handles.append(handle)
            fds = handle.peer_fds()
            try:
                socket.send_fds(self._template.socket, [messages.NEW_SLOT], fds)
            except ConnectionError:
                pass  # the guard reports the template's death
            finally:
                for fd in fds:
                    os.close(fd)

    def _drop(self, handle: SlotHandle) -> None:
        self.remove_idle(handle)
        if handle in self._handles:
            self._handles.remove(handle)
        handle.close()

    def _end_if_empty(self) -> None:
        if self._handles or self.deadline is not None:
            return
        has_hooks = self.loaded and self._template.is_open and self._guard.is_open
        self.deadline = time.monotonic() + (_EXIT_WAIT if has_hooks else 0)
        self._template.close()

    def _from_template(self, message: messages.Message) -> None:
        if isinstance(message, messages.LoadFailed):
            self._listener.on_failed(self, message.error)
        elif isinstance(message, messages.Loaded):
            self.loaded, self.start = True, message.start
            self._learner = Learner(self._listener.on_notice, message.no_learning)
            self._listener.on_loaded(self, message.description, message.causes)
        elif isinstance(message, messages.Preloaded):
            self._learner.answered(message.refused)
            self._replace_slots()
            self._preload()

    def _from_guard(self, message: messages.Message) -> None:
        if isinstance(message, messages.TemplateDied):
            self._template_gone(f"the template process {describe_exit(message.exit_code)}")
        elif isinstance(message, messages.CleanedUp) and (
            handle := self._awaiting_cleanup.pop(message.dead_slot, None)
        ):
            self._close_lost(handle)

    def _guard_gone(self) -> None:
        # The template leads no group of its own, and the guard's pid is ours until we reap it.
        if not self.loaded:
            try:
                os.killpg(self._process.pid, 9)
            except ProcessLookupError:
                pass
        self._template_gone("the pool's guard process died")
        while self._awaiting_cleanup:
            self._close_lost(self._awaiting_cleanup.popitem()[1])

    def _template_gone(self, cause: str) -> None:
        while self._template.read():
            pass
        self._template.close()
        if self.deadline is not None:
            self.deadline = 0
        elif not self.retired:
            self._listener.on_failed(self, cause)

    def _release(self) -> None:
        self._guard.close()
        self._template.close()
        self._scratch.close()
        if self._shortcut:
            self._shortcut.close()
