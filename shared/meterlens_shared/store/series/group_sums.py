"""Large groups' readings, summed by quarter-hour. `store.series.readings` keeps the sums up to date as it writes.

Each reading adds whole numbers that depend on it alone, so taking it out again leaves exactly what was there before.
"""

import secrets
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection, bindparam, delete, select, update

from meterlens_shared.series.arrays import DAY_S, HOUR_S, Channel, Intervals, Quality
from meterlens_shared.series.local_time import QUARTER_HOUR_S
from meterlens_shared.series.stretches import DAILY_S
from meterlens_shared.store.database import batches, upsert
from meterlens_shared.store.tables.forecast import group_members, group_sums, summed_groups

# The columns of a day's row. They are stored, so changing them needs a migration.
QUARTERS = DAY_S // QUARTER_HOUR_S
STEP_LIMITS_S = (QUARTER_HOUR_S, 2 * QUARTER_HOUR_S, HOUR_S, DAILY_S)
ENERGY = slice(0, QUARTERS)  # in mWh
SECONDS = slice(QUARTERS, 2 * QUARTERS)  # that were read, over all the meters
WEIGHTED_SECONDS = slice(2 * QUARTERS, 3 * QUARTERS)  # likewise, times each meter's weight
STEP_SECONDS = slice(3 * QUARTERS, 3 * QUARTERS + len(STEP_LIMITS_S))  # the day's, by the readings' length
WIDTH = STEP_SECONDS.stop
MWH_PER_KWH = 1e6

# A meter's weight is its usual power. It is set anew when readings are this far from it, unless both are small.
MAX_WEIGHT_RATIO = 8
MIN_REWEIGHED_W = 5000
WEIGHT_DAYS = 60

_DAY_STRIDE = 2**20  # a group and a day make one number
_OF_METERS = select(group_members).where(group_members.c.meter_id.in_(bindparam("ids")))
_OF_SERIES = (group_sums.c.group_key == bindparam("key")) & (group_sums.c.channel == bindparam("name"))
_DAYS = select(group_sums.c.day, group_sums.c.sums).where(_OF_SERIES).order_by(group_sums.c.day)
_SOME_DAYS = select(*group_sums.c["group_key", "day", "sums"]).where(
    group_sums.c.group_key.in_(bindparam("keys")),
    group_sums.c.channel == bindparam("name"),
    group_sums.c.day.in_(bindparam("days")),
)
_DELETE_DAY = delete(group_sums).where(_OF_SERIES, group_sums.c.day == bindparam("number"))

MeterReadings = tuple[str, Channel, Intervals]
Weights = Mapping[str, Mapping[str, int]]  # by group and then by meter, in W


class DaySums(NamedTuple):
    days: np.ndarray  # UTC days since 1970, rising. Those without readings are absent.
    sums: np.ndarray  # days × `WIDTH`


def read_sums(connection: Connection, group_key: str, channel: Channel) -> DaySums:
    rows = connection.execute(_DAYS, {"key": group_key, "name": channel}).all()
    sums = np.frombuffer(b"".join(row.sums for row in rows), "<i8").reshape(-1, WIDTH)
    return DaySums(np.array([row.day for row in rows], np.int64), sums)


def update_sums(connection: Connection, removed: Sequence[MeterReadings], added: Sequence[MeterReadings]) -> None:
    """Bring the sums of the meters' groups up to date, in the transaction that changes these readings."""
    meter_ids = list({meter_id for meter_id, _, _ in (*removed, *added)})
    members = [row for ids in batches(meter_ids) for row in connection.execute(_OF_METERS, {"ids": ids}).all()]
    if not members:
        return
    imported = {meter_id: readings for meter_id, channel, readings in added if channel == "import"}
    arrived = {meter_id: readings for meter_id, _, readings in added} | imported
    mean_w = dict(zip(imported, _mean_watts(list(imported.values())), strict=True))
    weights: dict[str, dict[str, int]] = defaultdict(dict)
    changed = []
    for meter_id, group_key, weight_w, is_stale in members:
        row = {"meter_id": meter_id, "group_key": group_key, "weight_w": weight_w, "is_stale": is_stale}
        if not weight_w and meter_id in arrived:
            changed.append(row := row | {"weight_w": usual_watts(arrived[meter_id])})
        elif not is_stale and _is_far(weight_w, mean_w.get(meter_id, weight_w)):
            changed.append(row | {"is_stale": True})
        weights[group_key][meter_id] = row["weight_w"]
    upsert(connection, group_members, changed)
    apply_readings(connection, weights, removed, added)


def apply_readings(
    connection: Connection, weights: Weights, removed: Sequence[MeterReadings], added: Sequence[MeterReadings]
) -> None:
    """Take readings out of, and add others to, the sums of each group in which `weights` lists their meter."""
    keys = list(weights)
    groups_of = defaultdict(list)
    for group, own in enumerate(weights.values()):
        for meter_id, weight_w in own.items():
            groups_of[meter_id].append((group, weight_w))
    for channel in ("import", "export"):
        signed = [
            (meter_id, sign, readings)
            for sign, some in ((-1, removed), (1, added))
            for meter_id, own_channel, readings in some
            if own_channel == channel and meter_id in groups_of
        ]
        if signed:
            terms = [(number, sign, *of) for number, (id_, sign, _) in enumerate(signed) for of in groups_of[id_]]
            groups, change = _Pieces([readings for _, _, readings in signed]).sum_days(*np.array(terms).T)
            _add_days(connection, channel, [keys[group] for group in groups], change)
    version = secrets.token_hex(8)
    connection.execute(update(summed_groups).where(summed_groups.c.key.in_(weights)).values(version=version))


