"""The branches of an async durable handler: which goes on next, and when the job parks.

A replay must take the same path as the run that it repeats, even where branches race. So stored
calls return one at a time, in the order in which they first finished. Calls that match nothing are
held until that is over, and waits end one at a time, the earliest first. The job parks when every
branch is waiting, and then on all of its waits at once.

One task, the driver, makes these decisions. It runs only while some branch is held.
"""

from __future__ import annotations

import asyncio
import heapq
import itertools
import math
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import Context, ContextVar
from typing import Any, TypeVar

from runner.execution.durable.journal import Journal, WaitCall
from runner.execution.durable.stored import Invocation
from runner.model import cpython

T = TypeVar("T")
_owner: ContextVar[Branches] = ContextVar("owner")
# Turns of the event loop in which a branch's end reaches whoever awaits it, through a few gathers.
_SETTLE = 12
_POLL = 0.01
_RECHECK = 0.5  # between looks at the store, for waits beside steps that are running
# With no progress, how long it waits for branches that are busy: with a step, or with anything else.
_LONGEST_HOLD, _LONGEST_OTHER_HOLD = 30.0, 5.0
# A task that is suspended in these is waiting for another task.
_PASSIVE_MODULES = ("asyncio.locks", "asyncio.queues", "asyncio.taskgroups")
_PASSIVE_FUNCTIONS = (("asyncio.tasks", "_wait"), ("asyncio.tasks", "wait_for"))


