"""Gives some synthetic homes air conditioning, solar panels or an e-bike. The sizes describe no real homes."""

import numpy as np
import polars as pl

from meterlens_cli.demo.neighbourhood import LATITUDE, STEP_S, Homes, temperature_c
from meterlens_shared.series.arrays import DAY_S, HOUR_S

# Every so many homes, from this one on. The first homes have fine power instead, and get none of these.
WITH_PANELS = slice(3, None, 5)
WITH_AIR_CONDITIONING = slice(4, None, 6)
WITH_EBIKE = slice(5, None, 12)
EBIKE_KW = 0.22
COOLING_KW_PER_C = 0.25
COOLING_ABOVE_C = 19


def _sunshine(times: np.ndarray) -> np.ndarray:
    """Simulate the output of 1 kW of panels: the sine of the sun's height, under clouds that change by the day."""
    days = times / DAY_S
    declination = np.radians(-23.44) * np.cos(2 * np.pi * (days + 10) / 365.25)
    latitude = np.radians(LATITUDE)
    height = np.sin(latitude) * np.sin(declination) - np.cos(latitude) * np.cos(declination) * np.cos(2 * np.pi * days)
    return np.maximum(height, 0) ** 0.8 * (0.55 + 0.35 * np.sin(np.floor(days) ** 2))


def _ebike_kw(times: np.ndarray) -> np.ndarray:
    """Simulate a charge from about 22:00 on four nights a week, which tapers after two to five hours."""
    night, second = np.divmod(times - 22 * HOUR_S, DAY_S)
    full_h = 3.5 + 1.5 * np.sin(night**2)
    return EBIKE_KW * np.isin(night % 7, (0, 1, 4, 6)) * np.exp(-np.maximum(second / HOUR_S - full_h, 0) / 0.6)


def metered(homes: Homes, use: pl.DataFrame, rng: np.random.Generator) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Add the equipment to `neighbourhood.readings`, and return all the import, and the export from panels."""
    kwh = use["kwh"].to_numpy().reshape(len(homes.ids), -1).copy()
    times = use["timestamp"][: kwh.shape[1]].dt.epoch("s").to_numpy() + STEP_S // 2
    hours = STEP_S / HOUR_S
    kwh[WITH_AIR_CONDITIONING] += COOLING_KW_PER_C * np.maximum(temperature_c(times) - COOLING_ABOVE_C, 0) * hours
    kwh[WITH_EBIKE] += _ebike_kw(times) * hours
    peak_kw = np.zeros((len(kwh), 1))
    peak_kw[WITH_PANELS] = rng.uniform(2.5, 5, peak_kw[WITH_PANELS].shape)
    kwh = (kwh - peak_kw * _sunshine(times) * hours).round(3).ravel()
    exported = use.select("meter_id", "timestamp", export_kwh=pl.Series(np.maximum(-kwh, 0)))
    return use.with_columns(kwh=np.maximum(kwh, 0)), exported.filter(pl.col("meter_id").is_in(homes.ids[WITH_PANELS]))
