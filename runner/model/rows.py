"""The store's rows. They are plain dicts, so they can be sent to another process as they are.

Times are epoch milliseconds. Users' values are in the form of `values.pack`.
"""

from typing import NamedTuple, NotRequired, TypedDict

from runner.model.units import Moment
from runner.model.values import Encoded


class Lease(NamedTuple):
    """The right to finish one run of a job, and to write for it."""

    job_id: int
    worker: str
    run: int


class JobRow(TypedDict, total=False):
    """A query selects only the columns that it needs. `store/schema.py` explains them."""

    id: int
    queue: str
    task: str
    state: str
    batch: str | None
    schedule_id: str | None
    parent_id: int | None
    priority: int
    run_at: int
    wake_at: int | None
    attempts: int
    runs: int
    claimed_by: str | None
    claimed_until: int | None
    doomed: int | None
    options: str | None
    settings: str | None
    dedupe_key: str | None
    key_digest: str | None
    durable: int | None
    waiting_on: str | None
    scheduled_for: int | None
    progress: str | None
    folders: str | None
    host: str | None
    pid: int | None
    started_at: int
    cpu_ms: int | None
    peak_memory: int | None
    created_at: int
    updated_at: int
    finished_at: int | None
    reason: str | None
    error_site: str | None
    error: str | None
    input: Encoded
    result: Encoded | None
    nonce: int | None
    code: str | None
    kept_for: str | None
    files: str | None
    waits: str | None
    deduplicated: bool  # not a column: `push` sets it on the job that already held the key


class NewJob(JobRow, total=False):
    """The columns that a caller chose."""

    delay: Moment


def lease_of(job: JobRow) -> Lease:
    return Lease(job["id"], job["claimed_by"] or "", job["runs"])


def is_batch_member(job: JobRow) -> bool:
    """A child has its root's batch too, but is not one of its results."""
    return job["batch"] is not None and job["parent_id"] is None


class JobFilter(TypedDict, total=False):
    """Which jobs a query means."""

    queue: str
    task: str
    batch: str
    schedule_id: str
    parent_id: int
    reason: str
    states: list[str]
    members_only: bool  # leaves out the children of the batch's jobs


class Lane(TypedDict):
    """The jobs that share a queue, a task and, where it is given, a batch ('' for none)."""

    queue: str
    task: str
    batch: NotRequired[str]
    n: int
    is_pinned: NotRequired[int]  # whether some of them are pinned to another executor


class Tally(TypedDict):
    """How many jobs of a lane are in a state."""

    state: str
    queue: str
    task: str
    batch: str
    child: int  # 1 for the children of other jobs
    n: int
    oldest: NotRequired[int | None]  # the least run_at, for jobs that are due


class StepKey(TypedDict):
    name: str
    occurrence: int


class Call(StepKey):
    """One call of a durable handler."""

    job: int
    kind: str
    position: int
    arguments: str | None
    as_changed: str | None
    functions: str | None
    shown: str | None
    scope: str | None
    code: str | None


class StepRow(Call):
    deadline: int | None
    created_at: int
    finished_at: int | None
    value: Encoded | None
    finish_order: int | None
    optional: int | None


class AttemptRow(TypedDict):
    number: int
    outcome: str
    error: str | None
    host: str | None
    pid: int | None
    started_at: int
    finished_at: int | None
    cpu_ms: int | None
    peak_memory: int | None


class LogChunk(TypedDict):
    start: int  # its offset in the run's output
    data: bytes


class BatchRow(TypedDict):
    name: str
    task: str
    last_id: int
    created_at: int
    format_1_until: int | None
    pruning: int | None


class PinRow(TypedDict):
    """Keeps a batch's jobs of one task for the code of whoever called `map`."""

    batch: str
    task: str
    queue: str  # '' for any
    executor: str  # '' once its caller has gone and left it unfinished, as for worker
    worker: str
    state: str  # the task's fingerprint, with its globals
    shareable: int  # whether other executors with that fingerprint may help
    unnamed: int
    pinned_at: int
    expires_at: int


class NewSchedule(TypedDict):
    name: str
    task: str
    input: str
    queue: str
    spec: str
    timezone: str
    enabled: int
    overlap: str
    catchup: str
    priority: int
    options: str | None
    declared_by: str | None


class ScheduleRow(NewSchedule):
    next_run_at: int | None
    reckoned_at: int
    disowned: int | None
    last_run_at: int | None
    last_job_id: int | None
    created_at: int
    updated_at: int


class WorkerRow(TypedDict):
    name: str
    host: str
    pid: int
    offers: str  # a list of `claim_filter.Offer`
    started_at: int
    seen_at: int
    expires_at: int


class ActivityRow(TypedDict):
    """Sums over runs that ended. A query may leave out, or group by, the first six columns."""

    minute: int
    queue: str
    task: str
    batch: str
    outcome: str
    bucket: int
    n: int
    run_ms: int
    cpu_ms: int
    peak_memory: int
