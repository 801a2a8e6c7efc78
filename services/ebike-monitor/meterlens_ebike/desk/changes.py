"""The one way to change alerts: a transaction that also writes their events and the deliveries of those."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from redis import RedisError
from sqlalchemy import Connection, func, insert, select, update

from meterlens_ebike.desk.alert_rows import Row, nameless
from meterlens_shared.clock import now
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.alerts import EventType
from meterlens_shared.store.tables.alerts import alert_events, alerts, deliveries, webhooks

NEWS_CHANNEL = "alerts:news"
_EVENT_ORDER_LOCK = 0x616C657274  # any number that no other advisory lock uses
_OPERATORS_EVENTS = ("alert.acknowledged", "alert.judged")


class Changes:
    def __init__(self, connection: Connection, shadow: bool) -> None:
        self.connection, self.shadow, self.time = connection, shadow, now()
        self.events: list[dict[str, Any]] = []

    def update(self, row: Row, event: EventType | None, **fields: Any) -> Row:
        """Changes an alert whose row this transaction has locked, and returns it as it now is."""
        fields["updated_at"] = self.time
        if event:
            # Whoever has been told of an alert hears how it ends, even if shadow mode came on meanwhile.
            fields["shadow"] = row["shadow"] and self.shadow
        self.connection.execute(update(alerts).filter_by(id=row["id"]), fields)
        row = {**row, **fields}
        if event:
            self.tell(row, event)
        return row

    def clear(self, row: Row, reason: str) -> Row:
        """Closes an open alert on an operator's word."""
        return self.update(row, "alert.cleared", state="cleared", ended_at=row["data_until"], reason=reason)

    def tell(self, row: Row, event: EventType) -> None:
        self.events.append(
            {
                "alert_id": row["id"],
                "type": event,
                "created_at": self.time,
                "urgent": row["confirmed_at"] is not None and event not in _OPERATORS_EVENTS,
                "shadow": row["shadow"],
                "alert": nameless(row).model_dump(mode="json"),
            }
        )

    def write_events(self) -> None:
        if self.connection.dialect.name == "postgresql":
            # Held until the commit, so that no id becomes visible before a lower one. It is the last lock taken.
            self.connection.execute(select(func.pg_advisory_xact_lock(_EVENT_ORDER_LOCK)))
        receivers = self.connection.execute(
            select(webhooks.c.id, webhooks.c.events).with_for_update(read=True, key_share=True)
        ).all()
        for event in self.events:
            event_id = self.connection.execute(insert(alert_events).returning(alert_events.c.id), event).scalar_one()
            queued = [
                {"webhook_id": webhook_id, "message_id": f"msg_{secrets.token_hex(12)}"}
                for webhook_id, choice in receivers
                if not event["shadow"] and (event["urgent"] or choice == "all")
            ]
            if queued:
                due = {"status": "pending", "queued_at": self.time, "next_attempt_at": self.time, "tries": 0}
                self.connection.execute(insert(deliveries).values(event_id=event_id, attempts=[], **due), queued)


@contextmanager
def changing(platform: Platform) -> Iterator[Changes]:
    with platform.records.write() as connection:
        changes = Changes(connection, platform.settings.ebike_shadow_mode)
        yield changes
        if changes.events:
            changes.write_events()
    if changes.events:
        announce(platform)


def announce(platform: Platform) -> None:
    """Wakes every replica's senders and streams. They also look by themselves, so lost news only costs a moment."""
    with suppress(RedisError):
        platform.redis.publish(NEWS_CHANNEL, b"")
