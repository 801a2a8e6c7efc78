"""The stored forms of the detector's state: bytes for Redis, and a track as JSON for `alerts.detector`.

The names and orders here are those of stored data. When an attribute is renamed, only the right-hand side changes.
"""

from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import numpy as np
import orjson
from numpy.typing import DTypeLike

from meterlens_ebike.ml.detector.history import COLUMNS, SignatureHistory, block_start
from meterlens_ebike.ml.detector.levels import Belief
from meterlens_ebike.ml.detector.past_loads import USE, PastLoads
from meterlens_ebike.ml.detector.plug_ins import RISE, Start
from meterlens_ebike.ml.detector.state import Checkpoint, MeterState, PhaseState, phase_key
from meterlens_ebike.ml.detector.tracking import Track
from meterlens_ebike.ml.features.signatures import BINS
from meterlens_ebike.ml.features.windows import Edges, WindowSummary

FORMAT = 3
_RELEASE_0_1_FORMAT = 2
_HEADER_START = 5  # after the format byte and the header's length
_EDGE_CYCLES = 2

# Stored name: attribute.
TRACK_FIELDS = {
    "stage": "stage",
    "onset_s": "onset_s",
    "earliest_s": "earliest_s",
    "plug_in_seen": "plug_in_seen",
    "template": "template",
    "volts": "volts",
    "last_s": "last_s",
    "last": "last_signature",
    "features": "features",
    "belief": "belief",
    "score": "score",
    "start_chance": "start_probability",
    "influences": "influences",
    "level": "level",
    "off_since_s": "off_since_s",
    "faint_since_s": "faint_since_s",
    "low_since_s": "low_since_s",
    "energy_wh": "energy_wh",
    "curve": "curve",
    "confirmed_s": "confirmed_s",
    "closed_s": "closed_s",
    "assessed_s": "reviewed_s",
    "phase": "phase",
    "reported_stage": "reported_stage",
    "reported_s": "reported_s",
    "key_s": "key_s",
    "opened_s": "opened_s",
    "best_log_odds": "best_log_odds",
    "is_silenced": "is_silenced",
    "is_revised": "is_revised",
    "is_restored": "is_restored",
    "alert_id": "alert_id",
    "may_be_back": "may_be_back",
    "has_rested": "has_rested",
    "has_tapered": "has_tapered",
}
BELIEF_FIELDS = {
    "chances": "probabilities",
    "earlier": "baseline",
    "others": "nuisance",
    "noise": "noise",
    "own_changes": "own_changes",
}
# These attributes are stored as lists, in this order.
PHASE_FIELDS = (
    "newest_s",
    "inflow_s",
    "day",
    "lowest_w",
    "late_s",
    "followed_s",
    "late_rows_s",
    "offset_s",
    "heard_s",
    "lagging",
    "is_named",
)
START_FIELDS = ("onset_s", "at_s", "volts", "before", "after", "features", "score", "probability", "influences")
WINDOW_FIELDS = ("start_s", "duration_s", "mains_hz", "volts", "low_w", "high_w")

_phase_values = attrgetter(*PHASE_FIELDS)
_start_values = attrgetter(*START_FIELDS)
_window_values = attrgetter(*WINDOW_FIELDS)


class UnreadableState(Exception):
    """Stored state is in a format that this release does not know, or is damaged."""


def track_to_json(track: Track) -> dict[str, Any]:
    """Convert a track to the JSON that is stored with its alert."""
    return {"format": FORMAT, **orjson.loads(_dumps(_track_values(track)))}


def track_from_json(stored: dict[str, Any]) -> Track:
    """Read what `track_to_json` gave, or raise `UnreadableState`."""
    _check_format(stored.get("format"))
    try:
        return _read_track(stored if stored["format"] == FORMAT else _upgrade_track(stored))
    except (KeyError, TypeError, ValueError) as error:
        raise UnreadableState("it is damaged") from error


