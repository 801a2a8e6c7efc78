"""Records the detector's findings as alerts."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from meterlens_ebike.alerts.repository.alerts import AlertRow, find_alert, update_alert
from meterlens_ebike.alerts.repository.exemptions import exempt_meters
from meterlens_ebike.alerts.service.handovers import handovers_between, split_at_handover
from meterlens_ebike.alerts.service.muting import is_silenced
from meterlens_ebike.alerts.service.transaction import AlertTransaction, alert_transaction
from meterlens_shared.clock import to_time
from meterlens_shared.consumption.spans import Tenure
from meterlens_shared.consumption.tenures import meter_tenures
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.common import ModelRef
from meterlens_shared.schemas.ebike.alerts import OPEN_STATES, AlertState, LoadEvidence

MAX_POWER_POINTS = 400


@dataclass(frozen=True)
class Finding:
    """All that the detector now holds of one plug-in. Times are the windows', in seconds since the epoch."""

    id: str
    state: Literal["suspected", "confirmed", "cleared", "ended"]
    onset_s: float
    data_until_s: float
    power_step_w: float
    model: ModelRef
    evidence: LoadEvidence | None = None  # a new alert needs it; later, None keeps what is stored
    detector: dict[str, Any] | None = None  # the detector's own JSON, handed back with verdicts; None keeps it
    power: Sequence[tuple[float, float]] = ()  # (time, watts), added to the stored curve
    confirmed_s: float | None = None
    ended_s: float | None = None
    energy_kwh: float = 0.0
    score: float | None = None
    reason: str | None = None
    phase: str | None = None
    revised: bool = False  # by late windows: it replaces what is stored, even of an alert that the detector closed


def make_alert_id(meter_id: str, phase: str | None, onset_s: float) -> str:
    """Derive an alert's id, which is the same on every replica and for every repeat of a window."""
    return "alert_" + hashlib.sha256(f"{meter_id}/{phase}/{onset_s:.1f}".encode()).hexdigest()[:20]


def record_findings(platform: Platform, meter_id: str, findings: Sequence[Finding]) -> dict[str, AlertState]:
    """Store findings, with their events and deliveries, and return each alert's state as stored.

    A repeated or outdated finding changes nothing. A closed alert stays closed, unless the desk had silenced it and
    no longer does, or the finding is revised. A new alert on an exempt meter is missing from the result.
    """
    states = {}
    with alert_transaction(platform) as transaction:
        tenures = meter_tenures(transaction.connection, meter_id)
        for finding in sorted(findings, key=lambda finding: finding.id):
            if row := _record(transaction, meter_id, finding, tenures):
                states[finding.id] = row["state"]
    return states


def _record(
    transaction: AlertTransaction, meter_id: str, finding: Finding, tenures: Sequence[Tenure]
) -> AlertRow | None:
    row = find_alert(transaction.connection, finding.id, lock=True)
    if row is None:
        handovers_s = handovers_between(tenures, finding.onset_s, finding.data_until_s)
        row = _create(transaction, meter_id, _since(finding, max(handovers_s, default=0)))
    if row and finding.revised and row["confirmed_at"] and finding.confirmed_s:
        confirmed_at = max(to_time(finding.confirmed_s), row["onset"])
        update_alert(transaction.connection, row["id"], {"confirmed_at": confirmed_at})
        row = {**row, "confirmed_at": confirmed_at}
    if row and finding.revised and row["state"] not in OPEN_STATES and not row["muted"]:
        return row if is_silenced(transaction, row) else _revise_closed(transaction, row, finding, tenures)
    if row is None or not (row["state"] in OPEN_STATES or row["muted"]):
        return row
    if row["muted"] and finding.state not in OPEN_STATES:
        update_alert(transaction.connection, row["id"], {"muted": False})
        return row
    row = split_at_handover(transaction, row, tenures, finding.data_until_s)
    finding = _since(finding, max(handovers_between(tenures, finding.onset_s, row["onset"].timestamp() + 1), default=0))
    if row["muted"] and is_silenced(transaction, row):
        update_alert(transaction.connection, row["id"], {"measured_at": transaction.time})
        return row
    return _advance(transaction, row, finding)


def _revise_closed(
    transaction: AlertTransaction, row: AlertRow, finding: Finding, tenures: Sequence[Tenure]
) -> AlertRow:
    """Correct a closed alert's figures. If its load proves to draw still, or to have been a charger, announce that."""
    finding = _since(finding, max(handovers_between(tenures, finding.onset_s, row["onset"].timestamp() + 1), default=0))
    if finding.ended_s is None or (finding.confirmed_s is not None and row["confirmed_at"] is None):
        state = "confirmed" if row["confirmed_at"] else "suspected"
        reason = "Windows that came late show that its load had not stopped."
        handled_at = row["verdict_at"]  # if it was only closed, it returns to the queue
        row = transaction.update(row, "alert.resumed", state=state, ended_at=None, handled_at=handled_at, reason=reason)
        return _advance(transaction, row, finding)
    return transaction.update(row, None, **_measurements(finding, []), ended_at=to_time(finding.ended_s))


