"""Rows of `exemptions`."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, bindparam, delete, select

from meterlens_shared.clock import now
from meterlens_shared.consumption.tenures import tenure_at, tenures_by_meter
from meterlens_shared.errors import NotFound
from meterlens_shared.schemas.ebike.alerts import Exemption
from meterlens_shared.store.database import batches, upsert
from meterlens_shared.store.queries import fetch_dicts
from meterlens_shared.store.tables.alerts import exemptions

_OF_METERS = select(exemptions).where(exemptions.c.meter_id.in_(bindparam("ids", expanding=True)))


def list_exemptions(connection: Connection, after: str, limit: int) -> list[Exemption]:
    query = select(exemptions).where(exemptions.c.meter_id > after).order_by(exemptions.c.meter_id).limit(limit)
    return _as_exemptions(connection, connection.execute(query).mappings().all())


def get_exemption(connection: Connection, meter_id: str) -> Exemption:
    if not (found := find_exemptions(connection, [meter_id])):
        raise NotFound(f"Meter {meter_id!r} has no exemption. GET /v1/ebike-monitor/exemptions lists them.")
    return found[0]


def exempt_meters(connection: Connection, meter_ids: Sequence[str]) -> set[str]:
    """Select those of these meters whose exemption is active."""
    return {exemption.meter_id for exemption in find_exemptions(connection, meter_ids) if exemption.active}


def save_exemption(connection: Connection, fields: dict[str, Any]) -> None:
    upsert(connection, exemptions, [fields])


def delete_exemption(connection: Connection, meter_id: str) -> None:
    get_exemption(connection, meter_id)
    connection.execute(delete(exemptions).filter_by(meter_id=meter_id))


def find_exemptions(connection: Connection, meter_ids: Sequence[str]) -> list[Exemption]:
    rows = [row for ids in batches(meter_ids) for row in fetch_dicts(connection, _OF_METERS, ids=list(ids))]
    return _as_exemptions(connection, rows)


def _as_exemptions(connection: Connection, rows: Sequence[Mapping[Any, Any]]) -> list[Exemption]:
    """Convert rows, and work out which are active. An approval is of one customer, and does not pass to the next."""
    tenures = tenures_by_meter(connection, [row["meter_id"] for row in rows])
    time = now()

    def is_active(row: Mapping[Any, Any]) -> bool:
        current = tenure_at(tenures[row["meter_id"]], time.timestamp())
        if current is None or current.meter.customer_id != row["customer_id"]:
            return False
        is_same_stay = row["created_at"].timestamp() >= current.since_s
        return is_same_stay and (row["until"] is None or row["until"] > time)

    return [Exemption(**row, active=is_active(row)) for row in rows]
