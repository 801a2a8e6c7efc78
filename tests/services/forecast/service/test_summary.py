from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meterlens_shared.series.arrays import Intervals
from tests.services.forecast.buildings import (
    HEATING_KW_PER_C,
    Office,
    add_meter,
    add_weather,
    ask,
    at,
    between,
    hours,
    without,
)

SUMMARY = "/customers/c/summary"
LAST_30_DAYS = ("2025-02-01", "2025-03-03")
PREVIOUS_30_DAYS = ("2025-01-02", "2025-02-01")
HOME_KWH_A_DAY = 0.5 * 31
NUMBERS = count()


def read_kwh(meters, period):
    return sum(readings.kwh[between(readings, *period)].sum() for readings in meters)


def summary_of(platform, client, *meters):
    """Ask for the summary of a customer with these meters, and check that it shows sums of their readings."""
    for number, readings in enumerate(meters):
        add_meter(platform, f"c{number}", readings, customer_id="c")
    summary = ask(client, SUMMARY)
    latest = summary["last_30_days"]
    change = summary["against_previous_30_days"]
    expected = [read_kwh(meters, period) for period in (LAST_30_DAYS, PREVIOUS_30_DAYS)]
    shown = [latest["kwh"], change["earlier"]["kwh"], change["change_kwh"]]
    assert shown == pytest.approx([*expected, expected[0] - expected[1]], abs=0.002)
    return summary, latest, change


def test_a_second_meter_is_a_rise_and_nothing_is_estimated(platform, client):
    _, latest, change = summary_of(platform, client, hours(-100), hours(-20.5, kw=1))
    assert (latest["estimated_kwh"], change["earlier"]["estimated_kwh"], change["missing_readings_kwh"]) == (0, 0, 0)
    assert change["change_pct"] == pytest.approx(100 * 2 * 20.5 / 30, rel=0.05)


def test_a_meter_that_stopped_long_ago_is_neither_counted_nor_forecast(platform, client):
    summary, latest, change = summary_of(platform, client, hours(-100), hours(-100, -70, kw=1))
    assert (latest["estimated_kwh"], change["change_pct"]) == (0, pytest.approx(0, abs=3))
    assert summary["forecast"]["total"]["kwh"] == pytest.approx(30 * HOME_KWH_A_DAY, rel=0.05)
    assert [meter["meter_id"] for meter in summary["skipped_meters"]] == ["c1"]


@pytest.mark.parametrize(
    ("meters", "days_read", "sign"),
    [
        pytest.param([Intervals.joined([hours(-100, -16), hours(-10)])], 24, 1, id="lately"),
        pytest.param([hours(-100), hours(-100, -6)], 30, 1, id="a late second meter"),
        pytest.param([Intervals.joined([hours(-100, -46), hours(-40)])], 30, -1, id="in the earlier period"),
        pytest.param([hours(-54)], 30, -1, id="before the first reading"),
    ],
)
def test_six_missing_days_are_named_and_get_no_percentage(platform, client, meters, days_read, sign):
    _, latest, change = summary_of(platform, client, *meters)
    gappy = latest if sign > 0 else change["earlier"]
    assert gappy["estimated_kwh"] == pytest.approx(6 * HOME_KWH_A_DAY, rel=0.1)
    assert change["missing_readings_kwh"] == pytest.approx(-sign * gappy["estimated_kwh"])
    assert (latest["days_read"], change["change_pct"]) == (days_read, None)


def test_a_missing_hour_keeps_the_percentage(platform, client):
    _, latest, change = summary_of(platform, client, without(hours(-100), "2025-02-10 03:00", "2025-02-10 04:00"))
    assert (latest["estimated_kwh"], change["change_pct"]) == (pytest.approx(0.5, rel=0.3), pytest.approx(0, abs=3))


def test_a_meter_that_went_to_someone_else_counts_until_then(platform, client):
    kept = hours(-100)
    gone = hours(-100, kw=1)
    add_meter(platform, "kept", kept, customer_id="c")
    add_meter(platform, "gone", gone, customer_id="c")
    add_meter(platform, "gone", customer_id="next", customer_since=at("2025-02-20"))
    latest = ask(client, SUMMARY)["last_30_days"]
    expected = read_kwh([kept], LAST_30_DAYS) + read_kwh([gone], ("2025-02-01", "2025-02-20"))
    assert (latest["kwh"], latest["estimated_kwh"]) == (pytest.approx(expected, abs=0.001), 0)


def test_a_period_from_before_the_customer_came_is_no_comparison(platform, client):
    add_meter(platform, "m", hours(-100), customer_id="old")
    add_meter(platform, "m", customer_id="c", customer_since=at("2025-01-07"))
    summary = ask(client, SUMMARY)
    assert (summary["last_30_days"]["days_read"], summary["against_previous_30_days"]) == (30, None)


@given(
    gap=st.tuples(st.integers(-59 * 24, -7 * 24), st.integers(0, 5 * 24)),
    others=st.lists(st.tuples(st.integers(-90 * 24, -1), st.integers(1, 90 * 24)), max_size=2),
)
def test_any_mix_of_meters_and_gaps_shows_the_readings(platform, client, gap, others):
    first = Intervals.joined([hours(-100, gap[0] / 24), hours(sum(gap) / 24)])
    customer_id = f"c{next(NUMBERS)}-"
    meters = [hours(start / 24, min(start + length, 0) / 24, kw=2) for start, length in others]
    meters.append(first)
    for number, readings in enumerate(meters):  # at sites of their own, so that none replaces another
        add_meter(platform, f"{customer_id}{number}", readings, customer_id=customer_id, site_id=f"site{number}")
    summary = ask(client, f"/customers/{customer_id}/summary")
    change = summary["against_previous_30_days"]
    for period in [summary["last_30_days"], *([change["earlier"]] if change else [])]:
        assert period["kwh"] == pytest.approx(read_kwh(meters, (period["start"][:10], period["end"][:10])), abs=0.001)
        assert period["estimated_kwh"] >= 0


def test_the_summary_puts_a_winter_rise_down_to_the_weather(platform, client):
    office = Office("2023-10-02", "2024-11-18", heating=HEATING_KW_PER_C, closed=())
    readings = office.readings()
    add_meter(platform, "m", readings, site_id="site", country="AQ", customer_id="c")
    add_weather(platform, office.start, office.end)
    summary = ask(client, "/customers/c/summary")
    assert summary["stale"]
    assert len(summary["forecast"]["items"]) == 30
    assert summary["last_30_days"]["kwh"] == pytest.approx(readings.kwh[-721:].sum())
    change = summary["against_previous_30_days"]
    assert change["change_kwh"] > 1000
    assert change["weather_kwh"] + change["calendar_kwh"] == pytest.approx(change["change_kwh"], rel=0.15)
    assert abs(summary["against_last_year"]["change_pct"]) < 6


def test_the_summary_leaves_out_what_it_cannot_know(platform, client):
    add_meter(platform, "m", Office("2024-03-04", "2024-06-03").readings(), customer_id="c")
    summary = ask(client, "/customers/c/summary")
    assert (summary["against_previous_30_days"]["weather_kwh"], summary["against_last_year"]) == (None, None)
