"""Binary numbers, times and columns as plain JSON values, with the standard library alone."""

import struct
from binascii import b2a_base64
from datetime import date
from typing import Any

_DIGITS = {"s": 0, "ms": 3, "us": 6, "ns": 9, "ps": 12, "fs": 15, "as": 18}
_SECONDS = {"W": 604_800, "D": 86_400, "h": 3600, "m": 60}
_ERA = 146_097  # the days in 400 years, after which the calendar repeats
_EPOCH = date(1970, 1, 1).toordinal()
_CODES = {"i": " bh i   q", "u": " BH I   Q", "f": "  e f   d", "b": " ?"}  # by width


def numbers(data: memoryview, kind: str, width: int, count: int, order: str = "<") -> list[Any]:
    """`kind` is numpy's letter: i, u, f or b."""
    if width > 8:
        return [int.from_bytes(each, "little", signed=kind == "i") for each in pieces(data, width, count)]
    return list(struct.unpack_from(f"{order}{count}{_CODES[kind][width]}", data))


def pieces(data: memoryview, width: int, count: int) -> list[bytes]:
    return [bytes(data[n * width : (n + 1) * width]) for n in range(count)]


def base64(data: bytes | memoryview) -> str:
    return b2a_base64(data, newline=False).decode()


def instant(count: int, unit: str) -> str:
    """ISO 8601 for a count of numpy's units since 1970, in any year."""
    if unit in ("Y", "M"):
        return f"{1970 + count:04}" if unit == "Y" else f"{1970 + count // 12:04}-{count % 12 + 1:02}"
    count, unit = _in_seconds(count, unit) if unit != "D" else (count, unit)
    days, rest = divmod(count, 1 if unit == "D" else 86_400 * 10 ** _DIGITS[unit])
    eras, ordinal = divmod(days + _EPOCH - 1, _ERA)
    day = date.fromordinal(ordinal + 1)
    text = f"{day.year + 400 * eras:04}-{day.month:02}-{day.day:02}"
    return text if unit == "D" else f"{text}T{time_of_day(rest, unit)}"


def time_of_day(count: int, unit: str) -> str:
    seconds, fraction = _split(count, unit)
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{fraction}"


def duration(count: int, unit: str) -> str:
    sign = "-" if count < 0 else ""
    if unit in ("Y", "M"):
        return f"{sign}P{abs(count)}{unit}"
    seconds, fraction = _split(*_in_seconds(abs(count), unit))
    return f"{sign}PT{seconds}{fraction}S"


def _in_seconds(count: int, unit: str) -> tuple[int, str]:
    return (count * _SECONDS[unit], "s") if unit in _SECONDS else (count, unit)


def _split(count: int, unit: str) -> tuple[int, str]:
    seconds, rest = divmod(count, 10 ** _DIGITS[unit])
    return seconds, f".{rest:0{_DIGITS[unit]}}".rstrip("0") if rest else ""


def rows(columns: list[tuple[str, list[Any]]], count: int) -> list[dict[str, Any]]:
    """An object for each row. A name that repeats gains ".1", ".2" and so on."""
    named: dict[str, list[Any]] = {}
    for name, cells in columns:
        unique, n = name, 0
        while unique in named:
            unique = f"{name}.{(n := n + 1)}"
        named[unique] = cells
    return [{name: cells[row] for name, cells in named.items()} for row in range(count)]
