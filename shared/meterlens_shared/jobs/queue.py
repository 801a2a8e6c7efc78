"""Jobs are leased rows in SQL. Celery only carries the news that one is ready, so a lost message loses nothing."""

import logging
import secrets
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from redis import Redis
from sqlalchemy import ColumnElement, Connection, RowMapping, exists, func, insert, select, update

from meterlens_shared.clock import now
from meterlens_shared.errors import Conflict, NotFound, RateLimited
from meterlens_shared.logs import request_id
from meterlens_shared.redis_client import tls_options
from meterlens_shared.schemas.admin.jobs import Job
from meterlens_shared.settings import Settings
from meterlens_shared.store.database import Database
from meterlens_shared.store.tables.operations import jobs

if TYPE_CHECKING:
    from celery import Celery

log = logging.getLogger("meterlens.jobs")

QUEUE = "jobs"
TASK = "meterlens.run_next_job"
WORKERS_KEY = "workers"  # a sorted set of when each worker last reported
WORKER_SILENCE_S = 15  # after which a worker counts as dead
MAX_ANNOUNCEMENTS = 64
UNFINISHED = ("queued", "running")


def claimable() -> ColumnElement[bool]:
    """Select the jobs that are waiting or have lost their lease, and have nothing ahead of them in their lane."""
    other = jobs.alias("other")
    is_ahead = (other.c.position < jobs.c.position) | ((other.c.status == "running") & (jobs.c.status == "queued"))
    blocked = exists().where(other.c.status.in_(UNFINISHED), other.c.lane == jobs.c.lane, is_ahead)
    return jobs.c.status.in_(UNFINISHED) & (jobs.c.leased_until <= now()) & ~blocked


def new_job_row(service: str, kind: str, params: Mapping[str, Any], **columns: str | None) -> dict[str, Any]:
    return {
        "id": f"job_{secrets.token_hex(8)}",
        "service": service,
        "kind": kind,
        "params": params,
        "status": "queued",
        "request_id": request_id.get(),
        "created_at": (created := now()),
        "leased_until": created,
        **columns,
    }


def _job_from_row(row: RowMapping) -> Job:
    return Job(**{name: row[name] for name in Job.model_fields})


class JobQueue:
    def __init__(self, records: Database, redis: Redis, settings: Settings) -> None:
        self.records = records
        self.redis = redis
        self.settings = settings

    @cached_property
    def celery(self) -> "Celery":
        from celery import Celery

        url = str(self.settings.redis_url)
        tls = tls_options(url)
        # Options in a rediss:// URL would replace `broker_use_ssl` as a whole.
        app = Celery("meterlens", broker=url.partition("?")[0] if tls else url, set_as_current=False)
        app.conf.update(
            broker_use_ssl=tls,
            task_default_queue=QUEUE,
            task_ignore_result=True,
            task_publish_retry=False,
            broker_transport_options={"max_retries": 0, "socket_timeout": 5, "socket_connect_timeout": 2},
        )
        return app

    def close(self) -> None:
        if "celery" in self.__dict__:
            self.celery.close()

    def submit(
        self,
        service: str,
        kind: str,
        params: Mapping[str, Any],
        *,
        key_id: str | None,
        lane: str | None = None,
        file_id: str | None = None,
    ) -> Job:
        """Queue a job.

        Jobs that share a `lane` run one at a time, in order. `file_id` is an upload, deleted when the job ends.
        """
        return self.submit_all([new_job_row(service, kind, params, key_id=key_id, lane=lane, file_id=file_id)])[0]

    def submit_all(self, rows: Sequence[Mapping[str, Any]]) -> list[Job]:
        """Queue all of these rows of `new_job_row`, or none."""
        add = insert(jobs).returning(jobs)
        waiting = select(func.count()).where(jobs.c.status == "queued", jobs.c.parent_id.is_(None))
        with self.records.write() as connection:
            if connection.execute(waiting).scalar_one() + len(rows) > self.settings.max_queued_jobs:
                raise RateLimited("Too many jobs are waiting. Let some finish, or add workers.", retry_after_s=30)
            submitted = [_job_from_row(connection.execute(add, row).mappings().one()) for row in rows]
        self.announce(len(submitted))
        return submitted

    def announce(self, count: int) -> None:
        """Tell the workers that jobs are ready. If that fails, `announce_overdue` does it later."""
        try:
            for _ in range(min(count, MAX_ANNOUNCEMENTS)):
                self.celery.send_task(TASK)
        except Exception:
            log.warning("A job could not be announced yet", exc_info=True)

    def announce_overdue(self) -> None:
        """Tell the workers again of jobs whose message was lost or whose lease ran out."""
        with self.records.read() as connection:
            ready = connection.scalars(select(jobs.c.id).where(claimable()).limit(MAX_ANNOUNCEMENTS)).all()
        if ready:
            self.announce(len(ready) - int(self.redis.llen(QUEUE)))

    def get(self, job_id: str) -> Job:
        with self.records.read() as connection:
            return _job_from_row(_find(connection, job_id))

    def latest(self, before: int | None, limit: int, **equal: str | None) -> Sequence[tuple[int, Job]]:
        """List jobs with their positions, newest first and without shards.

        `equal` filters on columns, where it is not None.
        """
        query = select(jobs).where(jobs.c.parent_id.is_(None)).order_by(jobs.c.position.desc()).limit(limit)
        query = query.filter_by(**{name: value for name, value in equal.items() if value is not None})
        if before is not None:
            query = query.where(jobs.c.position < before)
        with self.records.read() as connection:
            return [(row["position"], _job_from_row(row)) for row in connection.execute(query).mappings()]

    def cancel(self, job_id: str) -> Job:
        """Cancel a waiting job at once, or a running one when it next reports progress."""
        with self.records.write() as connection:
            # The parent first, as an ending shard does, or the two could deadlock.
            connection.execute(select(jobs.c.id).filter_by(id=job_id).with_for_update())
            status = _find(connection, job_id)["status"]
            if status in ("succeeded", "failed"):
                raise Conflict(f"The job has already {status}, so there is nothing to cancel.")
            family = ((jobs.c.id == job_id) | (jobs.c.parent_id == job_id)) & jobs.c.status.in_(UNFINISHED)
            connection.execute(update(jobs).where(family).values(cancel_requested=True))
            has_no_worker = (jobs.c.status == "queued") | jobs.c.leased_until.is_(None)
            connection.execute(update(jobs).where(family, has_no_worker).values(status="cancelled", ended_at=now()))
        return self.get(job_id)


def _find(connection: Connection, job_id: str) -> RowMapping:
    row = connection.execute(select(jobs).where(jobs.c.id == job_id)).mappings().first()
    if row is None:
        raise NotFound(f"There is no job {job_id!r}.")
    return row
