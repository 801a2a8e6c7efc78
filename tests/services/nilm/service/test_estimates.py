"""Which meters' data an answer rests on."""

from dataclasses import replace
from datetime import datetime, timedelta
from unittest.mock import Mock

import numpy as np
import pytest

from meterlens_nilm.service import estimates, sources
from meterlens_shared.series.arrays import DAY_S
from tests.services.nilm.household import (
    DAY,
    START,
    START_S,
    add_meter,
    add_net_load,
    add_power,
    add_readings,
    add_weather,
    charging,
    hourly_home,
    household,
    sunshine,
)
from tests.services.nilm.replies import ask, every_item, total
from tests.support.in_process import assert_problem


def test_a_meter_with_readings_alone_gets_categories(platform, client):
    readings, weather, truth = hourly_home(60, 0.1)
    add_meter(platform, site_id="s")
    add_readings(platform, readings)
    summary = client.get("/v1/nilm/customers/c/summary").json()
    assert [item["name"] for item in summary["items"]] == ["always_on", "ev_charging", "solar", "rest"]
    assert [untold["name"] for untold in summary["cannot_tell"]] == ["heating", "cooling"]
    assert "site_id" in summary["note"]

    add_weather(platform, weather)
    summary = client.get("/v1/nilm/customers/c/summary").json()
    assert (summary["basis"], summary["hours_of_data"], len(summary["items"])) == ("categories", 30 * 24, 6)
    # The last hour is past London's midnight.
    assert summary["total_kwh"] == pytest.approx(readings.kwh[-30 * 24 - 1 : -1].sum())

    page = client.get("/v1/nilm/meters/m/breakdown", params={"step": "month"}).json()
    assert page["note"].startswith("Estimated")
    assert sum(row["kwh"] for row in page["items"]) == pytest.approx(readings.kwh.sum())
    heating = sum(row["kwh"] for row in page["items"] if row["name"] == "heating")
    assert heating == pytest.approx(truth["heating"].sum(), rel=0.1)


@pytest.mark.parametrize("overlap_hours", [0, 12])
def test_a_replaced_meter_and_its_successor_have_one_weather_fit(platform, client, overlap_hours):
    readings, weather, _ = hourly_home(60, 0.1)
    add_weather(platform, weather)
    add_meter(platform, "whole", "unchanged", site_id="s")
    add_readings(platform, readings, "whole")
    swap = 50 * 24 + 9  # the new meter has too few days for a fit of its own
    for meter_id, own in (("old", readings[: swap + overlap_hours]), ("new", readings[swap:])):
        add_meter(platform, meter_id, site_id="s")
        add_readings(platform, own, meter_id)

    summary = ask(client, "customers/c/summary")
    expected = ask(client, "customers/unchanged/summary")
    assert (summary["hours_of_data"], summary["meter_ids"]) == (30 * 24, ["new", "old"])
    assert summary["items"] == [pytest.approx(item) for item in expected["items"]]
    assert summary["note"] == expected["note"]
    rows = every_item(client, "customers/c/breakdown")
    for meter_id, own in (("old", readings[:swap]), ("new", readings[swap:])):
        own_rows = [row for row in rows if row["meter_id"] == meter_id]
        assert total(own_rows) == pytest.approx(own.kwh.sum())
        assert total(own_rows, "heating") > 0


