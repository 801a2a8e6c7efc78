import io
import json
from datetime import timedelta

import polars as pl
import pytest

from meterlens_gateway.privacy import tasks
from tests.gateway.imports.files import workbook, zipped
from tests.support.in_process import assert_problem

ROWS = [["Time", "A", "B"], *([f"2025-01-15 {hour:02}:00", f"{hour}.5", "7"] for hour in range(9))]
CSV = "\n".join(["An export,,", *map(",".join, ROWS)])
TABLE = pl.DataFrame(ROWS[1:], schema=ROWS[0], orient="row")
TABLE.write_parquet(PARQUET := io.BytesIO())
FILES = {
    "csv": (CSV, None),
    "xlsx": (workbook({"Notes": [["Read me"]], "Data": [["An export"], [], *ROWS]}), "Data"),
    "parquet": (PARQUET.getvalue(), None),
    "json": (json.dumps(TABLE.to_dicts()), None),
    "zip": (zipped({"readme.txt": "Hello", "in/data.csv": CSV}), "in/data.csv"),
}
ACCOUNTS = "Our customers,, // Account,Who,Rooms // 007,Ada,3 // 008,Bo,4"


def collect(gateway, job, **request):
    return gateway.client.post(f"/v1/imports/{job.id}/first-rows", **request)


def first_rows(gateway, kind, content, **options):
    return collect(gateway, gateway.job(kind, content, dry_run=True, first_rows=True, **options)).json()


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_rows_although_it_raises_a_question(gateway, name):
    content, part = FILES[name]
    job = gateway.job("readings", content, dry_run=True, first_rows=True)
    assert job.error.code == "option_needed"
    found = collect(gateway, job).json()
    assert found["part"] == part
    assert {each["name"]: each["cells"] for each in found["columns"]} == TABLE.head(6).to_dict(as_series=False)


def test_the_rows_go_once_to_their_sender_and_are_kept_nowhere(gateway):
    job = gateway.job("labels", "customer_id,pet // c,a rare newt", dry_run=True, first_rows=True)
    other = gateway.client.post("/v1/keys", json={"name": "other", "scopes": ["records:write"]}).json()["key"]
    assert_problem(collect(gateway, job, headers={"Authorization": f"Bearer {other}"}), 404, "not_found")
    assert "a rare newt" in collect(gateway, job).text
    assert_problem(collect(gateway, job), 404, "not_found", "No rows are waiting")
    listed = gateway.get(f"imports/{job.id}")
    assert listed["options"] == {}
    assert "a rare newt" not in str(listed)
    assert_problem(collect(gateway, gateway.job("labels", "customer_id // c", dry_run=True)), 404, "not_found")
    refused = gateway.client.post("/v1/imports?kind=labels&first_rows=true", content="customer_id")
    assert_problem(refused, 422, "invalid_input", "dry run")


@pytest.mark.parametrize("erased", ["customers/007", "meters/m-1"])
def test_rows_that_nobody_collected_go_with_an_erasure(gateway, erased):
    gateway.send("meters", "meter_id,customer_id // m-1,007")
    job = gateway.job("customers", ACCOUNTS, dry_run=True, first_rows=True)
    gateway.client.delete(f"/v1/{erased}").raise_for_status()
    assert_problem(collect(gateway, job), 404, "not_found", "No rows are waiting")


def test_rows_that_nobody_collected_go_with_the_abandoned_uploads(gateway, platform, monkeypatch):
    early, late = (gateway.job("customers", ACCOUNTS, dry_run=True, first_rows=True) for _ in range(2))
    tasks.delete_abandoned_files(platform)
    assert "Ada" in collect(gateway, early).text
    monkeypatch.setattr(tasks, "MAX_UPLOAD_PAUSE", timedelta(0))
    tasks.delete_abandoned_files(platform)
    assert_problem(collect(gateway, late), 404, "not_found", "No rows are waiting")


def test_a_file_without_a_table_has_no_columns(gateway):
    assert first_rows(gateway, "readings", b"%PDF-1.7")["columns"] == []


def test_the_columns_of_records_can_be_chosen(gateway):
    assert "field_columns" in gateway.refusal("customers", ACCOUNTS).detail
    found = first_rows(gateway, "customers", ACCOUNTS)
    assert [(each["name"], each["cells"][0]) for each in found["columns"]] == [
        ("Account", "007"),
        ("Who", "Ada"),
        ("Rooms", "3"),
    ]
    assert {"customer_id", "name"} <= set(found["fields"])
    gateway.send("customers", ACCOUNTS, field_columns=["customer_id=#1", "name=Who"])
    customer = gateway.get("customers/007")
    assert (customer["name"], customer["attributes"]) == ("Ada", {"Rooms": 3})


def test_a_chosen_column_outranks_a_known_name(gateway):
    gateway.send("meters", "Meter,Customer // x,m-1", field_columns=["meter_id=Customer"])
    meter = gateway.get("meters/m-1")
    assert (meter["customer_id"], meter["attributes"]) == (None, {"Meter": "x"})


@pytest.mark.parametrize(
    ("chosen", "naming"),
    [
        (["Account"], "a field, = and a column"),
        (["shoe=Who"], "The fields are"),
        (["customer_id=Nope"], "'Nope'"),
        (["name=Who", "name=Rooms"], "two columns"),
    ],
)
def test_a_wrong_choice_is_named(gateway, chosen, naming):
    assert naming in gateway.refusal("customers", ACCOUNTS, field_columns=chosen).detail
