"""Chores that delete personal data that is past its time. No meter data goes unless a retention is set."""

import time
from datetime import timedelta

from meterlens_gateway.imports.undo.series.changes import forget_values
from meterlens_gateway.privacy import repository
from meterlens_gateway.privacy.receipts import redact_receipts_before
from meterlens_shared.clock import BEGINNING_S, now, to_seconds
from meterlens_shared.platform import Platform
from meterlens_shared.series.arrays import DAY_S
from meterlens_shared.series.edits import Period
from meterlens_shared.store.series.files import delete_file
from meterlens_shared.store.series.samples import erase_power

QUOTES_KEPT_FOR = timedelta(days=30)
RECEIPTS_PER_TURN = 200
MAX_UPLOAD_PAUSE = timedelta(hours=1)  # an upload has no job until its last chunk has come
MAX_TURN_S = 2  # so that a turn holds up neither an import nor a shutdown


def expire_receipts(platform: Platform) -> None:
    """Remove quoted file contents from old receipts, including cells that name nobody and so escape erasure."""
    redact_receipts_before(platform, now() - QUOTES_KEPT_FOR, RECEIPTS_PER_TURN)


def delete_abandoned_files(platform: Platform) -> None:
    """Delete the uploads and checkpoints that no job will use."""
    with platform.series.read() as connection:
        file_ids = repository.list_idle_files(connection, now() - MAX_UPLOAD_PAUSE)
    with platform.records.read() as connection:
        uploads = repository.uploads_of_unfinished_jobs(connection)
    for file_id in file_ids:
        # A job's own files, such as a checkpoint, end in its id.
        if not any(file_id == upload_id or file_id.endswith(job_id) for job_id, upload_id in uploads.items()):
            delete_file(platform.series, file_id)


class PowerRetention:
    """Goes through the meters once a day, a few each turn, and deletes whole UTC days of power."""

    def __init__(self) -> None:
        self._first_kept_day = 0
        self._last_meter_id: str | None = None  # None once today's round is over

    def __call__(self, platform: Platform) -> None:
        if (days := platform.settings.power_retention_days) is None:
            return
        if self._last_meter_id is None and (day := to_seconds(now()) // DAY_S - days) > self._first_kept_day:
            self._first_kept_day = day
            self._last_meter_id = ""
        deadline = time.monotonic() + MAX_TURN_S
        while self._last_meter_id is not None and time.monotonic() < deadline:
            with platform.series.read() as connection:
                meter_id = repository.next_meter_with_old_power(connection, self._last_meter_id, self._first_kept_day)
            if meter_id is not None:
                with platform.series.write() as connection:
                    erase_power(connection, meter_id, BEGINNING_S, self._first_kept_day * DAY_S)
                    forget_values(connection, "power", meter_id, Period(BEGINNING_S, self._first_kept_day * DAY_S))
            self._last_meter_id = meter_id
