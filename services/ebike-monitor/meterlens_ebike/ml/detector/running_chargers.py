"""Finds a charger whose plug-in was not seen, or not recognised, by how it goes on drawing."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from meterlens_ebike.ml.detector.confirmation import judge, review
from meterlens_ebike.ml.detector.history import SignatureHistory
from meterlens_ebike.ml.detector.levels import first_belief
from meterlens_ebike.ml.detector.past_loads import PastLoads
from meterlens_ebike.ml.detector.second_stage import SecondStage
from meterlens_ebike.ml.detector.state import PhaseState
from meterlens_ebike.ml.detector.steadiness import measure_steadiness
from meterlens_ebike.ml.detector.tracking import LOW_LEVEL, Track, follow
from meterlens_ebike.ml.features.rise_features import steady_features
from meterlens_ebike.ml.features.signatures import (
    MAX_CHARGER_W,
    MIN_CHARGER_W,
    SINE,
    distortion,
    is_corrected_sine,
    is_distorted,
    phasors,
    rectifier_part,
    watts,
)

# With no plug-in to go by, a load is watched for longer, and one that looks like a heater for longer still.
_MIN_WATCH_S = 12 * 60.0
_MIN_PFC_WATCH_S = 25 * 60.0
_UNKNOWN_START_S = 3600.0  # how long before the history a load that was there all along may have started
_MAX_CANDIDATES = 2
_RISE_SLACK_S = 5
_MAX_STOPPED_SHARE = 0.5  # of the last rows, that may have no room for the load
_LAST_ROWS = 8
_MIN_PERSISTENCE = 6
_LEVEL_TOLERANCE = 0.3
_SWITCH_TOLERANCE = 0.2
_MIN_INFERRED_W = 1.3 * MIN_CHARGER_W  # a power that is inferred from harmonics needs a margin
# Q / P: a motor lags more than this, and a rectifier leads less.
_MAX_LAG = 0.5
_MAX_LEAD = 1


def find_running_charger(state: PhaseState, at_s: float, second_stage: SecondStage) -> Track | None:
    """Find a load that draws as a charger does and has no track, and follow it from where it first shows."""
    history = state.history.as_of(at_s)
    for row, template in _find_candidates(history, state.past):
        # A step may have been caught half way, so the row after it is the first to be judged.
        during = SignatureHistory(history.rows[row + (row > 0) :])
        steadiness = measure_steadiness(template, during, before=SignatureHistory(history.rows[:row]))
        if steadiness is None or steadiness.is_wandering:
            continue
        track = _start_track(history, row, template, state.rises)
        if judge(track, at_s, during.span_s, steadiness, state.past, second_stage).is_suspected:
            for later in history.rows[row:]:
                follow([track], float(later[0]), later[2:], min(state.lowest_w))
            if track.is_open and track.off_since_s is None:
                review(track, history, state.past, second_stage)
            if track.is_open:
                return track
    return None


def _start_track(history: SignatureHistory, row: int, template: np.ndarray, rises: np.ndarray) -> Track:
    at_s = float(history.times_s[row])
    earliest_s = float(history.times_s[row - 1]) if row else at_s - _UNKNOWN_START_S
    volts = float(history.volts[row])
    total = history.signatures[row]
    # If its rise was measured, the first stage has found that it did not start as a charger does.
    is_its_rise = (rises["at_s"] > earliest_s - _RISE_SLACK_S) & (rises["at_s"] < at_s)
    is_its_rise &= np.abs(rises["power_w"] / watts(template) - 1) < _LEVEL_TOLERANCE
    return Track(
        stage="suspected",
        key_s=at_s,
        onset_s=at_s,
        earliest_s=earliest_s,
        opened_s=float(history.times_s[-1]),
        plug_in_seen=False,
        template=template,
        volts=volts,
        last_s=at_s,
        last_signature=total,
        features=steady_features(template, volts),
        belief=first_belief(template, np.vstack((history.signatures[:row], total - template))),
        start_probability=float(rises["probability"][is_its_rise].max()) if is_its_rise.any() else np.nan,
    )


def _find_candidates(history: SignatureHistory, past: PastLoads) -> Iterator[tuple[int, np.ndarray]]:
    """Yield the row and signature of each lasting step of a charger's size that no alert explains, the best first.

    Last comes a rectifier that was there all along.
    """
    if history.span_s < _MIN_WATCH_S:
        return
    times_s = history.times_s
    signatures = history.signatures
    steps = np.diff(signatures, axis=0)
    steps_w = watts(steps)
    leads = phasors(steps)[:, 0].imag
    is_candidate = (steps_w > MIN_CHARGER_W) & (steps_w < MAX_CHARGER_W)
    is_candidate &= (leads > -_MAX_LAG * steps_w) & (leads < _MAX_LEAD * steps_w)
    is_candidate &= times_s[-1] - times_s[1:] > np.where(is_distorted(steps), _MIN_WATCH_S, _MIN_PFC_WATCH_S)
    persistence = {row: _step_persistence(signatures[row - 1 :]) for row in is_candidate.nonzero()[0] + 1}
    lasting = sorted(
        (row for row in persistence if persistence[row] >= _MIN_PERSISTENCE), key=lambda row: -persistence[row]
    )
    unexplained = (row for row in lasting if not _is_explained(steps[row - 1], times_s[row - 1], times_s[row], past))
    for row in islice(unexplained, _MAX_CANDIDATES):
        yield int(row), steps[row - 1]

    standing = rectifier_part(signatures[0])
    if standing is not None and _MIN_INFERRED_W < watts(standing) < MAX_CHARGER_W:
        uses = past.uses
        was_followed = (uses["earliest_s"] < times_s[-1]) & (uses["closed_s"] > times_s[0])
        is_lasting = _persistence(_levels(signatures - signatures[0] + standing)) >= _MIN_PERSISTENCE
        if is_lasting and not is_distorted(uses["template"][was_followed]).any():
            yield 0, standing


def _is_explained(step: np.ndarray, start_s: float, end_s: float, past: PastLoads) -> bool:
    """Tell whether a step was a followed load's plug-in, or a return of one that was followed at any time since."""
    since = past.select(past.uses["closed_s"] > start_s)
    if not len(since.uses):
        return False
    is_alike = since.distances(step, np.nan).shape < 1
    is_large_enough = watts(since.uses["template"]) > (1 - _LEVEL_TOLERANCE) * watts(step)
    return bool((since.started_between(start_s - _RISE_SLACK_S, end_s) | (is_alike & is_large_enough)).any())


