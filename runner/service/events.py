"""The service's log."""

from __future__ import annotations

import logging
from typing import Any

from runner.model import outcomes, states, values
from runner.model.records import job_error
from runner.model.text import printable
from runner.model.units import format_duration
from runner.store.transitions.settling import Settled

logger = logging.getLogger("runner")


def say(level: int, event: str, message: str, **fields: Any) -> None:
    """The record's `event` and `fields` attributes are for structured logs."""
    if logger.isEnabledFor(level):
        if not message.isprintable():  # a handler may write it to a terminal, or as strict UTF-8
            message = printable(message, lines=True)
        # Not logger.log, whose search of the stack would cost as much as the rest of it.
        logger.handle(
            logger.makeRecord(
                "runner", level, "", 0, message, (), None, extra={"event": event, "fields": fields}
            )
        )


def label(settled: Settled) -> str:
    return settled.job["state"] if settled.failed_for_good else settled.outcome


def announce(settled: Settled, took_ms: float | None) -> None:
    job, kind = settled
    if kind != outcomes.FAILED and not logger.isEnabledFor(logging.INFO):
        return
    name = f"job {job['id']} ({job['task']})"
    fields = {"job": str(job["id"]), "task": job["task"], "queue": job["queue"], "attempt": job["attempts"]}
    if took_ms is not None:
        fields["run_ms"] = round(took_ms, 1)
    if kind == outcomes.FAILED and (error := job_error(job["error"])):
        (_, site), first_line = values.decode(job["error_site"]), str(error).partition("\n")[0][:300]
        wait = job["run_at"] - job["updated_at"] if job["state"] == states.RETRYING else 0
        retrying = f"retrying in {format_duration(wait)}" if wait else "retrying now"
        next_step = f"ended as {job['state']}" if settled.failed_for_good else retrying
        where = f" ({site})" if site else ""
        message = f"{name} failed attempt {job['attempts']}, {next_step}: {first_line}{where}"
        fields.update(reason=str(error.reason), error=printable(first_line))
        say(logging.WARNING, label(settled), message, **fields)
    elif kind == outcomes.DONE:
        say(logging.INFO, kind, f"{name} done in {format_duration(took_ms or 0)}", **fields)
    elif kind == outcomes.PARKED:
        say(logging.INFO, kind, f"{name} is waiting on {job['waiting_on']}", **fields)
    elif kind == outcomes.RELEASED:
        say(logging.INFO, kind, f"{name} was cut short and put back, with no attempt spent", **fields)
    else:
        say(logging.INFO, kind, f"{name} was cancelled; its outcome is dropped", **fields)
