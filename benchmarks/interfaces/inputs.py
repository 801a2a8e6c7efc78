"""The synthetic inputs: the demo as it is, and the same installation grown."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from meterlens_cli.demo import neighbourhood
from meterlens_cli.demo.appliances import mains_power
from meterlens_shared.series.arrays import DAY_S
from tests.support.product import DEMO_CUSTOMER, Product


@dataclass(frozen=True)
class Size:
    customer: str  # who has a meter of the same id
    homes_in_file: int  # each with four weeks of half-hours
    days_of_power: int
    batch: int


SMALL = Size(DEMO_CUSTOMER, homes_in_file=1, days_of_power=1, batch=5)
LARGE = Size("large-0", homes_in_file=500, days_of_power=31, batch=100)
LARGE_HOMES = 3000
LARGE_DAYS = 35
LONG_HISTORY_DAYS = 1826


def homes_named(prefix: str, count: int, rng: np.random.Generator) -> neighbourhood.Homes:
    return replace(neighbourhood.make_homes(count, rng), ids=[f"{prefix}-{number}" for number in range(count)])


def readings_csv(size: Size) -> bytes:
    rng = np.random.default_rng(2)
    until_s = neighbourhood.last_midnight_s()
    homes = homes_named(f"file{size.batch}", size.homes_in_file, rng)
    return neighbourhood.readings(homes, until_s - 28 * DAY_S, until_s, rng).write_csv().encode()


def power(size: Size) -> pl.DataFrame:
    since_s = neighbourhood.last_midnight_s() - size.days_of_power * DAY_S
    return mains_power(size.customer, since_s, np.full(size.days_of_power, 9.0), np.random.default_rng(3))


def grow(product: Product) -> None:
    rng = np.random.default_rng(1)
    until_s = neighbourhood.last_midnight_s()
    homes = homes_named("large", LARGE_HOMES, rng)
    longest = homes_named("large", 1, rng)
    offer_ids = [offer["id"] for offer in product.call("GET", "/v1/recommender/offers")["items"]]
    tables = [
        ("customers", neighbourhood.customers(homes)),
        ("meters", neighbourhood.meters(homes).with_columns(feeder=pl.col("feeder").str.replace("synthetic", "large"))),
        ("labels", neighbourhood.survey(homes)),
        ("ratings", neighbourhood.ratings(homes, offer_ids, rng)),
        ("readings", neighbourhood.readings(homes, until_s - LARGE_DAYS * DAY_S, until_s, rng)),
        ("readings", neighbourhood.readings(longest, until_s - LONG_HISTORY_DAYS * DAY_S, until_s, rng)),
        ("power", power(LARGE)),
    ]
    for kind, table in tables:
        product.import_table(kind, table)


def folder_source(folder: Path, size: Size) -> dict[str, Any]:
    """Make a new folder with a file of readings and its duplicate, and define a paused source there."""
    folder.mkdir()
    for name in ("a.csv", "b.csv"):
        (folder / name).write_bytes(readings_csv(size))
    place = {"type": "folder", "folder": str(folder)}
    return {"place": place, "kind": "readings", "settle_s": 0, "schedule": {"timezone": "UTC"}, "paused": True}
