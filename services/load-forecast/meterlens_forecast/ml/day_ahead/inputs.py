"""The day-ahead network's inputs, for a batch of windows. Multiplying a load changes only the fields in kW.

A divisor only brings an input to about unit size. Trained weights depend on every number here, and on the inputs'
order: a change needs a new `VERSION`.
"""

from typing import NamedTuple

import numpy as np

from meterlens_forecast.ml.day_ahead.window import DAYS, SPECIAL_COLUMNS, WEEKDAY_COLUMNS, Window
from meterlens_forecast.ml.default.experts import MIN_ERROR_SHARE
from meterlens_forecast.ml.default.regression import decay_weights

VERSION = 1
# The widths of the inputs of these names.
EXPERTS = 35
CONTEXT = 39
PAST_CONTEXT = 19

AGE = np.arange(DAYS, dtype=np.float32)[::-1]
FIT_WEIGHT = decay_weights(AGE, 24)
ERROR_WEIGHT = decay_weights(AGE, 14) / decay_weights(AGE, 14).sum()
# Ridge penalties, in days of evidence: the constant, day off, seven weekdays, and two terms in tens of °C.
PENALTIES = np.diag(np.repeat(np.array([1e-4, 0.02, 1.5, 0.3], np.float32), [1, 1, 7, 2]))
HOURLY_PENALTY = 0.4
LAGS = [1, 2, 3, 4, 5, 6, 7, 14, 21]
LIKE_DAYS = 9
MAX_EXPERT = 30  # usual errors from the centre


class DayAheadInputs(NamedTuple):
    experts: np.ndarray  # batch × 24 × forecasts, as (kW − centre) / scale
    context: np.ndarray  # batch × 24 × features
    past: np.ndarray  # batch × 48 × past days: their residuals and then their loads, as forecasts in the same form
    past_context: np.ndarray  # batch × past days × features
    centre_kw: np.ndarray  # batch × 24
    scale_kw: np.ndarray  # batch × 1


class _Fit(NamedTuple):
    """A regression of each hour on day types and temperature, as batch × blocks × 24 in kW."""

    kw: np.ndarray
    by_day_temperature: np.ndarray
    by_hour_temperature: np.ndarray


