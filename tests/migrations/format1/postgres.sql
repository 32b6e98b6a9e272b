--
-- PostgreSQL database dump
--


-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

--
-- Name: runner; Type: SCHEMA; Schema: -; Owner: -
--

CREATE SCHEMA runner;


SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: activity; Type: TABLE; Schema: runner; Owner: -
--

CREATE TABLE runner.activity (
    minute bigint NOT NULL,
    queue text NOT NULL,
    task text NOT NULL,
    batch text NOT NULL,
    outcome text NOT NULL,
    bucket bigint NOT NULL,
    n bigint NOT NULL,
    run_ms bigint NOT NULL,
    cpu_ms bigint NOT NULL,
    peak_memory bigint NOT NULL
);


--
-- Name: attempts; Type: TABLE; Schema: runner; Owner: -
--

CREATE TABLE runner.attempts (
    job bigint NOT NULL,
    number bigint NOT NULL,
    outcome text NOT NULL,
    error text,
    host text,
    pid bigint,
    started_at bigint,
    finished_at bigint,
    cpu_ms bigint,
    peak_memory bigint
);


--
-- Name: batches; Type: TABLE; Schema: runner; Owner: -
--

CREATE TABLE runner.batches (
    name text NOT NULL,
    task text NOT NULL,
    last_id bigint NOT NULL,
    created_at bigint NOT NULL
);


--
-- Name: jobs; Type: TABLE; Schema: runner; Owner: -
--

CREATE TABLE runner.jobs (
    id bigint NOT NULL,
    queue text NOT NULL,
    task text NOT NULL,
    state text NOT NULL,
    batch text,
    schedule_id text,
    parent_id bigint,
    priority bigint NOT NULL,
    run_at bigint NOT NULL,
    wake_at bigint,
    attempts bigint DEFAULT 0 NOT NULL,
    runs bigint DEFAULT 0 NOT NULL,
    claimed_by text,
    claimed_until bigint,
    doomed bigint,
    options text,
    settings text,
    dedupe_key text,
    key_digest text,
    durable bigint,
    waiting_on text,
    scheduled_for bigint,
    progress text,
    folders text,
    host text,
    pid bigint,
    started_at bigint,
    cpu_ms bigint,
    peak_memory bigint,
    created_at bigint NOT NULL,
    updated_at bigint NOT NULL,
    finished_at bigint,
    reason text,
    error_site text,
    error text,
    input text,
    result text,
    CONSTRAINT jobs_check CHECK (((claimed_by IS NULL) = (claimed_until IS NULL))),
    CONSTRAINT jobs_check1 CHECK (((state <> 'running'::text) OR (claimed_by IS NOT NULL))),
    CONSTRAINT jobs_check2 CHECK (((state <> 'ready'::text) OR (wake_at IS NULL))),
    CONSTRAINT jobs_check3 CHECK (((finished_at IS NOT NULL) = ((state = 'done'::text) OR (state = 'error'::text) OR (state = 'dead'::text) OR (state = 'cancelled'::text))))
)
WITH (autovacuum_vacuum_scale_factor='0.01', autovacuum_vacuum_threshold='10000', vacuum_index_cleanup='true');
ALTER TABLE ONLY runner.jobs ALTER COLUMN batch SET STATISTICS 0;
ALTER TABLE ONLY runner.jobs ALTER COLUMN schedule_id SET STATISTICS 0;
ALTER TABLE ONLY runner.jobs ALTER COLUMN parent_id SET STATISTICS 0;


--
-- Name: jobs_id_seq; Type: SEQUENCE; Schema: runner; Owner: -
--

ALTER TABLE runner.jobs ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME runner.jobs_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: logs; Type: TABLE; Schema: runner; Owner: -
--

CREATE TABLE runner.logs (
    job bigint NOT NULL,
    number bigint NOT NULL,
    start bigint NOT NULL,
    data bytea NOT NULL
);


--
-- Name: paused; Type: TABLE; Schema: runner; Owner: -
--

CREATE TABLE runner.paused (
    queue text NOT NULL
);


--
-- Name: payloads; Type: TABLE; Schema: runner; Owner: -
--

CREATE TABLE runner.payloads (
    job bigint NOT NULL,
    field text NOT NULL,
    body text NOT NULL
);
ALTER TABLE ONLY runner.payloads ALTER COLUMN body SET STORAGE EXTERNAL;


--
-- Name: schedules; Type: TABLE; Schema: runner; Owner: -
--

CREATE TABLE runner.schedules (
    name text NOT NULL,
    task text NOT NULL,
    queue text NOT NULL,
    spec text NOT NULL,
    timezone text NOT NULL,
    enabled bigint NOT NULL,
    overlap text NOT NULL,
    catchup text NOT NULL,
    priority bigint NOT NULL,
    options text,
    declared_by text,
    next_run_at bigint,
    reckoned_at bigint NOT NULL,
    last_run_at bigint,
    last_job_id bigint,
    created_at bigint NOT NULL,
    updated_at bigint NOT NULL,
    input text NOT NULL
);


--
-- Name: signals; Type: TABLE; Schema: runner; Owner: -
--

CREATE TABLE runner.signals (
    id bigint NOT NULL,
    job bigint NOT NULL,
    name text NOT NULL,
    created_at bigint NOT NULL,
    payload text NOT NULL
);


--
-- Name: signals_id_seq; Type: SEQUENCE; Schema: runner; Owner: -
--

ALTER TABLE runner.signals ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME runner.signals_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: steps; Type: TABLE; Schema: runner; Owner: -
--

CREATE TABLE runner.steps (
    job bigint NOT NULL,
    name text NOT NULL,
    occurrence bigint NOT NULL,
    kind text NOT NULL,
    "position" bigint NOT NULL,
    deadline bigint,
    created_at bigint NOT NULL,
    finished_at bigint,
    value text
);


--
-- Name: store_format; Type: TABLE; Schema: runner; Owner: -
--

CREATE TABLE runner.store_format (
    version integer
);


--
-- Name: tallies; Type: TABLE; Schema: runner; Owner: -
--

CREATE TABLE runner.tallies (
    state text NOT NULL,
    queue text NOT NULL,
    task text NOT NULL,
    batch text NOT NULL,
    shard bigint NOT NULL,
    n bigint NOT NULL
);


--
-- Name: workers; Type: TABLE; Schema: runner; Owner: -
--

CREATE TABLE runner.workers (
    name text NOT NULL,
    host text NOT NULL,
    pid bigint NOT NULL,
    offers text NOT NULL,
    started_at bigint NOT NULL,
    seen_at bigint NOT NULL,
    expires_at bigint NOT NULL
);


--
-- Data for Name: activity; Type: TABLE DATA; Schema: runner; Owner: -
--

