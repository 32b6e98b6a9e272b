"""Matching the calls that a handler makes with those that its job has stored.

Invariant: a stored call is claimed at most once in a run, and only by a call with its name and its
arguments. A call that matches none is new, unless a stored call that nothing has claimed could be
its earlier self. That one is its *obstacle*.

A name includes the steps that the call is inside, which are its *scope*. The calls inside a finished
step are never made again, so only those of the scopes that this run has entered count as unclaimed.
"""

from __future__ import annotations

import heapq
from collections import deque
from typing import TYPE_CHECKING

from runner.execution.durable.callees import have_same_names
from runner.model.cpython import stable_hash
from runner.store.transitions.checkpoints import RAISED

if TYPE_CHECKING:
    from runner.execution.durable.arguments import Arguments
    from runner.model.rows import Call, StepKey, StepRow

_LONGEST_SCOPE = 300


class Invocation:
    """One call that the handler makes."""

    call: Call  # once it is admitted
    row: StepRow | None = None  # the stored call that it has claimed
    arguments: Arguments | None = None
    digest = functions = ""
    started = 0.0
    is_stored = False

    def __init__(self, kind: str, name: str, site: str, outer: Invocation | None) -> None:
        self.kind, self.own_name, self.site, self.outer = kind, name, site, outer
        self.scope = scope_inside(outer.call) if outer else ""
        self.name = self.scope + name
        self.count = 0  # of the earlier calls of its name

    @property
    def finish_order(self) -> int | None:
        return self.row["finish_order"] if self.row else None


def scope_inside(call: Call) -> str:
    scope = f"{call['name']}#{call['occurrence']}/"
    # PostgreSQL cannot index a long name.
    return scope if len(scope) <= _LONGEST_SCOPE else stable_hash(scope.encode()) + "/"


def must_run_again(row: StepRow) -> bool:
    """A step that raised, and whose error is not stored."""
    return row["kind"] == RAISED and row["value"] is None


def _key(row: Call) -> tuple[str, int]:
    return row["name"], row["occurrence"]


