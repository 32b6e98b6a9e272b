import copy
import dataclasses
import json
import pickle
import pprint

import pytest

from runner import JobFailed, JobRecord, to_json
from runner.model import values
from runner.model.records import child_record
from runner.store.queries import lookups
from tests.api.common import halve, run


def as_child(jobs, job):
    return child_record(jobs._store.run(lookups.get, int(job.id)))


def test_only_reading_the_result_of_a_failed_child_raises(manual):
    job = run(manual, halve, 1)
    child = as_child(manual, job)
    assert job.result is None and isinstance(child, JobRecord)
    for each in (child, copy.copy(child), copy.deepcopy(child), pickle.loads(pickle.dumps(child))):
        assert each == job and job == each
        with pytest.raises(JobFailed, match="1 is odd") as failure:
            _ = each.result
        assert pickle.loads(pickle.dumps(failure.value)).job == job
    assert "result=None" in repr(child) and "1 is odd" in pprint.pformat(child)
    assert json.loads(to_json(child)) == json.loads(to_json(job))
    assert values.pack([child, {1}]) == values.pack([job, {1}])
    assert {**dataclasses.asdict(child), "result": None} == dataclasses.asdict(job)


def test_a_child_that_succeeded_has_its_result(manual):
    assert as_child(manual, run(manual, halve, 4)).result == 2
