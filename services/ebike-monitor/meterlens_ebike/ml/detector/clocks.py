"""Places a meter's windows in time, whatever its clock does.

A window from before all that a phase remembers is either an old backlog or from a clock that has gone back. It is
examined at once, apart from the live windows. If old windows go on arriving at the pace of real time and no others do,
it is the clock: from then on they are dated by the server's, and the open tracks carry on.
"""

from collections.abc import Sequence
from datetime import UTC, datetime

import numpy as np

from meterlens_ebike.ml.detector.history import SignatureHistory
from meterlens_ebike.ml.detector.state import MeterState, PhaseState, phase_key
from meterlens_ebike.ml.features.windows import WindowSummary
from meterlens_shared.series.arrays import DAY_S

MAX_AHEAD_S = 3600.0
_EARLIEST_DATE_S = datetime(2015, 1, 1, tzinfo=UTC).timestamp()  # an unset clock starts in 1970 or 2000
_MAX_BACKLOG_S = 7 * DAY_S
_MIN_LAGGING_S = 115.0  # on the server's clock
_LAG_TOLERANCE_S = 45.0
_MIN_OFFSET_S = 60.0  # less is the link's delay
_OLD_PHASE_IDLE_S = 30 * 60.0
_RENAMED_AFTER_S = 115.0  # of windows under a new name, and none under the old
_MAX_STRAY_ROWS = 2  # under the new name, from before the old one stopped

Placed = list[tuple[PhaseState, list[WindowSummary]]]


def place_windows(meter: MeterState, phase: str | None, windows: Sequence[WindowSummary], now_s: float) -> Placed:
    """Sort one phase's windows by the state that is to observe them, and date them on that state's clock."""
    key = phase_key(phase)
    latest_s = max(window.end_s for window in windows)
    meter.phase(key).is_named = phase is not None
    _follow_renaming(meter, key, windows)
    live = meter.phases[key]
    if live.offset_s and (latest_s > live.newest_s or latest_s + live.offset_s > now_s + MAX_AHEAD_S):
        live.offset_s = 0.0  # the clock has been put right
    if _has_gone_back(live, latest_s + live.offset_s, now_s):
        _drop_mixed_rows(live, latest_s + live.offset_s, now_s)
        live = meter.phases[key] = _on_server_clock(live, meter.old_phases.pop(key, None), now_s - latest_s)
    elif key in meter.old_phases and now_s - meter.old_phases[key].heard_s > _OLD_PHASE_IDLE_S:
        _absorb(live, meter.old_phases.pop(key), 0.0)

    reach_s = _reach_s(live) - live.offset_s
    placed = [(live, [window for window in windows if window.start_s >= reach_s])]
    if old := [window for window in windows if window.start_s < reach_s]:
        placed.append((_old_phase(meter, key, old, now_s), old))
    placed = [(state, _dated(own, state.offset_s)) for state, own in placed if own]
    for state, own in placed:
        if state is not live or max(window.end_s for window in own) > state.newest_s:
            state.heard_s = now_s
    return placed


def _follow_renaming(meter: MeterState, key: str, windows: Sequence[WindowSummary]) -> None:
    """Carry a phase's state on under a new name, if its meter has begun to name it or has ceased to.

    That is so when one phase's windows stop as another's begin. A meter with several phases sends them side by side.
    """
    new = meter.phases[key]
    for old_key, old in meter.phases.items():
        if old.is_named != new.is_named and _has_taken_over(new, windows, old.newest_s - old.offset_s + new.offset_s):
            later = new.history.shifted(old.offset_s - new.offset_s).between(old.newest_s + 1, float("inf"))
            old.history = SignatureHistory.concatenate(old.history, later)
            old.newest_s = max([old.newest_s, *later.times_s.tolist()])
            old.recent = new.recent
            old.is_named = new.is_named
            _absorb(old, new, old.offset_s - new.offset_s)
            meter.phases[key] = meter.phases.pop(old_key)
            return


