import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from runner import Cron, Jobs, task
from runner.store import ops
from runner.store.transitions import chores, scheduling
from tests.api.common import echo, fail
from tests.support import until

MINUTE, HOUR = 60_000, 3_600_000


def test_a_schedule_pushes_one_job_an_occurrence(manual, clock):
    start = clock.now_ms()
    manual.process([task(name="t", max_attempts=9)(lambda input, ctx: ctx.scheduled_for)])
    rule = manual.schedule("s", "t", [1], cron="@hourly", queue="q", priority=2, retry={"base_ms": 5})
    assert (rule.id, rule.spec, rule.timezone, rule.next_run_at) == ("s", "0 * * * *", "UTC", start + HOUR)
    assert (rule.retry, rule.last_run_at, rule.last_job_id) == ({"base_ms": 5}, None, None)
    assert manual.tick() == []
    clock.advance("3605s")
    (job,) = manual.tick()
    assert manual.tick() == [] and manual.list(schedule_id="s") == [job]
    assert (job.input, job.queue, job.priority, job.scheduled_for) == ([1], "q", 2, start + HOUR)
    assert (job.max_attempts, job.backoff.base_ms) == (9, 5)
    manual.poll()
    assert manual.get(job.id).result == "2030-01-01T01:00:00+00:00"
    (rule,) = manual.schedules()
    assert (rule.last_run_at, rule.last_job_id) == (start + HOUR, job.id)
    assert rule.upcoming(2) == [start + 2 * HOUR, start + 3 * HOUR]
    assert len(manual.tick(datetime(2030, 1, 1, 2, tzinfo=UTC))) == 1
    assert (manual.unschedule("s"), manual.unschedule("s"), manual.schedules()) == (True, False, [])


def test_bad_rules_are_refused_when_declared(client):
    for message, options in {
        "both": {"cron": "@daily", "every": "1h"},
        "neither": {},
        "minute must be 0 to 59": {"cron": "61 * * * *"},
        "unknown time zone 'Mars/Olympus'": {"cron": "@daily", "timezone": "Mars/Olympus"},
        "unknown time zone 'Europe'": {"cron": "@daily", "timezone": "Europe"},
        "every must be positive": {"every": "0s"},
        "overlap must be": {"every": "1s", "overlap": "queue"},
        "catchup must be": {"every": "1s", "catchup": "all"},
    }.items():
        with pytest.raises(ValueError, match=message):
            client.schedule("s", "t", **options)
    assert client.schedules() == []


