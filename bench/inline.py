"""An app that runs no-op jobs on its own threads."""

import os
import signal

from bench.workloads import noop
from runner import Jobs


def serve(store, concurrency, two_processes):
    if two_processes:
        os.fork()
    with Jobs.open(store, tasks=[noop.job], concurrency=concurrency):
        signal.pause()
