import json

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from meterlens_gateway.imports.writers import series
from meterlens_shared.series.arrays import Intervals
from meterlens_shared.store.series.extents import get_extent
from meterlens_shared.store.series.readings import erase_readings, read_readings, write_readings
from meterlens_shared.store.series.samples import (
    read_irradiance_forecast,
    read_observed_irradiance,
    read_observed_weather,
    read_power,
    read_weather_forecast,
)
from tests.support.in_process import assert_problem

TEN = 1736935200  # 2025-01-15 10:00 UTC
FILE = "meter_id,timestamp,kwh // a,2025-01-15T10:00Z,1 // a,2025-01-15T10:30Z,2 // b,2025-01-15T10:00Z,3"


def energy(gateway, meter_id):
    return [row["import_kwh"] for row in gateway.get(f"meters/{meter_id}/readings")["items"]]


def version(gateway, meter_id, kind="readings"):
    with gateway.platform.series.read() as connection:
        return get_extent(connection, kind, meter_id).version


def counts(receipt):
    return [receipt[name] for name in ("meters_created", "new", "unchanged", "revised", "revised_kwh")]


def test_sending_again_changes_nothing_and_a_correction_does(each_gateway):
    gateway = each_gateway
    assert counts(gateway.send("readings", FILE)) == [2, 3, 0, 0, 0]
    versions = version(gateway, "a"), version(gateway, "b")
    assert counts(gateway.send("readings", FILE)) == [0, 0, 3, 0, 0]
    assert (version(gateway, "a"), version(gateway, "b")) == versions

    correction = "meter_id,timestamp,kwh // a,2025-01-15T10:30Z,2.5"
    assert counts(gateway.send("readings", correction, dry_run=True)) == [0, 0, 0, 1, 0.5]
    assert energy(gateway, "a") == [1, 2]
    assert counts(gateway.send("readings", correction)) == [0, 0, 0, 1, 0.5]
    assert energy(gateway, "a") == [1, 2.5]
    assert (version(gateway, "a") != versions[0], version(gateway, "b")) == (True, versions[1])


def test_a_few_readings_are_judged_by_those_stored(gateway):
    gateway.send("readings", FILE)
    receipt = gateway.send("readings", "time,kwh // 2025-01-15T11:00Z,9999 // 2025-01-15T15:00Z,9999", meter_id="a")
    assert (receipt["interval_minutes"], receipt["implausible"]["count"]) == ([30], 2)
    receipt = gateway.send("readings", "time,kwh // 2025-01-15T11:00Z,9999", meter_id="b")
    assert (receipt["interval_minutes"], receipt["implausible"]["count"]) == ([30], 1)


def test_a_register_carries_on_from_file_to_file(each_gateway):
    def push(*readings):
        rows = [{"time": TEN + 900 * step, "kwh": value} for step, value in readings]
        return each_gateway.send("readings", json.dumps(rows), meter_id="m", values="register")["import_kwh"]

    assert [push((0, 8000)), push((1, 8001)), push((2, 0), (3, 8003), (4, 8007))] == [0, 1, 6]
    push((1, 8001))
    push((3, 8003), (4, 8007))
    assert (push((5, 8012)), energy(each_gateway, "m")) == (5, [1, 2, 4, 5])
    each_gateway.client.delete("/v1/meters/m")
    assert push((6, 8020)) == 0


def test_a_dry_run_shows_the_reading_and_stores_nothing(gateway):
    content = "Zeit;Verbrauch (Wh);Kosten // 15.01.2025 11:00;500;1 // 15.01.2025 11:30;250,5;1"
    error = gateway.refusal("readings", content, meter_id="m", dry_run=True)
    assert (error.code, error.option) == ("option_needed", "timezone")
    receipt = gateway.send("readings", content, meter_id="m", timezone="Europe/Vienna", dry_run=True)
    (reading,) = receipt["interpretation"]
    assert [reading[name] for name in ("separator", "decimal", "day_first", "stamp")] == [";", "comma", True, "start"]
    assert [tuple(column.values()) for column in reading["columns"]] == [
        ("Zeit", "time", None),
        ("Kosten", "ignored", "not active electricity"),
        ("Verbrauch (Wh)", "import", "Wh"),
    ]
    assert (receipt["preview"][1]["start"], receipt["preview"][1]["kwh"]) == ("2025-01-15T10:30:00Z", 0.2505)
    assert gateway.get("meters")["items"] == []


def test_the_zone_goes_to_meters_that_have_none(gateway):
    gateway.client.put("/v1/meters/a", json={"timezone": "Asia/Tokyo"})
    gateway.send("readings", FILE, timezone="Europe/Paris")
    assert [meter["timezone"] for meter in gateway.get("meters")["items"]] == ["Asia/Tokyo", "Europe/Paris"]


def test_a_refusal_at_the_last_meter_stores_nothing(gateway):
    register = "".join(f"\nz,{TEN + 900 * step},{8000 + step}" for step in range(20))
    assert gateway.refusal("readings", FILE + register).option == "values"
    assert "'a', 'b'" in gateway.refusal("readings", FILE, create_missing=False).detail
    assert gateway.get("meters")["items"] == []


def test_a_retry_mends_an_import_that_died_halfway(gateway, monkeypatch):
    def die(*_):
        raise MemoryError

    with monkeypatch.context() as patch:
        patch.setattr(series, "BATCH_SERIES", 1)
        patch.setattr(series, "report_storing", die)
        assert gateway.job("readings", FILE).status == "failed"
    assert energy(gateway, "a") == [1, 2]
    assert counts(gateway.send("readings", FILE)) == [1, 1, 2, 0, 0]
    assert (energy(gateway, "a"), energy(gateway, "b")) == ([1, 2], [3])


