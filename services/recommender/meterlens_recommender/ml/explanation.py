"""Says in plain words why an offer suits a customer."""

from collections.abc import Sequence

import numpy as np

from meterlens_recommender.ml.correction import gaussian_shifts
from meterlens_recommender.ml.default.effects import ALONE
from meterlens_recommender.ml.features.encoding import TRAIT, Column, Profile
from meterlens_recommender.ml.features.feedback import LIKED
from meterlens_recommender.ml.model import Model
from meterlens_shared.schemas.recommender.offers import OfferReason, Source

MAX_REASONS = 3
MIN_EFFECT = 0.03  # a reason must move the estimate by this share of the offer's mean
BANDS = ("low", "typical", "high")
TRAIT_BANDS = ("below most customers'", "typical", "above most customers'")
LIKELY = 0.6  # a trait is named in a reason from this probability up, and its absence likewise
PLAIN_LABELS = {
    "usage:daily_consumption": "daily consumption",
    "usage:night_share_of_use": "share of use at night",
    "usage:daytime_share_of_use": "share of use in the daytime",
    "usage:evening_share_of_use": "share of use in the evening",
    "usage:weekend_share_of_use": "share of use at weekends",
    "usage:base_load_share": "share of always-on use",
    "usage:peak_to_mean_ratio": "daily peak, for their size,",
}


def levels_of(column: Column, codes: np.ndarray) -> np.ndarray:
    """Give each code its category's number, or the third of all customers that it falls in. NaN stays NaN."""
    return codes if column.categories else np.floor(np.minimum(codes * len(BANDS), len(BANDS) - 1))


def describe_level(column: Column, level: int) -> str:
    """Put a level into words that can follow "customers whose"."""
    if column.source == TRAIT:
        return f"chance of the trait “{column.label}” is {TRAIT_BANDS[level]}"
    return f"{PLAIN_LABELS.get(column.name, column.label)} is {(list(column.categories) or BANDS)[level]}"


def attribute_reasons(
    model: Model, profile: Profile, codes: np.ndarray, offers: Sequence[int], with_traits: bool
) -> list[list[OfferReason]]:
    """List, for each of these offers, the additive model's largest terms in its favour for one customer."""
    effects = model.effects.by_term(codes[None])[0][:, offers]
    clauses = [_clause(column, code, profile, with_traits) for column, code in zip(model.columns, codes, strict=True)]
    usable = np.array([clause is not None for clause in clauses], bool)
    effects[~np.append(usable, True)[model.effects.terms].all(axis=1)] = 0
    effects[effects <= MIN_EFFECT * model.effects.base[offers]] = 0
    best = np.argsort(-effects, axis=0, kind="stable")[:MAX_REASONS]
    sizes = np.take_along_axis(effects, best, axis=0) * model.scale.span
    worded = {term: _describe_term(model, clauses, term) for term in set(best[sizes > 0].tolist())}

    def reason(term: int, size: float) -> OfferReason:
        kind, text = worded[term]
        return OfferReason(kind=kind, text=text, effect=size)

    return [
        [reason(term, size) for term, size in zip(terms, offer_sizes, strict=True) if size > 0]
        for terms, offer_sizes in zip(best.T.tolist(), sizes.T.tolist(), strict=True)
    ]


def feedback_reasons(
    model: Model, before: np.ndarray, after: np.ndarray, known: np.ndarray, offers: Sequence[int], names: Sequence[str]
) -> list[list[OfferReason]]:
    """Name, for each of these offers that one customer's `known` answers have raised, the answer that did most."""
    answered = np.flatnonzero(~np.isnan(known))
    if not len(answered):
        return [[] for _ in offers]
    gains = (after - before).tolist()
    causes = answered[gaussian_shifts(model.covariance, before, known).argmax(axis=1)].tolist()

    def reason(offer: int) -> OfferReason:
        cause = causes[offer]
        verb = (
            "liking" if known[cause] >= LIKED else "being cool on" if known[cause] <= 1 - LIKED else "their rating of"
        )
        text = f"Their other answers speak for it, such as {verb} {names[cause]}."
        return OfferReason(kind="feedback", text=text, effect=gains[offer] * model.scale.span)

    return [[reason(offer)] if gains[offer] > MIN_EFFECT * model.effects.base[offer] else [] for offer in offers]


def _clause(column: Column, code: np.ndarray, profile: Profile, with_traits: bool) -> str | None:
    """Say what is true of a customer in words that can follow "customers", or return None where nothing plain is."""
    if np.isnan(code) or (column.source == TRAIT and not with_traits):
        return None
    if column.source != TRAIT:
        return f"whose {describe_level(column, int(levels_of(column, code)))}"
    # The model sees a rank, and a high rank in a rare trait can still be a small probability.
    probability = float(profile[column.name])
    degree = "" if probability in (0, 1) else "probably "
    if probability >= LIKELY and code >= 0.5:
        return f"who {degree}have the trait “{column.label}”"
    if probability <= 1 - LIKELY and code <= 0.5:
        return f"who {degree}do not have the trait “{column.label}”"
    return None


def _describe_term(model: Model, clauses: Sequence[str | None], term: int) -> tuple[Source, str]:
    inputs = [index for index in model.effects.terms[term] if index != ALONE]
    sources = [model.columns[index].source for index in inputs]
    text = f"It does better with customers {' and '.join(str(clauses[index]) for index in inputs)}."
    return TRAIT if TRAIT in sources else sources[0], text
