"""Turns dated ratings, showings, acceptances and refusals into values from 0 to 1."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from math import ulp
from typing import NamedTuple, Self

import numpy as np

from meterlens_shared.ml.lift import MIN_OUTCOMES
from meterlens_shared.schemas.recommender.offers import OfferStatus, ScoreKind

NEW, SHOWN, RATED, DECLINED, ACCEPTED = range(5)
STATUSES: tuple[OfferStatus, ...] = ("new", "shown", "rated", "declined", "accepted")
# What is left of a score each time that the offer is shown and gets no answer. A choice, not a measurement.
FATIGUE = 0.9
# From this value up, a rating counts as a yes for lift and AUC: 4 on a scale of 1 to 5.
LIKED = 0.75
MIN_NOES_PER_YES = 0.25


class Rating(NamedTuple):
    customer_id: str
    offer_id: str
    rating: float
    time: datetime | None


class Event(NamedTuple):
    customer_id: str
    offer_id: str
    kind: str  # shown, accepted or declined
    time: datetime


@dataclass(frozen=True)
class Scale:
    """The range of the ratings. Unless they are `graded`, what is learnt is whether a customer takes an offer."""

    low: float
    high: float
    graded: bool

    @classmethod
    def of(cls, ratings: int, low: float, high: float, acceptances: int) -> Self:
        """Choose the scale from counts of the feedback. Ratings that are all the same are a list of acceptances."""
        return cls(low, high, graded=low < high and ratings >= acceptances)

    @property
    def taken_from(self) -> float:
        """The lowest rating that counts as an acceptance without grades: a positive one, in the upper half."""
        return max(self.low / 2 + self.high / 2, ulp(0))

    def to_unit(self, ratings: np.ndarray) -> np.ndarray:
        """Convert ratings to values from 0 to 1."""
        if self.graded:
            return (ratings.clip(self.low, self.high) - self.low) / (self.high - self.low)
        return np.where(np.isnan(ratings), np.nan, ratings >= self.taken_from)

    @property
    def span(self) -> float:
        return self.high - self.low if self.graded else 1.0

    @property
    def score_kind(self) -> ScoreKind:
        return "rating" if self.graded else "probability"

    def to_score(self, values: np.ndarray) -> np.ndarray:
        """Convert values from 0 to 1 to expected ratings, or leave them as probabilities."""
        return values * self.span + (self.low if self.graded else 0)


@dataclass(frozen=True)
class FeedbackMatrix:
    """Feedback as customers × offers."""

    status: np.ndarray
    values: np.ndarray  # of the latest answer: a rating, 1 for accepted, 0 for declined, NaN for none
    showings: np.ndarray

    def __getitem__(self, customers: int | list[int]) -> "FeedbackMatrix":
        return FeedbackMatrix(self.status[customers], self.values[customers], self.showings[customers])

    def first_offers(self, count: int) -> "FeedbackMatrix":
        return FeedbackMatrix(self.status[:, :count], self.values[:, :count], self.showings[:, :count])


def feedback_matrix(
    customer_ids: Sequence[str],
    offer_ids: Sequence[str],
    scale: Scale,
    ratings: Iterable[Rating],
    events: Iterable[Event],
) -> FeedbackMatrix:
    """Lay these customers' feedback out by offer. The latest answer stands, and an undated rating is the oldest."""
    row = {customer_id: index for index, customer_id in enumerate(customer_ids)}
    column = {offer_id: index for index, offer_id in enumerate(offer_ids)}
    shape = len(customer_ids), len(offer_ids)
    showings = np.zeros(shape, np.int32)
    decisions: dict[tuple[int, int], tuple[datetime, int]] = {}
    for customer_id, offer_id, kind, time in events:
        if offer_id in column:
            cell = row[customer_id], column[offer_id]
            if kind == "shown":
                showings[cell] += 1
            else:
                decision = time, ACCEPTED if kind == "accepted" else DECLINED
                decisions[cell] = max(decision, decisions.get(cell, decision))
    given = np.full(shape, np.nan)
    for customer_id, offer_id, rating, rated_at in ratings:
        if offer_id in column:
            cell = row[customer_id], column[offer_id]
            if cell not in decisions or (rated_at is not None and rated_at >= decisions[cell][0]):
                given[cell] = rating

    status = np.full(shape, NEW, np.int8)
    status[showings > 0] = SHOWN
    status[~np.isnan(given)] = RATED
    values = scale.to_unit(given)
    for cell, (_, decided) in decisions.items():
        status[cell] = decided
        if np.isnan(given[cell]):
            values[cell] = decided == ACCEPTED
    return FeedbackMatrix(status, values, showings)


def says_who_was_asked(asked: np.ndarray, took: np.ndarray) -> np.ndarray:
    """Tell, from offers' counts of customers, whether feedback records their noes and not just a stray few."""
    return asked - took >= np.maximum(MIN_OUTCOMES, MIN_NOES_PER_YES * took)


def with_own_feedback(estimates: np.ndarray, feedback: FeedbackMatrix) -> np.ndarray:
    """Replace an offer's estimate by the customer's answer, or lower it for each showing that got none."""
    return np.where(np.isnan(feedback.values), estimates * FATIGUE**feedback.showings, feedback.values)
