"""E-bike alerts, as a safety desk sees them."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import Field, StrictBool

from meterlens_shared.schemas.common import ModelRef, Schema, SkippedMeter, Summary, Text, Time, example

AlertState = Literal["suspected", "confirmed", "cleared", "ended", "stale"]
OPEN_STATES: tuple[AlertState, ...] = ("suspected", "confirmed", "stale")
EventType = Literal[
    "alert.suspected",
    "alert.confirmed",
    "alert.cleared",
    "alert.ended",
    "alert.stale",
    "alert.resumed",
    "alert.acknowledged",
    "alert.judged",
    "alert.verdict_withdrawn",
    "alert.noted",
    "alert.handled",
    "alert.escalated",
]
# `confirmed`: an alert's confirmation and each later change of its state. `all`: every event of every alert.
EventChoice = Literal["confirmed", "all"]

Version = Annotated[int, Field(ge=0, lt=2**31)]

_ALERT: dict[str, Any] = {
    "id": "alert_5d41402abc4b2a76b971",
    "version": 2,
    "meter_id": "m-17",
    "phase": None,
    "customer_id": "c-17",
    "address": "12 Mill Lane, flat 3",
    "building": "Mill Court",
    "in_queue": True,
    "state": "confirmed",
    "reason": "It has drawn steady power for 12 minutes.",
    "onset": "2026-05-04T19:00:02Z",
    "confirmed_at": "2026-05-04T19:12:00Z",
    "ended_at": None,
    "data_until": "2026-05-04T19:20:00Z",
    "duration_s": 1198.0,
    "power_step_w": 182.0,
    "energy_kwh": 0.061,
    "score": 0.97,
    "model": {"method": "ocsvm-vote", "version": 1},
    "shadow": False,
    "created_at": "2026-05-04T19:00:06Z",
    "updated_at": "2026-05-04T19:20:01Z",
    "acknowledged_at": None,
    "acknowledged_by": None,
    "verdict": None,
    "verdict_at": None,
    "verdict_by": None,
    "note": None,
}
_EVIDENCE = {
    "features": {"power_factor": 0.58, "thd": 1.31, "inrush_ratio": 14.2},
    "deciding_features": ["thd", "inrush_ratio"],
    "voltage_v": [0.0, 325.0, 0.0, -325.0],
    "current_a": [0.0, 4.1, 0.0, -4.1],
    "power": [{"time": "2026-05-04T19:00:06Z", "power_w": 182.0}],
}
_WATCH = {"meter_id": "m-17", "heard_at": "2026-05-04T19:20:01Z", "data_until": "2026-05-04T19:20:00Z"}


class Alert(Schema):
    model_config = example(**_ALERT)

    id: str
    version: int = 0
    """Rises with each entry in its history, and not with new measurements. Send it with a verdict."""
    meter_id: str
    phase: str | None
    customer_id: str | None
    """Whose meter it was at the onset."""
    address: str | None
    """That customer's address, or else the meter's `address` attribute."""
    building: str | None = None
    """The meter's `building` attribute."""
    in_queue: bool = False
    """Whether it was confirmed and nobody has dealt with it yet. Its ending does not change that."""
    state: AlertState
    """`stale` means that its meter has fallen silent, not that it is safe."""
    reason: str | None
    """Why it is in this state."""
    onset: datetime
    confirmed_at: datetime | None
    ended_at: datetime | None
    """When it ended or was cleared."""
    data_until: datetime
    """The end of the last window that it rests on."""
    duration_s: float
    power_step_w: float
    energy_kwh: float
    score: float | None
    """How much like a charger the model found it, from 0 to 1."""
    model: ModelRef
    shadow: bool
    """Whether shadow mode has kept it from being pushed."""
    created_at: datetime
    updated_at: datetime
    acknowledged_at: datetime | None
    acknowledged_by: str | None
    """The id of the key that was used."""
    verdict: bool | None
    """Whether an operator found that it really was a charger."""
    verdict_at: datetime | None
    verdict_by: str | None
    note: str | None
    """The verdict's note. The history has every note."""


class DeletedAlert(Schema):
    """All that is left of an open alert once its customer or meter is deleted."""

    id: str
    state: Literal["cleared"] = "cleared"
    deleted: Literal[True] = True
    reason: str = "Its customer or meter was deleted. The charger may still be on."
    meter_id: None = None
    customer_id: None = None
    address: None = None


class LoadEvidence(Schema):
    """What the detector saw of the load that was switched on, apart from the home's other loads."""

    model_config = example(**{name: value for name, value in _EVIDENCE.items() if name != "power"})

    features: dict[str, float]
    deciding_features: list[str]
    """The names of the features that weighed most, the heaviest first."""
    voltage_v: list[float]
    """One mains cycle, evenly sampled. Against `current_a` it is the V-I trajectory."""
    current_a: list[float]


class AlertPower(Schema):
    time: datetime
    power_w: float


class AlertEvidence(LoadEvidence):
    model_config = example(**_EVIDENCE)

    power: list[AlertPower]
    """The load's power since the onset. A long curve is thinned."""


class AlertDetail(Alert):
    model_config = example(**_ALERT, evidence=_EVIDENCE)

    evidence: AlertEvidence | None
    """Null only in a list that was asked to leave it out."""


class AlertEvent(Schema):
    """A webhook's body, and the `data` of a server-sent event."""

    model_config = example(id=41, type="alert.confirmed", timestamp="2026-05-04T19:12:01Z", data=_ALERT)

    id: int
    """Rises with every event. Webhooks can arrive out of order: of one alert's events, the highest is the latest."""
    type: EventType
    timestamp: datetime
    data: Alert | DeletedAlert
    """The alert as it was then."""


