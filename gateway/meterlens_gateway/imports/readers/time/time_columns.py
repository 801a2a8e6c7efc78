"""Finds the columns of time, by their contents and then by their names."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from meterlens_gateway.imports.readers import words
from meterlens_gateway.imports.readers.refusals import OptionNeeded, listed, quoted
from meterlens_gateway.imports.readers.tables.cells import whole_numbers
from meterlens_gateway.imports.readers.tables.table import Table
from meterlens_gateway.imports.readers.time.conventions import (
    find_counted_days,
    offset_in_header,
    offset_in_titles,
    with_end_convention,
)
from meterlens_gateway.imports.readers.time.parsing import CLOCK, DATE
from meterlens_gateway.imports.readers.time.slots import slot_length
from meterlens_gateway.imports.readers.time.stamps import (
    UNIX_TIME,
    range_sides,
    read_stamps,
    settle_day_first,
    stamp_parts,
)
from meterlens_gateway.imports.readers.time.timing import Period, TimeColumn, Timing
from meterlens_gateway.imports.readers.units import unit_in
from meterlens_gateway.imports.readers.words import fold
from meterlens_shared.schemas.data.imports import ReadOptions
from meterlens_shared.series.arrays import DAY_S, HOUR_S


def _time_like(table: Table, keys: list[str], numbers: bool) -> list[TimeColumn]:
    """Select the columns whose sampled cells are mostly dates or times."""
    found = []
    for key in keys:
        texts = table.sample[key].filter(table.sample[key] != "")
        has = stamp_parts(texts, numbers)
        if len(has) and (has > 0).mean() >= 0.5:
            starts = range_sides(table.sample[key])[0]
            stamps = max((read_stamps(starts, order) for order in (True, False)), key=lambda s: np.count_nonzero(s.has))
            found.append(TimeColumn(key, fold(table.names[key]), stamps, int(np.bincount(has[has > 0]).argmax())))
    return found


def _is_unnamed_unix_time(table: Table, key: str) -> bool:
    return table.names[key].startswith("column ") and table.sample[key].str.contains(UNIX_TIME).all()


def _needs_column(table: Table, cause: str, keys: list[str]) -> OptionNeeded:
    names = table.choices(keys)
    return OptionNeeded(cause, "time_column", f"the column of each value's time, of {listed(names)}", names)


def _variety(column: TimeColumn) -> int:
    return len(np.unique(column.stamps.seconds[column.stamps.has > 0]))


def _likeliest(columns: list[TimeColumn], named: str | None) -> list[TimeColumn]:
    """Narrow down the columns that may hold each value's time. Of several with the same times, the first is kept."""
    variety = {column.key: _variety(column) for column in columns}
    tests: list[Callable[[TimeColumn], object]] = [
        lambda column: column.key == named,
        lambda column: not words.BOOKKEEPING.search(column.name),
        lambda column: column.has_clock,
        lambda column: 2 * variety[column.key] > max(variety[each.key] for each in columns),
        lambda column: column.zoned,
        lambda column: words.START.search(column.name) or column.name == "timestamp",
    ]
    for test in tests:
        columns = [column for column in columns if test(column)] or columns
    return list({column.stamps.seconds.tobytes(): column for column in reversed(columns)}.values())[::-1]


def _start_and_end(
    table: Table, columns: list[TimeColumn], named: str | None
) -> tuple[TimeColumn | None, TimeColumn | None]:
    """Choose the column of starts and the column of ends, asking where several could be either."""
    starts = _likeliest([column for column in columns if not column.is_end], named)
    foreign = _foreign_keys(table, starts[0].key) if len(starts) == 1 else frozenset()
    ends = _likeliest([column for column in columns if column.is_end and column.key not in foreign], named)
    if len(starts) == 2 and not ends:
        # In any language, the end of one row is the start of another.
        early, late = sorted(starts, key=lambda column: float(np.median(column.stamps.seconds[:3])))
        begins = early.stamps.seconds
        follows = np.isin(late.stamps.seconds, [begins, begins - 1]) & (late.stamps.seconds > begins)
        if follows.mean() >= 0.5 and early.name != late.name:
            return early, late
    if len(starts) > 1 or len(ends) > 1:
        raise _needs_column(table, "Several columns hold times.", [column.key for column in (*starts, *ends)])
    return next(iter(starts), None), next(iter(ends), None)


def _foreign_keys(table: Table, time_key: str) -> frozenset[str]:
    """Find the columns of tables that stand beside this one, under the same header but with other times."""
    header = table.header or list(table.names.values())
    name = table.header[int(time_key)] if table.header else table.names[time_key]
    twins = [int(key) for key in table.names if int(key) < len(header) and name and header[int(key)] == name]
    if len(twins) < 2:
        return frozenset()
    lead = twins[0] - int(next(iter(table.names)))  # the columns that each table has before its times
    owners = {key: str(twins[max(bisect_right(twins, int(key) + lead) - 1, 0)]) for key in table.names}
    return frozenset(key for key, twin in owners.items() if not table.sample[twin].equals(table.sample[time_key]))


