"""Reviews how a suspected load has gone on drawing, and confirms or clears it."""

import numpy as np

from meterlens_ebike.ml.detector.history import LOOK_BACK_S, MAX_GAP_S, SignatureHistory
from meterlens_ebike.ml.detector.levels import is_unlike_heater
from meterlens_ebike.ml.detector.past_loads import PastLoads
from meterlens_ebike.ml.detector.second_stage import Evidence, Judgement, SecondStage
from meterlens_ebike.ml.detector.steadiness import Steadiness, measure_steadiness
from meterlens_ebike.ml.detector.tracking import MAX_SOFT_START_S, Track
from meterlens_ebike.ml.features.signatures import is_distorted

# Seconds of draw after the soft start. With a window a minute, both end within 15 minutes of the plug-in.
_MIN_WATCH_S = 7 * 60.0
_FULL_WATCH_S = 11 * 60.0
_TIMING_SLACK_S = 5  # so that the window a minute after a plug-in counts
# The wait between reviews: short while the load is new, then a share of its age.
_NEW_FOR_S = 16 * 60.0
_MIN_REVIEW_SPACING_S = 50.0
_REVIEW_SPACING_SHARE = 0.2
_MAX_REVIEW_SPACING_S = 20 * 60.0
_MIN_LEVEL = 0.3
_MAX_OFF_PROBABILITY = 0.3


def is_review_due(track: Track) -> bool:
    """Tell whether to review a track. A confirmed one is reviewed for an hour, for the record of the home's past."""
    age_s = track.last_s - track.onset_s
    is_decided = not track.is_open or (track.stage == "confirmed" and age_s > LOOK_BACK_S)
    if is_decided or track.level < _MIN_LEVEL or track.last_s - _settled_s(track) < _MIN_WATCH_S:
        return False
    spacing_s = min(_REVIEW_SPACING_SHARE * age_s, _MAX_REVIEW_SPACING_S) if age_s > _NEW_FOR_S else 0
    has_waited = track.last_s - track.reviewed_s > max(spacing_s, _MIN_REVIEW_SPACING_S)
    return has_waited and track.belief.off_probability < _MAX_OFF_PROBABILITY


def review(track: Track, history: SignatureHistory, past: PastLoads, second_stage: SecondStage) -> None:
    """Confirm or clear a suspected track, or leave it as it is while the evidence is unclear."""
    now_s = track.reviewed_s = track.last_s
    history = history.as_of(now_s)
    during = history.between(_settled_s(track), now_s)
    before = history.between(-np.inf, track.earliest_s)
    steadiness = measure_steadiness(track.template * track.level, during, before)
    if steadiness is None or during.span_s < _MIN_WATCH_S:
        return
    judgement = judge(track, now_s, during.span_s, steadiness, past, second_stage)
    if track.best_log_odds is None or judgement.own_log_odds > track.best_log_odds:
        track.best_log_odds = judgement.own_log_odds
    if track.stage == "confirmed":
        return
    if judgement.is_confirmed:
        track.confirm(now_s)
        if during.times_s[0] - track.onset_s < _NEW_FOR_S:
            # It was steady, so any jumps that were taken for its own were another load's.
            track.belief = track.belief.narrowed_to(1 + track.level * steadiness.creep * during.span_s / 60)
    elif steadiness.is_wandering and during.span_s >= _FULL_WATCH_S and is_unlike_heater(track.template):
        track.close(now_s)


def judge(
    track: Track, now_s: float, watched_s: float, steadiness: Steadiness, past: PastLoads, second_stage: SecondStage
) -> Judgement:
    evidence = Evidence(
        onset_s=track.onset_s,
        template=track.template,
        delay_s=track.delay_s,
        reviewed_s=now_s,
        was_on_before=not track.plug_in_seen and track.onset_s - track.earliest_s > MAX_GAP_S,
        watched_s=watched_s,
        plug_in_seen=track.plug_in_seen,
        start_probability=track.start_probability,
        has_pfc=not is_distorted(track.template),
        power_w=track.step_w,
        shape_misfit=track.features["shape_misfit"],
        level=track.level,
        own_changes=track.belief.own_changes,
        steadiness=steadiness,
    )
    return second_stage.judge(evidence, past.precedents(track.template, track.delay_s, track.onset_s))


def _settled_s(track: Track) -> float:
    return track.onset_s + MAX_SOFT_START_S - _TIMING_SLACK_S
