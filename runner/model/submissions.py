"""From the arguments of `push` and `map` to the checked columns of a new job."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypedDict

from runner.model import options, units, values
from runner.model.catalog import Catalog, resolve
from runner.model.tasks import AnyTask, Task, name_of

if TYPE_CHECKING:
    from datetime import datetime

    from runner.model.records import Retry
    from runner.model.rows import NewJob

_MAP_OPTIONS = [option.name for option in options.JOB_OPTIONS if "map" in option.calls]


class MapOptions(TypedDict, total=False):
    """The signature of `map`'s options."""

    queue: str
    delay: units.Milliseconds | datetime | None
    priority: int
    retry: Retry | None
    max_attempts: int | None
    timeout_ms: units.Milliseconds | None
    memory: units.Size | None


def new_job(catalog: Catalog, task: str | AnyTask, given: Mapping[str, Any]) -> NewJob:
    """Columns that would be NULL are left out, since they are slow to bind."""
    name = name_of(task)
    pushed = options.dump(options.layer(given))
    known = task.describe() if isinstance(task, Task) else catalog.descriptions.get(name)
    settings, durable = resolve(catalog.defaults, known, pushed)
    job: NewJob = {
        "task": name,
        "queue": options.checked(given, "queue"),
        "priority": options.checked(given, "priority"),
    }
    if pushed:
        job["options"] = pushed
    if settings:
        job["settings"] = settings
    if durable:
        job["durable"] = durable
    if delay := options.checked(given, "delay"):
        job["delay"] = delay
    if key := options.checked(given, "key"):
        from hashlib import blake2b

        job["dedupe_key"] = values.encode(key)
        job["key_digest"] = blake2b(values.encode([job["queue"], key]).encode(), digest_size=16).hexdigest()
    return job


def mapped(catalog: Catalog, task: str | AnyTask, inputs: Iterable[Any], given: Mapping[str, Any]) -> NewJob:
    if isinstance(inputs, str | bytes) or not isinstance(inputs, Iterable):
        raise ValueError(f"map needs an iterable of inputs, such as a list, not {units.shown(inputs)}")
    if given.get("key") is not None:
        raise ValueError("map takes no key, since all of its jobs would share it")
    if unknown := given.keys() - {"key", *_MAP_OPTIONS}:
        raise TypeError(f"map has no option {min(unknown)!r}; it has {', '.join(_MAP_OPTIONS)}")
    return new_job(catalog, task, given)
