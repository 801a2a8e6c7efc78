"""Resampling on a local calendar, where a day can last 23 or 25 hours."""

from bisect import bisect_left
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from itertools import pairwise
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from meterlens_shared.series.arrays import DAY_S, HOUR_S, Intervals

Step = Literal["hour", "day", "month"]

QUARTER_HOUR_S = 900  # every offset in use today is a multiple of it
_LONG_BIN = 8  # intervals
_MAX_STEP_S = {"hour": 2 * HOUR_S, "day": 2 * DAY_S, "month": 32 * DAY_S}


@lru_cache(maxsize=4096)
def _offset_changes(timezone: str, year: int) -> list[tuple[int, int]]:
    """List the offset at the start of a UTC year and after each change in it, as (from, offset) in seconds."""
    zone = ZoneInfo(timezone)

    def offset(seconds: int) -> int:
        local = datetime.fromtimestamp(seconds, zone).replace(tzinfo=UTC)
        return int(local.timestamp()) - seconds

    first, last = (int(datetime(y, 1, 1, tzinfo=UTC).timestamp()) for y in (year, year + 1))
    changes = [(first, offset(first))]
    for day in range(first, last, DAY_S):
        if (after := offset(day + DAY_S)) != changes[-1][1]:
            changes.append((day + bisect_left(range(day, day + DAY_S), True, key=lambda s: offset(s) == after), after))
    return changes


def utc_offsets(times: np.ndarray, timezone: str) -> np.ndarray:
    """Return the seconds to add to each UTC time to get the local clock's reading."""
    if not len(times):
        return np.empty(0, np.int64)
    first, last = (datetime.fromtimestamp(int(t), UTC).year for t in (times.min(), times.max()))
    since, offsets = np.array([c for year in range(first, last + 1) for c in _offset_changes(timezone, year)]).T
    return offsets[np.searchsorted(since, times, "right") - 1]


