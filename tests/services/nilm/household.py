"""A small synthetic household whose appliances are known."""

from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from meterlens_nilm.ml.homes import Home
from meterlens_nilm.ml.training import simulator
from meterlens_shared.ml.sun import Location, clear_sky_output, sun_position
from meterlens_shared.series.arrays import Intervals, Samples
from meterlens_shared.store.records.customers import upsert_customers
from meterlens_shared.store.records.meters import upsert_meters
from meterlens_shared.store.series.readings import write_readings
from meterlens_shared.store.series.samples import write_power, write_weather

DAY = 14_400
START = datetime(2025, 3, 29, tzinfo=UTC)
START_S = int(START.timestamp())
KETTLE_W = 2800
KETTLE_CELLS = 30
KETTLE_EVERY = 2400
BASE_W = 120
LONDON = Location(51.5, -0.1)


def household(days=1.0):
    """Simulate mains and appliances at 6 s: a fridge, and a kettle for three minutes every four hours from 02:00."""
    cells = int(days * DAY)
    rng = np.random.default_rng(5)
    boiling = (np.arange(cells) + KETTLE_EVERY // 2) % KETTLE_EVERY < KETTLE_CELLS
    appliances = {"kettle": KETTLE_W * boiling.astype(float), "fridge": np.resize(simulator.fridge(rng), cells)}
    return BASE_W + rng.normal(0, 1, cells) + sum(appliances.values()), appliances


def busy_mains(cells):
    rng = np.random.default_rng(1)
    return 100 + sum(np.resize(device(rng), cells) for device in simulator.APPLIANCES.values())


def submetered_home(name="home"):
    return Home(name, START_S, 6, *household(2.5))


def hourly_home(days, heating_kw=0.0, cooling_kw=0.0):
    """Simulate hourly readings, the weather and the true kWh. Heating runs through the night too."""
    rng = np.random.default_rng(0)
    start = START_S + 3600 * np.arange(24 * days)
    temp_c = np.repeat(14 - 13 * np.cos(np.arange(days) * 2 * np.pi / 365) + rng.normal(0, 3, days), 24)
    truth = {
        "always_on": np.full(len(start), 0.1),
        "heating": heating_kw * np.maximum(15 - temp_c, 0),
        "cooling": cooling_kw * np.maximum(temp_c - 22, 0),
        "rest": rng.exponential(0.4, len(start)) * (np.arange(len(start)) % 24 > 6),
    }
    readings = Intervals(start, start + 3600, sum(truth.values()), np.zeros(len(start), np.uint8))
    return readings, Samples(start, temp_c), truth


def charging(readings, kw=7.2, first_day=0):
    """Simulate a car that charges from 19:00 on about half the days, as each hour's kWh."""
    rng = np.random.default_rng(3)
    day, hour = np.divmod((readings.start - START_S) // 3600, 24)
    hours = rng.uniform(1, 4, day[-1] + 1) * (rng.random(day[-1] + 1) < 0.5)
    return kw * np.clip(hours[day] - (hour - 19), 0, 1) * (hour >= 19) * (day >= first_day)


def sunshine(readings, kw=4.0, first_day=0):
    """Simulate panels in London under a changing sky, as each hour's kWh."""
    day = (readings.start - START_S) // 86_400
    clearness = np.random.default_rng(4).uniform(0.3, 1.3, day[-1] + 1).clip(max=1)
    sun = sun_position(readings.start + 1800, LONDON)
    return kw * clear_sky_output(sun, 30, 180) * clearness[day] * (day >= first_day)


def with_kwh(readings, kwh):
    return replace(readings, kwh=kwh)


def add_meter(platform, meter_id="m", customer_id="c", **fields):
    with platform.records.write() as connection:
        upsert_customers(connection, [{"id": customer_id}])
        upsert_meters(connection, [{"id": meter_id, "customer_id": customer_id, "timezone": "Europe/London", **fields}])


def change_customer(platform, customer_id="c", **fields):
    with platform.records.write() as connection:
        upsert_customers(connection, [{"id": customer_id, **fields}])


def add_power(platform, power_w, meter_id="m", appliance="", step_s=6, start_s=START_S):
    samples = Samples(start_s + step_s * np.arange(len(power_w)), power_w)
    with platform.series.write() as connection:
        write_power(connection, meter_id, samples[~np.isnan(power_w)], appliance)


def add_readings(platform, readings, meter_id="m", channel="import"):
    with platform.series.write() as connection:
        write_readings(connection, meter_id, channel, readings)


def add_net_load(platform, readings, net_kwh, meter_id="m"):
    add_readings(platform, with_kwh(readings, net_kwh.clip(0)), meter_id)
    add_readings(platform, with_kwh(readings, (-net_kwh).clip(0)), meter_id, "export")


def add_weather(platform, weather, site_id="s"):
    with platform.series.write() as connection:
        write_weather(connection, site_id, weather)


def add_submetered_home(platform, meter_id="m", customer_id="c"):
    """Store a home with a sub-meter on a 6 kW sauna, which no shipped model knows."""
    others_w, _ = household(2.5)
    sauna_w = 6000.0 * (np.arange(len(others_w)) % 1700 < 250)
    add_meter(platform, meter_id, customer_id)
    add_power(platform, others_w + sauna_w, meter_id)
    add_power(platform, sauna_w, meter_id, appliance="sauna")
    return others_w + sauna_w, sauna_w
