"""The experts and the context for each clock hour ahead, as meters × days × 24.

In the context, a slice is a window in days, and a divisor or offset only brings an input to about unit size. Trained
weights depend on all of them. It has no temperature, and little of the history's length: from those a network learns
its training sites' seasons by heart.
"""

from collections.abc import Sequence

import numpy as np

from meterlens_forecast.ml.default.cohorts import by_cohort
from meterlens_forecast.ml.default.experts import (
    Context,
    NetworkInputs,
    calendar_context,
    network_inputs,
    skew,
    temperature_distance,
)
from meterlens_forecast.ml.default.hourly_fits import ERROR_HALF_LIFE, RecentHours, hours_key, meter_mean
from meterlens_forecast.ml.default.layout import HOURLY_LAYOUT
from meterlens_forecast.ml.default.regression import DailyFit, decay_weights
from meterlens_forecast.ml.features.history import LoadHistory

HOURS = np.arange(24)
HOUR_BEFORE = (HOURS - 1) % 24
HOUR_AFTER = (HOURS + 1) % 24
FULL_HISTORY_DAYS = 42
MAX_LEAD_HOURS = 120 * 24
SIMILAR_DAYS_HALF_LIFE = 21
SAME_WEEKDAY_WEIGHT = 3
DAILY_LEVEL_HALF_LIFE = 10
NOISE_DAYS = 14
# The profile is scaled by its ratio to the latest hours, within limits. Both sides of the ratio get a share of the
# mean load added, since hours at next to nothing say little about it.
RATIO_HOURS = 12
RATIO_LIMITS = (0.5, 2)
RATIO_DAMPING = 0.25


def hourly_inputs(histories: Sequence[LoadHistory], daily: DailyFit, days: np.ndarray) -> list[NetworkInputs]:
    """Make the hourly network's inputs for each of a daily fit's meters: 24 rows for each of these days."""

    def of_cohort(meters: list[int]) -> list[NetworkInputs]:
        history = histories[0]
        recent = RecentHours([histories[meter] for meter in meters], days)
        hour_error = recent.by_type.mean(recent.residual_size, ERROR_HALF_LIFE) + recent.min_error
        temperature_kw = daily.temperature_kw[meters][:, recent.past, None]
        context = calendar_context(history.calendar, days[:, None], recent.past[-1])
        context |= _lead_context(recent) | _error_context(recent, hour_error) | _profile_context(recent)
        context |= {
            "uses_temperature": history.uses_temperature,
            "long_temperature_swing": np.log1p(temperature_kw.std(axis=1, keepdims=True) / recent.error),
        }
        experts = _regression_experts(recent, daily.kw[meters, :, None]) | _profile_experts(recent)
        return network_inputs(HOURLY_LAYOUT, experts, context, recent.error, (recent.error + hour_error) / 2)

    return by_cohort(range(len(histories)), lambda meter: hours_key(histories[meter]), of_cohort)


def _day_mean(kw: np.ndarray) -> np.ndarray:
    return kw @ np.full((24, 1), 1 / 24)


def _regression_experts(recent: RecentHours, daily_fit_kw: np.ndarray) -> dict[str, np.ndarray]:
    """Make forecasts from the two regressions and their latest residuals."""
    long = recent.long
    short = recent.short
    residual = recent.residual
    by_type = recent.by_type
    daily_residual = _day_mean(recent.kw) - daily_fit_kw[:, recent.past]
    daily_kw = daily_fit_kw[:, recent.days] + by_type.mean(daily_residual, DAILY_LEVEL_HALF_LIFE)
    # Smoothing takes out noise, but must not round off a sharp switch-on.
    noise = np.abs(recent.short_residual[:, -NOISE_DAYS:]).mean(axis=1, keepdims=True) / 2
    smoothing = ((short.take(HOUR_BEFORE, 2) + short.take(HOUR_AFTER, 2) - 2 * short) / 4).clip(-noise, noise)
    return {
        "long": long,
        **{f"long_plus_type_hl{life}": long + by_type.mean(residual, life) for life in (0.7, 3)},
        **{f"long_plus_type_last{last}": long + by_type.median(residual, last) for last in (3, 7)},
        "long_plus_type_last1_level": long + _day_mean(by_type.median(residual, 1)),
        "long_plus_weekday_hl10": long + recent.by_weekday.mean(residual, 10),
        "long_plus_weekday_last1": long + recent.by_weekday.median(residual, 1),
        "long_plus_last_day": long + residual[:, -1:],
        **{f"long_plus_last{last}h": long + meter_mean(recent.latest(residual, last)) for last in (1, 4, 24, 168)},
        "short": short,
        "short_smoothed": short + smoothing,
        "short_plus_last1h": short + recent.latest(recent.short_residual, 1),
        "short_plus_type_last1": short + by_type.median(recent.short_residual, 1),
        "short_at_daily_level": short + (daily_kw - _day_mean(short)),
    }


