"""A durable job's calls, from the handler's request to the store and back.

A call is first *begun*, which claims a stored call that matches it exactly. It is then *admitted*,
as that stored call or as a new one, or else the job ends. Between the two, an async handler's
branches take turns (`branches.py`). Methods that use the store say so: they must not run on a
caller's event loop.
"""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NoReturn

from runner.execution import caught, tracebacks
from runner.execution.durable import mismatch
from runner.execution.durable.arguments import Digester
from runner.execution.durable.children import Children, line_up
from runner.execution.durable.stored import Invocation, StoredCalls, must_run_again, scope_inside
from runner.model import cpython, outcomes, submissions, units, values
from runner.model.errors import InvalidValue, SignalTimeout, StopAttempt, StoreUnavailable
from runner.model.records import JobRecord, child_record
from runner.store.transitions import checkpoints, waits

if TYPE_CHECKING:
    from runner.execution.state import AttemptState
    from runner.model.rows import NewJob, StepRow
    from runner.model.tasks import AnyTask
    from runner.store.ops import Operation, P, R

Name = str | tuple[Any, ...]

# The journal whose step the running code is inside, and that step.
_inside: ContextVar[tuple[Journal, Invocation] | None] = ContextVar("inside", default=None)
_OUTAGE_PAUSE = 0.5
_THREAD_HOLD = 5.0  # how long a thread's unmatched call waits for other threads to claim theirs


class WaitCall(Invocation):
    """A sleep, a wait for a signal, or a map."""

    moment: units.Moment | None = None
    deadline: int | None = None
    # For a map.
    child: NewJob
    inputs: list[values.Encoded]
    ids: list[int | None]  # of each input's child


def call_site() -> str:
    """The user's line that is making a durable call."""
    frame = cpython.caller_frame()
    while frame.f_back and tracebacks.is_ours(frame.f_code.co_filename):
        frame = frame.f_back
    return f"{os.path.basename(frame.f_code.co_filename)}:{frame.f_lineno}"


