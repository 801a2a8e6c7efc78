"""Finds and deletes personal data. `store.tables.base` states the convention by which a row is a customer's."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from redis import Redis, RedisCluster
from sqlalchemy import ColumnElement, Connection, Table, Text, case, cast, delete, func, or_, select, update

from meterlens_shared.consumption.spans import Tenure
from meterlens_shared.consumption.tenures import owned_during
from meterlens_shared.jobs.queue import UNFINISHED
from meterlens_shared.platform import meter_state_key
from meterlens_shared.series.arrays import DAY_S
from meterlens_shared.store.database import Database
from meterlens_shared.store.records.alert_events import announce_deletion
from meterlens_shared.store.records.meter_changes import note_meter_change
from meterlens_shared.store.tables import complete_metadata
from meterlens_shared.store.tables.alerts import alerts
from meterlens_shared.store.tables.imports import record_changes
from meterlens_shared.store.tables.operations import jobs
from meterlens_shared.store.tables.records import customers, meters, tenures
from meterlens_shared.store.tables.series import file_chunks, power, registers

_HAS_FAILED = jobs.c.status == "failed"
_OUTCOME_JSON = case((_HAS_FAILED, cast(jobs.c.error, Text)), else_=cast(jobs.c.result, Text))
_ENDED_IMPORTS = select(jobs.c.position).where(
    jobs.c.kind.in_(("import", "undo")), jobs.c.status.in_(("succeeded", "failed"))
)


def _customer_conditions(customer_id: str, own: Sequence[Tenure]) -> Iterator[tuple[Table, ColumnElement[bool]]]:
    """Yield each table of the records that can hold a customer's rows, with the condition that selects them."""
    for table in complete_metadata()["records"].sorted_tables:
        if "owned_at" in table.info:
            yield table, owned_during(table, own)
        elif "owned_through" in table.info:
            (key,) = table.c[table.info["owned_through"]].foreign_keys
            yield table, key.parent.in_(select(key.column).where(owned_during(key.column.table, own)))
        elif "customer_id" in table.c:
            yield table, table.c.customer_id == customer_id


def read_customer_rows(
    connection: Connection, customer_id: str, own: Sequence[Tenure]
) -> dict[str, list[dict[str, Any]]]:
    """Read a customer's rows in the records, by table."""
    return {
        table.name: [dict(row) for row in connection.execute(select(table).where(is_theirs)).mappings()]
        for table, is_theirs in _customer_conditions(customer_id, own)
    }


def read_register_rows(connection: Connection, tenure: Tenure) -> list[dict[str, Any]]:
    during = registers.c.time_s.between(tenure.since_s, tenure.until_s)
    query = select(registers).filter_by(meter_id=tenure.meter.id).where(during)
    return [dict(row) for row in connection.execute(query).mappings()]


def list_power_days(connection: Connection, meter_id: str) -> list[tuple[str, int]]:
    """List each appliance and start of a UTC day, in seconds, for which a meter has power."""
    query = select(power.c.appliance, power.c.day).filter_by(meter_id=meter_id)
    return sorted((row.appliance, row.day * DAY_S) for row in connection.execute(query))


def delete_customer(connection: Connection, customer_id: str, own: Sequence[Tenure]) -> None:
    announce_deletion(connection, owned_during(alerts, own))
    for table, is_theirs in _customer_conditions(customer_id, own):
        # Their tenures stay, nameless, so that the next customer does not inherit that time.
        if table is not tenures:
            connection.execute(delete(table).where(is_theirs))
    connection.execute(delete(customers).filter_by(id=customer_id))


def rewrite_customers(records: Database) -> None:
    """Clear the stale copies of deleted customers' rows, which hold their contact fields."""
    records.rewrite(customers)
    records.rewrite(record_changes)


def delete_meter(connection: Connection, meter_id: str) -> None:
    announce_deletion(connection, alerts.c.meter_id == meter_id)
    connection.execute(delete(meters).filter_by(id=meter_id))
    note_meter_change(connection)


def delete_meter_states(redis: Redis | RedisCluster, meter_ids: Sequence[str]) -> None:
    if meter_ids:
        redis.delete(*map(meter_state_key, meter_ids))


def _outcome_contains_any(texts: Sequence[str]) -> ColumnElement[bool]:
    return or_(*(_OUTCOME_JSON.contains(text, autoescape=True) for text in texts))


def find_imports_containing(connection: Connection, texts: Sequence[str]) -> Sequence[int]:
    """Find the imports whose receipt or error, as JSON, has any of these texts. SQLite ignores their case."""
    return connection.scalars(_ENDED_IMPORTS.where(_outcome_contains_any(texts))).all()


def find_unredacted_imports(
    connection: Connection, ended_before: datetime, signs_of_quotes: Sequence[str], withheld: str, limit: int
) -> Sequence[int]:
    """Find the oldest imports that have one of `signs_of_quotes`, or an error that is not yet `withheld`."""
    has_quotes = _outcome_contains_any(signs_of_quotes) | (_HAS_FAILED & ~_outcome_contains_any([withheld]))
    query = _ENDED_IMPORTS.where(jobs.c.ended_at < ended_before, has_quotes).order_by(jobs.c.position)
    return connection.scalars(query.limit(limit)).all()


def read_outcome(connection: Connection, position: int) -> tuple[Any, Any]:
    """Read and lock an import's receipt and error."""
    query = select(jobs.c.result, jobs.c.error).filter_by(position=position).with_for_update()
    result, error = connection.execute(query).one()
    return result, error


def write_outcome(connection: Connection, position: int, result: Any, error: Any) -> None:
    connection.execute(update(jobs).filter_by(position=position).values(result=result, error=error))


def list_idle_files(connection: Connection, written_before: datetime) -> Sequence[str]:
    is_idle = func.max(file_chunks.c.created_at) < written_before
    return connection.scalars(select(file_chunks.c.file_id).group_by(file_chunks.c.file_id).having(is_idle)).all()


def uploads_of_unfinished_jobs(connection: Connection) -> dict[str, str | None]:
    """Return each unfinished job's upload, or None, by the job's id."""
    return dict(connection.execute(select(jobs.c.id, jobs.c.file_id).where(jobs.c.status.in_(UNFINISHED))).all())


def next_meter_with_old_power(connection: Connection, after: str, before_day: int) -> str | None:
    query = select(power.c.meter_id).where(power.c.day < before_day, power.c.meter_id > after)
    return connection.scalar(query.order_by(power.c.meter_id).limit(1))
