import dataclasses
import enum
import json
import os
import subprocess
import sys
from datetime import date
from decimal import Decimal
from pathlib import Path

import msgspec
import numpy as np
import numpy.typing as npt
import pandas as pd
import polars as pl
import pyarrow as pa
import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as np_st

from runner import InvalidValue, plain_view, task, to_json
from runner.execution import caught, schemas
from runner.model.values import MAX_BYTES, canonical, decode, digest, encode, pack, plain
from tests.api import rich_values as rich
from tests.api.common import echo, run
from tests.api.rich_values import DAY, GRID, assert_same


class Colour(enum.Enum):
    RED = "red"
    PAIR = (1, 2)


def trip(value):
    return decode(pack(value))


@pytest.mark.parametrize("value", rich.ALL, ids=lambda value: type(value).__name__)
def test_it_arrives_as_sent(value):
    text, packed = encode(value), pack(value)
    assert text.isascii() and "\0" not in text
    assert_same(decode(text), value)
    assert_same(decode(packed), value)
    assert canonical(text) == canonical(packed) == canonical(pack(decode(packed)))
    assert json.dumps(plain(text)) == json.dumps(plain(packed))


def test_different_values_have_different_digests():
    alike = [{"-999": 0}, GRID.tolist(), GRID, GRID.reshape(3, 2), b"x", bytearray(b"x"), "eA==", {1}, [1]]
    assert len({digest(pack(each)) for each in rich.ALL + alike}) == len(rich.ALL + alike)


def test_as_input_result_step_payload_and_schedule(manual):
    @task(durable=True)
    def relay(input, ctx):
        return [input, ctx.step("keep", lambda: input), ctx.wait_for_signal("go")]

    for value in (rich.BUILTIN[1], GRID, rich.FRAME, rich.POLARS[0], rich.ARROW[0]):
        job = run(manual, relay, value)
        manual.signal(job.id, "go", value)
        manual.poll()
        job, rule = manual.get(job.id), manual.schedule("s", "echo", value, every="1h")
        assert job == manual.get(job.id)
        for each in (job.input, *job.result, manual.reports.steps(job.id)[0].value, rule.input):
            assert_same(each, value)
        assert job == manual.get(job.id) and to_json(job) == to_json(manual.get(job.id))


