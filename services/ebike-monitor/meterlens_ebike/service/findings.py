"""Converts between the detector's tracks and alerts."""

import logging
from dataclasses import replace

import numpy as np

from meterlens_ebike.alerts.repository.alerts import AlertRow
from meterlens_ebike.alerts.service.findings import Finding, make_alert_id
from meterlens_ebike.ml.detector.levels import first_belief
from meterlens_ebike.ml.detector.serialization import UnreadableState, track_from_json, track_to_json
from meterlens_ebike.ml.detector.tracking import Stage, Track
from meterlens_ebike.ml.features.signatures import BINS, SINE, fold
from meterlens_ebike.ml.model import SCORE_THRESHOLD
from meterlens_shared.schemas.common import ModelRef
from meterlens_shared.schemas.ebike.alerts import LoadEvidence

log = logging.getLogger("meterlens.ebike")

_DECIDING_FEATURES = 5
_RUNNING_CHARGER_FEATURES = ["power_w", "crest_pulse", "harmonic_5"]  # what `find_running_charger` goes by


def name_track(meter_id: str, phase: str | None, track: Track) -> str:
    """Give a track its alert's id and return that. It is the same whether or not a meter calls its one phase L1."""
    track.phase = phase or ("L1" if track.phase == "L1" else None)
    track.alert_id = track.alert_id or make_alert_id(meter_id, None if phase == "L1" else phase, track.key_s)
    return track.alert_id


def as_finding(alert_id: str, track: Track, model: ModelRef) -> Finding:
    return Finding(
        id=alert_id,
        state=track.stage,
        onset_s=track.onset_s,
        data_until_s=track.last_s,
        power_step_w=round(track.step_w, 1),
        model=model,
        evidence=_evidence(track),
        detector=track_to_json(track) | {"curve": []},  # the alert keeps the curve itself
        power=track.curve,
        confirmed_s=track.confirmed_s,
        ended_s=track.closed_s,
        energy_kwh=round(track.energy_wh / 1000, 5),
        score=track.score,
        reason=_reason(track),
        phase=track.phase,
        revised=track.is_revised,
    )


def stored_track(alert: AlertRow) -> Track:
    """Read an alert's track, or rebuild it from the alert's public fields if it is in an unknown format."""
    try:
        track = track_from_json(alert["detector"])
    except UnreadableState as error:
        log.warning("An alert's track is rebuilt from its evidence, since %s", error)
        track = _rebuild_track(alert)
    return replace(track, alert_id=alert["id"], is_restored=True, is_silenced=False, is_revised=False)


def _rebuild_track(alert: AlertRow) -> Track:
    """Make a track that knows the load but not the rest of the home, which later windows supply."""
    evidence = alert["evidence"]
    volts = float(np.sqrt(np.mean(np.square(evidence["voltage_v"]))))
    template = fold(np.array(evidence["current_a"])) * volts
    onset_s = alert["onset"].timestamp()
    stage: Stage = "confirmed" if alert["confirmed_at"] else "suspected"
    return Track(
        stage=stage,
        key_s=onset_s,
        onset_s=onset_s,
        earliest_s=onset_s,
        opened_s=onset_s,
        plug_in_seen=alert["score"] is not None,
        template=template,
        volts=volts,
        last_s=alert["data_until"].timestamp(),
        last_signature=template,
        features=evidence["features"],
        belief=first_belief(template, np.zeros((1, BINS))),
        score=alert["score"],
        start_probability=np.nan if alert["score"] is None else max(alert["score"], SCORE_THRESHOLD),
        influences={name: -rank for rank, name in enumerate(evidence["deciding_features"])},
        energy_wh=alert["energy_kwh"] * 1000,
        confirmed_s=alert["confirmed_at"] and alert["confirmed_at"].timestamp(),
        phase=alert["phase"],
        reported_stage=stage,
    )


def _evidence(track: Track) -> LoadEvidence:
    """Describe a track's load. Its trajectory is the load's odd harmonics against the voltage's fundamental."""
    voltage_v = SINE * track.volts
    current_a = track.template / track.volts
    heaviest = sorted(track.influences, key=lambda name: -track.influences[name])[:_DECIDING_FEATURES]
    return LoadEvidence(
        features={name: round(value, 4) for name, value in track.features.items()},
        deciding_features=heaviest if track.plug_in_seen else _RUNNING_CHARGER_FEATURES,
        voltage_v=np.concatenate((voltage_v, -voltage_v)).round(1).tolist(),
        current_a=np.concatenate((current_a, -current_a)).round(3).tolist(),
    )


def _reason(track: Track) -> str:
    if track.stage == "ended":
        return "The load has stopped."
    if track.stage == "cleared":
        if track.off_since_s is not None:
            return "It stopped before it was confirmed."
        is_wandering = track.reviewed_s == track.closed_s
        return (
            "Its power wanders as no charger's does." if is_wandering else "Windows that came late do not bear it out."
        )
    if track.confirmed_s is not None:
        return f"It drew as a charger does for {(track.confirmed_s - track.onset_s) / 60:.0f} minutes."
    if not track.plug_in_seen:
        return "Its plug-in was not recognised, but it has been drawing as a charger does."
    if track.score is not None and track.score <= SCORE_THRESHOLD:
        return "It matches a load that proved to be a charger at this meter."
    return "It started as a charger does."
