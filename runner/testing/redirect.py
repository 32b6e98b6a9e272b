"""Keeping the code under test away from the real store."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from runner.execution import supervised
from runner.store import database
from runner.store.location import Location


@contextmanager
def default_store(path: str | os.PathLike[str], clock: database.Clock | None = None) -> Iterator[None]:
    """Inside it, `Jobs.open()` opens this store, here and in subprocesses. Here it has this clock too."""
    before = {name: os.environ.pop(name, None) for name in ("RUNNER_DB", supervised.SOCKET)}
    address = os.environ["RUNNER_DB"] = Location(path).address
    database.default_clocks[address] = clock
    try:
        yield
    finally:
        del database.default_clocks[address]
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
