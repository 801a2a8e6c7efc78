"""Stores readings, power and weather."""

from collections.abc import Iterable, Iterator, Sequence, Sized
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Literal, TypeVar

from sqlalchemy import Connection

from meterlens_gateway.imports import repository
from meterlens_gateway.imports.profiles.layouts import require_profile_layouts
from meterlens_gateway.imports.readers.readings import ReadingsFile
from meterlens_gateway.imports.readers.roles.sample_roles import IRRADIANCE
from meterlens_gateway.imports.readers.samples import SampleFile
from meterlens_gateway.imports.readers.series.stored_readings import StoredReadings
from meterlens_gateway.imports.undo.records.changes import recording
from meterlens_gateway.imports.undo.records.statements import meter_statements
from meterlens_gateway.imports.undo.series.changes import alter_series, store_edits
from meterlens_gateway.imports.undo.series.operations import Merge, Withdraw
from meterlens_gateway.imports.undo.series.registers import recording_registers
from meterlens_gateway.imports.writers.erased import without_erased_registers, without_erased_time
from meterlens_gateway.imports.writers.revisions import Revisions
from meterlens_gateway.imports.writers.steps import READING_SHARE, count_missing, reading_progress, report_storing
from meterlens_shared.jobs.runner import RunningJob
from meterlens_shared.schemas.data.imports import ImportOptions, ReadingsReceipt, SeriesReceipt
from meterlens_shared.series.edits import SeriesKey
from meterlens_shared.store.database import batches
from meterlens_shared.store.series.readings import read_last_day, read_overlapped
from meterlens_shared.store.series.samples import OBSERVED, plan_sample_merge
from meterlens_shared.store.tables.records import meters

# A transaction of this size holds SQLite's write lock for about a tenth of a second.
BATCH_VALUES = 500_000
BATCH_SERIES = 1000

Series = TypeVar("Series", bound=tuple[str, str, Sized])


def _batches(job: RunningJob, series: Iterable[Series], total: int) -> Iterator[list[Series]]:
    """Group series into transactions, keeping each owner's together, and report progress between them."""
    batch: list[Series] = []
    size = 0
    done = 0
    for each in series:
        if batch and (size >= BATCH_VALUES or len(batch) >= BATCH_SERIES) and each[0] != batch[-1][0]:
            yield batch
            done += size
            batch = []
            size = 0
            report_storing(job, done / total)
        batch.append(each)
        size += len(each[2])
    yield batch


@contextmanager
def _writing(job: RunningJob, meter_ids: Sequence[str], options: ImportOptions) -> Iterator[Connection]:
    """Open a write to the series, or for a dry run a read, and create its meters both before and after.

    So no data is left without a record through which to erase it, even if its meter is deleted meanwhile.
    """
    if options.dry_run:
        with job.platform.series.read() as connection:
            yield connection
        return
    statements = meter_statements(meter_ids, options.timezone)
    with job.platform.records.write() as connection, recording(connection, job.number, statements):
        repository.create_missing_meters(connection, meter_ids, options.timezone)
    with job.platform.series.write() as connection:
        yield connection
    with job.platform.records.write() as connection:
        repository.create_missing_meters(connection, meter_ids, options.timezone)


def import_readings(job: RunningJob, path: Path, options: ImportOptions) -> ReadingsReceipt:
    with job.platform.series.read() as connection:
        stored = StoredReadings(partial(read_last_day, connection), partial(repository.read_registers, connection))
        file = ReadingsFile(path, path.parent, options, stored, reading_progress(job))
    receipt = file.receipt
    require_profile_layouts(job.params, receipt.interpretation)
    receipt.meters_created = count_missing(job, meters, file.meter_ids, options.create_missing)
    if receipt.meters_created and not options.timezone:
        receipt.warnings.append("The new meters have no time zone yet. They need one for traits and forecasts.")
    job.progress(READING_SHARE, force=True)
    withdrawals = {
        SeriesKey("readings", id_, name): Withdraw(spans=tuple(spans)) for id_, name, spans in file.withdrawn
    }
    for key, withdrawal in () if options.dry_run else withdrawals.items():
        with job.platform.series.write() as connection:
            alter_series(connection, job.number, withdrawal, key)
    operation = Merge(replace_finer=options.replace_finer)
    revisions = Revisions(receipt)
    for batch in _batches(job, file, receipt.intervals):
        with _writing(job, [meter_id for meter_id, _, _ in batch], options) as connection:
            edits = {}
            for key, old, new in read_overlapped(connection, without_erased_time(job.platform, batch, receipt)):
                if options.dry_run and key in withdrawals:
                    edits[key] = operation.apply(withdrawals[key].apply(old, new).after, new)
                else:
                    edits[key] = operation.apply(old, new)
            if not options.dry_run:
                store_edits(connection, job.number, operation, edits)
        revisions.add(edits)
    revisions.finish()
    if not options.dry_run:
        # After the intervals, so that a retry carries on from the same readings as this attempt did.
        _update_registers(job, file, options)
        receipt.preview = []  # receipts are kept, and the store has the readings
    return receipt


def _update_registers(job: RunningJob, file: ReadingsFile, options: ImportOptions) -> None:
    """Keep the registers' latest readings for the next file."""
    for meter_ids in batches(list(file.register_updates)):
        with _writing(job, meter_ids, options) as connection, recording_registers(connection, job.number, meter_ids):
            updates = {meter_id: file.register_updates[meter_id] for meter_id in meter_ids}
            repository.write_registers(connection, without_erased_registers(job.platform, updates))


def import_samples(
    job: RunningJob, path: Path, kind: Literal["power", "weather"], options: ImportOptions
) -> SeriesReceipt:
    file = SampleFile(path, path.parent, kind, options, reading_progress(job))
    receipt = file.receipt
    require_profile_layouts(job.params, receipt.interpretation)
    if kind == "power":
        receipt.meters_created = count_missing(job, meters, file.owner_ids, options.create_missing)
    revisions = Revisions(receipt)
    for batch in _batches(job, file, receipt.values_used):
        meter_ids = [owner_id for owner_id, _, _ in batch if kind == "power"]
        with _writing(job, meter_ids, options) as connection:
            kept = without_erased_time(job.platform, batch, receipt) if kind == "power" else batch
            for owner_id, label, samples in kept:
                key = _sample_key(kind, owner_id, label)
                edits = {key: plan_sample_merge(connection, key, samples)}
                if not options.dry_run:
                    store_edits(connection, job.number, Merge(), edits)
                revisions.add(edits)
    revisions.finish()
    return receipt


def _sample_key(kind: Literal["power", "weather"], owner_id: str, label: str) -> SeriesKey:
    if kind == "power":
        return SeriesKey(kind, owner_id, label)
    issued_s = label.removeprefix(IRRADIANCE) or str(OBSERVED)
    return SeriesKey("irradiance" if label.startswith(IRRADIANCE) else kind, owner_id, issued_s)
