from datetime import UTC, datetime

import lightgbm
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestRegressor
from sklearn.metrics import adjusted_rand_score, ndcg_score, roc_auc_score

from meterlens_recommender.ml.correction import correction_inputs
from meterlens_recommender.ml.default.blend import booster_inputs
from meterlens_recommender.ml.default.effects import ALONE
from meterlens_recommender.ml.default.effects_fitting import fit_effects
from meterlens_recommender.ml.features.encoding import (
    ATTRIBUTE,
    TRAIT,
    USAGE,
    category_counts,
    encode,
    fit_columns,
    named_inputs,
    tree_inputs,
)
from meterlens_recommender.ml.features.feedback import ACCEPTED, DECLINED, RATED, SHOWN, Scale, feedback_matrix
from meterlens_recommender.ml.features.load_shape import SupplyUse, load_shape
from meterlens_recommender.ml.paper.clustering import interest_graph, spectral_clusters
from meterlens_recommender.ml.training.metrics import auc, ndcg
from meterlens_recommender.ml.training.tree_fitting import BOOSTING, boost, grow_forest, pack
from meterlens_recommender.ml.trees import Trees
from meterlens_shared.series.arrays import Intervals
from tests.services.recommender.town import STARS

VALUES = st.one_of(st.floats(allow_nan=False, allow_infinity=False), st.booleans(), st.sampled_from(["a", "b", ""]))
PROFILES = st.lists(st.dictionaries(st.sampled_from(["x", "y"]), VALUES), max_size=30)


def test_forests_as_arrays_match_scikit_learn():
    random = np.random.default_rng(0)
    inputs = random.random((300, 5), np.float32)
    targets = random.random((300, 3))
    forests = [RandomForestRegressor(7, random_state=seed) for seed in (0, 1)]
    packed = pack([grow_forest(forest, inputs, targets, 0.5) for forest in forests])
    new = random.random((50, 5), np.float32)
    expected = np.stack([forest.predict(new) * 0.5 + targets.mean(axis=0) for forest in forests], axis=1)
    np.testing.assert_allclose(packed.means(new), expected, atol=0.5 / 255)


def test_boosters_as_arrays_match_lightgbm_even_when_their_lengths_differ():
    random = np.random.default_rng(0)
    inputs = random.random((400, 4), np.float32)
    target = (inputs[:, 0] > inputs[:, 1]).astype(float)
    start = np.zeros(400)
    packed = pack([boost(inputs, target, start, rounds) for rounds in (5, 20)])
    boosters = [lightgbm.train(BOOSTING, lightgbm.Dataset(inputs, target, init_score=start), n) for n in (5, 20)]
    expected = np.column_stack([booster.predict(inputs, raw_score=True) for booster in boosters])
    np.testing.assert_allclose(packed.sums(inputs), expected, atol=1e-5)


@pytest.mark.parametrize("children", [[[0, 0], [1, 0]], [[1, 1], [0, 0]], [[0, 0], [-1, 0]]])
def test_a_tree_that_never_ends_is_refused(children):
    with pytest.raises(ValueError, match="loop"):
        Trees(np.array([[1]]), np.zeros(2, int), np.zeros(2), np.array(children), np.zeros(1))


def test_numbers_become_ranks_and_text_becomes_categories():
    profiles = [
        {"size": size, "kind": "ab"[size % 2], "serial": f"s{size}", "one": 1, "all": "x"} for size in range(10)
    ]
    columns = fit_columns(profiles)
    assert [column.name for column in columns] == ["kind", "size"]
    codes = encode(columns, [{"kind": "b", "size": 4.5}, {"kind": "unseen", "size": 1e9}, {"size": "big"}])
    np.testing.assert_allclose(codes, [[1, 0.5], [np.nan, 0.95], [np.nan, np.nan]])
    expected = [[0.5, 0, 0, 1], [0.95, 0, 0, 0], [0.5, 1, 0, 0]]
    np.testing.assert_allclose(tree_inputs(codes, category_counts(columns)), expected)


def test_inputs_keep_the_names_and_the_order_that_stored_models_have():
    names = [name for source in (ATTRIBUTE, USAGE, TRAIT) for name in named_inputs(source, {"x": 1})]
    assert names == ["attribute:x", "usage:x", "trait:x"]
    stacked = booster_inputs(np.array([[1, np.nan, 0.5]]), np.array([2, 0, 0]), np.array([[0.75]]))
    assert stacked.tolist() == [[-0.25, 0.5, 0.75]]

    covariance = np.array([[0.25, 0.1], [0.1, 0.25]])
    inputs = correction_inputs(covariance, np.array([0.35, 0.45]), np.array([[0.3, 0.2]]), np.array([[np.nan, 0.75]]))
    expected = [0.3, 0.35, 0.22, 0.44, 1, 0.55, 1.25 / 0.7, 0.1875, 0.15, 0.45]
    np.testing.assert_allclose(inputs[0, 0], expected, rtol=1e-6)


@given(PROFILES, PROFILES)
def test_any_attributes_encode_to_inputs_from_0_to_1(seen, new):
    columns = fit_columns(seen)
    inputs = tree_inputs(encode(columns, new), category_counts(columns))
    assert ((inputs >= 0) & (inputs <= 1)).all()


