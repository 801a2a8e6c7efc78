"""Meters that share a calendar and weather are computed together, as arrays whose first axis is the meter."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_COHORT = 32  # the arrays of a larger one outgrow the processor's cache


def by_cohort(
    items: Sequence[Item],
    key: Callable[[Item], Hashable],
    compute: Callable[[list[Item]], Iterable[Result]],
    size: int = MAX_COHORT,
) -> list[Result]:
    """Compute the items that have the same key together, and return the results in the items' order."""
    alike = defaultdict(list)
    for number, item in enumerate(items):
        alike[key(item)].append(number)
    results: dict[int, Result] = {}
    for numbers in alike.values():
        for first in range(0, len(numbers), size):
            cohort = numbers[first : first + size]
            results.update(zip(cohort, compute([items[number] for number in cohort]), strict=True))
    return [results[number] for number in range(len(items))]
