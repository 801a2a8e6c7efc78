from datetime import timedelta

from sqlalchemy import update

from meterlens_ebike.alerts.service.silence import update_stale_alerts
from meterlens_gateway.privacy.repository import read_customer_rows
from meterlens_gateway.privacy.service import erase_customer
from meterlens_shared.consumption.tenures import customer_tenures
from meterlens_shared.store.records.meters import upsert_meters
from meterlens_shared.store.tables.alerts import alerts
from tests.services.ebike.alerts.desk import (
    API,
    ONSET,
    ONSET_S,
    add_home,
    call,
    desk_client,
    event_types,
    judge,
    let_minutes_pass,
    listed,
    report,
    set_attributes,
)
from tests.support.in_process import as_caller, assert_problem


def test_pages_hold_every_alert_once_when_onsets_are_equal(desk, client):
    for meter_id in ("m2", "m3"):
        add_home(desk, meter_id)
    ids = {report(desk, "suspected", 5, meter, ONSET_S + s) for meter in ("m1", "m2", "m3") for s in (0, 0.25, 60)}
    found = []
    params = {"limit": 2, "evidence": False}
    while params.get("cursor", True):
        page = call(client, "GET", "/alerts", params=params)
        found = found + page["items"]
        params["cursor"] = page["next_cursor"]
    assert sorted(alert["id"] for alert in found) == sorted(ids)
    assert [alert["onset"][14:-1] for alert in found[::3]] == ["01:00", "00:00.250000", "00:00"]
    assert {alert["evidence"] for alert in found} == {None}


def test_filters(desk, client):
    add_home(desk, "m2", "c2")
    first = report(desk, "ended")
    second = report(desk, "suspected", onset_s=ONSET_S + 60)
    other = report(desk, "confirmed", 5, "m2", ONSET_S + 120)
    call(client, "PUT", f"/alerts/{first}/verdict", json={"verdict": True})
    call(client, "POST", f"/alerts/{second}/acknowledge")
    for params, expected in [
        ({"meter_id": "m1"}, [second, first]),
        ({"customer_id": "c2"}, [other]),
        ({"customer_id": "nobody"}, []),
        ({"state": ["suspected", "confirmed"]}, [other, second]),
        ({"acknowledged": False}, [other]),
        ({"judged": True}, [first]),
        ({"verdict": True}, [first]),
        ({"verdict": False}, []),
        ({"confirmed": True}, [other]),
        ({"in_building": False}, [other, second, first]),
        ({"in_building": True}, []),
        ({"from": "2026-05-04T21:01:00+02:00", "to": "2026-05-04T19:02:00Z"}, [second]),
    ]:
        assert [alert["id"] for alert in listed(client, "/alerts", **params)] == expected, params


def test_the_first_acknowledgement_stands(desk, client):
    path = f"/alerts/{report(desk, 'confirmed')}/acknowledge"
    alert = call(client, "POST", path)
    assert (alert["state"], alert["acknowledged_by"]) == ("confirmed", "test")
    assert call(client, "POST", path) == alert
    assert event_types(desk).count("acknowledged") == 1


def test_only_a_false_verdict_clears_an_alert(desk, client):
    path = f"/alerts/{report(desk, 'confirmed')}/verdict"
    alert = call(client, "PUT", path, json={"verdict": True, "note": "In the hall."})
    assert (alert["state"], alert["verdict"], alert["acknowledged_by"]) == ("confirmed", True, "test")
    assert call(client, "PUT", path, json={"verdict": True}) == alert

    alert = call(client, "PUT", path, json={"verdict": False, "version": alert["version"]})
    assert (alert["state"], alert["verdict"], alert["note"]) == ("cleared", False, "In the hall.")
    assert event_types(desk)[2:] == ["judged", "judged", "cleared"]


def test_an_alert_stays_with_the_customer_of_its_onset(desk, client):
    old = report(desk, "ended")
    add_home(desk, "m1", "c2", since=ONSET + timedelta(hours=1))
    new = report(desk, "confirmed", onset_s=ONSET_S + 7200)
    homes = [(alert["id"], alert["customer_id"], alert["address"]) for alert in listed(client, "/alerts")]
    assert homes == [(new, "c2", "Home of c2"), (old, "c1", "Home of c1")]
    assert [alert["id"] for alert in listed(client, "/alerts", customer_id="c2")] == [new]

    erase_customer(desk, "c1")
    assert [alert["id"] for alert in listed(client, "/alerts")] == [new]
    assert event_types(desk) == ["suspected", "confirmed"]


