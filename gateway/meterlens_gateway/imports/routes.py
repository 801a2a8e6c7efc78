"""Routes that send imports, list them and take them back."""

from typing import Annotated

from fastapi import Path, Query, Request

from meterlens_gateway.imports import service
from meterlens_gateway.imports.repository import ImportFilter
from meterlens_gateway.imports.undo import service as undo
from meterlens_gateway.uploads import FILE_BODY
from meterlens_shared.schemas.admin.jobs import Job, JobStatus
from meterlens_shared.schemas.common import Id, Page, Text
from meterlens_shared.schemas.data.import_history import Import, ImportSubject, ImportSummary
from meterlens_shared.schemas.data.imports import FirstRows, ImportRequest
from meterlens_shared.web.access import ReadsRecords, UsesPlatform, WritesRecords
from meterlens_shared.web.routing import Cursor, Limit, api_router

ImportId = Annotated[Id, Path(description="The id of the import's job.")]

router = api_router("/v1/imports", "Imports")


@router.post("", status_code=202, openapi_extra=FILE_BODY)
async def import_file(
    caller: WritesRecords, platform: UsesPlatform, request: Request, options: Annotated[ImportRequest, Query()]
) -> Job:
    """Import the body: CSV, xlsx, Parquet, JSON, Green Button XML or NEM12, plain or zipped.

    The job's result is the receipt. Where the file can be read in more than one way, the job fails with the code
    `option_needed`, and its error has the `option` that would settle it and any `choices`. Offers and ratings also
    need the scope `offers:write`.
    """
    return await service.start_import(platform, caller, request.stream(), options)


@router.get("")
def list_imports(
    _: ReadsRecords,
    platform: UsesPlatform,
    status: Annotated[JobStatus | None, Query(description="Keeps the imports whose job has this status.")] = None,
    dry_run: Annotated[bool | None, Query(description="Keeps the dry runs, or if false all the others.")] = None,
    search: Annotated[Text | None, Query(description="Part of the file's name.")] = None,
    cursor: Cursor = None,
    limit: Limit = 100,
) -> Page[ImportSummary]:
    """List every key's imports, dry runs and corrections of a time zone, newest first."""
    return service.list_imports(platform, ImportFilter(status, dry_run, search), cursor, limit)


@router.get("/{job_id}")
def get_import(_: ReadsRecords, platform: UsesPlatform, job_id: ImportId) -> Import:
    """Get an import, with its receipt or its error."""
    return service.get_import(platform, job_id)


@router.get("/{job_id}/subjects")
def list_import_subjects(
    _: ReadsRecords, platform: UsesPlatform, job_id: ImportId, cursor: Cursor = None, limit: Limit = 100
) -> Page[ImportSubject]:
    """List the meters or sites that an import gave values, or the records that it created or changed.

    It answers for as long as the import can be undone.
    """
    return service.list_subjects(platform, job_id, cursor, limit)


@router.post("/{job_id}/first-rows")
def collect_first_rows(caller: WritesRecords, platform: UsesPlatform, job_id: ImportId) -> FirstRows:
    """Collect the first rows of a file that you sent with `dry_run` and `first_rows`, to choose its columns by.

    They may be personal data, so they are given once and then deleted. Uncollected, they go after an hour.
    """
    return service.collect_first_rows(platform, caller, job_id)


@router.post("/{job_id}/undo", status_code=202)
def undo_import(caller: WritesRecords, platform: UsesPlatform, job_id: ImportId) -> Job:
    """Put back what an import replaced and remove what it added, except where a later change stands.

    It also takes back one that failed or was cancelled part-way. Offers and ratings also need `offers:write`.
    """
    return undo.start_undo(platform, caller, job_id)