def local_dates(times: np.ndarray, timezone: str) -> np.ndarray:
    """Return each time's local date, as `datetime64[D]`."""
    return ((times + utc_offsets(times, timezone)) // DAY_S).astype("datetime64[D]")


def step_edges(start_s: int, end_s: int, step: Step, timezone: str) -> np.ndarray:
    """Return the boundaries, in UTC seconds, of the whole local hours, days or months that cover [start, end)."""
    margin = _MAX_STEP_S[step]
    ticks = np.arange((start_s - margin) // QUARTER_HOUR_S, (end_s + margin) // QUARTER_HOUR_S + 1) * QUARTER_HOUR_S
    if step == "hour":
        edges = ticks[(ticks + utc_offsets(ticks, timezone)) % HOUR_S < QUARTER_HOUR_S]
    else:
        dates = local_dates(ticks, timezone)
        # The running maximum keeps a clock that is set back across midnight from opening a day twice.
        period = np.maximum.accumulate(dates if step == "day" else dates.astype("datetime64[M]"))
        edges = ticks[1:][period[1:] != period[:-1]]
    return edges[np.searchsorted(edges, start_s, "right") - 1 : np.searchsorted(edges, end_s) + 1]


@dataclass(frozen=True)
class Binned:
    kwh: np.ndarray  # of the covered part alone; NaN where nothing is covered
    coverage: np.ndarray  # the share of the bin that readings cover, 0 to 1
    quality: np.ndarray  # the worst of the intervals that touch the bin


def resample(intervals: Intervals, edges: np.ndarray) -> Binned:
    """Sum kWh between edges given in UTC seconds. An interval that straddles an edge is shared out by time."""
    size = len(edges) - 1
    binned = Binned(np.full(size, np.nan), np.zeros(size), np.zeros(size, np.uint8))
    if not len(intervals):
        return binned
    first = max(edges.searchsorted(intervals.start[0], "right") - 1, 0)
    end = min(edges.searchsorted(intervals.end[-1]), size)
    if first >= end:
        return binned
    edges = edges[first : end + 1]
    lengths = edges[1:] - edges[:-1]
    bins, pieces = _cut_at(intervals, edges, lengths)
    covered, kwh = _sum_by_bin([pieces.end - pieces.start, pieces.kwh], bins, len(lengths))
    np.copyto(binned.kwh[first:end], kwh, where=covered > 0)
    binned.coverage[first:end] = covered / lengths
    if pieces.quality.any():
        np.maximum.at(binned.quality, first + bins, pieces.quality)
    return binned


def _cut_at(intervals: Intervals, edges: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, Intervals]:
    """Cut intervals into pieces that each lie in one bin, and return the bins and the pieces."""
    size = len(lengths)
    if (lengths == lengths[0]).all():
        first = ((intervals.start - edges[0]) // lengths[0]).astype(int, copy=False)
    else:
        counts = np.diff(np.concatenate([[0], intervals.start.searchsorted(edges), [len(intervals)]]))
        first = np.arange(-1, size + 1).repeat(counts)
    if first[0] >= 0 and first[-1] < size and (intervals.end <= edges[1:][first]).all():
        return first, intervals  # the usual case, and much the quicker
    first = np.maximum(first, 0)
    counts = np.maximum(np.minimum(np.searchsorted(edges, intervals.end), size) - first, 0)
    whole = intervals[np.repeat(np.arange(len(intervals)), counts)]
    bins = np.arange(len(whole)) - np.repeat(np.cumsum(counts) - counts - first, counts)
    start = np.maximum(whole.start, edges[bins])
    end = np.minimum(whole.end, edges[bins + 1])
    return bins, Intervals(start, end, whole.kwh * ((end - start) / (whole.end - whole.start)), whole.quality)


def _sum_by_bin(columns: list[np.ndarray], bins: np.ndarray, size: int) -> list[np.ndarray]:
    """Add each column up by `bins`, which never fall. Counting is quicker for short bins, and slicing for long ones."""
    if len(bins) < _LONG_BIN * size:
        return [np.bincount(bins, values, size) for values in columns]
    firsts = bins.searchsorted(np.arange(size + 1))
    is_used = firsts[1:] > firsts[:-1]
    sums = np.zeros((len(columns), size))
    sums[:, is_used] = [np.add.reduceat(values, firsts[:-1][is_used]) for values in columns]
    return list(sums)


def day_grid(intervals: Intervals, timezone: str, slot_s: int = 1800) -> tuple[np.ndarray, np.ndarray]:
    """Return the local dates, and kWh by date and clock slot (900, 1800 or 3600 s).

    A slot that is skipped or not fully covered is NaN, and one that the clock repeats is the mean of the two.
    """
    slots = DAY_S // slot_s
    if not len(intervals):
        return np.empty(0, "datetime64[D]"), np.empty((0, slots))
    layout = _day_layout(int(intervals.start[0]), int(intervals.end[-1]), timezone, slot_s)
    kwh = _whole_slots(intervals, layout.start_s, slot_s, layout.slots)
    grid = np.full(len(layout.dates) * slots, np.nan)
    filled = 0
    for first, stop, cell in layout.runs:
        run = kwh[first:stop]
        repeated = run[: max(filled - cell, 0)]
        before = grid[cell : cell + len(repeated)]
        repeated[:] = (np.fmin(before, repeated) + np.fmax(before, repeated)) / 2  # the one, where the other is NaN
        filled = cell + len(run)
        grid[cell:filled] = run
    return layout.dates.copy(), grid.reshape(-1, slots)


class _DayLayout(NamedTuple):
    """Where the even slots from `start_s` fall among the cells of dates × clock slots."""

    dates: np.ndarray
    start_s: int
    slots: int
    runs: list[tuple[int, int, int]]  # between changes of the clock: the first slot, the stop, and the first cell


@lru_cache(maxsize=256)  # most of a fleet is read over the same days
def _day_layout(start_s: int, end_s: int, timezone: str, slot_s: int) -> _DayLayout:
    firsts, lasts = (step_edges(time_s, time_s + 1, "day", timezone) for time_s in (start_s, end_s - 1))
    starts = np.arange(firsts[0], lasts[-1] + 1, slot_s)[:-1]
    local = starts + utc_offsets(starts, timezone)
    first_day = local[0] // DAY_S
    cells = (local - first_day * DAY_S) // slot_s
    bounds = [0, *(np.flatnonzero(np.diff(cells) != 1) + 1).tolist(), len(cells)]
    runs = [(first, stop, int(cells[first])) for first, stop in pairwise(bounds)]
    dates = np.arange(first_day, local[-1] // DAY_S + 1).astype("datetime64[D]")
    return _DayLayout(dates, int(starts[0]), len(starts), runs)


def _whole_slots(intervals: Intervals, start_s: int, slot_s: int, slots: int) -> np.ndarray:
    """Sum kWh in even slots from `start_s`, with NaN for those that are not fully covered."""
    index = (intervals.start - start_s) // slot_s
    begins = start_s + index * slot_s
    if index[-1] < slots and (intervals.start == begins).all() and (intervals.end == begins + slot_s).all():
        kwh = np.full(slots, np.nan)
        kwh[index] = intervals.kwh
        return kwh
    binned = resample(intervals, start_s + slot_s * np.arange(slots + 1))
    return np.where(binned.coverage == 1, binned.kwh, np.nan)


def weekday_of(days: np.ndarray) -> np.ndarray:
    """Return the weekday, with 0 for Monday, of days counted from 1 January 1970, which was a Thursday."""
    return (days + 3) % 7
