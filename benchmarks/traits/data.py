"""The London and Swiss sets, read through the product's own resampling."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from meterlens_shared.consumption.series import half_hour_grid
from meterlens_shared.schemas.traits import Rule
from meterlens_shared.series.arrays import Intervals
from meterlens_traits.ml.features.blocks import cut_blocks
from meterlens_traits.ml.features.encoding import Home
from meterlens_traits.ml.features.feature_set import FeatureSet
from meterlens_traits.ml.training.survey import Survey


@dataclass(frozen=True)
class HomeSet:
    ids: list[str]
    grids: list[tuple[np.ndarray, int]]  # Days × 48 in kWh, and the first day.
    traits: list[str]
    labels: np.ndarray

    def homes(self, feature_set: FeatureSet, alter: Callable[[np.ndarray], np.ndarray] = np.asarray) -> list[Home]:
        cuts = (cut_blocks(alter(kwh), first_day) for kwh, first_day in self.grids)
        return [Home(feature_set.compute(blocks.kwh), blocks.last_day) for blocks in cuts]

    def survey(self, homes: Sequence[Home], rows: Sequence[int]) -> Survey:
        rules = {name: Rule(question=name, kind="yes_no") for name in self.traits}
        return Survey([self.ids[row] for row in rows], [homes[row] for row in rows], rules, self.labels[rows])

    def labelled(self, homes: Sequence[Home], min_blocks: int = 1) -> np.ndarray:
        is_usable = np.array([len(home.last_day) >= min_blocks for home in homes])
        return np.flatnonzero(is_usable & ~np.isnan(self.labels).all(axis=1))


def read_set(data: Path, name: str) -> HomeSet:
    folder = data / "traits" / name
    labels = pl.read_parquet(folder / "labels.parquet")
    zones = dict(pl.read_parquet(folder / "meters.parquet").select("meter_id", "timezone").iter_rows())
    readings = pl.read_parquet(folder / "readings.parquet").partition_by("meter_id", as_dict=True, include_key=False)
    grids = []
    for meter_id in labels["customer_id"]:
        rows = readings.pop((meter_id,)).sort("timestamp")
        start = rows["timestamp"].dt.epoch("s").to_numpy()
        intervals = Intervals(start, start + 1800, rows["kwh"].to_numpy(), np.zeros(len(start), np.uint8))
        grids.append(half_hour_grid([(intervals, zones[meter_id])]))
    answers = labels.drop("customer_id")
    return HomeSet(labels["customer_id"].to_list(), grids, answers.columns, answers.cast(pl.Float64).to_numpy())


def split(rows: np.ndarray, share: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    training, test = np.split(np.random.default_rng(seed).permutation(rows), [round(share * len(rows))])
    return training, test