INSERT INTO runner.activity VALUES (0, 'default', 'chatty', '', 'done', 5, 1, 4, 4, 3477504);
INSERT INTO runner.activity VALUES (0, 'default', 'chatty', '', 'failed', 25, 1, 7, 6, 3792896);
INSERT INTO runner.activity VALUES (29459699, 'default', 'chatty', '', 'done', 0, 1, 4, 4, 3477504);
INSERT INTO runner.activity VALUES (29459699, 'default', 'chatty', '', 'failed', 0, 1, 7, 6, 3792896);
INSERT INTO runner.activity VALUES (0, 'default', 'echo', '', 'done', 5, 35, 4, 0, 0);
INSERT INTO runner.activity VALUES (0, 'default', 'flaky', '', 'failed', 5, 1, 0, 0, 0);
INSERT INTO runner.activity VALUES (0, 'default', 'fragile', '', 'dead', 5, 1, 2, 1, 0);
INSERT INTO runner.activity VALUES (0, 'default', 'gatherer', '', 'parked', 5, 1, 3, 2, 0);
INSERT INTO runner.activity VALUES (0, 'default', 'parent', '', 'parked', 5, 1, 4, 1, 0);
INSERT INTO runner.activity VALUES (0, 'default', 'sleeper', '', 'parked', 25, 1, 6, 2, 0);
INSERT INTO runner.activity VALUES (0, 'default', 'typed', '', 'error', 5, 1, 0, 0, 0);
INSERT INTO runner.activity VALUES (0, 'parts', 'square', '', 'done', 5, 2, 1, 0, 0);
INSERT INTO runner.activity VALUES (29459699, 'default', 'approval', '', 'parked', 0, 3, 4, 0, 0);
INSERT INTO runner.activity VALUES (29459699, 'default', 'echo', '', 'done', 0, 1, 0, 0, 0);
INSERT INTO runner.activity VALUES (29459699, 'default', 'echo', 'half', 'done', 0, 17, 2, 0, 0);
INSERT INTO runner.activity VALUES (29459699, 'default', 'echo', 'whole', 'done', 0, 17, 2, 0, 0);
INSERT INTO runner.activity VALUES (29459699, 'default', 'flaky', '', 'failed', 0, 1, 0, 0, 0);
INSERT INTO runner.activity VALUES (29459699, 'default', 'fragile', '', 'dead', 0, 1, 2, 1, 0);
INSERT INTO runner.activity VALUES (29459699, 'default', 'gatherer', '', 'parked', 0, 1, 3, 2, 0);
INSERT INTO runner.activity VALUES (29459699, 'default', 'parent', '', 'parked', 0, 1, 4, 1, 0);
INSERT INTO runner.activity VALUES (29459699, 'default', 'sleeper', '', 'parked', 0, 1, 6, 2, 0);
INSERT INTO runner.activity VALUES (29459699, 'default', 'typed', '', 'error', 0, 1, 0, 0, 0);
INSERT INTO runner.activity VALUES (29459699, 'parts', 'square', '', 'done', 0, 2, 1, 0, 0);
INSERT INTO runner.activity VALUES (0, 'default', 'approval', '', 'parked', 5, 6, 12, 3, 0);
INSERT INTO runner.activity VALUES (0, 'default', 'nightly', '', 'done', 5, 1, 0, 0, 0);
INSERT INTO runner.activity VALUES (0, 'timed', 'echo', '', 'done', 5, 1, 0, 0, 0);
INSERT INTO runner.activity VALUES (29459700, 'default', 'approval', '', 'parked', 0, 3, 8, 3, 0);
INSERT INTO runner.activity VALUES (29459700, 'default', 'nightly', '', 'done', 0, 1, 0, 0, 0);
INSERT INTO runner.activity VALUES (29459700, 'timed', 'echo', '', 'done', 0, 1, 0, 0, 0);


--
-- Data for Name: attempts; Type: TABLE DATA; Schema: runner; Owner: -
--

INSERT INTO runner.attempts VALUES (1, 1, 'failed', '{"message":"the first attempt fails","stack":"Traceback (most recent call last):\n  File \"/srv/app/tasks.py\", line 78, in chatty\n    return flaky(input, ctx)\n           ^^^^^^^^^^^^^^^^^\n  File \"/srv/app/lib/runner/tasks.py\", line 57, in __call__\n    return self.function(*args, **kwargs)\n           ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"/srv/app/tasks.py\", line 85, in flaky\n    raise ConnectionError(\"the first attempt fails\")\nConnectionError: the first attempt fails\n","type":"ConnectionError","reason":"exception"}', 'app-1', 26004, 1767581940000, 1767581940000, 6, 3792896);
INSERT INTO runner.attempts VALUES (3, 1, 'parked', NULL, 'app-1', 25978, 1767581940000, 1767581940000, 2, NULL);
INSERT INTO runner.attempts VALUES (4, 1, 'parked', NULL, 'app-1', 25978, 1767581940000, 1767581940000, 2, NULL);
INSERT INTO runner.attempts VALUES (5, 1, 'parked', NULL, 'app-1', 25978, 1767581940000, 1767581940000, 0, NULL);
INSERT INTO runner.attempts VALUES (6, 1, 'parked', NULL, 'app-1', 25978, 1767581940000, 1767581940000, 0, NULL);
INSERT INTO runner.attempts VALUES (7, 1, 'parked', NULL, 'app-1', 25978, 1767581940000, 1767581940000, 0, NULL);
INSERT INTO runner.attempts VALUES (8, 1, 'parked', NULL, 'app-1', 25978, 1767581940000, 1767581940000, 1, NULL);
INSERT INTO runner.attempts VALUES (9, 1, 'failed', '{"message":"not repaired","stack":"Traceback (most recent call last):\n  File \"/srv/app/tasks.py\", line 158, in fragile\n    return ctx.step(\"last\", last)\n           ^^^^^^^^^^^^^^^^^^^^^^\n  File \"/srv/app/lib/runner/context.py\", line 126, in step\n    value = fn(*args, **kwargs)\n            ^^^^^^^^^^^^^^^^^^^\n  File \"/srv/app/tasks.py\", line 154, in last\n    raise NonRetryableJobError(\"not repaired\")\nrunner.errors.NonRetryableJobError: not repaired\n","type":"NonRetryableJobError","reason":"exception"}', 'app-1', 25978, 1767581940000, 1767581940000, 1, NULL);
INSERT INTO runner.attempts VALUES (10, 1, 'failed', '{"message":"the input does not fit Order: Expected `int`, got `str` - at `$.count`","stack":"","type":"InvalidValue","reason":"input"}', 'app-1', 25978, 1767581940000, 1767581940000, 0, NULL);
INSERT INTO runner.attempts VALUES (11, 1, 'failed', '{"message":"the first attempt fails","stack":"Traceback (most recent call last):\n  File \"/srv/app/tasks.py\", line 85, in flaky\n    raise ConnectionError(\"the first attempt fails\")\nConnectionError: the first attempt fails\n","type":"ConnectionError","reason":"exception"}', 'app-1', 25978, 1767581940000, 1767581940000, 0, NULL);
INSERT INTO runner.attempts VALUES (5, 2, 'parked', NULL, 'app-1', 25978, 1767582000000, 1767582000000, 1, NULL);
INSERT INTO runner.attempts VALUES (6, 2, 'parked', NULL, 'app-1', 25978, 1767582000000, 1767582000000, 1, NULL);
INSERT INTO runner.attempts VALUES (7, 2, 'parked', NULL, 'app-1', 25978, 1767582000000, 1767582000000, 1, NULL);


