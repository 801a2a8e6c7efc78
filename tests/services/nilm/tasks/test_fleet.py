import pytest

from meterlens_nilm import service
from meterlens_nilm.models import MODELS
from meterlens_nilm.tasks.fleet import FLEET
from tests.services.nilm.household import (
    add_meter,
    add_power,
    add_readings,
    add_weather,
    change_customer,
    hourly_home,
    household,
)
from tests.support.fleet import fleet_rows, fleet_versions
from tests.support.queries import recorded_queries

READINGS, WEATHER, _ = hourly_home(90, 0.1)


def add_homes(platform, count):
    """Store homes of one site, each with readings over other days."""
    add_weather(platform, WEATHER)
    ids = [f"c{number}" for number in range(count)]
    for number, customer_id in enumerate(ids):
        add_meter(platform, f"m{number}", customer_id, site_id="s")
        add_readings(platform, READINGS[100 * number :][:720], f"m{number}")
    return ids


def test_each_customer_of_a_shard_gets_their_own_summary_or_reason(each_platform):
    answered = [*add_homes(each_platform, 3), "fine"]
    add_meter(each_platform, "m", "fine")
    add_power(each_platform, household()[0])
    add_meter(each_platform, "silent", "unread")
    change_customer(each_platform, "meterless")
    change_customer(each_platform, "private", opted_out=True)
    change_customer(each_platform, "shop", customer_class="business")
    codes = {
        "unread": "not_enough_data",
        "meterless": "not_enough_data",
        "private": "opted_out",
        "shop": "not_applicable",
        "nobody": "not_found",
    }

    found = fleet_rows(FLEET, each_platform, [*codes, *answered])
    assert {id_: found[id_].code for id_ in codes} == codes
    assert list(found["fine"][0]) == ["basis", "start", "end", "name", "kwh", "share", "reliability"]
    assert (found["fine"][0]["reliability"], found["c0"][1]["name"]) == ("good", "heating")
    for id_ in answered:
        items = service.customer_summary(each_platform, id_).items
        assert [(row["name"], row["kwh"]) for row in found[id_]] == [(item.name, item.kwh) for item in items]


def test_a_shard_of_readings_takes_no_more_queries_than_one_customer(platform):
    ids = add_homes(platform, 12)
    MODELS.live(platform)
    queries = recorded_queries(platform.records, platform.series)

    def count(customer_ids):
        queries.clear()
        assert all(len(rows) >= 5 for rows in fleet_rows(FLEET, platform, customer_ids).values())
        return len(queries)

    assert count(ids) == count(ids[:1]) <= 22


@pytest.mark.parametrize(
    "change",
    [
        lambda platform: add_readings(platform, READINGS, "m0"),
        lambda platform: add_power(platform, household()[0], "m0"),
        lambda platform: add_weather(platform, WEATHER[:24], "own"),
        lambda platform: add_meter(platform, "m0", "c0", timezone="Asia/Tokyo"),
    ],
    ids=["readings", "power", "weather", "time zone"],
)
def test_a_fingerprint_follows_its_own_customers_data(platform, change):
    ids = add_homes(platform, 2)
    add_meter(platform, "m0", "c0", site_id="own")
    before = fleet_versions(FLEET, platform, ids)
    change(platform)
    after = fleet_versions(FLEET, platform, ids)
    assert [before[id_] == after[id_] for id_ in ids] == [False, True]
