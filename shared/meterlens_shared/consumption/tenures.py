"""Whose each meter was at each time, from the records."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Table, bindparam, false, or_, select

from meterlens_shared.clock import to_time
from meterlens_shared.consumption.spans import Tenure
from meterlens_shared.store.database import batches
from meterlens_shared.store.queries import fetch_dicts
from meterlens_shared.store.records.meters import get_meter, get_meters, meter_from_row
from meterlens_shared.store.tables.base import UtcTime
from meterlens_shared.store.tables.records import meters, tenures

_TENURES = (
    select(meters, tenures.c.customer_id, tenures.c.since_s, tenures.c.until_s)
    .join(tenures)
    .order_by(meters.c.id, tenures.c.since_s)
)
_OF_CUSTOMERS = _TENURES.where(tenures.c.customer_id.in_(bindparam("ids")))
_OF_METER = _TENURES.where(meters.c.id == bindparam("id"))
_OF_METERS = _TENURES.where(meters.c.id.in_(bindparam("ids")))
_TERMS_PER_GROUP = 100  # SQLite refuses a chain of 1,000 terms


def _tenure(row: Mapping[Any, Any]) -> Tenure:
    return Tenure(meter_from_row(row), row["since_s"], row["until_s"])


def tenures_by_customer(connection: Connection, customer_ids: Sequence[str]) -> dict[str, list[Tenure]]:
    """List each customer's meters, past and present."""
    found: dict[str, list[Tenure]] = {customer_id: [] for customer_id in customer_ids}
    for ids in batches(list(found)):
        for row in fetch_dicts(connection, _OF_CUSTOMERS, ids=ids):
            found[row["customer_id"]].append(_tenure(row))
    return found


def customer_tenures(connection: Connection, customer_id: str) -> list[Tenure]:
    """List one customer's meters, past and present."""
    return tenures_by_customer(connection, [customer_id])[customer_id]


def meter_tenures(connection: Connection, meter_id: str) -> list[Tenure]:
    """List a meter's tenures in order of time. A meter that never had a customer has none."""
    return [_tenure(row) for row in fetch_dicts(connection, _OF_METER, id=meter_id)]


def tenures_by_meter(connection: Connection, meter_ids: Sequence[str]) -> dict[str, list[Tenure]]:
    """List each meter's tenures in order of time. One that never had a customer has a single one, without any."""
    found: dict[str, list[Tenure]] = {meter_id: [] for meter_id in meter_ids}
    for ids in batches(list(found)):
        for row in fetch_dicts(connection, _OF_METERS, ids=ids):
            found[row["id"]].append(_tenure(row))
    unowned = get_meters(connection, [meter_id for meter_id, own in found.items() if not own])
    return found | {meter_id: [Tenure(meter)] for meter_id, meter in unowned.items()}


def tenure_at(held: Sequence[Tenure], time_s: float) -> Tenure | None:
    """Find which of one meter's tenures covers a time."""
    return next((tenure for tenure in held if tenure.covers(time_s)), None)


def current_tenure(connection: Connection, meter_id: str) -> Tenure:
    """Return the time since the meter last changed hands, or its whole life if it never had a customer."""
    current = (tenure for tenure in meter_tenures(connection, meter_id) if tenure.is_current)
    return next(current, None) or Tenure(get_meter(connection, meter_id))


def owned_during(table: Table, held: Sequence[Tenure]) -> ColumnElement[bool]:
    """Select the rows of a table with `owned_at` that fall in these tenures."""
    meter_id = table.c.meter_id
    time = table.c[table.info["owned_at"]]

    def during(tenure: Tenure) -> ColumnElement[bool]:
        bounds = tenure.since_s, tenure.until_s
        since, until = map(to_time, bounds) if isinstance(time.type, UtcTime) else bounds
        return (meter_id == tenure.meter.id) & (time >= since) & (time < until)

    if len(held) <= _TERMS_PER_GROUP:
        return or_(false(), *map(during, held))
    groups = batches(held, _TERMS_PER_GROUP)
    return or_(*(meter_id.in_([t.meter.id for t in group]) & owned_during(table, group) for group in groups))
