import os
import sys
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner import Jobs, NonRetryableJobError, RetryPolicy, task
from runner.model import options
from tests.api.common import fail, halve, run


def waits(jobs, clock, job):
    """The back-offs of a job that keeps failing."""
    found = []
    while (job := jobs.get(job.id)).status == "pending":
        assert job.error
        found.append(job.run_at - clock.now_ms())
        clock.advance(f"{found[-1] - 1}ms")
        assert jobs.poll() == 0
        clock.advance("1ms")
        assert jobs.poll() == 1
    assert (job.status, job.attempts) == ("dead", len(found) + 1)
    return found


def test_policies_dicts_and_fixed_delays(manual, clock):
    for given_options, expected in [
        ({}, [30_000, 60_000]),
        ({"max_attempts": 6}, [30_000, 60_000, 120_000, 240_000, 300_000]),
        ({"retry": RetryPolicy(max_attempts=4, base_ms=10, factor=1.5, max_ms=20)}, [10, 15, 20]),
        ({"retry": {"base_ms": "1s"}}, [1000, 2000]),
        ({"retry": "1h"}, [3_600_000] * 2),
        ({"retry": 5, "max_attempts": 2}, [5]),
    ]:
        assert waits(manual, clock, run(manual, fail, **given_options)) == expected


@given(st.integers(0, 10**6), st.integers(1, 10), st.integers(0, 10**9), st.integers(1, 2000))
def test_the_back_off_formula(base_ms, factor, max_ms, attempt):
    policy = {"base_ms": base_ms, "factor": factor, "max_ms": max_ms, "jitter": False}
    expected = min(base_ms * factor ** (attempt - 1), max_ms)
    assert options.backoff_ms(policy, attempt) == expected
    assert 0 <= options.backoff_ms({**policy, "jitter": True}, attempt) <= expected


def test_jitter_spreads_over_the_whole_range():
    draws = {options.backoff_ms({**options.POLICY, "jitter": True}, 1) // 10_000 for _ in range(300)}
    assert draws == {0, 1, 2}


@pytest.mark.parametrize("field", [{"max_attempts": 0}, {"base_ms": -1}, {"factor": 0}, {"jitter": "no"}])
def test_a_bad_policy_is_refused(field):
    with pytest.raises(ValueError, match=next(iter(field))):
        RetryPolicy(**field)


def test_a_retry_function_sets_each_wait_and_the_policy_covers_for_it(manual, clock):
    asked = []

    def ask(error, job, attempt):
        asked.append((type(error), job.input, attempt))
        answers = {1: "2s", 2: 300, 3: clock.now() + timedelta(hours=1), 4: None}
        return sys.exit() if attempt == 6 else answers[attempt]

    flaky = task(name="flaky", retry=ask, max_attempts=7)(lambda: 1 / 0)
    assert waits(manual, clock, run(manual, flaky, "x")) == [2000, 300, 3_600_000, 240_000, 300_000, 300_000]
    assert asked[:2] == [(ZeroDivisionError, "x", 1), (ZeroDivisionError, "x", 2)]
    assert waits(manual, clock, run(manual, flaky, retry=7, max_attempts=2)) == [7]


def test_errors_are_recorded_and_success_clears_them(manual, clock):
    @task
    def second_time(input, ctx):
        if ctx.attempt == 1:
            raise KeyError("outer") from OSError("inner")

    job = run(manual, second_time)
    assert (job.status, job.error.type, job.error.reason) == ("pending", "KeyError", "exception")
    assert all(part in job.error.stack for part in ("inner", "outer", "in second_time"))
    assert "run_attempt" not in job.error.stack
    start = clock.now_ms()
    clock.advance("30s")
    manual.poll()
    assert manual.get(job.id).error is None
    first, second = manual.attempts(job.id)
    assert (first.number, first.outcome, first.error, first.started_at) == (1, "failed", job.error, start)
    assert (second.number, second.outcome, second.error) == (2, "done", None)
    assert (second.host, second.pid, second.finished_at) == (os.uname().nodename, os.getpid(), start + 30_000)
    assert first.cpu_ms >= 0 and manual.logs(job.id) == ""


def test_poll_raises_nothing_of_a_handlers_but_ctrl_c(manual):
    class Unprintable(NonRetryableJobError):
        def __str__(self):
            raise TypeError

    def raising(error):
        def handler():
            raise error

        return task(name=type(error).__name__)(handler)

    assert run(manual, raising(SystemExit(3))).error.type == "SystemExit"
    assert run(manual, raising(Unprintable())).status == "dead"
    with pytest.raises(KeyboardInterrupt):
        run(manual, raising(KeyboardInterrupt()))
    (job,) = manual.list(task="KeyboardInterrupt")
    assert (job.status, job.attempts, job.claimed_by) == ("pending", 0, None)


def test_retry_restarts_the_count_keeps_history_and_takes_new_limits(manual):
    job = run(manual, halve, 1)
    assert (job.status, job.attempts, job.error.message) == ("dead", 1, "1 is odd")
    assert manual.retry(job.id, memory="12GB")
    assert (manual.get(job.id).attempts, manual.get(job.id).memory) == (0, 12 << 30)
    manual.poll()
    assert (manual.get(job.id).attempts, manual.get(job.id).memory) == (1, 12 << 30)
    assert [attempt.number for attempt in manual.attempts(job.id)] == [1, 2]


def test_an_overdue_lease_is_lost_only_to_a_sweep(manual, clock):
    @task
    def stalls(swept, ctx):
        if ctx.attempt == 1:
            clock.advance("31s")
            if swept:
                other.poll()
        return ctx.attempt

    with Jobs.open(service=False, clock=clock, tasks=[stalls]) as other:
        assert run(manual, stalls, False).result == 1
        job = run(manual, stalls, True)
        assert (job.result, manual.attempts(job.id)[0].error.reason) == (2, "lease")
        job = run(manual, stalls, True, max_attempts=1)
    assert (job.status, job.error.reason) == ("dead", "lease")
    assert job.result is job.claimed_by is job.claimed_until is None


def test_a_fixed_default_delay_does_not_cap_a_longer_one(db, clock):
    with Jobs.open(db, service=False, clock=clock, retry="1s") as jobs:
        job = run(jobs, fail, retry={"base_ms": 60_000})
    assert job.run_at - job.updated_at == 60_000