--
-- Data for Name: batches; Type: TABLE DATA; Schema: runner; Owner: -
--

INSERT INTO runner.batches VALUES ('whole', 'echo', 31, 1767581940000);
INSERT INTO runner.batches VALUES ('half', 'echo', 71, 1767581940000);


--
-- Data for Name: jobs; Type: TABLE DATA; Schema: runner; Owner: -
--

INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (1, 'default', 'chatty', 'done', NULL, NULL, NULL, 0, 1767581940000, NULL, 2, 2, NULL, NULL, NULL, '{"base_ms":0,"factor":1,"max_ms":300000,"jitter":false,"timeout_ms":60000,"memory":2147483648}', '{"base_ms":0,"factor":1,"timeout_ms":60000,"memory":2147483648}', NULL, NULL, NULL, NULL, NULL, '{"done":3,"total":4}', NULL, 'app-1', 26006, 1767581940000, 4, 3477504, 1767581940000, 1767581940000, 1767581940000, NULL, NULL, NULL, '"hello"', '"hello"');
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (13, 'default', 'echo', 'delayed', NULL, NULL, NULL, -1, 1767841140000, 1767841140000, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1767581940000, 1767581940000, NULL, NULL, NULL, NULL, '"later"', NULL);
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (14, 'held', 'echo', 'ready', NULL, NULL, NULL, 5, 1767581940000, NULL, 0, 0, NULL, NULL, NULL, '{"max_attempts":7}', '{"max_attempts":7}', '"order:7"', 'd35dd64b398136f02dada6458db40fd9', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1767581940000, 1767581940000, NULL, NULL, NULL, NULL, '"keyed"', NULL);
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (12, 'default', 'echo', 'cancelled', NULL, NULL, NULL, 0, 1767581940000, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1767581940000, 1767581940000, 1767581940000, NULL, NULL, NULL, '"unwanted"', NULL);
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (2, 'default', 'echo', 'done', NULL, NULL, NULL, 0, 1767581940000, NULL, 1, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'app-1', 25978, 1767581940000, 0, NULL, 1767581940000, 1767581940000, 1767581940000, NULL, NULL, NULL, '', '');
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (3, 'default', 'sleeper', 'sleeping', NULL, NULL, NULL, 0, 1767668340000, 1767668340000, 1, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1, 'sleep:nap', NULL, NULL, NULL, 'app-1', 25978, 1767581940000, NULL, NULL, 1767581940000, 1767581940000, NULL, NULL, NULL, NULL, 'null', NULL);
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (8, 'default', 'parent', 'joining', NULL, NULL, NULL, 0, 1767581940000, NULL, 1, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1, 'map:squares', NULL, NULL, NULL, 'app-1', 25978, 1767581940000, NULL, NULL, 1767581940000, 1767581940000, NULL, NULL, NULL, NULL, '4', NULL);
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (4, 'default', 'gatherer', 'sleeping', NULL, NULL, NULL, 0, 1767668340000, 1767668340000, 1, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1, 'sleep:nap', NULL, NULL, NULL, 'app-1', 25978, 1767581940000, NULL, NULL, 1767581940000, 1767581940000, NULL, NULL, NULL, NULL, 'null', NULL);
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (15, 'default', 'echo', 'done', 'whole', NULL, NULL, 0, 1767581940000, NULL, 1, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'app-1', 25978, 1767581940000, 0, NULL, 1767581940000, 1767581940000, 1767581940000, NULL, NULL, NULL, '{"-999":0}', '{"-999":0}');
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (9, 'default', 'fragile', 'dead', NULL, NULL, NULL, 0, 1767581940000, NULL, 1, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1, NULL, NULL, NULL, NULL, 'app-1', 25978, 1767581940000, NULL, NULL, 1767581940000, 1767581940000, 1767581940000, 'exception', '["NonRetryableJobError","tasks.py:154"]', '{"message":"not repaired","stack":"Traceback (most recent call last):\n  File \"/srv/app/tasks.py\", line 158, in fragile\n    return ctx.step(\"last\", last)\n           ^^^^^^^^^^^^^^^^^^^^^^\n  File \"/srv/app/lib/runner/context.py\", line 126, in step\n    value = fn(*args, **kwargs)\n            ^^^^^^^^^^^^^^^^^^^\n  File \"/srv/app/tasks.py\", line 154, in last\n    raise NonRetryableJobError(\"not repaired\")\nrunner.errors.NonRetryableJobError: not repaired\n","type":"NonRetryableJobError","reason":"exception"}', 'null', NULL);
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (10, 'default', 'typed', 'error', NULL, NULL, NULL, 0, 1767581940000, NULL, 1, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'app-1', 25978, 1767581940000, NULL, NULL, 1767581940000, 1767581940000, 1767581940000, 'input', '["InvalidValue",""]', '{"message":"the input does not fit Order: Expected `int`, got `str` - at `$.count`","stack":"","type":"InvalidValue","reason":"input"}', '{"count":"many"}', NULL);
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (16, 'default', 'echo', 'done', 'whole', NULL, NULL, 0, 1767581940000, NULL, 1, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'app-1', 25978, 1767581940000, 0, NULL, 1767581940000, 1767581940000, 1767581940000, NULL, NULL, NULL, '{"2":"b","10":"a","1.5":null}', '{"2":"b","10":"a","1.5":null}');
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (11, 'default', 'flaky', 'retrying', NULL, NULL, NULL, 0, 1767585540000, 1767585540000, 1, 1, NULL, NULL, NULL, NULL, '{"base_ms":3600000,"factor":1,"max_ms":3600000}', NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'app-1', 25978, 1767581940000, NULL, NULL, 1767581940000, 1767581940000, NULL, 'exception', '["ConnectionError","tasks.py:85"]', '{"message":"the first attempt fails","stack":"Traceback (most recent call last):\n  File \"/srv/app/tasks.py\", line 85, in flaky\n    raise ConnectionError(\"the first attempt fails\")\nConnectionError: the first attempt fails\n","type":"ConnectionError","reason":"exception"}', '"again"', NULL);
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (17, 'default', 'echo', 'done', 'whole', NULL, NULL, 0, 1767581940000, NULL, 1, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'app-1', 25978, 1767581940000, 0, NULL, 1767581940000, 1767581940000, 1767581940000, NULL, NULL, NULL, '[[1,2],[3,4]]', '[[1,2],[3,4]]');
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (18, 'default', 'echo', 'done', 'whole', NULL, NULL, 0, 1767581940000, NULL, 1, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'app-1', 25978, 1767581940000, 0, NULL, 1767581940000, 1767581940000, 1767581940000, NULL, NULL, NULL, '0.5', '0.5');
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (19, 'default', 'echo', 'done', 'whole', NULL, NULL, 0, 1767581940000, NULL, 1, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'app-1', 25978, 1767581940000, 0, NULL, 1767581940000, 1767581940000, 1767581940000, NULL, NULL, NULL, '[1,"two",[3.0]]', '[1,"two",[3.0]]');
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (20, 'default', 'echo', 'done', 'whole', NULL, NULL, 0, 1767581940000, NULL, 1, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'app-1', 25978, 1767581940000, 0, NULL, 1767581940000, 1767581940000, 1767581940000, NULL, NULL, NULL, 'NaN', 'NaN');
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (21, 'default', 'echo', 'done', 'whole', NULL, NULL, 0, 1767581940000, NULL, 1, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'app-1', 25978, 1767581940000, 0, NULL, 1767581940000, 1767581940000, 1767581940000, NULL, NULL, NULL, '{"z":-Infinity,"a":1180591620717411303424}', '{"z":-Infinity,"a":1180591620717411303424}');
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (22, 'default', 'echo', 'done', 'whole', NULL, NULL, 0, 1767581940000, NULL, 1, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'app-1', 25978, 1767581940000, 0, NULL, 1767581940000, 1767581940000, 1767581940000, NULL, NULL, NULL, '"data/2026/orders.csv"', '"data/2026/orders.csv"');
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (23, 'default', 'echo', 'done', 'whole', NULL, NULL, 0, 1767581940000, NULL, 1, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'app-1', 25978, 1767581940000, 0, NULL, 1767581940000, 1767581940000, 1767581940000, NULL, NULL, NULL, '"data/2026/refunds.csv"', '"data/2026/refunds.csv"');
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (24, 'default', 'echo', 'done', 'whole', NULL, NULL, 0, 1767581940000, NULL, 1, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'app-1', 25978, 1767581940000, 0, NULL, 1767581940000, 1767581940000, 1767581940000, NULL, NULL, NULL, '{"$":"bytes","v":"AA=="}', '{"$":"bytes","v":"AA=="}');
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (25, 'default', 'echo', 'done', 'whole', NULL, NULL, 0, 1767581940000, NULL, 1, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'app-1', 25978, 1767581940000, 0, NULL, 1767581940000, 1767581940000, 1767581940000, NULL, NULL, NULL, '{"__type__":"set","items":[1]}', '{"__type__":"set","items":[1]}');
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (26, 'default', 'echo', 'done', 'whole', NULL, NULL, 0, 1767581940000, NULL, 1, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'app-1', 25978, 1767581940000, 0, NULL, 1767581940000, 1767581940000, 1767581940000, NULL, NULL, NULL, '"~[1]"', '"~[1]"');
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (5, 'default', 'approval', 'listening', NULL, NULL, NULL, 0, 1767582000000, NULL, 1, 2, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1, 'signal:approve', NULL, NULL, NULL, 'app-1', 25978, 1767582000000, NULL, NULL, 1767581940000, 1767582000000, NULL, NULL, NULL, NULL, 'null', NULL);
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (6, 'default', 'approval', 'sleeping', NULL, NULL, NULL, 0, 1767754800000, 1767754800000, 1, 2, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1, 'signal:approve', NULL, NULL, NULL, 'app-1', 25978, 1767582000000, NULL, NULL, 1767581940000, 1767582000000, NULL, NULL, NULL, NULL, '"2d"', NULL);
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (7, 'default', 'approval', 'sleeping', NULL, NULL, NULL, 0, 1767754800000, 1767754800000, 1, 2, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1, 'signal:approve', NULL, NULL, NULL, 'app-1', 25978, 1767582000000, NULL, NULL, 1767581940000, 1767582000000, NULL, NULL, NULL, NULL, '"2d"', NULL);
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (51, 'parts', 'square', 'ready', NULL, NULL, 8, 0, 1767581940000, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1767581940000, 1767581940000, NULL, NULL, NULL, NULL, '3', NULL);
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (52, 'parts', 'square', 'ready', NULL, NULL, 8, 0, 1767581940000, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1767581940000, 1767581940000, NULL, NULL, NULL, NULL, '4', NULL);
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (27, 'default', 'echo', 'done', 'whole', NULL, NULL, 0, 1767581940000, NULL, 1, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'app-1', 25978, 1767581940000, 0, NULL, 1767581940000, 1767581940000, 1767581940000, NULL, NULL, NULL, '"!x"', '"!x"');
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (28, 'default', 'echo', 'done', 'whole', NULL, NULL, 0, 1767581940000, NULL, 1, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'app-1', 25978, 1767581940000, 0, NULL, 1767581940000, 1767581940000, 1767581940000, NULL, NULL, NULL, '"caf\u00e9 \u0000 \udc80 ''%s'' \\"', '"caf\u00e9 \u0000 \udc80 ''%s'' \\"');
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (29, 'default', 'echo', 'done', 'whole', NULL, NULL, 0, 1767581940000, NULL, 1, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'app-1', 25978, 1767581940000, 0, NULL, 1767581940000, 1767581940000, 1767581940000, NULL, NULL, NULL, '""', '""');
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (30, 'default', 'echo', 'done', 'whole', NULL, NULL, 0, 1767581940000, NULL, 1, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'app-1', 25978, 1767581940000, 0, NULL, 1767581940000, 1767581940000, 1767581940000, NULL, NULL, NULL, 'null', 'null');
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (31, 'default', 'echo', 'done', 'whole', NULL, NULL, 0, 1767581940000, NULL, 1, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'app-1', 25978, 1767581940000, 0, NULL, 1767581940000, 1767581940000, 1767581940000, NULL, NULL, NULL, '', '');
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (32, 'default', 'echo', 'done', 'half', NULL, NULL, 0, 1767581940000, NULL, 1, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'app-1', 25978, 1767581940000, 0, NULL, 1767581940000, 1767581940000, 1767581940000, NULL, NULL, NULL, '{"-999":0}', '{"-999":0}');
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (33, 'default', 'echo', 'done', 'half', NULL, NULL, 0, 1767581940000, NULL, 1, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'app-1', 25978, 1767581940000, 0, NULL, 1767581940000, 1767581940000, 1767581940000, NULL, NULL, NULL, '{"2":"b","10":"a","1.5":null}', '{"2":"b","10":"a","1.5":null}');
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (34, 'default', 'echo', 'done', 'half', NULL, NULL, 0, 1767581940000, NULL, 1, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'app-1', 25978, 1767581940000, 0, NULL, 1767581940000, 1767581940000, 1767581940000, NULL, NULL, NULL, '[[1,2],[3,4]]', '[[1,2],[3,4]]');
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (35, 'default', 'echo', 'done', 'half', NULL, NULL, 0, 1767581940000, NULL, 1, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'app-1', 25978, 1767581940000, 0, NULL, 1767581940000, 1767581940000, 1767581940000, NULL, NULL, NULL, '0.5', '0.5');
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (36, 'default', 'echo', 'done', 'half', NULL, NULL, 0, 1767581940000, NULL, 1, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'app-1', 25978, 1767581940000, 0, NULL, 1767581940000, 1767581940000, 1767581940000, NULL, NULL, NULL, '[1,"two",[3.0]]', '[1,"two",[3.0]]');
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (37, 'default', 'echo', 'done', 'half', NULL, NULL, 0, 1767581940000, NULL, 1, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'app-1', 25978, 1767581940000, 0, NULL, 1767581940000, 1767581940000, 1767581940000, NULL, NULL, NULL, 'NaN', 'NaN');
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (38, 'default', 'echo', 'done', 'half', NULL, NULL, 0, 1767581940000, NULL, 1, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'app-1', 25978, 1767581940000, 0, NULL, 1767581940000, 1767581940000, 1767581940000, NULL, NULL, NULL, '{"z":-Infinity,"a":1180591620717411303424}', '{"z":-Infinity,"a":1180591620717411303424}');
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (39, 'default', 'echo', 'done', 'half', NULL, NULL, 0, 1767581940000, NULL, 1, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'app-1', 25978, 1767581940000, 0, NULL, 1767581940000, 1767581940000, 1767581940000, NULL, NULL, NULL, '"data/2026/orders.csv"', '"data/2026/orders.csv"');
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (40, 'default', 'echo', 'done', 'half', NULL, NULL, 0, 1767581940000, NULL, 1, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'app-1', 25978, 1767581940000, 0, NULL, 1767581940000, 1767581940000, 1767581940000, NULL, NULL, NULL, '"data/2026/refunds.csv"', '"data/2026/refunds.csv"');
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (41, 'default', 'echo', 'done', 'half', NULL, NULL, 0, 1767581940000, NULL, 1, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'app-1', 25978, 1767581940000, 0, NULL, 1767581940000, 1767581940000, 1767581940000, NULL, NULL, NULL, '{"$":"bytes","v":"AA=="}', '{"$":"bytes","v":"AA=="}');
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (42, 'default', 'echo', 'done', 'half', NULL, NULL, 0, 1767581940000, NULL, 1, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'app-1', 25978, 1767581940000, 0, NULL, 1767581940000, 1767581940000, 1767581940000, NULL, NULL, NULL, '{"__type__":"set","items":[1]}', '{"__type__":"set","items":[1]}');
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (43, 'default', 'echo', 'done', 'half', NULL, NULL, 0, 1767581940000, NULL, 1, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'app-1', 25978, 1767581940000, 0, NULL, 1767581940000, 1767581940000, 1767581940000, NULL, NULL, NULL, '"~[1]"', '"~[1]"');
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (44, 'default', 'echo', 'done', 'half', NULL, NULL, 0, 1767581940000, NULL, 1, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'app-1', 25978, 1767581940000, 0, NULL, 1767581940000, 1767581940000, 1767581940000, NULL, NULL, NULL, '"!x"', '"!x"');
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (45, 'default', 'echo', 'done', 'half', NULL, NULL, 0, 1767581940000, NULL, 1, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'app-1', 25978, 1767581940000, 0, NULL, 1767581940000, 1767581940000, 1767581940000, NULL, NULL, NULL, '"caf\u00e9 \u0000 \udc80 ''%s'' \\"', '"caf\u00e9 \u0000 \udc80 ''%s'' \\"');
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (46, 'default', 'echo', 'done', 'half', NULL, NULL, 0, 1767581940000, NULL, 1, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'app-1', 25978, 1767581940000, 0, NULL, 1767581940000, 1767581940000, 1767581940000, NULL, NULL, NULL, '""', '""');
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (47, 'default', 'echo', 'done', 'half', NULL, NULL, 0, 1767581940000, NULL, 1, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'app-1', 25978, 1767581940000, 0, NULL, 1767581940000, 1767581940000, 1767581940000, NULL, NULL, NULL, 'null', 'null');
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (54, 'timed', 'echo', 'done', NULL, 'sync', NULL, 2, 1767582000000, NULL, 1, 1, NULL, NULL, NULL, '{"base_ms":500,"jitter":true,"max_attempts":5,"timeout_ms":9000}', '{"base_ms":500,"jitter":true,"max_attempts":5,"timeout_ms":9000}', NULL, NULL, NULL, NULL, 1767582000000, NULL, NULL, 'app-1', 25978, 1767582000000, 0, NULL, 1767582000000, 1767582000000, 1767582000000, NULL, NULL, NULL, '{"source":"rates","1":[2]}', '{"source":"rates","1":[2]}');
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (48, 'default', 'echo', 'done', 'half', NULL, NULL, 0, 1767581940000, NULL, 1, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'app-1', 25978, 1767581940000, 0, NULL, 1767581940000, 1767581940000, 1767581940000, NULL, NULL, NULL, '', '');
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (49, 'parts', 'square', 'done', NULL, NULL, 8, 0, 1767581940000, NULL, 1, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'app-1', 25978, 1767581940000, 0, NULL, 1767581940000, 1767581940000, 1767581940000, NULL, NULL, NULL, '1', '1');
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (50, 'parts', 'square', 'done', NULL, NULL, 8, 0, 1767581940000, NULL, 1, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'app-1', 25978, 1767581940000, 0, NULL, 1767581940000, 1767581940000, 1767581940000, NULL, NULL, NULL, '2', '4');
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (53, 'default', 'nightly', 'done', NULL, 'nightly@064d2000', NULL, 0, 1767582000000, NULL, 1, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1767582000000, NULL, NULL, 'app-1', 25978, 1767582000000, 0, NULL, 1767582000000, 1767582000000, 1767582000000, NULL, NULL, NULL, 'null', '"2026-01-05T03:00:00+00:00"');
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (55, 'default', 'echo', 'ready', 'half', NULL, NULL, 0, 1767582000000, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1767582000000, 1767582000000, NULL, NULL, NULL, NULL, '{"-999":0}', NULL);
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (56, 'default', 'echo', 'ready', 'half', NULL, NULL, 0, 1767582000000, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1767582000000, 1767582000000, NULL, NULL, NULL, NULL, '{"2":"b","10":"a","1.5":null}', NULL);
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (57, 'default', 'echo', 'ready', 'half', NULL, NULL, 0, 1767582000000, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1767582000000, 1767582000000, NULL, NULL, NULL, NULL, '[[1,2],[3,4]]', NULL);
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (58, 'default', 'echo', 'ready', 'half', NULL, NULL, 0, 1767582000000, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1767582000000, 1767582000000, NULL, NULL, NULL, NULL, '0.5', NULL);
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (59, 'default', 'echo', 'ready', 'half', NULL, NULL, 0, 1767582000000, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1767582000000, 1767582000000, NULL, NULL, NULL, NULL, '[1,"two",[3.0]]', NULL);
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (60, 'default', 'echo', 'ready', 'half', NULL, NULL, 0, 1767582000000, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1767582000000, 1767582000000, NULL, NULL, NULL, NULL, 'NaN', NULL);
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (61, 'default', 'echo', 'ready', 'half', NULL, NULL, 0, 1767582000000, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1767582000000, 1767582000000, NULL, NULL, NULL, NULL, '{"z":-Infinity,"a":1180591620717411303424}', NULL);
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (62, 'default', 'echo', 'ready', 'half', NULL, NULL, 0, 1767582000000, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1767582000000, 1767582000000, NULL, NULL, NULL, NULL, '"data/2026/orders.csv"', NULL);
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (63, 'default', 'echo', 'ready', 'half', NULL, NULL, 0, 1767582000000, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1767582000000, 1767582000000, NULL, NULL, NULL, NULL, '"data/2026/refunds.csv"', NULL);
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (64, 'default', 'echo', 'ready', 'half', NULL, NULL, 0, 1767582000000, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1767582000000, 1767582000000, NULL, NULL, NULL, NULL, '{"$":"bytes","v":"AA=="}', NULL);
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (65, 'default', 'echo', 'ready', 'half', NULL, NULL, 0, 1767582000000, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1767582000000, 1767582000000, NULL, NULL, NULL, NULL, '{"__type__":"set","items":[1]}', NULL);
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (66, 'default', 'echo', 'ready', 'half', NULL, NULL, 0, 1767582000000, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1767582000000, 1767582000000, NULL, NULL, NULL, NULL, '"~[1]"', NULL);
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (67, 'default', 'echo', 'ready', 'half', NULL, NULL, 0, 1767582000000, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1767582000000, 1767582000000, NULL, NULL, NULL, NULL, '"!x"', NULL);
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (68, 'default', 'echo', 'ready', 'half', NULL, NULL, 0, 1767582000000, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1767582000000, 1767582000000, NULL, NULL, NULL, NULL, '"caf\u00e9 \u0000 \udc80 ''%s'' \\"', NULL);
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (69, 'default', 'echo', 'ready', 'half', NULL, NULL, 0, 1767582000000, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1767582000000, 1767582000000, NULL, NULL, NULL, NULL, '""', NULL);
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (70, 'default', 'echo', 'ready', 'half', NULL, NULL, 0, 1767582000000, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1767582000000, 1767582000000, NULL, NULL, NULL, NULL, 'null', NULL);
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (71, 'default', 'echo', 'ready', 'half', NULL, NULL, 0, 1767582000000, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1767582000000, 1767582000000, NULL, NULL, NULL, NULL, '', NULL);
INSERT INTO runner.jobs OVERRIDING SYSTEM VALUE VALUES (72, 'slow', 'stuck', 'running', NULL, NULL, NULL, 0, 1767582000000, NULL, 1, 1, 'app-1:26011:6370b5', 1767582030000, NULL, NULL, NULL, NULL, NULL, 1, NULL, NULL, '{"done":1,"total":2}', NULL, 'app-1', 26011, 1767582000000, NULL, NULL, 1767582000000, 1767582000000, NULL, NULL, NULL, NULL, 'null', NULL);


