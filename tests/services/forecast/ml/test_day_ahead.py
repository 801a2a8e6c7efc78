"""The networks for the day ahead and for the peaks of homes."""

from dataclasses import replace

import numpy as np
import pytest

from meterlens_forecast.ml.default.pooled import PowerRequest, forecast_pooled, forecast_together
from meterlens_forecast.ml.model import shipped_model
from meterlens_forecast.ml.peaks import forecast_peaks
from meterlens_forecast.ml.quantiles import MEDIAN, P10, P90
from tests.services.forecast.buildings import Office, history_of, uneven_home, without

MODEL = shipped_model()


def hours_of(model, history):
    days = history.load.known_days[-1] + 1 + np.arange(3)
    return forecast_pooled(model, history, days, days).hourly.reshape(72, -1)


@pytest.mark.parametrize(
    ("readings", "revised"),
    [
        pytest.param(Office().readings(), range(24), id="from midnight"),
        pytest.param(Office(end="2024-06-03 09:00").readings(), range(9, 33), id="from the last reading"),
        pytest.param(without(Office().readings(), "2024-05-13", "2024-05-18"), range(24), id="a gap of five days"),
        pytest.param(without(Office().readings(), "2024-05-01", "2024-05-18"), [], id="too long a gap"),
        pytest.param(Office("2024-04-22").readings(), [], id="six weeks"),
    ],
)
def test_the_24_hours_after_eight_weeks_of_readings_are_revised(readings, revised):
    history, _ = history_of(readings)
    with_it, without_it = (hours_of(model, history) for model in (MODEL, replace(MODEL, day_ahead=None)))
    assert np.flatnonzero((with_it != without_it).any(axis=1)).tolist() == list(revised)
    monday_kw = 10 + 20 * np.isin(np.arange(24), range(8, 18))
    assert with_it[9:24, MEDIAN] == pytest.approx(monday_kw[9:], rel=0.1)
    assert (np.diff(with_it) > 0).all()


def test_each_meter_of_a_cohort_gets_its_own_revision():
    offices = [Office(end="2024-06-03 09:00"), Office(end="2024-06-03 02:00", seed=1), Office(noise=0.2, seed=2)]
    place, _ = history_of(offices[0].readings())
    histories = [replace(place, load=history_of(office.readings())[0].load) for office in offices]
    days = place.load.known_days[-1] + 1 + np.arange(3)
    together = forecast_together(MODEL, [PowerRequest(history, days, days) for history in histories])
    for history, power in zip(histories, together, strict=True):
        np.testing.assert_allclose(power.hourly.reshape(72, -1), hours_of(MODEL, history), rtol=1e-4)


def test_the_shipped_day_ahead_network_gives_what_it_did_when_trained():
    history, _ = history_of(Office(noise=0.1).readings())
    found = hours_of(MODEL, history)[[0, 9, 23]][:, [P10, MEDIAN, P90]]
    np.testing.assert_allclose(
        found, [[8.9762, 9.8248, 11.0143], [25.6928, 29.8924, 34.8167], [8.6705, 9.9938, 11.9664]], rtol=1e-4
    )


def peaks_of(model, readings):
    history, _ = history_of(readings)
    days = len(history.load.kw) + np.arange(20)
    return forecast_peaks(history, history.load.hourly_kw.repeat(4, axis=1), model, days).demand.kw


def test_the_network_for_peaks_serves_homes_alone_and_fades_out():
    without_it = replace(MODEL, peaks=None)
    home = uneven_home(0)
    peak_kw = peaks_of(MODEL, home)
    assert (peak_kw != peaks_of(without_it, home)).any(axis=1).tolist() == [True] * 13 + [False] * 7
    np.testing.assert_allclose(peak_kw[0, [P10, MEDIAN, P90]], [1.3053, 2.1478, 3.4816], rtol=1e-4)
    np.testing.assert_allclose(peaks_of(MODEL, replace(home, kwh=1000 * home.kwh)), 1000 * peak_kw, rtol=1e-3)
    np.testing.assert_array_equal(peaks_of(MODEL, Office().readings()), peaks_of(without_it, Office().readings()))
