"""The tasks that a handle knows, and the settings that they give a job."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

from runner.model import options, tasks
from runner.model.tasks import AnyTask, TaskDescription


class Resolved(NamedTuple):
    """The job's columns of these names."""

    settings: str | None
    durable: int | None


# Takes a task's name and a job's `options` column.
Resolver = Callable[[str, str | None], Resolved]


def resolve(defaults: options.Layer, task: TaskDescription | None, pushed: str | None) -> Resolved:
    own, durable = (task["options"], 1 if task["durable"] else None) if task else ({}, None)
    if not (defaults or own or pushed):
        return Resolved(None, durable)
    return Resolved(options.combine(defaults, own, options.load(pushed)), durable)


class Catalog:
    def __init__(self, defaults: options.Layer) -> None:
        self.defaults = defaults
        self.tasks: dict[str, AnyTask] = {}  # those that run inline
        self.descriptions: dict[str, TaskDescription] = {}  # those of its pools too

    def register(self, given: Iterable[AnyTask]) -> dict[str, AnyTask]:
        found = tasks.register(given, self.tasks)
        self.tasks.update(found)
        self.descriptions.update({name: task.describe() for name, task in found.items()})
        return found

    def resolve(self, task: str, pushed: str | None) -> Resolved:
        return resolve(self.defaults, self.descriptions.get(task), pushed)
