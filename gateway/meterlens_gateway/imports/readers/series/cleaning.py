"""Puts one series' values in UTC and in order of time, one to each time."""

from dataclasses import replace

import numpy as np

from meterlens_gateway.imports.readers.journal import Journal
from meterlens_gateway.imports.readers.series.collector import NO_LENGTH, RawValues
from meterlens_gateway.imports.readers.time.zones import end_after, ends_to_utc, require_zone, to_utc
from meterlens_shared.clock import to_time
from meterlens_shared.schemas.data.imports import SeriesReceipt
from meterlens_shared.series.arrays import DAY_S, HOUR_S

MAX_CLOCK_LEAD_S = 900  # how far a meter's clock may be ahead of ours


def shown(seconds: int) -> str:
    """Format a time for a message."""
    return to_time(seconds).strftime("%Y-%m-%d %H:%M")


def reject(values: RawValues, faulty: np.ndarray, reason: str, journal: Journal[SeriesReceipt]) -> RawValues:
    """Drop the faulty rows, listing those that have a value. The reason may have `{time}` and `{value}` in it."""
    if not faulty.any():
        return values
    rejected = without_blanks(values[faulty])
    journal.remark(
        journal.receipt.rejected,
        rejected.place,
        lambda at: reason.format(time=shown(rejected.time[at]), value=f"{rejected.value[at]:.10g}"),
    )
    journal.receipt.values_used -= len(rejected)
    return values[~faulty]


def reject_future(values: RawValues, now_s: int, journal: Journal[SeriesReceipt]) -> RawValues:
    """Reject values that begin in the future, or that end over a day from now."""
    if not len(values) or values.time.max() + max(values.length.max(), 0) <= now_s:
        return values
    is_future = (values.time > now_s + MAX_CLOCK_LEAD_S) | (values.time + values.length > now_s + DAY_S + HOUR_S)
    return reject(values, is_future, "the reading at {time} UTC reaches into the future", journal)


def in_utc(values: RawValues, is_end: bool, timezone: str | None, journal: Journal[SeriesReceipt]) -> RawValues:
    """Convert local times to UTC, rejecting values in an hour that the clock skips unless they fill a gap."""
    if not values.local.any():
        return values
    zone = require_zone(timezone)
    rows = slice(None) if values.local.all() else values.local
    wall = values.time[rows]
    time = values.time.copy()
    length = values.length.copy()
    exists = np.ones(len(values), bool)
    time[rows], exists[rows] = ends_to_utc(wall, values.value[rows], zone) if is_end else to_utc(wall, zone)
    if len(timed := np.flatnonzero(values.local & (length != NO_LENGTH))):
        length[timed] = end_after(time[timed], values.time[timed] + length[timed], zone) - time[timed]
    if not exists.all():
        # Some files write the hour after the change by the old clock. That holds where no other row has its time.
        exists |= (np.nan_to_num(values.value) != 0) & ~np.isin(time, time[exists])
    # A table with a place for every time of day pads the skipped hour with zeros.
    zeros = ~exists & (values.value == 0)
    journal.remark(journal.receipt.empty, values.place[zeros], "a zero in the hour that the clock skips")
    journal.receipt.values_used -= int(zeros.sum())
    padding = zeros | (~exists & np.isnan(values.value))
    values = replace(values, time=np.where(exists, time, values.time), length=length)
    if padding.any():
        values = values[~padding]
        exists = exists[~padding]
    return reject(values, ~exists, f"the clock skips {{time}} in {zone}", journal)


def by_time(values: RawValues) -> RawValues:
    """Sort by time, keeping rows of one time in the file's order."""
    return values if (values.time[1:] >= values.time[:-1]).all() else values[np.argsort(values.time, kind="stable")]


def repeats(time: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find the rows whose time comes again, and for each the last row of that time."""
    old = np.flatnonzero(time[1:] == time[:-1])
    return old, np.searchsorted(time, time[old], "right") - 1


def widen_span(receipt: SeriesReceipt, first_s: int, last_s: int) -> None:
    """Extend the receipt's first and last time to cover these."""
    first = to_time(first_s)
    last = to_time(last_s)
    receipt.first_start = min(receipt.first_start or first, first)
    receipt.last_end = max(receipt.last_end or last, last)


def without_blanks(values: RawValues) -> RawValues:
    blank = np.isnan(values.value)
    return values[~blank] if blank.any() else values
