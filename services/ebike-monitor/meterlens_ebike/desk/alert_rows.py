"""Reading alerts out of the store."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, RowMapping, select

from meterlens_shared.clock import to_time
from meterlens_shared.errors import NotFound
from meterlens_shared.schemas.alerts import Alert, AlertDetail, AlertEvidence, AlertPower
from meterlens_shared.store.database import batches
from meterlens_shared.store.tables.alerts import alerts
from meterlens_shared.store.tables.records import customers, meters, tenures

Row = Mapping[Any, Any]
BRIEF_COLUMNS = [column for column in alerts.c if column.name in Alert.model_fields]
_HOMES = select(
    meters.c.id, meters.c.attributes, tenures.c.since_s, tenures.c.until_s, tenures.c.customer_id, customers.c.address
).select_from(meters.outerjoin(tenures).outerjoin(customers))


def nameless(row: Row) -> Alert:
    """The alert without its customer and address."""
    duration = (row["ended_at"] or row["data_until"]) - row["onset"]
    fields = {column.name: row[column.name] for column in BRIEF_COLUMNS}
    return Alert(**fields, duration_s=max(duration.total_seconds(), 0), customer_id=None, address=None)


def with_addresses(connection: Connection, found: Sequence[Alert]) -> list[Alert]:
    """Looked up on every read, so that a corrected handover or address is never left behind in a copy."""
    homes: dict[str, list[RowMapping]] = {alert.meter_id: [] for alert in found}
    for ids in batches(list(homes)):
        for row in connection.execute(_HOMES.where(meters.c.id.in_(ids))).mappings():
            homes[row["id"]].append(row)
    return [alert.model_copy(update=_home_at(homes[alert.meter_id], alert.onset)) for alert in found]


def _home_at(homes: Sequence[RowMapping], onset: datetime) -> dict[str, str | None]:
    for home in homes:
        if home["since_s"] is None or home["since_s"] <= onset.timestamp() < home["until_s"]:
            address = home["address"] or home["attributes"].get("address")
            return {"customer_id": home["customer_id"], "address": None if address is None else str(address)}
    return {}


def as_details(connection: Connection, rows: Sequence[Row]) -> list[AlertDetail]:
    found = with_addresses(connection, [nameless(row) for row in rows])
    return [AlertDetail(**dict(alert), evidence=_evidence(row)) for alert, row in zip(found, rows, strict=True)]


def _evidence(row: Row) -> AlertEvidence | None:
    if "evidence" not in row:
        return None
    power = [AlertPower(time=to_time(time_s), power_w=power_w) for time_s, power_w in row["power"]]
    return AlertEvidence(**row["evidence"], power=power)


def alert_row(connection: Connection, alert_id: str, lock: bool = False) -> Row:
    query = select(alerts).filter_by(id=alert_id)
    if (row := connection.execute(query.with_for_update() if lock else query).mappings().first()) is None:
        raise NotFound(f"There is no alert {alert_id!r}. GET /v1/ebike-monitor/alerts lists them.")
    return row
