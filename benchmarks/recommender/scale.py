"""Trains both methods on a store of synthetic customers, as the worker does, and then times answers.

    python -m benchmarks.recommender.scale DATA_FOLDER [--customers 100000]

The customers are the industrial plants, drawn again and again with their numbers jittered. That says nothing about
accuracy. Each training runs in a process of its own, whose peak memory is reported.
"""

import argparse
import multiprocessing
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np

from benchmarks.processes import peak_bytes
from benchmarks.recommender.accuracy import read_examples
from benchmarks.tables import print_header, print_row
from meterlens_cli.runtime.parts import find_handler
from meterlens_recommender.ml.model import BLEND, SPECTRAL_FOREST
from meterlens_recommender.service.recommendations import OfferQuery, recommend
from meterlens_shared.jobs.runner import run_next_job
from meterlens_shared.platform import Platform
from meterlens_shared.settings import Settings
from meterlens_shared.store.database import batches
from meterlens_shared.store.migrate import migrate
from meterlens_shared.store.records.customers import upsert_customers
from meterlens_shared.store.records.offers import upsert_offers, upsert_ratings
from tests.support.servers import redis_server

NEWCOMERS = 200


def fill(platform: Platform, data: Path, count: int) -> None:
    """Store `count` customers who have rated, then newcomers of whom every second has rated half the offers."""
    plants = read_examples(data / "recommender" / "iac_plants")
    random = np.random.default_rng(0)
    with platform.records.write() as connection:
        upsert_offers(connection, [{"id": offer, "name": offer, "category": "plant"} for offer in plants.offers])
    for numbers in batches(range(count + NEWCOMERS)):
        customers = []
        ratings = []
        for number, plant in zip(numbers, random.integers(len(plants.profiles), size=len(numbers)), strict=True):
            attributes = {
                name.partition(":")[2]: value * random.lognormal(0, 0.1) if isinstance(value, float) else value
                for name, value in plants.profiles[plant].items()
            }
            customers.append({"id": str(number), "attributes": attributes})
            given = list(zip(plants.offers, plants.ratings[plant].tolist(), strict=True))
            ratings += [
                {"customer_id": str(number), "offer_id": offer, "rating": rating, "rated_at": None}
                for offer, rating in (given if number < count else given[: 12 * (number % 2)])
                if not np.isnan(rating)
            ]
        with platform.records.write() as connection:
            upsert_customers(connection, customers)
            upsert_ratings(connection, ratings)


def work(settings: Settings) -> tuple[float, float]:
    """Run the next job, and return the CPU seconds and peak resident GB. Linux only."""
    with closing(Platform(settings)) as platform:
        run_next_job(platform, find_handler)
    return time.process_time(), peak_bytes(os.getpid()) / 1e9


def answer_ms(platform: Platform, numbers: range) -> float:
    recommend(platform, "0", OfferQuery(10, with_traits=True))
    started = time.process_time()
    for number in numbers:
        recommend(platform, str(number), OfferQuery(10, with_traits=True))
    return (time.process_time() - started) / len(numbers) * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--customers", type=int, default=100_000)
    arguments = parser.parse_args()
    count = arguments.customers // 2 * 2

    print_header(
        "Method", "Customers", "Training, CPU s", "Peak, GB", "Version, MB", "Cold answer, ms", "Warm answer, ms"
    )
    with tempfile.TemporaryDirectory() as folder, redis_server(Path(folder)) as redis_url:
        settings = Settings(data_dir=Path(folder), redis_url=redis_url)
        with closing(Platform(settings)) as platform:
            migrate(platform.records, platform.series)
            fill(platform, arguments.data, count)
            for method in (SPECTRAL_FOREST, BLEND):
                job = platform.jobs.submit("recommender", "train", {"method": method, "promote": "always"}, key_id=None)
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as worker:
                    cpu_s, peak_gb = worker.submit(work, settings).result()
                if (job := platform.jobs.get(job.id)).status != "succeeded":
                    raise SystemExit(f"Training failed: {job.error}")
                version = platform.registry.get("recommender", job.result["version"])
                cold, warm = (answer_ms(platform, range(count + odd, count + NEWCOMERS, 2)) for odd in (0, 1))
                customers = f"{version.summary['customers']:,}"
                size_mb = f"{version.size_bytes / 1e6:.1f}"
                print_row(method, customers, f"{cpu_s:.0f}", peak_gb, size_mb, cold, warm, digits=2)


if __name__ == "__main__":
    main()
