import csv
import io
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from meterlens_forecast.ml.model import save_model, shipped_model
from meterlens_shared.registry.archive import pack_model, unpack_model
from meterlens_shared.series.arrays import Intervals
from tests.services.forecast.buildings import (
    WEEK,
    WORKDAY_KWH,
    Office,
    add_meter,
    ask,
    between,
    changed,
    column,
    fallbacks,
    get,
    widths,
    without,
)
from tests.support.in_process import as_caller, assert_problem
from tests.support.releases import empty_registry

METHODS = ["pooled", "gbdt", "seasonal-naive"]


@pytest.mark.parametrize("method", METHODS)
def test_the_default_is_90_days_from_the_end_of_the_readings(platform, client, method):
    add_meter(platform, "m", Office().readings())
    reply = ask(client, method=method)
    assert reply["model"] == {"method": method, "version": int(method == "pooled")}
    assert (len(reply["items"]), reply["items"][0]["start"]) == (90, "2024-06-03T00:00:00+02:00")
    assert column(reply)[:7] == pytest.approx(WEEK, rel=0.06)
    assert (column(reply, "lower_kwh") < column(reply)).all()
    assert (column(reply) < column(reply, "upper_kwh")).all()
    assert reply["peak"]["kwh"] == column(reply).max()
    assert reply["total"]["kwh"] == pytest.approx(column(reply).sum())


@pytest.mark.parametrize("method", ["pooled", "gbdt"])
def test_the_calendar_s_part_is_the_weekend_s_drop(platform, client, method):
    add_meter(platform, "m", Office().readings())
    assert column(ask(client, method=method), "calendar_kwh")[:7] == pytest.approx(WEEK - WORKDAY_KWH, abs=15)


def test_33_days_of_quarter_hours_with_no_weather_are_enough(platform, client):
    add_meter(platform, "m", Office("2024-06-03 00:15", "2024-07-06 13:45", step_s=900).readings())
    reply = ask(client)
    assert reply["items"][0]["start"] == "2024-07-07T00:00:00+02:00"
    assert column(reply)[1:8] == pytest.approx(WEEK, rel=0.05)
    assert (reply["temperature_sources"], fallbacks(reply)) == (
        ["none"],
        {"no_temperature", "short_history", "unseen_season"},
    )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("end", "to", "hours"), [("2024-03-25", "2024-04-08", 23), ("2024-10-21", "2024-11-04", 25)])
def test_hours_add_up_to_their_day_across_a_clock_change(platform, client, method, end, to, hours):
    add_meter(platform, "m", Office(end=end).readings())
    by_hour, by_day = (ask(client, start=end, to=to, step=step, method=method) for step in ("hour", "day"))
    _, day, counts = np.unique([row["start"][:10] for row in by_hour["items"]], return_inverse=True, return_counts=True)
    assert counts.tolist() == [24] * 6 + [hours] + [24] * 7
    assert np.bincount(day, column(by_hour)) == pytest.approx(column(by_day), abs=1e-4)
    assert column(by_hour)[[3, 12]] == pytest.approx([10, 30], rel=0.12)


def test_a_day_s_forecast_does_not_depend_on_the_period_asked_for(platform, client):
    add_meter(platform, "m", Office().readings())
    week, year = (ask(client, to=to) for to in ("2024-06-10", "2024-12-31"))
    assert column(week) == pytest.approx(column(year)[:7], rel=1e-5)


def test_a_month_is_its_days_with_an_interval_of_its_own(platform, client):
    add_meter(platform, "m", Office().readings())
    months = ask(client, step="month")
    july = ask(client, start="2024-07-01", to="2024-08-01")
    assert (len(months["items"]), months["items"][0]["start"]) == (12, "2024-06-01T00:00:00+02:00")
    assert column(months)[1] == pytest.approx(column(july).sum(), rel=1e-3)
    assert np.hypot.reduce(widths(july)) < widths(months)[1] < 0.9 * widths(july).sum()


