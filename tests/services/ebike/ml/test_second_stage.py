"""How the shipped second stage weighs a load's start and shape."""

import numpy as np
import pytest

from meterlens_ebike.ml.detector.second_stage import Evidence
from meterlens_ebike.ml.detector.steadiness import Steadiness
from meterlens_ebike.ml.features.signatures import ANGLES, SINE
from tests.services.ebike.scenes import shipped

RISING = Steadiness(0.01, 0, 0, 0, creep=0.001, creep_error=0.0005, is_straight=True, scatter=0.005, rests=0)


def is_confirmed(template, start_probability=np.nan, steadiness=RISING):
    """Judge a load of 250 W with PFC. It has a plug-in if it has a start probability."""
    has_plug_in = not np.isnan(start_probability)
    watched_s = 660 if has_plug_in else 1800
    seen = Evidence(
        0, template, 1, watched_s, watched_s, has_plug_in, False, start_probability, True, 250, 0.03, 1, 0, steadiness
    )
    return shipped().second_stage.own_log_odds(seen) > 0


@pytest.mark.parametrize(("lead_rad", "expected"), [(0.06, True), (0, False), (-0.06, False)])
def test_a_sine_with_no_plug_in_is_confirmed_only_if_it_leads_the_voltage(lead_rad, expected):
    shifted = 250 * np.sqrt(2) * np.sin(ANGLES + lead_rad)
    assert is_confirmed(shifted, steadiness=RISING._replace(creep_error=0.0001)) == expected


@pytest.mark.parametrize(("start_probability", "expected"), [(0.98, True), (0.7, False)])
def test_in_a_noisy_home_a_sine_is_confirmed_only_after_a_clear_start(start_probability, expected):
    noisy = RISING._replace(fluctuation=0.1, creep=0.0, scatter=0.1)
    assert is_confirmed(250 * SINE, start_probability, noisy) == expected
