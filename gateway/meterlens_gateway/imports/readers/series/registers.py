"""Works out the energy between the readings of a register, which is a running total."""

from typing import NamedTuple

import numpy as np

from meterlens_shared.series.arrays import DAY_S, HOUR_S

MIN_CERTAIN_RISES = 12  # fewer can happen by chance in some meter of a large file
MIN_LOW_START_RISES = 8
HIGH_START_STEPS = 100
MIN_STEADY_RISES = 3  # where every step is a rise, as between a few monthly readings
STEADY_START_STEPS = 10
RISES_PER_GLITCH = 20
MIN_RISES_PER_RESET = 4
MAX_STEPS_AFTER_RESET = 2
MAX_DAYS_IN_COUNTER = 2
MAX_GLITCH_READINGS = 3  # a dip that outlasts these is no misreading, unless it ends in a leap
MAX_DIP_READINGS = 12
MIN_LEAP_KWH = 100
ROLLOVER_RATES = 20  # a rollover implies at most so many times the highest ordinary rate
JUMP_RATES = 1000  # a rise so many times the ordinary one is another meter's total


class Steps(NamedTuple):
    """Between each reading and the next."""

    rise: np.ndarray  # NaN where the meter was exchanged
    rolled_over: np.ndarray


def register_evidence(times: np.ndarray, values: np.ndarray) -> int:
    """Count the rises of values that behave as a register's do; otherwise return 0.

    A register never falls, but for a few glitches or a reset each day. One that starts low needs more rises to show.
    """
    head = values[:200]
    if 4 * np.count_nonzero(head[1:] < head[:-1]) > len(head):
        return 0
    nonzero = values[values != 0]
    steps = np.diff(nonzero)
    rises = steps[steps > 0]
    if not len(rises):
        return 0
    if (
        nonzero[0] > HIGH_START_STEPS * np.median(rises)
        and np.count_nonzero(steps < 0) <= len(rises) // RISES_PER_GLITCH
    ):
        return len(rises)
    steps = np.diff(values)
    if len(steps) >= MIN_STEADY_RISES and (steps > 0).all() and values[0] > STEADY_START_STEPS * np.median(rises):
        return len(rises)
    falls = np.flatnonzero(steps < 0)
    days = (times[-1] - times[0]) // DAY_S + 1
    if len(rises) < max(MIN_LOW_START_RISES, MIN_RISES_PER_RESET * len(falls)) or len(falls) > days:
        return 0
    is_reset = values[falls + 1] <= MAX_STEPS_AFTER_RESET * rises.max()
    recovers = values[np.minimum(falls + 2, len(values) - 1)] >= values[falls]
    return len(rises) if (is_reset | recovers).all() else 0


def daily_resets(times: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Mark the steps at which a counter of each day's energy starts again."""
    steps = np.diff(values)
    if not (steps > 0).any() or not (steps < 0).any():
        return np.zeros(len(steps), bool)
    highest_rise = np.quantile(steps[steps > 0], 0.9, method="higher")
    is_one_day = values[:-1] <= MAX_DAYS_IN_COUNTER * DAY_S * _ordinary_rate(times, values)
    recovers = np.append(values[2:] >= values[:-2], False)
    is_within_day = np.diff(times) < DAY_S - HOUR_S
    return (steps < 0) & is_one_day & is_within_day & ~recovers & (values[1:] <= MAX_STEPS_AFTER_RESET * highest_rise)


def mostly_rises(values: np.ndarray) -> bool:
    steps = np.diff(values[values != 0])
    return int(np.count_nonzero(steps < 0)) <= max(3, len(steps) // 4)


def _ordinary_rate(times: np.ndarray, values: np.ndarray) -> float:
    """Estimate a high but ordinary rise per second. It is infinite where the readings show none."""
    rises = np.diff(values)
    seconds = np.diff(times)
    rates = (rises / np.maximum(seconds, 1))[(rises > 0) & (seconds > 0) & (values[:-1] != 0)]
    return float(np.quantile(rates, 0.9, method="lower")) if len(rates) else np.inf


def glitches(times: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Mark the readings that the register's course passes by: a zero, a dip or a spike."""
    zero = values == 0
    real = np.flatnonzero(~zero)
    bad = np.zeros(len(values), bool)
    if not len(real):
        return bad
    # A zero is real only where the register goes on from it: when new, or on rolling over.
    zeros = np.flatnonzero(zero)
    rate = _ordinary_rate(times[real], values[real])
    following = np.searchsorted(real, zeros)
    after = real[np.minimum(following, len(real) - 1)]
    before = real[np.maximum(following - 1, 0)]
    resumes = (following > 0) & (values[after] >= values[before])
    leaps = values[after] > ROLLOVER_RATES * rate * np.maximum(times[after] - times[zeros], 1) * np.where(
        following > 0, 1, 5
    )
    bad[zeros] = resumes | leaps | (following == len(real))

    rows = np.flatnonzero(~bad)
    kept = values[rows]
    for fall in np.flatnonzero(kept[1:] < kept[:-1]):
        recovers = np.flatnonzero(kept[fall + 1 : fall + 2 + MAX_DIP_READINGS] >= kept[fall])
        back = fall + 1 + recovers[0] if len(recovers) else fall
        leap = kept[back] - kept[back - 1] > ROLLOVER_RATES * rate * max(times[rows[back]] - times[rows[back - 1]], 1)
        if len(recovers) and (recovers[0] <= MAX_GLITCH_READINGS or leap):
            bad[rows[fall + 1 : fall + 1 + recovers[0]]] = True
        elif fall and kept[fall - 1] <= kept[fall + 1] and not bad[rows[fall - 1]]:
            bad[rows[fall]] = True
    return bad


def register_steps(times: np.ndarray, values: np.ndarray, kwh_per_unit: float) -> Steps:
    """Compute the rise between readings that have no glitches.

    Two readings of one time are the old meter's last and the new one's first.
    """
    rise = np.diff(values)
    seconds = np.diff(times)
    rate = _ordinary_rate(times, values)
    full = 10 ** np.floor(np.log10(np.maximum(values[:-1], 1)) + 1)
    wrapped = rise + full
    rolled_over = (rise < 0) & (wrapped <= np.minimum(ROLLOVER_RATES * rate * seconds, full / 10))
    jumps = (rise > JUMP_RATES * rate * seconds) & (rise > 100)
    # Nothing comes before the first reading to show that it is a dip, so a smaller leap from it is not trusted.
    jumps[0] |= len(rise) >= MIN_LOW_START_RISES and rise[0] > max(
        ROLLOVER_RATES * rate * seconds[0], MIN_LEAP_KWH / kwh_per_unit
    )
    rise = np.where(rolled_over, wrapped, np.where((rise < 0) | jumps | (seconds == 0), np.nan, rise))
    # Subtracting large totals leaves noise in the last digits.
    return Steps(rise.round(13 - int(np.log10(full.max()))), rolled_over)
