"""Waiting for the store to show something, written once for threads and for asyncio.

What is awaited is a source of pages: an iterator of lists that never waits itself. An empty page
means "not yet".
"""

from __future__ import annotations

import time
from collections.abc import AsyncIterator, Callable, Iterator
from typing import TYPE_CHECKING, Generic, TypeVar

from runner.model import units
from runner.model.errors import PoolError

if TYPE_CHECKING:
    from runner.service.backends.base import Backend

T = TypeVar("T")


def first_answer(look: Callable[[], T | None]) -> Iterator[list[T]]:
    """The pages of a wait for one value."""
    while (found := look()) is None:
        yield []
    yield [found]


class Wait(Generic[T]):
    """Iterate over it, with `for` or `async for`, to get the items of the pages as they come."""

    def __init__(
        self,
        backend: Backend,
        pages: Iterator[list[T]],
        timeout_ms: units.Milliseconds | None = None,
        what: str = "",
    ) -> None:
        self._backend, self._pages, self._what = backend, pages, what
        self._limit = None if timeout_ms is None else units.duration_ms(timeout_ms, "timeout_ms", bare=True)

    def __iter__(self) -> Iterator[T]:
        with self._backend.sleeper() as sleep:
            for step in self._steps():
                if isinstance(step, list):
                    yield from step
                else:
                    sleep(step)

    async def __aiter__(self) -> AsyncIterator[T]:
        import asyncio  # most handles are not async

        steps = self._steps()
        while (step := await asyncio.to_thread(next, steps, None)) is not None:
            if isinstance(step, list):
                for item in step:
                    yield item
            else:
                await asyncio.sleep(step)

    def _steps(self) -> Iterator[list[T] | float]:
        """Pages, and in place of an empty one the seconds to pause: few at first, none past the limit."""
        started = last_page = time.monotonic()
        was_drained = False  # before the latest look, which has therefore seen the service's last outcomes
        for page in self._pages:
            if page:
                yield page
                last_page = time.monotonic()
                continue
            self._backend.check()
            if was_drained:
                what = self._what or "the awaited work"
                raise PoolError(f"this handle was drained before {what} finished; its jobs stay in the store")
            was_drained = self._backend.is_drained
            now = time.monotonic()
            left = 1.0 if self._limit is None else started + self._limit / 1000 - now
            if left <= 0:
                limit = units.format_duration(self._limit or 0)
                raise TimeoutError(f"{self._what} did not finish within {limit}")
            yield min(max((now - last_page) / 10, 0.001), 0.2, left)
