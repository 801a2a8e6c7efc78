"""Writes to the log of alert events and to the queue of their deliveries, which erasure and a restore make too."""

import secrets
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, func, insert, select, update

from meterlens_shared.clock import now
from meterlens_shared.schemas.ebike.alerts import OPEN_STATES, DeletedAlert
from meterlens_shared.store.database import batches
from meterlens_shared.store.tables.alerts import alert_events, alerts, deliveries, webhooks

_EVENT_ORDER_LOCK = 0x616C657274  # any number that no other advisory lock uses
_PRIORITY_EVENTS = ("alert.confirmed", "alert.escalated")


def publish_events(
    connection: Connection, events: Sequence[Mapping[str, Any]], receiver_ids: Sequence[Collection[str]]
) -> None:
    """Insert events, and queue each for its receivers. It comes after a transaction's changes to alerts."""
    if connection.dialect.name == "postgresql":
        # Held until the commit, so that no id becomes visible before a lower one.
        connection.execute(select(func.pg_advisory_xact_lock(_EVENT_ORDER_LOCK)))
    undeleted = _lock_receivers(connection, set[str]().union(*receiver_ids))
    queued = []
    for event, wanted in zip(events, receiver_ids, strict=True):
        event_id = connection.execute(insert(alert_events).returning(alert_events.c.id), event).scalar_one()
        fields = {"event_id": event_id, "priority": event["type"] in _PRIORITY_EVENTS, "attempts": []}
        fields |= due_at(event["created_at"])
        queued += [fields | {"webhook_id": id_, "message_id": new_message_id()} for id_ in wanted if id_ in undeleted]
    if queued:
        connection.execute(insert(deliveries), queued)


def _lock_receivers(connection: Connection, webhook_ids: set[str]) -> set[str]:
    query = select(webhooks.c.id).where(webhooks.c.id.in_(webhook_ids)).with_for_update(read=True, key_share=True)
    return set(connection.scalars(query)) if webhook_ids else set()


def new_message_id() -> str:
    return f"msg_{secrets.token_hex(12)}"


def due_at(time: datetime) -> dict[str, Any]:
    """Return the fields of a delivery that is yet to be tried."""
    return {"status": "pending", "queued_at": time, "next_attempt_at": time, "tries": 0}


def receivers_told(connection: Connection, alert_ids: Sequence[str]) -> defaultdict[str, set[str]]:
    """Find the receivers for which anything about each alert has been queued."""
    told = defaultdict(set)
    query = select(alert_events.c.alert_id, deliveries.c.webhook_id).join_from(alert_events, deliveries).distinct()
    for ids in batches(alert_ids):
        for alert_id, webhook_id in connection.execute(query.where(alert_events.c.alert_id.in_(ids))):
            told[alert_id].add(webhook_id)
    return told


def announce_deletion(connection: Connection, is_deleted: ColumnElement[bool]) -> None:
    """Tell whoever knows of an open alert that it is gone. Call it before the alerts are deleted.

    The closing event outlives the alert, so it holds nothing but the alert's id.
    """
    query = select(alerts.c.id, alerts.c.confirmed_at, alerts.c.shadow).order_by(alerts.c.id).with_for_update()
    rows = connection.execute(query.where(is_deleted, alerts.c.state.in_(OPEN_STATES))).all()
    told = receivers_told(connection, [row.id for row in rows])
    events = [
        {
            "type": "alert.cleared",
            "created_at": now(),
            "urgent": row.confirmed_at is not None,
            "shadow": row.shadow,
            "alert": DeletedAlert(id=row.id).model_dump(),
        }
        for row in rows
    ]
    if events:
        publish_events(connection, events, [told[row.id] for row in rows])


def pause_after_restore(connection: Connection) -> None:
    """Pause every receiver, since a restored store may be a copy that runs beside the live one."""
    connection.execute(update(webhooks).where(~webhooks.c.paused).values(paused=True, paused_by_restore=True))
