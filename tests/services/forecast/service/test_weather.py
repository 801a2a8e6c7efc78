import numpy as np
import pytest

from meterlens_forecast.ml.features.temperature import by_clock_hour
from meterlens_shared.series.arrays import DAY_S, Samples
from tests.services.forecast.buildings import (
    HEATING_KW_PER_C,
    Office,
    add_meter,
    add_weather,
    ask,
    fallbacks,
    seconds,
    temperature_at,
    widths,
)

HEATED = Office("2023-11-06", "2025-01-06", heating=HEATING_KW_PER_C, closed=())


@pytest.fixture
def heated(platform):
    add_meter(platform, "m", HEATED.readings(), site_id="site", country="AQ", customer_id="c")
    add_weather(platform, HEATED.start, HEATED.end)


def sources(reply):
    return [row["temperature_source"] for row in reply["items"]]


def test_observations_then_forecasts_then_the_normal_with_widening_intervals(platform, client, heated):
    add_weather(platform, HEATED.end, "2025-01-09")
    add_weather(platform, HEATED.end, "2025-01-16", issued="2025-01-05")
    mixed = ask(client, to="2025-02-06")
    assert sources(mixed) == ["observed"] * 3 + ["forecast"] * 7 + ["normal"] * 21
    assert "seasonal_normal" in fallbacks(mixed)

    add_weather(platform, HEATED.end, "2025-02-07")
    observed = ask(client, to="2025-02-06")
    none = ask(client, to="2025-02-06", weather="none")
    widening = widths(mixed) / widths(observed)
    assert widening[3:].min() > 1
    assert widening[3:].mean() > 1.2
    assert widths(none).mean() > 1.5 * widths(observed).mean()
    assert (none["temperature_sources"], none["items"][0]["temp_c"]) == (["none"], None)


def test_too_little_weather_for_a_normal_falls_back_on_none(platform, client):
    add_meter(platform, "m", Office("2024-01-08", "2024-03-04", heating=HEATING_KW_PER_C).readings(), site_id="site")
    add_weather(platform, "2024-01-08", "2024-03-06")
    assert sources(ask(client)) == ["observed"] * 2 + ["none"] * 88


def test_a_site_s_earlier_years_give_a_new_meter_a_normal(platform, client):
    add_meter(platform, "m", Office("2024-01-08", "2024-03-04", heating=HEATING_KW_PER_C).readings(), site_id="site")
    add_weather(platform, "2023-01-01", "2024-03-04")
    assert ask(client)["temperature_sources"] == ["normal"]


def test_as_of_uses_no_later_weather_unless_asked(platform, client, heated):
    query = {"as_of": "2024-12-02", "to": "2024-12-16"}
    add_weather(platform, "2024-12-02", "2024-12-05", issued="2024-12-01")
    before = ask(client, **query)
    assert sources(before) == ["forecast"] * 3 + ["normal"] * 11

    add_weather(platform, "2024-12-02", "2024-12-20", offset_c=-10)
    add_weather(platform, "2024-12-02", "2024-12-20", issued="2024-12-02 06:00", offset_c=-10)
    assert ask(client, **query) == before
    assert ask(client, **query, weather="normal")["temperature_sources"] == ["normal"]
    assert ask(client, **query, weather="stored")["total"]["kwh"] > 1.15 * before["total"]["kwh"]


@pytest.mark.parametrize("step", ["hour", "day"])
def test_a_colder_scenario_adds_the_true_heating(client, heated, step):
    usual, colder = (ask(client, to="2025-01-20", step=step, temp_offset_c=offset)["total"] for offset in (0, -3))
    for name in ("kwh", "temperature_kwh"):
        assert colder[name] - usual[name] == pytest.approx(3 * HEATING_KW_PER_C * 24 * 14, rel=0.3)


def test_one_value_a_day_is_that_day_s_mean():
    edges = np.arange(5) * DAY_S
    found = by_clock_hour(Samples(edges[[0, 1, 3]], np.array([5.0, 15.0, 9.0])), edges)
    np.testing.assert_array_equal(found.mean(axis=1), [5, 15, np.nan, 9])


def heated_office(start, end, seed=0):
    return Office(start, end, heating=3, closed=(), seed=seed).readings()


def july_and_january(client):
    months = ask(client, step="month")
    kwh = {row["start"][:7]: row["expected_kwh"] for row in months["items"]}
    return months, kwh["2025-07"], kwh["2026-01"]


def test_from_49_winter_days_july_is_named_and_falls_below_january(platform, client):
    add_meter(platform, "m", heated_office("2025-01-06", "2025-02-24"), site_id="site", country="AQ")
    add_weather(platform, "2025-01-06", "2025-02-24")
    months, july_kwh, january_kwh = july_and_january(client)
    assert "unseen_season" in fallbacks(months)
    assert july_kwh < 0.7 * january_kwh
    assert all(row["temperature_kwh"] is None or 0 <= row["temperature_kwh"] <= row["kwh"] for row in months["items"])


def test_an_unseen_season_follows_similar_meters_that_have_seen_it(platform, client):
    add_meter(platform, "m", heated_office("2025-01-06", "2025-02-24"), country="AQ")
    for seed in range(1, 6):
        add_meter(platform, f"peer{seed}", heated_office("2024-01-08", "2025-02-24", seed), country="AQ")
    months, july_kwh, _ = july_and_january(client)
    assert "follows similar meters" in {note["code"]: note["detail"] for note in months["fallbacks"]}["unseen_season"]
    assert july_kwh == pytest.approx(heated_office("2025-07-01", "2025-08-01").kwh.sum(), rel=0.1)


def test_the_temperature_s_part_is_the_true_heating(client, heated):
    reply = ask(client, start="2024-12-02", to="2024-12-16")
    hours = np.arange(seconds("2024-12-02"), seconds("2024-12-16"), 3600)
    assert reply["total"]["temperature_kwh"] == pytest.approx(
        HEATING_KW_PER_C * (17 - temperature_at(hours)).sum(), rel=0.15
    )
    assert ask(client, weather="none")["total"]["temperature_kwh"] is None
