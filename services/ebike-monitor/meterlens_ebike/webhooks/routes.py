"""Routes for receivers. They take an admin key, since a receiver is sent home addresses."""

from typing import Annotated

from fastapi import Path, Query

from meterlens_ebike.webhooks import service
from meterlens_shared.schemas.common import Id, Page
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
from meterlens_shared.web.access import IsAdmin, UsesPlatform
from meterlens_shared.web.routing import Cursor, Limit, api_router, number_cursor, paged

router = api_router("/v1/ebike-monitor/webhooks", "Webhooks")


@router.post("", status_code=201)
def create_webhook(_: IsAdmin, platform: UsesPlatform, request: WebhookRequest) -> WebhookWithSecret:
    """Send alert events from now on, at least once each: as Standard Webhooks, or by e-mail, SMS or chat."""
    return service.create_webhook(platform, request)


@router.get("")
def list_webhooks(_: IsAdmin, platform: UsesPlatform) -> Page[Webhook]:
    """List every webhook, in one page, with how many of its messages are undelivered."""
    return Page(items=service.list_webhooks(platform))


@router.post("/resume")
def resume_webhooks(_: IsAdmin, platform: UsesPlatform) -> Resumed:
    """Resume every receiver that a restore paused. Call it only on the installation that is to be the live one."""
    return service.resume_after_restore(platform)


@router.get("/{webhook_id}")
def get_webhook(_: IsAdmin, platform: UsesPlatform, webhook_id: Id) -> Webhook:
    """Get one webhook."""
    return service.get_webhook(platform, webhook_id)


@router.patch("/{webhook_id}")
def change_webhook(_: IsAdmin, platform: UsesPlatform, webhook_id: Id, change: WebhookChange) -> Webhook:
    """Change, pause or resume a webhook. Undelivered messages go to its new URL."""
    return service.change_webhook(platform, webhook_id, change)


@router.delete("/{webhook_id}", status_code=204)
def delete_webhook(_: IsAdmin, platform: UsesPlatform, webhook_id: Id) -> None:
    """Delete a webhook, with its log and its undelivered messages."""
    service.delete_webhook(platform, webhook_id)


@router.post("/{webhook_id}/rotate-secret")
def rotate_webhook_secret(_: IsAdmin, platform: UsesPlatform, webhook_id: Id) -> WebhookWithSecret:
    """Make a new secret. For 24 hours, messages are signed with the one before as well."""
    return service.rotate_secret(platform, webhook_id)


@router.post("/{webhook_id}/test")
async def send_test_webhook(_: IsAdmin, platform: UsesPlatform, webhook_id: Id) -> DeliveryAttempt:
    """Send one test message, of type `webhook.test`, and say how it went. It is neither logged nor retried."""
    return await service.send_test(platform, webhook_id)


@router.get("/{webhook_id}/deliveries")
def list_deliveries(
    _: IsAdmin,
    platform: UsesPlatform,
    webhook_id: Id,
    status: Annotated[DeliveryStatus | None, Query(description="Only those in this state.")] = None,
    alert_id: Annotated[Id | None, Query(description="Only the messages about this alert.")] = None,
    cursor: Cursor = None,
    limit: Limit = 100,
) -> Page[Delivery]:
    """List the delivery log, newest first."""
    found = service.list_deliveries(platform, webhook_id, status, alert_id, number_cursor(cursor), limit + 1)
    items, next_cursor = paged(found, limit, lambda delivery: delivery.id)
    return Page(items=items, next_cursor=next_cursor)


@router.post("/{webhook_id}/replay")
def replay_deliveries(
    _: IsAdmin, platform: UsesPlatform, webhook_id: Id, request: ReplayRequest | None = None
) -> Replayed:
    """Send every undelivered message now, those that were given up on included."""
    return service.replay_deliveries(platform, webhook_id, request or ReplayRequest())


@router.post("/{webhook_id}/deliveries/{delivery_id}/replay")
def replay_delivery(
    _: IsAdmin, platform: UsesPlatform, webhook_id: Id, delivery_id: Annotated[int, Path(ge=1, le=2**53)]
) -> Delivery:
    """Send one message again, with the same `webhook-id`."""
    return service.replay_delivery(platform, webhook_id, delivery_id)
