import numpy as np
import pytest

from meterlens_shared.clock import to_time
from meterlens_shared.consumption import needs
from meterlens_shared.consumption.repository import customer_subjects, read_supplies, subject_of
from meterlens_shared.consumption.spans import Tenure
from meterlens_shared.series.arrays import DAY_S
from meterlens_shared.store.records.customers import upsert_customers
from meterlens_shared.store.records.meters import get_meters, upsert_meters
from tests.support.data import intervals, seconds
from tests.support.stored import store_readings

START_S = seconds("2025-01-01T00:00:00Z")


def day(number):
    return to_time(START_S + number * DAY_S)


def add_meter(platform, meter_id, first_day, days, customer_id="c", step_s=3600, **fields):
    """It reads 1 kWh in each step."""
    hand_over(platform, meter_id, customer_id, **{"timezone": "UTC"} | fields)
    store_readings(
        platform, meter_id, intervals(day(first_day).isoformat(), np.ones(int(days * DAY_S / step_s)), step_s)
    )


def hand_over(platform, meter_id, customer_id, **fields):
    with platform.records.write() as connection:
        upsert_customers(connection, [{"id": customer_id}] if customer_id else [])
        upsert_meters(connection, [{"id": meter_id, "customer_id": customer_id, **fields}])


def subject(platform, customer_id="c"):
    return customer_subjects(platform, [customer_id])[customer_id]


def meter_ids(supplies):
    return [[span.meter.id for span in supply] for supply in supplies]


@pytest.mark.parametrize(
    ("first_day", "site_id", "supplies"),
    [
        (30, None, [["old", "new"]]),
        (29.5, None, [["old", "new"]]),
        (40, None, [["old", "new"]]),
        (20, None, [["old"], ["new"]]),
        (50, None, [["old"], ["new"]]),
        (30, "elsewhere", [["old"], ["new"]]),
    ],
    ids=["at once", "overlap", "gap", "second meter", "much later", "another site"],
)
def test_a_meter_that_begins_as_another_stops_replaces_it(platform, first_day, site_id, supplies):
    add_meter(platform, "old", 0, 30, site_id="home")
    add_meter(platform, "new", first_day, 30, site_id=site_id)
    found = subject(platform).supplies
    assert meter_ids(found) == supplies
    for readings in read_supplies(platform, found):
        assert (readings.start[1:] >= readings.end[:-1]).all()


def test_a_replaced_meter_still_counts_once_it_is_taken_off_the_customer(each_platform):
    add_meter(each_platform, "old", 0, 30)
    hand_over(each_platform, "old", None, customer_since=day(30))
    add_meter(each_platform, "new", 30, 3)
    assert meter_ids(subject(each_platform).current_supplies) == [["old", "new"]]
    assert needs.FORECAST.is_met(subject(each_platform))


def test_the_home_that_a_customer_left_is_not_their_supply_today(platform):
    add_meter(platform, "left", 0, 60)
    hand_over(platform, "left", "next", customer_since=day(30))
    add_meter(platform, "new", 30, 3)
    assert meter_ids(subject(platform).current_supplies) == [["new"]]
    assert (needs.FORECAST.is_met(subject(platform)), needs.TRAITS.is_met(subject(platform))) == (False, True)


def test_in_a_group_a_meter_replaces_only_its_own_customers(platform):
    for customer_id in "abc":
        add_meter(platform, f"{customer_id}-old", 0, 30, customer_id)
    for customer_id in "bd":
        add_meter(platform, f"{customer_id}-new", 30, 30, customer_id)
    with platform.records.read() as connection:
        meters = get_meters(connection, ["a-old", "b-old", "c-old", "b-new", "d-new"]).values()
    group = subject_of(platform, [Tenure(meter) for meter in meters])
    assert sorted(meter_ids(group.supplies)) == [["a-old"], ["b-old", "b-new"], ["c-old"], ["d-new"]]


def test_a_reading_that_spans_a_change_of_customer_is_shown_to_neither(each_platform):
    add_meter(each_platform, "m", 0, 10, step_s=DAY_S)
    hand_over(each_platform, "m", "next", customer_since=day(3.5))
    supplies = [supply for own in customer_subjects(each_platform, ["c", "next"]).values() for supply in own.supplies]
    assert [readings.kwh.sum() for readings in read_supplies(each_platform, supplies)] == [3, 6]


def test_the_version_changes_with_readings_zones_and_handovers_alone(platform):
    add_meter(platform, "m", 0, 10)
    versions = [subject(platform).version]
    for change in (
        lambda: hand_over(platform, "m", "c", attributes={"feeder": "F1"}),
        lambda: add_meter(platform, "m", 10, 1),
        lambda: hand_over(platform, "m", "c", timezone="Asia/Tokyo"),
        lambda: hand_over(platform, "m", "next", customer_since=day(5)),
    ):
        change()
        versions.append(subject(platform).version)
    assert [versions.index(version) for version in versions] == [0, 0, 2, 3, 4]


@pytest.mark.parametrize(
    ("stretches", "step_s", "met"),
    [
        ([(0, 1), (30, 1)], 1800, "C"),
        ([(0, 0.9)], 1800, ""),
        ([(0, 7)], 1800, "CF"),
        ([(0.5, 7)], 1800, "C"),
        ([(0, 7), (21, 7)], 1800, "CFT"),
        ([(0, 20)], 1800, "CF"),
        ([(0, 40)], DAY_S, "F"),
        ([(0, 360)], 30 * DAY_S, ""),
        ([(0, 40), (1500, 2)], 1800, "C"),
    ],
    ids=[
        "a month apart",
        "hours",
        "week",
        "from noon",
        "half of four weeks",
        "20 days",
        "daily",
        "monthly",
        "long ago",
    ],
)
def test_needs_count_what_was_read_and_not_its_extent(platform, stretches, step_s, met):
    for first_day, days in stretches:
        add_meter(platform, "m", first_day - 1500, days, step_s=step_s)
    by_letter = {"C": needs.CATEGORIES, "F": needs.FORECAST, "T": needs.TRAITS}
    assert "".join(letter for letter, need in by_letter.items() if need.is_met(subject(platform))) == met


def test_two_meters_read_side_by_side_do_not_make_up_for_time(platform):
    for meter_id in "ab":
        add_meter(platform, meter_id, 0, 4)
        add_meter(platform, meter_id, 24, 4)
    assert "8 days' worth of such readings, over 28 days" in needs.TRAITS.shortfall(subject(platform))


def test_a_meter_with_only_implausible_readings_is_unread(platform):
    hand_over(platform, "m", "c", timezone="UTC")
    store_readings(platform, "m", intervals(day(0).isoformat(), [9e9], quality=3))
    assert [tenure.meter.id for tenure in subject(platform).unread] == ["m"]
