"""Which columns say when, and what they say."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from meterlens_shared.formats import words
from meterlens_shared.formats.cells import distinct
from meterlens_shared.formats.intake import NO_LENGTH
from meterlens_shared.formats.refusals import OptionNeeded, listed, quoted
from meterlens_shared.formats.slots import slot_length, slot_times
from meterlens_shared.formats.stamps import Stamps, range_sides, read_stamps, settle_day_first, stamp_parts
from meterlens_shared.formats.table import Table
from meterlens_shared.formats.words import fold
from meterlens_shared.formats.written_time import CLOCK, DATE, OFFSET
from meterlens_shared.schemas.imports import ReadOptions
from meterlens_shared.series import DAY_S, HOUR_S

LONGEST_INTERVAL_S = 400 * DAY_S


class Times(NamedTuple):
    time: np.ndarray
    local: np.ndarray
    length: np.ndarray | int
    ok: np.ndarray


class Period(NamedTuple):
    """A column that numbers the hours or periods of a day."""

    key: str
    first: int
    step_s: int


@dataclass(frozen=True)
class Timing:
    """Columns are given by their keys. A date column may hold the time of day too."""

    date: str
    clock: str | None = None
    end_date: str | None = None
    end_clock: str | None = None
    period: Period | None = None
    ranged: bool = False  # one cell has both ends
    is_end: bool = False
    dates_only: bool = False
    end_day_included: bool = False
    midnight_closes_day: bool = False
    day_first: bool | None = None
    timezone: str | None = None
    utc: bool = False  # by the header

    @property
    def keys(self) -> list[str]:
        keys = (self.date, self.clock, self.end_date, self.end_clock, self.period and self.period.key)
        return [key for key in keys if key]

    def read(self, frame: pl.DataFrame) -> Times:
        cells = {key: frame[key] for key in self.keys}
        end = None
        if self.ranged:
            key = self.clock or self.date
            texts, codes = distinct(cells[key])
            cells[key], ends = (side.gather(codes) for side in range_sides(texts))
            end = read_stamps(ends, self.day_first)
        elif self.end_date or self.end_clock:
            end = self._moment(cells, self.end_date, self.end_clock)
        start = self._moment(cells, self.date, self.clock)
        time, ok = start.seconds, start.has & DATE > 0
        local = (start.has & OFFSET == 0) & (not self.utc)
        if self.midnight_closes_day:
            time = time + DAY_S * (start.clock == 0)
        if self.period:
            index = cells[self.period.key].cast(pl.String).str.strip_chars().cast(pl.Float64, strict=False).to_numpy()
            index = np.nan_to_num(index - self.period.first, nan=-1).clip(-1, DAY_S).astype(np.int64)
            time, local, fits = slot_times(
                time, local, index, self.period.step_s, index >= 0, self.timezone, numbered=True
            )
            return Times(time, local, self.period.step_s, ok & fits & (index >= 0))
        if end is None:
            return Times(time, local, NO_LENGTH, ok)
        length = self._length(start, end)
        return Times(time, local, length, ok & (end.has > 0) & (np.abs(length) <= LONGEST_INTERVAL_S))

    def _moment(self, cells: dict[str, pl.Series], *keys: str | None) -> Stamps:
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


class _Found(NamedTuple):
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


def _time_like(table: Table, keys: list[str], numbers: bool) -> list[_Found]:
    found = []
    for key in keys:
        texts = table.sample[key].filter(table.sample[key] != "")
        has = stamp_parts(texts, numbers)
        if len(has) and (has > 0).mean() >= 0.5:
            starts = range_sides(table.sample[key])[0]
            stamps = max((read_stamps(starts, order) for order in (True, False)), key=lambda s: np.count_nonzero(s.has))
            found.append(_Found(key, fold(table.names[key]), stamps, int(np.bincount(has[has > 0]).argmax())))
    return found


def _needs_column(table: Table, cause: str, keys: list[str]) -> OptionNeeded:
    names = [table.names[key] for key in keys]
    return OptionNeeded(cause, "time_column", f"the column of each value's time, of {listed(names)}", names)


def _start_and_end(table: Table, columns: list[_Found], named: str | None) -> tuple[_Found | None, _Found | None]:
    def best(rivals: list[_Found]) -> list[_Found]:
        for preferred in (
            lambda column: column.key == named,
            lambda column: not words.BOOKKEEPING.search(column.name),
            lambda column: column.has_clock,
            lambda column: column.zoned,
            lambda column: words.START.search(column.name) or column.name == "timestamp",
        ):
            rivals = [column for column in rivals if preferred(column)] or rivals
        return rivals

    starts, ends = best([c for c in columns if not c.is_end]), best([c for c in columns if c.is_end])
    if len(starts) == 2 and not ends:
        # In any language, the end of one row is the start of another.
        early, late = sorted(starts, key=lambda column: float(np.median(column.stamps.seconds[:3])))
        follows = np.isin(late.stamps.seconds, early.stamps.seconds) & (late.stamps.seconds != early.stamps.seconds)
        if follows.mean() >= 0.5:
            return early, late
    if len(starts) > 1 or len(ends) > 1:
        raise _needs_column(table, "Several columns hold times.", [column.key for column in (*starts, *ends)])
    return next(iter(starts), None), next(iter(ends), None)


def _period(table: Table, keys: list[str]) -> Period | None:
    for key in keys:
        numbers = table.sample[key].cast(pl.Int64, strict=False).drop_nulls().to_numpy()
        if (
            words.PERIOD.search(fold(table.names[key]))
            and len(set(numbers)) > 1
            and not words.unit_in(table.names[key])
        ):
            first = int(numbers.min() > 0)
            if step_s := slot_length(int(numbers.max()) + 1 - first):
                return Period(key, first, step_s)
    return None


def find_timing(table: Table, keys: list[str], options: ReadOptions, wide: bool) -> Timing:
    """`keys` are the columns that have no other role yet."""
    named = table.named(options.time_column) if options.time_column else None
    if options.time_column and named is None:
        raise _needs_column(table, f"There is no column {quoted(options.time_column)}.", keys)
    found = _time_like(table, keys, numbers=False)
    if named and named not in [column.key for column in found]:
        if not (numeric := _time_like(table, [named], numbers=True)):
            raise _needs_column(table, f"Column {quoted(options.time_column)} does not hold times.", keys)
        found += numeric
    elif not any(column.has & DATE for column in found):
        timely = [
            key for key in keys if words.TIME.search(fold(table.names[key])) and not words.unit_in(table.names[key])
        ]
        found += [column for column in _time_like(table, timely, numbers=True) if column.has & DATE]
    start, end = _start_and_end(table, [column for column in found if column.has & DATE], named)
    if (
        start
        and end
        and (
            end.has_clock
            and not start.has_clock
            and not wide
            and len(table.sample) > 1
            and not words.START.search(start.name)
        )
    ):
        start = None
    if (date := start or end) is None:
        example = quoted(next((cell for key in keys for cell in table.sample[key].head(1) if ":" in cell), ""))
        cause = "No column holds dates in a known form, such as 2025-01-31 23:30" + (
            f" (found {example})." if example != "''" else "."
        )
        raise _needs_column(table, cause, keys)

    clock = end_clock = None
    if not wide and not date.has_clock:
        clock, end_clock = _start_and_end(table, [column for column in found if not column.has & DATE], named)
    if start is None or (clock is None and end_clock):
        clock, end, end_clock = end_clock or clock, None, None
    elif wide or (clock and not end_clock and end and not end.has_clock):
        end = None
    stamp = clock or date
    timing = Timing(
        date.key,
        clock and clock.key,
        end and end.key,
        end_clock and end_clock.key,
        period=None if wide or stamp.has_clock else _period(table, [key for key in keys if key != date.key]),
        ranged=bool(range_sides(table.sample[stamp.key])[1].is_not_null().any()),
        day_first=options.day_first,
        timezone=options.timezone,
        utc=bool(words.UTC.search(f"{date.name} {stamp.name}")),
    )
    if timing.day_first is None:
        timing = replace(timing, day_first=settle_day_first(_dates(table, timing)))
    return (
        timing
        if wide or timing.period
        else _with_habits(timing, date, stamp, end, options, table.grid.reading.format == "xlsx")
    )


def _dates(table: Table, timing: Timing) -> Iterator[pl.Series]:
    keys = [key for key in (timing.date, timing.end_date) if key]
    yield pl.concat(table.sample[key] for key in keys)
    for frame in table.batches():
        yield pl.concat(frame[key].cast(pl.String) for key in keys)


def _with_habits(
    timing: Timing, date: _Found, stamp: _Found, end: _Found | None, options: ReadOptions, is_sheet: bool
) -> Timing:
    """How the file marks the ends of intervals and of days."""
    days, clocks = date.stamps.seconds - date.stamps.clock, stamp.stamps.clock
    dates_only = not stamp.has & CLOCK or (is_sheet and not clocks.any())  # a sheet has no date without a time
    if end and not end.has_clock and not stamp.has_clock:
        meets = np.isin(end.stamps.seconds, days) & (end.stamps.seconds != days)
        return replace(timing, end_day_included=not meets.any() and (dates_only or (end.stamps.seconds == days).any()))
    if end or timing.end_clock or timing.ranged:
        return timing
    is_end = options.stamp == "end" if options.stamp else stamp.is_end or bool((clocks == DAY_S).any())
    # 23:30 and then 00:00 under the same date.
    closes = (
        (days[1:] == days[:-1])
        & (clocks[1:] * clocks[:-1].astype(int) == 0)
        & (clocks[1:] + clocks[:-1] >= 23 * HOUR_S)
    )
    closes_day = (
        bool(closes.any())
        and (is_end or (timing.clock is not None and len(set(clocks)) > 2))
        and not (clocks == DAY_S).any()
    )
    is_end |= closes_day and options.stamp is None
    return replace(timing, is_end=is_end, dates_only=dates_only, midnight_closes_day=bool(closes_day))
