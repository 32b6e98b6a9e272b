import json
import os
import subprocess
import sys

import psutil
import pytest

import runner
import runner_cli
from tests.support import RUNNER, cli, cli_json, until


def drain(entry, status=0, *flags):
    return cli("workers", "--entry", entry, "--until-done", "--size", 2, *flags, status=status)


def test_a_job_from_push_to_result(db, entry):
    id = cli("push", "echo", '{"x": NaN}', "--priority", 3, "--timeout", "1m", "--key", "k").stdout.strip()
    assert cli("push", "echo", "2", "--key", "k").stdout.strip() == id
    assert "no live worker has the task echo" in cli("status").stdout
    said = drain(entry).stderr
    assert "loaded echo, gated, parse, refuse" in said and "using the store" in said
    assert f"job {id} (echo) done" in said
    assert json.loads(cli("wait", id).stdout) == {"x": None}
    (job,) = cli_json("list")
    assert (job["status"], job["priority"], job["timeout_ms"], job["dedupe_key"]) == ("done", 3, 60_000, "k")
    assert cli_json("show", id)[0]["history"][0]["outcome"] == "done"
    assert cli_json("status")[0]["done"] == 1
    assert cli_json("prune", "--older-than", "0s") == [{"pruned": 1}]


def test_push_waits_and_health_follows_the_worker(entry, worker):
    assert "there is no store" in cli("health", status=1).stderr
    running = worker(entry, "--size", 1)
    assert cli("push", "parse", '"7"', "--wait").stdout == "7\n"
    assert "NonRetryableJobError: no" in cli("push", "refuse", '"no"', "--wait", status=1).stderr
    assert cli("health").stdout == "healthy: 1 worker\n"
    running.end()
    assert "no worker is alive" in cli("health", status=1).stderr


def test_triage(db, entry):
    cli("map", "parse", "1", "x", "y", "--batch", "jan", "--max-attempts", 2, "--retry", "1ms")
    assert "2 jobs failed for good" in drain(entry, 1).stderr
    (group,) = cli_json("errors", "--batch", "jan")
    assert (group["type"], group["line"], group["count"]) == ("ValueError", "work.py:12", 2)
    shown = cli("show", group["example_id"]).stdout
    assert shown.count("failed (exception)") == 2 and "return int(text)" in shown and "parsing y" in shown
    results = cli("results", "--batch", "jan", status=1)
    assert results.stdout == "1\nnull\nnull\n" and '"x") is dead' in results.stderr
    assert cli_json("retry", "--batch", "jan", "--reason", "memory") == [{"retried": 0}]
    assert cli_json("retry", "--batch", "jan", "--reason", "exception", "--memory", "12GB") == [
        {"retried": 2}
    ]
    assert [job["memory"] for job in cli_json("list", "--status", "pending")] == [12 << 30] * 2
    assert cli_json("cancel", "--task", "parse") == [{"cancelled": 2}]
    assert "is done, so it cannot be cancelled" in cli("cancel", 1, status=1).stderr


def test_pause_resume_and_backup(entry):
    cli("pause", "default")
    cli("push", "echo", "1")
    drain(entry)
    assert "default (paused)" in cli("status").stdout
    cli("backup", "copy.db")
    cli("resume", "default")
    drain(entry)
    assert [cli_json("list", *where)[0]["status"] for where in ((), ("--db", "copy.db"))] == [
        "done",
        "pending",
    ]
    assert "already exists" in cli("backup", "copy.db", status=2).stderr


def test_schedules_fire_only_where_a_scheduler_runs(entry, worker, background, client):
    cli("schedule", "night", "echo", "--cron", "0 3 * * *", "--timezone", "Asia/Tokyo")
    assert cli("schedules", "--next", 3).stdout.count("03:00:00 JST") == 3
    cli("schedule", "often", "echo", "5", "--every", "50ms")
    worker(entry, "--no-scheduler", "--size", 1)
    cli("push", "echo", "--delay", "200ms", "--wait")
    assert client.list(schedule_id="often") == []
    background(RUNNER, "scheduler")
    assert until(lambda: client.list(schedule_id="often", status="done"))[0].result == 5
    cli("unschedule", "often")
    cli("unschedule", "often", status=1)


def test_logs_follow_a_running_job(entry, worker, background):
    id = cli("push", "gated", '"slow"').stdout.strip()
    worker(entry, "--size", 1)
    follower = background(RUNNER, "logs", id, "--follow").says("at the gate")
    open("open", "w").close()
    assert follower.wait() == 0 and follower.output == "at the gate\nthrough\n"


def test_the_json_log_has_one_object_an_event(entry):
    cli("map", "refuse", "a\nb")
    events = [json.loads(line) for line in drain(entry, 1, "--log-format", "json").stderr.splitlines()]
    (dead,) = [event for event in events if event["event"] == "dead"]
    assert (dead["job"], dead["task"], dead["reason"], dead["level"]) == (
        "1",
        "refuse",
        "exception",
        "warning",
    )


