"""The one way to change alerts: a transaction that also writes their events, and queues the deliveries of those."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Literal

from meterlens_ebike.alerts.repository import alerts, events
from meterlens_ebike.alerts.repository.alerts import AlertRow
from meterlens_ebike.webhooks.routing import RoutedEvent, choose_receivers
from meterlens_shared.clock import now
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.ebike.alerts import EventType
from meterlens_shared.store.records.alert_events import publish_events

if TYPE_CHECKING:
    from sqlalchemy import Connection

ALERTS_PER_WRITE = 200  # a short transaction, which holds up no new alert for long
_STATE_CHANGES = ("alert.confirmed", "alert.stale", "alert.resumed", "alert.ended", "alert.cleared")


class AlertTransaction:
    """Its methods take a row that the transaction has locked, and return the row as it now is."""

    def __init__(self, connection: "Connection", shadow: bool, key_id: str | None) -> None:
        self.connection = connection
        self.shadow = shadow
        self.key_id = key_id
        self.time = now()
        self.events: list[RoutedEvent] = []

    def create(self, **fields: Any) -> AlertRow | None:
        """Store a suspected alert, or return None if another replica was first."""
        fields |= {"state": "suspected", "version": 1, "shadow": self.shadow, "muted": False}
        fields |= dict.fromkeys(("created_at", "updated_at", "measured_at"), self.time)
        if row := alerts.insert_alert(self.connection, fields):
            self._add_event(row, "alert.suspected")
        return row

    def update(
        self,
        row: AlertRow,
        event: EventType | None,
        *,
        remark: str | None = None,
        also_tell: Collection[str] = (),
        push: bool = True,
        **fields: Any,
    ) -> AlertRow:
        """Change an alert. An event enters its history, with the `remark` as that entry's note."""
        fields["updated_at"] = self.time
        if event:
            fields["version"] = row["version"] + 1
        if row["confirmed_at"] is None:
            # Fixed from the confirmation on, so that whoever is told of an alert also hears how it ends.
            fields["shadow"] = self.shadow
        alerts.update_alert(self.connection, row["id"], fields)
        row = {**row, **fields}
        if event:
            self._add_event(row, event, remark, also_tell, push)
        return row

    def confirm(self, row: AlertRow, **fields: Any) -> AlertRow:
        """Confirm an alert and put it in the queue. Unless someone has it in hand, the wait for an answer begins."""
        fields["queued_at"] = row["queued_at"] or self.time
        if row["acknowledged_at"] is None:
            fields |= {"queued_at": self.time, "escalate_at": self.time}
        return self.update(row, "alert.confirmed", **fields, state="confirmed")

    def close(self, row: AlertRow, state: Literal["cleared", "ended"], **fields: Any) -> AlertRow:
        fields.setdefault("ended_at", row["data_until"])
        return self.update(row, "alert.ended" if state == "ended" else "alert.cleared", state=state, **fields)

    def mute(self, row: AlertRow, reason: str) -> AlertRow:
        """Clear an alert whose load still draws, for a cause that may be taken back."""
        return self.close(row, "cleared", reason=reason, muted=True, handled_at=self.time)

    def reopen(self, row: AlertRow, **fields: Any) -> AlertRow:
        """Open a muted alert again, with the event that first announced its state."""
        fields |= {"muted": False, "ended_at": None, "handled_at": row["verdict_at"]}
        fields["reason"] = "It is no longer silenced, and its load still draws."
        if row["confirmed_at"]:
            return self.confirm(row, **fields)
        return self.update(row, "alert.suspected", **fields, state="suspected")

    def resume(self, row: AlertRow, **fields: Any) -> AlertRow:
        """Give a stale alert its earlier state back."""
        state = "confirmed" if row["confirmed_at"] else "suspected"
        return self.update(row, "alert.resumed", **fields, state=state, reason="Its meter is sending again.")

    def acknowledgement(self, row: AlertRow) -> dict[str, Any]:
        """Return the fields by which this transaction's key takes an alert in hand, unless someone has already."""
        return {} if row["acknowledged_at"] else {"acknowledged_at": self.time, "acknowledged_by": self.key_id}

    def write_events(self) -> None:
        receiver_ids = choose_receivers(self.connection, self.events)
        publish_events(self.connection, [event.row for event in self.events], receiver_ids)

    def _add_event(
        self,
        row: AlertRow,
        event: EventType,
        note: str | None = None,
        also_tell: Collection[str] = (),
        push: bool = True,
    ) -> None:
        stored = {
            "alert_id": row["id"],
            "type": event,
            "created_at": self.time,
            "urgent": row["confirmed_at"] is not None and event in _STATE_CHANGES,
            "shadow": row["shadow"] or not push,
            "alert": alerts.without_customer(row).model_dump(mode="json"),
            "key_id": self.key_id,
            "note": note,
        }
        self.events.append(RoutedEvent(stored, row["meter_id"], also_tell))


@contextmanager
def alert_transaction(platform: Platform, key_id: str | None = None) -> Iterator[AlertTransaction]:
    """Open a transaction, on behalf of a key or else of Meterlens itself."""
    with platform.records.write() as connection:
        transaction = AlertTransaction(connection, platform.settings.ebike_shadow_mode, key_id)
        yield transaction
        if transaction.events:
            transaction.write_events()
    if transaction.events:
        events.publish_notification(platform)
