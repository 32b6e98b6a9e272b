"""Runs one attempt, in a pool's process or inline, and ends in one outcome."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

from runner.model import outcomes, units, values
from runner.model.errors import InvalidValue, NonRetryableJobError
from runner.model.outcomes import Outcome
from runner.model.tasks import AnyTask

if TYPE_CHECKING:
    from runner.execution.context import BaseContext


def run_coroutine(awaitable: Awaitable[Any]) -> Any:
    from runner.execution import coroutines  # asyncio would slow the forks of tasks that are not async

    return coroutines.run(awaitable)


def run_attempt(
    task: AnyTask,
    text: str,
    ctx: BaseContext | None,
    await_: Callable[[Awaitable[Any]], Any] = run_coroutine,
    on_error: Callable[[BaseException], None] | None = None,
) -> Outcome:
    """`ctx` may be None for a task that does not see its job."""
    try:
        value = values.decode(text)
        if task.schema is not None:
            from runner.execution.schemas import convert

            value = convert(value, task.schema)
    except Exception as error:
        return outcomes.failed("input", type(error).__name__, str(error), fate="error")
    try:
        try:
            result = task.function(*(value, ctx)[: task.arity])
            if hasattr(result, "__await__") and hasattr(type(result), "__await__"):  # the first is cheaper
                result = await_(result)
        finally:
            if ctx:
                ctx._send_progress()
    except BaseException as error:
        if ctx and ctx._verdict:
            return ctx._verdict
        if on_error:
            on_error(error)
        if BaseExceptionGroup("", [error]).subgroup(NonRetryableJobError):  # as a TaskGroup wraps it, too
            return outcomes.raised(error, fate="dead")
        return outcomes.raised(error, delay=_ask_for_delay(task, error, ctx))
    if ctx and ctx._verdict:
        return ctx._verdict  # the handler caught a park or a replay error, but it stands
    try:
        return outcomes.DONE, values.encode(result, "result")
    except Exception as error:
        return outcomes.failed("result", InvalidValue.__name__, str(error), fate="error")


def _ask_for_delay(task: AnyTask, error: BaseException, ctx: BaseContext | None) -> tuple[int, bool] | None:
    if task.retry_function is None or ctx is None:
        return None
    if (values.decode(ctx._row["options"]) or {}).keys() & {"base_ms", "factor", "max_ms", "jitter"}:
        return None  # the push's own policy wins
    try:
        return units.moment(task.retry_function(error, ctx.job, ctx.attempt), "retry", bare=True)
    except (Exception, SystemExit) as failure:
        import logging

        logging.getLogger("runner").warning("the retry function of %s failed: %r", task.name, failure)
        return None
