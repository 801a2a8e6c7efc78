"""The parts of the benchmarks that decide what is fitted, and on what."""

from dataclasses import replace

import numpy as np

from benchmarks.ebike.fit_second_stage import Recorder, Recording, Reviews, fit
from benchmarks.ebike.homes import Session
from benchmarks.ebike.practice_town import resemblance_check
from meterlens_ebike.ml.detector.past_loads import PastLoads
from meterlens_ebike.ml.simulator.scenes import Use, charging
from tests.services.ebike.scenes import EPOCH_S, charger, home, play, shipped


def test_a_scored_day_is_recognised_when_it_is_shifted_and_sampled_otherwise():
    rng = np.random.default_rng(0)
    scored, other = (np.repeat(rng.random(144) < 0.3, 600) * 90.0 for _ in range(2))  # a day of seconds
    is_scored = resemblance_check(scored[None, ::10])
    copy = np.roll(scored, 3607)[::6].repeat(6)[::10] + rng.normal(0, 2, 8640)
    assert (is_scored(copy), is_scored(other[::10])) == (True, False)


def recording_of(use, is_charger):
    recorder = Recorder(shipped().second_stage)
    (track,) = play(home(use).windows(1200, every_s=60), replace(shipped(), second_stage=recorder))
    session = Session(EPOCH_S + 2.3, EPOCH_S + 1200, 60, False, True, "bosch", track.template)
    return Recording([session] * is_charger, recorder.reviews, PastLoads.empty().with_track(track))


def test_recorded_reviews_confirm_when_the_detector_does():
    use = charging(charger(), 2.3)
    (alert,) = play(home(use).windows(1200, every_s=60))
    reviews = Reviews([recording_of(use, True)])
    _, log_odds = reviews.log_odds(shipped().second_stage)
    assert reviews.evidence.reviewed_s[log_odds > 0][0] == alert.confirmed_s


def test_the_fit_separates_loads_that_the_shipped_weights_confuse():
    reviews = Reviews([recording_of(charging(charger(), 2.3), True), recording_of(Use(charger(), 2.3), False)] * 10)
    assert reviews.outcome(reviews.log_odds(shipped().second_stage)[1]) == (1, 125)
    assert reviews.outcome(reviews.log_odds(fit(reviews, false_alert_cost=2))[1]) == (1, 0)
