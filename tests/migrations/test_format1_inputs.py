"""Only the jobs of format 1 match an input by the JSON that it had there."""

from decimal import Decimal

import numpy
import pytest

from runner import Jobs
from runner.model import values
from runner.model.format1 import old_forms


def test_a_later_job_matches_only_as_sent(format1):
    with Jobs.open(format1.address, service=False) as jobs:
        assert jobs.map("echo", [{"5": 6}, [7]], batch="whole").added == 2
        assert jobs.map("echo", [{5: 6}, numpy.array([7]), {-999: 0}], batch="whole").added == 2


@pytest.mark.parametrize(
    ("value", "forms"),
    [
        ({None: 1, True: 2, 1.5: {"$": 3}}, ['{"null":1,"true":2,"1.5":{"$":3}}']),
        (numpy.array(["2030-01-02"], "M8[D]"), ['["2030-01-02"]']),
        (numpy.array(0.5, "f4"), ["0.5"]),
        ({"a": [Decimal("1.0"), {2}, b"x"]}, ['{"a":["1.0",[2],"x"]}', '{"a":["1.0",[2],"eA=="]}']),
        *((value, []) for value in (b"x", {1}, {1: 2, "1": 3}, {(1, 2): 3})),
    ],
)
def test_the_old_forms(value, forms):
    assert old_forms(values.pack(value)) == forms
