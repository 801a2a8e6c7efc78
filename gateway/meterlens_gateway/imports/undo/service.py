"""Use cases that take data back: undoing an import, deleting readings, correcting a zone, and erasure's part."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Any

from meterlens_gateway.imports import repository
from meterlens_gateway.imports.service import LANE, require_scope_for, submit_listed
from meterlens_gateway.imports.undo.records.changes import forget_customer
from meterlens_gateway.imports.undo.series import repository as steps
from meterlens_gateway.imports.undo.series.changes import forget_values
from meterlens_gateway.sources.repository import clear_source_file_names
from meterlens_shared.clock import now, to_time
from meterlens_shared.consumption.spans import Tenure
from meterlens_shared.errors import Conflict, InvalidInput
from meterlens_shared.jobs.queue import UNFINISHED, new_job_row
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.admin.jobs import Job
from meterlens_shared.schemas.admin.keys import Caller
from meterlens_shared.schemas.data.import_history import DeletedReadings, TimezoneCorrection
from meterlens_shared.schemas.data.records import Customer
from meterlens_shared.series.edits import Period
from meterlens_shared.store.records.meters import get_meter
from meterlens_shared.store.search import fold_word
from meterlens_shared.store.series import readings
from meterlens_shared.web.routing import period_s


def start_undo(platform: Platform, caller: Caller, job_id: str) -> Job:
    """Submit the job that undoes an import."""
    job = get_undoable(platform, job_id)
    require_scope_for(caller, job.kind)
    if job.created_at + timedelta(days=platform.settings.undo_days) < now():
        raise _too_old(platform)
    return platform.jobs.submit("gateway", repository.UNDO, {"import_id": job_id}, key_id=caller.key_id, lane=LANE)


def get_undoable(platform: Platform, job_id: str) -> repository.StoredImport:
    """Return an import, or raise with the reason why it cannot be undone."""
    with platform.records.read() as connection:
        job = repository.get_import(connection, job_id)
    if job.is_dry_run:
        raise Conflict("That was a dry run, which stored nothing.")
    if job.status in UNFINISHED:
        raise Conflict(f"The import is still {job.status}. Cancel it or let it end, and then undo it.")
    if job.undo_job_id:
        raise Conflict(f"The import has been undone already, by {job.undo_job_id}.")
    if job.has_expired is not False:
        raise _too_old(platform)
    return job


def _too_old(platform: Platform) -> Conflict:
    return Conflict(
        f"What undoing this import needs is not kept: it is over {platform.settings.undo_days} days old, or an earlier "
        "release ran it. Send the right file, or delete the readings with DELETE /v1/meters/{id}/readings."
    )


def delete_readings(platform: Platform, meter_id: str, since_s: int, until_s: int) -> DeletedReadings:
    """Delete for good the readings that start in a period."""
    period = Period(since_s, until_s, by_start=True)
    with platform.records.read() as connection:
        get_meter(connection, meter_id)
    with platform.series.write() as connection:
        forget_values(connection, "readings", meter_id, period)
        return DeletedReadings(deleted=readings.delete_readings(connection, meter_id, period))


def start_timezone_correction(platform: Platform, caller: Caller, meter_id: str, body: TimezoneCorrection) -> Job:
    """Submit the job that moves a meter's readings to the zone that their times were really in."""
    since_s, until_s = period_s(body.since, body.to)
    with platform.records.read() as connection:
        meter = get_meter(connection, meter_id)
    if (read_as := body.read_as or meter.timezone) is None:
        raise InvalidInput(
            f"Meter {meter_id!r} has no time zone. Give `read_as`, the zone that its times were read in."
        )
    if read_as == body.timezone:
        raise InvalidInput(
            f"The readings are taken to be in {read_as} already. If they were read in another zone, give `read_as`."
        )
    params = {
        "meter_id": meter_id,
        "meter_timezone": meter.timezone,
        "timezone": body.timezone,
        "read_as": read_as,
        "since_s": since_s,
        "until_s": until_s,
    }
    job = new_job_row("gateway", repository.TIMEZONE_CORRECTION, params, key_id=caller.key_id, lane=LANE)
    return submit_listed(platform, job)


def forget_in_imports(platform: Platform, customer: Customer | None, meter_ids: Sequence[str]) -> None:
    """Do an erasure's part in the records of imports, and clear the file names that hold an id or part of a name."""
    words = list(meter_ids)
    with platform.records.write(repeatable=True) as connection:
        if customer:
            words += [customer.id, *(customer.name or "").split(), *filter(None, [customer.address])]
            forget_customer(connection, customer.id)
        signs = [word for word in map(fold_word, words) if len(word) > 1]  # an initial is in most names
        for clear_names in (repository.clear_file_names, clear_source_file_names):
            clear_names(connection, lambda name: any(sign in fold_word(name) for sign in signs))
    with platform.series.write() as connection:
        repository.delete_first_rows(connection)


def values_kept_for_undo(platform: Platform, tenure: Tenure) -> Iterator[dict[str, Any]]:
    """Yield, for an export, the values of a tenure that imports replaced or withheld."""
    with platform.series.read() as connection:
        found = [step for kind in ("readings", "power") for step in steps.read_steps(connection, kind, tenure.meter.id)]
    for step in found:
        for values in map(tenure.own, (step.removed, step.withheld)):
            if len(values):
                yield {
                    "meter_id": tenure.meter.id,
                    "kind": step.key.kind,
                    "series": step.key.name,
                    "start": [to_time(start_s) for start_s in values.start.tolist()],
                    "seconds": (values.end - values.start).tolist(),
                    "value": values.kwh.tolist(),
                }