def encode_state(state: MeterState) -> tuple[bytes, bytes]:
    """Pack a meter's state in two parts, of which the second seldom changes.

    The first is a format byte, the length of a JSON header, the header, and each phase's arrays. The second is the
    rows of each phase's history before its latest block.
    """
    outbox = {alert_id: _track_values(track) for alert_id, track in state.outbox.items()}
    headers: list[dict[str, Any]] = [{}, {}]
    arrays = []
    earlier_arrays = []
    for own_headers, group in zip(headers, (state.phases, state.old_phases), strict=True):
        for name, phase in group.items():
            earlier = int(phase.history.times_s.searchsorted(block_start(phase.newest_s)))
            own_headers[name] = _phase_header(phase, earlier)
            cycles = (array for window in phase.recent for array in (window.edges.cycles, window.cycles))
            arrays += [*_row_arrays(phase.history.rows[earlier:]), *cycles, phase.past.uses, phase.rises]
            earlier_arrays += _row_arrays(phase.history.rows[:earlier])
    header = _dumps((state.reconciled_s, state.has_alerted, outbox, *headers))
    first = b"".join((FORMAT.to_bytes(), len(header).to_bytes(4), header, *map(np.ndarray.tobytes, arrays)))
    return first, b"".join(map(np.ndarray.tobytes, earlier_arrays))


def decode_state(first: bytes, second: bytes = b"") -> MeterState:
    """Read what `encode_state` gave, or raise `UnreadableState`."""
    _check_format(int.from_bytes(first[:1]))
    try:
        offset = _HEADER_START + int.from_bytes(first[1:_HEADER_START])
        header = orjson.loads(first[_HEADER_START:offset])
        header = header if first[0] == FORMAT else _upgrade_state(*header)
        reconciled_s, has_alerted, outbox, phases, old_phases = header
        state = MeterState(reconciled_s=reconciled_s, has_alerted=has_alerted)
        state.outbox = {alert_id: _read_track(track) for alert_id, track in outbox.items()}
        readers = _Reader(first, offset), _Reader(second, 0)
        for group, headers in ((state.phases, phases), (state.old_phases, old_phases)):
            for name, phase_header in headers.items():
                group[name] = _read_phase(phase_header, *readers)
    except (KeyError, TypeError, ValueError) as error:
        raise UnreadableState("it is damaged") from error
    return state


@dataclass
class _Reader:
    """Reads arrays that lie end to end."""

    data: bytes
    offset: int

    def array(self, dtype: DTypeLike, count: int) -> np.ndarray:
        array = np.frombuffer(self.data, dtype, count, self.offset)
        self.offset += array.nbytes
        return array

    def rows(self, count: int) -> np.ndarray:
        times_s = self.array(np.float64, count)
        return np.column_stack((times_s, self.array(np.float32, count * (COLUMNS - 1)).reshape(-1, COLUMNS - 1)))


def _row_arrays(rows: np.ndarray) -> list[np.ndarray]:
    return [rows[:, 0], rows[:, 1:].astype(np.float32)]


def _check_format(found: object) -> None:
    if found not in (FORMAT, _RELEASE_0_1_FORMAT):
        raise UnreadableState(f"it has format {found}, and this release reads formats up to {FORMAT}")


def _upgrade_track(stored: dict[str, Any]) -> dict[str, Any]:
    """Add what release 0.1 did not store of a track."""
    added = dict.fromkeys(("key_s", "opened_s"), stored["onset_s"]) | {"best_log_odds": None, "alert_id": None}
    added |= {"is_silenced": False, "is_revised": False, "is_restored": True}
    added |= dict.fromkeys(("may_be_back", "has_rested", "has_tapered"), False)
    return stored | added | ({} if stored["plug_in_seen"] else {"start_chance": None})


