from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from meterlens_shared.series.arrays import Intervals
from meterlens_shared.series.local_time import day_grid, resample, step_edges, utc_offsets
from tests.support.data import intervals, seconds

ZONES = st.sampled_from(
    ["UTC", "Europe/London", "America/Santiago", "America/Havana", "Asia/Kathmandu", "Australia/Lord_Howe"]
)
TIMES = st.integers(seconds("2000-01-01T00:00Z"), seconds("2035-01-01T00:00Z"))


@given(ZONES, st.lists(TIMES, min_size=1, max_size=5))
def test_offsets_are_those_of_the_zone(zone, times):
    expected = [datetime.fromtimestamp(time, ZoneInfo(zone)).utcoffset().total_seconds() for time in times]
    assert utc_offsets(np.array(times), zone).tolist() == expected


@pytest.mark.parametrize(
    ("zone", "noon", "hours"),
    [
        ("Europe/London", "2024-03-31T12:00Z", 23),
        ("Europe/London", "2024-10-27T12:00Z", 25),
        ("America/Santiago", "2024-09-08T16:00Z", 23),  # its midnight does not exist
        ("America/Havana", "2024-11-03T16:00Z", 25),  # its midnight comes twice
    ],
)
def test_a_day_lasts_as_long_as_the_clock_says(zone, noon, hours):
    start, end = step_edges(seconds(noon), seconds(noon) + 1, "day", zone)
    assert end - start == hours * 3600
    assert len(step_edges(start, end, "hour", zone)) == hours + 1


def test_months_start_at_local_midnight():
    edges = step_edges(seconds("2024-02-10T00:00Z"), seconds("2024-03-10T00:00Z"), "month", "Asia/Kolkata")
    assert edges.tolist() == [seconds(f"2024-0{month}-01T00:00+05:30") for month in (2, 3, 4)]


@given(ZONES, TIMES, st.sampled_from(["hour", "day", "month"]), st.data())
def test_resampling_keeps_energy_and_time(zone, first, step, data):
    gaps_and_lengths = st.lists(st.tuples(st.integers(0, 9000), st.integers(1, 200_000)), min_size=1, max_size=30)
    start, end = (first + np.cumsum(data.draw(gaps_and_lengths))).reshape(-1, 2).T
    series = Intervals(start, end, np.arange(len(start)) + 0.5, np.zeros(len(start), np.uint8))
    edges = step_edges(start[0], end[-1], step, zone)

    binned = resample(series, edges)

    assert np.nansum(binned.kwh) == pytest.approx(series.kwh.sum())
    assert binned.coverage @ np.diff(edges) == pytest.approx((end - start).sum())


@pytest.mark.parametrize("bin_s", [[60], [600], [3600, 7200], [45, 20_000]])
@pytest.mark.parametrize("first_edge", [-9000, 0, 1830, 90_000])
def test_each_bin_gets_its_overlap_with_each_interval(bin_s, first_edge):
    rng = np.random.default_rng(0)
    start = np.setdiff1d(np.flatnonzero(rng.random(1000) < 0.9), np.arange(200, 500)) * 60
    series = Intervals(start, start + 60, rng.random(len(start)), np.zeros(len(start), np.uint8))
    edges = first_edge + np.cumsum([0, *bin_s * 12])
    overlap_s = (np.minimum(series.end, edges[1:, None]) - np.maximum(start, edges[:-1, None])).clip(0)

    binned = resample(series, edges)

    np.testing.assert_allclose(binned.kwh, np.where(overlap_s.any(axis=1), overlap_s / 60 @ series.kwh, np.nan))
    np.testing.assert_array_equal(binned.coverage, overlap_s.sum(axis=1) / np.diff(edges))


def test_a_gap_is_not_zero_and_a_flag_survives():
    series = Intervals.joined([intervals("2025-01-01T00:00Z", [1]), intervals("2025-01-01T02:00Z", [2, 3], quality=1)])
    binned = resample(series, seconds("2025-01-01T00:00Z") + 3600 * np.arange(4))
    np.testing.assert_array_equal(binned.kwh, [1, np.nan, 5])
    assert (binned.coverage.tolist(), binned.quality.tolist()) == ([0.5, 0, 1], [0, 0, 1])


def test_the_grid_is_in_clock_time():
    _, spring = day_grid(intervals("2024-03-31T00:00Z", range(23), 3600), "Europe/London", 3600)
    dates, autumn = day_grid(intervals("2024-10-26T23:00Z", range(25), 3600), "Europe/London", 3600)
    np.testing.assert_array_equal(spring[0, :3], [0, np.nan, 1])
    assert (dates.astype(str).tolist(), autumn[0, :3].tolist()) == (["2024-10-27"], [0, 1.5, 3])
