"""Takes back the register readings from which the next file would carry on."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from sqlalchemy import Connection, delete, insert, select, update

from meterlens_gateway.imports.undo.series.operations import Rezone, move_times
from meterlens_shared.series.edits import Period
from meterlens_shared.store.database import conflict_insert
from meterlens_shared.store.tables.imports import register_changes
from meterlens_shared.store.tables.series import registers

Reading = list[Any]  # a row of `registers`

_COLUMNS = registers.c.keys()
_TIME = _COLUMNS.index("time_s")


def _read(connection: Connection, meter_ids: Sequence[str]) -> dict[str, list[Reading]]:
    found = defaultdict(list)
    query = select(registers).where(registers.c.meter_id.in_(meter_ids)).order_by(registers.c.time_s)
    for row in connection.execute(query):
        found[row.meter_id].append(list(row))
    return found


def _replace(connection: Connection, meter_id: str, readings: list[Reading]) -> None:
    """Replace a meter's register readings. Of two at one time, the first in the list stays."""
    connection.execute(delete(registers).filter_by(meter_id=meter_id))
    if rows := [dict(zip(_COLUMNS, reading, strict=True)) for reading in readings]:
        connection.execute(conflict_insert(connection, registers).on_conflict_do_nothing(), rows)


def _without(readings: list[Reading], unwanted: list[Reading]) -> list[Reading]:
    return [reading for reading in readings if reading not in unwanted]


@contextmanager
def recording_registers(connection: Connection, job_number: int, meter_ids: Sequence[str]) -> Iterator[None]:
    """Record what the block does to these meters' registers."""
    before = _read(connection, meter_ids)
    yield
    after = _read(connection, meter_ids)
    rows = [
        {
            "job_number": job_number,
            "meter_id": meter_id,
            "added": _without(after[meter_id], before[meter_id]),
            "removed": _without(before[meter_id], after[meter_id]),
        }
        for meter_id in meter_ids
        if before[meter_id] != after[meter_id]
    ]
    if rows:
        connection.execute(insert(register_changes), rows)


def rezone_registers(connection: Connection, job_number: int, meter_id: str, operation: Rezone) -> None:
    """Move register readings with the intervals that they bound."""
    readings = _read(connection, [meter_id])[meter_id]
    for reading in readings:
        if operation.since_s <= reading[_TIME] <= operation.until_s:
            reading[_TIME] = int(move_times(np.array([reading[_TIME]]), operation.read_as, operation.timezone)[0][0])
    with recording_registers(connection, job_number, [meter_id]):
        _replace(connection, meter_id, readings)


def meters_with_register_changes(connection: Connection, job_number: int) -> Sequence[str]:
    return connection.scalars(select(register_changes.c.meter_id).filter_by(job_number=job_number).distinct()).all()


def undo_registers(connection: Connection, job_number: int, meter_id: str) -> bool:
    """Take back a job's readings of a meter's registers, and tell whether a later job has carried on from them."""
    query = select(register_changes).filter_by(meter_id=meter_id).order_by(register_changes.c.position)
    changes = connection.execute(query).all()
    own = [change for change in changes if change.job_number == job_number]
    later = [change for change in changes if change.job_number > job_number]
    readings = _read(connection, [meter_id])[meter_id]
    for change in reversed(own):
        readings = _without(readings, change.added) + change.removed
    _replace(connection, meter_id, readings)
    added = [reading for change in own for reading in change.added]
    for change in later:
        of_change = update(register_changes).filter_by(position=change.position)
        connection.execute(of_change.values(removed=_without(change.removed, added)))
    connection.execute(delete(register_changes).filter_by(meter_id=meter_id, job_number=job_number))
    return bool(added and later)


def forget_registers(connection: Connection, meter_id: str, period: Period) -> None:
    """Forget the readings up to a period's end. Older ones go too, or the next file could join across the period."""
    for change in connection.execute(select(register_changes).filter_by(meter_id=meter_id)).all():
        kept = {
            name: [reading for reading in readings if reading[_TIME] > period.until_s]
            for name, readings in (("added", change.added), ("removed", change.removed))
        }
        statement = update(register_changes).values(kept) if any(kept.values()) else delete(register_changes)
        connection.execute(statement.filter_by(position=change.position))
