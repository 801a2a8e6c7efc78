"""Infers households' traits, and stores the probabilities for audiences and the recommender."""

from collections.abc import Sequence
from functools import cache, partial
from typing import NamedTuple

from meterlens_shared.jobs.isolation import isolate_errors
from meterlens_shared.platform import Platform
from meterlens_shared.registry.live import Live
from meterlens_shared.schemas.traits import TraitReason
from meterlens_traits.ml.model import TraitModel
from meterlens_traits.repository.features import History
from meterlens_traits.repository.households import Household
from meterlens_traits.repository.inferences import save_inferences
from meterlens_traits.service.histories import find_or_compute
from meterlens_traits.service.season_references import retry_period, with_seasons_of
from meterlens_traits.service.trust import find_trust


class Inference(NamedTuple):
    """What the readings show of the predictable traits. It is empty where they are too few or unusable."""

    probabilities: dict[str, float]
    reasons: dict[str, list[TraitReason]]  # only where one household is asked about
    days_used: int
    season_matched: bool | None
    unlike_survey: bool | None = None


def infer_household(platform: Platform, live: Live[TraitModel], household: Household) -> Inference:
    """Infer one household's traits, and see that the store holds the same probabilities."""
    key = ("traits", household.id, household.data_version, live.identity, retry_period())
    inference = platform.cache.get(key, lambda: _infer(platform, live, [household], with_reasons=True)[household.id])
    # A cached answer is stored too: after a rollback, the store may hold the other model's.
    save_inferences(platform, live, [household], {household.id: inference.probabilities}, {})
    return inference


def infer_households(
    platform: Platform, live: Live[TraitModel], households: Sequence[Household]
) -> dict[str, Inference | Exception]:
    """Infer and store a batch of households' traits.

    A household that fails gets its error, and is stored without probabilities so that nothing keeps waiting for it.
    """
    by_id = {household.id: household for household in households}
    outcomes = isolate_errors(lambda ids: _infer(platform, live, [by_id[id_] for id_ in ids]), list(by_id))
    failed = [by_id[id_] for id_, outcome in outcomes.items() if isinstance(outcome, Exception)]
    save_inferences(platform, live, failed, {household.id: {} for household in failed}, {})
    return outcomes


def _infer(
    platform: Platform, live: Live[TraitModel], households: Sequence[Household], with_reasons: bool = False
) -> dict[str, Inference]:
    model = live.model
    stored, computed = find_or_compute(platform, model.encoder.feature_set, households)
    # Most of a batch's blocks end on the same days.
    encoder_for = cache(partial(with_seasons_of, platform, model.encoder))

    def from_history(history: History) -> Inference:
        if not history.is_usable:
            return Inference({}, {}, days_used=0, season_matched=None)
        encoder = encoder_for(tuple(history.home.last_day.tolist()))
        encoded = encoder.encode(history.home)
        trust = find_trust(platform, live, encoder.seasons, encoded)
        probabilities = model.infer(encoded, 1 if trust is None else trust)
        unlike_survey = None if trust is None else trust < 1
        reasons = model.explain(encoded, probabilities) if with_reasons and not unlike_survey else {}
        return Inference(probabilities, reasons, history.days_used, encoded.season_matched, unlike_survey)

    inferences = {id_: from_history(history) for id_, history in (stored | computed).items()}
    save_inferences(platform, live, households, {id_: one.probabilities for id_, one in inferences.items()}, computed)
    return inferences