class HistoryEntry(Schema):
    model_config = example(
        version=3,
        type="alert.judged",
        time="2026-05-04T19:20:00Z",
        key_id="key_3fa85f6457174562",
        key_name="Night desk",
        state="confirmed",
        reason=_ALERT["reason"],
        verdict=True,
        note="A battery in the hall.",
    )

    version: int
    """The alert's version after this entry."""
    type: EventType
    time: datetime
    key_id: str | None
    """The key or person that did it, or null for Meterlens itself."""
    key_name: str | None
    state: AlertState
    """The alert's state after this entry. So too `reason` and `verdict`."""
    reason: str | None
    verdict: bool | None
    note: str | None
    """What was written with this entry."""


@dataclass(frozen=True)
class AlertFilter:
    """What a list of alerts is narrowed to. The times apply to the onset."""

    meter_id: str | None = None
    customer_id: str | None = None
    states: list[AlertState] | None = None
    acknowledged: bool | None = None
    judged: bool | None = None
    since: datetime | None = None
    until: datetime | None = None
    address: str | None = None
    building: str | None = None
    in_queue: bool | None = None
    confirmed: bool | None = None
    verdict: bool | None = None
    in_building: bool | None = None


class VerdictRequest(Schema):
    model_config = example(verdict=False, note="A desktop computer.", version=2)

    verdict: StrictBool
    """True if it was a charger. False clears an open alert."""
    note: Text | None = None
    """Left out, the earlier verdict's note stays."""
    version: Version | None = None
    """The `version` of the alert as you saw it. Only an alert's first verdict may come without it."""


class NoteRequest(Schema):
    model_config = example(note="Rang twice, no answer.")

    note: Text = Field(min_length=1)
    """It is kept in the alert's history."""


class RepeatAddress(Schema):
    address: str | None
    """Null for a meter that has none."""
    meter_ids: list[str]
    alerts: int
    """Confirmed, and not judged false."""
    latest_onset: datetime


class BuildingReport(Schema):
    building: str | None
    """Null stands for all the meters without a `building` attribute."""
    confirmed: int
    judged_false: int
    in_queue: int
    unacknowledged: int
    """These have no time to acknowledge yet. Neither they nor the times include alerts of shadow mode."""
    median_acknowledge_s: float | None
    """From the confirmation reaching the desk to the first acknowledgement, on the server's clock."""
    p90_acknowledge_s: float | None
    max_acknowledge_s: float | None
    repeat_addresses: list[RepeatAddress]
    """Those with two or more alerts, the most first."""


class DeskReport(Schema):
    model_config = example(
        buildings=[
            {
                "building": "Mill Court",
                "confirmed": 3,
                "judged_false": 1,
                "in_queue": 1,
                "unacknowledged": 1,
                "median_acknowledge_s": 90.0,
                "p90_acknowledge_s": 114.0,
                "max_acknowledge_s": 120.0,
                "repeat_addresses": [
                    {"address": _ALERT["address"], "meter_ids": ["m-17"], "alerts": 2, "latest_onset": _ALERT["onset"]}
                ],
            }
        ]
    )

    buildings: list[BuildingReport]
    """In order of name."""


class ExemptionRequest(Schema):
    model_config = example(reason="Approved charging shed")

    reason: Text = Field(min_length=1)
    until: Time | None = None
    """Without it, the exemption lasts until it is deleted or the meter changes customer."""


class Exemption(Schema):
    model_config = example(
        meter_id="m-17",
        customer_id="c-17",
        reason="Approved charging shed",
        until=None,
        created_at="2026-05-01T09:00:00Z",
        created_by="key_3fa85f6457174562",
        active=True,
    )

    meter_id: str
    customer_id: str | None
    """Whose meter it was when this was granted. It holds for nobody else."""
    reason: str
    until: datetime | None
    created_at: datetime
    created_by: str
    active: bool
    """False once it has run out, or the meter has changed customer."""


class SilencedLoad(Schema):
    """An appliance that a false verdict keeps from raising alerts."""

    alert_id: str
    """Taking this alert's verdict back lifts the silencing."""
    version: int
    """That alert's version."""
    onset: datetime
    power_step_w: float
    verdict_at: datetime
    verdict_by: str
    note: str | None


class Silencing(Schema):
    model_config = example(meter_id="m-17", exemption=None, loads=[])

    meter_id: str
    exemption: Exemption | None
    """While there is one, the meter raises no alert at all."""
    loads: list[SilencedLoad]
    """The latest verdict first."""


class WatchedMeter(Schema):
    model_config = example(**_WATCH, silent=False, exempt=False)

    meter_id: str
    heard_at: datetime | None
    """When a window last arrived, on the server's clock."""
    data_until: datetime | None
    """The end of its latest window, on the meter's clock."""
    silent: bool
    """Whether it is unwatched: no window that could be used has arrived for ten minutes."""
    exempt: bool
    fault: str | None = None
    """What has been wrong with its clock or its windows in the last ten minutes."""


class AlertsSummary(Summary):
    model_config = example(
        data_until="2026-05-04T19:20:00Z",
        stale=False,
        model=_ALERT["model"],
        open_alerts=1,
        total_alerts=1,
        alerts=[_ALERT],
        meters=[_WATCH | {"silent": False, "exempt": False}],
        skipped_meters=[],
    )

    stale: bool
    """Whether a meter has fallen silent or its windows are old, so that having no alert says nothing of today."""
    model: ModelRef
    """The model that is watching now."""
    open_alerts: int
    total_alerts: int
    alerts: list[Alert]
    """Up to 20: the open ones first, then the latest."""
    meters: list[WatchedMeter]
    skipped_meters: list[SkippedMeter]
    """Those that can raise no alert for this customer, exempt ones included."""
