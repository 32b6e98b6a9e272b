"""The `task` decorator. Every job's process holds this module, so it imports little."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Generic, NotRequired, ParamSpec, TypedDict, TypeVar, overload

from runner.model import options, units
from runner.model.signatures import Signature

if TYPE_CHECKING:
    from runner.model.records import Retry, RetryFunction
    from runner.model.rows import NewSchedule
    from runner.model.schedules.declaring import Cron

P = ParamSpec("P")
R = TypeVar("R", covariant=True)
T = TypeVar("T")


class TaskDescription(TypedDict):
    """All that a supervisor, which never sees the function, needs to know."""

    options: options.Layer
    durable: bool
    schedules: list[NewSchedule]
    sees_job: bool  # whether an attempt needs the job's row, and not just its input
    # Only where a worker runs the task.
    origin: NotRequired[str]
    file: NotRequired[str]
    code: NotRequired[str]  # the two fingerprints
    state: NotRequired[str]
    shareable: NotRequired[bool]  # whether workers with the same `state` may help with its batches


class Task(Generic[P, R]):
    """A function that jobs can name. Calling it runs the function."""

    def __init__(
        self,
        function: Callable[P, R],
        *,
        name: str | None = None,
        children: Iterable[Task[..., Any]] = (),
        schema: type | None = None,
        timeout_ms: units.Milliseconds | None = None,
        memory: units.Size | None = None,
        max_attempts: int | None = None,
        retry: Retry | RetryFunction | None = None,
        cron: str | Cron | Sequence[str | Cron] | None = None,
        durable: bool = False,
        version: str | None = None,
    ) -> None:
        if not callable(function):
            raise ValueError(
                f"@task needs a function, not {units.shown(function)}; for a name, write name=..."
            )
        functools.update_wrapper(self, function, updated=())
        self.function = function
        self.name = units.name(getattr(function, "__name__", "") if name is None else name, "task name")
        self.children = checked(children)
        self.schema, self.durable = schema, bool(durable)
        self.version = None if version is None else units.name(version, "version")
        self.retry_function = retry if callable(retry) else None
        self.options = options.layer({**locals(), "retry": None if callable(retry) else retry})
        self.signature = Signature(function, self.name)
        self.takes_context, self.is_async = self.signature.takes_context, self.signature.is_async
        self.sees_job = self.takes_context or self.retry_function is not None
        self.schedules: list[NewSchedule] = []
        if cron is not None:
            from runner.model.schedules.declaring import declared_on

            self.schedules = declared_on(self.name, cron)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.function(*args, **kwargs)

    def __repr__(self) -> str:
        return f"<task {self.name}>"

    def __reduce_ex__(self, protocol: Any) -> Any:
        # By name where another process could import it, as for a function.
        name = getattr(self, "__qualname__", "")
        if self.__module__ != "__main__" and getattr(sys.modules.get(self.__module__), name, None) is self:
            return name
        return super().__reduce_ex__(protocol)

    def describe(self) -> TaskDescription:
        return {
            "options": self.options,
            "durable": self.durable,
            "schedules": self.schedules,
            "sees_job": self.sees_job,
        }


AnyTask = Task[..., Any]


@overload
def task(function: Callable[P, T], /) -> Task[P, T]: ...
@overload
def task(
    *,
    name: str | None = None,
    children: Iterable[AnyTask] = (),
    schema: type | None = None,
    timeout_ms: units.Milliseconds | None = None,
    memory: units.Size | None = None,
    max_attempts: int | None = None,
    retry: Retry | RetryFunction | None = None,
    cron: str | Cron | Sequence[str | Cron] | None = None,
    durable: bool = False,
    version: str | None = None,
) -> Callable[[Callable[P, T]], Task[P, T]]: ...
def task(function: Any = None, /, **settings: Any) -> Any:
    """Makes a task of a function that takes nothing, the input, or a dict's keys, and perhaps `ctx`."""
    return functools.partial(Task, **settings) if function is None else Task(function, **settings)


def name_of(task: str | AnyTask) -> str:
    return task.name if isinstance(task, Task) else units.name(task, "task name")


def register(tasks: Iterable[AnyTask], known: dict[str, AnyTask] | None = None) -> dict[str, AnyTask]:
    """The tasks and their descendants by name, checked against one another and against `known`."""
    found: dict[str, AnyTask] = {}
    waiting = list(checked(tasks))
    for each in waiting:
        other = found.get(each.name) or (known or {}).get(each.name) or each
        if other is not each:
            raise ValueError(
                f"two different tasks are named {each.name!r}, in {other.__module__} and {each.__module__}"
            )
        if each.name not in found:
            found[each.name] = each
            waiting.extend(each.children)
    return found


def checked(tasks: Any) -> tuple[AnyTask, ...]:
    listed = (tasks,) if callable(tasks) or isinstance(tasks, str) else tuple(tasks)
    for each in listed:
        if not isinstance(each, Task):
            raise ValueError(f"{units.shown(each)} is not a task; decorate the function with @task")
    return listed
