"""Customers' traits as inputs: what the live traits model has inferred, or what they declared."""

from collections.abc import Sequence

from meterlens_recommender.repository.results import share_inferred_by_others
from meterlens_shared.audiences.facts import with_declared
from meterlens_shared.audiences.repository import trait_probabilities
from meterlens_shared.platform import Platform
from meterlens_shared.store.records.traits import answers_of, stated_rules

# Above this, too many customers lack their traits for a training or an audience, whose results last.
MAX_OUTDATED_SHARE = 0.05
TRAITS_OUTDATED = "Customers' traits are being brought up to date with the live traits model. Try again in a while."


def read_traits(platform: Platform, customer_ids: Sequence[str]) -> dict[str, dict[str, float]]:
    """Read probabilities by customer and trait. A customer whom the live traits model has not inferred is absent."""
    if (traits_model := platform.registry.live("traits")) is None:
        return {}
    with platform.records.read() as connection:
        inferred = trait_probabilities(connection, traits_model, customer_ids)
        answers = answers_of(connection, list(inferred))
        rules = stated_rules(connection) if any(answers.values()) else {}
    return {id_: with_declared(own, answers[id_], rules) if answers[id_] else own for id_, own in inferred.items()}


def are_traits_outdated(platform: Platform) -> bool:
    """Tell whether the stored inferences are still catching up with a change of the live traits model."""
    if (traits_model := platform.registry.live("traits")) is None:
        return False
    with platform.records.read() as connection:
        return share_inferred_by_others(connection, traits_model) > MAX_OUTDATED_SHARE
