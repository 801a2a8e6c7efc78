"""Managing webhooks, and their delivery log."""

import asyncio
import secrets
from typing import Any

import orjson

from meterlens_ebike.alerts.repository.events import publish_notification
from meterlens_ebike.webhooks import repository
from meterlens_ebike.webhooks.sender import make_message
from meterlens_shared.clock import now
from meterlens_shared.errors import Conflict, InvalidInput
from meterlens_shared.outbound.address_check import check_url
from meterlens_shared.outbound.apprise_client import Notice
from meterlens_shared.outbound.apprise_urls import check_apprise_url, scheme_of
from meterlens_shared.outbound.client import Message, WebhookClient, new_secret
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.ebike.webhooks import (
    Delivery,
    DeliveryAttempt,
    DeliveryStatus,
    Replayed,
    ReplayRequest,
    Resumed,
    Webhook,
    WebhookChange,
    WebhookRequest,
    WebhookWithSecret,
)
from meterlens_shared.store.records.alert_events import new_message_id

MAX_WEBHOOKS = 1000  # the transaction that stores an alert goes through them all


def list_webhooks(platform: Platform) -> list[Webhook]:
    with platform.records.read() as connection:
        return [_as_webhook(row) for row in repository.list_webhooks(connection)]


def get_webhook(platform: Platform, webhook_id: str) -> Webhook:
    with platform.records.read() as connection:
        return _as_webhook(repository.get_webhook(connection, webhook_id))


def create_webhook(platform: Platform, request: WebhookRequest) -> WebhookWithSecret:
    webhook_id = f"webhook_{secrets.token_hex(8)}"
    fields = _checked_fields(platform, request)
    fields |= {"id": webhook_id, "paused": False, "secret": new_secret(), "created_at": now()}
    with platform.records.write() as connection:
        if repository.count_webhooks(connection) >= MAX_WEBHOOKS:
            raise Conflict(f"There are {MAX_WEBHOOKS} webhooks already, which is the most. Delete one first.")
        repository.insert_webhook(connection, fields)
        return _with_secret(repository.get_webhook(connection, webhook_id))


def change_webhook(platform: Platform, webhook_id: str, change: WebhookChange) -> Webhook:
    fields = _checked_fields(platform, change)
    if change.paused is not None:
        fields["paused_by_restore"] = False
    with platform.records.write() as connection:
        kind = repository.get_webhook(connection, webhook_id)["kind"]
        if fields.get("kind", kind) != kind:
            raise InvalidInput("A receiver keeps its kind: change `url` or `apprise_url`, whichever it was made with.")
        if fields:
            repository.update_webhook(connection, webhook_id, fields)
        return _as_webhook(repository.get_webhook(connection, webhook_id))


def _checked_fields(platform: Platform, request: WebhookRequest | WebhookChange) -> dict[str, Any]:
    """Check a request's destination, and return the columns that it sets."""
    fields = request.model_dump(mode="json", exclude_none=True, exclude={"apprise_url"})
    allowed = platform.settings.webhook_allowed_networks
    if request.url is not None and request.apprise_url is not None:
        raise InvalidInput("Give `url` or `apprise_url`, not both.")
    if request.url is not None:
        check_url(str(request.url), allowed)
        fields["kind"] = "webhook"
    if request.apprise_url is not None:
        fields |= {"kind": "apprise", "url": request.apprise_url.get_secret_value()}
        check_apprise_url(fields["url"], allowed)
    return fields


def resume_after_restore(platform: Platform) -> Resumed:
    with platform.records.write() as connection:
        resumed = repository.resume_after_restore(connection)
    publish_notification(platform)
    return Resumed(resumed=resumed)


def delete_webhook(platform: Platform, webhook_id: str) -> None:
    with platform.records.write() as connection:
        repository.delete_webhook(connection, webhook_id)


def rotate_secret(platform: Platform, webhook_id: str) -> WebhookWithSecret:
    with platform.records.write() as connection:
        if repository.get_webhook(connection, webhook_id)["kind"] == "apprise":
            raise Conflict("Only a webhook has a signing secret. To change credentials, PATCH a new `apprise_url`.")
        repository.replace_secret(connection, webhook_id, new_secret())
        return _with_secret(repository.get_webhook(connection, webhook_id))


async def send_test(platform: Platform, webhook_id: str) -> DeliveryAttempt:
    def make_test_message() -> Message | Notice:
        with platform.records.read() as connection:
            webhook = repository.get_webhook(connection, webhook_id)
        if webhook["kind"] == "apprise":
            return Notice(webhook["url"], "Test from Meterlens", "E-bike alerts will arrive here. This is not one.")
        body = orjson.dumps({"type": "webhook.test", "timestamp": now(), "data": {"webhook_id": webhook_id}})
        return make_message(webhook, new_message_id(), body)

    async with WebhookClient(platform.settings) as client:
        attempt, _ = await client.send(await asyncio.to_thread(make_test_message))
    return attempt


def list_deliveries(
    platform: Platform,
    webhook_id: str,
    status: DeliveryStatus | None,
    alert_id: str | None,
    before: int | None,
    limit: int,
) -> list[Delivery]:
    with platform.records.read() as connection:
        repository.get_webhook(connection, webhook_id)
        return repository.list_deliveries(connection, webhook_id, status, alert_id, before, limit)


def replay_deliveries(platform: Platform, webhook_id: str, request: ReplayRequest) -> Replayed:
    with platform.records.write() as connection:
        repository.get_webhook(connection, webhook_id)
        queued = repository.requeue_deliveries(connection, webhook_id, request)
    publish_notification(platform)
    return Replayed(queued=queued)


def replay_delivery(platform: Platform, webhook_id: str, delivery_id: int) -> Delivery:
    with platform.records.write() as connection:
        repository.get_webhook(connection, webhook_id)
        delivery = repository.requeue_delivery(connection, webhook_id, delivery_id)
    publish_notification(platform)
    return delivery


def _as_webhook(row: repository.Row) -> Webhook:
    fields = {name: row[name] for name in Webhook.model_fields}
    if row["kind"] == "apprise":
        fields["url"] = f"{scheme_of(row['url'])}://"
    return Webhook(**fields)


def _with_secret(row: repository.Row) -> WebhookWithSecret:
    return WebhookWithSecret(**dict(_as_webhook(row)), secret=row["secret"] if row["kind"] == "webhook" else None)
