"""Use cases for imports. The work itself is a job, in `tasks`."""

import hashlib
from collections.abc import AsyncIterable, AsyncIterator, Mapping
from datetime import timedelta
from typing import Any

from anyio import to_thread
from pydantic import ValidationError

from meterlens_gateway.admin.repository import require_job
from meterlens_gateway.imports import repository
from meterlens_gateway.imports.profiles.layouts import PROFILE
from meterlens_gateway.imports.profiles.service import get_profile
from meterlens_gateway.uploads import submit_upload
from meterlens_shared.errors import Conflict, Forbidden, InvalidInput, NotFound
from meterlens_shared.jobs.queue import new_job_row
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.admin.jobs import Job
from meterlens_shared.schemas.admin.keys import Caller
from meterlens_shared.schemas.common import Page
from meterlens_shared.schemas.data.import_history import Import, ImportSubject, ImportSummary, StoredPart, SubjectType
from meterlens_shared.schemas.data.imports import FirstRows, ImportOptions, ImportRequest
from meterlens_shared.store.series.files import delete_file, read_chunks
from meterlens_shared.web.routing import number_cursor, page_by_id, page_by_position, text_cursor

LANE = "imports"  # imports, corrections and undos run in the order sent, so that the later of two files wins
# Whose data each kind of import writes, and in which kinds of record. Those that name none write series.
SUBJECTS: dict[str, tuple[SubjectType, tuple[str, ...]]] = {
    "readings": ("meter", ()),
    "power": ("meter", ()),
    "weather": ("site", ()),
    repository.TIMEZONE_CORRECTION: ("meter", ()),
    "meters": ("meter", ("meter", "handover")),
    "customers": ("customer", ("customer",)),
    "opt_outs": ("customer", ("customer",)),
    "labels": ("customer", ("answers",)),
    "ratings": ("customer", ("ratings",)),
    "offers": ("offer", ("offer",)),
}


def require_scope_for(caller: Caller, kind: str) -> None:
    if kind in ("offers", "ratings") and not caller.may("offers:write"):
        raise Forbidden(f"An import of {kind} also needs the scope offers:write. Use a key that has it.")


async def start_import(platform: Platform, caller: Caller, file: AsyncIterable[bytes], request: ImportRequest) -> Job:
    """Store a file, and submit the job that imports it."""
    require_scope_for(caller, request.kind)
    params = request.model_dump(exclude_defaults=True, exclude={"profile", "file_name", repository.FIRST_ROWS})
    if request.profile:
        params = await to_thread.run_sync(with_profile, platform, request.profile, params)
    if request.first_rows:
        params[repository.FIRST_ROWS] = True
    digest = hashlib.sha256()
    size_bytes = 0

    async def measured() -> AsyncIterator[bytes]:
        nonlocal size_bytes
        async for piece in file:
            digest.update(piece)
            size_bytes += len(piece)
            yield piece

    def submit(file_id: str) -> Job:
        lane = None if request.dry_run else LANE
        job = new_job_row("gateway", repository.IMPORT, params, key_id=caller.key_id, lane=lane, file_id=file_id)
        return submit_listed(
            platform, job, file_name=request.file_name, sha256=digest.hexdigest(), size_bytes=size_bytes
        )

    return await submit_upload(platform.series, measured(), submit)


def submit_listed(platform: Platform, job: Mapping[str, Any], **file: str | int | None) -> Job:
    """Submit a job that is listed among the imports, and can be undone."""
    # First, so that no job runs without it. If the job is then refused, the row is never listed.
    with platform.records.write(repeatable=True) as connection:
        repository.add_import(connection, job["id"], job["created_at"], file)
    return platform.jobs.submit_all([job])[0]


def with_profile(platform: Platform, name: str, given: dict[str, Any]) -> dict[str, Any]:
    """Add a profile's options to those given, which outrank them."""
    profile = get_profile(platform, name)
    if profile.options["kind"] != given["kind"]:
        raise InvalidInput(f"Profile {name!r} is for {profile.options['kind']}, and `kind` is {given['kind']}.")
    try:
        ImportOptions.model_validate(profile.options | given)
    except ValidationError as error:
        raise InvalidInput(f"The options do not go with profile {name!r}. {error.errors()[0]['msg']}.") from error
    return profile.options | given | {PROFILE: profile.model_dump(include={"name", "layouts"})}


def list_imports(
    platform: Platform, wanted: repository.ImportFilter, cursor: str | None, limit: int
) -> Page[ImportSummary]:
    with platform.records.read() as connection:
        found = repository.list_imports(connection, wanted, number_cursor(cursor), limit + 1)
    return page_by_position([(job.position, _summary(platform, job)) for job in found], limit)


def get_import(platform: Platform, job_id: str) -> Import:
    with platform.records.read() as connection:
        job = repository.get_import(connection, job_id)
    summary = _summary(platform, job)
    was_cut_short = job.status in ("failed", "cancelled") and summary.undoable_until is not None
    stored = _stored_part(platform, job.position) if was_cut_short else None
    return Import(**dict(summary), receipt=job.result, error=job.error, stored=stored)


def list_subjects(platform: Platform, job_id: str, cursor: str | None, limit: int) -> Page[ImportSubject]:
    """List whose data an import wrote, from what is kept to undo it."""
    after = text_cursor(cursor)
    with platform.records.read() as connection:
        job = repository.get_import(connection, job_id)
    if _summary(platform, job).undoable_until is None:
        raise Conflict("This is known only of an import that can still be undone, and not of a dry run.")
    subject, record_kinds = SUBJECTS[job.kind]
    if record_kinds:
        with platform.records.read() as connection:
            ids = repository.changed_records(connection, job.position, record_kinds, after, limit + 1)
    else:
        with platform.series.read() as connection:
            ids = repository.changed_series(connection, job.position, after, limit + 1)
    return page_by_id([ImportSubject(type=subject, id=id_) for id_ in ids], limit)


def collect_first_rows(platform: Platform, caller: Caller, job_id: str) -> FirstRows:
    """Give a dry run's first rows to its sender, and delete them."""
    with platform.records.read() as connection:
        require_job(connection, caller, job_id, everyone=False)
    file_id = repository.first_rows_file(job_id)
    if not (stored := b"".join(read_chunks(platform.series, file_id))):
        raise NotFound("No rows are waiting. Send the file with `dry_run` and `first_rows`, and let the job end.")
    delete_file(platform.series, file_id)
    return FirstRows.model_validate_json(stored)


def _stored_part(platform: Platform, job_number: int) -> StoredPart:
    with platform.series.read() as connection:
        series = repository.count_changed_series(connection, job_number)
    with platform.records.read() as connection:
        return StoredPart(series=series, records=repository.count_changed_records(connection, job_number))


def _summary(platform: Platform, job: repository.StoredImport) -> ImportSummary:
    unlisted = ("kind", "dry_run", PROFILE, repository.FIRST_ROWS)
    options = {name: value for name, value in job.params.items() if name not in unlisted}
    if PROFILE in job.params:
        options[PROFILE] = job.params[PROFILE]["name"]
    is_undoable = job.has_expired is False and not job.is_dry_run and not job.undo_job_id
    return ImportSummary(
        **{name: getattr(job, name) for name in ImportSummary.model_fields.keys() & job._fields},
        kind=job.kind,
        dry_run=job.is_dry_run,
        options=options,
        undoable_until=job.created_at + timedelta(days=platform.settings.undo_days) if is_undoable else None,
        undone_by=job.undo_job_id,
    )
