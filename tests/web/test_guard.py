import signal

import pytest

import runner_web


def test_nothing_is_served_without_the_token(client, dashboard):
    job = client.push("secret_task")
    paths = ["/", "/jobs", "/errors", "/schedules", "/metrics", "/static/style.css"]
    paths += [f"/jobs/{job.id}{tail}" for tail in ("", "/json", "/log")]
    wrong = [
        {},
        {"params": {"token": ""}},
        {"params": {"token": dashboard.token[:-1] + "é"}},
        {"headers": {"Authorization": b"Bearer \xff"}},
        {"headers": {"Authorization": f"Basic {dashboard.token}"}},
        {"headers": {"Cookie": f"runner-{dashboard.port}=".encode() + b"\xff"}},
    ]
    for path in paths:
        assert dashboard.user.get(path).status_code == 200
        for options in wrong:
            answer = dashboard.stranger.get(path, **options)
            assert (answer.status_code, "secret_task" in answer.text) == (401, False), (path, options)
    answer = dashboard.stranger.post(f"/jobs/{job.id}/cancel", headers={"Origin": dashboard.url})
    assert (answer.status_code, client.get(job.id).status) == (401, "pending")


def test_the_token_becomes_a_cookie_and_leaves_the_url(dashboard):
    answer = dashboard.stranger.get("/jobs", params={"queue": "a&b", "token": dashboard.token})
    assert (answer.status_code, answer.headers["location"]) == (303, "/jobs?queue=a%26b")
    cookie = answer.headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie and dashboard.token not in cookie
    assert dashboard.stranger.get("/jobs").status_code == 200
    for path in ("//localhost/", "/%5Clocalhost/", "/%09/localhost/"):
        location = dashboard.stranger.get(f"{dashboard.url}{path}?token={dashboard.token}").headers[
            "location"
        ]
        assert location[0] == "/" and location[1] not in "/\\\t"
    assert dashboard.process.output == dashboard.link + "\n"


def test_each_start_has_its_own_token_unless_one_is_given(serve, monkeypatch):
    first, second = serve(), serve()
    assert first.token != second.token
    borrowed = {"Cookie": f"runner-{second.port}={first.user.cookies[f'runner-{first.port}']}"}
    assert second.stranger.get("/", headers=borrowed).status_code == 401
    monkeypatch.setenv("RUNNER_DASHBOARD_TOKEN", "a b&é+/")
    given = serve()
    assert given.token == "a b&é+/" and given.user.get("/").status_code == 200
    bearer = {"Authorization": "Bearer a b&é+/".encode()}
    assert given.stranger.get("/metrics", headers=bearer).status_code == 200


def test_the_host_must_be_ours_but_a_tunnel_may_choose_the_port(dashboard):
    def status(host):
        headers = {"Host": host, "Authorization": f"Bearer {dashboard.token}"}
        return dashboard.stranger.get("/", headers=headers).status_code

    for host in ("localhost:9999", "LOCALHOST", "127.0.0.1:1", "[::1]:9999"):
        assert status(host) == 200, host
    for host in (
        "other.test",
        "localhost.other.test",
        "127.0.0.1.other.test:80",
        "localhost:1@a.test",
        "[",
        "",
    ):
        assert status(host) == 400, host


def test_actions_come_only_from_our_own_pages(client, dashboard):
    del dashboard.user.headers["Origin"]
    for headers in (
        {},
        {"Origin": "null"},
        {"Origin": "http://other.test"},
        {"Origin": f"http://127.0.0.1:{dashboard.port + 1}"},
        {"Origin": dashboard.url, "Sec-Fetch-Site": "same-site"},
    ):
        assert dashboard.user.post("/queues/pause?queue=q", headers=headers).status_code == 403, headers
    assert dashboard.user.get("/queues/pause?queue=q").status_code == 405
    assert client.reports.overview().queues == []
    assert dashboard.user.post("/queues/pause?queue=q", headers={"Origin": dashboard.url}).status_code == 303
    assert client.reports.overview().queues[0].paused


def test_every_answer_has_the_policy(dashboard):
    answers = [dashboard.user.get(path) for path in ("/", "/missing", "/static/live.js")]
    for answer in (*answers, dashboard.stranger.get("/")):
        policy = answer.headers["content-security-policy"]
        assert (
            "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
        )
        assert answer.headers["x-content-type-options"] == "nosniff"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_it_quietly(dashboard, number):
    dashboard.process.process.send_signal(number)
    assert dashboard.process.wait() == 0
    assert dashboard.process.output == dashboard.link + "\n"


def test_a_port_that_cannot_be_used_is_named(client, dashboard):
    with pytest.raises(ValueError, match=f"port {dashboard.port}: Address already in use$"):
        runner_web.serve(client, "127.0.0.1", dashboard.port, None)
    with pytest.raises(ValueError, match="from 0 to 65535"):
        runner_web.serve(client, "127.0.0.1", 70_000, None)
