import json
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from sqlalchemy import select, update

from meterlens_ebike.app import create_app
from meterlens_ebike.ml.detector.serialization import decode_state
from meterlens_ebike.ml.features.rise_features import FEATURES, as_row
from meterlens_ebike.ml.paper.ocsvm import Vote
from meterlens_ebike.ml.simulator.scenes import Use, charging
from meterlens_ebike.models import MODELS
from meterlens_ebike.service import windows as service
from meterlens_ebike.service.operator_labels import load_labels, load_meter_knowledge
from meterlens_shared.clock import to_time
from meterlens_shared.errors import Unavailable
from meterlens_shared.platform import meter_state_key
from meterlens_shared.store.records.customers import upsert_customers
from meterlens_shared.store.records.meters import upsert_meters
from meterlens_shared.store.tables.alerts import alerts as alerts_table
from tests.services.ebike.scenes import (
    EPOCH_S,
    PREFIX,
    add_meters,
    as_batch,
    as_binary,
    as_json,
    charger,
    home,
    listed,
    post_all,
)
from tests.support.in_process import admin_client, as_caller, assert_problem

PATH = f"{PREFIX}/meters/m/windows"
CHARGE = list(home(charging(charger(), 2.3, 1200)).windows(1440, every_s=60))
BURST = CHARGE[:8]
QUIET = CHARGE[0]


def states(alerts):
    return [alert["state"] for alert in alerts]


def later(windows, seconds):
    return [replace(window, start_s=window.start_s + seconds) for window in windows]


def judge(monitor, alert, verdict):
    monitor.put(f"{PREFIX}/alerts/{alert['id']}/verdict", json={"verdict": verdict}).raise_for_status()


def test_a_charge_from_plug_in_to_its_end(each_platform):
    add_meters(each_platform, "m")
    with admin_client(create_app(each_platform)) as monitor:
        timeline = [states(post_all(monitor, part)) for part in (BURST, CHARGE[8:23], CHARGE[23:-1], CHARGE[-1:])]
        (alert,) = listed(monitor)
    assert timeline == [["suspected"], ["confirmed"], ["ended"], []]
    assert alert["duration_s"] == pytest.approx(1198, abs=1)
    assert alert["energy_kwh"] == pytest.approx(0.06, rel=0.05)
    assert alert["power_step_w"] == pytest.approx(180, rel=0.03)
    evidence = alert["evidence"]
    assert set(evidence["deciding_features"]) < set(evidence["features"])
    assert np.mean(np.multiply(evidence["voltage_v"], evidence["current_a"])) == pytest.approx(180, rel=0.03)
    assert [point["power_w"] for point in evidence["power"]] == pytest.approx([182] * 20 + [0] * 4, abs=6)


def test_json_does_as_well_as_binary(monitor):
    replies = [monitor.post(PATH, json=as_json(window)).json() for window in BURST]
    assert states(replies[-1]["alerts"]) == ["suspected"]
    assert replies[-1]["model"] == {"method": "forest", "version": 1}


@pytest.mark.parametrize(
    ("request_", "status", "naming"),
    [
        ({"content": as_binary(QUIET)["content"][:-2]}, 422, "pairs"),
        ({"content": b""}, 422, "at least 0.2 s"),
        ({"content": as_binary(QUIET)["content"] * 11}, 413, "at most 10 s"),
        ({"content": bytes(25_600)}, 422, "no mains voltage"),
        (as_binary(replace(QUIET, volts=np.full(6400, 230.0))), 422, "no mains voltage"),
        (as_binary(replace(QUIET, volts=QUIET.volts * (np.arange(6400) < 3200))), 422, "no mains voltage"),
        (as_binary(QUIET, mains_hz=60), 422, "mains_hz"),
        (as_binary(QUIET, mains_hz=55), 422, "mains_hz"),
        (as_binary(QUIET, sample_rate_hz=800), 422, "sample_rate_hz"),
        (as_binary(QUIET, amps_per_count="nan"), 422, "amps_per_count"),
        (as_binary(QUIET, phase="L4"), 422, "phase"),
        (as_binary(QUIET, start="2026-05-04T19:00:00"), 422, "start"),
        (as_binary(QUIET, start=to_time(time.time() + 86_400).isoformat()), 422, "future"),
        ({"params": {"start": "2026-05-04T19:00:00Z"}}, 422, "`sample_rate_hz`"),
    ],
)
def test_a_bad_binary_window_is_refused_and_changes_nothing(monitor, platform, request_, status, naming):
    post_all(monitor, BURST[:3])
    before = platform.redis.hgetall(meter_state_key("m"))
    reply = monitor.post(PATH, **as_binary(QUIET) | request_)
    assert_problem(reply, status, {413: "too_large", 422: "invalid_input"}[status], naming)
    assert platform.redis.hgetall(meter_state_key("m")) == before


