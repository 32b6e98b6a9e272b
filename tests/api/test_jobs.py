from datetime import timedelta

import pytest

from runner import Conflict, JobNotFound, Jobs, QueueStats, RetryPolicy, task
from runner.store.transitions import claiming
from tests.api.common import echo, fail, halve, run, statuses


def test_the_record_from_push_to_done(manual, clock):
    now = clock.now_ms()
    job = manual.push("echo", {"a": 1}, queue="q", priority=-2, key="k", timeout_ms="1m")
    assert manual.get(job.id) == job and isinstance(job.id, str)
    assert (job.queue, job.task, job.input, job.status, job.priority) == (
        "q",
        "echo",
        {"a": 1},
        "pending",
        -2,
    )
    assert (job.run_at, job.created_at, job.updated_at, job.finished_at) == (now, now, now, None)
    assert (job.attempts, job.max_attempts, job.backoff, job.dedupe_key) == (0, 3, RetryPolicy(), "k")
    clock.advance("1s")
    manual.process([echo])
    assert (manual.poll(), manual.poll()) == (1, 0)
    job = manual.wait(job.id)
    assert (job.status, job.result, job.attempts, job.finished_at) == ("done", {"a": 1}, 1, now + 1000)
    assert job.error is job.claimed_by is job.claimed_until is job.workflow_run_id is job.waiting_on is None


def test_unknown_ids(manual):
    for unknown in ("99", "nonsense", "", "9" * 40, "\0"):
        assert (manual.get(unknown), manual.cancel(unknown), manual.retry(unknown)) == (None, False, False)
        for call in (manual.wait, manual.attempts, manual.logs, lambda id: manual.signal(id, "go")):
            with pytest.raises(JobNotFound):
                call(unknown)
    job = manual.push("t")
    with pytest.raises(ValueError, match=r"job\.id"):
        manual.get(job)
    with pytest.raises(TimeoutError, match="5ms"):
        manual.wait(job.id, timeout_ms=5)


def test_order_is_priority_then_run_at_then_push_across_tasks_and_queues(manual, clock):
    ran = []
    manual.process([task(name=name)(lambda input: ran.append(input)) for name in "ab"])
    manual.push("a", 6, priority=-1)
    manual.push("a", 5, delay="2s")
    manual.push("b", 3, queue="other")
    manual.push("a", 4)
    manual.push("b", 2, delay=clock.now() - timedelta(hours=1))
    manual.push("b", 1, priority=1, delay="3s")
    manual.push("a", "not due", priority=9, delay="3001ms")
    clock.advance("3s")
    manual.poll()
    assert ran == [1, 2, 3, 4, 5, 6]


def test_order_holds_when_more_fall_due_than_one_transaction_wakes(manual, clock, monkeypatch):
    monkeypatch.setattr(claiming, "WAKE_CHUNK", 3)
    ran = []
    manual.process([task(name="t")(lambda input: ran.append(input))])
    manual.map("t", range(7), delay="1s")
    manual.push("t", "urgent", delay="2s", priority=1)
    clock.advance("2s")
    manual.poll()
    assert ran == ["urgent", *range(7)]


def test_a_key_has_one_active_holder_in_each_queue(manual):
    holder = manual.push("halve", 2, key="k")
    assert manual.push("halve", 9, key="k", priority=5).id == holder.id
    assert manual.push("other", key="k", queue="elsewhere").id != holder.id
    manual.process([halve])
    manual.poll()
    dead = run(manual, halve, 1, key="k")
    cancelled = manual.push("halve", key="k")
    manual.cancel(cancelled.id)
    last = manual.push("halve", key="k")
    assert statuses(manual, holder, dead, cancelled, last) == ["done", "dead", "cancelled", "pending"]
    with pytest.raises(Conflict, match=f"job {last.id} now holds its key 'k'"):
        manual.retry(dead.id)
    assert manual.retry_all() == 0
    manual.cancel(last.id)
    assert manual.retry_all() == 1


def test_a_worker_claims_only_its_tasks_in_its_queues_unless_paused(manual, clock):
    manual.process([echo], queues=["a", "b"])
    pushed = [manual.push(echo, queue=queue) for queue in "abc"] + [manual.push("unknown", queue="a")]
    with Jobs.open(service=False, clock=clock) as other:
        other.pause("b")
        other.pause("b")
        manual.poll()
        assert statuses(manual, *pushed) == ["done", "pending", "pending", "pending"]
        other.resume("b")
    manual.poll()
    assert statuses(manual, *pushed) == ["done", "done", "pending", "pending"]


