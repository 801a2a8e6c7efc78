"""Use cases for import profiles."""

from meterlens_gateway.imports import repository as imports
from meterlens_gateway.imports.profiles import repository
from meterlens_gateway.imports.profiles.layouts import layout_of
from meterlens_shared.clock import now
from meterlens_shared.errors import Conflict
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.common import Page
from meterlens_shared.schemas.data.import_history import ImportProfile
from meterlens_shared.schemas.data.imports import ImportOptions, Interpretation
from meterlens_shared.web.routing import page_by_position, text_cursor

# These speak of one file. Saved, they would send the next to the wrong meter, or let it replace finer readings.
UNSAVED_OPTIONS = {"meter_id", "site_id", "issued_at", "dry_run", "replace_finer"}


def list_profiles(platform: Platform, cursor: str | None, limit: int) -> Page[ImportProfile]:
    with platform.records.read() as connection:
        found = repository.list_profiles(connection, text_cursor(cursor), limit + 1)
    return page_by_position([(profile.name, profile) for profile in found], limit)


def get_profile(platform: Platform, name: str) -> ImportProfile:
    with platform.records.read() as connection:
        return repository.get_profile(connection, name)


def save_profile(platform: Platform, name: str, import_id: str) -> ImportProfile:
    """Save the options and the columns of an import that succeeded."""
    with platform.records.read() as connection:
        job = imports.get_import(connection, import_id)
    if job.job_kind != imports.IMPORT or job.result is None:
        raise Conflict("A profile is saved from an import or a dry run that has succeeded. Give the id of one.")
    parts = [Interpretation.model_validate(part) for part in job.result["interpretation"]]
    if any(part.layout is None and part.format not in ("green_button", "nem12") for part in parts):
        raise Conflict("That import's receipt does not list its file's columns. Send the file again as a dry run.")
    layouts = {layout.fingerprint: layout for layout in map(layout_of, parts)}
    saved = ImportOptions.model_fields.keys() - UNSAVED_OPTIONS
    options = {option: value for option, value in job.params.items() if option in saved}
    profile = ImportProfile(name=name, options=options, layouts=list(layouts.values()), saved_at=now())
    with platform.records.write() as connection:
        repository.save_profile(connection, profile)
    return profile


def delete_profile(platform: Platform, name: str) -> None:
    with platform.records.write() as connection:
        repository.get_profile(connection, name)
        repository.delete_profile(connection, name)
