"""Energy on the local calendar, of one supply or of many together. What was read stays apart from what is estimated."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from meterlens_shared.clock import BEGINNING_S
from meterlens_shared.consumption.frame import Frame
from meterlens_shared.series.arrays import HOUR_S, Intervals
from meterlens_shared.series.local_time import Step, day_grid, resample
from meterlens_shared.series.stretches import DAILY_S, HOURLY_S

# The least that must be read for the rest to be estimated: of an hour, of a day, and of a total's supplies.
MIN_HOUR_COVERAGE = 0.5
MIN_DAY_COVERAGE = 0.75
MIN_SUPPLY_SHARE = 0.5
# Export is left out of a balance when it is missing on more than this share of the latest days.
MAX_MISSING_EXPORT_SHARE = 0.75
EXPORT_CHECK_DAYS = 28


@dataclass(frozen=True)
class Steps:
    """Energy in each hour, or each day, of a frame."""

    read_kwh: np.ndarray  # sums of readings, and nothing else
    estimated_kwh: np.ndarray  # what the gaps probably held; NaN where too little was read to say
    coverage: np.ndarray  # the share that was read, 0 to 1
    hours: np.ndarray  # each step's length

    @classmethod
    def filled_to(cls, kw: np.ndarray, read_kwh: np.ndarray, coverage: np.ndarray, hours: np.ndarray) -> Self:
        """Make steps whose gaps bring their mean power to `kw`."""
        estimated_kwh = kw * hours - read_kwh
        estimated_kwh[(coverage == 1) & np.isfinite(kw)] = 0
        return cls(read_kwh, estimated_kwh, coverage, hours)

    @cached_property
    def kw(self) -> np.ndarray:
        """Mean power with the gaps filled in, or NaN. It is a model's input, and is never shown as a reading."""
        return (self.read_kwh + self.estimated_kwh) / self.hours

    def subtracted_from(self, other: Self) -> Self:
        """Subtract this energy from what another has read, whose own gaps count as nothing."""
        return replace(self, read_kwh=other.read_kwh - self.read_kwh, estimated_kwh=-self.estimated_kwh)

    def minus(self, other: Self, where: np.ndarray) -> Self:
        """Subtract another's energy in the steps that `where` marks."""
        return replace(
            self,
            read_kwh=self.read_kwh - other.read_kwh,
            estimated_kwh=self.estimated_kwh - np.where(where, other.estimated_kwh, 0),
            coverage=np.where(where, np.minimum(self.coverage, other.coverage), self.coverage),
        )


@dataclass(frozen=True)
class LocalSeries:
    """A supply's or a total's energy by local hour and day."""

    frame: Frame
    hours: Steps
    days: Steps
    export_left_out: bool = False

    @cached_property
    def end_s(self) -> int | None:
        """The end of the last hour or day that is known."""
        end_s = max(self._end_of("hour", self.hours), self._end_of("day", self.days))
        return None if end_s == BEGINNING_S else end_s

    def _end_of(self, step: Step, steps: Steps) -> int:
        last = np.isfinite(steps.kw).tobytes().rfind(1)
        return int(self.frame.edges[step][last + 1]) if last >= 0 else BEGINNING_S


def local_series(readings: Intervals, frame: Frame) -> LocalSeries:
    """Sum readings by local hour and day, and estimate small gaps.

    Readings longer than an hour give days alone, and those longer than a day give nothing.
    """
    short = readings.no_longer_than(HOURLY_S)
    hours = _at_own_rate(*_sums(short, frame, "hour"), frame.hours_in("hour"), MIN_HOUR_COVERAGE)
    is_all_short = len(short) == len(readings)
    by_day = _day_sums(hours, frame) if is_all_short else _sums(readings.no_longer_than(DAILY_S), frame, "day")
    days = _at_own_rate(*by_day, frame.hours_in("day"), MIN_DAY_COVERAGE)
    day_kw = days.kw
    if (has_gap := (days.coverage < 1) & np.isfinite(day_kw)).any():
        filled_kw = np.maximum(_by_usual_hours(hours.kw, has_gap, frame), np.minimum(day_kw, 0))
        day_kw = np.where(np.isfinite(filled_kw), filled_kw, day_kw)
    if len(readings) and 0 <= (last := frame.index("day", readings.end[-1])) < frame.days:
        day_kw[last] = np.nan  # still under way
    return LocalSeries(frame, hours, Steps.filled_to(day_kw, days.read_kwh, days.coverage, days.hours))


