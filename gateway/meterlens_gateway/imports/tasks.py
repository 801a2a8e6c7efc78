"""The import job."""

from collections.abc import Iterator
from contextlib import contextmanager

from meterlens_gateway.imports.profiles.layouts import PROFILE
from meterlens_gateway.imports.readers.time.parsing import parse_time
from meterlens_gateway.imports.readers.words import fold
from meterlens_gateway.imports.repository import IMPORT, TIMEZONE_CORRECTION, UNDO
from meterlens_gateway.imports.undo.tasks import run_timezone_correction, run_undo
from meterlens_gateway.imports.writers.records import import_records
from meterlens_gateway.imports.writers.series import import_readings, import_samples
from meterlens_gateway.uploads import local_copy
from meterlens_shared.jobs.runner import RunningJob
from meterlens_shared.schemas.data.imports import ImportOptions, Receipt


@contextmanager
def _clearing_reader_caches() -> Iterator[None]:
    """Clear the readers' caches afterwards. They hold a file's cells, which are personal data."""
    try:
        yield
    finally:
        parse_time.cache_clear()
        fold.cache_clear()


def run_import(job: RunningJob) -> Receipt:
    """Check the whole upload, store it, and return its receipt. Storing it twice does no harm."""
    options = ImportOptions.model_validate({name: value for name, value in job.params.items() if name != PROFILE})
    with local_copy(job.platform.series, job.upload_id) as path, _clearing_reader_caches():
        receipt: Receipt
        if options.kind == "readings":
            receipt = import_readings(job, path, options)
        elif options.kind == "power" or options.kind == "weather":
            receipt = import_samples(job, path, options.kind, options)
        else:
            receipt = import_records(job, path, options.kind, options)
    receipt.dry_run = options.dry_run
    return receipt


JOBS = {IMPORT: run_import, UNDO: run_undo, TIMEZONE_CORRECTION: run_timezone_correction}
