"""Tasks and shortcuts that the API's tests share."""

from runner import NonRetryableJobError, task
from runner.store import ops


@task
def echo(input):
    return input


@task
def fail(input):
    raise RuntimeError(f"broken: {input}")


@task
def halve(number):
    if number % 2:
        raise NonRetryableJobError(f"{number} is odd")
    return number // 2


def run(jobs, task, input=None, **options):
    """Pushes a job to a handle with no service, runs all that is due, and returns the job."""
    jobs.process([task])
    job = jobs.push(task.name, input, **options)
    jobs.poll()
    return jobs.get(job.id)


def statuses(jobs, *records):
    return [jobs.get(record.id).status for record in records]


def query(jobs, sql, **params):
    return jobs._store.transact(ops.READ, lambda tx: tx.select(dict, sql, **params))
