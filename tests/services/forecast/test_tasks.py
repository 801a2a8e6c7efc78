from dataclasses import replace

import numpy as np
import pytest
from sqlalchemy import select

from meterlens_forecast.tasks.fleet import FLEET
from meterlens_gateway.app import create_app as create_gateway
from meterlens_shared.errors import NotEnoughData
from meterlens_shared.series.arrays import DAY_S, HOUR_S
from meterlens_shared.series.local_time import utc_offsets
from meterlens_shared.store.records.customers import upsert_customers
from meterlens_shared.store.tables.operations import fleet_results
from tests.services.forecast.buildings import (
    URL,
    ZONE,
    Office,
    add_meter,
    add_weather,
    ask,
    at,
    column,
    run_fleet,
    without,
)
from tests.support.fleet import fleet_rows, fleet_versions
from tests.support.in_process import admin_client, run_job
from tests.support.queries import recorded_queries


def test_training_leaves_out_the_opted_out_and_its_model_is_served(platform, client):
    for number in range(6):
        add_meter(platform, f"m{number}", Office("2024-03-04", seed=number).readings(), customer_id=f"c{number}")
    with platform.records.write() as connection:
        upsert_customers(connection, [{"id": "c0", "opted_out": True}])
    before = ask(client, "/meters/m1")
    result = run_job(platform, client.post(f"{URL}/train")).result
    assert result["summary"]["meters"] + result["summary"]["validation_meters"] == 5
    assert result["promoted"] == (result["metrics"]["wape_pct"] <= result["compared_metrics"]["wape_pct"])

    platform.registry.promote("load-forecast", result["version"])
    after = ask(client, "/meters/m1")
    assert after["model"] == {"method": "pooled", "version": 2}
    assert column(after).tolist() != column(before).tolist()
    assert column(after) == pytest.approx(column(before), rel=0.05)


def test_training_on_too_few_meters_fails_with_the_cause(platform, client):
    add_meter(platform, "m", Office().readings())
    job = run_job(platform, client.post(f"{URL}/train"))
    assert (job.status, job.error.code) == ("failed", "not_enough_data")


def assert_as_alone(client, customer_id, rows):
    alone = ask(client, f"/customers/{customer_id}")
    for name in ("expected_kwh", "lower_kwh", "kwh", "upper_kwh"):
        assert [row[name] for row in rows] == pytest.approx(column(alone, name), rel=1e-5), (customer_id, name)


def test_a_fleet_run_gives_each_customer_their_own_forecast_or_error(platform, client):
    offices = {"a": [Office()], "few": [Office("2024-06-01")], "two": [Office(seed=1), Office("2024-03-04", seed=2)]}
    offices["tokyo"] = [Office("2023-01-09", "2023-03-06", zone="Asia/Tokyo")]
    for customer_id, own in offices.items():
        for number, office in enumerate(own):
            add_meter(
                platform, f"{customer_id}{number}", office.readings(), customer_id=customer_id, timezone=office.zone
            )
    found = fleet_rows(FLEET, platform, [*offices, "nobody"])
    assert {name for name, rows in found.items() if isinstance(rows, NotEnoughData)} == {"few", "nobody"}
    for customer_id in ("a", "two", "tokyo"):
        assert_as_alone(client, customer_id, found[customer_id])


@pytest.mark.parametrize("zone", [ZONE, "Asia/Shanghai"], ids=["year end", "long holidays"])
def test_neighbours_that_are_forecast_together_get_what_each_would_alone(platform, client, zone):
    add_weather(platform, "2023-01-02", "2024-06-10")
    offices = [Office("2023-01-02", zone=zone, heating=seed / 4, seed=seed).readings() for seed in range(5)]
    is_evening = (offices[0].start + utc_offsets(offices[0].start, zone)) % DAY_S >= 18 * HOUR_S
    neighbours = {
        "plain": offices[0],
        "home": replace(offices[0], kwh=(1 + is_evening) * np.random.default_rng(0).random(len(is_evening))),
        "growing": replace(offices[1], kwh=offices[1].kwh * np.linspace(1, 2, len(offices[1]))),
        "days missing": without(offices[2], "2024-05-14", "2024-05-17"),
        "hours missing": without(offices[3], "2024-05-28T09:00", "2024-05-28T12:00"),
        "young": without(offices[4], "2023-01-01", "2024-03-04"),
    }
    for name, readings in neighbours.items():
        add_meter(platform, name, readings, customer_id=name, site_id="site", timezone=zone)
    for name, rows in fleet_rows(FLEET, platform, neighbours).items():
        assert_as_alone(client, name, rows)


def test_a_run_follows_a_correction_its_undoing_and_a_handover(platform, client):
    for number, name in enumerate("ab"):
        add_meter(platform, name, Office("2024-03-04", seed=number).readings(), customer_id=name)

    def run(computed):
        assert run_fleet(platform)["ok"] == computed
        with platform.records.read() as connection:
            stored = select(fleet_results.c.customer_id, fleet_results.c.rows).filter_by(status="ok")
            found = dict(connection.execute(stored).all())
        for name, rows in found.items():
            assert_as_alone(client, name, rows)
        return {name: [row["kwh"] for row in rows] for name, rows in found.items()}

    first = run(computed=2)
    old_day = "meter_id,timestamp,kwh\n" + "".join(f"a,2024-05-14T{hour:02}:00Z,{hour % 5 + 9}\n" for hour in range(24))
    with admin_client(create_gateway(platform)) as gateway:
        job = run_job(platform, gateway.post("/v1/imports?kind=readings", content=old_day))
        assert job.status == "succeeded", job.error
        assert run(computed=1)["a"] != pytest.approx(first["a"], rel=1e-5)
        run_job(platform, gateway.post(f"/v1/imports/{job.id}/undo"))
    assert run(computed=1)["a"] == pytest.approx(first["a"], rel=1e-5)

    add_meter(platform, "a", customer_id="next", customer_since=at("2024-05-06"))
    last = run(computed=1)
    assert last.keys() == {"b", "next"}
    assert last["next"] != pytest.approx(first["a"], rel=1e-5)


def test_a_fleet_run_s_queries_do_not_grow_with_its_customers(platform):
    add_weather(platform, "2024-05-06", "2024-06-03")
    ids = [f"c{number}" for number in range(10)]
    for customer_id in ids:
        add_meter(platform, customer_id, Office("2024-05-06").readings(), customer_id=customer_id, site_id="site")
    fleet_rows(FLEET, platform, ids)
    queries = recorded_queries(platform.records, platform.series)

    def count_queries(customer_ids):
        queries.clear()
        fleet_rows(FLEET, platform, customer_ids)
        return len(queries)

    assert 0 < count_queries(ids[:2]) == count_queries(ids[2:])


def test_a_customer_s_fingerprint_changes_with_readings_weather_and_closures(platform, client):
    add_meter(platform, "m", Office().readings(), customer_id="c", site_id="site")
    seen = []
    for change in (
        lambda: None,
        lambda: add_meter(platform, "m", attributes={"feeder": "F1"}),
        lambda: add_meter(platform, "m", Office("2024-06-03", "2024-06-04").readings()),
        lambda: add_weather(platform, "2024-06-01", "2024-06-10"),
        lambda: client.put(f"{URL}/sites/site/closures", json={"days": ["2024-06-20"]}),
    ):
        change()
        seen.append(fleet_versions(FLEET, platform, ["c"])["c"])
    assert [seen.index(text) for text in seen] == [0, 0, 2, 3, 4]
