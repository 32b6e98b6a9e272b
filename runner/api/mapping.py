"""`Jobs.map`: pin the batch, deal with stale results, then add the inputs that it lacks."""

from __future__ import annotations

import marshal
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from typing import Any

from runner.api import staleness
from runner.api.batch import Batch
from runner.api.ids import Ids
from runner.api.matching import Unmatched
from runner.api.own_code import OwnCode
from runner.model import states, units, values
from runner.model.errors import Conflict
from runner.model.rows import JobRow, NewJob
from runner.model.tasks import AnyTask
from runner.model.values import Encoded
from runner.service import upkeep
from runner.service.backends.base import Backend
from runner.store.queries import batches
from runner.store.transitions import pins, pushing

# One transaction's worth: about 15 ms of the write lock.
_CHUNK, _CHUNK_BYTES = 5000, 4 << 20


class Mapping:
    """One call of `map`."""

    def __init__(
        self, backend: Backend, own: OwnCode, task: str | AnyTask, job: NewJob, name: str | None
    ) -> None:
        self._backend, self._store, self._own, self._task = backend, backend.store, own, task
        self._is_unnamed = name is None
        self._name = (
            f"{job['task'][:200]}-{os.urandom(5).hex()}" if name is None else units.name(name, "batch name")
        )
        self._job: NewJob = {**job, "batch": self._name}
        self._pins = own.pins_for(task, job["queue"], self._name)
        self._pinned_at = 0.0
        self._own_codes = {self._pins.code} if self._pins else set()

    def run(self, inputs: Iterable[Any], stale: str | None) -> Batch:
        if stale is not None:
            units.choice(stale, "stale", ("keep", "redo"))
        ids, exists = Ids(), self._exists()
        batch = Batch(self._backend, self._name, self._job["task"], ids, self if self._pins else None)
        self._pin()
        try:
            with ExitStack() as stack:
                chunks = _chunks(inputs)
                if exists:
                    chunks = self._resolve_stale(chunks, stale, stack)
                if self._pins:
                    self._pins.begin()
                self._add(batch, ids, chunks)
        except BaseException as error:
            if batch.added:
                error.add_note(
                    f"{batch.added:,} jobs were added to batch {self._name!r} first; "
                    "map into it again to resume."
                )
            elif self._pins and isinstance(error, Conflict):
                self._pins.unpin()
            raise
        if not (exists or batch.added):
            self._store.run(pushing.extend_batch, self._job, [], 0)
        return batch

    def pin_again(self) -> None:
        """To the task as it is now, which may have been mended."""
        self._pins = self._own.pins_for(self._job["task"], self._job["queue"], self._name)
        if self._pins:
            self._own_codes.add(self._pins.code)
            self._pin()

    def check(self, jobs: list[JobRow]) -> None:
        """A pin can be lost, as when its worker is cut off for longer than a lease."""
        for job in jobs:
            code = job["code"]
            if job["state"] != states.DONE or code is None or self._own_codes & {code, job["kept_for"]}:
                continue
            if not self._own.may_have_run(self._job["task"], self._job["queue"], self._name, code):
                raise Conflict(
                    f"job {job['id']} was run by other code than this program's; "
                    f'to run such jobs again, map with batch={self._name!r} and stale="redo"'
                )
            self._own_codes.add(code)

    def _exists(self) -> bool:
        found = None if self._is_unnamed else self._store.run(batches.find, self._name)
        if found and found["pruning"]:
            sum(upkeep.prune_batch(self._store, self._name, 0))  # a prune that was cut short
            return False
        if found:
            pushing.check_task(found, self._job)
        return bool(found)

    def _pin(self) -> None:
        if self._pins:
            self._pinned_at = time.monotonic()
            self._pins.pin(unnamed=self._is_unnamed)

    def _resolve_stale(
        self, chunks: Iterator[list[Encoded]], answer: str | None, stack: ExitStack
    ) -> Iterator[list[Encoded]]:
        """Only this call's inputs count. To learn which those are it reads them all, so it returns a copy."""
        store, own = self._store, self._pins
        code = own.code if own else staleness.current_code(store, self._task, self._job["queue"])
        if not (in_batch := staleness.find(store, self._name, code, own.cwd if own else None)):
            return chunks
        import tempfile  # slow to import

        copy, count, wanted = stack.enter_context(tempfile.TemporaryFile()), 0, {}  # noqa: SIM115
        with closing(Unmatched(store, self._name)) as unmatched:
            for chunk in chunks:
                marshal.dump(chunk, copy)
                count += 1
                wanted.update({each: in_batch[each] for each in unmatched.match(chunk) if each in in_batch})
        staleness.resolve(store, self._name, wanted, answer)
        copy.seek(0)
        return (marshal.load(copy) for _ in range(count))

    def _add(self, batch: Batch, ids: Ids, chunks: Iterator[list[Encoded]]) -> None:
        with closing(Unmatched(self._store, self._name)) as unmatched:
            for texts in chunks:
                if time.monotonic() > self._pinned_at + pins.FRESH_MS / 2000:  # the inputs come slowly
                    self._pin()
                found = unmatched.match(texts)
                while missing := [text for text, each in zip(texts, found, strict=True) if each is None]:
                    filling: Iterator[int | None]
                    if new := self._store.run(pushing.extend_batch, self._job, missing, unmatched.last_id):
                        batch.added, unmatched.last_id, filling = batch.added + len(new), new[-1], iter(new)
                    else:  # another process is mapping into this batch too
                        unmatched.exhausted = False
                        filling = iter(unmatched.match(missing))
                    found = [each or next(filling) for each in found]
                ids.extend(found)  # type: ignore[arg-type]


def _chunks(inputs: Iterable[Any]) -> Iterator[list[Encoded]]:
    chunk: list[Encoded] = []
    size = count = 0
    for each in inputs:
        try:
            text = values.pack(each, "input")
        except ValueError as error:
            raise type(error)(f"item {count + len(chunk) + 1:,}: {error}") from None
        chunk.append(text)
        size += len(text)
        if len(chunk) == _CHUNK or size > _CHUNK_BYTES:
            yield chunk
            chunk, size, count = [], 0, count + len(chunk)
    if chunk:
        yield chunk
