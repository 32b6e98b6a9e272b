"""Runs an async handler for a caller that is not itself async."""

import asyncio
import threading
from collections.abc import Awaitable
from typing import Any

# Long enough for idle threads and obedient tasks to end.
_WIND_DOWN = 0.1


def run(awaitable: Awaitable[Any]) -> Any:
    """Like `asyncio.run`, but the tasks and threads that it leaves cannot hold back its value."""
    if asyncio._get_running_loop():  # `poll` in a notebook, or in an async test
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(1) as thread:
            return thread.submit(run, awaitable).result()

    async def main() -> Any:
        return await awaitable

    runner, threads = asyncio.Runner(), threading.active_count()
    try:
        return runner.run(main())
    finally:
        if asyncio.all_tasks(runner.get_loop()) or threading.active_count() != threads:
            asyncio.set_event_loop(None)
            closer = threading.Thread(target=runner.close, name="runner-closer")
            closer.start()
            closer.join(_WIND_DOWN)
        else:
            runner.close()
