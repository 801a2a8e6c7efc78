import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from meterlens_shared.consumption.frame import frame_of
from meterlens_shared.consumption.series import local_series
from meterlens_shared.consumption.weather import WeatherResponse, daily_temperature
from meterlens_shared.series.arrays import DAY_S, HOUR_S, Intervals, Samples

NEW_YEAR_S = 1_704_067_200  # 2024


def home(days, heating=0.0, cooling=0.0, seed=0, first=0):
    """Days × 24 kWh, the days' temperatures and the true heating and cooling. Slopes are in kWh per degree-day."""
    rng = np.random.default_rng(seed)
    temp_c = 14 - 10 * np.cos(2 * np.pi * (first + np.arange(days) - 15) / 365) + rng.normal(0, 3, days)
    truth = np.array([heating * (15 - temp_c).clip(0), cooling * (temp_c - 21).clip(0)])
    kwh = 0.4 * rng.uniform(0.5, 1.5, (days, 24)) * rng.uniform(0.85, 1.15, (days, 1))
    return kwh + truth.sum(axis=0)[:, None] / 24, temp_c, truth


def respond(kwh, temp_c):
    start = NEW_YEAR_S + HOUR_S * np.arange(kwh.size)
    readings = Intervals(start, start + HOUR_S, kwh.ravel(), np.zeros(kwh.size, np.uint8))[np.isfinite(kwh.ravel())]
    frame = frame_of(NEW_YEAR_S, NEW_YEAR_S + len(kwh) * DAY_S, "UTC")
    weather = Samples(start, np.repeat(temp_c, 24))
    return WeatherResponse(local_series(readings, frame), daily_temperature(weather, frame))


@pytest.mark.parametrize(("days", "heating", "cooling"), [(366, 2, 3), (366, 2, 0), (366, 0, 0), (49, 2, 0)])
def test_a_known_response_is_recovered(days, heating, cooling):
    kwh, temp_c, truth = home(days, heating, cooling)
    found = np.array(respond(kwh, temp_c).past(0, days))
    assert found.sum(axis=1) == pytest.approx(truth.sum(axis=1), abs=0.03 * kwh.sum())
    assert found.any(axis=1).tolist() == truth.any(axis=1).tolist()


def test_later_readings_leave_a_past_month_as_it_was():
    kwh, temp_c, _ = home(500, 2, 3)
    kwh[200:] *= 2
    np.testing.assert_array_equal(respond(kwh[:182], temp_c[:182]).past(0, 182), respond(kwh, temp_c).past(0, 182))


def test_a_summer_cannot_tell_what_winter_takes():
    kwh, temp_c, _ = home(45, 2, first=175)
    response = respond(kwh, temp_c.clip(16))
    assert np.isnan(response.expected(np.full(7, 2.0)).heating_kwh).all()
    assert response.expected(np.full(7, 20.0)).heating_kwh.tolist() == [0] * 7


def test_a_home_that_was_left_empty_is_not_expected_to_heat_as_before():
    kwh, temp_c, _ = home(366, 2)
    kwh[-30:] = 0.05
    assert respond(kwh, temp_c).expected(np.full(7, 3.0)).heating_kwh.max() < 1.5 * 24 * 0.05


def test_days_that_could_not_be_told_are_told_once_and_then_stay():
    kwh, temp_c, truth = home(200, 2)
    kwh[:20] = np.nan
    assert np.isnan(respond(kwh[:31], temp_c[:31]).past(20, 31)).all()
    told = respond(kwh[:60], temp_c[:60]).past(20, 31)
    assert told.heating_kwh.sum() == pytest.approx(truth[0, 20:31].sum(), rel=0.15)
    np.testing.assert_array_equal(told, respond(kwh, temp_c).past(20, 31))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("heating", [0, 1.5])
def test_a_new_ev_is_not_weather(heating, seed):
    kwh, temp_c, truth = home(335, heating, seed=seed)
    kwh[305:, 1:4] += 7 * (np.random.default_rng(seed).random((30, 1)) < 0.45)
    now, before = respond(kwh, temp_c).compared(slice(305, 335), slice(275, 305))
    assert np.sum(now) - np.sum(before) == pytest.approx(truth[0, 305:].sum() - truth[0, 275:305].sum(), abs=15)


@pytest.mark.parametrize("floor_kwh", [0, -np.inf], ids=["import", "net"])
@pytest.mark.parametrize("since", [0, 100])
def test_panels_are_not_weather(since, floor_kwh):
    kwh, temp_c, _ = home(366)
    sun = np.sin(np.pi * (np.arange(24) - 6) / 13).clip(0) * (0.2 + 0.1 * temp_c.clip(0))[:, None]
    kwh[since:] = np.maximum(kwh - sun, floor_kwh)[since:]
    assert np.sum(respond(kwh, temp_c).past(0, 366)) < 40


def test_a_day_takes_its_neighbours_temperature_but_a_longer_gap_has_none():
    frame = frame_of(NEW_YEAR_S, NEW_YEAR_S + DAY_S, "UTC")
    weather = Samples(NEW_YEAR_S + DAY_S * np.array([0, 2, 5]), np.array([2.0, 4.0, 9.0]))
    np.testing.assert_array_equal(daily_temperature(weather, frame)[:7], [2, 3, 4, np.nan, np.nan, 9, np.nan])


@given(st.integers(1, 70), st.floats(0, 0.5), st.floats(0, 100), st.sampled_from([None, -5.0, 30.0]))
def test_heating_and_cooling_stay_within_what_was_used(days, lost, scale, constant_c):
    kwh, temp_c, _ = home(days, 2)
    kwh[np.random.default_rng(0).random(days) < lost] = np.nan
    found = np.array(respond(kwh * scale, np.full(days, constant_c) if constant_c else temp_c).past(0, days))
    assert not (found < 0).any()
    assert not (np.nansum(found, axis=0) > scale * kwh.sum(axis=1) + 1e-6).any()
