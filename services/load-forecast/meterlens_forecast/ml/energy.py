"""From a method's mean power to the energy of real hours, days and months, which add up to one another."""

from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from meterlens_forecast.ml.quantiles import (
    MEAN_WEIGHTS,
    MEDIAN,
    P10,
    P90,
    QUANTILES,
    PowerQuantiles,
    central_interval,
    sum_intervals,
)
from meterlens_shared.consumption.series import LocalSeries, Steps
from meterlens_shared.series.arrays import Columns

HOUR_CORRELATION = 0.5  # assumed between the errors of two hours in one total


@dataclass(frozen=True)
class EnergyRows(Columns):
    """Consecutive or scattered hours, days or months, in kWh."""

    start_s: np.ndarray
    kwh: np.ndarray  # rows × (lower bound, median, upper bound)
    expected_kwh: np.ndarray
    parts: np.ndarray  # rows × (due to temperature, which is NaN where it is not known; due to the calendar)

    def sum_between(self, edges: np.ndarray, correlation: float, floor: float) -> "EnergyRows":
        """Add the rows up between `edges`, giving each sum an interval of its own."""
        inside = (self.start_s >= edges[0]) & (self.start_s < edges[-1])
        row = np.searchsorted(edges, self.start_s[inside], "right") - 1
        count = len(edges) - 1
        kwh = np.maximum(sum_intervals(self.kwh[inside], row, count, correlation), floor)
        parts = np.column_stack([np.bincount(row, part, count) for part in self.parts[inside].T])
        return EnergyRows(edges[:-1], kwh, np.bincount(row, self.expected_kwh[inside], count), parts)

    def allowing_for_mean(self, level: float, floor: float) -> "EnergyRows":
        """Widen sums' intervals toward their means, by an error as large as the distance from median to mean.

        The mean and the quantiles come from different fits. Where those disagree, they do so on every day, and that
        does not average out in a sum as the days' own errors do.
        """
        lower, median, upper = self.kwh.T
        reach = NormalDist().inv_cdf((1 + level) / 2) * (self.expected_kwh - median)
        lower = median - np.hypot(median - lower, np.minimum(reach, 0))
        upper = median + np.hypot(upper - median, np.maximum(reach, 0))
        return replace(self, kwh=np.column_stack([np.maximum(lower, floor), median, upper]))


def to_energy(
    power: PowerQuantiles,
    series: LocalSeries,
    temperature_kwh: np.ndarray,
    day_under_way: int | None,
    level: float,
    floor: float,
) -> tuple[EnergyRows, EnergyRows]:
    """Convert a forecast to the energy of its days, and of the hours of those that have hours.

    Args:
        power: A method's forecast.
        series: The readings, which take the forecast's place wherever they reach.
        temperature_kwh: Each forecast day's heating and cooling. Without export, it is cut to the day's energy.
        day_under_way: The index of a day that is partly read. It is the sum of its hours; others' hours fit their day.
        level: The share, 0 to 1, that the intervals should hold.
        floor: The least that a row can be: 0, or minus infinity for a load that exports.
    """
    days = power.days
    day_hours = series.days.hours[days]
    day_kwh = _merge_readings(power.daily, series.days, days, floor)
    mean_kwh = np.maximum(power.mean_kw * day_hours, floor)
    mean_kwh = np.where(np.isfinite(series.days.kw[days]), day_kwh[:, MEDIAN], mean_kwh)
    bounds = np.maximum(central_interval(day_kwh, level), floor)
    hours = None
    if len(power.hour_days):
        hours = _fit_hours(power, series, day_kwh[:, MEDIAN], mean_kwh, day_under_way, level, floor)
        if (is_under_way := days[hours.row] == day_under_way).any():
            row = hours.row[is_under_way][0]
            bounds[row] = sum_intervals(hours.kwh[is_under_way], np.zeros(is_under_way.sum(), int), 1, HOUR_CORRELATION)
            mean_kwh[row] = hours.expected_kwh[is_under_way].sum()

    if floor == 0:
        temperature_kwh = np.minimum(temperature_kwh, bounds[:, 1])
    parts = np.column_stack([temperature_kwh, power.calendar_kw * day_hours])
    by_day = EnergyRows(series.frame.edges["day"][days], bounds, mean_kwh, parts)
    if hours is None:
        return by_day, by_day[:0]
    even_share = series.hours.hours[hours.in_frame] / day_hours[hours.row]
    temperature_share = hours.kwh[:, 1] / (bounds[hours.row, 1] + 1e-30) if floor == 0 else even_share
    hour_parts = parts[hours.row] * np.column_stack([temperature_share, even_share])
    return by_day, EnergyRows(series.frame.edges["hour"][hours.in_frame], hours.kwh, hours.expected_kwh, hour_parts)


