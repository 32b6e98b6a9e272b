"""Prunes old jobs. That can take long, so it has a thread of its own and is not run by the loop."""

import threading

from runner.model.errors import StoreError
from runner.service.upkeep import prune
from runner.store.ops import Store


class Retention:
    def __init__(self, store: Store, age_ms: int) -> None:
        self._store, self._age_ms = store, age_ms
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="runner-retain", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()

    def _run(self) -> None:
        while not self._stopping.wait(min(max(self._age_ms / 10_000, 0.5), 600)):
            try:
                for _ in prune(self._store, self._age_ms):
                    if self._stopping.is_set():
                        return
            except StoreError:
                pass  # the loop reports an outage
