"""Runs one attempt, in a pool's process or inline, and ends in one outcome."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

from runner.execution import input_files
from runner.execution.tracebacks import failure_from
from runner.model import options, outcomes, units, values
from runner.model.errors import InvalidValue, NonRetryableJobError
from runner.model.outcomes import END_AS_DEAD, END_AS_ERROR, Done, Outcome
from runner.model.signatures import Arguments
from runner.model.tasks import AnyTask

if TYPE_CHECKING:
    from runner.execution.state import AttemptState

Awaiter = Callable[[Awaitable[Any]], Any]
ErrorHook = Callable[[BaseException], None]


def run_coroutine(awaitable: Awaitable[Any]) -> Any:
    from runner.execution import coroutines  # asyncio would slow the forks of tasks that are not async

    return coroutines.run(awaitable)


def run_attempt(
    task: AnyTask,
    input: values.Encoded,
    state: AttemptState | None,
    await_: Awaiter = run_coroutine,
    on_error: ErrorHook | None = None,
    notes_files: bool = False,
) -> Outcome:
    """`state` may be None for a task that does not see its job."""
    try:
        value = values.decode(input)
        files = input_files.named_in(value) if notes_files and value is not None else None
        if task.schema is not None:
            from runner.execution.schemas import convert

            value = convert(value, task.schema)
        ctx = _context(state) if state else None
        arguments = task.signature.bind(value, ctx, task.schema is not None)
    except Exception as error:
        return outcomes.failed("input", type(error).__name__, str(error), retry_mode=END_AS_ERROR)
    try:
        result = _call(task, arguments, state, ctx, await_)
    except BaseException as error:
        if state and state.forced_outcome:
            return state.forced_outcome
        if on_error:
            on_error(error)
        if BaseExceptionGroup("", [error]).subgroup(lambda each: _is_final(each, state)):  # a TaskGroup's too
            return failure_from(error, END_AS_DEAD)
        return failure_from(error, delay=_ask_for_delay(error, state) if state else None)
    if state and state.forced_outcome:
        return state.forced_outcome
    try:
        return Done(values.pack(result, "result"), input_files.text_now(files) if files else None)
    except Exception as error:
        return outcomes.failed("result", InvalidValue.__name__, str(error), retry_mode=END_AS_ERROR)


def _context(state: AttemptState) -> Any:
    from runner.execution.context import context_for  # most tasks take no ctx

    return context_for(state)


def _call(task: AnyTask, arguments: Arguments, state: AttemptState | None, ctx: Any, await_: Awaiter) -> Any:
    args, kwargs = arguments
    try:
        result = task.function(*args, **kwargs)
        if hasattr(result, "__await__") and hasattr(type(result), "__await__"):  # the first is cheaper
            if ctx:
                from runner.execution.context import with_branches

                result = with_branches(ctx, result)
            return await_(result)
        return result
    finally:
        if state:
            state.send_progress()


def _is_final(error: BaseException, state: AttemptState | None) -> bool:
    """A replay would find the same failed child, so another attempt cannot help."""
    return isinstance(error, NonRetryableJobError) or bool(state and state.is_childs_failure(error))


def _ask_for_delay(error: BaseException, state: AttemptState) -> units.Moment | None:
    task, row = state.task, state.row
    if task.retry_function is None:
        return None
    if options.load(row["options"]).keys() & {"base_ms", "factor", "max_ms", "jitter"}:
        return None  # the push's own policy wins
    try:
        return units.moment(task.retry_function(error, state.job, row["attempts"]), "retry", bare=True)
    except (Exception, SystemExit) as failure:
        import logging

        logging.getLogger("runner").warning("the retry function of %s failed: %r", task.name, failure)
        return None
