"""The experts and the context for each clock hour ahead."""

import numpy as np

from meterlens_forecast.experts import Panel, day_context, noise_floor, panel, recent_means, recent_medians
from meterlens_forecast.history import History
from meterlens_forecast.regression import Response, calendar_terms, degree_terms, fading, robust_ridge

DAYS_KEPT = 140
HOUR = np.arange(24)


def hourly_days(history: History) -> np.ndarray:
    """The latest days that have hours."""
    return np.flatnonzero(np.isfinite(history.load.hourly_kw).any(axis=1))[-DAYS_KEPT:]


def _regressions(history: History, felt_c: np.ndarray, past: np.ndarray, days: np.ndarray) -> list[np.ndarray]:
    """Days × 24 fits, `past` then `days`, of a regression for each clock hour: with a long memory and a short one."""
    rows = np.concatenate([past, days])
    by_calendar, penalty = calendar_terms(history.calendar)
    by_calendar, penalty = by_calendar[rows, :10], penalty[:10]
    by_day = np.column_stack([by_calendar, degree_terms(felt_c[rows].mean(axis=1))[:, [2, 4]]])
    by_hour = degree_terms(felt_c[rows].T)[..., [1, 3, 5]]
    terms = np.concatenate([np.broadcast_to(by_day, (24, *by_day.shape)), by_hour], axis=2)
    kw = history.load.hourly_kw[past].T
    known = np.isfinite(kw)
    centre = kw[known].mean()
    y, ridge = np.where(known, kw - centre, 0), np.diag(np.append(penalty, np.full(5, 0.5)))
    fits = []
    for half_life in (50, 10):
        weight = (known + 1e-6) * fading(np.arange(len(past))[::-1], half_life)
        coefficients = robust_ridge(terms[:, : len(past)], y, weight, ridge, rounds=2)
        fits.append(centre + (terms @ coefficients[..., None])[..., 0].T)
    return fits


def hourly_panel(history: History, daily: Response, uses_temperature: bool, days: np.ndarray) -> Panel:
    """24 rows for each of `days`."""
    calendar, past = history.calendar, hourly_days(history)
    off, like, count = calendar.off.astype(int), calendar.like, len(past)
    felt_c = history.weather.hourly_c if uses_temperature else np.full_like(history.weather.hourly_c, 15)
    long, short = _regressions(history, felt_c, past, days)
    known = np.isfinite(history.load.hourly_kw[past])
    y = np.where(known, history.load.hourly_kw[past], short[:count])
    miss, short_miss = y - long[:count], y - short[:count]
    long, short = long[count:], short[count:]
    age = past[-1] - past

    # A gap takes the same hour of the day before, so that the latest day is the latest 24 hours.
    if count > 1:
        miss[-1] = np.where(known[-1], miss[-1], miss[-2])
    latest_miss, latest_short_miss = miss[known][-168:], short_miss[known][-24:]
    last_hour = int(np.flatnonzero(known[-1])[-1])

    same_type, same_day = off[days], like[days]
    typical = recent_means(y, age, off[past], 2, 7)
    mean_c = felt_c.mean(axis=1)
    alike = (
        ((off[days, None] == off[past]) + 1e-6) * (1 + 2 * (like[days, None] == like[past])) * (fading(age, 21) + 1e-9)
    )
    alike /= (1 + ((mean_c[days, None] - mean_c[past]) / 2.5) ** 2) ** 2
    daily_miss = recent_means(y.mean(axis=1) - daily.kw[past], age, off[past], 2, 10)
    experts = [
        long,
        short,
        *(long + recent_means(miss, age, off[past], 2, life)[same_type] for life in (0.7, 3)),
        long + recent_medians(miss, off[past], 2, 7)[same_type],
        long + recent_means(miss, age, like[past], 7, 10)[same_day],
        long + miss[-1],
        *(long + latest_miss[-hours:].mean() for hours in (1, 4, 24, 168)),
        short + latest_short_miss[-1],
        *(recent_medians(y, off[past], 2, last)[same_type] for last in (1, 4, 12)),
        *(recent_medians(y, like[past], 7, last)[same_day] for last in (1, 3, 8)),
        typical[same_type],
        alike @ y / alike.sum(axis=1, keepdims=True),
        short + (daily.kw[days] + daily_miss[same_type] - short.mean(axis=1))[:, None],
    ]

    floor = noise_floor(y)
    absolute = np.abs(miss)
    error = float(np.average(absolute.mean(axis=1), weights=fading(age, 21) + 1e-9)) * (1 + 8 / count) + floor
    hour_error = recent_means(absolute, age, off[past], 2, 21)[same_type].ravel() + floor
    swing = typical[0].std() + error

    def change(values: np.ndarray, lag: int) -> float:
        steps = np.abs(values[lag:] - values[:-lag])
        return np.log((steps.mean() + floor) / error) if steps.size else 0.0

    lead = np.maximum((days[:, None] - past[-1]) * 24 + HOUR - last_hour, 1).ravel()
    lead = np.minimum(lead, 120 * 24)
    angle = np.tile(2 * np.pi / 24 * HOUR, len(days))
    recent_c = np.average(mean_c[past], weights=fading(age, 5) + 1e-9)
    profile = typical[same_type]
    context = [
        *day_context(calendar, np.repeat(days, 24), past[-1]),
        np.log(lead) / 2 - 2,
        *(np.exp(-(lead - 1) / hours) for hours in (2, 8, 48)),
        np.sin(angle),
        np.cos(angle),
        np.sin(2 * angle),
        np.cos(2 * angle),
        np.cos(angle - 2 * np.pi / 24 * last_hour),
        np.cos(2 * np.pi / 24 * last_hour),
        np.log(count) - 4,
        uses_temperature,
        np.repeat(mean_c[days] - recent_c, 24) / 8,
        np.repeat(np.abs(mean_c[days] - recent_c), 24) / 8,
        (felt_c[days].ravel() - 15) / 10,
        np.log(hour_error / error),
        np.log((absolute[-1].mean() + floor) / error),
        np.log((absolute[-7:].mean() + floor) / error),
        np.log((np.abs(short_miss[-14:]).mean() + floor) / error),
        change(miss[-21:].ravel(), 1),
        change(miss[-21:].ravel(), 6),
        change(miss[-28:], 1),
        change(miss[-56:], 7),
        change(y[-56:], 7),
        np.log(swing / error),
        np.log1p(daily.temperature_kw[past].std() / error),
        np.arcsinh(np.mean((miss[-28:] / (absolute[-28:].mean() + floor)) ** 3) / 4),
        (profile - typical.min()).ravel() / swing / 2,
        np.arcsinh((np.roll(profile, 1, axis=1) - profile).ravel() / error),
        np.arcsinh((np.roll(profile, -1, axis=1) - profile).ravel() / error),
        np.tile(np.arcsinh((typical[0] - typical[1]) / error), len(days)) / 2,
    ]
    return panel(np.array(experts).reshape(len(experts), -1), error, (error + hour_error) / 2, context)
