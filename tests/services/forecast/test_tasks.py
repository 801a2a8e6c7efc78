import pytest
from sqlalchemy import event

from meterlens_forecast.tasks.fleet import FLEET
from meterlens_shared.errors import NotEnoughData
from meterlens_shared.store.records.customers import upsert_customers
from tests.services.forecast.buildings import (
    URL,
    Office,
    add_meter,
    add_weather,
    ask,
    column,
)
from tests.support.fleet import fleet_rows, fleet_versions
from tests.support.in_process import run_job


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
        assert [row["kwh"] for row in found[customer_id]] == column(ask(client, f"/customers/{customer_id}")).tolist()


def test_a_fleet_run_s_queries_do_not_grow_with_its_customers(platform):
    add_weather(platform, "2024-05-06", "2024-06-03")
    ids = [f"c{number}" for number in range(10)]
    for customer_id in ids:
        add_meter(platform, customer_id, Office("2024-05-06").readings(), customer_id=customer_id, site_id="site")
    fleet_rows(FLEET, platform, ids)
    queries = []
    for database in (platform.records, platform.series):
        event.listen(database.engine, "before_cursor_execute", lambda *arguments: queries.append(arguments[2]))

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
