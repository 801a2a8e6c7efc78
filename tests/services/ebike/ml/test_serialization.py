"""Release 0.1 wrote these literals, from a state with a different number in each field. They never change."""

import json
import struct
from dataclasses import fields

import pytest

from meterlens_ebike.ml.detector.levels import Belief
from meterlens_ebike.ml.detector.plug_ins import Start
from meterlens_ebike.ml.detector.serialization import (
    BELIEF_FIELDS,
    PHASE_FIELDS,
    START_FIELDS,
    TRACK_FIELDS,
    WINDOW_FIELDS,
    UnreadableState,
    decode_state,
    encode_state,
    track_from_json,
    track_to_json,
)
from meterlens_ebike.ml.detector.state import PhaseState
from meterlens_ebike.ml.detector.tracking import Track
from meterlens_ebike.ml.features.windows import WindowSummary

TRACK = (
    b'"stage":"confirmed","onset_s":1.0,"earliest_s":2.0,"plug_in_seen":true,"template":[3.0,4.0],"volts":5.0,'
    b'"last_s":6.0,"last":[7.0,8.0],"features":{"thd":9.0},"belief":{"chances":[10.0,11.0],"earlier":[[12.0,13.0]],'
    b'"others":[[14.0,15.0]],"noise":16.0,"own_changes":17},"score":18.0,"start_chance":19.0,'
    b'"influences":{"thd":20.0},"level":21.0,"off_since_s":22.0,"faint_since_s":23.0,"low_since_s":24.0,'
    b'"energy_wh":25.0,"curve":[[26.0,27.0]],"confirmed_s":28.0,"closed_s":29.0,"assessed_s":30.0,"phase":"L2",'
    b'"reported_stage":"suspected","reported_s":31.0'
)
ALERTS_DETECTOR = json.loads(b'{"format":2,%b}' % TRACK)
REDIS_STATE = (
    b'\x02\x00\x00\x04\xd9[70.0,true,{"alert_1":{%b}},{"L2":[[[[40.0,41.0,42.0,43.0,44.0,45.0],[46.0,47.0],1]],1,'
    b"[[{%b}],60.0,61.0,62,[63.0,64.0],[[65.0,66.0]],67.0,68.0]]}]" % (TRACK, TRACK)
) + struct.pack("<d65f", 51, 52, *[53] * 16, *[48] * 16, *[49] * 16, *[50] * 16)


def assert_is_the_stored_track(track):
    assert (track.stage, track.onset_s, track.earliest_s, track.plug_in_seen) == ("confirmed", 1, 2, True)
    assert (track.template.tolist(), track.volts, track.last_s, track.last_signature.tolist()) == ([3, 4], 5, 6, [7, 8])
    assert (track.features, track.score, track.start_probability) == ({"thd": 9}, 18, 19)
    assert (track.influences, track.level, track.energy_wh, track.curve) == ({"thd": 20}, 21, 25, [[26, 27]])
    assert (track.off_since_s, track.faint_since_s, track.low_since_s) == (22, 23, 24)
    assert (track.confirmed_s, track.closed_s, track.reviewed_s) == (28, 29, 30)
    assert (track.phase, track.reported_stage, track.reported_s) == ("L2", "suspected", 31)
    belief = track.belief
    assert (belief.probabilities.tolist(), belief.baseline.tolist()) == ([10, 11], [[12, 13]])
    assert (belief.nuisance.tolist(), belief.noise, belief.own_changes) == ([[14, 15]], 16, 17)


def test_a_track_of_release_0_1_is_read_and_keeps_its_names():
    track = track_from_json(ALERTS_DETECTOR)
    assert_is_the_stored_track(track)
    assert track_to_json(track).items() >= (ALERTS_DETECTOR | {"format": 3}).items()
    assert_is_the_stored_track(track_from_json(track_to_json(track)))


def test_a_state_of_release_0_1_is_read_and_written_back():
    state = decode_state(*encode_state(decode_state(REDIS_STATE)))
    assert (state.reconciled_s, state.has_alerted) == (0, True)  # so that its open tracks are read from their alerts
    assert_is_the_stored_track(state.outbox["alert_1"])

    phase = state.phases["L2"]
    assert (phase.tracks, phase.followed_s) == ([], 60)
    assert (phase.newest_s, phase.inflow_s, phase.day, phase.lowest_w) == (60, 61, 62, [63, 64])
    history = phase.history
    assert (history.times_s.tolist(), history.volts.tolist(), history.signatures.tolist()) == ([51], [52], [[53] * 16])

    (window,) = phase.recent
    assert (window.start_s, window.duration_s, window.mains_hz, window.volts) == (40, 41, 42, 43)
    assert (window.low_w, window.high_w, window.cycles.tolist()) == (44, 45, [[50] * 16])
    assert (window.edges.head_share, window.edges.tail_share) == (46, 47)
    assert window.edges.cycles.tolist() == [[48] * 16, [49] * 16]


def test_every_attribute_is_stored():
    assert set(TRACK_FIELDS.values()) == {field.name for field in fields(Track)}
    assert set(BELIEF_FIELDS.values()) == {field.name for field in fields(Belief)}
    assert {*PHASE_FIELDS, "recent", "history", "tracks", "past", "rises", "starts", "checkpoints"} == {
        field.name for field in fields(PhaseState)
    }
    assert set(START_FIELDS) == {field.name for field in fields(Start)}
    assert {*WINDOW_FIELDS, "cycles", "edges"} == set(WindowSummary._fields)


@pytest.mark.parametrize(
    ("stored", "naming"),
    [(ALERTS_DETECTOR | {"format": 4}, "format 4"), ({}, "format None"), ({"format": 2}, "damaged")],
)
def test_a_track_that_cannot_be_read_is_refused(stored, naming):
    with pytest.raises(UnreadableState, match=naming):
        track_from_json(stored)


def test_a_state_in_another_format_or_cut_short_anywhere_is_refused():
    with pytest.raises(UnreadableState, match="format 4"):
        decode_state(b"\x04" + REDIS_STATE[1:])
    for length in range(len(REDIS_STATE)):
        with pytest.raises(UnreadableState):
            decode_state(REDIS_STATE[:length])
