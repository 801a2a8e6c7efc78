"""Everything that the detector remembers about a meter."""

from dataclasses import dataclass, field, replace

import numpy as np

from meterlens_ebike.ml.detector.history import LOOK_BACK_S, SignatureHistory, block_start
from meterlens_ebike.ml.detector.past_loads import PastLoads
from meterlens_ebike.ml.detector.plug_ins import BURST_REACH_S, CUT_CYCLE_S, RISE, Start
from meterlens_ebike.ml.detector.tracking import Track
from meterlens_ebike.ml.features.signatures import MIN_CHARGER_W, watts
from meterlens_ebike.ml.features.windows import WindowSummary
from meterlens_shared.series.arrays import DAY_S

_REPEAT_TOLERANCE_S = 0.01

# A sensor's direction is the sign that power has had for longer.
_MIN_FLOW_W = 5
_MAX_FLOW_STEP_S = 60
_MAX_INFLOW_S = 2e5

# Beyond the latest window's reach, the last seconds of bursts are kept in case the rest comes late.
_MAX_RECENT_WINDOWS = 128
_MAX_BURST_LATENESS_S = 64 * 60.0
_WHOLE_BURST_S = 7.5
_KEPT_BURST_S = 10.0
_KEPT_BURST_IN_DISORDER_S = 120.0
_MAX_OVERLAP_S = 60
_MAX_HEARTBEAT_S = 0.5

_DISORDER_S = 30 * 60.0  # after a late window, in which more are expected
_BACKLOG_WAIT_S = 2 * 3600.0  # after a gap, within which its windows must begin to arrive
_MAX_ROWS = 3200  # over a day of short windows


@dataclass(slots=True)
class Checkpoint:
    """The open tracks as a gap began, from which they are followed again if its windows arrive."""

    at_s: float
    gap_end_s: float
    tracks: list[Track]


