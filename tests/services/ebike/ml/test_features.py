from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from meterlens_ebike.ml.default import events as default
from meterlens_ebike.ml.features.cusum import find_changes
from meterlens_ebike.ml.features.events import join_windows
from meterlens_ebike.ml.features.rise_features import describe_event, steady_features
from meterlens_ebike.ml.features.signatures import watts
from meterlens_ebike.ml.features.windows import Window, summarize_window, summarize_windows
from meterlens_ebike.ml.paper import events as paper
from meterlens_ebike.ml.send_rule import select_windows
from meterlens_ebike.ml.simulator import appliances
from meterlens_ebike.ml.simulator.circuits import Rectifier, Supply
from meterlens_ebike.ml.simulator.loads import Load
from meterlens_ebike.ml.simulator.scenes import Use
from meterlens_shared.errors import InvalidInput
from tests.services.ebike.scenes import EPOCH_S, SUPPLY, charger, heater, home, stages


def sines(rate_hz, mains_hz, error, phase, seconds=0.2):
    """230 V, and 2 A at a power factor of 0.8 with a third harmonic of 0.5 A and an offset."""
    angle = 2 * np.pi * mains_hz * (1 + error) * np.arange(round(rate_hz * seconds)) / rate_hz + phase
    amps = 2**0.5 * (2 * np.sin(angle - np.arccos(0.8)) + 0.5 * np.sin(3 * angle)) + 0.3
    return Window(0, rate_hz, mains_hz, 230 * 2**0.5 * np.sin(angle), amps)


@given(st.integers(1600, 25_600), st.sampled_from([50, 60]), st.floats(-0.03, 0.03), st.floats(0, 6.3))
def test_features_do_not_depend_on_the_meter(rate_hz, mains_hz, error, phase):
    features = steady_features(summarize_window(sines(rate_hz, mains_hz, error, phase)).signature, 230)
    assert features["power_w"] == pytest.approx(368, rel=0.01)
    assert features["reactive_var"] == pytest.approx(276, rel=0.01)
    assert features["harmonic_3"] == pytest.approx(0.25, rel=0.03)
    assert features["harmonic_5"] < 0.005


def test_a_frequency_that_drifts_within_a_window_is_followed():
    angle = 2 * np.pi * np.linspace(49, 51, 64_000).cumsum() / 6400
    part = summarize_window(Window(0, 6400, 50, 325.3 * np.sin(angle), 325.3 * np.sin(angle) / 52.9))
    assert part.is_flat
    assert part.high_w == pytest.approx(1000, rel=0.005)


