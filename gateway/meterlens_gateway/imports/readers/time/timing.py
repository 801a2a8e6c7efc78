"""Reads each row's time from the columns that hold it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from meterlens_gateway.imports.readers import words
from meterlens_gateway.imports.readers.series.collector import NO_LENGTH
from meterlens_gateway.imports.readers.tables.cells import distinct, whole_numbers
from meterlens_gateway.imports.readers.time.parsing import CLOCK, DATE, OFFSET, parse_offset
from meterlens_gateway.imports.readers.time.slots import slot_times
from meterlens_gateway.imports.readers.time.stamps import Stamps, range_sides, read_stamps
from meterlens_shared.series.arrays import DAY_S, HOUR_S

MAX_INTERVAL_S = 400 * DAY_S


class Times(NamedTuple):
    time: np.ndarray
    local: np.ndarray
    length: np.ndarray | int
    ok: np.ndarray
    clock: np.ndarray  # the time of day as it is written, in seconds

    def where(self, rows: np.ndarray) -> "Times":
        length = self.length[rows] if isinstance(self.length, np.ndarray) else self.length
        return Times(self.time[rows], self.local[rows], length, self.ok[rows], self.clock[rows])


class Period(NamedTuple):
    """A column that numbers the hours or periods of a day."""

    key: str
    first: int
    step_s: int | None  # None where the numbers are clock times, such as 2330


@dataclass(frozen=True)
class Timing:
    """Columns are given by their keys. A date column may hold the time of day too."""

    date: str
    clock: str | None = None
    end_date: str | None = None
    end_clock: str | None = None
    period: Period | None = None
    duration: tuple[str, int] | None = None  # and its unit in seconds
    ranged: bool = False  # one cell has both ends
    is_end: bool = False
    dates_only: bool = False
    end_day_included: bool = False
    midnight_closes_day: bool = False
    day_first: bool | None = None
    timezone: str | None = None
    offset_s: int | None = None  # of times that have none of their own, by the header or the titles
    zone: str | None = None  # a column of offsets or zones
    short_s: int = 0  # by how much the times fall short of their intervals' ends, as 00:14:59 does
    stamp_is_stated: bool = True  # whether the file or an option says which end of its interval a time marks
    counted_days: tuple[tuple[int, int], ...] = ()
    """Days of a clock change whose times count on from midnight: each midnight by the local clock, and in UTC."""
    foreign_keys: frozenset[str] = frozenset()
    """The columns of a table beside this one, which has times of its own."""

    @property
    def keys(self) -> list[str]:
        keys = (
            self.date,
            self.clock,
            self.end_date,
            self.end_clock,
            self.period and self.period.key,
            self.duration and self.duration[0],
            self.zone,
        )
        return [key for key in keys if key]

    def read(self, frame: pl.DataFrame) -> Times:
        """Read each row's time and, where the row gives it, the length of its interval."""
        start, end = self.stamps(frame)
        time = start.seconds + self.short_s if self.short_s else start.seconds
        ok = start.has & DATE > 0
        local = start.has & OFFSET == 0
        if self.zone:
            texts, codes = distinct(frame[self.zone])
            offsets = np.array([parse_offset(text) for text in texts], float)[codes]
            time = time - np.nan_to_num(offsets * local).astype(np.int64)
            local = local & np.isnan(offsets)
        if self.offset_s is not None:
            time = time - self.offset_s * local
            local = np.zeros_like(local)
        if self.midnight_closes_day:
            time = time + DAY_S * (start.clock == 0)
        within_day = start.clock <= DAY_S
        for midnight, midnight_utc in self.counted_days:
            rows = local & (start.seconds - start.clock == midnight)
            time = np.where(rows, midnight_utc + start.clock, time)
            local = local & ~rows
            within_day |= rows
        times = Times(time, local, NO_LENGTH, ok & within_day, start.clock)
        if self.period:
            return self._in_periods(
                times, whole_numbers(frame[self.period.key]) - self.period.first, self.period.step_s
            )
        if end is not None:
            length = self._length(start, end)
            ok = times.ok & (end.has > 0) & (np.abs(length) <= MAX_INTERVAL_S)
            # 00:00:01 to 00:30:00 begins at midnight.
            return times._replace(time=time - ((start.clock % 60 == 1) & (end.clock % 60 == 0)), length=length, ok=ok)
        if self.duration:
            length = whole_numbers(frame[self.duration[0]]) * self.duration[1]
            return times._replace(time=time - length * self.is_end, length=length, ok=times.ok & (length > 0))
        return times

    def stamps(self, frame: pl.DataFrame) -> tuple[Stamps, Stamps | None]:
        """Parse each row's time as it is written, and its end if the table has ends."""
        cells = {key: frame[key] for key in self.keys}
        end = None
        if self.ranged:
            key = self.clock or self.date
            texts, codes = distinct(cells[key])
            cells[key], ends = (side.gather(codes) for side in range_sides(texts))
            end = read_stamps(ends, self.day_first)
        elif self.end_date or self.end_clock:
            end = self._moment(cells, self.end_date, self.end_clock)
        return self._moment(cells, self.date, self.clock), end

    def _in_periods(self, days: Times, index: np.ndarray, step_s: int | None) -> Times:
        """Move each row from its midnight to its numbered period, or to a clock time such as 2330."""
        ok = days.ok & (index >= 0)
        if step_s is None:
            clock = index // 100 * HOUR_S + index % 100 * 60
            return days._replace(time=days.time + clock, ok=ok & (index <= 2400), clock=clock)
        time, local, fits = slot_times(days.time, days.local, index, step_s, index >= 0, self.timezone, numbered=True)
        return Times(time, local, step_s, ok & fits, days.clock)

    def _moment(self, cells: dict[str, pl.Series], *keys: str | None) -> Stamps:
        """Parse a column of times, or join a column of dates to one of clock times."""
        first, *rest = (read_stamps(cells[key], self.day_first) for key in keys if key)
        for clock in rest:
            sound = (first.has & DATE > 0) & (clock.has & (DATE | CLOCK) == CLOCK)
            return Stamps(first.seconds - first.clock + clock.seconds, clock.clock, (first.has | clock.has) * sound)
        return first

    def _length(self, start: Stamps, end: Stamps) -> np.ndarray:
        by_clock = end.clock - start.clock
        # A step back of up to an hour is the clock changing, and a longer one is the day changing.
        by_clock = by_clock + DAY_S * ((by_clock < -HOUR_S) | ((by_clock == 0) & (start.clock == 0)))
        comparable = (end.has & DATE > 0) & (start.has & OFFSET == end.has & OFFSET)
        length = np.where(comparable, end.seconds - start.seconds + DAY_S * self.end_day_included, by_clock)
        # 00:00 to 00:14, or to 00:14:59, is a quarter of an hour.
        return length + (length % 60 == 59) + 60 * (length % 300 == 240)


class TimeColumn(NamedTuple):
    """A column whose cells are dates or times."""

    key: str
    name: str  # folded
    stamps: Stamps  # of the sample
    has: int  # what most of its cells have

    @property
    def has_clock(self) -> bool:
        return bool(self.stamps.clock.any())

    @property
    def is_end(self) -> bool:
        return bool(words.END.search(self.name)) and not words.START.search(self.name)

    @property
    def zoned(self) -> bool:
        return bool(self.has & OFFSET or words.UTC.search(self.name))
