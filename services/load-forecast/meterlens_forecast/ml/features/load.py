"""A load by local day and clock hour."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from meterlens_shared.consumption.series import LocalSeries

# Hours are forecast if enough of the latest known days have at least half of theirs.
RECENT_DAYS = 28
MIN_DAYS_WITH_HOURS = 5
MIN_HOURS_IN_DAY = 12
MIN_EXPORT_HOURS = 10  # a few negative readings are a fault, and not panels


@dataclass(frozen=True)
class Load:
    """Mean power in kW, NaN where it is missing. Power, unlike energy, is the same on a day of 23 or 25 hours."""

    kw: np.ndarray  # by day
    hourly_kw: np.ndarray  # days × 24 clock hours

    @classmethod
    def of(cls, series: LocalSeries, end_s: int) -> "Load":
        """Lay out a series up to `end_s` by day and clock hour."""
        frame = series.frame
        return cls(series.days.kw, frame.on_clock(series.hours.kw)).before(frame.index("day", end_s - 1) + 1)

    @cached_property
    def known_days(self) -> np.ndarray:
        """The indexes of the days whose mean is known."""
        return np.isfinite(self.kw).nonzero()[0]

    @cached_property
    def hours_read(self) -> np.ndarray:
        """How many of each day's hours are known."""
        return np.einsum("dh->d", np.isfinite(self.hourly_kw).view(np.uint8))  # a quarter of the time of `sum`

    @property
    def days_with_hours(self) -> np.ndarray:
        """The indexes of the days that have any known hour."""
        return self.hours_read.nonzero()[0]

    @property
    def days_with_all_hours(self) -> np.ndarray:
        return (self.hours_read == 24).nonzero()[0]

    @cached_property
    def has_recent_hours(self) -> bool:
        """Whether enough of the latest hours were read to forecast hours."""
        hours_read = self.hours_read[self.known_days[-RECENT_DAYS:]]
        return bool(np.count_nonzero(hours_read >= MIN_HOURS_IN_DAY) >= MIN_DAYS_WITH_HOURS)

    @property
    def exports(self) -> bool:
        return bool(np.count_nonzero(self.hourly_kw < 0) >= MIN_EXPORT_HOURS)

    def before(self, day: int, hour: int = 0) -> "Load":
        """Keep what was known at that clock hour of that day. A day that is under way has hours but no mean."""
        if not hour:
            return Load(self.kw[:day], self.hourly_kw[:day])
        kw = self.kw[: day + 1].copy()
        kw[day:] = np.nan
        hourly_kw = self.hourly_kw[: day + 1].copy()
        hourly_kw[day:, hour:] = np.nan
        return Load(kw, hourly_kw)

    def without(self, days: np.ndarray) -> "Load":
        """Blank the days that a mask marks."""
        return Load(np.where(days, np.nan, self.kw), np.where(days[:, None], np.nan, self.hourly_kw))

    def minus(self, hourly_kw: np.ndarray) -> "Load":
        """Subtract days × 24 hours of power, or days × 1, which may run on past the load."""
        hourly_kw = hourly_kw[: len(self.kw)]
        return Load(self.kw - hourly_kw.mean(axis=1), self.hourly_kw - hourly_kw)
