"""The tables, and the forward-only migrations that make them.

A store's format is the number of migrations applied to it. A released migration never changes.
Where the databases differ, a migration names a field of `Dialect` in braces.
Checks and index predicates avoid IN, for which SQLite builds a table at each statement.
"""

from typing import NamedTuple


class Dialect(NamedTuple):
    serial_key: str
    bytes: str
    compact: str  # after a table whose rows are little more than their key
    then_id: str  # ends an index of jobs with the id, where the database does not do so itself
    error_index: str  # the columns of jobs_errors after the first
    tuning: str  # statements that end format 1


SQLITE = Dialect(
    serial_key="INTEGER PRIMARY KEY AUTOINCREMENT",
    bytes="BLOB",
    compact="WITHOUT ROWID",
    then_id="",
    error_index=", error_site, task, batch, queue, state",
    tuning="",
)
POSTGRES = Dialect(
    serial_key="BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
    bytes="BYTEA",
    compact="",
    then_id=", id",
    error_index="",  # long names would pass the limit on an index entry, and no failure could be stored
    tuning="""
        -- Compressing costs more than it saves.
        ALTER TABLE payloads ALTER body SET STORAGE EXTERNAL;
        -- Claims step over dead index entries until a vacuum, which by default waits for a fifth of the rows.
        ALTER TABLE jobs SET (
            autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 10000,
            vacuum_index_cleanup = true
        );
        -- Told that one batch or parent fills the table, the planner would walk the ids for any other.
        ALTER TABLE jobs ALTER batch SET STATISTICS 0;
        ALTER TABLE jobs ALTER parent_id SET STATISTICS 0;
        ALTER TABLE jobs ALTER schedule_id SET STATISTICS 0""",
)

