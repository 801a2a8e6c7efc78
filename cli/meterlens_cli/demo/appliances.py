"""Synthetic mains power, built from the textbook cycles of five appliances."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from meterlens_cli.demo.neighbourhood import timestamps
from meterlens_shared.series.arrays import DAY_S, HOUR_S

STEP_S = 6
STANDBY_W = 110
NOISE_W = 3
FRIDGE_W = 90
FRIDGE_ON_S = 1200
FRIDGE_PERIOD_S = 3300
START_SPREAD_H = 0.3
POWER_SPREAD = 0.01  # a share of the stage's power
DRUM = [(0.2, 220), (0.1, 30)]
# Each appliance's stages as (minutes, watts), and the hours around which it is used.
ROUTINE: list[tuple[Sequence[tuple[float, float]], Sequence[float]]] = [
    ([(2.5, 2700)], (7, 10.5, 16, 20.5)),  # kettle
    ([(2, 1300)], (12.5,)),  # microwave
    ([(8, 110), (16, 2100), (25, 110), (14, 2100), (6, 60)], (22,)),  # dishwasher
    ([*DRUM * 12, (14, 2050), *DRUM * 170, (7, 480)], (9,)),  # washing machine
]


def mains_power(meter_id: str, since_s: int, daily_kwh: np.ndarray, rng: np.random.Generator) -> pl.DataFrame:
    """Simulate a home's power in W. A slowly changing background brings each day's energy up to `daily_kwh`."""
    days = len(daily_kwh)
    seconds = np.arange(0, days * DAY_S, STEP_S)
    watts = STANDBY_W + FRIDGE_W * (seconds % FRIDGE_PERIOD_S < FRIDGE_ON_S) + rng.normal(0, NOISE_W, len(seconds))
    for stages, hours in ROUTINE:
        run = np.concatenate([np.full(round(minutes * 60 / STEP_S), level) for minutes, level in stages])
        for start_s in (
            day * DAY_S + rng.normal(hour, START_SPREAD_H) * HOUR_S for day in range(days) for hour in hours
        ):
            during = watts[int(start_s / STEP_S) :][: len(run)]
            during += run[: len(during)] * rng.normal(1, POWER_SPREAD, len(during))
    rest_w = np.maximum(daily_kwh * 1000 / 24 - watts.reshape(days, -1).mean(axis=1), 0)
    watts += np.interp(seconds / DAY_S, np.arange(days) + 0.5, rest_w)
    return pl.DataFrame({"meter_id": meter_id, "timestamp": timestamps(since_s + seconds), "power_w": watts.round()})
