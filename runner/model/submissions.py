"""From the arguments of `push` and `map` to the checked columns of a new job."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from runner.model import options, units, values
from runner.model.tasks import AnyTask, Task, name_of

if TYPE_CHECKING:
    from runner.service.backends.base import Home
    from runner.store.tx import Row


def new_job(
    home: Home,
    task: str | AnyTask,
    queue: str = "default",
    delay: Any = None,
    priority: int = 0,
    retry: Any = None,
    max_attempts: Any = None,
    timeout_ms: Any = None,
    memory: Any = None,
) -> Row:
    name = name_of(task)
    pushed = options.dump(options.layer(retry, max_attempts, timeout_ms, memory))
    known = task.describe() if isinstance(task, Task) else home.described.get(name)
    settings, durable = options.resolve(home.defaults, known, pushed)
    job = {
        "task": name,
        "queue": units.name(queue, "queue name"),
        "priority": units.count(priority, "priority", -units.MAX_COUNT),
        "options": pushed,
        "settings": settings,
        "durable": durable,
        "delay": None if delay is None else units.moment(delay, "delay", bare=True),
    }
    return {column: value for column, value in job.items() if value is not None}


def mapped(home: Home, task: str | AnyTask, inputs: Iterable[Any], given: Mapping[str, Any]) -> Row:
    if isinstance(inputs, str | bytes) or not isinstance(inputs, Iterable):
        raise ValueError(f"map needs an iterable of inputs, such as a list, not {units.shown(inputs)}")
    if given.get("key") is not None:
        raise ValueError("map takes no key, since all of its jobs would share it")
    if unknown := given.keys() - {"key", *options.MapOptions.__annotations__}:
        raise TypeError(
            f"map has no option {min(unknown)!r}; it has {', '.join(options.MapOptions.__annotations__)}"
        )
    return new_job(home, task, **{option: value for option, value in given.items() if option != "key"})


def keyed(queue: str, key: str) -> Row:
    from hashlib import blake2b

    text = values.encode(units.text(key, "key", units.MAX_KEY))
    return {
        "dedupe_key": text,
        "key_digest": blake2b(values.encode([queue, key]).encode(), digest_size=16).hexdigest(),
    }
