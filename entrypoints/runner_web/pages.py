"""The pages. Starlette runs each on a thread, so a slow store holds up no other request."""

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from runner import Reason, Status, printable, shown_options, to_json
from runner_web import charts, timeline
from runner_web.reading import filters_of, job_of, jobs_of, number_of
from runner_web.rendering import now_ms, render

_PAGE = 50
_CHILDREN = 20
_ERRORS = 100
_LOG_TAIL = 60_000
_TIMELINE = 200


def overview(request: Request) -> Response:
    span = request.query_params.get("span", "1h")
    if span not in charts.SPANS:
        raise ValueError(f"span must be one of {', '.join(charts.SPANS)}, not {span!r}")
    reports, (minutes, step) = jobs_of(request).reports, charts.SPANS[span]
    found = reports.overview(batches=10)
    return render(
        request,
        "overview",
        now=found.now,
        overview=found,
        errors=reports.errors(limit=4),
        charts=charts.of_activity(reports.activity(minutes=minutes, step=step), step),
        span=span,
        spans=charts.SPANS,
    )


def listing(request: Request) -> Response:
    filters, page = filters_of(request), number_of(request, "page") or 1
    found = jobs_of(request).reports.listing(limit=_PAGE + 1, offset=(page - 1) * _PAGE, **filters)
    return render(
        request,
        "jobs",
        jobs=found[:_PAGE],
        more=len(found) > _PAGE,
        page=page,
        filters=filters,
        statuses=[status for status in Status if status is not Status.CLAIMED],
        reasons=list(Reason),
        changed={name: number_of(request, name) for name in ("retried", "cancelled")},
    )


def errors(request: Request) -> Response:
    filters = filters_of(request, ("queue", "task", "batch"))
    groups = jobs_of(request).reports.errors(limit=_ERRORS + 1, **filters)
    return render(request, "errors", groups=groups[:_ERRORS], more=len(groups) > _ERRORS, filters=filters)


def schedules(request: Request) -> Response:
    every, page = jobs_of(request).schedules(), number_of(request, "page") or 1
    shown = every[(page - 1) * _PAGE : page * _PAGE]
    return render(request, "schedules", schedules=shown, page=page, more=len(every) > page * _PAGE)


def job(request: Request) -> Response:
    jobs, found, now = jobs_of(request), job_of(request), now_ms()
    attempts, chosen = jobs.attempts(found.id), number_of(request, "attempt")
    events = timeline.events(attempts, jobs.reports.steps(found.id), found.finished_at or now)
    children = jobs.reports.listing(parent_id=found.id, limit=_CHILDREN)
    log = jobs.logs(found.id, chosen)
    return render(
        request,
        "job",
        now=now,
        job=found,
        options=shown_options(found),
        live=found.status is not Status.DONE,
        attempts=attempts,
        events=events[-_TIMELINE:],
        earlier=max(0, len(events) - _TIMELINE),
        children=children,
        chosen=chosen,
        log=log[-_LOG_TAIL:],
        log_is_cut=len(log) > _LOG_TAIL,
        signalled="signalled" in request.query_params,
    )


def job_json(request: Request) -> Response:
    return Response(to_json(job_of(request)), media_type="application/json")


def job_log(request: Request) -> Response:
    text = jobs_of(request).logs(request.path_params["id"], number_of(request, "attempt"))
    return PlainTextResponse(printable(text, lines=True))
