"""A fleet run of forecasts on the London homes, against one global mlforecast model, in CPU time. Linux only.

The run's time is the worker's: it includes the store, and scoring the forecasts of the nights before. The peer is timed
after each run, so that both meet the same load. Its environment is that of `benchmarks/forecast/peers.txt`.

    python -m benchmarks.fleet.forecasts DATA_FOLDER PEER_PYTHON [--homes 800] [--nights 7] [--release 0.1]
"""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.fleet.london import NIGHTS, London, run_cpu_s
from benchmarks.tables import print_header, print_row
from tests.end_to_end.upgrade.releases import RELEASES, check_out
from tests.support.product import PROGRAM, Product

ALL_HOMES = 800
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}  # as a worker has


def peer_cpu_s(python: str, readings: pl.DataFrame, weather: pl.DataFrame, folder: Path) -> float:
    np.savez(
        path := folder / "peer.npz",
        home=readings["meter_id"].rank("dense"),
        times_s=readings["timestamp"].dt.epoch("s"),
        kwh=readings["kwh"],
        temp_s=weather["timestamp"].dt.epoch("s"),
        temp_c=weather["temp_c"],
    )
    command = [python, "-P", Path(__file__).with_name("mlforecast_peer.py"), path]
    return float(subprocess.check_output(command, env=os.environ | ONE_THREAD))


def compare(product: Product, london: London, nights: int, python: str, folder: Path) -> None:
    weather = london.table("weather").collect()
    product.import_table("meters", london.meters())
    product.import_table("weather", weather)
    print_header("Run", "Meterlens, CPU ms a customer", "mlforecast", "Ratio")
    known = []
    for night in (None, *range(nights)):
        known.append(london.readings(night))
        product.import_table("readings", known[-1])
        own_s, counts = run_cpu_s(product, "load-forecast")
        peer_s = peer_cpu_s(python, pl.concat(known), weather, folder)
        own_ms = 1000 * own_s / counts["ok"]  # a home with no new readings is skipped, and is not counted
        peer_ms = 1000 * peer_s / london.homes
        print_row("First" if night is None else f"Night {night + 1}", own_ms, peer_ms, own_ms / peer_ms, digits=2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("peer_python")
    parser.add_argument("--homes", type=int, default=ALL_HOMES)
    parser.add_argument("--nights", type=int, default=NIGHTS, choices=range(NIGHTS + 1))
    parser.add_argument("--release", choices=RELEASES)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        program = check_out(RELEASES[arguments.release], folder / "code") if arguments.release else PROGRAM
        with Product(folder, program=program, services=["load-forecast"]) as product:
            compare(product, London(arguments.data, arguments.homes), arguments.nights, arguments.peer_python, folder)


if __name__ == "__main__":
    main()
