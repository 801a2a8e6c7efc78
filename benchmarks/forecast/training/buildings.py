"""Trains the shipped networks for buildings on the Building Data Genome's meters that are not marked `scored`.

python -m benchmarks.forecast.training.buildings DATA_FOLDER, and then `homes`, `day_ahead` and `peaks`
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.forecast.data import read_set, whole_history
from meterlens_forecast.ml.default.pooled import PooledModel
from meterlens_forecast.ml.default.regression import DailyRegression
from meterlens_forecast.ml.features.history import LoadHistory
from meterlens_forecast.ml.features.load import Load
from meterlens_forecast.ml.model import METHOD, SHIPPED, save_model
from meterlens_forecast.ml.training.fitting import fit_pooled
from meterlens_shared.registry.archive import pack_model, unpack_model

SEED = 0
TOTALS_PER_SITE = 8
# The shares of the histories that also get a steady copy, and a spiky one.
STEADY_SHARE = 0.3
SPIKY_SHARE = 0.2


def _totals(histories: list[LoadHistory], rng: np.random.Generator) -> Iterator[LoadHistory]:
    """Yield sums of one site's buildings, which are as smooth as a feeder."""
    whole = [history for history in histories if len(history.load.known_days) >= 360]
    whole = [history for history in whole if len(history.load.kw) == len(whole[0].load.kw)]
    for _ in range(TOTALS_PER_SITE if len(whole) >= 10 else 0):
        loads = [whole[i].load for i in rng.choice(len(whole), rng.integers(4, len(whole)), replace=False)]
        yield replace(whole[0], load=Load(sum(load.kw for load in loads), sum(load.hourly_kw for load in loads)))


def _steady(history: LoadHistory, rng: np.random.Generator) -> LoadHistory:
    """Copy a building without its school terms and drift, by taking out the slow part of its residuals."""
    load = history.load
    residual = load.kw - DailyRegression(history).fit(1000).kw[: len(load.kw)]
    half = int(rng.integers(3, 20))
    drift = np.convolve(
        np.pad(np.nan_to_num(residual), half, "reflect"), np.ones(2 * half + 1) / (2 * half + 1), "valid"
    )
    factor = np.clip(1 - rng.uniform(0.8, 1) * drift / np.maximum(load.kw, 1e-9), 0.2, 5)
    return replace(history, load=Load(load.kw * factor, load.hourly_kw * factor[:, None]))


def _spiky(history: LoadHistory, rng: np.random.Generator) -> LoadHistory:
    """Copy a building with simulated noise, as uneven from hour to hour and from day to day as a home."""
    shape = history.load.hourly_kw.shape
    burst_sd = rng.uniform(0.3, 0.9)
    noise = rng.normal(size=shape)
    bursts = np.exp(burst_sd * (0.8 * noise + 0.6 * np.roll(noise, 1)))  # unit variance, carried over an hour
    base = rng.uniform(0.3, 0.9) * np.nanquantile(history.load.hourly_kw, 0.1)
    hourly_kw = (
        (history.load.hourly_kw - base).clip(0) * bursts * rng.lognormal(0, rng.uniform(0.03, 0.2), (shape[0], 1))
    )
    return replace(history, load=Load(hourly_kw.mean(axis=1), hourly_kw))


def train(sites: list[list[LoadHistory]]) -> PooledModel:
    rng = np.random.default_rng(SEED)
    buildings = [history for site in sites for history in site]
    totals = [total for site in sites for total in _totals(site, rng)]
    steady = [_steady(history, rng) for history in buildings + totals if rng.random() < STEADY_SHARE]
    spiky = [_spiky(history, rng) for history in buildings + steady if rng.random() < SPIKY_SHARE]
    return fit_pooled(buildings + totals + steady + spiky, SEED, None, lambda _: None)


def training_sites(data: Path) -> dict[str, list[LoadHistory]]:
    sites: dict[str, list[LoadHistory]] = {}
    for series in read_set(data / "forecast/bdg1", ~pl.col("scored")):
        sites.setdefault(series.meter["site_id"], []).append(whole_history(series))
    return dict(sorted(sites.items(), key=lambda site: (-len(site[1]), site[0])))


def update_shipped(model: PooledModel, summary: dict) -> None:
    """Write the shipped file, and add to its summary."""
    summary = unpack_model(SHIPPED.read_bytes()).manifest.summary | summary
    SHIPPED.write_bytes(pack_model("load-forecast", METHOD, save_model(model), {}, summary))
    print(f"Wrote {SHIPPED.name}: {summary}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    sites = list(training_sites(parser.parse_args().data).values())
    summary = {
        "data": "Building Data Genome (Miller and Meggers 2017, MIT licence)",
        "meters": sum(map(len, sites)),
        "sites": len(sites),
        "seed": SEED,
    }
    update_shipped(train(sites), summary)


if __name__ == "__main__":
    main()
