"""Refusing two different tasks of one name in one service."""

from collections.abc import Iterable, Mapping

from runner.execution.entries import origin
from runner.model.catalog import Catalog
from runner.service.runs import Executor


def refuse_clashes(catalog: Catalog, executors: Iterable[Executor], origins: Mapping[str, str]) -> None:
    """`origins` are those of the tasks that are about to be added."""
    known = [(name, origin(task)) for name, task in list(catalog.tasks.items())]
    for executor in list(executors):
        if not executor.claim_filter.own_pins_only:
            known += [(name, task["origin"]) for name, task in executor.descriptions.items()]
    for name, old in known:
        if (new := origins.get(name, old)) != old:
            advice = "to replace a pool's, stop that pool first"
            raise ValueError(f"two different tasks are named {name!r}: {old}, and {new}; {advice}")
