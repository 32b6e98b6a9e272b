"""Revokes the leases of workers that have died or gone silent."""

from runner.service.duties.renewal import Renewal
from runner.service.worker import Worker


class Sweep:
    def __init__(self, worker: Worker, interval: float, renewal: Renewal) -> None:
        self._worker, self._interval, self._renewal = worker, interval, renewal
        self.due = self._revoke_from = 0.0
        self._last_store_time: int | None = None

    def run(self, now: float) -> None:
        self._worker.sweep(lambda store_time: self._may_revoke_overdue(now, store_time))
        self.due = now + self._interval

    def _may_revoke_overdue(self, now: float, store_time: int) -> bool:
        """After a stall, an outage or a jump of the clock, others get a whole lease to renew theirs."""
        lease = self._worker.lease_ms / 1000
        gap = 0 if self._last_store_time is None else (store_time - self._last_store_time) / 1000
        if gap > self._interval + min(2, lease / 3):
            self._revoke_from = now + lease
            self._renewal.renew_next_time()
        self._last_store_time = store_time
        return now >= self._revoke_from
