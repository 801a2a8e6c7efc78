"""Says in plain words why an offer suits a customer."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache, partial
from typing import Literal

import numpy as np

from meterlens_recommender.ml.correction import gaussian_shifts
from meterlens_recommender.ml.default.effects import ALONE
from meterlens_recommender.ml.features.encoding import TRAIT, Column, Profile, Value, is_number
from meterlens_recommender.ml.features.feedback import LIKED
from meterlens_recommender.ml.model import Model, Scores
from meterlens_recommender.ml.trees import chunks
from meterlens_shared.schemas.recommender.offers import OfferReason, Source

MAX_REASONS = 3
MIN_EFFECT = 0.03  # a reason must move the estimate by this share of the offer's mean
BANDS = ("low", "typical", "high")
TRAIT_BANDS = ("below most customers'", "typical", "above most customers'")
LIKELY = 0.6  # a trait is named in a reason from this probability up, and its absence likewise
TRAIT_CLAUSES = ("have", "probably have", "do not have", "probably do not have")
NO_CLAUSE = -1
UNIT = re.compile(r" (m2|kwh|kw|pct)$", re.IGNORECASE)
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
    label = column.label if column.categories else UNIT.sub("", column.label)  # a band has no unit
    return f"{PLAIN_LABELS.get(column.name, label)} is {(list(column.categories) or BANDS)[level]}"


class Explainer:
    """Words the reasons for some customers' scores. Traits are named only `with_traits`."""

    def __init__(
        self, model: Model, profiles: Sequence[Profile], scores: Scores, offer_names: Sequence[str], with_traits: bool
    ) -> None:
        self._model = model
        self._scores = scores
        self._offer_names = offer_names
        self._clauses = _clauses(model.columns, profiles, scores.codes, with_traits)
        self._describe_term = cache(partial(_describe_term, model))

    def explain(self, offers_by_row: Sequence[Sequence[int]], limit: int | None) -> list[dict[int, list[OfferReason]]]:
        """List up to `limit` reasons, the largest effect first, for these of each customer's offers.

        They are the additive model's largest terms in an offer's favour, and the customer's answers on other offers.
        An offer that they have answered has none.
        """
        wanted = np.zeros(self._scores.answers.shape, bool)
        for own, offer_indexes in zip(wanted, offers_by_row, strict=True):
            own[offer_indexes] = True
        wanted &= np.isnan(self._scores.answers)
        reasons: list[dict[int, list[OfferReason]]] = [defaultdict(list) for _ in wanted]
        for chunk in chunks(wanted.sum(axis=1) > 0):
            places, offers = np.nonzero(wanted[chunk])
            gains, causes = self._of_feedback(chunk, places, offers)
            sizes, terms = self._of_terms(chunk, places, offers)
            effects = np.column_stack([gains, sizes])
            order = np.argsort(-effects, kind="stable")[:, :limit]
            pairs, ranks = np.nonzero(effects[np.arange(len(order))[:, None], order] > 0)
            picks = order[pairs, ranks]
            columns = chunk[places[pairs]], offers[pairs], picks, np.column_stack([causes, terms])[pairs, picks]
            for row, offer, pick, source, effect in zip(
                *(column.tolist() for column in (*columns, effects[pairs, picks])), strict=True
            ):
                kind, text = self._term_words(row, source) if pick else self._feedback_words(row, source)
                reasons[row][offer].append(OfferReason(kind=kind, text=text, effect=effect))
        return reasons

    def _of_feedback(self, chunk: np.ndarray, places: np.ndarray, offers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Find how much a customer's answers have raised each offer, and the offer whose answer did most."""
        model = self._model
        known = self._scores.answers[chunk]
        if np.isnan(known).all():
            return np.zeros(len(offers)), np.zeros(len(offers), int)
        before = self._scores.from_profile[chunk]
        gains = (self._scores.corrected[chunk] - before)[places, offers]
        shifts, rated = gaussian_shifts(model.covariance, before, known)
        is_padding = np.isnan(known[places[:, None], rated[places]])
        causes = rated[places, np.where(is_padding, -np.inf, shifts[places, :, offers]).argmax(axis=1)]
        return np.where(gains > MIN_EFFECT * model.effects.base[offers], gains * model.scale.span, 0), causes

    def _of_terms(self, chunk: np.ndarray, places: np.ndarray, offers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Find the sizes of each offer's largest terms that can be put into words, and which terms they are."""
        model = self._model
        effects = model.effects.by_term(self._scores.codes[chunk])[places, :, offers]
        has_words = (self._clauses[chunk][:, model.effects.terms] != NO_CLAUSE).all(axis=2)
        effects[~has_words[places] | (effects <= MIN_EFFECT * model.effects.base[offers, None])] = 0
        best = np.argsort(-effects, kind="stable")[:, :MAX_REASONS]
        return effects[np.arange(len(best))[:, None], best] * model.scale.span, best

    def _feedback_words(self, row: int, cause: int) -> tuple[Literal["feedback"], str]:
        answer = self._scores.answers.item(row, cause)
        verb = "liking" if answer >= LIKED else "being cool on" if answer <= 1 - LIKED else "their rating of"
        return "feedback", f"Their other answers speak for it, such as {verb} {self._offer_names[cause]}."

    def _term_words(self, row: int, term: int) -> tuple[Source, str]:
        first, second = self._model.effects.terms[term].tolist()
        return self._describe_term((first, self._clauses.item(row, first)), (second, self._clauses.item(row, second)))


def _clauses(
    columns: Sequence[Column], profiles: Sequence[Profile], codes: np.ndarray, with_traits: bool
) -> np.ndarray:
    """Encode what can plainly be said of customers × columns: a level, one of TRAIT_CLAUSES, or NO_CLAUSE.

    A last column of zeros stands for ALONE.
    """
    clauses = np.zeros((len(codes), len(columns) + 1))
    for index, (column, own) in enumerate(zip(columns, codes.T, strict=True)):
        if column.source != TRAIT:
            clauses[:, index] = levels_of(column, own)
        elif with_traits:
            clauses[:, index] = [
                _trait_clause(profile.get(column.name), code) for profile, code in zip(profiles, own, strict=True)
            ]
        else:
            clauses[:, index] = NO_CLAUSE
    return np.where(np.isnan(clauses), NO_CLAUSE, clauses).astype(int)


def _trait_clause(value: Value | None, rank: float) -> int:
    """Choose among TRAIT_CLAUSES. The model sees a rank, and a high one in a rare trait can be a small probability."""
    if not is_number(value):
        return NO_CLAUSE
    if value >= LIKELY and rank >= 0.5:
        return TRAIT_CLAUSES.index("have" if value == 1 else "probably have")
    if value <= 1 - LIKELY and rank <= 0.5:
        return TRAIT_CLAUSES.index("do not have" if value == 0 else "probably do not have")
    return NO_CLAUSE


def _describe_term(model: Model, *inputs: tuple[int, int]) -> tuple[Source, str]:
    """Word a term from each of its inputs' column and clause."""
    said = [(model.columns[index], clause) for index, clause in inputs if index != ALONE]
    clauses = [
        f"who {TRAIT_CLAUSES[clause]} the trait “{column.label}”"
        if column.source == TRAIT
        else f"whose {describe_level(column, clause)}"
        for column, clause in said
    ]
    sources = [column.source for column, _ in said]
    return TRAIT if TRAIT in sources else sources[0], f"It does better with customers {' and '.join(clauses)}."
