"""The CPU that windows cost through the gateway, and the meters that a core can watch. Linux only.

    python -m benchmarks.alerts.window_cost

The windows are simulated. CPU is that of every process of the product, Redis included, and not the client's.
"""

import json
import time
from collections.abc import Sequence

import numpy as np
import orjson

from benchmarks.alerts.traffic import API, START_S, Call, Sent, encoded, home, monitor, play
from benchmarks.processes import cpu_s, family
from benchmarks.tables import print_header, print_row
from meterlens_ebike.ml.features.windows import decode_pairs
from meterlens_ebike.ml.send_rule import HEARTBEAT_EVERY_S
from meterlens_ebike.ml.simulator.scenes import plug_in_home
from meterlens_shared.schemas.ebike.windows import MeterWindow
from tests.support.product import Product

METERS = 8
HOURS = 2
SWITCH_ONS_PER_HOUR = 10  # about 240 a day


def cost_s(product: Product, lanes: Sequence[Sequence[Call]]) -> float:
    before = cpu_s(family(product.process.pid))
    play(product, lanes)
    return cpu_s(family(product.process.pid)) - before


def household(seed: int) -> list[Sent]:
    """Encode an ordinary home's windows: a burst about each switch-on, and a short window every half minute."""
    on_s = np.random.default_rng(seed).uniform(10, HOURS * 3600, HOURS * SWITCH_ONS_PER_HOUR)
    return [encoded(window) for window in home(seed, on_s).windows(HOURS * 3600, HEARTBEAT_EVERY_S)]


def as_json(sent: Sent, meter_id: str) -> Call:
    """Send a window as lists of volts and amps, to a hundredth of a volt and a milliamp."""
    fields = sent.fields()
    volts, amps = decode_pairs(sent.pairs, fields.pop("volts_per_count"), fields.pop("amps_per_count"))
    body = orjson.dumps(fields | {"voltage_v": volts.round(2).tolist(), "current_a": amps.round(3).tolist()})
    return Call(f"{API}/meters/{meter_id}/windows", body, "application/json")


def compare_json_parsers() -> None:
    """Time the routes' own parsing of JSON windows against FastAPI's, which is `json.loads` and then validation."""
    bodies = [as_json(sent, "m").body for sent in household(0)]
    parsers = {"The route": MeterWindow.model_validate_json, "FastAPI": lambda b: MeterWindow(**json.loads(b))}
    print_header("JSON parsed by", "CPU per window, ms")
    for name, parse in parsers.items():
        began_s = time.process_time()
        for body in bodies:
            parse(body)
        print_row(name, 1000 * (time.process_time() - began_s) / len(bodies), digits=2)


def meters_per_core(product: Product, meter_ids: list[str]) -> None:
    homes = [household(seed) for seed in range(METERS)]
    charging = [encoded(window) for window in plug_in_home(START_S).windows(HOURS * 3600, HEARTBEAT_EVERY_S)]
    home_of = dict(zip(meter_ids, homes, strict=True))
    cases = {
        "Ordinary homes, a call per window": [[sent.by(f"single-{m}") for sent in home_of[m]] for m in meter_ids],
        "Ordinary homes, as JSON lists": [[as_json(sent, f"json-{m}") for sent in home_of[m]] for m in meter_ids],
        "Homes with an open alert throughout": [[sent.by(f"charging-{m}") for sent in charging] for m in meter_ids],
    }
    counts = [sum(map(len, homes))] * 2 + [METERS * len(charging)]
    print_header("Meters", "Windows an hour", "CPU per window, ms", "Meters per core")
    for (name, lanes), windows in zip(cases.items(), counts, strict=True):
        spent_s = cost_s(product, lanes)
        meter_hours = METERS * HOURS
        per_core = 3600 * meter_hours / spent_s
        print_row(name, f"{windows / meter_hours:.0f}", f"{1000 * spent_s / windows:.2f}", f"{per_core:,.0f}")


def main() -> None:
    meter_ids = [f"m{number}" for number in range(METERS)]
    with monitor([kind + m for kind in ("warm-up-", "single-", "json-", "charging-") for m in meter_ids]) as product:
        warm_up = household(METERS)
        play(product, [[sent.by(f"warm-up-{m}") for sent in warm_up] for m in meter_ids])
        meters_per_core(product, meter_ids)
        confirmed = {alert["meter_id"] for alert in product.call("GET", f"{API}/alerts?state=confirmed")["items"]}
        assert confirmed >= {f"charging-{m}" for m in meter_ids}, "the homes that charge were meant to have an alert"
    compare_json_parsers()


if __name__ == "__main__":
    main()