--
-- Data for Name: logs; Type: TABLE DATA; Schema: runner; Owner: -
--

INSERT INTO runner.logs VALUES (1, 1, 0, '\x617474656d707420313a20636166c3a90a61207761726e696e670a6e6f7420746578743a20ff000a');
INSERT INTO runner.logs VALUES (1, 2, 0, '\x617474656d707420323a20636166c3a90a61207761726e696e670a6e6f7420746578743a20ff000a');


--
-- Data for Name: paused; Type: TABLE DATA; Schema: runner; Owner: -
--

INSERT INTO runner.paused VALUES ('held');


--
-- Data for Name: payloads; Type: TABLE DATA; Schema: runner; Owner: -
--

INSERT INTO runner.payloads VALUES (2, 'input', '{"text":"large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large "}');
INSERT INTO runner.payloads VALUES (31, 'input', '{"text":"long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long ","7":[1,2]}');
INSERT INTO runner.payloads VALUES (48, 'input', '{"text":"long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long ","7":[1,2]}');
INSERT INTO runner.payloads VALUES (2, 'result', '{"text":"large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large large "}');
INSERT INTO runner.payloads VALUES (31, 'result', '{"text":"long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long ","7":[1,2]}');
INSERT INTO runner.payloads VALUES (48, 'result', '{"text":"long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long ","7":[1,2]}');
INSERT INTO runner.payloads VALUES (71, 'input', '{"text":"long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long ","7":[1,2]}');


