"""The jobs that undo an import and correct a zone, and the chore that deletes what undoing no longer needs."""

import time
from collections.abc import Sequence
from datetime import timedelta
from typing import get_args

from meterlens_gateway.imports import repository
from meterlens_gateway.imports.readers.refusals import listed
from meterlens_gateway.imports.undo.records import repository as record_changes
from meterlens_gateway.imports.undo.records.changes import recording, undo_records
from meterlens_gateway.imports.undo.records.images import Kind
from meterlens_gateway.imports.undo.records.statements import meter_statements
from meterlens_gateway.imports.undo.series import registers
from meterlens_gateway.imports.undo.series import repository as steps
from meterlens_gateway.imports.undo.series.changes import alter_series, undo_series
from meterlens_gateway.imports.undo.series.operations import Rezone
from meterlens_gateway.imports.undo.service import get_undoable
from meterlens_shared.clock import now
from meterlens_shared.errors import Conflict
from meterlens_shared.jobs.runner import RunningJob
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.data.import_history import TimezoneReceipt, UndoReceipt
from meterlens_shared.series.edits import Period, SeriesKey
from meterlens_shared.store.database import batches
from meterlens_shared.store.records.meters import get_meter, upsert_meters
from meterlens_shared.store.series.readings import CHANNELS, read_readings

SERIES_PER_WRITE = 20
OWNERS_PER_WRITE = 500
SERIES_SHARE = 0.8  # of an undo's progress
MAX_TURN_S = 2  # so that the chore holds up neither an import nor a shutdown


def run_undo(job: RunningJob) -> UndoReceipt:
    """Undo an import, piece by piece. Each piece's record goes with it, so a second attempt does what is left."""
    receipt = UndoReceipt(import_id=job.params["import_id"])
    with job.platform.records.read() as connection:
        if repository.get_import(connection, receipt.import_id).undo_job_id == job.id:
            return receipt  # an earlier attempt died at its very end
    number = get_undoable(job.platform, receipt.import_id).position
    _undo_series(job, number, receipt)
    _undo_registers(job, number, receipt)
    _undo_records(job, number, receipt)
    with job.platform.records.write() as connection:
        record_changes.delete_confirmations(connection, number)
        repository.mark_undone(connection, receipt.import_id, job.id)
    return receipt


def _undo_series(job: RunningJob, number: int, receipt: UndoReceipt) -> None:
    with job.platform.series.read() as connection:
        keys = steps.changed_series(connection, number)
    for done, some in enumerate(batches(keys, SERIES_PER_WRITE)):
        job.progress(SERIES_SHARE * done * SERIES_PER_WRITE / len(keys), "Putting values back")
        with job.platform.series.write() as connection:
            for key in some:
                edit = undo_series(connection, number, key)
                receipt.values_removed += len(edit.removed)
                receipt.values_restored += len(edit.added)


def _undo_registers(job: RunningJob, number: int, receipt: UndoReceipt) -> None:
    with job.platform.series.read() as connection:
        meter_ids = registers.meters_with_register_changes(connection, number)
    carried_on = []
    for some in batches(meter_ids, OWNERS_PER_WRITE):
        job.progress(SERIES_SHARE)
        with job.platform.series.write() as connection:
            carried_on += [meter_id for meter_id in some if registers.undo_registers(connection, number, meter_id)]
    if carried_on:
        receipt.warnings.append(
            f"Meters at which a later file carried on from this one's register readings: {len(carried_on):,} "
            f"({listed(carried_on)}). The interval between the two stays. Undo the later file too, and send it again."
        )


def _undo_records(job: RunningJob, number: int, receipt: UndoReceipt) -> None:
    """Undo what refers to a record before the record itself, which can then be deleted."""
    kept = set()
    for kind in get_args(Kind):
        with job.platform.records.read() as connection:
            owner_ids = record_changes.changed_owners(connection, number, kind)
        for some in batches(owner_ids, OWNERS_PER_WRITE):
            job.progress(SERIES_SHARE, "Putting records back")
            in_use = _meters_with_data(job.platform, some) if kind == "meter" else ()
            with job.platform.records.write() as connection:
                outcome = undo_records(connection, number, kind, some, in_use)
            receipt.records_restored += len(outcome.restored)
            receipt.records_deleted += len(outcome.deleted)
            receipt.records_kept += len(outcome.kept)
            kept |= {record.owner_id for record in outcome.kept}
    if kept:
        receipt.warnings.append(f"A later change stands at, or other data refers to: {listed(sorted(kept))}.")


def _meters_with_data(platform: Platform, meter_ids: Sequence[str]) -> set[str]:
    with platform.series.read() as connection:
        return repository.meters_with_data(connection, meter_ids)


def run_timezone_correction(job: RunningJob) -> TimezoneReceipt:
    """Move a meter's readings to another zone, once, and give the meter that zone."""
    meter_id = job.params["meter_id"]
    rezone = Rezone.model_validate(job.params)
    receipt = TimezoneReceipt(meter_id=meter_id, timezone=rezone.timezone, read_as=rezone.read_as)
    with job.platform.records.read() as connection:
        meter = get_meter(connection, meter_id)
    with job.platform.series.write() as connection:
        if not steps.changed_series(connection, job.number):  # or an earlier attempt has moved them
            if meter.timezone != job.params["meter_timezone"]:
                raise Conflict("The meter's zone has changed since this was asked for. Check it, and ask again.")
            for channel in CHANNELS:
                before = read_readings(connection, meter_id, channel)
                edit = alter_series(connection, job.number, rezone, SeriesKey("readings", meter_id, channel))
                receipt.intervals += int(Period(rezone.since_s, rezone.until_s, by_start=True).selects(before).sum())
                receipt.left_out += len(before) - len(edit.after)
            registers.rezone_registers(connection, job.number, meter_id, rezone)
    statements = meter_statements([meter_id], rezone.timezone)
    with job.platform.records.write() as connection, recording(connection, job.number, statements):
        get_meter(connection, meter_id)  # so that one that was deleted meanwhile does not come back
        upsert_meters(connection, [{"id": meter_id, "timezone": rezone.timezone}])
    if receipt.left_out:
        receipt.warnings.append(
            f"Readings that have no place in {rezone.timezone}, and were left out: {receipt.left_out:,}. "
            "Undoing this correction brings them back."
        )
    return receipt


def expire_changes(platform: Platform) -> None:
    """Delete what imports recorded once they are too old to undo."""
    with platform.records.write() as connection:
        last_number = repository.expire_imports(connection, now() - timedelta(days=platform.settings.undo_days))
    deadline = time.monotonic() + MAX_TURN_S
    while last_number and time.monotonic() < deadline:
        with platform.series.write() as connection:
            deleted = steps.delete_expired(connection, last_number)
        with platform.records.write() as connection:
            deleted += record_changes.delete_expired(connection, last_number)
        if not deleted:
            return
