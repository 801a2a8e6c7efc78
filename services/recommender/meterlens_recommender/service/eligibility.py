"""Which offers a customer may be given. Views, runs and audiences all ask here."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache

from meterlens_recommender.campaigns.repository import withheld_offers
from meterlens_shared.audiences.conditions import Facts, is_yes, who_meets_all
from meterlens_shared.audiences.facts import read_facts
from meterlens_shared.ml.trait_rules import apply_rule
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.recommender.offers import Offer
from meterlens_shared.schemas.traits import Rule
from meterlens_shared.store.records.traits import stated_rules


def open_offers(platform: Platform, customer_ids: Sequence[str], offers: Collection[Offer]) -> dict[str, set[str]]:
    """Find the ids of the offers that each customer may be given.

    An offer must not be paused, held back by a campaign or for something that they have, and they must meet its rules.
    """
    running = [offer for offer in offers if not offer.paused]
    kinds = {condition.fact[0] for offer in running for condition in offer.eligibility}
    facts = read_facts(platform, customer_ids, {*kinds, "attribute", "answer"})
    with platform.records.read() as connection:
        withheld = withheld_offers(connection, customer_ids)
        rules = stated_rules(connection)
    unconditional = {offer.id for offer in running if not offer.eligibility}
    found = {customer_id: set(unconditional) for customer_id in facts}
    providers = defaultdict(set)
    for offer in running:
        for customer_id in who_meets_all(offer.eligibility, facts) if offer.eligibility else ():
            found[customer_id].add(offer.id)
        for thing in _provides(offer):
            providers[thing].add(offer.id)
    for customer_id, own in facts.items():
        owned = (providers.get(thing, ()) for thing in _declared_things(own, rules))
        found[customer_id].difference_update(withheld.get(customer_id, ()), *owned)
    return found


def _provides(offer: Offer) -> set[str]:
    """Name what an offer provides: its id and its name, unless a rule of its own is about that thing."""
    return {_thing(offer.id), _thing(offer.name)} - {_thing(rule.fact[1]) for rule in offer.eligibility} - {""}


def _declared_things(facts: Facts, rules: Mapping[str, Rule]) -> set[str]:
    """Name what a customer has said that they have, in an attribute, an answer, or an answer that makes a trait."""
    answers = {name: values[0] for (kind, name), values in facts.items() if kind == "answer"}
    attributes = {name: values[0] for (kind, name), values in facts.items() if kind == "attribute"}
    names = [name for name, value in (attributes | answers).items() if is_yes(value)]
    names += [trait for trait, rule in rules.items() if apply_rule(rule, answers)]
    return set(map(_thing, names))


@lru_cache(maxsize=4096)
def _thing(name: str) -> str:
    """Spell a name so that "Heat pump", "heat-pump" and "has_heat_pump" are the same."""
    return re.sub(r"^(has|have|owns)[\W_]+(an?[\W_]+)?|[\W_]+", "", name.casefold())
