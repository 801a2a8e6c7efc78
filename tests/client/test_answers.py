"""The client against the product, and the functions that need no server against the client."""

import re
import tempfile
from pathlib import Path

import httpx
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import meterlens
from meterlens import errors, frames
from meterlens_cli.demo import neighbourhood
from meterlens_cli.demo.appliances import mains_power
from meterlens_shared.series.arrays import DAY_S

METER = "python"
ZONE = "Europe/London"
UNTIL_S = 1_740_787_200  # 1 March 2025
SINCE_S = UNTIL_S - 400 * DAY_S  # over a year, so that the forecast borrows from no other test's meters
WEATHER = neighbourhood.weather(SINCE_S, UNTIL_S).with_columns(site_id=pl.lit(METER))
PLACE = {"timezone": ZONE, "country": "GB", "temperatures": WEATHER}


@pytest.fixture(scope="module")
def readings():
    """A simulated home with an EV and electric heating, and a gap."""
    traits = {name: np.array([name.startswith("electric")]) for name in neighbourhood.TRAIT_SHARES}
    home = neighbourhood.Homes([METER], traits, np.array([80.0]))
    table = neighbourhood.readings(home, SINCE_S, UNTIL_S, np.random.default_rng(0))
    return pl.concat([table[:5000], table[5100:]])


@pytest.fixture(scope="module")
def client(product, readings):
    with meterlens.Client(product.url, product.key) as connected:
        connected.call("PUT", f"/v1/meters/{METER}", json={"timezone": ZONE, "country": "GB", "site_id": METER})
        connected.import_data("readings", frames.from_polars(readings, "pandas"))
        connected.import_data("weather", WEATHER)
        yield connected


def assert_same(local, served):
    assert len(local.frame)
    assert_frame_equal(local.frame, served.frame)
    # Other tests may have given the shipped model another number.
    assert local.details | {"model": None} == served.details | {"model": None}
    assert local.plot().data


def test_a_file_reads_as_the_service_stores_it(client, readings, tmp_path):
    readings.write_csv(file := tmp_path / "usage.csv")
    read = meterlens.read_meter_file(file, timezone=ZONE)
    assert_frame_equal(read.frame, client.readings(METER).frame)
    assert read.frame["import_kwh"].to_list() == readings["kwh"].to_list()
    assert read.details["gaps"]["hours"] == 50
    assert np.isnan(read.plot().data[0].y).sum() == 1


@pytest.mark.parametrize("options", [{}, {"step": "30min", "since": "2025-02-01T00:00:00Z", "actuals": True}], ids=str)
def test_a_forecast_is_the_services(client, readings, options):
    assert_same(meterlens.forecast(readings, **PLACE, **options), client.forecast(METER, **options))


def test_equipment_is_the_services(client, readings):
    assert_same(found := meterlens.equipment(readings, **PLACE), client.equipment(METER))
    assert found.frame.filter(name="ev")["probability"].item() > 0.5


def test_categories_are_the_services_and_add_up_over_every_page(client, readings):
    assert_same(found := meterlens.disaggregate(readings, **PLACE), client.breakdown(METER, timezone=ZONE))
    assert found.frame["kwh"].sum() == pytest.approx(readings["kwh"].sum())


def test_implausible_and_partial_rows_are_gaps(readings):
    rows = readings.tail(40 * 48).with_row_index()
    quality = pl.when(pl.col("index") == 100).then(pl.lit("implausible")).otherwise(pl.lit("actual"))
    marked = rows.with_columns(quality=quality, coverage=1 - (pl.col("index") == 200) / 2).drop("index")
    kwh = meterlens.disaggregate(marked, timezone=ZONE).frame["kwh"].sum()
    assert kwh == pytest.approx(rows["kwh"].sum() - rows["kwh"][[100, 200]].sum())


def test_appliances_are_the_services(client):
    power = mains_power(METER, UNTIL_S, np.array([10.0]), np.random.default_rng(0))
    power[7, "power_w"] = None
    assert_same(found := meterlens.disaggregate(power.reverse()), client.disaggregate(power))
    assert found.frame["kettle_w"].max() > 2000
    assert found.frame["kettle_w"][7] is None


def test_a_problem_is_the_same_with_a_server_and_without(client, tmp_path):
    (file := tmp_path / "usage.csv").write_text("timestamp,kwh\n2025-01-13 00:00,1\n2025-01-13 01:00,1")
    with pytest.raises(errors.InvalidInput) as served:
        client.import_data("readings", file, meter_id="python-zoneless")
    with pytest.raises(errors.InvalidInput) as local:
        meterlens.read_meter_file(file, meter_id="python-zoneless")
    assert (served.value.code, served.value.facts["option"]) == ("option_needed", "timezone")
    assert (local.value.code, str(local.value)) == (served.value.code, str(served.value))


def test_unclear_input_is_refused_and_nothing_is_left_on_disk(readings, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setenv("METERLENS_DATABASE_URL", "not to be read")
    with pytest.raises(errors.InvalidInput, match="timezone"):
        meterlens.forecast(readings)
    with pytest.raises(errors.InvalidInput, match="levle"):
        meterlens.forecast(readings, timezone=ZONE, levle=90)
    with pytest.raises(errors.InvalidInput, match="Filter"):
        meterlens.equipment(pl.concat([readings, readings.with_columns(meter_id=pl.lit("other"))]), timezone=ZONE)
    with pytest.raises(errors.NotEnoughData, match="four weeks"):
        meterlens.equipment(readings[:100], timezone=ZONE)
    assert list(tmp_path.iterdir()) == []


def test_a_post_whose_reply_is_lost_acts_once(client, monkeypatch):
    lost = []

    def lose_the_first(reply):
        if not lost:
            lost.append(reply)
            raise httpx.ReadError("Lost.")

    monkeypatch.setitem(client.http.event_hooks, "response", [lose_the_first])
    made = client.call("POST", "/v1/keys", json={"name": "python-once", "scopes": ["models:read"]})
    client.call("POST", "/v1/keys", json={"name": "python-next", "scopes": ["models:read"]})
    assert lost[0].is_success
    assert client.table("/v1/keys").filter(name="python-once")["id"].to_list() == [made["id"]]


def test_a_table_has_every_page(client):
    ids = [f"python-paged-{number}" for number in range(5)]
    client.import_data("customers", pl.DataFrame({"customer_id": ids, "rooms": range(5)}))
    table = client.table("/v1/customers", search="python-paged", limit=2)
    assert table.select("id", "attributes.rooms").rows() == list(zip(ids, range(5), strict=True))


def test_the_manuals_example_runs(product, readings, tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/python.md").read_text()
    (own := readings.drop("meter_id").tail(60 * 48)).write_csv(tmp_path / "usage.csv")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("METERLENS_URL", product.url)
    monkeypatch.setenv("METERLENS_KEY", product.key)
    exec("\n".join(re.findall(r"^```python\n(.*?)^```", page, re.DOTALL | re.MULTILINE)), names := {})
    assert names["daily"]["import_kwh"].sum() == pytest.approx(own["kwh"].sum())
    assert list(names["meters"]["id"]) == ["home-17"]
    assert len(list(tmp_path.glob("*.html"))) == 3
