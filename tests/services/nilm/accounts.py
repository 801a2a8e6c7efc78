"""Customers with hourly readings and tariffs, for bills. Days count from `TODAY`."""

from datetime import UTC, datetime, timedelta

import numpy as np

from meterlens_shared.series.arrays import DAY_S, HOUR_S, Intervals, Samples
from tests.services.nilm.household import add_meter, add_weather
from tests.support.stored import store_readings

TODAY = datetime(2025, 3, 3, tzinfo=UTC)
TODAY_S = int(TODAY.timestamp())


def day(number):
    return (TODAY + timedelta(days=number)).isoformat()


def steady(first_day, end_day=0, kw=0.5, step_s=HOUR_S):
    start = np.arange(TODAY_S + first_day * DAY_S, TODAY_S + end_day * DAY_S, step_s)
    return Intervals(start, start + step_s, np.ones(len(start)) * kw * step_s / HOUR_S, np.zeros(len(start), np.uint8))


def homely_kw(days, seed=0):
    """Hourly power with an evening peak."""
    return 0.5 * (1 + (np.arange(24 * days) % 24 >= 17)) * np.random.default_rng(seed).uniform(0.6, 1.4, 24 * days)


def add_home(platform, *readings, meter_id="m", customer_id="c", **fields):
    add_meter(platform, meter_id, customer_id, **{"timezone": "UTC"} | fields)
    store_readings(platform, meter_id, Intervals.joined(list(readings)))


def add_heated_home(platform, days=200):
    """Store a home whose last 30 days were cold, and return its heating in each hour."""
    daily_c = (
        np.linspace(19, 6, days) + np.random.default_rng(0).normal(0, 3, days) - 5 * (np.arange(days) >= days - 30)
    )
    temp_c = np.repeat(daily_c, 24)
    heating_kw = 0.08 * (15 - temp_c).clip(0)
    add_home(platform, readings := steady(-days, kw=homely_kw(days) + heating_kw), site_id="s")
    add_weather(platform, Samples(readings.start, temp_c))
    return heating_kw


def put_tariff(client, tariff_id="flat", since=None, **terms):
    terms = {"name": tariff_id, "currency": "GBP", "price_per_kwh": 0.3} | terms
    client.put(f"/v1/nilm/tariffs/{tariff_id}", json=terms).raise_for_status()
    if since:
        client.put(f"/v1/nilm/customers/c/tariffs/{since[:10]}", json={"tariff_id": tariff_id}).raise_for_status()
