"""The options that several commands share."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable
from datetime import datetime
from typing import Any, TypeVar

import click

import runner

F = TypeVar("F", bound=Callable[..., Any])


class _Checked(click.ParamType):  # type: ignore[type-arg]  # generic only in the newest click
    """Passes the text on as it is, once the library has accepted it under the option's own name."""

    def __init__(self, name: str, check: Callable[[str, str], object]) -> None:
        self.name, self._check = name, check

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        what = param.opts[0] if param else self.name
        if self is DELAY and re.match(r"\d{4}-\d\d-", value):
            return datetime.fromisoformat(value)
        self._check(value, what)
        return value


DURATION = _Checked("duration", lambda text, what: runner.duration_ms(text, what))
DELAY = _Checked("when", lambda text, what: runner.duration_ms(text, what))
SIZE = _Checked("size", lambda text, what: runner.size_bytes(text, what))


def stack(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def apply(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def _hide_password(ctx: click.Context, param: click.Parameter, value: str | None) -> str | None:
    """Any user can read a process's arguments, so this one starts again with the URL in its environment."""
    if value and re.match(r"postgres(ql)?://([^/@]*:.*@|.*password=)", value):
        arguments = list(sys.orig_argv)
        if f"--db={value}" in arguments:
            arguments.remove(f"--db={value}")
        else:
            at = arguments.index(value)
            del arguments[at - 1 : at + 1]
        os.execve(sys.executable, arguments, {**os.environ, "RUNNER_DB": value})
    return value


db = click.option(
    "--db",
    metavar="STORE",
    is_eager=True,
    callback=_hide_password,
    help="A SQLite file or a postgresql:// URL.  [default: $RUNNER_DB, else .runner/jobs.db]",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
reporting = stack(db, as_json)

_TYPES: dict[str, Any] = {
    "name": str,
    "key": str,
    "integer": int,
    "count": int,
    "duration": DURATION,
    "retry": DURATION,
    "size": SIZE,
    "moment": DELAY,
}


def job_option(name: str) -> Callable[[F], F]:
    option = next(each for each in runner.JOB_OPTIONS if each.name == name)
    return click.option(
        option.flag,
        name,
        type=_TYPES[option.kind],
        metavar="N" if option.kind == "count" else None,
        default=option.default,
        show_default=bool(option.default),
        help=option.help,
    )


def job_option_names(call: str) -> list[str]:
    return [option.name for option in runner.JOB_OPTIONS if call in option.calls]


def job_options(call: str) -> Callable[[F], F]:
    """The flags of all the job options that this call of the API takes."""
    return stack(*map(job_option, job_option_names(call)))


lanes = stack(
    *(click.option(f"--{name}", help=f"Only jobs of this {name}.") for name in ("batch", "task", "queue"))
)
filters = stack(
    lanes,
    click.option("--status", help="pending, running, waiting, done, error, dead or cancelled."),
    click.option("--reason", help="Why they last failed: exception, timeout, crash, memory and so on."),
)
pooling = stack(
    click.option("--size", type=int, metavar="N", help="Jobs at a time.  [default: the usable CPUs]"),
    click.option("--reuse", type=int, default=1, metavar="N", help="Jobs for each process; 0 is no limit."),
    click.option(
        "--start",
        type=click.Choice(["fork", "reimport", "spawn"]),
        help="[default: the fastest that is safe]",
    ),
)
serving = stack(
    click.option(
        "--lease",
        type=DURATION,
        default="30s",
        show_default=True,
        help="How long a silent worker keeps a job.",
    ),
    click.option(
        "--grace", type=DURATION, default="25s", show_default=True, help="How long a stop waits for jobs."
    ),
)


def existing(db: str | None) -> runner.Jobs:
    """A handle with no thread, on a store that must already exist."""
    return runner.Jobs.open(db, service=False, create=False)


def json_argument(text: str | None, what: str = "the input") -> Any:
    if text is None:
        return None
    try:
        value = runner.parse_json(sys.stdin.buffer.read() if text == "-" else text, what)  # type: ignore[arg-type]
    except runner.InvalidValue as error:
        hint = f"""; a string needs its quotes: '"{text}"'""" if re.fullmatch(r"[\w./ -]{2,60}", text) else ""
        raise click.UsageError(f"{error}{hint}") from None
    runner.check_value(value, what)
    return value