def test_cancel_and_retry_say_whether_they_did_anything(manual, clock):
    done, delayed = run(manual, echo), manual.push(echo, delay="1h")
    assert (manual.cancel(done.id), manual.retry(done.id), manual.retry(delayed.id)) == (False, False, False)
    assert (manual.cancel(delayed.id), manual.cancel(delayed.id)) == (True, False)
    clock.advance("1m")
    assert manual.retry(delayed.id)
    job = manual.get(delayed.id)
    assert (job.status, job.run_at, job.finished_at) == ("pending", clock.now_ms(), None)


@pytest.mark.parametrize("successor", ["its retry", "its key's next holder"])
def test_a_cancelled_job_runs_on_and_holds_back_its_successor(manual, clock, successor):
    seen = {}

    @task
    def slow(input, ctx):
        if seen:
            return "second"
        seen["cancel"] = other.cancel(ctx.job.id)
        seen["flag"] = ctx.cancelled
        seen["leased"] = other.get(ctx.job.id).claimed_by is not None
        seen["not pruned"] = other.prune("0s") == 0
        if successor == "its retry":
            other.retry(ctx.job.id)
        else:
            other.push(slow, key="k")
        seen["not claimed"] = other.poll() == 0
        return "first"

    with Jobs.open(service=False, clock=clock, tasks=[slow]) as other:
        job = run(manual, slow, key="k")
    assert list(seen.values()) == [True] * 5, seen
    assert manual.attempts(job.id)[0].outcome == "cancelled"
    assert [each.result for each in manual.list() if each.result] == ["second"]


def test_cancel_all_misses_no_job_that_changes_state_meanwhile(manual, clock, monkeypatch):
    manual.push("first")
    mover = manual.push("t", delay="1s")
    cancel_ready = manual._store.run

    def run_then_wake(op, *args):
        answer = cancel_ready(op, *args)
        if answer == []:  # a search has ended
            clock.advance("1s")
            manual.poll()
        return answer

    monkeypatch.setattr(manual._store, "run", run_then_wake)
    assert manual.cancel_all() == 2
    assert manual.get(mover.id).status == "cancelled"


def test_list_is_newest_first_and_filters(manual):
    done, dead, waiting = run(manual, echo, queue="q"), run(manual, halve, 1), run(manual, fail)
    ready = manual.push(echo, "x" * 5000)
    (member,) = manual.map("t", [1], batch="b").records(wait=False)
    assert manual.list() == [member, ready, waiting, dead, done]
    assert manual.list(limit=2, offset=1) == [ready, waiting]
    assert manual.list(status="pending", offset=1) == [ready, waiting]
    assert manual.list(task=echo) == [ready, done]
    assert manual.list(queue="q") == manual.list(task="echo", status="done") == [done]
    assert manual.list(batch="b") == [member]
    assert manual.list(reason="exception") == [waiting, dead]
    assert manual.list(status="claimed") == manual.list(schedule_id="none") == []
    with pytest.raises(ValueError, match="status must be one of"):
        manual.list(status="failed")


def test_stats(manual, clock):
    start = clock.now_ms()
    assert manual.stats().value == QueueStats()
    (
        run(manual, echo),
        run(manual, halve, 1),
        run(manual, fail),
        run(manual, task(name="set")(lambda: range(1))),
    )
    run(manual, task(name="parks", durable=True)(lambda input, ctx: ctx.wait_for_signal("go")))
    manual.cancel(manual.push("t").id)
    manual.push("t", queue="q", delay="1s")
    rest = {"waiting": 1, "done": 1, "error": 1, "dead": 1, "cancelled": 1}
    assert manual.stats().value == QueueStats(scheduled=2, **rest)
    clock.advance("2s")
    manual.push("t", queue="q", priority=1)
    assert manual.stats().value == QueueStats(pending=2, scheduled=1, oldest_pending_at=start + 1000, **rest)
    assert manual.stats("q").value == QueueStats(pending=2, oldest_pending_at=start + 1000)
    assert run(manual, task(name="counts")(lambda: manual.stats().value.running)).result == 1


def test_poll_keeps_the_order_among_tasks_that_were_registered_apart(manual):
    ran = []
    for name in "ab":
        manual.process([task(name=name)(lambda input: ran.append(input))])
    manual.push("a", "low")
    manual.push("b", "high", priority=1)
    manual.poll()
    assert ran == ["high", "low"]
