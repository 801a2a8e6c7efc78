import polars as pl
import pytest

from meterlens_gateway.records import reading_rows
from meterlens_shared.frames import typed_table
from meterlens_shared.schemas.common import known_timezones
from meterlens_shared.schemas.data.records import Reading
from meterlens_shared.web.spreadsheet import csv_chunks
from tests.support.data import intervals
from tests.support.in_process import assert_problem
from tests.support.stored import store_readings


@pytest.fixture
def rows_of(gateway):
    gateway.put("/v1/meters/m", json={"timezone": "Europe/London", "customer_id": "c"})

    def every_page(path="/v1/meters/m/readings", **params):
        rows = []
        while params.get("cursor", True):
            page = gateway.get(path, params=params).json()
            rows += page["items"]
            params["cursor"] = page["next_cursor"]
        return rows

    return every_page


def test_values_come_back_as_sent(each_platform, rows_of):
    store_readings(each_platform, "m", intervals("2025-06-01T00:00Z", [0.1, 1 / 3]))
    store_readings(each_platform, "m", intervals("2025-06-01T00:30Z", [2, 3], quality=1), "export")
    assert [(row["start"], row["import_kwh"], row["export_kwh"], row["quality"]) for row in rows_of()] == [
        ("2025-06-01T01:00:00+01:00", 0.1, None, "actual"),
        ("2025-06-01T01:30:00+01:00", 1 / 3, 2, "estimated"),
        ("2025-06-01T02:00:00+01:00", None, 3, "estimated"),
    ]


def test_days_are_local_and_a_gap_is_null(each_platform, rows_of):
    store_readings(each_platform, "m", intervals("2024-10-26T23:00Z", [1] * 50))
    store_readings(each_platform, "m", intervals("2024-10-29T00:00Z", [1] * 12))
    assert [(row["import_kwh"], row["coverage"]) for row in rows_of(step="day")] == [(50, 1), (None, 0), (12, 0.25)]


@pytest.mark.parametrize("step", [{}, {"step": "hour"}, {"step": "day"}], ids=str)
def test_pages_and_spans_neither_drop_nor_repeat(each_platform, rows_of, monkeypatch, step):
    store_readings(each_platform, "m", intervals("2024-10-25T00:00Z", range(200)))
    store_readings(each_platform, "m", intervals("2024-10-25T00:00Z", range(100), 3600), "export")
    whole = rows_of(**step)
    monkeypatch.setattr(reading_rows, "BATCH_S", 40_000)
    assert rows_of(limit=2 if step.get("step") == "day" else 49, **step) == whole
    assert sum(row["import_kwh"] or 0 for row in whole) == sum(range(200))


def test_from_is_included_and_to_is_not(gateway, each_platform, rows_of):
    store_readings(each_platform, "m", intervals("2025-01-01T00:00Z", [1, 2, 3, 4]))
    period = {"from": "2025-01-01T00:30:00Z", "to": "2025-01-01T01:30:00Z"}
    assert [row["import_kwh"] for row in rows_of(**period)] == [2, 3]
    assert len(gateway.get("/v1/meters/m/readings", params=period | {"format": "csv"}).text.splitlines()) == 3
    backwards = {"from": period["to"], "to": period["from"]}
    assert_problem(gateway.get("/v1/meters/m/readings", params=backwards), 422, "invalid_input", "before")


def test_each_customer_sees_only_their_own_time(gateway, each_platform, rows_of):
    store_readings(each_platform, "m", intervals("2025-01-01T00:00Z", [1, 2, 4, 8]))
    gateway.put("/v1/meters/m", json={"customer_id": "next", "customer_since": "2025-01-01T01:00:00Z"})
    for customer, kwh in {"c": 3, "next": 12}.items():
        for step in ({}, {"step": "month"}):
            assert sum(row["import_kwh"] for row in rows_of(f"/v1/customers/{customer}/readings", **step)) == kwh


def test_a_reading_that_spans_a_handover_is_neither_customers(gateway, each_platform, rows_of):
    store_readings(each_platform, "m", intervals("2025-01-01T00:00Z", [1, 2, 4], 86400))
    gateway.put("/v1/meters/m", json={"customer_id": "next", "customer_since": "2025-01-02T01:00:00Z"})
    assert [[row["import_kwh"] for row in rows_of(f"/v1/customers/{c}/readings")] for c in ("c", "next")] == [[1], [4]]
    gateway.delete("/v1/customers/next")
    assert [row["import_kwh"] for row in rows_of()] == [1]


