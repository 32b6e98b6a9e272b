"""Which jobs a call means: an id, or filters."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypedDict, cast

from runner.model import states, units
from runner.model.errors import JobNotFound
from runner.model.options import Layer
from runner.model.records import Reason, Status
from runner.model.rows import JobFilter
from runner.model.tasks import AnyTask, name_of
from runner.store.ops import Store
from runner.store.queries import lookups
from runner.store.transitions import control

# Jobs that one transaction of a bulk change may touch.
_CHUNK = 500


class Filters(TypedDict, total=False):
    queue: str | None
    status: str | None
    task: str | AnyTask | None
    schedule_id: str | None
    batch: str | None
    parent_id: str | None
    reason: str | None


def job_number(id: Any, *, required: bool = False) -> int:
    """The id as the store knows it. What cannot be an id becomes 0, which no job has."""
    if isinstance(id, bool) or not isinstance(id, str | int):
        raise ValueError(f"a job's id is a string, such as job.id; not {units.shown(id)}")
    text = str(id)
    if text.isascii() and text.isdigit() and len(text) < 19:
        return int(text)
    if required:
        raise JobNotFound(f"there is no job {units.shown(id)}")
    return 0


def filters_of(given: Mapping[str, Any]) -> JobFilter:
    found: dict[str, Any] = {}
    for key, value in given.items():
        if key not in Filters.__annotations__:
            raise TypeError(f"there is no filter {key!r}; there are {', '.join(Filters.__annotations__)}")
        if value is None:
            continue
        if key == "status":
            status = units.choice(value, key, tuple(map(str, Status)))
            found["states"] = [state for state, its in states.STATUS.items() if its == status]
        elif key == "reason":
            found[key] = units.choice(value, key, tuple(map(str, Reason)))
        elif key == "parent_id":
            found[key] = job_number(value)
        else:
            found[key] = name_of(value) if key == "task" else units.name(value, key)
    return cast(JobFilter, found)


def cancel_all(store: Store, given: Filters, kill: bool) -> int:
    # Running jobs last, or their slots would fill with jobs that are about to be cancelled.
    # That pass takes every state at once, so no job escapes by moving from one to another.
    passes = [[state for state in states.ACTIVE if state != states.RUNNING], states.ACTIVE]
    if kill:
        passes.insert(0, [states.CANCELLED])  # those that an earlier cancel left running
    return sum(store.run(control.cancel, ids, kill) for among in passes for ids in _ids(store, given, among))


def retry_all(store: Store, given: Filters, limits: Layer, redo: bool) -> int:
    op, among = (control.redo, sorted(states.TERMINAL)) if redo else (control.retry, states.UNSUCCESSFUL)
    return sum(store.run(op, ids, limits, False) for ids in _ids(store, given, among))


def _ids(store: Store, given: Filters, among: Sequence[str]) -> Iterator[list[int]]:
    """The jobs that match and are in one of these states, a transaction's worth at a time."""
    filters = filters_of(given)
    filters["states"] = [state for state in among if state in filters.get("states", among)]
    # Not the jobs that are pushed meanwhile, such as the new children of a job that was redone.
    after, newest = 0, store.run(lookups.newest_id)
    while ids := [each for each in store.run(lookups.ids_after, filters, after, _CHUNK) if each <= newest]:
        yield ids
        after = ids[-1]
