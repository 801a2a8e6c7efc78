"""Whether what is known of a customer meets some conditions."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache, partial

from meterlens_shared.ml.trait_rules import Answer, as_number, comparable
from meterlens_shared.schemas.audience import Condition, FactKind

LIKELY = 0.5

# By kind and name. A customer with several meters can have several values, and one that is unknown has none.
Facts = Mapping[tuple[FactKind, str], Sequence[Answer]]


def who_meets_all(conditions: Iterable[Condition], facts: Mapping[str, Facts]) -> list[str]:
    """List, in the order given, the customers who meet every condition. Each distinct value is tested once."""
    ids = list(facts)
    for condition in conditions:
        fact = condition.fact
        meets = lru_cache(maxsize=None, typed=True)(partial(_meets, condition))  # typed, since True is not 1 here
        ids = [id_ for id_ in ids if meets(*facts[id_].get(fact, ()))]
    return ids


@lru_cache(maxsize=4096, typed=True)
def is_yes(answer: Answer) -> bool:
    return _is_among(answer, [True])


def _meets(condition: Condition, *values: Answer) -> bool:
    if not values:
        return condition.if_missing == "eligible"
    is_barred = any(_is_among(value, condition.none_of or ()) for value in values)
    passes = not is_barred and any(_passes(condition, value) for value in values)
    return passes != condition.negated


def _passes(condition: Condition, value: Answer) -> bool:
    if not condition.has_test:
        return is_yes(value) if condition.answer else float(value) > LIKELY
    if condition.one_of is not None and not _is_among(value, condition.one_of):
        return False
    number = None if isinstance(value, bool) else as_number(value)
    return (condition.at_least is None or (number is not None and number >= condition.at_least)) and (
        condition.at_most is None or (number is not None and number <= condition.at_most)
    )


def _is_among(value: Answer, options: Sequence[Answer]) -> bool:
    """Tell whether a value is listed. 28 is a number in one file and text in the next, and yes may be 1."""
    return value in options or comparable(value) in map(comparable, options)