def test_a_first_customer_sees_nothing_from_before_their_date(gateway, each_platform, rows_of):
    gateway.put("/v1/meters/n", json={"timezone": "UTC", "customer_id": "d", "customer_since": "2026-01-01T00:00:00Z"})
    store_readings(each_platform, "n", intervals("2025-01-01T00:00Z", [1]))
    assert rows_of("/v1/customers/d/readings") == []
    gateway.put("/v1/meters/n", json={"customer_id": "earlier", "customer_since": "2024-01-01T00:00:00Z"})
    assert len(rows_of("/v1/customers/earlier/readings")) == 1


def test_an_unescaped_plus_is_still_an_offset(gateway, each_platform, rows_of):
    store_readings(each_platform, "m", intervals("2025-01-01T00:00Z", [1, 2, 3]))
    rows = gateway.get("/v1/meters/m/readings?from=2025-01-01T02:00:00+01:00").json()["items"]
    assert [row["import_kwh"] for row in rows] == [3]


@pytest.mark.parametrize(("given", "meant"), [("fromat", "format"), ("From", "from"), ("stepp", "step")])
def test_a_misspelt_option_is_refused(gateway, given, meant):
    assert_problem(gateway.get("/v1/meters/m/readings", params={given: "x"}), 422, "invalid_input", f"`{meant}`")


def test_a_dashboards_own_parameters_pass(gateway):
    assert gateway.get("/v1/meters", params={"_": "1", "orgId": "2", "from": "now-6h"}).status_code == 200


@pytest.mark.parametrize("step", [{}, {"step": "day"}], ids=str)
def test_files_have_the_rows_of_the_pages(gateway, each_platform, rows_of, step):
    gateway.put("/v1/meters/=1+1", json={"timezone": "Asia/Kolkata", "customer_id": "c"})
    for meter_id in ("m", "=1+1"):
        store_readings(each_platform, meter_id, intervals("2024-10-26T23:00Z", [0.1, 1 / 3, 2, 0, 5]))
    store_readings(each_platform, "m", intervals("2024-10-30T00:00Z", [2], quality=1), "export")
    path = "/v1/customers/c/readings"
    rows = rows_of(path, **step)
    row_by_row = "".join(csv_chunks(list(rows[0]), rows)).replace('Z"', '+00:00"')
    assert gateway.get(path, params={"format": "csv", **step}).text == row_by_row
    table = pl.read_parquet(gateway.get(path, params={"format": "parquet", **step}).content)
    assert table.equals(typed_table(Reading, rows))
    empty = gateway.get(path, params={"format": "parquet", "from": "2030-01-01T00:00:00Z", **step})
    assert pl.read_parquet(empty.content).schema == table.schema


def test_a_table_can_be_in_any_zone_that_a_meter_can():
    for zone in known_timezones():
        assert pl.Series([0]).cast(pl.Datetime("us", zone)).dt.year().item() in (1969, 1970)


def test_a_customers_tenures_say_which_meter_replaced_which(each_platform, gateway):
    for meter, start, days in [("old", "01-01", 10), ("new", "01-12", 10), ("shed", "01-01", 5), ("unread", None, 0)]:
        site = "garden" if meter == "shed" else "house"
        gateway.put(f"/v1/meters/{meter}", json={"timezone": "UTC", "customer_id": "c", "site_id": site})
        if start:
            store_readings(each_platform, meter, intervals(f"2025-{start}T00:00Z", [1] * 48 * days))
    gateway.put("/v1/meters/new", json={"customer_id": "next", "customer_since": "2025-02-01T00:00Z"})
    found = gateway.get("/v1/customers/c/tenures").json()["items"]
    assert {each["meter_id"]: (each["until"], each["replaced_by"]) for each in found} == {
        "new": ("2025-02-01T00:00:00Z", None),
        "old": (None, "new"),
        "shed": (None, None),
        "unread": (None, None),
    }
    assert_problem(gateway.get("/v1/customers/nobody/tenures"), 404, "not_found")
