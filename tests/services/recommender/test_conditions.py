"""Conditions on customers, in audiences and in offers' eligibility."""

import json

import pytest

from meterlens_gateway.records.repository import upsert_answers
from meterlens_shared.clock import now
from meterlens_shared.schemas.traits import Rule
from meterlens_shared.store.database import upsert
from meterlens_shared.store.records.meters import upsert_meters
from meterlens_shared.store.tables.equipment import equipment_inferences
from meterlens_traits.repository.survey import upsert_rule
from tests.services.recommender.town import add_customers, add_inferences, add_traits_model, settle
from tests.support.in_process import assert_problem


def add_street(platform):
    settle(platform, 0)
    add_customers(platform, {"a": {"area": 50}, "b": {"area": 100}, "c": {"area": 150}, "d": {"has_ev": False}})
    with platform.records.write() as connection:
        upsert_answers(connection, [("a", "heat_pump", True), ("b", "heat_pump", False), ("d", "lives_alone", True)])
        upsert_meters(
            connection,
            [{"id": id_, "customer_id": id_, "timezone": "UTC", "attributes": {"feeder": f"F{id_}"}} for id_ in "abc"],
        )
        found = {"name": "ev", "data_until": now(), "model": ""}
        upsert(connection, equipment_inferences, [found | {"customer_id": id_, "probability": 0.9} for id_ in "ad"])
    add_inferences(platform, add_traits_model(platform), {"a": 0.9, "b": 0.2, "c": 0.6})


def chosen(api, *conditions, offer_id="solar"):
    audience = api.get(f"/offers/{offer_id}/audience", size=9, where=list(map(json.dumps, conditions)))
    return "".join(sorted(member["customer_id"] for member in audience["items"]))


def test_conditions_choose_an_audience_and_who_is_eligible(each_api):
    api = each_api
    add_street(api.platform)
    cases = {
        "bc": [{"attribute": "area", "at_least": 100}],
        "bcd": [{"answer": "heat_pump", "not": True}],
        "acd": [{"trait": "lives_alone"}],
        "a": [{"equipment": "ev"}],
        "ab": [{"group": "feeder", "one_of": ["Fa", "Fb"]}],
        "c": [{"trait": "lives_alone"}, {"answer": "heat_pump", "not": True}, {"attribute": "area", "at_least": 0}],
    }
    for expected, conditions in cases.items():
        assert chosen(api, *conditions) == expected
        api.call("PUT", "/offers/plugs", json={"eligibility": conditions})
        assert chosen(api, offer_id="plugs") == expected
        assert "".join(id_ for id_ in "abcd" if "plugs" in api.scores(id_)) == expected


def test_nobody_is_offered_what_they_said_they_have(api):
    add_street(api.platform)
    add_customers(api.platform, {"e": {"Has a heat pump": True}, "f": {}})
    with api.platform.records.write() as connection:
        upsert_answers(connection, [("f", "heating", "Heat pump")])
        upsert_rule(connection, "heat_pump", Rule(question="heating", kind="one_of", values=["heat pump"]))

    assert chosen(api, offer_id="heat-pump") == "bcd"
    assert "heat-pump" not in api.scores("a")
    api.call("PUT", "/offers/heat-pump", json={"eligibility": [{"answer": "heat_pump"}]})
    assert chosen(api, offer_id="heat-pump") == "a"


@pytest.mark.parametrize(
    ("condition", "naming"),
    [
        ({"attribute": "heat_pump", "none_of": [True]}, "Name it with `answer`"),
        ({"attribute": "Area", "at_least": 1}, "No customer has the attribute 'Area'"),
        ({"attribute": "feeder", "one_of": ["Fa"]}, "Name it with `group`"),
        ({"answer": "pets"}, "Nobody has answered"),
        ({"trait": "rich"}, "no trait 'rich'"),
        ({"equipment": "ebike"}, "equipment"),
        ({"group": "area", "at_least": 1}, "No meter has"),
        ({"trait": "lives_alone", "at_least": 50}, "from 0 to 1"),
        ({"trait": "lives_alone", "answer": "heat_pump"}, "exactly one"),
    ],
)
def test_a_rule_that_names_something_unknown_is_refused(api, condition, naming):
    add_street(api.platform)
    as_filter = api.request("GET", "/offers/solar/audience", params={"where": json.dumps(condition)})
    as_rule = api.request("PUT", "/offers/solar", json={"eligibility": [condition]})
    for reply in (as_filter, as_rule):
        assert_problem(reply, 422, "invalid_input", naming)


def test_a_condition_needs_the_scope_of_what_it_tests(api):
    add_street(api.platform)
    scopes = ["offers:read", "offers:write"]
    condition = {"trait": "lives_alone"}
    campaign = {"offer_id": "solar", "audience": {"where": [condition]}}
    for reply in (
        api.request("GET", "/offers/solar/audience", scopes, params={"where": json.dumps(condition)}),
        api.request("PUT", "/offers/solar", scopes, json={"eligibility": [condition]}),
        api.request("POST", "/campaigns", scopes, json=campaign),
    ):
        assert_problem(reply, 403, "forbidden", "traits:read")
    offer = api.call("PUT", "/offers/solar", json={"eligibility": [condition]})
    assert api.call("PUT", "/offers/solar", scopes=scopes, json=offer) == offer
