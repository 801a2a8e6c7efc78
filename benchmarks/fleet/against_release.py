"""Fleet runs of traits and offers, and a customer's first view, against release 0.1, in CPU time. Linux only.

Both run side by side on the London homes and take turns, so that they meet the same load. A day of readings arrives
before each measurement, which puts every stored result and cache of a customer out of date.

A run's time is the worker's, SQLite included. A view is first in that nobody has asked about its customer before, no
run of forecasts or appliances has been made, and their stored traits are out of date. Its time is that of every
process, Redis and the idle worker included. Other customers have been viewed before, so the code is loaded.

    python -m benchmarks.fleet.against_release DATA_FOLDER [--homes 300] [--stores FOLDER]
"""

import argparse
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.fleet.london import HOMES, CpuClock, London, installation, run_cpu_s
from benchmarks.tables import print_header, print_row
from meterlens_gateway.customer_view.service import SECTIONS
from tests.support.product import Product

RUNS = {"traits": "traits", "offers": "recommender"}
RUN_NIGHTS = 6  # the first only loads the code, and the median of the rest counts
WARM_UP_VIEWS = 10
VIEWS = 100
VIEWS_PER_TURN = 10
PARTS = ("gateway", "traits", "recommender", "ebike-monitor", "nilm", "load-forecast")
ALL = "all processes"


def compare_runs(products: list[Product], london: London) -> None:
    taken: dict[str, list[list[float]]] = {name: [] for name in RUNS}
    for night in range(RUN_NIGHTS):
        for product in products:
            product.import_table("readings", london.readings(night))
        for name, service in RUNS.items():
            runs = [run_cpu_s(product, service) for product in products]
            taken[name].append([1000 * seconds / counts["ok"] for seconds, counts in runs])
    print_header("A night's run, CPU ms a customer", "Release 0.1", "Now", "Ratio")
    for name, nights in taken.items():
        old, new = map(median, zip(*nights[1:], strict=True))
        print_row(name, old, new, new / old, digits=2)


def views_cpu_s(product: Product, customer_ids: list[str]) -> dict[str, float]:
    clocks = {part: CpuClock(product, part) for part in PARTS} | {ALL: CpuClock(product)}
    before = {part: clock.seconds() for part, clock in clocks.items()}
    views = [product.call("GET", f"/v1/customers/{id_}/view") for id_ in customer_ids]
    taken = {part: clock.seconds() - before[part] for part, clock in clocks.items()}
    assert all(view[section]["status"] != "unavailable" for view in views for section in view.keys() & SECTIONS)
    return taken


def compare_views(products: list[Product], london: London) -> None:
    readings = london.readings(RUN_NIGHTS)
    ids = sorted(set(readings["meter_id"]) & set(london.ids()))
    for product in products:
        product.import_table("readings", readings)
        views_cpu_s(product, ids[:WARM_UP_VIEWS])
    ids = ids[WARM_UP_VIEWS:][:VIEWS]
    totals: list[Counter[str]] = [Counter() for _ in products]
    for start in range(0, len(ids), VIEWS_PER_TURN):
        for product, total in zip(products, totals, strict=True):
            total.update(views_cpu_s(product, ids[start : start + VIEWS_PER_TURN]))
    print_header("A first view, CPU ms", "Release 0.1", "Now", "Ratio")
    for part in (*PARTS, ALL):
        old, new = (1000 * total[part] / len(ids) for total in totals)
        print_row(part, old, new, new / old, digits=2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--homes", type=int, default=HOMES)
    parser.add_argument("--stores", type=Path, help="holds `old` and `new`, freshly filled by benchmarks.fleet.london")
    arguments = parser.parse_args()
    london = London(arguments.data, arguments.homes)
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.stores or Path(scratch)
        start = partial(installation, london=london, worker_processes=1)  # so that one night loads all the code
        with start(folder / "old", release="0.1") as old, start(folder / "new") as new:
            compare_runs([old, new], london)
            compare_views([old, new], london)


if __name__ == "__main__":
    main()
