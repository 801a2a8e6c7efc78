"""Small simulated homes, and ways to play them."""

from base64 import b64encode
from datetime import UTC, datetime
from functools import cache

import numpy as np

from meterlens_ebike.ml.detector.plug_ins import MeterKnowledge
from meterlens_ebike.ml.detector.serialization import decode_state, encode_state
from meterlens_ebike.ml.detector.stages import observe
from meterlens_ebike.ml.detector.state import MeterState
from meterlens_ebike.ml.features.windows import encode_pairs, summarize_window
from meterlens_ebike.ml.model import load_shipped
from meterlens_ebike.ml.simulator import loads
from meterlens_ebike.ml.simulator.charges import STEP_S
from meterlens_ebike.ml.simulator.circuits import Supply
from meterlens_ebike.ml.simulator.loads import Load
from meterlens_ebike.ml.simulator.scenes import Home, Use
from meterlens_shared.store.records.meters import upsert_meters

EPOCH_S = datetime(2026, 5, 4, 19, tzinfo=UTC).timestamp()
SUPPLY = Supply()
PREFIX = "/v1/ebike-monitor"


shipped = cache(load_shipped)


def charger(power_w=180, pfc=False, delay_s=0.8, ramp_s=0.2, seed=0, supply=SUPPLY, plugged_in=True):
    rng = np.random.default_rng(seed)
    shares = ((np.arange(loads.CYCLES) / supply.mains_hz - delay_s) / ramp_s).clip(0, 1)
    return loads.power_supply(rng, supply, power_w, pfc).load(shares, plugged_in)


def heater(power_w, supply=SUPPLY):
    return Load(supply.resistor(power_w)[None], 1)


def motor(power_w, supply=SUPPLY):
    return Load(supply.winding(power_w, 0.7, 0.1)[None], 1)


def home(*uses, supply=SUPPLY, **meter):
    """These loads, beside a fridge."""
    return Home(supply, [Use(motor(90, supply)), *uses], **{"epoch_s": EPOCH_S} | meter)


def as_points(levels: np.ndarray) -> np.ndarray:
    """Convert a value for each `STEP_S` to the (seconds, value) points of a scene, each held until the next."""
    starts_s = np.arange(len(levels)) * float(STEP_S)
    return np.column_stack((np.column_stack((starts_s, starts_s + STEP_S - 0.02)).ravel(), levels.repeat(2)))


def play(windows, model=None, labels=()):
    """Each alert as it was last seen. The state goes through its stored form between windows."""
    model = model or shipped()
    knowledge = MeterKnowledge(labels, model.classifier)
    stored = encode_state(MeterState())
    alerts = {}
    for window in windows:
        state = decode_state(*stored)
        for track in observe(state.phase(None), [summarize_window(window)], model, lambda: knowledge):
            alerts[track.key_s] = track
        stored = encode_state(state)
    return list(alerts.values())


def stages(windows, **options):
    return [track.stage for track in play(windows, **options)]


def add_meters(platform, *meter_ids):
    with platform.records.write() as connection:
        upsert_meters(connection, [{"id": meter_id, "timezone": "UTC"} for meter_id in meter_ids])


def as_binary(window, **params):
    body, volts_per_count, amps_per_count = encode_pairs(window)
    scales = {"volts_per_count": volts_per_count, "amps_per_count": amps_per_count}
    return {"content": body, "params": _about(window) | scales | params}


def as_json(window, **fields):
    return _about(window) | {"voltage_v": window.volts.tolist(), "current_a": window.amps.tolist()} | fields


def _about(window):
    start = datetime.fromtimestamp(window.start_s, UTC).isoformat()
    return {"start": start, "sample_rate_hz": window.sample_rate_hz, "mains_hz": window.mains_hz}


def post_all(client, windows, meter_id="m", **params):
    """The alerts in the last reply."""
    for window in windows:
        reply = client.post(f"{PREFIX}/meters/{meter_id}/windows", **as_binary(window, **params))
        assert reply.status_code == 200, reply.text
    return reply.json()["alerts"]


def as_batch(*items):
    """The request for these pairs of a meter's id and a window of samples."""
    packed = [(meter_id, as_binary(window)) for meter_id, window in items]
    fields = [each["params"] | {"meter_id": id_, "pairs": b64encode(each["content"]).decode()} for id_, each in packed]
    return {"url": f"{PREFIX}/windows", "json": {"items": fields}}


def listed(client, meter_id="m"):
    return client.get(f"{PREFIX}/alerts", params={"meter_id": meter_id}).json()["items"]
