from datetime import date, timedelta

import numpy as np
import pytest
from sqlalchemy import select

from meterlens_nilm.equipment import repository
from meterlens_nilm.tasks.fleet import FLEET
from meterlens_shared.schemas.nilm.equipment import EquipmentRecord, equipment_records
from meterlens_shared.store.records.equipment import known_equipment
from meterlens_shared.store.series.readings import erase_readings
from meterlens_shared.store.tables.equipment import equipment_inferences
from tests.services.nilm.household import (
    START,
    add_meter,
    add_net_load,
    add_readings,
    add_weather,
    change_customer,
    charging,
    hourly_home,
    sunshine,
    with_kwh,
)
from tests.services.nilm.replies import ask, every_item, total
from tests.support.fleet import fleet_rows
from tests.support.in_process import assert_problem, run_job

READINGS, WEATHER, _ = hourly_home(120)
FOUR_WEEKS = READINGS[: 28 * 24]


def equipment(client, owner="customers/c"):
    return {item["name"]: item for item in ask(client, f"{owner}/equipment")["items"]}


def add_home(platform, customer_id, extra_kwh=0, readings=FOUR_WEEKS, **attributes):
    add_meter(platform, customer_id, customer_id)
    add_readings(platform, with_kwh(readings, readings.kwh + extra_kwh), customer_id)
    if attributes:
        change_customer(platform, customer_id, attributes=attributes)


def run_fleet(platform, *customer_ids):
    fleet_rows(FLEET, platform, list(customer_ids))


def stored(platform):
    with platform.records.read() as connection:
        return set(connection.scalars(select(equipment_inferences.c.customer_id)))


def days_from_start(item):
    return (date.fromisoformat(item["since"]) - START.date()).days


def test_a_new_ev_and_new_panels_have_their_size_and_their_date(platform, client):
    add_meter(platform)
    add_net_load(platform, READINGS, READINGS.kwh + charging(READINGS, 7.2, 75) - sunshine(READINGS, 4, 45))
    found = equipment(client)
    assert found == equipment(client, "meters/m")
    assert list(found) == ["ev", "solar", "ebike"]
    assert min(found["ev"]["probability"], found["solar"]["probability"]) > 0.9
    assert (found["ev"]["size_kw"], found["solar"]["size_kw"]) == pytest.approx((7.2, 4), rel=0.1)
    assert 75 <= days_from_start(found["ev"]) <= 80
    assert 45 <= days_from_start(found["solar"]) <= 47
    assert "simulated" in found["ebike"]["note"]


@pytest.mark.parametrize(
    ("kw", "kwh", "spread", "is_car"), [(7.2, 14, 0, True), (7.2, 20, 0.2, True), (3, 6, 0.2, False)]
)
def test_a_car_on_a_nightly_timer_is_found_and_a_water_heater_is_not(platform, client, kw, kwh, spread, is_car):
    day, hour = np.divmod(np.arange(len(READINGS)), 24)
    hours = kwh / kw * np.random.default_rng(0).lognormal(0, spread, 120)
    add_home(platform, "c", kw * np.clip(hours[day] - hour, 0, 1), READINGS)
    assert (equipment(client)["ev"]["probability"] > 0.5) == is_car


def test_four_weeks_of_import_alone_show_panels_but_not_their_size(platform, client):
    add_home(platform, "c", -np.minimum(sunshine(FOUR_WEEKS), FOUR_WEEKS.kwh))
    found = equipment(client)
    assert found["solar"]["probability"] > 0.9
    assert found["solar"]["size_kw"] is None
    assert found["ev"]["probability"] < 0.05
    assert (found["ev"]["size_kw"], found["ev"]["since"]) == (None, None)
    assert "Export is not read" in ask(client, "customers/c/summary")["note"]


def test_panels_that_never_cover_the_load_show_in_its_shape(platform, client):
    readings, _, _ = hourly_home(240)
    net_kwh = readings.kwh + 1 - sunshine(readings, 1)
    assert net_kwh.min() > 0.1
    add_home(platform, "c", net_kwh - readings.kwh, readings)
    add_home(platform, "none", 1, readings)
    assert equipment(client)["solar"]["probability"] > 0.5 > equipment(client, "customers/none")["solar"]["probability"]


