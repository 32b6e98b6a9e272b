import os

from matplotlib import pyplot

from bench.workloads import stamp
from bench.workloads.real import output
from runner import task


def work(path):
    stamp(path)
    figure, axes = pyplot.subplots()
    axes.plot([n * n % 53 for n in range(200)])
    figure.savefig(output(f"{os.getpid()}.png"))
    pyplot.close(figure)


job = task(work)