def test_the_day_under_way_is_what_was_read_plus_the_rest(platform, client):
    readings = changed(
        Office(end="2024-06-03 14:00").readings(), "2024-06-03", "2024-06-03 06:00", lambda kwh: kwh + 10
    )
    add_meter(platform, "m", readings)
    hours, day = (ask(client, start="2024-06-03", to="2024-06-04", as_of="2030-01-01", step=s) for s in ("hour", "day"))
    assert column(hours)[:14] == pytest.approx(readings.kwh[-14:])
    assert not widths(hours)[:14].any()
    assert column(day) == pytest.approx(column(hours).sum())
    assert column(day) == pytest.approx(WORKDAY_KWH + 60, rel=0.06)


def test_intervals_nest_and_hold_about_their_level(platform, client):
    add_meter(platform, "m", Office(end="2024-09-02").readings())
    inside = {}
    last = 0
    for level in (10, 50, 80, 99.9):
        reply = ask(client, start="2024-06-03", level=level, actuals=True)
        actual = column(reply, "actual_kwh")
        inside[level] = np.mean((column(reply, "lower_kwh") <= actual) & (actual <= column(reply, "upper_kwh")))
        assert (widths(reply) > last).all()
        last = widths(reply)
    assert inside[10] < 0.35 < inside[50] < inside[80] <= inside[99.9] == 1


def test_a_forecast_from_a_past_time_ignores_later_readings(platform, client):
    readings = Office(end="2024-08-05").readings()
    add_meter(platform, "m", changed(readings, "2024-06-03", "2024-08-05", lambda kwh: 5 * kwh))
    add_meter(platform, "cut", readings[between(readings, "2024-01-01", "2024-06-03")])
    expected = ask(client, "/meters/cut")["items"]
    assert ask(client, start="2024-06-03")["items"] == ask(client, as_of="2024-06-03")["items"] == expected


def test_a_correction_changes_the_next_answer(platform, client):
    readings = Office().readings()
    add_meter(platform, "m", readings)
    before = column(ask(client))
    add_meter(platform, "m", replace(readings, kwh=1000 * readings.kwh))
    assert column(ask(client)) == pytest.approx(1000 * before, rel=1e-4)