--
-- Data for Name: schedules; Type: TABLE DATA; Schema: runner; Owner: -
--

INSERT INTO runner.schedules VALUES ('nightly@064d2000', 'nightly', 'default', '0 3 * * *', 'UTC', 1, 'skip', 'skip', 0, NULL, 'nightly', 1767668400000, 1767582000000, 1767582000000, 53, 1767581940000, 1767581940000, 'null');
INSERT INTO runner.schedules VALUES ('sync', 'echo', 'timed', 'every 15m', 'UTC', 1, 'allow', 'one', 2, '{"base_ms":500,"jitter":true,"max_attempts":5,"timeout_ms":9000}', NULL, 1767582900000, 1767582000000, 1767582000000, 54, 1767581940000, 1767581940000, '{"source":"rates","1":[2]}');


--
-- Data for Name: signals; Type: TABLE DATA; Schema: runner; Owner: -
--

INSERT INTO runner.signals OVERRIDING SYSTEM VALUE VALUES (4, 3, 'early', 1767582000000, '{"__type__":"set","items":[1]}');


--
-- Data for Name: steps; Type: TABLE DATA; Schema: runner; Owner: -
--

INSERT INTO runner.steps VALUES (3, 'item', 0, 'step', 1, NULL, 1767581940000, 1767581940000, '0');
INSERT INTO runner.steps VALUES (3, 'item', 1, 'step', 2, NULL, 1767581940000, 1767581940000, '10');
INSERT INTO runner.steps VALUES (3, 'item', 2, 'step', 3, NULL, 1767581940000, 1767581940000, '20');
INSERT INTO runner.steps VALUES (3, 'outer#0/inner', 0, 'step', 5, NULL, 1767581940000, 1767581940000, '20');
INSERT INTO runner.steps VALUES (3, 'outer', 0, 'step', 4, NULL, 1767581940000, 1767581940000, '21');
INSERT INTO runner.steps VALUES (3, 'refuse', 0, 'raised', 6, NULL, 1767581940000, 1767581940000, '{"args":["missing"],"fields":{},"slots":{},"type":"KeyError","message":"''missing''","classes":["builtins.KeyError","builtins.LookupError","builtins.Exception","builtins.BaseException","builtins.object"],"last_call":0}');
INSERT INTO runner.steps VALUES (3, 'shapes', 0, 'step', 7, NULL, 1767581940000, 1767581940000, '[[1,2],{"-999":0},{"$":"bytes","v":"AA=="},"~[1]"]');
INSERT INTO runner.steps VALUES (3, 'nap', 0, 'sleep', 8, 1767668340000, 1767581940000, NULL, NULL);
INSERT INTO runner.steps VALUES (4, 'a', 0, 'step', 1, NULL, 1767581940000, 1767581940000, '"A"');
INSERT INTO runner.steps VALUES (4, 'b', 0, 'step', 2, NULL, 1767581940000, 1767581940000, '"B"');
INSERT INTO runner.steps VALUES (4, 'c', 0, 'step', 3, NULL, 1767581939999, 1767581940000, '"C"');
INSERT INTO runner.steps VALUES (4, 'nap', 0, 'sleep', 4, 1767668340000, 1767581940000, NULL, NULL);
INSERT INTO runner.steps VALUES (5, 'draft', 0, 'step', 1, NULL, 1767581940000, 1767581940000, '"text"');
INSERT INTO runner.steps VALUES (6, 'draft', 0, 'step', 1, NULL, 1767581940000, 1767581940000, '"text"');
INSERT INTO runner.steps VALUES (7, 'draft', 0, 'step', 1, NULL, 1767581940000, 1767581940000, '"text"');
INSERT INTO runner.steps VALUES (8, 'plan', 0, 'step', 1, NULL, 1767581940000, 1767581940000, '[1,2,3,4]');
INSERT INTO runner.steps VALUES (8, 'squares', 0, 'map', 2, NULL, 1767581940000, 1767581940000, '{"children":4,"after":48,"last":52}');
INSERT INTO runner.steps VALUES (9, 'one', 0, 'step', 1, NULL, 1767581940000, 1767581940000, '"one"');
INSERT INTO runner.steps VALUES (9, 'two', 0, 'step', 2, NULL, 1767581940000, 1767581940000, '"two"');
INSERT INTO runner.steps VALUES (5, 'settle', 0, 'sleep', 2, 1767581941000, 1767581940000, 1767582000000, NULL);
INSERT INTO runner.steps VALUES (5, 'approve', 0, 'signal', 3, NULL, 1767582000000, 1767582000000, '"first"');
INSERT INTO runner.steps VALUES (5, 'approve', 1, 'signal', 4, NULL, 1767582000000, NULL, NULL);
INSERT INTO runner.steps VALUES (6, 'settle', 0, 'sleep', 2, 1767581941000, 1767581940000, 1767582000000, NULL);
INSERT INTO runner.steps VALUES (6, 'approve', 0, 'signal', 3, NULL, 1767582000000, 1767582000000, '"first"');
INSERT INTO runner.steps VALUES (6, 'approve', 1, 'signal', 4, 1767754800000, 1767582000000, NULL, NULL);
INSERT INTO runner.steps VALUES (7, 'settle', 0, 'sleep', 2, 1767581941000, 1767581940000, 1767582000000, NULL);
INSERT INTO runner.steps VALUES (7, 'approve', 0, 'signal', 3, NULL, 1767582000000, 1767582000000, '"first"');
INSERT INTO runner.steps VALUES (7, 'approve', 1, 'signal', 4, 1767754800000, 1767582000000, NULL, NULL);
INSERT INTO runner.steps VALUES (72, 'first', 0, 'step', 1, NULL, 1767582000000, 1767582000000, '1');


