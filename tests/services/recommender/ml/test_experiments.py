import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from meterlens_recommender.ml.experiments.baseline import weather_adjusted_baseline
from meterlens_recommender.ml.experiments.groups import draw_controls
from meterlens_recommender.ml.experiments.intervals import (
    adjusted_difference,
    detectable_rise,
    share_difference,
    t_quantile,
    wilson_interval,
)
from meterlens_recommender.ml.experiments.panel import Panel
from meterlens_recommender.ml.experiments.savings import SHORT_HISTORY_MARGIN, Comparison, detectable_saving_pct


@pytest.mark.parametrize("degrees", [4, 9, 30, 1000])
def test_the_t_quantile_is_scipys(degrees):
    assert t_quantile(degrees) == pytest.approx(stats.t.ppf(0.95, degrees), abs=0.002)


def test_without_covariates_the_interval_is_welchs():
    outcomes = np.random.default_rng(0).normal(size=200)
    is_target = np.arange(200) < 160
    welch = stats.ttest_ind(outcomes[is_target], outcomes[~is_target], equal_var=False).confidence_interval(0.9)
    found = adjusted_difference(outcomes, is_target, np.empty((200, 0)), np.ones(200))
    assert found[1:] == pytest.approx(tuple(welch), abs=0.002)


def test_shares_get_wilsons_interval():
    assert wilson_interval(3, 40)[1:] == pytest.approx(tuple(stats.binomtest(3, 40).proportion_ci(0.9, "wilson")))
    nobody = share_difference(wilson_interval(0, 50), wilson_interval(0, 50))
    assert nobody == pytest.approx((0, -0.0513, 0.0513), abs=1e-4)
    # Cohen's h of 0.2 takes 309 a side at a two-sided 10% and a power of 80%.
    assert detectable_rise(0.5, 309, 309) == pytest.approx(np.sin(np.pi / 4 + 0.1) ** 2 - 0.5, abs=1e-3)


@given(st.integers(1, 200), st.floats(0.01, 0.9))
def test_every_stretch_of_earlier_use_has_its_share_of_controls(count, share):
    controls = draw_controls({str(number): number for number in range(count)}, share, "test")
    assert len(controls) == max(round(share * count), 1)
    found = np.cumsum([str(number) in controls for number in range(count)])
    assert np.abs(found - np.arange(1, count + 1) * len(controls) / count).max() <= 1.5


def simulated_homes(random, count, days):
    drift = random.normal(0, 0.02, (count, days)).cumsum(axis=1)
    return random.lognormal(2, 0.4, (count, 1)) * np.exp(drift) * random.lognormal(0, 0.2, (count, days))


def test_intervals_cover_nine_in_ten_and_the_detectable_saving_is_detected_four_in_five():
    random = np.random.default_rng(0)
    is_target = np.arange(120) % 3 > 0
    promised = np.mean([detectable_saving_pct(simulated_homes(random, 120, 60), 30, 80, 40)[0] for _ in range(20)])
    promised /= SHORT_HISTORY_MARGIN  # these homes have no seasons
    covered = []
    detected = []
    for _ in range(300):
        kwh = simulated_homes(random, 120, 60)
        kwh[is_target, 30:] *= 1 - promised / 100
        kwh[random.random(kwh.shape) < 0.05] = np.nan
        comparison = Comparison(Panel(kwh, np.full(120, 30)), is_target, np.full(kwh.shape, np.nan))
        found = comparison.saving(slice(None)).percent
        covered.append(found.lower <= promised <= found.upper)
        detected.append(found.lower > 0)
    assert np.mean(covered) == pytest.approx(0.9, abs=0.04)
    assert np.mean(detected) == pytest.approx(0.8, abs=0.07)


def test_the_detectable_saving_allows_for_a_change_of_season_that_the_last_months_lack():
    random = np.random.default_rng(0)
    steady = random.lognormal(2, 0.4, (200, 1)) * random.lognormal(0, 0.2, (200, 300))
    heated = steady + np.outer(np.arange(200) % 4 == 0, np.arange(300) < 120) * 20
    assert detectable_saving_pct(heated, 91, 100, 100)[0] > 3 * detectable_saving_pct(steady, 91, 100, 100)[0]


def test_days_that_only_one_group_has_are_not_compared():
    kwh = np.ones((40, 60))
    is_target = np.arange(40) < 20
    kwh[is_target, 45:] = 5
    kwh[~is_target, 45:] = np.nan
    saving = Comparison(Panel(kwh, np.full(40, 30)), is_target, kwh * np.nan).saving(slice(None))
    assert (saving.days, saving.total.value, saving.without_campaign) == pytest.approx((15, 0, 300))


def test_the_baseline_follows_the_weather_and_never_sees_the_days_after_the_start():
    random = np.random.default_rng(0)
    temp_c = 10 + 9 * np.sin(np.arange(450) / 58) + random.normal(0, 3, 450)
    kwh = 6 + 1.5 * np.maximum(15 - temp_c, 0)
    read = np.where(np.arange(450) < 364, kwh + random.normal(0, 0.5, 450), 1000)
    assert weather_adjusted_baseline(19_000, read, temp_c, 364)[364:] == pytest.approx(kwh[364:], rel=0.08)
    assert np.isnan(weather_adjusted_baseline(19_000, read, temp_c * np.nan, 364)).all()
