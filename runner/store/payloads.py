"""A value is text or bytes, and PostgreSQL needs a column for each."""

from typing import Any

from runner.model.values import Encoded


def columns(value: Encoded | None, text_column: str) -> dict[str, Any]:
    return {text_column: "", "data": value} if isinstance(value, bytes) else {text_column: value}


def rejoined(row: Any, text_column: str) -> Any:
    """The row, with its value under the name of the text column."""
    if (data := row.pop("data", None)) is not None:
        row[text_column] = data
    return row
