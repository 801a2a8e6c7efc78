"""A large group's load from its stored sums, with the meters that did not report estimated from those that did."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from meterlens_forecast.ml.features.quarters import Quarters, quarter_edges, usual_step_s
from meterlens_shared.consumption.frame import Frame
from meterlens_shared.consumption.series import MIN_SUPPLY_SHARE, LocalSeries, Steps, local_series
from meterlens_shared.series.arrays import DAY_S, HOUR_S, Intervals
from meterlens_shared.series.local_time import QUARTER_HOUR_S, Step

QUARTERS = DAY_S // QUARTER_HOUR_S
SILENT_DAYS = 90  # a meter that has not read for this long is no longer expected
STEADY_DAYS = 3  # a meter and its replacement may both read for a day, so a count must last longer
MAX_DAILY_SHARE = 0.1  # where more of the meters are read by the day, the hours are not known


@dataclass(frozen=True)
class QuarterSums:
    """UTC days × 96 quarter-hours, for the days that have readings."""

    days: np.ndarray
    kwh: np.ndarray
    meters: np.ndarray  # how many read
    weight: np.ndarray  # their usual power together
    by_step: np.ndarray  # days × how much was read in steps of 15, 30 and 60 minutes, and longer

    @property
    def extent_s(self) -> tuple[int, int]:
        """From the first day on which two meters read, to the last time that half did. A stray row moves neither."""
        usual = np.median(self.meters[-SILENT_DAYS:], axis=1).max()
        row, quarter = np.argwhere(self.meters >= max(MIN_SUPPLY_SHARE * usual, 1e-9))[-1]
        first_day = self.days[np.argmax(self.meters.max(axis=1) >= min(usual, 2))]
        return int(first_day * DAY_S), int(self.days[row] * DAY_S + (quarter + 1) * QUARTER_HOUR_S)

    def minus(self, other: "QuarterSums") -> "QuarterSums":
        """Subtract another channel's energy, on the days that this has."""
        kwh = self.kwh.copy()
        _, own, theirs = np.intersect1d(self.days, other.days, assume_unique=True, return_indices=True)
        kwh[own] -= other.kwh[theirs]
        return replace(self, kwh=kwh)


class SummedLoad(NamedTuple):
    series: LocalSeries
    quarters: Quarters
    meters: int  # that are expected to read


def summed_load(sums: QuarterSums, frame: Frame, until_s: int, min_days: int = 0) -> SummedLoad:
    """Lay a group's sums up to `until_s` out on a frame, as the load of the meters that it has by then.

    A quarter-hour is known where half of them read, or fewer if that is what it takes to know `min_days` days.
    """
    edges = quarter_edges(frame)
    first_day = edges[0] // DAY_S
    days = (edges[-1] - 1) // DAY_S - first_day + 1
    inside = (sums.days >= first_day) & (sums.days < first_day + days)
    is_past = (first_day * QUARTERS + np.arange(1, days * QUARTERS + 1)) * QUARTER_HOUR_S <= until_s

    def dense(values: np.ndarray) -> np.ndarray:
        grid = np.zeros((days, values.shape[1]))
        grid[sums.days[inside] - first_day] = values[inside]
        return grid

    kwh, meters, weight = (dense(one) * is_past.reshape(days, -1) for one in (sums.kwh, sums.meters, sums.weight))
    day_meters = np.median(meters, axis=1)
    last = np.flatnonzero(meters.any(axis=1)).max(initial=0)
    full_meters, full_weight = _when_most_read(day_meters, np.median(weight, axis=1))
    expected = full_meters[last] or max(day_meters.max(), 1)
    # Meters that dropped out count by their size. Those that had not yet come count as average ones.
    scale = np.where(meters < full_meters[:, None], np.maximum(full_weight[:, None] / np.maximum(weight, 1e-9), 1), 1)
    scale *= np.maximum(expected / np.maximum(np.maximum(full_meters[:, None], meters), 1e-9), 1)
    min_meters = MIN_SUPPLY_SHARE * expected
    if min_days:
        min_meters = min(min_meters, max(np.sort(day_meters)[-min_days], 1))

    by_step = dense(sums.by_step)
    has_hours = np.repeat(by_step[:, -1] <= MAX_DAILY_SHARE * by_step.sum(axis=1), QUARTERS)
    own = slice((offset := edges[0] % DAY_S // QUARTER_HOUR_S), offset + len(edges) - 1)
    read_kwh = kwh.ravel()[own]
    coverage = np.minimum(meters / expected, 1).ravel()[own]
    filled_kwh = np.where(meters >= min_meters, kwh * scale, np.nan).ravel()[own]
    series = _to_series(frame, filled_kwh, read_kwh, coverage, has_hours[own])
    kw = np.where(has_hours[own], filled_kwh * HOUR_S / QUARTER_HOUR_S, np.nan)
    step_s = usual_step_s(by_step[: last + 1][-7:, :-1].sum(axis=0))
    return SummedLoad(series, Quarters(frame, step_s, kw, read_kwh, coverage), round(expected))


def _when_most_read(meters: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find, for each day, the count and weight of the latest of its last 90 days on which most meters read."""

    def latest_first(values: np.ndarray, days: int) -> np.ndarray:
        return sliding_window_view(np.pad(values, (days - 1, 0)), days)[:, ::-1]

    steadiest = np.arange(len(meters)) - latest_first(meters, STEADY_DAYS).argmin(axis=1)
    steady = np.where(steadiest >= 0, meters[steadiest], 0)
    fullest = np.arange(len(meters)) - latest_first(steady, SILENT_DAYS).argmax(axis=1)
    return steady[fullest], weight[steadiest[fullest]]


def _to_series(
    frame: Frame, filled_kwh: np.ndarray, read_kwh: np.ndarray, coverage: np.ndarray, has_hours: np.ndarray
) -> LocalSeries:
    edges = quarter_edges(frame)
    quarters = Intervals(edges[:-1], edges[1:], filled_kwh, np.zeros(len(filled_kwh), np.uint8))
    filled = local_series(quarters[np.isfinite(filled_kwh)], frame)

    def steps(step: Step, kw: np.ndarray) -> Steps:
        cuts = np.searchsorted(edges, frame.edges[step])
        share = np.add.reduceat(coverage, cuts[:-1]) / np.diff(cuts)
        return Steps.filled_to(kw, np.add.reduceat(read_kwh, cuts[:-1]), share, frame.hours_in(step))

    hour_kw = np.where(has_hours[np.searchsorted(edges, frame.edges["hour"][:-1])], filled.hours.kw, np.nan)
    return LocalSeries(frame, steps("hour", hour_kw), steps("day", filled.days.kw))
