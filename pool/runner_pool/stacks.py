"""Where a child was when it crashed, or ran out of time."""

import faulthandler
import os
from typing import Any

from runner_pool.cpython import raw_signal
from runner_pool.signals import DUMP

_sink = -1


def report_to(sink: int) -> None:
    global _sink
    _sink = sink
    faulthandler.enable(sink)
    faulthandler.register(DUMP, sink)


def follow(coroutine: Any) -> None:
    """Adds a coroutine to the dump. While it awaits, it is on no thread's stack."""

    def dump(*_: object) -> None:
        lines, awaited = [], coroutine
        while (frame := getattr(awaited, "cr_frame", None)) and not awaited.cr_running:
            code, awaited = frame.f_code, awaited.cr_await
            lines.append(f'  File "{code.co_filename}", line {frame.f_lineno} in {code.co_name}\n')
        if lines:
            os.write(_sink, os.fsencode("".join(["Awaiting (most recent call first):\n", *lines[::-1]])))

    faulthandler.unregister(DUMP)
    raw_signal.signal(DUMP, dump)
    faulthandler.register(DUMP, _sink, chain=True)
