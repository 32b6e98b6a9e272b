"""Watches: values that can be followed."""

from __future__ import annotations

from collections.abc import Callable
from typing import Generic, TypeVar

from runner.service.backends.base import Backend
from runner.service.watcher import Subscription

T = TypeVar("T")


class Watch(Generic[T]):
    def __init__(self, backend: Backend, read: Callable[[], T], job: int | None) -> None:
        self._backend, self._read, self._job = backend, read, job

    @property
    def value(self) -> T:
        return self._read()

    def subscribe(self, callback: Callable[[T], object]) -> Callable[[], None]:
        """Calls back now and on each change. Returns the function that unsubscribes."""
        return self._backend.watcher.add(Subscription(self._read, self._job, callback))
