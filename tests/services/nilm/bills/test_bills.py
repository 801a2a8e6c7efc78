from datetime import timedelta
from itertools import count

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from meterlens_nilm.bills.sentences import money_in_words
from meterlens_shared.series.arrays import DAY_S, HOUR_S, Intervals
from tests.services.nilm.accounts import TODAY, TODAY_S, add_heated_home, add_home, day, homely_kw, put_tariff, steady
from tests.services.nilm.household import add_meter, change_customer
from tests.support.in_process import as_caller, assert_problem
from tests.support.stored import store_readings

NIGHT = {"start": "00:30", "end": "07:30", "price_per_kwh": 0.1}
NUMBERS = count()


def ask(client, customer_id="c", since=None, **query):
    return client.get(f"/v1/nilm/customers/{customer_id}/bill", params=query | ({"from": since} if since else {}))


def bill(client, *args, **query):
    return ask(client, *args, **query).raise_for_status().json()


def causes(reply, field="kwh"):
    """The causes that are not nil."""
    return {cause["name"]: cause[field] for cause in reply["causes"] if abs(cause[field]) > 0.02}


METERS = st.fixed_dictionaries(
    {
        "days": st.lists(st.integers(-24, 0), min_size=2, max_size=2, unique=True).map(sorted),
        "step_s": st.sampled_from([1800, HOUR_S, DAY_S]),
        "lost": st.sampled_from([0, 0.1, 0.7]),
        "exports": st.booleans(),
        "handover": st.none() | st.tuples(st.sampled_from(["in", "out"]), st.integers(-20, -1)),
    }
)


@given(st.lists(METERS, min_size=1, max_size=3), st.integers(2, 12), st.sampled_from(["UTC", "Asia/Kolkata"]))
def test_a_bill_is_the_readings_and_its_causes_are_the_change(platform, client, meters, days, timezone):
    customer = f"c{next(NUMBERS)}"
    rng = np.random.default_rng(days)
    own = {"import": [], "export": []}
    for number, meter in enumerate(meters):
        meter_id = f"{customer}-{number}"
        way, when = meter["handover"] or (None, 0)
        first, second = (f"not-{meter_id}", customer) if way == "in" else (customer, f"not-{meter_id}")
        add_meter(platform, meter_id, first, timezone=timezone)
        if way:
            add_meter(platform, meter_id, second, timezone=timezone, customer_since=TODAY + timedelta(days=when))
        for channel in ("import", "export")[: 1 + meter["exports"]]:
            readings = steady(*meter["days"], step_s=meter["step_s"])
            readings = Intervals(readings.start, readings.end, rng.uniform(0, 2, len(readings)), readings.quality)
            readings = readings[np.r_[True, rng.random(len(readings) - 1) >= meter["lost"]]]
            store_readings(platform, meter_id, readings, channel)
            is_after = readings.start >= TODAY_S + when * DAY_S
            own[channel].append(readings[is_after if way == "in" else ~is_after])
    put_tariff(client, rates=[NIGHT], standing_charge_per_day=0.5, export_price_per_kwh=0.1)
    client.put(f"/v1/nilm/customers/{customer}/tariffs/2020-01-01", json={"tariff_id": "flat"}).raise_for_status()

    def read(channel, first_day):
        inside = [
            part.within(TODAY_S + first_day * DAY_S, TODAY_S + (first_day + days) * DAY_S) for part in own[channel]
        ]
        return sum(part.kwh.sum() for part in inside)

    reply = ask(client, customer, day(-days), to=day(0))
    if not read("import", -days):
        assert_problem(reply, 422, "not_enough_data")
        return
    now = reply.raise_for_status().json()
    assert (now["import_kwh"], now["export_kwh"]) == pytest.approx([read(c, -days) for c in own], abs=0.001)
    assert min(now["estimated_kwh"], now["estimated_export_kwh"]) >= 0
    if (before := now["previous"]) is None:
        assert (read("import", -2 * days), now["causes"]) == (0, [])
        assert "because" in now["previous_detail"]
        return
    assert (before["import_kwh"], before["export_kwh"]) == pytest.approx([read(c, -2 * days) for c in own], abs=0.001)
    change = now["import_kwh"] - now["export_kwh"] - before["import_kwh"] + before["export_kwh"]
    assert sum(cause["kwh"] for cause in now["causes"]) == pytest.approx(change, abs=1e-6)
    change = now["cost"]["total"] - before["cost"]["total"]
    assert sum(cause["cost"] for cause in now["causes"]) == pytest.approx(change, abs=1e-6)


