"""Which results of a batch are stale: other code made them, or a file that their input names has changed."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterator
from typing import NamedTuple

from runner.execution import input_files
from runner.model import values
from runner.model.claim_filter import ClaimFilter
from runner.model.errors import Conflict
from runner.model.rows import JobRow
from runner.model.tasks import AnyTask, Task, name_of
from runner.store.ops import Store
from runner.store.queries import batches, overview
from runner.store.transitions import stale

_PAGE = 2000
_CHUNK = 500


class Stale(NamedTuple):
    has_other_code: bool
    changed_file: str | None
    kept_for: str | None  # the job's columns, should the result be kept
    files: str | None


def current_code(store: Store, task: str | AnyTask, queue: str) -> str | None:
    """For a caller that does not run the task: that of the live workers if they agree, else its own copy."""
    name = name_of(task)
    codes = {
        offer["sources"][name]["code"]
        for row in store.run(overview.workers)
        for offer in overview.offers(row)
        if name in offer.get("sources", {}) and ClaimFilter(*offer["offer"]).covers(queue, name, None)
    }
    if not codes and isinstance(task, Task) and task.__module__ != "__main__":
        from runner.execution.fingerprint.digests import fingerprint  # slow to import

        return fingerprint(task).code
    return codes.pop() if len(codes) == 1 else None


def find(store: Store, batch: str, code: str | None, cwd: str | None) -> dict[int, Stale]:
    """By job. `cwd` is where the jobs would run now, if that is known."""
    found = {}
    for job in _candidates(store, batch, code):
        has_other_code = (
            code is not None and job["code"] is not None and code not in (job["code"], job["kept_for"])
        )
        changed, files = _changed_file(job, cwd)
        if has_other_code or changed:
            found[job["id"]] = Stale(
                has_other_code, changed, code if has_other_code else job["kept_for"], files
            )
    return found


def resolve(store: Store, batch: str, found: dict[int, Stale], answer: str | None) -> None:
    if found and answer is None:
        raise Conflict(_message(batch, list(found.values())))
    ids = iter(sorted(found))
    while chunk := list(itertools.islice(ids, _CHUNK)):
        if answer == "redo":
            store.run(stale.redo, chunk)
        else:
            store.run(
                stale.keep, [{"id": n, "kept_for": found[n].kept_for, "files": found[n].files} for n in chunk]
            )


def _candidates(store: Store, batch: str, code: str | None) -> Iterator[JobRow]:
    after = 0
    while page := store.run(batches.maybe_stale, batch, code, after, _PAGE):
        yield from page
        after = page[-1]["id"]


def _changed_file(job: JobRow, cwd: str | None) -> tuple[str | None, str | None]:
    """A file that differs, if any does, and the text of all their present states."""
    then: input_files.FileStates | None = values.decode(job["files"])
    if then is None:
        return None, None
    now = input_files.now(then, cwd)
    is_out_of_sight = cwd is None and job["host"] != os.uname().nodename
    for name, state in now["files"].items():
        if state != then["files"][name] and not (state is None and is_out_of_sight):
            return name, values.encode(now)
    return None, job["files"]


def _message(batch: str, found: list[Stale]) -> str:
    files = [each.changed_file for each in found if each.changed_file]
    reasons = []
    if by_code := sum(each.has_other_code for each in found):
        reasons.append(f"the task's code has changed for {by_code:,}")
    if files:
        reasons.append(f"an input file has changed for {len(files):,}, such as {files[0]!r}")
    count = f"{len(found):,} results are" if len(found) > 1 else "1 result is"
    return (
        f"in batch {batch!r}, {count} stale: {', and '.join(reasons)}. Nothing was done. "
        "Pass --stale redo to run just those again, or --stale keep to accept them (in Python, stale=...)"
    )
