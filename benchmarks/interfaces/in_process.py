"""CPU time in one process, on SQLite and synthetic meters: the overview as the fleet grows, and a page of readings.

python -m benchmarks.interfaces.in_process
"""

import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import numpy as np
import orjson

from benchmarks.tables import print_header, print_row
from meterlens_gateway.records import service as records
from meterlens_gateway.records.repository import create_missing_customers
from meterlens_gateway.status.service import make_overview
from meterlens_shared.clock import BEGINNING_S, FOREVER_S
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.common import Page
from meterlens_shared.schemas.data.records import Reading
from meterlens_shared.series.arrays import Intervals
from meterlens_shared.settings import Settings
from meterlens_shared.store.migrate import migrate
from meterlens_shared.store.records.meters import upsert_meters
from meterlens_shared.store.series.readings import write_readings
from tests.support.data import intervals
from tests.support.servers import redis_server

FLEET_SIZES = (5000, 10_000, 20_000)
METERS_PER_WRITE = 500
DAYS = 35
GAPPY_EVERY = 10  # one meter in so many misses a reading each day, and its whole days must be counted one by one
PAGE_ROWS = 10_000


def least_cpu_s(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return min(times)


def add_meters(platform: Platform, readings: dict[str, Intervals]) -> None:
    with platform.records.write() as connection:
        create_missing_customers(connection, readings)
        upsert_meters(connection, [{"id": id_, "customer_id": id_, "timezone": "Europe/London"} for id_ in readings])
    with platform.series.write() as connection:
        for meter_id, own in readings.items():
            write_readings(connection, meter_id, "import", own)


def report_overview(platform: Platform) -> None:
    whole = intervals("2026-01-01T00:00Z", [0.2] * 48 * DAYS)
    gappy = whole[np.arange(len(whole)) % 48 != 7]
    print_header("Meters", "Overview, CPU s", "µs a meter")
    for first in range(0, max(FLEET_SIZES), METERS_PER_WRITE):
        size = first + METERS_PER_WRITE
        add_meters(platform, {f"m{n:06}": whole if n % GAPPY_EVERY else gappy for n in range(first, size)})
        if size in FLEET_SIZES:
            cpu_s = least_cpu_s(lambda: make_overview(platform), repeats=3)
            print_row(f"{size:,}", cpu_s, round(1e6 * cpu_s / size), digits=2)


def report_readings(platform: Platform) -> None:
    """Time a page of readings as the route sends it, and as it would be if it went through the schema."""
    add_meters(platform, {"long": intervals("2025-01-01T00:00Z", np.random.default_rng(0).random(PAGE_ROWS).round(3))})

    def page() -> records.ReadingsPage:
        query = records.ReadingsQuery(BEGINNING_S, FOREVER_S, step=None, cursor=None)
        return records.first_page(records.meter_readings(platform, "long", query).rows(), PAGE_ROWS)

    plain_s = least_cpu_s(lambda: orjson.dumps(page(), option=orjson.OPT_UTC_Z), repeats=20)
    schema_s = least_cpu_s(lambda: Page[Reading].model_validate(page()).model_dump_json(), repeats=20)
    print_header("Readings", "As plain rows, CPU ms", "Through the schema, CPU ms")
    print_row(f"{PAGE_ROWS:,}", 1000 * plain_s, 1000 * schema_s, digits=0)


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        redis_server(Path(folder)) as url,
        closing(Platform(Settings(data_dir=Path(folder), redis_url=url))) as platform,
    ):
        migrate(platform.records, platform.series)
        report_overview(platform)
        report_readings(platform)


if __name__ == "__main__":
    main()
