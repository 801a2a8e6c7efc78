"""A household's traits: declared, inferred, or the base rate."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from meterlens_shared.clock import to_time
from meterlens_shared.errors import NotEnoughData
from meterlens_shared.fingerprints import fingerprint
from meterlens_shared.jobs.fleet import each_customer
from meterlens_shared.ml.trait_rules import Answers, apply_rule
from meterlens_shared.platform import Platform
from meterlens_shared.registry.live import Live
from meterlens_shared.schemas.common import is_stale
from meterlens_shared.schemas.traits import CustomerTrait, Trait, TraitsSummary
from meterlens_shared.store.records.traits import answers_of
from meterlens_traits.ml.model import TraitModel
from meterlens_traits.models import MODELS
from meterlens_traits.repository.households import Household, get_household, households_or_errors
from meterlens_traits.service import readings
from meterlens_traits.service.inferences import Inference, infer_household, infer_households

WHY_NOT_INFERRED = {
    "weak": "The readings do not predict this trait.",
    "too_few_labels": "Too few customers have answered yes, or no, to learn this trait.",
}
UNLIKE_SURVEY = "This home is unlike those that answered the survey, so this leans toward the share of yes among them."
UNUSABLE = "The readings say nothing of this home: the meter is dead or stuck, or too many are missing or negative."


class HouseholdFacts(NamedTuple):
    household: Household
    answers: Answers

    @property
    def version(self) -> str:
        return fingerprint(self.household.data_version, self.answers)


def read_facts(platform: Platform, customer_ids: list[str]) -> dict[str, HouseholdFacts | Exception]:
    """Read what each of a batch of customers' traits rest on, or the reason why they have none."""
    with platform.records.read() as connection:
        answers = answers_of(connection, customer_ids)
    return {
        id_: found if isinstance(found, Exception) else HouseholdFacts(found, answers[id_])
        for id_, found in households_or_errors(platform, customer_ids).items()
    }


def get_summary(platform: Platform, customer_id: str) -> TraitsSummary:
    household = get_household(platform, customer_id)
    live = MODELS.live(platform)
    with platform.records.read() as connection:
        answers = answers_of(connection, [customer_id])[customer_id]
    return _summarise(live, household, answers, infer_household(platform, live, household))


def get_summaries(
    platform: Platform, live: Live[TraitModel], facts: Mapping[str, HouseholdFacts]
) -> dict[str, TraitsSummary | Exception]:
    """Give each of a batch of households their summary, without its reasons, or the error that says why not."""
    outcomes = infer_households(platform, live, [own.household for own in facts.values()])
    inferences = {id_: one for id_, one in outcomes.items() if isinstance(one, Inference)}
    errors = {id_: one for id_, one in outcomes.items() if isinstance(one, Exception)}
    summaries = each_customer(inferences, lambda id_: _summarise(live, *facts[id_], inferences[id_]))
    return {**errors, **summaries}


def _summarise(live: Live[TraitModel], household: Household, answers: Answers, inference: Inference) -> TraitsSummary:
    shortfall = None if inference.days_used else readings.shortfall(household.subject)
    traits = [_customer_trait(trait, inference, answers, shortfall) for trait in live.model.traits]
    if shortfall and all(trait.source != "declared" for trait in traits):
        raise NotEnoughData(shortfall)
    until_s = readings.readings_until_s(household.subject)
    data_until = to_time(until_s) if until_s else None
    return TraitsSummary(
        customer_id=household.id,
        traits=traits,
        model=live.ref,
        days_used=inference.days_used,
        season_matched=inference.season_matched,
        unlike_survey=inference.unlike_survey,
        skipped_meters=readings.skipped_meters(household.subject),
        data_until=data_until,
        stale=is_stale(data_until),
    )


def _customer_trait(trait: Trait, inference: Inference, answers: Answers, shortfall: str | None) -> CustomerTrait:
    answer = partial(CustomerTrait, name=trait.name, auc=trait.auc)
    if (declared := apply_rule(trait.rule, answers)) is not None:
        return answer(probability=float(declared), source="declared")
    if (probability := inference.probabilities.get(trait.name)) is not None:
        caveat = UNLIKE_SURVEY if inference.unlike_survey else None
        return answer(
            probability=probability, source="inferred", detail=caveat, reasons=inference.reasons.get(trait.name, [])
        )
    detail = WHY_NOT_INFERRED.get(trait.status) or shortfall or UNUSABLE
    return answer(probability=trait.base_rate, source="base_rate", detail=detail)
