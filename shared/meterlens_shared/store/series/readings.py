"""Interval readings, in the series database."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any, cast

import numpy as np
from sqlalchemy import Connection, bindparam, delete, exists, func, select

from meterlens_shared.clock import BEGINNING_S, FOREVER_S
from meterlens_shared.series.arrays import DAY_S, Channel, Intervals
from meterlens_shared.series.edits import Edit, Period, SeriesKey, difference, merge
from meterlens_shared.series.stretches import Stretch, join, stretches_of, subtract
from meterlens_shared.store.bulk import insert_rows
from meterlens_shared.store.queries import fetch
from meterlens_shared.store.series.extents import get_extents, set_extent, set_extents
from meterlens_shared.store.series.group_sums import update_sums
from meterlens_shared.store.series.reading_rows import JOINED_COLUMNS, pack, unpack, unpack_joined
from meterlens_shared.store.series.stretches import delete_stretches, get_stretches, set_stretches
from meterlens_shared.store.tables.series import readings, registers

CHANNELS: tuple[Channel, ...] = ("import", "export")

_SERIES = (readings.c.meter_id == bindparam("meter")) & (readings.c.channel == bindparam("name"))
_ROWS = select(readings.c.day, readings.c.bounds, readings.c.kwh, readings.c.quality)
_DAYS = _ROWS.where(_SERIES, readings.c.day.between(bindparam("first_day"), bindparam("last_day"))).order_by("day")
_OF_METERS = (
    readings.c.meter_id.in_(bindparam("ids")),
    readings.c.channel == bindparam("name"),
    readings.c.day.between(bindparam("first_day"), bindparam("last_day")),
)
_DAYS_OF_METERS = _ROWS.add_columns(readings.c.meter_id).where(*_OF_METERS).order_by(readings.c.meter_id, "day")
_JOINED_DAYS = select(readings.c.meter_id, *JOINED_COLUMNS).where(*_OF_METERS).group_by(readings.c.meter_id)
# Intervals do not overlap, so of the earlier rows only the last can reach into a day.
_DAY_BEFORE = select(func.max(readings.c.day)).where(_SERIES, readings.c.day < bindparam("first_day")).correlate(None)
_NEAR = _ROWS.where(
    _SERIES,
    readings.c.day.between(func.coalesce(_DAY_BEFORE.scalar_subquery(), bindparam("first_day")), bindparam("last_day")),
).order_by("day")
_LATEST = _ROWS.where(_SERIES).order_by(readings.c.day.desc()).limit(1)
_EARLIEST = _ROWS.where(_SERIES).order_by(readings.c.day).limit(1)
_DELETE_DAY = delete(readings).where(_SERIES, readings.c.day == bindparam("number"))


def read_readings(
    connection: Connection,
    meter_id: str,
    channel: Channel = "import",
    since_s: int = BEGINNING_S,
    until_s: int = FOREVER_S,
) -> Intervals:
    """Read the intervals that start in [since, until), implausible ones included."""
    days = {"meter": meter_id, "name": channel, "first_day": int(since_s) // DAY_S, "last_day": int(until_s) // DAY_S}
    found = unpack(fetch(connection, _DAYS, **days))
    return found[slice(*np.searchsorted(found.start, [since_s, until_s]))]


def read_many_meters(
    connection: Connection, meter_ids: Sequence[str], channel: Channel, since_s: int, until_s: int
) -> dict[str, Intervals]:
    """Read, in one query, each meter's intervals on the UTC days from that of `since_s` to that of `until_s`."""
    days = {"ids": meter_ids, "name": channel, "first_day": int(since_s) // DAY_S, "last_day": int(until_s) // DAY_S}
    if connection.dialect.name == "sqlite":
        found = {meter_id: unpack_joined(*joined) for meter_id, *joined in fetch(connection, _JOINED_DAYS, **days)}
    else:
        rows = fetch(connection, _DAYS_OF_METERS, **days)
        found = {meter_id: unpack(list(own)) for meter_id, own in groupby(rows, itemgetter(-1))}
    return dict.fromkeys(meter_ids, Intervals.empty()) | found


def read_last_day(connection: Connection, meter_id: str) -> Intervals:
    """Read the import of the last UTC day that has any."""
    return unpack(fetch(connection, _LATEST, meter=meter_id, name="import"))


def read_overlapped(
    connection: Connection, batch: Sequence[tuple[str, Channel, Intervals]]
) -> Iterator[tuple[SeriesKey, Intervals, Intervals]]:
    """Yield each series of a batch with the stored days that its intervals may overlap, and those intervals."""
    extents = get_extents(connection, "readings", list({meter_id for meter_id, _, _ in batch}))
    for meter_id, channel, new in batch:
        first_day = int(new.start[0]) // DAY_S
        last_day = int(new.end[-1]) // DAY_S
        known = extents.get(meter_id)
        rows: Sequence[Sequence[Any]] = []
        if known and known.last_s > first_day * DAY_S and known.first_s // DAY_S <= last_day:
            near = {"meter": meter_id, "name": channel, "first_day": first_day, "last_day": last_day}
            rows = fetch(connection, _NEAR, **near)
        yield SeriesKey("readings", meter_id, channel), unpack(rows), new


def apply_edits(connection: Connection, edits: Mapping[SeriesKey, Edit]) -> None:
    """Store edits, whose `after` has whole UTC days. Every change to readings is made here.

    A meter's version is renewed only if its readings change.
    """
    changed = {(key.owner_id, cast(Channel, key.name)): edit for key, edit in edits.items() if edit.changes_anything}
    extents = get_extents(connection, "readings", list({meter_id for meter_id, _ in changed}))
    old_stretches = get_stretches(connection, list(extents))
    new_stretches: dict[tuple[str, Channel], list[Stretch]] = {}
    rows: list[tuple[Any, ...]] = []
    outdated: list[dict[str, Any]] = []
    spans = {meter_id: (extent.first_s, extent.last_s) for meter_id, extent in extents.items()}
    narrowed: set[str] = set()  # meters that may have lost their first or last interval
    for (meter_id, channel), edit in changed.items():
        added = edit.added
        removed = edit.removed
        written = edit.after
        if len(removed) or len(added) < len(written):
            days = np.union1d(added.start // DAY_S, removed.start // DAY_S)
            outdated += [{"meter": meter_id, "name": channel, "number": day} for day in days.tolist()]
            written = written[np.isin(written.start // DAY_S, days)]
        if len(written):
            rows += pack(meter_id, channel, written)
        kept = subtract(old_stretches.get((meter_id, channel), []), stretches_of(removed) if len(removed) else [])
        new_stretches[meter_id, channel] = join(kept + stretches_of(added))
        first_s, last_s = spans.get(meter_id, (FOREVER_S, BEGINNING_S))
        if len(added):
            spans[meter_id] = min(first_s, int(added.start[0])), max(last_s, int(added.end[-1]))
        if len(removed) and (
            (removed.start[0] == first_s and not (len(added) and added.start[0] <= first_s))
            or (removed.end[-1] == last_s and not (len(added) and added.end[-1] >= last_s))
        ):
            narrowed.add(meter_id)
    if outdated:
        connection.execute(_DELETE_DAY, outdated)
    insert_rows(connection, readings, rows)
    update_sums(
        connection,
        removed=[(*series, edit.removed) for series, edit in changed.items() if len(edit.removed)],
        added=[(*series, edit.added) for series, edit in changed.items() if len(edit.added)],
    )
    set_stretches(connection, new_stretches)
    set_extents(connection, "readings", spans)
    for meter_id in narrowed:
        _measure_extent(connection, meter_id)


def _measure_extent(connection: Connection, meter_id: str) -> None:
    """Set a meter's extent from its first and last days, or delete it where no reading is left."""
    rows = [
        row
        for channel in CHANNELS
        for query in (_EARLIEST, _LATEST)
        for row in connection.execute(query, {"meter": meter_id, "name": channel})
    ]
    edges = unpack(rows)
    set_extent(connection, "readings", meter_id, (int(edges.start.min()), int(edges.end.max())) if rows else None)
    if not rows:
        delete_stretches(connection, meter_id)


def write_readings(connection: Connection, meter_id: str, channel: Channel, new: Intervals) -> None:
    """Store intervals in place of any that they overlap, with no record for undoing it."""
    for key, old, _ in read_overlapped(connection, [(meter_id, channel, new)] if len(new) else []):
        apply_edits(connection, {key: merge(old, new, replace_finer=True)})


def delete_readings(connection: Connection, meter_id: str, period: Period) -> int:
    """Delete the intervals that a period selects and its registers' readings, and count the intervals."""
    edits = {}
    for channel in CHANNELS:
        old = read_readings(connection, meter_id, channel)
        edits[SeriesKey("readings", meter_id, channel)] = difference(old, old[~period.selects(old)])
    apply_edits(connection, edits)
    # Older readings go too: the next file would otherwise join them to the newer, across the deleted time.
    of_meter = registers.c.meter_id == meter_id
    if connection.scalar(select(exists().where(of_meter, registers.c.time_s >= period.since_s))):
        connection.execute(delete(registers).where(of_meter, registers.c.time_s <= period.until_s))
    return sum(len(edit.removed) for edit in edits.values())


def erase_readings(connection: Connection, meter_id: str, since_s: int = BEGINNING_S, until_s: int = FOREVER_S) -> None:
    """Delete the intervals that overlap [since, until)."""
    delete_readings(connection, meter_id, Period(since_s, until_s))