def net_series(imported: Intervals, exported: Intervals, frame: Frame) -> LocalSeries:
    """Make the series of import less export.

    Before the first export reading there was nothing to export; after it, a gap is a gap. Where export has stopped
    arriving, or is mostly gaps, no balance can be struck and import stands alone. A supply with whole days of export
    and none of import is taken to be a generator.
    """
    if not len(exported):
        return local_series(imported, frame)
    given = local_series(exported, frame)
    taken = local_series(imported, frame)
    latest = np.flatnonzero(np.isfinite(taken.days.kw))[-EXPORT_CHECK_DAYS:]
    if not len(imported) or (not len(latest) and np.isfinite(given.days.kw).any()):
        return LocalSeries(frame, given.hours.subtracted_from(taken.hours), given.days.subtracted_from(taken.days))
    hours_begun = np.logical_or.accumulate(given.hours.coverage > 0)
    days_begun = np.logical_or.accumulate(given.days.coverage > 0)
    if len(latest) and (days_begun[latest] & np.isnan(given.days.kw[latest])).mean() > MAX_MISSING_EXPORT_SHARE:
        return replace(taken, export_left_out=True)
    hours = taken.hours.minus(given.hours, hours_begun)
    if days_begun.any() and not hours_begun.any():  # export is read by the day, so no hour's balance is known
        hours = replace(hours, estimated_kwh=hours.estimated_kwh * np.nan)
    return LocalSeries(frame, hours, taken.days.minus(given.days, days_begun))


def total_series(supplies: Iterable[LocalSeries], frame: Frame, min_days: int = 0) -> LocalSeries:
    """Add supplies up, in memory that does not grow with their number. Each must have at least one known day.

    A step is known where half the supplies are, or fewer if that is what it takes to know `min_days` days. The others
    are estimated from their own patterns, even before their first reading and after their last.
    """
    hour_sums = np.zeros((4, len(frame.hour_day)))
    day_sums = np.zeros((4, frame.days))
    count = 0
    export_left_out = False
    for supply in supplies:
        hour_kw, day_kw = without_gaps(supply)
        hour_sums += hour_kw, np.isfinite(supply.hours.kw), supply.hours.read_kwh, supply.hours.coverage
        day_sums += day_kw, np.isfinite(supply.days.kw), supply.days.read_kwh, supply.days.coverage
        export_left_out |= supply.export_left_out
        count += 1

    min_known = MIN_SUPPLY_SHARE * max(count, 1)
    if min_days:
        min_known = min(min_known, max(np.sort(day_sums[1])[-min_days], 1))

    def steps(sums: np.ndarray, hours: np.ndarray) -> Steps:
        kw, known, read_kwh, coverage = sums
        return Steps.filled_to(np.where(known >= min_known, kw, np.nan), read_kwh, coverage / max(count, 1), hours)

    hours = steps(hour_sums, frame.hours_in("hour"))
    return LocalSeries(frame, hours, steps(day_sums, frame.hours_in("day")), export_left_out)


