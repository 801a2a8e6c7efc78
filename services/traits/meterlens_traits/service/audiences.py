"""The households that are likeliest to have a trait."""

from collections.abc import Sequence
from functools import partial

from meterlens_shared.audiences.facts import require_known, require_scopes, select_customers
from meterlens_shared.audiences.pages import Source, parse_conditions
from meterlens_shared.audiences.ranking import Candidates
from meterlens_shared.audiences.repository import profiled_among
from meterlens_shared.errors import Conflict, NotEnoughData, NotFound
from meterlens_shared.ml.trait_rules import apply_rule
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.admin.keys import Caller
from meterlens_shared.schemas.audience import AudienceQuery, Condition
from meterlens_shared.schemas.traits import Trait
from meterlens_traits.ml.model import TraitModel
from meterlens_traits.models import MODELS
from meterlens_traits.repository.inferences import probabilities_of_trait
from meterlens_traits.repository.survey import household_answers
from meterlens_traits.service.catch_up import MAX_INFERRED_BY_SERVICE, catch_up
from meterlens_traits.service.summaries import WHY_NOT_INFERRED


def get_source(platform: Platform, name: str, query: AudienceQuery, caller: Caller) -> Source:
    """Describe a trait's audience, to be paged or exported."""
    conditions = parse_conditions(query)
    require_scopes(conditions, caller)

    def keep_allowed(ids: list[str]) -> set[str]:
        with platform.records.read() as connection:
            return profiled_among(connection, ids)

    return Source(("trait", name), partial(_candidates, platform, name, conditions, caller.key_id), keep_allowed)


def _candidates(platform: Platform, name: str, conditions: Sequence[Condition], key_id: str) -> Candidates:
    """Score households by a trait. Those who declared a yes count as 1, and those who declared a no are left out."""
    live = MODELS.live(platform)
    trait = _predictable_trait(live.model, name)
    require_known(platform, conditions)
    if job := catch_up(platform, live, MAX_INFERRED_BY_SERVICE, key_id):
        detail = f"Customers' traits are being brought up to date ({job.progress:.0%} done). Ask again in a while."
        raise Conflict(detail, job_id=job.id)
    scores = probabilities_of_trait(platform, live.record, name)
    with platform.records.read() as connection:
        survey = household_answers(connection, trait.rule.question)
    for customer_id, answers in survey.items():
        declared = apply_rule(trait.rule, answers)
        if declared:
            scores[customer_id] = 1.0
        elif declared is not None:
            scores.pop(customer_id, None)
    chosen = {id_: scores[id_] for id_ in select_customers(platform, list(scores), conditions)}
    return Candidates(name, live.ref, chosen, live.model.lift_curves[name])


def _predictable_trait(model: TraitModel, name: str) -> Trait:
    trait = next((trait for trait in model.traits if trait.name == name), None)
    if trait is None:
        raise NotFound(f"The live model has no trait {name!r}. GET /v1/traits/catalogue lists its traits.")
    if trait.status != "predictable":
        why = WHY_NOT_INFERRED[trait.status]
        raise NotEnoughData(f"{why} It has no audience until more labels make it predictable.")
    return trait