class Branches:
    def __init__(self, journal: Journal, shares_loop: bool) -> None:
        self._journal, self._shares_loop = journal, shares_loop
        self._root: asyncio.Task[Any] | None = None
        self._driver: asyncio.Task[None] | None = None
        self._news: asyncio.Future[None] | None = None
        # Each branch that is held, by the future that releases it.
        self._held: dict[asyncio.Future[None], Invocation] = {}
        self._turns: list[tuple[int, int, asyncio.Future[None]]] = []  # a heap, by finish order
        self._unmatched: dict[asyncio.Future[None], Invocation] = {}
        self._waits: dict[WaitCall, asyncio.Future[None]] = {}
        self._ready: list[WaitCall] = []  # the last is the earliest
        self._running: set[Invocation] = set()
        self._numbers = itertools.count()
        self._progress_at = self._check_at = 0.0

    async def run(self, handler: Awaitable[T]) -> T:
        self._root = asyncio.current_task()
        _owner.set(self)
        try:
            return await handler
        finally:
            for future in list(self._held):
                future.cancel()
            if self._driver:
                self._driver.cancel()

    async def off_loop(self, function: Callable[..., T], *args: Any) -> T:
        """Uses the store without holding up a caller's own loop."""
        return await asyncio.to_thread(function, *args) if self._shares_loop else function(*args)

    async def take_turn(self, invocation: Invocation) -> None:
        """Returns when the call may be admitted."""
        stored, order = self._journal.stored, invocation.finish_order
        if stored.next_order is None and not self._journal.obstacle(invocation):
            return
        if order is not None and order == stored.next_order and asyncio.current_task() is self._root:
            return stored.replayed_up_to(order)  # no other branch's end can race with the root
        with self._hold(invocation) as release:
            if order is None:
                self._unmatched[release] = invocation
            else:
                heapq.heappush(self._turns, (order, next(self._numbers), release))
            await release

    async def until_ended(self, wait: WaitCall) -> None:
        with self._hold(wait) as release:
            self._waits[wait], self._check_at = release, 0.0
            try:
                await release
            finally:
                self._waits.pop(wait, None)

    @contextmanager
    def running(self, step: Invocation) -> Iterator[None]:
        self._running.add(step)
        self._progress_at = time.monotonic()
        try:
            yield
        finally:
            self._running.discard(step)
            self._note_progress()

    @contextmanager
    def _hold(self, invocation: Invocation) -> Iterator[asyncio.Future[None]]:
        release: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._held[release] = invocation
        if self._driver is None or self._driver.done():
            self._driver = asyncio.create_task(self._drive(), context=Context())  # it is no branch
        self._note_progress()
        try:
            yield release
        finally:
            del self._held[release]
            self._unmatched.pop(release, None)

    def _note_progress(self) -> None:
        self._progress_at = time.monotonic()
        _release(self._news)

    async def _drive(self) -> None:
        try:
            while self._held:
                for _ in range(_SETTLE):
                    await asyncio.sleep(0)
                if self._held and not await self._advance():
                    self._news = asyncio.get_running_loop().create_future()
                    await asyncio.wait([self._news], timeout=_POLL)
        except Exception as error:  # from the store; the branches raise it, as they would have themselves
            for release in self._held:
                if not release.done():
                    release.set_exception(error)

    async def _advance(self) -> bool:
        """Releases what may go on next, or parks. False if it must wait for a busy branch."""
        stored, turns = self._journal.stored, self._turns
        while turns and turns[0][2].done():
            heapq.heappop(turns)
        is_next = turns and turns[0][0] <= (stored.next_order or math.inf)
        if stored.next_order is not None and not is_next and not self._are_all_waiting(_LONGEST_OTHER_HOLD):
            return False
        if turns:
            order, _, release = heapq.heappop(turns)
            stored.replayed_up_to(order)
            return _release(release)
        stored.replayed_up_to(math.inf)
        clear = [each for each, call in self._unmatched.items() if not self._journal.obstacle(call)]
        if any([_release(each) for each in clear]):  # noqa: C419 (every one is released)
            return True
        if await self._end_a_wait():
            return True
        if not self._are_all_waiting(
            _LONGEST_HOLD if self._running or self._unmatched else _LONGEST_OTHER_HOLD
        ):
            return False
        if self._unmatched:
            return _release(next(iter(self._unmatched)))  # to be admitted as a like call, or to end the job
        if self._check_at:  # or a wait has begun since the last look
            self._park()
        return True

    async def _end_a_wait(self) -> bool:
        if self._waits and not self._ready and time.monotonic() >= self._check_at:
            self._check_at, waits = time.monotonic() + _RECHECK, list(self._waits)
            self._ready = (
                waits if len(waits) == 1 else (await self.off_loop(self._journal.ready, waits))[::-1]
            )
        while self._ready:
            wait = self._ready.pop()
            if wait in self._waits and await self.off_loop(self._journal.try_to_end, wait):
                self._note_progress()
                _release(self._waits.get(wait))
                return True
        return False

    def _park(self) -> None:
        """Cancels the handler from its root, so that no code takes a park for the end of a wait."""
        self._journal.note_park(list(self._waits))
        for task in self._tasks():
            task.cancel()
        for release in self._held:
            release.cancel()

    def _tasks(self) -> Iterator[asyncio.Task[Any]]:
        return (task for task in asyncio.all_tasks() if cpython.task_context(task).get(_owner) is self)

    def _are_all_waiting(self, longest: float) -> bool:
        """Whether no branch can go on by itself. After `longest` with no progress, it says so anyway."""
        if time.monotonic() > self._progress_at + longest:
            return True
        blocked = set()
        for invocation in self._held.values():
            outer = invocation.outer
            while outer:
                blocked.add(outer)
                outer = outer.outer
        return self._running <= blocked and all(map(self._is_waiting, self._tasks()))

    def _is_waiting(self, task: asyncio.Task[Any]) -> bool:
        futures = cpython.awaited_futures(task)
        if all(each in self._held or isinstance(each, asyncio.Task) for each in futures):
            return bool(futures)
        coroutine: Any = task.get_coro()
        while hasattr(getattr(coroutine, "cr_await", None), "cr_frame"):
            coroutine = coroutine.cr_await
        frame = getattr(coroutine, "cr_frame", None)
        module, function = (frame.f_globals.get("__name__"), frame.f_code.co_name) if frame else ("", "")
        return module in _PASSIVE_MODULES or (module, function) in _PASSIVE_FUNCTIONS


def _release(future: asyncio.Future[None] | None) -> bool:
    if future is None or future.done():
        return False
    future.set_result(None)
    return True
