from contextlib import suppress
from datetime import timedelta
from itertools import count

import pytest
from prometheus_client import REGISTRY
from sqlalchemy import select, update

from meterlens_ebike.alerts.gauges import update_gauges
from meterlens_ebike.alerts.service import escalation
from meterlens_ebike.alerts.service.escalation import escalate_alerts
from meterlens_shared.store.tables.alerts import alerts
from tests.services.ebike.alerts.desk import ONSET, ONSET_S, add_home, call, desk_client, listed, report, set_attributes
from tests.services.ebike.alerts.receiver import LOOPBACK
from tests.support.faults import Killed, killed_before_commit


@pytest.fixture
def add_contact(client, receiver):
    """Makes a receiver, and returns a function that lists the types of the events that are queued for it."""

    def add(**routing):
        webhook = call(client, "POST", "/webhooks", json={"url": receiver.url, **routing})
        return lambda: [d["type"][6:] for d in reversed(listed(client, f"/webhooks/{webhook['id']}/deliveries"))]

    return add


def let_pass(platform, seconds):
    with platform.records.write() as connection:
        for row in connection.execute(select(alerts).where(alerts.c.queued_at.is_not(None))).mappings().all():
            times = {
                name: row[name] and row[name] - timedelta(seconds=seconds) for name in ("queued_at", "escalate_at")
            }
            connection.execute(update(alerts).filter_by(id=row["id"]), times)


def wait(platform, seconds):
    let_pass(platform, seconds)
    escalate_alerts(platform)


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({"building": "mill court"}, {"all", "mill"}),
        ({"building": 7.0, "floor": 2}, {"all", "upstairs"}),
        ({"building": 7, "floor": 1}, {"all", "fallback"}),
        ({}, {"all", "fallback"}),
    ],
)
def test_each_building_has_its_own_receivers(make_platform, receiver, attributes, expected):
    platform = make_platform(webhook_allowed_networks=LOOPBACK)
    routes = {
        "all": {},
        "mill": {"meter_attributes": {"building": "Mill Court"}},
        "upstairs": {"meter_attributes": {"building": ["6", "7"], "floor": 2}},
        "fallback": {"fallback": True},
    }
    set_attributes(platform, "m1", **attributes)
    with desk_client(platform) as client:
        for name, routing in routes.items():
            call(client, "POST", "/webhooks", json={"url": receiver.url, "description": name, **routing})
        report(platform, "confirmed")
        assert {webhook["description"] for webhook in listed(client, "/webhooks") if webhook["pending"]} == expected


def test_whoever_was_told_of_an_alert_hears_its_end(desk, add_contact):
    set_attributes(desk, "m1", building="A")
    told = add_contact(meter_attributes={"building": "A"})
    report(desk, "confirmed")
    set_attributes(desk, "m1", building="B")
    report(desk, "ended", 900)
    assert told() == ["confirmed", "ended"]


def test_an_unanswered_alert_goes_down_the_chain_until_someone_answers(desk, client, add_contact):
    first, second, third = (add_contact(escalate_after_s=delay_s) for delay_s in (0, 300, 600))
    elsewhere = add_contact(escalate_after_s=300, meter_attributes={"building": "B"})
    alert_id = report(desk, "confirmed")
    wait(desk, 290)
    assert (first(), second()) == (["confirmed"], [])
    wait(desk, 20)
    wait(desk, 20)
    update_gauges(desk)
    assert REGISTRY.get_sample_value("meterlens_oldest_unacknowledged_alert_seconds") >= 330

    call(client, "POST", f"/alerts/{alert_id}/acknowledge")
    wait(desk, 600)
    report(desk, "ended", 900)
    assert (first(), second(), third(), elsewhere()) == (["confirmed", "ended"], ["escalated", "ended"], [], [])


def test_an_alert_that_ended_unanswered_is_escalated_too_but_not_one_in_shadow(desk, replica, add_contact):
    add_home(desk, "m2", "c2")
    second = add_contact(escalate_after_s=300)
    report(replica(ebike_shadow_mode=True), "confirmed", meter_id="m2")
    report(desk, "confirmed")
    report(desk, "ended", 900)
    wait(desk, 301)
    assert second() == ["escalated"]


def test_a_handover_announces_the_next_customer_to_everyone_who_was_told(desk, add_contact):
    first, second = (add_contact(escalate_after_s=delay_s) for delay_s in (0, 300))
    report(desk, "confirmed")
    wait(desk, 301)
    add_home(desk, "m1", "c2", since=ONSET + timedelta(seconds=500))
    report(desk, "confirmed", 900)
    report(desk, "ended", 1000)
    assert (first(), second()) == (["confirmed", "confirmed", "ended"], ["escalated", "confirmed", "ended"])


def test_escalations_that_are_killed_before_any_commit_tell_each_contact_once(desk, add_contact, monkeypatch):
    monkeypatch.setattr(escalation, "ALERTS_PER_WRITE", 2)
    meter_ids = ["m1", "m2", "m3"]
    for meter_id in meter_ids[1:]:
        add_home(desk, meter_id, f"customer of {meter_id}")
    second, third = (add_contact(escalate_after_s=delay_s) for delay_s in (300, 600))
    for commits in count():
        for meter_id in meter_ids:
            report(desk, "confirmed", meter_id=meter_id, onset_s=ONSET_S + 86_400 * commits)
        finished = 0
        for contact in (second, third):
            let_pass(desk, 301)
            with suppress(Killed), killed_before_commit(desk, commits):
                escalate_alerts(desk)
                finished += 1
            escalate_alerts(desk)
            assert contact() == ["escalated"] * len(meter_ids) * (commits + 1)
        if finished == 2:
            break
    assert commits == 2
