"""Meters that send signatures in place of samples."""

import re
import struct
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from meterlens_ebike.ml.features.messages import decode_message, encode_message, whole_cycles
from meterlens_ebike.ml.features.windows import Window, summarize_cycles, summarize_window
from meterlens_ebike.ml.simulator.scenes import charging
from meterlens_ebike.routes.bodies import SIGNATURES, parse_message
from meterlens_ebike.service.received import InvalidWindow
from meterlens_shared.errors import InvalidInput, TooLarge
from tests.services.ebike.scenes import EPOCH_S, PREFIX, add_meters, charger, home, listed, post_all
from tests.support.in_process import assert_problem

HEADERS = {"Content-Type": SIGNATURES}
CHARGE = list(home(charging(charger(), 2.3, 1000)).windows(1260, every_s=60))
MESSAGES = [encode_message(window) for window in whole_cycles(map(summarize_window, CHARGE))]


def batch(*items):
    return b"".join(bytes([len(meter_id)]) + meter_id + message for meter_id, message in items)


def changed(message, offset, layout, value):
    return message[:offset] + struct.pack(layout, value) + message[offset + struct.calcsize(layout) :]


def test_signatures_give_the_same_alert_as_samples_in_under_a_twentieth_of_the_bytes(monitor, platform):
    add_meters(platform, "n")
    post_all(monitor, CHARGE)
    for message in MESSAGES:
        monitor.post(f"{PREFIX}/meters/n/windows", content=message, headers=HEADERS).raise_for_status()
    (sampled,), (reduced,) = listed(monitor), listed(monitor, "n")
    assert reduced["state"] == sampled["state"] == "ended"
    for name in ("duration_s", "power_step_w", "energy_kwh", "score"):
        assert reduced[name] == pytest.approx(sampled[name], rel=0.02)
    assert 20 * sum(map(len, MESSAGES)) < 4 * sum(len(window.volts) for window in CHARGE)


def test_an_inrush_in_the_cycle_between_two_windows_is_kept():
    scene = replace(home(charging(charger(), 1.985)), frequency_error=0.0)
    cycles = [window.cycles for window in whole_cycles(map(summarize_window, scene.burst(0.01, 4)))]
    whole = summarize_window(scene.window(0.01, 4)).cycles
    assert max(np.abs(each).max() for each in cycles) == pytest.approx(np.abs(whole).max(), rel=0.02)


@given(st.integers(0, 1000))
def test_rounding_is_a_share_of_each_step_and_never_adds_up(seed):
    rng = np.random.default_rng(seed)
    cycles = (rng.normal(0, 1, (50, 16)) * 10.0 ** rng.integers(-1, 5, (50, 1))).cumsum(axis=0)
    phase, window = decode_message(encode_message(summarize_cycles(1e9, 1, 50, 230, cycles), "L3"))
    steps = np.abs(cycles[1:] - window.cycles[:-1]).max(axis=1)
    assert phase == "L3"
    assert (np.abs(window.cycles - cycles)[1:].max(axis=1) <= np.maximum(steps / 127, 0.125) + 0.02).all()


@pytest.mark.parametrize(
    ("message", "error", "naming"),
    [
        (b"", InvalidInput, "starts with"),
        (changed(MESSAGES[0], 0, "B", 2), InvalidInput, "starts with"),
        (MESSAGES[2][:-1], InvalidInput, "cut short"),
        (MESSAGES[0] * 2, InvalidInput, "one message"),
        (changed(MESSAGES[0], 1, "B", 4), InvalidInput, "phase"),
        (changed(MESSAGES[0], 4, "<q", 2**62), InvalidInput, "milliseconds"),
        (changed(MESSAGES[0], 12, "<f", 60), TooLarge, "at most 10 s"),
        (changed(MESSAGES[0], 12, "<f", np.nan), InvalidInput, "at least"),
        (changed(MESSAGES[2], 12, "<f", 2), InvalidInput, "not 50 Hz"),
        (changed(MESSAGES[0], 16, "<f", 0), InvalidInput, "no mains voltage"),
        (changed(MESSAGES[0], 30, "<f", np.nan), InvalidInput, "not finite"),
        (changed(MESSAGES[2], 86, "B", 200), InvalidInput, "shift"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_message_is_refused_with_its_cause(message, error, naming):
    with pytest.raises(error, match=naming):
        decode_message(message)
    assert [type(item) for item in parse_message("m", message)] == [InvalidWindow]


def test_a_batch_of_signatures_refuses_bad_items_alone(monitor):
    bad = [(b"unknown", MESSAGES[0]), (b"\xff\x00", MESSAGES[0]), (b"m", changed(MESSAGES[0], 16, "<f", 0))]
    body = batch(*bad, *((b"m", message) for message in MESSAGES[:8]))
    items = monitor.post(f"{PREFIX}/windows", content=body, headers=HEADERS).json()["items"]
    assert [item["error"] and item["error"]["status"] for item in items] == [404, 422, 422] + [None] * 8
    assert [alert["state"] for alert in items[-1]["alerts"]] == ["suspected"]
    assert_problem(monitor.post(f"{PREFIX}/windows", content=body[:-1], headers=HEADERS), 422, "invalid_input", "11")
    too_many = batch((b"m", MESSAGES[0])) * 1001
    assert_problem(monitor.post(f"{PREFIX}/windows", content=too_many, headers=HEADERS), 413, "too_large", "1000")


GUIDE = (Path(__file__).parents[3] / "docs/guides/meter-vendor.md").read_text()
CURRENTS = {
    "√2 sin θ": lambda angle: 2**0.5 * np.sin(angle),
    "0.5 + sin(θ − π/3)": lambda angle: 0.5 + np.sin(angle - np.pi / 3),
    "sin θ − 0.8 sin 3θ": lambda angle: np.sin(angle) - 0.8 * np.sin(3 * angle),
}


def guide_signature(current):
    return np.array(re.search(rf"^\| `{re.escape(current)}` \| (.*) \|$", GUIDE, re.MULTILINE)[1].split(), float)


@pytest.mark.parametrize("current", CURRENTS)
def test_the_guides_vectors_follow_from_its_formula_and_from_samples(current):
    bins = CURRENTS[current]((np.arange(32_000) + 0.5) * 2 * np.pi / 32_000).reshape(32, -1).mean(axis=1)
    assert guide_signature(current) == pytest.approx(230 * (bins[:16] - bins[16:]) / 2, abs=0.051)
    angles = 0.3 + 2 * np.pi * 50.1 * np.arange(1280) / 6400
    window = Window(0, 6400, 50, 230 * 2**0.5 * np.sin(angles), CURRENTS[current](angles))
    assert summarize_window(window).signature == pytest.approx(guide_signature(current), abs=1)


def test_the_guides_bytes_are_what_the_encoder_gives():
    flat = summarize_cycles(EPOCH_S, 0.2, 50, 230, guide_signature("√2 sin θ")[None])
    assert encode_message(flat, "L1").hex() in GUIDE
    stepped = summarize_cycles(0, 0.04, 50, 230, np.array([[0] * 16, [100, -3.3] + [0] * 14]))
    assert f"`{encode_message(stepped)[86:].hex()}`" in GUIDE
