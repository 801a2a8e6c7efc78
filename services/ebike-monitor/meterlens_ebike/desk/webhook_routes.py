"""Routes for webhooks. They take an admin key, since a webhook sends home addresses wherever it points."""

from typing import Annotated

from fastapi import Path

from meterlens_ebike.desk import webhooks
from meterlens_shared.schemas.common import Id, Page
from meterlens_shared.schemas.webhooks import (
    Delivery,
    DeliveryAttempt,
    DeliveryStatus,
    Replayed,
    ReplayRequest,
    Webhook,
    WebhookChange,
    WebhookRequest,
    WebhookWithSecret,
)
from meterlens_shared.web.access import IsAdmin, UsesPlatform
from meterlens_shared.web.routing import Cursor, Limit, api_router, number_cursor, paged

router = api_router("/v1/ebike-monitor/webhooks", "Webhooks")


@router.post("", status_code=201)
def create_webhook(_: IsAdmin, platform: UsesPlatform, request: WebhookRequest) -> WebhookWithSecret:
    """Sends alert events to a URL from now on, as Standard Webhooks, at least once each."""
    return webhooks.create_webhook(platform, request)


@router.get("")
def list_webhooks(_: IsAdmin, platform: UsesPlatform) -> Page[Webhook]:
    """Every webhook, in one page, with how many of its messages are undelivered."""
    return Page(items=webhooks.list_webhooks(platform))


@router.get("/{webhook_id}")
def get_webhook(_: IsAdmin, platform: UsesPlatform, webhook_id: Id) -> Webhook:
    """One webhook."""
    return webhooks.get_webhook(platform, webhook_id)


@router.patch("/{webhook_id}")
def change_webhook(_: IsAdmin, platform: UsesPlatform, webhook_id: Id, change: WebhookChange) -> Webhook:
    """Changes, pauses or resumes a webhook. Undelivered messages go to its new URL."""
    return webhooks.change_webhook(platform, webhook_id, change)


@router.delete("/{webhook_id}", status_code=204)
def delete_webhook(_: IsAdmin, platform: UsesPlatform, webhook_id: Id) -> None:
    """Deletes a webhook, with its log and its undelivered messages."""
    webhooks.delete_webhook(platform, webhook_id)


@router.post("/{webhook_id}/rotate-secret")
def rotate_webhook_secret(_: IsAdmin, platform: UsesPlatform, webhook_id: Id) -> WebhookWithSecret:
    """Makes a new secret. For 24 hours, messages are signed with the one before as well."""
    return webhooks.rotate_secret(platform, webhook_id)


@router.post("/{webhook_id}/test")
async def send_test_webhook(_: IsAdmin, platform: UsesPlatform, webhook_id: Id) -> DeliveryAttempt:
    """Sends one signed message of type `webhook.test`, and says how it went. It is neither logged nor retried."""
    return await webhooks.send_test(platform, webhook_id)


@router.get("/{webhook_id}/deliveries")
def list_deliveries(
    _: IsAdmin,
    platform: UsesPlatform,
    webhook_id: Id,
    status: DeliveryStatus | None = None,
    alert_id: Id | None = None,
    cursor: Cursor = None,
    limit: Limit = 100,
) -> Page[Delivery]:
    """The delivery log, newest first."""
    found = webhooks.list_deliveries(platform, webhook_id, status, alert_id, number_cursor(cursor), limit + 1)
    items, next_cursor = paged(found, limit, lambda delivery: delivery.id)
    return Page(items=items, next_cursor=next_cursor)


@router.post("/{webhook_id}/replay")
def replay_deliveries(
    _: IsAdmin, platform: UsesPlatform, webhook_id: Id, request: ReplayRequest | None = None
) -> Replayed:
    """Sends every undelivered message now, those that were given up on included."""
    return Replayed(queued=webhooks.replay(platform, webhook_id, request or ReplayRequest()))


@router.post("/{webhook_id}/deliveries/{delivery_id}/replay")
def replay_delivery(
    _: IsAdmin, platform: UsesPlatform, webhook_id: Id, delivery_id: Annotated[int, Path(ge=1, le=2**53)]
) -> Delivery:
    """Sends one message again, with the same `webhook-id`."""
    return webhooks.replay_delivery(platform, webhook_id, delivery_id)
