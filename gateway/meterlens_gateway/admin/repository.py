"""API keys, jobs and the audit log. A key has 256 random bits, so a plain SHA-256 keeps it from being read back."""

import hashlib
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, RowMapping, insert, or_, select, true, update

from meterlens_shared.clock import now
from meterlens_shared.errors import NotFound
from meterlens_shared.schemas.admin.audit import AuditEntry, Subject
from meterlens_shared.schemas.admin.jobs import Job, ListedJob
from meterlens_shared.schemas.admin.keys import Caller, Key, KeyRequest, NewKey
from meterlens_shared.store.records.callers import caller_names, is_live_key
from meterlens_shared.store.records.meters import get_meter
from meterlens_shared.store.tables.operations import api_keys, audit_log, jobs

# With `everyone`, a scope reaches the jobs that it could have started itself. The gateway's own jobs change records.
_JOBS_OF_SCOPE = {
    "records:write": jobs.c.service == "gateway",
    "models:write": jobs.c.kind.in_(("train", "train-equipment", "model-import", "run")),
}


@dataclass(frozen=True)
class AuditFilter:
    """Which entries to list. None matches any."""

    subject: Subject | None
    subject_id: str | None
    key_id: str | None
    since: datetime | None
    until: datetime | None


@dataclass(frozen=True)
class JobFilter:
    """Which jobs to list. None matches any."""

    everyone: bool
    status: str | None
    service: str | None
    kind: str | None


def key_digest(secret: bytes) -> str:
    return hashlib.sha256(secret).hexdigest()


def _key_from_row(row: RowMapping) -> Key:
    return Key(**{name: row[name] for name in Key.model_fields})


def create_key(connection: Connection, request: KeyRequest) -> NewKey:
    if request.meter_id is not None:
        get_meter(connection, request.meter_id)
    secret = f"ml_{secrets.token_urlsafe(32)}"
    fields = request.model_dump() | {"id": f"key_{secrets.token_hex(8)}", "created_at": now(), "revoked_at": None}
    connection.execute(insert(api_keys), fields | {"digest": key_digest(secret.encode())})
    return NewKey(**fields, key=secret)


def find_caller(connection: Connection, digest: str) -> Caller | None:
    row = connection.execute(select(api_keys).filter_by(digest=digest).where(is_live_key())).first()
    return Caller(key_id=row.id, scopes=row.scopes, meter_id=row.meter_id) if row else None


def list_keys(connection: Connection, after: str, limit: int, search: str | None) -> list[Key]:
    query = select(api_keys).where(api_keys.c.id > after).order_by(api_keys.c.id).limit(limit)
    if search:
        fields = (api_keys.c.id, api_keys.c.name, api_keys.c.meter_id)
        query = query.where(or_(*(field.icontains(search, autoescape=True) for field in fields)))
    return [_key_from_row(row) for row in connection.execute(query).mappings()]


def lock_admin_keys(connection: Connection) -> list[str]:
    """List the live admin keys' ids, and lock them so that two cannot each revoke itself at once."""
    live = select(api_keys).where(is_live_key(), api_keys.c.meter_id.is_(None)).order_by(api_keys.c.id)
    return [row.id for row in connection.execute(live.with_for_update()) if "admin" in row.scopes]


def revoke_key(connection: Connection, key_id: str) -> Key:
    connection.execute(update(api_keys).filter_by(id=key_id, revoked_at=None).values(revoked_at=now()))
    if (row := connection.execute(select(api_keys).filter_by(id=key_id)).mappings().first()) is None:
        raise NotFound(f"There is no key {key_id!r}. GET /v1/keys lists them.")
    return _key_from_row(row)


def _reachable_jobs(caller: Caller, everyone: bool) -> ColumnElement[bool]:
    if caller.may("admin"):
        return true()
    shared = [theirs for scope, theirs in _JOBS_OF_SCOPE.items() if everyone and caller.may(scope)]
    return or_(jobs.c.key_id == caller.key_id, *shared)


def require_job(connection: Connection, caller: Caller, job_id: str, everyone: bool) -> None:
    """Refuse a job that is beyond the caller's reach as if it did not exist."""
    if connection.scalar(select(jobs.c.id).where(jobs.c.id == job_id, _reachable_jobs(caller, everyone))) is None:
        raise NotFound(f"There is no job {job_id!r} that this key submitted.")


def list_jobs(
    connection: Connection, caller: Caller, wanted: JobFilter, before: int | None, limit: int
) -> list[tuple[int, ListedJob]]:
    """List jobs with their positions, newest first and without shards."""
    equal = {"status": wanted.status, "service": wanted.service, "kind": wanted.kind}
    query = select(jobs).filter_by(parent_id=None, **{name: value for name, value in equal.items() if value})
    query = query.where(_reachable_jobs(caller, wanted.everyone))
    if before is not None:
        query = query.where(jobs.c.position < before)
    rows = connection.execute(query.order_by(jobs.c.position.desc()).limit(limit)).mappings().all()
    names = caller_names(connection, (row["key_id"] for row in rows))

    def listed(row: RowMapping) -> ListedJob:
        stored = {name: row[name] for name in (*Job.model_fields, "key_id")}
        return ListedJob(**stored, key_name=names.get(row["key_id"]), dry_run=bool(row["params"].get("dry_run")))

    return [(row["position"], listed(row)) for row in rows]


def add_audit_entries(connection: Connection, entries: Sequence[Mapping[str, Any]]) -> None:
    connection.execute(insert(audit_log), entries)


def list_audit_entries(
    connection: Connection, wanted: AuditFilter, before: int | None, limit: int
) -> list[tuple[int, AuditEntry]]:
    """List entries with their positions, newest first."""
    equal = {"subject": wanted.subject, "subject_id": wanted.subject_id, "key_id": wanted.key_id}
    query = select(audit_log).filter_by(**{name: value for name, value in equal.items() if value is not None})
    if wanted.since:
        query = query.where(audit_log.c.time >= wanted.since)
    if wanted.until:
        query = query.where(audit_log.c.time < wanted.until)
    if before is not None:
        query = query.where(audit_log.c.position < before)
    rows = connection.execute(query.order_by(audit_log.c.position.desc()).limit(limit)).mappings().all()
    names = caller_names(connection, (row["key_id"] for row in rows))
    stored = AuditEntry.model_fields.keys() - {"name"}
    return [
        (row["position"], AuditEntry(**{field: row[field] for field in stored}, name=names.get(row["key_id"])))
        for row in rows
    ]