def test_retain_prunes_as_the_worker_runs(entry, worker, client):
    id = client.push("echo").id
    worker(entry, "--retain", "1ms", "--size", 1).says("done")
    until(lambda: client.get(id) is None)


def test_chaos_kills_attempts_but_spends_none(entry, client):
    batch = client.map("echo", range(60), max_attempts=1)
    assert "seed 7" in drain(entry, 0, "--chaos", 0.5, "--seed", 7).stderr
    assert list(batch.results()) == list(range(60))
    assert {job.attempts for job in batch.records()} == {1}
    assert 15 < sum(len(client.attempts(job.id)) > 1 for job in batch.records()) < 45


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["push", "echo", "{oops"], "not valid JSON"),
        (["push", "echo", "data.csv"], "needs its quotes"),
        (["push", "echo", "[" * 300 + "]" * 300], "200 levels"),
        (["push", "echo", "--delay", "5"], "--delay needs a unit"),
        (["push", "echo", "--delay", "2030-01-01T03:00"], "time zone"),
        (["push", "echo", "--timeout", "soon"], "--timeout must be a duration"),
        (["push", "echo", "--memory", "512"], "--memory needs a unit"),
        (["push", "echo", "--max-attempts", "0"], "positive"),
        (["push", " "], "blank"),
        (["push", "x" * 256], "255"),
        (["map", "echo", "1", "--entry", "missing.py"], "does not exist"),
        (["map", "other", "1", "--entry", "work.py"], "no task 'other'"),
        (["workers", "--entry", "no.such.module"], "neither a file nor a module"),
        (["workers", "--entry", "work.py", "--size", "0"], "positive"),
        (["schedule", "s", "echo"], "neither"),
        (["schedule", "s", "echo", "--cron", "61 * * * *"], "minute"),
        (["schedule", "s", "echo", "--every", "1h", "--timezone", "Mars/Olympus"], "unknown time zone"),
        (["show", "99"], "no job"),
        (["wait", "nope"], "no job"),
        (["cancel", "99"], "no job"),
        (["signal", "99", "go"], "no job"),
        (["retry"], "give either"),
        (["results", "--batch", "nope"], "no batch"),
        (["list", "--status", "finished"], "must be one of"),
        (["lisst"], "No such command"),
    ],
)
def test_bad_input_gets_one_line_and_stores_nothing(arguments, cause, entry, client):
    done = cli(*arguments, status=2)
    (line,) = [line for line in done.stderr.splitlines() if "using the store" not in line]
    assert cause in line and done.stdout == ""
    assert client.list() == [] and client.schedules() == []


@pytest.mark.parametrize("command", ["status", "list", "show 1", "wait 1", "logs 1", "errors", "schedules"])
def test_reading_creates_no_store(command, tmp_path):
    assert str(tmp_path / ".runner/jobs.db") in cli(*command.split(), status=2).stderr
    assert os.listdir() == []


def test_job_text_stays_text(entry):
    hostile = "\x1b]0;title\x07\x1b[31m[bold red]x[/]\x9b2J\r"
    cli("map", "refuse", hostile, "--queue", hostile, "--batch", hostile)
    outputs = [drain(entry, 1)]
    outputs += [
        cli(*command.split()) for command in ("status", "list", "show 1", "errors", "logs 1", "list --json")
    ]
    for done in outputs:
        printed = done.stdout + done.stderr
        assert "[bold red]x[/]" in printed and not set(printed) & set("\x1b\x07\x9b")


def test_a_closed_pipe_ends_quietly(client):
    client.map("echo", range(5000))
    with subprocess.Popen(
        [RUNNER, "list", "--limit", "5000"], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as listing:
        listing.stdout.readline()
        listing.stdout.close()
        assert (listing.stderr.read(), listing.wait()) == (b"", 0)


def test_a_worker_runs_with_its_streams_closed(entry, client):
    id = client.push("parse", "1").id
    subprocess.run(
        ["sh", "-c", '"$0" workers --entry "$1" --until-done <&- >&- 2>&-', RUNNER, entry], check=True
    )
    assert client.logs(id) == "parsing 1\n"


def test_a_password_leaves_the_process_title(postgres_url, entry, worker):
    running = worker(entry, "--size", 1, "--db", postgres_url.replace("@", ":hunter2@", 1))
    titles = [" ".join(each.cmdline()) for each in (psutil.Process(running.pid), *running.descendants())]
    assert "workers" in titles[0] and "hunter2" not in "".join(titles) + running.output


def test_help_shows_an_example_for_every_command():
    assert cli("--version").stdout == f"runner {runner.__version__}\n"
    for name in runner_cli.cli.list_commands(None):
        assert f"runner {name}" in runner_cli.cli.get_command(None, name).help


def test_quick_commands_load_little(client):
    code = "import sys, runner_cli\ntry: runner_cli.main()\nfinally: print(*sys.modules, file=sys.stderr)"
    for command in (["push", "echo"], ["status"]):
        done = subprocess.run(
            [sys.executable, "-c", code, *command], capture_output=True, text=True, check=True
        )
        assert not set(done.stderr.split()) & {"rich", "psutil", "croniter", "psycopg", "asyncio", "logging"}
