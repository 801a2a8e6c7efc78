"""The experts and the context for each day ahead, as meters × days.

In the context, a slice is a window in days, and a divisor or offset only brings an input to about unit size. Trained
weights depend on all of them.
"""

from typing import NamedTuple

import numpy as np

from meterlens_forecast.ml.default.experts import (
    Context,
    NetworkInputs,
    calendar_context,
    group_weights,
    min_error_kw,
    network_inputs,
    skew,
    temperature_distance,
)
from meterlens_forecast.ml.default.layout import DAILY_LAYOUT
from meterlens_forecast.ml.default.regression import DailyFit, DailyRegression, decay_weights, off_share
from meterlens_forecast.ml.features.history import LoadHistory

MAX_DAYS = 400
FULL_HISTORY_DAYS = 90
MILD_C = 15
# Ranks among the residuals, for a school's holidays and its term time.
QUIET_RANK = 0.15
BUSY_RANK = 0.85
SIMILAR_DAYS_HALF_LIFE = 120
ERROR_HALF_LIFE = 60
RECENT_TEMPERATURE_HALF_LIFE = 10
OVERFIT_DAYS = 10  # a fit to n days understates its error, which is raised by this over n


class DailyFits(NamedTuple):
    long: DailyFit
    short: DailyFit
    drifting: DailyFit


def fit_daily(regression: DailyRegression) -> DailyFits:
    """Fit with a long memory, with a short one, and with a long one whose level drifts."""
    return DailyFits(
        long=regression.fit(half_life_days=240),
        short=regression.fit(half_life_days=25),
        drifting=regression.fit(half_life_days=180, knot_days=21, drift_penalty=2.0),
    )


def daily_inputs(
    history: LoadHistory, regression: DailyRegression, fits: DailyFits, days: np.ndarray
) -> list[NetworkInputs]:
    """Make the daily network's inputs for each of a regression's meters, of which `history` is any one's."""
    recent = _RecentDays(history, regression, fits, days)
    context = calendar_context(history.calendar, days, recent.past[-1])
    context |= _lead_context(recent) | _temperature_context(recent) | _error_context(recent)
    return network_inputs(DAILY_LAYOUT, _experts(recent), context, recent.error, (recent.error + recent.type_error) / 2)


def _count_back(is_counted: np.ndarray) -> np.ndarray:
    """Count, for each day, the marked days from it to the latest."""
    return is_counted[..., ::-1].cumsum(axis=-1)[..., ::-1]