--
-- Data for Name: store_format; Type: TABLE DATA; Schema: runner; Owner: -
--

INSERT INTO runner.store_format VALUES (1);


--
-- Data for Name: tallies; Type: TABLE DATA; Schema: runner; Owner: -
--

INSERT INTO runner.tallies VALUES ('ready', 'default', 'echo', 'half', 26010, 17);
INSERT INTO runner.tallies VALUES ('running', 'slow', 'stuck', '', 26013, 1);
INSERT INTO runner.tallies VALUES ('done', 'default', 'chatty', '', 25997, 1);
INSERT INTO runner.tallies VALUES ('delayed', 'default', 'echo', '', 26010, 1);
INSERT INTO runner.tallies VALUES ('ready', 'held', 'echo', '', 26010, 1);
INSERT INTO runner.tallies VALUES ('done', 'default', 'echo', '', 26010, 1);
INSERT INTO runner.tallies VALUES ('sleeping', 'default', 'sleeper', '', 26010, 1);
INSERT INTO runner.tallies VALUES ('sleeping', 'default', 'gatherer', '', 26010, 1);
INSERT INTO runner.tallies VALUES ('cancelled', 'default', 'echo', '', 26010, 1);
INSERT INTO runner.tallies VALUES ('joining', 'default', 'parent', '', 26010, 1);
INSERT INTO runner.tallies VALUES ('dead', 'default', 'fragile', '', 26010, 1);
INSERT INTO runner.tallies VALUES ('error', 'default', 'typed', '', 26010, 1);
INSERT INTO runner.tallies VALUES ('retrying', 'default', 'flaky', '', 26010, 1);
INSERT INTO runner.tallies VALUES ('done', 'default', 'echo', 'whole', 26010, 17);
INSERT INTO runner.tallies VALUES ('done', 'default', 'echo', 'half', 26010, 17);
INSERT INTO runner.tallies VALUES ('ready', 'parts', 'square', '', 26010, 2);
INSERT INTO runner.tallies VALUES ('done', 'parts', 'square', '', 26010, 2);
INSERT INTO runner.tallies VALUES ('done', 'timed', 'echo', '', 26010, 1);
INSERT INTO runner.tallies VALUES ('listening', 'default', 'approval', '', 26010, 1);
INSERT INTO runner.tallies VALUES ('sleeping', 'default', 'approval', '', 26010, 2);
INSERT INTO runner.tallies VALUES ('done', 'default', 'nightly', '', 26010, 1);


