"""Spikes, stuck readings and level shifts, which would mislead a forecast. Each repair leaves a note."""

from dataclasses import dataclass

import numpy as np

from meterlens_forecast.ml.features.history import LoadHistory
from meterlens_forecast.ml.features.level_shifts import find_level_shift, is_unprecedented, move_to_new_level
from meterlens_forecast.ml.features.load import Load
from meterlens_forecast.ml.features.workdays import Calendar
from meterlens_shared.series.ranks import quantile

# A load's range leaves out this share of its hours, or days, at each end. A spike lies several ranges outside it.
HOUR_TAIL = 0.01
DAY_TAIL = 0.03
MIN_SPIKE_RANGES = 4.0
MIN_VALUES_FOR_RANGE = 7

SAME_VALUE_TOLERANCE = 1e-9  # relative
# A dead meter's last digit may still flicker: by up to this share of how far its sound days move.
MAX_FLICKER_SHARE = 0.01
MIN_FLICKER_SHARE = 0.006  # of the load, for one that has had few sound days
SOUND_DAY_RANK = 0.9
# Days of nothing at the end are an outage where under this share of the earlier days had nothing.
MAX_USUAL_ZERO_SHARE = 0.05
MIN_STUCK_DAYS = 5  # outlasts any long weekend
MIN_DEAD_DAYS = 14
MIN_MOVING_DAYS = 7  # with fewer, there is nothing else to forecast from

Notes = dict[str, str]  # a stable code, and what it means here


@dataclass(frozen=True)
class CleanedLoad:
    load: Load
    notes: Notes
    dead_kw: float | None = None  # the value that a dead meter is stuck at
    level_shift_kw: float = 0.0  # the level before a shift or a death, less the present one


def clean_load(history: LoadHistory) -> CleanedLoad:
    """Leave out spikes and stuck days, recognise a dead meter, and bring the past to the level after a shift."""
    calendar = history.calendar
    notes = {}
    load, spikes = remove_spikes(history.load)
    if spikes:
        notes["spikes"] = f"{spikes} readings far outside the meter's range were left out."

    ranges_kw = _daily_ranges(load)
    flicker_kw = _flicker_kw(load, ranges_kw)
    stuck = _stuck_days(load, ranges_kw, flicker_kw)
    if stuck.any():
        known = load.known_days
        moving = known[~stuck[known]]
        last_kw = float(load.kw[known[-1]])
        tolerance = flicker_kw + SAME_VALUE_TOLERANCE * abs(last_kw)
        alive = known[~stuck[known] | (np.abs(load.kw[known] - last_kw) > tolerance)]
        dead = known[known > alive[-1]] if len(alive) else known
        if len(dead) >= MIN_DEAD_DAYS or (len(dead) and len(moving) < MIN_MOVING_DAYS):
            notes["dead_meter"] = (
                f"The readings have not moved since {_date(calendar, dead[0])}, so the forecast holds that value. "
                "The meter may be dead, or the premises empty."
            )
            return CleanedLoad(load, notes, last_kw, float(np.median(load.kw[alive])) - last_kw if len(alive) else 0.0)
        if len(moving) >= MIN_MOVING_DAYS:
            stuck[known[-1] :] = stuck[known[-1]]  # the day under way goes with the one before it
            load = load.without(stuck)
            notes["stuck_readings"] = (
                f"{len(known) - len(moving)} days on which the readings never moved were left out."
            )
    if len(zeros := _trailing_zero_days(load)):
        load = load.without(np.arange(len(load.kw)) >= zeros[0])
        notes["recent_zeros"] = (
            f"The readings have been zero since {_date(calendar, zeros[0])}. That was taken for an outage and left out."
        )
    return _handle_level_shift(load, calendar, notes)


