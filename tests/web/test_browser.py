import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from runner import Jobs, task
from tests.support import alive, until, write
from tests.web import hostile

TALKER = """
    import os, time
    from runner import task

    @task
    def talker(text, ctx):
        ctx.progress(1, 4)
        for part in ("first", "second", "third"):
            print("filler\\n" * 100 + part, text, flush=True)
            while not os.path.exists(part):
                time.sleep(0.01)
"""


def press(page, label):
    with page.expect_navigation():
        page.get_by_role("button", name=label, exact=True).click()


def test_every_page_shows_hostile_text_as_text_and_fits_a_phone(client, dashboard, page):
    paths = [f"/jobs/{job.id}" for job in hostile.fill(client)]
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.set_viewport_size({"width": 390, "height": 800})
    for path in ("/", "/jobs", "/errors", "/schedules", *paths):
        page.goto(path)
        expect(page.locator("main")).to_contain_text(hostile.MARKUP)
        expect(page.locator("#planted, main script")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") <= 390, path
    assert all(url.startswith(dashboard.url + "/") for url in asked)


def test_retry_from_the_errors_page_then_cancel(client, page):
    _, dead, _ = hostile.fill(client)
    page.get_by_role("link", name="Errors", exact=True).click()
    page.locator("#list .message").click()
    expect(page.locator("#error pre")).to_contain_text("in awkward")
    press(page, "Retry")
    assert client.get(dead.id).status == "pending"
    press(page, "Cancel")
    assert client.get(dead.id).status == "cancelled"
    expect(page.locator("h1 .badge")).to_have_text("cancelled")


def test_signal_with_a_form_that_outlasts_a_refresh(client, page):
    *_, waiting = hostile.fill(client)
    page.goto(f"/jobs/{waiting.id}")
    page.get_by_label("Payload").fill('{"ok": "<b>é"}')
    client.signal(waiting.id, hostile.NAME, "early")
    expect(page.locator("h1 .badge")).to_have_text("pending")
    expect(page.get_by_label("Payload")).to_be_focused()
    expect(page.get_by_label("Payload")).to_have_value('{"ok": "<b>é"}')

    second = client.push(hostile.awkward, {"then": "wait"})
    client.poll()
    page.goto(f"/jobs/{second.id}")
    page.get_by_label("Payload").fill('{"ok": "<b>é"}')
    press(page, "Send")
    client.poll()
    assert client.get(second.id).result == {"ok": "<b>é"}
    expect(page.locator("#result")).to_contain_text("<b>é")


def test_pause_and_resume(client, page):
    client.push("any", queue=hostile.NAME)
    for label, paused in (("Pause", True), ("Resume", False)):
        page.get_by_role("button", name=label).click()
        expect(page.locator("#queues .paused")).to_have_count(int(paused))
        assert [(q.name, q.paused) for q in client.reports.overview().queues] == [(hostile.NAME, paused)]


def test_cancel_and_retry_all_that_match(client, page):
    client.map("chosen", range(60), queue=hostile.MARKUP)
    client.push("spared")
    page.goto("/jobs")
    page.get_by_label("Queue").fill(hostile.MARKUP)
    press(page, "Filter")
    for verb, said, cancelled in (("cancel", "cancelled", 60), ("retry", "retried", 0)):
        page.locator(f"#{verb}-all summary").click()
        press(page, f"Yes, {verb} them")
        expect(page.locator(f"#{said}")).to_have_text(f"60 jobs were {said}.")
        assert client.reports.overview().stats.cancelled == cancelled


def test_parent_and_children_link_to_each_other(client, page):
    @task
    def child(n):
        return n

    @task(durable=True, children=[child])
    def parent(_, ctx):
        ctx.map("fan out", child, [1, 2])

    client.process([parent])
    job = client.push(parent)
    client.poll()
    page.goto(f"/jobs/{job.id}")
    expect(page.locator("#timeline li")).to_contain_text(["Run 1", "fan out", "Run 2"])
    expect(page.locator("#children tbody tr")).to_have_count(2)
    page.locator("#children .id").first.click()
    page.get_by_role("link", name=f"job {job.id}").click()
    expect(page.locator("h1")).to_contain_text("parent")


def test_the_log_is_live_and_the_job_can_be_killed(page):
    with Jobs.open(close_timeout="0s") as jobs:
        jobs.workers(write("talker.py", TALKER), size=1)
        job = jobs.push("talker", hostile.MARKUP + "\0")
        expect(page.locator("#workers .slot")).to_contain_text("25%")
        page.locator("#workers .slot").click()
        log = page.locator(".log")
        expect(log).to_contain_text(f"first {hostile.MARKUP}\\x00")
        write("first", "")
        expect(log).to_contain_text("second")
        assert log.evaluate("log => log.scrollHeight - log.scrollTop - log.clientHeight") < 8

        log.evaluate("log => log.scrollTop = 50")
        log.evaluate("log => getSelection().setBaseAndExtent(log.firstChild, 0, log.firstChild, 6)")
        write("second", "")
        expect(log).to_contain_text("third")
        assert log.evaluate("log => [log.scrollTop, getSelection().toString()]") == [50, "filler"]

        pid = jobs.attempts(job.id)[0].pid
        press(page, "Cancel and kill")
        until(lambda: not alive(pid))
        assert jobs.get(job.id).status == "cancelled"


def test_a_hidden_tab_rests_and_a_lost_server_is_reported(client, dashboard, page):
    page.clock.install()
    page.add_init_script("""
        window.away = true;
        window.fetches = 0;
        Object.defineProperty(document, "hidden", { get: () => window.away });
        const real = fetch;
        window.fetch = (url) => (window.fetches++, real(url));
    """)
    page.goto("/jobs")
    job = client.push("new")
    page.clock.run_for(120_000)
    assert page.evaluate("fetches") == 0
    page.evaluate("away = false; document.dispatchEvent(new Event('visibilitychange'))")
    expect(page.locator(f"#job-{job.id}")).to_be_visible()
    dashboard.process.end()
    expect(page.locator("#stale")).to_contain_text("not answering")
    expect(page.locator(f"#job-{job.id}")).to_be_visible()


@pytest.fixture
def neighbour():
    """Another server on this host, which serves the test's folder."""
    with ThreadingHTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_a_form_on_another_port_is_refused(client, dashboard, neighbour, page):
    job = client.push("any")
    write(
        "index.html", f'<form method=post action="{dashboard.url}/jobs/{job.id}/cancel"><button>Go</button>'
    )
    page.goto(neighbour)
    press(page, "Go")
    expect(page.locator("body")).to_contain_text("only from the dashboard's own pages")
    assert client.get(job.id).status == "pending"
