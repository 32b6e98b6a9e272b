"""Chooses how jobs start from a survey of the entry's import, or refuses the entry."""

import os
import time
from typing import Any

from runner_pool import boot, procs, scratch
from runner_pool.plan import Plan
from runner_pool.sharing import imports, lazy
from runner_pool.sharing.findings import Findings, Hazard
from runner_pool.sharing.survey import Survey


class Refused(Exception):
    """The entry cannot run in a pool of this size."""


def make(config: boot.Config, description: Any, survey: Survey, found: Findings) -> Plan:
    fastest = "spawn" if found.needs_spawn or not procs.LINUX else "reimport" if found.hazards else "fork"
    start = config["start"] or fastest
    causes = _one_for_each_place(found.hazards) if procs.LINUX else ["the system is not safe to fork"]
    return {
        "start": start,
        "description": description,
        "causes": [] if config["start"] else causes,
        "packages": survey.shareable_packages(scratch.base()) if start == "reimport" else [],
        "path": imports.surroundings()[1],
        "waits_for_call": found.has_writers,
        "has_finalizers": bool(survey.code.in_functions(r"def __del__")),
        "no_learning": next(map(str, survey.code.in_functions(lazy.CHANGES_SURROUNDINGS)), None),
    }


def _one_for_each_place(hazards: list[Hazard]) -> list[str]:
    first = {hazard.place: hazard for hazard in reversed(hazards)}
    return [
        str(hazard)
        for hazard in hazards
        if first[hazard.place] is hazard and (hazard.place or len(first) == 1)
    ]


def refuse_conflicts(
    config: boot.Config, folder: str, found: Findings, home: imports.Surroundings, seconds: float
) -> None:
    """Call while this process holds what its import took, which took `seconds`."""
    if config["size"] == 1:
        return
    remedy = "Move that line into the task, or run one job at a time with --size 1."
    if found.single_writers:
        what, place, _ = found.single_writers[0]
        raise Refused(f"{place or 'the entry'} {what}, and jobs side by side would corrupt it. {remedy}")
    if found.may_be_exclusive and (error := _second_import(config, folder, home, 2 * seconds + 2)):
        raise Refused(
            f"{error}\nEach job must import the entry for itself, and a second import fails while "
            f"the first holds its port or file. {remedy}"
        )


def _second_import(config: boot.Config, folder: str, home: imports.Surroundings, patience: float) -> str:
    import subprocess

    env, _, cwd = home
    command = boot.command("planning", config["roots"], folder)
    # One that waits for the first is no failure: the jobs then take turns.
    trial = subprocess.Popen(command, env=env, cwd=cwd, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    deadline = time.monotonic() + patience
    while trial.poll() is None and time.monotonic() < deadline:
        time.sleep(0.005)
    trial.kill()
    return procs.read(os.path.join(folder, "conflict")).decode()


def main() -> None:
    """The second import. It runs no exit hook, as a job would not have."""
    folder, config, _ = boot.arguments()
    try:
        boot.load(config)
    except Exception as error:
        with open(os.path.join(folder, "conflict"), "w", encoding="utf-8", errors="replace") as file:
            file.write(str(error))
    os._exit(0)