def usual_watts(readings: Intervals) -> int:
    """Weigh a meter: the median of its latest days' mean power, and at least 1 W."""
    readings = readings.plausible()
    if not len(readings):
        return 1
    day = np.unique(readings.start // DAY_S, return_inverse=True)[1]
    kw = np.bincount(day, np.abs(readings.kwh)) / np.bincount(day, readings.end - readings.start) * HOUR_S
    return int(np.clip(1000 * np.median(kw[-WEIGHT_DAYS:]), 1, 1e9))


def forget_member(connection: Connection, meter_id: str) -> None:
    """Take a deleted meter off its groups' lists. Its readings must have been erased first."""
    connection.execute(delete(group_members).filter_by(meter_id=meter_id))


def _is_far(weight_w: float, mean_w: float) -> bool:
    return max(weight_w, mean_w) > max(MIN_REWEIGHED_W, MAX_WEIGHT_RATIO * min(weight_w, mean_w))


def _mean_watts(series: list[Intervals]) -> Iterable[float]:
    if not series:
        return []
    owner = np.repeat(np.arange(len(series)), [len(readings.kwh) for readings in series])
    joined = Intervals.joined(series)
    seconds = np.bincount(owner, joined.end - joined.start, len(series))
    return (1000 * HOUR_S * np.bincount(owner, np.abs(joined.kwh), len(series)) / np.maximum(seconds, 1)).tolist()


class _Pieces:
    """Several series' plausible readings of a day or less, cut at the quarter-hours."""

    def __init__(self, series: list[Intervals]) -> None:
        joined = Intervals.joined(series)
        length_s = joined.end - joined.start
        first = joined.start // QUARTER_HOUR_S
        counts = (joined.end - 1) // QUARTER_HOUR_S - first + 1
        counts *= (joined.quality != Quality.IMPLAUSIBLE) & (length_s <= DAILY_S)
        self.quarter = _ranges(first, counts)
        start_s = np.maximum(np.repeat(joined.start, counts), self.quarter * QUARTER_HOUR_S)
        self.seconds = np.minimum(np.repeat(joined.end, counts), (self.quarter + 1) * QUARTER_HOUR_S) - start_s
        self.energy = np.rint(np.repeat(joined.kwh * MWH_PER_KWH / length_s, counts) * self.seconds)
        self.step = np.repeat(np.searchsorted(STEP_LIMITS_S, length_s), counts)
        readings_before = np.cumsum([0, *(len(readings.kwh) for readings in series)])
        self.offsets = np.append(0, np.cumsum(counts))[readings_before]

    def sum_days(
        self, series: np.ndarray, signs: np.ndarray, groups: np.ndarray, weights_w: np.ndarray
    ) -> tuple[np.ndarray, DaySums]:
        """Sum the series with these indexes, each with a sign and a weight, into a row for each group and day."""
        counts = np.diff(self.offsets)[series]
        own = _ranges(self.offsets[series], counts)
        day, quarter = np.divmod(self.quarter[own], QUARTERS)
        key = np.repeat(groups, counts) * _DAY_STRIDE + day
        runs = np.flatnonzero(np.diff(key, prepend=-1))  # sorting these is much quicker than sorting every piece
        keys, run_row = np.unique(key[runs], return_inverse=True)
        row = np.repeat(run_row, np.diff(runs, append=len(key)))

        def by_cell(column: np.ndarray, width: int, values: np.ndarray) -> np.ndarray:
            return np.bincount(row * width + column, values, len(keys) * width).reshape(-1, width)

        sign = np.repeat(signs, counts)
        seconds = sign * self.seconds[own]
        by_quarter = (sign * self.energy[own], seconds, seconds * np.repeat(weights_w, counts))
        parts = [by_cell(quarter, QUARTERS, values) for values in by_quarter]
        parts.append(by_cell(self.step[own], len(STEP_LIMITS_S), seconds))
        return keys // _DAY_STRIDE, DaySums(keys % _DAY_STRIDE, np.hstack(parts).astype(np.int64))


def _ranges(firsts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Join the runs of `counts` consecutive numbers from each of `firsts`."""
    return np.repeat(firsts - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())


def _add_days(connection: Connection, channel: str, group_keys: list[str], change: DaySums) -> None:
    sums = dict(zip(zip(group_keys, change.days.tolist(), strict=True), change.sums, strict=True))
    for cells in batches(list(sums)):
        keys, days = (list(set(values)) for values in zip(*cells, strict=True))
        wanted = set(cells)
        for key, day, stored in connection.execute(_SOME_DAYS, {"keys": keys, "name": channel, "days": days}).all():
            if (key, day) in wanted:
                sums[key, day] = sums[key, day] + np.frombuffer(stored, "<i8")
    kept = {cell: row.astype("<i8").tobytes() for cell, row in sums.items() if row[SECONDS].any()}
    rows = [{"group_key": key, "channel": channel, "day": day, "sums": packed} for (key, day), packed in kept.items()]
    upsert(connection, group_sums, rows)
    if emptied := sums.keys() - kept.keys():
        connection.execute(_DELETE_DAY, [{"key": key, "name": channel, "number": day} for key, day in emptied])
