"""Describing tasks for their worker, with the fingerprints of their code."""

from __future__ import annotations

import marshal
import os
import sys
from collections.abc import Mapping

from runner.execution import entries
from runner.model.tasks import AnyTask, TaskDescription
from runner_pool import procs


def describe(tasks: Mapping[str, AnyTask]) -> dict[str, TaskDescription]:
    from runner.execution.fingerprint.digests import fingerprints  # it loads much of the compiler's tooling

    return {
        name: {
            **tasks[name].describe(),
            "origin": entries.origin(tasks[name]),
            "file": entries.file_of(tasks[name]),
            "code": found.code,
            "state": found.state,
            # A script's task may read objects that no fingerprint covers.
            "shareable": tasks[name].__module__ != "__main__",
        }
        for name, found in fingerprints(tasks).items()
    }


def describe_leanly(tasks: Mapping[str, AnyTask]) -> dict[str, TaskDescription]:
    """For a template: where that would load modules that slow every fork, a fork does it."""
    is_heavy_already = "ast" in sys.modules and "hashlib" in sys.modules
    if is_heavy_already or not procs.LINUX or len(procs.threads()) > 1:
        return describe(tasks)
    reader, writer = os.pipe()
    if (pid := os.fork()) == 0:
        try:
            with open(writer, "wb") as pipe:
                marshal.dump(describe(tasks), pipe)
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader, "rb") as pipe:
        data = pipe.read()
    procs.reap(pid)
    found: dict[str, TaskDescription] = marshal.loads(data) if data else describe(tasks)
    return found
