"""Pools as their owner sees them: the options that start one, and the handle on one that runs."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from runner.api.own_code import OwnPool
from runner.execution import entries
from runner.model import options, units, values
from runner.model.claim_filter import Backlog
from runner.model.records import Realm
from runner.service.pool_control import PoolControl
from runner.service.settings import PoolSettings

T = TypeVar("T")
MAX_SIZE = 1024
EntryName = str | os.PathLike[str]


class Pool:
    """A running pool, from `Jobs.workers`."""

    def __init__(self, control: PoolControl | OwnPool) -> None:
        self._control = control

    @property
    def size(self) -> int:
        return self._control.status()["size"]

    @property
    def tasks(self) -> list[str]:
        return self._control.status()["tasks"]

    @property
    def start(self) -> str:
        """How its processes start: "fork", "reimport" or "spawn"."""
        return self._control.status()["start"]

    @property
    def notices(self) -> list[str]:
        """What has made its jobs slower than they could be, each with its remedy."""
        return self._control.status()["notices"]

    @property
    def failures(self) -> int:
        """How many of the jobs that it ran ended `dead` or `error`."""
        return self._control.status()["failures"]

    @property
    def halted(self) -> bool:
        """Whether it has stopped claiming because of `halt_after`."""
        return self._control.status()["halted"]

    def backlog(self) -> Backlog:
        """Counts the jobs that this pool could run, wherever they are running."""
        return self._control.backlog()

    def reload(self) -> None:
        """Starts loading the entries again. Running jobs finish on the old code."""
        self._control.reload()

    def stop(self) -> None:
        """Stops claiming, and returns once its running jobs have ended."""
        self._control.stop()


def queue_names(queues: Iterable[str] | None) -> list[str] | None:
    if queues is None:
        return None
    names = [units.name(each, "queue name") for each in ([queues] if isinstance(queues, str) else queues)]
    if not names:
        raise ValueError("queues must name a queue, or be None for all")
    return names


def pool_settings(given: Mapping[str, Any]) -> PoolSettings:
    """`given` has arguments of `Jobs.workers`."""

    def optional(name: str, check: Callable[[Any, str], T]) -> T | None:
        return None if given.get(name) is None else check(given[name], name)

    located, realm = _entries(given["entry"]), given.get("realm") or Realm()
    if not isinstance(realm, Realm):
        raise ValueError(f"realm must be a Realm, not {units.shown(realm)}")
    if not (located or given.get("shipped")):
        raise ValueError("workers() needs an entry, or tasks")
    cwd = entries.absolute(realm.cwd or "")
    if not os.path.isdir(cwd):
        raise ValueError(f"the realm's folder {cwd} does not exist")
    path = [realm.path] if isinstance(realm.path, str | os.PathLike) else list(realm.path)
    if not all(map(entries.is_file, located)):
        path.append("")  # a dotted name is looked for in the working folder too
    size, chaos = optional("size", units.count), given.get("chaos", 0)
    if (size or 0) > MAX_SIZE:
        raise ValueError(f"size is past the limit of {MAX_SIZE:,}")
    if not 0 <= chaos < 1:
        raise ValueError(f"chaos must be a share from 0 up to, but not including, 1; not {chaos}")
    return PoolSettings(
        entries=located,
        shipped=None,
        size=size,
        queues=queue_names(given.get("queues")),
        reuse=units.count(given.get("reuse", 1), "reuse", 0),
        start=optional("start", lambda value, what: units.choice(value, what, ("fork", "reimport", "spawn"))),
        defaults=options.layer(given),
        unknown=units.choice(given.get("unknown", "wait"), "unknown", ("wait", "fail")),
        cwd=cwd,
        env=_environment(realm),
        path=[entries.absolute(each) for each in path],
        inherited_path=[os.path.abspath(each) for each in sys.path],
        data=values.encode(realm.data, "the realm's data"),
        batch=optional("batch", lambda value, _: units.name(value, "batch name")),
        halt_after=optional("halt_after", units.count),
        chaos=chaos,
        seed=given.get("seed"),
        for_map=bool(given.get("for_map")),
    )


def _entries(entry: Any) -> list[entries.Entry]:
    named = list(entry) if isinstance(entry, list | tuple) else [] if entry is None else [entry]
    if not all(isinstance(each, str | os.PathLike) for each in named):
        raise ValueError(
            f"an entry is a path or a module's name, not {units.shown(entry)}; pass tasks as tasks=[...]"
        )
    return [entries.locate(each) for each in named]


def _environment(realm: Realm) -> dict[str, str]:
    extra = dict(realm.env or {})
    for name, value in extra.items():
        are_strings = isinstance(name, str) and isinstance(value, str)
        if not (are_strings and name) or "=" in name or "\0" in name + value:
            raise ValueError(
                f"the realm's env needs strings with no NUL, and names with no =: {units.shown(name)}"
            )
    return {**os.environ, **extra}