class StoredCalls:
    def __init__(self, rows: list[StepRow], code: str | None) -> None:
        self._code = code
        self.by_name: dict[str, dict[int, StepRow]] = {}
        self._by_scope: dict[str | None, list[StepRow]] = {}
        # By name, kind and arguments, and then by functions.
        self._equal: dict[tuple[str, str, str | None], dict[str | None, deque[StepRow]]] = {}
        self._as_changed: dict[tuple[str, str], deque[StepRow]] = {}  # by name and that digest
        self._claimed: set[tuple[str, int]] = set()
        for row in sorted(rows, key=lambda row: (must_run_again(row), row["occurrence"])):
            self.by_name.setdefault(row["name"], {})[row["occurrence"]] = row
            self._by_scope.setdefault(row["scope"], []).append(row)
            identity = row["name"], "step" if row["kind"] == RAISED else row["kind"], row["arguments"]
            self._equal.setdefault(identity, {}).setdefault(row["functions"], deque()).append(row)
            if row["as_changed"]:
                self._as_changed.setdefault((row["name"], row["as_changed"]), deque()).append(row)
        self._format_1_names = {row["name"] for row in rows if row["arguments"] is None}
        self._counts: dict[str, int] = {}
        self._next_occurrence = {name: max(rows) + 1 for name, rows in self.by_name.items()}
        self._unclaimed: dict[str, dict[int, StepRow]] = {}  # the obstacles, by name
        self._of_other_code: dict[tuple[str, int], StepRow] = {}  # those that other code stored
        self._orders: list[int] = []  # a heap of the finish orders that are yet to be replayed
        self.last_position = max((row["position"] for row in rows), default=0)
        self.last_order = max((row["finish_order"] or 0 for row in rows), default=0)
        # What the store is yet to be told.
        self.made_optional: list[StepKey] = []
        self.made_required: list[StepKey] = []
        self.enter("")

    def enter(self, scope: str) -> None:
        for row in self._by_scope.get(scope, ()):
            if row["finish_order"] is not None:
                heapq.heappush(self._orders, row["finish_order"])
            is_finished = row["finished_at"] is not None and row["kind"] != RAISED
            if not row["optional"] and (is_finished or scope_inside(row) in self._by_scope):
                self._unclaimed.setdefault(row["name"], {})[row["occurrence"]] = row
                if row["code"] != self._code:
                    self._of_other_code[_key(row)] = row

    def claim_exact(self, invocation: Invocation) -> None:
        invocation.count = self._counts[invocation.name] = self._counts.get(invocation.name, -1) + 1
        row = self.by_name.get(invocation.name, {}).get(invocation.count)
        if row and row["arguments"] is None:  # from format 1, which knew a call by its name and count
            invocation.row = row
        elif rows := self._equal_to(invocation).get(invocation.functions):
            self._claim_first(invocation, rows)
        elif (row := self._equal_as_changed(invocation)) and row["functions"] == invocation.functions:
            self._claim_as_changed(invocation, row)

    def claim_alike(self, invocation: Invocation, is_versioned: bool) -> None:
        """Claims an equal call whose function has been edited or renamed, or whose duration differs."""

        def may_be_edited(row: StepRow) -> bool:
            is_hidden = is_versioned and have_same_names(row["functions"], invocation.functions)
            return row["code"] != self._code or is_hidden  # a task's `version` hides its edits

        for rows in self._equal_to(invocation).values():
            if rows and (invocation.kind != "step" or may_be_edited(rows[0])):
                return self._claim_first(invocation, rows)
        if (row := self._equal_as_changed(invocation)) and may_be_edited(row):
            self._claim_as_changed(invocation, row)

    def mark_claimed(self, row: StepRow) -> None:
        self._claimed.add(_key(row))
        self._unclaimed.get(row["name"], {}).pop(row["occurrence"], None)
        self._of_other_code.pop(_key(row), None)
        if row["optional"]:
            self.made_required.append({"name": row["name"], "occurrence": row["occurrence"]})

    def obstacle(self, invocation: Invocation) -> StepRow | None:
        if invocation.name in self.by_name:
            rows = self._unclaimed.get(invocation.name)
            return next(iter(rows.values())) if rows else None
        return next(iter(self._of_other_code.values())) if self._of_other_code else None

    def excuse_unclaimed(self) -> None:
        """A step that runs again may end otherwise, and the calls that followed it may then not come."""
        for rows in self._unclaimed.values():
            for row in rows.values():
                row["optional"] = 1
                self.made_optional.append({"name": row["name"], "occurrence": row["occurrence"]})
        self._unclaimed, self._of_other_code = {}, {}

    def new_occurrence(self, invocation: Invocation) -> int:
        name, stored = invocation.name, self.by_name.get(invocation.name, {})
        following = self._next_occurrence.get(name, 0)
        is_gap = invocation.count < following and invocation.count not in stored
        if is_gap and name in self._format_1_names:
            return invocation.count  # the calls that format 1 stored inside it have this number
        self._next_occurrence[name] = following + 1
        return following

    @property
    def next_order(self) -> int | None:
        """That of the stored call which finished next, while any is yet to be replayed."""
        return self._orders[0] if self._orders else None

    def replayed_up_to(self, order: float) -> None:
        while self._orders and self._orders[0] <= order:
            heapq.heappop(self._orders)

    def _equal_to(self, invocation: Invocation) -> dict[str | None, deque[StepRow]]:
        return self._equal.get((invocation.name, invocation.kind, invocation.digest), {})

    def _equal_as_changed(self, invocation: Invocation) -> StepRow | None:
        """A stored call whose arguments were these very ones, once other steps had changed them."""
        if not invocation.arguments:
            return None
        rows = self._as_changed.get((invocation.name, invocation.arguments.as_changed or invocation.digest))
        while rows and _key(rows[0]) in self._claimed:
            rows.popleft()
        return rows[0] if rows else None

    def _claim_as_changed(self, invocation: Invocation, row: StepRow) -> None:
        self._equal[row["name"], "step", row["arguments"]][row["functions"]].remove(row)
        invocation.row = row
        self.mark_claimed(row)

    def _claim_first(self, invocation: Invocation, rows: deque[StepRow]) -> None:
        row = invocation.row = rows.popleft()
        self.mark_claimed(row)
        if rows and must_run_again(rows[-1]) and rows[-1]["occurrence"] < row["occurrence"]:
            self.excuse_unclaimed()  # an equal call failed before this one, and is now passed over
