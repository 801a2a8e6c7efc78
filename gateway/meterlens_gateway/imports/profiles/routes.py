"""Routes for import profiles."""

from typing import Annotated

from fastapi import Path

from meterlens_gateway.imports.profiles import service
from meterlens_shared.schemas.common import Id, Page
from meterlens_shared.schemas.data.import_history import ImportProfile, ProfileRequest
from meterlens_shared.web.access import ReadsRecords, UsesPlatform, WritesRecords
from meterlens_shared.web.routing import Cursor, Limit, api_router

Name = Annotated[Id, Path(description="The profile's name.")]

router = api_router("/v1/import-profiles", "Imports")


@router.get("")
def list_import_profiles(
    _: ReadsRecords, platform: UsesPlatform, cursor: Cursor = None, limit: Limit = 100
) -> Page[ImportProfile]:
    """List the profiles in order of name."""
    return service.list_profiles(platform, cursor, limit)


@router.get("/{name}")
def get_import_profile(_: ReadsRecords, platform: UsesPlatform, name: Name) -> ImportProfile:
    """Get one profile."""
    return service.get_profile(platform, name)


@router.put("/{name}")
def put_import_profile(_: WritesRecords, platform: UsesPlatform, name: Name, body: ProfileRequest) -> ImportProfile:
    """Save an import's options and columns under a name, in place of any that the name had."""
    return service.save_profile(platform, name, body.import_id)


@router.delete("/{name}", status_code=204)
def delete_import_profile(_: WritesRecords, platform: UsesPlatform, name: Name) -> None:
    """Delete a profile. Files that were sent with it already are still held to it."""
    service.delete_profile(platform, name)