@pytest.mark.parametrize(("heating_kw", "cooling_kw"), [(0.1, 0), (0, 0.25)])
def test_heating_and_air_conditioning_are_told_apart(platform, client, heating_kw, cooling_kw):
    readings, weather, truth = hourly_home(240, heating_kw, cooling_kw)
    add_meter(platform, site_id="s")
    add_readings(platform, readings)
    add_weather(platform, weather)
    found = equipment(client)
    for name, kwh in (("electric_heating", truth["heating"]), ("air_conditioning", truth["cooling"])):
        assert found[name]["probability"] == pytest.approx(float(kwh.any()), abs=0.25), name
        assert (found[name]["size_kw"] or 0) == pytest.approx(np.sort(kwh)[-7 * 24 :].mean(), rel=0.15)


def test_a_winter_cannot_tell_air_conditioning(platform, client):
    add_meter(platform, site_id="s")
    add_readings(platform, FOUR_WEEKS)
    add_weather(platform, WEATHER)
    found = equipment(client)["air_conditioning"]
    assert (found["source"], found["probability"]) == ("base_rate", 0.25)
    assert "hot weather" in found["note"]


def test_refusals_say_why(platform, client):
    add_home(platform, "c", readings=READINGS[: 20 * 24])
    assert_problem(client.get("/v1/nilm/customers/c/equipment"), 422, "not_enough_data", "four weeks")
    change_customer(platform, opted_out=True)
    for owner in ("customers", "meters"):
        assert client.get(f"/v1/nilm/{owner}/c/equipment").json()["code"] == "opted_out"
    for route in ("ebike/shortlist", "ev/audience"):
        assert_problem(client.get(f"/v1/nilm/equipment/{route}"), 422, "not_enough_data", "fleet run")
    assert client.get("/v1/nilm/equipment/ebike/audience").status_code == 422


def test_a_second_meter_adds_its_equipment_and_a_former_meter_does_not(platform, client):
    add_home(platform, "c")
    add_meter(platform, "garage")
    add_readings(platform, with_kwh(FOUR_WEEKS, 0.02 + charging(FOUR_WEEKS)), "garage")
    assert equipment(client)["ev"]["probability"] > 0.9 > 0.1 > equipment(client, "meters/c")["ev"]["probability"]
    add_meter(platform, "garage", "next", customer_since=START + timedelta(days=28))
    assert equipment(client)["ev"]["probability"] < 0.1


def test_a_record_outranks_the_readings_everywhere(platform, client):
    add_home(platform, "c", charging(FOUR_WEEKS))
    run_fleet(platform, "c")
    assert total(every_item(client, "customers/c/breakdown"), "ev_charging") > 100
    change_customer(platform, attributes={"has_ev": "no", "has_solar": True, "solar_kw": 3.5})
    found = equipment(client)
    assert [(found[name]["probability"], found[name]["source"]) for name in ("ev", "solar")] == [
        (0, "record"),
        (1, "record"),
    ]
    assert (found["ev"]["size_kw"], found["solar"]["size_kw"]) == (None, 3.5)
    page = ask(client, "customers/c/breakdown")
    assert total(page["items"], "ev_charging") == 0
    assert "solar" in {untold["name"] for untold in page["cannot_tell"]}
    with platform.records.read() as connection:
        assert known_equipment(connection) == known_equipment(connection, ["c"]) == {"c": {"ev": 0, "solar": 1}}


@pytest.mark.parametrize(
    ("attributes", "record"),
    [
        ({"has_ev": "Yes", "ev_kw": 7, "ev_since": "2025-04-01"}, EquipmentRecord(True, 7.0, date(2025, 4, 1))),
        ({"has_ev": 1, "ev_kw": "fast", "ev_since": "spring"}, EquipmentRecord(True)),
        ({"has_ev": False, "ev_kw": 7}, EquipmentRecord(False)),
        ({"has_ev": "perhaps"}, None),
        ({"ev_kw": 7}, None),
    ],
)
def test_records_are_read_from_attributes(attributes, record):
    assert equipment_records(attributes).get("ev") == record


