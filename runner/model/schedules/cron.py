"""The grammar of cron rules. croniter's own parser differs from cron's, so it gets plain lists."""

from __future__ import annotations

import re
from typing import NamedTuple

from runner.model.units import shown

_ALIASES = {
    "@HOURLY": "0 * * * *",
    "@DAILY": "0 0 * * *",
    "@MIDNIGHT": "0 0 * * *",
    "@WEEKLY": "0 0 * * 0",
    "@MONTHLY": "0 0 1 * *",
    "@YEARLY": "0 0 1 1 *",
    "@ANNUALLY": "0 0 1 1 *",
}
_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_WEEKDAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_FIELDS = (
    ("minute", 0, 59, ()),
    ("hour", 0, 23, ()),
    ("day", 1, 31, ()),
    ("month", 1, 12, _MONTHS),
    ("weekday", 0, 7, _WEEKDAYS),
)
_LONGEST_MONTHS = (31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)


class CronRule(NamedTuple):
    text: str
    alternatives: list[str]  # for croniter; the rule fires when any does
    follows_clock: bool


def parse(expression: str) -> CronRule:
    if not isinstance(expression, str):
        raise ValueError(f"a cron rule must be a string, not {shown(expression)}")
    try:
        return _parse(expression.upper().strip())
    except ValueError as error:
        raise ValueError(f"bad cron rule {shown(expression)}: {error}") from None


def _parse(text: str) -> CronRule:
    if len(text) > 1000:
        raise ValueError("it is past the limit of 1,000 characters")
    if text.startswith("@") and text not in _ALIASES:
        raise ValueError(f"the aliases are {', '.join(_ALIASES).lower()}")
    fields = _ALIASES.get(text, text).split()
    if len(fields) != 5:
        raise ValueError(f"it needs five fields (minute hour day month weekday), not {len(fields)}")
    numbers = [
        {number for item in field.split(",") for number in _expand(item, *limits)}
        for field, limits in zip(fields, _FIELDS, strict=True)
    ]
    numbers[4] = {weekday % 7 for weekday in numbers[4]}
    minute, hour, day, month, weekday = (",".join(map(str, sorted(each))) for each in numbers)
    alternatives = []
    day_comes = min(numbers[2]) <= max(_LONGEST_MONTHS[each - 1] for each in numbers[3])
    if day_comes and (fields[2] != "*" or fields[4] == "*"):
        alternatives.append(f"{minute} {hour} {day} {month} *")
    if fields[4] != "*":
        alternatives.append(f"{minute} {hour} * {month} {weekday}")
    if not alternatives:
        raise ValueError("that date never comes")
    return CronRule(" ".join(fields), alternatives, fields[0][0] == "*" or fields[1][0] == "*")


def _expand(item: str, field: str, low: int, high: int, names: tuple[str, ...]) -> range:
    def number(word: str) -> int:
        if word in names:
            return names.index(word) + low
        if not (word.isdigit() and low <= int(word) <= high):
            spelled = f" or {names[0]} to {names[-1]}" if names else ""
            raise ValueError(f"the {field} must be {low} to {high}{spelled}, not {word}")
        return int(word)

    match = re.fullmatch(r"(?:\*|(\w+)(?:-(\w+))?)(?:/(\d+))?", item, re.ASCII)
    if not match:
        raise ValueError(f"the {field} takes *, numbers, lists, ranges and steps, not {item!r}")
    start, end, step = match.groups()
    first = low if start is None else number(start)
    last = number(end) if end else high if start is None or step else first
    if end == "SUN" and first > 0:
        last = 7
    if last < first:
        raise ValueError(f"the {field} range {item} is reversed")
    if step and int(step) == 0:
        raise ValueError(f"the {field} has a step of zero")
    if step and start is None and int(step) > high - low + (field != "weekday"):
        raise ValueError(
            f"the step in {item} is wider than the {field} field; use `every` for such intervals"
        )
    return range(first, last + 1, int(step or 1))
