"""/metrics. Every figure comes from the store, so one dashboard speaks for all of its workers."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.exposition import choose_encoder
from prometheus_client.registry import Collector
from starlette.requests import Request
from starlette.responses import Response

from runner import RUN_TIME_BUCKETS_MS, Overview, Reports, RunTotal
from runner_web.reading import jobs_of

_STATES = ("pending", "scheduled", "running", "waiting", "done", "error", "dead", "cancelled")


def scrape(request: Request) -> Response:
    encode, media_type = choose_encoder(request.headers.get("accept", ""))
    return Response(encode(_Store(jobs_of(request).reports)), media_type=media_type)


class _Store(Collector):
    def __init__(self, reports: Reports) -> None:
        self._reports = reports

    def collect(self) -> Iterator[Metric]:
        yield from _gauges(self._reports.overview(batches=0))
        yield from _runs(self._reports.totals())


def _gauges(overview: Overview) -> Iterator[Metric]:
    depth = GaugeMetricFamily("runner_jobs", "Jobs in the store.", labels=["queue", "state"])
    wait = GaugeMetricFamily(
        "runner_oldest_pending_seconds", "How long the oldest due job has waited.", labels=["queue"]
    )
    paused = GaugeMetricFamily("runner_queue_paused", "1 if the queue is paused.", labels=["queue"])
    for queue in overview.queues:
        for state in _STATES:
            depth.add_metric([queue.name, state], getattr(queue.stats, state))
        oldest = queue.stats.oldest_pending_at
        wait.add_metric([queue.name], 0 if oldest is None else max(0, overview.now - oldest) / 1000)
        paused.add_metric([queue.name], queue.paused)
    unserved = GaugeMetricFamily(
        "runner_unserved_jobs", "Pending jobs that no live worker would claim.", labels=["task"]
    )
    for task, count in overview.unserved.items():
        unserved.add_metric([task], count)
    yield from (depth, wait, paused, unserved)
    yield GaugeMetricFamily("runner_workers", "Live workers.", len(overview.workers))
    yield GaugeMetricFamily("runner_slots", "Slots of live workers.", sum(w.size for w in overview.workers))
    yield GaugeMetricFamily("runner_store_bytes", "Size of the store.", overview.size)


def _runs(totals: list[RunTotal]) -> Iterator[Metric]:
    lane = ["queue", "task"]
    runs = CounterMetricFamily("runner_runs", "Runs that have ended.", labels=[*lane, "outcome"])
    cpu = CounterMetricFamily("runner_cpu_seconds", "CPU time of those runs.", labels=lane)
    seconds = HistogramMetricFamily("runner_run_seconds", "Run time of those runs.", labels=lane)
    lanes: defaultdict[tuple[str, str], list[RunTotal]] = defaultdict(list)
    for total in totals:
        lanes[total.queue, total.task].append(total)
    for labels, rows in sorted(lanes.items()):
        outcomes: Counter[str] = Counter()
        for row in rows:
            outcomes[row.outcome] += row.count
        for outcome, count in sorted(outcomes.items()):
            runs.add_metric([*labels, outcome], count)
        cpu.add_metric(labels, sum(row.cpu_ms for row in rows) / 1000)
        buckets = [
            (str(bound / 1000), sum(row.count for row in rows if row.within_ms and row.within_ms <= bound))
            for bound in RUN_TIME_BUCKETS_MS
        ]
        buckets.append(("+Inf", outcomes.total()))
        seconds.add_metric(labels, buckets, sum(row.run_ms for row in rows) / 1000)
    yield from (runs, cpu, seconds)