def test_a_net_load_goes_negative_and_an_import_never_does(platform, client):
    readings = Office().readings()
    noon = (readings.start // 3600 % 24 >= 8) & (readings.start // 3600 % 24 < 14)
    balance = readings.kwh - 60.0 * noon
    add_meter(platform, "m", replace(readings, kwh=balance.clip(0)), replace(readings, kwh=(-balance).clip(0)))
    assert column(ask(client))[:7] == pytest.approx(WEEK - 360, abs=0.1 * WORKDAY_KWH)
    assert column(ask(client, step="hour"))[12] == pytest.approx(-30, abs=3)
    assert column(ask(client, step="hour", channel="import", level=99), "lower_kwh").min() == 0


def test_daily_readings_give_days_and_refuse_hours(platform, client):
    hours = Office("2024-04-08", "2024-06-03").readings()
    add_meter(
        platform,
        "m",
        Intervals(hours.start[::24], hours.end[23::24], hours.kwh.reshape(-1, 24).sum(1), hours.quality[::24]),
    )
    assert column(ask(client))[:7] == pytest.approx(WEEK, rel=0.05)
    assert_problem(get(client, step="hour"), 422, "not_enough_data", "step=day")


def test_csv_has_the_same_rows_with_actuals(platform, client):
    readings = Office().readings()
    add_meter(platform, "m", readings)
    query = {"start": "2024-06-02", "to": "2024-06-04", "actuals": True}
    rows = list(csv.DictReader(io.StringIO(get(client, **query, format="csv").text)))
    assert [float(row["kwh"]) for row in rows] == column(ask(client, **query)).tolist()
    assert float(rows[0]["actual_kwh"]) == pytest.approx(readings.kwh[-24:].sum())
    assert (rows[0]["start"], rows[1]["actual_kwh"]) == ("2024-06-02T00:00:00+02:00", "")
    table = pl.read_parquet(get(client, **query, format="parquet").content)
    assert table["kwh"].to_list() == [float(row["kwh"]) for row in rows]
    assert table["start"][0].isoformat() == rows[0]["start"]


@pytest.mark.parametrize(
    ("query", "code", "naming"),
    [
        ({"step": "hour", "to": "2024-06-18"}, "invalid_input", "14 days"),
        ({"to": "2025-07-01"}, "invalid_input", "366 days"),
        ({"start": "2024-07-01", "to": "2024-06-30"}, "invalid_input", "`to` must come after"),
        ({"to": "1980-01-01"}, "invalid_input", "`to` must come after"),
        ({"start": "2199-01-01"}, "not_enough_data", "800 days"),
        ({"start": "2024-01-11"}, "not_enough_data", "3 days' worth"),
        ({"as_of": "1999-01-01"}, "not_enough_data", "0 days' worth"),
        ({"channel": "export"}, "not_enough_data", "export readings"),
        ({"temp_offset_c": 2}, "not_enough_data", "import weather"),
        ({"level": "nan"}, "invalid_input", "level"),
        ({"method": "magic"}, "invalid_input", "method"),
    ],
)
def test_refusals_name_their_cause(platform, client, query, code, naming):
    add_meter(platform, "m", Office().readings())
    assert_problem(get(client, **query), 422, code, naming)


def test_an_unknown_empty_or_zoneless_meter_and_a_key_without_the_scope(platform, client):
    add_meter(platform, "empty")
    add_meter(platform, "zoneless", Office().readings(), timezone=None)
    assert_problem(get(client), 404, "not_found")
    assert_problem(get(client, "/meters/empty"), 422, "not_enough_data", "no readings")
    assert_problem(get(client, "/meters/zoneless"), 422, "not_enough_data", "time zone")
    assert_problem(client.get("/v1/load-forecast/meters/empty", headers=as_caller("records:read")), 403, "forbidden")


def test_a_misspelt_option_is_refused_and_a_dashboard_s_own_are_ignored(platform, client):
    add_meter(platform, "m", Office().readings())
    for name, meant in (("levels", "level"), ("asof", "as_of"), ("From", "from")):
        assert_problem(get(client, **{name: 1}), 422, "invalid_input", f"`{meant}`")
    assert ask(client, orgId=1, refresh="5s") == ask(client)


def test_a_day_with_a_gap_shows_its_readings_apart_from_the_estimate(platform, client):
    readings = without(Office().readings(), "2024-05-28 10:00", "2024-05-28 14:00")
    add_meter(platform, "m", readings)
    period = {"start": "2024-05-27", "to": "2024-05-29"}
    read_kwh = [readings.kwh[between(readings, f"2024-05-{day}", f"2024-05-{day + 1}")].sum() for day in (27, 28)]
    reply = ask(client, **period, actuals=True)
    assert column(reply, "actual_kwh") == pytest.approx(read_kwh)
    assert column(reply, "estimated_kwh") == pytest.approx([0, 4 * 30], rel=0.2)

    past = ask(client, **period, as_of="2024-06-03")
    assert column(past)[0] == pytest.approx(read_kwh[0])
    assert (widths(past) > 0).tolist() == [False, True]


def test_another_model_under_the_same_version_number_is_not_answered_from_the_cache(platform, client):
    add_meter(platform, "m", Office().readings(), customer_id="c")
    paths = "/meters/m", "/customers/c/summary"
    forecast, summary = (ask(client, path) for path in paths)
    archive = pack_model("load-forecast", "pooled", save_model(replace(shipped_model(), day_correlation=1)), {}, {})
    empty_registry(platform)
    added = platform.registry.add(archive, unpack_model(archive).manifest, "imported")
    platform.registry.promote("load-forecast", added.version)
    new_forecast, new_summary = (ask(client, path) for path in paths)
    assert new_forecast["model"] == forecast["model"]
    assert new_forecast["total"]["upper_kwh"] > forecast["total"]["upper_kwh"]
    assert new_summary["forecast"]["total"]["upper_kwh"] > summary["forecast"]["total"]["upper_kwh"]
