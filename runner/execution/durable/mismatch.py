"""The message for a call that replay cannot tell from a stored one."""

from __future__ import annotations

from typing import TYPE_CHECKING

from runner.model import values
from runner.model.cpython import stable_hash

if TYPE_CHECKING:
    from runner.execution.durable.stored import Invocation
    from runner.model.rows import StepRow

_RETRY = "After `runner retry {job}`, unmatched calls run as new; with --redo, the job starts afresh."


def summary(invocation: Invocation) -> str:
    """What is stored to describe a call. It holds no argument's value, since that may be a secret."""
    parts = invocation.arguments.parts if invocation.arguments else {}
    marks = {label: stable_hash(text.encode())[:3] for label, text in parts.items()}
    return values.encode({"site": invocation.site, "parts": marks})


def explain(invocation: Invocation, stored: StepRow, job_id: int) -> str:
    new, old = values.decode(summary(invocation)), values.decode(stored["shown"]) or {"site": "", "parts": {}}
    this = f"{invocation.kind} {invocation.name!r}{_at(new['site'])}"
    that = f"{stored['kind']} {stored['name']!r} number {stored['occurrence'] + 1}{_at(old['site'])}"
    if stored["name"] != invocation.name:
        problem = f"{this} is new since the task's code changed, and the stored {that} has not come up"
        advice = "If it was renamed or moved, put it back as it was"
    elif stored["kind"] != invocation.kind:
        problem = f"{this} has the name of the stored {that}"
        advice = "Put it back as it was"
    else:
        labels = [
            each
            for each in {**old["parts"], **new["parts"]}
            if old["parts"].get(each) != new["parts"].get(each)
        ]
        what = "inputs" if invocation.kind == "map" else "arguments"
        differences = f" (it differs in: {', '.join(labels)})" if labels else ""
        problem = f"{this} has other {what} than the stored {that}, which has not come up{differences}"
        advice = (
            f"If a loop's order varies, as over a set, use sorted(...). If the {what} rightly vary, compute "
            f"them in an earlier step, or name the call with a tuple such as ({invocation.own_name!r}, n)"
        )
    return f"{problem}. It was not run, since it may repeat that call. {advice}. {_RETRY.format(job=job_id)}"


def _at(site: str) -> str:
    return f" at {site}" if site else ""
