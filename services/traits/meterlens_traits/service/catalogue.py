"""The live model's traits, and the rules that make traits of survey questions."""

import numpy as np

from meterlens_shared.errors import TooLarge
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.traits import NamedRule, Rule, TraitRelations, Traits
from meterlens_shared.store.records.traits import stated_rules
from meterlens_traits.ml.paper.dismtrl import relations
from meterlens_traits.models import MODELS
from meterlens_traits.repository import survey

MAX_TRAITS = 200


def list_traits(platform: Platform) -> Traits:
    live = MODELS.live(platform)
    return Traits(items=live.model.traits, model=live.ref)


def get_relations(platform: Platform) -> TraitRelations:
    """Relate the predictable traits to each other. The weights of the others are noise."""
    live = MODELS.live(platform)
    columns = list(live.model.predictable.values())
    matrix = relations(live.model.linear.weights)[np.ix_(columns, columns)]
    return TraitRelations(traits=list(live.model.predictable), matrix=matrix.round(4).tolist(), model=live.ref)


def list_rules(platform: Platform) -> list[NamedRule]:
    with platform.records.read() as connection:
        return [NamedRule(trait=trait, **rule.model_dump()) for trait, rule in stated_rules(connection).items()]


def put_rule(platform: Platform, trait: str, rule: Rule) -> NamedRule:
    with platform.records.write() as connection:
        if len(stated_rules(connection).keys() | {trait}) > MAX_TRAITS:
            raise TooLarge(f"There are {MAX_TRAITS} rules already. Delete one first.")
        survey.upsert_rule(connection, trait, rule)
    return NamedRule(trait=trait, **rule.model_dump())


def delete_rule(platform: Platform, trait: str) -> None:
    with platform.records.write() as connection:
        survey.delete_rule(connection, trait)
