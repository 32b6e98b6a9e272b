"""What a request names: the store, a job, filters and numbers."""

from typing import Any

from starlette.requests import Request

from runner import JobNotFound, JobRecord, Jobs

FILTERS = ("status", "queue", "task", "batch", "reason", "schedule_id", "parent_id")


def jobs_of(request: Request) -> Jobs:
    jobs: Jobs = request.app.state.jobs
    return jobs


def job_of(request: Request) -> JobRecord:
    job = jobs_of(request).get(request.path_params["id"])
    if job is None:
        raise JobNotFound(f"there is no job {request.path_params['id']}; it may have been pruned")
    return job


def filters_of(request: Request, names: tuple[str, ...] = FILTERS) -> dict[str, Any]:
    return {name: value for name in names if (value := request.query_params.get(name))}


def number_of(request: Request, name: str) -> int | None:
    text = request.query_params.get(name)
    if text and not (text.isdecimal() and len(text) < 10):
        raise ValueError(f"{name} must be a whole number, not {text!r}")
    return int(text) if text else None
