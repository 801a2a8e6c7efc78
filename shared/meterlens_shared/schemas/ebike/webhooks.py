"""Receivers of alert events, and the log of what was sent to them."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import Field, HttpUrl, SecretStr, StrictBool, model_validator

from meterlens_shared.schemas.common import Schema, Text, Time, example
from meterlens_shared.schemas.data.records import Attribute, AttributeName
from meterlens_shared.schemas.ebike.alerts import EventChoice, EventType

DeliveryStatus = Literal["pending", "delivered", "failed"]
ReceiverUrl = Annotated[HttpUrl, Field(description="https, unless it is in METERLENS_WEBHOOK_ALLOWED_NETWORKS.")]
AppriseUrl = Annotated[
    SecretStr, Field(max_length=2000, description="An e-mail, SMS or chat destination. It is never shown again.")
]
ReceiverKind = Literal["webhook", "apprise"]
AttributeFilter = Annotated[
    dict[AttributeName, Attribute | Annotated[list[Attribute], Field(min_length=1, max_length=100)]],
    Field(max_length=10, description="It is told only of meters that have each attribute, with one of these values."),
]
EscalationDelay = Annotated[
    int,
    Field(ge=0, le=7 * 86_400, description="It is told only of alerts that are unacknowledged after this long."),
]

_REQUEST: dict[str, Any] = {"url": "https://desk.example/alerts", "description": "Safety desk", "events": "confirmed"}
_WEBHOOK = _REQUEST | {
    "id": "webhook_3fa85f6457174562",
    "kind": "webhook",
    "meter_attributes": {"building": "Mill Court"},
    "fallback": False,
    "escalate_after_s": 0,
    "paused": False,
    "paused_by_restore": False,
    "created_at": "2026-05-01T09:00:00Z",
    "pending": 0,
    "failed": 0,
}
_ATTEMPT = {"time": "2026-05-04T19:12:01Z", "succeeded": True, "status_code": 204, "error": None, "duration_ms": 41.0}


class WebhookRequest(Schema):
    """Give either `url` or `apprise_url`."""

    model_config = example(**_REQUEST)

    url: ReceiverUrl | None = None
    apprise_url: AppriseUrl | None = None
    description: Text | None = None
    events: EventChoice = "confirmed"
    """`confirmed` is an alert's confirmation and each later change of its state. `all` is every event."""
    meter_attributes: AttributeFilter = Field(default_factory=dict)
    fallback: StrictBool = False
    """It is told only of meters that no first contact's `meter_attributes` claim."""
    escalate_after_s: EscalationDelay = 0

    @model_validator(mode="after")
    def _has_one_destination(self) -> Self:
        if (self.url is None) == (self.apprise_url is None):
            raise ValueError("give either `url` or `apprise_url`")
        return self


class WebhookChange(Schema):
    """What is left out or null keeps its value."""

    model_config = example(paused=True)

    url: ReceiverUrl | None = None
    apprise_url: AppriseUrl | None = None
    description: Text | None = None
    events: EventChoice | None = None
    meter_attributes: AttributeFilter | None = None
    fallback: StrictBool | None = None
    escalate_after_s: EscalationDelay | None = None
    paused: StrictBool | None = None


class Webhook(Schema):
    model_config = example(**_WEBHOOK)

    id: str
    kind: ReceiverKind
    url: str
    """Of an Apprise URL, only the scheme."""
    description: str | None
    events: EventChoice
    meter_attributes: AttributeFilter
    fallback: bool
    escalate_after_s: EscalationDelay
    paused: bool
    """Its messages are kept until it is resumed. A receiver pauses itself by answering 410."""
    paused_by_restore: bool
    """Whether it was a restore that paused it, so that a copy calls no live receiver."""
    created_at: datetime
    pending: int
    """Messages that are still to be delivered."""
    failed: int
    """Messages that were given up on, and can be replayed."""


class WebhookWithSecret(Webhook):
    model_config = example(**_WEBHOOK, secret="whsec_shown-once")

    secret: str | None
    """For a Standard Webhooks library to verify messages with. It is not shown again. Null with Apprise."""


class DeliveryAttempt(Schema):
    model_config = example(**_ATTEMPT)

    time: datetime
    succeeded: bool
    status_code: int | None
    """Null if the receiver gave no answer, and with Apprise."""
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


class Resumed(Schema):
    model_config = example(resumed=3)

    resumed: int
    """How many receivers a restore had paused."""
