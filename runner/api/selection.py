"""Which jobs a call means: an id, or filters."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from runner.model import states, units
from runner.model.errors import JobNotFound
from runner.model.records import Reason, Status
from runner.model.tasks import AnyTask, name_of
from runner.store.ops import Store
from runner.store.queries import lookups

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


def filters_of(given: Mapping[str, Any]) -> dict[str, Any]:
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
    return found


def change_all(store: Store, given: Filters, among: Sequence[str], op: Any, *args: Any) -> int:
    """Runs `op` on the jobs that match and are in one of these states, and sums its counts."""
    filters = filters_of(given)
    filters["states"] = [state for state in among if state in filters.get("states", among)]
    total = after = 0
    while ids := store.run(lookups.ids_after, filters, after, _CHUNK):
        total += store.run(op, ids, *args)
        after = ids[-1]
    return total
