"""Fleet results, schedules, and the jobs that runs and schedules make."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, insert, select, update

from meterlens_shared.jobs.queue import UNFINISHED
from meterlens_shared.schemas.admin.runs import RunCustomer, RunFailure, Schedule
from meterlens_shared.store.database import IDS_PER_QUERY, Database, upsert
from meterlens_shared.store.tables.operations import fleet_results, jobs, schedules

CUSTOMERS_PER_QUERY = 200


class Result(NamedTuple):
    customer_id: str
    computed_at: datetime
    rows: list[dict[str, Any]]


def read_results(records: Database, service: str, since: datetime | None, first_customer_id: str) -> Iterator[Result]:
    """Yield a service's results in order of customer. No connection is held between queries."""
    customer_id = fleet_results.c.customer_id
    query = select(*fleet_results.c[Result._fields]).filter_by(service=service, status="ok")
    query = query.order_by(customer_id).limit(CUSTOMERS_PER_QUERY)
    if since:
        query = query.where(fleet_results.c.computed_at >= since)
    is_next = customer_id >= first_customer_id
    while True:
        with records.read() as connection:
            page = connection.execute(query.where(is_next)).all()
        if not page:
            return
        yield from map(Result._make, page)
        is_next = customer_id > page[-1].customer_id


def list_customers(connection: Connection, service: str, after: str, limit: int) -> list[RunCustomer]:
    results = fleet_results.c
    query = select(results.customer_id, results.computed_at).filter_by(service=service, status="ok")
    query = query.where(results.customer_id > after).order_by(results.customer_id).limit(limit)
    return [RunCustomer(**row) for row in connection.execute(query).mappings()]


def list_failures(connection: Connection, service: str, status: str, after: str, limit: int) -> list[RunFailure]:
    results = fleet_results.c
    query = select(results.customer_id, results.status, results.detail, results.computed_at.label("since"))
    query = query.filter_by(service=service, status=status).where(results.customer_id > after)
    rows = connection.execute(query.order_by(results.customer_id).limit(limit)).mappings()
    return [RunFailure(**row) for row in rows]


def list_schedules(connection: Connection, due_by: datetime | None = None) -> list[Schedule]:
    query = select(schedules).order_by("service", "task")
    if due_by:
        query = query.where(schedules.c.next_run_at <= due_by)
    return [Schedule(**row) for row in connection.execute(query).mappings()]


def find_schedule(connection: Connection, fields: Mapping[str, Any]) -> Schedule | None:
    row = connection.execute(select(schedules).filter_by(**fields)).mappings().first()
    return Schedule(**row) if row else None


def put_schedule(connection: Connection, schedule: Schedule) -> None:
    upsert(connection, schedules, [dict(schedule)])


def delete_schedule(connection: Connection, service: str, task: str) -> bool:
    """Delete a schedule, and tell whether there was one."""
    return connection.execute(delete(schedules).filter_by(service=service, task=task)).rowcount > 0


def advance_schedule(connection: Connection, due: Schedule, next_run_at: datetime) -> bool:
    """Set a schedule's next time if its row is still as `due` has it, and tell whether it was."""
    return connection.execute(update(schedules).filter_by(**dict(due)).values(next_run_at=next_run_at)).rowcount > 0


def add_job_unless_waiting(connection: Connection, job: Mapping[str, Any]) -> None:
    """Insert a row of `new_job_row`, unless the same key already has a job waiting in its lane."""
    waiting = select(jobs.c.id).filter_by(status="queued", lane=job["lane"], key_id=job["key_id"])
    if not connection.scalar(waiting.limit(1)):
        connection.execute(insert(jobs), job)


def find_ended_shards(connection: Connection) -> Sequence[int]:
    """Find the positions of some shards that have ended, as their runs have."""
    run = jobs.alias("run")
    query = select(jobs.c.position).join(run, run.c.id == jobs.c.parent_id)
    query = query.where(run.c.status.not_in(UNFINISHED), jobs.c.status.not_in(UNFINISHED))
    return connection.scalars(query.limit(IDS_PER_QUERY)).all()


def delete_jobs(connection: Connection, positions: Sequence[int]) -> None:
    connection.execute(delete(jobs).where(jobs.c.position.in_(positions)))
