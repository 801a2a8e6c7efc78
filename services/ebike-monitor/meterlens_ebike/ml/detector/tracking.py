"""Follows a load through the home's total, from row to row of the history, until it stops."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from meterlens_ebike.ml.detector.levels import OFF_LEVEL, Belief, next_belief
from meterlens_ebike.ml.detector.steadiness import MAX_REST_S
from meterlens_ebike.ml.features.events import SOFT_START_TOLERANCE
from meterlens_ebike.ml.features.signatures import (
    BINS,
    MAX_CHARGER_W,
    apparent_power,
    distortion,
    is_distorted,
    project,
    watts,
)

Stage = Literal["suspected", "confirmed", "cleared", "ended"]

MAX_SOFT_START_S = 60.0
SILENCE_S = 600.0  # without a window, after which it is not known when a change happened
_MIN_STARTING_SLOPE = 0.03
# The next stage of a soft start, over the load so far.
_MIN_STAGE = 0.1
_MAX_STAGE = 3

# A load has stopped when that has been likely for longer than a pulse charger rests.
_LIKELY_OFF = 0.7
# If a change of this share of the load came meanwhile, its next rest is waited for too.
_MIN_HIDING_CHANGE = 0.3
_MAX_PULSE_S = 600.0
# A taper that has sunk to one of these levels is over within its time, so what is then left is another load.
LOW_LEVEL = 0.5
_LOW_FOR_S = 7200.0
_FAINT_LEVEL = 0.3
_FAINT_FOR_S = 1800.0
# How far a drop may differ from the load, in size and in shape, and still be its switching off.
_PLAIN_DROP_TOLERANCE = 0.25
_PFC_DROP_TOLERANCE = 0.12
_DROP_SHAPE_TOLERANCE = 0.25
_CEILING_MARGIN = 1.1
_HARMONIC_NOISE = 0.1

_TIMES = (
    "onset_s",
    "earliest_s",
    "opened_s",
    "last_s",
    "off_since_s",
    "faint_since_s",
    "low_since_s",
    "confirmed_s",
    "reviewed_s",
    "reported_s",
)
_MAX_CURVE_POINTS = 120
_MIN_CURVE_SPACING_S = 25.0


@dataclass(slots=True)
class Track:
    """One load that may be a charger. Times are in seconds since the epoch; levels are multiples of `template`."""

    stage: Stage
    key_s: float  # names its alert: the onset as it was first estimated
    onset_s: float
    earliest_s: float  # before `onset_s` only when the plug-in was missed
    opened_s: float  # when it was suspected
    plug_in_seen: bool
    template: np.ndarray  # the load's own signature
    volts: float
    last_s: float
    last_signature: np.ndarray  # the home's, at `last_s`
    features: dict[str, float]
    belief: Belief
    score: float | None = None
    # That it is a charger, by its start or by an operator's verdict on the same load. NaN if no rise was measured.
    start_probability: float = np.nan
    influences: dict[str, float] = field(default_factory=dict)
    level: float = 1.0  # the last at which it drew
    best_log_odds: float | None = None  # the highest of its reviews, by its own evidence alone
    off_since_s: float | None = None
    may_be_back: bool = False  # another load's change may have hidden its return from a rest
    has_rested: bool = False
    has_tapered: bool = False
    faint_since_s: float | None = None
    low_since_s: float | None = None
    energy_wh: float = 0.0
    curve: list[tuple[float, float]] = field(default_factory=list)  # times and watts
    confirmed_s: float | None = None
    closed_s: float | None = None
    reviewed_s: float = 0.0
    is_silenced: bool | None = None  # by a false verdict on the same load. None until that is looked up
    is_revised: bool = False  # by late windows, since it was last reported
    is_restored: bool = False  # from the store or from another clock, and not made from this state's windows
    alert_id: str | None = None
    phase: str | None = None
    reported_stage: Stage | None = None
    reported_s: float = 0.0

    @property
    def is_open(self) -> bool:
        return self.closed_s is None

    @property
    def is_starting(self) -> bool:
        """Whether it was still ramping up when its template was taken, and may be yet."""
        was_rising = self.features.get("final_slope", 0) > _MIN_STARTING_SLOPE
        return was_rising and self.last_s - self.onset_s < MAX_SOFT_START_S

    @property
    def step_w(self) -> float:
        return float(watts(self.template))

    @property
    def delay_s(self) -> float:
        """The wait from its inrush to its load, or NaN if its plug-in was not seen."""
        return self.features.get("start_delay_s", np.nan)

    @property
    def drawn_level(self) -> float:
        return self.level if self.off_since_s is None else 0.0

    @property
    def power_w(self) -> float:
        return self.step_w * self.drawn_level

    def confirm(self, at_s: float) -> None:
        self.stage = "confirmed"
        self.confirmed_s = self.confirmed_s or at_s

    def close(self, at_s: float) -> None:
        self.closed_s = at_s
        self.stage = "ended" if self.stage == "confirmed" else "cleared"

    def copy(self) -> "Track":
        return replace(self, curve=list(self.curve))

    def shift(self, seconds: float) -> None:
        """Move an open track to another clock. It keeps its alert."""
        for name in _TIMES:
            if at_s := getattr(self, name):
                setattr(self, name, at_s + seconds)
        self.curve = [(at_s + seconds, power_w) for at_s, power_w in self.curve]
        self.is_revised = True


def follow(tracks: Sequence[Track], at_s: float, signature: np.ndarray, lowest_w: float) -> None:
    """Move the open tracks on to the home's `signature` at `at_s`. `lowest_w` is the least that the home draws."""
    behind = [track for track in tracks if track.is_open and track.last_s < at_s]
    misfits = [_switch_misfit(track, signature - track.last_signature) for track in behind] if len(behind) > 1 else []
    switched = behind[misfits.index(min(misfits))] if misfits and min(misfits) < 1 else None
    later_loads = np.zeros(BINS)  # those that came on after a track are no part of its background
    for track in sorted(behind, key=lambda track: -track.onset_s):
        before_w = track.power_w
        elapsed_s = at_s - track.last_s
        change = signature - track.last_signature
        ceiling = _highest_level(track.template, signature, lowest_w)
        if ceiling < (OFF_LEVEL if track.stage == "confirmed" else LOW_LEVEL * track.level):
            track.belief = track.belief.switched_off()
        elif switched is None or switched is track:
            _update_belief(track, at_s, signature - later_loads, change, ceiling)
        elif switched.onset_s < track.onset_s:  # one drop stops one load
            track.belief = replace(track.belief, baseline=track.belief.baseline + change)
        _update_level(track, at_s)
        if track.is_open and (elapsed_s < SILENCE_S or track.off_since_s is None):
            track.energy_wh += (before_w + track.power_w) / 2 * elapsed_s / 3600
        track.last_s = at_s
        track.last_signature = signature
        later_loads = later_loads + track.drawn_level * track.template
        _extend_curve(track)


