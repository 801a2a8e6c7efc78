"""Use cases for sources. Fetching and testing are jobs, in `tasks`."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from meterlens_gateway.imports.service import require_scope_for, with_profile
from meterlens_gateway.sources import repository
from meterlens_gateway.sources.alarms import repository as alarms
from meterlens_gateway.sources.places.checks import check_place, server_of
from meterlens_gateway.sources.repository import StoredSource
from meterlens_gateway.sources.schedule import next_deadline
from meterlens_gateway.sources.sealing import seal, unseal, unseal_if_possible
from meterlens_shared.clock import now
from meterlens_shared.errors import Conflict, InvalidInput
from meterlens_shared.jobs.queue import new_job_row
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.admin.jobs import Job
from meterlens_shared.schemas.admin.keys import Caller
from meterlens_shared.schemas.common import Page
from meterlens_shared.schemas.data.imports import ImportOptions
from meterlens_shared.schemas.data.sources import (
    FileStatus,
    Source,
    SourceCredentials,
    SourceDefinition,
    SourceFile,
    SourceRequest,
    UrlPlace,
)
from meterlens_shared.settings import Settings
from meterlens_shared.store.records.sources import FETCH, SOURCE_TEST
from meterlens_shared.web.problems import describe_faults
from meterlens_shared.web.routing import number_cursor, page_by_id

MAX_SOURCES = 500
MAX_ALARMS_SHOWN = 20
OWN_OPTIONS = ("kind", "dry_run", "issued_at")  # a source sets these itself


def list_sources(platform: Platform) -> Page[Source]:
    with platform.records.read() as connection:
        sources = repository.list_sources(connection)
    return Page(items=[_as_source(platform, source) for source in sources])


def get_source(platform: Platform, name: str) -> Source:
    with platform.records.read() as connection:
        source = repository.get_source(connection, name)
    return _as_source(platform, source)


def put_source(platform: Platform, caller: Caller, name: str, request: SourceRequest) -> Source:
    """Create or change a source. What it has taken is remembered, and the same request again changes nothing."""
    require_scope_for(caller, request.kind)
    settings = platform.settings
    definition = SourceDefinition(**{field: getattr(request, field) for field in SourceDefinition.model_fields})
    _check_reading(platform, definition)
    with platform.records.write() as connection:
        old = repository.find_source(connection, name, lock=True)
        credentials = _credentials_for(request, old, settings)
        check_place(definition.place, credentials, settings)
        columns = {"definition": definition.model_dump(mode="json"), "credentials": seal(credentials, settings)}
        columns |= _fresh_start(definition)
        if old is None:
            if repository.count_sources(connection) >= MAX_SOURCES:
                raise Conflict(f"There are {MAX_SOURCES} sources already, which is the most. Delete one first.")
            repository.add_source(connection, name, **columns, paused=bool(request.paused), counted_from=now())
        else:
            paused = old.paused if request.paused is None else request.paused
            if (definition.schedule, paused) == (old.definition.schedule, old.paused):
                del columns["due_at"]  # a deadline that has just passed is still reviewed
            old_credentials = unseal_if_possible(old.credentials, settings)
            if (definition, credentials, paused) != (old.definition, old_credentials, old.paused):
                repository.update_source(connection, name, **columns, paused=paused)
            if not paused:
                alarms.delete_alarms(connection, name, "restored")
    return get_source(platform, name)


def _check_reading(platform: Platform, definition: SourceDefinition) -> None:
    if own := [option for option in OWN_OPTIONS if option in definition.options]:
        raise InvalidInput(f"`options` cannot have `{own[0]}`: the source sets it.")
    if isinstance(definition.place, UrlPlace) and (definition.marker or definition.schedule.name_due):
        raise InvalidInput("A URL gives one file, which has no name. Leave out `marker` and `name_due`.")
    given = {**definition.options, "kind": definition.kind}
    try:
        ImportOptions.model_validate(given)
    except ValidationError as error:
        raise InvalidInput(f"options.{describe_faults(error.errors())}") from error
    if definition.profile:
        with_profile(platform, definition.profile, given)


def _credentials_for(request: SourceRequest, old: StoredSource | None, settings: Settings) -> dict[str, Any]:
    if request.credentials is not None:
        return _revealed(request.credentials)
    if old is None or not old.credentials or request.place.type == "folder":
        return {}
    # Or whoever may edit a source could have its password sent to a server of their own.
    if server_of(request.place) != server_of(old.definition.place):
        raise InvalidInput("The stored credentials go to no other server. Give `credentials` with the new one.")
    return unseal(old.credentials, settings)


def _revealed(credentials: SourceCredentials) -> dict[str, Any]:
    plain = {name: value.get_secret_value() for name, value in credentials if value and name != "headers"}
    headers = {name: value.get_secret_value() for name, value in (credentials.headers or {}).items()}
    return plain | ({"headers": headers} if headers else {})


def _fresh_start(definition: SourceDefinition) -> dict[str, Any]:
    """Return the columns that stop a look that is under way, and start another."""
    return {"saved_at": now(), "next_look_at": now(), "due_at": next_deadline(definition.schedule, now())}


def set_paused(platform: Platform, name: str, paused: bool) -> Source:
    with platform.records.write() as connection:
        source = repository.get_source(connection, name, lock=True)
        if paused != source.paused:
            repository.update_source(connection, name, **_fresh_start(source.definition), paused=paused)
            alarms.delete_alarms(connection, name, "restored")
    return get_source(platform, name)


def delete_source(platform: Platform, name: str) -> None:
    with platform.records.write() as connection:
        repository.get_source(connection, name, lock=True)
        repository.delete_source(connection, name)


def look_job(name: str, key_id: str) -> Mapping[str, Any]:
    """Make the job for a look. A source's looks share a lane, so no two can take the same file."""
    return new_job_row("gateway", FETCH, {"source": name}, key_id=key_id, lane=repository.own_id(name))


