"""Processes with no queue behind them. The address is a file that lists the inputs."""

import gc
import importlib
import json
import os
import sys
from contextlib import suppress

from bench.peers import load


def fill(path, workload, inputs):
    with open(path, "w") as file:
        json.dump(inputs, file)


def serve(path, workload, kind, *options):
    with open(path) as file:
        inputs = json.load(file)
    run = {"pool": _pool, "forks": _forks, "preloaded forks": _preloaded_forks, "joblib": _joblib}[kind]
    succeeded = run(load(workload), inputs, *options)
    os.symlink(str(succeeded), f"{path}.done")  # appears whole


def done(path):
    return int(os.readlink(f"{path}.done")) if os.path.islink(f"{path}.done") else 0


def _pool(work, inputs):
    import multiprocessing

    with multiprocessing.get_context("fork").Pool(2, maxtasksperchild=1) as pool:
        return len(pool.map(work, inputs, chunksize=1))


def _joblib(work, inputs, size=2):
    import joblib

    return len(joblib.Parallel(size)(map(joblib.delayed(work), inputs)))


def _preloaded_forks(work, inputs):
    """Imports all that a job will. A fork finds that out, as a call here would make polars hang."""
    reader, writer = os.pipe()
    if os.fork() == 0:
        work(None)
        with open(writer, "w") as pipe:
            json.dump(list(sys.modules), pipe)
        os._exit(0)
    os.close(writer)
    with open(reader) as pipe:
        for name in json.load(pipe):
            with suppress(ImportError):  # some are made at run time
                importlib.import_module(name)
    os.wait()
    gc.freeze()
    return _forks(work, inputs)


def _forks(work, inputs):
    statuses = []
    for started, each in enumerate(inputs):
        if started >= 2:
            statuses.append(os.wait()[1])
        if os.fork() == 0:
            work(each)
            os._exit(0)
    statuses += [os.wait()[1], os.wait()[1]]
    return statuses.count(0)
