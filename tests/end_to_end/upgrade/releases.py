"""Earlier releases, taken from this repository's history, and a store that one of them has filled."""

import compileall
import io
import subprocess
import sys
import tarfile
import time
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from meterlens_cli.demo import neighbourhood
from meterlens_ebike.ml.simulator.scenes import plug_in_scene
from meterlens_shared.series.arrays import DAY_S
from tests.end_to_end.faults.load import window_request

ROOT = Path(__file__).parents[3]
RELEASES = {"0.1": "43eec05"}  # one commit for each version of the stored formats
HOMES = 60
HISTORY_DAYS = 100
TRAININGS = {
    "traits": {},
    "recommender": {},
    "ebike-monitor": {"simulated_scenes": 600},
    "nilm": {"steps": 1},
    "load-forecast": {"max_meters": 4},
}
WINDOWS = "/v1/ebike-monitor/meters/rider/windows"


def _git(*arguments):
    return subprocess.run(["git", "-C", ROOT, *arguments], capture_output=True)


def check_out(commit, folder):
    """Unpack a commit, and return the command that runs that commit's `meterlens` on today's libraries."""
    archive = _git("archive", commit, "cli", "gateway", "services", "shared")
    if archive.returncode and _git("rev-parse", "--is-shallow-repository").stdout.strip() != b"false":
        pytest.skip("this copy of the repository has no history")
    assert archive.returncode == 0, archive.stderr
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    compileall.compile_dir(folder, quiet=1)  # once, and not in each of its processes
    path = ":".join(str(package.parent) for package in folder.glob("**/meterlens_*"))
    return "env", f"PYTHONPATH={path}", sys.executable, "-Pm", "meterlens_cli"


def kettle_days(days):
    """Make mains power every 6 s, and the kettle's part of it."""
    kettle_w = np.where(np.arange(days * 14400) % 1800 < 30, 2400.0, 0)
    return kettle_w + 150 + 40 * (np.arange(len(kettle_w)) // 300 % 2), kettle_w


def fill(product, receiver):
    """Store some of everything, and return a stored key, the webhook, and the rest of an open alert's windows."""
    rng = np.random.default_rng(0)
    homes = neighbourhood.make_homes(HOMES, rng)
    until_s = neighbourhood.last_midnight_s()
    since_s = until_s - HISTORY_DAYS * DAY_S
    product.call("POST", "/v1/recommender/starter-catalogue")
    offer_ids = [offer["id"] for offer in product.call("GET", "/v1/recommender/offers")["items"]]
    mains_w, kettle_w = kettle_days(3)
    times = pl.from_epoch(pl.Series(until_s - 3 * DAY_S + 6 * np.arange(len(mains_w)))).dt.replace_time_zone("UTC")
    power = pl.DataFrame({"meter_id": homes.ids[0], "timestamp": times, "power_w": mains_w})
    for kind, table in (
        ("customers", neighbourhood.customers(homes)),
        ("meters", neighbourhood.meters(homes).with_columns(subdivision=pl.lit("ENG"))),
        ("labels", neighbourhood.survey(homes)),
        ("ratings", neighbourhood.ratings(homes, offer_ids, rng)),
        ("weather", neighbourhood.weather(since_s, until_s)),
        ("readings", neighbourhood.readings(homes, since_s, until_s, rng)),
        ("power", power),
        ("power", power.with_columns(power_w=kettle_w, appliance=pl.lit("kettle"))),
    ):
        product.import_table(kind, table)
    for service, options in TRAININGS.items():
        product.run_job(f"/v1/{service}/train", json={"promote": "always", **options})
    for service in ("traits", "recommender", "nilm", "load-forecast"):
        assert product.run_job(f"/v1/runs/{service}")["ok"] == HOMES
    product.call("PUT", "/v1/schedules/traits/train", json={"timezone": "UTC", "every_days": 7})

    webhook = product.call("POST", "/v1/ebike-monitor/webhooks", json={"url": receiver.url})
    product.call("PUT", "/v1/meters/rider", json={"timezone": "UTC", "customer_id": "rider"})
    scene = plug_in_scene(int(time.time()) - 1200, duration_s=1200, unplug_s=960)
    windows = [window_request(window) for window in scene]
    while not product.call("POST", WINDOWS, **windows.pop(0))["alerts"]:
        pass
    key = product.call("POST", "/v1/keys", json={"name": "kept", "scopes": ["admin"]})["key"]
    return key, webhook, windows
