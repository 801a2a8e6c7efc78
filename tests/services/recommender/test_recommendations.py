import numpy as np
import pytest

from meterlens_recommender.ml.training.validation import is_validation
from meterlens_recommender.repository.customers import profiled_ids
from meterlens_shared.store.records.customers import upsert_customers
from tests.services.recommender.town import OFFERS, add_customers, add_ratings, settle
from tests.support.in_process import assert_problem

VILLA = {"floor_area": 195, "home_type": "house"}
FLAT = {"floor_area": 35, "home_type": "flat"}


def test_without_offers_or_a_model_the_answer_says_so(each_api):
    assert_problem(each_api.request("GET", "/customers/new"), 404, "not_found")
    add_customers(each_api.platform, {"new": VILLA})
    assert "no offers" in each_api.get("/customers/new")["note"]
    assert_problem(each_api.request("GET", "/customers/new/summary"), 422, "not_enough_data", "no offers")
    _, ratings = settle(each_api.platform, 50)
    answer = each_api.get("/customers/new/summary")
    assert (answer["model"], answer["basis"]) == ({"method": "popularity", "version": 0}, "popularity")
    assert "no model yet" in answer["note"]
    assert each_api.scores("new") == pytest.approx(dict(zip(OFFERS, ratings.mean(axis=0), strict=True)), abs=0.03)
    assert_problem(each_api.request("GET", "/segments"), 409, "no_model")


@pytest.mark.parametrize("method", ["blend", "spectral-forest"])
def test_new_customers_get_their_own_offers_with_reasons(api, method):
    _, ratings = settle(api.platform)
    add_customers(api.platform, {"villa": VILLA, "flat": FLAT, "stranger": {"home_type": "barge", "pets": 2}})
    assert api.train(method=method)["summary"]["customers"] == 200

    villa = api.scores("villa")
    flat = api.scores("flat")
    assert list(villa.values()) == sorted(villa.values(), reverse=True)
    assert villa["solar"] > 4 > 2.5 > villa["plugs"]
    assert flat["plugs"] > 4 > 2.5 > flat["solar"]
    answer = api.get("/customers/villa", limit=2)
    assert (answer["model"]["method"], answer["basis"], answer["attributes_used"]) == (method, "personal", 2)
    (solar,) = (item for item in answer["items"] if item["offer_id"] == "solar")
    assert solar["reasons"][0]["text"] == "It does better with customers whose floor area is high."
    assert solar["reasons"][0]["effect"] == pytest.approx(1.8, abs=0.4)

    stranger = api.get("/customers/stranger")
    assert (stranger["basis"], stranger["segment"]) == ("popularity", None)
    assert api.scores("stranger") == pytest.approx(dict(zip(OFFERS, ratings.mean(axis=0), strict=True)), abs=0.01)

    segments = api.get("/segments")["items"]
    assert (len(segments), sum(segment["customers"] for segment in segments)) == (6, 200)
    of_flats = api.get(f"/segments/{api.get('/customers/flat')['segment']}")
    assert "home type is flat" in of_flats["description"]
    assert "plugs" in [favourite["offer_id"] for favourite in of_flats["favourites"]]
    assert_problem(api.request("GET", "/segments/0"), 404, "not_found")


@pytest.mark.parametrize("batch", [3, 500])
def test_a_segment_lists_the_customers_whose_offers_name_it(api, monkeypatch, batch):
    monkeypatch.setattr("meterlens_recommender.service.segments.CUSTOMERS_PER_BATCH", batch)
    settle(api.platform, 80)
    api.train()
    add_customers(api.platform, {"villa": VILLA, "private": VILLA, "stranger": {}})
    with api.platform.records.write() as connection:
        upsert_customers(connection, [{"id": "private", "opted_out": True}])
        ids = profiled_ids(connection)
    segment = api.get("/customers/villa")["segment"]
    pages = [api.get(f"/segments/{segment}/customers", limit=7)]
    while cursor := pages[-1]["next_cursor"]:
        pages.append(api.get(f"/segments/{segment}/customers", limit=7, cursor=cursor))
    listed = [item["customer_id"] for page in pages for item in page["items"]]
    assert len(pages) > 1
    assert listed == sorted(id_ for id_ in ids if api.get(f"/customers/{id_}")["segment"] == segment)
    assert_problem(api.request("GET", "/segments/99/customers"), 404, "not_found")


