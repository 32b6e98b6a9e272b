"""`Jobs`: the handle on a store. It checks arguments and shapes results; the work is done elsewhere."""

from __future__ import annotations

import builtins
import os
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, Unpack

from runner.api.selection import Filters, cancel_all, filters_of, job_number, retry_all
from runner.api.waiting import Wait, first_answer
from runner.execution import supervised
from runner.model import options, states, submissions, units, values
from runner.model.errors import Conflict, JobNotFound
from runner.model.records import JobRecord, QueueStats, Realm, Retry, job_record, queue_stats
from runner.model.submissions import MapOptions
from runner.model.tasks import AnyTask, checked, name_of, register
from runner.service.backends.base import Backend, InlineOptions
from runner.service.settings import ServiceSettings
from runner.store.location import Location
from runner.store.queries import lookups, tallies
from runner.store.transitions import control

# These, and what the methods below import for themselves, would slow quick commands and forks.
if TYPE_CHECKING:
    from datetime import datetime
    from subprocess import Popen

    from runner.api.batch import Batch
    from runner.api.history import Attempt
    from runner.api.own_code import OwnCode
    from runner.api.pools import EntryName, Pool
    from runner.api.reports import Reports
    from runner.api.watch import Watch
    from runner.execution.attempt import Awaiter
    from runner.model.schedules.declaring import ScheduleRecord
    from runner.store.database import Clock


