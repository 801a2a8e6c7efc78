"""From a meter's windows to a receiver and a stream, through the gateway, and through a crash of everything."""

import json
import os
import signal

from standardwebhooks import Webhook

from benchmarks.alerts.traffic import START_S, encoded, monitor, play
from meterlens_ebike.ml.simulator.scenes import plug_in_scene
from tests.services.ebike.alerts.desk import API
from tests.services.ebike.alerts.receiver import LOOPBACK, eventually


def next_event(lines):
    return json.loads(next(line for line in lines if line.startswith("data: ")).removeprefix("data: "))


def test_an_alert_outlives_a_crash_in_the_middle_of_its_delivery(receiver):
    scene = [encoded(window) for window in plug_in_scene(START_S, unplug_s=1200)]
    charging, unplugged = (
        [w.by("m1") for w in scene if (w.start_s < START_S + 1100) == early] for early in (True, False)
    )
    with monitor(["m1"], webhook_allowed_networks=json.dumps(LOOPBACK)) as product:
        product.call("PUT", "/v1/customers/m1", json={"address": "12 Mill Lane"})
        secret = product.call("POST", f"{API}/webhooks", json={"url": receiver.url})["secret"]
        receiver.answering.clear()
        with product.http.stream("GET", f"{API}/stream") as stream:
            play(product, [charging])
            confirmed = next_event(stream.iter_lines())
        assert receiver.events(1) == [confirmed]

        product.crash()
        receiver.answering.set()
        product.start()
        play(product, [unplugged])
        with product.http.stream("GET", f"{API}/stream", headers={"Last-Event-ID": str(confirmed["id"])}) as stream:
            ended = next_event(stream.iter_lines())
        assert receiver.events(3) == [confirmed, confirmed, ended]
        section = product.call("GET", "/v1/customers/m1/view")["ebike"]
        with product.http.stream("GET", f"{API}/stream") as stream:
            product.process.terminate()
            assert b"retry: 2000" in stream.read()  # it ends cleanly, and does not hold up the shutdown
        log = product.log.read_text()

    assert "Unexpected error" not in log
    assert (confirmed["type"], confirmed["data"]["address"]) == ("alert.confirmed", "12 Mill Lane")
    assert (ended["type"], ended["data"]["id"]) == ("alert.ended", confirmed["data"]["id"])
    assert (section["status"], section["data"]["alerts"]) == ("ok", [ended["data"]])
    assert all(Webhook(secret).verify(message.body, message.headers) for message in receiver.received)


def test_an_escalation_outlives_a_killed_service_and_is_made_once(receiver):
    def call(method, path, **request):
        return product.call(method, f"{API}{path}", **request)

    with monitor(["m1"], webhook_allowed_networks=json.dumps(LOOPBACK)) as product:
        contacts = [call("POST", "/webhooks", json={"url": receiver.url, "escalate_after_s": s}) for s in (3, 4)]
        play(product, [[encoded(window).by("m1") for window in plug_in_scene(START_S, duration_s=840)]])
        os.kill(product.pid_of("ebike-monitor"), signal.SIGKILL)  # `meterlens serve` starts it again
        (alert_id,) = {event["data"]["id"] for event in receiver.events(2)}
        eventually(lambda: all(call("GET", f"/webhooks/{each['id']}")["pending"] == 0 for each in contacts))
        logs = [call("GET", f"/webhooks/{each['id']}/deliveries")["items"] for each in contacts]
        (alert,) = call("GET", "/alerts?in_queue=true")["items"]

    assert (alert["id"], [len(log) for log in logs]) == (alert_id, [1, 1])
    assert {message.event["type"] for message in receiver.received} == {"alert.escalated"}
    assert len({message.headers["webhook-id"] for message in receiver.received}) == 2