@dataclass(slots=True)
class PhaseState:
    """One phase on one clock. `recent` is as the sensor gave it; the rest is corrected for a reversed sensor."""

    # What has arrived.
    recent: list[WindowSummary] = field(default_factory=list)  # in order of arrival
    history: SignatureHistory = field(default_factory=SignatureHistory.empty)
    rises: np.ndarray = field(default_factory=lambda: np.empty(0, RISE))
    starts: list[Start] = field(default_factory=list)  # those that may have to be gone through again
    newest_s: float = 0.0
    late_s: float = 0.0  # what `newest_s` was when a window last came late
    inflow_s: float = 0.0  # how much longer the sensor has shown power flowing in than out
    day: int = 0
    lowest_w: tuple[float, float] = (0.0, 0.0)  # on the day before `day`, and on it so far
    is_named: bool = False  # whether its latest window named its phase
    # What has been made of it.
    tracks: list[Track] = field(default_factory=list)
    past: PastLoads = field(default_factory=PastLoads.empty)
    followed_s: float = 0.0  # the last row of the history that has been gone through
    checkpoints: list[Checkpoint] = field(default_factory=list)
    late_rows_s: list[float] = field(default_factory=list)  # those before `followed_s` that have not been gone through
    # Its clock.
    offset_s: float = 0.0  # added to its windows' times
    heard_s: float = 0.0  # when `newest_s` last rose, on the server's clock
    lagging: tuple[float, float] | None = None  # since when on the server's clock windows have been old, and how old

    @property
    def polarity(self) -> int:
        return -1 if self.inflow_s < 0 else 1

    @property
    def is_in_disorder(self) -> bool:
        return self.newest_s - self.late_s < _DISORDER_S

    def has_window(self, window: WindowSummary) -> bool:
        return any(abs(other.start_s - window.start_s) < _REPEAT_TOLERANCE_S for other in self.recent)

    def add_window(self, window: WindowSummary) -> None:
        signature = window.signature
        end_s = window.end_s
        power_w = float(watts(signature))
        self._update_polarity(window, power_w)
        self._update_lowest(int(window.start_s // DAY_S), power_w * self.polarity)
        history = self.history.with_row(end_s, window.volts, signature * self.polarity)
        if history is not self.history and end_s < self.followed_s:
            self.late_rows_s.append(end_s)
        if end_s < self.newest_s:
            self.late_s = self.newest_s
        self.newest_s = max(self.newest_s, end_s)
        self.history = history
        self.recent.append(window)

    def add_track(self, track: Track) -> None:
        """Start following a load, and remember when it started so that it raises one alert."""
        self.tracks.append(track)
        self.past = self.past.with_track(track)

    def drop_old_windows(self) -> None:
        """Keep the windows about the latest to arrive, and the last seconds of bursts whose others may be late."""
        kept = []
        is_in_disorder = self.is_in_disorder
        spare_s = _KEPT_BURST_IN_DISORDER_S if is_in_disorder else _KEPT_BURST_S
        first_s = near_since_s = self.recent[-1].start_s
        last_s = self.recent[-1].end_s
        for window in reversed(self.recent[-_MAX_RECENT_WINDOWS:]):
            end_s = window.end_s
            apart_s = max(first_s - end_s, window.start_s - last_s)
            in_burst = window.duration_s > _MAX_HEARTBEAT_S or window.high_w - window.low_w > MIN_CHARGER_W
            # A burst is dropped whole, since what was left of it would seem unfinished.
            is_near = apart_s < BURST_REACH_S or (spare_s > 0 and abs(near_since_s - end_s) < CUT_CYCLE_S and in_burst)
            if is_near or (in_burst and spare_s > 0 and (is_in_disorder or self._is_unfinished(window, apart_s))):
                kept.append(window)
                near_since_s = window.start_s if is_near else near_since_s
                spare_s -= max(window.duration_s, _MAX_HEARTBEAT_S) * in_burst
            if spare_s < -_MAX_OVERLAP_S:
                break  # only windows that overlap can add up to so much
        self.recent = kept[::-1]

    def drop_settled(self) -> None:
        """Stop waiting for gaps that nothing has filled, and forget what no later decision can rest on."""
        if self.checkpoints and self._has_expired(self.checkpoints[0]):
            del self.checkpoints[0]
        needed_s = min([self.followed_s, *self.late_rows_s, *(each.at_s for each in self.checkpoints[:1])])
        oldest_s = block_start(needed_s - LOOK_BACK_S)
        if len(self.history) and self.history.rows[0, 0] < oldest_s:
            self.history = self.history.between(oldest_s, np.inf)
            self.rises = self.rises[self.rises["at_s"] >= oldest_s]
        self.starts = [start for start in self.starts if start.at_s > needed_s]

    def _is_unfinished(self, window: WindowSummary, apart_s: float) -> bool:
        """Tell whether a window's burst lacks some seconds, which may yet come."""
        near_s = (other.duration_s for other in self.recent if abs(other.start_s - window.start_s) < BURST_REACH_S)
        return apart_s < _MAX_BURST_LATENESS_S and sum(near_s) < _WHOLE_BURST_S

    def _has_expired(self, checkpoint: Checkpoint) -> bool:
        is_overdue = self.newest_s - checkpoint.gap_end_s > _BACKLOG_WAIT_S and not self.is_in_disorder
        return is_overdue or len(self.history) > _MAX_ROWS

    def _update_polarity(self, window: WindowSummary, power_w: float) -> None:
        """Count a window towards the sensor's direction, and turn what is remembered round if that changes.

        A home with solar panels exports at times, but imports for most of the hours in a week.
        """
        polarity = self.polarity
        if abs(power_w) > _MIN_FLOW_W:
            weight_s = min(max(window.end_s - self.newest_s, window.duration_s), _MAX_FLOW_STEP_S)
            inflow_s = self.inflow_s + (weight_s if power_w > 0 else -weight_s)
            self.inflow_s = min(max(inflow_s, -_MAX_INFLOW_S), _MAX_INFLOW_S)
        if self.polarity != polarity:
            self.history = self.history.with_sensor_reversed()
            self.lowest_w = (0.0, 0.0)
            for track in (*self.tracks, *(track for each in self.checkpoints for track in each.tracks)):
                track.last_signature = -track.last_signature
                track.belief = replace(track.belief, baseline=-track.belief.baseline)

    def _update_lowest(self, day: int, power_w: float) -> None:
        yesterday_w, today_w = self.lowest_w
        if day > self.day:
            yesterday_w = today_w if day == self.day + 1 else 0.0
            today_w = power_w if self.day else 0.0  # the very first window may hold a charger
            self.day = day
        self.lowest_w = (yesterday_w, min(today_w, power_w))


@dataclass(slots=True)
class MeterState:
    phases: dict[str, PhaseState] = field(default_factory=dict)
    old_phases: dict[str, PhaseState] = field(default_factory=dict)  # for windows from before what `phases` holds
    outbox: dict[str, Track] = field(default_factory=dict)  # by alert id: what the store may not have yet
    reconciled_s: float = 0.0  # when it was last checked against the store, on the server's clock
    has_alerted: bool = False  # if not, there can be no verdict to look up

    def phase(self, name: str | None) -> PhaseState:
        """Return a phase's state, made on first use."""
        key = phase_key(name)
        if key not in self.phases:
            self.phases[key] = PhaseState()
        return self.phases[key]

    def open_tracks(self) -> list[Track]:
        return [track for phases in (self.phases, self.old_phases) for each in phases.values() for track in each.tracks]


def phase_key(name: str | None) -> str:
    """Name the phase that a window is of. One that names none is of L1."""
    return name or "L1"
