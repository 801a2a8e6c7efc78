"""From a meter's load to energy in each local hour, day or month, by any method."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from meterlens_forecast.cleaning import Cleaned, Notes, cleaned
from meterlens_forecast.frame import Frame
from meterlens_forecast.history import History, Load
from meterlens_forecast.metering import Metered
from meterlens_forecast.naive import naive_outlook
from meterlens_forecast.network import MEDIAN, QUANTILES
from meterlens_forecast.outlook import NORMAL_SCORES, Outlook, bounds, summed
from meterlens_forecast.pooled import Pooled, hours_needed, pooled_outlook
from meterlens_shared.errors import NotEnoughData
from meterlens_shared.local_time import Step

Method = Literal["pooled", "gbdt", "seasonal-naive"]

LEAST_DAYS, SHORT_HISTORY_DAYS, GAPPY_SHARE = 7, 42, 0.9
HOUR_CORRELATION = 0.5  # Assumed between the errors of two hours in one total.


@dataclass(frozen=True)
class Forecast:
    """A row per step. Energies are kWh, and `kwh` has three columns: lower bound, forecast and upper bound."""

    edges: np.ndarray
    kwh: np.ndarray
    temperature_kwh: np.ndarray
    calendar_kwh: np.ndarray
    total_kwh: np.ndarray
    history_days: int
    notes: Notes


def hours_known(load: Load) -> bool:
    """Whether enough of the latest hours were read to forecast hours."""
    days = np.flatnonzero(np.isfinite(load.kw))[-28:]
    return bool((np.isfinite(load.hourly_kw[days]).sum(axis=1) >= 12).sum() >= LEAST_DAYS - 2)


def require_history(load: Load) -> None:
    if (days := int(np.isfinite(load.kw).sum())) < LEAST_DAYS:
        raise NotEnoughData(
            f"A forecast needs {LEAST_DAYS} whole days of daily or finer readings before it, and there are {days}. "
            "Import more readings, or ask for a later time."
        )


def _history_notes(load: Load) -> Notes:
    days, notes = np.flatnonzero(np.isfinite(load.kw)), {}
    if len(days) < SHORT_HISTORY_DAYS:
        notes["short_history"] = (
            f"Only {len(days)} days are known, so this rests on the weekly pattern, not on seasons."
        )
    recent = load.kw[days[0] : days[-1] + 1][-90:]
    if np.isfinite(recent).mean() < GAPPY_SHARE:
        missing = int(np.isnan(recent).sum())
        notes["gaps"] = f"{missing} of the last {len(recent)} days are missing. They were left out, not taken as zero."
    return notes


def _dead_outlook(clean: Cleaned, days: np.ndarray, hour_days: np.ndarray) -> Outlook:
    """The stuck value, with a band that reaches to what the meter used to read."""
    stuck_kw = clean.dead_kw or 0.0
    others = clean.load.kw[np.abs(clean.load.kw - stuck_kw) > 1e-9 * abs(stuck_kw)]
    reach = np.median(others) - stuck_kw if len(others) else 0.0
    quantiles = stuck_kw + abs(reach) * np.where(NORMAL_SCORES * reach > 1e-9, NORMAL_SCORES / NORMAL_SCORES[-3], 0)
    none = np.zeros(len(days))
    return Outlook(np.tile(quantiles, (len(days), 1)), np.tile(quantiles, (len(hour_days), 24, 1)), none, none)


def _outlook(method: Method, model: Pooled, history: History, days: np.ndarray, hour_days: np.ndarray) -> Outlook:
    if method == "gbdt":
        from meterlens_forecast.gbdt import gbdt_outlook  # LightGBM takes a second and 100 MB to import.

        return gbdt_outlook(history, days, hour_days)
    return (
        pooled_outlook(model, history, days, hour_days)
        if method == "pooled"
        else naive_outlook(history, days, hour_days)
    )


def _adding_up(hour_kwh: np.ndarray, day: np.ndarray, day_kwh: np.ndarray, floor: float) -> np.ndarray:
    """Hours × quantiles, moved so that each day's medians add up to `day_kwh`. The least certain hours move most."""
    median = hour_kwh[:, MEDIAN]
    short = day_kwh - np.bincount(day, median, len(day_kwh))
    room = np.where(short[day] > 0, hour_kwh[:, -3] - median, median - hour_kwh[:, 2]) + 1e-12
    moved = np.maximum(median + short[day] * room / np.bincount(day, room)[day], floor)
    if floor == 0:  # What the floor added is taken back from the other hours.
        moved = day_kwh[day] * (moved + 1e-30) / np.bincount(day, moved + 1e-30)[day]
    # The bounds go only half the way: the hours' own forecast is as well founded as the day's.
    shifted = np.maximum(hour_kwh + (moved - median)[:, None] / 2, floor)
    side = np.sign(np.arange(len(QUANTILES)) - MEDIAN)
    return moved[:, None] + side * np.maximum(side * (shifted - moved[:, None]), 0)


