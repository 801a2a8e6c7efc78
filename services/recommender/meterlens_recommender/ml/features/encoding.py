"""Turns any mix of numbers and text, with gaps and unseen values, into a matrix."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from sys import intern
from typing import Final, TypeGuard, cast

import numpy as np

from meterlens_shared.schemas.recommender.offers import Source

Value = float | bool | str
# What is known of a customer, under names of the form "source:name". Stored models hold these names.
Profile = Mapping[str, Value]
ATTRIBUTE: Final = "attribute"
USAGE: Final = "usage"
TRAIT: Final = "trait"

MAX_ATTRIBUTES = 64
MAX_CATEGORIES = 80
MAX_CATEGORIES_IN_ALL = 1000
# A value that fewer customers share is nearer to an id than to a category.
MIN_CUSTOMERS = 3
QUANTILES = np.linspace(0, 1, 65)


def named_inputs(source: Source, values: Mapping[str, Value]) -> dict[str, Value]:
    """Name one source's values as a profile does. The names are interned, since a training holds many copies."""
    return {intern(f"{source}:{name}"): value for name, value in values.items()}


def is_number(value: object) -> TypeGuard[float]:
    return isinstance(value, int | float) and not isinstance(value, bool)


def as_text(value: Value) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return value if isinstance(value, str) else f"{value:.15g}"


@dataclass(frozen=True)
class Column:
    """A number, with the `ranks` (0 to 1) of its `knots`, or else one of `categories`."""

    name: str
    knots: list[float]
    ranks: list[float]
    categories: dict[str, int]

    @property
    def source(self) -> Source:
        return cast(Source, self.name.partition(":")[0])

    @property
    def label(self) -> str:
        return self.name.partition(":")[2].replace("_", " ")

    def encode(self, values: Sequence[Value | None]) -> np.ndarray:
        """Turn values into ranks or category numbers, with NaN for what is missing, unseen or of the other kind."""
        if self.categories:
            return np.array([np.nan if v is None else self.categories.get(as_text(v), np.nan) for v in values])
        numbers = np.array([value if is_number(value) else np.nan for value in values], float)
        return np.interp(numbers, self.knots, self.ranks).clip(0, 1)


def _fit_column(name: str, values: list[Value], customers: int) -> Column | None:
    """Fit one input's encoding, or return None where it cannot tell customers apart."""
    numbers = np.sort(np.array([value for value in values if is_number(value)], float))
    if 2 * len(numbers) > len(values):
        knots = np.unique(np.quantile(numbers, QUANTILES, method="nearest"))
        ranks = (numbers.searchsorted(knots, "left") + numbers.searchsorted(knots, "right")) / (2 * len(numbers))
        return Column(name, knots.tolist(), ranks.tolist(), {}) if len(knots) > 1 else None
    counts = Counter(map(as_text, values))
    common = sorted(text for text, count in counts.most_common(MAX_CATEGORIES) if MIN_CUSTOMERS <= count < customers)
    return Column(name, [], [], {text: index for index, text in enumerate(common)}) if common else None


def fit_columns(profiles: Sequence[Profile]) -> list[Column]:
    """Choose the usable inputs that most customers have, and fit their encodings."""
    filled = Counter(name for profile in profiles for name in profile)
    columns: list[Column] = []
    for name in sorted(filled, key=lambda name: (-filled[name], name)):
        if filled[name] < MIN_CUSTOMERS or len(columns) == MAX_ATTRIBUTES:
            break
        column = _fit_column(name, [profile[name] for profile in profiles if name in profile], len(profiles))
        if column and category_counts([*columns, column]).sum() <= MAX_CATEGORIES_IN_ALL:
            columns.append(column)
    return columns


def encode(columns: Sequence[Column], profiles: Sequence[Profile]) -> np.ndarray:
    """Encode profiles as customers × columns."""
    codes = np.empty((len(profiles), len(columns)), np.float32)
    for index, column in enumerate(columns):
        codes[:, index] = column.encode([profile.get(column.name) for profile in profiles])
    return codes


def category_counts(columns: Sequence[Column]) -> np.ndarray:
    """Count each column's categories. A number has none."""
    return np.array([len(column.categories) for column in columns], int)


def tree_inputs(codes: np.ndarray, categories: np.ndarray) -> np.ndarray:
    """Lay out the trees' inputs: ranks (the median where missing), which are missing, and a flag for each category."""
    ranks = codes[:, categories == 0]
    missing = np.isnan(ranks)
    owner = np.repeat(np.arange(len(categories)), categories)
    category = np.arange(len(owner)) - (categories.cumsum() - categories)[owner]
    return np.hstack([np.where(missing, 0.5, ranks), missing, codes[:, owner] == category], dtype=np.float32)