@given(st.floats(0, 6.3), st.sampled_from([0, 0.001, -0.004]))
def test_cutting_samples_into_windows_loses_no_cycle_and_adds_no_spike(phase, error):
    whole = sines(6400, 50, error, phase, seconds=2)
    whole = replace(whole, amps=whole.amps * (1 + np.arange(12_800) // 128 % 2))
    halves = [Window(at, 6400, 50, *(x[at * 6400 :][:6400] for x in (whole.volts, whole.amps))) for at in (0, 1)]
    joined = join_windows([summarize_window(half) for half in halves])
    uncut = join_windows([summarize_window(whole)])
    np.testing.assert_allclose(joined.cycles, uncut.cycles, atol=25)
    assert (np.diff(joined.times_s) > 0).all()


def reference_cusum(power_w):
    changes = []
    for sign in (1, -1):
        total = 0.0
        began = 0
        fired = False
        for at in range(6, len(power_w) - 3):
            gain = sign * (power_w[at : at + 4].mean() - power_w[at - 6 : at].mean()) - 10
            fired = fired and gain > 0
            if not fired:
                began = began if total else at
                total = max(0, total + gain)
                if total > 120:
                    changes.append((began, sign))
                    total = 0
                    fired = True
    return sorted(changes)


@given(st.integers(0, 1000), st.integers(0, 200))
def test_cusum_equals_its_definition(seed, cycles):
    rng = np.random.default_rng(seed)
    power_w = rng.normal(0, 30, cycles) + (rng.normal(0, 200, cycles) * (rng.random(cycles) < 0.03)).cumsum()
    assert find_changes(power_w) == reference_cusum(power_w)


def test_cusum_finds_a_step_each_way():
    assert find_changes(np.repeat([100.0, 250, 100], 50)) == [(47, 1), (97, -1)]


def test_only_the_default_search_finds_a_slow_ramp():
    slow = charger(150, delay_s=0, ramp_s=2.5, plugged_in=False)
    burst = join_windows([summarize_window(window) for window in home(Use(slow, 2)).burst(0, 8)])
    assert not list(paper.find_events(burst))
    assert watts(list(default.find_events(burst))[-1].step) == pytest.approx(150, rel=0.03)


def test_a_plug_in_is_described_apart_from_the_background():
    windows = home(Use(heater(2000)), Use(charger(180, delay_s=1.0, ramp_s=0.4), 2.3)).burst(0, 8)
    onset_s, features = describe_event(
        next(paper.find_events(join_windows([summarize_window(window) for window in windows])))
    )
    assert onset_s - EPOCH_S == pytest.approx(2.3, abs=0.05)
    assert features["power_w"] == pytest.approx(180, rel=0.03)
    assert features["start_delay_s"] == pytest.approx(1.2, abs=0.06)
    assert 0.5 < features["power_factor"] < 0.7
    assert features["inrush_ratio"] > 1


def test_the_inrush_is_the_charge_of_the_bulk_capacitor():
    amps = Rectifier(5, 100e-6, 200e-6).inrush(Supply(flat_top=0), np.pi / 3, 0)
    assert np.abs(amps).sum() * 0.02 / 128 == pytest.approx(200e-6 * (230 * 2**0.5 - 1.6), rel=0.02)


@pytest.mark.parametrize("kind", appliances.HOUSEHOLD, ids=lambda kind: kind.__name__)
def test_every_simulated_appliance_draws_power(kind):
    load = kind(np.random.default_rng(0), SUPPLY)
    assert 2 < np.mean(load.running().amps * SUPPLY.wave()) < 3500


def sent_by(scene, seconds):
    return list(select_windows(scene.window(second, 1) for second in range(seconds)))


def test_the_send_rule_sends_a_burst_about_a_rise_and_otherwise_heartbeats():
    sent = sent_by(home(Use(heater(100), 40.0, 70)), 110)
    timeline = [(window.start_s - EPOCH_S, len(window.volts) / 6400) for window in sent]
    assert timeline == [(0, 0.2), (30, 0.2), *((second, 1) for second in range(37, 46)), (75, 0.2), (105, 0.2)]


@pytest.mark.parametrize("loads_w", [(-2000, 100), (-200, -100)], ids=["exporting", "a reversed sensor"])
def test_the_send_rule_sees_a_rise_in_a_negative_reading(loads_w):
    sent = sent_by(home(Use(heater(loads_w[0])), Use(heater(loads_w[1]), 10.0)), 20)
    assert [window.start_s - EPOCH_S for window in sent] == [0, *range(7, 16)]


def test_what_the_send_rule_sends_is_enough_for_a_late_slow_start():
    assert stages(sent_by(home(Use(charger(90, delay_s=2.3, ramp_s=2), 10.2)), 25)) == ["suspected"]


def test_a_background_that_alternates_by_half_cycles_fakes_no_inrush():
    cycle = SUPPLY.resistor(1600)
    first_half = np.arange(128) < 64
    alternating = Load(np.array([cycle * first_half, cycle * ~first_half * 1.1]), 2)
    assert stages(home(Use(alternating), Use(heater(130), 2.3), frequency_error=0.002).burst(0, 8)) == []


def test_windows_give_the_same_together_as_alone_and_a_bad_one_spoils_no_other():
    scene = home(Use(charger(), 2.3), Use(heater(900), 0.5))
    windows = [scene.window(at_s + 0.0137 * at_s, seconds) for at_s in range(6) for seconds in (0.2, 1)]
    windows[3] = replace(windows[3], volts=windows[3].volts * 0)
    windows[4] = replace(windows[4], amps=windows[4].amps * np.nan)
    windows[7] = replace(windows[7], volts=np.abs(windows[7].volts))
    together = summarize_windows(windows)
    assert [place for place, each in enumerate(together) if isinstance(each, InvalidInput)] == [3, 4, 7]
    for window, found in zip(windows, together, strict=True):
        if not isinstance(found, InvalidInput):
            alone = summarize_window(window)
            assert (*found[:6], *found.edges[:2]) == pytest.approx((*alone[:6], *alone.edges[:2]))
            assert found.cycles == pytest.approx(alone.cycles, abs=0.01)
            assert found.edges.cycles == pytest.approx(alone.edges.cycles, abs=0.01)
