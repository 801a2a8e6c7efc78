"""Meters at approved charging points, which raise no alerts."""

from meterlens_ebike.alerts.repository import exemptions as repository
from meterlens_ebike.alerts.repository.alerts import lock_muted_alerts, open_alerts
from meterlens_ebike.alerts.service.muting import reopen_if_drawing
from meterlens_ebike.alerts.service.transaction import alert_transaction
from meterlens_shared.clock import now
from meterlens_shared.consumption.tenures import current_tenure
from meterlens_shared.errors import InvalidInput
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.ebike.alerts import Exemption, ExemptionRequest


def list_exemptions(platform: Platform, after: str, limit: int) -> list[Exemption]:
    with platform.records.read() as connection:
        return repository.list_exemptions(connection, after, limit)


def get_exemption(platform: Platform, meter_id: str) -> Exemption:
    with platform.records.read() as connection:
        return repository.get_exemption(connection, meter_id)


def exempt_meter(platform: Platform, meter_id: str, request: ExemptionRequest, key_id: str) -> Exemption:
    """Store an exemption, and clear the meter's open alerts."""
    if request.until is not None and request.until <= now():
        raise InvalidInput("`until` has passed already. Give a later time, or leave it out.")
    with alert_transaction(platform, key_id) as transaction:
        connection = transaction.connection
        customer_id = current_tenure(connection, meter_id).meter.customer_id
        granted = {"meter_id": meter_id, "created_at": transaction.time, "created_by": key_id}
        repository.save_exemption(connection, granted | request.model_dump() | {"customer_id": customer_id})
        for row in open_alerts(connection, meter_id, lock=True):
            transaction.mute(row, "Its meter was exempted.")
        return repository.get_exemption(connection, meter_id)


def delete_exemption(platform: Platform, meter_id: str, key_id: str) -> None:
    """Withdraw an exemption, and open the alerts that it cleared if their loads still draw."""
    with alert_transaction(platform, key_id) as transaction:
        repository.delete_exemption(transaction.connection, meter_id)
        for row in lock_muted_alerts(transaction.connection, meter_id):
            reopen_if_drawing(transaction, row)
