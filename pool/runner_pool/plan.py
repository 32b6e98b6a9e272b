"""How jobs start. If they cannot share the entry's import, the first template saves this for the next."""

import marshal
import os
from typing import Any, TypedDict

from runner_pool import procs, sources
from runner_pool.sharing import imports

_FILE = "plan"


class Plan(TypedDict):
    start: str  # "fork", "reimport" or "spawn"
    description: Any
    causes: list[str]
    packages: list[imports.Import]  # for the template to hold
    path: list[str]  # the import path, once the entry has loaded
    waits_for_call: bool  # whether a child imports only once it has a call
    has_finalizers: bool  # whether the user's code defines __del__
    no_learning: str | None  # the line that rules out preloading what jobs import


def save(folder: str, plan: Plan) -> None:
    sources.save(folder)
    with open(os.path.join(folder, _FILE), "wb") as file:
        marshal.dump(plan, file)  # type: ignore[arg-type]


def read(folder: str) -> Plan | None:
    data = procs.read(os.path.join(folder, _FILE))
    return marshal.loads(data) if data else None
