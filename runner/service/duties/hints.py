"""Receives hints, from this process's commits and from other processes, and acts on them."""

import math
import selectors
from collections.abc import Callable

from runner.service.duties.timers import Timers
from runner.service.worker import Worker
from runner.store import hints
from runner.store.database import HintSource


class Hints:
    def __init__(
        self,
        worker: Worker,
        timers: Timers,
        selector: selectors.BaseSelector,
        on_disconnect: Callable[[], None],
    ) -> None:
        self._worker, self._timers, self._selector = worker, timers, selector
        self._on_disconnect = on_disconnect
        self.due = math.inf
        self.pipe: HintSource | None = None  # from this host; it also shows that the worker is alive
        self._notifications: HintSource | None = None  # from the database server
        self._pending: set[str] = set()

    def add(self, received: str) -> None:
        """Safe from any thread."""
        self._pending.update(received)
        self.due = 0.0

    def run(self, now: float) -> None:
        self.due = math.inf
        while self._pending:
            hint = self._pending.pop()
            if hint == hints.WORK:
                self._worker.expect_work()
            elif hint == hints.TIMERS:
                self._timers.run_soon(now)
            elif self._worker.runs:
                self._worker.review(renew=False)

    def open_pipe(self) -> None:
        if self.pipe is None and (pipe := self._worker.database.presence.join(self._worker.name)):
            self.pipe = pipe
            self._selector.register(pipe, selectors.EVENT_READ, lambda: self.add(pipe.read()))

    def listen_to_server(self) -> None:
        if self._notifications is None and (source := self._worker.database.listen()):
            self._notifications = source
            self._selector.register(source, selectors.EVENT_READ, lambda: self._read_notifications(source))

    def close(self) -> None:
        for source in filter(None, (self.pipe, self._notifications)):
            source.close()

    def _read_notifications(self, source: HintSource) -> None:
        try:
            self.add(source.read())
        except EOFError:
            self._selector.unregister(source)
            source.close()
            self._notifications = None
            self._on_disconnect()