def fetch_now(platform: Platform, caller: Caller, name: str) -> Job:
    with platform.records.read() as connection:
        repository.get_source(connection, name)
    return platform.jobs.submit_all([look_job(name, caller.key_id)])[0]


def start_test(platform: Platform, caller: Caller, name: str) -> Job:
    with platform.records.read() as connection:
        repository.get_source(connection, name)
    return platform.jobs.submit("gateway", SOURCE_TEST, {"source": name}, key_id=caller.key_id)


def list_files(
    platform: Platform, name: str, status: FileStatus | None, cursor: str | None, limit: int
) -> Page[SourceFile]:
    with platform.records.read() as connection:
        repository.get_source(connection, name)
        return page_by_id(repository.list_files(connection, name, status, number_cursor(cursor), limit + 1), limit)


def retry_file(platform: Platform, caller: Caller, name: str, file_id: int) -> Job:
    with platform.records.write(repeatable=True) as connection:
        source = repository.get_source(connection, name, lock=True)
        require_scope_for(caller, source.definition.kind)
        if not repository.get_file(connection, name, file_id).can_retry:
            raise Conflict("Only a file's latest version is taken again, if it is refused, undone or a duplicate.")
        repository.update_file(connection, file_id, is_wanted_again=True)
    return fetch_now(platform, caller, name)


def _as_source(platform: Platform, source: StoredSource) -> Source:
    with platform.records.read() as connection:
        open_alarms = alarms.list_alarms(connection, source.name, None, MAX_ALARMS_SHOWN)
    return Source(
        **dict(source.definition),
        name=source.name,
        credentials_set=sorted(unseal_if_possible(source.credentials, platform.settings)),
        paused=source.paused,
        looked_at=source.looked_at,
        error=source.error,
        last_file_at=source.last_file_at,
        next_look_at=None if source.paused else source.next_look_at,
        next_due_at=None if source.paused else source.due_at,
        alarms=open_alarms,
    )
