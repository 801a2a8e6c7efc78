"""Links that drop, and clocks that jump."""

import random
import time
from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

from meterlens_ebike.alerts.service.silence import save_heartbeats
from meterlens_ebike.ml.detector.serialization import decode_state, encode_state
from meterlens_ebike.ml.detector.stages import observe
from meterlens_ebike.ml.detector.state import MeterState
from meterlens_ebike.ml.features.windows import summarize_window
from meterlens_ebike.ml.simulator.scenes import Use, charging
from meterlens_ebike.service import windows as service
from tests.services.ebike.scenes import (
    EPOCH_S,
    PREFIX,
    add_meters,
    as_batch,
    as_binary,
    charger,
    heater,
    home,
    listed,
    post_all,
    shipped,
)

PULSES = [
    (at_s + after_s, level) for at_s in range(100, 1000, 200) for after_s, level in ((0, 1), (1, 0), (70, 0), (71, 1))
]
SCENES = {
    "a charge": home(charging(charger(), 2.3, 1000), Use(heater(2000), 400.5, 500)),
    "a pulsed charge": home(Use(charger(), 2.3, 1000, PULSES)),
    "two charges": home(charging(charger(), 2.3, 1000), charging(charger(120, seed=1), 122.3)),
    "a charge under way": home(Use(charger(), -600, levels=((0, 1), (1900, 1.1)))),
    "a brief load": home(Use(charger(), 302.3, 500)),
}
CHARGE = list(SCENES["a charge"].windows(1260, every_s=60))
DAY_S = 86_400


@cache
def summaries(name):
    return [summarize_window(window) for window in SCENES[name].windows(1260, every_s=60)]


def alerts_of(calls):
    """The last word on each alert, less any that was withdrawn without having been confirmed."""
    stored = encode_state(MeterState())
    alerts = {}
    for windows in calls:
        state = decode_state(*stored)
        alerts |= {track.key_s: track for track in observe(state.phase(None), windows, shipped())}
        stored = encode_state(state)
    standing = [
        track for key_s, track in alerts.items() if key_s in state.phase(None).past.uses["key_s"] or track.confirmed_s
    ]
    return sorted(standing, key=lambda track: track.onset_s)


@cache
def in_order(name):
    return alerts_of([window] for window in summaries(name))


@settings(max_examples=15, phases=(Phase.explicit, Phase.generate))
@given(st.sampled_from(list(SCENES)), st.integers(0, 10_000), st.sampled_from([100, 600, 1e6]), st.sampled_from([1, 7]))
@example("two charges", 0, -1, 1)
def test_any_order_of_the_same_windows_gives_the_same_alerts(name, seed, lateness_s, per_call):
    rng = random.Random(seed)
    windows = summaries(name) + rng.sample(summaries(name), 5)
    windows.sort(key=lambda window: window.start_s + rng.uniform(0, lateness_s), reverse=lateness_s < 0)
    found = alerts_of(windows[first : first + per_call] for first in range(0, len(windows), per_call))
    assert [track.stage for track in found] == [track.stage for track in in_order(name)] != []
    for track, expected in zip(found, in_order(name), strict=True):
        times_s = [(each.onset_s, each.confirmed_s, each.closed_s) for each in (track, expected)]
        assert times_s[0] == pytest.approx(times_s[1], abs=0.1)
        assert track.energy_wh == pytest.approx(expected.energy_wh, rel=0.01)


def moved(windows, seconds):
    return [replace(window, start_s=window.start_s + seconds) for window in windows]


def story(monitor, meter_id):
    return [
        (each["state"], each["onset"], each["confirmed_at"], each["ended_at"]) for each in listed(monitor, meter_id)
    ]


@pytest.mark.parametrize("live_minutes", [1, 10], ids=["one live window", "after the alert was cleared"])
@pytest.mark.parametrize("step", [1, -1], ids=["oldest first", "newest first"])
def test_a_backlog_behind_live_windows_confirms_its_charge(monitor, platform, live_minutes, step):
    add_meters(platform, "n")
    live = [SCENES["a charge"].window(3600 + 60 * minute, 0.2) for minute in range(live_minutes)]
    monitor.post(**as_batch(*(("n", window) for window in CHARGE + live)))
    post_all(monitor, CHARGE[:10] + live)
    assert [alert["state"] for alert in listed(monitor)] == ["suspected" if live_minutes == 1 else "cleared"]
    post_all(monitor, CHARGE[10:][::step])
    assert story(monitor, "m") == story(monitor, "n")
    assert story(monitor, "m")[0][0] == "ended"


def test_an_old_backlog_is_examined_between_live_windows_and_once(monitor):
    live = [home().window(3 * DAY_S + 60 * minute, 0.2) for minute in range(180)]
    monitor.post(**as_batch(*(("m", window) for window in live[:140])))
    for old, new in zip(CHARGE, live[140:], strict=False):
        post_all(monitor, [old, new])
    post_all(monitor, CHARGE)
    ((state, onset, _, _),) = story(monitor, "m")
    assert (state, onset[:19]) == ("ended", "2026-05-04T19:00:02")


