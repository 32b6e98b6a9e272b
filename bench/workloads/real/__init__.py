"""Handlers written as people write them, each on a library in wide use."""

import os


def output(name):
    """A path in the run's folder."""
    return os.path.join(os.environ["BENCH_OUTPUT"], name)
