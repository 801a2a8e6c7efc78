"""Interval readings, in the series database."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from sqlalchemy import Connection, Row, bindparam, delete, insert, select

from meterlens_shared.clock import BEGINNING_S, FOREVER_S
from meterlens_shared.series import DAY_S, Channel, Intervals
from meterlens_shared.store.extents import set_extent, widen_extent
from meterlens_shared.store.tables.series import readings

CHANNELS: tuple[Channel, ...] = ("import", "export")

_SERIES = (readings.c.meter_id == bindparam("meter")) & (readings.c.channel == bindparam("name"))
_ROWS = select(readings.c.day, readings.c.bounds, readings.c.kwh, readings.c.quality).order_by(readings.c.day)
_DAYS = _ROWS.where(_SERIES, readings.c.day.between(bindparam("first_day"), bindparam("last_day")))
_TOUCHED = _SERIES & (readings.c.day <= bindparam("last_day")) & (readings.c.end_s > bindparam("since_s"))


def _unpack(rows: Sequence[Row[Any]]) -> Intervals:
    if not rows:
        return Intervals.empty()
    days, bounds, kwh, quality = zip(*rows, strict=True)
    midnight = np.repeat(np.array(days, np.int64) * DAY_S, [len(flags) for flags in quality])
    start, end = np.frombuffer(b"".join(bounds), "<i4").reshape(-1, 2).T + midnight
    return Intervals(start, end, np.frombuffer(b"".join(kwh), "<f8"), np.frombuffer(b"".join(quality), np.uint8))


def _pack(meter_id: str, channel: Channel, intervals: Intervals) -> list[dict[str, Any]]:
    days = intervals.start // DAY_S
    bounds = (np.column_stack([intervals.start, intervals.end]) - (days * DAY_S)[:, None]).astype("<i4")
    cuts = [*np.flatnonzero(np.diff(days, prepend=-1)).tolist(), len(days)]
    return [
        {
            "meter_id": meter_id,
            "channel": channel,
            "day": int(days[first]),
            "end_s": int(intervals.end[end - 1]),
            "bounds": bounds[first:end].tobytes(),
            "kwh": intervals.kwh[first:end].astype("<f8").tobytes(),
            "quality": intervals.quality[first:end].astype(np.uint8).tobytes(),
        }
        for first, end in pairwise(cuts)
    ]


def read_readings(
    connection: Connection,
    meter_id: str,
    channel: Channel = "import",
    since_s: int = BEGINNING_S,
    until_s: int = FOREVER_S,
) -> Intervals:
    """The intervals that start in [since, until), implausible ones included."""
    days = {"meter": meter_id, "name": channel, "first_day": int(since_s) // DAY_S, "last_day": int(until_s) // DAY_S}
    found = _unpack(connection.execute(_DAYS, days).all())
    return found[slice(*np.searchsorted(found.start, [since_s, until_s]))]


def write_readings(connection: Connection, meter_id: str, channel: Channel, new: Intervals) -> None:
    """Stores intervals, each in place of any stored ones that it overlaps."""
    if not len(new):
        return
    first_s, last_s = int(new.start[0]), int(new.end[-1])
    touched = {"meter": meter_id, "name": channel, "since_s": first_s // DAY_S * DAY_S, "last_day": last_s // DAY_S}
    old = _unpack(connection.execute(_ROWS.where(_TOUCHED), touched).all())
    overlapped = np.searchsorted(new.end, old.start, "right") < np.searchsorted(new.start, old.end)
    merged = Intervals.joined([old[~overlapped], new])
    connection.execute(delete(readings).where(_TOUCHED), touched)
    connection.execute(insert(readings), _pack(meter_id, channel, merged[np.argsort(merged.start)]))
    widen_extent(connection, "readings", meter_id, first_s, last_s)


def erase_readings(connection: Connection, meter_id: str, since_s: int = BEGINNING_S, until_s: int = FOREVER_S) -> None:
    """Deletes the intervals that start in [since, until)."""
    stored = {channel: read_readings(connection, meter_id, channel) for channel in CHANNELS}
    connection.execute(delete(readings).where(readings.c.meter_id == meter_id))
    set_extent(connection, "readings", meter_id, None)
    for channel, old in stored.items():
        write_readings(connection, meter_id, channel, old[(old.start < since_s) | (old.start >= until_s)])
