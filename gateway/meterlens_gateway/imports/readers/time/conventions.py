"""Works out how a table marks the ends of its intervals and days, and asks where it only hints at it."""

import re
from collections import defaultdict
from dataclasses import replace
from itertools import pairwise

import numpy as np

from meterlens_gateway.imports.readers import words
from meterlens_gateway.imports.readers.formats.open_meteo import OFFSET_FIELD
from meterlens_gateway.imports.readers.refusals import needs_stamp
from meterlens_gateway.imports.readers.tables.table import Table
from meterlens_gateway.imports.readers.time.parsing import CLOCK, DATE, parse_offset
from meterlens_gateway.imports.readers.time.timing import TimeColumn, Times, Timing
from meterlens_gateway.imports.readers.time.zones import instants
from meterlens_gateway.imports.readers.words import fold
from meterlens_shared.schemas.data.imports import ReadOptions
from meterlens_shared.series.arrays import DAY_S, HOUR_S

_ZONE_IN_TITLE = re.compile(r"(?i)(?:time ?zone|zeitzone|(?:all )?times (?:are )?in)[: ]+((?:utc|gmt)[-+:\d ]*)\.?")


def with_end_convention(
    timing: Timing, date: TimeColumn, stamp: TimeColumn, end: TimeColumn | None, options: ReadOptions, is_sheet: bool
) -> Timing:
    """Work out how the file marks the ends of intervals and of days."""
    days = date.stamps.seconds - date.stamps.clock
    clocks = stamp.stamps.clock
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
    is_stated = bool(is_end or options.stamp or words.START.search(stamp.name))
    # An end may be written as the interval's last second or minute.
    timed = clocks[stamp.stamps.has > 0]
    short_s = 1 if (timed % 60 == 59).all() else 60 if len(timed) > 1 and (timed % 300 == 240).all() else 0
    return replace(
        timing,
        short_s=short_s * is_end,
        is_end=is_end,
        stamp_is_stated=is_stated,
        dates_only=dates_only,
        midnight_closes_day=bool(closes_day),
    )


def find_counted_days(table: Table, timing: Timing) -> tuple[tuple[int, int], ...]:
    """Find the days of a clock change whose ends of intervals count on from midnight, to 23:00 or to 25:00."""
    if timing.timezone is None or timing.offset_s is not None:
        return ()
    clocks: dict[tuple[int, int, int], set[int]] = defaultdict(set)
    for frame in table.batches():
        stamps = timing.stamps(frame)[0]
        stamps = stamps[stamps.has & DATE > 0]
        days = np.unique(stamps.seconds - stamps.clock)
        begins, ends = (instants(days + shift, timing.timezone)[0] for shift in (0, DAY_S))
        for at in np.flatnonzero(ends - begins != DAY_S):
            own = stamps.clock[stamps.seconds - stamps.clock == days[at]]
            clocks[int(days[at]), int(begins[at]), int(ends[at] - begins[at])].update(np.unique(own).tolist())
    return tuple(
        (midnight, midnight_utc)
        for (midnight, midnight_utc, day_s), seen in clocks.items()
        if max(seen) == day_s and (day_s > DAY_S or len(seen) * min(seen) == day_s)
    )


def offset_in_titles(table: Table) -> int | None:
    """Find an offset from UTC that the rows above the table state, as those of Open-Meteo's CSV do."""
    for names, cells in pairwise(table.above):
        if OFFSET_FIELD in names and re.fullmatch(r"-?[0-9]{1,5}", cell := cells[names.index(OFFSET_FIELD)]):
            return int(cell)
    stated = (_ZONE_IN_TITLE.fullmatch(" ".join(filter(None, row))) for row in table.above)
    return next((parse_offset(match[1]) for match in stated if match), None)


def offset_in_header(names: list[str]) -> int | None:
    """Find an offset from UTC in the names of the columns of time, such as `Time (UTC+1)`."""
    for name in names:
        if stated := re.search(r"(?i)(?:utc|gmt) ?([-+]\d\d?(?::?\d\d)?)", name):
            return parse_offset(stated[1])
    return 0 if words.UTC.search(fold(" ".join(names))) else None


class StampCheck:
    """Watches a table's first and last times, for a sign that they are the ends of intervals."""

    def __init__(self, timing: Timing, name: str) -> None:
        self._is_open = not (timing.stamp_is_stated or timing.dates_only)
        # `timestamp` is documented as the start, so it takes both signs to doubt it.
        self._needs_both_signs = fold(name) == "timestamp"
        self._edges: set[tuple[int, int]] = (
            set()
        )  # a time and its time of day, for the first two and last of each batch

    def watch(self, times: Times) -> None:
        if self._is_open:
            rows = [times.time.argmin(), times.time.argmax()]
            if 0 < times.clock[rows[0]] <= HOUR_S:
                rows.append(np.where(times.time > times.time[rows[0]], times.time, times.time[rows[1]]).argmin())
            self._edges |= {(int(times.time[row]), int(times.clock[row])) for row in rows}

    def require_stamp(self) -> None:
        """Ask about times that begin one step after midnight, and end at midnight or run for a day or more."""
        if len(self._edges) < 3:
            return
        (first, first_clock), (second, _), *_, (last, last_clock) = sorted(self._edges)
        step = second - first
        # 00:14:59 and 00:14 are as much ends as 00:15 is.
        begins_late = step <= HOUR_S and first_clock in (step, step - 1, step - 60) and first_clock > 0
        ends_at_midnight = last_clock in (0, DAY_S - 60, DAY_S - 1, DAY_S)
        if begins_late and (ends_at_midnight or (last - first >= DAY_S and not self._needs_both_signs)):
            span = " to ".join(f"{clock // HOUR_S:02}:{clock // 60 % 60:02}" for clock in (first_clock, last_clock))
            raise needs_stamp(f"The times run from {span}, so each may mark the end of its interval.")
