from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner import Jobs, format_duration, format_size
from runner.model import units

MS = {"ms": 1, "s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000}
BYTES = {"KB": 1 << 10, "MB": 1 << 20, "GB": 1 << 30}


@given(st.integers(0, 30_000), st.integers(0, 9), st.sampled_from(["s", "m", "h", "d"]))
def test_a_duration_is_its_number_times_its_unit(whole, tenths, unit):
    ms = whole * MS[unit] + tenths * MS[unit] // 10
    assert units.duration_ms(f"{whole}.{tenths}{unit}") == ms
    assert units.duration_ms(timedelta(milliseconds=ms)) == ms
    assert units.duration_ms(units.exact_duration(ms)) == ms


@given(st.integers(1, 10**12))
def test_what_messages_print_can_be_read_back(amount):
    assert units.duration_ms(format_duration(amount)) == pytest.approx(amount, rel=0.05)
    assert units.size_bytes(format_size(amount)) == pytest.approx(amount, rel=0.05)


@given(st.integers(1, 10**6), st.sampled_from(list(BYTES)))
def test_a_size_is_its_number_times_its_unit(number, unit):
    size = number * BYTES[unit]
    assert units.size_bytes(f"{number}{unit}") == units.size_bytes(size) == size


@given(st.text("0123456789.-+e smhdMGBé٣") | st.floats() | st.integers() | st.none() | st.booleans())
def test_anything_is_either_read_or_refused_by_name(value):
    for read in (units.duration_ms, units.size_bytes, units.count):
        try:
            amount = read(value, "the option")
        except ValueError as error:
            assert str(error).startswith("the option")
        else:
            assert type(amount) is int and amount >= 0


@pytest.mark.parametrize("value", ["", "5x", "-1s", "1e3s", "nans", "5s5", True, timedelta(-1), "99999d"])
def test_bad_durations(value):
    with pytest.raises(ValueError):
        units.duration_ms(value, bare=True)


def test_instants_are_aware_and_become_epoch_milliseconds():
    paris = datetime(2030, 1, 1, 1, 0, 0, 7000, tzinfo=timezone(timedelta(hours=1)))
    assert units.instant_ms(paris) == datetime(2030, 1, 1, tzinfo=UTC).timestamp() * 1000 + 7
    with pytest.raises(ValueError, match="naive"):
        units.instant_ms(datetime(2030, 1, 1))


def test_bare_milliseconds_are_taken_only_where_the_name_says_so(client):
    job = client.push("t", delay=250, retry=500, timeout_ms=750)
    assert (job.run_at - job.created_at, job.backoff.base_ms, job.timeout_ms) == (250, 500, 750)
    for call in (
        lambda: client.prune(5),
        lambda: client.schedule("s", "t", every=5),
        lambda: client.push("t", delay=1.5),
        lambda: Jobs.open(close_timeout=5),
    ):
        with pytest.raises(ValueError, match="needs a unit"):
            call()


@pytest.mark.parametrize("option", ["lease_ms", "poll_interval_ms", "concurrency"])
def test_a_refused_open_makes_no_store(option, tmp_path):
    with pytest.raises(ValueError, match=f"{option} must be positive"):
        Jobs.open(**{option: 0})
    assert not list(tmp_path.iterdir())
