"""One load of the user's code: a guard, a template and their slots, seen from the supervisor."""

from __future__ import annotations

import os
import selectors
import socket
import subprocess
import time
from typing import TYPE_CHECKING, Any

from runner_pool import boot, frames
from runner_pool.link import Link
from runner_pool.place import Ending, Place, describe_exit
from runner_pool.scratch import Scratch

if TYPE_CHECKING:
    from runner_pool.pool import Pool

# How long the template's exit hooks may take.
_EXIT_WAIT = 2.0


class Generation:
    def __init__(self, pool: Pool, selector: selectors.BaseSelector, config: boot.Config) -> None:
        self._pool, self._selector, self.config = pool, selector, config
        self.on_output, self.on_identified = pool.listener.output, pool.listener.identified
        self.idle: list[Place] = []
        self.spawns = self.loaded = self.retired = self.served = False
        self.started = time.monotonic()
        self.deadline: float | None = None
        self._places: list[Place] = []
        self._unswept: dict[int, Place] = {}
        self._unmade = 0
        self._scratch = Scratch()
        self._guard = Link(selector, self._from_guard, self._guard_gone)
        self._template = Link(selector, self._from_template, lambda: None)
        fds = [self._guard.far.fileno(), self._template.far.fileno(), self._scratch.lock, *pool.spec.locks]
        try:
            boot.write_config(self._scratch.path, config)
            # Its own session, so that a kill of the supervisor's group leaves the guard to clear up.
            self._process = subprocess.Popen(
                boot.command("guard", config["roots"], self._scratch.path, *fds),
                pass_fds=fds,
                start_new_session=True,
                stdin=subprocess.DEVNULL,
                stdout=2,
                cwd=pool.spec.cwd,
                env={boot.BIND_NOW: boot.OURS, **pool.spec.env},
            )
        except BaseException:
            self._release()
            raise
        self._guard.far.close()
        self._template.far.close()

    def fill(self, size: int) -> None:
        self._unmade += size
        self._make_place()

    def retire(self) -> None:
        """Takes no more calls, and ends once those that run have ended."""
        self.retired = True
        for place in [place for place in self._places if place.owner is None]:
            self._drop(place)
        self._end_if_empty()

    def close(self) -> None:
        """Kills whatever is left, and waits until it is dead."""
        for place in self._places:
            place.close()
        self._guard.close()
        self._process.wait()
        self._release()

    def on_ended(self, owner: Any, ending: Ending) -> None:
        self.served = True
        self._pool.on_ended(owner, ending)

    def on_idle(self, place: Place) -> None:
        if self.retired:
            self._drop(place)
            self._end_if_empty()
            return
        self.idle.append(place)
        if self._unmade:
            self._make_place()

    def withdraw(self, place: Place) -> None:
        if place in self.idle:
            self.idle.remove(place)

    def on_spent(self, place: Place, how: str) -> None:
        self._drop(place)
        if self.retired:
            self._end_if_empty()
        elif place.loading:
            said = place.idle_output.decode(errors="replace").strip()
            self._pool.on_failed(self, f"a process {how} before it was ready\n{said}".strip())
        else:
            self.fill(1)

    def on_lost(self, place: Place) -> None:
        """The slot died. Its call ends only when the guard has killed what it was running."""
        self.withdraw(place)
        if self._guard.open and place.slot_pid:
            self._unswept[place.slot_pid] = place
            live = [each.slot_pid for each in self._places if each.slot_pid not in self._unswept]
            self._guard.send((frames.SWEEP, place.slot_pid, live))
        else:
            self._give_up(place)

    def _give_up(self, place: Place) -> None:
        place.abandon()
        self.on_spent(place, "died")

    def _make_place(self) -> None:
        # A few at a time: the socket's buffer holds only so many descriptors.
        while self._unmade and self._template.open and sum(p.loading for p in self._places) < 16:
            self._unmade -= 1
            place = Place(self, self._selector)
            self._places.append(place)
            fds = place.far_ends()
            try:
                socket.send_fds(self._template.socket, [b"+"], fds)
            except ConnectionError:
                pass  # the guard reports the template's death
            finally:
                for fd in fds:
                    os.close(fd)

    def _drop(self, place: Place) -> None:
        self.withdraw(place)
        if place in self._places:
            self._places.remove(place)
        place.close()

    def _end_if_empty(self) -> None:
        if self._places or self.deadline is not None:
            return
        has_hooks = self.loaded and self._template.open and self._guard.open
        self.deadline = time.monotonic() + (_EXIT_WAIT if has_hooks else 0)
        self._template.close()

    def _from_template(self, message: frames.Message) -> None:
        if message[0] == frames.BROKEN:
            self._pool.on_failed(self, message[1])
        else:
            _, description, reason, self.spawns = message
            self.loaded = True
            self._pool.on_loaded(self, description, reason)

    def _from_guard(self, message: frames.Message) -> None:
        if message[0] == frames.DIED:
            self._template_gone(f"the template process {describe_exit(message[1])}")
        elif place := self._unswept.pop(message[1], None):
            self._give_up(place)

    def _guard_gone(self) -> None:
        # The template leads no group of its own, and the guard's pid is ours until we reap it.
        if not self.loaded:
            try:
                os.killpg(self._process.pid, 9)
            except ProcessLookupError:
                pass
        self._template_gone("the pool's guard process died")
        while self._unswept:
            self._give_up(self._unswept.popitem()[1])

    def _template_gone(self, cause: str) -> None:
        while self._template.read():
            pass
        self._template.close()
        if self.deadline is not None:
            self.deadline = 0
        elif not self.retired:
            self._pool.on_failed(self, cause)

    def _release(self) -> None:
        self._guard.close()
        self._template.close()
        self._scratch.close()
