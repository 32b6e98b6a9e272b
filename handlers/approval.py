"""Drafts a refund, waits up to a week for a decision, and then pays. While it waits it holds no process.

runner push refund '{"order": 17, "amount": 25.0}'
runner workers --entry handlers/approval.py --until-done &
runner signal 1 decision '{"approved": true}'
"""

from dataclasses import dataclass
from pathlib import Path

from runner import Context, SignalTimeout, task


@dataclass
class Refund:
    order: int
    amount: float


@task(durable=True, schema=Refund)
def refund(request: Refund, ctx: Context) -> str:
    def record(stage: str) -> None:
        # A crash can repeat a step, so each writes a file of its own, whole.
        with ctx.atomic_path(Path("out", f"refund-{request.order}.{stage}")) as draft:
            draft.write_text(f"{request.amount:.2f}\n")

    ctx.step("draft", record, "drafted")
    try:
        decision = ctx.wait_for_signal("decision", timeout="7d")
    except SignalTimeout:
        return "expired"
    if not decision["approved"]:
        return "refused"
    ctx.step("pay", record, "paid")
    return "paid"
