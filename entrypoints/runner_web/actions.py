"""The POSTs. Stored names travel in the URL, because a browser rewrites line breaks in a form's fields."""

from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from runner import Conflict, parse_json
from runner_web.reading import filters_of, job_of, jobs_of
from runner_web.rendering import url


def retry(request: Request) -> Response:
    job = job_of(request)
    if not jobs_of(request).retry(job.id):
        raise Conflict(f"job {job.id} is {job.status}; only a dead, error or cancelled job can be retried")
    return _show(f"/jobs/{job.id}")


def cancel(request: Request) -> Response:
    job, kill = job_of(request), "kill" in request.query_params
    if not jobs_of(request).cancel(job.id, kill=kill):
        raise Conflict(f"job {job.id} has already finished")
    return _show(f"/jobs/{job.id}")


async def signal(request: Request) -> Response:
    id = request.path_params["id"]
    async with request.form(max_files=0) as form:
        name = str(form.get("name") or request.query_params.get("name", ""))
        payload = parse_json(str(form.get("payload", "")).strip() or "null", "the payload")
    await run_in_threadpool(jobs_of(request).signal, id, name, payload)
    return _show(f"/jobs/{id}", signalled=1)


def retry_all(request: Request) -> Response:
    filters = filters_of(request)
    return _show("/jobs", **filters, retried=jobs_of(request).retry_all(**filters))


def cancel_all(request: Request) -> Response:
    filters = filters_of(request)
    return _show("/jobs", **filters, cancelled=jobs_of(request).cancel_all(**filters))


def pause(request: Request) -> Response:
    jobs_of(request).pause(request.query_params.get("queue", ""))
    return _show("/#queues")


def resume(request: Request) -> Response:
    jobs_of(request).resume(request.query_params.get("queue", ""))
    return _show("/#queues")


def _show(path: str, **query: Any) -> Response:
    return RedirectResponse(url(path, **query), 303)