def remove_spikes(load: Load) -> tuple[Load, int]:
    """Blank the hours and days that lie far outside the load's range, and count them. It never blanks every day."""
    hours = _is_spike(load.hourly_kw, HOUR_TAIL)
    kw = np.where(hours.any(axis=1), np.nan, load.kw) if hours.any() else load.kw
    days = _is_spike(kw, DAY_TAIL)
    count = int(np.count_nonzero(hours) + np.count_nonzero(days))
    if not count or np.isnan(kw).all():
        return load, 0
    return Load(kw, np.where(hours, np.nan, load.hourly_kw)).without(days), count


def _is_spike(kw: np.ndarray, tail: float) -> np.ndarray:
    ordered = np.sort(kw[np.isfinite(kw)])
    if len(ordered) < MIN_VALUES_FOR_RANGE:
        return np.zeros(kw.shape, bool)
    skipped = max(int(tail * len(ordered)), 1)
    low = ordered[skipped]
    high = ordered[-1 - skipped]
    reach = MIN_SPIKE_RANGES * max(high - low, abs(high), abs(low))
    # A load that is nearly always zero is made of its rare uses.
    return (kw > high + reach) | (kw < low - reach) if reach else np.zeros(kw.shape, bool)


def _daily_ranges(load: Load) -> np.ndarray:
    """Measure each known day's highest hour less its lowest, in kW. It is NaN for a day without hours."""
    by_hour = load.hourly_kw[load.known_days].T.copy()  # long rows are much the quicker
    return np.fmax.reduce(by_hour) - np.fmin.reduce(by_hour)


def _flicker_kw(load: Load, ranges_kw: np.ndarray) -> float:
    """Find the largest movement that counts as none."""
    ranges_kw = ranges_kw[np.isfinite(ranges_kw)]
    if not len(ranges_kw):
        return 0.0
    level_kw = np.abs(load.kw[load.known_days]).mean()
    return float(max(MAX_FLICKER_SHARE * quantile(ranges_kw, SOUND_DAY_RANK), MIN_FLICKER_SHARE * level_kw))


def _stuck_days(load: Load, ranges_kw: np.ndarray, flicker_kw: float) -> np.ndarray:
    """Mark the days in a run on which nothing moves, from hour to hour or from day to day."""
    days = load.known_days
    kw = load.kw[days]
    tolerance = flicker_kw + SAME_VALUE_TOLERANCE * np.abs(kw)
    flat = ~(ranges_kw > tolerance)
    stuck = np.zeros(len(load.kw), bool)
    if np.count_nonzero(flat) < MIN_STUCK_DAYS:
        return stuck
    run = np.cumsum(np.append(True, (np.abs(np.diff(kw)) > tolerance[1:]) | ~flat[1:] | ~flat[:-1]))
    stuck[days] = np.bincount(run)[run] >= MIN_STUCK_DAYS
    return stuck


def _trailing_zero_days(load: Load) -> np.ndarray:
    """List the days of nothing with which a load ends, unless it often has such days."""
    known = load.known_days
    is_zero = load.kw[known] == 0
    zeros = known[np.logical_and.accumulate(is_zero[::-1])[::-1]]
    earlier = is_zero[: len(known) - len(zeros)]
    if not len(zeros) or len(earlier) < MIN_MOVING_DAYS or earlier.mean() >= MAX_USUAL_ZERO_SHARE:
        return known[:0]
    return zeros


def _handle_level_shift(load: Load, calendar: Calendar, notes: Notes) -> CleanedLoad:
    shift = find_level_shift(load, calendar)
    if shift is None:
        return CleanedLoad(load, notes)
    changed_on = f"The load changed level on {_date(calendar, shift.after[0])}"
    if not is_unprecedented(shift, load, calendar):
        note = f"{changed_on}. That may be a season or a term, so the forecast draws on both levels."
        return CleanedLoad(load, notes | {"level_shift": note})
    note = f"{changed_on}. The new level is forecast, and the interval allows for a return to the old."
    shift_kw = float(load.kw[shift.before].mean() - load.kw[shift.after].mean())
    return CleanedLoad(move_to_new_level(shift, load, calendar), notes | {"level_shift": note}, None, shift_kw)


def _date(calendar: Calendar, index: int) -> str:
    return str(calendar.day[index].astype("datetime64[D]"))
