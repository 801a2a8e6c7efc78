"""What every method gives, quantiles of mean power, and the intervals that are made from them."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from statistics import NormalDist
from typing import Self

import numpy as np

QUANTILES = np.array([0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99], np.float32)
# Where three of them stand.
P10 = 2
MEDIAN = 4
P90 = 6
NORMAL_SCORES = np.array([NormalDist().inv_cdf(float(level)) for level in QUANTILES])
# A distribution's mean is this mix of its quantiles, where they are joined as `central_interval` joins them.
MEAN_WEIGHTS = np.array([0.031, 0.042, 0.095, 0.203, 0.258, 0.203, 0.095, 0.042, 0.031])
NO_HOURS = np.empty((0, 24, len(QUANTILES)))


@dataclass(frozen=True)
class PowerQuantiles:
    """A method's forecast, in kW. Days of the past hold its estimate, which stands in for missing readings."""

    days: np.ndarray  # consecutive indexes into the history's calendar
    hour_days: np.ndarray  # those of them that have hours
    daily: np.ndarray  # days × quantiles
    hourly: np.ndarray  # hour days × 24 × quantiles
    mean_kw: np.ndarray  # by day
    calendar_kw: np.ndarray  # by day, against an ordinary working day

    def shifted(self, kw: np.ndarray) -> Self:
        """Add a power to each day and to all its hours."""
        hourly = self.hourly + kw[self.hour_days - self.days[0], None, None]
        return replace(self, daily=self.daily + kw[:, None], hourly=hourly, mean_kw=self.mean_kw + kw)

    def with_hours_of(self, hour_days: np.ndarray) -> Self:
        """Keep the hours of some of the `hour_days` alone."""
        return replace(self, hour_days=hour_days, hourly=self.hourly[self.hour_days.searchsorted(hour_days)])

    def widened(self, day_sd_kw: np.ndarray, hour_sd_kw: np.ndarray) -> Self:
        """Allow for a further, independent error in each day, and in each of hour days × 24."""
        daily = add_normal_error(self.daily, day_sd_kw)
        return replace(self, daily=daily, hourly=add_normal_error(self.hourly, hour_sd_kw))


def central_interval(quantiles: np.ndarray, level: float) -> np.ndarray:
    """Turn a last axis of `QUANTILES` into the lower bound, median and upper bound that hold `level` (0 to 1).

    Quantiles are joined, and carried on past the outermost, by straight lines against the normal score.
    """
    left, share = _interval_places(level)
    below = quantiles.take(left, axis=-1)
    return below + share * (quantiles.take(left + 1, axis=-1) - below)


@lru_cache(maxsize=64)
def _interval_places(level: float) -> tuple[np.ndarray, np.ndarray]:
    """Find the quantile to the left of each bound and of the median, and the share of the way to the next."""
    scores = NormalDist().inv_cdf((1 - level) / 2) * np.array([1, 0, -1])
    left = np.clip(np.searchsorted(NORMAL_SCORES, scores) - 1, 0, len(QUANTILES) - 2)
    return left, (scores - NORMAL_SCORES[left]) / (NORMAL_SCORES[left + 1] - NORMAL_SCORES[left])


def normal_score(quantiles: np.ndarray, value: float) -> np.ndarray:
    """Find where a value lies in each of rows × `QUANTILES`, in standard deviations. It undoes `central_interval`."""
    rows = np.arange(len(quantiles))
    left = np.clip((quantiles <= value).sum(axis=1) - 1, 0, len(QUANTILES) - 2)
    lower = quantiles[rows, left]
    share = (value - lower + 1e-12) / np.maximum(quantiles[rows, left + 1] - lower, 1e-15)
    return NORMAL_SCORES[left] + share * (NORMAL_SCORES[left + 1] - NORMAL_SCORES[left])


def normal_cdf(scores: np.ndarray) -> np.ndarray:
    return np.vectorize(math.erfc, otypes=[float])(-scores / math.sqrt(2)) / 2


def add_normal_error(quantiles: np.ndarray, sd_kw: np.ndarray) -> np.ndarray:
    """Widen quantiles in kW by an independent, normal error with this standard deviation."""
    median = quantiles[..., MEDIAN, None]
    return median + np.sign(NORMAL_SCORES) * np.sqrt(
        (quantiles - median) ** 2 + (sd_kw[..., None] * NORMAL_SCORES) ** 2
    )


def sum_intervals(intervals: np.ndarray, groups: np.ndarray, count: int, correlation: float) -> np.ndarray:
    """Add rows up by group, giving each sum an interval of its own.

    Args:
        intervals: Rows × (lower bound, median, upper bound), in any one unit.
        groups: Each row's group, from 0 to `count` − 1.
        count: The number of groups.
        correlation: Between any two rows' errors. At 1 the bounds add up, and at 0 their squared distances do.
    """

    def spread(widths: np.ndarray) -> np.ndarray:
        correlated = np.bincount(groups, widths, count) ** 2
        independent = np.bincount(groups, widths**2, count)
        return np.sqrt(correlation * correlated + (1 - correlation) * independent)

    lower, median, upper = intervals.T
    total = np.bincount(groups, median, count)
    return np.column_stack([total - spread(median - lower), total, total + spread(upper - median)])


def quantiles_from_residuals(kw: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """Set symmetric quantiles around `kw`, from errors in kW on days that were left out of a fit.

    Without any, the standard deviation is taken to be the load itself.
    """
    if not len(residuals):
        return kw[..., None] + np.abs(kw).mean() * NORMAL_SCORES
    return kw[..., None] + np.quantile(np.concatenate([residuals, -residuals]), QUANTILES)
