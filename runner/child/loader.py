"""Loads the entries in a pool's process, and runs an attempt for each request."""

from __future__ import annotations

import sys
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

from runner.execution import entries, supervised
from runner.execution.attempt import run_attempt, run_coroutine
from runner.execution.descriptions import describe_leanly
from runner.model import outcomes, tasks, values
from runner.model.tasks import AnyTask, TaskDescription
from runner_pool import stacks

if TYPE_CHECKING:
    from runner.execution.requests import LoadRequest, RunRequest
    from runner.execution.state import AttemptState, Runtime
    from runner.model.rows import JobRow

_WARM_UP_TASK = tasks.Task(lambda value: value, name="warm-up")
_WARM_UP_ROW: JobRow = {"id": 0, "attempts": 1, "created_at": 0, "folders": None}


def load(request: LoadRequest) -> tuple[Callable[[], Any], Callable[[RunRequest | None], Any]]:
    handler = Handler(request)
    return handler.describe, handler.handle


class Handler:
    def __init__(self, request: LoadRequest) -> None:
        self._tasks, self._data = _import_tasks(request), request["data"]
        for task in self._tasks.values():
            _preload(task)
        if client := sys.modules.get("runner.service.rpc.client"):
            client.disconnect()  # or the import's own Jobs.open() would count as a socket that jobs share
        self._has_durable_task = any(task.durable for task in self._tasks.values())
        sees_jobs = any(task.sees_job for task in self._tasks.values())
        self._warm_up: RunRequest = None, "", "null", False, _WARM_UP_ROW if sees_jobs else None

    def describe(self) -> dict[str, TaskDescription]:
        return describe_leanly(self._tasks)

    def handle(self, request: RunRequest | None) -> tuple[Any, ...]:
        """A request of None is a warm-up, which runs none of the user's code."""
        if request is None and self._has_durable_task:
            _rehearse()
        supervised.lease, name, text, is_in_batch, row = request or self._warm_up
        task = self._tasks[name] if name else _WARM_UP_TASK
        state = None if row is None else self._state(task, {**row, "input": text})
        return outcomes.to_wire(run_attempt(task, text, state, _await, None, is_in_batch))

    def runtime(self) -> Runtime:
        from runner.child.runtime import PoolRuntime  # most tasks do not see their job

        return PoolRuntime(values.decode(self._data))

    def _state(self, task: AnyTask, row: JobRow) -> AttemptState:
        from runner.execution.state import AttemptState

        return AttemptState(task, row, self.runtime())


def _import_tasks(request: LoadRequest) -> dict[str, AnyTask]:
    sys.path[:0] = request["path"]
    sys.path += [folder for folder in request["inherited_path"] if folder not in sys.path]
    found = [task for entry in request["entries"] for task in entries.load(entry)]
    if request["shipped"]:
        import pickle

        shipped, names = pickle.loads(request["shipped"])  # from the supervisor, never from the store
        vars(sys.modules["__main__"]).update(names)
        by_name = {task.name: task for task in shipped}  # their children are among them
        return {**tasks.register(found, by_name), **by_name}
    return tasks.register(found)


def _await(awaitable: Awaitable[Any]) -> Any:
    stacks.follow(awaitable)
    return run_coroutine(awaitable)


def _rehearse() -> None:
    from runner.execution.rehearsal import rehearse

    rehearse()


def _preload(task: AnyTask) -> None:
    """Loads once what every job of this task would load for itself, and nothing more."""
    if task.sees_job:
        import runner.child.runtime
        import runner.execution.context
        import runner.execution.state
    if task.is_async:
        import runner.execution.coroutines
    if task.is_async and task.durable:
        import runner.execution.durable.branches  # noqa: F401
    if task.durable:
        _rehearse()
    if task.schema is not None:
        from runner.execution.schemas import warm

        warm(task.schema)