def _upgrade_state(reconciled_s: float, has_alerted: bool, outbox: dict[str, Any], phases: dict[str, Any]) -> Any:
    """Convert release 0.1's header. Its open tracks are left to be read from their alerts, which have their ids."""
    upgraded: dict[str, Any] = {}
    for name, (windows, row_count, (_, newest_s, inflow_s, day, lowest_w, *_)) in phases.items():
        heard_s = max(reconciled_s, newest_s)
        values: list[Any] = [newest_s, inflow_s, day, lowest_w, 0.0, newest_s, [], 0.0, heard_s, None, bool(name)]
        upgraded[phase_key(name)] = windows, (0, row_count), 0, 0, [], [], [], values
    outbox = {alert_id: _upgrade_track(track) | {"alert_id": alert_id} for alert_id, track in outbox.items()}
    return 0.0, has_alerted, outbox, upgraded, {}


def _dumps(value: object) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)


def _track_values(track: Track) -> dict[str, Any]:
    values = {name: getattr(track, attribute) for name, attribute in TRACK_FIELDS.items()}
    values["belief"] = {name: getattr(track.belief, attribute) for name, attribute in BELIEF_FIELDS.items()}
    return values


def _read_track(stored: dict[str, Any]) -> Track:
    belief = stored["belief"] | {name: np.array(stored["belief"][name]) for name in ("chances", "earlier", "others")}
    values: dict[str, Any] = stored | {name: np.array(stored[name]) for name in ("template", "last")}
    values["belief"] = Belief(**{attribute: belief[name] for name, attribute in BELIEF_FIELDS.items()})
    values["start_chance"] = np.nan if stored["start_chance"] is None else stored["start_chance"]
    return Track(**{attribute: values[name] for name, attribute in TRACK_FIELDS.items()})


def _phase_header(phase: PhaseState, earlier_rows: int) -> tuple[Any, ...]:
    windows = [
        (
            _window_values(window),
            (window.edges.head_share, window.edges.tail_share),
            len(window.cycles),
        )
        for window in phase.recent
    ]
    return (
        windows,
        (earlier_rows, len(phase.history) - earlier_rows),
        len(phase.past.uses),
        len(phase.rises),
        [_track_values(track) for track in phase.tracks],
        [_start_values(start) for start in phase.starts],
        [(each.at_s, each.gap_end_s, [_track_values(track) for track in each.tracks]) for each in phase.checkpoints],
        _phase_values(phase),
    )


def _read_phase(header: list[Any], first: _Reader, second: _Reader) -> PhaseState:
    windows, (earlier_rows, latest_rows), use_count, rise_count, tracks, starts, checkpoints, values = header
    rows = np.concatenate((second.rows(earlier_rows), first.rows(latest_rows)))
    cycles = first.array(np.float32, BINS * sum(_EDGE_CYCLES + count for _, _, count in windows)).reshape(-1, BINS)
    return PhaseState(
        recent=_read_windows(windows, cycles),
        history=SignatureHistory(rows),
        past=PastLoads(first.array(USE, use_count)),
        rises=first.array(RISE, rise_count),
        tracks=[_read_track(track) for track in tracks],
        starts=[_read_start(start) for start in starts],
        checkpoints=[Checkpoint(at_s, end_s, list(map(_read_track, own))) for at_s, end_s, own in checkpoints],
        **dict(zip(PHASE_FIELDS, values, strict=True)),
    )


def _read_start(stored: list[Any]) -> Start:
    values = dict(zip(START_FIELDS, stored, strict=True))
    values |= {name: np.array(values[name]) for name in ("before", "after")}
    return Start(**values)


def _read_windows(headers: list[Any], cycles: np.ndarray) -> list[WindowSummary]:
    windows = []
    start = 0
    for values, (head_share, tail_share), count in headers:
        middle = start + _EDGE_CYCLES
        edges = Edges(head_share=head_share, tail_share=tail_share, cycles=cycles[start:middle])
        start = middle + count
        fields = dict(zip(WINDOW_FIELDS, values, strict=True))
        windows.append(WindowSummary(**fields, cycles=cycles[middle:start], edges=edges))
    return windows
