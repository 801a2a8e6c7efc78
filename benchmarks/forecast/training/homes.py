"""Trains the shipped networks for homes, onward from those for buildings, on London homes not marked `scored`.

python -m benchmarks.forecast.training.homes DATA_FOLDER
"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from benchmarks.forecast.data import read_set
from benchmarks.forecast.training.buildings import update_shipped
from meterlens_forecast.ml.features.history import LoadHistory
from meterlens_forecast.ml.features.load import Load
from meterlens_forecast.ml.features.temperature import Weather, WeatherSource
from meterlens_forecast.ml.features.workdays import make_calendar
from meterlens_forecast.ml.model import shipped_model
from meterlens_forecast.ml.training.fitting import fit_pooled
from meterlens_shared.series.local_time import day_grid

SEED = 0
FIRST_DAY = 15706  # 1 January 2013
DAYS = 365
SIZES = (1, 1, 2, 3, 5, 8, 12, 20, 40, 80, 150)  # the homes in a sum
SUMS_PER_SIZE = 24
THERMAL_SHARE = 0.3  # of the sums, which get simulated heating or cooling


def read_homes(data: Path) -> np.ndarray:
    """Read homes × days × 48 half-hours in kW. A gap repeats the reading before it."""
    homes = []
    for meter in read_set(data / "homes/london", ~pl.col("scored")):
        dates, kwh = day_grid(meter.readings, "Europe/London")
        day = dates.astype(int) - FIRST_DAY
        year = np.full((DAYS, 48), np.nan)
        year[day[day < DAYS]] = 2 * kwh[day < DAYS]
        homes.append(pl.Series(year.ravel()).fill_nan(None).forward_fill().backward_fill().to_numpy())
    return np.array(homes).reshape(-1, DAYS, 48)


def _simulated_weather(rng: np.random.Generator) -> Weather:
    """Make London's seasons with random spells, since the observed weather's terms do not allow training on it."""
    spells_c = np.convolve(rng.normal(0, 1.5, DAYS + 9), 0.7 ** np.arange(10), "valid")
    mean_c = 11.3 - 6.7 * np.cos(2 * np.pi * (np.arange(DAYS) - 25) / DAYS) + spells_c
    hourly_c = mean_c[:, None] - 2.5 * np.cos(2 * np.pi * (np.arange(24) - 3) / 24)
    return Weather(hourly_c, np.zeros(DAYS), np.full(DAYS, WeatherSource.OBSERVED))


class SumOfHomes(NamedTuple):
    history: LoadHistory
    half_hour_kw: np.ndarray  # days × 48


def sums_of_homes(homes_kw: np.ndarray, sizes: Sequence[int], rng: np.random.Generator) -> Iterator[SumOfHomes]:
    """Yield a sum of random homes for each size, under simulated weather."""
    calendar = make_calendar(FIRST_DAY, FIRST_DAY + DAYS, "GB", "ENG")
    for size in sizes:
        kw = homes_kw[rng.choice(len(homes_kw), size, replace=False)].sum(axis=0)
        weather = _simulated_weather(rng)
        if rng.random() < THERMAL_SHARE:
            degrees = np.maximum(rng.choice([-1, 1]) * (weather.hourly_c - rng.uniform(13, 17)), 0)
            kw = kw * (1 + rng.uniform(0.02, 0.12) * np.repeat(degrees, 2, axis=1))
        hourly_kw = kw.reshape(DAYS, 24, 2).mean(axis=2)
        yield SumOfHomes(LoadHistory(Load(hourly_kw.mean(axis=1), hourly_kw), calendar, weather), kw)


def _histories(homes_kw: np.ndarray, rng: np.random.Generator) -> Iterator[LoadHistory]:
    """Yield sums of homes, and each sum's daily peaks, which the daily networks also forecast."""
    for history, kw in sums_of_homes(homes_kw, SIZES * SUMS_PER_SIZE, rng):
        yield history
        yield replace(history, load=Load(kw.max(axis=1), np.full((DAYS, 24), np.nan)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    homes_kw = read_homes(parser.parse_args().data)
    buildings = replace(shipped_model(), homes=None)
    histories = list(_histories(homes_kw, np.random.default_rng(SEED)))
    homes = fit_pooled(histories, SEED, buildings, lambda _: None, replays=16, rate=2e-3, passes=7)
    credit = {"homes_data": "Low Carbon London (UK Power Networks, CC BY)", "homes": len(homes_kw)}
    update_shipped(replace(buildings, homes=homes), credit)


if __name__ == "__main__":
    main()
