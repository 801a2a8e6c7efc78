"""The part of a load that follows the sun. It is taken out before the pooled networks, and put back after."""

from typing import NamedTuple

import numpy as np

from meterlens_forecast.ml.default.regression import (
    MAIN_DEGREE_TERMS,
    decay_weights,
    degree_terms,
    off_share,
    robust_ridge,
)
from meterlens_forecast.ml.features.history import LoadHistory
from meterlens_forecast.ml.features.irradiance import Irradiance

MAX_DAYS = 400
MIN_DAYS = 10
NEIGHBOUR_DAYS = 10  # a day is compared with those around it, so that the seasons are not put down to the sun
POOLED_HALF_LIFE_DAYS = 60
HOURLY_HALF_LIFE_DAYS = 30
POOLED_PENALTY = 0.01
HOURLY_PENALTY = 0.15  # in (kW/m²)²: about a week of broken cloud
MIN_EXPLAINED_SHARE = 0.03  # of the variance in daylight
CLEAR_SKY_DAYS = 28
MIN_CLEAR_SKY_CORRELATION = 0.5


class SolarEffect(NamedTuple):
    """Days × 24 clock hours, in kW. Panels behind a net meter make it negative."""

    kw: np.ndarray
    sd_kw: np.ndarray  # the error that uncertain sunshine adds


def estimate_solar_effect(history: LoadHistory) -> SolarEffect | None:
    """Estimate the sun's effect on every day of the calendar, or return None where it shows none."""
    irradiance = history.irradiance
    load = history.load
    if irradiance is None:
        return None
    whole_days = load.days_with_all_hours[-MAX_DAYS:]
    if len(whole_days) < MIN_DAYS:
        return None
    if irradiance.is_real[whole_days[-CLEAR_SKY_DAYS:]].sum() >= MIN_DAYS:
        return _from_irradiance(history, irradiance, whole_days[irradiance.is_real[whole_days]])
    return _from_clear_sky(load.hourly_kw, irradiance, whole_days[-CLEAR_SKY_DAYS:]) if history.exports else None


def _from_irradiance(history: LoadHistory, irradiance: Irradiance, days: np.ndarray) -> SolarEffect | None:
    """Regress the load's swings from day to day on the sunshine's: for all hours at once, and then for each."""
    light = irradiance.horizontal
    # The difference between the neighbouring hours allows for panels that face east or west, and for late stamps.
    by_sun = np.stack([light, irradiance.tilt_gain, np.roll(light, 1, axis=1) - np.roll(light, -1, axis=1)], axis=2)
    degrees = degree_terms(history.weather.mean_c[days])[:, MAIN_DEGREE_TERMS] * history.uses_temperature
    by_day = np.column_stack([off_share(history.calendar)[days], degrees])

    nearness = np.maximum(1 - np.abs(days[:, None] - days) / NEIGHBOUR_DAYS, 0)
    swings = np.eye(len(days)) - nearness / nearness.sum(axis=1, keepdims=True)
    by_day = swings @ by_day
    # Days off and temperature are projected out of both sides, hour by hour.
    swings -= by_day @ np.linalg.solve(by_day.T @ by_day + POOLED_PENALTY * np.eye(3), by_day.T @ swings)
    y = (swings @ history.load.hourly_kw[days]).T
    terms = swings @ by_sun[days].swapaxes(0, 1)  # hours × days × terms

    age = days[-1] - days
    weight = (decay_weights(age, POOLED_HALF_LIFE_DAYS) * (light[days].T > 0)).ravel()
    if not weight.any():
        return None
    pooled = robust_ridge(terms.reshape(-1, 3), y.ravel(), weight, np.full(3, POOLED_PENALTY))
    residual = y - terms @ pooled
    if weight @ residual.ravel() ** 2 >= (1 - MIN_EXPLAINED_SHARE) * (weight @ y.ravel() ** 2):
        return None
    recency = np.broadcast_to(decay_weights(age, HOURLY_HALF_LIFE_DAYS), y.shape)
    slopes = pooled + robust_ridge(terms, residual, recency, np.full(3, HOURLY_PENALTY))
    return SolarEffect((by_sun * slopes).sum(axis=2), np.abs(slopes[:, 0]) * irradiance.sd)


def _from_clear_sky(hourly_kw: np.ndarray, irradiance: Irradiance, days: np.ndarray) -> SolarEffect | None:
    """Size a clear-sky curve by the latest days' mean shape, so that the forecast follows the sun through the year."""
    curve = irradiance.clear_tilted[days].mean(axis=0)
    (curve_variance, covariance), (_, load_variance) = np.cov(curve, hourly_kw[days].mean(axis=0))
    if covariance**2 <= MIN_CLEAR_SKY_CORRELATION**2 * curve_variance * load_variance:
        return None
    kw = covariance / curve_variance * irradiance.clear_tilted
    return SolarEffect(kw, np.zeros_like(kw))
