"""polars and Arrow tables, as Arrow IPC streams. Neither library needs the other."""

import io
from typing import Any

from runner.model.rich.scalars import loaded
from runner.model.rich.tree import Node, Refusal, Writer

_ARROW = ("Table", "RecordBatch", "ChunkedArray", "Array")


def write(value: Any, out: Writer) -> Node | None:
    for name in ("DataFrame", "Series"):
        if type(value) is loaded("polars", name):
            stream = _polars_stream(value.to_frame() if name == "Series" else value, out)
            return {"$": "polars", "class": name, "stream": out.blob(stream)}
    for name in _ARROW:
        if isinstance(value, loaded("pyarrow", name)):
            return {"$": "arrow", "class": name, "stream": out.blob(_arrow_stream(value, name, out))}
    return None


def _polars_stream(frame: Any, out: Writer) -> memoryview:
    import polars

    out.reserve(frame.height // 8)
    for name, dtype in frame.schema.items():
        if dtype == polars.Object:  # it would be written as addresses
            raise Refusal(f"has a column {name!r} of dtype Object, which cannot be stored")
    # The oldest layout copies only the strings in use. The newest takes all that a slice was cut from.
    frame.rechunk().write_ipc_stream(stream := io.BytesIO(), compat_level=polars.CompatLevel.oldest())
    return stream.getbuffer()


def _arrow_stream(value: Any, name: str, out: Writer) -> Any:
    import pyarrow

    out.reserve(len(value) // 8)
    table = pyarrow.table([value], [""]) if name.endswith("Array") else value
    try:
        with pyarrow.ipc.new_stream(stream := pyarrow.BufferOutputStream(), table.schema) as writer:
            writer.write(table)
    except pyarrow.ArrowException as error:
        raise Refusal(f"is an Arrow {name} that cannot be stored: {error}") from None
    return stream.getvalue()


def read(node: Node) -> Any:
    stream, name = bytes(node["stream"]), node["class"]  # the copy is aligned
    if node["$"] == "polars":
        import polars

        frame = polars.read_ipc_stream(stream)
        return frame.to_series() if name == "Series" else frame
    import pyarrow

    reader = pyarrow.ipc.open_stream(stream)
    if name == "RecordBatch":
        return reader.read_next_batch()
    table = reader.read_all()
    if name == "Table":
        return table
    column = table.column(0)
    if name == "ChunkedArray":
        return column
    return column.chunk(0) if column.num_chunks else pyarrow.nulls(0, column.type)
