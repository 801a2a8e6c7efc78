"""The stretches of time that a series' readings cover without a gap."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from meterlens_shared.series.arrays import DAY_S, HOUR_S, Intervals

# Limits on a reading's length. They are stored, so changing one needs a migration.
HOURLY_S = HOUR_S
DAILY_S = 25 * HOUR_S  # the day on which clocks go back
ANY_STEP_S = 2**40
_STEP_LIMITS_S = np.array([HOURLY_S, DAILY_S, ANY_STEP_S])

# Readings at either end are stray if they cover little time, in itself and beside the rest, and lie far from it.
MAX_STRAY_S = DAILY_S
MAX_STRAY_SHARE = 0.25
MIN_STRAY_GAP_S = 3 * DAY_S
MIN_STRAY_GAP_RATIO = 30


class Stretch(NamedTuple):
    start_s: int
    end_s: int
    max_step_s: int  # the lowest of the limits that its readings keep to


def stretches_of(readings: Intervals) -> list[Stretch]:
    """Find the stretches that the plausible readings cover."""
    readings = readings.plausible()
    if not len(readings):
        return []
    limits = _STEP_LIMITS_S[np.searchsorted(_STEP_LIMITS_S, readings.end - readings.start)]
    is_break = (readings.start[1:] != readings.end[:-1]) | (limits[1:] != limits[:-1])
    firsts = np.flatnonzero(np.concatenate([[True], is_break]))
    lasts = np.concatenate([firsts[1:], [len(readings)]]) - 1
    return list(map(Stretch, readings.start[firsts].tolist(), readings.end[lasts].tolist(), limits[firsts].tolist()))


def join(stretches: Iterable[Stretch]) -> list[Stretch]:
    """Sort stretches, and make one of neighbours that touch or overlap and have the same step limit."""
    joined: list[Stretch] = []
    for stretch in sorted(stretches):
        last = joined[-1] if joined else None
        if last and stretch.start_s <= last.end_s and stretch.max_step_s == last.max_step_s:
            joined[-1] = last._replace(end_s=max(last.end_s, stretch.end_s))
        else:
            joined.append(stretch)
    return joined


def cut(stretches: Iterable[Stretch], since_s: int, until_s: int) -> list[Stretch]:
    """Keep the parts that lie in [since, until)."""
    kept = []
    for stretch in stretches:
        start_s, end_s, max_step_s = stretch
        if since_s <= start_s < end_s <= until_s:
            kept.append(stretch)
        elif max(start_s, since_s) < min(end_s, until_s):
            kept.append(Stretch(max(start_s, since_s), min(end_s, until_s), max_step_s))
    return kept


def subtract(stretches: Sequence[Stretch], holes: Sequence[Stretch]) -> list[Stretch]:
    """Take the time of `holes` out of `stretches`. Both are in order, and each hole lies within one stretch."""
    kept = []
    waiting = list(reversed(holes))
    for start_s, end_s, max_step_s in stretches:
        while waiting and waiting[-1].start_s < end_s:
            hole = waiting.pop()
            kept.append(Stretch(start_s, hole.start_s, max_step_s))
            start_s = hole.end_s
        kept.append(Stretch(start_s, end_s, max_step_s))
    return [stretch for stretch in kept if stretch.start_s < stretch.end_s]


def bounds_without_strays(stretches: Iterable[Stretch]) -> tuple[int, int] | None:
    """Find where readings begin and end, leaving out a few that lie far before or after the rest."""
    covered = join(Stretch(start_s, end_s, ANY_STEP_S) for start_s, end_s, _ in stretches)
    if not covered:
        return None
    total_s = sum(end_s - start_s for start_s, end_s, _ in covered)
    return covered[_count_strays(covered, total_s)].start_s, covered[-1 - _count_strays(covered[::-1], total_s)].end_s


def _count_strays(inward: Sequence[Stretch], total_s: int) -> int:
    """Count the stray stretches at one end, from which `inward` runs."""
    count = 0
    read_s = 0
    for number, (outer, inner) in enumerate(pairwise(inward), 1):
        read_s += outer.end_s - outer.start_s
        if read_s > min(MAX_STRAY_S, MAX_STRAY_SHARE * (total_s - read_s)):
            break
        gap_s = max(inner.start_s - outer.end_s, outer.start_s - inner.end_s)
        if gap_s > max(MIN_STRAY_GAP_S, MIN_STRAY_GAP_RATIO * read_s):
            count = number
    return count
