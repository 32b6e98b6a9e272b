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
    tuning_1: str  # statements that end format 1
    tuning_2: str


SQLITE = Dialect(
    serial_key="INTEGER PRIMARY KEY AUTOINCREMENT",
    bytes="BLOB",
    compact="WITHOUT ROWID",
    then_id="",
    error_index=", error_site, task, batch, queue, state",
    tuning_1="",
    tuning_2="",
)
POSTGRES = Dialect(
    serial_key="BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
    bytes="BYTEA",
    compact="",
    then_id=", id",
    error_index="",  # long names would pass the limit on an index entry, and no failure could be stored
    tuning_1="""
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
    tuning_2="""
        ALTER TABLE payloads ALTER data SET STORAGE EXTERNAL;
        -- Under a publication, a table with no primary key cannot otherwise be updated.
        ALTER TABLE pins REPLICA IDENTITY FULL;
        ALTER TABLE store_format REPLICA IDENTITY FULL""",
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
{tuning_1}
"""

_FORMAT_2 = """
ALTER TABLE jobs ADD nonce BIGINT;     -- random; with the id, it makes the idempotency key
ALTER TABLE jobs ADD code TEXT;        -- the fingerprint of the code of the latest run
ALTER TABLE jobs ADD kept_for TEXT;    -- other code, for which the user has accepted the result
ALTER TABLE jobs ADD files TEXT;       -- the files that the input named, as the last run left them
ALTER TABLE jobs ADD waits TEXT;       -- what it is parked on, if that is a map or several calls

-- A large binary value is in `data`, and its text column is ''.
ALTER TABLE payloads ADD data {bytes};
ALTER TABLE steps ADD data {bytes};
ALTER TABLE signals ADD data {bytes};

ALTER TABLE steps ADD arguments TEXT;  -- a digest; NULL in a step of format 1
ALTER TABLE steps ADD as_changed TEXT; -- their digest with what other steps had changed, if any had
ALTER TABLE steps ADD functions TEXT;  -- a digest that only chooses among equal calls
ALTER TABLE steps ADD shown TEXT;      -- describes the call, for messages
ALTER TABLE steps ADD scope TEXT;      -- the start of its name that says which step it is inside
ALTER TABLE steps ADD code TEXT;
ALTER TABLE steps ADD finish_order BIGINT;
ALTER TABLE steps ADD optional BIGINT; -- a replay may rightly leave it unclaimed

ALTER TABLE batches ADD format_1_until BIGINT;  -- the last job whose input was stored as bare JSON
ALTER TABLE batches ADD pruning BIGINT;         -- its jobs are being deleted, so it counts as gone
UPDATE batches SET format_1_until = last_id;

-- A worker has loaded its task without it. It stays while another live worker declares it.
ALTER TABLE schedules ADD disowned BIGINT;

-- While a caller of `map` lives, only its own code runs the batch. '' is any queue, or no owner.
CREATE TABLE pins (
    batch TEXT, task TEXT, queue TEXT, executor TEXT,
    worker TEXT NOT NULL, state TEXT NOT NULL, shareable BIGINT NOT NULL, unnamed BIGINT NOT NULL,
    pinned_at BIGINT NOT NULL, expires_at BIGINT NOT NULL
);
CREATE INDEX pins_of_batch ON pins (batch);

-- A child now carries the batch of its root, and the tallies count children apart.
DROP INDEX jobs_ready_in_batch;
CREATE TABLE moved_tallies AS
    SELECT state, queue, task, batch, 0 AS child, n FROM tallies
    UNION ALL
    SELECT state, queue, task, '', 0, -count(*) FROM jobs WHERE parent_id IS NOT NULL GROUP BY 1, 2, 3;
WITH RECURSIVE family (id, batch) AS (
    SELECT c.id, p.batch FROM jobs c, jobs p
    WHERE c.parent_id IS NOT NULL AND p.id = c.parent_id AND p.batch IS NOT NULL
    UNION ALL
    SELECT c.id, f.batch FROM family f, jobs c WHERE c.parent_id = f.id
) UPDATE jobs SET batch = family.batch FROM family WHERE jobs.id = family.id;
INSERT INTO moved_tallies
    SELECT state, queue, task, coalesce(batch, ''), 1, count(*) FROM jobs
    WHERE parent_id IS NOT NULL GROUP BY 1, 2, 3, 4;
DROP TABLE tallies;
CREATE TABLE tallies (
    state TEXT, queue TEXT, task TEXT, batch TEXT, child BIGINT, shard BIGINT, n BIGINT NOT NULL,
    PRIMARY KEY (state, queue, task, batch, child, shard)
) {compact};
INSERT INTO tallies SELECT state, queue, task, batch, child, 0, sum(n) FROM moved_tallies
    GROUP BY 1, 2, 3, 4, 5 HAVING sum(n) <> 0;
DROP TABLE moved_tallies;
CREATE INDEX jobs_ready_in_batch ON jobs (batch, queue, task, priority DESC, run_at{then_id})
    WHERE state = 'ready' AND batch IS NOT NULL;
{tuning_2}
"""

MIGRATIONS = [_FORMAT_1, _FORMAT_2]
TABLES: tuple[str, ...] = (
    *("jobs", "payloads", "tallies", "attempts", "logs", "steps", "signals"),
    *("batches", "pins", "paused", "schedules", "workers", "activity"),
)
# The predicate of the index jobs_aside. A query must repeat it to use that index.
RARE_STATE = "state <> 'ready' AND state <> 'running' AND state <> 'done'"


def statements(applied: int, dialect: Dialect) -> list[str]:
    """What brings a store up to date."""
    lines = "\n;".join(MIGRATIONS[applied:]).format_map(dialect._asdict()).splitlines()
    script = "\n".join(line.partition("--")[0] for line in lines)
    return [statement for statement in script.split(";") if statement.strip()]
