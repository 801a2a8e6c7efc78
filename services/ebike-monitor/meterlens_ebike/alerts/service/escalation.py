"""Passes an alert that nobody acknowledges on to the next contact."""

from collections.abc import Mapping
from datetime import timedelta

from meterlens_ebike.alerts.repository.alerts import AlertRow, lock_alerts, update_alert
from meterlens_ebike.alerts.repository.queue import alerts_to_escalate
from meterlens_ebike.alerts.service.transaction import ALERTS_PER_WRITE, AlertTransaction, alert_transaction
from meterlens_ebike.webhooks.repository import list_routes
from meterlens_ebike.webhooks.routing import contacts_by_meter
from meterlens_shared.clock import now
from meterlens_shared.platform import Platform
from meterlens_shared.store.database import batches
from meterlens_shared.store.records.alert_events import receivers_told


def escalate_alerts(platform: Platform) -> None:
    """Tell each contact whose time has come. That time is in the store, so a restart loses none."""
    with platform.records.read() as connection:
        alert_ids = alerts_to_escalate(connection, now())
    for ids in batches(alert_ids, ALERTS_PER_WRITE):
        with alert_transaction(platform) as transaction:
            connection = transaction.connection
            rows = lock_alerts(connection, ids)
            contacts = contacts_by_meter(connection, list_routes(connection), {row["meter_id"] for row in rows})
            told = receivers_told(connection, ids)
            for row in rows:
                untold = {id_: s for id_, s in contacts[row["meter_id"]].items() if id_ not in told[row["id"]]}
                _escalate(transaction, row, untold)


def _escalate(transaction: AlertTransaction, row: AlertRow, delays_s: Mapping[str, int]) -> None:
    is_waiting = not (row["acknowledged_at"] or row["handled_at"] or row["shadow"])
    times = {id_: row["queued_at"] + timedelta(seconds=s) for id_, s in delays_s.items() if is_waiting and s}
    due = [id_ for id_, time in times.items() if time <= transaction.time]
    next_time = min((time for time in times.values() if time > transaction.time), default=None)
    if due:
        transaction.update(row, "alert.escalated", also_tell=due, escalate_at=next_time)
    else:
        update_alert(transaction.connection, row["id"], {"escalate_at": next_time})
