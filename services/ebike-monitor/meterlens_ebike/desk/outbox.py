"""The queue of deliveries. An attempt holds a lease on its row, so a sender that dies loses nothing."""

import random
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import ColumnElement, exists, select, update

from meterlens_ebike.desk.alert_rows import Row
from meterlens_ebike.desk.events import as_events
from meterlens_shared.clock import now
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.webhooks import DeliveryAttempt
from meterlens_shared.store.tables.alerts import alert_events, deliveries, webhooks

LEASE = timedelta(seconds=20)
# A charger is still on while its alert waits, so the pauses stay far shorter than is usual for webhooks.
FIRST_PAUSE_S, LONGEST_PAUSE_S = 2.0, 300.0
GIVE_UP_AFTER = timedelta(days=3)
OLD_SECRET_LASTS = timedelta(hours=24)
ATTEMPTS_KEPT = 20
GONE = 410


@dataclass(frozen=True)
class Message:
    id: str
    url: str
    secrets: tuple[str, ...]
    body: bytes


@dataclass(frozen=True)
class Claim:
    delivery_id: int
    webhook_id: str
    tries: int
    message: Message


def message_for(webhook: Row, message_id: str, body: bytes) -> Message:
    is_changing = webhook["rotated_at"] is not None and now() - webhook["rotated_at"] < OLD_SECRET_LASTS
    secrets = (webhook["secret"], webhook["previous_secret"]) if is_changing else (webhook["secret"],)
    return Message(message_id, webhook["url"], secrets, body)


def _due(webhook_id: str | ColumnElement[str]) -> ColumnElement[bool]:
    is_pending = (deliveries.c.status == "pending") & (deliveries.c.webhook_id == webhook_id)
    return is_pending & (deliveries.c.next_attempt_at <= now())


def claim_due(platform: Platform, busy: dict[str, int], most: int) -> list[Claim]:
    """For each webhook, as many due deliveries as bring those that it is `busy` with up to `most`."""
    with platform.records.read() as connection:
        waiting = select(webhooks).where(~webhooks.c.paused, exists().where(_due(webhooks.c.id)))
        ready = [row for row in connection.execute(waiting).mappings() if busy.get(row["id"], 0) < most]
    if not ready:
        return []
    claims = []
    with platform.records.write() as connection:
        for webhook in ready:
            due = select(deliveries).where(_due(webhook["id"])).order_by(deliveries.c.next_attempt_at)
            due = due.limit(most - busy.get(webhook["id"], 0)).with_for_update(skip_locked=True)
            rows = sorted(connection.execute(due).all(), key=lambda row: row.id)
            lease = {"next_attempt_at": now() + LEASE, "tries": deliveries.c.tries + 1}
            connection.execute(update(deliveries).where(deliveries.c.id.in_(row.id for row in rows)).values(lease))
            wanted = select(alert_events).where(alert_events.c.id.in_(row.event_id for row in rows))
            events = as_events(connection, connection.execute(wanted).mappings().all())
            bodies = {event.id: event.model_dump_json().encode() for event in events}
            claims += [
                Claim(row.id, webhook["id"], row.tries + 1, message_for(webhook, row.message_id, bodies[row.event_id]))
                for row in rows
            ]
    return claims


def pause_s(tries: int, asked_s: float = 0) -> float:
    """Doubles with each try, less up to a fifth so that a backlog spreads out. `asked_s` is the receiver's wish."""
    doubled = min(FIRST_PAUSE_S * 2 ** min(tries - 1, 20), LONGEST_PAUSE_S) * random.uniform(0.8, 1)
    return max(doubled, min(asked_s, LONGEST_PAUSE_S))


def settle(platform: Platform, claim: Claim, attempt: DeliveryAttempt, asked_s: float) -> None:
    with platform.records.write() as connection:
        if attempt.status_code == GONE:
            connection.execute(update(webhooks).filter_by(id=claim.webhook_id).values(paused=True))
        row = connection.execute(select(deliveries).filter_by(id=claim.delivery_id).with_for_update()).first()
        if row is None:  # its webhook or its customer was deleted meanwhile
            return
        fields: dict[str, object] = {"attempts": [*row.attempts, attempt.model_dump(mode="json")][-ATTEMPTS_KEPT:]}
        is_still_ours = row.status == "pending" and row.tries == claim.tries
        if attempt.succeeded:
            fields |= {"status": "delivered", "next_attempt_at": None}
        # The count keeps a message that sat out a long pause or outage from being dropped at its first try.
        elif is_still_ours and now() - row.queued_at > GIVE_UP_AFTER and row.tries >= ATTEMPTS_KEPT:
            fields |= {"status": "failed", "next_attempt_at": None}
        elif is_still_ours:
            fields["next_attempt_at"] = now() + timedelta(seconds=pause_s(row.tries, asked_s))
        connection.execute(update(deliveries).filter_by(id=claim.delivery_id), fields)
