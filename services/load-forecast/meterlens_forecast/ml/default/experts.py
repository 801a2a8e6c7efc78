"""What the daily and the hourly experts share, and the unit-free form in which a network takes them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from meterlens_forecast.ml.default.layout import Layout
from meterlens_forecast.ml.default.regression import decay_weights
from meterlens_forecast.ml.features.workdays import Calendar, DayKind

MIN_ERROR_SHARE = 1e-3  # of the mean load
SIMILAR_WITHIN_C = 2.5
NEAR_YEAR_END_DAYS = 4

Context = dict[str, np.ndarray | float]  # by name, in any shape that broadcasts to meters × rows


@dataclass(frozen=True)
class NetworkInputs:
    """One row per day or hour. Multiplying a load changes only the fields that are in kW."""

    base_forecasts: np.ndarray  # rows × experts, as (kW − centre) / scale
    context: np.ndarray  # rows × features
    centre_kw: np.ndarray  # the experts' mean
    scale_kw: np.ndarray  # the row's usual error together with the experts' disagreement
    usual_error_kw: float  # of the meter as a whole

    def __getitem__(self, rows: np.ndarray) -> "NetworkInputs":
        by_row = self.base_forecasts[rows], self.context[rows], self.centre_kw[rows], self.scale_kw[rows]
        return NetworkInputs(*by_row, self.usual_error_kw)

    @classmethod
    def joined(cls, parts: Sequence["NetworkInputs"]) -> "NetworkInputs":
        """Put several meters' rows together, to predict them. The usual error is the first one's."""
        if len(parts) == 1:
            return parts[0]
        by_row = zip(*((one.base_forecasts, one.context, one.centre_kw, one.scale_kw) for one in parts), strict=True)
        base_forecasts, context, centre_kw, scale_kw = map(np.concatenate, by_row)
        return cls(base_forecasts, context, centre_kw, scale_kw, parts[0].usual_error_kw)


def network_inputs(
    layout: Layout,
    experts: Mapping[str, np.ndarray],
    context: Context,
    usual_error_kw: np.ndarray,
    row_error_kw: np.ndarray,
) -> list[NetworkInputs]:
    """Put the experts' forecasts in kW, and the context, in the layout's order, and take the units out.

    Each expert is meters × days, or meters × days × 24. It returns each meter's inputs.
    """
    deviations = np.array([experts[name] for name in layout.experts])
    centre = deviations.mean(axis=0)
    deviations -= centre
    scale = np.sqrt(row_error_kw**2 + np.einsum("e...,e...->...", deviations, deviations) / len(deviations))
    deviations /= scale
    context = context | {
        "scale_over_error": np.log(scale / row_error_kw),
        "scale_over_load": np.log(scale / (np.abs(centre) + scale)) / 2,
    }
    count = len(layout.experts)
    columns = np.empty((count + len(layout.context), *centre.shape), np.float32)
    columns[:count] = deviations
    for number, name in enumerate(layout.context, count):
        columns[number] = context[name]
    rows = columns.reshape(len(columns), len(centre), -1).transpose(1, 2, 0)
    return [
        NetworkInputs(own[:, :count], own[:, count:], centre[meter].ravel(), scale[meter].ravel(), error_kw.item())
        for meter, (own, error_kw) in enumerate(zip(rows, usual_error_kw, strict=True))
    ]


def min_error_kw(mean_size_kw: np.ndarray) -> np.ndarray:
    """Give the least error that a load is credited with, so that nothing is divided by zero."""
    return MIN_ERROR_SHARE * mean_size_kw + 1e-9


def group_weights(age: np.ndarray, groups: np.ndarray, count: int, half_life: float) -> np.ndarray:
    """Make `count` groups × days of weights that favour a group's recent days. An empty group weighs all days."""
    return ((groups == np.arange(count)[:, None]) + 1e-9) * (decay_weights(age, half_life) + 1e-30)


def recent_means(values: np.ndarray, age: np.ndarray, groups: np.ndarray, count: int, half_life: float) -> np.ndarray:
    """Average `values` in each of `count` groups, favouring recent ones. An empty group gets the mean of all."""
    weight = group_weights(age, groups, count, half_life)
    return (weight / weight.sum(axis=1, keepdims=True)) @ values


def temperature_distance(ahead_c: np.ndarray, past_c: np.ndarray) -> np.ndarray:
    """Make days ahead × past days of divisors for a past day's weight: 1 at the same temperature, and then steep."""
    return (1 + (ahead_c[:, None] / SIMILAR_WITHIN_C - past_c / SIMILAR_WITHIN_C) ** 2) ** 2


def skew(residual: np.ndarray, min_error: np.ndarray, mean: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Measure how one-sided each meter's residuals are, at about unit size. `mean` averages each meter's values."""
    return np.arcsinh(mean(residual * residual * residual) / (mean(np.abs(residual)) + min_error) ** 3 / 4)


def calendar_context(calendar: Calendar, days: np.ndarray, last_day: int) -> Context:
    """Describe what kind of day each is, what lies around it, and whether the history ended on an unusual one."""
    kind = calendar.kind
    off = calendar.off
    year_end = calendar.year_end

    def shifted(by: int) -> np.ndarray:
        return np.minimum(np.maximum(days + by, 0), len(kind) - 1)

    return {
        "is_off": off[days],
        "day_before_is_off": off[shifted(-1)],
        "day_after_is_off": off[shifted(1)],
        "is_holiday": calendar.is_holiday[days],
        "is_near_holiday": calendar.is_near_holiday[days],
        "is_minor_holiday": kind[days] == DayKind.MINOR_HOLIDAY,
        "is_bridge": kind[days] == DayKind.BRIDGE,
        "is_year_end": year_end[days],
        "is_near_year_end": year_end[shifted(NEAR_YEAR_END_DAYS)] | year_end[shifted(-NEAR_YEAR_END_DAYS)],
        "last_day_was_off": off[last_day],
        "last_day_was_near_holiday": calendar.is_near_holiday[last_day],
        **{f"year_end_share_last{last}": year_end[: last_day + 1][-last:].mean() for last in (7, 21)},
    }