def test_a_second_meter_is_named(platform, client):
    add_home(platform, steady(-100))
    add_home(platform, steady(-20, kw=1), meter_id="second")
    reply = bill(client)
    assert (causes(reply), reply["meter_ids"], reply["estimated_kwh"]) == ({"meter_added": 480}, ["m", "second"], 0)
    assert reply["summary"] == (
        "From 1 February to 2 March 2025 you used 840 kWh. That is 480 kWh more than in the 30 days before, mainly"
        " because of a meter that was added (about 480 kWh)."
    )


def test_a_meter_that_stopped_is_named_and_not_filled_in(platform, client):
    add_home(platform, steady(-100))
    add_home(platform, steady(-100, -40, kw=1), meter_id="old")
    reply = bill(client)
    assert (causes(reply), reply["import_kwh"], reply["estimated_kwh"]) == ({"meter_stopped": -480}, 360, 0)


def test_a_replaced_meter_is_no_cause(platform, client):
    add_home(platform, steady(-100, -20))
    add_home(platform, steady(-20), meter_id="new")
    assert causes(reply := bill(client)) == {}
    assert "about the same" in reply["summary"]


def test_missing_readings_are_kept_apart(platform, client):
    add_home(platform, steady(-100, -16), steady(-10))
    put_tariff(client, since="2024-01-01")
    reply = bill(client)
    assert (reply["import_kwh"], reply["estimated_kwh"], reply["coverage"]) == (288, 72, 0.8)
    assert (causes(reply), causes(reply, "cost")) == ({"missing_readings": -72}, {"missing_readings": -21.6})
    assert (reply["cost"]["total"], reply["cost"]["estimated"], reply["previous"]["change_pct"]) == (86.4, 21.6, None)
    assert "missing for 6 days, in which you probably used another 72 kWh" in reply["summary"]


