"""The routes, and the page that each kind of refusal gets."""

from pathlib import Path

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from runner import Conflict, JobNotFound, Jobs, StoreError, printable
from runner_web import actions, metrics, pages
from runner_web.rendering import render

# The first that fits is used.
_PROBLEMS: dict[type[Exception], tuple[int, str]] = {
    StoreError: (503, "The store is not answering"),
    JobNotFound: (404, "No such job"),
    Conflict: (409, "Nothing was changed"),
    ValueError: (400, "That cannot be used"),
}


def application(jobs: Jobs) -> Starlette:
    """It checks no token: wrap it in a `Guard`."""
    app = Starlette(
        routes=[
            Route("/", pages.overview),
            Route("/jobs", pages.listing),
            Route("/jobs/retry", actions.retry_all, methods=["POST"]),
            Route("/jobs/cancel", actions.cancel_all, methods=["POST"]),
            Route("/jobs/{id}", pages.job),
            Route("/jobs/{id}/json", pages.job_json),
            Route("/jobs/{id}/log", pages.job_log),
            Route("/jobs/{id}/retry", actions.retry, methods=["POST"]),
            Route("/jobs/{id}/cancel", actions.cancel, methods=["POST"]),
            Route("/jobs/{id}/signal", actions.signal, methods=["POST"]),
            Route("/errors", pages.errors),
            Route("/schedules", pages.schedules),
            Route("/queues/pause", actions.pause, methods=["POST"]),
            Route("/queues/resume", actions.resume, methods=["POST"]),
            Route("/metrics", metrics.scrape),
            Mount("/static", StaticFiles(directory=Path(__file__).with_name("static"))),
        ],
        exception_handlers=dict.fromkeys([*_PROBLEMS, HTTPException], _problem),
    )
    app.state.jobs = jobs
    return app


def _problem(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        status, title, detail = error.status_code, error.detail, ""
    else:
        status, title = next(found for kind, found in _PROBLEMS.items() if isinstance(error, kind))
        detail = str(error)
    if request.scope["path"] == "/metrics":
        return PlainTextResponse(f"{title}. {printable(detail)}\n", status)
    live = status == 503 and request.method == "GET"
    return render(request, "problem", status, title=title, detail=detail, code=status, live=live)