def test_power_that_a_replaced_meter_and_its_successor_both_read_counts_once(platform, client):
    mains_w, _ = household(3)
    add_meter(platform, "old")
    add_meter(platform, "new")
    add_power(platform, mains_w[: 2 * DAY + DAY // 2], "old")
    add_power(platform, mains_w[2 * DAY :], "new", start_s=START_S + 2 * DAY_S)
    summary = ask(client, "customers/c/summary")
    assert (summary["hours_of_data"], summary["total_kwh"]) == (72, pytest.approx(mains_w.sum() / 6e5))
    boils = [run["meter_id"] for run in every_item(client, "customers/c/runs") if run["appliance"] == "kettle"]
    assert boils == ["new"] * 6 + ["old"] * 12


def test_meters_that_read_side_by_side_are_added_up(platform, client):
    readings, _, _ = hourly_home(3)
    for meter_id in ("house", "garage"):
        add_meter(platform, meter_id, timezone="UTC")
        add_readings(platform, readings, meter_id)
    add_meter(platform, "silent")
    summary = ask(client, "customers/c/summary")
    assert (summary["hours_of_data"], summary["total_kwh"]) == (2 * 72, pytest.approx(2 * readings.kwh.sum()))
    assert [meter["meter_id"] for meter in summary["skipped_meters"]] == ["silent"]


def test_a_reading_that_spans_a_change_of_customer_is_shown_to_neither(platform, client):
    readings, _, _ = hourly_home(4)
    add_meter(platform)
    add_readings(platform, replace(readings, kwh=np.ones(96)))
    add_power(platform, np.full(96 * 60, 60_000.0), step_s=60)
    add_meter(platform, customer_id="next", customer_since=START + timedelta(days=2, seconds=30))
    for owner, hours, minutes in (("customers/c", 48, 2880), ("customers/next", 47, 2879), ("meters/m", 47, 2879)):
        assert total(every_item(client, f"{owner}/breakdown", basis="categories")) == pytest.approx(hours)
        assert total(every_item(client, f"{owner}/breakdown", basis="appliances")) == pytest.approx(minutes)


def test_categories_need_a_day_of_readings_of_an_hour_or_shorter(platform, client):
    readings, _, _ = hourly_home(10)
    daily = replace(readings, end=readings.start + DAY_S)[48::24]
    add_meter(platform)
    add_readings(platform, daily)
    add_readings(platform, readings[:23])
    assert_problem(client.get("/v1/nilm/customers/c/summary"), 422, "not_enough_data", "a day of readings")
    add_readings(platform, readings[:24])
    assert ask(client, "customers/c/summary")["hours_of_data"] == 24


def test_old_fine_power_does_not_hide_newer_readings(platform, client):
    readings, _, _ = hourly_home(40)
    add_meter(platform)
    add_power(platform, household()[0])
    add_readings(platform, readings[: 5 * 24])
    assert ask(client, "customers/c/summary")["basis"] == "appliances"
    add_readings(platform, readings)
    assert ask(client, "customers/c/summary")["basis"] == "categories"
    assert ask(client, "meters/m/breakdown")["basis"] == "appliances"
    assert ask(client, "meters/m/breakdown", **{"from": START + timedelta(days=9)})["basis"] == "categories"


def test_a_summary_by_appliance_is_of_the_bills_period_and_follows_new_power(platform, client, monkeypatch):
    readings, _, _ = hourly_home(35)
    add_meter(platform)
    add_readings(platform, readings)
    add_power(platform, np.full(35 * 1440, 500.0), step_s=60)
    bill, summary = (ask(client, f"customers/c/{route}") for route in ("bill", "summary"))
    assert (summary["basis"], summary["total_kwh"]) == ("appliances", pytest.approx(30 * 12))
    for ours, theirs in (("start", "start"), ("data_until", "end")):
        assert datetime.fromisoformat(summary[ours]) == datetime.fromisoformat(bill[theirs])

    monkeypatch.setattr(sources, "disaggregate", network := Mock(wraps=sources.disaggregate))
    add_power(platform, np.full(60, 1500.0), step_s=60, start_s=START_S + 15 * DAY_S)
    assert ask(client, "customers/c/summary")["total_kwh"] == pytest.approx(30 * 12 + 1)
    assert network.call_count == 1  # the other weeks are as they were


@pytest.mark.parametrize("has_daily_readings", [False, True])
def test_the_bill_leaves_the_summary_ready_and_as_it_would_have_been(platform, client, monkeypatch, has_daily_readings):
    readings, weather, _ = hourly_home(300, 0.1)
    net_kwh = readings.kwh + charging(readings) - sunshine(readings)
    add_weather(platform, weather)
    for id_ in ("billed", "unbilled"):
        add_meter(platform, id_, id_, site_id="s")
        add_net_load(platform, readings[96:], net_kwh[96:], id_)
        if has_daily_readings:
            add_readings(platform, replace(readings[:96:24], end=readings.end[23:96:24]), id_)
    expected = ask(client, "customers/unbilled/summary")
    ask(client, "customers/billed/bill")
    monkeypatch.delattr(estimates, "open_profiles")
    summary = ask(client, "customers/billed/summary")
    assert summary["items"] == [pytest.approx(item) for item in expected["items"]]
    assert len(summary["items"]) == 6


def test_appliances_are_found_in_power_that_panels_make_negative(platform, client):
    mains_w, appliances = household()
    solar_w = 3500 * np.clip(np.sin((np.arange(DAY) / DAY - 0.25) * 2 * np.pi), 0, None)
    add_meter(platform)
    add_power(platform, mains_w - solar_w)
    summary = ask(client, "customers/c/summary")
    kwh = {item["name"]: item["kwh"] for item in summary["items"]}
    assert summary["total_kwh"] == pytest.approx((mains_w - solar_w).sum() / 6e5, abs=0.01)
    assert kwh["kettle"] == pytest.approx(appliances["kettle"].sum() / 6e5, rel=0.1)
    assert -kwh["solar"] == pytest.approx(0.94 * solar_w.sum() / 6e5, rel=0.05)
    assert "the least" in summary["note"]
