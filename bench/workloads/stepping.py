from bench.workloads import stamp
from runner import task


@task(durable=True)
def work(path, ctx):
    ctx.step("stamp", stamp, path)
