"""What an operator does with alerts: find them, acknowledge them, write on them and close them."""

from datetime import datetime

from meterlens_ebike.alerts.repository import alerts as repository
from meterlens_ebike.alerts.repository import events
from meterlens_ebike.alerts.service.transaction import alert_transaction
from meterlens_shared.errors import Conflict, TooLarge
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.ebike.alerts import OPEN_STATES, AlertDetail, AlertFilter, HistoryEntry

MAX_NOTES = 200  # on one alert


def list_alerts(
    platform: Platform, wanted: AlertFilter, before: tuple[datetime, str] | None, limit: int, evidence: bool
) -> list[AlertDetail]:
    with platform.records.read() as connection:
        return repository.list_alerts(connection, wanted, before, limit, evidence)


def get_alert(platform: Platform, alert_id: str) -> AlertDetail:
    with platform.records.read() as connection:
        return repository.as_detail(connection, repository.get_alert(connection, alert_id))


def get_history(platform: Platform, alert_id: str) -> list[HistoryEntry]:
    with platform.records.read() as connection:
        repository.get_alert(connection, alert_id)
        return events.alert_history(connection, alert_id)


def acknowledge(platform: Platform, alert_id: str, key_id: str) -> AlertDetail:
    """Record who took an alert in hand, unless someone has already."""
    with alert_transaction(platform, key_id) as transaction:
        row = repository.get_alert(transaction.connection, alert_id, lock=True)
        if fields := transaction.acknowledgement(row):
            row = transaction.update(row, "alert.acknowledged", **fields)
        return repository.as_detail(transaction.connection, row)


def add_note(platform: Platform, alert_id: str, note: str, key_id: str) -> AlertDetail:
    with alert_transaction(platform, key_id) as transaction:
        row = repository.get_alert(transaction.connection, alert_id, lock=True)
        if events.count_notes(transaction.connection, alert_id) >= MAX_NOTES:
            raise TooLarge(f"This alert has {MAX_NOTES} notes already, which is the most.")
        return repository.as_detail(transaction.connection, transaction.update(row, "alert.noted", remark=note))


def close(platform: Platform, alert_id: str, key_id: str) -> AlertDetail:
    """Take an alert off the queue without a verdict, and close it if it is stale. A live one is refused."""
    with alert_transaction(platform, key_id) as transaction:
        row = repository.get_alert(transaction.connection, alert_id, lock=True)
        fields = transaction.acknowledgement(row)
        fields["handled_at"] = transaction.time
        if row["state"] == "stale":
            reason = "An operator closed it while its meter was silent."
            row = transaction.close(row, "ended" if row["confirmed_at"] else "cleared", reason=reason, **fields)
        elif row["state"] in OPEN_STATES:
            raise Conflict("Its load is still drawing. It closes when that stops, or on a false verdict.")
        elif repository.is_queued(row):
            row = transaction.update(row, "alert.handled", **fields)
        return repository.as_detail(transaction.connection, row)
