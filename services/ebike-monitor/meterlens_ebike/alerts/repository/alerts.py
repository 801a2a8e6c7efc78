"""Rows of `alerts`, and their conversion to schemas."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, exists, extract, func, select, tuple_, update

from meterlens_ebike.alerts.repository.places import ADDRESS, BUILDING, ONSET_S
from meterlens_shared.clock import to_time
from meterlens_shared.consumption.spans import Tenure
from meterlens_shared.consumption.tenures import customer_tenures, owned_during, tenure_at, tenures_by_meter
from meterlens_shared.errors import NotFound
from meterlens_shared.schemas.ebike.alerts import (
    OPEN_STATES,
    Alert,
    AlertDetail,
    AlertEvidence,
    AlertFilter,
    AlertPower,
    AlertState,
)
from meterlens_shared.store.database import batches, conflict_insert
from meterlens_shared.store.tables.alerts import alerts
from meterlens_shared.store.tables.records import customers
from meterlens_shared.store.tables.records import tenures as tenure_rows

AlertRow = Mapping[Any, Any]

IS_QUEUED = alerts.c.handled_at.is_(None) & alerts.c.queued_at.is_not(None)
_PUBLIC_NAMES = [column.name for column in alerts.c if column.name in Alert.model_fields]
_BRIEF_COLUMNS = [alerts.c[name] for name in (*_PUBLIC_NAMES, "queued_at", "handled_at")]
_IS_OPEN = alerts.c.state.in_(OPEN_STATES)


def find_alert(connection: Connection, alert_id: str, lock: bool = False) -> AlertRow | None:
    query = select(alerts).filter_by(id=alert_id)
    return connection.execute(query.with_for_update() if lock else query).mappings().first()


def get_alert(connection: Connection, alert_id: str, lock: bool = False) -> AlertRow:
    if (row := find_alert(connection, alert_id, lock)) is None:
        raise NotFound(f"There is no alert {alert_id!r}. GET /v1/ebike-monitor/alerts lists them.")
    return row


def insert_alert(connection: Connection, fields: dict[str, Any]) -> AlertRow | None:
    """Insert an alert and return its whole row, or None if it exists already."""
    row = dict.fromkeys(alerts.c.keys()) | fields
    insert = conflict_insert(connection, alerts).on_conflict_do_nothing().returning(alerts.c.id)
    return row if connection.execute(insert, row).first() else None


def update_alert(connection: Connection, alert_id: str, fields: dict[str, Any]) -> None:
    connection.execute(update(alerts).filter_by(id=alert_id), fields)


def open_alerts(connection: Connection, meter_id: str, lock: bool = False) -> Sequence[AlertRow]:
    """List a meter's open alerts by onset, or lock them in order of id, as every writer does."""
    query = select(alerts).where(alerts.c.meter_id == meter_id, _IS_OPEN)
    query = query.order_by(alerts.c.id).with_for_update() if lock else query.order_by(alerts.c.onset)
    return connection.execute(query).mappings().all()


def lock_alerts(connection: Connection, alert_ids: Sequence[str]) -> Sequence[AlertRow]:
    return _lock(connection, alerts.c.id.in_(alert_ids))


def lock_muted_alerts(connection: Connection, meter_id: str) -> Sequence[AlertRow]:
    return _lock(connection, (alerts.c.meter_id == meter_id) & alerts.c.muted)


def _lock(connection: Connection, condition: ColumnElement[bool]) -> Sequence[AlertRow]:
    return connection.execute(select(alerts).where(condition).order_by(alerts.c.id).with_for_update()).mappings().all()


def alerts_across_handovers(connection: Connection) -> Sequence[str]:
    """List the ids of the open or queued alerts in whose time their meter changed customer."""
    is_within = (tenure_rows.c.since_s > ONSET_S) & (tenure_rows.c.since_s < extract("epoch", alerts.c.data_until))
    has_handover = exists().where(tenure_rows.c.meter_id == alerts.c.meter_id, is_within)
    across = select(alerts.c.id).where(has_handover, ~alerts.c.muted)
    queries = across.where(_IS_OPEN), across.where(IS_QUEUED)  # apart, so that each uses its index
    return sorted({alert_id for query in queries for alert_id in connection.scalars(query)})


def is_queued(row: AlertRow) -> bool:
    return row["queued_at"] is not None and row["handled_at"] is None


def count_alerts(connection: Connection, state: AlertState) -> int:
    return connection.execute(select(func.count()).where(alerts.c.state == state)).scalar_one()


def list_alerts(
    connection: Connection, wanted: AlertFilter, before: tuple[datetime, str] | None, limit: int, evidence: bool
) -> list[AlertDetail]:
    """List alerts, the latest onset first. `before` is the onset and id of the last one on the page before."""
    query = select(alerts) if evidence else select(*_BRIEF_COLUMNS)
    if before:
        query = query.where(tuple_(alerts.c.onset, alerts.c.id) < before)
    query = query.where(*filter_conditions(connection, wanted)).order_by(alerts.c.onset.desc(), alerts.c.id.desc())
    return _as_details(connection, connection.execute(query.limit(limit)).mappings().all())


