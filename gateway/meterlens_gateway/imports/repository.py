"""The list of imports, the meters that a file brings, and the registers that the next file carries on."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, case, delete, exists, func, insert, null, select, update

from meterlens_gateway.imports.readers.series.stored_readings import RegisterUpdate
from meterlens_shared.errors import NotFound
from meterlens_shared.jobs.queue import UNFINISHED
from meterlens_shared.schemas.admin.jobs import JobStatus
from meterlens_shared.series.arrays import RegisterReading
from meterlens_shared.store.bulk import insert_rows
from meterlens_shared.store.database import batches
from meterlens_shared.store.records.changes import create_missing
from meterlens_shared.store.records.meter_changes import note_meter_change
from meterlens_shared.store.series.extents import get_extent
from meterlens_shared.store.tables.imports import imports, record_changes, series_changes
from meterlens_shared.store.tables.operations import jobs
from meterlens_shared.store.tables.records import meters
from meterlens_shared.store.tables.series import extents, file_chunks, power, registers

# Kinds of job.
IMPORT = "import"
UNDO = "undo"
TIMEZONE_CORRECTION = "timezone_correction"

FIRST_ROWS = "first_rows"  # among a job's parameters
_FIRST_ROWS_PREFIX = "rows_"

_IMPORTS = (
    select(
        *jobs.c["position", "id", "kind", "params", "status", "key_id", "created_at", "ended_at"],
        *imports.c["file_name", "sha256", "size_bytes", "has_expired", "undo_job_id"],
    )
    .outerjoin_from(jobs, imports, imports.c.job_id == jobs.c.id)
    .where(jobs.c.service == "gateway", jobs.c.kind.in_((IMPORT, TIMEZONE_CORRECTION)))
    .order_by(jobs.c.position.desc())
)
_OF_METER = registers.c.meter_id == bindparam("meter")
_REGISTERS = select(registers.c.name, *registers.c[RegisterReading._fields]).where(_OF_METER).order_by("name", "time_s")
_DELETE_OUTDATED = delete(registers).where(
    _OF_METER,
    registers.c.name == bindparam("register"),
    (registers.c.time_s < bindparam("oldest_s"))
    | registers.c.time_s.between(bindparam("first_s"), bindparam("last_s")),
)


class StoredImport(NamedTuple):
    position: int
    id: str
    job_kind: str
    params: dict[str, Any]
    status: JobStatus
    key_id: str | None
    created_at: datetime
    ended_at: datetime | None
    file_name: str | None
    sha256: str | None
    size_bytes: int | None
    has_expired: bool | None  # None for an import of release 0.1, which recorded nothing
    undo_job_id: str | None
    result: Any = None  # a list leaves out the receipt and the error, which can be large
    error: Any = None

    @property
    def kind(self) -> str:
        return str(self.params.get("kind", self.job_kind))

    @property
    def is_dry_run(self) -> bool:
        return bool(self.params.get("dry_run"))


class ImportFilter(NamedTuple):
    status: JobStatus | None
    dry_run: bool | None
    search: str | None


def first_rows_file(job_id: str) -> str:
    """Name the file of a dry run's first rows. One that nobody collects is deleted as an abandoned upload is."""
    return f"{_FIRST_ROWS_PREFIX}{job_id}"


def delete_first_rows(connection: Connection) -> None:
    """Delete the first rows of every dry run, since their cells may name anybody in any way."""
    connection.execute(delete(file_chunks).where(file_chunks.c.file_id.startswith(_FIRST_ROWS_PREFIX, autoescape=True)))


def add_import(connection: Connection, job_id: str, created_at: datetime, file: Mapping[str, Any]) -> None:
    connection.execute(insert(imports).values(job_id=job_id, created_at=created_at, **file))


def list_imports(connection: Connection, wanted: ImportFilter, before: int | None, limit: int) -> list[StoredImport]:
    query = _IMPORTS.limit(limit)
    if wanted.status:
        query = query.where(jobs.c.status == wanted.status)
    if wanted.dry_run is not None:
        query = query.where(func.coalesce(jobs.c.params["dry_run"].as_boolean(), False) == wanted.dry_run)
    if wanted.search:
        query = query.where(imports.c.file_name.icontains(wanted.search, autoescape=True))
    if before is not None:
        query = query.where(jobs.c.position < before)
    return [StoredImport(*row) for row in connection.execute(query)]


def get_import(connection: Connection, job_id: str) -> StoredImport:
    query = _IMPORTS.add_columns(jobs.c.result, jobs.c.error).where(jobs.c.id == job_id)
    if (row := connection.execute(query).first()) is None:
        raise NotFound(f"There is no import {job_id!r}. GET /v1/imports lists them.")
    return StoredImport(*row)


