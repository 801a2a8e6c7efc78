"""Follows a load through the home's total, from window to window, until it stops."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from meterlens_ebike.signatures import distortion, is_distorted, split, watts

# `muted` is an appliance that an operator has marked as no charger. It is followed, and raises nothing.
Stage = Literal["muted", "suspected", "confirmed", "cleared", "ended"]

SETTLING_S = 60.0  # the longest soft start
SILENCE_S = 600.0
OFF_LEVEL = 0.15
_MOST_CURVE_POINTS = 120


@dataclass(slots=True)
class Track:
    """One load that may be a charger. Times are in seconds since the epoch; levels are multiples of `template`."""

    stage: Stage
    onset_s: float
    earliest_s: float  # before `onset_s` only when the plug-in was missed
    plug_in_seen: bool
    template: np.ndarray
    volts: float
    before_w: float
    last_s: float
    last: np.ndarray  # the home's signature at `last_s`
    features: dict[str, float]
    score: float | None = None
    influences: dict[str, float] = field(default_factory=dict)
    level: float = 1.0
    jumps: float = 0.0  # the sum of sudden changes in this load's shape, which may or may not be its own
    twins: list[float] = field(default_factory=list)  # the levels of loads of its shape that came on after it
    energy_wh: float = 0.0
    curve: list[tuple[float, float]] = field(default_factory=list)  # times and watts
    confirmed_s: float | None = None
    closed_s: float | None = None
    assessed_s: float = 0.0
    phase: str | None = None
    reported_stage: Stage | None = None
    reported_s: float = 0.0

    @property
    def is_open(self) -> bool:
        return self.closed_s is None

    @property
    def step_w(self) -> float:
        return float(watts(self.template))

    @property
    def power_w(self) -> float:
        return self.step_w * self.level

    def close(self, at_s: float) -> None:
        self.closed_s = at_s
        if self.stage != "muted":
            self.stage = "ended" if self.stage == "confirmed" else "cleared"


def follow(tracks: Sequence[Track], at_s: float, signature: np.ndarray, floor_w: float) -> None:
    """Moves the open tracks on to the home's `signature`. `floor_w` is the least that the home draws without them."""
    behind = [track for track in tracks if track.is_open and track.last_s < at_s]
    if not behind:
        return
    misfits = [_switch_off_misfit(track, signature - track.last) for track in behind]
    stopped = behind[misfits.index(min(misfits))] if min(misfits) < 1 else None  # one drop stops one load
    for track in behind:
        before_w, elapsed_s = track.power_w, at_s - track.last_s
        if track is stopped:
            track.level = 0.0
        else:
            _absorb(track, at_s, signature - track.last)
            track.level = min(track.level, _ceiling(track.template, signature, floor_w))
        is_off = track.level < OFF_LEVEL
        if is_off:
            track.level = 0.0
            track.close(at_s if elapsed_s < SILENCE_S else track.last_s)
        if elapsed_s < SILENCE_S or not is_off:
            track.energy_wh += (before_w + track.power_w) / 2 * elapsed_s / 3600
        track.last_s, track.last = at_s, signature
        _plot(track)


def _switch_off_misfit(track: Track, change: np.ndarray) -> float:
    """Below 1 if this change is the load stopping."""
    template = track.template
    along, across = split(change, template)
    if along > -OFF_LEVEL:
        if not is_distorted(template):
            return np.inf
    elif not is_distorted(template):
        return _misfit(track, along, across / 0.2, 0.12)
    # The harmonics show a rectifier stopping even if a heater switches at the same time.
    harmonic_along, harmonic_across = split(distortion(change), distortion(template))
    return min(_misfit(track, along, across / 0.4, 0.2), _misfit(track, harmonic_along, harmonic_across / 0.3, 0.15))


def _misfit(track: Track, along: float, stray: float, tolerance: float) -> float:
    drop = -along
    if drop < OFF_LEVEL / 2:
        return np.inf
    # Until it is confirmed, the load may be one that jumps about.
    levels = [track.level] if track.stage == "confirmed" else [track.level, track.level + track.jumps]
    error = min(abs(drop - level) for level in levels)
    if any(abs(drop - twin) < error + 0.03 for twin in track.twins):
        return np.inf
    return max(error / (tolerance * drop + 0.03), stray / (drop + 0.1))


def _absorb(track: Track, at_s: float, change: np.ndarray) -> None:
    """A slow change in the load's shape is its own; a sudden one is another load's, unless it is still starting."""
    minutes, distorted = (at_s - track.last_s) / 60, is_distorted(track.template)
    along, across = split(change, track.template)
    same_shape = across < 0.3 * abs(along) + 0.005
    if at_s - track.onset_s < SETTLING_S + 30 and distorted and across < 0.45 * along and 0.05 < along < 3:
        track.template = track.template * track.level + change
        track.level = 1.0
        return
    drift = split(distortion(change), distortion(track.template))[0] if distorted else along * (across < 0.05)
    if abs(drift) < 0.02 + 0.06 * min(minutes, 3):
        track.level = min(track.level + drift, 1.3)
        if not distorted and 0.75 < track.level < 1:  # a sag that does not go on was a motor warming up, not a taper
            track.level += (1 - track.level) * min(minutes / 20, 1)
    elif same_shape:
        track.jumps = track.jumps + along if track.level + track.jumps + along > 0 else 0.0
        if along > 0:
            track.twins = [*track.twins[-3:], along]
        else:
            gone = min(track.twins, key=lambda twin: abs(twin + along), default=0.0)
            if abs(gone + along) < 0.2 * gone:
                track.twins.remove(gone)


def _ceiling(template: np.ndarray, signature: np.ndarray, floor_w: float) -> float:
    """The highest level that the home's total leaves room for."""
    by_power = 1.1 * float(watts(signature) - floor_w) / float(watts(template))
    if not is_distorted(template):
        return by_power
    # Other loads may cancel some of a rectifier's harmonics, but then they leave their own. Solar panels may hide
    # its power, so that is no limit here.
    along, across = split(distortion(signature), distortion(template))
    return 1.1 * max(along, 0) + max(2 * across - 0.1, 0)


def _plot(track: Track) -> None:
    """Keeps the curve's points evenly spread, and few however long the charge."""
    spacing_s = max(25.0, (track.last_s - track.onset_s) / _MOST_CURVE_POINTS)
    if track.curve and track.is_open and track.last_s - track.curve[-1][0] < spacing_s:
        return
    if len(track.curve) >= _MOST_CURVE_POINTS:
        track.curve = track.curve[::2]
    track.curve.append((track.last_s, round(track.power_w, 1)))
