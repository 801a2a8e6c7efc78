"""Rows of `webhooks` and `deliveries`. An attempt holds a lease on its row, so a sender that dies loses nothing."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, delete, exists, func, insert, select, update

from meterlens_shared.clock import now
from meterlens_shared.errors import NotFound
from meterlens_shared.schemas.ebike.webhooks import Delivery, DeliveryStatus, ReplayRequest
from meterlens_shared.store.records.alert_events import due_at
from meterlens_shared.store.tables.alerts import alert_events, deliveries, webhooks

Row = Mapping[Any, Any]


def _count_of(status: DeliveryStatus) -> ColumnElement[int]:
    matching = select(func.count()).where(deliveries.c.status == status, deliveries.c.webhook_id == webhooks.c.id)
    return matching.scalar_subquery().label(status)


_WEBHOOKS = select(webhooks, _count_of("pending"), _count_of("failed")).order_by(webhooks.c.created_at, webhooks.c.id)
_ALERT_ID = alert_events.c.alert["id"].as_string().label("alert_id")  # as it was sent, and also of a deleted alert
_DELIVERIES = select(deliveries, alert_events.c.type, _ALERT_ID).join(alert_events)


def list_webhooks(connection: Connection) -> Sequence[Row]:
    return connection.execute(_WEBHOOKS).mappings().all()


def get_webhook(connection: Connection, webhook_id: str) -> Row:
    if (row := connection.execute(_WEBHOOKS.where(webhooks.c.id == webhook_id)).mappings().first()) is None:
        raise NotFound(f"There is no webhook {webhook_id!r}. GET /v1/ebike-monitor/webhooks lists them.")
    return row


def count_webhooks(connection: Connection) -> int:
    return connection.execute(select(func.count()).select_from(webhooks)).scalar_one()


def insert_webhook(connection: Connection, fields: dict[str, Any]) -> None:
    connection.execute(insert(webhooks), fields)


def update_webhook(connection: Connection, webhook_id: str, fields: dict[str, Any]) -> None:
    connection.execute(update(webhooks).filter_by(id=webhook_id), fields)


def replace_secret(connection: Connection, webhook_id: str, secret: str) -> None:
    """Give a webhook a new secret, and keep the present one as its previous."""
    rotated = {"previous_secret": webhooks.c.secret, "secret": secret, "rotated_at": now()}
    connection.execute(update(webhooks).filter_by(id=webhook_id).values(rotated))


def delete_webhook(connection: Connection, webhook_id: str) -> None:
    get_webhook(connection, webhook_id)
    connection.execute(delete(webhooks).filter_by(id=webhook_id))


def resume_after_restore(connection: Connection) -> int:
    statement = update(webhooks).where(webhooks.c.paused_by_restore).values(paused=False, paused_by_restore=False)
    return connection.execute(statement).rowcount


def list_routes(connection: Connection) -> Sequence[Row]:
    """List what each receiver is to be told of."""
    query = select(*webhooks.c["id", "events", "meter_attributes", "fallback", "escalate_after_s"])
    return connection.execute(query).mappings().all()


def requeue_deliveries(connection: Connection, webhook_id: str, request: ReplayRequest) -> int:
    """Make the deliveries that a replay names due now, and count them."""
    statement = update(deliveries).filter_by(webhook_id=webhook_id)
    if not request.delivered_too:
        statement = statement.where(deliveries.c.status != "delivered")
    if request.since is not None:
        recent = select(alert_events.c.id).where(alert_events.c.created_at >= request.since)
        statement = statement.where(deliveries.c.event_id.in_(recent))
    return connection.execute(statement, due_at(now())).rowcount


def requeue_delivery(connection: Connection, webhook_id: str, delivery_id: int) -> Delivery:
    statement = update(deliveries).filter_by(webhook_id=webhook_id, id=delivery_id)
    if not connection.execute(statement, due_at(now())).rowcount:
        raise NotFound(f"This webhook has no delivery {delivery_id}. GET its /deliveries lists them.")
    return _as_delivery(connection.execute(_DELIVERIES.where(deliveries.c.id == delivery_id)).mappings().one())


def list_deliveries(
    connection: Connection,
    webhook_id: str,
    status: DeliveryStatus | None,
    alert_id: str | None,
    before: int | None,
    limit: int,
) -> list[Delivery]:
    """List a webhook's deliveries, newest first."""
    query = _DELIVERIES.where(deliveries.c.webhook_id == webhook_id).order_by(deliveries.c.id.desc()).limit(limit)
    if status is not None:
        query = query.where(deliveries.c.status == status)
    if alert_id is not None:
        query = query.where(alert_events.c.alert_id == alert_id)
    if before is not None:
        query = query.where(deliveries.c.id < before)
    return [_as_delivery(row) for row in connection.execute(query).mappings()]


def _as_delivery(row: Row) -> Delivery:
    return Delivery(**{name: row[name] for name in Delivery.model_fields})


def count_deliveries(connection: Connection, status: DeliveryStatus) -> int:
    return connection.execute(select(func.count()).where(deliveries.c.status == status)).scalar_one()


def oldest_pending_time(connection: Connection) -> datetime | None:
    return connection.scalar(select(func.min(deliveries.c.queued_at)).where(deliveries.c.status == "pending"))


def webhooks_with_due_deliveries(connection: Connection, priority: bool) -> Sequence[Row]:
    """List the webhooks that are not paused and have something to send, with priority or without."""
    query = select(webhooks).where(~webhooks.c.paused, exists().where(_is_due(webhooks.c.id, priority)))
    return connection.execute(query).mappings().all()


def lease_due_deliveries(
    connection: Connection, webhook_id: str, priority: bool, limit: int, until: datetime
) -> list[Row]:
    """Lease the deliveries that have been due the longest, and return their rows as they were, in order of id."""
    query = select(deliveries).where(_is_due(webhook_id, priority)).order_by(deliveries.c.next_attempt_at).limit(limit)
    rows = connection.execute(query.with_for_update(skip_locked=True)).mappings().all()
    lease = {"next_attempt_at": until, "tries": deliveries.c.tries + 1}
    connection.execute(update(deliveries).where(deliveries.c.id.in_(row["id"] for row in rows)).values(lease))
    return sorted(rows, key=lambda row: row["id"])


def _is_due(webhook_id: str | ColumnElement[str], priority: bool) -> ColumnElement[bool]:
    is_pending = (deliveries.c.status == "pending") & (deliveries.c.webhook_id == webhook_id)
    return is_pending & (deliveries.c.priority == priority) & (deliveries.c.next_attempt_at <= now())


def lock_delivery(connection: Connection, delivery_id: int) -> Row | None:
    return connection.execute(select(deliveries).filter_by(id=delivery_id).with_for_update()).mappings().first()


def update_delivery(connection: Connection, delivery_id: int, fields: dict[str, Any]) -> None:
    connection.execute(update(deliveries).filter_by(id=delivery_id), fields)
