"""Receivers of alert events, and the log of what was sent to them."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import Field, HttpUrl, StrictBool

from meterlens_shared.schemas.alerts import EventChoice, EventType
from meterlens_shared.schemas.common import Schema, Text, Time, example

DeliveryStatus = Literal["pending", "delivered", "failed"]
ReceiverUrl = Annotated[HttpUrl, Field(description="https, unless it is in METERLENS_WEBHOOK_ALLOWED_NETWORKS.")]

_REQUEST: dict[str, Any] = {"url": "https://desk.example/alerts", "description": "Safety desk", "events": "confirmed"}
_WEBHOOK = _REQUEST | {
    "id": "webhook_3fa85f6457174562",
    "paused": False,
    "created_at": "2026-05-01T09:00:00Z",
    "pending": 0,
    "failed": 0,
}
_ATTEMPT = {"time": "2026-05-04T19:12:01Z", "succeeded": True, "status_code": 204, "error": None, "duration_ms": 41.0}


class WebhookRequest(Schema):
    model_config = example(**_REQUEST)

    url: ReceiverUrl
    description: Text | None = None
    events: EventChoice = "confirmed"
    """`confirmed` is an alert's confirmation and each later change of its state. `all` is every event."""


class WebhookChange(Schema):
    """What is left out or null keeps its value."""

    model_config = example(paused=True)

    url: ReceiverUrl | None = None
    description: Text | None = None
    events: EventChoice | None = None
    paused: StrictBool | None = None


class Webhook(Schema):
    model_config = example(**_WEBHOOK)

    id: str
    url: str
    description: str | None
    events: EventChoice
    paused: bool
    """Its messages are kept until it is resumed. A receiver pauses itself by answering 410."""
    created_at: datetime
    pending: int
    """Messages that are still to be delivered."""
    failed: int
    """Messages that were given up on, and can be replayed."""


class WebhookWithSecret(Webhook):
    model_config = example(**_WEBHOOK, secret="whsec_shown-once")

    secret: str
    """For a Standard Webhooks library to verify messages with. It is not shown again."""


class DeliveryAttempt(Schema):
    model_config = example(**_ATTEMPT)

    time: datetime
    succeeded: bool
    status_code: int | None
    """Null if the receiver gave no answer."""
    error: str | None
    duration_ms: float


class Delivery(Schema):
    model_config = example(
        id=7,
        message_id="msg_0f3c5a7e9b1d2f4a6c8e0b2d",
        event_id=41,
        type="alert.confirmed",
        alert_id="alert_5d41402abc4b2a76b971",
        status="delivered",
        queued_at="2026-05-04T19:12:01Z",
        next_attempt_at=None,
        tries=1,
        attempts=[_ATTEMPT],
    )

    id: int
    message_id: str
    """The `webhook-id` header, which is the same for every retry and replay."""
    event_id: int
    type: EventType
    alert_id: str
    status: DeliveryStatus
    queued_at: datetime
    next_attempt_at: datetime | None
    tries: int
    """Since it was queued or last replayed."""
    attempts: list[DeliveryAttempt]
    """The last 20, oldest first."""


class ReplayRequest(Schema):
    model_config = example(since="2026-05-04T00:00:00Z", delivered_too=False)

    since: Time | None = None
    """Only the messages of events from this time on."""
    delivered_too: StrictBool = False
    """For a receiver that lost what it had accepted."""


class Replayed(Schema):
    model_config = example(queued=3)

    queued: int
