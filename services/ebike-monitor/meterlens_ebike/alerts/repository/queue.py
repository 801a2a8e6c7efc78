"""The confirmed alerts that wait for the desk, and how long they waited."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import Connection, func, select

from meterlens_ebike.alerts.repository.alerts import IS_QUEUED, AlertRow, filter_conditions
from meterlens_ebike.alerts.repository.places import ADDRESS, BUILDING
from meterlens_shared.schemas.ebike.alerts import AlertFilter
from meterlens_shared.store.tables.alerts import alerts

_REPORT_COLUMNS = alerts.c["meter_id", "onset", "shadow", "verdict", "queued_at", "handled_at", "acknowledged_at"]


def alerts_to_escalate(connection: Connection, time: datetime) -> Sequence[str]:
    query = select(alerts.c.id).where(alerts.c.escalate_at <= time).order_by(alerts.c.escalate_at)
    return connection.scalars(query).all()


def oldest_unacknowledged_time(connection: Connection) -> datetime | None:
    waiting = IS_QUEUED, alerts.c.acknowledged_at.is_(None), ~alerts.c.shadow
    return connection.scalar(select(func.min(alerts.c.queued_at)).where(*waiting))


def alerts_to_report(connection: Connection, wanted: AlertFilter, limit: int) -> Sequence[AlertRow]:
    """List the alerts that reached the queue, each with its building and address."""
    query = select(*_REPORT_COLUMNS, BUILDING.label("building"), ADDRESS.label("address"))
    query = query.where(alerts.c.queued_at.is_not(None), *filter_conditions(connection, wanted))
    return connection.execute(query.limit(limit)).mappings().all()
