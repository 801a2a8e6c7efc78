"""Synthetic homes, whose traits are planted in their readings."""

from datetime import date

import numpy as np

from meterlens_gateway.records.repository import upsert_answers
from meterlens_shared.series.arrays import DAY_S, Intervals
from meterlens_shared.store.records.customers import upsert_customers
from meterlens_shared.store.records.meters import upsert_meters
from meterlens_shared.store.series.readings import write_readings
from meterlens_traits.ml.features.blocks import cut_blocks
from meterlens_traits.ml.features.encoding import Home

JANUARY, JULY = ((day - date(1970, 1, 1)).days for day in (date(2024, 1, 8), date(2024, 7, 1)))  # Mondays.


def truth(number):
    """`lucky` leaves no trace in the readings."""
    residents = 1 + number // 2 % 4
    lucky = bool(np.random.default_rng([number, 7]).random() < 0.5)
    return {"night_heating": number % 2 == 0, "residents": residents, "lucky": lucky}


def half_hours(number, first_day=JANUARY, days=28):
    """Days × 48 in kWh. Everyone uses 2.5 times as much in January as in July."""
    rng = np.random.default_rng([number, first_day])
    facts = truth(number)
    hour = np.arange(48) / 2
    kw = 0.1 + 0.25 * facts["residents"] * (hour >= 17) + 0.4 * facts["night_heating"] * (hour < 6)
    season = 1.75 + 0.75 * np.cos(2 * np.pi * (first_day + np.arange(days) - JANUARY - 14) / 365)
    size = np.random.default_rng(number).lognormal(0, 0.15)
    return (size * season[:, None] * kw / 2 * rng.lognormal(0, 0.5, (days, 48))).round(3)


def home_of(feature_set, kwh, first_day=JANUARY):
    blocks = cut_blocks(kwh, first_day)
    return Home(feature_set.compute(blocks.kwh), blocks.last_day)


def put_readings(platform, meter_id, kwh, first_day=JANUARY, offset_s=0):
    """`kwh` is days × slots of any length, with NaN for gaps, by a clock that is `offset_s` ahead of UTC."""
    step_s = DAY_S // kwh.shape[1]
    values = kwh.ravel()
    start = first_day * DAY_S - offset_s + step_s * np.arange(len(values))
    intervals = Intervals(start, start + step_s, values, np.zeros(len(values), np.uint8))
    with platform.series.write() as connection:
        write_readings(connection, meter_id, "import", intervals[~np.isnan(values)])


def put_home(platform, name, kwh=None, first_day=JANUARY, answers=(), timezone="UTC", offset_s=0):
    """A customer and a meter, both called `name`."""
    with platform.records.write() as connection:
        upsert_customers(connection, [{"id": name}])
        upsert_meters(connection, [{"id": name, "customer_id": name, "timezone": timezone}])
        upsert_answers(connection, [(name, *pair) for pair in dict(answers).items()])
    if kwh is not None:
        put_readings(platform, name, kwh, first_day, offset_s)