def _since(finding: Finding, handover_s: float) -> Finding:
    """Cut off what came before a handover, which is the earlier customer's. The energy is shared out by time."""
    if handover_s <= finding.onset_s:
        return finding
    share = max(finding.data_until_s - handover_s, 0) / (max(finding.data_until_s, handover_s) - finding.onset_s)
    return replace(
        finding,
        onset_s=handover_s,
        energy_kwh=finding.energy_kwh * share,
        power=[point for point in finding.power if point[0] >= handover_s],
        confirmed_s=finding.confirmed_s and max(finding.confirmed_s, handover_s),
        ended_s=finding.ended_s and max(finding.ended_s, handover_s),
    )


def _create(transaction: AlertTransaction, meter_id: str, finding: Finding) -> AlertRow | None:
    """Create the alert as suspected, so that its events tell the whole story whatever its first finding."""
    if finding.evidence is None or exempt_meters(transaction.connection, [meter_id]):
        return None
    created = transaction.create(
        id=finding.id,
        meter_id=meter_id,
        model=finding.model.model_dump(),
        reason=finding.reason if finding.state == "suspected" else None,
        **{"detector": {}} | _measurements(finding, []),
    )
    return created or find_alert(transaction.connection, finding.id, lock=True)


def _advance(transaction: AlertTransaction, row: AlertRow, finding: Finding) -> AlertRow:
    """Move an open or muted alert on to the finding's state, and to its figures unless later ones are stored."""
    is_latest = finding.revised or to_time(finding.data_until_s) >= row["data_until"]
    fields = _measurements(finding, [] if finding.revised else row["power"]) if is_latest else {}
    seen: dict[str, Any] = {"measured_at": transaction.time}
    if row["muted"]:
        row = transaction.reopen(row, **fields, **seen)
    if row["confirmed_at"] is None and (finding.state == "confirmed" or finding.confirmed_s is not None):
        confirmed_at = to_time(finding.confirmed_s or finding.data_until_s)
        reason = finding.reason if finding.state == "confirmed" else None
        row = transaction.confirm(row, **fields, **seen, confirmed_at=confirmed_at, reason=reason)
    if finding.state == "cleared" or finding.state == "ended":
        ended_at = to_time(finding.ended_s or finding.data_until_s)
        state: Literal["cleared", "ended"] = "ended" if row["confirmed_at"] else "cleared"
        return transaction.close(row, state, **fields, ended_at=ended_at, reason=finding.reason)
    if row["state"] == "stale":
        return transaction.resume(row, **fields, **seen)
    if fields and finding.state == row["state"] and finding.reason:
        fields["reason"] = finding.reason
    changed = {name: value for name, value in fields.items() if value != row[name]}
    return transaction.update(row, None, **changed, **seen) if changed else row


def _measurements(finding: Finding, stored_curve: list[list[float]]) -> dict[str, Any]:
    fields: dict[str, Any] = {
        "onset": to_time(finding.onset_s),
        "data_until": to_time(finding.data_until_s),
        "phase": finding.phase,
        "power_step_w": float(finding.power_step_w),
        "energy_kwh": float(finding.energy_kwh),
        "power": _merge_curves(stored_curve, finding.power),
    }
    if finding.score is not None:
        fields["score"] = float(finding.score)
    if finding.evidence is not None:
        fields["evidence"] = finding.evidence.model_dump()
    if finding.detector is not None:
        fields["detector"] = finding.detector
    return fields


def _merge_curves(curve: list[list[float]], points: Sequence[tuple[float, float]]) -> list[list[float]]:
    """Add points to a curve. Past the limit, keep the first point of each equal stretch of time, and the very last."""
    by_time = {round(float(time_s), 2): round(float(power_w), 1) for time_s, power_w in (*curve, *points)}
    merged = [list(point) for point in sorted(by_time.items())]
    if len(merged) <= MAX_POWER_POINTS:
        return merged
    stretch_s = (merged[-1][0] - merged[0][0]) / (MAX_POWER_POINTS // 2)
    firsts = {(point[0] - merged[0][0]) // stretch_s: point for point in reversed(merged[:-1])}
    return [*sorted(firsts.values()), merged[-1]]