def test_the_local_zone_is_resolved_when_declared(client, monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    assert client.schedule("s", "t", cron="@daily", timezone="local").timezone == "Asia/Tokyo"


def test_every_is_aligned_to_the_epoch_and_the_list_is_by_name(manual, clock):
    clock.advance("1234ms")
    for name in ("b", "a", "B"):
        due = manual.schedule(name, "t", every="7m").next_run_at
        assert due % (7 * MINUTE) == 0 and 0 < due - clock.now_ms() <= 7 * MINUTE
    assert [rule.id for rule in manual.schedules()] == ["B", "a", "b"]


def test_replacing_keeps_the_next_run_only_with_the_same_cadence(manual, clock):
    first = manual.schedule("s", "t", 1, every="1m")
    clock.advance("70s")
    second = manual.schedule("s", "t", 2, every=timedelta(seconds=60))
    assert (second.next_run_at, second.created_at) == (first.next_run_at, first.created_at)
    assert [job.input for job in manual.tick()] == [2]
    assert manual.schedule("s", "t", every="1h").next_run_at == first.created_at + HOUR
    assert manual.schedule("s", "t", every="1h", enabled=False).next_run_at is None
    clock.advance("2h")
    assert manual.tick() == []
    assert manual.schedule("s", "t", every="1h", catchup="one").next_run_at == first.created_at + 3 * HOUR


def test_overlap(manual, clock, caplog):
    manual.process([fail])
    for overlap in ("skip", "allow"):
        manual.schedule(overlap, fail, every="1m", overlap=overlap, retry="1h")

    def minute():
        clock.advance("1m")
        fired = sorted(job.schedule_id for job in manual.tick())
        manual.poll()
        return fired

    assert [minute(), minute()] == [["allow", "skip"], ["allow"]]
    assert "schedule skip skipped an occurrence" in caplog.text
    manual.cancel_all(schedule_id="skip")
    assert minute() == ["allow", "skip"]


def test_catch_up_fires_at_most_the_latest_occurrence(manual, clock):
    start = clock.now_ms()
    for catchup in ("skip", "one"):
        manual.schedule(catchup, "t", cron="0 * * * *", catchup=catchup, overlap="allow")
    clock.advance(f"{50 * HOUR + MINUTE}ms")
    assert [job.scheduled_for for job in manual.tick()] == [start + 50 * HOUR] * 2
    clock.advance(f"{50 * HOUR + 1}ms")
    assert [(job.schedule_id, job.scheduled_for) for job in manual.tick()] == [("one", start + 100 * HOUR)]
    assert {rule.next_run_at for rule in manual.schedules()} == {start + 101 * HOUR}


def test_one_tick_fires_more_schedules_than_one_transaction_takes(manual, clock, monkeypatch):
    monkeypatch.setattr(scheduling, "CHUNK", 2)
    for name in "abcde":
        manual.schedule(name, "t", every="1m")
    clock.advance("1m")
    assert len(manual.tick()) == 5


def test_a_tasks_rules_follow_its_declaration(manual, clock):
    def register(cron):
        Jobs.open(service=False, clock=clock, tasks=[task(name="t", cron=cron)(lambda: 0)]).stop()
        return sorted((rule.spec, rule.timezone, rule.input) for rule in manual.schedules())

    manual.schedule("by hand", "t", every="1d")
    by_hand, hourly = ("every 1d", "UTC", None), ("0 * * * *", "UTC", None)
    tokyo = Cron("0 3 * * *", timezone="Asia/Tokyo", input=1)
    assert register([tokyo, Cron("@hourly")]) == [hourly, ("0 3 * * *", "Asia/Tokyo", 1), by_hand]
    clock.advance("1h")
    assert register("0 * * * *") == [hourly, by_hand]
    assert len(manual.tick()) == 1
    assert register(None) == [by_hand]


def test_five_racing_schedulers_push_one_job_even_after_it_is_pruned(manual, clock):
    together = threading.Barrier(5)

    def restart_and_tick(_):
        with Jobs.open(service=False, clock=clock) as jobs:
            together.wait(30)
            jobs.schedule("s", echo, cron="* * * * *", overlap="allow")
            return len(jobs.tick())

    manual.process([echo])
    with ThreadPoolExecutor(5) as threads:
        assert sum(threads.map(restart_and_tick, range(5))) == 0
        for _ in range(3):
            clock.advance("1m")
            assert sum(threads.map(restart_and_tick, range(5))) == 1
            assert (manual.poll(), manual.prune("0s")) == (1, 1)
            assert sum(threads.map(restart_and_tick, range(5))) == 0


@pytest.mark.parametrize("cadence", [{"cron": "*/10 * * * *"}, {"every": "10m"}], ids=["cron", "every"])
def test_jumps_of_the_clock_cause_no_flood_no_repeat_and_no_stranding(manual, clock, cadence):
    def ticks(count):
        fired = []
        for _ in range(count):
            fired.append(len(manual.tick()))
            clock.advance("10m")
        return fired

    manual.schedule("s", "t", overlap="allow", catchup="one", **cadence)
    assert ticks(7) == [0, 1, 1, 1, 1, 1, 1]
    clock.set(clock.now() - timedelta(hours=1))
    assert ticks(7) == [0, 0, 0, 0, 0, 0, 1]
    before = clock.now()
    clock.set(before.replace(year=2040))
    assert ticks(1) == [1]
    clock.set(before)
    assert ticks(3) == [0, 1, 1]
    times = [job.scheduled_for for job in manual.list()]
    assert len(times) == len(set(times))


def test_the_service_fires_schedules_by_itself(db):
    with Jobs.open(tasks=[echo]) as jobs:
        jobs.schedule("s", echo, every="20ms")
        until(lambda: jobs.stats().value.done >= 2)


def test_respelling_a_rule_loses_no_run(manual, clock):
    first = manual.schedule("s", "t", cron="@hourly", catchup="one")
    clock.advance("3h")
    assert manual.schedule("s", "t", cron="0 * * * *", catchup="one").next_run_at == first.next_run_at
    assert manual.schedule("s", "t", cron="5 * * * *", catchup="one").next_run_at > first.next_run_at


def test_a_posix_local_zone_is_right_or_refused(client, monkeypatch):
    def local(value):
        monkeypatch.setenv("TZ", value)
        return client.schedule("s", "t", cron="@daily", timezone="local")

    assert local("JST-9").next_run_at % (24 * HOUR) == 15 * HOUR
    zones = [local(value).timezone for value in ("<-03>3", "UTC0", "", ":Asia/Tokyo")]
    assert zones == ["Etc/GMT+3", "UTC", "UTC", "Asia/Tokyo"]
    for value in ("IST-5:30", "CET-1CEST,M3.5.0,M10.5.0/3", "Mars/Olympus"):
        with pytest.raises(ValueError, match="no IANA name"):
            local(value)


def test_a_rule_stays_while_a_live_worker_declares_it(db, client):
    def start(cron):
        return Jobs.open(tasks=[task(name="t", cron=cron)(lambda: 0)], scheduler=False)

    with start("@yearly") as newer:
        until(client.reports.workers)
        with start(None):
            until(lambda: len(client.reports.workers()) == 2)
            client._store.transact(ops.WRITE, chores.tidy)
            (rule,) = client.schedules()
            newer.stop()
            assert client.tick(datetime.fromtimestamp(rule.next_run_at / 1000, UTC)) == []
            assert client.schedules() == []
