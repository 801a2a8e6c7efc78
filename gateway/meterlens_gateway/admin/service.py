"""Use cases for keys, the audit log, jobs and model versions."""

from collections.abc import AsyncIterable, Sequence

from meterlens_gateway.admin import repository
from meterlens_gateway.admin.repository import AuditFilter, JobFilter
from meterlens_gateway.uploads import submit_upload
from meterlens_shared.clock import now
from meterlens_shared.errors import Conflict, InvalidInput
from meterlens_shared.jobs.training import model_lane
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.admin.audit import AuditEntry
from meterlens_shared.schemas.admin.jobs import Job, ListedJob
from meterlens_shared.schemas.admin.keys import Caller, Key, KeyRequest, NewKey
from meterlens_shared.schemas.admin.models import ModelVersion
from meterlens_shared.schemas.common import Page
from meterlens_shared.web.routing import number_cursor, page_by_id, page_by_position, text_cursor


def create_key(platform: Platform, request: KeyRequest) -> NewKey:
    if request.expires_at and request.expires_at <= now():
        raise InvalidInput("`expires_at` is in the past.")
    with platform.records.write() as connection:
        return repository.create_key(connection, request)


def create_first_admin_key(platform: Platform) -> NewKey | None:
    """Make an admin key if there is none, stored or configured."""
    with platform.records.write() as connection:
        if platform.settings.admin_key or repository.lock_admin_keys(connection):
            return None
        return repository.create_key(connection, KeyRequest(name="First admin key", scopes=["admin"]))


def list_keys(platform: Platform, search: str | None, cursor: str | None, limit: int) -> Page[Key]:
    with platform.records.read() as connection:
        return page_by_id(repository.list_keys(connection, text_cursor(cursor), limit + 1, search), limit)


def revoke_key(platform: Platform, caller: Caller, key_id: str) -> Key:
    with platform.records.write() as connection:
        is_last = repository.lock_admin_keys(connection) == [key_id] and not platform.settings.admin_key
        if is_last and key_id == caller.key_id:
            raise Conflict("This is the last admin key. Make another one first, and revoke this one with that.")
        return repository.revoke_key(connection, key_id)


def list_audit_entries(platform: Platform, wanted: AuditFilter, cursor: str | None, limit: int) -> Page[AuditEntry]:
    with platform.records.read() as connection:
        found = repository.list_audit_entries(connection, wanted, number_cursor(cursor), limit + 1)
    return page_by_position(found, limit)


def list_jobs(platform: Platform, caller: Caller, wanted: JobFilter, cursor: str | None, limit: int) -> Page[ListedJob]:
    with platform.records.read() as connection:
        found = repository.list_jobs(connection, caller, wanted, number_cursor(cursor), limit + 1)
    return page_by_position(found, limit)


def get_job(platform: Platform, caller: Caller, job_id: str, everyone: bool) -> Job:
    with platform.records.read() as connection:
        repository.require_job(connection, caller, job_id, everyone)
    return platform.jobs.get(job_id)


def cancel_job(platform: Platform, caller: Caller, job_id: str, everyone: bool) -> Job:
    with platform.records.read() as connection:
        repository.require_job(connection, caller, job_id, everyone)
    return platform.jobs.cancel(job_id)


def list_models(platform: Platform, services: Sequence[str]) -> Page[ModelVersion]:
    return Page(items=[version for service in services for version in platform.registry.versions(service)])


def get_model(platform: Platform, service: str, version: int) -> ModelVersion:
    return platform.registry.get(service, version)


def delete_model(platform: Platform, service: str, version: int) -> None:
    platform.registry.delete(service, version)


def promote_model(platform: Platform, service: str, version: int) -> ModelVersion:
    return platform.registry.promote(service, version)


def roll_back_model(platform: Platform, service: str) -> ModelVersion:
    return platform.registry.roll_back(service)


def export_model(platform: Platform, service: str, version: int) -> bytes:
    """Return a version's zip file."""
    return platform.registry.archive(platform.registry.get(service, version))


async def import_model(
    platform: Platform, caller: Caller, service: str, archive: AsyncIterable[bytes], promote: bool
) -> Job:
    """Store an exported model, and submit the job that opens it and enters it in the registry."""

    def submit(file_id: str) -> Job:
        params = {"promote": promote}
        lane = model_lane(service)
        return platform.jobs.submit(service, "model-import", params, key_id=caller.key_id, lane=lane, file_id=file_id)

    return await submit_upload(platform.series, archive, submit)
