"""A synthetic neighbourhood: made-up homes whose readings, survey answers and ratings follow from their traits."""

from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from meterlens_shared.series.arrays import DAY_S, HOUR_S
from meterlens_shared.series.local_time import utc_offsets, weekday_of

TIMEZONE = "Europe/London"
COUNTRY = "GB"
SITE = "synthetic-town"
LATITUDE = 51.5
STEP_S = 1800
TRAIT_SHARES = {"children": 0.4, "retired": 0.3, "electric_heating": 0.3, "electric_vehicle": 0.25}
SURVEYED_SHARE = 0.75
RATED_SHARE = 0.4


@dataclass(frozen=True)
class Homes:
    ids: list[str]
    traits: dict[str, np.ndarray]
    floor_area_m2: np.ndarray


def make_homes(count: int, rng: np.random.Generator) -> Homes:
    traits = {name: rng.random(count) < share for name, share in TRAIT_SHARES.items()}
    traits["children"] &= ~traits["retired"]
    area = np.round(rng.lognormal(4.3, 0.3, count) + 20 * traits["children"])
    return Homes([f"synthetic-{number:03}" for number in range(1, count + 1)], traits, area)


def timestamps(seconds: np.ndarray) -> pl.Series:
    return pl.Series(seconds * 1000).cast(pl.Datetime("ms", "UTC"))


def last_midnight_s() -> int:
    return int(datetime.now(ZoneInfo(TIMEZONE)).replace(hour=0, minute=0, second=0, microsecond=0).timestamp())


def temperature_c(times: np.ndarray) -> np.ndarray:
    """Simulate a mild climate with spells of a few days. It depends on the time alone, so every run agrees."""
    days = times / DAY_S
    spells = sum(np.sin(2 * np.pi * days / period + period) for period in (4.3, 9.7, 23.1))
    return 11 - 7 * np.cos(2 * np.pi * (days - 20) / 365.25) - 3 * np.cos(2 * np.pi * (days - 0.15)) + 1.6 * spells


def weather(since_s: int, until_s: int) -> pl.DataFrame:
    times = np.arange(since_s, until_s, HOUR_S)
    return pl.DataFrame({"site_id": SITE, "timestamp": timestamps(times), "temp_c": temperature_c(times).round(1)})


def customers(homes: Homes) -> pl.DataFrame:
    numbers = range(1, len(homes.ids) + 1)
    return pl.DataFrame(
        {
            "customer_id": homes.ids,
            "class": "household",
            "name": [f"Synthetic household {number}" for number in numbers],
            "address": [f"{number} Synthetic Street" for number in numbers],
            "floor_area_m2": homes.floor_area_m2,
            "dwelling": np.where(homes.floor_area_m2 < 70, "flat", "house"),
        }
    )


def meters(homes: Homes) -> pl.DataFrame:
    feeders = [f"synthetic-feeder-{number % 3 + 1}" for number in range(len(homes.ids))]
    place = {"timezone": TIMEZONE, "site_id": SITE, "country": COUNTRY, "latitude": LATITUDE, "longitude": 0.0}
    return pl.DataFrame({"meter_id": homes.ids, "customer_id": homes.ids, **place, "feeder": feeders})


def readings(homes: Homes, since_s: int, until_s: int, rng: np.random.Generator, new_ev_s: int = 0) -> pl.DataFrame:
    """Simulate half-hourly kWh: standby, activity around meal times, heating below 15 °C, and charging at night.

    The last home with an EV charges it only from `new_ev_s`. The sizes are made up, and describe no real homes.
    """
    times = np.arange(since_s, until_s, STEP_S)
    count = len(homes.ids)
    day, second = np.divmod(times + utc_offsets(times, TIMEZONE), DAY_S)
    hour = second / HOUR_S
    is_weekend = weekday_of(day) >= 5
    has = {name: values[:, None] for name, values in homes.traits.items()}
    size = homes.floor_area_m2[:, None] / 80
    habit = rng.normal(0, 0.8, (count, 1))

    def around(centre: float, width: float) -> np.ndarray:
        return np.exp(-(((hour - habit - centre) / width) ** 2) / 2)

    at_home = np.where(has["retired"] | is_weekend, 1, rng.uniform(0, 0.9, (count, 1)))
    activity = 0.3 * around(7.5, 0.9) + 0.25 * at_home * around(12.5, 2.5) + 0.6 * around(19, 2)
    activity += 0.25 * has["children"] * around(16.5, 1.3)
    kw = 0.09 * size + activity * rng.lognormal(0, 0.3, (count, 1)) * rng.gamma(3, 1 / 3, (count, len(times)))
    kw += np.where(has["electric_heating"], 0.07, 0.004) * size * np.maximum(15 - temperature_c(times), 0)
    charges_tonight = (rng.random((count, day[-1] - day[0] + 1)) < 0.3)[:, day - day[0]]
    charges_tonight[np.flatnonzero(homes.traits["electric_vehicle"])[-1:]] &= times >= new_ev_s
    kw += 3.3 * has["electric_vehicle"] * charges_tonight * ((hour >= 1) & (hour < 4))
    return pl.DataFrame(
        {
            "meter_id": pl.Series(homes.ids).gather(np.repeat(np.arange(count), len(times))),
            "timestamp": timestamps(np.tile(times, count)),
            "kwh": (kw * STEP_S / HOUR_S).round(3).ravel(),
        }
    )


def survey(homes: Homes) -> pl.DataFrame:
    """Make the survey's answers. The first homes give none, so that their traits are inferred."""
    return pl.DataFrame({"customer_id": homes.ids, **homes.traits}).tail(round(SURVEYED_SHARE * len(homes.ids)))


def ratings(homes: Homes, offer_ids: list[str], rng: np.random.Generator) -> pl.DataFrame:
    """Rate some of the offers from 1 to 5, by tastes that go with a home's traits and size."""
    facts = np.column_stack([*homes.traits.values(), homes.floor_area_m2])
    facts = (facts - facts.mean(0)) / facts.std(0)
    taste = facts @ rng.normal(0, 0.35, (facts.shape[1], len(offer_ids))) + rng.normal(3, 0.4, len(offer_ids))
    stars = (taste + rng.normal(0, 0.5, taste.shape)).round().clip(1, 5)
    home, offer = np.nonzero(rng.random(stars.shape) < RATED_SHARE)
    return pl.DataFrame(
        {"customer_id": np.array(homes.ids)[home], "offer_id": np.array(offer_ids)[offer], "rating": stars[home, offer]}
    )
