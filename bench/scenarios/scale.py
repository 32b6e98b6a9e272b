"""A store that holds a million rows."""

from bench import fixtures
from bench.draining import rates, reusing
from bench.figures import figure, only


def crowded(lab):
    """No-op jobs with --reuse 0 beside a million other rows of each kind, against none."""
    sides = {"none": (reusing(lab, priority=1), 8000)}
    for kind in ("due", "done", "not yet due", "paused", "for another task"):
        queue = "default" if kind == "paused" else fixtures.BULK
        sides[kind] = (reusing(lab, fixtures.million(lab, kind), queue=queue, priority=1), 8000)
    runs = rates(lab, sides)
    for kind in list(sides)[1:]:
        yield figure(f"Beside a million rows {kind}", "jobs/s", only(runs, kind, "none"), at_least=0.9)


def dashboard(lab):
    """The dashboard's pages and `runner status` with a million jobs, and its cost to a busy worker."""