def test_a_fleet_run_stores_what_the_route_says_until_consent_or_data_goes(each_platform):
    for customer_id in "abc":
        add_home(each_platform, customer_id, charging(FOUR_WEEKS) * (customer_id == "a"))
    run_fleet(each_platform, *"abc")
    with each_platform.records.read() as connection:
        known = known_equipment(connection)
    assert known["a"]["ev"] > 0.9 > 0.1 > known["b"]["ev"]
    assert set(known["a"]) == {"ev", "solar"}

    change_customer(each_platform, "a", opted_out=True)
    with each_platform.series.write() as connection:
        erase_readings(connection, "b")
    run_fleet(each_platform, *"abc")
    assert stored(each_platform) == {"c"}


@pytest.mark.parametrize(
    "change",
    [
        lambda platform: change_customer(platform, opted_out=True),
        lambda platform: add_meter(platform, "c", "next", customer_since=START + timedelta(days=1)),
    ],
    ids=["opts out", "moves out"],
)
def test_nothing_is_stored_for_a_customer_who_changes_during_the_run(platform, monkeypatch, change):
    add_home(platform, "c")
    replace_inferences = repository.replace_inferences

    def after_the_change(*arguments):
        change(platform)
        replace_inferences(*arguments)

    monkeypatch.setattr(repository, "replace_inferences", after_the_change)
    run_fleet(platform, "c")
    assert not stored(platform)


def test_the_shortlist_and_an_audience_rank_homes_and_leave_out_those_who_opted_out(platform, client):
    rng = np.random.default_rng(0)
    day, hour = np.divmod(np.arange(len(READINGS)) + 2, 24)  # from 22:00
    hours_left = (rng.uniform(3, 6, 121) * (rng.random(121) < 0.6))[day] - hour
    ebike_kwh = 0.2 * np.clip(hours_left / 2, 0, 1)
    for customer_id, extra_kwh in {"bike": ebike_kwh, "car": charging(READINGS), "none": 0, "out": ebike_kwh}.items():
        add_home(platform, customer_id, extra_kwh, READINGS)
    run_fleet(platform, "bike", "car", "none", "out")
    change_customer(platform, "out", opted_out=True)

    page = ask(client, "equipment/ebike/shortlist")
    assert ([home["customer_id"] for home in page["items"]], page["screened"]) == (["bike"], 3)
    assert page["items"][0]["size_kw"] == pytest.approx(0.2, rel=0.25)
    assert page["items"][0]["probability"] == equipment(client, "customers/bike")["ebike"]["probability"]
    assert "simulated" in page["note"]
    everyone = every_item(client, "equipment/ebike/shortlist", min_probability=0, limit=1)
    assert (len(everyone), everyone[0]["customer_id"]) == (3, "bike")
    assert client.get("/v1/nilm/equipment/ebike/shortlist", params={"cursor": "eA"}).status_code in (400, 422)

    change_customer(platform, "none", attributes={"has_ev": False})
    audience = ask(client, "equipment/ev/audience", size=9)
    assert [member["customer_id"] for member in audience["items"]] == ["car", "bike"]


def test_records_retrain_the_model_as_a_version_that_can_be_rolled_back(platform, client):
    error = run_job(platform, client.post("/v1/nilm/equipment/train")).error
    assert (error.code, "`has_ev`" in error.detail) == ("not_enough_data", True)

    # Here, what looks like a car is a kiln, and the homes with a car charge it at work.
    kiln_kwh = charging(FOUR_WEEKS, 3)
    for number in range(40):
        add_home(platform, f"h{number}", kiln_kwh * (number % 2), has_ev=not number % 2)
    add_home(platform, "out", kiln_kwh, has_ev=True)
    change_customer(platform, "out", opted_out=True)
    add_home(platform, "c", kiln_kwh)
    assert equipment(client)["ev"]["probability"] > 0.5

    result = run_job(platform, client.post("/v1/nilm/equipment/train")).result
    assert result["promoted"]
    assert result["summary"]["equipment"] == {"ev": {"homes": 40, "with_it": 20}}
    assert result["metrics"]["mean_mae_w"] == result["compared_metrics"]["mean_mae_w"]
    assert equipment(client)["ev"]["probability"] < 0.5
    platform.registry.roll_back("nilm")
    assert equipment(client)["ev"]["probability"] > 0.5
