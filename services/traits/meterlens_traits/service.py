"""What the traits service answers."""

from functools import lru_cache

import numpy as np

from meterlens_shared.audience import Candidates
from meterlens_shared.clock import to_time
from meterlens_shared.errors import Conflict, NotEnoughData, NotFound
from meterlens_shared.models import Models
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.common import ModelRef, SkippedMeter, is_stale
from meterlens_shared.schemas.traits import CustomerTrait, Trait, TraitRelations, Traits, TraitsSummary
from meterlens_shared.store.labels import customer_answers
from meterlens_shared.store.tables.records import labels
from meterlens_shared.store.traits import INFERENCES, household_answers
from meterlens_shared.trait_rules import Answer, Answers, apply_rule
from meterlens_traits.dismtrl import relations
from meterlens_traits.households import Household, get_household
from meterlens_traits.inferences import Inference, catch_up, infer
from meterlens_traits.model import TraitModel, load_model
from meterlens_traits.season_references import period

MODELS = Models("traits", load_model, metric="mean_auc", higher_is_better=True)

CACHED_ANSWERS = 2048
MOST_INFERRED_IN_A_REQUEST = 1000
NOT_INFERRED = {
    "weak": "The readings do not predict this trait.",
    "too_few_labels": "Too few customers have answered yes, or no, to learn this trait.",
}
UNUSABLE = "The readings say nothing of this home: the meter is dead or stuck, or too many are missing or negative."


def customer_traits(platform: Platform, customer_id: str, *, cached: bool = True) -> TraitsSummary:
    with platform.records.read() as records:
        household = get_household(platform, records, customer_id)
        answers = tuple(customer_answers(records, customer_id).items())
    answer, live = _cached_answer if cached else _answer, MODELS.live(platform)
    return answer(platform, live.model, live.ref.method, live.ref.version, household, answers, period())


def list_traits(platform: Platform) -> Traits:
    live = MODELS.live(platform)
    return Traits(items=live.model.traits, model=live.ref)


def trait_relations(platform: Platform) -> TraitRelations:
    """Among the predictable traits: the weights of the others are noise."""
    live = MODELS.live(platform)
    columns = list(live.model.predictable.values())
    matrix = relations(live.model.linear.weights)[np.ix_(columns, columns)]
    return TraitRelations(traits=list(live.model.predictable), matrix=matrix.round(4).tolist(), model=live.ref)


def trait_candidates(platform: Platform, name: str, key_id: str) -> Candidates:
    """Every household's probability. Those who declared a yes count as 1, and those who declared a no are left out."""
    live = MODELS.live(platform)
    trait = next((trait for trait in live.model.traits if trait.name == name), None)
    if trait is None:
        raise NotFound(f"The live model has no trait {name!r}. GET /v1/traits/catalogue lists its traits.")
    if trait.status != "predictable":
        raise NotEnoughData(f"{NOT_INFERRED[trait.status]} It has no audience until more labels make it predictable.")
    if job := catch_up(platform, live, MOST_INFERRED_IN_A_REQUEST, key_id):
        raise Conflict(
            f"Customers' traits are being brought up to date. Ask again when {job.id} has ended.", job_id=job.id
        )
    with platform.records.read() as records:
        scores = {row.customer_id: row.probabilities.get(name) for row in records.execute(INFERENCES)}
        for customer_id, answers in household_answers(records, labels.c.question == trait.rule.question).items():
            if (declared := apply_rule(trait.rule, answers)) is not None:
                scores[customer_id] = 1.0 if declared else None
    known = {customer_id: score for customer_id, score in scores.items() if score is not None}
    return Candidates(name, live.ref, known, live.model.lift_curves[name])


def _answer(
    platform: Platform,
    model: TraitModel,
    method: str,
    version: int,
    household: Household,
    given: tuple[tuple[str, Answer], ...],
    _: int,
) -> TraitsSummary:
    (inference,) = infer(platform, model, version, [household])
    history, traits = inference.history, _traits(model, inference, dict(given))
    if history.shortfall and all(trait.source != "declared" for trait in traits):
        raise NotEnoughData(history.shortfall)
    until = to_time(history.until_s) if history.until_s else None
    return TraitsSummary(
        customer_id=household.id,
        traits=traits,
        model=ModelRef(method=method, version=version),
        days_used=history.days_used if inference.encoded else 0,
        season_matched=inference.encoded.season_matched if inference.encoded else None,
        skipped_meters=[SkippedMeter(meter_id=meter_id, reason=why) for meter_id, why in history.skipped.items()],
        data_until=until,
        stale=is_stale(until),
    )


# Its key holds everything that an answer depends on, so a correction never meets an old answer.
_cached_answer = lru_cache(CACHED_ANSWERS)(_answer)


def _traits(model: TraitModel, inference: Inference, answers: Answers) -> list[CustomerTrait]:
    reasons = model.explain(inference.encoded) if inference.encoded else {}

    def answer(trait: Trait) -> CustomerTrait:
        name, auc = trait.name, trait.auc
        if (declared := apply_rule(trait.rule, answers)) is not None:
            return CustomerTrait(name=name, probability=declared, source="declared", auc=auc)
        if (chance := inference.probabilities.get(name)) is not None:
            return CustomerTrait(name=name, probability=chance, source="inferred", auc=auc, reasons=reasons[name])
        why = NOT_INFERRED.get(trait.status) or inference.history.shortfall or UNUSABLE
        return CustomerTrait(name=name, probability=trait.base_rate, source="base_rate", auc=auc, detail=why)

    return [answer(trait) for trait in model.traits]
