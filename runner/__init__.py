"""A durable job runner. Every public name is listed here.

Each loads on first use: whatever `from runner import task` imports is paid for by every job.
"""

from typing import TYPE_CHECKING

__version__ = "0.1.0"

_MODULES = {
    "tasks": "task Task",
    "jobs": "Jobs",
    "aio": "AsyncJobs AsyncBatch AsyncWatch",
    "batch": "Batch",
    "watch": "Watch",
    "pools": "Pool",
    "context": "Context AsyncContext",
    "records": "JobRecord JobError QueueStats Status Reason RetryPolicy Realm",
    "rules": "Cron ScheduleRecord",
    "history": "Attempt Step",
    "reports": "Reports",
    "summaries": "Overview QueueSummary BatchSummary WorkerSummary RunningJob ErrorGroup Activity RunTotal "
    "RUN_TIME_BUCKETS_MS",
    "errors": "RunnerError JobNotFound BatchNotFound Conflict InvalidValue EntryError PoolError StoreError "
    "StoreUnavailable LeaseLost JobFailed NonRetryableJobError SignalTimeout",
    "testing.foreground": "call",
    "progress": "Progress printable",
    "units": "duration_ms size_bytes format_duration format_relative format_size",
    "values": "parse_json to_json check_value",
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}

if TYPE_CHECKING:
    from runner.aio import AsyncBatch as AsyncBatch
    from runner.aio import AsyncJobs as AsyncJobs
    from runner.aio import AsyncWatch as AsyncWatch
    from runner.batch import Batch as Batch
    from runner.context import AsyncContext as AsyncContext
    from runner.context import Context as Context
    from runner.errors import BatchNotFound as BatchNotFound
    from runner.errors import Conflict as Conflict
    from runner.errors import EntryError as EntryError
    from runner.errors import InvalidValue as InvalidValue
    from runner.errors import JobFailed as JobFailed
    from runner.errors import JobNotFound as JobNotFound
    from runner.errors import LeaseLost as LeaseLost
    from runner.errors import NonRetryableJobError as NonRetryableJobError
    from runner.errors import PoolError as PoolError
    from runner.errors import RunnerError as RunnerError
    from runner.errors import SignalTimeout as SignalTimeout
    from runner.errors import StoreError as StoreError
    from runner.errors import StoreUnavailable as StoreUnavailable
    from runner.history import Attempt as Attempt
    from runner.history import Step as Step
    from runner.jobs import Jobs as Jobs
    from runner.pools import Pool as Pool
    from runner.progress import Progress as Progress
    from runner.progress import printable as printable
    from runner.records import JobError as JobError
    from runner.records import JobRecord as JobRecord
    from runner.records import QueueStats as QueueStats
    from runner.records import Realm as Realm
    from runner.records import Reason as Reason
    from runner.records import RetryPolicy as RetryPolicy
    from runner.records import Status as Status
    from runner.reports import Reports as Reports
    from runner.rules import Cron as Cron
    from runner.rules import ScheduleRecord as ScheduleRecord
    from runner.summaries import RUN_TIME_BUCKETS_MS as RUN_TIME_BUCKETS_MS
    from runner.summaries import Activity as Activity
    from runner.summaries import BatchSummary as BatchSummary
    from runner.summaries import ErrorGroup as ErrorGroup
    from runner.summaries import Overview as Overview
    from runner.summaries import QueueSummary as QueueSummary
    from runner.summaries import RunningJob as RunningJob
    from runner.summaries import RunTotal as RunTotal
    from runner.summaries import WorkerSummary as WorkerSummary
    from runner.tasks import Task as Task
    from runner.tasks import task as task
    from runner.testing.foreground import call as call
    from runner.units import duration_ms as duration_ms
    from runner.units import format_duration as format_duration
    from runner.units import format_relative as format_relative
    from runner.units import format_size as format_size
    from runner.units import size_bytes as size_bytes
    from runner.values import check_value as check_value
    from runner.values import parse_json as parse_json
    from runner.values import to_json as to_json
    from runner.watch import Watch as Watch
else:
    __all__ = list(_HOMES)

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'runner' has no attribute {name!r}")
        value = globals()[name] = getattr(__import__(f"runner.{_HOMES[name]}", fromlist=[name]), name)
        return value

    def __dir__():
        return [*_HOMES, "__version__"]
