"""A named, ordered list of features, and the statistics that both methods' lists use."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from meterlens_traits.ml.features.blocks import BLOCK_DAYS, SLOTS, count_true

# A block comes from an hourly meter if more than this share of its hours have two equal halves.
HOURLY_SHARE = 0.9


class Group(NamedTuple):
    """Features that measure one thing. A higher value always means more of what `meaning` says."""

    meaning: str  # words that can precede "is higher than in most homes"
    values: np.ndarray  # one for each block, or blocks × features
    needs_half_hours: bool = False  # unknown on an hourly meter
    is_seasonal: bool = False  # also enters the model as the difference between winter and summer


Groups = Iterator[Group]


@dataclass(frozen=True)
class FeatureSet:
    """A method's features, in the order that stored features and model weights have them.

    `name` carries a version. Change it whenever a value, a flag or the order changes. The wording is free.
    """

    name: str
    groups: Callable[[np.ndarray], Groups]
    # Takes raw features (blocks × features) and quantile levels, and gives the value that stands for each level.
    scale: Callable[[np.ndarray, np.ndarray], np.ndarray]

    def compute(self, kwh: np.ndarray) -> np.ndarray:
        """Compute blocks × features from blocks × 28 days × 48 half-hours in kWh.

        Hourly readings arrive as two equal halves. For those, the features that need half-hours are NaN.
        """
        if not len(kwh):
            return np.empty((0, len(self.meanings)), np.float32)
        columns = [group.values.reshape(len(kwh), -1) for group in self.groups(kwh)]
        features = np.concatenate(columns, axis=1, dtype=np.float32)
        return np.where(_is_hourly(kwh)[:, None] & self.half_hourly, np.float32("nan"), features)

    @cached_property
    def meanings(self) -> list[str]:
        return [group.meaning for group in self._group_by_feature]

    @cached_property
    def half_hourly(self) -> np.ndarray:
        """A mask of the features that need half-hours."""
        return np.array([group.needs_half_hours for group in self._group_by_feature])

    @cached_property
    def seasonal(self) -> np.ndarray:
        """The indexes of the seasonal features."""
        return np.flatnonzero([group.is_seasonal for group in self._group_by_feature])

    @cached_property
    def _group_by_feature(self) -> list[Group]:
        groups = self.groups(np.ones((1, BLOCK_DAYS, SLOTS)))
        return [group for group in groups for _ in range(group.values.size)]


def _is_hourly(kwh: np.ndarray) -> np.ndarray:
    series = kwh.reshape(len(kwh), -1)
    on_the_hour = _share(series[:, ::2] == series[:, 1::2])
    at_half_past = _share(kwh[:, :, 1:-1:2] == kwh[:, :, 2::2])  # where hours begin in a zone such as India's
    return np.maximum(on_the_hour, at_half_past) > HOURLY_SHARE


def _share(is_true: np.ndarray) -> np.ndarray:
    return count_true(is_true.reshape(len(is_true), -1)) / is_true[0].size


def autocorrelations(series: np.ndarray, lags: tuple[int, ...]) -> np.ndarray:
    """Compute blocks × lags from blocks × time, with lags in steps. A constant series gives 0."""
    centred = series - series.mean(axis=1, keepdims=True)
    products = np.array([np.vecdot(centred[:, lag:], centred[:, :-lag]) for lag in lags])
    return (products / (np.vecdot(centred, centred) + 1e-9)).T


def known_quantiles(features: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Compute levels × features from the values that are not NaN. A feature with none gives NaN."""
    ordered = np.sort(features, axis=0)
    last = np.maximum((~np.isnan(features)).sum(axis=0) - 1, 0)
    return np.take_along_axis(ordered, np.outer(levels, last).round().astype(int), axis=0)
