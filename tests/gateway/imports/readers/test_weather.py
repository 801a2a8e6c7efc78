import json

import pytest

from meterlens_gateway.imports.readers.refusals import OptionNeeded
from meterlens_gateway.imports.readers.samples import SampleFile
from meterlens_shared.schemas.data.imports import ReadOptions
from tests.gateway.imports.files import saved

TEN = 1736935200  # 2025-01-15 10:00 UTC


def weather(content, **options):
    """Each series' samples, as minutes from 10:00 UTC and values."""
    with saved(content) as (path, scratch):
        return {
            label: dict(zip(((samples.time - TEN) // 60).tolist(), samples.value.round(6).tolist(), strict=True))
            for _, label, samples in SampleFile(path, scratch, "weather", ReadOptions(site_id="s", **options))
        }


@pytest.mark.parametrize(
    "content",
    [
        f"time,temp_c // {TEN},5",
        f"time,Temperature (°F) // {TEN},41",
        f"time,tempF // {TEN},41",
        f"time,Temperature [K] // {TEN},278.15",
        f"time,Temperature (0.1 °C) // {TEN},50",
        f"time,temp // {TEN},41 °F",
        f"time,temp,unit // {TEN},41,°F",
        f"All temperatures in °F // time,temp // {TEN},41",
        json.dumps({"temperature_unit": "fahrenheit", "data": [{"time": TEN, "temperature": 41}]}),
    ],
)
def test_a_stated_unit_is_converted(content):
    assert weather(content) == {"": {0: 5}}


@pytest.mark.parametrize(("unit", "value"), [("C", 5), ("F", 41), ("K", 278.15), ("tenths_C", 50)])
def test_a_unit_that_nothing_states_is_asked(unit, value):
    with pytest.raises(OptionNeeded, match="`temperature_unit`"):
        weather(f"time,temp // {TEN},{value}")
    assert weather(f"time,temp // {TEN},{value}", temperature_unit=unit) == {"": {0: 5}}


OPEN_METEO = {
    "json": json.dumps(
        {
            "latitude": 40.7,
            "longitude": -74.0,
            "utc_offset_seconds": -18000,
            "timezone": "America/New_York",
            "hourly_units": {
                "time": "iso8601",
                "temperature_2m": "°F",
                "dew_point_2m": "°F",
                "shortwave_radiation": "W/m²",
            },
            "hourly": {
                "time": ["2025-01-15T05:00", "2025-01-15T06:00"],
                "temperature_2m": [41, 50],
                "dew_point_2m": [30, 31],
                "shortwave_radiation": [0, 120],
            },
        }
    ),
    "csv": """latitude,longitude,elevation,utc_offset_seconds,timezone,timezone_abbreviation
40.7,-74.0,32.0,-18000,America/New_York,GMT-5

time,temperature_2m (°F),dew_point_2m (°F),shortwave_radiation (W/m²)
2025-01-15T05:00,41.0,30.0,0.0
2025-01-15T06:00,50.0,31.0,120.0
""",
}


@pytest.mark.parametrize("content", OPEN_METEO.values(), ids=OPEN_METEO)
def test_open_meteo_comes_with_its_zone_and_units(content):
    # Its radiation is the mean of the hour before.
    expected = {"": {0: 5, 60: 10}, "irradiance": {-30: 0, 30: 120}}
    assert weather(content) == weather(content, timezone="Asia/Tokyo") == expected


@pytest.mark.parametrize("content", OPEN_METEO.values(), ids=OPEN_METEO)
def test_a_time_of_issue_makes_a_forecast_of_all_or_of_what_follows_it(content):
    issued = str(TEN)
    forecast = {issued: {0: 5, 60: 10}, f"irradiance{issued}": {-30: 0, 30: 120}}
    assert weather(content, issued_at="2025-01-15T10:00Z") == forecast
    split = {"": {0: 5}, issued: {60: 10}, "irradiance": {-30: 0}, f"irradiance{issued}": {30: 120}}
    assert weather(content, issued_at="2025-01-15T10:00Z", past_observed=True) == split


@pytest.mark.parametrize("name", ["irradiance_w_m2", "GHI", "Global horizontal irradiance (W/m²)"])
def test_irradiance_may_come_alone(name):
    assert weather(f"time,{name} // {TEN},310") == {"irradiance": {0: 310}}


@pytest.mark.parametrize("name", ["direct_normal_irradiance (W/m²)", "Solar radiation (MJ/m²)"])
def test_other_radiation_is_left_out(name):
    assert weather(f"time,temp_c,{name} // {TEN},5,310") == {"": {0: 5}}
