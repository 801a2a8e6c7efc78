"""Imports London's readings over HTTP, against the CPU time that Polars takes only to parse them. Linux only.

python -m benchmarks.imports.london DATA_FOLDER [--copies 10]
"""

import argparse
import math
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from benchmarks.processes import cpu_s, family, peak_bytes
from benchmarks.tables import print_header, print_row
from tests.support.product import Product

TIME_FORMAT = "%Y-%m-%dT%H:%M:%S%:z"
SLICE_ROWS = 500_000


def csv_blocks(readings: pl.DataFrame, copies: int) -> Iterator[bytes]:
    """Each further copy is the same readings under new meter ids."""
    for copy in range(copies):
        for number, rows in enumerate(readings.iter_slices(SLICE_ROWS)):
            renamed = rows.with_columns(pl.col("meter_id") + (f"-{copy}" if copy else ""))
            yield renamed.write_csv(include_header=not copy and not number).encode()


def parse_cpu_s(readings: pl.DataFrame) -> float:
    """The better of two runs."""
    with tempfile.TemporaryDirectory() as folder:
        readings.write_csv(path := Path(folder, "readings.csv"))
        spent = []
        for _ in range(2):
            before = time.process_time()
            pl.scan_csv(path).with_columns(pl.col("timestamp").str.to_datetime(TIME_FORMAT)).collect()
            spent.append(time.process_time() - before)
    return min(spent)


def import_row(name: str, readings: pl.DataFrame, copies: int, parse_s: float, times: int = 1) -> None:
    """CPU is that of all the product's processes, from the first byte sent until the upload has been deleted."""
    with tempfile.TemporaryDirectory() as folder, Product(Path(folder), services=["traits"]) as product:
        for sent in range(times):
            before = cpu_s(family(product.process.pid))
            job = product.call("POST", "/v1/imports?kind=readings", content=csv_blocks(readings, copies))
            while job["status"] in ("queued", "running"):
                time.sleep(1)
                job = product.call("GET", f"/v1/jobs/{job['id']}")
            used = -1.0
            while (latest := cpu_s(family(product.process.pid)) - before) - used > 0.1:
                used = latest
                time.sleep(2)
            receipt = job["result"]
            assert receipt, job["error"]
            assert receipt["unchanged" if sent else "new"] == len(readings) * copies
            assert math.isclose(receipt["import_kwh"], readings["kwh"].sum() * copies)
            peaks_mb = [peak_bytes(pid) / 1e6 for pid in family(product.process.pid)]
            print_row(
                f"{name}, sent again" if sent else name,
                f"{receipt['intervals']:,}",
                f"{used:.1f}",
                f"{parse_s * copies:.1f}",
                f"{used / parse_s / copies:.2f}",
                f"{max(peaks_mb):.0f}",
                f"{sum(peaks_mb):.0f}",
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--copies", type=int, default=1, help="also import a file this many times the size")
    arguments = parser.parse_args()
    readings = pl.read_parquet(arguments.data / "traits/london/readings.parquet")
    times = readings["timestamp"].unique()
    written = times.dt.convert_time_zone("Europe/London").dt.strftime(TIME_FORMAT)
    as_text = pl.col("timestamp").replace_strict(times, written)

    print_header(
        "File", "Readings", "CPU s", "Polars parse, CPU s", "Ratio", "Peak MB, largest process", "Peak MB, all added up"
    )
    by_meter = readings.with_columns(as_text)
    parse_s = parse_cpu_s(by_meter)
    import_row("By meter", by_meter, 1, parse_s, times=2)
    by_time = readings.sort("timestamp", maintain_order=True).with_columns(as_text)
    import_row("By time", by_time, 1, parse_cpu_s(by_time))
    if arguments.copies > 1:
        import_row(f"By meter, {arguments.copies} copies", by_meter, arguments.copies, parse_s)


if __name__ == "__main__":
    main()
