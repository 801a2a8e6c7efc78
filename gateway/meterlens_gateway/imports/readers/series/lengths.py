"""Works out intervals from times that mark only one of their ends. All figures are in seconds."""

import numpy as np

from meterlens_shared.series.arrays import DAY_S, HOUR_S

# So many equal steps in a row are the meter's rhythm, and no chance pattern of gaps.
MIN_RHYTHM_STEPS = 8
# A day may be 25 hours, a month 31 days against 28, and a clock may drift.
MAX_STRETCH = 1.12
# Bills come when the meter happens to be read.
MAX_PERIOD_STRETCH = 1.5


def usual_step(steps: np.ndarray) -> int:
    """Find the commonest step, and of several as common the shortest."""
    if 2 * np.count_nonzero(steps == steps[0]) > len(steps):
        return int(steps[0])
    values, counts = np.unique(steps, return_counts=True)
    step = int(values[counts.argmax()])
    minutes = round(float(np.median(steps)) / 60) * 60
    return minutes if step % 60 and minutes and abs(step - minutes) < 0.02 * minutes else step


def has_rhythm(steps: np.ndarray, step: int) -> bool:
    """Tell whether a step occurs too often to be a chance pattern of gaps."""
    return int(np.count_nonzero(steps == step)) >= MIN_RHYTHM_STEPS


def interval_lengths(times: np.ndarray, step: int, is_end: bool, fixed: bool = False) -> np.ndarray:
    """Give each time the length of its interval: up to the next time, or one step where a gap follows.

    Unless the step is `fixed`, a meter may change it, as from 30 minutes to 15.
    """
    steps = (times[1:] - times[:-1])[:: -1 if is_end else 1]
    in_force = np.full(len(times), step)
    if (steps == step).all():
        return in_force
    if not fixed and step <= HOUR_S and ((steps != step) & (steps <= HOUR_S)).any():
        firsts = np.flatnonzero(np.diff(steps, prepend=0))
        runs = np.diff(firsts, append=len(steps))
        firsts = firsts[(runs >= MIN_RHYTHM_STEPS) & (steps[firsts] <= HOUR_S)]
        if len(firsts):
            in_force = np.repeat(steps[firsts], np.diff(firsts[1:], prepend=0, append=len(times)))
    reach = np.append(steps, in_force[-1])
    return np.where(reach <= in_force * MAX_STRETCH, reach, in_force)[:: -1 if is_end else 1]


def calendar_lengths(wall: np.ndarray, step: int, is_end: bool) -> np.ndarray:
    """Give lengths by the local clock, for steps of a day or more. A month runs to the same day of the next."""
    room = np.diff(wall, prepend=0) if is_end else np.diff(wall, append=np.iinfo(np.int64).max)
    usual = np.full(len(wall), step)
    if 28 * DAY_S <= step <= 31 * DAY_S:
        months = wall.astype("datetime64[s]").astype("datetime64[M]") - int(is_end)
        usual = ((months + 1).astype("datetime64[s]") - months).astype("timedelta64[s]").astype(np.int64)
    return np.where(room <= step * (MAX_STRETCH if step <= DAY_S else MAX_PERIOD_STRETCH), room, usual)
