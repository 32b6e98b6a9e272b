"""Runs an async handler for a caller that is not itself async."""

import asyncio
import time
from collections.abc import Awaitable
from typing import Any

from runner.model import cpython

_TASKS_WAIT = 5.0  # for the clean-up of the tasks that it left
_THREADS_WAIT = 0.1  # enough for idle threads to end


def run(awaitable: Awaitable[Any]) -> Any:
    """Like `asyncio.run`, but the tasks and threads that it leaves cannot hold back its value for ever."""
    if _is_loop_running():  # `poll` in a notebook, or in an async test
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(1) as thread:
            return thread.submit(run, awaitable).result()

    async def main() -> Any:
        return await awaitable

    runner = asyncio.Runner()
    try:
        return runner.run(main())
    finally:
        _close(runner.get_loop())


def _is_loop_running() -> bool:
    try:
        return bool(asyncio.get_running_loop())
    except RuntimeError:
        return False


def _close(loop: asyncio.AbstractEventLoop) -> None:
    threads = cpython.default_executor_threads(loop)
    try:
        if tasks := asyncio.all_tasks(loop):
            for task in tasks:
                task.cancel()
            loop.run_until_complete(asyncio.wait(tasks, timeout=_TASKS_WAIT))
        loop.run_until_complete(loop.shutdown_asyncgens())
    finally:
        asyncio.set_event_loop(None)
        loop.close()
    deadline = time.monotonic() + _THREADS_WAIT
    for thread in list(threads):
        thread.join(max(deadline - time.monotonic(), 0))
