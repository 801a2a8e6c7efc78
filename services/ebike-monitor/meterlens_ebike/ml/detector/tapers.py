"""Recognises the end of a charge: at constant voltage, a charger's power falls away smoothly for many minutes.

A flat charge cannot be told from steady electronics until then. Electronics stop at once, and when they drift down,
they also jump about by more than they drift.
"""

from collections.abc import Sequence

import numpy as np

from meterlens_ebike.ml.detector.history import SignatureHistory
from meterlens_ebike.ml.detector.steadiness import measure_steadiness
from meterlens_ebike.ml.detector.tracking import MAX_SOFT_START_S, Track
from meterlens_ebike.ml.features.signatures import is_distorted

_TAPER_S = 20 * 60.0
_MIN_WATCH_S = 14 * 60.0
_FALL_PER_MINUTE = (0.005, 0.1)  # as shares of the load
_MIN_LOG_ODDS = -7  # of a load's best review
# The fall's standard errors. The less a load has been like a charger, the more it needs.
_MIN_SIGMAS = 10
_SIGMAS_GROWTH = 0.15


def find_tapering(tracks: Sequence[Track], history: SignatureHistory, at_s: float) -> list[Track]:
    """Find the tracks that have just tapered. Of loads with one kind of shape, the likeliest charger is the one."""
    likeliest: dict[bool, tuple[float, Track]] = {}
    for track in tracks:
        kind = bool(is_distorted(track.template))
        if track.best_log_odds is not None and track.best_log_odds > likeliest.get(kind, (_MIN_LOG_ODDS,))[0]:
            likeliest[kind] = track.best_log_odds, track
    return [
        track
        for log_odds, track in likeliest.values()
        if not track.has_tapered
        and at_s - _TAPER_S > track.onset_s + MAX_SOFT_START_S
        and _is_tapering(track.template, log_odds, history.as_of(at_s), at_s - _TAPER_S)
    ]


def _is_tapering(template: np.ndarray, log_odds: float, history: SignatureHistory, since_s: float) -> bool:
    during = history.between(since_s, np.inf)
    steadiness = measure_steadiness(template, during, before=history.between(-np.inf, since_s - 1))
    if steadiness is None or not steadiness.is_straight or during.span_s < _MIN_WATCH_S:
        return False
    fall = -steadiness.creep
    sigmas = _MIN_SIGMAS * np.exp(_SIGMAS_GROWTH * max(-log_odds, 0))
    return bool(max(_FALL_PER_MINUTE[0], sigmas * steadiness.creep_error) < fall < _FALL_PER_MINUTE[1])
