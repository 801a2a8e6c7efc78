"""The two stages: a plug-in makes a load `suspected`, and how it goes on drawing makes it `confirmed`.

Windows are first reduced to the history's rows and to starts, which do not depend on their order. Tracks are then made
by going through both in order of time. When windows arrive for a time that has been gone through, the tracks are put
back to the checkpoint before it, and it is gone through again.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from meterlens_ebike.ml.detector.confirmation import is_review_due, review
from meterlens_ebike.ml.detector.history import MAX_GAP_S
from meterlens_ebike.ml.detector.operator_labels import find_matching_label
from meterlens_ebike.ml.detector.past_loads import PastLoads
from meterlens_ebike.ml.detector.plug_ins import (
    CUT_CYCLE_S,
    RISE,
    SAME_PLUG_IN_S,
    LoadKnowledge,
    MeterKnowledge,
    Start,
    find_starts,
    settle_template,
    start_track,
)
from meterlens_ebike.ml.detector.running_chargers import find_running_charger
from meterlens_ebike.ml.detector.second_stage import SecondStage
from meterlens_ebike.ml.detector.state import Checkpoint, PhaseState
from meterlens_ebike.ml.detector.tapers import find_tapering
from meterlens_ebike.ml.detector.tracking import Track, follow
from meterlens_ebike.ml.features.windows import MAX_WINDOW_S, WindowSummary
from meterlens_ebike.ml.model import Model

_MAX_TRACKS = 8
_SEARCH_EVERY_S = 600.0
_TAPER_CHECK_EVERY_S = 240.0
_GAP_WAIT_S = 115.0  # of windows after a gap, before tracks cross it: its own windows often come next
_MIN_CHECKPOINT_SPACING_S = 30 * 60.0
_MAX_ROWS_PER_LATE_ROW = 128  # a long backlog is gone through again once for several of its windows
_SAME_LOAD_DISTANCE = 2.5  # for a load that was found running, and then measured from another step


def observe(
    state: PhaseState, windows: Sequence[WindowSummary], model: Model, load_knowledge: LoadKnowledge | None = None
) -> list[Track]:
    """Take in windows, whenever they were sampled, and return the open tracks and those that have closed.

    `load_knowledge` is called only when a load has to be judged. Leave it out for a meter without verdicts.
    """
    load_knowledge = load_knowledge or (lambda: MeterKnowledge((), model.classifier))
    newest_s = state.newest_s
    late_starts_s = []
    for run in _runs(sorted(windows, key=lambda window: window.start_s)):
        late_starts_s += _add_run(state, run, load_knowledge)

    walk = _Walk(state, model.second_stage)
    late_s = state.late_rows_s + late_starts_s
    if late_s and (late_starts_s or state.newest_s > newest_s or _is_rewind_cheap(state)):
        walk.rewind(min(late_s))
    tracks = walk.finish()
    state.drop_settled()
    for track in tracks:
        if track.is_silenced is not False:  # a verdict may be taken back, but a later one clears the alert itself
            label = find_matching_label(load_knowledge().labels, track.template, track.features)
            track.is_silenced = label is not None and not label.is_charger
    return [track for track in tracks if not track.is_silenced]


def _runs(windows: Sequence[WindowSummary]) -> Iterator[list[WindowSummary]]:
    """Group sorted windows by burst, so that a burst that arrives whole is searched once."""
    run: list[WindowSummary] = []
    for window in windows:
        if run and window.start_s - run[0].start_s > MAX_WINDOW_S:
            yield run
            run = []
        run.append(window)
    if run:
        yield run


def _add_run(state: PhaseState, run: Sequence[WindowSummary], load_knowledge: LoadKnowledge) -> list[float]:
    """Add windows and the starts that they complete, and return the times of the starts that came late."""
    added = []
    for window in run:
        if not state.has_window(window):
            state.add_window(window)
            added.append(window)
    if not added:
        return []
    found = list(find_starts(state.recent, added[0].start_s, added[-1].end_s, state.polarity, load_knowledge))
    state.drop_old_windows()
    if not found:
        return []
    rises = [(start.onset_s, start.features["power_w"], start.probability) for start in found]
    state.rises = np.concatenate((state.rises, np.array(rises, RISE)))
    onsets_s = [track.onset_s for track in state.tracks]
    onsets_s += [start.onset_s for start in (*state.starts, *found) if start.is_suspected]
    kept = [start for start in found if any(map(start.continues, onsets_s))]
    outdated = [old for old in state.starts if old.at_s > added[0].start_s - CUT_CYCLE_S and _is_remeasured(old, kept)]
    starts = [old for old in state.starts if not any(old is each for each in outdated)] + kept
    state.starts = sorted(starts, key=lambda start: start.at_s)
    return [start.at_s for start in (*kept, *outdated) if start.at_s <= state.followed_s]


def _is_remeasured(old: Start, found: Sequence[Start]) -> bool:
    """Tell whether a late window has given a measurement of the same rise that misses no more of it."""
    return any(
        abs(new.onset_s - old.onset_s) < SAME_PLUG_IN_S and new.features["unseen_s"] <= old.features["unseen_s"]
        for new in found
    )


def _is_rewind_cheap(state: PhaseState) -> bool:
    rows = len(state.history.between(min(state.late_rows_s), state.followed_s))
    return rows <= _MAX_ROWS_PER_LATE_ROW * len(state.late_rows_s)


@dataclass
class _Walk:
    """One pass through a phase's rows and starts, from where it had got to."""

    state: PhaseState
    second_stage: SecondStage
    closed: list[Track] = field(default_factory=list)
    # After a rewind: the tracks that were open, and the loads whose alerts the new tracks take over.
    undone: list[Track] | None = None
    unclaimed: PastLoads | None = None

    def rewind(self, late_s: float) -> None:
        """Go back to before `late_s`. Tracks that no checkpoint puts back keep their place, and new ones catch up."""
        state = self.state
        state.late_rows_s = []
        if state.checkpoints:
            place = max(sum(each.at_s < late_s for each in state.checkpoints) - 1, 0)
            checkpoint = state.checkpoints[place]
            del state.checkpoints[place:]
            is_later = state.past.uses["opened_s"] > checkpoint.at_s
            self.unclaimed = state.past.select(is_later)
            self.undone = state.tracks
            state.past = state.past.select(~is_later)
            state.tracks = []
            keys_s = {track.key_s for track in checkpoint.tracks}
            restored = [track for track in self.undone if track.is_restored and track.key_s not in keys_s]
            for track in checkpoint.tracks + restored:  # no start is held that could make a restored track again
                state.add_track(track)
            state.followed_s = checkpoint.at_s
        if late_s <= state.followed_s:
            earlier_s = state.history.times_s[state.history.times_s < late_s]
            state.followed_s = float(earlier_s[-1]) if len(earlier_s) else late_s - 1

    def finish(self) -> list[Track]:
        """Go on as far as the windows allow, and return the tracks that closed on the way and the open ones."""
        state = self.state
        starts = [start for start in state.starts if start.at_s > state.followed_s]
        for row in state.history.rows[state.history.times_s.searchsorted(state.followed_s, "right") :]:
            at_s = float(row[0])
            if at_s - state.followed_s > MAX_GAP_S:
                if state.newest_s - at_s < _GAP_WAIT_S:
                    break
                self._save_checkpoint(at_s)
            while starts and starts[0].at_s <= at_s:
                self._take_start(starts.pop(0))
            self._take_row(at_s, row[2:])
        for start in starts:  # a plug-in waits for no row
            self._take_start(start)
        tracks = self.closed + state.tracks
        return tracks if self.undone is None else self._revise(tracks, self.undone)

    def _save_checkpoint(self, gap_end_s: float) -> None:
        state = self.state
        if state.checkpoints and state.followed_s - state.checkpoints[-1].at_s < _MIN_CHECKPOINT_SPACING_S:
            state.checkpoints[-1].gap_end_s = gap_end_s
        else:
            tracks = [track.copy() for track in state.tracks if track.opened_s <= state.followed_s]
            state.checkpoints.append(Checkpoint(state.followed_s, gap_end_s, tracks))

    def _take_start(self, start: Start) -> None:
        """Open a track for a suspected start that has none. Taking a start twice changes nothing."""
        state = self.state
        if known := next((track for track in state.tracks if start.continues(track.onset_s)), None):
            settle_template(known, start)
        elif start.is_suspected and len(state.tracks) < _MAX_TRACKS:
            was_alerted = state.past.started_between(start.onset_s - SAME_PLUG_IN_S, start.onset_s + SAME_PLUG_IN_S)
            earlier = (track for track in state.tracks if track.onset_s < start.onset_s)
            if not was_alerted.any() and not any(map(start.is_return_of, earlier)):
                self._open(start_track(start, state.history))

    def _take_row(self, at_s: float, signature: np.ndarray) -> None:
        state = self.state
        if state.tracks:
            follow(state.tracks, at_s, signature, min(state.lowest_w))
            for track in state.tracks:
                if is_review_due(track):
                    review(track, state.history, state.past, self.second_stage)
                if not track.is_open:
                    state.past = state.past.with_track(track)
                    self.closed.append(track)
            state.tracks = [track for track in state.tracks if track.is_open]
            if at_s // _TAPER_CHECK_EVERY_S > state.followed_s // _TAPER_CHECK_EVERY_S:
                for track in find_tapering(state.tracks, state.history, at_s):
                    track.has_tapered = True
                    track.confirm(at_s)
        is_search_due = at_s // _SEARCH_EVERY_S > state.followed_s // _SEARCH_EVERY_S
        state.followed_s = at_s
        if is_search_due and len(state.tracks) < _MAX_TRACKS:
            found = find_running_charger(state, at_s, self.second_stage)
            if found:
                self._open(found)

    def _open(self, track: Track) -> None:
        if self.unclaimed is not None and len(self.unclaimed.uses):
            self.unclaimed = _claim_alert(track, self.unclaimed)
        track.curve = track.curve or [(track.last_s, round(track.power_w, 1))]
        self.state.add_track(track)

    def _revise(self, tracks: list[Track], undone: list[Track]) -> list[Track]:
        """Mark the tracks as replacing what was said of them, and close the alerts that no track has taken over."""
        by_key = {track.key_s: track for track in tracks}
        for old in undone:
            if new := by_key.get(old.key_s):
                new.alert_id = old.alert_id
                new.is_silenced = old.is_silenced
            else:
                old.close(old.last_s)
                tracks.append(old)
        for track in tracks:
            track.is_revised = True
        return tracks


def _claim_alert(track: Track, unclaimed: PastLoads) -> PastLoads:
    """Give a track the alert that its load had before the rewind, if any, and return the alerts that are left."""
    uses = unclaimed.uses
    is_same = unclaimed.started_between(track.earliest_s - SAME_PLUG_IN_S, track.onset_s + SAME_PLUG_IN_S)
    if not is_same.any():
        is_alike = unclaimed.distances(track.template, np.nan).largest < _SAME_LOAD_DISTANCE
        is_same = is_alike & np.isnan(uses["delay_s"]) & (uses["closed_s"] > track.onset_s)
    if not is_same.any():
        return unclaimed
    track.key_s = float(uses["key_s"][np.where(is_same, np.abs(uses["onset_s"] - track.onset_s), np.inf).argmin()])
    return unclaimed.select(uses["key_s"] != track.key_s)
