"""An entry whose jobs do nothing, for measuring what a job costs beside another entry."""

from runner.model.tasks import task

NAME = "runner-check"


@task(name=NAME, max_attempts=1)
def idle() -> None:
    pass