--
-- Data for Name: workers; Type: TABLE DATA; Schema: runner; Owner: -
--

INSERT INTO runner.workers VALUES ('app-1:26011:6370b5', 'app-1', 26011, '[{"offer":[["stuck"],["slow"],null],"tasks":["stuck"],"size":1}]', 1767582000000, 1767582000000, 1767582030000);


--
-- Name: jobs_id_seq; Type: SEQUENCE SET; Schema: runner; Owner: -
--

SELECT pg_catalog.setval('runner.jobs_id_seq', 73, true);


--
-- Name: signals_id_seq; Type: SEQUENCE SET; Schema: runner; Owner: -
--

SELECT pg_catalog.setval('runner.signals_id_seq', 4, true);


--
-- Name: activity activity_pkey; Type: CONSTRAINT; Schema: runner; Owner: -
--

ALTER TABLE ONLY runner.activity
    ADD CONSTRAINT activity_pkey PRIMARY KEY (minute, queue, task, batch, outcome, bucket);


--
-- Name: attempts attempts_pkey; Type: CONSTRAINT; Schema: runner; Owner: -
--

ALTER TABLE ONLY runner.attempts
    ADD CONSTRAINT attempts_pkey PRIMARY KEY (job, number);


--
-- Name: batches batches_pkey; Type: CONSTRAINT; Schema: runner; Owner: -
--

