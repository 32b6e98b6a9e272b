"""The rate at which workers drain a full queue, measured in one way for every side.

Two jobs note the time as they start: one a tenth of the way in, and one as far from the end. So
start-up is left out, and nobody asks the store anything until the race is over. Then the store
must say that every job succeeded.

A side is a context manager. It takes the inputs, and gives its process and a count of finished jobs.
"""

from contextlib import contextmanager, nullcontext
from importlib import import_module

from bench import inline
from bench.processes import Process, calling, workers
from runner import Jobs
from tests import servers


def drain(lab, side, count, afterwards=None):
    """Jobs a second. `afterwards` is given the workers' process before it is ended."""
    count, path = lab.scaled(count), lab.path()
    margin = count // 20 * 2  # even, so that both stamps fall at the same point of two workers' cycle
    inputs = [None] * count
    inputs[margin] = inputs[-margin] = path
    with side(inputs) as (process, done):
        (start, _), (end, _) = process.stamps(path, 2)
        process.until(lambda: done() == count)
        if afterwards:
            afterwards(process)
    return (count - 2 * margin) / (end - start)


def place(lab, store):
    """A context manager for an address: a new one of the kind that `store` names, else `store` itself."""
    kinds = {"file": lambda: nullcontext(lab.path()), "redis": servers.redis, "postgres": lab.database}
    return kinds[store]() if store in kinds else nullcontext(store)


def pooled(lab, workload, *options, store="file", **push_options):
    return _ours(lab, store, lambda address: workers(address, workload, *options), push_options)


def reusing(lab, store="file", **push_options):
    return pooled(lab, "noop", "--reuse", 0, store=store, **push_options)


def threaded(lab, concurrency, *, two_processes, store="file"):
    def start(address):
        return Process(calling(inline.serve, address, concurrency, two_processes))

    return _ours(lab, store, start, {})


def _ours(lab, store, start, push_options):
    @contextmanager
    def side(inputs):
        with place(lab, store) as address, Jobs.open(address, service=False) as jobs:
            batch = jobs.map("work", inputs, **push_options)
            with start(address) as process:
                yield process, lambda: batch.stats().done

    return side


def peer(lab, name, store, workload="noop", *options, **push_options):
    module = import_module(f"bench.peers.{name}")

    @contextmanager
    def side(inputs):
        with place(lab, store) as address:
            module.fill(address, workload, inputs, **push_options)
            with Process(calling(module.serve, address, workload, *options)) as process:
                yield process, lambda: module.done(address)

    return side


def rq(lab, workload, **push_options):
    return peer(lab, "with_rq", "redis", workload, **push_options)


def rates(lab, sides):
    """Races sides, each given with the arguments of `drain`. Counts differ so that runs last alike."""
    return lab.race({name: lambda given=given: drain(lab, *given) for name, given in sides.items()})
