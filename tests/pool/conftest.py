import logging

import pytest

from runner import Jobs


@pytest.fixture
def jobs(caplog):
    """A handle that hosts its service. List `db` before it to run on both databases."""
    caplog.set_level(logging.INFO, "runner")
    with Jobs.open(close_timeout="0s") as handle:
        yield handle


@pytest.fixture(params=["fork", "reimport", "spawn"])
def start(request):
    return request.param