def test_export_that_is_sent_only_by_day_has_no_gaps_at_night(platform, client):
    add_home(platform, steady(-60))
    exported = steady(-60, -5, kw=1)
    store_readings(platform, "m", exported[np.isin(exported.start // HOUR_S % 24, [11, 12])], "export")
    reply = bill(client)
    assert (reply["export_kwh"], reply["estimated_export_kwh"], causes(reply)["missing_readings"]) == (50, 10, 10)


def test_a_longer_period_is_named(platform, client):
    add_home(platform, steady(-100))
    put_tariff(client, since="2024-01-01", standing_charge_per_day=1)
    reply = bill(client, since=day(-31), previous_from=day(-59))
    assert (causes(reply), causes(reply, "cost")) == ({"more_days": 36}, {"more_days": 13.8})  # 36 × 0.3 + 3 × 1


def test_a_cold_month_is_named(platform, client):
    heating_kw = add_heated_home(platform)
    reply = bill(client)
    assert causes(reply)["heating"] == pytest.approx(heating_kw[-720:].sum() - heating_kw[-1440:-720].sum(), rel=0.1)
    assert reply["mean_temp_c"] < reply["previous"]["mean_temp_c"]
    assert "mainly because of more heating" in reply["summary"]


def test_without_weather_heating_is_untold_and_not_zero(platform, client):
    add_home(platform, steady(-100, -30), steady(-30, kw=0.5 + (np.arange(720) % 24 > 16)))
    reply = bill(client)
    assert "cannot be told apart" in reply["summary"]
    assert "heating" not in [cause["name"] for cause in reply["causes"]]
    assert "heating or cooling could not be told" in reply["notes"][0]


def test_a_new_ev_is_named_and_priced_at_its_own_hours(platform, client):
    hour = np.arange(-120 * 24, 0)
    ev_kw = 7.2 * ((hour >= -28 * 24) & np.isin(hour % 48, [1, 2]))
    add_home(platform, steady(-120, kw=homely_kw(120) + ev_kw))
    put_tariff(client, since="2024-01-01", rates=[NIGHT])
    reply = bill(client)
    assert causes(reply)["ev_charging"] == pytest.approx(ev_kw.sum(), rel=0.2)
    assert causes(reply, "cost")["ev_charging"] == pytest.approx(0.1 * ev_kw.sum(), rel=0.25)


def test_new_panels_are_named(platform, client):
    hour = np.arange(-120 * 24, 0)
    clouds = np.repeat(np.random.default_rng(0).uniform(0.6, 1, 120), 24)
    solar_kw = 3 * np.sin(np.pi * (hour % 24 - 6.5) / 10).clip(0) * np.isin(hour % 24, range(7, 17)) * clouds
    solar_kw *= hour >= -30 * 24
    net_kw = homely_kw(120) - solar_kw
    add_home(platform, steady(-120, kw=net_kw.clip(0)), latitude=40, longitude=0)
    store_readings(platform, "m", steady(-30, kw=(-net_kw[-720:]).clip(0)), "export")
    reply = bill(client)
    assert causes(reply)["solar"] == pytest.approx(-solar_kw.sum(), rel=0.2)
    assert "mainly because of more solar output" in reply["summary"]


def test_a_bill_across_a_clock_change_and_a_change_of_price(platform, client):
    add_home(platform, steady(0, 60, kw=1), timezone="Europe/London")
    put_tariff(client, "old", "2025-01-01", standing_charge_per_day=0.4)
    put_tariff(client, "new", "2025-03-30", standing_charge_per_day=0.5, price_per_kwh=0.4, rates=[NIGHT])
    reply = bill(client, since="2025-03-29T00:00Z", to="2025-04-01T00:00+01:00")
    # Saturday: 24 × 0.3. Sunday, of 23 hours: 6 × 0.1 + 17 × 0.4. Monday: 7 × 0.1 + 17 × 0.4.
    assert reply["cost"] == {
        "currency": "GBP",
        "tariff_ids": ["old", "new"],
        "total": 23.5,
        "energy": 22.1,
        "standing": 1.4,
        "export_credit": 0,
        "estimated": 0,
    }
    # Before: 72 × 0.3 + 3 × 0.4. At those prices this bill would be 71 × 0.3 + 1.2 = 22.5.
    assert (reply["previous"]["start"], reply["previous"]["cost"]["total"]) == ("2025-03-26T00:00:00Z", 22.8)
    assert causes(reply, "cost")["price"] == 1
    assert "a change of price added about £1.00" in reply["summary"]


@pytest.mark.parametrize(
    ("amount", "currency", "words"), [(-1234.56, "GBP", "£1,235"), (0.4, "USD", "$0.40"), (12, "CHF", "12 CHF")]
)
def test_money_is_written_as_it_is_said(amount, currency, words):
    assert money_in_words(amount, currency) == words


def test_a_dearer_season_is_a_change_of_price(platform, client):
    add_home(platform, steady(-100, kw=1))
    put_tariff(client, since="2024-01-01", rates=[{"months": [2], "price_per_kwh": 0.5}])
    assert causes(bill(client, since=day(-30), to=day(-20)), "cost") == {"price": 48}  # 240 × 0.2


def test_a_tariff_for_part_of_the_period_gives_no_cost(platform, client):
    add_home(platform, steady(-100))
    put_tariff(client, since=day(-10))
    reply = bill(client)
    assert (reply["cost"], reply["previous"]["change_cost"]) == (None, None)
    assert "do not cover the whole period" in reply["notes"][-1]


def test_the_month_under_way_is_projected(platform, client):
    add_home(platform, steady(-100, kw=1))
    put_tariff(client, since="2024-01-01", standing_charge_per_day=0.5)
    found = bill(client)["projection"]
    assert (found["start"], found["kwh"], found["cost"]) == ("2025-03-01T00:00:00Z", 744, 238.7)  # 744 × 0.3 + 31 × 0.5
    assert found["lower_cost"] < found["cost"] < found["upper_cost"]
    assert bill(client, since="2025-03-01T00:00Z", to="2025-04-01T00:00Z")["projection"] == found
    assert bill(client, since=day(-40), to=day(-10))["projection"] is None


def test_days_that_have_not_come_are_not_missing(platform, client, monkeypatch):
    monkeypatch.setattr("meterlens_nilm.bills.service.now", lambda: TODAY)
    add_home(platform, steady(-100))
    reply = bill(client, since=day(-10), to=day(20))
    assert (reply["days"], reply["estimated_kwh"], causes(reply)) == (10, 0, {"more_days": -240})


def test_last_year_is_compared_or_says_why_not(platform, client):
    add_home(platform, steady(-400, -200, kw=1), steady(-200))
    reply = bill(client)["last_year"]
    assert (reply["start"], reply["days"], causes(reply)["more_days"]) == ("2024-02-01T00:00:00Z", 31, -24)
    assert "readings begin on 28 January 2024" in bill(client, to=day(-100))["last_year_detail"]
    assert "longer than a year" in bill(client, since=day(-380))["last_year_detail"]


def test_a_new_tenant_is_not_compared_with_the_last(platform, client):
    add_home(platform, steady(-100), customer_id="earlier")
    add_meter(platform, timezone="UTC", customer_since=TODAY - timedelta(days=20))
    reply = bill(client)
    assert (reply["import_kwh"], reply["days"], reply["previous"]) == (240, 20, None)
    assert "the customer here only since 11 February 2025" in reply["summary"]


def test_a_period_that_is_mostly_gaps_gets_no_verdict(platform, client):
    add_home(platform, steady(-100, -58), steady(-30))
    assert "too few readings" in bill(client)["summary"]


def test_monthly_readings_give_a_bill(platform, client):
    add_home(platform, steady(-120, step_s=30 * DAY_S))
    reply = bill(client, to=day(-10))
    assert (reply["import_kwh"], causes(reply)) == (360, {})
    assert "shared out by time" in reply["notes"][-1]


def test_one_who_opts_out_keeps_the_figures_and_loses_the_inferences(platform, client):
    add_heated_home(platform, 100)
    before = bill(client)
    change_customer(platform, opted_out=True)
    after = bill(client)
    assert "heating" in causes(before)
    assert (after["import_kwh"], [cause["name"] for cause in after["causes"]]) == (before["import_kwh"], ["rest"])


def test_too_many_meters_are_refused(platform, client, monkeypatch):
    monkeypatch.setattr("meterlens_nilm.bills.repository.MAX_METERS", 1)
    for meter_id in "mn":
        add_home(platform, steady(-2), meter_id=meter_id)
    assert "up to 1 meters" in ask(client).json()["detail"]


def test_refusals(platform, client):
    assert_problem(ask(client), 404, "not_found")
    add_meter(platform)
    assert_problem(ask(client), 422, "not_enough_data", "no readings")
    add_home(platform, steady(-10))
    assert_problem(ask(client, to=day(-50)), 422, "not_enough_data", "2025-02-21")
    assert_problem(ask(client, since=day(0), to=day(-1)), 422, "invalid_input", "before")
    assert_problem(ask(client, since=day(-2000)), 422, "invalid_input", "1,100 days")
    assert_problem(ask(client, previous_from=day(-1)), 422, "invalid_input", "previous_from")
    assert_problem(client.get("/v1/nilm/customers/c/bill", headers=as_caller("records:read")), 403, "forbidden")
