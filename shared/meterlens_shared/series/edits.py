"""How a write changes a series. A sample counts as an interval of one second, so one rule serves every kind."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from meterlens_shared.series.arrays import Intervals, Quality, Samples

# Months, and days on which the clock changes, differ in length by less than this, and count as equally fine.
MIN_COARSER_RATIO = 1.5

SeriesKind = Literal["readings", "power", "weather", "irradiance"]

_NONE = Intervals.empty()


class SeriesKey(NamedTuple):
    kind: SeriesKind
    owner_id: str  # the meter or the site
    name: str  # the channel, the appliance, or the time of issue in seconds


class Period(NamedTuple):
    """A time whose data is to go: all that overlaps it or, with `by_start`, what starts in it, as lists select."""

    since_s: int
    until_s: int
    by_start: bool = False

    def selects(self, intervals: Intervals) -> np.ndarray:
        is_late_enough = intervals.start >= self.since_s if self.by_start else intervals.end > self.since_s
        return is_late_enough & (intervals.start < self.until_s)


@dataclass(frozen=True)
class Edit:
    """A change to a part of a series. `after` is all that the part then holds."""

    after: Intervals
    added: Intervals
    removed: Intervals = _NONE
    unchanged: Intervals = _NONE  # given, and stored already
    withheld: Intervals = _NONE  # given, and not stored, since finer readings stand there

    @property
    def changes_anything(self) -> bool:
        return bool(len(self.added) or len(self.removed))


def overlapping(these: Intervals, those: Intervals) -> np.ndarray:
    """Mark each of `these` that overlaps any of `those`."""
    return np.searchsorted(those.end, these.start, "right") < np.searchsorted(those.start, these.end)


def in_order(parts: list[Intervals]) -> Intervals:
    """Join intervals that do not overlap, in order of time."""
    joined = Intervals.joined(parts)
    return joined[np.argsort(joined.start, kind="stable")]


def merge(old: Intervals, new: Intervals, replace_finer: bool = False) -> Edit:
    """Lay new intervals over old ones. One that would replace plausible finer ones is withheld, unless allowed to."""
    if not len(old):
        return Edit(after=new, added=new)
    is_unchanged = _among(new, old)
    differing = new[~is_unchanged]
    is_withheld = np.zeros(len(differing), bool) if replace_finer else _covers_finer(differing, old)
    added = differing[~is_withheld]
    is_removed = overlapping(old, added)
    return Edit(in_order([old[~is_removed], added]), added, old[is_removed], new[is_unchanged], differing[is_withheld])


def difference(before: Intervals, after: Intervals) -> Edit:
    """Find the edit that turns one state of a series into another."""
    return Edit(after, added=after[~_among(after, before)], removed=before[~_among(before, after)])


def as_intervals(samples: Samples) -> Intervals:
    return Intervals(samples.time, samples.time + 1, samples.value, np.zeros(len(samples), np.uint8))


def _among(these: Intervals, those: Intervals) -> np.ndarray:
    """Mark each of `these` that `those` have too, with the same times, value and quality."""
    if not len(those):
        return np.zeros(len(these), bool)
    twin = those[np.minimum(np.searchsorted(those.start, these.start), len(those) - 1)]
    same_time = (twin.start == these.start) & (twin.end == these.end)
    return same_time & (twin.kwh == these.kwh) & (twin.quality == these.quality)


def _covers_finer(new: Intervals, old: Intervals) -> np.ndarray:
    """Mark each new interval that overlaps a plausible old one of a finer step."""
    firsts = np.searchsorted(old.end, new.start, "right")
    ends = np.searchsorted(old.start, new.end)
    lengths = np.append(np.where(old.quality == Quality.IMPLAUSIBLE, np.inf, old.end - old.start), np.inf)
    shortest = np.minimum.reduceat(lengths, np.column_stack([firsts, ends]).ravel())[::2]
    return (firsts < ends) & (shortest * MIN_COARSER_RATIO <= new.end - new.start)
