import csv

import numpy as np
import pytest
from sqlalchemy import func, select

from meterlens_gateway.records.repository import upsert_answers
from meterlens_shared.clock import to_time
from meterlens_shared.series.arrays import DAY_S
from meterlens_shared.store.records.customers import upsert_customers
from meterlens_shared.store.records.meters import upsert_meters
from meterlens_shared.store.tables.traits import trait_features, trait_inferences
from meterlens_traits.models import MODELS
from meterlens_traits.repository.households import find_households
from meterlens_traits.service import audiences, catch_up
from meterlens_traits.service.inferences import infer_households
from tests.services.traits.calls import (
    AUDIENCE,
    chances,
    change,
    get,
    on_both_databases,
    seen_by_recommender,
    train,
    traits,
)
from tests.services.traits.homes import JANUARY, JULY, half_hours, put_home, put_readings, truth
from tests.support.in_process import as_caller, assert_problem, run_job, run_jobs


@pytest.mark.parametrize(
    "path", ["customers/h0", "customers/h0/summary", "catalogue", "relations", "rules", "catalogue/x/audience"]
)
def test_traits_have_a_scope_of_their_own(client, path):
    reply = client.get(f"/v1/traits/{path}", headers=as_caller("records:read", "offers:read", "models:read"))
    assert_problem(reply, 403, "forbidden", "traits:read")


@on_both_databases
def test_a_home_gets_inferred_declared_and_base_rate_traits(client, platform, trained):
    answer = get(client, "h54").json()
    found = traits(client, "h54")
    assert (answer["model"], answer["days_used"], answer["stale"]) == ({"method": "profile", "version": 1}, 28, True)
    assert found["night_heating"]["probability"] > 0.8 > 0.2 > traits(client, "h55")["night_heating"]["probability"]
    assert (found["large"]["source"], found["large"]["auc"] > 0.9) == ("inferred", True)
    assert any("night" in reason["text"] for reason in traits(client, "h48")["night_heating"]["reasons"])
    assert (found["lucky"]["source"], found["lucky"]["reasons"]) == ("base_rate", [])
    assert seen_by_recommender(platform, "h54") == {n: found[n]["probability"] for n in ("large", "night_heating")}

    change(platform, upsert_answers, ("h54", "residents", 1))
    assert [traits(client, "h54")["large"][field] for field in ("source", "probability")] == ["declared", 0]
    change(platform, upsert_answers, ("h54", "night_heating", False))
    assert seen_by_recommender(platform, "h54") == {"night_heating": 0}

    catalogue = {trait["name"]: trait for trait in client.get("/v1/traits/catalogue").json()["items"]}
    assert (catalogue["large"]["rule"]["threshold"], catalogue["lucky"]["status"]) == (2.5, "weak")
    relations = client.get("/v1/traits/relations").json()
    assert (relations["traits"], relations["matrix"][0][0]) == (["large", "night_heating"], 1)


def test_the_interval_the_zone_and_gaps_make_little_difference(client, platform, trained):
    kwh = half_hours(54)
    gappy = kwh.copy()
    gappy[np.random.default_rng(0).random(kwh.shape) < 0.1] = np.nan
    gappy[9:13] = np.nan
    gappy[20, 5] = -3
    put_home(platform, "quarters", np.repeat(kwh / 2, 2, axis=1))
    put_home(platform, "shanghai", kwh, timezone="Asia/Shanghai", offset_s=8 * 3600)
    put_home(platform, "hours", kwh[:, ::2] + kwh[:, 1::2])
    put_home(platform, "gappy", gappy)

    usual = chances(client, "h54")
    assert chances(client, "quarters") == chances(client, "shanghai") == usual
    assert chances(client, "hours") == pytest.approx(usual, abs=0.05)
    assert chances(client, "gappy") == pytest.approx(usual, abs=0.05)


