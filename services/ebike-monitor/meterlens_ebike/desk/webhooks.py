"""Managing webhooks, and their delivery log."""

import asyncio
import base64
import secrets
from collections.abc import Sequence

import orjson
from sqlalchemy import ColumnElement, Connection, delete, func, insert, select, update

from meterlens_ebike.desk.alert_rows import Row
from meterlens_ebike.desk.courier import Courier
from meterlens_ebike.desk.guard import check_url
from meterlens_ebike.desk.news import announce
from meterlens_ebike.desk.outbox import Message, message_for
from meterlens_shared.clock import now
from meterlens_shared.errors import Conflict, NotFound
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.webhooks import (
    Delivery,
    DeliveryAttempt,
    DeliveryStatus,
    ReplayRequest,
    Webhook,
    WebhookChange,
    WebhookRequest,
    WebhookWithSecret,
)
from meterlens_shared.store.tables.alerts import alert_events, deliveries, webhooks

MAX_WEBHOOKS = 50  # each adds a row to the transaction that stores an alert


def _count(status: DeliveryStatus) -> ColumnElement[int]:
    matching = select(func.count()).where(deliveries.c.status == status, deliveries.c.webhook_id == webhooks.c.id)
    return matching.scalar_subquery().label(status)


_WEBHOOKS = select(webhooks, _count("pending"), _count("failed")).order_by(webhooks.c.created_at, webhooks.c.id)
_DELIVERIES = select(deliveries, alert_events.c.type, alert_events.c.alert_id).join(alert_events)


def _webhook(row: Row) -> Webhook:
    return Webhook(**{name: row[name] for name in Webhook.model_fields})


def _row(connection: Connection, webhook_id: str) -> Row:
    if (row := connection.execute(_WEBHOOKS.where(webhooks.c.id == webhook_id)).mappings().first()) is None:
        raise NotFound(f"There is no webhook {webhook_id!r}. GET /v1/ebike-monitor/webhooks lists them.")
    return row


def _with_secret(row: Row) -> WebhookWithSecret:
    return WebhookWithSecret(**dict(_webhook(row)), secret=row["secret"])


def _new_secret() -> str:
    return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()


def list_webhooks(platform: Platform) -> list[Webhook]:
    with platform.records.read() as connection:
        return [_webhook(row) for row in connection.execute(_WEBHOOKS).mappings()]


def get_webhook(platform: Platform, webhook_id: str) -> Webhook:
    with platform.records.read() as connection:
        return _webhook(_row(connection, webhook_id))


def create_webhook(platform: Platform, request: WebhookRequest) -> WebhookWithSecret:
    check_url(str(request.url), platform.settings.webhook_allowed_networks)
    webhook_id = f"webhook_{secrets.token_hex(8)}"
    fields = {"id": webhook_id, "paused": False, "secret": _new_secret(), "created_at": now()}
    with platform.records.write() as connection:
        if connection.execute(select(func.count()).select_from(webhooks)).scalar_one() >= MAX_WEBHOOKS:
            raise Conflict(f"There are {MAX_WEBHOOKS} webhooks already, which is the most. Delete one first.")
        connection.execute(insert(webhooks), request.model_dump(mode="json") | fields)
        return _with_secret(_row(connection, webhook_id))


def change_webhook(platform: Platform, webhook_id: str, change: WebhookChange) -> Webhook:
    if change.url is not None:
        check_url(str(change.url), platform.settings.webhook_allowed_networks)
    with platform.records.write() as connection:
        if fields := change.model_dump(mode="json", exclude_none=True):
            connection.execute(update(webhooks).filter_by(id=webhook_id), fields)
        return _webhook(_row(connection, webhook_id))


def delete_webhook(platform: Platform, webhook_id: str) -> None:
    with platform.records.write() as connection:
        _row(connection, webhook_id)
        connection.execute(delete(webhooks).filter_by(id=webhook_id))


def rotate_secret(platform: Platform, webhook_id: str) -> WebhookWithSecret:
    rotated = {"previous_secret": webhooks.c.secret, "secret": _new_secret(), "rotated_at": now()}
    with platform.records.write() as connection:
        connection.execute(update(webhooks).filter_by(id=webhook_id).values(rotated))
        return _with_secret(_row(connection, webhook_id))


async def send_test(platform: Platform, webhook_id: str) -> DeliveryAttempt:
    def test_message() -> Message:
        body = orjson.dumps({"type": "webhook.test", "timestamp": now(), "data": {"webhook_id": webhook_id}})
        with platform.records.read() as connection:
            return message_for(_row(connection, webhook_id), f"msg_{secrets.token_hex(12)}", body)

    async with Courier(platform.settings) as courier:
        attempt, _ = await courier.post(await asyncio.to_thread(test_message))
    return attempt


def _deliveries(connection: Connection, conditions: Sequence[ColumnElement[bool]], limit: int) -> list[Delivery]:
    rows = connection.execute(_DELIVERIES.where(*conditions).order_by(deliveries.c.id.desc()).limit(limit)).mappings()
    return [Delivery(**{name: row[name] for name in Delivery.model_fields}) for row in rows]


def list_deliveries(
    platform: Platform,
    webhook_id: str,
    status: DeliveryStatus | None,
    alert_id: str | None,
    before: int | None,
    limit: int,
) -> list[Delivery]:
    conditions = [deliveries.c.webhook_id == webhook_id]
    if status is not None:
        conditions.append(deliveries.c.status == status)
    if alert_id is not None:
        conditions.append(alert_events.c.alert_id == alert_id)
    if before is not None:
        conditions.append(deliveries.c.id < before)
    with platform.records.read() as connection:
        _row(connection, webhook_id)
        return _deliveries(connection, conditions, limit)


def _queue_again(connection: Connection, webhook_id: str, conditions: Sequence[ColumnElement[bool]]) -> int:
    _row(connection, webhook_id)
    due = {"status": "pending", "queued_at": now(), "next_attempt_at": now(), "tries": 0}
    return connection.execute(update(deliveries).filter_by(webhook_id=webhook_id).where(*conditions), due).rowcount


def replay(platform: Platform, webhook_id: str, request: ReplayRequest) -> int:
    conditions: list[ColumnElement[bool]] = [] if request.delivered_too else [deliveries.c.status != "delivered"]
    if request.since is not None:
        recent = select(alert_events.c.id).where(alert_events.c.created_at >= request.since)
        conditions.append(deliveries.c.event_id.in_(recent))
    with platform.records.write() as connection:
        queued = _queue_again(connection, webhook_id, conditions)
    announce(platform)
    return queued


def replay_delivery(platform: Platform, webhook_id: str, delivery_id: int) -> Delivery:
    with platform.records.write() as connection:
        if not _queue_again(connection, webhook_id, [deliveries.c.id == delivery_id]):
            raise NotFound(f"This webhook has no delivery {delivery_id}. GET its /deliveries lists them.")
        (delivery,) = _deliveries(connection, [deliveries.c.id == delivery_id], 1)
    announce(platform)
    return delivery
