"""A worker's side of a job: take the lease, keep it, run the handler, record the end."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from pydantic import BaseModel
from sqlalchemy import Connection, RowMapping, func, insert, select, update
from sqlalchemy.exc import SQLAlchemyError

from meterlens_shared.clock import now
from meterlens_shared.failures import as_problem, problem
from meterlens_shared.jobs.queue import UNFINISHED, claimable, new_job_row
from meterlens_shared.logs import request_id
from meterlens_shared.platform import Platform
from meterlens_shared.store.series.files import delete_file
from meterlens_shared.store.tables.operations import jobs

log = logging.getLogger("meterlens.jobs")

MAX_ATTEMPTS = 4
RETRY_AFTER_S = 5
PROGRESS_EVERY_S = 0.25


class Stopped(BaseException):
    """The job was cancelled, or another worker has it now. No `except Exception` in a handler can swallow it."""


@dataclass(frozen=True)
class Shards:
    """A handler's answer when its work goes on in other jobs. Their results, which are counts, are summed."""

    kind: str
    params: list[dict[str, Any]]


class RunningJob:
    """What a handler is given. A job can run again after a crash, so a handler must be safe to repeat."""

    def __init__(self, platform: Platform, row: RowMapping) -> None:
        self.platform = platform
        self.id: str = row["id"]
        self.number: int = row["position"]  # rises in the order in which jobs were submitted
        self.params: dict[str, Any] = row["params"]
        self.row = row
        self._reported_at = 0.0

    @property
    def upload_id(self) -> str:
        return str(self.row["file_id"])

    @property
    def checkpoint_id(self) -> str:
        """The id of the file in which a handler may keep its state for a later attempt. It goes when the job ends."""
        return f"checkpoint_{self.id}"

    def progress(self, fraction: float, message: str | None = None, *, force: bool = False) -> None:
        """Report progress, and raise `Stopped` if the job has been cancelled.

        It is cheap to call often, but must not be called inside a write to the records.
        """
        if force or time.monotonic() - self._reported_at > PROGRESS_EVERY_S:
            changes = {"progress": min(max(float(fraction), 0), 1)} | ({"message": message} if message else {})
            with self.platform.records.write() as connection:
                current = self.change(connection, **changes)
            if current is None or current["cancel_requested"]:
                raise Stopped
            self._reported_at = time.monotonic()

    def change(self, connection: Connection, **values: Any) -> RowMapping | None:
        """Update and return the job's row, or return None if this attempt has lost it."""
        mine = update(jobs).filter_by(id=self.id, attempts=self.row["attempts"], status="running")
        return connection.execute(mine.values(**values).returning(jobs)).mappings().first()


Handler = Callable[[RunningJob], BaseModel | Mapping[str, Any] | Shards]


def run_next_job(platform: Platform, find_handler: Callable[[str, str], Handler]) -> bool:
    """Run the job that has waited longest, shards last, and tell whether there was one."""
    if (row := _claim(platform)) is None:
        return False
    job = RunningJob(platform, row)
    done = threading.Event()
    token = request_id.set(row["request_id"])
    renewal = threading.Thread(target=_keep_lease, args=(job, done), daemon=True)
    renewal.start()
    try:
        outcome = _attempt(job, find_handler)
    finally:
        done.set()
        renewal.join()
    _record_outcome(job, outcome)
    request_id.reset(token)
    platform.jobs.announce_overdue()
    return True


def _claim(platform: Platform) -> RowMapping | None:
    next_job = select(jobs.c.position).where(claimable()).order_by(jobs.c.parent_id.is_not(None), jobs.c.position)
    with platform.records.write() as connection:
        if (position := connection.scalar(next_job.limit(1).with_for_update(skip_locked=True))) is None:
            return None
        lease = (
            update(jobs)
            .filter_by(position=position)
            .values(
                status="running",
                attempts=jobs.c.attempts + 1,
                started_at=now(),
                leased_until=now() + timedelta(seconds=platform.settings.job_lease_s),
            )
        )
        return connection.execute(lease.returning(jobs)).mappings().one()


