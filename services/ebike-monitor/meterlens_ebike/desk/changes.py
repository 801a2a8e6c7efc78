"""The one way to change alerts: a transaction that also writes their events and the deliveries of those."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

from sqlalchemy import Connection, func, insert, select, update

from meterlens_ebike.desk.alert_rows import Row, nameless
from meterlens_ebike.desk.news import announce
from meterlens_shared.clock import now
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.alerts import EventType
from meterlens_shared.store.tables.alerts import alert_events, alerts, deliveries, webhooks

_EVENT_ORDER_LOCK = 0x616C657274  # any number that no other advisory lock uses
_OPERATORS_EVENTS = ("alert.acknowledged", "alert.judged")


class Changes:
    def __init__(self, connection: Connection, shadow: bool) -> None:
        self.connection, self.shadow, self.time = connection, shadow, now()
        self.events: list[dict[str, Any]] = []

    def update(self, row: Row, event: EventType | None, **fields: Any) -> Row:
        """Changes an alert whose row this transaction has locked, and returns it as it now is."""
        fields["updated_at"] = self.time
        if row["confirmed_at"] is None:
            # Fixed from the confirmation on, so that whoever is told of an alert also hears how it ends.
            fields["shadow"] = self.shadow
        self.connection.execute(update(alerts).filter_by(id=row["id"]), fields)
        row = {**row, **fields}
        if event:
            self.tell(row, event)
        return row

    def close(self, row: Row, state: Literal["cleared", "ended"], **fields: Any) -> Row:
        fields.setdefault("ended_at", row["data_until"])
        return self.update(row, "alert.ended" if state == "ended" else "alert.cleared", state=state, **fields)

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
