"""Reading the events of alerts."""

from collections.abc import Sequence

from sqlalchemy import Connection, func, select

from meterlens_ebike.desk.alert_rows import Row, with_addresses
from meterlens_shared.schemas.alerts import Alert, AlertEvent, EventChoice
from meterlens_shared.store.tables.alerts import alert_events

EVENTS_PER_READ = 200


def as_events(connection: Connection, rows: Sequence[Row]) -> list[AlertEvent]:
    found = with_addresses(connection, [Alert.model_validate(row["alert"]) for row in rows])
    return [
        AlertEvent(id=row["id"], type=row["type"], timestamp=row["created_at"], data=alert)
        for row, alert in zip(rows, found, strict=True)
    ]


def latest_event_id(connection: Connection) -> int:
    return connection.scalar(select(func.max(alert_events.c.id))) or 0


def events_after(connection: Connection, after: int, choice: EventChoice) -> tuple[list[AlertEvent], int]:
    """The next events to push, and the id up to which there are no others."""
    latest = latest_event_id(connection)
    if latest <= after:
        return [], after
    query = select(alert_events).where(alert_events.c.id > after, alert_events.c.id <= latest, ~alert_events.c.shadow)
    if choice != "all":
        query = query.where(alert_events.c.urgent)
    rows = connection.execute(query.order_by(alert_events.c.id).limit(EVENTS_PER_READ)).mappings().all()
    return as_events(connection, rows), rows[-1]["id"] if len(rows) == EVENTS_PER_READ else latest