def test_a_landlord_of_over_a_thousand_meters_can_be_listed_and_erased(platform):
    add_home(platform, "other", "neighbour")
    add_home(platform, "m0", "landlord")
    with platform.records.write() as connection:
        upsert_meters(connection, [{"id": f"m{number}", "customer_id": "landlord"} for number in range(1001)])
    theirs = report(platform, "confirmed", meter_id="m999")
    other = report(platform, "confirmed", meter_id="other")
    with desk_client(platform) as client:
        assert [alert["id"] for alert in listed(client, "/alerts", customer_id="landlord")] == [theirs]
        erase_customer(platform, "landlord")
        assert [alert["id"] for alert in listed(client, "/alerts")] == [other]


def test_a_meter_without_a_customer_gives_its_own_address(desk, client):
    with desk.records.write() as connection:
        upsert_meters(connection, [{"id": "hall", "attributes": {"address": "Block 4, stairwell"}}])
    alert = call(client, "GET", f"/alerts/{report(desk, 'suspected', meter_id='hall')}")
    assert (alert["customer_id"], alert["address"]) == (None, "Block 4, stairwell")


def test_the_history_says_who_did_what_and_keeps_every_note(desk, client):
    alert_id = report(desk, "confirmed")
    call(client, "POST", f"/alerts/{alert_id}/notes", json={"note": "Rang, no answer."})
    judge(client, alert_id, True, note="In the hall.")
    judge(client, alert_id, False, note="A heater after all.")
    history = listed(client, f"/alerts/{alert_id}/history")
    assert [(e["version"], e["type"][6:], e["key_id"], e["verdict"], e["note"]) for e in history] == [
        (1, "suspected", None, None, None),
        (2, "confirmed", None, None, None),
        (3, "noted", "test", None, "Rang, no answer."),
        (4, "judged", "test", True, "In the hall."),
        (5, "judged", "test", False, "A heater after all."),
        (6, "cleared", "test", False, None),
    ]
    with desk.records.read() as connection:
        exported = read_customer_rows(connection, "c1", customer_tenures(connection, "c1"))
    assert "Rang, no answer." in [event["note"] for event in exported["alert_events"]]


def test_a_confirmed_alert_stays_in_the_queue_until_someone_deals_with_it(desk, client):
    report(desk, "cleared", onset_s=ONSET_S - 60)
    live = report(desk, "confirmed", onset_s=ONSET_S + 60)
    ended = report(desk, "ended", 900, confirmed_s=ONSET_S + 700)
    call(client, "POST", f"/alerts/{ended}/acknowledge")
    assert [(a["id"], a["in_queue"]) for a in listed(client, "/alerts", in_queue=True)] == [(live, True), (ended, True)]

    assert not call(client, "POST", f"/alerts/{ended}/close")["in_queue"]
    assert not judge(client, live, True)["in_queue"]
    assert (listed(client, "/alerts", in_queue=True), len(listed(client, "/alerts", in_queue=False))) == ([], 3)


def test_a_closed_alert_returns_to_the_queue_if_late_windows_show_it_still_drawing(desk, client):
    alert_id = report(desk, "confirmed")
    let_minutes_pass(desk, 11)
    call(client, "POST", f"/alerts/{alert_id}/close")
    report(desk, "confirmed", 900, revised=True)
    assert [alert["state"] for alert in listed(client, "/alerts", in_queue=True)] == ["confirmed"]


def test_what_the_desk_does_postpones_no_stale(desk, client):
    alert_id = report(desk, "confirmed")
    let_minutes_pass(desk, 11, check=False)
    call(client, "POST", f"/alerts/{alert_id}/acknowledge")
    call(client, "POST", f"/alerts/{alert_id}/notes", json={"note": "On my way."})
    judge(client, alert_id, True)
    update_stale_alerts(desk)
    assert call(client, "GET", f"/alerts/{alert_id}")["state"] == "stale"


