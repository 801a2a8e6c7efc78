"""Gathers what conditions test, and refuses conditions that name something unknown or that a key may not read."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from meterlens_shared.audiences import repository
from meterlens_shared.audiences.conditions import Facts, who_meets_all
from meterlens_shared.consumption.tenures import tenures_by_customer
from meterlens_shared.errors import Forbidden, InvalidInput
from meterlens_shared.ml.trait_rules import Answer, Answers, apply_rule
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.admin.keys import Caller, Scope
from meterlens_shared.schemas.audience import Condition, FactKind
from meterlens_shared.schemas.nilm.equipment import HOME_EQUIPMENT
from meterlens_shared.schemas.traits import Rule
from meterlens_shared.store.database import batches
from meterlens_shared.store.records.equipment import known_equipment
from meterlens_shared.store.records.traits import answers_of, stated_rules

SCOPES: dict[FactKind, Scope] = {
    "attribute": "records:read",
    "answer": "traits:read",
    "trait": "traits:read",
    "equipment": "appliances:read",
    "group": "records:read",
}
_UNKNOWN = {
    "attribute": "No customer has the attribute {!r}.",
    "answer": "Nobody has answered a question {!r}.",
    "trait": "The live traits model has no trait {!r}.",
    "group": "No meter has the attribute {!r}.",
}

_Found = Iterator[tuple[str, Mapping[str, Answer]]]  # a customer's id, and values by name


def require_scopes(conditions: Iterable[Condition], caller: Caller) -> None:
    """Refuse a condition on what the key may not read, since who meets it gives that away."""
    for kind, _ in (condition.fact for condition in conditions):
        if not caller.may(SCOPES[kind]):
            raise Forbidden(f"A rule with `{kind}` needs the scope {SCOPES[kind]}. Use a key that has it.")


def require_known(platform: Platform, conditions: Iterable[Condition]) -> None:
    """Refuse a condition that names what nobody has, since it would choose everyone or no one."""
    for kind, name in (condition.fact for condition in conditions):
        if not _is_known(platform, kind, name):
            meant = next((other for other in SCOPES if _is_known(platform, other, name)), None)
            cure = f"Name it with `{meant}` instead." if meant else "Check its spelling, or import it first."
            raise InvalidInput(f"{_UNKNOWN[kind].format(name)} {cure}")


def read_facts(platform: Platform, customer_ids: Sequence[str], kinds: Iterable[FactKind]) -> dict[str, Facts]:
    """Read all that is known of these kinds, for each customer."""
    readers = {
        "attribute": _attributes,
        "answer": _answers,
        "trait": _traits,
        "equipment": _equipment,
        "group": _groups,
    }
    facts: dict[str, dict[tuple[FactKind, str], list[Answer]]] = {id_: defaultdict(list) for id_ in customer_ids}
    for kind in set(kinds):
        for customer_id, values in readers[kind](platform, customer_ids):
            for name, value in values.items():
                facts[customer_id][kind, name].append(value)
    return dict(facts)


def select_customers(platform: Platform, customer_ids: Sequence[str], conditions: Sequence[Condition]) -> list[str]:
    """Keep the customers who meet every condition."""
    kinds = [condition.fact[0] for condition in conditions]
    return [id_ for ids in batches(customer_ids) for id_ in who_meets_all(conditions, read_facts(platform, ids, kinds))]


def with_declared(
    inferred: Mapping[str, float | None], answers: Answers, rules: Mapping[str, Rule]
) -> dict[str, float]:
    """Put a customer's own answers, as 1 or 0, in place of inferences. None stands for a trait that has none.

    Where only the traits model can read an answer, since it holds the median, the trait is left out.
    """
    known = {}
    for trait, probability in inferred.items():
        rule = rules.get(trait) or Rule(question=trait, kind="yes_no")
        if (declared := apply_rule(rule, answers)) is not None:
            known[trait] = float(declared)
        elif probability is not None and rule.question not in answers:
            known[trait] = probability
    return known


def _is_known(platform: Platform, kind: FactKind, name: str) -> bool:
    if kind == "equipment":
        return name in HOME_EQUIPMENT
    if kind == "trait":
        return name in _trait_names(platform)
    finders = {
        "attribute": repository.is_customer_attribute,
        "answer": repository.is_question,
        "group": repository.is_meter_attribute,
    }
    with platform.records.read() as connection:
        return finders[kind](connection, name)


def _trait_names(platform: Platform) -> list[str]:
    model = platform.registry.live("traits")
    return [trait["name"] for trait in model.summary.get("traits", ())] if model else []


def _attributes(platform: Platform, customer_ids: Sequence[str]) -> _Found:
    with platform.records.read() as connection:
        yield from repository.customer_attributes(connection, customer_ids)


def _answers(platform: Platform, customer_ids: Sequence[str]) -> _Found:
    with platform.records.read() as connection:
        yield from answers_of(connection, customer_ids).items()


def _traits(platform: Platform, customer_ids: Sequence[str]) -> _Found:
    if (model := platform.registry.live("traits")) is None:
        return
    none_inferred: dict[str, float | None] = dict.fromkeys(_trait_names(platform))
    with platform.records.read() as connection:
        inferred = repository.trait_probabilities(connection, model, customer_ids)
        rules = stated_rules(connection)
        for id_, answers in answers_of(connection, customer_ids).items():
            yield id_, with_declared({**none_inferred, **inferred.get(id_, {})}, answers, rules)


def _equipment(platform: Platform, customer_ids: Sequence[str]) -> _Found:
    with platform.records.read() as connection:
        yield from known_equipment(connection, customer_ids).items()


def _groups(platform: Platform, customer_ids: Sequence[str]) -> _Found:
    with platform.records.read() as connection:
        tenures = tenures_by_customer(connection, customer_ids)
    for id_, own in tenures.items():
        for meter in (tenure.meter for tenure in own if tenure.is_current):
            yield id_, meter.attributes | ({"site_id": meter.site_id} if meter.site_id else {})
