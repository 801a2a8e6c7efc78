import random
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from meterlens_ebike.ml.detector.clocks import place_windows
from meterlens_ebike.ml.detector.operator_labels import OperatorLabel
from meterlens_ebike.ml.detector.serialization import decode_state, encode_state
from meterlens_ebike.ml.detector.stages import observe
from meterlens_ebike.ml.detector.state import MeterState
from meterlens_ebike.ml.features.windows import Window, summarize_window
from meterlens_ebike.ml.simulator.charges import CHARGES, moving_voltage
from meterlens_ebike.ml.simulator.circuits import Supply
from meterlens_ebike.ml.simulator.loads import Load
from meterlens_ebike.ml.simulator.scenes import Use, charging
from tests.services.ebike.scenes import EPOCH_S, SUPPLY, as_points, charger, heater, home, motor, play, shipped, stages

JUMPING = list(map(summarize_window, home(charging(charger(), 2.3, 900), Use(charger(), 1202.3)).windows(1800, 60)))


def since(time_s):
    return time_s - EPOCH_S


def assert_one_whole_charge(windows, on_s=2.3, off_s=1200, power_w=180, late_s=61):
    (alert,) = play(windows)
    assert (alert.stage, alert.plug_in_seen) == ("ended", True)
    assert since(alert.onset_s) == pytest.approx(on_s, abs=1)
    assert 300 < alert.confirmed_s - alert.onset_s <= 900
    assert since(alert.closed_s) == pytest.approx(off_s, abs=late_s)
    assert alert.energy_wh == pytest.approx(power_w * (off_s - on_s) / 3600, rel=0.08 * late_s / 61)


@pytest.mark.parametrize(
    "design",
    [{}, {"pfc": True}, {"ramp_s": 3.0}, {"delay_s": 2.3}, {"plugged_in": False, "delay_s": 0, "ramp_s": 1.5}],
    ids=["plain", "pfc", "soft start", "long wait", "battery connected last"],
)
def test_a_charger_is_suspected_confirmed_and_ended(design):
    scene = home(charging(charger(**design), 2.3, 1200))
    assert stages(scene.burst(0, 8)) == ["suspected"]
    assert_one_whole_charge(scene.windows(1500, every_s=60))


@pytest.mark.parametrize(
    ("supply", "meter"),
    [
        (Supply(120, 60), {"sample_rate_hz": 1600}),
        (SUPPLY, {"sample_rate_hz": 1600, "frequency_error": 0.0}),
        (SUPPLY, {"sample_rate_hz": 25_600, "frequency_error": -0.02}),
        (Supply(220, 60), {"sample_rate_hz": 7680, "clip_a": 12}),
    ],
    ids=["60 Hz at 1.6 kHz", "50 Hz at 1.6 kHz", "49 Hz at 25.6 kHz", "a sensor that clips"],
)
def test_any_meter_will_do(supply, meter):
    scene = home(charging(charger(supply=supply), 2.3, 1200), supply=supply, **meter)
    assert_one_whole_charge(scene.windows(1500))


@pytest.mark.parametrize("alone", [False, True], ids=["beside a fridge", "in an empty home"])
def test_a_reversed_sensor_changes_nothing(alone):
    scene = home(charging(charger(), 2.3, 1200))
    scene = replace(scene, uses=scene.uses[alone:])
    assert_one_whole_charge(replace(window, amps=-window.amps) for window in scene.windows(1500))


def test_solar_export_is_not_taken_for_a_reversed_sensor():
    scene = home(Use(heater(-2500), 3000), charging(charger(), 3302.3, 4500))
    assert_one_whole_charge(scene.windows(4800, every_s=60), 3302.3, 4500)


@pytest.mark.parametrize("pfc", [False, True], ids=["plain", "pfc"])
@pytest.mark.parametrize(
    "others",
    [
        [Use(heater(2000), 2.8, 200)],
        [Use(heater(2000), 4.6, 200)],
        [Use(heater(1500), off_s=400), Use(motor(300), 600, 900)],
        [Use(heater(2000), 1190, 1300)],
        [Use(heater(60), 100, 500), Use(charger(45, seed=3).running(), 300)],
    ],
    ids=["during the wait", "just after the start", "while it runs", "as it stops", "small ones"],
)
def test_other_loads_may_switch_meanwhile(others, pfc):
    assert_one_whole_charge(
        home(charging(charger(pfc=pfc), 2.3, 1200), *others).windows(1600), late_s=121 if pfc else 61
    )


@pytest.mark.parametrize(("first_off_s", "second_off_s"), [(1300, 1600), (1600, 1300), (1300, 1300)])
def test_two_chargers_raise_an_alert_each(first_off_s, second_off_s):
    scene = home(charging(charger(), 2.3, first_off_s), charging(charger(120, seed=1), 302.3, second_off_s))
    first, second = play(scene.windows(1900))
    assert [(each.stage, round(each.step_w, -1)) for each in (first, second)] == [("ended", 180), ("ended", 120)]
    assert [since(each.closed_s) for each in (first, second)] == pytest.approx([first_off_s, second_off_s], abs=31)


