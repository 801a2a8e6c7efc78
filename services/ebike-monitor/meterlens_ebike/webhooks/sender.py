"""The loop that delivers messages. Every replica runs one, in the service and not in a worker, so no job delays it.

Its store calls have threads of their own, apart from those that requests queue for.
"""

import asyncio
import random
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from http import HTTPStatus
from typing import TYPE_CHECKING, Any, NamedTuple

from meterlens_ebike.alerts.pubsub import subscribe, wait_for_notification
from meterlens_ebike.alerts.repository.events import get_events
from meterlens_ebike.webhooks import repository
from meterlens_ebike.webhooks.wording import describe_event
from meterlens_shared.clock import now
from meterlens_shared.failures import as_problem
from meterlens_shared.outbound.apprise_client import Notice
from meterlens_shared.outbound.client import Message, WebhookClient
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.ebike.webhooks import DeliveryAttempt
from meterlens_shared.store.records.meters import get_meters

if TYPE_CHECKING:
    from sqlalchemy import Connection

MAX_IN_FLIGHT = {"webhook": 16, "apprise": 2}  # in one lane. Mail servers and SMS gateways refuse bursts
POLL_EVERY_S = 1.0
LEASE = timedelta(seconds=20)
# A charger is still on while its alert waits, so the delays stay far shorter than is usual for webhooks.
FIRST_RETRY_S = 2.0
MAX_RETRY_S = 300.0
GIVE_UP_AFTER = timedelta(days=3)
MIN_TRIES = 20  # so that a message that sat out a long pause or outage is not dropped at its first try
MAX_LOGGED_ATTEMPTS = 20
OLD_SECRET_LASTS = timedelta(hours=24)
_MAX_DOUBLINGS = 20
_MIN_JITTER = 0.8


class Lane(NamedTuple):
    """A receiver's confirmations have a lane of their own, so that they wait behind none of its other messages."""

    webhook_id: str
    priority: bool


@dataclass(frozen=True)
class Claim:
    """A delivery that this sender has leased."""

    delivery_id: int
    lane: Lane
    tries: int  # with this one
    message: Message | Notice


async def send_forever(platform: Platform) -> None:
    in_flight: Counter[Lane] = Counter()

    async def deliver(claim: Claim) -> None:
        try:
            attempt, retry_after_s = await client.send(claim.message)
            await asyncio.to_thread(record_attempt, platform, claim, attempt, retry_after_s)
            if attempt.succeeded:  # a failing receiver's backlog waits for the next poll, and so cannot hog the store
                wake_up.set()
        except Exception as error:
            as_problem(error)  # logs it; the lease runs out and the message is sent again
        finally:
            in_flight[claim.lane] -= 1

    with subscribe(platform) as wake_up:
        async with WebhookClient(platform.settings) as client, asyncio.TaskGroup() as attempts:
            while True:
                try:
                    for claim in await asyncio.to_thread(claim_due, platform, dict(in_flight)):
                        in_flight[claim.lane] += 1
                        attempts.create_task(deliver(claim))
                except Exception as error:
                    as_problem(error)
                await wait_for_notification(wake_up, POLL_EVERY_S)


def claim_due(platform: Platform, in_flight: Mapping[Lane, int]) -> list[Claim]:
    """Lease as many due deliveries as bring each lane's attempts in flight up to the limit, confirmations first."""
    with platform.records.read() as connection:
        ready = [
            (webhook, priority, room)
            for priority in (True, False)
            for webhook in repository.webhooks_with_due_deliveries(connection, priority)
            if (room := MAX_IN_FLIGHT[webhook["kind"]] - in_flight.get(Lane(webhook["id"], priority), 0)) > 0
        ]
    if not ready:
        return []
    claims = []
    with platform.records.write() as connection:
        for webhook, priority, room in ready:
            rows = repository.lease_due_deliveries(connection, webhook["id"], priority, room, until=now() + LEASE)
            for row, message in zip(rows, _compose(connection, webhook, rows), strict=True):
                claims.append(Claim(row["id"], Lane(webhook["id"], priority), row["tries"] + 1, message))
    return claims


def _compose(
    connection: "Connection", webhook: repository.Row, rows: Sequence[repository.Row]
) -> Sequence[Message | Notice]:
    """Make each delivery's message: its event as signed JSON for a webhook, and in words for people."""
    by_id = get_events(connection, [row["event_id"] for row in rows])
    events = [by_id[row["event_id"]] for row in rows]
    if webhook["kind"] == "webhook":
        bodies = (event.model_dump_json().encode() for event in events)
        return [make_message(webhook, row["message_id"], body) for row, body in zip(rows, bodies, strict=True)]
    meters = get_meters(connection, [event.data.meter_id for event in events if event.data.meter_id])
    zones: dict[str | None, str | None] = {meter_id: meter.timezone for meter_id, meter in meters.items()}
    return [Notice(webhook["url"], *describe_event(event, zones.get(event.data.meter_id))) for event in events]


def make_message(webhook: repository.Row, message_id: str, body: bytes) -> Message:
    """Address a body to a webhook. For a while after a rotation, it is signed with the old secret too."""
    is_rotating = webhook["rotated_at"] is not None and now() - webhook["rotated_at"] < OLD_SECRET_LASTS
    secrets = (webhook["secret"], webhook["previous_secret"]) if is_rotating else (webhook["secret"],)
    return Message(message_id, webhook["url"], secrets, body)


def record_attempt(platform: Platform, claim: Claim, attempt: DeliveryAttempt, retry_after_s: float) -> None:
    """Log an attempt, and mark its delivery as delivered, as failed, or as due again after a delay."""
    with platform.records.write() as connection:
        if attempt.status_code == HTTPStatus.GONE:
            repository.update_webhook(connection, claim.lane.webhook_id, {"paused": True})
        row = repository.lock_delivery(connection, claim.delivery_id)
        if row is None:  # its webhook or its customer was deleted meanwhile
            return
        attempts = [*row["attempts"], attempt.model_dump(mode="json")]
        fields: dict[str, Any] = {"attempts": attempts[-MAX_LOGGED_ATTEMPTS:]}
        holds_lease = row["status"] == "pending" and row["tries"] == claim.tries
        if attempt.succeeded:
            fields |= {"status": "delivered", "next_attempt_at": None}
        elif holds_lease and now() - row["queued_at"] > GIVE_UP_AFTER and row["tries"] >= MIN_TRIES:
            fields |= {"status": "failed", "next_attempt_at": None}
        elif holds_lease:
            fields["next_attempt_at"] = now() + timedelta(seconds=retry_delay_s(row["tries"], retry_after_s))
        repository.update_delivery(connection, claim.delivery_id, fields)


def retry_delay_s(tries: int, retry_after_s: float = 0) -> float:
    """Double the delay with each try, with jitter so that a backlog spreads out, or wait as the receiver asked."""
    doubled_s = min(FIRST_RETRY_S * 2 ** min(tries - 1, _MAX_DOUBLINGS), MAX_RETRY_S)
    return max(doubled_s * random.uniform(_MIN_JITTER, 1), min(retry_after_s, MAX_RETRY_S))
