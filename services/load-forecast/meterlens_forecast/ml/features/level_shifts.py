"""A sudden, lasting change in a load's level: finding it, and moving the earlier days to the new level."""

from typing import NamedTuple

import numpy as np

from meterlens_forecast.ml.features.load import Load
from meterlens_forecast.ml.features.workdays import Calendar
from meterlens_shared.series.ranks import median

SEARCHED_DAYS = 240
MIN_DAYS_EACH_SIDE = 10
LEVEL_DAYS = 28  # the days next to a shift that set a level
FESTIVAL_DAYS = 21  # either side of the lunar new year, when the load moves every year
# A shift's least size: as a share of the higher level, and in mean deviations from the two levels.
MIN_JUMP_SHARE = 0.22
MIN_JUMP_DEVIATIONS = 4.0
# This share of the jump must show within five days of it, and still in the last five.
MIN_SUDDEN_SHARE = 0.7
SUDDEN_DAYS = 5
# An unprecedented shift follows this many days, and is this many times their mean deviation over up to a year.
MIN_STEADY_DAYS = 42
MIN_UNPRECEDENTED_DEVIATIONS = 5.0


class LevelShift(NamedTuple):
    """The indexes of the days just before a shift, and of all the days after it."""

    before: np.ndarray
    after: np.ndarray


def find_level_shift(load: Load, calendar: Calendar) -> LevelShift | None:
    """Find the likeliest change point in the recent days, if it is large, sudden and lasting.

    Days off must have moved too, which sets it apart from a school holiday.
    """
    days = load.known_days
    days = days[~calendar.year_end[days] & (np.abs(calendar.festival_day[days]) > FESTIVAL_DAYS)][-SEARCHED_DAYS:]
    if len(days) <= 2 * MIN_DAYS_EACH_SIDE:
        return None
    kw = load.kw[days]
    off = calendar.off[days].astype(int)
    level = kw - (np.bincount(off, kw, 2) / np.maximum(np.bincount(off, minlength=2), 1))[off]
    splits = np.arange(MIN_DAYS_EACH_SIDE, len(days) - MIN_DAYS_EACH_SIDE + 1)
    split = splits[np.argmax(np.cumsum(level)[splits - 1] ** 2 / (splits * (len(days) - splits)))]
    before = slice(max(split - LEVEL_DAYS, 0), split)
    after = slice(split, None)

    jumps = []
    deviations = []
    for day_type in (0, 1):
        old, new = (kw[side][off[side] == day_type] for side in (before, after))
        if min(len(old), len(new)) < 2:
            return None
        old_kw = median(old)
        new_kw = median(new)
        if abs(new_kw - old_kw) <= MIN_JUMP_SHARE * max(abs(old_kw), abs(new_kw)):
            return None
        jumps.append(new_kw - old_kw)
        deviations += [*np.abs(old - old_kw), *np.abs(new - new_kw)]
    workday_jump, day_off_jump = jumps
    sudden = median(level[split : split + SUDDEN_DAYS]) - median(level[split - SUDDEN_DAYS : split])
    lasting = median(level[-SUDDEN_DAYS:]) - median(level[before])
    is_shift = (
        min(sudden / workday_jump, lasting / workday_jump) > MIN_SUDDEN_SHARE
        and workday_jump * day_off_jump > 0
        and abs(workday_jump) > MIN_JUMP_DEVIATIONS * np.mean(deviations)
    )
    return LevelShift(days[before], days[after]) if is_shift else None


def is_unprecedented(shift: LevelShift, load: Load, calendar: Calendar) -> bool:
    """Tell whether the jump dwarfs all that the meter did in a long time before. In real buildings most others pass."""
    earlier = load.before(shift.after[0]).known_days[-365:]
    old, new = (np.array([median(load.kw[days[calendar.off[days] == off]]) for off in (0, 1)]) for days in shift)
    deviation = np.abs(load.kw[earlier] - old[calendar.off[earlier].astype(int)]).mean()
    return len(earlier) >= MIN_STEADY_DAYS and np.abs(new - old).min() > MIN_UNPRECEDENTED_DEVIATIONS * deviation


def move_to_new_level(shift: LevelShift, load: Load, calendar: Calendar) -> Load:
    """Move the days before a shift by the jump of their day type, and of their hour where that is known."""
    kw = load.kw.copy()
    hourly_kw = load.hourly_kw.copy()
    for off in (False, True):
        old, new = (days[calendar.off[days] == off] for days in (shift.before, shift.after[:LEVEL_DAYS]))
        earlier = np.flatnonzero(calendar.off[: shift.after[0]] == off)
        jump = median(kw[new]) - median(kw[old])
        by_hour = np.ma.masked_invalid(hourly_kw[new]).mean(axis=0) - np.ma.masked_invalid(hourly_kw[old]).mean(axis=0)
        kw[earlier] += jump
        hourly_kw[earlier] += jump + (by_hour - by_hour.mean()).filled(0) if by_hour.count() else jump
    return Load(kw, hourly_kw)