def _has_taken_over(new: PhaseState, windows: Sequence[WindowSummary], since_s: float) -> bool:
    """Tell whether a phase has been sent for a while since this time, and at most for a moment before."""
    times_s = np.append(new.history.times_s, [window.end_s + new.offset_s for window in windows])
    before, after = times_s[times_s <= since_s], times_s[times_s > since_s]
    return len(before) <= _MAX_STRAY_ROWS and len(after) > 0 and bool(np.ptp(after) >= _RENAMED_AFTER_S)


def _dated(windows: list[WindowSummary], offset_s: float) -> list[WindowSummary]:
    return [window._replace(start_s=window.start_s + offset_s) for window in windows] if offset_s else windows


def _reach_s(state: PhaseState) -> float:
    """Find the earliest time for which a state can still take a window."""
    if not len(state.history):
        return _EARLIEST_DATE_S
    first_s = float(state.history.times_s[0])
    is_new = min([state.followed_s, *(each.at_s for each in state.checkpoints[:1])]) < first_s
    return first_s - _MAX_BACKLOG_S * is_new


def _has_gone_back(live: PhaseState, latest_s: float, now_s: float) -> bool:
    """Note how old the latest window is, and tell whether all have been just that old for a while."""
    if latest_s >= max(live.followed_s, _reach_s(live)):
        live.lagging = None
        return False
    lag_s = now_s - latest_s
    if live.lagging is None or abs(lag_s - live.lagging[1]) > _LAG_TOLERANCE_S:
        live.lagging = (now_s, lag_s)
    return now_s - live.lagging[0] >= _MIN_LAGGING_S


def _drop_mixed_rows(live: PhaseState, latest_s: float, now_s: float) -> None:
    """Drop the rows of the minutes that have been lived twice, since they may be of either time."""
    since_s, lag_s = live.lagging or (now_s, 0)
    times_s = live.history.times_s
    live.history = SignatureHistory(live.history.rows[(times_s <= since_s - lag_s) | (times_s >= latest_s)])


def _old_phase(meter: MeterState, key: str, windows: Sequence[WindowSummary], now_s: float) -> PhaseState:
    """Return the state for these old windows. Dates that no backlog could have are replaced by the server's."""
    live = meter.phases[key]
    old = meter.old_phases.get(key)
    first_s = min(window.start_s for window in windows)
    if old and _reach_s(old) <= first_s + old.offset_s < old.newest_s + DAY_S:
        return old
    if old:
        _absorb(live, old, 0.0)
    is_unset = first_s < max(live.newest_s - _MAX_BACKLOG_S, _EARLIEST_DATE_S)
    offset_s = now_s - max(window.end_s for window in windows) if is_unset else 0.0
    meter.old_phases[key] = PhaseState(past=live.past, inflow_s=live.inflow_s, offset_s=offset_s)
    return meter.old_phases[key]


def _on_server_clock(live: PhaseState, old: PhaseState | None, lag_s: float) -> PhaseState:
    """Join what was seen before and after a clock went back, on the server's clock."""
    joined = PhaseState(inflow_s=live.inflow_s, offset_s=lag_s if abs(lag_s) > _MIN_OFFSET_S else 0.0)
    parts = [(live, live.heard_s - live.newest_s), *([(old, joined.offset_s - old.offset_s)] if old else [])]
    for part, seconds in parts:
        _absorb(joined, part, seconds)
        history = part.history.shifted(seconds).between(joined.newest_s + 1, float("inf"))
        joined.history = SignatureHistory.concatenate(joined.history, history)
        joined.newest_s = joined.followed_s = max([joined.newest_s, *history.times_s[-1:].tolist()])
    return joined


def _absorb(state: PhaseState, other: PhaseState, seconds: float) -> None:
    """Take over another state's open tracks and its past loads, moved in time by `seconds`."""
    state.past = state.past.joined(other.past, seconds)
    for track in other.tracks:
        track.shift(seconds)
        track.is_restored = True
        state.add_track(track)
