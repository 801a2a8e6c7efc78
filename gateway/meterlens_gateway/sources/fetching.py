"""One look at a source: each file that is new and complete is queued for import, in order.

A file's row, its import and the entry in the audit log are one transaction, so a worker that dies at any point has
either taken the file or left it for the next look.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from sqlalchemy import Connection

from meterlens_gateway.admin.repository import add_audit_entries
from meterlens_gateway.imports.repository import IMPORT, add_import
from meterlens_gateway.imports.service import LANE
from meterlens_gateway.sources import repository
from meterlens_gateway.sources.alarms import rules
from meterlens_gateway.sources.download import CUT_OFF, Download, download, import_params, needs_final_line_break
from meterlens_gateway.sources.listing import UNSETTLED, Listing, name_digest, shown_name
from meterlens_gateway.sources.places.base import Entry, Gone, MustWait
from meterlens_gateway.sources.places.opening import Reader
from meterlens_gateway.sources.repository import FileRow, StoredSource
from meterlens_gateway.sources.sealing import unseal
from meterlens_shared.clock import now
from meterlens_shared.errors import TooLarge
from meterlens_shared.jobs.queue import new_job_row
from meterlens_shared.jobs.runner import RunningJob, Stopped
from meterlens_shared.schemas.data.sources import FetchOutcome

QUEUE_SHARE = 0.2  # of MAX_QUEUED_JOBS, so that a backlog of files leaves room for everyone else's jobs
RECHECK_S = 60
BEHIND = "An earlier file is not complete yet."
NO_ROOM = "Earlier files are still being imported."


class Look:
    def __init__(self, job: RunningJob, source: StoredSource) -> None:
        self.outcome = FetchOutcome()
        self._job = job
        self._platform = job.platform
        self._source = source
        self._began_at = now()
        with self._platform.records.read() as connection:
            self._latest = repository.latest_versions(connection, source.name)
            self._waited = repository.waiting_files(connection, source.name)
            unfinished = repository.count_unfinished_imports(connection)
        self._room = max(int(QUEUE_SHARE * self._platform.settings.max_queued_jobs), 1) - unfinished

    def run(self) -> None:
        source = self._source
        settings = self._platform.settings
        import_params(self._platform, source.definition, None)  # fails if the profile is gone, new file or not
        with Reader(source.definition, unseal(source.credentials, settings), settings) as reader:
            waiting = list(self._take_files(reader))
        self.outcome.waiting = len(waiting)
        with self._writing() as (connection, current):
            rules.review_waiting(connection, source.name, waiting)
            repository.replace_waiting_files(connection, source.name, waiting)
            self._record_end(connection, current, error=None)
            if any(not row["is_reviewed"] or row["reason"] == UNSETTLED for row in waiting):
                self._look_again(connection, current, source.definition.settle_s or RECHECK_S)

    def record_failure(self, reason: str) -> None:
        with self._writing() as (connection, current):
            self._record_end(connection, current, reason)
            if current.failures + 1 < rules.FAILURES_BEFORE_ALARM:
                self._look_again(connection, current, rules.RETRY_AFTER_S)

    def _take_files(self, reader: Reader) -> Iterator[dict[str, Any]]:
        """Take what can be taken, and yield a row for each new file that must wait."""
        listing = Listing(self._source.definition, reader.list)
        listed_at = now()
        is_held_up = False
        for entry in listing.files:
            row = self._row(entry)
            if not is_new(entry, self._latest.get(row["name_digest"])):
                continue
            before = self._waited.get(row["name_digest"])
            unchanged = before if before and before.version == entry.version else None
            changed_at = unchanged.changed_at if unchanged else listed_at
            fault = listing.why_incomplete(entry, listed_at - changed_at if reader.place.shows_partial_files else None)
            if unchanged and unchanged.reason == CUT_OFF and needs_final_line_break(reader, entry, listing.definition):
                fault = CUT_OFF  # no need to fetch it again
            delay = BEHIND if is_held_up else NO_ROOM if self._room <= 0 else None
            if not fault and not delay and not (fault := self._take(reader, entry)):
                continue
            first_seen_at = before.recorded_at if before and (before.is_reviewed or self._was_watched()) else listed_at
            is_overdue = bool(fault) and listed_at - first_seen_at > rules.MAX_WAIT
            is_held_up |= bool(fault) and not is_overdue
            yield row | {
                "state": "waiting",
                "reason": fault or delay,
                "recorded_at": first_seen_at,
                "changed_at": changed_at,
                "is_reviewed": is_overdue,
            }

    def _was_watched(self) -> bool:
        """Tell whether this look follows a good one. After an outage, a file's wait starts again."""
        looked_at = self._source.looked_at
        return not self._source.failures and looked_at is not None and self._began_at - looked_at < rules.MAX_WAIT

    def _take(self, reader: Reader, entry: Entry) -> str | None:
        """Deal with a file that seems complete, or say why it must wait after all."""
        try:
            with download(self._job, reader, entry, self._source.definition) as file:
                self._take_download(entry, file)
        except Gone:
            return None
        except MustWait as error:
            return str(error)
        except TooLarge as error:
            self._record(self._row(entry) | {"state": "too_large", "reason": str(error)})
            self.outcome.too_large += 1
        return None

    def _take_download(self, entry: Entry, file: Download) -> None:
        row = self._row(entry) | {"sha256": file.sha256, "size_bytes": file.size_bytes}
        latest = self._latest.get(name_digest(entry.name))
        if latest and latest.is_wanted_again:
            return self._queue_import(row, file)
        if latest and latest.sha256 == file.sha256:  # touched, or sent again as it was
            with self._writing() as (connection, _):
                return repository.update_file(connection, latest.id, version=entry.version)
        with self._platform.records.read() as connection:
            twin = repository.find_same_bytes(connection, self._source.name, file.sha256)
        # A file that returns to bytes of its own takes back a correction, unless somebody has undone those.
        if twin is None or (twin.name_digest == row["name_digest"] and twin.status != "undone"):
            return self._queue_import(row, file)
        reason = f"The same bytes were taken on {twin.recorded_at:%Y-%m-%d}."
        self._record(row | {"state": "duplicate", "reason": reason, "import_id": twin.import_id})
        self.outcome.duplicates += 1
        return None

    def _queue_import(self, row: dict[str, Any], file: Download) -> None:
        sender = repository.own_id(self._source.name)
        params = import_params(self._platform, self._source.definition, row["modified_at"])
        job = new_job_row("gateway", IMPORT, params, key_id=sender, lane=LANE, file_id=file.store(self._platform))
        listed = {"file_name": row["name"], "sha256": file.sha256, "size_bytes": file.size_bytes}
        audit = {"time": now(), "key_id": sender, "request_id": job["request_id"], "method": "POST", "status": 202}
        audit |= {"route": "/v1/imports", "subject": "other", "subject_id": job["id"]}
        with self._writing() as (connection, _):
            add_import(connection, job["id"], job["created_at"], listed)
            repository.add_job(connection, job)
            add_audit_entries(connection, [audit])
            repository.add_file(connection, row | {"state": "taken", "import_id": job["id"], "recorded_at": now()})
            repository.update_source(connection, self._source.name, last_file_at=now())
        self._platform.jobs.announce(1)
        self.outcome.import_ids.append(job["id"])
        self._room -= 1

    def _record(self, row: dict[str, Any]) -> None:
        with self._writing() as (connection, _):
            repository.add_file(connection, row | {"recorded_at": now()})

    def _row(self, entry: Entry) -> dict[str, Any]:
        return {
            "source": self._source.name,
            "name_digest": name_digest(entry.name),
            "name": shown_name(entry.name),
            "version": entry.version,
            "size_bytes": entry.size_bytes,
            "modified_at": entry.modified_at,
        }

    def _record_end(self, connection: Connection, current: StoredSource, error: str | None) -> None:
        failures = current.failures + 1 if error else 0
        repository.update_source(connection, current.name, looked_at=self._began_at, error=error, failures=failures)
        rules.review_reachability(connection, current.name, failures, error)

    def _look_again(self, connection: Connection, current: StoredSource, after_s: float) -> None:
        sooner = min(current.next_look_at, now() + timedelta(seconds=after_s))
        repository.update_source(connection, current.name, next_look_at=sooner)

    @contextmanager
    def _writing(self) -> Iterator[tuple[Connection, StoredSource]]:
        """Open a transaction, unless the source has been changed or paused, or the job is no longer this worker's."""
        with self._platform.records.write() as connection:
            current = repository.find_source(connection, self._source.name, lock=True)
            job = self._job.change(connection, message=None)
            if not current or current.saved_at != self._source.saved_at or not job or job["cancel_requested"]:
                raise Stopped
            yield connection, current


def is_new(entry: Entry, latest: FileRow | None) -> bool:
    return latest is None or latest.version != entry.version or latest.is_wanted_again
