from datetime import UTC, datetime, timedelta

from prometheus_client.parser import text_string_to_metric_families

from runner import Jobs, task
from runner.testing import ManualClock
from tests.support import until
from tests.web.hostile import NAME


@task(max_attempts=1)
def invert(n):
    return 1 / n


def scrape(dashboard):
    answer = dashboard.stranger.get("/metrics", headers={"Authorization": f"Bearer {dashboard.token}"})
    samples = [each for family in text_string_to_metric_families(answer.text) for each in family.samples]
    return lambda name, **labels: [
        each.value for each in samples if each.name == name and labels.items() <= each.labels.items()
    ]


def test_depth_and_wait_by_queue(db, dashboard):
    with Jobs.open(service=False, clock=ManualClock(datetime.now(UTC) - timedelta(hours=1))) as jobs:
        jobs.map("idle", range(3), queue=NAME)
        jobs.push("idle", delay="1d")
        jobs.pause(NAME)
    values = scrape(dashboard)
    assert values("runner_jobs", queue=NAME, state="pending") == [3]
    assert values("runner_jobs", queue="default", state="scheduled") == [1]
    assert 3600 <= values("runner_oldest_pending_seconds", queue=NAME)[0] < 4000
    assert values("runner_oldest_pending_seconds", queue="default") == [0]
    assert values("runner_queue_paused", queue=NAME) == [1]
    assert values("runner_unserved_jobs", task="idle") == [4]
    assert values("runner_workers") == [0]


def test_outcomes_run_times_and_workers_outlast_pruning(db, dashboard):
    with Jobs.open(tasks=[invert], concurrency=2) as jobs:
        for n in (0, 1, 2):
            jobs.wait(jobs.push(invert, n).id)
        until(lambda: sum(scrape(dashboard)("runner_runs_total")) == 3)
        assert jobs.prune("0s") == 3
        values = scrape(dashboard)
    assert values("runner_runs_total", task="invert", outcome="done") == [2]
    assert values("runner_runs_total", task="invert", outcome="dead") == [1]
    buckets = values("runner_run_seconds_bucket")
    assert buckets == sorted(buckets) and buckets[-2:] == [3, 3]
    assert values("runner_run_seconds_count") == [3]
    assert (values("runner_workers"), values("runner_slots")) == ([1], [2])
    until(lambda: scrape(dashboard)("runner_workers") == [0])