class _DayGroups:
    """Meters' known days by a kind of day, such as the weekday. Each day ahead gets the figure of its own kind."""

    def __init__(self, recent: "_RecentDays", kind: np.ndarray, count: int) -> None:
        self._recent = recent
        self._kind = kind[recent.past]
        self._kind_ahead = kind[recent.days]
        self._count = count
        is_known = recent.is_known[:, None]
        is_member = is_known & (self._kind == np.arange(count)[:, None])
        is_member |= is_known & ~is_member.any(axis=2, keepdims=True)  # an empty group takes all the days
        self._sizes = is_member.sum(axis=2)
        self._place = np.where(is_member, _count_back(is_member), MAX_DAYS + 1)

    def mean(self, values: np.ndarray, half_life: float) -> np.ndarray:
        weight = group_weights(self._recent.age, self._kind, self._count, half_life).T
        share = self._recent.share
        return ((share * values) @ weight / (share @ weight))[:, self._kind_ahead]

    def medians(self, values: np.ndarray, last: int) -> np.ndarray:
        """Take meters × groups of medians, each of the `last` days of its group."""
        ordered = np.where(self._place <= last, values[:, None], np.inf)
        ordered.sort()
        sizes = np.minimum(self._sizes, last)
        firsts = np.arange(0, ordered.size, ordered.shape[2]).reshape(sizes.shape)
        return (ordered.take(firsts + sizes // 2) + ordered.take(firsts + (sizes - 1) // 2)) / 2

    def median(self, values: np.ndarray, last: int) -> np.ndarray:
        return self.medians(values, last)[:, self._kind_ahead]


class _RecentDays:
    """Meters' latest days, with the long fit's residuals on them, beside the days to forecast.

    Values on a day that a meter does not know mean nothing. A figure for a whole meter is meters × 1.
    """

    def __init__(self, history: LoadHistory, regression: DailyRegression, fits: DailyFits, days: np.ndarray) -> None:
        self.calendar = history.calendar
        self.fits = fits
        self.days = days
        self.uses_temperature = history.uses_temperature
        self.temp_c = history.weather.mean_c * self.uses_temperature
        place = _count_back(regression.is_known)
        is_known = regression.is_known & (place <= MAX_DAYS)
        window = slice(is_known.argmax(axis=1).min(), None)
        self.past = regression.past[window]
        self.age = regression.age[window]
        self.kw = regression.kw[:, window]
        self.is_known = is_known[:, window]
        self.place = place[:, window]  # 1 for the latest known day
        self.count = self.is_known.sum(axis=1, keepdims=True)
        self.share = self.is_known / self.count
        self.by_type = _DayGroups(self, history.calendar.off.astype(int), 2)
        self.by_weekday = _DayGroups(self, history.calendar.effective_weekday, 7)

        self.residual = self.residual_of(fits.long)
        self.short_residual = self.residual_of(fits.short)
        self.min_error = min_error_kw(self.mean(np.abs(self.kw)))
        fitted_error = self.recent_mean(np.abs(self.residual), ERROR_HALF_LIFE)
        self.error = fitted_error * (1 + OVERFIT_DAYS / self.count) + self.min_error
        self.type_error = self.by_type.mean(np.abs(self.residual), ERROR_HALF_LIFE) + self.min_error

    def residual_of(self, fit: DailyFit) -> np.ndarray:
        return self.kw - self.on_past(fit.kw)

    def on_past(self, by_day: np.ndarray) -> np.ndarray:
        return by_day[..., self.past[0] : self.past[-1] + 1]

    def mean(self, values: np.ndarray) -> np.ndarray:
        return np.vecdot(self.share, values)[:, None]

    def recent_mean(self, values: np.ndarray, half_life: float) -> np.ndarray:
        weight = decay_weights(self.age, half_life)
        return self.mean(weight * values) / self.mean(weight)

    def log_swing(self, kw: np.ndarray) -> np.ndarray:
        """Compare the standard deviation of a fit's part, which covers the whole calendar, with the usual error."""
        kw = self.on_past(kw)
        return np.log1p(np.sqrt(self.mean((kw - self.mean(kw)) ** 2)) / self.error)

    def log_size(self, kw: np.ndarray, is_counted: np.ndarray) -> np.ndarray:
        """Compare the mean size of the marked kW with the usual error. With none, they are taken to be equal."""
        count = is_counted.sum(axis=1, keepdims=True)
        size = np.vecdot(np.abs(kw), is_counted)[:, None] / np.maximum(count, 1)
        return np.log((np.where(count, size, self.error) + self.min_error) / self.error)


def _experts(recent: _RecentDays) -> dict[str, np.ndarray]:
    past = recent.past
    days = recent.days
    by_type = recent.by_type
    by_weekday = recent.by_weekday
    residual = recent.residual
    drifting_residual = recent.residual_of(recent.fits.drifting)
    long, short, drifting = (fit.kw[:, days] for fit in recent.fits)
    share_off = off_share(recent.calendar)[days]
    ordered = np.sort(np.where(recent.is_known, residual, np.inf))

    def type_median(last: int) -> np.ndarray:
        return by_type.medians(recent.kw, last) @ [1 - share_off, share_off]

    def at_rank(rank: float) -> np.ndarray:
        """Add the residual of this rank, of which a day off gets half."""
        return long + (1 - share_off / 2) * np.take_along_axis(ordered, (rank * recent.count).astype(int), axis=1)

    off = recent.calendar.off.astype(int)
    similarity = (((off[past] == [[0], [1]]) + 1e-6) * decay_weights(recent.age, SIMILAR_DAYS_HALF_LIFE))[off[days]]
    similarity /= temperature_distance(recent.temp_c[days], recent.temp_c[past])
    return {
        "long": long,
        "short": short,
        "drifting": drifting,
        **{f"long_plus_type_hl{life}": long + by_type.mean(residual, life) for life in (1, 5, 20)},
        "short_plus_type_hl3": short + by_type.mean(recent.short_residual, 3),
        **{f"drifting_plus_type_hl{life}": drifting + by_type.mean(drifting_residual, life) for life in (2, 10, 60)},
        "long_plus_last_day": long + residual[:, -1:],
        "long_plus_weekday_hl14": long + by_weekday.mean(residual, 14),
        "long_plus_type_median": long + by_type.median(residual, MAX_DAYS),
        **{f"weekday_last{last}": by_weekday.median(recent.kw, last) for last in (1, 6)},
        **{f"type_last{last}": type_median(last) for last in (8, 30, 400)},
        "long_plus_quiet": at_rank(QUIET_RANK),
        "long_plus_busy": at_rank(BUSY_RANK),
        "similar_days": (recent.share * recent.kw) @ similarity.T / (recent.share @ similarity.T),
    }


def _lead_context(recent: _RecentDays) -> Context:
    """Describe how far ahead each day is, and how long the history is."""
    lead = np.maximum(recent.days - recent.past[-1], 1)
    return {
        "log_lead": np.log(lead) / 3 - 1,
        "inverse_lead": 1 / lead,
        "lead_decay": np.exp(-lead / 14),
        "history_length": np.log(np.minimum(recent.count / FULL_HISTORY_DAYS, 1)),
    }


def _temperature_context(recent: _RecentDays) -> Context:
    """Describe how unusual each day's temperature is, and how much temperature moves each meter."""
    ahead_c = recent.temp_c[recent.days]
    past_c = recent.on_past(recent.temp_c)
    recent_c = recent.recent_mean(past_c, RECENT_TEMPERATURE_HALF_LIFE)
    hottest_c = np.where(recent.is_known, past_c, -np.inf).max(axis=1, keepdims=True)
    coldest_c = np.where(recent.is_known, past_c, np.inf).min(axis=1, keepdims=True)
    long_kw = recent.fits.long.temperature_kw
    drifting_kw = recent.fits.drifting.temperature_kw
    return {
        "uses_temperature": recent.uses_temperature,
        "warmer_than_recent": (ahead_c - recent_c) / 10,
        "distance_from_recent_temperature": np.abs(ahead_c - recent_c) / 10,
        "temperature": (ahead_c - MILD_C * recent.uses_temperature) / 10,
        "above_hottest_seen": np.maximum(ahead_c - hottest_c, 0) / 5,
        "below_coldest_seen": np.maximum(coldest_c - ahead_c, 0) / 5,
        "long_temperature_swing": recent.log_swing(long_kw),
        "drifting_temperature_swing": recent.log_swing(drifting_kw),
        "temperature_disagreement": recent.log_swing(long_kw - drifting_kw),
    }


def _error_context(recent: _RecentDays) -> Context:
    """Describe how steady each meter is, and how large its calendar effects are, against its usual error."""
    residual = recent.residual
    is_known = recent.is_known
    calendar_kw = recent.fits.long.calendar_kw

    def change(lag: int) -> np.ndarray:
        later = np.arange(lag, len(recent.past))[-120:]
        is_pair = is_known.take(later, 1) & is_known.take(later - lag, 1)
        return recent.log_size(residual.take(later, 1) - residual.take(later - lag, 1), is_pair)

    # The means of each seven known days in a row. With fewer, the sum of those over seven.
    sums = np.zeros((len(residual), max(len(recent.past), 7) + 1))
    sums[:, 1:][np.arange(sums.shape[1] - 1) < recent.count] = residual[is_known]
    sums = sums.cumsum(axis=1)
    weekly = (sums[:, 7:] - sums[:, :-7]) / 7
    return {
        "type_error": np.log(recent.type_error / recent.error),
        **{f"residual_change_{lag}d": change(lag) for lag in (1, 7, 28)},
        "weekly_residual": recent.log_size(weekly, np.arange(weekly.shape[1]) + 7 <= np.maximum(recent.count, 7)) + 0.5,
        "recent_residual": recent.log_size(residual, is_known & (recent.place <= 14)),
        "recent_short_residual": recent.log_size(recent.short_residual, is_known & (recent.place <= 28)),
        "residual_skew": skew(residual, recent.min_error, recent.mean),
        "calendar_swing": recent.log_swing(calendar_kw),
        "calendar_effect": np.arcsinh(calendar_kw[:, recent.days] / recent.error) / 2,
    }
