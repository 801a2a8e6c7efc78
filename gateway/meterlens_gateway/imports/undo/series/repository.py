"""Stores steps, in the format that `tables.imports` gives. Writes to the series take turns, so steps have one order."""

import zlib
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from sqlalchemy import Connection, Row, delete, func, select

from meterlens_gateway.imports.undo.series.operations import OPERATION, Operation
from meterlens_gateway.imports.undo.series.steps import Step
from meterlens_shared.series.arrays import Intervals
from meterlens_shared.series.edits import SeriesKey, SeriesKind
from meterlens_shared.store.bulk import insert_rows
from meterlens_shared.store.database import batches
from meterlens_shared.store.tables.imports import register_changes, series_changes

INTERVAL_BYTES = 25
ROWS_PER_DELETE = 5000

_steps = series_changes.c
_IN_ORDER = select(series_changes).order_by(_steps.position)


def next_position(connection: Connection) -> int:
    return (connection.scalar(select(func.max(_steps.position))) or 0) + 1


def insert_steps(connection: Connection, steps: Sequence[Step]) -> None:
    insert_rows(connection, series_changes, [_encode(step) for step in steps])


def replace_steps(connection: Connection, old: Sequence[Step], new: Sequence[Step]) -> None:
    for positions in batches([step.position for step in old]):
        connection.execute(delete(series_changes).where(_steps.position.in_(positions)))
    insert_steps(connection, new)


def changed_series(connection: Connection, job_number: int) -> list[SeriesKey]:
    """List the series on which a job has steps."""
    query = select(_steps.kind, _steps.owner_id, _steps.name).filter_by(job_number=job_number).distinct()
    return sorted(map(SeriesKey._make, connection.execute(query)))


def read_steps(connection: Connection, kind: SeriesKind, owner_id: str, name: str | None = None) -> list[Step]:
    """Read the steps on one of an owner's series, or on all those of a kind, oldest first."""
    query = _IN_ORDER.filter_by(kind=kind, owner_id=owner_id)
    return [_decode(row) for row in connection.execute(query if name is None else query.filter_by(name=name))]


def delete_expired(connection: Connection, last_job_number: int) -> int:
    """Delete some of what the jobs up to this one recorded, and return how many rows went."""
    deleted = 0
    for table in (series_changes, register_changes):
        some = select(table.c.position).where(table.c.job_number <= last_job_number).limit(ROWS_PER_DELETE)
        deleted += connection.execute(delete(table).where(table.c.position.in_(some))).rowcount
    return deleted


@lru_cache(maxsize=4)
def _operation_json(operation: Operation) -> str:
    return operation.model_dump_json()


def _encode(step: Step) -> tuple[Any, ...]:
    return (
        step.position,
        step.job_number,
        *step.key,
        step.first_s,
        step.last_s,
        _operation_json(step.operation),
        step.added.astype("<i8").tobytes(),
        step.unchanged.astype("<i8").tobytes(),
        _deflate(step.removed),
        _deflate(step.withheld),
    )


def _decode(row: Row[*tuple[Any, ...]]) -> Step:
    return Step(
        row.position,
        row.job_number,
        SeriesKey(row.kind, row.owner_id, row.name),
        row.first_s,
        row.last_s,
        OPERATION.validate_json(row.operation),
        np.frombuffer(row.added, "<i8").reshape(-1, 2),
        np.frombuffer(row.unchanged, "<i8").reshape(-1, 2),
        _inflate(row.removed),
        _inflate(row.withheld),
    )


def _deflate(intervals: Intervals) -> bytes:
    if not len(intervals.start):
        return b""
    columns = (
        np.diff(intervals.start, prepend=0).astype("<i8"),
        (intervals.end - intervals.start).astype("<i8"),
        intervals.kwh.astype("<f8"),
        intervals.quality.astype(np.uint8),
    )
    return zlib.compress(b"".join(column.tobytes() for column in columns), level=1)


def _inflate(packed: bytes) -> Intervals:
    if not packed:
        return Intervals.empty()
    data = zlib.decompress(packed)
    count = len(data) // INTERVAL_BYTES
    start = np.cumsum(np.frombuffer(data, "<i8", count))
    return Intervals(
        start,
        start + np.frombuffer(data, "<i8", count, offset=8 * count),
        np.frombuffer(data, "<f8", count, offset=16 * count),
        np.frombuffer(data, np.uint8, count, offset=24 * count),
    )
