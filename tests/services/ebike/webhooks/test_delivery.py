import base64
import hmac
import json
import socket
from collections import Counter
from datetime import timedelta

import pytest
from prometheus_client import REGISTRY
from sqlalchemy import update
from standardwebhooks import Webhook, WebhookVerificationError

from meterlens_ebike.alerts.pubsub import relay_notifications
from meterlens_ebike.webhooks import gauges, sender, service
from meterlens_gateway.privacy.service import erase_customer, erase_meter
from meterlens_shared.clock import now
from meterlens_shared.outbound import client as webhook_client
from meterlens_shared.schemas.ebike.webhooks import DeliveryAttempt
from meterlens_shared.store.records.alert_events import pause_after_restore
from meterlens_shared.store.tables import alerts as tables
from tests.services.ebike.alerts.desk import API, ONSET_S, add_home, call, desk_client, let_minutes_pass, listed, report
from tests.services.ebike.alerts.receiver import LOOPBACK, Receiver, eventually
from tests.support.in_process import as_caller, assert_problem

SENDING = (relay_notifications, sender.send_forever)
REFUSED = DeliveryAttempt(time=now(), succeeded=False, status_code=500, error="No.", duration_ms=1)


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(sender, "FIRST_RETRY_S", 0.01)
    monkeypatch.setattr(sender, "POLL_EVERY_S", 0.05)


def add_webhook(client, url, **fields):
    webhook = call(client, "POST", "/webhooks", json={"url": url, **fields})
    return f"/webhooks/{webhook['id']}", webhook["secret"]


def send_all(platform, path):
    with desk_client(platform, SENDING) as client:
        eventually(lambda: call(client, "GET", path)["pending"] == 0)


def change_deliveries(platform, **fields):
    with platform.records.write() as connection:
        connection.execute(update(tables.deliveries), fields)


def types(events):
    return [event["type"].removeprefix("alert.") for event in events]


def test_by_default_a_receiver_gets_the_whole_life_of_confirmed_alerts_and_no_more(desk, client, receiver):
    path, secret = add_webhook(client, receiver.url)
    report(desk, "cleared", onset_s=ONSET_S - 60)
    report(desk, "suspected", onset_s=ONSET_S + 60)
    alert_id = report(desk, "confirmed", 700)
    call(client, "POST", f"/alerts/{alert_id}/acknowledge")
    let_minutes_pass(desk, 11)
    report(desk, "confirmed", 1400)
    report(desk, "ended", 1500)
    send_all(desk, path)

    events = receiver.events(4)
    assert types(events) == ["confirmed", "stale", "resumed", "ended"]
    assert [event["data"]["state"] for event in events] == ["confirmed", "stale", "confirmed", "ended"]
    assert {(event["data"]["id"], event["data"]["address"]) for event in events} == {(alert_id, "Home of c1")}
    for message in receiver.received:
        signed = f"{message.headers['webhook-id']}.{message.headers['webhook-timestamp']}.".encode() + message.body
        digest = hmac.digest(base64.b64decode(secret.removeprefix("whsec_")), signed, "sha256")
        assert message.headers["webhook-signature"] == f"v1,{base64.b64encode(digest).decode()}"


def test_a_receiver_can_ask_for_every_event(desk, client, receiver):
    path, _ = add_webhook(client, receiver.url, events="all")
    call(client, "PUT", f"/alerts/{report(desk, 'suspected')}/verdict", json={"verdict": False})
    send_all(desk, path)
    assert types(receiver.events(3)) == ["suspected", "judged", "cleared"]


def test_shadow_mode_pushes_nothing_but_the_end_of_what_was_pushed_before(desk, replica, client, receiver):
    path, _ = add_webhook(client, receiver.url, events="all")
    pushed = report(desk, "confirmed")
    shadowed = replica(ebike_shadow_mode=True)
    report(shadowed, "ended", 900)
    report(shadowed, "confirmed", onset_s=ONSET_S + 60)
    report(shadowed, "ended", 900, onset_s=ONSET_S + 60)
    assert [alert["shadow"] for alert in listed(client, "/alerts")] == [True, False]
    assert [delivery["alert_id"] for delivery in listed(client, f"{path}/deliveries")] == [pushed] * 3
    assert client.get(f"{API}/stream?wait_s=0&events=all", headers={"Last-Event-ID": "0"}).text.count("data: ") == 3


def test_a_message_is_retried_under_one_id_and_no_redirect_is_followed(desk, client, receiver):
    receiver.replies += [(500, {}), (307, {"Location": "/elsewhere"})]
    path, secret = add_webhook(client, receiver.url)
    report(desk, "confirmed")
    send_all(desk, path)

    (delivery,) = listed(client, f"{path}/deliveries")
    assert (delivery["status"], delivery["tries"], delivery["next_attempt_at"]) == ("delivered", 3, None)
    assert [attempt["status_code"] for attempt in delivery["attempts"]] == [500, 307, 204]
    assert [(m.path, m.headers["webhook-id"]) for m in receiver.received] == [("/alerts", delivery["message_id"])] * 3
    assert Webhook(secret).verify(receiver.received[-1].body, receiver.received[-1].headers)["data"]["meter_id"] == "m1"