@pytest.mark.parametrize(
    ("fields", "naming"),
    [
        ({"current_a": [float("nan")] * 6400}, "finite"),
        ({"voltage_v": [1e308] * 6400}, "finite"),
        ({"current_a": [0.0] * 6399}, "6399 currents"),
        ({"current_a": ["1"] * 6400}, "current_a"),
        ({"current_a": None}, "Give either"),
    ],
)
def test_a_bad_json_window_is_refused(monitor, platform, fields, naming):
    reply = monitor.post(
        PATH, content=json.dumps(as_json(QUIET, **fields)), headers={"Content-Type": "application/json"}
    )
    assert_problem(reply, 422, "invalid_input", naming)
    assert not platform.redis.exists(meter_state_key("m"))


def test_zero_and_clipped_current_are_no_errors(monitor):
    assert post_all(monitor, [replace(QUIET, amps=np.zeros(6400))]) == []
    assert states(post_all(monitor, [replace(w, amps=w.amps.clip(-10, 10)) for w in later(BURST, 60)])) == ["suspected"]


def test_an_unknown_meter_leaves_nothing_behind(monitor, platform):
    assert_problem(monitor.post(f"{PREFIX}/meters/other/windows", **as_binary(QUIET)), 404, "not_found", "other")
    assert not platform.redis.exists(meter_state_key("other"))


def test_a_meters_key_posts_for_that_meter_alone(monitor):
    own, other = (as_caller("windows:write", meter_id=meter_id) for meter_id in ("m", "other"))
    assert monitor.post(PATH, **as_binary(QUIET), headers=own).status_code == 200
    assert_problem(monitor.post(PATH, **as_binary(QUIET), headers=other), 403, "forbidden")
    assert_problem(monitor.post(f"{PREFIX}/windows", json={"items": []}, headers=own), 403, "forbidden")


def test_phases_are_watched_apart(monitor):
    for busy, quiet in zip(BURST, home().burst(0, 8), strict=True):
        post_all(monitor, [busy], phase="L2")
        alerts = post_all(monitor, [quiet], phase="L1")
    assert [(alert["state"], alert["phase"]) for alert in alerts] == [("suspected", "L2")]


def test_a_batch_takes_many_meters_and_refuses_bad_windows_alone(monitor, platform):
    add_meters(platform, "n")
    items = as_batch(*(("m", window) for window in BURST))["json"]["items"]
    bad = [as_json(QUIET, meter_id="unknown"), as_json(QUIET, meter_id="n", mains_hz="x"), 7]
    receipt = monitor.post(f"{PREFIX}/windows", json={"items": [*bad, *items, as_json(QUIET, meter_id="n")]}).json()
    assert receipt["refused"] == 3
    assert [item["error"]["status"] for item in receipt["items"][:3]] == [404, 422, 422]
    assert [item["meter_id"] for item in receipt["items"][:3]] == ["unknown", "n", None]
    assert [states(item["alerts"]) for item in receipt["items"][-2:]] == [["suspected"], []]
    assert_problem(monitor.post(f"{PREFIX}/windows", json={"items": [0] * 1001}), 413, "too_large", "1000")
    assert_problem(monitor.post(f"{PREFIX}/windows", content=b"[" * 10_000), 422, "invalid_input", "JSON")


def test_replicas_that_take_one_burst_at_once_raise_one_alert(monitor, make_platform):
    with admin_client(create_app(make_platform())) as replica, ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda each, window: post_all(each, [window]), [monitor, replica] * 8, BURST + BURST[::-1]))
    assert states(listed(monitor)) == ["suspected"]


def test_a_window_is_not_acknowledged_until_its_alert_is_stored(monitor, monkeypatch):
    def fail(*_):
        raise Unavailable("The database is away.")

    with monkeypatch.context() as patch:
        patch.setattr(service, "record_findings", fail)
        statuses = [monitor.post(PATH, **as_binary(window)).status_code for window in BURST[:6]]
    assert (statuses, listed(monitor)) == ([200] * 5 + [503], [])
    assert states(post_all(monitor, BURST[5:6])) == states(listed(monitor)) == ["suspected"]


def test_an_open_alert_outlives_the_loss_of_redis(monitor, platform):
    post_all(monitor, CHARGE[:23])
    platform.redis.delete(meter_state_key("m"))
    post_all(monitor, CHARGE[23:])
    assert states(listed(monitor)) == ["ended"]


def store_unknown_track_format(platform):
    """The names are today's, so only the format number says that the values mean something else."""
    with platform.records.write() as connection:
        track = connection.scalar(select(alerts_table.c.detector))
        connection.execute(update(alerts_table), {"detector": track | {"format": 4, "template": [1.0] * 16}})


