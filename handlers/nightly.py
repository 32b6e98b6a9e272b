"""Totals the sizes of the files under a folder, each night at 03:00 in Paris.

runner workers --entry handlers/nightly.py
runner schedules --next 3
"""

from datetime import UTC, datetime
from pathlib import Path

from runner import Context, Cron, task


@task(cron=[Cron("0 3 * * *", timezone="Europe/Paris", input="out", catchup="one")])
def disk_report(folder: str, ctx: Context) -> Path:
    # Named after the occurrence and not the clock, so that a retry writes the same file.
    report = Path("reports", f"{ctx.scheduled_for or datetime.now(UTC):%Y-%m-%d}.txt")
    sizes = [path.stat().st_size for path in Path(folder).rglob("*") if path.is_file()]
    with ctx.atomic_path(report) as draft:
        draft.write_text(f"{len(sizes)} files, {sum(sizes)} bytes\n")
    return report
