"""Giving verdicts and taking them back, and the list of what they have silenced."""

from typing import Any

from meterlens_ebike.alerts.repository import alerts as repository
from meterlens_ebike.alerts.repository.alerts import AlertRow
from meterlens_ebike.alerts.repository.events import was_ever_judged
from meterlens_ebike.alerts.repository.exemptions import find_exemptions
from meterlens_ebike.alerts.repository.verdicts import judged_alerts
from meterlens_ebike.alerts.service.muting import reopen_if_drawing
from meterlens_ebike.alerts.service.transaction import AlertTransaction, alert_transaction
from meterlens_ebike.ml.detector.operator_labels import OperatorLabel, find_matching_label
from meterlens_ebike.service.findings import stored_track
from meterlens_ebike.service.operator_labels import MAX_VERDICTS
from meterlens_shared.clock import now
from meterlens_shared.errors import Conflict
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.ebike.alerts import OPEN_STATES, AlertDetail, SilencedLoad, Silencing, VerdictRequest
from meterlens_shared.store.records.meters import get_meter

_FALSE_ALERT = "An operator found that it was not a charger."


def judge(platform: Platform, alert_id: str, request: VerdictRequest, key_id: str) -> AlertDetail:
    """Record a verdict, which acknowledges the alert and takes it off the queue. A false one clears it.

    A verdict that changes nothing is accepted on any version, so that a request can be sent again.
    """
    with alert_transaction(platform, key_id) as transaction:
        row = repository.get_alert(transaction.connection, alert_id, lock=True)
        fields = request.model_dump(exclude_unset=True, exclude={"version"})
        if any(row[name] != value for name, value in fields.items()):
            if request.version is not None or was_ever_judged(transaction.connection, alert_id):
                _require_version(row, request.version)
            fields |= {"verdict_at": transaction.time, "verdict_by": key_id, "handled_at": transaction.time}
            fields |= transaction.acknowledgement(row)
            row = _follow_verdict(transaction, transaction.update(row, "alert.judged", remark=request.note, **fields))
        return repository.as_detail(transaction.connection, row)


def withdraw_verdict(platform: Platform, alert_id: str, version: int, key_id: str) -> AlertDetail:
    """Take a verdict back, which returns a confirmed alert to the queue. Without a verdict, nothing changes."""
    with alert_transaction(platform, key_id) as transaction:
        row = repository.get_alert(transaction.connection, alert_id, lock=True)
        if row["verdict"] is not None:
            _require_version(row, version)
            fields: dict[str, Any] = dict.fromkeys(("verdict", "verdict_at", "verdict_by", "note", "handled_at"))
            row = _follow_verdict(transaction, transaction.update(row, "alert.verdict_withdrawn", **fields))
        return repository.as_detail(transaction.connection, row)


def _require_version(row: AlertRow, version: int | None) -> None:
    if version != row["version"]:
        cause = "has had a verdict already" if version is None else f"has changed since version {version}"
        raise Conflict(
            f"This alert {cause}. Read it and its /history again, and send its `version` if you still mean this.",
            version=row["version"],
        )


def _follow_verdict(transaction: AlertTransaction, row: AlertRow) -> AlertRow:
    """Bring an alert's state into line with its verdict."""
    if row["verdict"] is False:
        return transaction.mute(row, _FALSE_ALERT) if row["state"] in OPEN_STATES else row
    row = reopen_if_drawing(transaction, row)
    if row["reason"] != _FALSE_ALERT:
        return row
    reason = "Its false verdict was taken back. Its load has not been seen lately."
    return transaction.close(
        row, "ended" if row["confirmed_at"] else "cleared", ended_at=row["ended_at"], reason=reason
    )


def get_silencing(platform: Platform, meter_id: str) -> Silencing:
    """List what is silenced at a meter now. A later true verdict on the same appliance outweighs a false one."""
    with platform.records.read() as connection:
        get_meter(connection, meter_id)
        exemption = next((found for found in find_exemptions(connection, [meter_id]) if found.active), None)
        judged = judged_alerts(connection, meter_id, now().timestamp(), MAX_VERDICTS)
    labels = [_as_label(row) for row in judged]
    loads = [
        SilencedLoad(alert_id=row["id"], **{name: row[name] for name in SilencedLoad.model_fields if name in row})
        for row, label in zip(judged, labels, strict=True)
        if not label.is_charger and not _is_outweighed(label, labels)
    ]
    return Silencing(meter_id=meter_id, exemption=exemption, loads=loads)


def _is_outweighed(label: OperatorLabel, labels: list[OperatorLabel]) -> bool:
    match = find_matching_label(labels, label.signature, label.features)
    return match is not None and match.is_charger


def _as_label(row: AlertRow) -> OperatorLabel:
    track = stored_track(row)
    return OperatorLabel(row["verdict"], track.template, track.features)
