"""A meter with under a week of readings."""

from dataclasses import replace

import pytest

from meterlens_shared.store.records.customers import upsert_customers
from tests.services.forecast.buildings import WEEK, Office, add_meter, ask, column, fallbacks, get, uneven_home
from tests.support.in_process import assert_problem


@pytest.fixture
def neighbours(platform):
    for seed in range(5):
        add_meter(platform, f"office{seed}", Office("2024-04-08", seed=seed).readings(), customer_id=f"c{seed}")


@pytest.mark.usefixtures("neighbours")
def test_it_gets_the_pattern_of_the_meters_most_like_it_at_its_own_size(platform, client):
    for seed in range(5):
        add_meter(platform, f"home{seed}", uneven_home(seed, "2024-04-08", step_s=3600))
    readings = Office("2024-05-31", seed=9).readings()
    add_meter(platform, "m", replace(readings, kwh=2 * readings.kwh))
    reply = ask(client)
    assert (reply["from_peers"], reply["history_days"], "peer_pattern" in fallbacks(reply)) == (True, 3, True)
    assert column(reply)[:7] == pytest.approx(2 * WEEK, rel=0.08)
    assert column(ask(client, step="hour"))[[3, 12]] == pytest.approx([20, 60], rel=0.12)
    assert not ask(client, "/meters/office0")["from_peers"]
    assert_problem(get(client, "/meters/m/peaks"), 422, "not_enough_data", "7 whole days")


@pytest.mark.usefixtures("neighbours")
def test_those_who_opt_out_are_no_peers_and_too_few_give_a_refusal(platform, client):
    add_meter(platform, "m", Office("2024-06-02 18:00", seed=9).readings())
    assert ask(client)["from_peers"]
    with platform.records.write() as connection:
        upsert_customers(connection, [{"id": "c0", "opted_out": True}])
    assert_problem(get(client), 422, "not_enough_data", "7 whole days")
