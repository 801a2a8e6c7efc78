"""What a customer costs a `nilm` fleet run, against release 0.1, which had categories and no equipment. Linux only.

Both run side by side on the London homes and take turns, so that they meet the same load. A day of readings arrives
before each run. The time is the worker's CPU time, SQLite included.
"""

import argparse
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.fleet.london import HOMES, London, installation, run_cpu_s
from benchmarks.tables import print_header, print_row

NIGHTS = 4  # the first only loads the code


def compare(folder, london):
    with installation(folder / "old", london, "0.1") as old, installation(folder / "new", london) as new:
        nights = []
        for night in range(NIGHTS):
            for product in (old, new):
                product.import_table("readings", london.readings(night))
            runs = [run_cpu_s(product, "nilm") for product in (old, new)]
            nights.append([1000 * seconds / counts["ok"] for seconds, counts in runs])
    old_ms, new_ms = map(median, zip(*nights[1:], strict=True))
    print_header("A night's run", "Release 0.1", "Now", "Ratio")
    print_row("CPU ms a customer", old_ms, new_ms, new_ms / old_ms, digits=2)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--homes", type=int, default=HOMES)
    parser.add_argument("--stores", type=Path, help="holds `old` and `new`, freshly filled by benchmarks.fleet.london")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        compare(options.stores or Path(scratch), London(options.data, options.homes))
