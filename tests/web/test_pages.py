import re
from datetime import UTC, datetime

from runner import Jobs, task
from tests import servers
from tests.support import require, until
from tests.web import hostile


def listed(answer):
    return re.findall(r'<tr id="job-(\d+)"', answer.text)


def test_hostile_text_is_escaped_on_every_page(db, client, dashboard):
    paths = [f"/jobs/{job.id}" for job in hostile.fill(client)]
    for path in ("/", "/jobs", "/errors", "/schedules", *paths):
        answer = dashboard.user.get(path)
        assert answer.status_code == 200 and "&lt;img id=planted" in answer.text, path
        assert not re.search("<img id=planted|[\0\x1b\u202e]", answer.text), path
    assert "NaN" in dashboard.user.get(paths[0]).text
    assert dashboard.user.get(paths[0] + "/json").json()["result"][hostile.TEXT][:2] == [hostile.TEXT, None]


def test_bad_requests_are_refused_with_a_reason(db, client, dashboard):
    done, _, waiting = hostile.fill(client)
    for path, status, reason in [
        ("/jobs/999", 404, "no job 999"),
        ("/jobs/%00%ff", 404, "no job"),
        ("/jobs/" + "9" * 5000, 404, "no job"),
        ("/jobs/999/log", 404, "no job"),
        ("/static/%00", 404, "Not Found"),
        ("/static/%2e%2e/guard.py", 404, "Not Found"),
        ("/jobs?status=odd", 400, "must be one of"),
        ("/jobs?queue=%00", 400, "NUL"),
        ("/errors?task=" + "x" * 300, 400, "limit is 255"),
        ("/jobs?page=-1", 400, "whole number"),
        ("/jobs?page=999999999", 400, "limit"),
        (f"/jobs/{done.id}?attempt=0", 400, "positive"),
        ("/?span=1y", 400, "must be one of"),
    ]:
        answer = dashboard.user.get(path)
        assert (answer.status_code, reason in answer.text) == (status, True), path
    for path, form, status, reason in [
        (f"/jobs/{done.id}/retry", {}, 409, "can be retried"),
        (f"/jobs/{done.id}/cancel", {}, 409, "already finished"),
        (f"/jobs/{done.id}/signal", {"name": "go"}, 409, "already finished"),
        (f"/jobs/{waiting.id}/signal", {"name": "go", "payload": "{"}, 400, "not valid JSON"),
        (f"/jobs/{waiting.id}/signal", {}, 400, "blank"),
        ("/jobs/999/retry", {}, 404, "no job"),
        ("/queues/pause", {}, 400, "blank"),
    ]:
        answer = dashboard.user.post(path, data=form)
        assert (answer.status_code, reason in answer.text) == (status, True), path


def test_extreme_values_are_clipped(client, dashboard):
    @task(max_attempts=1)
    def extreme(value, ctx):
        ctx.progress(10**400, 1)
        raise ValueError(value[0])

    client.process([extreme])
    job = client.push(extreme, ["x" * 3_000_000, *range(100_000)])
    client.poll()
    late = client.push("late", delay=datetime.max.replace(tzinfo=UTC))
    for path in ("/", "/jobs", "/errors", f"/jobs/{job.id}", f"/jobs/{late.id}"):
        answer = dashboard.user.get(path)
        assert answer.status_code == 200 and len(answer.text) < 100_000, path
    assert dashboard.user.get(f"/jobs/{job.id}/json").json()["input"] == job.input


def test_filters_and_pages_cover_each_job_once(db, client, dashboard):
    client.map("a", range(120), queue="one", batch="b")
    other = client.push("z", queue="two")
    client.cancel(other.id)
    pages = [dashboard.user.get("/jobs", params={"batch": "b", "page": n}) for n in (1, 2, 3)]
    assert [id for page in pages for id in listed(page)] == [j.id for j in client.list(batch="b", limit=200)]
    assert ["Older" in page.text for page in pages] == [True, True, False]
    for query in ("queue=two", "task=z&queue=", "status=cancelled"):
        assert listed(dashboard.user.get(f"/jobs?{query}")) == [other.id]


def test_an_outage_gets_a_page_and_then_passes(serve, monkeypatch):
    require(servers.postgres_programs(), "PostgreSQL's initdb")
    with servers.Postgres() as server:
        monkeypatch.setenv("RUNNER_DB", server.url)
        with Jobs.open(service=False) as jobs:
            job = jobs.push("kept")
        dashboard = serve()
        server.stop()
        for path in ("/", "/jobs", f"/jobs/{job.id}", "/metrics"):
            answer = dashboard.user.get(path)
            assert (answer.status_code, "The store is not answering" in answer.text) == (503, True), path
        server.start()
        until(lambda: listed(dashboard.user.get("/jobs")) == [job.id])
