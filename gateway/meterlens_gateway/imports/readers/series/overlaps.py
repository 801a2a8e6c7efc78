"""Leaves one value for each moment of a stream, where its rows overlap or include totals."""

from dataclasses import replace

import numpy as np

from meterlens_gateway.imports.readers.journal import Journal
from meterlens_gateway.imports.readers.series.collector import RawValues
from meterlens_gateway.imports.readers.series.duplicates import Duplicates
from meterlens_shared.schemas.data.imports import Receipt
from meterlens_shared.series.arrays import DAY_S

A_TOTAL = "a total of other rows"
# A sum of fewer rows than these can match by chance: where it repeats a time, and where it has a time of its own.
MIN_ROWS_IN_TOTAL = 3
MIN_ROWS_IN_CLOSING_TOTAL = 8
TOTAL_TOLERANCE = 0.001


def without_closing_total(values: RawValues, duplicates: Duplicates) -> RawValues:
    """Drop a first or last row whose value is the sum of all the others."""
    value = values.value
    if len(value) <= MIN_ROWS_IN_CLOSING_TOTAL:
        return values
    for row, neighbours in ((len(value) - 1, value[-3:-1]), (0, value[1:3])):
        if value[row] > 0 and not value[row] < neighbours.sum():
            is_sum = np.isclose(2 * value[row], np.nansum(value), rtol=TOTAL_TOLERANCE / 2, atol=0)
            if is_sum and np.count_nonzero(value > 0) > MIN_ROWS_IN_CLOSING_TOTAL:
                return duplicates.drop(values, np.array([row]), A_TOTAL)
    return values


def without_overlaps(
    values: RawValues, duplicates: Duplicates, sum_repeats: bool, journal: Journal[Receipt]
) -> RawValues:
    """Sort by time and drop overlaps.

    The newer version wins. Without versions, finer rows win over one that covers them, and otherwise the later row.
    """
    if (values.time[1:] >= values.time[:-1] + values.length[:-1]).all():
        return values
    values = values[np.lexsort((values.version, values.length, values.time))]
    values = duplicates.drop(values, _totals(values), A_TOTAL)
    is_last = np.append((np.diff(values.time) != 0) | (np.diff(values.length) != 0), True)
    lasts = np.flatnonzero(is_last)
    if sum_repeats and not values.version.any():
        firsts = np.append(0, lasts[:-1] + 1)
        total = np.add.reduceat(values.value * values.multiplier, firsts).round(9)
        quality = np.maximum.reduceat(values.quality, firsts)
        values = replace(values[lasts], value=total, multiplier=np.ones(len(lasts)), quality=quality)
    else:
        old = np.flatnonzero(~is_last)
        values = duplicates.supersede(values, old, lasts[np.searchsorted(lasts, old)])
    winner = _winners(values)
    old = np.flatnonzero(winner >= 0)
    if len(covering := old[(values.length[old] > values.length[winner[old]]) & (values.version[old] == 0)]):
        where = journal.where(values.place[covering[0]])
        journal.warn(f"The row at {where} covers finer rows and is not their sum. The finer rows were kept.")
    return duplicates.supersede(values, old, winner[old])


def _totals(values: RawValues) -> np.ndarray:
    """Find the rows that overlap others and are the sum of their own span, of a day or of the whole series."""
    start = values.time
    end = start + values.length
    clashes = start[1:] < np.maximum.accumulate(end)[:-1]
    rows = np.flatnonzero(
        (np.append(clashes, False) | np.append(False, clashes)) & (values.value > 0) & (values.version == 0)
    )
    sums = np.append(0, np.cumsum(values.value))
    counts = np.append(0, np.cumsum(values.value > 0))
    is_total = np.zeros(len(rows), bool)
    windows = [
        (start[rows], end[rows], 2),
        (start[rows], start[rows] + DAY_S, MIN_ROWS_IN_TOTAL),
        (start[rows] - DAY_S + 1, start[rows] + 1, MIN_ROWS_IN_TOTAL),
        (start[0], start[-1] + 1, MIN_ROWS_IN_TOTAL),
    ]
    for since, until, min_rows in windows:
        first = np.searchsorted(start, since)
        last = np.searchsorted(start, until)
        is_sum = np.isclose(2 * values.value[rows], sums[last] - sums[first], rtol=TOTAL_TOLERANCE / 2, atol=0)
        is_total |= is_sum & (counts[last] - counts[first] > min_rows)
    return rows[is_total]


def _winners(values: RawValues) -> np.ndarray:
    """Give each row the row that it gives way to, or -1. No two rows have the same start and length."""
    start = values.time
    end = start + values.length

    def wins(row: int, rival: int) -> bool:
        if values.version[row] or values.version[rival]:
            return bool((values.version[row], values.place[row]) > (values.version[rival], values.place[rival]))
        is_inside = start[row] >= start[rival] and end[row] <= end[rival]
        covers = start[row] <= start[rival] and end[row] >= end[rival]
        return bool(is_inside or (not covers and values.place[row] >= values.place[rival]))

    winner = np.full(len(values), -1)
    clashes = start[1:] < np.maximum.accumulate(end)[:-1]
    standing: list[int] = []
    for row in np.flatnonzero(np.append(clashes, False) | np.append(False, clashes)).tolist():
        if standing and end[rival := standing[-1]] > start[row]:
            if not wins(row, rival):
                winner[row] = rival
                continue
            winner[standing.pop()] = row
        standing.append(row)
    return winner
