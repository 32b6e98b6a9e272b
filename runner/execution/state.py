"""The state of one attempt. Its `ctx`, its journal and `run_attempt` all go through this."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn, Protocol

from runner.execution import atomic
from runner.execution.draft_folders import DraftFolders
from runner.model import cpython, units, values
from runner.model.errors import StopAttempt
from runner.model.records import JobFailed, JobRecord, job_record

if TYPE_CHECKING:
    from pathlib import Path

    from runner.model.catalog import Catalog
    from runner.model.outcomes import Outcome
    from runner.model.rows import JobRow
    from runner.model.tasks import AnyTask
    from runner.store.ops import Store

# Progress reports that may be sent in a burst, and in each second after it.
_PROGRESS_RATE = 20


class Runtime(Protocol):
    """What an attempt needs from wherever it runs."""

    store: Store  # fenced by the attempt's lease
    catalog: Catalog
    data: Any
    shares_loop: bool  # with its caller, who must not be blocked

    def open_client(self) -> Any:
        """Makes `ctx.jobs`."""

    def is_cancelled(self) -> bool: ...
    def report_progress(self, text: str) -> None: ...


class AttemptState:
    def __init__(self, task: AnyTask, row: JobRow, runtime: Runtime) -> None:
        self.task, self.row, self.runtime = task, row, runtime
        self.forced_outcome: Outcome | None = None  # stands whatever the handler does next
        self.thread_id = cpython.thread_id()  # of the handler
        self._unsent: tuple[float, float | None] | None = None
        self._allowance, self._sent_at = float(_PROGRESS_RATE), 0.0
        self._draft_mark = f"runner-{row['id']}-{row['created_at']:x}"
        earlier: list[str] = values.decode(row["folders"]) or []
        for folder in earlier:
            atomic.remove_leftovers(folder, self._draft_mark)
        self._folders = DraftFolders(row["id"], earlier)

    @cached_property
    def job(self) -> JobRecord:
        return job_record(self.row)

    @property
    def idempotency_key(self) -> str:
        """A job of format 1 has no nonce, so its key comes from what was fixed at its push."""
        row = self.row
        source = [row["nonce"]] if row["nonce"] is not None else [row["queue"], row["task"], row["input"]]
        return cpython.stable_hash(ascii([row["id"], row["created_at"], *source]).encode())

    def is_childs_failure(self, error: BaseException) -> bool:
        return isinstance(error, JobFailed) and error.job.parent_id == str(self.row["id"])

    def stop(self, outcome: Outcome) -> NoReturn:
        self.force(outcome)
        raise StopAttempt

    def force(self, outcome: Outcome) -> None:
        """The first outcome that is forced stands, whatever the handler catches or returns."""
        self.forced_outcome = self.forced_outcome or outcome

    def set_progress(self, done: float, total: float | None) -> None:
        self._unsent = (done, total)
        now = time.monotonic()
        allowance = self._allowance + (now - self._sent_at) * _PROGRESS_RATE
        if allowance >= 1:
            self._allowance, self._sent_at = min(allowance, _PROGRESS_RATE) - 1, now
            self.send_progress()

    def send_progress(self) -> None:
        if self._unsent:
            (done, total), self._unsent = self._unsent, None
            if not (hasattr(done, "__float__") and (total is None or hasattr(total, "__float__"))):
                raise ValueError(f"progress takes numbers, not {units.shown((done, total))}")
            self.runtime.report_progress(values.encode({"done": done, "total": total}, "progress"))

    @contextmanager
    def atomic_path(self, target: str) -> Iterator[Path]:
        noted = self._folders.using(os.path.dirname(target), self.runtime.store)
        with noted, atomic.replace(target, self._draft_mark) as draft:
            yield draft