ALTER TABLE ONLY runner.batches
    ADD CONSTRAINT batches_pkey PRIMARY KEY (name);


--
-- Name: jobs jobs_pkey; Type: CONSTRAINT; Schema: runner; Owner: -
--

ALTER TABLE ONLY runner.jobs
    ADD CONSTRAINT jobs_pkey PRIMARY KEY (id);


--
-- Name: logs logs_pkey; Type: CONSTRAINT; Schema: runner; Owner: -
--

ALTER TABLE ONLY runner.logs
    ADD CONSTRAINT logs_pkey PRIMARY KEY (job, number, start);


--
-- Name: paused paused_pkey; Type: CONSTRAINT; Schema: runner; Owner: -
--

ALTER TABLE ONLY runner.paused
    ADD CONSTRAINT paused_pkey PRIMARY KEY (queue);


--
-- Name: payloads payloads_pkey; Type: CONSTRAINT; Schema: runner; Owner: -
--

ALTER TABLE ONLY runner.payloads
    ADD CONSTRAINT payloads_pkey PRIMARY KEY (job, field);


--
-- Name: schedules schedules_pkey; Type: CONSTRAINT; Schema: runner; Owner: -
--

ALTER TABLE ONLY runner.schedules
    ADD CONSTRAINT schedules_pkey PRIMARY KEY (name);


--
-- Name: signals signals_pkey; Type: CONSTRAINT; Schema: runner; Owner: -
--

ALTER TABLE ONLY runner.signals
    ADD CONSTRAINT signals_pkey PRIMARY KEY (id);


--
-- Name: steps steps_pkey; Type: CONSTRAINT; Schema: runner; Owner: -
--

ALTER TABLE ONLY runner.steps
    ADD CONSTRAINT steps_pkey PRIMARY KEY (job, name, occurrence);


--
-- Name: tallies tallies_pkey; Type: CONSTRAINT; Schema: runner; Owner: -
--

ALTER TABLE ONLY runner.tallies
    ADD CONSTRAINT tallies_pkey PRIMARY KEY (state, queue, task, batch, shard);


--
-- Name: workers workers_pkey; Type: CONSTRAINT; Schema: runner; Owner: -
--

ALTER TABLE ONLY runner.workers
    ADD CONSTRAINT workers_pkey PRIMARY KEY (name);


--
-- Name: jobs_aside; Type: INDEX; Schema: runner; Owner: -
--

CREATE INDEX jobs_aside ON runner.jobs USING btree (state, id) WHERE ((state <> 'ready'::text) AND (state <> 'running'::text) AND (state <> 'done'::text));


--
-- Name: jobs_children; Type: INDEX; Schema: runner; Owner: -
--

CREATE INDEX jobs_children ON runner.jobs USING btree (parent_id, finished_at) WHERE (parent_id IS NOT NULL);


--
-- Name: jobs_errors; Type: INDEX; Schema: runner; Owner: -
--

CREATE INDEX jobs_errors ON runner.jobs USING btree (reason) WHERE (reason IS NOT NULL);


--
-- Name: jobs_in_batch; Type: INDEX; Schema: runner; Owner: -
--

CREATE INDEX jobs_in_batch ON runner.jobs USING btree (batch, id) WHERE (batch IS NOT NULL);


--
-- Name: jobs_keys; Type: INDEX; Schema: runner; Owner: -
--

CREATE UNIQUE INDEX jobs_keys ON runner.jobs USING btree (key_digest) WHERE ((key_digest IS NOT NULL) AND (finished_at IS NULL));


--
-- Name: jobs_leased; Type: INDEX; Schema: runner; Owner: -
--

CREATE INDEX jobs_leased ON runner.jobs USING btree (claimed_by) WHERE (claimed_by IS NOT NULL);


--
-- Name: jobs_of_schedule; Type: INDEX; Schema: runner; Owner: -
--

CREATE INDEX jobs_of_schedule ON runner.jobs USING btree (schedule_id, finished_at) WHERE (schedule_id IS NOT NULL);


--
-- Name: jobs_ready; Type: INDEX; Schema: runner; Owner: -
--

CREATE INDEX jobs_ready ON runner.jobs USING btree (queue, task, priority DESC, run_at, id) WHERE (state = 'ready'::text);


--
-- Name: jobs_ready_in_batch; Type: INDEX; Schema: runner; Owner: -
--

CREATE INDEX jobs_ready_in_batch ON runner.jobs USING btree (batch, queue, priority DESC, run_at, id) WHERE ((state = 'ready'::text) AND (batch IS NOT NULL));


--
-- Name: jobs_timers; Type: INDEX; Schema: runner; Owner: -
--

CREATE INDEX jobs_timers ON runner.jobs USING btree (wake_at) WHERE (wake_at IS NOT NULL);


--
-- Name: schedules_declared; Type: INDEX; Schema: runner; Owner: -
--

CREATE INDEX schedules_declared ON runner.schedules USING btree (declared_by) WHERE (declared_by IS NOT NULL);


--
-- Name: schedules_due; Type: INDEX; Schema: runner; Owner: -
--

CREATE INDEX schedules_due ON runner.schedules USING btree (next_run_at);


--
-- Name: schedules_reckoned; Type: INDEX; Schema: runner; Owner: -
--

CREATE INDEX schedules_reckoned ON runner.schedules USING btree (reckoned_at);


--
-- Name: signals_of_job; Type: INDEX; Schema: runner; Owner: -
--

CREATE INDEX signals_of_job ON runner.signals USING btree (job, name, id);


--
-- PostgreSQL database dump complete
--
