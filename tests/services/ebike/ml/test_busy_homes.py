"""Chargers among loads that are fluctuating, or that look like them."""

import numpy as np
import pytest

from meterlens_ebike.ml.features.signatures import rectifier_part, watts
from meterlens_ebike.ml.features.windows import summarize_window
from meterlens_ebike.ml.simulator.circuits import Rectifier
from meterlens_ebike.ml.simulator.loads import Load
from meterlens_ebike.ml.simulator.scenes import Use, charging
from tests.services.ebike.scenes import EPOCH_S, SUPPLY, charger, heater, home, motor, play, stages


def fluctuating(load, depth, seed=0, on_s=-60, off_s=np.inf):
    levels = 1 + depth * np.random.default_rng(seed).normal(size=300)
    return Use(load, on_s, off_s, [(30 * step, level) for step, level in enumerate(levels)])


def computer():
    return Load(Rectifier(4, 0.03, 200e-6).running(SUPPLY, 120)[None], 1)


def test_a_missed_plug_in_is_confirmed_beside_a_fluctuating_computer():
    scene = home(fluctuating(computer(), 0.2), fluctuating(motor(200), 0.1, seed=1), charging(charger(), 602.3))
    (alert,) = play(w for w in scene.windows(4200, every_s=60) if not 600 <= w.start_s - EPOCH_S < 608)
    assert (alert.stage, alert.plug_in_seen) == ("confirmed", False)


def test_a_load_that_warms_up_and_levels_off_is_not_confirmed():
    warming = [(60 * minute, 1.03 - 0.03 * np.exp(-minute / 10)) for minute in range(70)]
    scene = home(Use(charger().running(), 602.3, levels=warming))
    assert "confirmed" not in stages(scene.windows(4200, every_s=60))


@pytest.mark.parametrize("lamp_w", [40, 70, 300])
def test_a_lamp_going_off_does_not_end_a_corrected_charger(lamp_w):
    lamps = Use(heater(lamp_w), off_s=900), Use(heater(80), off_s=2000)
    (alert,) = play(home(*lamps, charging(charger(pfc=True), 602.3, 3600)).windows(4000, every_s=60))
    assert (alert.stage, alert.closed_s - EPOCH_S) == ("ended", pytest.approx(3600, abs=61))
    assert alert.energy_wh == pytest.approx(180 * 1.025 * 3000 / 3600, rel=0.1)


def test_a_modulating_heater_does_not_clear_a_corrected_charger():
    scene = home(charging(charger(pfc=True), 602.3), fluctuating(heater(600), 0.1, on_s=680))
    assert stages(scene.windows(2400, every_s=60)) in (["suspected"], ["confirmed"])


def test_a_corrected_charger_is_confirmed_beside_a_heater_that_was_fluctuating_before():
    scene = home(fluctuating(heater(300), 0.02), charging(charger(pfc=True), 902.3))
    assert stages(scene.windows(1800, every_s=60)) == ["confirmed"]


def test_a_stop_soon_after_another_start_is_seen():
    scene = home(Use(charger(), 2.3, 120), Use(computer(), 74.6))
    assert stages(scene.windows(1000)) == ["cleared"]


@pytest.mark.parametrize("delay_cycles", [25, 60, 120])
def test_a_control_board_that_switches_a_heater_raises_nothing(delay_cycles):
    machine = charger(20, delay_s=60).then(heater(400), delay_cycles)
    assert stages(home(Use(machine, 2.3)).windows(900, every_s=60)) == []


@pytest.mark.parametrize("microfarads", [80, 150, 330])
def test_a_rectifier_is_recognised_whatever_its_bulk_capacitor(microfarads):
    load = Load(Rectifier(2, 300e-6, microfarads * 1e-6).running(SUPPLY, 180)[None], 1)
    found = rectifier_part(summarize_window(home(Use(load), Use(heater(1000))).window(0, 1)).signature)
    assert watts(found) == pytest.approx(180, rel=0.2)


def test_a_corrected_charger_with_a_lost_plug_in_is_found_though_a_larger_heater_goes_off():
    scene = home(Use(heater(2000), off_s=900), charging(charger(pfc=True), 602.3))
    (alert,) = play(scene.window(at_s, 0.2) for at_s in range(0, 3600, 60))
    assert (alert.stage, alert.plug_in_seen) == ("confirmed", False)
