"""Faulty readings give a sensible forecast that says what it fell back on."""

from dataclasses import replace

import numpy as np
import pytest

from meterlens_shared.series.arrays import Quality
from tests.services.forecast.buildings import (
    WEEK,
    WORKDAY_KWH,
    Office,
    add_meter,
    ask,
    between,
    changed,
    column,
    fallbacks,
    without,
)

READINGS = Office().readings()


def flicker(kwh):
    return np.random.default_rng(0).choice([0.409, 0.41, 0.411], len(kwh))


def marked_implausible():
    wrong = changed(READINGS, "2024-05-25", "2024-06-01", lambda kwh: 3 * kwh)
    return replace(wrong, quality=(between(wrong, "2024-05-25", "2024-06-01") * Quality.IMPLAUSIBLE).astype(np.uint8))


@pytest.mark.parametrize(
    ("readings", "factor", "codes"),
    [
        pytest.param(READINGS, 1, set(), id="sound"),
        pytest.param(without(READINGS, "2024-05-10", "2024-05-31"), 1, {"gaps"}, id="three weeks missing"),
        pytest.param(READINGS[READINGS.start // 3600 % 24 // 4 != 3], 1, set(), id="four hours missing every day"),
        pytest.param(marked_implausible(), 1, set(), id="implausible"),
        pytest.param(
            changed(READINGS, "2024-06-02 23:00", "2024-06-03", lambda k: k + 9999), 1, {"spikes"}, id="spike"
        ),
        pytest.param(changed(READINGS, "2024-05-27", "2024-06-03", lambda k: 0 * k), 1, {"stuck_readings"}, id="zeros"),
        pytest.param(changed(READINGS, "2024-06-01", "2024-06-03", lambda k: 0 * k), 1, {"recent_zeros"}, id="outage"),
        pytest.param(changed(READINGS, "2024-05-27", "2024-06-03", flicker), 1, {"stuck_readings"}, id="flicker"),
        pytest.param(changed(READINGS, "2024-05-13", "2024-06-03", lambda k: 2 * k), 2, {"level_shift"}, id="doubled"),
        pytest.param(changed(READINGS, "2024-04-15", "2024-06-03", lambda k: k / 2), 0.5, {"level_shift"}, id="halved"),
        pytest.param(without(READINGS, "2024-01-01", "2024-05-20"), 1, {"short_history"}, id="two weeks"),
    ],
)
def test_the_forecast_keeps_the_true_level(platform, client, readings, factor, codes):
    add_meter(platform, "m", readings)
    reply = ask(client, start="2024-06-03")
    assert fallbacks(reply) - {"unseen_season"} == codes | {"no_temperature"}
    tolerance = 0.2 if len(readings) == len(READINGS) * 20 // 24 else 0.07  # Hours that are never read cannot be known.
    for week in (0, 8):
        assert column(reply)[7 * week : 7 * week + 7] == pytest.approx(factor * WEEK, rel=tolerance)
    assert column(ask(client, start="2024-06-03", step="hour"))[[27, 34]] == pytest.approx(
        [10 * factor, 30 * factor], rel=0.15
    )


def test_a_dead_meter_is_forecast_flat_with_a_band_up_to_its_old_level(platform, client):
    add_meter(platform, "m", changed(READINGS, "2024-05-01", "2024-06-03", lambda kwh: 0 * kwh))
    reply = ask(client)
    assert "dead_meter" in fallbacks(reply)
    assert not column(reply).any()
    assert column(reply, "upper_kwh") == pytest.approx(WORKDAY_KWH, rel=0.05)
    assert not column(ask(client, step="hour")).any()


def test_a_meter_that_is_dead_but_for_its_last_digit_is_named(platform, client):
    add_meter(platform, "m", changed(READINGS, "2024-05-01", "2024-06-03", flicker))
    reply = ask(client)
    assert "dead_meter" in fallbacks(reply)
    assert column(reply) == pytest.approx(24 * 0.41, rel=0.01)


def test_a_constant_load_is_forecast_exactly(platform, client):
    add_meter(platform, "m", replace(READINGS, kwh=np.full(len(READINGS), 1.5)))
    assert column(ask(client)) == pytest.approx(36)


def test_weekends_at_exactly_zero_are_not_a_fault(platform, client):
    add_meter(platform, "m", replace(READINGS, kwh=np.where(READINGS.kwh > 20, READINGS.kwh, 0)))
    reply = ask(client)
    assert fallbacks(reply) == {"no_temperature", "unseen_season"}
    assert column(reply)[:7] == pytest.approx([300] * 5 + [0] * 2, rel=0.06, abs=2)


def test_export_that_stopped_arriving_is_left_out_and_not_taken_as_zero(platform, client):
    add_meter(platform, "m", READINGS, without(READINGS, "2024-03-01", "2024-06-03"))
    reply = ask(client)
    assert ("export_left_out" in fallbacks(reply), reply["items"][0]["start"][:10]) == (True, "2024-06-03")
    assert column(reply)[:7] == pytest.approx(WEEK, rel=0.07)


def test_a_spike_in_the_only_week_does_not_cost_the_forecast(platform, client):
    week = Office("2024-06-03", "2024-06-10").readings()
    add_meter(platform, "m", changed(week, "2024-06-05 12:00", "2024-06-05 13:00", lambda kwh: kwh + 9999))
    reply = ask(client)
    assert "spikes" in fallbacks(reply)
    assert column(reply)[:7] == pytest.approx(WEEK, rel=0.15)
