"""Durations, instants, sizes, counts and names: what callers may pass, and how messages print it."""

from __future__ import annotations

import re
import sys
from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict, TypeGuard

if TYPE_CHECKING:
    from datetime import datetime, timedelta

Duration: TypeAlias = "str | timedelta"
Milliseconds: TypeAlias = "int | str | timedelta"
Size: TypeAlias = "int | str"

MAX_NAME = 255
MAX_KEY = 1000
MAX_COUNT = 2**31 - 1
_DURATIONS = {"d": 86_400_000, "h": 3_600_000, "m": 60_000, "s": 1000, "ms": 1}
_SIZES = {"TB": 1 << 40, "GB": 1 << 30, "MB": 1 << 20, "KB": 1 << 10, "B": 1}
_MAX_DURATION = 36_500 * _DURATIONS["d"]
_MAX_SIZE = 1 << 60
_QUANTITY = r"\s*(-?(?:[0-9]{1,30}\.?[0-9]{0,30}|\.[0-9]{1,30}))\s*([A-Za-z]*)\s*"


class Moment(TypedDict):
    """A duration or an instant. The store's clock turns a duration into an instant."""

    ms: int
    is_instant: bool


def shown(value: Any) -> str:
    """A repr that is short enough for a message."""
    text = repr(value[:80] if isinstance(value, str) else value)
    return text if len(text) <= 60 else text[:57] + "..."


def _is_int(value: Any) -> bool:
    return hasattr(type(value), "__index__") and not isinstance(value, bool)


def _is_a(value: Any, name: str) -> bool:
    # Whoever made such a value has imported datetime. Jobs that never do should not pay for it.
    return isinstance(value, getattr(sys.modules.get("datetime"), name, ()))


def is_instant(value: Any) -> TypeGuard[datetime]:
    return _is_a(value, "datetime")


def duration_ms(value: Any, what: str = "duration", *, bare: bool = False, positive: bool = False) -> int:
    """`bare` admits an int of milliseconds."""
    match = re.fullmatch(_QUANTITY, value) if isinstance(value, str) else None
    if _is_a(value, "timedelta"):
        ms = value.total_seconds() * 1000
    elif bare and _is_int(value):
        ms = int(value)
    elif match and match[2] in _DURATIONS:
        ms = float(match[1]) * _DURATIONS[match[2]]
    elif _is_int(value) or isinstance(value, float) or (match and not match[2]):
        number = str(value).strip()
        raise ValueError(f"{what} needs a unit: write '{number}s' or '{number}ms', not {shown(value)}")
    else:
        raise ValueError(f"{what} must be a duration such as 250ms, 5s, 1.5m, 2h or 7d, not {shown(value)}")
    if ms < 0 or (positive and ms == 0):
        raise ValueError(f"{what} must be {'positive' if positive else 'zero or more'}, not {shown(value)}")
    if ms > _MAX_DURATION:
        raise ValueError(f"{what} is past the limit of {format_duration(_MAX_DURATION)}")
    return max(round(ms), int(ms > 0))


def instant_ms(value: Any, what: str = "instant") -> int:
    if not is_instant(value):
        raise ValueError(f"{what} must be a datetime, not {shown(value)}")
    if value.utcoffset() is None:
        raise ValueError(f"{what} is a naive datetime; give it a time zone, such as tzinfo=timezone.utc")
    return int(round(value.timestamp() * 1000, 3) // 1)


def moment(value: Any, what: str, *, bare: bool = False) -> Moment:
    if is_instant(value):
        return {"ms": instant_ms(value, what), "is_instant": True}
    return {"ms": duration_ms(value, what, bare=bare), "is_instant": False}


def epoch_ms(moment: Moment, now: int) -> int:
    return moment["ms"] if moment["is_instant"] else now + moment["ms"]


def size_bytes(value: Any, what: str = "size", *, bare: bool = True) -> int:
    match = re.fullmatch(_QUANTITY, value) if isinstance(value, str) else None
    unit = match[2].upper().replace("IB", "B") if match else None
    if bare and _is_int(value):
        size = int(value)
    elif match and unit in _SIZES:
        size = int(float(match[1]) * _SIZES[unit])
    elif match and not unit:
        raise ValueError(f"{what} needs a unit: write '{match[1]}MB' or '{match[1]}GB', not {shown(value)}")
    else:
        raise ValueError(f"{what} must be a size such as 512MB or 2GB, not {shown(value)}")
    if not 0 < size <= _MAX_SIZE:
        raise ValueError(f"{what} must be positive and under {format_size(_MAX_SIZE)}, not {shown(value)}")
    return size


def count(value: Any, what: str, least: int = 1) -> int:
    if not _is_int(value):
        raise ValueError(f"{what} must be a whole number, not {shown(value)}")
    if value < least:
        raise ValueError(f"{what} must be {'positive' if least == 1 else f'at least {least}'}, not {value}")
    if value > MAX_COUNT:
        raise ValueError(f"{what} is past the limit of {MAX_COUNT:,}")
    return int(value)


def text(value: Any, what: str, limit: int) -> str:
    if not isinstance(value, str):
        raise ValueError(f"{what} must be a string, not {shown(value)}")
    if len(value) > limit:
        raise ValueError(f"{what} has {len(value):,} characters; the limit is {limit:,}")
    if not value.strip():
        raise ValueError(f"{what} must not be blank")
    return str.__str__(value)


def name(value: Any, what: str) -> str:
    checked = text(value, what, MAX_NAME)
    if not checked.isprintable() and re.search("[\0\ud800-\udfff]", checked):
        raise ValueError(f"{what} must not hold a NUL or a lone surrogate: {shown(checked)}")
    return checked


def choice(value: Any, what: str, options: tuple[str, ...]) -> str:
    if value not in options:
        raise ValueError(f"{what} must be one of {', '.join(options)}, not {shown(value)}")
    return options[options.index(value)]


def exact_duration(ms: int) -> str:
    return next(f"{ms // size}{unit}" for unit, size in _DURATIONS.items() if ms % size == 0)


def format_duration(ms: float) -> str:
    """Such as "250ms" or "1.5m"."""
    return _format(ms, _DURATIONS)


def format_relative(ms: int, now: int) -> str:
    """Such as "3s ago" or "in 1.5m"."""
    gap = abs(ms - now) // 1000 * 1000
    return "now" if not gap else f"{format_duration(gap)} ago" if ms < now else f"in {format_duration(gap)}"


def format_size(size: float) -> str:
    """Such as "512MB"."""
    return _format(size, _SIZES)


def _format(amount: float, units: dict[str, int]) -> str:
    unit = next((unit for unit, size in units.items() if amount >= size), next(reversed(units)))
    return f"{amount / units[unit]:.1f}".removesuffix(".0") + unit
