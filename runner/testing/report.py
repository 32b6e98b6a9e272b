"""What a crash test found, and how it is worded."""

from __future__ import annotations

import difflib
import itertools
from dataclasses import dataclass, field
from pprint import pformat
from typing import Any

from runner.model import values
from runner.testing.files import Files

_DIFF_LINES = 10
_SHOWN = 5


@dataclass
class TrialResult:
    status: str
    result: Any
    error: str | None
    observation: Any
    undone: str  # a count of the jobs that it pushed and that did not succeed, so no observation shows them

    def __str__(self) -> str:
        return f"{self.status}: {self.error}" if self.error else self.status

    def changes(self, other: TrialResult, mine: str, theirs: str) -> list[str]:
        """Lines that show how the other differs. None if it does not."""
        if self.status != other.status:
            return _contrast(str(self), str(other), mine, theirs)
        lines = []
        if values.digest(values.pack(self.result)) != values.digest(values.pack(other.result)):
            lines += _contrast(f"returned {self.result!r}", f"returned {other.result!r}", mine, theirs)
        if self.undone != other.undone:
            lines += _contrast(f"left {self.undone}", f"left {other.undone}", mine, theirs)
        if isinstance(self.observation, Files) and isinstance(other.observation, Files):
            for name in sorted({*self.observation, *other.observation}):
                first, second = (
                    each.get(name, "(no such file)") for each in (self.observation, other.observation)
                )
                if first != second:
                    lines += [f"    {name}", *_contrast(first, second, mine, theirs)]
        elif not _same(self.observation, other.observation):
            first, second = (
                each if isinstance(each, str) else pformat(each)
                for each in (self.observation, other.observation)
            )
            lines += _contrast(first, second, mine, theirs)
        return lines[: 3 * _DIFF_LINES]


@dataclass
class Failure:
    at: str  # such as "load.py:22"; `at=` takes it
    point: str
    changes: list[str]


@dataclass
class CrashReport:
    clean: TrialResult = field(repr=False)
    tried: int = 0
    sampled_out: int = 0  # passes of loops that were not tried
    not_reached: int = 0  # points that the clean run passed but their trial did not
    failures: list[Failure] = field(default_factory=list)
    problem: str | None = None  # why no kill was tried

    @property
    def passed(self) -> bool:
        return self.tried > 0 and not self.failures

    def __str__(self) -> str:
        if self.problem:
            return self.problem
        lines = [f"{len(self.failures)} of {self.tried} kill points change the outcome"]
        groups = [
            list(group) for _, group in itertools.groupby(self.failures, lambda failure: failure.changes)
        ]
        for first, *alike in groups[:_SHOWN]:
            lines += [first.point, *first.changes]
            if alike:
                lines.append(f"    and likewise at {_places(alike)}")
        if rest := [failure for group in groups[_SHOWN:] for failure in group]:
            lines.append(f"and otherwise at {_places(rest)}")
        unreached = f", {self.not_reached:,} not reached again" if self.not_reached else ""
        return "\n".join(
            [*lines, f"{self.tried:,} kill points tried, {self.sampled_out:,} sampled out{unreached}"]
        )


class CrashTestFailed(AssertionError):
    def __init__(self, report: CrashReport) -> None:
        super().__init__(report)
        self.report = report


def _places(failures: list[Failure]) -> str:
    return ", ".join(dict.fromkeys(failure.at for failure in failures))


def _same(first: Any, second: Any) -> bool:
    if hasattr(first, "equals"):  # a DataFrame
        return bool(first.equals(second))
    if hasattr(first, "tolist") and hasattr(second, "tolist"):
        first, second = first.tolist(), second.tolist()
    return bool(first == second) or (
        isinstance(first, float | list | dict | tuple) and repr(first) == repr(second)
    )  # NaN


def _contrast(first: str, second: str, mine: str, theirs: str) -> list[str]:
    if "\n" not in first.strip() + second.strip():
        width = max(len(mine), len(theirs)) + 2
        return [
            f"    {f'{label}:':<{width}}{text.strip()[:200] or '(empty)'}"
            for label, text in ((mine, first), (theirs, second))
        ]
    ours, others = first.splitlines(), second.splitlines()
    # From the first difference on, since a diff of two long files takes quadratic time.
    start = next(
        (n for n, pair in enumerate(zip(ours, others, strict=False)) if pair[0] != pair[1]),
        min(len(ours), len(others)),
    )
    diff = list(
        difflib.unified_diff(ours[start : start + 200], others[start : start + 200], n=0, lineterm="")
    )[2:]
    changed = [f"    {line[:200]}" for line in diff if not line.startswith("@@")]
    heading = (
        f"    - {mine} ({len(ours):,} lines), + {theirs} ({len(others):,} lines), from line {start + 1:,}:"
    )
    more = ["    ..."] if len(changed) > _DIFF_LINES else []
    return [heading, *changed[:_DIFF_LINES], *more]
