"""A repeat is not computed again, and no change meets an old answer."""

from datetime import timedelta

import numpy as np
import pytest

from meterlens_nilm.ml.model import shipped_path
from meterlens_nilm.service import estimates
from meterlens_shared.registry.archive import unpack_model
from meterlens_shared.series.arrays import DAY_S, Intervals
from meterlens_shared.store.series.readings import erase_readings, write_readings
from meterlens_shared.store.series.samples import erase_power
from tests.services.nilm.household import (
    DAY,
    START,
    START_S,
    add_meter,
    add_power,
    add_readings,
    add_weather,
    hourly_home,
    household,
)
from tests.services.nilm.replies import ask
from tests.support.in_process import assert_problem
from tests.support.releases import empty_registry

PAGES = [f"{owner}/{what}" for owner in ("meters/m", "customers/c") for what in ("breakdown", "runs")]
ROUTES = [*PAGES, "customers/c/summary"]
MAINS_W, APPLIANCES_W = household()
DAY_KWH = MAINS_W.sum() / 6e5


@pytest.fixture
def home(platform):
    add_meter(platform)
    add_power(platform, MAINS_W)


def kwh(client, route, **params):
    return sum(row["kwh"] for row in ask(client, route, **params)["items"])


def boils(client, route, **params):
    return sum(run["appliance"] == "kettle" for run in ask(client, route, **params)["items"])


def erase(platform, meter_id, since_s, until_s):
    with platform.series.write() as connection:
        erase_power(connection, meter_id, since_s, until_s)


def test_a_repeat_is_not_computed_again(client, home, monkeypatch):
    first = [ask(client, route) for route in ROUTES]
    monkeypatch.delattr(estimates, "open_appliances")
    assert [ask(client, route) for route in ROUTES] == first


def test_each_query_has_its_own_answer(client, home):
    route = "meters/m/breakdown"
    noon = "2025-03-29T12:00:00Z"
    assert [len(ask(client, route, step=step)["items"]) for step in ("day", "hour")] == [6, 24 * 6]
    assert kwh(client, route, to=noon) == pytest.approx(MAINS_W[: DAY // 2].sum() / 6e5, abs=1e-4)
    assert ask(client, route, method="cgan")["model"]["method"] == "cgan"
    assert_problem(client.get(f"/v1/nilm/{route}?basis=categories"), 422, "not_enough_data", "kind=readings")
    assert [boils(client, "meters/m/runs", **query) for query in ({}, {"from": noon})] == [6, 3]


@pytest.mark.parametrize("owner", ["meters/m", "customers/c"])
def test_a_correction_and_an_erasure_show_at_once(platform, client, home, owner):
    def found():
        return pytest.approx(kwh(client, f"{owner}/breakdown"), abs=1e-4), boils(client, f"{owner}/runs")

    assert found() == (DAY_KWH, 6)
    corrected_w = MAINS_W - APPLIANCES_W["kettle"] * (np.arange(DAY) < DAY // 2)
    add_power(platform, corrected_w)
    assert found() == (DAY_KWH - 3 * 0.14, 3)
    erase(platform, "m", START_S + 13 * 3600, START_S + 15 * 3600)
    assert found() == (np.delete(corrected_w, np.s_[13 * 600 : 15 * 600]).sum() / 6e5, 2)
    erase(platform, "m", START_S, START_S + DAY_S)
    assert {client.get(f"/v1/nilm/{route}").json()["code"] for route in ROUTES} == {"not_enough_data"}


def test_corrected_readings_show_in_the_categories(platform, client):
    add_meter(platform)
    start = START_S + 3600 * np.arange(48)
    for hour_kwh in (1.0, 2.0):
        with platform.series.write() as connection:
            readings = Intervals(start, start + 3600, np.full(48, hour_kwh), np.zeros(48, np.uint8))
            write_readings(connection, "m", "import", readings)
        for query in ({}, {"basis": "categories"}):
            assert kwh(client, "meters/m/breakdown", **query) == pytest.approx(48 * hour_kwh)


def test_a_new_time_zone_and_a_handover_show_at_once(platform, client, home):
    assert ask(client, "meters/m/breakdown")["items"][0]["start"] == "2025-03-29T00:00:00Z"
    add_meter(platform, timezone="Europe/Berlin")
    assert ask(client, "meters/m/breakdown")["items"][0]["start"] == "2025-03-28T23:00:00Z"
    assert [boils(client, f"{owner}/runs") for owner in ("meters/m", "customers/c")] == [6, 6]
    add_meter(platform, customer_id="next", customer_since=START + timedelta(hours=8), timezone="Europe/Berlin")
    assert [boils(client, f"{owner}/runs") for owner in ("meters/m", "customers/c")] == [4, 2]


def test_a_promotion_and_a_rollback_show_at_once(platform, client, home):
    def models():
        return {tuple(ask(client, route)["model"].values()) for route in ROUTES}

    assert models() == {("gated-unet", 1)}
    archive = shipped_path("cgan").read_bytes()
    added = platform.registry.add(archive, unpack_model(archive).manifest, "imported")
    platform.registry.promote("nilm", added.version)
    assert models() == {("cgan", added.version)}
    platform.registry.roll_back("nilm")
    assert models() == {("gated-unet", 1)}


def summary_during(client, monkeypatch, change):
    """Ask for a summary, and make the change after the request has its cache key but before it reads any series."""
    open_appliances = estimates.open_appliances

    def after_the_change(*arguments):
        change()
        return open_appliances(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(estimates, "open_appliances", after_the_change)
        return ask(client, "customers/c/summary")


def test_data_that_arrives_during_a_request_is_gone_once_erased(platform, client, home, monkeypatch):
    add_meter(platform, "second")
    during = summary_during(client, monkeypatch, lambda: add_power(platform, MAINS_W, "second"))
    assert during["total_kwh"] == pytest.approx(DAY_KWH)
    assert kwh(client, "customers/c/summary") == pytest.approx(2 * DAY_KWH)
    erase(platform, "second", START_S, START_S + DAY_S)
    assert kwh(client, "customers/c/summary") == pytest.approx(DAY_KWH)


def test_readings_and_weather_that_arrive_during_a_request_count_from_the_next(platform, client, monkeypatch):
    readings, weather, _ = hourly_home(28, 0.1)
    add_meter(platform, site_id="s")
    add_meter(platform, "second")
    add_readings(platform, readings)

    during = summary_during(client, monkeypatch, lambda: add_readings(platform, readings, "second"))
    assert ask(client, "customers/c/summary")["meter_ids"] == ["m", "second"]
    with platform.series.write() as connection:
        erase_readings(connection, "second")
    assert ask(client, "customers/c/summary")["meter_ids"] == during["meter_ids"] == ["m"]

    add_meter(platform, "third")  # so that the next answer is not in the cache
    assert len(summary_during(client, monkeypatch, lambda: add_weather(platform, weather))["items"]) == 4
    assert len(ask(client, "customers/c/summary")["items"]) == 6


def test_another_model_under_the_same_version_number_has_its_own_answers(platform, client, home):
    assert ask(client, "customers/c/summary")["model"] == {"method": "gated-unet", "version": 1}
    empty_registry(platform)
    archive = shipped_path("cgan").read_bytes()
    platform.registry.promote(
        "nilm", platform.registry.add(archive, unpack_model(archive).manifest, "imported").version
    )
    assert ask(client, "customers/c/summary")["model"] == {"method": "cgan", "version": 1}
