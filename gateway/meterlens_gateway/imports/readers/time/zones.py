"""Converts local times to UTC, across clock changes."""

import numpy as np

from meterlens_gateway.imports.readers.refusals import OptionNeeded
from meterlens_shared.series.arrays import DAY_S
from meterlens_shared.series.local_time import utc_offsets


def require_zone(timezone: str | None) -> str:
    if timezone is None:
        cause = "The file's times have no offset, and nothing says which time zone they are in."
        raise OptionNeeded(cause, "timezone", "an IANA name such as Europe/London, or UTC")
    return timezone


def instants(wall: np.ndarray, timezone: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Find the first and last instant at which the clock shows each local time, and whether it ever does.

    For a time that the clock skips, both are by the offset before the change.
    """
    before = utc_offsets(wall - DAY_S, timezone)
    after = utc_offsets(wall + DAY_S, timezone)
    first = wall - before
    last = wall - after
    exists = np.ones(len(wall), bool)
    if len(near := np.flatnonzero(before != after)):
        by_old = first[near]
        by_new = last[near]
        old_holds = utc_offsets(by_old, timezone) == before[near]
        new_holds = utc_offsets(by_new, timezone) == after[near]
        first[near] = np.where(new_holds & ~old_holds, by_new, by_old)
        last[near] = np.where(new_holds, by_new, by_old)
        exists[near] = old_holds | new_holds
    return first, last, exists


def _second_pass(wall: np.ndarray) -> np.ndarray:
    """Mark which times in one night's repeated hour belong to its second pass."""
    order = np.argsort(wall, kind="stable")
    _, first, counts = np.unique(wall[order], return_index=True, return_counts=True)
    occurrence = np.empty(len(wall), int)
    total = np.empty(len(wall), int)
    occurrence[order] = np.arange(len(wall)) - np.repeat(first, counts)
    total[order] = np.repeat(counts, counts)
    steps_back = np.cumsum(np.diff(wall, prepend=wall[0]) < 0)
    if steps_back[-1]:
        return steps_back % 2 == 1
    # The clock never goes back: the rows were sorted by it, or there is one reading an hour.
    return (total > 1) & (occurrence % 2 == 1)


def to_utc(wall: np.ndarray, timezone: str) -> tuple[np.ndarray, np.ndarray]:
    """Convert one series' local times, in the file's order or newest first, and mark which of them exist."""
    utc, last, exists = instants(wall, timezone)
    repeated = np.flatnonzero(utc != last)
    if len(repeated) and np.sign(np.diff(wall)).sum() < 0:
        repeated = repeated[::-1]
    nights = (wall[repeated] + DAY_S // 2) // DAY_S
    for night in np.unique(nights):
        rows = repeated[nights == night]
        second = rows[_second_pass(wall[rows])]
        if not len(second) and wall.min() == wall[rows].min() and wall.max() > wall[rows].max():
            second = rows  # the series begins in the repeated hour and runs straight on out of it
        utc[second] = last[second]
    return utc, exists


def ends_to_utc(wall: np.ndarray, values: np.ndarray, timezone: str) -> tuple[np.ndarray, np.ndarray]:
    """Convert the local ends of intervals, as `to_utc` does for starts.

    Some files write the end of the last interval before a change by the old clock, and some by the new. The way that
    loses the least is taken.
    """
    by_new = to_utc(wall, timezone)
    just_before, exists = to_utc(wall - 1, timezone)
    by_old = just_before + 1, exists
    if all(np.array_equal(new, old) for new, old in zip(by_new, by_old, strict=True)):
        return by_new

    def loss(reading: tuple[np.ndarray, np.ndarray]) -> tuple[int, float]:
        utc, exists = reading
        return -len(np.unique(utc[exists])), np.nansum(np.abs(values[~exists]))

    return min(by_new, by_old, key=loss)


def end_after(start: np.ndarray, wall_end: np.ndarray, timezone: str) -> np.ndarray:
    """Find the first instant after each start at which the clock shows the end, by the old offset or the new."""
    candidates = np.array([*instants(wall_end, timezone)[:2], instants(wall_end - 1, timezone)[0] + 1])
    later = np.where(candidates > start, candidates, np.iinfo(np.int64).max).min(axis=0)
    return np.where((candidates > start).any(axis=0), later, start)
