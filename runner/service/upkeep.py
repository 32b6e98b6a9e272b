"""Pruning and backing up."""

import os
import time
from collections.abc import Iterator

from runner.execution import atomic
from runner.store.ops import Store
from runner.store.transitions import chores, pruning

# Long enough for a writer that polls for the lock to find it free.
_PAUSE = 0.003


def prune(store: Store, age_ms: int) -> Iterator[int]:
    """Yields how many jobs each short transaction deleted."""
    cutoff = store.run(pruning.cutoff, age_ms)
    for name in store.run(pruning.batches_begun_by, cutoff):
        yield from prune_batch(store, name, cutoff)
    after = 0
    while span := store.run(pruning.candidates, cutoff, after):
        yield (deleted := store.run(pruning.delete, cutoff, span["ids"]) if span["ids"] else 0)
        if deleted:
            time.sleep(_PAUSE)  # then the same span again, for the children of those that went
        else:
            after = span["end"]
    while store.run(chores.fold_tallies):
        yield 0


def prune_batch(store: Store, name: str, cutoff: int) -> Iterator[int]:
    batch = store.run(pruning.finished_batch, name, cutoff)
    if batch and store.run(pruning.mark_batch, batch):
        while (deleted := store.run(pruning.delete_marked, name)) is not None:
            yield deleted
            time.sleep(_PAUSE)


def backup(store: Store, path: str) -> None:
    if os.path.lexists(path):
        raise ValueError(f"{path} already exists; a backup overwrites nothing")
    with atomic.replace(path, "runner-backup") as draft:
        draft.touch(0o600)
        store.run(chores.backup, str(draft))
