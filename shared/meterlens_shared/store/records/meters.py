"""Meters' records."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import BigInteger, Connection, bindparam, select

from meterlens_shared.clock import BEGINNING_S, now, to_seconds, to_time
from meterlens_shared.errors import NotEnoughData, NotFound
from meterlens_shared.schemas.data.records import Meter
from meterlens_shared.store.database import batches
from meterlens_shared.store.records.changes import apply_changes
from meterlens_shared.store.records.handovers import apply_handovers
from meterlens_shared.store.tables.records import meters, tenures

_present = tenures.alias("present")
_NOW_S = bindparam("now_s", callable_=lambda: to_seconds(now()), type_=BigInteger)
METERS_WITH_CUSTOMER = select(meters, _present.c.customer_id, _present.c.since_s).outerjoin(
    _present, (_present.c.meter_id == meters.c.id) & (_present.c.since_s <= _NOW_S) & (_present.c.until_s > _NOW_S)
)
_BY_ID = METERS_WITH_CUSTOMER.where(meters.c.id == bindparam("id"))
_FIELDS = (*meters.c.keys(), "customer_id")


def meter_from_row(row: Mapping[Any, Any]) -> Meter:
    fields = {name: row[name] for name in _FIELDS}
    since = to_time(row["since_s"]) if row["since_s"] not in (None, BEGINNING_S) else None
    return Meter(**fields, customer_since=since)


def get_meter(connection: Connection, meter_id: str) -> Meter:
    if (row := connection.execute(_BY_ID, {"id": meter_id}).mappings().first()) is None:
        raise NotFound(f"There is no meter {meter_id!r}. Create it with PUT /v1/meters/{{id}}, or import it.")
    return meter_from_row(row)


def get_meters(connection: Connection, meter_ids: Sequence[str]) -> dict[str, Meter]:
    """Return those of the meters that exist, by id."""
    queries = (METERS_WITH_CUSTOMER.where(meters.c.id.in_(ids)) for ids in batches(meter_ids))
    return {row["id"]: meter_from_row(row) for query in queries for row in connection.execute(query).mappings()}


def require_timezone(meter: Meter) -> str:
    if meter.timezone is None:
        raise NotEnoughData(f"Meter {meter.id!r} has no time zone. Set `timezone` with PUT /v1/meters/{{id}}.")
    return meter.timezone


def upsert_meters(connection: Connection, changes: Sequence[Mapping[str, Any]]) -> int:
    """Create or change meters, and return how many are new.

    Each change has `id` and any fields of `MeterChange`, already validated. The customers must exist, or be erased.
    """
    created = apply_changes(connection, meters, changes).created
    apply_handovers(connection, changes)
    return created