@pytest.mark.parametrize("back_s", [300, 8 * 3600, 30 * DAY_S, EPOCH_S], ids=["minutes", "hours", "a month", "to 1970"])
def test_a_clock_that_goes_back_mid_charge_is_reported_and_the_charge_followed(monitor, platform, monkeypatch, back_s):
    clock = SimpleNamespace(time=lambda: server_s)
    monkeypatch.setattr(service, "time", clock)
    server_s = EPOCH_S
    monitor.post(**as_batch(*(("m", home().window(-60 * minute, 0.2)) for minute in range(1, 140))))
    for window in SCENES["a charge"].windows(1500, every_s=60):
        server_s = window.start_s + 1
        (sent,) = moved([window], -back_s * (window.start_s > EPOCH_S + 330))
        receipt = monitor.post(f"{PREFIX}/meters/m/windows", **as_binary(sent)).json()
    (alert,) = listed(monitor)
    assert (alert["state"], alert["duration_s"]) == ("ended", pytest.approx(1000, abs=61))
    assert receipt["clock_offset_s"] == pytest.approx(back_s, abs=2)
    (fault,) = monitor.get(f"{PREFIX}/meter-faults").json()["items"]
    assert (fault["meter_id"], fault["kind"], fault["clock_offset_s"]) == ("m", "clock", receipt["clock_offset_s"])

    server_s += 60
    put_right = monitor.post(f"{PREFIX}/meters/m/windows", **as_binary(home().window(1560, 0.2))).json()
    assert put_right["clock_offset_s"] == 0


def test_a_plug_in_on_an_unset_clock_is_suspected_at_once_and_dated_by_the_server(monitor):
    assert [alert["state"] for alert in post_all(monitor, moved(CHARGE[:8], -EPOCH_S))] == ["suspected"]
    assert listed(monitor)[0]["onset"][:4] == time.strftime("%Y", time.gmtime())


def test_a_meter_whose_windows_are_all_refused_is_unwatched(client, desk):
    (meter_id,) = [
        meter["meter_id"] for meter in client.get(f"{PREFIX}/silent-meters?never_heard=true").json()["items"]
    ]
    assert client.get(f"{PREFIX}/silent-meters").json()["items"] == []
    ahead = replace(CHARGE[0], start_s=time.time() + DAY_S)
    assert service.take_batch(desk, [service.ReceivedWindow(meter_id, None, ahead)]).refused == 1
    save_heartbeats(desk)
    (meter,) = client.get(f"{PREFIX}/silent-meters").json()["items"]
    assert (meter["meter_id"], meter["silent"], "clock" in meter["fault"]) == (meter_id, True, True)


def test_a_stopped_clock_gives_no_heartbeat(monitor, monkeypatch):
    heard = []
    monkeypatch.setattr(service, "note_heartbeat", lambda _, meter_id, until_s: heard.append(until_s))
    post_all(monitor, [replace(window, start_s=EPOCH_S) for window in CHARGE[:12]])
    assert heard == [EPOCH_S + 1]


@pytest.mark.parametrize(("first", "then"), [(None, "L1"), ("L1", None), (None, "L2"), ("L3", None)])
def test_naming_the_phase_mid_charge_keeps_one_alert(monitor, first, then):
    post_all(monitor, CHARGE[:12], **{"phase": first} if first else {})
    post_all(monitor, CHARGE[12:], **{"phase": then} if then else {})
    (alert,) = listed(monitor)
    assert (alert["state"], alert["duration_s"]) == ("ended", pytest.approx(1018, abs=1))
    assert (alert["phase"] or "L1", bool(alert["confirmed_at"])) == (then or "L1", True)


def test_a_name_that_was_tried_once_before_still_takes_the_alert_over(monitor):
    for windows, name in ((CHARGE[:10], {}), (CHARGE[10:11], {"phase": "L2"}), (CHARGE[11:14], {})):
        post_all(monitor, windows, **name)
    post_all(monitor, CHARGE[14:], phase="L2")
    assert [(alert["state"], alert["phase"]) for alert in listed(monitor)] == [("ended", "L2")]


@pytest.mark.parametrize("own", [{}, {"phase": "L1"}], ids=["unnamed", "named"])
def test_a_second_phase_that_begins_mid_charge_takes_no_alert_from_the_first(monitor, own):
    post_all(monitor, CHARGE[:12])
    for window in CHARGE[12:]:
        post_all(monitor, [home().window(window.start_s - EPOCH_S, 0.2)], phase="L2")
        post_all(monitor, [window], **own)
    (alert,) = listed(monitor)
    assert (alert["state"], alert["duration_s"]) == ("ended", pytest.approx(1018, abs=1))


def test_a_withdrawn_exemption_lets_the_rest_of_the_charge_alert(monitor):
    monitor.put(f"{PREFIX}/meters/m/exemption", json={"reason": "A charging shed"}).raise_for_status()
    assert post_all(monitor, CHARGE[:-8]) == []
    monitor.delete(f"{PREFIX}/meters/m/exemption").raise_for_status()
    assert [alert["state"] for alert in post_all(monitor, CHARGE[-8:-6])] == ["confirmed"]