def test_homes_that_cannot_be_inferred_say_why(client, platform, trained):
    put_home(platform, "dead", np.zeros((28, 48)))
    put_home(platform, "negative", -half_hours(0))
    for name in ("dead", "negative"):
        trait = traits(client, name)["night_heating"]
        assert (trait["source"], trait["probability"], "dead" in trait["detail"]) == ("base_rate", 0.5, True)

    put_home(platform, "short", half_hours(0, days=20))
    put_home(platform, "daily", np.ones((60, 1)))
    put_home(platform, "zoneless", half_hours(0), timezone=None)
    put_home(platform, "unread")
    change(platform, upsert_customers, {"id": "meterless"}, {"id": "h50", "customer_class": "business"})
    causes = {
        "short": "20 days",
        "daily": "longer than 60 minutes",
        "zoneless": "timezone",
        "unread": "no readings",
        "meterless": "no meter",
    }
    for name, cause in causes.items():
        assert_problem(get(client, name), 422, "not_enough_data", cause)
    assert get(client, "h50").json()["code"] == "not_applicable"
    assert_problem(get(client, "nobody"), 404, "not_found")

    change(platform, upsert_answers, ("meterless", "lucky", True))
    assert traits(client, "meterless")["lucky"]["source"] == "declared"


def test_an_answer_follows_corrections_and_changes_of_meter_at_once(client, platform, trained):
    assert chances(client, "h54")["night_heating"] > 0.8
    put_readings(platform, "h54", half_hours(55))
    assert chances(client, "h54") == chances(client, "h55")

    change(platform, upsert_meters, {"id": "spare", "customer_id": "h54", "timezone": "UTC"})
    assert get(client, "h54").json()["skipped_meters"] == [{"meter_id": "spare", "reason": "it has no readings"}]

    change(platform, upsert_customers, {"id": "newcomer"})
    change(
        platform,
        upsert_meters,
        {"id": "h55", "customer_id": "newcomer", "customer_since": to_time((JANUARY + 25) * DAY_S)},
    )
    assert_problem(get(client, "newcomer"), 422, "not_enough_data", "3 days")
    assert_problem(get(client, "h55"), 422, "not_enough_data", "25 days")


def test_a_replaced_meter_is_not_counted_twice_and_a_second_meter_adds_up(client, platform, trained):
    kwh = half_hours(54)
    put_home(platform, "replaced", kwh[:15])
    put_home(platform, "split", kwh / 2)
    change(platform, upsert_meters, {"id": "new", "customer_id": "replaced", "timezone": "UTC"})
    change(platform, upsert_meters, {"id": "zoneless", "customer_id": "split"})
    put_readings(platform, "new", kwh[14:], JANUARY + 14)
    put_readings(platform, "zoneless", kwh / 2)

    assert chances(client, "replaced") == chances(client, "split") == chances(client, "h54")
    assert get(client, "replaced").json()["data_until"] == "2024-02-05T00:00:00Z"


@on_both_databases
def test_a_season_that_training_never_saw_is_corrected_for_once_it_has_homes(client, platform, trained):
    put_home(platform, "alone", half_hours(54, JULY - 60), JULY - 60)
    assert get(client, "alone").json()["season_matched"] is False

    for number in range(100, 132):
        put_home(platform, f"h{number}", half_hours(number, JULY), JULY)

    assert get(client, "h100").json()["season_matched"] is True
    right = [(chances(client, f"h{n}")["large"] > 0.5) == (truth(n)["residents"] >= 3) for n in range(100, 132)]
    assert np.mean(right) > 0.9


@on_both_databases
def test_opting_out_removes_a_customer_from_answers_audiences_training_and_the_store(client, platform, trained):
    get(client, "h0").raise_for_status()
    before = find_households(platform, ["h0"])
    change(platform, upsert_customers, {"id": "h0", "opted_out": True})

    assert get(client, "h0").json()["code"] == "opted_out"
    assert "h0" not in [row["customer_id"] for row in client.get(AUDIENCE, params={"size": 1000}).json()["items"]]
    assert train(client, platform, gamma=1)["summary"]["customers"] == 47
    # As a request that was already under way would.
    infer_households(platform, MODELS.live(platform), before)
    with platform.records.read() as connection:
        for table in (trait_features, trait_inferences):
            assert connection.scalar(select(func.count()).where(table.c.customer_id == "h0")) == 0


