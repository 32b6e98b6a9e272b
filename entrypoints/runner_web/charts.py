"""Bar charts of recent activity, measured in percent so that they fit any width."""

from collections.abc import Callable
from dataclasses import dataclass

from runner import Activity, format_duration, format_size

# The minutes that each span covers, and those in each of its bars.
SPANS = {"1h": (60, 1), "6h": (360, 6), "24h": (1440, 24), "48h": (2880, 48)}
_MINUTE = 60_000


@dataclass
class Bar:
    at: int
    left: float
    height: float
    label: str


@dataclass
class Chart:
    kind: str
    title: str
    summary: str
    top: str  # the value of the tallest bar
    width: float
    bars: list[Bar]


def of_activity(points: list[Activity], step: int) -> list[Chart]:
    def chart(
        kind: str, title: str, summary: str, value: Callable[[Activity], float], label: Callable[[float], str]
    ) -> Chart:
        values, slot = [value(point) for point in points], 100 / len(points)
        top = max(values)
        bars = [
            Bar(point.at, round(index * slot, 2), round(max(100 * each / top, 2), 1), label(each))
            for index, (point, each) in enumerate(zip(points, values, strict=True))
            if each > 0
        ]
        return Chart(kind, title, summary if bars else "", label(top), round(slot * 0.76, 2), bars)

    def rate(count: float) -> str:
        return f"{_amount(count / step)}/min"

    runs, done, failed, run_ms, cpu_ms = (
        sum(getattr(point, field) for point in points)
        for field in ("runs", "done", "failed", "run_ms", "cpu_ms")
    )
    mean, peak = run_ms / (runs or 1), max(point.peak_memory for point in points)
    return [
        chart("done", "Throughput", f"{done:,} done", lambda p: p.done, rate),
        chart("failed", "Failed attempts", f"{failed:,}", lambda p: p.failed, rate),
        chart(
            "time", "Mean run time", format_duration(mean), lambda p: p.run_ms / (p.runs or 1),
            format_duration,
        ),
        chart(
            "cpu", "CPU time", format_duration(cpu_ms), lambda p: p.cpu_ms / step / _MINUTE,
            lambda cores: f"{_amount(cores)} cores",
        ),
        chart("memory", "Peak memory", format_size(peak), lambda p: p.peak_memory, format_size),
    ]  # fmt: skip


def _amount(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"