def test_the_additive_model_finds_a_pair_and_its_left_out_estimates_are_honest():
    random = np.random.default_rng(0)
    codes = np.column_stack([random.integers(2, size=600), random.random(600), random.integers(60, size=600)])
    signal = 0.5 + 0.6 * (codes[:, 0] - 0.5) * (codes[:, 1] - 0.5)
    ratings = np.column_stack([signal + random.normal(0, 0.05, 600), random.random(600)])
    effects, left_out = fit_effects(codes.astype(np.float32), np.array([2, 0, 60]), ratings, ratings.mean(axis=0))
    assert effects.terms.tolist() == [[0, ALONE], [1, ALONE], [2, ALONE], [0, 1]]
    fitted = effects.base + effects.by_term(codes.astype(np.float32)).sum(axis=1)
    assert np.abs(fitted[:, 0] - signal).mean() < 0.015
    np.testing.assert_allclose(fitted.mean(axis=0), effects.base, atol=1e-5)
    assert np.corrcoef(left_out[:, 1], ratings[:, 1])[0, 1] < 0.1 < np.corrcoef(fitted[:, 1], ratings[:, 1])[0, 1]


def test_spectral_clusters_recover_six_planted_groups():
    random = np.random.default_rng(0)
    group = random.integers(6, size=600)
    ratings = (random.random((600, 24)) < np.where(np.arange(24) // 4 == group[:, None], 0.8, 0.05)).astype(float)
    codes = np.column_stack(
        [np.where(random.random(600) < 0.8, group, random.integers(6, size=600)), random.random(600)]
    )
    clusters = spectral_clusters(interest_graph(codes, np.array([6, 0]), ratings))
    assert adjusted_rand_score(group, clusters) > 0.7
    assert np.bincount(clusters).tolist() == sorted(np.bincount(clusters), reverse=True)


def test_metrics_match_scikit_learn():
    random = np.random.default_rng(0)
    ratings = random.integers(3, size=(80, 12)) / 2
    estimates = random.random((80, 12))
    assert ndcg(ratings, estimates) == pytest.approx(ndcg_score(ratings, estimates, k=5))
    assert auc(ratings, estimates) == pytest.approx(roc_auc_score(ratings == 1, estimates))


def day(number):
    return datetime(2026, 1, number, tzinfo=UTC)


@pytest.mark.parametrize(
    ("rating", "events", "status", "value"),
    [
        pytest.param((4, None), [], RATED, 0.75, id="rated"),
        pytest.param((9, None), [], RATED, 1, id="off the scale"),
        pytest.param(None, [("shown", day(1))], SHOWN, np.nan, id="shown"),
        pytest.param(None, [("accepted", day(2)), ("declined", day(1))], ACCEPTED, 1, id="came round"),
        pytest.param(None, [("accepted", day(1)), ("declined", day(2))], DECLINED, 0, id="gave it up"),
        pytest.param((2, day(2)), [("accepted", day(1))], ACCEPTED, 0.25, id="rated after taking it"),
        pytest.param((5, None), [("declined", day(1))], DECLINED, 0, id="undated rating"),
    ],
)
def test_the_latest_answer_stands(rating, events, status, value):
    ratings = [("c", "o", *rating)] if rating else []
    feedback = feedback_matrix(["c"], ["o"], STARS, ratings, [("c", "o", *event) for event in events])
    np.testing.assert_equal((feedback.status[0, 0], feedback.values[0, 0]), (status, value))


@pytest.mark.parametrize(
    ("facts", "graded"),
    [((50, 1, 5, 10), True), ((3, 1, 5, 100), False), ((50, 1, 1, 0), False), ((0, 0, 0, 9), False)],
)
def test_ratings_are_graded_only_if_they_differ_and_are_most_of_the_feedback(facts, graded):
    assert Scale.of(*facts).graded is graded


def readings(step_s, kwh):
    start = int(day(5).timestamp()) + step_s * np.arange(len(kwh))
    return Intervals(start, start + step_s, np.asarray(kwh, float), np.zeros(len(kwh), np.uint8))


def test_load_shape_is_in_local_time_and_ignores_gaps():
    noon_utc = readings(3600, np.arange(24 * 21) % 24 == 12)
    shape = load_shape([SupplyUse(noon_utc[np.arange(24 * 21) // 24 != 3], "Asia/Shanghai")])
    assert shape == pytest.approx(
        {
            "daily_consumption": 1,
            "night_share_of_use": 0,
            "daytime_share_of_use": 0,
            "evening_share_of_use": 1,
            "weekend_share_of_use": 2 / 7,
            "base_load_share": 0,
            "peak_to_mean_ratio": 24,
        }
    )


def test_coarse_readings_give_the_level_alone_and_a_few_days_give_nothing():
    assert load_shape([SupplyUse(readings(86400, [9] * 10), "UTC"), SupplyUse(readings(86400, [1] * 10), None)]) == {
        "daily_consumption": 10
    }
    assert load_shape([SupplyUse(readings(3600, [1] * 48), "UTC")]) == {}
