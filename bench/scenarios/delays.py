"""How long one thing takes."""

import sys
import time
from functools import partial
from statistics import median

from bench.draining import pooled, rq
from bench.figures import figure, only
from bench.processes import ROOT, RUNNER, Process, calling, command_ms, timed, workers
from runner import Jobs
from tests import servers


def latency(lab):
    """From a push in one process to the job's start in another, idle one, against Celery."""
    from bench.peers import with_celery

    def measure(process, push):
        path, delays = lab.path(), []
        for count in range(1, lab.scaled(60)):
            start = time.monotonic()
            push(path)
            time.sleep(0.015)
            delays.append(process.stamps(path, count)[-1][0] - start)
        return median(delays[5:]) * 1000  # the first wait for the workers to start

    def ours():
        with Jobs.open(store := lab.path()) as jobs, workers(store, "noop") as process:
            return measure(process, partial(jobs.push, "work"))

    def celery():
        with servers.redis() as port, Process(calling(with_celery.serve, port)) as process:
            app, task = with_celery.connect(port)
            with app:
                return measure(process, task.delay)

    yield figure("Push to start", "ms", lab.race({"runner": ours, "Celery": celery}), at_most=0.5)


def kill(lab):
    """From kill -9 of a job's process to the job running again, against RQ."""
    kills = 7

    def measure(side):
        path, delays = lab.path(), []
        with side([path]) as (process, _):
            for count in range(1, kills + 1):
                pid = process.stamps(path, count)[-1][1]
                time.sleep(0.05)
                [victim] = [each for each in process.tree() if each.pid == pid]
                start = time.monotonic()
                victim.kill()
                time.sleep(0.05)
                delays.append(process.stamps(path, count + 1)[-1][0] - start)
        return median(delays) * 1000

    sides = {"runner": pooled(lab, "hold", max_attempts=kills + 1), "RQ": rq(lab, "hold", retries=kills)}
    runs = lab.race({name: partial(measure, side) for name, side in sides.items()})
    title = "Rerun after kill -9 of a job"
    yield figure(title, "ms", runs, at_most=0.5)
    yield figure(title, "ms", only(runs, "runner"), at_most=15)


def restart(lab):
    """From restarting a killed worker to both of its jobs running again."""

    def measure():
        store, path = lab.path(), lab.path()
        with pooled(lab, "hold", store=store)([path, path]) as (process, _):
            process.stamps(path, 2)
        start = time.monotonic()
        with workers(store, "hold") as process:
            return (process.stamps(path, 4)[-1][0] - start) * 1000

    yield figure("Rerun after kill -9 of the worker", "ms", lab.race({"runner": measure}), at_most=1000)


def commands(lab):
    """`runner push` and `runner status`, against importing click."""
    store, floor = lab.path(), 'python -c "import click"'
    sides = {
        "runner push": partial(command_ms, [RUNNER, "push", "work", "1", "--db", store]),
        "runner status": partial(command_ms, [RUNNER, "status", "--db", store]),
        floor: partial(command_ms, [sys.executable, "-c", "import click"]),
    }
    runs = lab.race(sides, lab.rounds * 3)
    for command in ("runner push", "runner status"):
        yield figure(f"Running `{command}`", "ms", only(runs, command, floor), at_most=2)


def crashtest(lab):
    """Exploring every kill point of a 30-line handler."""
    from runner.testing import crash_test

    def explore():
        entry = f"{ROOT}/bench/workloads/orders.py:load"
        crash_test(entry, 20, observe=lambda folder: (folder / "summary.json").read_text())

    runs = lab.race({"runner": lambda: timed(explore)[0]})
    yield figure("Crash test of a 30-line handler", "s", runs, at_most=3)