def _keep_lease(job: RunningJob, done: threading.Event) -> None:
    lease_s = job.platform.settings.job_lease_s
    while not done.wait(lease_s / 5):
        try:
            with job.platform.records.write() as connection:
                job.change(connection, leased_until=now() + timedelta(seconds=lease_s))
        except SQLAlchemyError:
            log.warning("A job's lease could not be renewed", exc_info=True)


def _attempt(job: RunningJob, find_handler: Callable[[str, str], Handler]) -> dict[str, Any] | Shards:
    """Run the handler, and return its shards or the columns that say how the attempt ended."""
    if job.row["cancel_requested"]:
        return {"status": "cancelled"}
    if job.row["attempts"] > MAX_ATTEMPTS:
        detail = f"The worker died {MAX_ATTEMPTS} times on this job, probably for lack of memory. Give it more."
        return {"status": "failed", "error": problem(503, "worker_lost", detail).model_dump()}
    try:
        result = find_handler(job.row["service"], job.row["kind"])(job)
    except Stopped:
        return {"status": "cancelled"}
    except Exception as error:
        failure = as_problem(error)
        if failure.code == "unavailable" and job.row["attempts"] < MAX_ATTEMPTS:
            wait = timedelta(seconds=RETRY_AFTER_S * job.row["attempts"] ** 2)
            return {"status": "queued", "leased_until": now() + wait, "message": failure.detail}
        return {"status": "failed", "error": failure.model_dump(mode="json")}
    if isinstance(result, Shards):
        return result
    fields = result.model_dump(mode="json") if isinstance(result, BaseModel) else dict(result)
    return {"status": "succeeded", "progress": 1, "message": None, "result": fields}


def _record_outcome(job: RunningJob, outcome: dict[str, Any] | Shards) -> None:
    parent_id = job.row["parent_id"]
    with job.platform.records.write() as connection:
        if isinstance(outcome, Shards):
            _submit_shards(connection, job, outcome)
            return
        if parent_id:
            connection.execute(select(jobs.c.id).filter_by(id=parent_id).with_for_update())
        has_ended = outcome["status"] not in UNFINISHED
        if job.change(connection, **outcome, ended_at=now() if has_ended else None) is None:
            return
        if parent_id:
            _update_parent(connection, parent_id)
    log.info("job", extra={"fields": {"job_id": job.id, "kind": job.row["kind"], "status": outcome["status"]}})
    if has_ended:
        for file_id in filter(None, (job.row["file_id"], job.checkpoint_id)):
            delete_file(job.platform.series, file_id)


def _submit_shards(connection: Connection, job: RunningJob, shards: Shards) -> None:
    # Without a lease nobody claims the parent again: its last shard ends it.
    if (parent := job.change(connection, leased_until=None)) is None:
        return
    if parent["cancel_requested"]:
        job.change(connection, status="cancelled", ended_at=now())
        return
    if rows := [new_job_row(parent["service"], shards.kind, params, parent_id=job.id) for params in shards.params]:
        connection.execute(insert(jobs), rows)
    _update_parent(connection, job.id)


def _update_parent(connection: Connection, parent_id: str) -> None:
    """Set a job's progress from its shards or, once they have all ended, its result."""
    is_shard = jobs.c.parent_id == parent_id
    by_status = connection.execute(select(jobs.c.status, func.count()).where(is_shard).group_by(jobs.c.status))
    counts = Counter(dict(by_status.all()))
    parent = update(jobs).filter_by(id=parent_id, status="running")
    if left := counts["queued"] + counts["running"]:
        done = counts.total() - left
        connection.execute(parent.values(progress=done / counts.total(), message=f"{done} of {counts.total()} shards"))
        return
    totals: Counter[str] = Counter(shards=counts.total())
    for result in connection.scalars(select(jobs.c.result).where(is_shard)):
        totals.update(result)
    error = connection.scalar(select(jobs.c.error).where(is_shard, jobs.c.status == "failed").limit(1))
    status = "failed" if error else "cancelled" if counts["cancelled"] else "succeeded"
    connection.execute(
        parent.values(status=status, progress=1, message=None, result=totals, error=error, ended_at=now())
    )
