import time

from runner import task


@task(durable=True)
def steps(count, ctx):
    return [ctx.step("tick", time.monotonic) for _ in range(count)]


@task
def child(number):
    return number


@task(durable=True)
def parent(count, ctx):
    return sum(job.result for job in ctx.map("children", child, range(count)))