KEYS = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False)
    | st.binary(max_size=3)
    | st.sampled_from(["$", "1", "null", "blob", "~"])
    | st.decimals(allow_nan=False),
    lambda inner: st.tuples(inner, inner) | st.frozensets(inner, max_size=3),
    max_leaves=4,
)
VALUES = st.recursive(
    KEYS.filter(lambda key: not isinstance(key, tuple)) | st.sets(KEYS, max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)


@given(VALUES)
def test_any_value_round_trips_and_the_order_of_keys_does_not_count(value):
    def backwards(item):
        if isinstance(item, dict):
            return {key: backwards(item[key]) for key in reversed(item)}
        return list(map(backwards, item)) if isinstance(item, list) else item

    assert trip(value) == value
    assert canonical(pack(value)) == canonical(encode(backwards(value))) == canonical(pack(trip(value)))
    json.dumps(plain(pack(value)))


@given(
    np_st.arrays(np_st.nested_dtypes(max_leaves=3), np_st.array_shapes(min_dims=0, min_side=0, max_side=3))
)
def test_any_array_round_trips(array):
    got = trip(array)
    assert (got.dtype, got.shape) == (array.dtype, array.shape) and pack(got) == pack(array)
    viewed = plain(pack(array))
    if array.dtype.kind in "biufU":
        assert repr(viewed) == repr(array.tolist())


def test_a_digest_is_the_same_in_any_process():
    code = "from runner.model.values import *; print(digest(pack({frozenset('abcdef'): set('uvwxyz')})))"
    seeds = ({**os.environ, "PYTHONHASHSEED": seed} for seed in "12")
    assert len({subprocess.check_output([sys.executable, "-c", code], env=env) for env in seeds}) == 1


def test_layout_does_not_change_a_digest():
    table, frame = pa.table(rich.COLUMNS), pl.DataFrame(rich.COLUMNS)
    for one, other in [
        (GRID, np.asfortranarray(GRID)),
        (table, pa.concat_tables([table[:1], table[1:]])),
        (frame[1:], pl.DataFrame(frame[1:].to_dicts(), frame.schema)),
    ]:
        assert digest(pack(one)) == digest(pack(other))


def test_plain_json_is_stored_as_it_was():
    for value in (
        {"$": "bytes", "1": [2]},
        "~[1]",
        {"1": {"$": Path("a")}},
        [[[[[[[[[{"$": 1, "2": 3}]]]]]]]]],
    ):
        assert pack(value) == json.dumps(value, separators=(",", ":"), default=str)


def test_only_a_large_value_with_binary_data_is_bytes():
    assert isinstance(pack(b"x" * 1000), str) and isinstance(pack(set(range(1000))), str)
    assert all(len(each) > 1500 for n in range(1400, 1500) if isinstance(each := pack(b"x" * n), bytes))
    assert len(packed := pack(np.zeros(60 << 20, "u1"))) < 61 << 20 and isinstance(packed, bytes)
    for value in (bytes(MAX_BYTES), [np.zeros(1 << 20)] * 9, np.empty((1 << 40, 0))):
        with pytest.raises(InvalidValue, match="64 MB"):
            pack(value)


def test_the_limit_of_depth():
    value = b"x"
    for _ in range(200):
        value = {1: value}
    assert trip(value) == value and canonical(pack(value)) and plain(pack(value))
    loop = np.empty(1, object)
    loop[0] = loop
    for each in ([value], loop):
        with pytest.raises(InvalidValue, match="200 levels"):
            pack(each)


def test_enums_and_numpy_scalars_become_their_values():
    assert pack([Colour.RED, Colour.PAIR, {Colour.RED: 1}]) == '["red",[1,2],{"red":1}]'
    assert repr(trip({Colour.PAIR: {np.int8(1)}, np.float32(2): DAY})) == "{(1, 2): {1}, 2.0: '2030-01-02'}"


@dataclasses.dataclass(frozen=True)
class Box:
    content: object


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({"a": {Box(1): 2}}, "it['a'] has a key that is of type Box"),
        ([{(1, object())}], "it[0] has a member that holds what is of type object"),
        ({Colour.RED: 1, "red": 2}, "it has a key that is an enum whose value equals another"),
        ({1: np.array([[1, Box(1)]])}, "it[1].flat[1] is of type Box"),
        (GRID.view(type("Metres", (np.ndarray,), {})), "it is of type Metres"),
        (pd.DataFrame({"a": [1, Box(1)]}), "it['a'][1] is of type Box"),
        (type("Geo", (pd.DataFrame,), {})(), "it is of type Geo"),
        (pd.Series(1, pd.bdate_range("2030", periods=1, freq="C", holidays=[DAY])), "it.index has the freq"),
        ([pl.DataFrame({"a": [object()]})], "it[0] has a column 'a' of dtype Object"),
        (pl.LazyFrame(), "it is of type LazyFrame"),
    ],
)
def test_what_would_change_is_refused_with_its_place(value, message):
    with pytest.raises(InvalidValue) as refusal:
        pack(value, "it")
    assert str(refusal.value).startswith(message)


@pytest.mark.parametrize(
    ("value", "viewed"),
    [
        (
            {-999: b"\xff", (1, "a"): {10, 9}, DAY: Decimal("1.0")},
            {"-999": "/w==", '[1, "a"]': [9, 10], "2030-01-02": "1.0"},
        ),
        ({1: "a", "1": "b"}, [[1, "a"], ["1", "b"]]),
        (np.ma.masked_array(GRID, GRID > 3), [[0, 1, 2], [3, None, None]]),
        (rich.RECORDS, [{"a": 1, "b": [2.0, 3.0], "c": "é"}]),
        (
            np.array(["1969-12-31T23:59:59.5", "12030-01-02", "NaT"], "M8[ms]"),
            ["1969-12-31T23:59:59.5", "12030-01-02T00:00:00", None],
        ),
        (pd.DataFrame([[1, 2]], [5], ["a", "a"]), [{"a": 1, "a.1": 2}]),
        (pd.Series(["x", "x"], name="k").value_counts(), [{"k": "x", "count": 2}]),
        (
            rich.FRAME[["category", "zoned", "Int8"]],
            [
                {"category": "b", "zoned": "2030-01-02T11:00:00Z", "Int8": 1},
                {"category": None, "zoned": None, "Int8": None},
            ],
        ),
        *((make(rich.COLUMNS), pa.table(rich.COLUMNS).to_pylist()) for make in (pa.table, pl.DataFrame)),
        *(
            (
                make(rich.TIMES),
                [
                    dict(
                        zip(
                            rich.TIMES,
                            [
                                "/w==",
                                "-1.50",
                                "2030-01-02",
                                "03:04:05.000006",
                                "2030-01-02T11:00:00Z",
                                "-PT1.5S",
                            ],
                            strict=True,
                        )
                    )
                ],
            )
            for make in (pa.table, pl.DataFrame)
        ),
        *((each, each.to_pylist()) for each in rich.ARROW_ARRAYS),
        *((each, each.to_list()) for each in rich.POLARS if isinstance(each, pl.Series)),
    ],
)
def test_the_plain_view(value, viewed):
    assert plain(pack(value)) == viewed


