"""Pools as their owner sees them: the options that start one, and the handle on one that runs."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from runner.execution import entries
from runner.model import tasks, units, values
from runner.model.records import Realm
from runner.model.tasks import AnyTask
from runner.service.backends.base import PoolBackend

MAX_SIZE = 1024
EntryName = str | os.PathLike[str]


@dataclass
class PoolOptions:
    """Checked, and all plain values, so that a thin client can send them."""

    entries: list[entries.Entry]
    shipped: bytes | None
    size: int | None
    queues: list[str] | None
    reuse: int
    start: str | None
    memory: int | None
    unknown: str
    cwd: str
    env: dict[str, str]
    path: list[str]
    inherited_path: list[str]
    data: str
    batch: str | None = None
    halt_after: int | None = None
    chaos: float = 0
    seed: int | None = None
    host: str = "runner.child.loader"


class Backlog(NamedTuple):
    left: int  # running, due, awaiting a retry, or parked on a timer or on children
    finished: int


class Pool:
    """A running pool, from `Jobs.workers`."""

    def __init__(self, backend: PoolBackend) -> None:
        self._ask = backend.ask

    @property
    def size(self) -> int:
        return int(self._ask("size"))

    @property
    def tasks(self) -> list[str]:
        return list(self._ask("tasks"))

    @property
    def start(self) -> str:
        """How its processes start: "fork" or "spawn"."""
        return str(self._ask("start"))

    @property
    def failures(self) -> int:
        """How many of the jobs that it ran ended `dead` or `error`."""
        return int(self._ask("failures"))

    @property
    def halted(self) -> bool:
        """Whether it has stopped claiming because of `halt_after`."""
        return bool(self._ask("halted"))

    def backlog(self) -> Backlog:
        """Counts the jobs that this pool could run, wherever they are running."""
        return Backlog(*self._ask("backlog"))

    def reload(self) -> None:
        """Starts loading the entries again. Running jobs finish on the old code."""
        self._ask("reload")

    def stop(self) -> None:
        """Stops claiming, and returns once its running jobs have ended."""
        self._ask("stop")


def queue_names(queues: Iterable[str] | None) -> list[str] | None:
    if queues is None:
        return None
    names = [units.name(each, "queue name") for each in ([queues] if isinstance(queues, str) else queues)]
    if not names:
        raise ValueError("queues must name a queue, or be None for all")
    return names


def pool_options(
    entry: EntryName | Sequence[EntryName] | None,
    shipped: Iterable[AnyTask],
    realm: Realm | None,
    **given: Any,
) -> PoolOptions:
    named: list[Any] = list(entry) if isinstance(entry, list | tuple) else [] if entry is None else [entry]
    if not all(isinstance(each, str | os.PathLike) for each in named):
        raise ValueError(
            f"an entry is a path or a module's name, not {units.shown(entry)}; pass tasks as tasks=[...]"
        )
    if not isinstance(realm, Realm | None):
        raise ValueError(f"realm must be a Realm, not {units.shown(realm)}")
    located = [entries.locate(each) for each in named]
    to_ship = list(tasks.register(shipped).values())
    if not (located or to_ship):
        raise ValueError("workers() needs an entry, or tasks")
    realm = realm or Realm()
    cwd = entries.absolute(realm.cwd or "")
    if not os.path.isdir(cwd):
        raise ValueError(f"the realm's folder {cwd} does not exist")
    env = dict(realm.env or {})
    for name, value in env.items():
        if (
            not (isinstance(name, str) and isinstance(value, str) and name)
            or "=" in name
            or "\0" in name + value
        ):
            raise ValueError(
                f"the realm's env needs strings with no NUL, and names with no =: {units.shown(name)}"
            )
    path = [realm.path] if isinstance(realm.path, str | os.PathLike) else list(realm.path)
    has_module = any(not os.path.isabs(target) for target, _ in located)
    checks: dict[str, Callable[[Any], Any]] = {
        "size": lambda value: units.count(value, "size"),
        "queues": queue_names,
        "start": lambda value: units.choice(value, "start", ("fork", "spawn")),
        "memory": lambda value: units.size_bytes(value, "memory"),
        "batch": lambda value: units.name(value, "batch name"),
        "halt_after": lambda value: units.count(value, "halt_after"),
    }
    given.update({key: check(given[key]) for key, check in checks.items() if given[key] is not None})
    given["reuse"] = units.count(given["reuse"], "reuse", 0)
    given["unknown"] = units.choice(given["unknown"], "unknown", ("wait", "fail"))
    if (given["size"] or 0) > MAX_SIZE:
        raise ValueError(f"size is past the limit of {MAX_SIZE:,}")
    if not 0 <= given["chaos"] < 1:
        raise ValueError(f"chaos must be a share from 0 up to, but not including, 1; not {given['chaos']}")
    pickled = None
    if to_ship:
        from runner.execution.shipping import ship

        pickled = ship(to_ship)
    return PoolOptions(
        entries=located,
        shipped=pickled,
        cwd=cwd,
        env={**os.environ, **env},
        path=[entries.absolute(each) for each in path + [""] * has_module],
        inherited_path=[os.path.abspath(each) for each in sys.path],
        data=values.encode(realm.data, "the realm's data"),
        **given,
    )
