"""The overview's counts, held against what the services really answer for awkward customers. All data is synthetic."""

from collections import Counter
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from meterlens_cli.demo import neighbourhood
from meterlens_ebike.ml.simulator.scenes import plug_in_scene
from meterlens_gateway.customer_view.service import SECTIONS
from meterlens_shared.series.arrays import DAY_S
from tests.end_to_end.faults.load import window_request
from tests.support.product import Product

START = datetime(2025, 1, 1, tzinfo=UTC)
SURVEYED_HOMES = 60
MOVE = START + timedelta(days=30)

# Each customer's meter has their id. Readings are runs of (first day, days, minutes each).
READINGS = {
    "four-weeks": [(0, 28, 30)],
    "a-week": [(0, 7, 30)],
    "six-days": [(0, 6, 30)],
    "half-a-day": [(0, 0.5, 30)],
    "two-days-a-month-apart": [(0, 1, 30), (30, 1, 30)],
    "every-other-day": [(day, 1, 60) for day in range(0, 30, 2)],
    "mornings-only": [(day, 0.5, 60) for day in range(40)],
    "daily": [(0, 60, 1440)],
    "monthly": [(0, 120, 30 * 1440)],
    "a-stray-day-years-later": [(0, 40, 30), (500, 1, 30)],
    "no-time-zone": [(0, 30, 30)],
    "opted-out": [(0, 30, 30)],
    "shop": [(0, 30, 30)],
    "moved-out": [(0, 33, 30)],
    "replaced-meter": [(0, 20, 30)],
    "replacement": [(20, 10, 30)],
}
EXPECTED = {
    "four-weeks": {"traits", "appliances", "forecast"},
    "a-week": {"appliances", "forecast"},
    "six-days": {"appliances"},
    "half-a-day": set(),
    "two-days-a-month-apart": {"appliances"},
    "every-other-day": {"traits", "appliances", "forecast"},
    "mornings-only": {"traits", "appliances"},
    "daily": {"forecast"},
    "monthly": set(),
    "a-stray-day-years-later": {"traits", "appliances", "forecast"},
    "no-time-zone": {"appliances"},
    "opted-out": {"forecast"},
    "shop": {"forecast"},
    "moved-out": {"traits", "appliances", "ebike"},
    "moved-in": {"appliances", "ebike"},
    "replaced-meter": {"traits", "appliances", "forecast"},
    "export-only": {"forecast"},
    "power-only": {"appliances"},
    "unread": set(),
    "no-meter": set(),
}


def readings(meter_id, runs, column="import_kwh"):
    starts_and_steps = [
        (START + timedelta(days=first_day, minutes=minute), timedelta(minutes=minutes))
        for first_day, days, minutes in runs
        for minute in range(0, int(days * 1440), minutes)
    ]
    rows = [
        (meter_id, start, start + step, (0.2 + start.hour / 50) * step.total_seconds() / 3600)
        for start, step in starts_and_steps
    ]
    return pl.DataFrame(rows, ["meter_id", "start", "end", column], orient="row")


def train_traits(product):
    rng = np.random.default_rng(0)
    homes = neighbourhood.make_homes(SURVEYED_HOMES, rng)
    since_s = int(START.timestamp())
    product.import_table("meters", neighbourhood.meters(homes))
    product.import_table("labels", neighbourhood.survey(homes))
    product.import_table("readings", neighbourhood.readings(homes, since_s, since_s + 35 * DAY_S, rng))
    product.run_job("/v1/traits/train")
    return homes.ids


def add_awkward_customers(product):
    product.import_table("readings", pl.concat(readings(meter_id, runs) for meter_id, runs in READINGS.items()))
    product.import_table("readings", readings("export-only", [(0, 10, 30)], "export_kwh"))
    seconds = pl.datetime_range(START, START + timedelta(hours=3), "6s", eager=True)
    product.import_table("power", pl.DataFrame({"meter_id": "power-only", "timestamp": seconds, "power_w": 300.0}))
    for meter_id in [*READINGS, "export-only", "power-only", "unread"]:
        customer_id = "replaced-meter" if meter_id == "replacement" else meter_id
        timezone = None if meter_id == "no-time-zone" else "UTC"
        product.call("PUT", f"/v1/meters/{meter_id}", json={"customer_id": customer_id, "timezone": timezone})
    product.call("PUT", "/v1/meters/moved-out", json={"customer_id": "moved-in", "customer_since": MOVE.isoformat()})
    product.call("PUT", "/v1/customers/opted-out", json={"opted_out": True})
    product.call("PUT", "/v1/customers/shop", json={"class": "business"})
    product.call("PUT", "/v1/customers/no-meter", json={})

    # The earlier tenant's charge leaves an alert, and the later one's only window is the meter's latest.
    windows = list(plug_in_scene(START.timestamp(), duration_s=180))
    windows.append(next(iter(plug_in_scene(MOVE.timestamp() + DAY_S, duration_s=180))))
    for window in windows:
        product.call("POST", "/v1/ebike-monitor/meters/moved-out/windows", **window_request(window))


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    with Product(tmp_path_factory.mktemp("overview"), view_deadline_s=120) as product:
        customer_ids = [*EXPECTED, *train_traits(product)]
        add_awkward_customers(product)
        product.call("POST", "/v1/recommender/starter-catalogue")
        views = product.call("POST", "/v1/views", json={"customer_ids": customer_ids})["items"]
        yield product, {view["customer"]["id"]: view for view in views}


def answered(view):
    return {section for section in SECTIONS if section != "bill" and view[section]["status"] == "ok"}


def test_the_services_answer_for_those_who_have_enough(town):
    _, views = town
    assert {name: answered(views[name]) for name in EXPECTED} == {
        name: sections | {"offers"} for name, sections in EXPECTED.items()
    }


def test_whoever_has_readings_has_a_bill(town):
    _, views = town
    without = {name: view["bill"]["status"] for name, view in views.items() if view["bill"]["status"] != "ok"}
    assert without == dict.fromkeys(["power-only", "unread", "no-meter"], "no_data")


def test_the_overview_counts_those_whom_the_services_answer_for(town):
    product, views = town
    overview = product.call("GET", "/v1/overview")
    answers = Counter(SECTIONS[section][0] for view in views.values() for section in answered(view))
    assert {row["service"]: row["customers"] for row in overview["services"]} == answers
    for row in overview["services"]:
        assert row["customers"] + sum(lack["customers"] for lack in row["lacking"]) == len(views)


def test_a_section_is_its_services_summary_unchanged(town):
    product, _ = town
    for customer_id in ("four-weeks", "moved-out", "power-only"):
        view = product.call("GET", f"/v1/customers/{customer_id}/view")
        for section in answered(view):
            summary = product.call("GET", f"/v1/{SECTIONS[section][0]}/customers/{customer_id}/summary")
            assert view[section]["data"] == summary
