"""Values that JSON cannot hold, and a strict test that one has arrived as sent."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

PARIS = ZoneInfo("Europe/Paris")
DAY, NOON = date(2030, 1, 2), datetime(2030, 1, 2, 12)
GRID = np.arange(6, dtype="i2").reshape(2, 3)
RECORDS = np.array([(1, [2, 3], "é")], np.dtype([("a", "u1"), ("b", "f8", 2), ("c", "O")], align=True))

BUILTIN = [
    {-999: 0},
    {1: "a", "1": "b", None: 0, 2.5: 1, False: 2, (1, ("a", None)): 3, b"k": 4, frozenset({1}): 5},
    {DAY: 1, NOON: 2, time(3): 3, timedelta(-1, 2, 3): 4, UUID(int=1): 5, Path("a"): 6, Decimal(7): 7, 1j: 8},
    {datetime(2030, 10, 27, 2, 30, tzinfo=PARIS, fold=1), NOON.replace(tzinfo=UTC)},
    [set(), {(1, 2)}, frozenset({frozenset({"a"})})],
    [b"", b"\0\xff\n", bytearray(b"x"), b"y" * 2000],
    [Decimal("1.10"), Decimal("-0"), Decimal("NaN"), Decimal("1e400")],
    [{"$": "bytes", "data": {"$": "blob", "start": 0, "end": 1}}, b"x", "~[1]"],
]
NUMPY = [
    *(
        GRID.astype(kind)
        for kind in ("?", "u8", ">i4", "f2", "f4", "c8", "U3", ">U2", "S2", "m8[ms]", "M8[D]")
    ),
    *(GRID.T, GRID[:, ::2], np.array(1.5), np.empty((0, 3)), np.empty((2, 0), "U1"), np.zeros(2, "V3")),
    np.array(["2030-01-02T03:04:05.000000006", "NaT"], "M8[ns]"),
    np.array([1, 3], np.longdouble) / 3,
    np.array([(1, 2), [3], None, DAY, {1: 2}, GRID], object),
    np.array(["a", None], np.dtypes.StringDType(na_object=None)),
    RECORDS,
    RECORDS.view(np.recarray),
    np.zeros(2, [("a", "i1"), ("b", "f4"), ("c", "i2")])[["c", "a"]],
    np.ma.masked_array(GRID, GRID > 3),
    np.ma.masked_array([1.0, 2.0], [0, 1], fill_value=-1, hard_mask=True),
    np.ma.masked_array(np.zeros(2, "i1,f4"), [(0, 1), (1, 0)]),
    np.ma.masked_array(["a", None], [0, 1]),
    {np.datetime64("2030-01-02"): 1},
]
FRAME = pd.DataFrame(
    {
        "int": [1, 2],
        "str": ["a", None],
        "string": pd.array(["a", None], "string[python]"),
        "object": pd.Series(["a", "b"], dtype=object),
        "mixed": [DAY, (pd.NA, pd.NaT, pd.Timestamp(1, tz="UTC"), pd.Timedelta(1), pd.Period("2030-01"))],
        "Int8": pd.array([1, None], "Int8"),
        "Float32": pd.array([1.5, None], "Float32"),
        "boolean": pd.array([True, None], "boolean"),
        "category": pd.Categorical(["b", None], ["c", "b"], ordered=True),
        "naive": [NOON, None],
        "zoned": pd.to_datetime([NOON, None]).tz_localize(PARIS),
        "offset": pd.to_datetime(["2030-01-02T00:00+02:00", None]),
        "delta": pd.to_timedelta([1, None], "s"),
        "period": pd.PeriodIndex(["2030Q1", None], freq="Q"),
        "cut": pd.cut([1, 5], 2),
        "sparse": pd.arrays.SparseArray([0, 3]),
    }
)
NOTED = pd.DataFrame({"a": [1]}).set_flags(allows_duplicate_labels=False)
NOTED.attrs["unit"] = ("m", 2)
PANDAS = [
    *(
        FRAME,
        FRAME.iloc[:0],
        FRAME[[]],
        FRAME.set_index(["category", "zoned", "Int8"]),
        NOTED,
        pd.DataFrame(),
    ),
    *(FRAME.set_index(name)["int"] for name in FRAME.columns[1:-1]),
    pd.DataFrame(GRID, index=[7, 7], columns=["a", "a", 1]),
    pd.DataFrame(GRID, columns=pd.MultiIndex.from_product([["x"], [1, 2, 3]], names=["k", None])),
    pd.Series([1, 2], pd.date_range("2030", periods=2, freq="MS", tz=PARIS, name="at"), name=("a", 1)),
    pd.Series([NOON], dtype=object),
    pd.Index([(1, 2)], tupleize_cols=False),
    pd.Series([[1], None], dtype=pd.ArrowDtype(pa.list_(pa.int8()))),
]
COLUMNS = {
    "int": [1, None, -3],
    "float": [0.5, 1.5, 2.5],
    "bool": [True, None, False],
    "text": ["é", None, "longer than twelve bytes"],
    "list": [[1], None, []],
    "struct": [{"a": 1, "b": ["x"]}, None, {"a": None, "b": []}],
    "null": [None, None, None],
}
TIMES = {
    "bytes": [b"\xff"],
    "decimal": [Decimal("-1.50")],
    "date": [DAY],
    "time": [time(3, 4, 5, 6)],
    "zoned": [NOON.replace(tzinfo=PARIS)],
    "delta": [timedelta(seconds=-1.5)],
}
POLARS = [
    *(pl.DataFrame(COLUMNS), pl.DataFrame(COLUMNS)[1:], pl.DataFrame(COLUMNS).clear(), pl.DataFrame(TIMES)),
    pl.DataFrame(),
    *(pl.Series("s", ["b", None], kind) for kind in (pl.Categorical, pl.Enum(["c", "b"]))),
    pl.Series([[1, 2]], dtype=pl.Array(pl.UInt8, 2)),
    pl.Series([2**100], dtype=pl.Int128),
]
ARROW_ARRAYS = [
    *(pa.array(COLUMNS["text"], kind) for kind in (pa.large_string(), pa.string_view())),
    *(
        pa.array(COLUMNS["list"], kind(pa.int8()))
        for kind in (pa.large_list, pa.list_view, pa.large_list_view)
    ),
    pa.array(COLUMNS["text"]).dictionary_encode(),
    pa.array([["a"], ["b", "a"]], pa.list_(pa.dictionary(pa.int8(), pa.string()))),
    pa.chunked_array([pa.array([each]).dictionary_encode() for each in "ab"]),
    pa.array([[1, 2], None], pa.list_(pa.int8(), 2)),
    pa.array([], pa.string()),
    pa.RunEndEncodedArray.from_arrays([2, 3], ["a", None])[1:],
    pa.UnionArray.from_sparse(pa.array([0, 1], "int8"), [pa.array([1, 2]), pa.array(["a", "b"])]),
    pa.UnionArray.from_dense(
        pa.array([1, 0], "int8"), pa.array([0, 0], "int32"), [pa.array([1]), pa.array(["a"])]
    ),
]
ARROW = [
    *(pa.table(COLUMNS, metadata={"k": "v"}), pa.table(COLUMNS)[1:], pa.table(COLUMNS)[:0], pa.table(TIMES)),
    *(pa.record_batch(COLUMNS), pa.record_batch(COLUMNS)[:0], pa.table({})),
    pa.array([[("k", 1)]], pa.map_(pa.string(), pa.int8())),
    pa.array([(1, 2, 3)], pa.month_day_nano_interval()),
    pa.array([UUID(int=1).bytes], pa.uuid()),
    *ARROW_ARRAYS,
]
ALL = [*BUILTIN, *NUMPY, *PANDAS, *POLARS, *ARROW]


def assert_same(got, sent):
    assert type(got) is type(sent)
    if isinstance(sent, np.ndarray):
        assert (got.dtype, got.shape, got.flags.writeable) == (sent.dtype, sent.shape, True)
        assert repr(got) == repr(sent) and repr(got.tolist()) == repr(sent.tolist())
    elif isinstance(sent, pd.DataFrame | pd.Series):
        check = pd.testing.assert_frame_equal if sent.ndim == 2 else pd.testing.assert_series_equal
        check(got, sent, check_exact=True, check_index_type=True)
        assert got.attrs == sent.attrs
    elif isinstance(sent, pd.Index):
        pd.testing.assert_index_equal(got, sent, exact=True)
    elif isinstance(sent, pl.DataFrame | pl.Series):
        assert got.equals(sent) and repr(got) == repr(sent)
    elif isinstance(sent, pa.Table):
        assert got.equals(sent, check_metadata=True)
    elif isinstance(sent, set):
        assert sorted(map(repr, got)) == sorted(map(repr, sent))
    else:
        assert got == sent if hasattr(sent, "equals") else repr(got) == repr(sent)
