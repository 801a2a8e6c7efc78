"""Meters, and whose they are at each time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, RowMapping, Table, bindparam, false, or_, select

from meterlens_shared.clock import BEGINNING_S, FOREVER_S, to_time
from meterlens_shared.errors import NotEnoughData, NotFound
from meterlens_shared.schemas.records import Meter
from meterlens_shared.store.changes import apply_changes
from meterlens_shared.store.database import batches
from meterlens_shared.store.handovers import apply_handovers
from meterlens_shared.store.tables.base import UtcTime
from meterlens_shared.store.tables.records import meters, tenures

_latest = tenures.alias("latest")
_METERS = select(meters, _latest.c.customer_id, _latest.c.since_s).outerjoin(
    _latest, (_latest.c.meter_id == meters.c.id) & (_latest.c.until_s == FOREVER_S)
)
_BY_ID = _METERS.where(meters.c.id == bindparam("id"))
_TENURES = (
    select(meters, tenures.c.customer_id, tenures.c.since_s, tenures.c.until_s)
    .join(tenures)
    .order_by(meters.c.id, tenures.c.since_s)
)
_OF_CUSTOMER = _TENURES.where(tenures.c.customer_id == bindparam("id"))
_OF_METER = _TENURES.where(meters.c.id == bindparam("id"))
_TERMS_PER_GROUP = 100  # SQLite refuses a chain of 1,000 terms


@dataclass(frozen=True)
class Tenure:
    """The time in which a meter's data is one customer's. `meter.customer_id` is that customer."""

    meter: Meter
    since_s: int = BEGINNING_S
    until_s: int = FOREVER_S

    def covers(self, time_s: float) -> bool:
        return self.since_s <= time_s < self.until_s


def _meter(row: RowMapping) -> Meter:
    fields = {name: row[name] for name in (*meters.c.keys(), "customer_id")}
    since = to_time(row["since_s"]) if row["since_s"] not in (None, BEGINNING_S) else None
    return Meter(**fields, customer_since=since)


def _tenure(row: RowMapping) -> Tenure:
    return Tenure(_meter(row), row["since_s"], row["until_s"])


def get_meter(connection: Connection, meter_id: str) -> Meter:
    if (row := connection.execute(_BY_ID, {"id": meter_id}).mappings().first()) is None:
        raise NotFound(f"There is no meter {meter_id!r}. Create it with PUT /v1/meters/{{id}}, or import it.")
    return _meter(row)


def get_meters(connection: Connection, meter_ids: Sequence[str]) -> dict[str, Meter]:
    """Those of the meters that exist."""
    queries = (_METERS.where(meters.c.id.in_(ids)) for ids in batches(meter_ids))
    return {row["id"]: _meter(row) for query in queries for row in connection.execute(query).mappings()}


def list_meters(
    connection: Connection,
    after: str,
    limit: int,
    customer_id: str | None = None,
    site_id: str | None = None,
    search: str | None = None,
) -> list[Meter]:
    query = _METERS.where(meters.c.id > after).order_by(meters.c.id).limit(limit)
    if customer_id is not None:
        query = query.where(_latest.c.customer_id == customer_id)
    if search:
        query = query.where(meters.c.id.icontains(search, autoescape=True))
    if site_id is not None:
        query = query.where(meters.c.site_id == site_id)
    return [_meter(row) for row in connection.execute(query).mappings()]


def require_timezone(meter: Meter) -> str:
    if meter.timezone is None:
        raise NotEnoughData(f"Meter {meter.id!r} has no time zone. Set `timezone` with PUT /v1/meters/{{id}}.")
    return meter.timezone


def customer_tenures(connection: Connection, customer_id: str) -> list[Tenure]:
    """The customer's meters, past and present."""
    return [_tenure(row) for row in connection.execute(_OF_CUSTOMER, {"id": customer_id}).mappings()]


def tenures_by_customer(connection: Connection, customer_ids: Sequence[str]) -> dict[str, list[Tenure]]:
    found: dict[str, list[Tenure]] = {customer_id: [] for customer_id in customer_ids}
    for ids in batches(customer_ids):
        for row in connection.execute(_TENURES.where(tenures.c.customer_id.in_(ids))).mappings():
            found[row["customer_id"]].append(_tenure(row))
    return found


def meter_tenures(connection: Connection, meter_id: str) -> list[Tenure]:
    """In order of time. Empty for a meter that never had a customer."""
    return [_tenure(row) for row in connection.execute(_OF_METER, {"id": meter_id}).mappings()]


def owned_during(table: Table, held: Sequence[Tenure]) -> ColumnElement[bool]:
    """The rows of a table with `owned_at` that fall in these tenures."""
    meter_id, time = table.c.meter_id, table.c[table.info["owned_at"]]

    def during(tenure: Tenure) -> ColumnElement[bool]:
        bounds = tenure.since_s, tenure.until_s
        since, until = map(to_time, bounds) if isinstance(time.type, UtcTime) else bounds
        return (meter_id == tenure.meter.id) & (time >= since) & (time < until)

    if len(held) <= _TERMS_PER_GROUP:
        return or_(false(), *map(during, held))
    groups = batches(held, _TERMS_PER_GROUP)
    return or_(*(meter_id.in_([t.meter.id for t in group]) & owned_during(table, group) for group in groups))


def upsert_meters(connection: Connection, changes: Sequence[Mapping[str, Any]]) -> int:
    """Each change has `id` and any fields of `MeterChange`, already validated. Returns how many meters are new.

    The customers must exist. One meter's changes of customer come in order of time.
    """
    created = apply_changes(connection, meters, changes).created
    apply_handovers(connection, [change for change in changes if "customer_id" in change])
    return created
