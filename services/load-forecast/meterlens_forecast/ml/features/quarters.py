"""A load by quarter-hours, for peaks and for steps shorter than an hour."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from meterlens_shared.consumption.frame import Frame
from meterlens_shared.consumption.series import LocalSeries, Steps
from meterlens_shared.series.arrays import DAY_S, HOUR_S, Intervals
from meterlens_shared.series.local_time import QUARTER_HOUR_S, resample, utc_offsets

STEPS_S = (QUARTER_HOUR_S, 2 * QUARTER_HOUR_S, HOUR_S)
STEP_WINDOW_S = 7 * DAY_S  # the latest readings, which tell a meter's step


@dataclass(frozen=True)
class Quarters:
    """Each quarter-hour of a frame. A longer reading is spread evenly, so its power is the same in all its quarters."""

    frame: Frame
    step_s: int  # of most of the readings: 15, 30 or 60 minutes
    kw: np.ndarray  # with the gaps filled in as the hours' are, or NaN
    read_kwh: np.ndarray
    coverage: np.ndarray

    @property
    def steps(self) -> Steps:
        return Steps.filled_to(self.kw, self.read_kwh, self.coverage, np.full(len(self.kw), QUARTER_HOUR_S / HOUR_S))

    def on_clock(self) -> np.ndarray:
        """Lay the power out as days × 96. Of a quarter that the clock repeats, the larger is kept."""
        day, slot = clock_slots(self.frame, quarter_edges(self.frame)[:-1], QUARTER_HOUR_S)
        grid = np.full((self.frame.days, DAY_S // QUARTER_HOUR_S), np.nan)
        order = np.argsort(np.nan_to_num(np.abs(self.kw), nan=-1), kind="stable")
        grid[day[order], slot[order]] = self.kw[order]
        return grid


def quarter_edges(frame: Frame) -> np.ndarray:
    return np.arange(frame.edges["day"][0], frame.edges["day"][-1] + 1, QUARTER_HOUR_S)


def clock_slots(frame: Frame, start_s: np.ndarray, step_s: int) -> tuple[np.ndarray, np.ndarray]:
    """Find the day of each time, and its step of the local clock."""
    day = np.searchsorted(frame.edges["day"], start_s, "right") - 1
    return day, (start_s + utc_offsets(start_s, frame.timezone)) % DAY_S // step_s


def sum_quarters(total: LocalSeries, supplies: Iterable[tuple[Intervals, Intervals]]) -> Quarters:
    """Refine a total's hours by how each supply, given as the energy to add and to subtract, moved within them."""
    frame = total.frame
    edges = quarter_edges(frame)
    hour = np.searchsorted(frame.edges["hour"], edges[:-1], "right") - 1
    quarters_in_hour = np.bincount(hour)
    read_kwh, coverage, ripple_kwh = np.zeros((3, len(hour)))
    steps_s: Counter[int] = Counter()
    for added, subtracted in supplies:
        parts = [resample(readings.no_longer_than(HOUR_S), edges) for readings in (added, subtracted)]
        kwh = np.nan_to_num(parts[0].kwh) - np.nan_to_num(parts[1].kwh)
        own_coverage = parts[0 if len(added) else 1].coverage
        is_whole_hour = np.bincount(hour, own_coverage) == quarters_in_hour
        ripple_kwh += (kwh - (np.bincount(hour, kwh) / quarters_in_hour)[hour]) * is_whole_hour[hour]
        read_kwh += kwh
        coverage += own_coverage
        steps_s[_step_s(added if len(added) else subtracted)] += 1
    kw = total.hours.kw[hour] + ripple_kwh * HOUR_S / QUARTER_HOUR_S
    return Quarters(frame, usual_step_s([steps_s[step] for step in STEPS_S]), kw, read_kwh, coverage / steps_s.total())


def usual_step_s(amounts: Iterable[float]) -> int:
    """Find the shortest of `STEPS_S` that over half the readings keep to, from how much is read at each."""
    shares = np.cumsum(list(amounts))
    return STEPS_S[min(int(np.searchsorted(shares, shares[-1] / 2, "right")), len(STEPS_S) - 1)]


def _step_s(readings: Intervals) -> int:
    if not len(readings):
        return HOUR_S
    latest = readings[readings.end > readings.end[-1] - STEP_WINDOW_S]
    length_s = np.median(latest.end - latest.start)
    return next((step for step in STEPS_S if length_s <= step), HOUR_S)
