"""Takes meters' windows through the detector, and stores what it finds before answering.

Redis and SQL cannot be written in one transaction. So a track that has news goes into the state's outbox first, and
leaves it once its alert is stored: after a failure in between, the meter's next window finishes the job.
"""

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from typing import TYPE_CHECKING

from meterlens_ebike.alerts.repository.alerts import find_alert
from meterlens_ebike.alerts.service.findings import record_findings
from meterlens_ebike.alerts.service.silence import note_heartbeat
from meterlens_ebike.ml.detector.clocks import place_windows
from meterlens_ebike.ml.detector.history import LOOK_BACK_S
from meterlens_ebike.ml.detector.stages import observe
from meterlens_ebike.ml.detector.state import MeterState
from meterlens_ebike.ml.detector.tracking import Track
from meterlens_ebike.ml.features.windows import WindowSummary
from meterlens_ebike.ml.model import Model
from meterlens_ebike.models import MODELS
from meterlens_ebike.repository import meters as repository
from meterlens_ebike.repository.state import tidy_states, update_states
from meterlens_ebike.service.faults import clock_fault, record_faults, unusable_fault
from meterlens_ebike.service.findings import as_finding, name_track, stored_track
from meterlens_ebike.service.operator_labels import load_meter_knowledge
from meterlens_ebike.service.received import InvalidWindow, ReceivedWindow, summarize_received
from meterlens_shared.consumption.tenures import tenure_at, tenures_by_meter
from meterlens_shared.errors import NotFound
from meterlens_shared.failures import as_problem
from meterlens_shared.platform import Platform
from meterlens_shared.registry.live import Live
from meterlens_shared.schemas.ebike.alerts import OPEN_STATES, AlertState
from meterlens_shared.schemas.ebike.windows import AlertStatus, BatchOutcome, BatchReceipt, WindowReceipt

if TYPE_CHECKING:
    from sqlalchemy import Connection

_REPORT_EVERY_S = 55  # of the windows' time, while an alert's state stays the same
_CHECK_METER_EVERY_S = 3600


@dataclass(slots=True)
class _Outcome:
    """What one meter's windows came to."""

    alerts: dict[str, AlertStatus] = field(default_factory=dict)
    outbox: dict[str, Track] = field(default_factory=dict)
    data_until_s: float | None = None  # None if they were all repeats
    clock_offset_s: float = 0.0
    history_s: float = 0.0


_ByPhase = Mapping[str | None, list[WindowSummary]]


def take_window(platform: Platform, item: ReceivedWindow | InvalidWindow) -> WindowReceipt:
    live = MODELS.live(platform)
    ((_, outcome),) = _take(platform, [item], live)
    if isinstance(outcome, InvalidWindow):
        raise outcome.error
    return WindowReceipt(
        alerts=list(outcome.alerts.values()),
        model=live.ref,
        history_s=round(min(outcome.history_s, LOOK_BACK_S), 1),
        clock_offset_s=round(outcome.clock_offset_s, 1),
    )


def take_batch(platform: Platform, items: Iterable[ReceivedWindow | InvalidWindow]) -> BatchReceipt:
    """Take windows in one pass, refusing a bad one alone. An outage fails the call, which can be sent again."""
    live = MODELS.live(platform)
    outcomes = [
        BatchOutcome(meter_id=meter_id, alerts=[], error=as_problem(outcome.error))
        if isinstance(outcome, InvalidWindow)
        else BatchOutcome(meter_id=meter_id, alerts=list(outcome.alerts.values()), error=None)
        for meter_id, outcome in _take(platform, items, live)
    ]
    return BatchReceipt(items=outcomes, refused=sum(bool(outcome.error) for outcome in outcomes), model=live.ref)


def _take(
    platform: Platform, items: Iterable[ReceivedWindow | InvalidWindow], live: Live[Model]
) -> list[tuple[str | None, _Outcome | InvalidWindow]]:
    """Examine the usable windows, and return each item's meter with its outcome or its refusal."""
    now_s = time.time()
    by_meter: dict[str, dict[str | None, list[WindowSummary]]] = defaultdict(lambda: defaultdict(list))
    taken: list[str | InvalidWindow] = []
    for item in summarize_received(items, now_s):
        if isinstance(item, InvalidWindow):
            taken.append(item)
        else:
            by_meter[item.meter_id][item.phase].append(item.summary)
            taken.append(item.meter_id)

    outcomes = _examine(platform, by_meter, live, now_s)
    refused = (each for each in taken if isinstance(each, InvalidWindow))
    faults = [unusable_fault(each.meter_id, str(each.error)) for each in refused if each.meter_id]
    for meter_id, outcome in outcomes.items():
        if outcome.data_until_s is not None:  # a meter that only repeats itself, as when its clock stops, is unwatched
            note_heartbeat(platform, meter_id, outcome.data_until_s)
        if outcome.clock_offset_s:
            faults.append(clock_fault(meter_id, outcome.clock_offset_s))
    _flush_outboxes(platform, {meter_id: outcome for meter_id, outcome in outcomes.items() if outcome.outbox}, live)
    record_faults(platform, faults)
    return [
        (each, outcomes.get(each) or _unknown(each)) if isinstance(each, str) else (each.meter_id, each)
        for each in taken
    ]


def _unknown(meter_id: str) -> InvalidWindow:
    return InvalidWindow(
        meter_id, NotFound(f"There is no meter {meter_id!r}. Create it with PUT /v1/meters/{{id}}, or import it.")
    )


