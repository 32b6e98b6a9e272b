"""Threads that an import left running. A fork copies none of them, and may wait for one for ever."""

import os
import time

from runner_pool import procs
from runner_pool.sharing import libraries
from runner_pool.sharing.findings import Findings, Hazard
from runner_pool.sharing.users_code import UsersCode

# A thread that has been joined, or has not yet named itself, needs a moment.
_SETTLING = 0.1


def survey(found: Findings, code: UsersCode) -> None:
    if not _harmful():
        return
    libraries.stop_idle_threads()
    if (pid := os.fork()) == 0:  # some libraries, OpenBLAS among them, stop their threads at a fork
        os._exit(0)
    procs.reap(pid)
    deadline = time.monotonic() + _SETTLING
    while (left := _harmful()) and time.monotonic() < deadline:
        time.sleep(0.002)
    for place in dict.fromkeys(code.place_of("thread", tid) for tid in left):
        found.hazards.append(Hazard("leaves a thread running, which a fork would not copy", place))


def _harmful() -> list[int]:
    others = [tid for tid in procs.threads() if tid != os.getpid()]
    names = {tid: procs.read(f"/proc/self/task/{tid}/comm").strip() for tid in others}
    return [tid for tid, name in names.items() if name and name not in libraries.HARMLESS_THREADS]
