import json
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from runner import Cron
from runner.model.schedules import cron
from runner.model.schedules.calendar import Cadence

CASES = [json.loads(line) for line in Path(__file__).with_name("cron-cases.jsonl").read_text().splitlines()]
CHANGES = [
    ("America/New_York", "2025-03-09T07:00Z"),
    ("America/New_York", "2025-11-02T06:00Z"),
    ("Australia/Lord_Howe", "2025-04-05T15:00Z"),
    ("Australia/Lord_Howe", "2025-10-04T15:30Z"),
    ("America/Santiago", "2025-04-06T03:00Z"),
    ("America/Santiago", "2025-09-07T04:00Z"),
    ("Antarctica/Troll", "2025-10-26T01:00Z"),
    ("Pacific/Apia", "2011-12-30T10:00Z"),
]
MINUTE = 60_000


def ms(text):
    return int(datetime.fromisoformat(text).timestamp() * 1000)


def fire_times(rule, zone, at, count):
    cadence = Cadence(cron.parse(rule).text, zone)
    return [at := cadence.after(at) for _ in range(count)]


@st.composite
def fields(draw, low, high):
    """A field's text, and the numbers that it means."""
    first, last = sorted(draw(st.tuples(st.integers(low, high), st.integers(low, high))))
    step = draw(st.integers(1, high - low))
    text, numbers = draw(
        st.sampled_from(
            [
                ("*", range(low, high + 1)),
                (f"*/{step}", range(low, high + 1, step)),
                (f"{last},{first}", (first, last)),
                (f"{first}-{last}", range(first, last + 1)),
                (f"{first}-{last}/{step}", range(first, last + 1, step)),
                (f"{first}/{step}", range(first, high + 1, step)),
            ]
        )
    )
    return text, set(numbers)


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['cron']} {case.get('timezone', '')}")
def test_worked_cases(case):
    if case.get("error"):
        with pytest.raises(ValueError, match="bad cron rule"):
            Cron(case["cron"])
    else:
        found = fire_times(case["cron"], case["timezone"], ms(case["after"]), len(case["next"]))
        assert found == list(map(ms, case["next"])), case["note"]


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ("0 0 * * * *", "five fields"),
        ("0 0 * * 1#2", "weekday"),
        ("R * * * *", "minute"),
        ("0 5-1 * * *", "reversed"),
        ("0 0 * * FRI-MON", "reversed"),
        ("*/90 * * * *", "wider"),
        ("0 0 30 2 *", "never comes"),
    ],
)
def test_a_refusal_names_the_cause(rule, cause):
    with pytest.raises(ValueError, match=cause):
        Cron(rule)


def test_names_in_any_case_and_a_range_that_ends_on_sunday():
    start = ms("2030-01-01T00:00Z")
    assert fire_times("0 0 * jan Fri-SUN", "UTC", start, 20) == fire_times("0 0 * 1 0,5,6", "UTC", start, 20)


@settings(max_examples=60)
@given(fields(0, 59), fields(0, 23), fields(1, 31), fields(1, 12), fields(0, 7), st.integers(0, 2000))
def test_a_rule_fires_when_a_plain_search_says(minute, hour, day, month, weekday, days):
    start = datetime(2027, 1, 1, 12, 30, tzinfo=UTC) + timedelta(days)

    def search():
        for offset in range(3000):
            date = start + timedelta(offset)
            hits = date.day in day[1], date.isoweekday() % 7 in {each % 7 for each in weekday[1]}
            if date.month in month[1] and (all if "*" in (day[0], weekday[0]) else any)(hits):
                times = (date.replace(hour=h, minute=m) for h in sorted(hour[1]) for m in sorted(minute[1]))
                yield from (each.timestamp() * 1000 for each in times if each > start)

    rule = " ".join(text for text, _ in (minute, hour, day, month, weekday))
    assume(next(search(), None))
    expected = search()
    assert fire_times(rule, "UTC", int(start.timestamp() * 1000), 2) == [next(expected), next(expected)]


@settings(max_examples=80)
@given(fields(0, 59), fields(0, 23), st.sampled_from(CHANGES), st.integers(-150 * MINUTE, 90 * MINUTE))
def test_fire_times_rise_strictly_in_utc_across_clock_changes(minute, hour, change, offset):
    zone, start = change[0], ms(change[1]) + offset
    rule = f"{minute[0]} {hour[0]} * * *"
    times = fire_times(rule, zone, start, 8)
    assert [start, *times] == sorted({start, *times})
    assert Cadence(rule, zone).latest(times[0], times[-1] - 1) == times[-2]

    def wall(at):
        return datetime.fromtimestamp(at / 1000, ZoneInfo(zone))

    def matches(at):
        return wall(at).minute in minute[1] and wall(at).hour in hour[1]

    minutes = range(start // MINUTE * MINUTE + MINUTE, min(times[-1], start + 300 * MINUTE), MINUTE)
    on_the_clock, fired = set(filter(matches, minutes)), {at for at in times if at in minutes}
    if "*" in (minute[0][0], hour[0][0]):
        assert fired == on_the_clock
    else:
        first_passes = {at for at in on_the_clock if not wall(at).fold}
        assert first_passes <= fired <= first_passes | {ms(change[1])}