def forecast(
    history: History,
    known: Metered,
    frame: Frame,
    model: Pooled,
    *,
    method: Method,
    step: Step,
    start_s: int,
    end_s: int,
    level: float,
) -> Forecast:
    """The whole steps that cover [start, end), with intervals that hold `level` (0 to 1).

    What `known` has of them is not forecast but taken as read.
    """
    require_history(history.load)
    has_hours = hours_known(history.load)
    if step == "hour" and not has_hours:
        raise NotEnoughData("A forecast of hours needs a recent week of hourly or finer readings. Ask for `step=day`.")
    # The yardstick stays as it is defined, with no repairs.
    clean = Cleaned(history.load, {}) if method == "seasonal-naive" else cleaned(history)
    require_history(clean.load)
    notes = _history_notes(history.load) | clean.notes
    floor = 0.0 if np.nanmin(np.append(history.load.kw, history.load.hourly_kw)) >= 0 else -np.inf
    under_way = len(history.load.kw) - 1 if np.isnan(history.load.kw[-1]) and has_hours else -1
    history = replace(history, load=clean.load)

    edges = frame.edges[step][frame.index(step, start_s) : frame.index(step, end_s - 1) + 2]
    days = np.arange(frame.index("day", edges[0]), frame.index("day", edges[-1] - 1) + 1)
    hour_days = days if step == "hour" else days[days == under_way]
    if method == "pooled" and has_hours:
        hour_days = np.union1d(hour_days, hours_needed(history, days))
    if len(hour_days) and not hours_known(history.load):
        raise NotEnoughData("Too few of the latest hours have usable readings. Check the meter.")
    if clean.dead_kw is None:
        outlook = _outlook(method, model, history, days, hour_days)
    else:
        outlook = _dead_outlook(clean, days, hour_days)

    day_hours = frame.hours_in("day")[days]
    day_kwh = np.maximum(outlook.daily * day_hours[:, None], floor)
    read_days = np.isfinite(known.day_kw[days])
    day_kwh[read_days] = (known.day_kw[days] * day_hours)[read_days, None]

    hours = np.flatnonzero(np.isin(frame.hour_day, hour_days))
    day, lengths = frame.hour_day[hours], frame.hours_in("hour")[hours]
    hour_kwh = np.maximum(
        outlook.hourly[np.searchsorted(hour_days, day), frame.hour_clock[hours]] * lengths[:, None], floor
    )
    read = np.isfinite(known.hour_kw[hours])
    hour_kwh[read] = (known.hour_kw[hours] * lengths)[read, None]
    free = ~read & (day != under_way)
    left_kwh = np.maximum(
        day_kwh[:, MEDIAN] - np.bincount(day[read] - days[0], hour_kwh[read, MEDIAN], len(days)), floor
    )
    hour_kwh[free] = _adding_up(hour_kwh[free], day[free] - days[0], left_kwh, floor)

    day_bounds, hour_bounds = (np.maximum(bounds(kwh, level), floor) for kwh in (day_kwh, hour_kwh))
    if (today := day == under_way).any():
        day_bounds[under_way - days[0]] = _total(hour_bounds[today], HOUR_CORRELATION)

    parts = np.array([outlook.temperature_kw, outlook.calendar_kw])
    if step == "hour":
        inside = (frame.edges["hour"][hours] >= edges[0]) & (frame.edges["hour"][hours] < edges[-1])
        kwh, parts = hour_bounds[inside], (parts[:, day - days[0]] * lengths)[:, inside]
        total_kwh = _total(kwh, HOUR_CORRELATION)
    else:
        row = np.searchsorted(edges, frame.edges["day"][days], "right") - 1
        kwh = summed(day_bounds, row, len(edges) - 1, model.day_correlation)
        parts = np.array([np.bincount(row, part * day_hours) for part in parts])
        total_kwh = _total(day_bounds, model.day_correlation)
    kwh = np.maximum(kwh, floor)
    return Forecast(
        edges, kwh, parts[0], parts[1], np.maximum(total_kwh, floor), int(np.isfinite(clean.load.kw).sum()), notes
    )


def _total(intervals: np.ndarray, correlation: float) -> np.ndarray:
    return summed(intervals, np.zeros(len(intervals), int), 1, correlation)[0]