def test_a_charge_is_followed_through_its_taper():
    levels = ((0, 1), (3000, 1.05), (6000, 0))
    (alert,) = play(home(Use(charger(), 2.3, levels=levels), Use(heater(900), 3500, 4000)).windows(6400, every_s=60))
    assert alert.stage == "ended"
    assert 5400 < since(alert.closed_s) < 6000
    assert alert.energy_wh == pytest.approx(180 * (1.025 + 0.525) * 3000 / 3600, rel=0.05)


@pytest.mark.parametrize(
    ("scene", "lost_s"),
    [
        (home(charging(charger(), 302.3, 2400)), range(300, 308)),
        (home(charging(charger(pfc=True), 302.3, 2500)), range(300, 308)),
        (home(charging(charger(), -600, 2400)), ()),
    ],
    ids=["its burst was lost", "with pfc", "it was on before the meter"],
)
def test_a_running_charger_is_found(scene, lost_s):
    (alert,) = play(window for window in scene.windows(2800) if round(since(window.start_s)) not in lost_s)
    assert (alert.stage, alert.plug_in_seen) == ("ended", False)
    assert alert.step_w == pytest.approx(180, rel=0.15)


@pytest.mark.parametrize("lost", range(8))
def test_any_one_window_may_be_missed(lost):
    windows = list(home(charging(charger(), 2.3, 1200)).windows(1500))
    del windows[lost]
    assert stages(windows) == ["ended"]


def test_a_burst_that_comes_late_is_caught_up():
    windows = list(home(charging(charger(), 2.3)).windows(480))
    (alert,) = play(windows[8:] + windows[:8])
    assert since(alert.last_s) == pytest.approx(480.2)


@pytest.mark.parametrize("kind", CHARGES)
def test_each_kind_of_charge_is_confirmed_and_followed_while_the_voltage_moves(kind):
    rng = np.random.default_rng(1)
    levels = CHARGES[kind](rng)[:240]
    uses = Use(charger(), 2.3, 2402, as_points(levels)), Use(heater(1200), -60, 1500, voltage_exponent=2)
    (alert,) = play(home(*uses, voltages=as_points(moving_voltage(rng, 280))).windows(2700, every_s=60))
    assert alert.stage == "ended"
    assert since(alert.confirmed_s) < 900
    assert since(alert.closed_s) == pytest.approx(2402, abs=121)
    assert alert.energy_wh == pytest.approx(180 * levels.sum() / 360, rel=0.1)


@pytest.mark.parametrize("pfc", [False, True], ids=["plain", "pfc"])
@pytest.mark.parametrize("rest_s", [20, 120])
def test_a_charger_that_rests_keeps_one_alert_through_the_burst_of_each_return(rest_s, pfc):
    rests_s = range(200, 1100, 180 + rest_s)
    levels = [
        point
        for at_s in rests_s
        for point in ((at_s, 1), (at_s + 0.1, 0), (at_s + rest_s, 0), (at_s + rest_s + 1.5, 1))
    ]
    scene = home(Use(charger(pfc=pfc), 2.3, 1300, levels))
    bursts = [window for at_s in rests_s for window in scene.burst(at_s + rest_s, 8)]
    (alert,) = play(sorted([*scene.windows(1560), *bursts], key=lambda window: window.start_s))
    assert (alert.stage, since(alert.closed_s)) == ("ended", pytest.approx(1300, abs=31))


@pytest.mark.parametrize("other_w", [400, 1800])
@pytest.mark.parametrize("times_s", [(315, np.inf), (-60, 315)], ids=["on", "off"])
def test_a_return_from_a_rest_is_seen_while_another_load_switches(other_w, times_s):
    levels = [(0, 1), (280, 1), (281, 0.05), (310, 0.05), (311, 1)]
    windows = home(Use(charger(), 2.3, levels=levels), Use(motor(other_w), *times_s)).windows(600)
    (alert,) = play(window for window in windows if not 311 < since(window.start_s) < 329)
    assert (alert.is_open, alert.off_since_s) == (True, None)


def test_a_load_that_wandered_on_earlier_days_is_not_confirmed_in_a_steady_hour():
    wandering = [(30 * step, 1 + 0.15 * (step % 3 - 1) * (step > 0)) for step in range(40)]

    def days(*levels):
        uses = [
            home(Use(charger(), 2.3, 1000, each), epoch_s=EPOCH_S + 86_400 * day) for day, each in enumerate(levels)
        ]
        return stages(window for scene in uses for window in scene.windows(1260, every_s=60))

    steady = [(0, 1)]
    assert days(steady) == ["ended"]
    assert days(wandering, wandering, steady) == ["cleared"] * 3
    assert days(wandering, wandering, [(0, 1), (1000, 1.02)])[-1] == "ended"  # no past outweighs a battery's creep


def test_a_load_that_stops_early_is_cleared():
    (alert,) = play(home(Use(charger(), 2.3, 120)).windows(330))
    assert (alert.stage, alert.confirmed_s) == ("cleared", None)


