import threading

from runner import Jobs, Watch
from tests.api.common import echo
from tests.support import until


def test_a_watch_follows_local_changes_at_once_until_unsubscribed(manual):
    job, seen, counts = manual.push(echo), [], []
    manual.job(job.id).subscribe(lambda job: seen.append(job and job.status))
    unsubscribe = manual.stats().subscribe(lambda stats: counts.append(stats.pending))
    manual.process([echo])
    manual.poll()
    unsubscribe()
    manual.push(echo)
    manual.prune("0s")
    until(lambda: len(seen) == 4)
    assert seen == ["pending", "running", "done", None]
    assert counts[0] == 1 and 1 not in counts[1:]


def test_a_watch_follows_other_handles(manual):
    counts = []
    manual.stats().subscribe(lambda stats: counts.append(stats.total))
    with Jobs.open(service=False) as other:
        other.push(echo)
    until(lambda: counts == [0, 1])


def test_a_callback_may_push_while_another_thread_does(client):
    other = threading.Thread(target=client.push, args=[echo], daemon=True)

    def callback(stats):
        if stats.total == 0:
            other.start()
            until(client.list)
            client.push(echo)

    client.stats().subscribe(callback)
    other.join()
    assert len(client.list()) == 2


def test_a_watch_that_cannot_read_harms_no_push(client, caplog):
    reads = iter([1, 1, 0])
    Watch(client._backend, lambda: 1 / next(reads, 1), None).subscribe(lambda _: None)
    assert client.push(echo).status == "pending"
    assert "ZeroDivisionError" in caplog.text


def test_a_slow_callback_gets_merged_changes_and_then_the_latest(monkeypatch):
    monkeypatch.setattr("runner.service.watcher._BACKLOG", 2)
    seen, release = [], threading.Event()

    def slow(stats):
        seen.append(stats.total)
        if stats.total:
            release.wait(30)

    with Jobs.open() as jobs:
        jobs.stats().subscribe(slow)
        for _ in range(20):
            jobs.push(echo)
        release.set()
        until(lambda: seen[-1] == 20)
    assert len(seen) < 10