def count_changed_series(connection: Connection, job_number: int) -> int:
    """Count the meters or sites to which a job has written readings or samples."""
    query = select(func.count(series_changes.c.owner_id.distinct())).where(series_changes.c.job_number == job_number)
    return connection.execute(query).scalar_one()


def count_changed_records(connection: Connection, job_number: int) -> int:
    """Count the records that a job has created or changed. A meter's handovers count with the meter."""
    kind = case((record_changes.c.kind == "handover", "meter"), else_=record_changes.c.kind)
    changed = select(kind, record_changes.c.owner_id).where(record_changes.c.job_number == job_number).distinct()
    return connection.execute(select(func.count()).select_from(changed.subquery())).scalar_one()


def changed_series(connection: Connection, job_number: int, after: str, limit: int) -> Sequence[str]:
    """List the meters or sites to which a job has written readings or samples, in order of id."""
    owner_id = series_changes.c.owner_id
    query = select(owner_id).where(series_changes.c.job_number == job_number, owner_id > after)
    return connection.scalars(query.distinct().order_by(owner_id).limit(limit)).all()


def changed_records(
    connection: Connection, job_number: int, kinds: Sequence[str], after: str, limit: int
) -> Sequence[str]:
    """List the owners of the records of these kinds that a job has created or changed, in order of id."""
    owner_id = record_changes.c.owner_id
    query = select(owner_id).filter_by(job_number=job_number).where(record_changes.c.kind.in_(kinds), owner_id > after)
    return connection.scalars(query.distinct().order_by(owner_id).limit(limit)).all()


def mark_undone(connection: Connection, job_id: str, undo_job_id: str) -> None:
    connection.execute(update(imports).filter_by(job_id=job_id).values(undo_job_id=undo_job_id))


def clear_file_names(connection: Connection, is_personal: Callable[[str], bool]) -> None:
    named = connection.execute(select(imports.c.job_id, imports.c.file_name).where(imports.c.file_name.is_not(None)))
    for job_ids in batches([job_id for job_id, name in named.all() if is_personal(name)]):
        connection.execute(update(imports).where(imports.c.job_id.in_(job_ids)).values(file_name=null()))


def expire_imports(connection: Connection, sent_before: datetime) -> int | None:
    """Mark old imports as past undoing, unless an undo is waiting, and return the last such job's number."""
    if not connection.scalar(select(exists().where(jobs.c.status.in_(UNFINISHED), jobs.c.kind == UNDO))):
        old = update(imports).filter_by(has_expired=False).where(imports.c.created_at < sent_before)
        connection.execute(old.values(has_expired=True, file_name=null()))
    return connection.scalar(_IMPORTS.where(imports.c.has_expired).limit(1))


def meters_with_data(connection: Connection, meter_ids: Sequence[str]) -> set[str]:
    """Find those of the meters that have readings, power or registers."""
    queries = (
        select(extents.c.owner_id).where(extents.c.kind == "readings", extents.c.owner_id.in_(meter_ids)),
        select(power.c.meter_id).where(power.c.meter_id.in_(meter_ids)),
        select(registers.c.meter_id).where(registers.c.meter_id.in_(meter_ids)),
    )
    return {meter_id for query in queries for meter_id in connection.scalars(query.distinct())}


def create_missing_meters(connection: Connection, meter_ids: Sequence[str], timezone: str | None) -> None:
    """Create the meters that do not exist, and give `timezone` to those that have none."""
    create_missing(connection, meters, meter_ids)
    if timezone:
        zoneless = update(meters).where(meters.c.id.in_(set(meter_ids)), meters.c.timezone.is_(None))
        if connection.execute(zoneless.values(timezone=timezone)).rowcount:
            note_meter_change(connection)


def read_registers(connection: Connection, meter_id: str) -> dict[str, list[RegisterReading]]:
    """Read each register's latest readings, oldest first, unless intervals have been stored since the last."""
    rows = connection.execute(_REGISTERS, {"meter": meter_id}).all()
    extent = get_extent(connection, "readings", meter_id) if rows else None
    found = {name: [RegisterReading(*row[1:]) for row in own] for name, own in groupby(rows, itemgetter(0))}
    return {name: kept for name, kept in found.items() if not extent or kept[-1].time_s >= extent.last_s}


def write_registers(connection: Connection, updates: Mapping[str, Mapping[str, RegisterUpdate]]) -> None:
    """Bring up to date the readings that are kept of these registers, which are given by meter and name."""
    outdated = []
    rows = []
    for meter_id, named in updates.items():
        for name, (oldest_s, first_s, last_s, added) in named.items():
            outdated.append(
                {"meter": meter_id, "register": name, "oldest_s": oldest_s, "first_s": first_s, "last_s": last_s}
            )
            rows += [(meter_id, name, *reading) for reading in added]
    connection.execute(_DELETE_OUTDATED, outdated)
    insert_rows(connection, registers, rows)
