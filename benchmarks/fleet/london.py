"""An installation of today's code or of release 0.1, filled with the London homes, and its processes' CPU time.

The readings, the weather and the survey's answers are real. The offers are the starter catalogue, and their ratings are
synthetic. The last days' readings are held back, so that they can arrive as a night's do.

    python -m benchmarks.fleet.london DATA_FOLDER STORE_FOLDER [--release 0.1] [--homes 300]
"""

import argparse
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.processes import family
from meterlens_cli.demo import neighbourhood
from tests.end_to_end.upgrade.releases import RELEASES, check_out
from tests.support.product import PROGRAM, Product

HOMES = 300
NIGHTS = 7
FIRST_NIGHT = datetime(2014, 1, 1, tzinfo=UTC) - timedelta(days=NIGHTS)
SURVEYED_SHARE = 0.75


@dataclass(frozen=True)
class London:
    """The first `homes` homes by id. `data` is the folder that holds `homes/london` and `traits/london`."""

    data: Path
    homes: int = HOMES

    def table(self, name: str) -> pl.LazyFrame:
        return pl.scan_parquet(self.data / f"homes/london/{name}.parquet")

    def meters(self) -> pl.DataFrame:
        return self.table("meters").drop("scored").sort("meter_id").head(self.homes).collect()

    def ids(self) -> list[str]:
        return self.meters()["customer_id"].to_list()

    def readings(self, night: int | None = None) -> pl.DataFrame:
        """Return the history, or the day that arrives on one of the `NIGHTS` after it, counted from 0."""
        start = FIRST_NIGHT + timedelta(days=night or 0)
        times = pl.col("timestamp")
        wanted = times < start if night is None else times.is_between(start, start + timedelta(days=1), "left")
        return self.table("readings").filter(pl.col("meter_id") <= self.ids()[-1], wanted).collect()

    def survey(self) -> pl.DataFrame:
        answers = pl.read_parquet(self.data / "traits/london/labels.parquet")
        return answers.filter(pl.col("customer_id").is_in(self.ids()))


def fill(product: Product, london: London) -> None:
    """Import the homes, and train traits and offers. The other services keep their shipped models."""
    survey = london.survey()
    product.call("POST", "/v1/recommender/starter-catalogue")
    offer_ids = [offer["id"] for offer in product.call("GET", "/v1/recommender/offers")["items"]]
    rng = np.random.default_rng(0)
    traits = {name: survey[name].fill_null(False).to_numpy() for name in survey.columns[1:]}
    homes = neighbourhood.Homes(survey["customer_id"].to_list(), traits, rng.lognormal(4.3, 0.3, len(survey)).round())
    for kind, table in (
        ("customers", neighbourhood.customers(homes)),
        ("meters", london.meters()),
        ("labels", survey.sample(fraction=SURVEYED_SHARE, seed=0)),
        ("ratings", neighbourhood.ratings(homes, offer_ids, rng)),
        ("weather", london.table("weather").collect()),
        ("readings", london.readings()),
    ):
        product.import_table(kind, table)
    for service in ("traits", "recommender"):
        product.run_job(f"/v1/{service}/train", json={"promote": "always"})


@contextmanager
def installation(folder: Path, london: London, release: str | None = None, **settings: object) -> Iterator[Product]:
    """Run today's code, or an earlier release, on the store in `folder`. It is filled unless it is already there."""
    is_filled = (folder / "data").exists()
    folder.mkdir(parents=True, exist_ok=True)
    program = check_out(RELEASES[release], folder.resolve() / "code") if release else PROGRAM
    with Product(folder, program=program, **settings) as product:
        if not is_filled:
            fill(product, london)
        yield product


class CpuClock:
    """The CPU time of a running product, or of one of its parts with its children, to the microsecond."""

    def __init__(self, product: Product, part: str | None = None) -> None:
        self._pids = family(product.pid_of(part) if part else product.process.pid)

    def seconds(self) -> float:
        # Linux's id for the CPU clock of another process, as clock_getcpuclockid makes it.
        return sum(time.clock_gettime(~pid << 3 | 2) for pid in self._pids)


def run_cpu_s(product: Product, service: str, *, force: bool = False) -> tuple[float, dict[str, int]]:
    """Do a fleet run, and return the workers' CPU time, which includes SQLite's, and the run's counts."""
    clock = CpuClock(product, "worker")
    before = clock.seconds()
    counts = product.run_job(f"/v1/runs/{service}", json={"force": force})
    return clock.seconds() - before, counts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Fill a store with the London homes.")
    parser.add_argument("data", type=Path)
    parser.add_argument("store", type=Path)
    parser.add_argument("--release", choices=RELEASES)
    parser.add_argument("--homes", type=int, default=HOMES)
    arguments = parser.parse_args()
    with installation(arguments.store, London(arguments.data, arguments.homes), arguments.release):
        print(f"{arguments.store} holds {arguments.homes} homes")