def test_an_audience_ranks_the_likely_and_takes_in_new_homes(client, platform, trained):
    put_home(platform, "h68", half_hours(68))

    audience = client.get(AUDIENCE, params={"size": 35}).json()

    assert {row["customer_id"] for row in audience["items"]} == {f"h{number}" for number in range(0, 69, 2)}
    assert audience["candidates"] == 69 - 24  # Those who declared a no are left out.
    assert audience["lift_curve"][0]["lift"] == 2
    rows = list(
        csv.DictReader(client.get(AUDIENCE, params={"size": 35, "format": "csv", "control_share": 0.3}).iter_lines())
    )
    assert (len(rows), {row["group"] for row in rows}) == (35, {"target", "control"})
    assert_problem(client.get("/v1/traits/catalogue/lucky/audience"), 422, "not_enough_data", "do not predict")
    assert_problem(client.get("/v1/traits/catalogue/tall/audience"), 404, "not_found", "tall")


@on_both_databases
def test_a_large_fleets_audience_waits_for_one_run_when_many_are_behind(client, platform, trained, monkeypatch):
    monkeypatch.setattr(catch_up, "MAX_CHECKED_FOR_READINGS", 10)
    monkeypatch.setattr(audiences, "MAX_INFERRED_BY_SERVICE", 5)
    put_home(platform, "short", half_hours(0, days=3))
    platform.registry.promote("traits", train(client, platform, method="dismtrl", promote="never")["version"])

    first = client.get(AUDIENCE)
    second = client.get(AUDIENCE)
    assert_problem(first, 409, "conflict")
    assert first.json()["job_id"] == second.json()["job_id"]
    run_jobs(platform)

    assert platform.jobs.get(first.json()["job_id"]).result.items() >= {"ok": 68, "no_data": 1}.items()
    monkeypatch.setattr(audiences, "MAX_INFERRED_BY_SERVICE", 0)
    assert client.get(AUDIENCE).json()["model"] == {"method": "dismtrl", "version": 2}


def test_a_worse_model_does_not_go_live(client, platform, trained):
    outcome = train(client, platform, method="dismtrl", gamma=1000)

    assert (outcome["promoted"], outcome["compared_metrics"]) == (False, trained["metrics"])
    assert get(client, "h54").json()["model"]["version"] == 1


def test_a_model_with_only_weak_traits_gives_base_rates(client, platform):
    for number in range(48):
        put_home(platform, f"h{number}", half_hours(number), answers={"lucky": truth(number)["lucky"]})
    put_home(platform, "new", half_hours(50))
    train(client, platform, gamma=1)

    assert traits(client, "new")["lucky"]["detail"] == "The readings do not predict this trait."
    assert client.get("/v1/traits/relations").json()["matrix"] == []


def test_cvxpy_can_be_chosen_and_agrees(client, platform, neighbourhood):
    answers = []
    for solver in ("proximal", "cvxpy"):
        outcome = train(client, platform, method="dismtrl", gamma=0.3, solver=solver, promote="always")
        answers.append(chances(client, "h54"))

    assert (outcome["summary"]["solver"], outcome["summary"]["questions_without_rule"]) == ("cvxpy", ["residents"])
    assert answers[1] == pytest.approx(answers[0], abs=0.005)


def test_training_without_enough_labels_fails_and_names_the_cause(client, platform):
    assert "Import `labels`" in run_job(platform, client.post("/v1/traits/train")).error.detail
    put_home(platform, "unread", answers={"pets": True})
    assert "pets has 0 and 0" in run_job(platform, client.post("/v1/traits/train")).error.detail
    for number in range(21):
        put_home(platform, f"h{number}", half_hours(number), answers={"pets": True})

    error = run_job(platform, client.post("/v1/traits/train")).error

    assert (error.code, "pets has 21 and 0" in error.detail) == ("not_enough_data", True)
    assert get(client, "h0").json()["code"] == "no_model"


@on_both_databases
def test_rules_are_stated_listed_and_deleted(client):
    rule = {"question": "dwelling", "kind": "one_of", "values": ["flat", 3]}
    client.put("/v1/traits/rules/flat", json=rule).raise_for_status()
    for wrong in ({"kind": "at_least"}, {"kind": "one_of", "values": []}, {"kind": "above_median", "threshold": 1}):
        assert client.put("/v1/traits/rules/flat", json={"question": "dwelling"} | wrong).status_code == 422

    assert client.get("/v1/traits/rules").json()["items"] == [rule | {"trait": "flat", "threshold": None}]
    assert client.delete("/v1/traits/rules/flat").status_code == 204
    assert_problem(client.delete("/v1/traits/rules/flat"), 404, "not_found")