@pytest.mark.parametrize("windows_before", [8, 23], ids=["suspected", "confirmed"])
@pytest.mark.parametrize("pfc", [False, True], ids=["plain", "pfc"])
@pytest.mark.parametrize("state", [b"\x04{}", b"\x02\x00"], ids=["unknown format", "damaged"])
def test_unreadable_state_loses_no_alert_and_does_not_blind_the_meter(monitor, platform, state, pfc, windows_before):
    charge = list(home(charging(charger(pfc=pfc), 2.3, 1200)).windows(1440, every_s=60))
    (before,) = post_all(monitor, charge[:windows_before])
    platform.redis.hset(meter_state_key("m"), "ebike", bytes(8) + state)
    store_unknown_track_format(platform)

    post_all(monitor, charge[windows_before:])
    (alert,) = listed(monitor)
    assert (alert["id"], alert["state"]) == (before["id"], "ended")
    assert (alert["duration_s"], alert["energy_kwh"]) == pytest.approx((1198, 0.06), rel=0.05)
    assert states(post_all(monitor, later(BURST, 4000))) == ["suspected"]


def test_a_verdict_on_a_track_in_an_unknown_format_still_counts(monitor, platform):
    judge(monitor, post_all(monitor, BURST)[0], False)
    post_all(monitor, CHARGE[8:])
    store_unknown_track_format(platform)
    assert post_all(monitor, later(BURST, 4000)) == []


def test_a_false_verdict_counts_at_once_and_until_the_meter_changes_hands(monitor, platform):
    with platform.records.write() as connection:
        upsert_customers(connection, [{"id": "old"}, {"id": "new"}])
        upsert_meters(connection, [{"id": "m", "customer_id": "old"}])
    judge(monitor, post_all(monitor, BURST)[0], False)
    assert (
        post_all(monitor, CHARGE[8:9]) == post_all(monitor, CHARGE[9:]) == post_all(monitor, later(CHARGE, 4000)) == []
    )
    other = home(Use(charger(300, seed=2), 2.3, 30))
    assert states(post_all(monitor, later(other.burst(0, 8), 8000))) == ["suspected"]
    post_all(monitor, later([other.window(at_s, 0.2) for at_s in (60, 150, 240)], 8000))

    with platform.records.write() as connection:
        upsert_meters(connection, [{"id": "m", "customer_id": "new", "customer_since": to_time(EPOCH_S + 9000)}])
    assert states(post_all(monitor, later(BURST, 12_000))) == ["suspected"]


def test_the_homes_past_loads_are_forgotten_after_a_change_of_customer(monitor, platform, monkeypatch):
    def remembered():
        first, second = platform.redis.hmget(meter_state_key("m"), "ebike", "ebike-rows")
        return len(decode_state(first[8:], second or b"").phase(None).past.uses)

    monkeypatch.setattr(service, "_CHECK_METER_EVERY_S", -1)
    with platform.records.write() as connection:
        upsert_customers(connection, [{"id": "new"}])
        upsert_meters(connection, [{"id": "m", "customer_id": "new", "customer_since": to_time(EPOCH_S + 2000)}])
    monitor.post(**as_batch(*(("m", window) for window in CHARGE)))
    post_all(monitor, later([QUIET], 1500))
    assert remembered() == 1
    post_all(monitor, later([QUIET], 2100) + later([QUIET], 2160))
    assert remembered() == 0


def test_nothing_learns_from_its_own_guesses_by_default(monitor, platform, make_platform):
    (alert,) = post_all(monitor, CHARGE[:23])
    assert load_labels(platform, "m", EPOCH_S) == []
    assert len(load_labels(make_platform(ebike_self_learning=True), "m", EPOCH_S)) == 1
    judge(monitor, alert, True)
    assert [label.is_charger for label in load_labels(platform, "m", EPOCH_S)] == [True]


def test_the_papers_vote_learns_a_meters_charger_anew_for_each_model(monitor, platform):
    (alert,) = post_all(monitor, BURST)
    judge(monitor, alert, True)
    row = as_row(listed(monitor)[0]["evidence"]["features"])
    live = MODELS.live(platform)
    for seed in (0, 1):  # two models with one version number, as after Redis is emptied
        vote = Vote.fit(np.random.default_rng(seed).normal(5, 1, (50, len(FEATURES))), range(15))
        other = replace(
            live,
            model=replace(live.model, classifier=vote),
            record=live.record.model_copy(update={"sha256": str(seed)}),
        )
        learnt = load_meter_knowledge(platform, "m", EPOCH_S, other).classifier
        assert vote.score(row) < 0.5 < learnt.score(row)
        assert learnt.centre.tolist() == vote.centre.tolist()


def test_an_exempt_meter_raises_nothing(monitor):
    monitor.put(f"{PREFIX}/meters/m/exemption", json={"reason": "A charging shed"}).raise_for_status()
    assert [post_all(monitor, [window]) for window in CHARGE[:12]] == [[]] * 12
    assert listed(monitor) == []
