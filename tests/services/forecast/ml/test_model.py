"""The contract between the code and trained weights."""

from dataclasses import replace

import numpy as np
import orjson
import pytest

from meterlens_forecast.ml import model
from meterlens_forecast.ml.default import pooled
from meterlens_forecast.ml.default.layout import DAILY_LAYOUT, HOURLY_LAYOUT
from meterlens_forecast.ml.default.pooled import forecast_pooled
from meterlens_forecast.ml.model import INPUT_NAMES, SHIPPED, open_model, save_model, shipped_model
from meterlens_shared.errors import InvalidInput
from meterlens_shared.registry.archive import unpack_model
from tests.services.forecast.buildings import (
    HEATING_KW_PER_C,
    Office,
    add_meter,
    add_weather,
    ask,
    history_of,
    uneven_home,
)

MODEL = shipped_model()
SWAPPED = INPUT_NAMES | {"daily": DAILY_LAYOUT._replace(experts=DAILY_LAYOUT.experts[::-1])._asdict()}

# The shipped model's outputs, as release 0.1 gave them. A change in the meaning or order of an input moves them.
OFFICE = Office("2023-10-02", "2024-12-17 09:00", heating=HEATING_KW_PER_C, noise=0.1)
DAYS = {
    0: [692.616, 777.292, 850.554],
    3: [449.622, 506.022, 561.732],
    7: [631.883, 734.023, 837.319],
    9: [490.779, 622.477, 733.856],
    45: [427.595, 530.23, 633.6],
    89: [548.687, 653.91, 756.389],
}
HOURS = {
    0: [36.734, 41.533, 47.918],
    1: [38.571, 42.854, 49.336],
    8: [36.862, 42.611, 50.313],
    27: [38.016, 46.144, 56.021],
    100: [18.437, 21.718, 27.049],
    167: [25.681, 36.406, 45.588],
}
MONTHS = {1: [18901.477, 21199.119, 23591.012], 7: [10309.589, 12935.266, 15260.802]}
FROM_18_DAYS = {0: [521.428, 611.627, 727.452], 1: [296.66, 389.908, 525.699], 60: [409.488, 594.96, 848.187]}


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        pytest.param({}, DAYS, id="days"),
        pytest.param({"step": "hour"}, HOURS, id="hours"),
        pytest.param({"step": "month"}, MONTHS, id="months"),
        pytest.param({"start": "2023-10-20", "weather": "none"}, FROM_18_DAYS, id="short and without weather"),
    ],
)
def test_the_networks_of_release_0_1_forecast_as_they_did(platform, client, monkeypatch, query, expected):
    monkeypatch.setattr(pooled, "revise_first_hours", lambda *_: None)  # it had no day-ahead network
    add_meter(platform, "m", OFFICE.readings(), site_id="site")
    add_weather(platform, OFFICE.start, "2024-12-22")
    rows = ask(client, **query)["items"]
    found = [[rows[row][name] for name in ("lower_kwh", "kwh", "upper_kwh")] for row in expected]
    np.testing.assert_allclose(found, list(expected.values()), rtol=5e-5)


def test_homes_get_networks_of_their_own_which_a_saved_model_keeps():
    home, _ = history_of(uneven_home(0))
    office, _ = history_of(Office().readings())
    assert MODEL.suited_to(home).hourly is MODEL.homes.hourly
    assert MODEL.suited_to(office).hourly is MODEL.hourly
    days = len(home.load.kw) + np.arange(30)
    own, general = (forecast_pooled(one, home, days, days[:0]).daily for one in (MODEL, replace(MODEL, homes=None)))
    assert (own != general).any(axis=1).tolist() == [True] * 14 + [False] * 16
    np.testing.assert_array_equal(open_model("pooled", save_model(MODEL)).homes.daily[0][0], MODEL.homes.daily[0][0])
    assert open_model("pooled", save_model(replace(MODEL, homes=None))).homes is None


def with_settings(**changes):
    files = save_model(MODEL)
    return files | {"pooled.json": orjson.dumps(orjson.loads(files["pooled.json"]) | changes)}


def with_day_ahead(**changes):
    return save_model(replace(MODEL, day_ahead=MODEL.day_ahead | changes))


def test_a_saved_model_names_its_inputs_and_opens_again():
    files = save_model(MODEL)
    inputs = orjson.loads(files["pooled.json"])["inputs"]
    assert inputs["daily"]["experts"][:3] == ["long", "short", "drifting"]
    assert inputs["hourly"]["context"] == list(HOURLY_LAYOUT.context)
    np.testing.assert_array_equal(open_model("pooled", files).hourly[-1][0], MODEL.hourly[-1][0])


def test_a_file_without_names_opens_only_while_the_inputs_are_those_of_release_0_1(monkeypatch):
    files = unpack_model(SHIPPED.read_bytes()).files
    files = {name: files[name] for name in ("daily.npz", "hourly.npz")}
    files["pooled.json"] = b'{"format":1,"day_correlation":0.25}'
    assert open_model("pooled", files).day_correlation == 0.25
    monkeypatch.setattr(model, "INPUT_NAMES", SWAPPED)
    with pytest.raises(InvalidInput, match="other inputs"):
        open_model("pooled", files)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        pytest.param(with_settings(format=2), "Upgrade", id="newer format"),
        pytest.param(with_settings(inputs=SWAPPED), "other inputs", id="experts in another order"),
        pytest.param(with_settings(day_correlation=2), "impossible", id="correlation"),
        pytest.param(save_model(replace(MODEL, daily=MODEL.hourly)), "impossible", id="wrong shapes"),
        pytest.param(save_model(replace(MODEL, daily=[])), "impossible", id="no networks"),
        pytest.param(with_settings(peak_inputs={}), "other inputs", id="other inputs for peaks"),
        pytest.param(save_model(replace(MODEL, peaks=MODEL.daily)), "impossible", id="wrong shapes for peaks"),
        pytest.param(with_day_ahead(lead=np.zeros((24, 3))), "impossible", id="wrong shapes for the day ahead"),
        pytest.param(with_day_ahead(offset_bias=np.array([np.nan])), "impossible", id="not a number"),
    ],
)
def test_a_model_that_does_not_fit_the_code_is_refused(files, cause):
    with pytest.raises(InvalidInput, match=cause):
        open_model("pooled", files)