def test_alerts_are_found_by_the_address_of_their_onset_and_by_building(desk, client):
    add_home(desk, "m1", "c2", since=ONSET + timedelta(hours=1), address="100% Mill Lane")
    set_attributes(desk, "m1", building=7)
    set_attributes(desk, "hall", building="Mill Court", address="Mill Court, stairwell")
    old = report(desk, "ended")
    new = report(desk, "confirmed", onset_s=ONSET_S + 7200)
    hall = report(desk, "confirmed", meter_id="hall", onset_s=ONSET_S + 60)
    for params, expected in [
        ({"address": "MILL"}, [new, hall]),
        ({"address": "of c1"}, [old]),
        ({"address": "%"}, [new]),
        ({"building": "7"}, [new, old]),
        ({"building": "mill court", "state": "confirmed"}, [hall]),
        ({"building": "Mill"}, []),
    ]:
        assert [alert["id"] for alert in listed(client, "/alerts", **params)] == expected, params
    assert [alert["building"] for alert in listed(client, "/alerts")] == ["7", "Mill Court", "7"]


def test_the_report_gives_repeat_addresses_and_the_time_to_acknowledge_by_building(desk, client):
    add_home(desk, "m2", "c2")
    set_attributes(desk, "m1", building="A")
    report(desk, "cleared", onset_s=ONSET_S - 60)
    report(desk, "confirmed", meter_id="m2")
    ids = [report(desk, "confirmed", onset_s=ONSET_S + 60 * minute) for minute in range(4)]
    judge(client, ids[2], False)
    with desk.records.write() as connection:
        for alert_id, wait_s in zip(ids, (30, 60, 600), strict=False):
            times = {"queued_at": ONSET, "acknowledged_at": ONSET + timedelta(seconds=wait_s)}
            connection.execute(update(alerts).filter_by(id=alert_id), times)

    named, unnamed = call(client, "GET", "/report")["buildings"]
    repeat = {"address": "Home of c1", "meter_ids": ["m1"], "alerts": 3, "latest_onset": "2026-05-04T19:03:00Z"}
    assert named == {
        "building": "A",
        "confirmed": 4,
        "judged_false": 1,
        "in_queue": 3,
        "unacknowledged": 1,
        "median_acknowledge_s": 60,
        "p90_acknowledge_s": 492,
        "max_acknowledge_s": 600,
        "repeat_addresses": [repeat],
    }
    assert (unnamed["building"], unnamed["median_acknowledge_s"], unnamed["repeat_addresses"]) == (None, None, [])
    (late,) = call(client, "GET", "/report", params={"from": "2026-05-04T19:03:00Z"})["buildings"]
    assert (late["confirmed"], late["repeat_addresses"]) == (1, [])


def test_bad_requests_change_nothing(platform):
    add_home(platform)
    alert = f"/alerts/{report(platform, 'confirmed')}"
    with desk_client(platform) as client:
        for method, path, body, status, code in [
            ("GET", "/alerts/nothing", None, 404, "not_found"),
            ("GET", "/alerts?cursor=WzFd", None, 422, "invalid_input"),
            ("GET", "/alerts?state=open", None, 422, "invalid_input"),
            ("GET", "/alerts?status=confirmed", None, 422, "invalid_input"),
            ("PUT", f"{alert}/verdict", {"verdict": "no"}, 422, "invalid_input"),
            ("POST", f"{alert}/close", None, 409, "conflict"),
            ("PUT", "/meters/nothing/exemption", {"reason": "Shed"}, 404, "not_found"),
            ("PUT", "/meters/m1/exemption", {"reason": "Shed", "until": ONSET.isoformat()}, 422, "invalid_input"),
            ("DELETE", "/meters/m1/exemption", None, 404, "not_found"),
        ]:
            assert_problem(client.request(method, API + path, json=body), status, code)
        for caller in (as_caller("alerts:read"), as_caller("windows:write", meter_id="m1")):
            for path, body in ((f"{alert}/verdict", {"verdict": False}), ("/meters/m1/exemption", {"reason": "Mine"})):
                assert_problem(client.put(API + path, json=body, headers=caller), 403, "forbidden")
    assert event_types(platform) == ["suspected", "confirmed"]
