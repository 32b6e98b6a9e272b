"""Replay: matching a durable handler's calls with those that the store remembers.

A call is known by its name, how often that name has come up, and the step that it is inside.
Without the last, a step that is skipped on replay would shift the count of the calls within it.

A step that raised is stored too, once the handler shows that it caught the error by going on.
Run again, it might succeed, and the calls after it would then be matched with the wrong values.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NoReturn

from runner.execution import caught
from runner.model import outcomes, submissions, units, values
from runner.model.errors import InvalidValue, Parked, SignalTimeout, StoreUnavailable
from runner.model.records import JobRecord, job_record
from runner.store.transitions import checkpoints

if TYPE_CHECKING:
    from runner.execution.context import BaseContext
    from runner.model.tasks import AnyTask
    from runner.store.tx import Row

_scope: ContextVar[tuple[Journal | None, str]] = ContextVar("scope", default=(None, ""))
_OUTAGE_PAUSE = 0.5
_LONGEST_SCOPE = 300


class Journal:
    def __init__(self, ctx: BaseContext) -> None:
        if not ctx._task.durable:
            raise RuntimeError(f"task {ctx._task.name} makes a durable call, so it needs @task(durable=True)")
        self._ctx, self._job = ctx, ctx._row["id"]
        self._counts: dict[str, int] = {}
        self._position = 0
        self._stored: dict[tuple[str, int], Row] | None = {} if ctx._row["runs"] == 1 else None
        self._raised: list[tuple[Row, str]] = []  # not yet stored

    def call(self, kind: str, name: str) -> Row:
        if self._ctx._verdict:
            raise Parked
        name = self._prefix() + units.name(name, f"{kind} name")
        occurrence = self._counts[name] = self._counts.get(name, -1) + 1
        self._position += 1
        return {
            "job": self._job,
            "name": name,
            "occurrence": occurrence,
            "kind": kind,
            "position": self._position,
        }

    def is_finished(self, call: Row) -> bool:
        """Raises again what a step raised before."""
        while self._raised:
            self._save(*self._raised.pop(0))
        if self._stored is None:
            self._stored = {
                (row["name"], row["occurrence"]): row for row in self._run(checkpoints.load, self._job)
            }
        row = self._stored.get((call["name"], call["occurrence"]))
        if row and (row["kind"], call["kind"]) == (checkpoints.RAISED, "step"):
            raise caught.rebuild(self.value(row))
        if row and row["kind"] != call["kind"]:
            self._diverge(f"{call['name']!r} was a {row['kind']} call and is now a {call['kind']} call")
        call["value"] = row and row["value"]
        return bool(row and row["finished_at"] is not None)

    def value(self, call: Row) -> Any:
        return values.decode(call["value"])

    @contextmanager
    def inside(self, call: Row) -> Iterator[None]:
        call["started"] = time.monotonic()
        prefix = f"{call['name']}#{call['occurrence']}/"
        if len(prefix) > _LONGEST_SCOPE:  # PostgreSQL cannot index a long name
            from hashlib import blake2b

            prefix = blake2b(prefix.encode(), digest_size=16).hexdigest() + "/"
        token = _scope.set((self, prefix))
        try:
            yield
        except Exception as error:
            if stored := caught.describe(error):
                stored["last_call"] = self._counts[call["name"]]
                self._raised.append(({**call, "kind": checkpoints.RAISED}, values.encode(stored)))
            raise
        finally:
            _scope.reset(token)

    def save(self, call: Row, value: Any) -> None:
        self._save(call, self._encode(value, f"the value of step {call['name']!r}"))

    def _save(self, call: Row, text: str) -> None:
        took_ms = int((time.monotonic() - call.pop("started")) * 1000)
        self._run(checkpoints.save_step, call, took_ms, text)
        call["value"] = text

    def sleep(self, call: Row, duration: Any) -> None:
        moment = units.moment(duration, "sleep")
        if not self.is_finished(call):
            self._await(call, self._run(checkpoints.sleep, call, moment))

    def wait_for_signal(self, call: Row, timeout: Any) -> Any:
        moment = None if timeout is None else units.moment(timeout, "timeout")
        name = call["name"].removeprefix(self._prefix())
        if not self.is_finished(call):
            self._await(
                {**call, "name": name}, step := self._run(checkpoints.take_signal, call, name, moment)
            )
            call["value"] = step["value"]
        if call["value"] is None:
            raise SignalTimeout(f"signal {name!r} did not arrive in time")
        return self.value(call)

    def map(
        self, call: Row, task: str | AnyTask, inputs: Iterable[Any], options: Mapping[str, Any]
    ) -> list[JobRecord]:
        child = submissions.mapped(
            self._ctx.jobs._home, task, inputs, {"queue": self._ctx._row["queue"], **options}
        )
        if not self.is_finished(call):
            texts = [
                self._encode(each, f"input {n} of map {call['name']!r}") for n, each in enumerate(inputs)
            ]
            step = self._run(checkpoints.fan_out, call, child, texts)
            call["value"] = step and step["value"]
        rows = call["value"] and self._run(checkpoints.join, self._job, call["value"])
        if rows is None:
            self._stop((outcomes.PARKED, "map", call["name"], None))
        if len(rows) != self.value(call)["children"]:
            self._diverge(f"some children of map {call['name']!r} have been pruned")
        return [job_record(row) for row in rows]

    def _prefix(self) -> str:
        owner, prefix = _scope.get()
        return prefix if owner is self else ""

    def _await(self, call: Row, step: Row) -> None:
        if step["finished_at"] is None:
            self._stop((outcomes.PARKED, call["kind"], call["name"], step["deadline"]))

    def _encode(self, value: Any, what: str) -> str:
        try:
            return values.encode(value, what)
        except InvalidValue as error:
            self._stop(outcomes.failed("result", "InvalidValue", str(error), fate="error"))

    def _diverge(self, message: str) -> NoReturn:
        self._stop(outcomes.failed("replay", "ReplayError", message, fate="error"))

    def _stop(self, verdict: outcomes.Outcome) -> NoReturn:
        self._ctx._verdict = self._ctx._verdict or verdict
        raise Parked

    def _run(self, op: Callable[..., Any], *args: Any) -> Any:
        """Waits out an outage, which must cost no running job."""
        while True:
            try:
                return self._ctx._link.store.run(op, *args)
            except StoreUnavailable:
                if self._ctx.cancelled:
                    raise
                time.sleep(_OUTAGE_PAUSE)