def test_feedback_and_the_catalogue_change_the_next_answer(api):
    settle(api.platform)
    add_customers(api.platform, {"fan": VILLA, "sceptic": VILLA})
    api.train()
    before = api.scores("fan")
    api.tell("fan", "audit", "shown")
    api.tell("fan", "solar", "shown", time="2020-01-01T00:00:00Z")
    assert api.scores("fan") == pytest.approx(before | {"audit": 1 + 0.9 * (before["audit"] - 1)})

    api.tell("fan", "battery", "rating", rating=5)
    api.tell("sceptic", "battery", "declined")
    assert api.scores("fan")["charger"] - 0.8 > before["charger"] > api.scores("sceptic")["charger"] + 0.8
    (charger,) = api.get("/customers/fan", category="c")["items"]
    assert charger["reasons"][0]["text"] == "Their other answers speak for it, such as liking Battery."

    api.call("PUT", "/offers/wind", json={"name": "Wind", "category": "w"})
    api.call("DELETE", "/offers/plugs", params={"with_feedback": True})
    assert api.scores("fan").keys() == {"audit", "charger", "heat-pump", "solar", "wind"}
    assert api.get("/customers/fan", category="w")["items"][0]["reasons"][0]["text"] == "Nobody has answered it yet."
    untried = api.scores("fan")["wind"]
    api.tell("sceptic", "wind", "rating", rating=1)
    assert api.scores("fan")["wind"] == pytest.approx((untried + 1) / 2)


@pytest.mark.parametrize("imported", [False, True], ids=["posted", "imported as ratings of 1"])
def test_training_from_acceptances_alone(each_api, imported):
    ids, ratings = settle(each_api.platform, rated=False)
    taken = [(ids[row], OFFERS[column]) for row, column in np.argwhere(ratings >= 4)]
    if imported:
        add_ratings(each_api.platform, [(*pair, 1) for pair in taken])
    else:
        items = [{"customer_id": customer, "offer_id": offer, "kind": "accepted"} for customer, offer in taken]
        each_api.call("POST", "/feedback", json={"items": items})
    add_customers(each_api.platform, {"villa": VILLA, "flat": FLAT})
    assert each_api.scores("villa")["solar"] == pytest.approx((ratings[:, 5] >= 4).mean(), abs=0.01)
    each_api.train()
    assert each_api.get("/customers/villa")["score_kind"] == "probability"
    assert each_api.scores("villa")["solar"] > 0.6 > 0.2 > each_api.scores("flat")["solar"]


@pytest.mark.parametrize(
    ("customers", "rating", "naming"),
    [(0, 1, "at least 20"), (19, 1, "at least 20"), (40, 3, "one class"), (40, 0, "one class")],
)
def test_too_little_to_learn_from_fails_the_job(api, customers, rating, naming):
    ids, _ = settle(api.platform, customers, rated=False)
    add_ratings(api.platform, [(customer, offer, rating) for customer in ids for offer in OFFERS])
    error = api.train_job().error
    assert (error.code, naming in error.detail) == ("not_enough_data", True)
    assert api.platform.registry.versions("recommender") == []


def test_a_worse_version_does_not_go_live(api):
    ids, _ = settle(api.platform)
    first = api.train()
    assert api.train()["compared_metrics"] == first["metrics"]
    held_out = is_validation(ids)
    add_ratings(
        api.platform, [(customer, "audit", 1) for customer, held in zip(ids, held_out, strict=True) if not held]
    )
    worse = api.train()
    assert (worse["promoted"], worse["compared_metrics"]["rmse"]) == (False, first["metrics"]["rmse"])
    assert api.get("/customers/c000")["model"]["version"] < worse["version"]
