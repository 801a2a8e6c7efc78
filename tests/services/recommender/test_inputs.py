"""Readings and traits as the recommender's inputs."""

import numpy as np
import pytest
from sqlalchemy import update

from meterlens_recommender.service import audiences, usage
from meterlens_shared.clock import now, to_seconds, to_time
from meterlens_shared.consumption.repository import customer_subjects
from meterlens_shared.series.arrays import DAY_S, Intervals
from meterlens_shared.store.records.meters import upsert_meters
from meterlens_shared.store.tables.series import readings
from tests.services.recommender.town import add_customers, add_inferences, add_traits_model, settle
from tests.support.in_process import assert_problem, run_job
from tests.support.stored import store_readings

NEW_YEAR_S = 1_767_225_600  # 2026


def give_meter(platform, customer_id, kwh_a_day, meter_id=None, first_day=0, days=14, since_s=NEW_YEAR_S):
    meter_id = meter_id or customer_id
    start = since_s + DAY_S * (first_day + np.arange(days))
    with platform.records.write() as connection:
        upsert_meters(connection, [{"id": meter_id, "timezone": "UTC", "customer_id": customer_id}])
    kwh = np.broadcast_to(kwh_a_day, days).astype(float)
    store_readings(platform, meter_id, Intervals(start, start + DAY_S, kwh, np.zeros(days, np.uint8)))


def daily_consumption(platform, customer_id):
    return usage.read_usage(platform, customer_subjects(platform, [customer_id]))[customer_id].figures.get(
        "daily_consumption"
    )


def test_readings_are_an_input_and_stay_with_their_customer(api):
    ids, ratings = settle(api.platform, 100)
    add_customers(api.platform, {"new": {}, "next": {}})
    for customer_id, kwh in zip([*ids, "new"], [*ratings[:, 1], 5], strict=True):
        give_meter(api.platform, customer_id, kwh)
    api.train()
    answer = api.get("/customers/new", category="b")
    assert (answer["data_until"], answer["stale"]) == ("2026-01-15T00:00:00Z", True)
    assert answer["items"][0]["reasons"][0]["text"] == "It does better with customers whose daily consumption is high."
    give_meter(api.platform, "new", 1)
    assert api.scores("new")["battery"] < answer["items"][0]["score"] - 1.5

    with api.platform.records.write() as connection:
        upsert_meters(connection, [{"id": "new", "customer_id": "next"}])
    assert api.get("/customers/next")["basis"] == "popularity"


@pytest.mark.parametrize(
    ("first_day", "days", "expected"),
    [
        pytest.param(0, 14, 14, id="side by side"),
        pytest.param(-14, 14, 7, id="replaced"),
        pytest.param(-13, 14, (13 * 4 + 14 * 10) / 27, id="replaced, with a day's overlap"),
        pytest.param(-100, 14, 7, id="stopped months before"),
        pytest.param(-900, 400, 10, id="stopped over a year before"),
        pytest.param(3, 3, 10, id="under a week"),
    ],
)
def test_two_meters_add_up_only_while_both_ran(platform, first_day, days, expected):
    add_customers(platform, {"c": {}})
    give_meter(platform, "c", 10)
    give_meter(platform, "c", 4, "other", first_day, days)

    assert daily_consumption(platform, "c") == pytest.approx(expected)


