"""The tables, and the forward-only migrations that make them.

A store's format is the number of migrations applied to it. A released migration never changes.
Checks and index predicates avoid IN, for which SQLite builds a table at each statement.
"""

from runner.model.states import ASIDE

_FORMAT_1 = f"""
CREATE TABLE jobs (
    id SERIAL_KEY,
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
    waiting_on TEXT,                 -- kept until the next claim, which it makes free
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
CREATE INDEX jobs_ready ON jobs (queue, task, priority DESC, run_at, id) WHERE state = 'ready';
CREATE INDEX jobs_ready_in_batch ON jobs (batch, queue, priority DESC, run_at, id)
    WHERE state = 'ready' AND batch IS NOT NULL;
CREATE INDEX jobs_timers ON jobs (wake_at) WHERE wake_at IS NOT NULL;
CREATE INDEX jobs_leased ON jobs (claimed_by) WHERE claimed_by IS NOT NULL;
CREATE INDEX jobs_aside ON jobs (state, id) WHERE {ASIDE};
CREATE UNIQUE INDEX jobs_keys ON jobs (key_digest) WHERE key_digest IS NOT NULL AND finished_at IS NULL;
CREATE INDEX jobs_in_batch ON jobs (batch, id) WHERE batch IS NOT NULL;
CREATE INDEX jobs_children ON jobs (parent_id, finished_at) WHERE parent_id IS NOT NULL;
CREATE INDEX jobs_of_schedule ON jobs (schedule_id, finished_at) WHERE schedule_id IS NOT NULL;
CREATE INDEX jobs_errors ON jobs (reason, error_site, task, batch, queue, state, id) WHERE reason IS NOT NULL;

-- Large values live apart, because SQLite rewrites a whole row to change one column.
CREATE TABLE payloads (job BIGINT, field TEXT, body TEXT NOT NULL, PRIMARY KEY (job, field));

-- How many jobs are in each state. Each PostgreSQL session writes a shard of its own.
CREATE TABLE tallies (
    state TEXT, queue TEXT, task TEXT, batch TEXT, shard BIGINT, n BIGINT NOT NULL,
    PRIMARY KEY (state, queue, task, batch, shard)
) COMPACT;

-- Every run but the one that made a job done, which stays on the job's row.
CREATE TABLE attempts (
    job BIGINT, number BIGINT, outcome TEXT NOT NULL, error TEXT, host TEXT, pid BIGINT,
    started_at BIGINT, finished_at BIGINT, cpu_ms BIGINT, peak_memory BIGINT,
    PRIMARY KEY (job, number)
);
CREATE TABLE logs (
    job BIGINT, number BIGINT, start BIGINT, data BYTES NOT NULL, PRIMARY KEY (job, number, start)
);
CREATE TABLE steps (
    job BIGINT, name TEXT, occurrence BIGINT, kind TEXT NOT NULL, position BIGINT NOT NULL,
    deadline BIGINT, created_at BIGINT NOT NULL, finished_at BIGINT, value TEXT,
    PRIMARY KEY (job, name, occurrence)
);
CREATE TABLE signals (
    id SERIAL_KEY, job BIGINT NOT NULL, name TEXT NOT NULL, created_at BIGINT NOT NULL, payload TEXT NOT NULL
);
CREATE INDEX signals_of_job ON signals (job, name, id);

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
) COMPACT
"""

MIGRATIONS = [_FORMAT_1]
TABLES = "jobs|payloads|tallies|attempts|logs|steps|signals|batches|paused|schedules|workers|activity"


def statements(applied: int, words: dict[str, str]) -> list[str]:
    """What brings a store up to date, in the dialect that `words` spells."""
    lines = "\n;".join(MIGRATIONS[applied:]).splitlines()
    script = "\n".join(line.partition("--")[0] for line in lines)
    for word, spelling in words.items():
        script = script.replace(word, spelling)
    return [statement for statement in script.split(";") if statement.strip()]
