"""A pool of processes, driven by its owner's selector loop.

Each registered file's `data` is a function to call when it is ready. The owner calls `step` once
a turn. The pool keeps one generation serving, through reloads and the deaths of templates.
"""

import os
import selectors
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from runner_pool import boot
from runner_pool.generation import Generation
from runner_pool.slot_handle import CallListener, Ending, SlotHandle

# Rebuilds in a row that served no call, before the pool gives up.
_MAX_FAILED_REBUILDS = 5
_FIRST_BACKOFF = 0.05
_HEALTHY_AGE = 30.0
_MOST_NOTICES = 50
_SLOW_STARTS = {"reimport": "imports the entry again", "spawn": "starts a new interpreter"}


@dataclass(frozen=True)
class Spec:
    loader: str
    arguments: Callable[[], Any]  # asked again at each reload
    size: int
    reuse: int
    start: str | None
    cwd: str | None
    env: dict[str, str]
    users_packages: Sequence[str] = ()  # the user's own code, even if it is installed
    locks: Sequence[int] = ()  # held until every process of the pool is dead


class Listener(CallListener, Protocol):
    def loaded(self, description: Any, start: str) -> None:
        """The code has loaded. Raise ValueError to reject it."""

    def slowed(self, notice: str) -> None:
        """Something makes jobs slower than they could be. Each notice comes once."""

    def recovering(self, cause: str, *, reloading: bool) -> None:
        """A generation failed. If `reloading`, the old one still serves; otherwise a new one follows."""

    def failed(self, cause: str) -> None:
        """The pool has given up, and is closing."""

    def ended(self, owner: Any, ending: Ending) -> None: ...


class ProcessPool:
    def __init__(self, selector: selectors.BaseSelector, spec: Spec, listener: Listener) -> None:
        self._selector, self.spec, self.listener = selector, spec, listener
        self._generations: list[Generation] = []
        self._serving: Generation | None = None
        self._loading: Generation | None = None
        self._last_good_config: boot.Config | None = None
        self._busy = self._failed_rebuilds = 0
        self._rebuild_at: float | None = None
        self._closing = False
        self.notices: list[str] = []
        self.reload()

    @property
    def closed(self) -> bool:
        return self._closing and not self._generations

    def capacity(self) -> int:
        """How many more calls it could start now."""
        return min(len(self._serving.idle), self.spec.size - self._busy) if self._serving else 0

    def next_pids(self, count: int) -> list[int]:
        """The children that would take the next calls, with 0 for any whose pid is not yet known."""
        return [handle.pid for handle in self._serving.idle[:count]] if self._serving else []

    def call(
        self, pid: int, owner: Any, request: Any, seconds: float | None, memory: int | None
    ) -> SlotHandle:
        assert self._serving
        handle = next(handle for handle in self._serving.idle if handle.pid == pid)
        self._serving.idle.remove(handle)
        self._busy += 1
        handle.call(owner, request, seconds, memory)
        return handle

    def reload(self) -> None:
        if self._closing:
            return
        spec = self.spec
        roots = [os.path.dirname(sys.modules[name].__path__[0]) for name in boot.packages(spec.loader)]
        self._load(
            boot.Config(
                loader=spec.loader,
                arguments=spec.arguments(),
                size=spec.size,
                reuse=spec.reuse,
                start=spec.start,
                roots=roots,
                users_packages=list(spec.users_packages),
                short_folder=None,
            )
        )

    def close(self) -> None:
        """Lets the running calls end. Go on calling `step` until `closed`."""
        self._closing = True
        self._serving = self._loading = self._rebuild_at = None
        for generation in self._generations:
            generation.retire()

    def abort(self) -> None:
        """Kills everything now, and reports nothing more."""
        self.close()
        while self._generations:
            self._generations.pop().close()

    def step(self, now: float) -> float | None:
        """Returns the monotonic time at which it next needs a step."""
        if len(self._generations) == 1 and self._serving:
            return None
        if self._rebuild_at is not None and now >= self._rebuild_at and self._last_good_config:
            self._load(self._last_good_config)
        for generation in [g for g in self._generations if g.deadline is not None and now >= g.deadline]:
            self._generations.remove(generation)
            generation.close()
        times = [self._rebuild_at, *(generation.deadline for generation in self._generations)]
        return min((at for at in times if at is not None), default=None)

    def on_loaded(self, generation: Generation, description: Any, causes: list[str]) -> None:
        try:
            self.listener.loaded(description, generation.start)
        except ValueError as error:
            self.on_failed(generation, str(error))
            return
        if self._serving:
            self._serving.retire()
        self._serving, self._loading, self._last_good_config = generation, None, generation.config
        generation.fill(self.spec.size)
        unit = "job" if self.spec.reuse == 1 else "process"
        for cause in causes:
            self.on_notice(f"each {unit} {_SLOW_STARTS[generation.start]}, which is slower: {cause}")

    def on_notice(self, text: str) -> None:
        if text not in self.notices and len(self.notices) < _MOST_NOTICES:
            self.notices.append(text)
            self.listener.slowed(text)

    def on_failed(self, generation: Generation, cause: str) -> None:
        generation.retire()
        if generation is self._serving:
            self._serving = None
            if generation.served or time.monotonic() - generation.started > _HEALTHY_AGE:
                self._failed_rebuilds = 0
        else:
            self._loading = None
        self._recover(cause)

    def on_ended(self, owner: Any, ending: Ending) -> None:
        self._busy -= 1
        self.listener.ended(owner, ending)

    def _load(self, config: boot.Config) -> None:
        if self._loading:
            self._loading.retire()
        self._loading = self._rebuild_at = None
        spec = self.spec
        try:
            self._loading = Generation(
                self._selector, config, self, self.listener, cwd=spec.cwd, env=spec.env, locks=spec.locks
            )
        except (OSError, ValueError) as error:
            self._recover(f"cannot start the pool: {error}")
        else:
            self._generations.append(self._loading)

    def _recover(self, cause: str) -> None:
        if self._serving or self._loading:
            self.listener.recovering(cause, reloading=self._serving is not None)
        elif self._last_good_config is None:
            self.close()
            self.listener.failed(cause)
        elif self._failed_rebuilds >= _MAX_FAILED_REBUILDS:
            self.close()
            self.listener.failed(f"the pool failed {self._failed_rebuilds + 1} times in a row: {cause}")
        else:
            self._rebuild_at = time.monotonic() + _FIRST_BACKOFF * (2**self._failed_rebuilds - 1)
            self._failed_rebuilds += 1
            self.listener.recovering(cause, reloading=False)
