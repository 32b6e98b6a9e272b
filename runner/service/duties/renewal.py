"""Renews the worker's leases, and checks at each poll that its jobs are still wanted."""

from runner.service.worker import Worker


class Renewal:
    def __init__(self, worker: Worker, interval: float) -> None:
        self._worker, self._interval = worker, interval
        self.due = self._renew_at = 0.0

    def renew_next_time(self) -> None:
        self._renew_at = 0.0

    def run(self, now: float) -> None:
        worker = self._worker
        # Early rather than late: the next run may come after a third of the lease has passed.
        renew = now + self._interval > self._renew_at
        if worker.runs or (renew and worker.executors):
            worker.review(renew)
            if renew:
                self._renew_at = now + worker.lease_ms / 3000
        self.due = now + self._interval
