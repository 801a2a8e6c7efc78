"""Meters' latest hours, with the regressions and daily profiles that the hourly experts start from."""

from collections.abc import Hashable, Sequence

import numpy as np

from meterlens_forecast.ml.default.experts import min_error_kw, recent_means
from meterlens_forecast.ml.default.hourly_regression import fit_each_hour
from meterlens_forecast.ml.default.regression import decay_weights
from meterlens_forecast.ml.features.history import LoadHistory

MAX_DAYS = 140
LATEST_HOURS = 168
# Half-lives, in days.
LONG_HALF_LIFE = 50
SHORT_HALF_LIFE = 10
PROFILE_HALF_LIFE = 7
ERROR_HALF_LIFE = 21
OVERFIT_DAYS = 8  # a fit to n days understates its error, which is raised by this over n


def hours_key(history: LoadHistory) -> Hashable:
    """Give what meters must share, beside their calendar and weather, for their hours to be computed together."""
    load = history.load
    past = load.days_with_hours[-MAX_DAYS:]
    return past.tobytes(), min(load.hours_read[past].sum(), LATEST_HOURS), _last_hour(load.hourly_kw[past[-1]])


def _last_hour(day_kw: np.ndarray) -> int:
    return int(np.isfinite(day_kw).nonzero()[0][-1])


def meter_mean(values: np.ndarray) -> np.ndarray:
    """Average meters × days × hours to meters × 1 × 1."""
    return values.sum(axis=(1, 2), keepdims=True) / values[0].size


class DayGroups:
    """Past days by a kind of day, such as the weekday. Each day ahead gets the figures of its own kind."""

    def __init__(self, kind: np.ndarray, count: int, past: np.ndarray, days: np.ndarray) -> None:
        self._kind = kind[past]
        self._kind_ahead = kind[days]
        self._age = past[-1] - past
        is_member = self._kind == np.arange(count)[:, None]
        is_member[~is_member.any(axis=1)] = True  # an empty group takes all the days
        self._sizes = is_member.sum(axis=1)
        self._latest_first = len(past) - 1 - np.argsort(~is_member[:, ::-1], axis=1, kind="stable")
        self.latest = self._latest_first[self._kind_ahead, 0]  # for each day ahead, among the past days

    def means(self, values: np.ndarray, half_life: float) -> np.ndarray:
        """Average meters × days × hours to meters × groups × hours, favouring recent days."""
        return recent_means(values, self._age, self._kind, len(self._sizes), half_life)

    def mean(self, values: np.ndarray, half_life: float) -> np.ndarray:
        return self.means(values, half_life).take(self._kind_ahead, axis=1)

    def median(self, values: np.ndarray, last: int) -> np.ndarray:
        """Take the median of the `last` days of each kind."""
        if last == 1:
            return values.take(self.latest, axis=1)
        sizes = np.minimum(self._sizes, last)
        ordered = values.take(self._latest_first[:, :last], axis=1)
        ordered[:, np.arange(ordered.shape[2]) >= sizes[:, None]] = np.inf
        ordered.sort(axis=2)
        groups = np.arange(len(sizes))
        medians = (ordered[:, groups, sizes // 2] + ordered[:, groups, (sizes - 1) // 2]) / 2
        return medians.take(self._kind_ahead, axis=1)


class RecentHours:
    """Meters × their latest days × 24 hours in kW, with the gaps filled, beside the days to forecast.

    The meters have the same `hours_key`. A figure for a whole meter is meters × 1 × 1.
    """

    def __init__(self, histories: Sequence[LoadHistory], days: np.ndarray) -> None:
        history = histories[0]
        self.days = days
        self.past = past = history.load.days_with_hours[-MAX_DAYS:]
        self.age = past[-1] - past
        self.last_hour = _last_hour(history.load.hourly_kw[past[-1]])
        self.off = history.calendar.off.astype(int)
        self.weekday = history.calendar.effective_weekday
        self.temp_c = history.weather.mean_c * history.uses_temperature
        self.by_type = DayGroups(self.off, 2, past, days)
        self.by_weekday = DayGroups(self.weekday, 7, past, days)

        read_kw = np.array([own.load.hourly_kw[past] for own in histories])
        is_read = np.isfinite(read_kw)
        long, short = fit_each_hour(history, read_kw, past, days, (LONG_HALF_LIFE, SHORT_HALF_LIFE))
        self.long = long[:, len(past) :]
        self.short = short[:, len(past) :]
        self.kw = np.where(is_read, read_kw, short[:, : len(past)])
        self.short_residual = self.kw - short[:, : len(past)]
        self.residual = self.kw - long[:, : len(past)]
        # A gap takes the same hour of the day before, so that the latest day is the latest 24 hours.
        self.residual[:, -1] = np.where(is_read[:, -1], self.residual[:, -1], self.residual[:, -2])
        self.residual_size = np.abs(self.residual)
        self.profiles = self.by_type.means(self.kw, PROFILE_HALF_LIFE)  # working, and off
        latest = np.array([np.flatnonzero(own)[-LATEST_HOURS:] for own in is_read])
        self._latest = latest + is_read[0].size * np.arange(len(histories))[:, None]  # as flat indexes

        self.min_error = min_error_kw(meter_mean(np.abs(self.kw)))
        weight = decay_weights(self.age, ERROR_HALF_LIFE) + 1e-9
        fitted_error = meter_mean(weight[None] @ self.residual_size) / weight.sum()
        self.error = fitted_error * (1 + OVERFIT_DAYS / len(past)) + self.min_error

    def latest(self, values: np.ndarray, hours: int) -> np.ndarray:
        """Pick meters × 1 × the last `hours` that were read, or as many as there are."""
        return values.take(self._latest[:, None, -hours:])