@dataclasses.dataclass
class AsDataclass:
    data: bytes
    price: Decimal
    tags: set[int]
    counts: dict[int, date]
    grid: npt.NDArray[np.int16]
    row: list[int]


class AsStruct(msgspec.Struct):
    __annotations__ = dict(AsDataclass.__annotations__)


class AsModel(pydantic.BaseModel, arbitrary_types_allowed=True):
    __annotations__ = {**AsDataclass.__annotations__, "grid": np.ndarray}


@pytest.mark.parametrize("schema", [AsDataclass, AsStruct, AsModel])
def test_inside_a_model_and_through_its_schema(schema):
    fields = {
        "data": b"\xff",
        "price": Decimal("1.0"),
        "tags": {1},
        "counts": {2: DAY},
        "grid": GRID,
        "row": [0],
    }
    arrived = trip(schema(**fields))
    assert repr(arrived) == repr({**fields, "counts": {2: "2030-01-02"}})
    assert repr(schemas.convert(arrived, schema)) == repr(schema(**fields))
    assert schemas.convert({**arrived, "row": GRID[0]}, schema).row == [0, 1, 2]
    with pytest.raises(InvalidValue, match="grid"):
        schemas.convert({**arrived, "grid": "no"}, schema)


def test_a_strict_model_with_serializers_of_its_own():
    class Order(pydantic.BaseModel, strict=True):
        day: date
        note: bytes
        counts: dict[int, Decimal]
        links: set[pydantic.AnyUrl]
        price: Decimal

        @pydantic.field_serializer("price", when_used="json")
        def rounded(self, price):
            return f"{price:.0f}"

    links = {pydantic.AnyUrl("file:///a")}
    order = Order(day=DAY, note=b"n", counts={1: Decimal(2)}, links=links, price=Decimal("3.0"))
    arrived = trip(order)
    assert list(arrived.values()) == ["2030-01-02", b"n", {1: Decimal(2)}, ["file:///a"], "3"]
    assert schemas.convert(arrived, Order) == order


def test_a_serializer_that_reorders_or_drops_keys_is_obeyed():
    class Scores(pydantic.BaseModel):
        top: dict[int, str]

        @pydantic.field_serializer("top", when_used="json")
        def best(self, top):
            return dict(sorted(top.items())[:2])

    assert trip(Scores(top={2: "b", 1: "a", 3: "c"})) == {"top": {"1": "a", "2": "b"}}


def test_a_batch_matches_rich_inputs_and_not_their_likes(manual):
    inputs = [{1: 2, 3: 4}, GRID, {"a", "b"}, rich.FRAME]
    assert manual.map(echo, inputs, batch="b").added == 4
    assert manual.map(echo, [{3: 4, 1: 2}, *inputs[1:]], batch="b").added == 0
    assert manual.map(echo, inputs[::-1], batch="b").added == 0
    assert manual.map(echo, [{"1": 2, "3": 4}, GRID.tolist(), GRID.astype(float)], batch="b").added == 3


def test_an_error_is_described_only_if_it_is_copied_whole():
    stored = decode(encode(caught.describe(subprocess.CalledProcessError(1, "x", b"\xff"))))
    assert caught.rebuild(stored).output == b"\xff"
    for part in (Colour.RED, (1, 2), {1: DAY}, np.float32(1), object()):
        assert caught.describe(ValueError(part)) is None


def test_a_records_plain_view_follows_a_change(manual):
    job = manual.push("echo", {1: 2})
    job.input[3] = b"\xff"
    assert plain_view(job, "input") == plain_view(job)["input"] == {"1": 2, "3": "/w=="}