class Jobs:
    """Get one from `Jobs.open`. It is safe across threads and across a fork."""

    def __init__(self, backend: Backend) -> None:
        self._backend, self._store = backend, backend.store
        self._awaiter: Awaiter | None = None

    @classmethod
    def open(
        cls,
        path: str | os.PathLike[str] | None = None,
        *,
        tasks: Iterable[AnyTask] = (),
        concurrency: int = 1,
        lease_ms: units.Milliseconds = 30_000,
        poll_interval_ms: units.Milliseconds = 1000,
        close_timeout: units.Duration = "25s",
        retry: Retry | None = None,
        service: bool = True,
        clock: Clock | None = None,
        scheduler: bool = True,
        retain: units.Duration | None = None,
        create: bool = True,
    ) -> Self:
        """Opens a SQLite file or a postgresql:// URL: by default $RUNNER_DB, else .runner/jobs.db."""
        concurrency = units.count(concurrency, "concurrency")
        listed = checked(tasks)
        backend: Backend
        if supervised.SOCKET in os.environ and (
            path is None or Location(path).has_marks(os.environ.get(supervised.STORE, ""))
        ):
            from runner.service.backends.remote import RemoteBackend

            backend = RemoteBackend()
        else:
            from runner.service.backends.local import LocalBackend

            settings = ServiceSettings(
                lease_ms=units.duration_ms(lease_ms, "lease_ms", bare=True, positive=True),
                poll_ms=units.duration_ms(poll_interval_ms, "poll_interval_ms", bare=True, positive=True),
                grace_ms=units.duration_ms(close_timeout, "close_timeout"),
                defaults=options.layer({"retry": retry}),
                scheduler=scheduler,
                retain_ms=None if retain is None else units.duration_ms(retain, "retain"),
            )
            backend = LocalBackend(Location(path), settings, clock, create)
            if service:
                backend.start_service()
        jobs = cls(backend)
        try:
            if listed:
                jobs.process(listed, concurrency=concurrency)
        except BaseException:
            jobs.stop()
            raise
        return jobs

    @property
    def location(self) -> str:
        """The store's path, or its URL without the password."""
        return self._backend.name

    def push(
        self,
        task: str | AnyTask,
        input: Any = None,
        *,
        queue: str = "default",
        delay: units.Milliseconds | datetime | None = None,
        priority: int = 0,
        key: str | None = None,
        retry: Retry | None = None,
        max_attempts: int | None = None,
        timeout_ms: units.Milliseconds | None = None,
        memory: units.Size | None = None,
        connection: Any = None,
    ) -> JobRecord:
        """Returns the job once it is on disk, or the active job that holds `key` in this queue.

        With a psycopg `connection`, the job commits or rolls back with that connection's transaction.
        """
        job = submissions.new_job(self._backend.catalog, task, locals())
        job["input"] = values.pack(input, "input")
        row = self._store.push(job) if connection is None else self._backend.push_through(connection, job)
        if row["task"] != job["task"]:
            raise Conflict(f"the key {key!r} is held by job {row['id']} of another task, {row['task']!r}")
        return job_record(row)

    def map(
        self,
        task: str | AnyTask,
        inputs: Iterable[Any],
        *,
        batch: str | None = None,
        stale: str | None = None,
        **options: Unpack[MapOptions],
    ) -> Batch:
        """Pushes a job for each input. Into a named batch, it adds only those that the batch lacks.

        If some of its results are stale, it raises `Conflict`, unless `stale` is "keep" or "redo".
        """
        from runner.api.mapping import Mapping

        job = submissions.mapped(self._backend.catalog, task, inputs, options)
        return Mapping(self._backend, self._own_code, task, job, batch).run(inputs, stale)

    def batch(self, name: str) -> Batch:
        """Raises `BatchNotFound` if there is none."""
        from runner.api.batch import find

        return find(self._backend, name)

    def get(self, id: str) -> JobRecord | None:
        row = self._store.run(lookups.get, job_number(id))
        return None if row is None else job_record(row)

    def list(
        self, *, limit: int = 100, offset: int = 0, **filters: Unpack[Filters]
    ) -> builtins.list[JobRecord]:
        """Newest first."""
        window = units.count(limit, "limit"), units.count(offset, "offset", 0)
        return [
            job_record(row) for row in self._store.run(lookups.newest, filters_of(filters), *window, True)
        ]

    def wait(self, id: str, *, timeout_ms: units.Milliseconds | None = None) -> JobRecord:
        """The job, at any terminal status."""
        (job,) = self._wait(id, timeout_ms)
        return job

    def cancel(self, id: str, *, kill: bool = False) -> bool:
        """True if the job was active. Unless `kill`, a running job runs on and its outcome is dropped."""
        return bool(self._store.run(control.cancel, [job_number(id)], bool(kill)))

    def cancel_all(self, *, kill: bool = False, **filters: Unpack[Filters]) -> int:
        """Cancels the active jobs that match, and returns how many."""
        return cancel_all(self._store, filters, bool(kill))

    def retry(
        self,
        id: str,
        *,
        max_attempts: int | None = None,
        timeout_ms: units.Milliseconds | None = None,
        memory: units.Size | None = None,
        redo: bool = False,
    ) -> bool:
        """Puts a `dead`, `error` or `cancelled` job back, with any new limits.

        With `redo` it takes a `done` job too, and the job loses its steps and children.
        """
        limits = options.layer(locals())
        return bool(self._store.run(control.redo if redo else control.retry, [job_number(id)], limits, True))

    def retry_all(
        self,
        *,
        max_attempts: int | None = None,
        timeout_ms: units.Milliseconds | None = None,
        memory: units.Size | None = None,
        redo: bool = False,
        **filters: Unpack[Filters],
    ) -> int:
        """Retries the jobs that match, but for any whose key is taken, and returns how many."""
        return retry_all(self._store, filters, options.layer(locals()), redo)

    def signal(self, id: str, name: str, payload: Any = None) -> None:
        """Gives `payload` to the job's next `ctx.wait_for_signal(name)`."""
        text = values.pack(payload, "payload")
        self._store.run(control.signal, job_number(id, required=True), units.name(name, "signal name"), text)

    def job(self, id: str) -> Watch[JobRecord | None]:
        from runner.api.watch import Watch

        return Watch(self._backend, lambda: self.get(id), job_number(id))

    def stats(self, queue: str | None = None) -> Watch[QueueStats]:
        from runner.api.watch import Watch

        filters = filters_of({"queue": queue})
        return Watch(self._backend, lambda: queue_stats(self._store.run(tallies.count, filters)), None)

    def attempts(self, id: str) -> builtins.list[Attempt]:
        """Every run of the job, oldest first."""
        from runner.api import history

        return history.attempts(self._store, id)

    def logs(self, id: str, attempt: int | None = None) -> str:
        """What a pool attempt wrote: by default the latest that wrote anything."""
        from runner.api import history

        return history.text_of(self._store, id, attempt)

    @property
    def reports(self) -> Reports:
        """The queries behind `runner status`, `runner errors` and the dashboard."""
        from runner.api.reports import Reports

        return Reports(self._backend)

    def schedule(
        self,
        name: str,
        task: str | AnyTask,
        input: Any = None,
        *,
        cron: str | None = None,
        every: units.Duration | None = None,
        timezone: str = "UTC",
        queue: str = "default",
        overlap: str = "skip",
        catchup: str = "skip",
        retry: Retry | None = None,
        max_attempts: int | None = None,
        priority: int = 0,
        timeout_ms: units.Milliseconds | None = None,
        memory: units.Size | None = None,
        enabled: bool = True,
    ) -> ScheduleRecord:
        """Creates or replaces a schedule. With the same cadence as before, its next run stays."""
        from runner.model.schedules.declaring import new_schedule, schedule_record
        from runner.store.transitions import scheduling

        new = new_schedule(name, name_of(task), locals())
        return schedule_record(self._store.run(scheduling.declare, new))

    def unschedule(self, name: str) -> bool:
        from runner.store.transitions import scheduling

        return self._store.run(scheduling.remove, units.name(name, "schedule name"))

    def schedules(self) -> builtins.list[ScheduleRecord]:
        from runner.model.schedules.declaring import schedule_record
        from runner.store.transitions import scheduling

        return [schedule_record(row) for row in self._store.run(scheduling.every)]

    def process(
        self, tasks: Iterable[AnyTask], *, concurrency: int = 1, queues: Iterable[str] | None = None
    ) -> None:
        """Runs these tasks on threads of this process, from now on."""
        from runner.api.pools import queue_names

        concurrency = units.count(concurrency, "concurrency")
        self._backend.process(tasks, InlineOptions(concurrency, queue_names(queues), self._awaiter, Jobs))

    def workers(
        self,
        entry: EntryName | Sequence[EntryName] | None = None,
        *,
        tasks: Iterable[AnyTask] = (),
        size: int | None = None,
        queues: Iterable[str] | None = None,
        realm: Realm | None = None,
        reuse: int = 1,
        start: str | None = None,
        memory: units.Size | None = None,
        unknown: str = "wait",
        batch: str | None = None,
        halt_after: int | None = None,
        chaos: float = 0,
        seed: int | None = None,
        for_map: bool = False,
    ) -> Pool:
        """Starts a pool that runs each job in a fresh process, and returns when it is ready."""
        from runner.api.own_code import OwnPool
        from runner.api.pools import Pool, pool_settings

        shipped = register(tasks)
        self._own_code.pools.append(pool := OwnPool(self._backend, pool_settings(locals()), shipped))
        return Pool(pool)

    @property
    def pools(self) -> builtins.list[Pool]:
        """The pools that this handle's service has started, for itself or for an app."""
        from runner.api.pools import Pool

        return [Pool(each) for each in self._backend.pools]

    def launch(self, *arguments: str) -> Popen[bytes]:
        """Starts `python *arguments` as an app whose `Jobs.open()` is a client of this service."""
        return self._backend.launch(builtins.list(arguments))

    def pause(self, queue: str) -> None:
        """No worker claims from the queue until `resume`. Running jobs finish."""
        self._store.run(control.pause, units.name(queue, "queue name"))

    def resume(self, queue: str) -> None:
        self._store.run(control.resume, units.name(queue, "queue name"))

    def prune(self, older_than: units.Duration | None = None, *, batch: str | None = None) -> int:
        """Deletes the jobs that finished at least this long ago, or only those of `batch`. Returns how many.

        A batch goes whole or not at all.
        """
        from runner.service import upkeep
        from runner.store.transitions import pruning

        if batch is None:
            return sum(upkeep.prune(self._store, units.duration_ms(older_than, "older_than")))
        cutoff = self._store.run(pruning.cutoff, units.duration_ms(older_than or "0s", "older_than"))
        return sum(upkeep.prune_batch(self._store, self.batch(batch).name, cutoff))

    def backup(self, path: str | os.PathLike[str]) -> None:
        """Copies a SQLite store, as of one moment, to a new file. Workers may be busy meanwhile."""
        from runner.service.upkeep import backup

        backup(self._store, os.path.abspath(path))

    def tick(self, now: datetime | None = None) -> builtins.list[JobRecord]:
        """Fires the schedules that are due, and returns the jobs that it pushed."""
        return [
            job_record(row)
            for row in self._backend.tick(None if now is None else units.instant_ms(now, "now"))
        ]

    def poll(self) -> int:
        """Recovers expired leases, runs all due jobs in this thread, and counts the attempts."""
        return self._backend.poll()

    def check(self) -> None:
        """Raises the cause if the service, or one of its pools, has stopped by itself."""
        self._backend.check()

    def drain(self, grace: units.Duration | None = None) -> None:
        """Stops claiming, and ends what still runs after `grace`. Returns at once, so signal-safe."""
        self._backend.drain(None if grace is None else units.duration_ms(grace, "grace"))

    def stop(self) -> None:
        """Drains for `close_timeout`, then closes. Ctrl-C cuts the wait short.

        In a signal handler that has interrupted a store call, it returns at once and finishes on a thread.
        """
        self._backend.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def __reduce__(self) -> Any:
        # A task that is shipped to a pool may refer to its script's handle. There it is a client.
        return _client, ()

    @cached_property
    def _own_code(self) -> OwnCode:
        from runner.api.own_code import OwnCode

        return OwnCode(self._backend)

    def _wait(self, id: str, timeout_ms: units.Milliseconds | None) -> Wait[JobRecord]:
        def look() -> JobRecord | None:
            state = self._store.run(lookups.state_of, job_number(id))
            if state is None:
                raise JobNotFound(f"there is no job {units.shown(id)}")
            job = self.get(id) if state in states.TERMINAL else None
            return job if job and job.status.terminal else None

        return Wait(self._backend, first_answer(look), timeout_ms, f"job {id}")


def _client() -> Jobs:
    if supervised.SOCKET not in os.environ:
        raise TypeError("a Jobs handle cannot be sent to this process; call Jobs.open() in it")
    return Jobs.open()
