import shutil

import httpx
import pytest

from runner import Jobs
from tests.support import RUNNER, require

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]


class Dashboard:
    def __init__(self, process):
        self.process = process.says("?token=").says("\n")
        self.link = process.output.splitlines()[0]
        self.url, _, _ = self.link.partition("/?token=")
        self.token, self.port = httpx.URL(self.link).params["token"], httpx.URL(self.link).port
        self.stranger = httpx.Client(base_url=self.url, trust_env=False, timeout=60)
        self.user = httpx.Client(base_url=self.url, trust_env=False, timeout=60, headers={"Origin": self.url})
        self.user.get(self.link)


@pytest.fixture
def serve(background, monkeypatch):
    """Starts a dashboard on the default store. List `db` before it to run on both databases."""
    monkeypatch.delenv("RUNNER_DASHBOARD_TOKEN", raising=False)
    started = []

    def start():
        Jobs.open(service=False).stop()  # the command does not create a store
        started.append(Dashboard(background(RUNNER, "dashboard", "--port", 0)))
        return started[-1]

    yield start
    for each in started:
        each.stranger.close()
        each.user.close()
        assert "Traceback" not in each.process.output


@pytest.fixture
def dashboard(serve):
    return serve()


# Not for the session: Playwright keeps an event loop running in this thread, which breaks asyncio.run.
@pytest.fixture(scope="module")
def browser():
    require(shutil.which("chromium"), "chromium")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=40_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@pytest.fixture
def page(browser, dashboard):
    """A signed-in tab. A script error, a breach of the policy or a dialog fails the test."""
    faults = []
    with browser.new_context(base_url=dashboard.url) as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
        page.goto(dashboard.link)
        yield page
    assert not faults
