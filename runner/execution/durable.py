"""Replay: matching a durable handler's calls with those that the store remembers.

A call is known by its name, how often that name has come up, and the step that it is inside.
Without the last, a step that is skipped on replay would shift the count of the calls within it.

A step that raised is stored too, once the handler shows that it caught the error by going on.
Run again, it might succeed, and the calls after it would then be matched with the wrong values.
"""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NoReturn

from runner.execution import caught
from runner.model import outcomes, submissions, units, values
from runner.model.errors import InvalidValue, SignalTimeout, StopAttempt, StoreUnavailable
from runner.model.records import JobRecord, job_record
from runner.store.transitions import checkpoints

if TYPE_CHECKING:
    from runner.execution.state import AttemptState
    from runner.model.rows import Call, StepRow
    from runner.model.tasks import AnyTask
    from runner.store.ops import Operation, P, R

_scope: ContextVar[tuple[Journal | None, str]] = ContextVar("scope", default=(None, ""))
_OUTAGE_PAUSE = 0.5
_LONGEST_SCOPE = 300


class Journal:
    def __init__(self, state: AttemptState) -> None:
        if not state.task.durable:
            raise RuntimeError(
                f"task {state.task.name} makes a durable call, so it needs @task(durable=True)"
            )
        self._state, self._job = state, state.row["id"]
        self._counts: dict[str, int] = {}
        self._position = 0
        self._stored: dict[tuple[str, int], StepRow] | None = {} if state.row["runs"] == 1 else None
        self._raised: list[tuple[Call, str]] = []  # not yet stored
        # By position, for the calls that are under way.
        self._values: dict[int, str | None] = {}
        self._started: dict[int, float] = {}

    def call(self, kind: str, name: str) -> Call:
        if self._state.forced_outcome:
            raise StopAttempt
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

    def is_finished(self, call: Call) -> bool:
        """Raises again what a step raised before."""
        while self._raised:
            self._save(*self._raised.pop(0))
        if self._stored is None:
            self._stored = {
                (row["name"], row["occurrence"]): row for row in self._run(checkpoints.load, self._job)
            }
        row = self._stored.get((call["name"], call["occurrence"]))
        if row and (row["kind"], call["kind"]) == (checkpoints.RAISED, "step"):
            raise caught.rebuild(values.decode(row["value"]))
        if row and row["kind"] != call["kind"]:
            self._diverge(f"{call['name']!r} was a {row['kind']} call and is now a {call['kind']} call")
        self._values[call["position"]] = row["value"] if row else None
        return bool(row and row["finished_at"] is not None)

    def value(self, call: Call) -> Any:
        return values.decode(self._values.pop(call["position"]))

    @contextmanager
    def inside(self, call: Call) -> Iterator[None]:
        self._started[call["position"]] = time.monotonic()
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

    def save(self, call: Call, value: Any) -> None:
        text = self._values[call["position"]] = self._encode(value, f"the value of step {call['name']!r}")
        self._save(call, text)

    def _save(self, call: Call, text: str) -> None:
        took_ms = int((time.monotonic() - self._started.pop(call["position"])) * 1000)
        self._run(checkpoints.save_step, call, took_ms, text)

    def sleep(self, call: Call, duration: Any) -> None:
        moment = units.moment(duration, "sleep")
        if not self.is_finished(call):
            self._park_unless_finished(call["name"], self._run(checkpoints.sleep, call, moment))

    def wait_for_signal(self, call: Call, timeout: Any) -> Any:
        moment = None if timeout is None else units.moment(timeout, "timeout")
        name = call["name"].removeprefix(self._prefix())
        if not self.is_finished(call):
            self._park_unless_finished(name, step := self._run(checkpoints.take_signal, call, name, moment))
            self._values[call["position"]] = step["value"]
        if self._values[call["position"]] is None:
            raise SignalTimeout(f"signal {name!r} did not arrive in time")
        return self.value(call)

    def map(
        self, call: Call, task: str | AnyTask, inputs: Iterable[Any], options: Mapping[str, Any]
    ) -> list[JobRecord]:
        given = {"queue": self._state.row["queue"], **options}
        child = submissions.mapped(self._state.runtime.catalog, task, inputs, given)
        if not self.is_finished(call):
            texts = [
                self._encode(each, f"input {n} of map {call['name']!r}") for n, each in enumerate(inputs)
            ]
            step = self._run(checkpoints.fan_out, call, child, texts)
            self._values[call["position"]] = step["value"] if step else None
        span = self._values[call["position"]]
        rows = self._run(checkpoints.join, self._job, span) if span else None
        if rows is None:
            self._state.stop(outcomes.Parked("map", call["name"], None))
        if len(rows) != self.value(call)["children"]:
            self._diverge(f"some children of map {call['name']!r} have been pruned")
        return [job_record(row) for row in rows]

    def _prefix(self) -> str:
        owner, prefix = _scope.get()
        return prefix if owner is self else ""

    def _park_unless_finished(self, name: str, step: StepRow) -> None:
        if step["finished_at"] is None:
            self._state.stop(outcomes.Parked(step["kind"], name, step["deadline"]))

    def _encode(self, value: Any, what: str) -> str:
        try:
            return values.encode(value, what)
        except InvalidValue as error:
            self._state.stop(
                outcomes.failed("result", "InvalidValue", str(error), retry_mode=outcomes.END_AS_ERROR)
            )

    def _diverge(self, message: str) -> NoReturn:
        self._state.stop(outcomes.failed("replay", "ReplayError", message, retry_mode=outcomes.END_AS_ERROR))

    def _run(self, op: Operation[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        """Waits out an outage, which must cost no running job."""
        runtime = self._state.runtime
        while True:
            try:
                return runtime.store.run(op, *args, **kwargs)
            except StoreUnavailable:
                if runtime.is_cancelled():
                    raise
                time.sleep(_OUTAGE_PAUSE)