def _examine(
    platform: Platform, by_meter: Mapping[str, _ByPhase], live: Live[Model], now_s: float
) -> dict[str, _Outcome]:
    """Take each meter's windows through its state, and return the outcomes of the meters that exist."""
    outcomes: dict[str, _Outcome] = {}

    def detect(states: dict[str, MeterState]) -> dict[str, MeterState]:
        for meter_id in states:
            outcomes.pop(meter_id, None)  # of a try on an outdated state, whose meter may have been erased since
        stored = _reconcile(platform, states, now_s)
        for meter_id, state in states.items():
            outcome = outcomes[meter_id] = _Outcome()
            for phase, windows in sorted(by_meter[meter_id].items(), key=lambda item: item[1][0].start_s):
                _examine_phase(platform, meter_id, state, phase, windows, live, now_s, outcome)
            outcome.outbox = dict(state.outbox)
            for track in state.open_tracks():
                if track.alert_id and track.alert_id in stored.get(meter_id, ()):
                    outcome.alerts[track.alert_id] = AlertStatus(
                        id=track.alert_id, state=track.stage, phase=track.phase
                    )
        return states

    update_states(platform, by_meter, detect)
    return outcomes


def _examine_phase(
    platform: Platform,
    meter_id: str,
    state: MeterState,
    phase: str | None,
    windows: list[WindowSummary],
    live: Live[Model],
    now_s: float,
    outcome: _Outcome,
) -> None:
    """Observe one phase's windows, put the tracks that have news in the outbox, and add to the meter's outcome."""
    for phase_state, dated in place_windows(state, phase, windows, now_s):
        latest = max(dated, key=lambda window: window.start_s)
        if not all(map(phase_state.has_window, dated)):
            outcome.data_until_s = max(outcome.data_until_s or latest.end_s, latest.end_s)
        load = (
            cache(partial(load_meter_knowledge, platform, meter_id, latest.start_s, live))
            if state.has_alerted
            else None
        )
        for track in observe(phase_state, dated, live.model, load):
            if _has_news(track):
                _add_to_outbox(state, name_track(meter_id, phase, track), track)
        outcome.clock_offset_s = phase_state.offset_s or outcome.clock_offset_s
        outcome.history_s = phase_state.history.span_s


def _reconcile(platform: Platform, states: dict[str, MeterState], now_s: float) -> dict[str, dict[str, AlertState]]:
    """Drop the meters that do not exist, restore the open alerts that Redis has lost, and return the open alerts.

    A meter without an open track is checked only now and then, so that most windows need no SQL.
    """
    due = [meter_id for meter_id, state in states.items() if now_s - state.reconciled_s > _CHECK_METER_EVERY_S]
    tracking = [meter_id for meter_id, state in states.items() if state.open_tracks()]
    if not due and not tracking:
        return {}
    with platform.records.read() as connection:
        have_alerted = repository.have_alerted(connection, due)
        for meter_id in due:
            if meter_id in have_alerted:
                states[meter_id].reconciled_s = now_s
                states[meter_id].has_alerted = have_alerted[meter_id] or bool(states[meter_id].outbox)
            else:
                del states[meter_id]
        _forget_earlier_customers(
            connection, {meter_id: states[meter_id] for meter_id in have_alerted if states[meter_id].has_alerted}
        )
        stored = repository.open_alert_states(connection, sorted({*due, *tracking} & states.keys()))
        for meter_id, alerts in stored.items():
            state = states[meter_id]
            for alert_id in alerts.keys() - state.outbox.keys() - {track.alert_id for track in state.open_tracks()}:
                if alert := find_alert(connection, alert_id):
                    phase = state.phase(alert["phase"])
                    phase.is_named |= alert["phase"] is not None
                    phase.add_track(stored_track(alert))
    return stored


def _forget_earlier_customers(connection: "Connection", states: Mapping[str, MeterState]) -> None:
    """Drop the past loads of whoever had a meter before, since the next customer has other appliances."""
    for meter_id, tenures in tenures_by_meter(connection, list(states)).items():
        for phase in states[meter_id].phases.values():
            if tenure := tenure_at(tenures, phase.newest_s):
                phase.past = phase.past.select(phase.past.uses["closed_s"] >= tenure.since_s)


def _has_news(track: Track) -> bool:
    is_due = track.last_s - track.reported_s >= _REPORT_EVERY_S
    return is_due or track.is_revised or track.stage != track.reported_stage


def _add_to_outbox(state: MeterState, alert_id: str, track: Track) -> None:
    track.reported_stage = track.stage
    track.reported_s = track.last_s
    track.is_revised |= alert_id in state.outbox and state.outbox[alert_id].is_revised
    state.outbox[alert_id] = track.copy()
    state.has_alerted = True
    track.is_revised = False


def _flush_outboxes(platform: Platform, outcomes: Mapping[str, _Outcome], live: Live[Model]) -> None:
    """Store the outboxes' alerts, note each one's state in its outcome, and take them out of the outboxes."""
    for meter_id, outcome in outcomes.items():
        findings = [as_finding(alert_id, track, live.ref) for alert_id, track in outcome.outbox.items()]
        for alert_id, state in record_findings(platform, meter_id, findings).items():
            track = outcome.outbox[alert_id]
            if state in OPEN_STATES or not track.is_open:  # otherwise the desk has silenced it
                outcome.alerts[alert_id] = AlertStatus(id=alert_id, state=state, phase=track.phase)

    def remove_stored(meter_id: str, state: MeterState) -> bool:
        sent = {(alert_id, _version(track)) for alert_id, track in outcomes[meter_id].outbox.items()}
        waiting = state.outbox
        state.outbox = {id_: track for id_, track in waiting.items() if (id_, _version(track)) not in sent}
        return len(state.outbox) < len(waiting)

    tidy_states(platform, outcomes, remove_stored)


def _version(track: Track) -> tuple[object, ...]:
    return track.stage, track.last_s, track.confirmed_s, track.energy_wh
