"""Splits an alert whose meter changes customer in the middle of the charge.

The part that goes on keeps the alert's id, by which the detector and the receivers know it, and starts afresh at the
handover. The earlier part becomes a closed alert of its own, with the history, notes and verdict so far.
"""

from collections.abc import Sequence
from typing import Any

from meterlens_ebike.alerts.repository import alerts, events
from meterlens_ebike.alerts.repository.alerts import AlertRow
from meterlens_ebike.alerts.service.transaction import AlertTransaction, alert_transaction
from meterlens_shared.clock import to_time
from meterlens_shared.consumption.spans import Tenure
from meterlens_shared.consumption.tenures import meter_tenures
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.ebike.alerts import OPEN_STATES, EventType
from meterlens_shared.store.records.alert_events import receivers_told

_DESK_FIELDS = ("acknowledged_at", "acknowledged_by", "verdict", "verdict_at", "verdict_by", "note", "handled_at")
_EVENT_BY_STATE: dict[str, EventType] = {
    "suspected": "alert.suspected",
    "confirmed": "alert.confirmed",
    "stale": "alert.stale",
    "ended": "alert.ended",
    "cleared": "alert.cleared",
}


def split_alerts(platform: Platform) -> None:
    """Split the open and queued alerts that a back-dated handover has fallen into."""
    with platform.records.read() as connection:
        alert_ids = alerts.alerts_across_handovers(connection)
    for alert_id in alert_ids:
        with alert_transaction(platform) as transaction:
            if row := alerts.find_alert(transaction.connection, alert_id, lock=True):
                tenures = meter_tenures(transaction.connection, row["meter_id"])
                split_at_handover(transaction, row, tenures, row["data_until"].timestamp())


def handovers_between(tenures: Sequence[Tenure], since_s: float, until_s: float) -> list[int]:
    return [tenure.since_s for tenure in tenures if since_s < tenure.since_s < until_s]


def split_at_handover(
    transaction: AlertTransaction, row: AlertRow, tenures: Sequence[Tenure], until_s: float
) -> AlertRow:
    """Split an alert if its meter changed customer between its onset and `until_s`, and return its later part."""
    if not (handovers_s := handovers_between(tenures, row["onset"].timestamp(), until_s)):
        return row
    told = receivers_told(transaction.connection, [row["id"]])[row["id"]]
    _keep_earlier_part(transaction, row, handovers_s[0])
    fields: dict[str, Any] = _later_part(row, handovers_s[-1]) | dict.fromkeys(_DESK_FIELDS)
    if row["muted"]:  # the finding that has reached the next customer's time opens it
        return transaction.update(row, None, **fields)
    if row["confirmed_at"]:
        fields |= {"queued_at": transaction.time, "escalate_at": transaction.time}
    reason = "Its meter changed customer while the load was drawing."
    return transaction.update(row, _EVENT_BY_STATE[row["state"]], also_tell=told, reason=reason, **fields)


def _keep_earlier_part(transaction: AlertTransaction, row: AlertRow, handover_s: int) -> None:
    """Copy the alert up to the handover. The copy is neither queued nor pushed: the later part stands for both."""
    end = min(to_time(handover_s), row["data_until"])
    confirmed_at = row["confirmed_at"] if row["confirmed_at"] and row["confirmed_at"] <= end else None
    earlier = {
        **row,
        "id": f"{row['id']}_{handover_s}",
        "confirmed_at": confirmed_at,
        "ended_at": end,
        "data_until": end,
        "energy_kwh": _energy_before(row, handover_s),
        "power": [point for point in row["power"] if point[0] < handover_s],
        "muted": False,
        "queued_at": None,
        "escalate_at": None,
    }
    alerts.insert_alert(transaction.connection, earlier)
    events.move_events(transaction.connection, row["id"], earlier["id"])
    if row["state"] in OPEN_STATES:
        reason = "Its meter passed to the next customer."
        transaction.close(earlier, "ended" if confirmed_at else "cleared", push=False, reason=reason)


def _later_part(row: AlertRow, handover_s: int) -> dict[str, Any]:
    start = to_time(handover_s)
    before_kwh = _energy_before(row, handover_s)
    return {
        "onset": start,
        "confirmed_at": row["confirmed_at"] and max(row["confirmed_at"], start),
        "ended_at": row["ended_at"] and max(row["ended_at"], start),
        "data_until": max(row["data_until"], start),
        "energy_kwh": row["energy_kwh"] - before_kwh,
        "power": [point for point in row["power"] if point[0] >= handover_s],
    }


def _energy_before(row: AlertRow, time_s: float) -> float:
    """Share an alert's energy out by time, since a charger's power hardly changes."""
    onset_s = row["onset"].timestamp()
    return row["energy_kwh"] * (time_s - onset_s) / (max(row["data_until"].timestamp(), time_s) - onset_s)
