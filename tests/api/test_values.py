import dataclasses
import json
import math
import uuid
from datetime import UTC, date, datetime, time
from pathlib import Path

import numpy
import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner import InvalidValue, check_value, parse_json, task, to_json
from runner.model import values
from tests.api.common import echo, fail, run

AWKWARD = {
    "nul\0": "a\0b",
    "surrogate": "\udc80",
    "emoji": "🙂",
    "big": -(10**400),
    "ends": [math.inf, -math.inf],
    "sql": "':name %s $1 \\u0000",
}


@dataclasses.dataclass
class Point:
    x: int
    where: Path


class Model(pydantic.BaseModel):
    day: date


def nested(levels):
    value = []
    for _ in range(levels - 1):
        value = [value]
    return value


def test_awkward_values_survive_as_input_result_step_and_payload(manual):
    @task(durable=True)
    def relay(input, ctx):
        return [input, ctx.step("keep", lambda: input), ctx.wait_for_signal("go")]

    for value in (AWKWARD, [AWKWARD] * 50, math.nan, "", None, nested(199)):
        job = run(manual, relay, value)
        manual.signal(job.id, "go", value)
        manual.poll()
        assert repr(manual.get(job.id).input) == repr(value)
        assert repr(manual.get(job.id).result) == repr([value] * 3)


def test_awkward_text_survives_in_batches_errors_and_keys(manual):
    manual.process([echo])
    inputs = [AWKWARD, "\0", "\udc80", "", "x" * 5000, None]
    batch = manual.map(echo, inputs)
    manual.poll()
    assert list(batch.results()) == inputs
    job = run(manual, fail, "\0\udc80", key="\0\udc80")
    assert (job.error.message, job.dedupe_key) == ("broken: \0\udc80", "\0\udc80")


@pytest.mark.parametrize(
    ("value", "stored"),
    [
        ((1, (2,)), [1, [2]]),
        (Path("a/b"), "a/b"),
        (datetime(2030, 1, 2, 3, tzinfo=UTC), "2030-01-02T03:00:00+00:00"),
        (date(2030, 1, 2), "2030-01-02"),
        (time(3, 4), "03:04:00"),
        (uuid.UUID(int=1), "00000000-0000-0000-0000-000000000001"),
        (Point(1, Path("p")), {"x": 1, "where": "p"}),
        (Model(day=date(2030, 1, 2)), {"day": "2030-01-02"}),
        ([numpy.int64(3), numpy.float32(0.5), numpy.bool_(True), numpy.longdouble(2)], [3, 0.5, True, 2.0]),
        (numpy.datetime64("2030-01-02T00:00:00.000000001"), "2030-01-02T00:00:00.000000001"),
    ],
)
def test_common_types_become_json(value, stored):
    assert values.decode(values.encode({"it": value})) == {"it": stored}


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({"a": [1, range(2)]}, "input['a'][1] is of type range"),
        (Point(object(), Path()), "input['x'] is of type object"),
        ({"z": numpy.complex128(1)}, "input['z'] is of type complex128"),
        (Point, "input is of type type"),
    ],
)
def test_a_refusal_names_the_type_and_the_place(value, message):
    with pytest.raises(InvalidValue) as refusal:
        check_value(value, "input")
    assert message in str(refusal.value)


def test_the_limit_of_depth():
    loop = []
    loop += [loop, loop]
    check_value(nested(200))
    check_value(['[{"\\' * 300])
    for value in (nested(201), nested(100_000), loop):
        with pytest.raises(ValueError, match="200 levels"):
            check_value(value)


def test_the_limit_of_size():
    check_value("x" * (values.MAX_BYTES - 2))
    # The last takes no memory as it is, and would take terabytes as a list.
    for value in ("x" * values.MAX_BYTES, ["x" * (1 << 20)] * 64, {"a": numpy.broadcast_to(0, 1 << 40)}):
        with pytest.raises(ValueError, match="64 MB"):
            check_value(value)


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text('[]{}"\\\0é'),
    lambda inner: st.lists(inner) | st.dictionaries(st.text('[]"\\k'), inner),
    max_leaves=12,
)


@given(JSON)
def test_any_json_round_trips_and_its_depth_is_measured(value):
    def depth(item):
        if isinstance(item, dict):
            item = list(item.values())
        return 1 + max(map(depth, item), default=0) if isinstance(item, list) else 0

    text = values.encode(value)
    assert text.isascii() and values.decode(text) == value
    assert values._depth(text) == depth(value)


def test_strict_json_and_typed_json():
    assert json.loads(to_json({"a": [math.nan, math.inf, 1]})) == {"a": [None, None, 1]}
    with pytest.raises(ValueError, match=r"not valid JSON.*character 2"):
        parse_json("{a}")
    with pytest.raises(ValueError, match="200 levels"):
        parse_json("[" * 100_000)


def test_a_refused_push_stores_nothing(manual):
    refusals = {
        "type range": {"input": range(1)},
        "limit is 255": {"queue": "q" * 256},
        "limit is 1,000": {"key": "k" * 1001},
        "blank": {"queue": " "},
        "NUL": {"queue": "a\0"},
        "naive": {"delay": datetime(2030, 1, 1)},
        "needs a unit": {"delay": "5"},
        "max_attempts must be positive": {"max_attempts": 0},
        "timeout_ms must be positive": {"timeout_ms": 0},
        "memory must be positive": {"memory": 0},
        "whole number": {"priority": 1.5},
        "no field 'base'": {"retry": {"base": 1}},
        "cannot be stored": {"retry": lambda error, job, attempt: 1},
    }
    for message, options in refusals.items():
        with pytest.raises(ValueError, match=message):
            manual.push("echo", **options)
    assert manual.list() == []


def test_names_and_keys_at_their_limits_are_kept(manual):
    def wide(length, start):  # four bytes a character, in no pattern that compresses
        return "".join(chr(0x20000 + pow(start + n, 7, 40_009)) for n in range(length))

    job = manual.push(wide(255, 0), queue=wide(255, 300), key=wide(1000, 600))
    assert manual.get(job.id) == job
    assert manual.map(wide(255, 0), [1], batch=wide(255, 900)).stats().pending == 1


def test_a_value_that_repeats_itself_is_refused_without_being_spelled_out():
    with pytest.raises(ValueError, match="64 MB"):
        values.encode({"pages": [["x" * 1_000_000] * 1000] * 1000})


def test_nan_survives_inside_a_pydantic_model():
    class Inner(pydantic.BaseModel):
        loose: dict

    class Outer(pydantic.BaseModel):
        score: float
        inner: Inner

    model = Outer(score=float("nan"), inner=Inner(loose={"top": float("inf")}))
    assert repr(values.decode(values.encode(model))) == "{'score': nan, 'inner': {'loose': {'top': inf}}}"


def test_a_model_decides_what_of_it_is_stored():
    class Account(pydantic.BaseModel):
        name: str
        password: str

        def model_dump(self, **options):
            return super().model_dump(exclude={"password"}, **options)

    assert values.decode(values.encode(Account(name="a", password="b"))) == {"name": "a"}
