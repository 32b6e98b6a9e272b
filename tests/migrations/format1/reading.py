"""What the public API reads from a store, for make.py to record and for the tests to compare."""

from dataclasses import fields, is_dataclass
from enum import Enum


def read(jobs):
    ids = [job.id for job in reversed(jobs.list(limit=1000))]
    overview = jobs.reports.overview()
    return {
        "jobs": {id: jobs.get(id) for id in ids},
        "attempts": {id: jobs.attempts(id) for id in ids},
        "logs": {id: [jobs.logs(id, each.number) for each in jobs.attempts(id)] for id in ids},
        "steps": {id: jobs.reports.steps(id) for id in ids},
        "schedules": {each.id: each for each in jobs.schedules()},
        "batches": {each.name: each for each in overview.batches},
        "results": {
            each.name: list(jobs.batch(each.name).results())
            for each in overview.batches
            if not each.stats.active
        },
        "queues": {each.name: each for each in overview.queues},
        "paused": [each.name for each in overview.queues if each.paused],
        "stats": overview.stats,
        "errors": {each.example_id: each for each in jobs.reports.errors()},
        "totals": {f"{t.queue} {t.task} {t.outcome} {t.within_ms}": t for t in jobs.reports.totals()},
    }


def plain(value, like=None):
    """Turns records into dicts, with only the fields that `like` has. Users' values stay whole."""
    known = like if isinstance(like, dict) else {}
    if is_dataclass(value):
        names = known or [field.name for field in fields(value)]
        return {name: plain(getattr(value, name), known.get(name)) for name in names}
    if isinstance(value, dict):
        return {key: plain(item, known.get(key)) for key, item in value.items()}
    if isinstance(value, list):
        items = dict(enumerate(like)) if isinstance(like, list) else {}
        return [plain(item, items.get(index)) for index, item in enumerate(value)]
    return value.value if isinstance(value, Enum) else value
