"""A key with `forecasts:read` alone gets no readings."""

import numpy as np
import pytest

from tests.services.forecast.buildings import Office, add_meter, ask, at, changed, column, get, widths
from tests.support.in_process import as_caller, assert_problem

READINGS = Office("2024-05-06", "2024-06-03 00:15", step_s=900).readings()
REVEALING = [
    ("", {"start": "2024-05-27", "actuals": True}),
    ("", {"start": "2024-05-27", "as_of": "2024-06-03"}),
    ("", {"method": "seasonal-naive"}),
    ("/backtest", {}),
]


def test_a_meter_a_customer_and_a_small_group_need_the_records_scope(platform, client):
    add_meter(platform, "m", READINGS, customer_id="c", site_id="site")
    for path in ("/meters/m", "/customers/c", "/groups/site_id/site"):
        client.headers.update(as_caller("forecasts:read"))
        assert widths(ask(client, path, start="2024-05-27")).all()
        for suffix, query in REVEALING:
            assert_problem(get(client, path + suffix, **query), 403, "forbidden", "records:read")
    client.headers.update(as_caller("forecasts:read", "records:read"))
    for suffix, query in REVEALING:
        ask(client, "/meters/m" + suffix, **query)


def test_the_summary_keeps_its_past_periods_from_such_a_key(platform, client):
    add_meter(platform, "m", Office("2024-03-04").readings(), customer_id="c")
    whole = ask(client, "/customers/c/summary")
    assert whole["last_30_days"]["kwh"] > 0
    assert whole["against_previous_30_days"]["earlier"]["kwh"] > 0
    client.headers.update(as_caller("forecasts:read"))
    assert ask(client, "/customers/c/summary") == whole | {"last_30_days": None, "against_previous_30_days": None}


def test_a_group_is_open_only_where_many_customers_readings_are_in_the_total(platform, client):
    readings = Office("2024-05-06").readings()
    for number in range(15):
        fields = {"site_id": "site", "attributes": {"feeder": "F"}}
        add_meter(platform, f"m{number}", readings, None if number else readings, customer_id=f"c{number}", **fields)
    client.headers.update(as_caller("forecasts:read"))
    for suffix, query in REVEALING:
        ask(client, "/groups/feeder/F" + suffix, **query)
    assert_problem(get(client, "/groups/feeder/F", actuals=True, channel="export"), 403, "forbidden")
    add_meter(platform, "m1", attributes={"feeder": "other"})
    add_meter(platform, "second", readings, customer_id="c0", attributes={"feeder": "F"})
    assert_problem(get(client, "/groups/feeder/F", actuals=True), 403, "forbidden")


@pytest.mark.parametrize("query", [{"step": "month"}, {"step": "day"}, {"step": "15min"}])
def test_a_row_that_is_under_way_holds_none_of_its_readings(platform, client, query):
    add_meter(platform, "m", READINGS)
    add_meter(platform, "other", changed(READINGS, "2024-06-03", "2024-06-04", lambda kwh: kwh + 5))
    client.headers.update(as_caller("forecasts:read"))
    first, second = (ask(client, f"/meters/{name}", start="2024-06-03 00:15", **query) for name in ("m", "other"))
    np.testing.assert_array_equal(column(first), column(second))
    default = ask(client, **query)
    assert widths(default).all()
    assert query["step"] != "month" or default["items"][0]["start"][:10] == "2024-07-01"


def test_a_past_tenant_s_time_is_not_forecast(platform, client):
    add_meter(platform, "m", READINGS, customer_id="old")
    add_meter(platform, "m", customer_id="new", customer_since=at("2024-05-25"))
    client.headers.update(as_caller("forecasts:read"))
    for path in ("/meters/m", "/meters/m/peaks"):
        assert_problem(get(client, path, start="2024-05-20"), 403, "forbidden", "changed hands")