_FORMAT_1 = """
CREATE TABLE jobs (
    id {serial_key},
    queue TEXT NOT NULL,
    task TEXT NOT NULL,
    state TEXT NOT NULL,
    batch TEXT,
    schedule_id TEXT,
    parent_id BIGINT,
    priority BIGINT NOT NULL,
    run_at BIGINT NOT NULL,
    wake_at BIGINT,
    attempts BIGINT NOT NULL DEFAULT 0,
    runs BIGINT NOT NULL DEFAULT 0,  -- claims ever made; with claimed_by, the lease id
    claimed_by TEXT,
    claimed_until BIGINT,
    doomed BIGINT,                   -- the lease's holder is to kill the job
    options TEXT,                    -- what the push set
    settings TEXT,                   -- those over the task's and the service's, as of the last claim
    dedupe_key TEXT,
    key_digest TEXT,                 -- PostgreSQL cannot index a long key
    durable BIGINT,
    waiting_on TEXT,                 -- set until the next claim, which then spends no attempt
    scheduled_for BIGINT,
    progress TEXT,
    folders TEXT,                    -- where atomic_path may have left files
    host TEXT,                       -- these five are the latest run's
    pid BIGINT,
    started_at BIGINT,
    cpu_ms BIGINT,
    peak_memory BIGINT,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    finished_at BIGINT,
    reason TEXT,
    error_site TEXT,
    error TEXT,
    input TEXT,                      -- '' if it is in payloads, as for result
    result TEXT,
    CHECK ((claimed_by IS NULL) = (claimed_until IS NULL)),
    CHECK (state <> 'running' OR claimed_by IS NOT NULL),
    CHECK (state <> 'ready' OR wake_at IS NULL),
    CHECK ((finished_at IS NOT NULL)
        = (state = 'done' OR state = 'error' OR state = 'dead' OR state = 'cancelled'))
);
CREATE INDEX jobs_ready ON jobs (queue, task, priority DESC, run_at{then_id}) WHERE state = 'ready';
CREATE INDEX jobs_ready_in_batch ON jobs (batch, queue, priority DESC, run_at{then_id})
    WHERE state = 'ready' AND batch IS NOT NULL;
CREATE INDEX jobs_timers ON jobs (wake_at) WHERE wake_at IS NOT NULL;
CREATE INDEX jobs_leased ON jobs (claimed_by) WHERE claimed_by IS NOT NULL;
CREATE INDEX jobs_aside ON jobs (state{then_id}) \
WHERE state <> 'ready' AND state <> 'running' AND state <> 'done';
CREATE UNIQUE INDEX jobs_keys ON jobs (key_digest) WHERE key_digest IS NOT NULL AND finished_at IS NULL;
CREATE INDEX jobs_in_batch ON jobs (batch{then_id}) WHERE batch IS NOT NULL;
CREATE INDEX jobs_children ON jobs (parent_id, finished_at) WHERE parent_id IS NOT NULL;
CREATE INDEX jobs_of_schedule ON jobs (schedule_id, finished_at) WHERE schedule_id IS NOT NULL;
CREATE INDEX jobs_errors ON jobs (reason{error_index}) WHERE reason IS NOT NULL;

-- Large values live apart, because SQLite rewrites a whole row to change one column.
CREATE TABLE payloads (job BIGINT, field TEXT, body TEXT NOT NULL, PRIMARY KEY (job, field));

-- How many jobs are in each state. Each PostgreSQL session writes a shard of its own.
CREATE TABLE tallies (
    state TEXT, queue TEXT, task TEXT, batch TEXT, shard BIGINT, n BIGINT NOT NULL,
    PRIMARY KEY (state, queue, task, batch, shard)
) {compact};

-- Every run but the one that made a job done, which stays on the job's row.
CREATE TABLE attempts (
    job BIGINT, number BIGINT, outcome TEXT NOT NULL, error TEXT, host TEXT, pid BIGINT,
    started_at BIGINT, finished_at BIGINT, cpu_ms BIGINT, peak_memory BIGINT,
    PRIMARY KEY (job, number)
);
CREATE TABLE logs (
    job BIGINT, number BIGINT, start BIGINT, data {bytes} NOT NULL, PRIMARY KEY (job, number, start)
);
CREATE TABLE steps (
    job BIGINT, name TEXT, occurrence BIGINT, kind TEXT NOT NULL, position BIGINT NOT NULL,
    deadline BIGINT, created_at BIGINT NOT NULL, finished_at BIGINT, value TEXT,
    PRIMARY KEY (job, name, occurrence)
);
CREATE TABLE signals (
    id {serial_key}, job BIGINT NOT NULL, name TEXT NOT NULL, created_at BIGINT NOT NULL, \
payload TEXT NOT NULL
);
CREATE INDEX signals_of_job ON signals (job, name{then_id});

CREATE TABLE batches (
    name TEXT PRIMARY KEY, task TEXT NOT NULL, last_id BIGINT NOT NULL, created_at BIGINT NOT NULL
);
CREATE TABLE paused (queue TEXT PRIMARY KEY);
CREATE TABLE schedules (
    name TEXT PRIMARY KEY, task TEXT NOT NULL, queue TEXT NOT NULL, spec TEXT NOT NULL,
    timezone TEXT NOT NULL, enabled BIGINT NOT NULL, overlap TEXT NOT NULL, catchup TEXT NOT NULL,
    priority BIGINT NOT NULL, options TEXT, declared_by TEXT,
    next_run_at BIGINT, reckoned_at BIGINT NOT NULL,  -- when next_run_at was worked out
    last_run_at BIGINT, last_job_id BIGINT, created_at BIGINT NOT NULL, updated_at BIGINT NOT NULL,
    input TEXT NOT NULL
);
CREATE INDEX schedules_due ON schedules (next_run_at);
CREATE INDEX schedules_reckoned ON schedules (reckoned_at);
CREATE INDEX schedules_declared ON schedules (declared_by) WHERE declared_by IS NOT NULL;

CREATE TABLE workers (
    name TEXT PRIMARY KEY, host TEXT NOT NULL, pid BIGINT NOT NULL, offers TEXT NOT NULL,
    started_at BIGINT NOT NULL, seen_at BIGINT NOT NULL, expires_at BIGINT NOT NULL
);
-- Runs that ended, by minute for charts, and for all time (minute 0) by run time for metrics.
CREATE TABLE activity (
    minute BIGINT, queue TEXT, task TEXT, batch TEXT, outcome TEXT, bucket BIGINT,
    n BIGINT NOT NULL, run_ms BIGINT NOT NULL, cpu_ms BIGINT NOT NULL, peak_memory BIGINT NOT NULL,
    PRIMARY KEY (minute, queue, task, batch, outcome, bucket)
) {compact};
{tuning}
"""

MIGRATIONS = [_FORMAT_1]
TABLES = tuple(
    statement.split()[2]
    for migration in MIGRATIONS
    for statement in migration.splitlines()
    if statement.startswith("CREATE TABLE ")
)
# The predicate of the index jobs_aside. A query must repeat it to use that index.
RARE_STATE = "state <> 'ready' AND state <> 'running' AND state <> 'done'"


def statements(applied: int, dialect: Dialect) -> list[str]:
    """What brings a store up to date."""
    lines = "\n;".join(MIGRATIONS[applied:]).format_map(dialect._asdict()).splitlines()
    script = "\n".join(line.partition("--")[0] for line in lines)
    return [statement for statement in script.split(";") if statement.strip()]
