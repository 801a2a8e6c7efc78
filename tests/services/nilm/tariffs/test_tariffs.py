import pytest

from meterlens_nilm.app import create_app
from meterlens_shared.series.arrays import DAY_S
from tests.services.nilm.accounts import add_home, put_tariff, steady
from tests.services.nilm.household import add_meter
from tests.support.in_process import admin_client, as_caller, assert_problem

NIGHT = {"start": "00:00", "end": "06:00", "price_per_kwh": 0.1}


def test_tariffs_are_kept_assigned_and_taken_back(each_platform):
    add_meter(each_platform)
    with admin_client(create_app(each_platform)) as client:
        put_tariff(client, "a", "2025-02-01", rates=[NIGHT])
        put_tariff(client, "b", "2024-01-01")
        fetched = client.get("/v1/nilm/tariffs/a").json()
        assert client.put("/v1/nilm/tariffs/a", json=fetched).json() == fetched
        page = client.get("/v1/nilm/tariffs", params={"limit": 1}).json()
        rest = client.get("/v1/nilm/tariffs", params={"cursor": page["next_cursor"]}).json()
        assert [tariff["id"] for tariff in page["items"] + rest["items"]] == ["a", "b"]
        assert [own["tariff_id"] for own in client.get("/v1/nilm/customers/c/tariffs").json()["items"]] == ["b", "a"]

        assert_problem(client.delete("/v1/nilm/tariffs/a"), 409, "conflict", "closed")
        assert client.delete("/v1/nilm/customers/c/tariffs/2025-02-01").status_code == 204
        assert client.delete("/v1/nilm/tariffs/a").status_code == 204
        assert_problem(client.get("/v1/nilm/tariffs/a"), 404, "not_found")
        assert_problem(client.delete("/v1/nilm/customers/c/tariffs/2025-02-01"), 404, "not_found")


def test_many_customers_are_assigned_together_or_not_at_all(platform, client):
    add_meter(platform)
    put_tariff(client)
    route = "/v1/nilm/tariffs/flat/customers"
    body = {"since": "2025-01-01", "customer_ids": ["c", "c", "nobody"]}
    assert_problem(client.post(route, json=body), 404, "not_found", "nobody")
    assert_problem(client.post(route, json=body, headers=as_caller("records:read")), 403, "forbidden")
    assert client.get("/v1/nilm/customers/c/tariffs").json()["items"] == []
    assert client.post(route, json=body | {"customer_ids": ["c", "c"]}).status_code == 204
    assert client.get("/v1/nilm/customers/c/tariffs").json()["items"] == [{"since": "2025-01-01", "tariff_id": "flat"}]


def test_tariffs_are_compared_on_the_customers_year_with_its_gaps_filled(platform, client):
    add_home(platform, steady(-400, -100, kw=1), steady(-90, kw=1))
    put_tariff(client, since="2025-01-01", standing_charge_per_day=0.5, closed=True)
    put_tariff(client, "nights", price_per_kwh=0.35, rates=[NIGHT])
    put_tariff(client, "gone", closed=True)
    put_tariff(client, "abroad", currency="EUR")
    reply = client.get("/v1/nilm/customers/c/tariff-comparison").json()
    assert (reply["import_kwh"], reply["estimated_kwh"]) == (8520, 240)
    # 365 × (6 × 0.1 + 18 × 0.35), and 365 × (24 × 0.3 + 0.5).
    assert [(item["tariff_id"], item["cost"], item["saving"], item["is_current"]) for item in reply["items"]] == [
        ("nights", 2518.5, 292, False),
        ("flat", 2810.5, 0, True),
    ]


def test_daily_readings_cannot_be_priced_by_the_hour(platform, client):
    add_home(platform, steady(-40, step_s=DAY_S))
    put_tariff(client)
    put_tariff(client, "nights", rates=[NIGHT])
    reply = client.get("/v1/nilm/customers/c/tariff-comparison").json()
    assert [item["cost"] for item in reply["items"]] == [pytest.approx(144), None]
    assert "40 days" in reply["notes"][-1]


def test_a_few_days_are_not_compared(platform, client):
    add_home(platform, steady(-10))
    assert_problem(client.get("/v1/nilm/customers/c/tariff-comparison"), 422, "not_enough_data", "28 days")
