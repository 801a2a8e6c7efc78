"""Imports the synthetic neighbourhood and trains on it, through the public API."""

import io
from collections.abc import Iterator

import numpy as np
import polars as pl

from meterlens_cli.client import Client
from meterlens_cli.demo import equipment, neighbourhood
from meterlens_cli.demo.appliances import mains_power
from meterlens_cli.demo.tariffs import assign_tariffs
from meterlens_shared.clock import to_time
from meterlens_shared.series.arrays import DAY_S

HOMES = 120
HISTORY_DAYS = 400  # over a year, so that a bill can be held against last year's
NEW_EV_DAYS = 25  # so that one bill has a new EV to name
HOMES_WITH_POWER = 3
POWER_DAYS = 7
FEEDER_RATINGS_KW = (38, 45, 60)  # one lies near its winter peak, so that a planner has a risk to look into
JOULES_PER_KWH = 3.6e6


def _import(client: Client, kind: str, table: pl.DataFrame) -> None:
    table.write_parquet(file := io.BytesIO())
    client.result(
        client.call("POST", "/v1/imports", params={"kind": kind}, content=file.getvalue()), f"Importing {kind}"
    )


def _power_matching(readings: pl.DataFrame, meter_id: str, until_s: int, rng: np.random.Generator) -> pl.DataFrame:
    by_day = readings.filter(meter_id=meter_id)["kwh"].to_numpy().reshape(HISTORY_DAYS, -1)
    return mains_power(meter_id, until_s - POWER_DAYS * DAY_S, by_day[-POWER_DAYS:].sum(axis=1), rng)


def _as_readings(power: pl.DataFrame) -> pl.DataFrame:
    interval = pl.col("timestamp").dt.truncate(f"{neighbourhood.STEP_S}s")
    kwh = (pl.col("power_w").mean() * neighbourhood.STEP_S / JOULES_PER_KWH).round(3)
    return power.group_by("meter_id", interval).agg(kwh=kwh)


def fill(client: Client) -> Iterator[str]:
    """Import and train, yielding a line after each step. Run again, it moves the same homes' data up to today."""
    rng = np.random.default_rng(0)
    until_s = neighbourhood.last_midnight_s()
    homes = neighbourhood.make_homes(HOMES, rng)
    since_s = until_s - HISTORY_DAYS * DAY_S
    _import(client, "customers", neighbourhood.customers(homes))
    _import(client, "meters", neighbourhood.meters(homes))
    ratings = [{"value": f"synthetic-feeder-{at}", "rating_kw": kw} for at, kw in enumerate(FEEDER_RATINGS_KW, 1)]
    client.call("PATCH", "/v1/load-forecast/groups/feeder", json={"items": ratings})
    _import(client, "labels", neighbourhood.survey(homes))
    client.call("POST", "/v1/recommender/starter-catalogue")
    offer_ids = [offer["id"] for offer in client.items("/v1/recommender/offers")]
    _import(client, "ratings", neighbourhood.ratings(homes, offer_ids, rng))
    assign_tariffs(client, homes, to_time(until_s).date())
    yield f"Imported {HOMES} synthetic homes, with tariffs, survey answers and ratings of {len(offer_ids)} offers."

    use = neighbourhood.readings(homes, since_s, until_s, rng, new_ev_s=until_s - NEW_EV_DAYS * DAY_S)
    readings, exported = equipment.metered(homes, use, rng)
    power = pl.concat(_power_matching(readings, meter_id, until_s, rng) for meter_id in homes.ids[:HOMES_WITH_POWER])
    _import(client, "weather", neighbourhood.weather(since_s, until_s))
    _import(client, "power", power)
    _import(client, "readings", readings.update(_as_readings(power), on=["meter_id", "timestamp"]))
    _import(client, "readings", exported)
    yield f"Imported {len(readings):,} synthetic readings, with weather, and {HOMES_WITH_POWER} homes' power every 6 s."

    for service in ("traits", "recommender"):
        outcome = client.result(client.call("POST", f"/v1/{service}/train"), f"Training {service}")
        yield f"Trained {service}, version {outcome['version']}."
