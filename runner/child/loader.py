"""runner's side of a pool's processes: loads the entries, and runs an attempt for each request."""

from __future__ import annotations

import sys
from collections.abc import Awaitable, Callable
from typing import Any

from runner.execution import entries
from runner.execution.attempt import run_attempt, run_coroutine
from runner.model import outcomes, tasks, values
from runner.model.tasks import AnyTask
from runner.service.rpc import supervised
from runner_pool import stacks

_REHEARSAL = tasks.Task(lambda value: value, name="rehearsal")
_REHEARSED_ROW = {"id": 0, "attempts": 1, "created_at": 0, "folders": None}


def load(arguments: dict[str, Any]) -> tuple[dict[str, Any], Callable[[Any], outcomes.Outcome]]:
    sys.path[:0] = arguments["path"]
    sys.path += [folder for folder in arguments["inherited_path"] if folder not in sys.path]
    found = [task for entry in arguments["entries"] for task in entries.load(entry)]
    if arguments["shipped"]:
        import pickle

        shipped, names = pickle.loads(arguments["shipped"])  # from the supervisor, never from the store
        vars(sys.modules["__main__"]).update(names)
        found += shipped
    known = tasks.register(found)
    descriptions = {name: {**task.describe(), "origin": entries.origin(task)} for name, task in known.items()}
    for name, task in known.items():
        _warm(task, descriptions[name]["sees_job"])
    if client := sys.modules.get("runner.service.rpc.client"):
        client.hang_up()  # or the import's own Jobs.open() would count as a socket that jobs share

    sees_jobs = any(description["sees_job"] for description in descriptions.values())
    rehearsal: Any = None, "", "null", _REHEARSED_ROW if sees_jobs else None

    def handle(request: Any) -> outcomes.Outcome:
        supervised.lease, name, text, row = request or rehearsal
        task = known[name] if name else _REHEARSAL
        if row is None:
            return run_attempt(task, text, None, _await)
        from runner.execution.context import context_for
        from runner.service.rpc.client import PoolLink

        row["input"] = text
        ctx = context_for(task, row, PoolLink(values.decode(arguments["data"])))
        return run_attempt(task, text, ctx, _await)

    return descriptions, handle


def _await(awaitable: Awaitable[Any]) -> Any:
    stacks.follow(awaitable)
    return run_coroutine(awaitable)


def _warm(task: AnyTask, sees_job: bool) -> None:
    """Loads once what every job of this task would load for itself, and nothing more."""
    if sees_job:
        import runner.execution.context
        import runner.service.rpc.client
    if task.is_async:
        import runner.execution.coroutines  # noqa: F401
    if task.schema is not None:
        from runner.execution.schemas import warm

        warm(task.schema)
