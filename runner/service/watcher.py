"""Calls back the subscribers of watches. Nothing runs while nobody is subscribed."""

from __future__ import annotations

import logging
import queue
import threading
import time
from collections.abc import Callable
from typing import Any

from runner.model.errors import StoreError
from runner.model.wakeup import Wakeup
from runner.store.ops import Store

_POLL = 1.0  # for changes made by other processes
_BACKLOG = 10_000  # values that wait for a slow callback; past it, changes merge until a poll


class Subscription:
    def __init__(self, read: Callable[[], Any], job: int | None, callback: Callable[[Any], object]) -> None:
        self.read, self.job, self.callback = read, job, callback
        self.last: str | None = None


class Watcher:
    """Reads values in the thread that commits, so that no local change is missed.

    With a service, callbacks run on a thread of their own, where a slow one cannot delay a lease.
    Without one they run before the call that made the change returns.
    """

    def __init__(self, store: Store, has_service: bool) -> None:
        self._store, self._has_service = store, has_service
        self._subscriptions: list[Subscription] = []
        self._reading, self._calling = threading.RLock(), threading.RLock()
        self._due: queue.SimpleQueue[tuple[Subscription, Any]] = queue.SimpleQueue()
        self._thread: threading.Thread | None = None
        self._threads: list[threading.Thread] = []  # with those that are on their way out
        self._wake = Wakeup()

    def add(self, subscription: Subscription) -> Callable[[], None]:
        with self._calling:
            with self._reading:
                value = subscription.read()
                subscription.last = repr(value)
                self._subscriptions = [*self._subscriptions, subscription]
                if self._thread is None:
                    self._store.listeners.append(self._committed)
                    self._wake = Wakeup()
                    self._thread = threading.Thread(target=self._follow, name="runner-watch", daemon=True)
                    self._threads = [*filter(threading.Thread.is_alive, self._threads), self._thread]
                    self._thread.start()
            try:
                subscription.callback(value)
            except BaseException:
                self._remove([subscription])
                raise
        self._committed("", [subscription.job or 0])  # for a change between the read and the listening
        return lambda: self._remove([subscription])

    def close(self) -> None:
        self._call_back(wait=True)
        self._remove(self._subscriptions)
        for thread in self._threads:
            if thread is not threading.current_thread():
                thread.join()

    def _remove(self, gone: list[Subscription]) -> None:
        with self._reading:
            self._subscriptions = [each for each in self._subscriptions if each not in gone]
            if self._thread and not self._subscriptions:
                self._store.listeners.remove(self._committed)
                self._thread = None
                self._wake.set()

    def _committed(self, hints: str, changed: list[int] | None) -> None:
        self._read(changed)
        if not self._has_service:
            # It must not wait: this thread may hold a lock that another thread's callback needs.
            self._call_back(wait=False)
        if not self._due.empty():
            self._wake.set()

    def _read(self, changed: list[int] | None) -> None:
        if self._due.qsize() > _BACKLOG + len(self._subscriptions):
            return
        with self._reading:
            for each in self._subscriptions:
                if changed is None or each.job is None or each.job in changed:
                    try:
                        seen = repr(value := each.read())  # compared by repr, since NaN equals nothing
                    except StoreError:
                        return  # the next poll catches up
                    except Exception:  # it must not reach whoever committed
                        logging.getLogger("runner").exception("a watch could not read its value")
                        continue
                    if seen != each.last:
                        each.last = seen
                        self._due.put((each, value))

    def _call_back(self, *, wait: bool) -> None:
        if not self._calling.acquire(wait):
            return
        try:
            while not self._due.empty():
                subscription, value = self._due.get()
                try:
                    if subscription in self._subscriptions:
                        subscription.callback(value)
                except Exception:
                    logging.getLogger("runner").exception("a watch's callback failed")
        finally:
            self._calling.release()

    def _follow(self) -> None:
        wake, polled = self._wake, time.monotonic()
        while self._thread is threading.current_thread():
            wake.wait(_POLL)
            if time.monotonic() - polled >= _POLL:
                polled = time.monotonic()
                self._read(None)
            self._call_back(wait=True)
