"""Fresh processes with no queue behind them. The address is a file that lists the inputs."""

import json
import os

from bench.peers import load


def fill(path, workload, inputs):
    with open(path, "w") as file:
        json.dump(inputs, file)


def serve(path, workload, kind):
    with open(path) as file:
        inputs = json.load(file)
    succeeded = {"pool": _pool, "forks": _forks}[kind](load(workload), inputs)
    os.symlink(str(succeeded), f"{path}.done")  # appears whole


def done(path):
    return int(os.readlink(f"{path}.done")) if os.path.islink(f"{path}.done") else 0


def _pool(work, inputs):
    import multiprocessing

    with multiprocessing.get_context("fork").Pool(2, maxtasksperchild=1) as pool:
        return len(pool.map(work, inputs, chunksize=1))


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
