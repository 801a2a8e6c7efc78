"""A temperature for every local day and hour: observed, else forecast, else the seasonal normal, else none."""

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property, lru_cache

import numpy as np

from meterlens_shared.series.arrays import HOUR_S, Samples

MAX_INTERPOLATED_GAP_S = 12 * HOUR_S
MIN_HOURS_IN_DAY = 16
PLACEHOLDER_C = 15.0  # stands where there is no weather at all

YEAR_DAYS = 365.25
# Half a year of days fixes the annual wave's height and phase; the half-yearly wave needs nearly a whole one.
MIN_DAYS_FOR_NORMAL = 180
MIN_DAYS_FOR_SECOND_WAVE = 330
HELD_DAYS = 14  # without a normal, the mean of this many latest days is held
ANOMALY_DECAY_DAYS = 3.0
# The held weather then follows a usual annual wave, whose half height in °C is assumed from the latitude.
WAVE_LATITUDES = (10, 40)
WAVE_HALF_HEIGHT_C = (0, 8)
COLDEST_DAY_IN_NORTH = 20

# Assumed errors of a day's mean temperature, in °C: of a weather forecast, and of holding the recent weather.
FORECAST_SD_C = 1.0
FORECAST_SD_C_PER_DAY = 0.25
HELD_SD_C = 3.5
HELD_SD_C_PER_DAY = 0.08
MAX_SD_C = 10.0


class WeatherSource(IntEnum):
    """Where a day's temperature comes from, from the most certain to the least."""

    OBSERVED = 0
    FORECAST = 1
    NORMAL = 2
    NONE = 3


@dataclass(frozen=True, eq=False)
class Weather:
    """One entry per local day. Temperatures are always finite; `source` says how far to trust them.

    The meters of a place share one, and it is compared by identity.
    """

    hourly_c: np.ndarray  # days × 24 clock hours
    sd_c: np.ndarray  # the standard deviation of the error in the day's mean
    source: np.ndarray

    @cached_property
    def mean_c(self) -> np.ndarray:
        return self.hourly_c.mean(axis=1)

    @cached_property
    def is_real(self) -> np.ndarray:
        """Whether each day was observed or forecast."""
        return self.source <= WeatherSource.FORECAST

    @staticmethod
    @lru_cache(maxsize=16)
    def none(days: int) -> "Weather":
        """Make the weather of a place that has no temperatures."""
        return Weather(np.full((days, 24), PLACEHOLDER_C), np.zeros(days), np.full(days, WeatherSource.NONE))

    def shifted(self, first: int, offset_c: float) -> "Weather":
        """Make a scenario in which every day from index `first` is warmer by `offset_c`."""
        return replace(self, hourly_c=self.hourly_c + offset_c * (np.arange(len(self.sd_c)) >= first)[:, None])


def by_clock_hour(samples: Samples, day_edges: np.ndarray) -> np.ndarray:
    """Interpolate temperatures in °C to days × 24 hours, with NaN on days that have too few.

    A site with one value a day gives that day's mean.
    """
    hourly = np.full((len(day_edges) - 1, 24), np.nan)
    if not len(samples):
        return hourly
    day = np.searchsorted(day_edges, samples.time, "right") - 1
    inside = (day >= 0) & (day < len(hourly))
    count = np.bincount(day[inside], minlength=len(hourly))
    total = np.bincount(day[inside], samples.value[inside], minlength=len(hourly))

    gaps = np.diff(samples.time, prepend=-np.inf, append=np.inf)
    alone = np.minimum(gaps[:-1], gaps[1:]) > MAX_INTERPOLATED_GAP_S
    daily = np.unique(day[inside & alone])
    hourly[daily] = (total[daily] / count[daily])[:, None]

    times = day_edges[:-1, None] + np.diff(day_edges)[:, None] * (np.arange(24) + 0.5) / 24
    bridged = gaps[np.searchsorted(samples.time, times)] <= MAX_INTERPOLATED_GAP_S
    covered = bridged.sum(axis=1) >= MIN_HOURS_IN_DAY
    hourly[covered] = np.interp(times[covered], samples.time, samples.value)
    return hourly


def seasonal_normal(day: np.ndarray, observed_c: np.ndarray) -> np.ndarray | None:
    """Fit annual waves to days × 24 observations in °C, or return None where too little of the year has been seen."""
    known = np.isfinite(observed_c[:, 0])
    days_of_year = np.count_nonzero(np.bincount(day[known] % 365))
    if days_of_year < MIN_DAYS_FOR_NORMAL:
        return None
    harmonics = [1, 2] if days_of_year >= MIN_DAYS_FOR_SECOND_WAVE else [1]
    angle = 2 * np.pi / YEAR_DAYS * day[:, None] * harmonics
    waves = np.column_stack([np.ones(len(day)), np.cos(angle), np.sin(angle)])
    return waves @ np.linalg.solve(waves[known].T @ waves[known], waves[known].T @ observed_c[known])


def complete_weather(
    day: np.ndarray, observed_c: np.ndarray, forecast_c: np.ndarray, origin: int, latitude: float
) -> Weather:
    """Give each day the best temperature there is, and its uncertainty.

    Args:
        day: Consecutive dates, as days since 1970.
        observed_c: Observations in °C, from `by_clock_hour`.
        forecast_c: Weather forecasts, likewise.
        origin: The index of the first day ahead, from which a forecast's error grows.
        latitude: In degrees north. It sets the seasons where too little of the year was observed.
    """
    index = np.arange(len(day))
    observed = np.isfinite(observed_c[:, 0])
    hourly_c = np.where(observed[:, None], observed_c, forecast_c)
    known = np.isfinite(hourly_c[:, 0])
    if not known.any():
        return Weather.none(len(day))

    latest = np.maximum.accumulate(np.where(known, index, np.argmax(known)))
    days_since = np.abs(index - latest)
    normal_c = seasonal_normal(day, observed_c)
    if normal_c is None:
        half_height_c = np.sign(latitude) * np.interp(abs(latitude), WAVE_LATITUDES, WAVE_HALF_HEIGHT_C)
        wave_c = -half_height_c * np.cos(2 * np.pi / YEAR_DAYS * (day[:, None] - COLDEST_DAY_IN_NORTH))
        usual_c = wave_c + (hourly_c - wave_c)[known][-HELD_DAYS:].mean(axis=0)
        usual_sd_c = np.minimum(HELD_SD_C + HELD_SD_C_PER_DAY * days_since, MAX_SD_C)
        usual_source = WeatherSource.NONE
    else:
        usual_c = normal_c
        usual_sd_c = (observed_c - normal_c)[observed].mean(axis=1).std()
        usual_source = WeatherSource.NORMAL

    anomaly_left = np.exp(-days_since / ANOMALY_DECAY_DAYS)
    guess_c = usual_c + (anomaly_left * (hourly_c - usual_c).mean(axis=1)[latest])[:, None]
    forecast_sd_c = np.minimum(FORECAST_SD_C + FORECAST_SD_C_PER_DAY * np.maximum(index - origin, 0), usual_sd_c)
    return Weather(
        np.where(known[:, None], hourly_c, guess_c),
        np.select([observed, known], [0.0, forecast_sd_c], usual_sd_c * np.sqrt(1 - anomaly_left**2)),
        np.select([observed, known], [WeatherSource.OBSERVED, WeatherSource.FORECAST], usual_source),
    )