def test_delays_double_up_to_five_minutes(monkeypatch):
    monkeypatch.undo()
    for tries, asked_s, max_s in [(1, 0, 2), (2, 0, 4), (5, 0, 32), (5000, 0, 300), (1, 60, 60), (1, 1e9, 300)]:
        assert 0.8 * max_s <= sender.retry_delay_s(tries, asked_s) <= max_s


def test_a_receiver_can_ask_for_a_pause_or_say_that_it_is_gone(desk, receiver):
    receiver.replies += [(429, {"Retry-After": "120"}), (410, {})]
    with desk_client(desk, SENDING) as client:
        path, _ = add_webhook(client, receiver.url)
        report(desk, "confirmed")
        eventually(lambda: listed(client, f"{path}/deliveries")[0]["attempts"])
        assert listed(client, f"{path}/deliveries")[0]["next_attempt_at"] > (now() + timedelta(seconds=50)).isoformat()

        call(client, "POST", f"{path}/replay")
        eventually(lambda: call(client, "GET", path)["paused"])
        change_deliveries(desk, next_attempt_at=now())
        assert sender.claim_due(desk, {}) == []
        call(client, "PATCH", path, json={"paused": False})
        assert types(receiver.events(3)) == ["confirmed"] * 3


def test_receivers_that_hang_or_are_down_hold_up_no_other(desk, receiver, monkeypatch):
    monkeypatch.setattr(webhook_client, "TIMEOUT_S", 600)
    monkeypatch.setattr(sender, "LEASE", timedelta(seconds=600))
    with Receiver() as hanging, socket.socket() as down, desk_client(desk, SENDING) as client:
        hanging.answering.clear()
        down.bind(("127.0.0.1", 0))
        add_webhook(client, hanging.url)
        down_path, _ = add_webhook(client, f"http://127.0.0.1:{down.getsockname()[1]}/")
        add_webhook(client, receiver.url)
        for minute in range(20):
            report(desk, "confirmed", onset_s=ONSET_S + 60 * minute)

        assert len(receiver.events(20)) == 20
        assert len(hanging.events(16)) == sender.MAX_IN_FLIGHT["webhook"]
        attempts = eventually(lambda: listed(client, f"{down_path}/deliveries")[0]["attempts"])
        assert "Cannot connect" in attempts[0]["error"]


def test_a_receiver_that_hangs_is_timed_out(make_platform, receiver, monkeypatch):
    monkeypatch.setattr(webhook_client, "TIMEOUT_S", 0.05)
    receiver.answering.clear()
    with desk_client(make_platform(webhook_allowed_networks=LOOPBACK)) as client:
        assert "did not answer" in call(client, "POST", f"{add_webhook(client, receiver.url)[0]}/test")["error"]


def test_a_notification_wakes_the_senders_and_two_replicas_send_each_message_once(desk, replica, receiver, monkeypatch):
    monkeypatch.setattr(sender, "POLL_EVERY_S", 600)
    with desk_client(replica(), SENDING) as client, desk_client(replica(), SENDING):
        path, _ = add_webhook(client, receiver.url)
        for minute in range(30):
            report(desk, "confirmed", onset_s=ONSET_S + 60 * minute)
        eventually(lambda: call(client, "GET", path)["pending"] == 0)
    assert len(receiver.received) == len({message.headers["webhook-id"] for message in receiver.received}) == 30


def test_a_dead_senders_message_is_taken_over_when_its_lease_ends(desk, client, receiver):
    path, _ = add_webhook(client, receiver.url)
    report(desk, "confirmed")
    (abandoned,) = sender.claim_due(desk, {})
    assert sender.claim_due(desk, {}) == []

    change_deliveries(desk, next_attempt_at=now())
    send_all(desk, path)
    sender.record_attempt(desk, abandoned, REFUSED, 0)  # it was only stalled
    assert [delivery["status"] for delivery in listed(client, f"{path}/deliveries")] == ["delivered"]
    assert receiver.received[0].headers["webhook-id"] == abandoned.message.id


def test_a_message_is_given_up_after_three_days_of_tries_and_can_be_replayed(desk, client, receiver):
    path, _ = add_webhook(client, receiver.url)
    report(desk, "confirmed")
    for tries, status in ((0, "pending"), (800, "failed")):
        change_deliveries(desk, queued_at=now() - timedelta(days=4), next_attempt_at=now(), tries=tries)
        sender.record_attempt(desk, *sender.claim_due(desk, {}), REFUSED, 0)
        (delivery,) = listed(client, f"{path}/deliveries", status=status)
        gauges.update_gauges(desk)
        assert REGISTRY.get_sample_value("meterlens_alert_deliveries", {"status": status}) == 1
        waited_days = REGISTRY.get_sample_value("meterlens_oldest_undelivered_alert_seconds") // 86_400
        assert waited_days == (4 if status == "pending" else 0)

    def replayed(**request):
        queued = call(client, "POST", f"{path}/replay", json=request)["queued"]
        send_all(desk, path)
        return queued

    later = (now() + timedelta(hours=1)).isoformat()
    assert [replayed(since=later), replayed(), replayed(), replayed(delivered_too=True)] == [0, 1, 0, 1]
    assert call(client, "POST", f"{path}/deliveries/{delivery['id']}/replay")["status"] == "pending"
    send_all(desk, path)
    assert [message.headers["webhook-id"] for message in receiver.received] == [delivery["message_id"]] * 3


