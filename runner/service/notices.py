"""What a user should know when an executor starts."""

import logging
import shlex

from runner.model.name_clashes import name_clashes
from runner.service import events
from runner.service.runs import Executor
from runner.service.worker import offer_of
from runner.store.queries import overview
from runner.store.transitions import pins
from runner.store.tx import Tx


def say_at_start(tx: Tx, executor: Executor, worker: str) -> None:
    others = [
        offer for row in overview.workers(tx) if row["name"] != worker for offer in overview.offers(row)
    ]
    for task, files in name_clashes([offer_of(executor), *others]).items():
        if task in executor.descriptions:
            message = f"live workers have the task {task} from {' and '.join(files)}; a push may run either"
            events.say(logging.WARNING, "name_clash", message, task=task, files=files)
    if executor.claim_filter.skips_abandoned:
        for each in pins.abandoned(tx, sorted(executor.descriptions)):
            batch, task = each["batch"], each["task"]
            message = (
                f"an interrupted run left {each['n']:,} unfinished of batch {batch}, which this pool "
                f"will not run. To resume it, call jobs.map({task}, inputs, batch={batch!r}); "
                f"to cancel it, run: runner cancel --batch {shlex.quote(batch)}"
            )
            events.say(logging.WARNING, "abandoned", message, batch=batch)
