from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from meterlens_nilm.ml.categories import category_totals
from meterlens_nilm.ml.equipment.model import shipped_equipment_model
from meterlens_nilm.ml.equipment.profile import Profile
from meterlens_nilm.ml.equipment.supply import SupplyData
from meterlens_shared.clock import BEGINNING_S, FOREVER_S
from meterlens_shared.schemas.nilm.equipment import equipment_records
from meterlens_shared.series.arrays import DAY_S, Intervals, Samples
from meterlens_shared.series.local_time import step_edges
from tests.services.nilm.household import LONDON, START_S, charging, hourly_home, sunshine, with_kwh

NONE = Intervals.empty()
NO_WEATHER = Samples.empty()


def totals(imported, exported=NONE, weather=NO_WEATHER, step="month", timezone="UTC"):
    profile = Profile(SupplyData(imported, exported, weather, timezone, LONDON), shipped_equipment_model(), {})
    edges = step_edges(int(imported.start[0]), int(imported.end[-1]), step, timezone)
    return category_totals(profile, edges, BEGINNING_S, FOREVER_S)


def both_ways(readings, net_kwh):
    return with_kwh(readings, net_kwh.clip(0)), with_kwh(readings, (-net_kwh).clip(0))


@pytest.mark.parametrize("kind", [(365, 0.1, 0.2), (365, 0.1, 0), (365, 0, 0), (49, 0.1, 0), (800, 0.05, 0.1)], ids=str)
def test_a_known_split_is_recovered(kind):
    readings, weather, truth = hourly_home(*kind)
    found = totals(readings, weather=weather).kwh
    for name, kwh in truth.items():
        assert found[name].sum() == pytest.approx(kwh.sum(), abs=0.04 * readings.kwh.sum()), name
    assert not found["ev_charging"].any()
    assert not found["solar"].any()


def test_a_new_ev_is_charging_from_its_first_month_and_is_not_heating():
    readings, weather, truth = hourly_home(150, 0.1)
    ev_kwh = charging(readings, first_day=110)
    found = totals(with_kwh(readings, readings.kwh + ev_kwh), weather=weather).kwh
    assert not found["ev_charging"][:4].any()
    assert found["ev_charging"].sum() == pytest.approx(ev_kwh.sum(), rel=0.08)
    assert found["heating"].sum() == pytest.approx(truth["heating"].sum(), rel=0.1)


def test_a_small_charger_on_record_is_measured():
    readings, _, _ = hourly_home(90)
    ev_kwh = charging(readings, kw=2.3)
    data = SupplyData(with_kwh(readings, readings.kwh + ev_kwh), NONE, NO_WEATHER, "UTC", LONDON)
    profile = Profile(data, shipped_equipment_model(), equipment_records({"has_ev": True}))
    found = category_totals(profile, data.frame.edges["month"], BEGINNING_S, FOREVER_S).kwh
    assert found["ev_charging"].sum() == pytest.approx(ev_kwh.sum(), rel=0.25)


@pytest.mark.parametrize("metering", ["two channels", "signed", "export by the day"])
def test_behind_panels_their_whole_output_and_always_on_are_found(metering):
    readings, _, truth = hourly_home(90)
    solar_kwh = sunshine(readings)
    imported, exported = both_ways(readings, readings.kwh - solar_kwh)
    if metering == "signed":
        imported, exported = with_kwh(readings, readings.kwh - solar_kwh), NONE
    if metering == "export by the day":
        exported = replace(exported[::24], end=exported.end[23::24], kwh=exported.kwh.reshape(-1, 24).sum(axis=1))
    found = totals(imported, exported)
    assert -found.kwh["solar"].sum() == pytest.approx(solar_kwh.sum(), rel=0.15)
    assert found.kwh["always_on"].sum() == pytest.approx(truth["always_on"].sum(), rel=0.1)
    assert not found.lacks_export


def test_from_import_alone_solar_is_what_was_used_at_home():
    readings, _, _ = hourly_home(90)
    imported, _ = both_ways(readings, readings.kwh - sunshine(readings))
    found = totals(imported)
    # The load that the panels hide is a guess, and this home is busier by day than most.
    assert 0.3 < -found.kwh["solar"].sum() / (readings.kwh.sum() - imported.kwh.sum()) < 1.2
    assert found.lacks_export


def test_what_the_history_cannot_tell_is_not_zero():
    readings, weather, _ = hourly_home(60, 0.1)
    found = totals(readings, weather=weather[: 24 * 10]).kwh
    assert np.isnan([found["heating"], found["cooling"]]).all()
    found = totals(readings[: 24 * 20]).kwh
    assert np.isnan([found["ev_charging"], found["solar"]]).all()


@pytest.mark.parametrize("days", [33, 94, 110, 400])
def test_later_readings_leave_a_past_month_as_it_was(days):
    readings, weather, _ = hourly_home(430, 0.1, 0.2)
    net_kwh = readings.kwh + charging(readings, first_day=50) - sunshine(readings, first_day=100)
    imported, exported = both_ways(readings, net_kwh)
    early = totals(imported[: 24 * days], exported[: 24 * days], weather[: 24 * days]).kwh
    late = totals(imported, exported, weather).kwh
    is_told = np.isfinite(sum(early.values()))[:-1]
    assert is_told.any()
    for name, kwh in early.items():
        np.testing.assert_allclose(kwh[:-1][is_told], late[name][: len(is_told)][is_told], atol=1e-3, err_msg=name)


@settings(max_examples=25)
@given(
    days=st.integers(1, 100),
    kept=st.floats(0, 1),
    gap_days=st.sampled_from([0, 40, 400]),
    scale=st.floats(0, 100),
    solar_kw=st.sampled_from([0, 4]),
    constant_c=st.sampled_from([None, -5.0, 30.0]),
    timezone=st.sampled_from(["Asia/Kolkata", "Europe/London", "Australia/Lord_Howe", "America/Havana"]),
)
def test_categories_have_their_sign_and_add_up_to_import_less_export(
    days, kept, gap_days, scale, solar_kw, constant_c, timezone
):
    readings, weather, _ = hourly_home(days + gap_days, 0.1)
    net_kwh = (readings.kwh + charging(readings)) * scale - sunshine(readings, solar_kw)
    is_kept = np.random.default_rng(0).random(len(readings)) < kept**0.2
    is_kept[16 * days : 16 * days + 24 * gap_days] = False
    is_kept[0] = True
    imported, exported = (own[is_kept] for own in both_ways(readings, net_kwh))
    if constant_c:
        weather = Samples(weather.time, np.full(len(weather), constant_c))
    found = totals(imported, exported, weather, "day", timezone)
    assert np.nansum(list(found.kwh.values())) == pytest.approx(net_kwh[is_kept].sum(), abs=1e-6)
    assert found.covered_s.sum() == 3600 * is_kept.sum()
    assert not (found.kwh["solar"] > 1e-6).any()
    for name in ("always_on", "heating", "cooling", "ev_charging", *(() if solar_kw else ("rest",))):
        assert not (found.kwh[name] < -1e-6).any(), name


def test_a_period_without_readings_has_no_energy():
    readings, _, _ = hourly_home(3)
    profile = Profile(SupplyData(readings, NONE, NO_WEATHER, "UTC", LONDON), shipped_equipment_model(), {})
    for day in (-100, 100):
        found = category_totals(profile, START_S + DAY_S * np.array([day, day + 1]), BEGINNING_S, FOREVER_S)
        assert not np.any([found.covered_s, *found.kwh.values()])
