"""A durable job runner. Every public name is listed here.

Each loads on first use: whatever `from runner import task` imports is paid for by every job.
"""

from typing import TYPE_CHECKING

__version__ = "0.1.0"

_MODULES = {
    "model.tasks": "task Task",
    "api.jobs": "Jobs",
    "api.aio": "AsyncJobs AsyncBatch AsyncReports AsyncWatch",
    "api.batch": "Batch",
    "api.watch": "Watch",
    "api.pools": "Pool",
    "execution.context": "Context AsyncContext",
    "model.options": "JOB_OPTIONS JobOption shown_options",
    "model.text": "printable",
    "model.records": "JobRecord JobError JobFailed QueueStats Status Reason RetryPolicy Realm",
    "model.schedules.declaring": "Cron ScheduleRecord",
    "api.history": "Attempt Step",
    "api.reports": "Reports",
    "model.summaries": "Overview QueueSummary BatchSummary WorkerSummary RunningJob ErrorGroup "
    "Activity RunTotal RUN_TIME_BUCKETS_MS",
    "model.errors": "RunnerError JobNotFound BatchNotFound Conflict InvalidValue EntryError PoolError "
    "StoreError StoreUnavailable LeaseLost NonRetryableJobError SignalTimeout",
    "testing.checking": "check Check",
    "testing.foreground": "call",
    "api.progress": "Progress",
    "model.units": "duration_ms size_bytes format_duration format_relative format_size",
    "model.lazy": "plain_view",
    "model.values": "parse_json to_json check_value",
}
_MODULE_OF = {name: module for module, names in _MODULES.items() for name in names.split()}

if TYPE_CHECKING:
    from runner.api.aio import AsyncBatch as AsyncBatch
    from runner.api.aio import AsyncJobs as AsyncJobs
    from runner.api.aio import AsyncReports as AsyncReports
    from runner.api.aio import AsyncWatch as AsyncWatch
    from runner.api.batch import Batch as Batch
    from runner.api.history import Attempt as Attempt
    from runner.api.history import Step as Step
    from runner.api.jobs import Jobs as Jobs
    from runner.api.pools import Pool as Pool
    from runner.api.progress import Progress as Progress
    from runner.api.reports import Reports as Reports
    from runner.api.watch import Watch as Watch
    from runner.execution import context as _context
    from runner.model.errors import BatchNotFound as BatchNotFound
    from runner.model.errors import Conflict as Conflict
    from runner.model.errors import EntryError as EntryError
    from runner.model.errors import InvalidValue as InvalidValue
    from runner.model.errors import JobNotFound as JobNotFound
    from runner.model.errors import LeaseLost as LeaseLost
    from runner.model.errors import NonRetryableJobError as NonRetryableJobError
    from runner.model.errors import PoolError as PoolError
    from runner.model.errors import RunnerError as RunnerError
    from runner.model.errors import SignalTimeout as SignalTimeout
    from runner.model.errors import StoreError as StoreError
    from runner.model.errors import StoreUnavailable as StoreUnavailable
    from runner.model.lazy import plain_view as plain_view
    from runner.model.options import JOB_OPTIONS as JOB_OPTIONS
    from runner.model.options import JobOption as JobOption
    from runner.model.options import shown_options as shown_options
    from runner.model.records import JobError as JobError
    from runner.model.records import JobFailed as JobFailed
    from runner.model.records import JobRecord as JobRecord
    from runner.model.records import QueueStats as QueueStats
    from runner.model.records import Realm as Realm
    from runner.model.records import Reason as Reason
    from runner.model.records import RetryPolicy as RetryPolicy
    from runner.model.records import Status as Status
    from runner.model.schedules.declaring import Cron as Cron
    from runner.model.schedules.declaring import ScheduleRecord as ScheduleRecord
    from runner.model.summaries import RUN_TIME_BUCKETS_MS as RUN_TIME_BUCKETS_MS
    from runner.model.summaries import Activity as Activity
    from runner.model.summaries import BatchSummary as BatchSummary
    from runner.model.summaries import ErrorGroup as ErrorGroup
    from runner.model.summaries import Overview as Overview
    from runner.model.summaries import QueueSummary as QueueSummary
    from runner.model.summaries import RunningJob as RunningJob
    from runner.model.summaries import RunTotal as RunTotal
    from runner.model.summaries import WorkerSummary as WorkerSummary
    from runner.model.tasks import Task as Task
    from runner.model.tasks import task as task
    from runner.model.text import printable as printable
    from runner.model.units import duration_ms as duration_ms
    from runner.model.units import format_duration as format_duration
    from runner.model.units import format_relative as format_relative
    from runner.model.units import format_size as format_size
    from runner.model.units import size_bytes as size_bytes
    from runner.model.values import check_value as check_value
    from runner.model.values import parse_json as parse_json
    from runner.model.values import to_json as to_json
    from runner.testing.checking import Check as Check
    from runner.testing.checking import check as check
    from runner.testing.foreground import call as call

    class Context(_context.Context[Jobs]): ...

    class AsyncContext(_context.AsyncContext[Jobs]): ...
else:
    __all__ = list(_MODULE_OF)

    def __getattr__(name):
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'runner' has no attribute {name!r}")
        value = globals()[name] = getattr(__import__(f"runner.{_MODULE_OF[name]}", fromlist=[name]), name)
        return value

    def __dir__():
        return [*_MODULE_OF, "__version__"]