def _profile_experts(recent: RecentHours) -> dict[str, np.ndarray]:
    """Make forecasts from past days as they were."""
    past = recent.past
    days = recent.days
    off = recent.off
    kw = recent.kw
    profile = recent.profiles.take(off[days], axis=1)
    read_kw = recent.latest(kw, 24)
    usual_kw = recent.latest(recent.profiles.take(off[past], axis=1), 24)
    damping = RATIO_DAMPING * meter_mean(np.abs(recent.profiles)) + 1e-12
    read_size, usual_size = (meter_mean(np.abs(own[..., -RATIO_HOURS:])) + damping for own in (read_kw, usual_kw))

    same_weekday = recent.weekday[days, None] == recent.weekday[past]
    similarity = ((off[days, None] == off[past]) + 1e-6) * np.where(same_weekday, SAME_WEEKDAY_WEIGHT, 1)
    recency = decay_weights(recent.age, SIMILAR_DAYS_HALF_LIFE) + 1e-9
    similarity *= recency / temperature_distance(recent.temp_c[days], recent.temp_c[past])
    return {
        **{f"type_last{last}": recent.by_type.median(kw, last) for last in (1, 4, 12)},
        **{f"weekday_last{last}": recent.by_weekday.median(kw, last) for last in (1, 3, 8)},
        "profile": profile,
        **{f"profile_plus_last{last}h": profile + meter_mean((read_kw - usual_kw)[..., -last:]) for last in (3, 24)},
        "profile_scaled": profile * (read_size / usual_size).clip(*RATIO_LIMITS),
        "similar_days": similarity / similarity.sum(axis=1, keepdims=True) @ kw,
    }


def _lead_context(recent: RecentHours) -> Context:
    """Describe how far ahead each hour is, and how well the last hour that was read has foretold it before."""
    days = recent.days
    lead = ((days[:, None] - recent.past[-1]) * 24 + HOURS - recent.last_hour).clip(1, MAX_LEAD_HOURS)
    angle = 2 * np.pi / 24 * HOURS
    last_angle = angle[recent.last_hour]
    at_last_hour = recent.residual[:, None, -42:-1, recent.last_hour]
    next_day = recent.residual[:, -42:][:, 1:]
    squares = (at_last_hour**2).sum(axis=2, keepdims=True) * (next_day**2).sum(axis=1, keepdims=True)
    days_since_type = days - recent.past[recent.by_type.latest]
    return {
        "log_lead": np.log(lead) / 2 - 2,
        **{f"lead_decay_{hours}h": np.exp(-(lead - 1) / hours) for hours in (2, 8, 48)},
        **{f"hour_sin{turns}": np.sin(turns * angle) for turns in (1, 2)},
        **{f"hour_cos{turns}": np.cos(turns * angle) for turns in (1, 2)},
        "nearness_to_last_hour": np.cos(angle - last_angle),
        "last_hour_cos": np.cos(last_angle),
        "correlation_with_last_hour": 2 * (at_last_hour @ next_day) / (np.sqrt(squares) + 1e-30),
        "days_since_type": days_since_type.clip(1, 7)[:, None] / 3,
        "history_length": np.log(min(len(recent.past) / FULL_HISTORY_DAYS, 1)),
    }


def _error_context(recent: RecentHours, hour_error: np.ndarray) -> Context:
    """Describe how steady each meter is and how it has just behaved, against its usual error."""
    residual = recent.residual
    error = recent.error
    latest = np.arcsinh(np.concatenate([np.zeros((len(error), 1, 25)), recent.latest(residual, 25)], axis=2) / error)
    last_day = np.arcsinh(residual[:, -1:] / error)
    day_to_day = recent.by_type.median(np.abs(np.diff(recent.kw, axis=1, prepend=recent.kw[:, :1])), 7)
    short_error = recent.by_type.mean(np.abs(recent.short_residual), half_life=4)

    def log_size(values: np.ndarray) -> np.ndarray | float:
        return np.log((meter_mean(np.abs(values)) + recent.min_error) / error) if values.size else 0.0

    def change(values: np.ndarray, lag: int) -> np.ndarray | float:
        return log_size(values[:, lag:] - values[:, :-lag])

    return {
        "last_day_residual": log_size(residual[:, -1:]),
        "last_week_residual": log_size(residual[:, -7:]),
        "recent_short_residual": log_size(recent.short_residual[:, -14:]),
        **{f"residual_change_{lag}h": change(residual[:, -21:].reshape(len(error), -1, 1), lag) for lag in (1, 6)},
        "residual_change_1d": change(residual[:, -28:], 1),
        "residual_change_7d": change(residual[:, -56:], 7),
        "load_change_7d": change(recent.kw[:, -56:], 7),
        "residual_skew": skew(residual[:, -28:], recent.min_error, meter_mean),
        **{f"residual_{hours}h_ago": latest[..., -hours, None] for hours in (2, 3, 8, 24, 25)},
        "last_day_residual_hour_before": last_day.take(HOUR_BEFORE, 2),
        "last_day_residual_hour_after": last_day.take(HOUR_AFTER, 2),
        "hour_error": np.log(hour_error / error),
        "day_to_day_change": np.log((day_to_day + recent.min_error) / hour_error) / 2,
        "short_hour_error": np.log((short_error + recent.min_error) / hour_error),
    }


def _profile_context(recent: RecentHours) -> Context:
    """Describe where in its meter's daily shape each hour lies."""
    profiles = recent.profiles
    workday = profiles[:, :1]
    day_off = profiles[:, 1:]
    swing = workday.std(axis=2, keepdims=True) + recent.error
    by_type = {
        "profile_height": (profiles - profiles.min(axis=(1, 2), keepdims=True)) / swing / 2,
        "profile_step_to_hour_before": np.arcsinh((profiles.take(HOUR_BEFORE, 2) - profiles) / recent.error),
        "profile_step_to_hour_after": np.arcsinh((profiles.take(HOUR_AFTER, 2) - profiles) / recent.error),
    }
    return {
        **{name: values.take(recent.off[recent.days], axis=1) for name, values in by_type.items()},
        "profile_swing": np.log(swing / recent.error),
        "workday_excess": np.arcsinh((workday - day_off) / recent.error) / 2,
    }
