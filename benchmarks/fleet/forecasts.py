"""A fleet run of forecasts on the London homes, against one global mlforecast model, in CPU time. Linux only.

The run's time is the worker's, after its start-up. It includes SQLite, and the scoring of earlier nights' forecasts,
which reaches its full size on the 14th night. The peer is timed after each run that is shown, so that both meet the
same load. Its environment is that of `benchmarks/forecast/peers.txt`.

    python -m benchmarks.fleet.forecasts DATA_FOLDER PEER_PYTHON [--homes 800] [--nights 14] [--release 0.1]
"""

import argparse
import os
import subprocess
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.fleet.london import London, run_cpu_s
from benchmarks.tables import print_header, print_row
from tests.end_to_end.upgrade.releases import RELEASES, check_out
from tests.support.product import PROGRAM, Product

ALL_HOMES = 800
NIGHTS = 14
READINGS_END = datetime(2014, 1, 1, tzinfo=UTC)
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}  # as a worker has


def peer_cpu_s(python: str, readings: pl.DataFrame, weather: pl.DataFrame, folder: Path) -> np.ndarray:
    """Return the peer's time in all, and that of its predicting alone."""
    np.savez(
        path := folder / "peer.npz",
        home=readings["meter_id"].rle_id(),
        times_s=readings["timestamp"].dt.epoch("s"),
        kwh=readings["kwh"],
        temp_s=weather["timestamp"].dt.epoch("s"),
        temp_c=weather["temp_c"],
    )
    command = [python, "-P", Path(__file__).with_name("mlforecast_peer.py"), path]
    return np.array(subprocess.check_output(command, env=os.environ | ONE_THREAD, text=True).split(), float)


def compare(product: Product, london: London, nights: int, python: str, folder: Path) -> None:
    weather = london.table("weather").collect()
    readings = london.table("readings").filter(pl.col("meter_id") <= london.ids()[-1]).collect()
    product.import_table("meters", london.meters())
    product.import_table("weather", weather)
    run_cpu_s(product, "load-forecast")  # with no readings yet, this only loads the code and the model
    print_header("Run", "Meterlens, CPU ms a customer", "mlforecast", "Of that, predicting", "Ratio")
    for night in range(nights + 1):
        end = READINGS_END - timedelta(days=nights - night)
        known = readings.filter(pl.col("timestamp") < end)
        is_new = pl.col("timestamp") >= end - timedelta(days=1)
        product.import_table("readings", known.filter(is_new) if night else known)
        own_s, counts = run_cpu_s(product, "load-forecast")
        if night in (0, 1, nights):
            own_ms = 1000 * own_s / counts["ok"]  # a home with no new readings is skipped, and is not counted
            peer_ms, predicting_ms = 1000 * peer_cpu_s(python, known, weather, folder) / london.homes
            print_row(
                f"Night {night}" if night else "First", own_ms, peer_ms, predicting_ms, own_ms / peer_ms, digits=2
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("peer_python")
    parser.add_argument("--homes", type=int, default=ALL_HOMES)
    parser.add_argument("--nights", type=int, default=NIGHTS)
    parser.add_argument("--release", choices=RELEASES)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        program = check_out(RELEASES[arguments.release], folder / "code") if arguments.release else PROGRAM
        with Product(folder, program=program, services=["load-forecast"]) as product:
            compare(product, London(arguments.data, arguments.homes), arguments.nights, arguments.peer_python, folder)


if __name__ == "__main__":
    main()