def half_hour_grid(supplies: Sequence[tuple[Intervals, str]]) -> tuple[np.ndarray, int]:
    """Add up supplies, each given as readings and a zone, as days × 48 half-hours in kWh, with the first day's number.

    Nothing is estimated. A gap in one supply is a gap in the sum, but only over that supply's own days. Negative
    readings count as gaps.
    """
    grids = [day_grid(readings, timezone) for readings, timezone in supplies if len(readings)]
    firsts = [int(dates[0].astype(int)) for dates, _ in grids]
    for _, kwh in grids:
        kwh[kwh < 0] = np.nan
    if len(grids) == 1:
        return grids[0][1], firsts[0]
    first_day = min(firsts, default=0)
    days = max((first + len(kwh) - first_day for first, (_, kwh) in zip(firsts, grids, strict=True)), default=0)
    total = np.zeros((days, 48))
    is_metered = np.zeros(days, bool)
    for first, (_, kwh) in zip(firsts, grids, strict=True):
        own = slice(first - first_day, first - first_day + len(kwh))
        total[own] += kwh
        is_metered[own] = True
    total[~is_metered] = np.nan
    return total, first_day


def _by_usual_hours(hour_kw: np.ndarray, is_wanted: np.ndarray, frame: Frame) -> np.ndarray:
    """Estimate the mean power of the wanted days from the hours that they have. Other days get NaN.

    A gap at night and a gap at noon are not worth the same: each takes its clock hour's usual level.
    """
    hours = is_wanted.take(frame.hour_day).nonzero()[0]
    day = frame.hour_day[hours]
    usual_kw = _means(hour_kw, frame.hour_clock, 24)[frame.hour_clock[hours]]
    return _means(hour_kw[hours] - usual_kw, day, frame.days) + _means(usual_kw, day, frame.days)


def _sums(readings: Intervals, frame: Frame, step: Step) -> tuple[np.ndarray, np.ndarray]:
    """Give each step's kWh that were read, and its coverage."""
    binned = resample(readings, frame.edges[step])
    return np.where(binned.coverage > 0, binned.kwh, 0), binned.coverage


def _day_sums(hours: Steps, frame: Frame) -> tuple[np.ndarray, np.ndarray]:
    """Give the days' `_sums` from their hours, in a fraction of the time."""
    read_s = np.rint(np.add.reduceat(hours.coverage * hours.hours, frame.first_hours) * HOUR_S)
    return np.add.reduceat(hours.read_kwh, frame.first_hours), read_s / np.diff(frame.edges["day"])


def _at_own_rate(read_kwh: np.ndarray, coverage: np.ndarray, hours: np.ndarray, min_coverage: float) -> Steps:
    """Make steps whose gaps are filled at the rate of the part that was read, where that part is large enough."""
    estimated_kwh = np.where(coverage == 1, 0, np.nan)
    partial = ((coverage >= min_coverage) & (coverage < 1)).nonzero()
    estimated_kwh[partial] = read_kwh[partial] * (1 / coverage[partial] - 1)
    return Steps(read_kwh, estimated_kwh, coverage, hours)


def _means(values: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    """Average each group's finite values, giving NaN for a group with none."""
    known = np.isfinite(values)
    groups = groups[known]
    members = np.bincount(groups, minlength=count)
    return np.bincount(groups, values[known], count) / np.where(members > 0, members, np.nan)


def without_gaps(supply: LocalSeries) -> tuple[np.ndarray, np.ndarray]:
    """Fill every gap in the hours' and days' power with the weekly pattern, at the level of the nearest weeks."""
    frame = supply.frame
    known_kw = supply.days.kw
    day = np.arange(frame.days)
    by_weekday = np.nan_to_num(_means(known_kw, day % 7, 7), nan=np.nanmean(known_kw))[day % 7]
    levels = _means(known_kw - by_weekday, day // 14, frame.days // 14 + 1)
    fortnights = np.flatnonzero(np.isfinite(levels))
    guess = np.clip(by_weekday + np.interp(day, fortnights * 14 + 7, levels[fortnights]), np.nanmin(known_kw), None)
    day_kw = np.where(np.isfinite(known_kw), known_kw, guess)

    slot = frame.hour_day % 7 * 24 + frame.hour_clock
    shape = np.nan_to_num(_means(supply.hours.kw - known_kw[frame.hour_day], slot, 168))[slot]
    return np.where(np.isfinite(supply.hours.kw), supply.hours.kw, day_kw[frame.hour_day] + shape), day_kw
