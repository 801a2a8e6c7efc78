"""An office with 60 kW of panels behind its meter."""

from dataclasses import replace

import numpy as np
import pytest

from meterlens_shared.ml.sun import Location, clear_sky_irradiance, sun_position
from meterlens_shared.series.arrays import DAY_S, Samples
from meterlens_shared.store.series.samples import write_irradiance
from tests.services.forecast.buildings import Office, add_meter, ask, between, column, fallbacks, seconds, widths

BERLIN = Location(52.5, 13.4)
WEEK_AHEAD = {"start": "2024-06-03", "to": "2024-06-10"}


def add_solar_office(platform, office, cloudy=True):
    readings = office.readings()
    clearness = np.random.default_rng(1).uniform(0.15 if cloudy else 1, 1, 400)[readings.start // DAY_S % 400]
    light = Samples(
        readings.start + 1800, clearness * clear_sky_irradiance(sun_position(readings.start + 1800, BERLIN))
    )
    net = replace(readings, kwh=readings.kwh - 0.06 * light.value)
    flows = [replace(net, kwh=kwh.clip(0)) for kwh in (net.kwh, -net.kwh)]
    add_meter(platform, "m", *flows, site_id="site", **BERLIN._asdict())
    return net, light


@pytest.mark.parametrize("issued", [None, "2024-06-02"])
def test_irradiance_observed_or_forecast_sets_each_day_s_dip(platform, client, issued):
    net, light = add_solar_office(platform, Office(end="2024-06-10"))
    actual = net.kwh[between(net, *WEEK_AHEAD.values())]
    without = ask(client, step="hour", **WEEK_AHEAD)
    is_past = light.time < seconds("2024-06-03")
    with platform.series.write() as connection:
        write_irradiance(connection, "site", light[is_past])
        write_irradiance(connection, "site", light[~is_past], seconds(issued) if issued else 0)
    given = ask(client, step="hour", **WEEK_AHEAD)
    assert ("no_irradiance" in fallbacks(without), "no_irradiance" in fallbacks(given)) == (True, False)
    assert np.abs(column(given) - actual).mean() < 0.25 * np.abs(column(without) - actual).mean()
    assert widths(ask(client, step="hour", weather="normal", **WEEK_AHEAD)).mean() > 1.5 * widths(given).mean()
    export_kw = column(ask(client, "/meters/m/peaks", **WEEK_AHEAD), "export_peak_kw")
    assert export_kw == pytest.approx((-actual).reshape(7, 24).max(axis=1).clip(0), abs=10)


def test_without_irradiance_the_forecast_follows_the_sun_into_autumn(platform, client):
    net, _ = add_solar_office(platform, Office("2024-06-03", "2024-11-04", closed=()), cloudy=False)
    october = net.kwh[between(net, "2024-10-07", "2024-10-21")].sum()
    july = net.kwh[between(net, "2024-07-08", "2024-07-22")].sum()
    forecast = ask(client, start="2024-10-07", to="2024-10-21", as_of="2024-07-22")["total"]["expected_kwh"]
    assert abs(forecast - october) < 0.7 * abs(july - october)


@pytest.mark.parametrize("as_of", ["2024-05-14", "2024-05-22", "2024-06-01"])
def test_under_passing_cloud_the_expected_energy_agrees_with_the_median(platform, client, as_of):
    add_solar_office(platform, Office())
    reply = ask(client, start=as_of, to="2024-06-20")
    gap_kwh = column(reply, "expected_kwh") - column(reply)
    assert (np.abs(gap_kwh) < 0.05 * widths(reply)).all()
