"""Everything that a thin client can ask of its supervisor. Arguments and results are plain values."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict, TypeVar

from runner.service.settings import PoolSettings
from runner.store import ops

if TYPE_CHECKING:
    from runner.model.catalog import Catalog
    from runner.model.rows import JobRow, NewJob
    from runner.service.loop import Loop
    from runner.service.pool_control import PoolControl, PoolStatus
    from runner.service.pool_group import PoolGroup
    from runner.service.runs import Run
    from runner.service.settings import ServiceSettings
    from runner.service.supplier import PinRequest, Supply

F = TypeVar("F", bound=Callable[..., Any])
DECLARED: dict[str, Callable[..., Any]] = {}


class Supervisor(NamedTuple):
    loop: Loop
    catalog: Catalog
    settings: ServiceSettings
    pools: PoolGroup


class Caller(NamedTuple):
    """The supervisor as one request sees it."""

    supervisor: Supervisor
    client_env: dict[str, str]
    store: ops.Store  # fenced by the lease of the job that asks, if a job asks
    run: Run | None  # that job's, while this worker holds it


class InlineAccess(TypedDict):
    """What an app needs to run its inline tasks on the supervisor's store."""

    address: str
    settings: dict[str, Any]


def _declared(operation: F) -> F:
    DECLARED[operation.__name__] = operation
    return operation


@_declared
def run_in_store(caller: Caller, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if name not in ops.DECLARED:
        raise ValueError(f"{name} is not an operation of the store")
    return caller.store.run(ops.DECLARED[name], *args, **kwargs)


@_declared
def push(caller: Caller, job: NewJob) -> JobRow:
    job["settings"], job["durable"] = caller.supervisor.catalog.resolve(job["task"], job.get("options"))
    return caller.store.push(job)


@_declared
def is_cancelled(caller: Caller) -> bool:
    return caller.run is None or caller.run.cancelled


@_declared
def report_progress(caller: Caller, text: str) -> None:
    if caller.run:
        caller.run.notes["progress"] = text
        caller.supervisor.loop.report_soon()


@_declared
def refund_attempt(caller: Caller) -> None:
    """The job is about to be killed on purpose."""
    if caller.run:
        caller.run.refund_attempt = True


@_declared
def inline_access(caller: Caller) -> InlineAccess:
    supervisor = caller.supervisor
    settings = {**vars(supervisor.settings), "scheduler": False, "retain_ms": None}
    return {"address": supervisor.loop.worker.database.location.address, "settings": settings}


@_declared
def start_pool(caller: Caller, settings: dict[str, Any]) -> int:
    """Returns the number by which the operations below know it."""
    return id(caller.supervisor.pools.start(PoolSettings(**settings), caller.client_env))


@_declared
def pool_status(caller: Caller, number: int) -> PoolStatus:
    return _pool(caller, number).status()


@_declared
def pool_backlog(caller: Caller, number: int) -> tuple[int, int]:
    return (*_pool(caller, number).backlog(),)


@_declared
def reload_pool(caller: Caller, number: int) -> None:
    _pool(caller, number).reload()


@_declared
def stop_pool(caller: Caller, number: int) -> None:
    _pool(caller, number).stop()


@_declared
def supersede_pool(caller: Caller, number: int) -> None:
    _pool(caller, number).supersede()


@_declared
def pool_supply(caller: Caller, number: int, task: str, queue: str, batch: str) -> Supply | None:
    return _pool(caller, number).supply(task, queue, batch)


@_declared
def pin_to_pool(caller: Caller, number: int, request: PinRequest) -> None:
    _pool(caller, number).pin(request)


@_declared
def unpin_from_pool(caller: Caller, number: int, batch: str) -> None:
    _pool(caller, number).unpin(batch)


@_declared
def begin_batch(caller: Caller, number: int, batch: str) -> None:
    _pool(caller, number).begin(batch)


def _pool(caller: Caller, number: int) -> PoolControl:
    return next(pool for pool in caller.supervisor.pools.pools[:] if id(pool) == number)
