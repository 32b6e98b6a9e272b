"""Large stores."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

from bench import fixtures
from bench.draining import rates, reusing
from bench.figures import figure, only
from bench.processes import RUNNER, Process, command_ms, timed, workers
from runner import Jobs

_PAGES = (
    "/",
    "/jobs",
    "/jobs?status=done",
    "/jobs?status=dead",
    "/jobs?status=running",
    f"/jobs?batch={fixtures.BULK}",
    "/jobs?task=absent",
    "/jobs/5000",
    "/errors",
    "/schedules",
    "/metrics",
)
# An open page fetches itself this often, at most.
_REFRESH = 2


def crowded(lab):
    """No-op jobs with --reuse 0 beside a million other rows of each kind, against none."""
    sides = {"none": (reusing(lab, priority=1), 8000)}
    for kind in ("due", "done", "not yet due", "paused", "for another task"):
        queue = "default" if kind == "paused" else fixtures.BULK
        sides[kind] = (reusing(lab, fixtures.million(lab, kind), queue=queue, priority=1), 8000)
    runs = rates(lab, sides)
    for kind in list(sides)[1:]:
        yield figure(f"Beside a million rows {kind}", "jobs/s", only(runs, kind, "none"), at_least=0.9)


def lanes(lab):
    """No-op jobs with --reuse 0, spread over many queues or batches, against one."""
    for option, count in (("batch", 1000), ("queue", 100), ("queue", 1000)):
        sides = {"many": (_spread(lab, option, count), 2000), "one": (reusing(lab), 4000)}
        yield figure(f"Spread over {count:,} values of {option}", "jobs/s", rates(lab, sides))


def _spread(lab, option, count):
    @contextmanager
    def side(inputs):
        with Jobs.open(path := lab.path(), service=False) as jobs:
            share = -(-len(inputs) // count)
            for start in range(0, len(inputs), share):
                jobs.map("work", inputs[start : start + share], **{option: str(start)})
            with workers(path, "noop", "--reuse", 0) as process:
                yield process, lambda: jobs.stats().value.done

    return side


def dashboard(lab):
    """The dashboard's pages and `runner status` with a million jobs, and its cost to a busy worker."""
    store = fixtures.million(lab, "done")
    with Jobs.open(store, service=False) as jobs:
        fixtures.fail(jobs, lab.scaled(10_000))
    with _browser(store) as fetch:
        sides = {f"The page {page}": lambda page=page: timed(fetch, page)[0] * 1000 for page in _PAGES}
        sides["`runner status`"] = partial(command_ms, [RUNNER, "status", "--db", store])
        for name, times in lab.race(sides).items():
            yield figure(f"{name}, with a million jobs", "ms", {"runner": times}, at_most=200)

        busy = reusing(lab, store)
        runs = rates(lab, {"open": (_watched(busy, fetch), 20_000), "closed": (busy, 20_000)})
        yield figure("A busy worker, with the dashboard open", "jobs/s", runs, at_least=0.95)


@contextmanager
def _browser(store):
    """Starts a dashboard, and gives a function that fetches its pages."""
    import httpx

    with Process([RUNNER, "dashboard", "--port", 0, "--db", store]) as server:
        url, base = server.until(lambda: re.search(r"(http://[^/]+)/\S+(?=\n)", server.log)).group(0, 1)
        with httpx.Client(base_url=base, follow_redirects=True, trust_env=False, timeout=60) as client:
            client.get(url).raise_for_status()
            yield lambda page: client.get(page).raise_for_status()


def _watched(side, fetch):
    """The same side, while someone has the overview open."""

    def watch(closed):
        rest = 0.6  # so that the first fetch falls within the measured part of the run
        while not closed.wait(rest):
            fetch("/")
            rest = _REFRESH

    @contextmanager
    def watched(inputs):
        with side(inputs) as running, ThreadPoolExecutor(1) as thread:
            watching = thread.submit(watch, closed := threading.Event())
            try:
                yield running
            finally:
                closed.set()
            watching.result()

    return watched
