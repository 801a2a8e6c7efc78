"""Turns households' readings into features, which are stored for as long as the readings stay the same."""

from collections.abc import Mapping, Sequence

import numpy as np

from meterlens_shared.consumption.needs import TRAITS
from meterlens_shared.consumption.repository import read_supplies
from meterlens_shared.consumption.series import half_hour_grid
from meterlens_shared.consumption.spans import Supply
from meterlens_shared.platform import Platform
from meterlens_shared.store.database import batches
from meterlens_traits.ml.features.blocks import Blocks, cut_blocks
from meterlens_traits.ml.features.encoding import Home
from meterlens_traits.ml.features.feature_set import FeatureSet
from meterlens_traits.repository.features import History, find_histories, save_histories
from meterlens_traits.repository.households import Household
from meterlens_traits.service.readings import usable_supplies

HOUSEHOLDS_PER_BATCH = 200
HOUSEHOLDS_PER_ARRAY = 6  # enough to share numpy's cost per call, and few enough to stay in the processor's cache


def load_histories(platform: Platform, feature_set: FeatureSet, households: Sequence[Household]) -> dict[str, History]:
    """Get a batch of households' features from the store, computing and storing those that are out of date."""
    stored, computed = find_or_compute(platform, feature_set, households)
    save_histories(platform, feature_set, households, computed)
    return stored | computed


def find_or_compute(
    platform: Platform, feature_set: FeatureSet, households: Sequence[Household]
) -> tuple[dict[str, History], dict[str, History]]:
    """Return the stored features that still hold, and the others, which are newly computed and not yet stored."""
    stored = find_histories(platform, feature_set, households)
    outdated = (household for household in households if household.id not in stored)
    supplies = {one.id: usable_supplies(one.subject) if TRAITS.is_met(one.subject) else [] for one in outdated}
    return stored, compute_histories(platform, feature_set, supplies)


def compute_histories(
    platform: Platform, feature_set: FeatureSet, supplies: Mapping[str, Sequence[tuple[Supply, str]]]
) -> dict[str, History]:
    """Compute each customer's features from the readings of their supplies, which come with their time zones."""
    readings = read_supplies(platform, [supply for own in supplies.values() for supply, _ in own])

    def next_blocks(own: Sequence[tuple[Supply, str]]) -> Blocks:
        fine = [(next(readings).no_longer_than(TRAITS.max_step_s), timezone) for _, timezone in own]
        return cut_blocks(*half_hour_grid(fine))

    histories = {}
    for ids in batches(list(supplies), HOUSEHOLDS_PER_ARRAY):
        homes = [next_blocks(supplies[id_]) for id_ in ids]
        together = feature_set.compute(np.concatenate([home.kwh for home in homes]))
        ends = np.cumsum([len(home.kwh) for home in homes])
        for id_, home, features in zip(ids, homes, np.split(together, ends[:-1]), strict=True):
            histories[id_] = History(Home(features, home.last_day), home.days_used)
    return histories