def _switch_misfit(track: Track, change: np.ndarray) -> float:
    """Measure how far a change is from what the load's stopping, or its coming back, would make. Below 1 is a match."""
    return _drop_misfit(track, change if track.off_since_s is None else -change)


def _drop_misfit(track: Track, change: np.ndarray) -> float:
    along, across = project(change, track.template)
    if track.level < OFF_LEVEL or along > -OFF_LEVEL:
        return np.inf
    tolerance = _PLAIN_DROP_TOLERANCE if is_distorted(track.template) else _PFC_DROP_TOLERANCE
    return max(abs(along + track.level) / tolerance, across / _DROP_SHAPE_TOLERANCE) / track.level


def _highest_level(template: np.ndarray, signature: np.ndarray, lowest_w: float) -> float:
    """Compute the highest level of a load that the home's total leaves room for."""
    if not is_distorted(template):
        return max(_CEILING_MARGIN * float(watts(signature) - lowest_w) / float(watts(template)), 0.0)
    # Other loads may cancel some of a rectifier's harmonics, but then they leave their own. Solar panels may hide
    # its power, so that is no limit here.
    along, across = project(distortion(signature), distortion(template))
    return _CEILING_MARGIN * max(along, 0) + max(2 * across - _HARMONIC_NOISE, 0)