def test_a_load_that_wanders_is_cleared():
    levels = [(30 * step, 1 + 0.15 * (step % 3 - 1) * (step > 0)) for step in range(40)]
    assert stages(home(Use(charger(), 2.3, levels=levels)).windows(900)) == ["cleared"]


def test_an_unclear_load_stays_suspected_while_it_lasts():
    levels = [(30 * step, 1 + 0.02 * (step % 4 == 3)) for step in range(60)]
    scene = home(Use(charger(), 2.3, 1700, levels))
    assert (stages(scene.windows(1600)), stages(scene.windows(1900))) == (["suspected"], ["cleared"])


def test_silence_is_no_evidence():
    scene = home(charging(charger(), 2.3))
    assert stages([*scene.windows(120), scene.window(7200, 0.2)]) == ["suspected"]


@pytest.mark.parametrize(
    "load",
    [heater(180), heater(2000), motor(150), charger(40), charger(150).running()],
    ids=["lamp", "kettle", "fan", "laptop", "computer waking"],
)
def test_household_loads_raise_nothing(load):
    assert stages(home(Use(load, 2.3, 1200)).windows(1300, every_s=60)) == []


@given(st.integers(0, 10_000))
def test_no_run_of_windows_breaks_the_detector(seed):
    rng = np.random.default_rng(seed)
    at_s = 0.0
    windows = []
    for _ in range(10):
        amps = rng.normal(0, 1, (rng.integers(1, 60), 1)) ** 3 * rng.choice([charger().amps[-1], heater(300).amps[0]])
        duration_s = rng.choice([0.2, 0.5, 1, 4])
        window = home(Use(Load(amps, len(amps)))).window(at_s, duration_s)
        windows.append(Window(window.start_s, 6400, 50, window.volts, window.amps * rng.choice([0, 1, 1, -1])))
        at_s += rng.choice([duration_s, duration_s, 0.1, -3, 5, 700])
    assert all(np.isfinite([track.energy_wh, *track.features.values()]).all() for track in play(windows))


@settings(max_examples=10)
@given(st.integers(0, 10_000))
def test_no_run_of_clock_jumps_breaks_the_detector(seed):
    rng = random.Random(seed)
    stored = encode_state(MeterState())
    error_s = 0
    for window in JUMPING:
        if rng.random() < 0.15:
            error_s = rng.choice([0, 0, 900, -200, -4000, -86_400, -1e7, -EPOCH_S])
        state = decode_state(*stored)
        sent = window._replace(start_s=window.start_s + error_s)
        for phase, windows in place_windows(state, None, [sent], now_s=window.end_s):
            tracks = observe(phase, windows, shipped())
            assert all(np.isfinite(track.energy_wh) and track.energy_wh >= 0 for track in tracks)
        stored = encode_state(state)


def label_of(load, is_charger):
    (alert,) = play(home(Use(load, 2.3)).burst(0, 8))
    return OperatorLabel(is_charger, alert.template, alert.features)


def test_a_false_verdict_silences_that_appliance_alone():
    labels = [label_of(charger(), False)]
    assert stages(home(charging(charger(184), 2.3)).windows(2400, every_s=60), labels=labels) == []
    assert stages(home(charging(charger(), -600)).windows(1200), labels=labels) == []
    for other in (charger(260, seed=1), charger(pfc=True), charger(delay_s=1.8)):
        assert stages(home(Use(other, 2.3)).burst(0, 8), labels=labels) == ["suspected"]


def test_a_charger_is_seen_beside_a_silenced_appliance():
    scene = home(Use(charger(), 2.3), charging(charger(260, seed=1), 102.3))
    assert stages(scene.windows(1000), labels=[label_of(charger(), False)]) == ["confirmed"]


def test_the_latest_verdict_on_an_appliance_counts():
    labels = [label_of(charger(), True), label_of(charger(), False)]
    assert stages(home(Use(charger(), 2.3)).burst(0, 8), labels=labels) == ["suspected"]


def test_a_whole_burst_is_forgotten_whole():
    scene = home(Use(heater(500), 2.3))
    state = MeterState().phase(None)
    for window in (*scene.burst(0, 8), scene.window(16, 0.2), scene.window(46, 0.2)):
        observe(state, [summarize_window(window)], shipped())
    assert len(state.recent) == 1


@pytest.mark.parametrize("pfc", [False, True], ids=["plain", "pfc"])
@pytest.mark.parametrize("tapers", [False, True], ids=["cut off", "tapers"])
def test_a_small_flat_load_whose_plug_in_was_lost_is_confirmed_only_by_its_taper(pfc, tapers):
    taper = [(4500 + 60 * minute, 0.5 ** (minute / 20)) for minute in range(40)]
    scene = home(Use(charger(115, pfc=pfc).running(), 602.3, levels=[(0, 1), *taper * tapers]))
    (alert,) = play(scene.window(at_s, 0.2) for at_s in range(0, 6900, 60))
    assert (alert.has_tapered, since(alert.confirmed_s or 0) > 5100) == (tapers, tapers)
