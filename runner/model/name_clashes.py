"""Live workers that have different code under one task name, so that a push may get either."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable

from runner.model.claim_filter import ClaimFilter, Offer


def name_clashes(offers: Iterable[Offer]) -> dict[str, list[str]]:
    """The files, by task. Copies of one file in different folders are no clash."""
    by_task: dict[str, set[tuple[str, str, frozenset[str] | None]]] = {}
    for offer in offers:
        queues = ClaimFilter(*offer["offer"]).queues
        for task, source in offer.get("sources", {}).items():
            served = None if queues is None else frozenset(queues)
            by_task.setdefault(task, set()).add((source["file"], source["code"], served))
    found: dict[str, set[str]] = {}
    for task, sources in by_task.items():
        for (file, code, mine), (other_file, other_code, theirs) in itertools.combinations(sources, 2):
            is_copy = code == other_code and os.path.basename(file) == os.path.basename(other_file)
            share_a_queue = mine is None or theirs is None or not mine.isdisjoint(theirs)
            if file != other_file and share_a_queue and not is_copy:
                found.setdefault(task, set()).update((file, other_file))
    return {task: sorted(files) for task, files in sorted(found.items())}