def test_of_an_erased_customer_only_the_closing_is_sent_and_nothing_to_a_deleted_webhook(desk, client, receiver):
    add_home(desk, "m2", "c2")
    (kept, _) = add_webhook(client, receiver.url)
    (deleted, _) = add_webhook(client, receiver.url)
    report(desk, "ended", 900, onset_s=ONSET_S - 3600, confirmed_s=ONSET_S - 3000)
    alert_id = report(desk, "confirmed")
    report(desk, "confirmed", meter_id="m2")
    claims = sender.claim_due(desk, {})
    erase_customer(desk, "c1")
    call(client, "DELETE", deleted)
    for claim in claims:
        sender.record_attempt(desk, claim, REFUSED, 0)
    send_all(desk, kept)
    other, closing = receiver.events(2)
    assert (other["data"]["customer_id"], closing["type"]) == ("c2", "alert.cleared")
    told = {name: value for name, value in closing["data"].items() if value and name != "reason"}
    assert told == {"id": alert_id, "state": "cleared", "deleted": True}
    assert listed(client, f"{kept}/deliveries")[0]["alert_id"] == alert_id

    erase_meter(desk, "m2")
    assert client.get(f"{API}/stream?wait_s=0", headers={"Last-Event-ID": "0"}).text.count('"deleted":true') == 2


def test_a_confirmation_waits_behind_no_other_message(desk, client, receiver):
    add_webhook(client, receiver.url)
    for minute in range(20):
        report(desk, "confirmed", onset_s=ONSET_S + 60 * minute)
    change_deliveries(desk, status="delivered")
    let_minutes_pass(desk, 11)
    in_flight = Counter(claim.lane for claim in sender.claim_due(desk, {}))
    assert (in_flight.total(), sender.claim_due(desk, in_flight)) == (16, [])

    alert_id = report(desk, "confirmed", onset_s=ONSET_S + 3600)
    (claim,) = sender.claim_due(desk, in_flight)
    assert json.loads(claim.message.body)["data"]["id"] == alert_id


def test_after_a_restore_nothing_is_sent_until_an_admin_resumes(desk, client, receiver):
    path, _ = add_webhook(client, receiver.url)
    idle, _ = add_webhook(client, receiver.url)
    call(client, "PATCH", idle, json={"paused": True})
    with desk.records.write() as connection:
        pause_after_restore(connection)
    report(desk, "confirmed")
    assert (sender.claim_due(desk, {}), call(client, "GET", path)["paused_by_restore"]) == ([], True)

    assert call(client, "POST", "/webhooks/resume") == {"resumed": 1}
    send_all(desk, path)
    assert (len(receiver.received), call(client, "GET", idle)["paused"]) == (1, True)


def test_an_old_secret_works_for_a_day_after_rotation(desk, client, receiver):
    path, old = add_webhook(client, receiver.url)
    new = call(client, "POST", f"{path}/rotate-secret")["secret"]
    call(client, "POST", f"{path}/test")
    with desk.records.write() as connection:
        connection.execute(update(tables.webhooks), {"rotated_at": now() - timedelta(hours=25)})
    call(client, "POST", f"{path}/test")

    early, late = receiver.received
    for secret, message in ((old, early), (new, early), (new, late)):
        assert Webhook(secret).verify(message.body, message.headers)["type"] == "webhook.test"
    with pytest.raises(WebhookVerificationError):
        Webhook(old).verify(late.body, late.headers)
    assert "whsec_" not in client.get(f"{API}/webhooks").text + client.get(API + path).text


def test_bad_requests(desk, client, receiver, monkeypatch):
    monkeypatch.setattr(service, "MAX_WEBHOOKS", 1)
    path, _ = add_webhook(client, receiver.url)
    assert_problem(client.post(f"{API}/webhooks", json={"url": receiver.url}), 409, "conflict")
    assert_problem(client.get(f"{API}/webhooks", headers=as_caller("alerts:read", "alerts:write")), 403, "forbidden")
    assert_problem(client.post(f"{API}{path}/deliveries/7/replay"), 404, "not_found")
    assert_problem(client.patch(f"{API}/webhooks/nothing", json={"paused": True}), 404, "not_found")
    for action in ("test", "replay", "rotate-secret"):
        assert_problem(client.post(f"{API}/webhooks/nothing/{action}"), 404, "not_found")
