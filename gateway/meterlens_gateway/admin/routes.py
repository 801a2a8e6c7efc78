"""Routes for keys, the audit log, jobs and model versions."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response

from meterlens_gateway.admin import service as admin
from meterlens_gateway.admin.repository import AuditFilter, JobFilter
from meterlens_gateway.state import UsesGateway
from meterlens_gateway.uploads import FILE_BODY
from meterlens_shared.registry.archive import MAX_ARCHIVE_BYTES
from meterlens_shared.schemas.admin.audit import AuditEntry, Subject
from meterlens_shared.schemas.admin.jobs import Job, JobStatus, ListedJob
from meterlens_shared.schemas.admin.keys import Key, KeyRequest, NewKey
from meterlens_shared.schemas.admin.models import ModelVersion
from meterlens_shared.schemas.common import Id, Page, Text
from meterlens_shared.settings import SERVICES, ServiceName
from meterlens_shared.web.access import AnyKey, IsAdmin, ReadsModels, UsesPlatform, WritesModels
from meterlens_shared.web.routing import BINARY, Cursor, From, Limit, To, api_router
from meterlens_shared.web.state import UsesState

Version = Annotated[int, Path(ge=1, le=10**9)]
KeySearch = Annotated[Text | None, Query(description="Part of a key's name or id, or of its meter's id.")]
Everyone = Annotated[
    bool,
    Query(
        description="Reaches others' and schedules' jobs too: imports with `records:write`, and trainings and fleet "
        "runs with `models:write`."
    ),
]

keys = api_router("/v1", "Keys")
jobs = api_router("/v1/jobs", "Jobs")
models = api_router("/v1/models", "Models")


@keys.post("/keys", status_code=201)
def create_key(_: IsAdmin, platform: UsesPlatform, body: KeyRequest, state: UsesState) -> NewKey:
    """Make a key. Its secret is in this reply alone."""
    key = admin.create_key(platform, body)
    state.audit_subjects = [("key", key.id)]
    return key


@keys.get("/keys")
def list_keys(
    _: IsAdmin, platform: UsesPlatform, search: KeySearch = None, cursor: Cursor = None, limit: Limit = 1000
) -> Page[Key]:
    """List the stored keys, revoked ones included."""
    return admin.list_keys(platform, search, cursor, limit)


@keys.delete("/keys/{key_id}")
def revoke_key(caller: IsAdmin, platform: UsesPlatform, gateway: UsesGateway, key_id: Id) -> Key:
    """Revoke a key: at once at this gateway, and within a second at its replicas."""
    key = admin.revoke_key(platform, caller, key_id)
    gateway.authenticator.clear_cache()
    return key


@keys.get("/audit")
def list_audit_entries(
    _: IsAdmin,
    platform: UsesPlatform,
    gateway: UsesGateway,
    subject: Subject | None = None,
    subject_id: Text | None = None,
    key_id: Id | None = None,
    since: From = None,
    to: To = None,
    cursor: Cursor = None,
    limit: Limit = 100,
) -> Page[AuditEntry]:
    """List who read or changed a customer, a meter, a model or a key, newest first."""
    gateway.audit_trail.flush()
    return admin.list_audit_entries(platform, AuditFilter(subject, subject_id, key_id, since, to), cursor, limit)


@jobs.get("")
def list_jobs(
    caller: AnyKey,
    platform: UsesPlatform,
    status: JobStatus | None = None,
    service: Id | None = None,
    kind: Id | None = None,
    everyone: Everyone = False,
    cursor: Cursor = None,
    limit: Limit = 100,
) -> Page[ListedJob]:
    """List this key's jobs, or all of them for an admin key, newest first."""
    return admin.list_jobs(platform, caller, JobFilter(everyone, status, service, kind), cursor, limit)


@jobs.get("/{job_id}")
def get_job(caller: AnyKey, platform: UsesPlatform, job_id: Id, everyone: Everyone = False) -> Job:
    """Get a job's progress, and its result or error once it has ended."""
    return admin.get_job(platform, caller, job_id, everyone)


@jobs.post("/{job_id}/cancel")
def cancel_job(caller: AnyKey, platform: UsesPlatform, job_id: Id, everyone: Everyone = False) -> Job:
    """Cancel a waiting job at once, or a running one when it next reports progress."""
    return admin.cancel_job(platform, caller, job_id, everyone)


@models.get("")
def list_all_models(_: ReadsModels, platform: UsesPlatform) -> Page[ModelVersion]:
    """List every service's versions, with their metrics."""
    return admin.list_models(platform, SERVICES)


@models.get("/{service}")
def list_models(_: ReadsModels, platform: UsesPlatform, service: ServiceName) -> Page[ModelVersion]:
    """List a service's versions, newest first."""
    return admin.list_models(platform, [service])


@models.get("/{service}/versions/{version}")
def get_model(_: ReadsModels, platform: UsesPlatform, service: ServiceName, version: Version) -> ModelVersion:
    """Get one version, with its metrics and what it was trained on."""
    return admin.get_model(platform, service, version)


@models.delete("/{service}/versions/{version}", status_code=204)
def delete_model(_: WritesModels, platform: UsesPlatform, service: ServiceName, version: Version) -> None:
    """Delete an old version for good. The live, the newest and the shipped ones stay."""
    admin.delete_model(platform, service, version)


@models.post("/{service}/versions/{version}/promote")
def promote_model(_: WritesModels, platform: UsesPlatform, service: ServiceName, version: Version) -> ModelVersion:
    """Make a version live. The next request uses it."""
    return admin.promote_model(platform, service, version)


@models.post("/{service}/rollback")
def roll_back_model(_: WritesModels, platform: UsesPlatform, service: ServiceName) -> ModelVersion:
    """Make live again the version that was live before, and return it."""
    return admin.roll_back_model(platform, service)


@models.get(
    "/{service}/versions/{version}/export",
    response_class=Response,
    responses={200: {"content": {"application/zip": BINARY}}},
)
def export_model(_: IsAdmin, platform: UsesPlatform, service: ServiceName, version: Version) -> Response:
    """Download a version as one file. It needs `admin`, since a model can reveal what it was trained on."""
    headers = {"Content-Disposition": f'attachment; filename="{service}-{version}.zip"'}
    return Response(admin.export_model(platform, service, version), headers=headers, media_type="application/zip")


@models.post("/{service}/import", status_code=202, openapi_extra=FILE_BODY, max_body_size=MAX_ARCHIVE_BYTES)
async def import_model(
    caller: WritesModels, platform: UsesPlatform, request: Request, service: ServiceName, promote: bool = False
) -> Job:
    """Enter an exported model as a new version, once the service's code has opened it. The result is that version."""
    return await admin.import_model(platform, caller, service, request.stream(), promote)


router = APIRouter()
router.include_router(jobs)
router.include_router(models)
router.include_router(keys)
