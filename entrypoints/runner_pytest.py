"""The pytest plugin. It imports runner only when a test asks for one of its fixtures."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from runner import Jobs
    from runner.testing import ManualClock


@pytest.fixture
def jobs_clock() -> ManualClock:
    """The manual clock of the `jobs` fixture."""
    from runner.testing import ManualClock

    return ManualClock()


@pytest.fixture
def jobs(tmp_path_factory: pytest.TempPathFactory, jobs_clock: ManualClock) -> Iterator[Jobs]:
    """A temporary store with no thread. Give it tasks with `process`, and run them with `poll`.

    It is also the default store, so that a `Jobs.open()` in the code under test cannot reach the real one.
    """
    from runner import Jobs
    from runner.testing import default_store

    path = tmp_path_factory.mktemp("runner") / "jobs.db"
    with default_store(path, jobs_clock), Jobs.open(path, service=False, clock=jobs_clock) as handle:
        yield handle