def _update_belief(track: Track, at_s: float, home: np.ndarray, change: np.ndarray, ceiling: float) -> None:
    if track.is_starting and track.off_since_s is None and _continues_soft_start(track, change):
        track.template = track.template + change
        return
    if track.may_be_back and _drop_misfit(track, change) < 1:  # it was back, and now goes off again
        track.off_since_s = at_s
        track.may_be_back = False
        return
    is_resting = track.off_since_s is not None and track.last_s - track.off_since_s < MAX_REST_S
    if is_resting and apparent_power(change) > _MIN_HIDING_CHANGE * track.level * apparent_power(track.template):
        track.may_be_back = track.has_rested or at_s - track.onset_s < _MAX_PULSE_S + MAX_REST_S
    track.belief = next_belief(
        track.belief,
        track.template,
        home,
        change,
        at_s - track.last_s,
        ceiling,
        is_charger=track.stage == "confirmed",
        resting_from=track.level if is_resting else None,
        has_rested=track.has_rested,
    )


def _update_level(track: Track, at_s: float) -> None:
    """Take a track's level from its belief, and stop it if it has been off for a while, as of when it went off."""
    if (off := track.belief.off_probability) > 0.5:
        if track.off_since_s is None:
            track.off_since_s = _off_time(track, at_s)
        elif off > _LIKELY_OFF and at_s - track.off_since_s >= MAX_REST_S + _MAX_PULSE_S * track.may_be_back:
            _stop(track, track.off_since_s)
        return
    track.level = track.belief.level
    track.has_rested |= track.off_since_s is not None and at_s - track.off_since_s < MAX_REST_S
    track.off_since_s = None
    track.may_be_back = False
    track.low_since_s = (track.low_since_s or at_s) if track.level < LOW_LEVEL else None
    track.faint_since_s = (track.faint_since_s or at_s) if track.level < _FAINT_LEVEL else None
    if track.faint_since_s and at_s - track.faint_since_s >= _FAINT_FOR_S:
        _stop(track, track.faint_since_s)
    elif track.low_since_s and at_s - track.low_since_s >= _LOW_FOR_S:
        _stop(track, at_s)


def _continues_soft_start(track: Track, change: np.ndarray) -> bool:
    along, across = project(change, track.template)
    is_in_range = _MIN_STAGE < along < _MAX_STAGE and (1 + along) * track.step_w < MAX_CHARGER_W
    return is_in_range and across < SOFT_START_TOLERANCE * along


def _off_time(track: Track, at_s: float) -> float:
    """Date a stop that shows at `at_s`. After a silence, that is when the load was last seen."""
    return at_s if at_s - track.last_s < SILENCE_S else track.last_s


def _stop(track: Track, at_s: float) -> None:
    """Close a track as of `at_s`, and take back the energy that was counted since."""
    track.energy_wh -= track.power_w * max(track.last_s - at_s, 0) / 3600
    track.off_since_s = at_s
    track.curve = [(time_s, power_w if time_s < at_s else 0.0) for time_s, power_w in track.curve]
    track.close(at_s)


def _extend_curve(track: Track) -> None:
    """Add the latest power to the curve, keeping its points evenly spread, and few however long the charge."""
    spacing_s = max(_MIN_CURVE_SPACING_S, (track.last_s - track.onset_s) / _MAX_CURVE_POINTS)
    if track.curve and track.is_open and track.last_s - track.curve[-1][0] < spacing_s:
        return
    if len(track.curve) >= _MAX_CURVE_POINTS:
        track.curve = track.curve[::2]
    track.curve.append((track.last_s, round(track.power_w, 1)))
