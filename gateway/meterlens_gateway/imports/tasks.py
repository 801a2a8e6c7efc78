"""The import job."""

from collections.abc import Iterator
from contextlib import contextmanager

from meterlens_gateway.imports.profiles.layouts import PROFILE
from meterlens_gateway.imports.readers.first_rows import read_first_rows
from meterlens_gateway.imports.readers.time.parsing import parse_time
from meterlens_gateway.imports.readers.words import fold
from meterlens_gateway.imports.repository import FIRST_ROWS, IMPORT, TIMEZONE_CORRECTION, UNDO, first_rows_file
from meterlens_gateway.imports.undo.tasks import run_timezone_correction, run_undo
from meterlens_gateway.imports.writers.records import import_records
from meterlens_gateway.imports.writers.series import import_readings, import_samples
from meterlens_gateway.uploads import local_copy
from meterlens_shared.jobs.runner import RunningJob
from meterlens_shared.schemas.data.imports import ImportOptions, Receipt
from meterlens_shared.store.series.files import replace_file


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
    params = {name: value for name, value in job.params.items() if name not in (PROFILE, FIRST_ROWS)}
    options = ImportOptions.model_validate(params)
    with local_copy(job.platform.series, job.upload_id) as path, _clearing_reader_caches():
        if job.params.get(FIRST_ROWS):
            rows = read_first_rows(path, options).model_dump_json().encode()
            replace_file(job.platform.series, first_rows_file(job.id), rows)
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