@pytest.mark.parametrize(
    "options", [{"kind": "cats"}, {"timezone": "Mars/Base"}, {"unit": "therm"}, {"time_zone": "UTC"}]
)
def test_bad_options_are_refused_at_once(gateway, options):
    reply = gateway.client.post("/v1/imports", params={"kind": "readings"} | options, content=FILE)
    assert_problem(reply, 422, "invalid_input", next(iter(options)))


def test_power_and_its_appliances(each_gateway):
    rows = [f"m,{TEN},1.5,", f"m,{TEN + 6},,", f"m,{TEN + 12},2,", f"m,{TEN},1,Washing Machine"]
    content = "\n".join(["meter_id,timestamp,kW,appliance", *rows])
    receipt = each_gateway.send("power", content)
    assert (receipt["meters_created"], receipt["values_used"], receipt["empty_values"]) == (1, 3, 1)
    before = version(each_gateway, "m", "power")
    each_gateway.send("power", content)
    assert version(each_gateway, "m", "power") == before
    with each_gateway.platform.series.read() as connection:
        mains = read_power(connection, "m")
        machine = read_power(connection, "m", appliance="washing_machine")
    assert (mains.time.tolist(), mains.value.tolist(), machine.value.tolist()) == (
        [TEN, TEN + 12],
        [1500, 2000],
        [1000],
    )


def test_a_weather_forecast_is_kept_beside_the_observation(gateway):
    rows = ["2025-01-15T10:00Z,50,", "2025-01-15T10:00Z,41,2025-01-14T00:00Z", "2025-01-15T11:00Z,-999,"]
    receipt = gateway.send("weather", "\n".join(["timestamp,Temperature (°F),issued_at", *rows]), site_id="s")
    assert [each["line"] for each in receipt["rejected"]["items"]] == [4]
    with gateway.platform.series.read() as connection:
        assert read_observed_weather(connection, "s").value.tolist() == [10]
        assert read_weather_forecast(connection, "s", TEN, TEN + 1).value.tolist() == [5]


def test_irradiance_is_kept_beside_the_temperature(gateway):
    rows = [f"{TEN},4,310,", f"{TEN + 3600},5,,", f"{TEN + 7200},6,-999,", f"{TEN},3,250,2025-01-14T00:00Z"]
    receipt = gateway.send("weather", "\n".join(["timestamp,temp_c,irradiance_w_m2,issued_at", *rows]), site_id="s")
    assert (receipt["values_used"], receipt["rejected"]["count"]) == (6, 1)
    with gateway.platform.series.read() as connection:
        assert read_observed_weather(connection, "s").value.tolist() == [4, 5, 6]
        assert read_observed_irradiance(connection, "s").value.tolist() == [310]
        assert read_irradiance_forecast(connection, "s", TEN, TEN + 1).value.tolist() == [250]


def test_coordinates_are_never_attributes(gateway):
    gateway.send("meters", "meter_id,timezone,Lat,Longitude,floor // a,UTC,51.5,-0.12,3")
    attributes = {"Latitude": 51.5, "longitude": -0.12, "floor": 3}
    gateway.client.put("/v1/meters/b", json={"timezone": "UTC", "attributes": attributes})
    found = [(m["latitude"], m["longitude"], m["attributes"]) for m in gateway.get("meters")["items"]]
    assert found == 2 * [(51.5, -0.12, {"floor": 3})]
    assert_problem(gateway.client.put("/v1/meters/b", json={"latitude": 91}), 422, "invalid_input", "latitude")


pieces = st.tuples(
    st.sampled_from([0, 0, 0, 1, 30]), st.sampled_from([1, 1, 1, 2, 23, 60]), st.integers(0, 2), st.integers(0, 1)
)


def test_the_store_keeps_the_latest_of_whatever_overlaps(each_platform):
    @given(st.lists(st.lists(pieces, min_size=1, max_size=12), min_size=1, max_size=4))
    @example([[(0, 2, 1, 0)], [(0, 1, 1, 0)]])  # a shorter reading replaces the last one
    @example([[(0, 2, 1, 0)], [(1, 1, 1, 0)]])  # and the first one
    def check(files):
        expected = []
        with each_platform.series.write() as connection:
            erase_readings(connection, "m")
            for file in files:
                gap, hours, kwh, quality = np.array(file).T
                end = TEN + 3600 * np.cumsum(gap + hours)
                columns = (end - 3600 * hours, end, kwh / 3, quality.astype(np.uint8))
                write_readings(connection, "m", "import", Intervals(*columns))
                new = list(zip(*columns, strict=True))
                expected = [old for old in expected if not any(n[0] < old[1] and old[0] < n[1] for n in new)] + new
            stored = read_readings(connection, "m")
            extent = get_extent(connection, "readings", "m")
        assert list(zip(stored.start, stored.end, stored.kwh, stored.quality, strict=True)) == sorted(expected)
        assert (extent.first_s, extent.last_s) == (stored.start[0], stored.end[-1])

    check()


def test_our_own_export_keeps_its_quality_flags(gateway):
    flags = ["actual", "estimated", "substituted", "implausible"]
    rows = [f"m,2025-01-01T0{hour}:00Z,{1 + hour % 2},{flag}" for hour, flag in enumerate(flags)]
    gateway.send("readings", "\n".join(["meter_id,timestamp,kwh,quality", *rows]), timezone="UTC")
    assert [row["quality"] for row in gateway.get("meters/m/readings")["items"]] == flags