def _period(table: Table, keys: list[str]) -> Period | None:
    """Find a column that numbers the hours or periods of a day."""
    for key in keys:
        name = fold(table.names[key])
        if not words.PERIOD.search(name) or unit_in(name) or not table.sample[key].str.contains("^[0-9]{1,4}$").any():
            continue
        numbers = np.unique(np.concatenate([np.unique(whole_numbers(frame[key])) for frame in table.batches()]))
        if len(numbers := numbers[numbers >= 0]) < 2:
            continue
        first = int(numbers[0] > 0)
        last = int(numbers[-1])
        if last >= 100 and (numbers % 100 < 60).all() and not (numbers % 5).any():
            return Period(key, 0, None)
        if step_s := HOUR_S if words.HOUR.search(name) and last <= 25 else slot_length(last + 1 - first):
            return Period(key, first, step_s)
    return None


def _zone(table: Table, keys: list[str]) -> str | None:
    """Find a column that gives each row's offset or zone."""
    return next((key for key in keys if words.ZONE.fullmatch(fold(table.names[key]))), None)


def _duration(table: Table, keys: list[str]) -> tuple[str, int] | None:
    """Find a column of interval lengths, with its unit in seconds."""
    matches = ((key, words.DURATION.fullmatch(fold(table.names[key]))) for key in keys)
    return next(((key, 60 if match[1] else 1) for key, match in matches if match), None)


def find_timing(table: Table, keys: list[str], options: ReadOptions, wide: bool) -> Timing:
    """Work out how a table gives each row's time. `keys` are the columns that have no other role yet."""
    named = table.key_of(options.time_column, "time_column") if options.time_column else None
    found = _time_like(table, keys, numbers=False)
    if named and named not in [column.key for column in found]:
        if not (numeric := _time_like(table, [named], numbers=True)):
            raise _needs_column(table, f"Column {quoted(options.time_column)} does not hold times.", keys)
        found += numeric
    elif not any(column.has & DATE for column in found):
        timely = [key for key in keys if words.TIME.search(fold(table.names[key])) and not unit_in(table.names[key])]
        timely += [key for key in keys if _is_unnamed_unix_time(table, key)]
        found += [column for column in _time_like(table, timely, numbers=True) if column.has & DATE]
    start, end = _start_and_end(table, [column for column in found if column.has & DATE], named)
    if start and end and not wide and len(table.sample) > 1:
        if end.has_clock and not start.has_clock and not words.START.search(start.name):
            start = None
        elif 2 * _variety(end) < _variety(start):
            end = None  # of the whole download or bill, and not of each interval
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
        clock = end_clock or clock
        end = None
        end_clock = None
    elif wide or (clock and not end_clock and end and not end.has_clock):
        end = None
    stamp = clock or date
    in_header = offset_in_header([table.names[date.key], table.names[stamp.key]])
    timing = Timing(
        date.key,
        clock and clock.key,
        end and end.key,
        end_clock and end_clock.key,
        period=None if wide or stamp.has_clock else _period(table, [key for key in keys if key != date.key]),
        duration=_duration(table, keys) if stamp.has_clock and not wide else None,
        ranged=bool(range_sides(table.sample[stamp.key])[1].is_not_null().any()),
        day_first=options.day_first,
        timezone=options.timezone,
        offset_s=offset_in_titles(table) if in_header is None else in_header,
        zone=None if in_header is not None or not stamp.has_clock else _zone(table, keys),
        foreign_keys=_foreign_keys(table, date.key),
    )
    if timing.period and timing.period.step_s is None:
        name = fold(table.names[timing.period.key])
        is_end = options.stamp == "end" if options.stamp else bool(words.END.search(name))
        timing = replace(
            timing, is_end=is_end, stamp_is_stated=bool(is_end or options.stamp or words.START.search(name))
        )
    if timing.day_first is None:
        timing = replace(timing, day_first=settle_day_first(_dates(table, timing)))
    if wide or timing.period:
        return timing
    if timing.ranged and not stamp.has & CLOCK:
        end = date._replace(stamps=read_stamps(range_sides(table.sample[date.key])[1], timing.day_first))
        date = stamp = date._replace(stamps=read_stamps(range_sides(table.sample[date.key])[0], timing.day_first))
    timing = with_end_convention(timing, date, stamp, end, options, table.grid.interpretation.format == "xlsx")
    clocks = stamp.stamps.clock
    may_count_hours = timing.is_end and not stamp.zoned and ((clocks >= DAY_S).any() or not (clocks % HOUR_S).any())
    return replace(timing, counted_days=find_counted_days(table, timing)) if may_count_hours else timing


def _dates(table: Table, timing: Timing) -> Iterator[pl.Series]:
    keys = [key for key in (timing.date, timing.end_date) if key]
    yield pl.concat(table.sample[key] for key in keys)
    for frame in table.batches():
        yield pl.concat(frame[key].cast(pl.String) for key in keys)
