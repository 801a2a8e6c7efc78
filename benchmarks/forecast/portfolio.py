"""What the portfolio's sums cost, in CPU time in one process, on SQLite and synthetic half-hourly meters.

python -m benchmarks.forecast.portfolio --meters 100000 --days 14
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from io import BytesIO
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.tables import print_table
from meterlens_forecast.groups import sums
from meterlens_forecast.groups.repository import PORTFOLIO
from meterlens_forecast.service.forecasts import get_forecast
from meterlens_forecast.service.subjects import ForecastSubject, find_group, find_meter
from meterlens_gateway.app import create_app
from meterlens_shared.cache import Cache
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.admin.keys import Caller
from meterlens_shared.schemas.forecast.forecasts import ForecastQuery
from meterlens_shared.series.arrays import DAY_S, Intervals
from meterlens_shared.series.edits import Edit, SeriesKey
from meterlens_shared.settings import MIB, Settings
from meterlens_shared.store.database import batches
from meterlens_shared.store.migrate import migrate
from meterlens_shared.store.records.meters import upsert_meters
from meterlens_shared.store.series.readings import apply_edits
from tests.support.in_process import ADMIN_KEY, INTERNAL_SECRET, admin_client, run_job
from tests.support.servers import redis_server

END_S = 1_767_225_600  # 1 January 2026
STEP_S = 1800
REPEATS = 5
ADMIN = Caller(key_id="benchmark", scopes=["admin"], meter_id=None)


def _kwh(start_s: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return (0.2 * (1 + (start_s % DAY_S >= 17 * 3600)) * rng.uniform(0.5, 1.5, len(start_s))).round(3)


def _fill(platform: Platform, ids: list[str], days: int, rng: np.random.Generator) -> None:
    with platform.records.write() as connection:
        records = [{"id": id_, "timezone": "UTC"} for id_ in ids]
        upsert_meters(connection, records)
    start_s = np.arange(END_S - days * DAY_S, END_S, STEP_S)
    for some in batches(ids, max(20_000 // days, 1)):
        series = [Intervals(start_s, start_s + STEP_S, _kwh(start_s, rng), np.zeros(len(start_s), "u1")) for _ in some]
        edits = {SeriesKey("readings", id_, "import"): Edit(own, own) for id_, own in zip(some, series, strict=True)}
        with platform.series.write() as connection:
            apply_edits(connection, edits)


def _cpu_s(work: Callable[[], object]) -> float:
    began = time.process_time()
    work()
    return time.process_time() - began


def _import_night(platform: Platform, ids: list[str], night: int, rng: np.random.Generator) -> float:
    """Import a day of every meter as a Parquet file, and return the CPU time that its job took."""
    start_s = np.tile(END_S + night * DAY_S + np.arange(0, DAY_S, STEP_S), len(ids))
    meter_id = pl.Series(ids).gather(np.arange(len(start_s)) // (DAY_S // STEP_S))
    times = pl.from_epoch(pl.Series(start_s)).dt.replace_time_zone("UTC")
    pl.DataFrame({"meter_id": meter_id, "timestamp": times, "kwh": _kwh(start_s, rng)}).write_parquet(file := BytesIO())
    with admin_client(create_app(platform)) as client:
        reply = client.post("/v1/imports?kind=readings", content=file.getvalue())
        spent_s = _cpu_s(lambda: run_job(platform, reply))
    if (job := platform.jobs.get(reply.json()["id"])).status != "succeeded":
        raise RuntimeError(job.error)
    return spent_s


def _uncached_ms(platform: Platform, find: Callable[[], ForecastSubject]) -> float:
    def forecast() -> None:
        platform.cache = Cache(32 * MIB)
        get_forecast(platform, ADMIN, find(), ForecastQuery())

    return 1000 * min(_cpu_s(forecast) for _ in range(REPEATS))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--meters", type=int, default=100_000)
    parser.add_argument("--days", type=int, default=14)
    arguments = parser.parse_args()
    rng = np.random.default_rng(0)
    ids = [f"m{number:06}" for number in range(arguments.meters)]
    sums.REQUEST_BUDGET_S = 10**6
    with tempfile.TemporaryDirectory() as folder, redis_server(Path(folder)) as url:
        settings = Settings(data_dir=Path(folder), redis_url=url, admin_key=ADMIN_KEY, internal_secret=INTERNAL_SECRET)
        with closing(Platform(settings)) as platform:
            migrate(platform.records, platform.series)
            _fill(platform, ids, arguments.days, rng)
            _import_night(platform, ids[:10], -arguments.days - 1, rng)  # the first import loads more code
            plain_s = _import_night(platform, ids, 0, rng)
            first_s = _cpu_s(lambda: find_group(platform, PORTFOLIO))
            summed_s = _import_night(platform, ids, 1, rng)
            meter_ms = _uncached_ms(platform, lambda: find_meter(platform, ids[-1]))
            portfolio_ms = _uncached_ms(platform, lambda: find_group(platform, PORTFOLIO))
    rows = [
        ["An uncached forecast, ms: one meter, and the portfolio", meter_ms, portfolio_ms, portfolio_ms / meter_ms],
        ["A night's import, s: without the sums, and with them", plain_s, summed_s, summed_s / plain_s],
        ["Summing for the first time, s", "", first_s, ""],
    ]
    print_table(["CPU time", "Base", "With sums", "Ratio"], rows, f"{len(ids):,} meters, {arguments.days} days", 2)


if __name__ == "__main__":
    main()
