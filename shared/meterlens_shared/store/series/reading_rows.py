"""Turns intervals into rows of the `readings` table, whose format `tables.series` gives, and back."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sqlalchemy import LargeBinary, cast, func

from meterlens_shared.series.arrays import DAY_S, Channel, Intervals
from meterlens_shared.store.tables.series import readings

_ITEM_BYTES = 8  # of a value, and of a pair of bounds

# A meter's days, joined by SQLite, since making Python objects of each takes far longer than reading it. A day that
# runs evenly to its end without flags needs only its first pair. The others are listed with their lengths.
_SIZES = [func.length(column) for column in readings.c["bounds", "kwh", "quality"]]
_IS_UNEVEN = (readings.c.end_s < (readings.c.day + 1) * DAY_S) | (_SIZES[0] > _ITEM_BYTES) | (_SIZES[2] > 0)
JOINED_COLUMNS = (
    func.group_concat(readings.c.day),
    cast(func.group_concat(readings.c.bounds, ""), LargeBinary),
    cast(func.group_concat(readings.c.kwh, ""), LargeBinary),
    func.group_concat(func.printf("%d %d %d %s", readings.c.day, *_SIZES[:2], func.hex(readings.c.quality))).filter(
        _IS_UNEVEN
    ),
)


def pack(meter_id: str, channel: Channel, intervals: Intervals) -> Iterator[tuple[Any, ...]]:
    """Encode intervals as a row for each day, in the order of the table's columns."""
    days = intervals.start // DAY_S
    length = intervals.end - intervals.start
    opens_day = np.append(True, days[1:] != days[:-1])
    firsts = np.flatnonzero(opens_day)
    ends = np.append(firsts[1:], len(days))
    breaks = np.append(False, (intervals.start[1:] != intervals.end[:-1]) | (length[1:] != length[:-1])) & ~opens_day
    last_pairs = np.where(np.logical_or.reduceat(breaks, firsts), ends, firsts + 1)
    last_flags = np.where(np.maximum.reduceat(intervals.quality, firsts) > 0, ends, firsts)
    pairs = np.empty((len(days), 2), "<i4")
    pairs[:, 0] = intervals.start - days * DAY_S
    pairs[:, 1] = pairs[:, 0] + length
    bounds = pairs.tobytes()
    kwh = intervals.kwh.astype("<f8").tobytes()
    flags = intervals.quality.astype(np.uint8).tobytes()
    columns = (days[firsts], intervals.end[ends - 1], firsts, ends, last_pairs, last_flags)
    for day, end_s, first, end, last_pair, last_flag in zip(*(column.tolist() for column in columns), strict=True):
        yield (
            meter_id,
            channel,
            day,
            end_s,
            bounds[8 * first : 8 * last_pair],
            kwh[8 * first : 8 * end],
            flags[first:last_flag],
        )


def unpack(rows: Sequence[Sequence[Any]]) -> Intervals:
    """Decode rows that begin with day, bounds, kWh and quality."""
    if not rows:
        return Intervals.empty()
    days, bounds, kwh, quality, *_ = zip(*rows, strict=True)
    counts = np.fromiter(map(len, kwh), np.int64, len(rows)) // _ITEM_BYTES
    pair_counts = np.fromiter(map(len, bounds), np.int64, len(rows)) // _ITEM_BYTES
    flags = {row: own for row, own in enumerate(quality) if own}
    return _decode(np.array(days), _pairs(b"".join(bounds)), pair_counts, b"".join(kwh), counts, flags)


def unpack_joined(day_list: str, bounds: bytes, kwh: bytes, uneven: str | None) -> Intervals:
    """Decode one meter's JOINED_COLUMNS."""
    days = np.fromstring(day_list, np.int64, sep=",")
    assert (days[1:] > days[:-1]).all(), "SQLite joins a group in the order of the index that it reads"
    listed = [one.split(" ") for one in uneven.split(",")] if uneven else []
    listed_days, bounds_sizes, kwh_sizes = np.array([one[:3] for one in listed], np.int64).reshape(-1, 3).T
    rows = days.searchsorted(listed_days)
    pairs = _pairs(bounds)
    pair_counts = np.ones(len(days), np.int64)
    pair_counts[rows] = bounds_sizes // _ITEM_BYTES
    start, end = pairs[:, pair_counts.cumsum() - pair_counts]
    counts = -((start - DAY_S) // (end - start))  # every step that starts before midnight
    counts[rows] = kwh_sizes // _ITEM_BYTES
    flags = {row: bytes.fromhex(one[3]) for row, one in zip(rows.tolist(), listed, strict=True) if one[3]}
    return _decode(days, pairs, pair_counts, kwh, counts, flags)


def _pairs(bounds: bytes) -> np.ndarray:
    return np.frombuffer(bounds, "<i4").reshape(-1, 2).T.astype(np.int64)


def _decode(
    days: np.ndarray,
    pairs: np.ndarray,
    pair_counts: np.ndarray,
    kwh: bytes,
    counts: np.ndarray,
    flags: dict[int, bytes],
) -> Intervals:
    """Decode all rows' pairs and values, given how many of each a row has, and the flags of the rows that have any."""
    firsts = pairs[0] + (days * DAY_S).repeat(pair_counts)
    # Each pair opens a run of intervals of one length: the whole day, or a single one where the day lists them all.
    run_counts = (counts // pair_counts).repeat(pair_counts)
    step = pairs[1] - pairs[0]
    length = step[0] if (step == step[0]).all() else step.repeat(run_counts)
    start = np.arange(len(kwh) // _ITEM_BYTES)
    start *= length
    start += (firsts - (run_counts.cumsum() - run_counts) * step).repeat(run_counts)
    quality = bytes(len(start))
    if flags:
        quality = b"".join([flags.get(row) or bytes(count) for row, count in enumerate(counts.tolist())])
    return Intervals(start, start + length, np.frombuffer(kwh, "<f8"), np.frombuffer(quality, np.uint8))