def test_readings_beyond_a_tenure_do_not_count(platform):
    since_s = (to_seconds(now()) // DAY_S - 10) * DAY_S
    add_customers(platform, {"leaving": {}, "next": {}})
    give_meter(platform, "leaving", [2] * 12 + [50] * 8, days=20, since_s=since_s)
    handover = {"id": "leaving", "customer_id": "next", "customer_since": to_time(since_s + 12 * DAY_S)}
    with platform.records.write() as connection:
        upsert_meters(connection, [handover])

    assert daily_consumption(platform, "leaving") == 2
    assert daily_consumption(platform, "next") is None


def test_one_customers_damaged_readings_fail_nobody_else(api, caplog):
    ids, ratings = settle(api.platform, 40)
    add_customers(api.platform, {"sound": {}, "damaged": {}})
    for customer_id, kwh in zip([*ids, "sound", "damaged"], [*ratings[:, 1], 5, 5], strict=True):
        give_meter(api.platform, customer_id, kwh)
    with api.platform.series.write() as connection:
        connection.execute(update(readings).where(readings.c.meter_id.in_(["damaged", ids[0]])).values(kwh=b"?"))

    assert api.train()["summary"]["customers"] == 39
    assert "Unexpected error" in caplog.text
    assert [member["customer_id"] for member in api.get("/offers/solar/audience", size=9)["items"]] == ["sound"]
    counts, results = api.run_fleet()
    assert (counts["ok"], counts["failed"], results["damaged"].status) == (40, 2, "failed")


def test_only_the_live_traits_models_inferences_count(each_api):
    api = each_api
    ids, ratings = settle(api.platform, 60)
    add_customers(api.platform, {"new": {"floor_area": 90}})
    lives_alone = dict(zip(ids, ratings[:, 1] / 5, strict=True)) | {"new": 1}
    first = add_traits_model(api.platform)
    add_inferences(api.platform, first, lives_alone)
    api.train()
    with_traits = api.scores("new")
    without = api.scores("new", scopes=["offers:read"])
    assert with_traits != without

    second = add_traits_model(api.platform)
    assert api.scores("new") == without
    assert_problem(api.request("GET", "/offers/solar/audience"), 409, "conflict", "brought up to date")
    assert api.get("/offers/solar/audience", scopes=["offers:read"])["candidates"] == 1
    assert api.train(use_traits=False, promote="never")["summary"]["customers"] == 60
    waiting = run_job(api.platform, api.request("POST", "/train"))
    assert (waiting.status, "brought up to date" in waiting.message) == ("queued", True)

    add_inferences(api.platform, second, lives_alone)
    assert api.scores("new") == with_traits
    assert api.get("/offers/solar/audience")["candidates"] == 1
    api.platform.registry.roll_back("traits")
    assert api.scores("new") == without


@pytest.mark.parametrize("from_a_run", [False, True])
def test_a_meter_that_reads_zero_is_no_input_and_no_prospect(api, monkeypatch, from_a_run):
    ids, ratings = settle(api.platform, 40)
    add_customers(api.platform, {"sound": {}, "dead": {}, "died": {}, "one-of-two": {}})
    for customer_id, kwh in zip([*ids, "sound", "dead", "one-of-two"], [*ratings[:, 1], 5, 0, 0], strict=True):
        give_meter(api.platform, customer_id, kwh)
    give_meter(api.platform, "died", [5] * 10 + [0] * 30, days=40)
    give_meter(api.platform, "one-of-two", 5, "second")
    api.train()
    if from_a_run:
        monkeypatch.setattr(audiences, "MAX_SCORED_NOW_FROM_READINGS", 0)
        api.run_fleet()

    audience = api.get("/offers/audit/audience", size=9)
    assert {member["customer_id"] for member in audience["items"]} == {"sound", "one-of-two"}
    assert audience["notes"][0].startswith("2 customers are left out")
    answer = api.get("/customers/dead")
    assert (answer["meter_reads_zero"], answer["basis"]) == (True, "popularity")


def test_a_reason_names_a_trait_only_where_its_probability_bears_that_out(api):
    ids, ratings = settle(api.platform, 100)
    add_customers(api.platform, {"unlikely": {}, "likely": {}})
    rare = dict(zip(ids, ratings[:, 1] / 250, strict=True))
    add_inferences(api.platform, add_traits_model(api.platform), rare | {"unlikely": 0.02, "likely": 0.9})
    api.train()

    def trait_reasons(customer_id):
        (battery,) = api.get(f"/customers/{customer_id}", category="b")["items"]
        return [reason["text"] for reason in battery["reasons"] if reason["kind"] == "trait"]

    assert trait_reasons("unlikely") == []
    assert trait_reasons("likely") == ["It does better with customers who probably have the trait “lives alone”."]