class _Hours(NamedTuple):
    in_frame: np.ndarray  # its index there
    row: np.ndarray  # of its day, in the forecast
    kwh: np.ndarray  # hours × (lower bound, median, upper bound)
    expected_kwh: np.ndarray


def _fit_hours(
    power: PowerQuantiles,
    series: LocalSeries,
    day_kwh: np.ndarray,
    day_mean_kwh: np.ndarray,
    day_under_way: int | None,
    level: float,
    floor: float,
) -> _Hours:
    """Give the energy of a forecast's real hours. Those that were not read fit their day, unless it is under way."""
    frame = series.frame
    hours = np.flatnonzero(np.bincount(power.hour_days, minlength=frame.days).astype(bool)[frame.hour_day])
    hour_day = frame.hour_day[hours]
    row = hour_day - power.days[0]
    hourly_kw = power.hourly[np.searchsorted(power.hour_days, hour_day), frame.hour_clock[hours]]
    kwh = _merge_readings(hourly_kw, series.hours, hours, floor)

    is_read = np.isfinite(series.hours.kw[hours])
    left_kwh = np.maximum(day_kwh - np.bincount(row, is_read * kwh[:, MEDIAN], len(day_kwh)), floor)
    movable = ~is_read & (hour_day != day_under_way)
    kwh[movable] = _reconcile_hours(kwh[movable], row[movable], left_kwh, floor)

    mean_kwh = np.where(is_read, kwh[:, MEDIAN], kwh @ MEAN_WEIGHTS)
    left_kwh = np.maximum(day_mean_kwh - np.bincount(row, is_read * mean_kwh, len(day_kwh)), floor)
    room = kwh[movable, P90] - kwh[movable, P10]
    mean_kwh[movable] = _fit_to_days(mean_kwh[movable], room, row[movable], left_kwh, floor)
    return _Hours(hours, row, np.maximum(central_interval(kwh, level), floor), mean_kwh)


def _merge_readings(quantiles_kw: np.ndarray, steps: Steps, rows: np.ndarray, floor: float) -> np.ndarray:
    """Give quantiles in kWh: of the forecast, or around the readings where a step is known.

    A known step keeps the forecast's spread for the share that was not read, so an estimate never looks like a reading.
    """
    known_kw = steps.kw[rows, None]
    spread_kw = (1 - steps.coverage[rows, None]) * (quantiles_kw - quantiles_kw[:, MEDIAN, None])
    kw = np.where(np.isfinite(known_kw), known_kw + spread_kw, quantiles_kw)
    return np.maximum(kw, floor) * steps.hours[rows, None]


def _reconcile_hours(hour_kwh: np.ndarray, day: np.ndarray, day_kwh: np.ndarray, floor: float) -> np.ndarray:
    """Move hours × quantiles so that each day's medians add up to `day_kwh`. The least certain hours move most."""
    median = hour_kwh[:, MEDIAN]
    shortfall = day_kwh - np.bincount(day, median, len(day_kwh))
    room = np.where(shortfall[day] > 0, hour_kwh[:, P90] - median, median - hour_kwh[:, P10])
    moved = _fit_to_days(median, room, day, day_kwh, floor)
    # The bounds go only half the way: the hours' own forecast is as well founded as the day's.
    shifted = np.maximum(hour_kwh + (moved - median)[:, None] / 2, floor)
    side = np.sign(np.arange(len(QUANTILES)) - MEDIAN)
    return moved[:, None] + side * np.maximum(side * (shifted - moved[:, None]), 0)


def _fit_to_days(kwh: np.ndarray, room: np.ndarray, day: np.ndarray, day_kwh: np.ndarray, floor: float) -> np.ndarray:
    """Move hours, each in proportion to its `room`, so that each day's add up to `day_kwh`."""
    room = room + 1e-12
    shortfall = day_kwh - np.bincount(day, kwh, len(day_kwh))
    moved = np.maximum(kwh + shortfall[day] * room / np.bincount(day, room)[day], floor)
    if floor == 0:  # what the floor added is taken back from the other hours
        moved = day_kwh[day] * (moved + 1e-30) / np.bincount(day, moved + 1e-30)[day]
    return moved
