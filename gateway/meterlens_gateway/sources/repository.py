"""Rows of sources and their files, and the jobs that look at them.

Whoever changes a source's files or alarms first locks its row, so that gateways and workers take turns.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, and_, case, delete, exists, func, insert, null, select, update

from meterlens_shared.errors import NotFound
from meterlens_shared.jobs.queue import UNFINISHED
from meterlens_shared.schemas.data.sources import FileStatus, SourceDefinition, SourceFile
from meterlens_shared.store.database import batches
from meterlens_shared.store.records.sources import FETCH, IS_LOOK
from meterlens_shared.store.tables.imports import imports
from meterlens_shared.store.tables.operations import jobs
from meterlens_shared.store.tables.sources import source_files as files
from meterlens_shared.store.tables.sources import sources

FileRow = Row[Any]

_IS_WAITING = files.c.state == "waiting"
_STATUS = case(
    (files.c.state == "too_large", "refused"),
    (files.c.state != "taken", files.c.state),
    (imports.c.undo_job_id.is_not(None), "undone"),
    (jobs.c.status == "succeeded", "imported"),
    (jobs.c.status == "failed", "refused"),
    (jobs.c.status == "cancelled", "cancelled"),
    else_="importing",
)
_later = files.alias("later")
_IS_LATEST = ~exists().where(
    _later.c.source == files.c.source,
    _later.c.name_digest == files.c.name_digest,
    _later.c.id > files.c.id,
    _later.c.state != "waiting",
)
_FILES = (
    select(files, _STATUS.label("status"), jobs.c.error)
    .add_columns(and_(_STATUS.not_in(("waiting", "importing", "imported")), _IS_LATEST).label("can_retry"))
    .outerjoin_from(files, jobs, jobs.c.id == files.c.import_id)
    .outerjoin(imports, imports.c.job_id == files.c.import_id)
)


@dataclass(frozen=True)
class StoredSource:
    name: str
    definition: SourceDefinition
    credentials: str | None  # sealed
    saved_at: datetime
    paused: bool
    next_look_at: datetime
    looked_at: datetime | None
    failures: int
    error: str | None
    last_file_at: datetime | None
    due_at: datetime | None
    counted_from: datetime


def own_id(name: str) -> str:
    """Name a source's lane of jobs. It also stands in place of a key's id, on its imports and in the audit log."""
    return f"source:{name}"


def _as_source(row: Mapping[Any, Any]) -> StoredSource:
    return StoredSource(**{**row, "definition": SourceDefinition.model_validate(row["definition"])})


def list_sources(connection: Connection) -> list[StoredSource]:
    return [_as_source(row) for row in connection.execute(select(sources).order_by("name")).mappings()]


def find_source(connection: Connection, name: str, lock: bool = False) -> StoredSource | None:
    query = select(sources).filter_by(name=name)
    row = connection.execute(query.with_for_update() if lock else query).mappings().first()
    return _as_source(row) if row else None


def get_source(connection: Connection, name: str, lock: bool = False) -> StoredSource:
    if (source := find_source(connection, name, lock)) is None:
        raise NotFound(f"There is no source {name!r}. GET /v1/sources lists them.")
    return source


def sources_to_tend(connection: Connection, time: datetime) -> Sequence[str]:
    """List the running sources with a look or a file due, or with an import that is yet to be reviewed."""
    is_due = (sources.c.next_look_at <= time) | (sources.c.due_at <= time)
    has_news = exists().where(files.c.source == sources.c.name, ~files.c.is_reviewed, ~_IS_WAITING)
    return connection.scalars(select(sources.c.name).where(is_due | has_news, ~sources.c.paused)).all()


def count_sources(connection: Connection) -> int:
    return connection.execute(select(func.count()).select_from(sources)).scalar_one()


def add_source(connection: Connection, name: str, **columns: Any) -> None:
    connection.execute(insert(sources).values(name=name, **columns))


def update_source(connection: Connection, name: str, **columns: Any) -> None:
    connection.execute(update(sources).filter_by(name=name).values(columns))


def delete_source(connection: Connection, name: str) -> None:
    connection.execute(delete(sources).filter_by(name=name))


def add_job(connection: Connection, job: Mapping[str, Any]) -> None:
    connection.execute(insert(jobs), job)


def unfinished_look_time(connection: Connection, name: str) -> datetime | None:
    """Find when the oldest look that has not ended was queued."""
    query = select(func.min(jobs.c.created_at)).where(jobs.c.status.in_(UNFINISHED), jobs.c.lane == own_id(name))
    return connection.scalar(query)


def delete_looks(connection: Connection, ended_before: datetime) -> None:
    connection.execute(delete(jobs).where(IS_LOOK, jobs.c.ended_at < ended_before))


def count_unfinished_imports(connection: Connection) -> int:
    """Count those of all the sources together."""
    query = select(func.count()).where(jobs.c.status.in_(UNFINISHED), jobs.c.key_id.startswith(own_id("")))
    return connection.execute(query.where(jobs.c.kind != FETCH)).scalar_one()


def latest_versions(connection: Connection, name: str) -> dict[str, FileRow]:
    """Find the version of each file that was last dealt with, by the digest of its name."""
    query = select(*files.c["id", "name_digest", "version", "sha256", "is_wanted_again"]).filter_by(source=name)
    return {row.name_digest: row for row in connection.execute(query.where(~_IS_WAITING, _IS_LATEST))}


def waiting_files(connection: Connection, name: str) -> dict[str, FileRow]:
    query = select(files).filter_by(source=name).where(_IS_WAITING)
    return {row.name_digest: row for row in connection.execute(query)}


def replace_waiting_files(connection: Connection, name: str, rows: Sequence[Mapping[str, Any]]) -> None:
    connection.execute(delete(files).filter_by(source=name).where(_IS_WAITING))
    if rows:
        connection.execute(insert(files), rows)


def add_file(connection: Connection, row: Mapping[str, Any]) -> None:
    """Record a version that has been dealt with, in place of any row that says that the file waits."""
    connection.execute(delete(files).filter_by(source=row["source"], name_digest=row["name_digest"]).where(_IS_WAITING))
    connection.execute(insert(files), row)


def update_file(connection: Connection, file_id: int, **columns: Any) -> None:
    connection.execute(update(files).filter_by(id=file_id).values(columns))


def _files_of(connection: Connection, name: str, *conditions: ColumnElement[bool], limit: int) -> Sequence[FileRow]:
    query = _FILES.where(files.c.source == name, *conditions).order_by(files.c.id.desc())
    return connection.execute(query.limit(limit)).all()


def find_same_bytes(connection: Connection, name: str, sha256: str) -> FileRow | None:
    """Find the latest file with these bytes whose import is not known to have come to nothing."""
    was_imported = _STATUS.in_(("importing", "imported", "undone"))
    return next(iter(_files_of(connection, name, files.c.sha256 == sha256, was_imported, limit=1)), None)


def unreviewed_files(connection: Connection, name: str) -> Sequence[FileRow]:
    """List the files whose import has ended since the last review, oldest first."""
    query = _FILES.where(files.c.source == name, ~files.c.is_reviewed, _STATUS.not_in(("waiting", "importing")))
    return connection.execute(query.order_by(files.c.id)).all()


def count_arrivals(connection: Connection, name: str, since: datetime | None = None, digest: str = "") -> int:
    """Count the files that came since a time, or under a name. A duplicate is no arrival, and a refused file is."""
    query = select(func.count()).where(files.c.source == name, files.c.state.in_(("taken", "too_large")))
    query = query.where(files.c.name_digest == digest) if digest else query.where(files.c.recorded_at > since)
    return connection.execute(query).scalar_one()


def has_duplicates(connection: Connection, name: str, since: datetime) -> bool:
    query = select(files.c.id).filter_by(source=name, state="duplicate").where(files.c.recorded_at > since)
    return connection.scalar(query.limit(1)) is not None


def _as_file(row: FileRow) -> SourceFile:
    fields = {name: getattr(row, name) for name in SourceFile.model_fields}
    if row.status == "refused" and row.error:
        fields["reason"] = row.error["detail"]
    if row.is_wanted_again and row.can_retry:
        fields |= {"reason": "It will be taken again when it is next found.", "can_retry": False}
    return SourceFile(**fields)


def list_files(
    connection: Connection, name: str, status: FileStatus | None, before: int | None, limit: int
) -> list[SourceFile]:
    conditions: list[ColumnElement[bool]] = [_STATUS.in_([status])] if status else []
    if before is not None:
        conditions.append(files.c.id < before)
    return [_as_file(row) for row in _files_of(connection, name, *conditions, limit=limit)]


def get_file(connection: Connection, name: str, file_id: int) -> FileRow:
    if not (found := _files_of(connection, name, files.c.id == file_id, limit=1)):
        raise NotFound(f"This source has no file {file_id}. GET its /files lists them.")
    return found[0]


def clear_source_file_names(connection: Connection, is_personal: Callable[[str], bool]) -> None:
    named = connection.execute(select(files.c.id, files.c.name).where(files.c.name.is_not(None))).all()
    for file_ids in batches([file_id for file_id, name in named if is_personal(name)]):
        connection.execute(update(files).where(files.c.id.in_(file_ids)).values(name=null()))


def expire_file_names(connection: Connection, recorded_before: datetime) -> None:
    old = update(files).where(files.c.name.is_not(None), ~_IS_WAITING, files.c.recorded_at < recorded_before)
    connection.execute(old.values(name=null()))