def filter_conditions(connection: Connection, wanted: AlertFilter) -> list[ColumnElement[bool]]:
    conditions = []
    if wanted.meter_id is not None:
        conditions.append(alerts.c.meter_id == wanted.meter_id)
    if wanted.customer_id is not None:
        conditions.append(owned_during(alerts, customer_tenures(connection, wanted.customer_id)))
    if wanted.states:
        conditions.append(alerts.c.state.in_(set(wanted.states)))
    if wanted.since is not None:
        conditions.append(alerts.c.onset >= wanted.since)
    if wanted.until is not None:
        conditions.append(alerts.c.onset < wanted.until)
    if wanted.address:
        conditions.append(ADDRESS.icontains(wanted.address, autoescape=True))
    if wanted.building is not None:
        conditions.append(func.lower(BUILDING) == func.lower(wanted.building))
    if wanted.in_queue is not None:
        conditions.append(IS_QUEUED if wanted.in_queue else ~IS_QUEUED)
    if wanted.verdict is not None:
        conditions.append(alerts.c.verdict == wanted.verdict)
    for is_set, column in (
        (wanted.acknowledged, alerts.c.acknowledged_at),
        (wanted.judged, alerts.c.verdict),
        (wanted.confirmed, alerts.c.queued_at),
        (wanted.in_building, BUILDING),
    ):
        if is_set is not None:
            conditions.append(column.is_not(None) if is_set else column.is_(None))
    return conditions


def alerts_during(connection: Connection, tenures: Sequence[Tenure], limit: int) -> tuple[list[Alert], int, int]:
    """List some alerts of these tenures, the open ones first and then the latest, and count the open ones and all."""
    counts = func.count().filter(_IS_OPEN).over().label("open"), func.count().over().label("total")
    query = select(*_BRIEF_COLUMNS, *counts).where(owned_during(alerts, tenures))
    rows = connection.execute(query.order_by(_IS_OPEN.desc(), alerts.c.onset.desc()).limit(limit)).mappings().all()
    if not rows:
        return [], 0, 0
    return with_addresses(connection, [without_customer(row) for row in rows]), rows[0]["open"], rows[0]["total"]


def without_customer(row: AlertRow) -> Alert:
    """Convert a row to an alert that has no customer and no address."""
    duration = (row["ended_at"] or row["data_until"]) - row["onset"]
    fields = {name: row[name] for name in _PUBLIC_NAMES} | {"in_queue": is_queued(row)}
    return Alert(**fields, duration_s=max(duration.total_seconds(), 0), customer_id=None, address=None)


def with_addresses(connection: Connection, found: Sequence[Alert]) -> list[Alert]:
    """Give each alert the customer and address of its onset, and its building.

    They are looked up on every read, so that a corrected handover or address is never left behind in a copy.
    """
    tenures = tenures_by_meter(connection, [alert.meter_id for alert in found])
    customer_ids = {tenure.meter.customer_id for own in tenures.values() for tenure in own}
    addresses = _customer_addresses(connection, sorted(filter(None, customer_ids)))

    def home(alert: Alert) -> dict[str, str | None]:
        if (tenure := tenure_at(tenures[alert.meter_id], alert.onset.timestamp())) is None:
            return {}
        address = addresses.get(tenure.meter.customer_id) or tenure.meter.attributes.get("address")
        place = {"address": address, "building": tenure.meter.attributes.get("building")}
        texts = {name: str(value) for name, value in place.items() if value is not None}
        return {"customer_id": tenure.meter.customer_id, **texts}

    return [alert.model_copy(update=home(alert)) for alert in found]


def _customer_addresses(connection: Connection, customer_ids: Sequence[str]) -> dict[str | None, str | None]:
    query = select(customers.c.id, customers.c.address)
    queries = (query.where(customers.c.id.in_(ids)) for ids in batches(customer_ids))
    return {row.id: row.address for each in queries for row in connection.execute(each)}


def as_detail(connection: Connection, row: AlertRow) -> AlertDetail:
    return _as_details(connection, [row])[0]


def _as_details(connection: Connection, rows: Sequence[AlertRow]) -> list[AlertDetail]:
    found = with_addresses(connection, [without_customer(row) for row in rows])
    return [AlertDetail(**dict(alert), evidence=_evidence(row)) for alert, row in zip(found, rows, strict=True)]


def _evidence(row: AlertRow) -> AlertEvidence | None:
    if "evidence" not in row:
        return None
    power = [AlertPower(time=to_time(time_s), power_w=power_w) for time_s, power_w in row["power"]]
    return AlertEvidence(**row["evidence"], power=power)
