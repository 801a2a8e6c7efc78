from datetime import timedelta

import pytest
from prometheus_client import REGISTRY
from sqlalchemy import select, update

from meterlens_forecast.accuracy import repository
from meterlens_forecast.accuracy import service as accuracy
from meterlens_forecast.app import create_app
from meterlens_forecast.models import MODELS
from meterlens_shared.clock import now
from meterlens_shared.store.tables.forecast import issued_forecasts
from tests.services.forecast.buildings import (
    Office,
    add_meter,
    ask,
    at,
    changed,
    run_fleet,
    without,
)
from tests.support.in_process import admin_client


def test_issued_forecasts_are_scored_as_readings_arrive(each_platform):
    platform = each_platform
    add_meter(platform, "m", Office().readings(), customer_id="c")
    add_meter(platform, "empty", customer_id="d")
    assert run_fleet(platform).items() >= {"ok": 1, "no_data": 1}.items()
    assert run_fleet(platform)["unchanged"] == 1
    assert accuracy.get_accuracy(platform).items[0].wape_pct is None

    later = changed(Office("2024-06-03", "2024-06-08").readings(), "2024-06-03", "2024-06-08", lambda kwh: 2 * kwh)
    add_meter(platform, "m", later)
    accuracy.score_due(platform)
    accuracy.set_gauges(platform)
    assert REGISTRY.get_sample_value("meterlens_forecast_wape", {"window": "recent"}) == pytest.approx(0.5, abs=0.02)
    assert REGISTRY.get_sample_value("meterlens_forecast_interval_coverage", {"window": "recent"}) == 0

    with platform.records.write() as connection:
        connection.execute(update(issued_forecasts).values(issued_at=now() - timedelta(days=20)))
    add_meter(platform, "m", Office("2024-06-08", "2024-06-10").readings())
    run_fleet(platform)
    with admin_client(create_app(platform)) as client:
        recent, baseline = ask(client, "/accuracy")["items"]
    assert (recent["forecasts"], recent["days_scored"], baseline["forecasts"], baseline["days_scored"]) == (1, 0, 1, 7)


def test_a_forecast_is_checked_in_turn_until_it_is_fully_scored(platform):
    add_meter(platform, "m", Office().readings(), customer_id="c")
    run_fleet(platform)
    assert repository.read_due_customers(platform, 10) == ["c"]
    accuracy.score_due(platform)
    assert repository.read_due_customers(platform, 10) == []

    add_meter(platform, "m", Office("2024-06-03", "2024-06-17").readings())
    run_fleet(platform)
    (still_open,) = repository.read_open_forecasts(platform, ["c"])["c"]
    assert still_open.start == at("2024-06-17")
    assert accuracy.get_accuracy(platform).items[0].days_scored == 14


def issued_row(platform):
    with platform.records.read() as connection:
        return connection.execute(select(issued_forecasts)).one()


def test_a_forecast_is_scored_on_readings_and_not_on_a_late_meter_s_estimate(platform):
    for meter_id in "ab":
        add_meter(platform, meter_id, Office().readings(), customer_id="c")
    add_meter(platform, "stopped", Office(end="2024-03-04").readings(), customer_id="c")
    run_fleet(platform)
    week = Office("2024-06-03", "2024-06-10").readings()
    three_days = without(week, "2024-06-06", "2024-06-10")
    add_meter(platform, "a", week)
    add_meter(platform, "b", three_days)
    add_meter(platform, "added", Office("2024-06-04", "2024-06-10").readings(), customer_id="c", site_id="garage")
    add_meter(platform, "a", site_id="home")
    add_meter(platform, "b", site_id="home")
    accuracy.score_due(platform)
    row = issued_row(platform)
    assert (row.days_scored, row.actual_kwh) == (3, pytest.approx(2 * three_days.kwh.sum()))
    assert row.error_kwh < 0.05 * row.actual_kwh
    assert row.model == MODELS.live(platform).identity