def _step_persistence(signatures: np.ndarray) -> int:
    """Measure how well the step between the first two rows has lasted."""
    rises = signatures[1:] - signatures[0]
    persistence = _persistence(_levels(rises))
    if is_corrected_sine(rises[0]):  # its level is hidden by any heater that goes off, but its own switching shows
        return max(persistence, _persistence(_switched_levels(signatures)))
    return persistence


def _levels(rises: np.ndarray) -> np.ndarray:
    """Measure each row's rise as a multiple of the first."""
    step = rises[0]
    shape = distortion(step) if is_distorted(step) else SINE
    return rises @ shape / (step @ shape)


def _switched_levels(signatures: np.ndarray) -> np.ndarray:
    """Give 1 to each row that has room for the first step, unless the latest change of just that size was a drop."""
    changes = np.diff(signatures, axis=0)
    step = changes[0]
    signs = np.sign(changes @ step)
    is_own = np.linalg.norm(changes - np.outer(signs, step), axis=1) < _SWITCH_TOLERANCE * np.linalg.norm(step)
    latest = np.maximum.accumulate(np.arange(len(changes)) * is_own)
    return (signs[latest] > 0) * np.minimum(watts(signatures[1:]) / watts(step), 1)


def _persistence(levels: np.ndarray) -> int:
    """Count the rows in which a load shows at its first level, less half of those that have no room for it.

    A load that the last rows have no room for has stopped, and counts nothing.
    """
    is_absent = levels < LOW_LEVEL
    if is_absent[-_LAST_ROWS:].sum() > _MAX_STOPPED_SHARE * _LAST_ROWS:
        return 0
    return int((np.abs(levels - 1) < _LEVEL_TOLERANCE).sum() - is_absent.sum() // 2)
