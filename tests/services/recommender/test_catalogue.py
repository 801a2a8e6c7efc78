from collections import Counter

import pytest

from meterlens_shared.store.records.offers import upsert_offers
from tests.services.recommender.town import add_customers, settle
from tests.support.in_process import assert_problem

SOLAR = {"name": "Solar", "category": "roof"}


def test_the_starter_catalogue_loads_only_on_request_and_keeps_edits(each_api):
    assert each_api.get("/offers")["items"] == []
    each_api.call("PUT", "/offers/heat-pump", json={"name": "Ours", "category": "energy efficiency"})
    assert each_api.call("POST", "/starter-catalogue") == {"added": 23, "kept": 1}
    first = each_api.get("/offers", limit=20)
    offers = first["items"] + each_api.get("/offers", cursor=first["next_cursor"])["items"]
    assert list(Counter(offer["category"] for offer in offers).values()) == [4] * 6
    assert each_api.get("/offers/heat-pump")["name"] == "Ours"


def test_a_change_or_an_import_keeps_what_it_leaves_out(each_api):
    add_customers(each_api.platform, {"c": {"area": 60}})
    made = each_api.call("PUT", "/offers/o", json=SOLAR | {"eligibility": [{"attribute": "area", "at_least": 50}]})
    assert each_api.call("PUT", "/offers/o", json=made) == made
    assert each_api.call("PUT", "/offers/o", json={"paused": True}) == made | {"paused": True}
    with each_api.platform.records.write() as connection:
        upsert_offers(connection, [{"id": "o", "name": "Sun", "category": "roof"}])
    assert each_api.get("/offers/o") == made | {"paused": True, "name": "Sun"}


@pytest.mark.parametrize(
    ("change", "naming"),
    [
        ({"name": "Solar"}, "category"),
        (SOLAR | {"eligibility": [{"attribute": "area"}]}, "at_least"),
        (SOLAR | {"eligibility": [{"attribute": "area", "at_least": 2, "at_most": 1}]}, "nobody"),
    ],
)
def test_a_bad_offer_is_refused(api, change, naming):
    assert_problem(api.request("PUT", "/offers/o", json=change), 422, "invalid_input", naming)
    assert_problem(api.request("GET", "/offers/o"), 404, "not_found")


def test_feedback_is_not_deleted_by_accident(each_api):
    settle(each_api.platform, 1, rated=False)
    each_api.tell("c000", "solar", "declined")
    assert_problem(each_api.request("DELETE", "/offers/solar"), 409, "conflict", "Pause")
    each_api.call("DELETE", "/offers/plugs")
    each_api.call("DELETE", "/offers/solar", params={"with_feedback": True})
    assert each_api.get("/customers/c000/feedback")["items"] == []
    assert len(each_api.get("/offers")["items"]) == 4


def test_late_and_repeated_feedback_changes_nothing(each_api):
    settle(each_api.platform, 1, rated=False)
    each_api.tell("c000", "solar", "rating", rating=5, time="2026-01-03T00:00:00Z")
    each_api.tell("c000", "solar", "rating", rating=1, time="2026-01-02T00:00:00Z")
    for _ in range(2):
        each_api.tell("c000", "plugs", "shown", time="2026-01-01T01:00:00+01:00")
    listed = [
        (item["kind"], item["rating"], item["time"]) for item in each_api.get("/customers/c000/feedback")["items"]
    ]
    assert listed == [("rating", 5, "2026-01-03T00:00:00Z"), ("shown", None, "2026-01-01T00:00:00Z")]


def test_undated_feedback_counts_in_the_order_sent(api):
    settle(api.platform, 1, rated=False)
    items = [{"customer_id": "c000", "offer_id": "solar", "kind": kind} for kind in ("accepted", "declined")]
    api.call("POST", "/feedback", json={"items": items})
    assert api.get("/customers/c000", category="s", include_answered=True)["items"][0]["status"] == "declined"


@pytest.mark.parametrize(
    ("bad", "status", "naming"),
    [
        ({"customer_id": "nobody"}, 404, "nobody"),
        ({"offer_id": "nothing"}, 404, "nothing"),
        ({"kind": "rating"}, 422, "rating"),
        ({"rating": 3}, 422, "rating"),
        ({"kind": "rating", "rating": "NaN"}, 422, "rating"),
        ({"time": "2199-01-01T00:00:00Z"}, 422, "future"),
    ],
)
def test_one_bad_item_refuses_the_batch(api, bad, status, naming):
    settle(api.platform, 1, rated=False)
    good = {"customer_id": "c000", "offer_id": "solar", "kind": "accepted"}
    reply = api.request("POST", "/feedback", json={"items": [good, good | bad]})
    assert_problem(reply, status, "not_found" if status == 404 else "invalid_input", naming)
    assert api.get("/customers/c000/feedback")["items"] == []


def test_reading_offers_does_not_allow_writing_them(api):
    for method, path in [
        ("PUT", "/offers/o"),
        ("POST", "/feedback"),
        ("POST", "/starter-catalogue"),
        ("POST", "/train"),
    ]:
        assert_problem(api.request(method, path, scopes=["offers:read"], json={}), 403, "forbidden")


def test_paused_ineligible_and_answered_offers_are_not_offered(api):
    settle(api.platform, 30)
    add_customers(api.platform, {"new": {"floor_area": 40}}, customer_class="household")
    api.call("PUT", "/offers/audit", json={"paused": True})
    api.call("PUT", "/offers/solar", json={"eligibility": [{"attribute": "floor_area", "at_least": 60}]})
    api.call("PUT", "/offers/plugs", json={"eligibility": [{"attribute": "class", "one_of": ["household"]}]})
    api.tell("new", "battery", "accepted")
    api.tell("new", "charger", "declined")
    assert api.scores("new").keys() == {"plugs", "heat-pump"}
    assert api.scores("new", category="p").keys() == {"plugs"}
    everything = api.scores("new", include_answered=True)
    assert (len(everything), everything["battery"], everything["charger"]) == (4, 5, 1)
    api.call("DELETE", "/customers/new/feedback/charger")
    assert "charger" in api.scores("new")
    assert "No offer is left" in api.get("/customers/c000")["note"]
