"""Holds the store to the ledger. Each function yields a line for each violation."""

import sqlite3
from collections import Counter
from contextlib import closing

from tests.soak.entry import MAX_ATTEMPTS


def token_of(job):
    return f"at-{job.scheduled_for}" if job.schedule_id else job.input


def records(jobs, stored, ledger):
    tokens = Counter(map(token_of, stored))
    for token in (ledger.acknowledged | ledger.runs.keys()) - tokens.keys():
        yield f"lost: {token} is not in the store"
    for token, count in tokens.items():
        if count > 1:
            yield f"stored {count} times: {token}"
    for job in stored:
        yield from _record(jobs, job, ledger)
    stats = jobs.stats().value
    for status, count in Counter(job.status for job in stored if job.status.terminal).items():
        if getattr(stats, status) != count:
            yield f"miscounted: {count} jobs are {status}, and the stats say {getattr(stats, status)}"


def _record(jobs, job, ledger):
    runs = ledger.runs.get(token_of(job), {})
    if (reported := ledger.outcomes.get(job.id, job.status)) != job.status:
        yield f"two outcomes: job {job.id} was {reported}, and is now {job.status}"
    if job.status == "done":
        if runs.get(job.result) != job.attempts:
            yield f"two outcomes: job {job.id} has a result that its last attempt did not return"
    elif job.status != "dead" or job.attempts < MAX_ATTEMPTS:
        yield f"lost: job {job.id} is {job.status} after {job.attempts} attempts"
    spent = max([job.attempts, *runs.values()])
    if len(runs) > MAX_ATTEMPTS:
        free = sum(each.outcome in ("parked", "released") for each in jobs.attempts(job.id))
        spent = max(spent, len(runs) - free)
    if spent > MAX_ATTEMPTS:
        yield f"past its attempts: job {job.id} had {spent}"


def sqlite_integrity(path):
    with closing(sqlite3.connect(path)) as connection:
        for (line,) in connection.execute("PRAGMA integrity_check"):
            if line != "ok":
                yield f"corrupt: {line}"


def postgres_integrity(url):
    import psycopg

    check = """SELECT bt_index_check(oid, true) FROM pg_class
               WHERE relnamespace = 'runner'::regnamespace AND relkind = 'i'"""
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("CREATE EXTENSION amcheck")
        try:
            connection.execute(check)
        except (psycopg.errors.DataCorrupted, psycopg.errors.IndexCorrupted) as error:
            yield f"corrupt: {error}"
