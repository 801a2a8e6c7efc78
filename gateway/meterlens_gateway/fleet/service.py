"""Use cases for fleet runs, their results and their schedules."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import islice
from typing import Any, NamedTuple, Self

from meterlens_gateway.fleet import repository
from meterlens_gateway.fleet.schedules import next_due_time
from meterlens_shared.clock import now
from meterlens_shared.errors import BadCursor, NotFound
from meterlens_shared.jobs.fleet import RUN, submit_runs
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.admin.jobs import Job
from meterlens_shared.schemas.admin.keys import Caller
from meterlens_shared.schemas.admin.runs import (
    RunCustomer,
    RunFailure,
    RunRequest,
    RunRow,
    Schedule,
    ScheduledTask,
    ScheduleRequest,
)
from meterlens_shared.schemas.common import Page
from meterlens_shared.settings import ServiceName
from meterlens_shared.web.routing import number_cursor, page_by_position, paged, text_cursor

MAX_ROW_COUNT_DIGITS = 9


class _Position(NamedTuple):
    """A place among the results' rows."""

    customer_id: str
    rows_sent: int  # of that customer's

    @classmethod
    def from_cursor(cls, cursor: str | None) -> Self:
        count, _, customer_id = (text_cursor(cursor) or "0:").partition(":")
        if not (count.isascii() and count.isdigit() and len(count) <= MAX_ROW_COUNT_DIGITS):
            raise BadCursor
        return cls(customer_id, int(count))

    def __str__(self) -> str:
        return f"{self.rows_sent}:{self.customer_id}"


def start_runs(platform: Platform, caller: Caller, services: Sequence[str], request: RunRequest | None) -> list[Job]:
    return submit_runs(platform, services, caller.key_id, force=(request or RunRequest()).force)


def list_runs(platform: Platform, service: str | None, cursor: str | None, limit: int) -> Page[Job]:
    return page_by_position(platform.jobs.latest(number_cursor(cursor), limit + 1, kind=RUN, service=service), limit)


def list_results(
    platform: Platform, service: str, since: datetime | None, cursor: str | None, limit: int
) -> Page[RunRow]:
    found = list(islice(_result_rows(platform, service, since, _Position.from_cursor(cursor)), limit + 1))
    return page_by_position([(str(position), RunRow.model_validate(row)) for position, row in found], limit)


def all_results(
    platform: Platform, service: str, since: datetime | None, cursor: str | None
) -> Iterator[dict[str, Any]]:
    """Return a lazy iterator of every row from the cursor on, for a file."""
    return (row for _, row in _result_rows(platform, service, since, _Position.from_cursor(cursor)))


def _result_rows(
    platform: Platform, service: str, since: datetime | None, start: _Position
) -> Iterator[tuple[_Position, dict[str, Any]]]:
    """Yield each flat row with the position that follows it."""
    for customer_id, computed_at, rows in repository.read_results(platform.records, service, since, start.customer_id):
        sent = start.rows_sent if customer_id == start.customer_id else 0
        for number, row in enumerate(rows[sent:], sent + 1):
            yield _Position(customer_id, number), {"customer_id": customer_id, "computed_at": computed_at, **row}


def list_customers(platform: Platform, service: str, cursor: str | None, limit: int) -> Page[RunCustomer]:
    with platform.records.read() as connection:
        found = repository.list_customers(connection, service, text_cursor(cursor), limit + 1)
    items, next_cursor = paged(found, limit, lambda customer: customer.customer_id)
    return Page(items=items, next_cursor=next_cursor)


def list_failures(platform: Platform, service: str, status: str, cursor: str | None, limit: int) -> Page[RunFailure]:
    with platform.records.read() as connection:
        found = repository.list_failures(connection, service, status, text_cursor(cursor), limit + 1)
    items, next_cursor = paged(found, limit, lambda failure: failure.customer_id)
    return Page(items=items, next_cursor=next_cursor)


def list_schedules(platform: Platform) -> Page[Schedule]:
    with platform.records.read() as connection:
        return Page(items=repository.list_schedules(connection))


def put_schedule(platform: Platform, service: ServiceName, task: ScheduledTask, request: ScheduleRequest) -> Schedule:
    """Create or change a schedule.

    The same request again changes nothing, so a script that applies it daily keeps a weekly task weekly.
    """
    fields = {"service": service, "task": task, **request.model_dump()}
    with platform.records.write() as connection:
        if same := repository.find_schedule(connection, fields):
            return same
        schedule = Schedule(**fields, next_run_at=next_due_time(request.at, request.timezone, 1, now(), now()))
        repository.put_schedule(connection, schedule)
    return schedule


def delete_schedule(platform: Platform, service: ServiceName, task: ScheduledTask) -> None:
    with platform.records.write() as connection:
        if not repository.delete_schedule(connection, service, task):
            raise NotFound(f"{service} has no such schedule. GET /v1/schedules lists them.")
