"""What imports of every kind do alike."""

from collections.abc import Iterable

from sqlalchemy import Table

from meterlens_gateway.imports.readers.journal import Progress
from meterlens_gateway.imports.readers.refusals import listed
from meterlens_shared.errors import InvalidInput
from meterlens_shared.jobs.runner import RunningJob
from meterlens_shared.store.records.changes import missing_ids

READING_SHARE = 0.6  # of a job's progress; the rest is storing


def reading_progress(job: RunningJob) -> Progress:
    return lambda share: job.progress(READING_SHARE * share, "Reading the file")


def report_storing(job: RunningJob, share: float) -> None:
    job.progress(READING_SHARE + (1 - READING_SHARE) * share, "Storing")


def count_missing(job: RunningJob, table: Table, ids: Iterable[str], may_create: bool) -> int:
    """Count the ids that have no record yet, or refuse the file if it may not create them."""
    with job.platform.records.read() as connection:
        missing = missing_ids(connection, table, ids)
    if missing and not may_create:
        cure = "Import them first" + ("." if table.name == "offers" else ", or leave out `create_missing=false`.")
        raise InvalidInput(f"The file names {table.name} that do not exist: {listed(missing)}. {cure}")
    return len(missing)
