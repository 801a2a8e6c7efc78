"""Joins windows into a burst, and cuts out the events about each rise in load for a classifier."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from meterlens_ebike.ml.features.signatures import (
    BINS,
    MAX_CHARGER_W,
    MIN_CHARGER_W,
    apparent_power,
    interquartile_mean,
    is_distorted,
    project,
    watts,
)
from meterlens_ebike.ml.features.windows import PLATEAU_CYCLES, WindowSummary

# A real supply took 1 s from inrush to load, so the paper's 1 s is too soon. The later times catch slower starts.
MEASURE_AFTER_S = (2.9, 3.8, 5.3, 8.0)
MAX_START_DELAY_S = 3.0  # from an inrush to its load
SOFT_START_TOLERANCE = 0.45  # how far the next stage of a soft start may lie off the shape of the first
_MIN_RISE_SPACING_S = 0.2
_SETTLING_CYCLES = 5  # a change begins to show before it happens
_MAX_INTERRUPTIONS = 4
_MIN_NEW_SHARE = 0.05  # of the step, by which a later measurement must differ to be another event
_MIN_OTHER_LOAD_SHARE = 0.3  # of the step
# Two windows are contiguous if their times, and the two parts of the cycle between them, fit this well.
_MAX_GAP_S = 0.05
_MAX_GAP_CYCLES = 0.004


@dataclass(frozen=True)
class Burst:
    """Signatures of consecutive cycles. A missed window shows as a jump in `times_s`."""

    times_s: np.ndarray
    cycles: np.ndarray
    volts: float


@dataclass(frozen=True)
class Event:
    """One measurement of a rise. Its burst begins early enough to hold an inrush, and ends at the measurement."""

    burst: Burst
    rise: int  # the cycle at which the rise began to show
    before: np.ndarray
    after: np.ndarray
    cut_short: bool  # whether it was measured early, before another change in load

    @property
    def step(self) -> np.ndarray:
        return self.after - self.before


def join_windows(windows: Sequence[WindowSummary], polarity: int = 1) -> Burst:
    """Join windows in order of time, without overlaps. `polarity` is -1 for a reversed current sensor."""
    times = []
    cycles = []
    covered_s = -np.inf
    previous = None
    for window in sorted(windows, key=lambda window: window.start_s):
        head, tail, cut_cycles = window.edges
        count = window.cycle_count
        period_s = window.duration_s / (head + count + tail)
        at_s = np.arange(count) * period_s + (window.start_s + head * period_s)
        if previous and is_contiguous(previous, window):
            covered_s = max(covered_s + 1e-3, at_s[0] - period_s)  # times must keep rising
            times.append(np.array([covered_s]))
            cycles.append(previous.edges.cycles[1:] + cut_cycles[:1])
        first_new = int(at_s.searchsorted(covered_s, "right"))
        times.append(at_s[first_new:])
        cycles.append(window.cycles.repeat(count - first_new, axis=0) if window.is_flat else window.cycles[first_new:])
        covered_s = max(covered_s, at_s[-1])
        previous = window
    return Burst(np.concatenate(times), np.concatenate(cycles, dtype=float) * polarity, windows[-1].volts)


def is_contiguous(earlier: WindowSummary, later: WindowSummary) -> bool:
    gap_cycles = earlier.edges.tail_share + later.edges.head_share - 1
    return abs(later.start_s - earlier.end_s) < _MAX_GAP_S and abs(gap_cycles) < _MAX_GAP_CYCLES


def cut_events(burst: Burst, rises: Iterable[int], changes: Sequence[int], since_s: float) -> Iterator[Event]:
    """Yield each distinct measurement of the rises that have a charger's size.

    `rises` and `changes` are cycles. A measurement keeps clear of the `changes`, which may be other loads'. Those that
    could have been taken before `since_s` are left out.
    """
    times_s = burst.times_s
    latest_s = -np.inf
    for rise in sorted(rises):
        if times_s[rise] - latest_s >= _MIN_RISE_SPACING_S and times_s[-1] >= times_s[rise] + MEASURE_AFTER_S[0]:
            latest_s = times_s[rise]
            yield from _measure_rise(burst, rise, changes, since_s)


def _measure_rise(burst: Burst, rise: int, changes: Sequence[int], since_s: float) -> Iterator[Event]:
    times_s = burst.times_s
    cycles = burst.cycles
    first = min(int(times_s.searchsorted(times_s[rise] - MAX_START_DELAY_S)), max(rise - PLATEAU_CYCLES, 0))
    ends = [int(end) for end in times_s.searchsorted(times_s[rise] + np.array(MEASURE_AFTER_S)) if end < len(times_s)]
    if times_s[ends[-1]] < since_s:
        return
    settled = max((cycle + _SETTLING_CYCLES for cycle in changes if cycle + 2 * _SETTLING_CYCLES <= rise), default=0)
    before = interquartile_mean(cycles[max(settled, rise - PLATEAU_CYCLES) : rise])
    interruptions = [cycle for cycle in changes if rise + PLATEAU_CYCLES <= cycle < ends[0]]
    previous_step = np.zeros(BINS)
    for end in interruptions[:_MAX_INTERRUPTIONS] + ends:
        after = _plateau(cycles, end)
        step = after - before
        cut_short = end < ends[0]
        if not MIN_CHARGER_W <= watts(step) <= MAX_CHARGER_W:
            continue
        if apparent_power(step - previous_step) < _MIN_NEW_SHARE * apparent_power(step):
            continue
        if cut_short and not _is_another_load(_plateau(cycles, end + PLATEAU_CYCLES + _SETTLING_CYCLES) - after, step):
            continue
        previous_step = step
        if times_s[max(end, ends[0])] >= since_s:
            part = Burst(times_s[first:end], cycles[first:end], burst.volts)
            yield Event(part, rise - first, before, after, cut_short)


def _is_another_load(change: np.ndarray, step: np.ndarray) -> bool:
    """Tell another load's change from noise, and from the next stage of a rectifier's soft start."""
    along, across = project(change, step)
    is_soft_start = is_distorted(step) and across < SOFT_START_TOLERANCE * along
    return apparent_power(change) > _MIN_OTHER_LOAD_SHARE * apparent_power(step) and not is_soft_start


def _plateau(cycles: np.ndarray, end: int) -> np.ndarray:
    return interquartile_mean(cycles[:end][-PLATEAU_CYCLES:])