class Journal:
    def __init__(self, state: AttemptState) -> None:
        self._state, self._job = state, state.row["id"]
        self._digester = Digester(state.task.function)
        self._children: dict[str, Children] = {}
        self._lock = cpython.RLock()  # a handler's threads may make calls at once
        self._is_loaded = state.row["runs"] == 1
        self.stored = StoredCalls([], state.row["code"])

    def load(self) -> None:
        """Uses the store."""
        with self._lock:
            if not self._is_loaded:
                self.stored = StoredCalls(self._run(checkpoints.load, self._job), self._state.row["code"])
                self._is_loaded = True

    # Beginning and admitting.

    def begin_step(
        self, name: Name, site: str, fn: Callable[..., Any], args: tuple[Any, ...], kwargs: Mapping[str, Any]
    ) -> Invocation:
        step = Invocation("step", self._name("step", name), site, self._outer())
        with self._lock:
            if step.outer and step.outer.arguments:  # a replay runs it again, so sees its changes
                self._digester.release(step.outer.arguments)
            if isinstance(name, str):
                step.arguments = self._digester.of_call(fn, args, kwargs)
                step.digest, step.functions = step.arguments.digest, step.arguments.functions
            self.stored.claim_exact(step)
        return step

    def begin_wait(self, kind: str, name: Name, site: str, moment: units.Moment | None) -> WaitCall:
        wait = WaitCall(kind, self._name(kind, name), site, self._outer())
        wait.moment, wait.functions = moment, str(moment["ms"]) if moment else ""
        with self._lock:
            self.stored.claim_exact(wait)
        return wait

    def begin_map(
        self, name: Name, site: str, task: str | AnyTask, inputs: Iterable[Any], options: Mapping[str, Any]
    ) -> WaitCall:
        """Uses the store."""
        wait, row = WaitCall("map", self._name("map", name), site, self._outer()), self._state.row
        given = {"queue": row["queue"], **options}
        wait.child = submissions.mapped(self._state.runtime.catalog, task, inputs, given)
        wait.inputs = [self._pack(each, f"input {n} of map {wait.name!r}") for n, each in enumerate(inputs)]
        wait.ids = [None] * len(wait.inputs)
        with self._lock:
            if isinstance(name, str):
                wait.digest = "by input"  # `claim_exact` then finds only a map of format 1
                wait.functions = "none"
            self.stored.claim_exact(wait)
            if wait.row and wait.row["kind"] == "map":
                children, is_format_1 = self._children_of(wait.row), wait.row["arguments"] is None
                wait.ids = (
                    [each["id"] for each in children] if is_format_1 else line_up(children, wait.inputs)
                )
            elif isinstance(name, str):
                self._claim_children(wait)
        return wait

    def obstacle(self, invocation: Invocation) -> StepRow | None:
        """The stored call that keeps this one from being admitted as new."""
        with self._lock:
            if isinstance(invocation, WaitCall) and invocation.kind == "map":
                return self.stored.obstacle(invocation) if None in invocation.ids else None
            return None if invocation.row else self.stored.obstacle(invocation)

    def hold_thread(self, invocation: Invocation) -> None:
        """Gives a handler's other threads time to claim their stored calls."""
        if cpython.thread_id() == self._state.thread_id:
            return
        last, deadline = None, 0.0
        while obstacle := self.obstacle(invocation):
            if obstacle is not last:
                last, deadline = obstacle, time.monotonic() + _THREAD_HOLD
            elif time.monotonic() > deadline:
                return
            time.sleep(0.002)

    def admit(self, invocation: Invocation) -> None:
        with self._lock:
            self._check_running()
            if invocation.row is None and invocation.kind != "map":
                self.stored.claim_alike(invocation, self._state.task.version is not None)
            row = invocation.row
            if row and invocation.kind != ("step" if row["kind"] == checkpoints.RAISED else row["kind"]):
                self._diverge(mismatch.explain(invocation, row, self._job))
            if obstacle := self.obstacle(invocation):
                self._diverge(mismatch.explain(invocation, obstacle, self._job))
            if row and must_run_again(row):
                self.stored.excuse_unclaimed()
            if row:
                invocation.call, invocation.is_stored = checkpoints.call_of(row), True
            else:
                self._number(invocation)

    # Steps.

    def has_outcome(self, step: Invocation) -> bool:
        return bool(step.row and step.row["finished_at"] is not None and not must_run_again(step.row))

    def replay(self, step: Invocation) -> Any:
        assert step.row
        value = values.decode(step.row["value"])
        if step.row["kind"] == checkpoints.RAISED:
            raise caught.rebuild(value)
        return value

    @contextmanager
    def inside(self, step: Invocation) -> Iterator[None]:
        step.started = time.monotonic()
        with self._lock:
            self.stored.enter(scope_inside(step.call))
            if step.arguments:
                self._digester.before_step(step.arguments)
        token = _inside.set((self, step))
        try:
            yield
        finally:
            _inside.reset(token)
            if step.arguments:
                with self._lock:
                    self._digester.after_step(step.arguments)

    def save(self, step: Invocation, value: Any) -> Any:
        """Uses the store. Returns the value as a replay will."""
        packed = self._pack(value, f"the value of step {step.name!r}")
        self._save(step, "step", packed)
        return values.decode(packed)

    def save_error(self, step: Invocation, error: Exception) -> None:
        """Uses the store. An error that cannot be copied is stored as a mark that the step must run again."""
        described = caught.describe(error)
        self._save(step, checkpoints.RAISED, values.encode(described) if described else None)

    # Waits.

    def push_children(self, wait: WaitCall) -> None:
        """Uses the store."""
        missing = [text for text, child in zip(wait.inputs, wait.ids, strict=False) if child is None]
        if missing:
            self._amend(wait)
            pushed = self._run(checkpoints.fan_out, wait.call, wait.child, missing)
            if pushed is None:  # the job has been cancelled
                self.park([wait])
            ids = iter(pushed)
            wait.ids = [child or next(ids) for child in wait.ids]

    def is_over(self, wait: WaitCall) -> bool:
        """Whether an earlier run saw it end. A map's children may since have been retried."""
        return wait.kind != "map" and bool(wait.row and wait.row["finished_at"] is not None)

    def ready(self, calls: list[WaitCall]) -> list[WaitCall]:
        """Uses the store. Those that can end now, in the order in which that became so."""
        for wait in calls:
            self._amend(wait)
        found = self._run(waits.survey, [self._request(wait) for wait in calls])
        for wait, each in zip(calls, found, strict=True):
            wait.deadline = each["deadline"]
        times = [(each["ready_at"], at) for at, each in enumerate(found) if each["ready_at"] is not None]
        return [calls[at] for _, at in sorted(times)]

    def try_to_end(self, wait: WaitCall) -> bool:
        """Uses the store."""
        if wait.kind == "map" and not wait.ids:
            return True
        self._amend(wait)
        request = self._request(wait)
        if wait.kind == "map" and wait.finish_order is not None:
            return self._run(waits.are_children_done, request)
        row = self._run(waits.finish, request, self._next_order())
        wait.deadline = row["deadline"]
        if row["finish_order"] is not None:
            wait.row = row
        return row["finish_order"] is not None

    def outcome_of(self, wait: WaitCall) -> Any:
        """Of a sleep or a signal that has ended."""
        assert wait.row
        if wait.kind == "signal" and wait.row["value"] is None:
            raise SignalTimeout(f"signal {wait.own_name!r} did not arrive in time")
        return values.decode(wait.row["value"])

    def records_of(self, wait: WaitCall) -> list[JobRecord]:
        """Uses the store."""
        rows = self._run(checkpoints.children, self._job, [child for child in wait.ids if child])
        if len(rows) != len(wait.ids):
            self._diverge(f"some children of map {wait.name!r} have been pruned")
        return [child_record(row) for row in rows]

    def park(self, calls: list[WaitCall]) -> NoReturn:
        self.note_park(calls)
        raise StopAttempt

    def note_park(self, calls: list[WaitCall]) -> None:
        self._state.force(outcomes.Parked([self._awaited(wait) for wait in calls]))

    def _name(self, kind: str, name: Name) -> str:
        self._check_running()
        if isinstance(name, tuple) and kind != "signal":
            packed = values.pack(name, f"the {kind}'s name")
            if len(text := values.canonical(packed)) <= 200:
                return text
            return f"{units.shown(name[:1])} {values.digest(packed).hex()}"
        return units.name(name, f"{kind} name")

    def _check_running(self) -> None:
        if self._state.forced_outcome:
            raise StopAttempt

    def _outer(self) -> Invocation | None:
        journal, step = _inside.get() or (None, None)
        return step if journal is self else None

    def _number(self, invocation: Invocation) -> None:
        self.stored.last_position += 1
        invocation.call = {
            "job": self._job,
            "name": invocation.name,
            "occurrence": self.stored.new_occurrence(invocation),
            "kind": invocation.kind,
            "position": self.stored.last_position,
            "arguments": invocation.digest,
            "as_changed": invocation.arguments.as_changed if invocation.arguments else None,
            "functions": "" if invocation.kind == "map" else invocation.functions,
            "shown": mismatch.summary(invocation),
            "scope": invocation.scope,
            "code": self._state.row["code"],
        }

    def _next_order(self) -> int:
        with self._lock:
            self.stored.last_order += 1
            return self.stored.last_order

    def _children_of(self, step: StepRow) -> list[Any]:
        children = self._run(checkpoints.inputs_of_map, step)
        if len(children) != values.decode(step["value"])["children"]:
            self._diverge(f"some children of map {step['name']!r} have been pruned")
        return children

    def _claim_children(self, wait: WaitCall) -> None:
        if wait.name not in self._children:
            self._children[wait.name] = Children(self.stored.mark_claimed)
            for step in self.stored.by_name.get(wait.name, {}).values():
                if step["kind"] == "map" and step["arguments"] == wait.digest:
                    self._children[wait.name].add(step, self._children_of(step))
        claims = [self._children[wait.name].claim(wait.child["task"], each) for each in wait.inputs]
        found = [claim for claim in claims if claim]
        wait.ids = [claim[0] if claim else None for claim in claims]
        if found and len(found) == len(claims):
            _, wait.row = max(found, key=lambda claim: claim[0])

    def _save(self, step: Invocation, kind: str, value: values.Encoded | None) -> None:
        self._amend(step)
        took_ms = int((time.monotonic() - step.started) * 1000)
        order = None if value is None else self._next_order()
        self._run(checkpoints.save_step, {**step.call, "kind": kind}, took_ms, value, order)

    def _amend(self, invocation: Invocation) -> None:
        """Before a call is stored, so are the steps that it is inside, and what has become optional."""
        started, outer = [], invocation.outer
        while outer and not outer.is_stored:
            started.append(outer)
            outer = outer.outer
        with self._lock:
            stored = self.stored
            if started or stored.made_optional or stored.made_required:
                calls = [each.call for each in started]
                self._run(checkpoints.amend, self._job, calls, stored.made_optional, stored.made_required)
                stored.made_optional, stored.made_required = [], []
        for each in started:
            each.is_stored = True

    def _request(self, wait: WaitCall) -> waits.Request:
        return {"call": wait.call, "moment": wait.moment, "awaited": self._awaited(wait)}

    def _awaited(self, wait: WaitCall) -> outcomes.Awaited:
        ids = [child for child in wait.ids if child] if wait.kind == "map" else []
        return {
            "kind": wait.kind,
            "name": wait.own_name if wait.kind == "signal" else wait.name,
            "deadline": wait.deadline,
            "first_child": min(ids, default=0),
            "last_child": max(ids, default=0),
        }

    def _pack(self, value: Any, what: str) -> values.Encoded:
        try:
            return values.pack(value, what)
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
