"""How far an inference can be trusted for a home that may be unlike those who answered the survey."""

from functools import partial

import numpy as np

from meterlens_shared.ml.split import sample
from meterlens_shared.platform import Platform
from meterlens_shared.registry.live import Live
from meterlens_shared.series.arrays import DAY_S
from meterlens_traits.ml.domain import OTHER_POPULATION_TRUST, Domain
from meterlens_traits.ml.features.blocks import BLOCK_DAYS
from meterlens_traits.ml.features.encoding import Encoded
from meterlens_traits.ml.features.seasons import MIN_PEERS, Seasons
from meterlens_traits.ml.model import TraitModel
from meterlens_traits.repository.households import find_households
from meterlens_traits.repository.survey import surveyed_ids
from meterlens_traits.service.season_references import MAX_PEERS, retry_period


def find_trust(platform: Platform, live: Live[TraitModel], seasons: Seasons, home: Encoded) -> float | None:
    """Return the share of an inference to keep, or None for a model that does not know what it learnt from.

    It is below 1 for a home that is an outlier, or that was mostly ranked among homes of another population.
    """
    if (domain := live.model.domain) is None:
        return None
    references = home.references

    def is_foreign() -> bool:
        seasons_used = zip(seasons.last_day[references].tolist(), seasons.knots[references], strict=True)
        return 2 * sum(is_other_population(*season) for season in seasons_used) > len(references)

    def is_other_population(last_day: int, knots: np.ndarray) -> bool:
        key = ("trait population", live.identity, last_day, retry_period())
        return platform.cache.get(key, partial(_is_other_population, platform, domain, last_day, knots))

    key = ("trait populations", live.identity, seasons.last_day[references], retry_period())
    return min(domain.trust(home), OTHER_POPULATION_TRUST if platform.cache.get(key, is_foreign) else 1)


def _is_other_population(platform: Platform, domain: Domain, last_day: int, knots: np.ndarray) -> bool:
    if not domain.differs_from(last_day, knots):
        return False
    # Where the surveyed homes have been read on into a new season, the fleet is the same and only the season differs.
    return domain.has_season(last_day) or not _is_survey_read_at(platform, (last_day - BLOCK_DAYS // 2) * DAY_S)


def _is_survey_read_at(platform: Platform, time_s: int) -> bool:
    with platform.records.read() as connection:
        ids = sample(surveyed_ids(connection), MAX_PEERS)
    spans = (household.subject.spans for household in find_households(platform, ids))
    return sum(any(span.first_s <= time_s < span.last_s for span in own) for own in spans) >= MIN_PEERS
