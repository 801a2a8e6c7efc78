"""References for times of year that a model's training data did not reach, made from the households seen since."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np

from meterlens_shared.jobs.isolation import skip_failures
from meterlens_shared.platform import Platform
from meterlens_shared.series.arrays import DAY_S
from meterlens_traits.ml.features.blocks import BLOCK_DAYS
from meterlens_traits.ml.features.encoding import Encoder
from meterlens_traits.ml.features.feature_set import FeatureSet
from meterlens_traits.ml.features.seasons import MATCHED_DAYS, MIN_PEERS, days_apart, quantile_knots
from meterlens_traits.repository.features import History, SeasonReference, add_season_reference, list_season_references
from meterlens_traits.repository.households import find_households, sample_household_ids
from meterlens_traits.service.histories import compute_histories
from meterlens_traits.service.readings import usable_supplies

MAX_PEERS = 500
RETRY_S = 60


def retry_period() -> int:
    """Return a number that changes every `RETRY_S`, so that a cached season with too few homes is looked at again."""
    return int(time.monotonic() // RETRY_S)


def with_seasons_of(platform: Platform, encoder: Encoder, last_days: Sequence[int]) -> Encoder:
    """Add the references that the encoder lacks for blocks that end on these days."""
    seasons = encoder.seasons
    _, is_matched = seasons.nearest(np.array(last_days))
    if is_matched.all():
        return encoder
    for last_day in compress(last_days, ~is_matched):
        key = ("trait season", encoder.feature_set.name, last_day, retry_period())
        if reference := platform.cache.get(key, partial(_find_or_add, platform, encoder.feature_set, last_day)):
            seasons = seasons.with_reference(*reference)
    return replace(encoder, seasons=seasons)


def _find_or_add(platform: Platform, feature_set: FeatureSet, last_day: int) -> SeasonReference | None:
    """Get a season's reference from the store, so that every replica and every later request uses the same one."""
    if stored := _nearest_stored(platform, feature_set, last_day):
        return stored
    if (measured := _measure(platform, feature_set, last_day)) is None:
        return None
    add_season_reference(platform, feature_set, measured)
    return _nearest_stored(platform, feature_set, last_day)


def _nearest_stored(platform: Platform, feature_set: FeatureSet, last_day: int) -> SeasonReference | None:
    references = list_season_references(platform, feature_set)
    apart = days_apart(np.array([last_day]), np.array([reference.last_day for reference in references]))[0]
    return references[apart.argmin()] if references and apart.min() <= MATCHED_DAYS else None


def _measure(platform: Platform, feature_set: FeatureSet, last_day: int) -> SeasonReference | None:
    """Make a reference from other households' four weeks up to `last_day`, if enough of them have readings then."""
    until_s = (last_day + 1) * DAY_S

    def last_blocks(ids: list[str]) -> dict[str, History]:
        supplies = {
            peer.id: usable_supplies(peer.subject, BLOCK_DAYS, until_s) for peer in find_households(platform, ids)
        }
        return compute_histories(platform, feature_set, supplies)

    peer_ids = sample_household_ids(platform, MAX_PEERS, until_s - BLOCK_DAYS // 2 * DAY_S)
    homes = [history.home for history in skip_failures(last_blocks, peer_ids).values() if history.is_usable]
    blocks = [home.features[0] for home in homes if last_day - home.last_day[0] <= MATCHED_DAYS]
    return SeasonReference(last_day, quantile_knots(np.stack(blocks))) if len(blocks) >= MIN_PEERS else None
