"""Routes that set up sources, run them and list their files."""

from typing import Annotated

from fastapi import Path, Query

from meterlens_gateway.sources import service
from meterlens_shared.schemas.admin.jobs import Job
from meterlens_shared.schemas.common import Id, Page
from meterlens_shared.schemas.data.sources import FileStatus, Source, SourceFile, SourceRequest
from meterlens_shared.web.access import ReadsRecords, UsesPlatform, WritesSources
from meterlens_shared.web.routing import Cursor, Limit, api_router

Name = Annotated[Id, Path(description="The source's name, as its maker chose it.")]
FileId = Annotated[int, Path(ge=1, lt=2**63, description="The file's `id`, from the source's list.")]

router = api_router("/v1/sources", "Sources")


@router.get("")
def list_sources(_: ReadsRecords, platform: UsesPlatform) -> Page[Source]:
    """List every source, with its state and its alarms."""
    return service.list_sources(platform)


@router.get("/{source}")
def get_source(_: ReadsRecords, platform: UsesPlatform, source: Name) -> Source:
    """Get a source. Its credentials are never shown."""
    return service.get_source(platform, source)


@router.put("/{source}")
def put_source(caller: WritesSources, platform: UsesPlatform, source: Name, request: SourceRequest) -> Source:
    """Create or replace a source. Unless it is paused, it is looked at within seconds.

    It remembers the files that it has taken. Offers and ratings also need the scope `offers:write`.
    """
    return service.put_source(platform, caller, source, request)


@router.delete("/{source}", status_code=204)
def delete_source(_: WritesSources, platform: UsesPlatform, source: Name) -> None:
    """Delete a source with its credentials, its alarms and its memory of files. What it imported stays."""
    service.delete_source(platform, source)


@router.post("/{source}/pause")
def pause_source(_: WritesSources, platform: UsesPlatform, source: Name) -> Source:
    """Stop its scheduled looks, and its alarms for missing and refused files."""
    return service.set_paused(platform, source, True)


@router.post("/{source}/resume")
def resume_source(_: WritesSources, platform: UsesPlatform, source: Name) -> Source:
    """Start it again, also after a restore. It takes whatever came meanwhile."""
    return service.set_paused(platform, source, False)


@router.post("/{source}/test", status_code=202)
def try_source(caller: WritesSources, platform: UsesPlatform, source: Name) -> Job:
    """Connect from a worker, and take nothing. The result lists the `files`, and has a `dry_run_id` for the latest."""
    return service.start_test(platform, caller, source)


@router.post("/{source}/fetch", status_code=202)
def fetch_source(caller: WritesSources, platform: UsesPlatform, source: Name) -> Job:
    """Look now, even if it is paused. The result has the `import_ids`, and counts the files that are `waiting`."""
    return service.fetch_now(platform, caller, source)


@router.get("/{source}/files")
def list_source_files(
    _: ReadsRecords,
    platform: UsesPlatform,
    source: Name,
    status: Annotated[FileStatus | None, Query(description="Keeps the files that have this status.")] = None,
    cursor: Cursor = None,
    limit: Limit = 100,
) -> Page[SourceFile]:
    """List each version of each file that it has found, newest first, with its import."""
    return service.list_files(platform, source, status, cursor, limit)


@router.post("/{source}/files/{file_id}/retry", status_code=202)
def retry_source_file(caller: WritesSources, platform: UsesPlatform, source: Name, file_id: FileId) -> Job:
    """Fetch again a file that was refused, cancelled, undone or a duplicate, and import it with today's profile."""
    return service.retry_file(platform, caller, source, file_id)