def day_ahead_inputs(window: Window) -> DayAheadInputs:
    level_kw = window.kw[:, -7:].mean(axis=(1, 2), keepdims=True)
    fit = _regress(window, window.kw - level_kw)
    centre_kw = fit.kw[:, -1] + level_kw[:, 0]
    residual = window.kw - level_kw - fit.kw[:, :-1]
    size_kw = np.abs(window.kw[:, -28:]).mean(axis=(1, 2))[:, None] + 1e-9
    scale_kw = (ERROR_WEIGHT @ np.abs(residual)).mean(axis=1, keepdims=True) + MIN_ERROR_SHARE * size_kw
    scale = scale_kw[..., None]
    residual /= scale
    load = (window.kw - centre_kw[:, None]) / scale

    off = window.off.mean(axis=2)
    unlike = np.abs(window.off[:, :-1] - window.off[:, -1:]).mean(axis=2)
    like_days = np.argsort(AGE + DAYS * (unlike > 0.3), axis=1)[:, :LIKE_DAYS]
    rows = np.arange(len(load))[:, None]
    like_load = load[rows, like_days]
    like_residual = residual[rows, like_days]
    like_weight = ERROR_WEIGHT * (1.01 - unlike) ** 2
    like_weight = (like_weight / like_weight.sum(axis=1, keepdims=True))[:, None]
    hour_error = like_weight @ np.abs(residual) + 0.05

    # How each hour has followed the end of the day before it, and the same hour of that day.
    day_end = residual[:, :, -2:].mean(axis=2, keepdims=True)
    after_end = _slope(day_end[:, :-1], residual[:, 1:], FIT_WEIGHT[1:], 5)
    after_day = _slope(residual[:, :-1], residual[:, 1:], FIT_WEIGHT[1:], 5)
    latest = residual[:, -1:]
    lags = -np.array(LAGS)
    experts = [
        residual[:, lags],
        load[:, [-1, -7, -14]],
        like_load[:, :4],
        like_residual[:, :3],
        np.sort(like_load, axis=1)[:, [1, LIKE_DAYS // 2, -2]],
        np.sort(like_residual[:, :5], axis=1)[:, 2:3],
        np.sort(load[:, DAYS - 35 :: 7], axis=1)[:, 2:3],
        like_weight @ load,
        *(latest[..., -hours:].mean(axis=2, keepdims=True) for hours in (1, 2, 4, 8, 24)),
        (window.kw[:, -1:, -1:] - centre_kw[:, None]) / scale,
        after_end * day_end[:, -1:],
        after_day * latest,
        *(_change(part, like_weight) / scale for part in (fit.by_day_temperature, fit.by_hour_temperature)),
    ]

    temp_c = window.temp_c
    profile = (centre_kw - centre_kw.mean(axis=1, keepdims=True))[:, None] / scale
    angle = (np.pi / 12 * (window.first_hour[:, None, None] + np.arange(24))).astype(np.float32)
    flat = residual[:, -21:].reshape(len(load), 1, -1)
    context = [
        np.log(hour_error),
        np.log(np.abs(residual[:, -7:]).mean(axis=1, keepdims=True) + 0.05),
        np.log(np.abs(np.diff(like_load, axis=1)).mean(axis=1, keepdims=True) + 0.05),
        2 * after_end,
        2 * after_day,
        *(np.arcsinh(np.roll(profile, shift, axis=2) - profile) for shift in (1, -1)),
        np.arcsinh(profile) / 2,
        np.arcsinh(centre_kw[:, None] / size_kw[..., None]),
        np.log(scale / size_kw[..., None]) + 2,
        *(np.log(_mean_size(flat[..., lag:] - flat[..., :-lag]) + 0.05) for lag in (1, 6, 24)),
        np.log(_mean_size(latest) + 0.05),
        np.sin(angle),
        np.cos(angle),
        window.off[:, -2:],
        (temp_c[:, -1:] - temp_c[:, -2:-1]) / 4,
        _change(temp_c, like_weight) / 4,
        window.calendar[:, -1, :, None],
        window.calendar[:, -2, SPECIAL_COLUMNS, None],
    ]
    past = np.concatenate([residual, load], axis=2).clip(-MAX_EXPERT, MAX_EXPERT).swapaxes(1, 2)
    past_context = _past_context(window, residual, load, off, unlike)
    forecasts = _by_hour(experts).clip(-MAX_EXPERT, MAX_EXPERT)
    return DayAheadInputs(forecasts, _by_hour(context), past, past_context, centre_kw, scale_kw)


def _regress(window: Window, kw: np.ndarray) -> _Fit:
    """Fit each hour by ridge on the day's type and mean temperature, and then on the hour's own temperature."""
    mean_c = window.temp_c.mean(axis=2, keepdims=True)
    warmth = (mean_c - mean_c[:, -15:].mean(axis=1, keepdims=True)) / 10
    off = window.off.mean(axis=2, keepdims=True)
    weekdays = window.calendar[..., WEEKDAY_COLUMNS]
    terms = np.concatenate([np.ones_like(off), off, weekdays, warmth.clip(max=0), warmth.clip(min=0)], axis=2)
    weighted = terms[:, :-1].swapaxes(1, 2) * FIT_WEIGHT
    to_coefficients = np.linalg.inv(weighted @ terms[:, :-1] + PENALTIES) @ weighted
    coefficients = to_coefficients @ kw
    by_day = terms @ coefficients

    swing = (window.temp_c - mean_c) / 10
    swing -= terms @ (to_coefficients @ swing[:, :-1])
    by_hour = swing * _slope(swing[:, :-1], kw - by_day[:, :-1], FIT_WEIGHT, HOURLY_PENALTY)
    return _Fit(by_day + by_hour, terms[..., -2:] @ coefficients[:, -2:], by_hour)


def _past_context(
    window: Window, residual: np.ndarray, load: np.ndarray, off: np.ndarray, unlike: np.ndarray
) -> np.ndarray:
    """Describe how like each past day is to the one ahead: by its calendar, its weather and what led up to it."""
    calendar = window.calendar
    warmer = (window.temp_c[:, :-1] - window.temp_c[:, -1:]).mean(axis=2) / 4
    lead_up = np.abs(np.roll(load, 1, axis=1) - load[:, -1:])
    likely_start = load[:, -1:, :3] - residual[:, -1:, :3] + residual[:, -1:, -1:]
    day_residual = residual.mean(axis=2)
    features = [
        np.broadcast_to(np.log1p(AGE) - 2, unlike.shape),
        unlike,
        off[:, :-1],
        (calendar[:, :-1, WEEKDAY_COLUMNS] * calendar[:, -1:, WEEKDAY_COLUMNS]).sum(axis=2),
        warmer,
        np.abs(warmer),
        *(np.log(lead_up[..., -hours:].mean(axis=2) + 0.1) for hours in (1, 6, 24)),
        np.log(np.abs(residual).mean(axis=2) + 0.1),
        np.arcsinh(day_residual),
        np.arcsinh(np.abs(day_residual - day_residual[:, -3:].mean(axis=1, keepdims=True))),
        np.log(np.abs(load[..., :3] - likely_start).mean(axis=2) + 0.1),
    ]
    special = calendar[..., SPECIAL_COLUMNS]
    return np.concatenate([np.stack(features, axis=2), special[:, :-1] - special[:, -1:]], axis=2)


def _slope(x: np.ndarray, y: np.ndarray, weight: np.ndarray, penalty: float) -> np.ndarray:
    """Regress each hour of `y` on that of `x` over the days, through zero."""
    return ((weight @ (x * y)) / (weight @ (x * x) + penalty))[:, None]


def _change(values: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Take the block ahead less a weighted mean of the past ones."""
    return values[:, -1:] - weight @ values[:, :-1]


def _mean_size(values: np.ndarray) -> np.ndarray:
    return np.abs(values).mean(axis=2, keepdims=True)


def _by_hour(parts: list[np.ndarray]) -> np.ndarray:
    """Join parts of batch × features × (24 or 1) into batch × 24 × features."""
    whole = [np.broadcast_to(part, (*part.shape[:2], 24)) for part in parts]
    return np.concatenate(whole, axis=1, dtype=np.float32).swapaxes(1, 2)
