from datetime import timedelta

import pytest
from prometheus_client import REGISTRY

from meterlens_ebike.alerts import gauges
from meterlens_ebike.alerts.service import silence
from meterlens_gateway.privacy.service import erase_meter
from meterlens_shared.clock import now
from tests.services.ebike.alerts.desk import (
    API,
    ONSET,
    ONSET_S,
    add_home,
    call,
    event_types,
    hear,
    let_minutes_pass,
    listed,
    report,
)
from tests.support.in_process import assert_problem


def states(client):
    return [alert["state"] for alert in listed(client, "/alerts")]


def test_an_alert_goes_stale_by_the_servers_clock_and_comes_back_with_its_meter(desk, client):
    report(desk, "cleared", onset_s=ONSET_S - 60)
    report(desk, "suspected", onset_s=ONSET_S + 60)
    report(desk, "confirmed")
    hear(desk)
    let_minutes_pass(desk, 9)
    assert states(client) == ["suspected", "confirmed", "cleared"]

    let_minutes_pass(desk, 11)
    silence.update_stale_alerts(desk)
    assert states(client) == ["stale", "stale", "cleared"]

    hear(desk)
    silence.update_stale_alerts(desk)
    assert states(client) == ["suspected", "confirmed", "cleared"]
    assert event_types(desk)[5:] == ["stale", "stale", "resumed", "resumed"]


def test_an_alert_whose_phase_falls_silent_is_stale_though_other_phases_send(desk, client):
    report(desk, "confirmed")
    let_minutes_pass(desk, 11, check=False)
    for _ in range(2):
        hear(desk, data_until_s=ONSET_S + 660)
        silence.update_stale_alerts(desk)
        assert states(client) == ["stale"]
    report(desk, "confirmed", 700)
    hear(desk, data_until_s=ONSET_S + 730)
    silence.update_stale_alerts(desk)
    assert event_types(desk)[2:] == ["stale", "resumed"]


def test_a_finding_resumes_a_stale_alert_for_good(desk, client):
    report(desk, "confirmed")
    let_minutes_pass(desk, 11)
    report(desk, "confirmed", 900)
    silence.update_stale_alerts(desk)  # before the meter's note has been saved
    assert states(client) == ["confirmed"]
    assert event_types(desk)[2:] == ["stale", "resumed"]


def test_an_operator_can_close_a_stale_alert(desk, client):
    alert_ids = report(desk, "confirmed"), report(desk, "suspected", onset_s=ONSET_S + 60)
    let_minutes_pass(desk, 11)
    assert [call(client, "POST", f"/alerts/{each}/close")["state"] for each in alert_ids] == ["ended", "cleared"]


def test_silent_meters_are_listed_and_counted(desk, client):
    for meter_id in ("m2", "never"):
        add_home(desk, meter_id)
    hear(desk, "m1")
    report(desk, "confirmed")
    let_minutes_pass(desk, 30)
    hear(desk, "m2")

    def silent(**params):
        return [meter["meter_id"] for meter in listed(client, "/silent-meters", **params)]

    assert (silent(), silent(minutes=31), silent(never_heard=True)) == (["m1"], [], ["m1", "never"])
    gauges.update_gauges(desk)
    assert REGISTRY.get_sample_value("meterlens_silent_meters") == 1
    assert REGISTRY.get_sample_value("meterlens_open_alerts", {"state": "stale"}) == 1


def test_a_note_of_a_deleted_meter_or_a_late_window_does_no_harm(desk, client):
    add_home(desk, "m2")
    hear(desk, "m1", ONSET_S + 60)
    silence.note_heartbeat(desk, "m2", ONSET_S)
    erase_meter(desk, "m2")
    hear(desk, "m1", ONSET_S)
    let_minutes_pass(desk, 11)
    assert [meter["data_until"] for meter in listed(client, "/silent-meters")] == ["2026-05-04T19:01:00Z"]


@pytest.fixture
def summary(client):
    return lambda customer_id: client.get(f"{API}/customers/{customer_id}/summary")


def test_the_summary_never_takes_silence_for_safety(desk, summary):
    add_home(desk, "m2", opted_out=True)
    assert_problem(summary("nobody"), 404, "not_found")
    assert_problem(summary("c1"), 422, "not_enough_data")

    silence.note_heartbeat(desk, "m1", now().timestamp())
    quiet = summary("c1").json()
    assert (quiet["stale"], quiet["alerts"], quiet["model"]) == (False, [], {"method": "forest", "version": 1})
    assert [meter["meter_id"] for meter in quiet["skipped_meters"]] == ["m2"]

    let_minutes_pass(desk, 11)
    assert summary("c1").json()["stale"]


def test_the_summary_keeps_to_the_customers_own_time(desk, summary):
    still_open = report(desk, "confirmed")
    for minute in range(1, 22):
        report(desk, "cleared", onset_s=ONSET_S + 60 * minute)
    hear(desk)
    add_home(desk, "m1", "c2", since=ONSET + timedelta(hours=1))
    assert_problem(summary("c2"), 422, "not_enough_data")

    hear(desk, "m1", ONSET_S + 7200)
    old = summary("c1").json()
    new = summary("c2").json()
    assert (old["open_alerts"], old["total_alerts"], len(old["alerts"])) == (1, 22, 20)
    assert (old["alerts"][0]["id"], old["meters"], old["data_until"]) == (still_open, [], "2026-05-04T19:21:05Z")
    assert (new["total_alerts"], new["data_until"], new["stale"]) == (0, "2026-05-04T21:00:00Z", True)
