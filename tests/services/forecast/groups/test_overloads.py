from dataclasses import replace

import pytest

from meterlens_forecast.app import create_app
from meterlens_forecast.groups import overloads
from meterlens_shared.clock import now
from tests.services.forecast.buildings import (
    URL,
    WEEK,
    Office,
    add_meter,
    ask,
    between,
    changed,
    column,
    get,
    run_fleet,
)
from tests.support.in_process import admin_client, as_caller, assert_problem

RANKING = "/overloads/transformer"
OFFICES = [Office("2024-04-08", seed=seed).readings() for seed in range(2)]


def add_transformer(platform, value, meters=OFFICES):
    for number, readings in enumerate(meters):
        add_meter(platform, f"{value}-{number}", readings, attributes={"transformer": value})


def rate(client, **ratings):
    items = [{"value": value, "rating_kw": rating_kw} for value, rating_kw in ratings.items()]
    return client.patch(f"{URL}/groups/transformer", json={"items": items})


def test_groups_are_listed_rated_and_ranked(each_platform):
    # Two offices draw 60 kW on working days.
    for value in ("safe", "tight", "unrated"):
        add_transformer(each_platform, value)
    add_transformer(each_platform, "once", [changed(OFFICES[0], "2024-04-09", "2024-04-30", lambda kwh: 2 * kwh)])
    add_transformer(each_platform, "new", [Office("2024-06-01").readings()])
    with admin_client(create_app(each_platform)) as client:
        assert rate(client, safe=100, tight=63.5, once=45, new=10).status_code == 200
        first = ask(client, "/groups/transformer", limit=3)
        rest = ask(client, "/groups/transformer", cursor=first["next_cursor"])
        assert [(row["value"], row["meters"], row["rating_kw"]) for row in first["items"] + rest["items"]] == [
            ("new", 1, 10),
            ("once", 1, 45),
            ("safe", 2, 100),
            ("tight", 2, 63.5),
            ("unrated", 2, None),
        ]

        ranking = ask(client, RANKING)
        tight, once, safe, new = ranking["items"]
        assert [row["value"] for row in ranking["items"]] == ["tight", "once", "safe", "new"]
        assert (ranking["unrated"], ranking["unchecked"], new["status"]) == (1, 0, "not_enough_data")
        assert tight["overload_probability"] > 0.5 > 0.01 > safe["overload_probability"]
        assert tight["hours_above_rating"] == (OFFICES[0].kwh + OFFICES[1].kwh > 63.5).sum()
        assert (once["hours_above_rating"], tight["stale"]) == (150, True)
        monday = ask(client, "/groups/transformer/tight/peaks", limit_kw=63.5)["items"][0]
        one_day = ask(client, RANKING, days=1)["items"][0]
        assert one_day["overload_probability"] == pytest.approx(monday["exceed_probability"], abs=1e-3)
        assert ask(client, RANKING, order="hours", limit=1)["items"][0]["value"] == "once"

        rate(client, safe=50)
        assert client.delete(f"{URL}/groups/transformer/tight/rating").status_code == 204
        assert [row["value"] for row in ask(client, RANKING)["items"]] == ["safe", "once", "new"]


def test_a_fleet_run_assesses_those_that_a_call_has_no_time_for(platform, client, monkeypatch):
    add_transformer(platform, "T")
    rate(client, T=50)
    monkeypatch.setattr(overloads, "REQUEST_BUDGET_S", -1)
    assert ask(client, RANKING)["items"][0]["status"] == "pending"
    run_fleet(platform)
    ranking = ask(client, RANKING)
    assert (ranking["unchecked"], ranking["items"][0]["overload_probability"]) == (1, pytest.approx(1, abs=0.01))
    assert get(client, RANKING, format="csv").text.count("\n") == 2


def test_the_days_ahead_count_from_today_and_export_overloads_too(platform, client):
    readings = Office("2024-04-08", zone="UTC").readings()
    shift_s = (int(now().timestamp()) // 86400 - 3) * 86400 - readings.end[-1]
    readings = replace(readings, start=readings.start + shift_s, end=readings.end + shift_s)
    add_meter(platform, "m", exported=readings, timezone="UTC", attributes={"transformer": "T"})
    rate(client, T=20)
    (row,) = ask(client, RANKING)["items"]
    assert (row["start"][:10], row["stale"]) == (f"{now():%Y-%m-%d}", False)
    assert (row["overload_probability"] > 0.9, row["peak_kw"] < -20) == (True, True)


def test_a_transformer_s_own_meter_is_compared_with_its_customers_and_never_added_to_them(platform, client):
    add_transformer(platform, "T", [OFFICES[0], OFFICES[1][~between(OFFICES[1], "2024-05-20", "2024-05-22")]])
    own = replace(OFFICES[0], kwh=(OFFICES[0].kwh + OFFICES[1].kwh) / 0.9)
    add_meter(platform, "own", own, attributes={"transformer": "T"})
    assert_problem(get(client, "/groups/transformer/T/balance"), 422, "not_enough_data", "own_meter_id")
    client.put(f"{URL}/groups/transformer/T/rating", json={"rating_kw": 65, "own_meter_id": "own"})
    (group,) = ask(client, "/groups/transformer")["items"]
    first = ask(client, "/groups/transformer/T/meters", limit=1)
    rest = ask(client, "/groups/transformer/T/meters", cursor=first["next_cursor"])
    counted = {meter["id"] for meter in first["items"] + rest["items"]}
    assert (len(counted), group["own_meter_id"] in counted) == (group["meters"], False)
    balance = ask(client, "/groups/transformer/T/balance")
    assert (balance["days"], balance["unaccounted_pct"]) == (28, 10)
    for path in ("/groups/transformer/T", "/portfolio"):
        assert column(ask(client, path))[:7] == pytest.approx(2 * WEEK, rel=0.05)
    (row,) = ask(client, RANKING)["items"]
    assert (row["basis"], row["unaccounted_pct"], row["hours_above_rating"]) == ("own_meter", 10, (own.kwh > 65).sum())

    client.headers.update(as_caller("forecasts:read"))
    for path in ("/groups/transformer/T/balance", "/groups/transformer/T/meters", "/groups/transformer"):
        assert_problem(get(client, path), 403, "forbidden", "records:read")
    assert_problem(rate(client, T=1), 403, "forbidden", "forecasts:write")


def test_a_mistaken_rating_is_refused_and_changes_nothing(platform, client):
    add_transformer(platform, "T", [None])
    assert_problem(rate(client, T=50, typo=50), 404, "not_found", "typo")
    assert_problem(rate(client, T=0), 422, "invalid_input", "rating_kw")
    body = {"rating_kw": 50, "own_meter_id": "nothing"}
    assert_problem(client.put(f"{URL}/groups/transformer/T/rating", json=body), 404, "not_found", "nothing")
    assert_problem(client.delete(f"{URL}/groups/transformer/T/rating"), 404, "not_found")
    assert ask(client, RANKING) == {"items": [], "next_cursor": None, "unchecked": 0, "unrated": 1}
