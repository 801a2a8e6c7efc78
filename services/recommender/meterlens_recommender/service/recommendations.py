"""Offers for customers, with reasons."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from meterlens_recommender.ml.explanation import attribute_reasons, feedback_reasons
from meterlens_recommender.ml.features.feedback import NEW, SHOWN, STATUSES, FeedbackMatrix, Scale, with_own_feedback
from meterlens_recommender.ml.model import Version
from meterlens_recommender.models import MODELS
from meterlens_recommender.repository.offers import all_offers
from meterlens_recommender.service.eligibility import open_offers
from meterlens_recommender.service.feedback import read_feedback_matrix
from meterlens_recommender.service.popularity import POPULARITY, UnmodelledOffers, recent_popularity
from meterlens_recommender.service.scoring import CustomerScores, score_customers
from meterlens_shared.clock import to_time
from meterlens_shared.errors import NoModel, NotEnoughData
from meterlens_shared.platform import Platform
from meterlens_shared.registry.live import Live
from meterlens_shared.schemas.common import ModelRef, is_stale
from meterlens_shared.schemas.data.records import Customer
from meterlens_shared.schemas.recommender.offers import Offer, OfferReason, OffersSummary, Recommendation
from meterlens_shared.store.records.customers import get_customer

SUMMARY_OFFERS = 5

NO_OFFERS = "There are no offers. Import some, or load the examples with POST /v1/recommender/starter-catalogue."
NONE_LEFT = "No offer is left for this customer: each is paused, answered already, or not open to them."
OPTED_OUT = "This customer has opted out of profiling, so these are the popular offers."
UNTRAINED = "There is no model yet, so these are the popular offers. Train one with POST /v1/recommender/train."
UNLIKE = "Few or none of those who were asked about it are like this customer, so the score is a guess."
UNKNOWN = "Nothing that the model uses is known of this customer, so these are the popular offers."


@dataclass(frozen=True)
class OfferQuery:
    limit: int
    with_traits: bool  # whether traits may move scores and be named in reasons
    category: str | None = None
    include_answered: bool = False


@dataclass(frozen=True)
class _Baseline:
    """Every offer's mean, from 0 to 1. The model's offers come first, and may include deleted ones."""

    model: ModelRef
    scale: Scale
    offer_ids: list[str]
    means: np.ndarray
    unanswered_ids: set[str]
    among_asked_ids: set[str]
    version: Version | None

    def reason(self, index: int) -> OfferReason:
        if self.offer_ids[index] in self.unanswered_ids:
            text = "Nobody has answered it yet."
        elif self.scale.graded:
            text = f"Customers rate it {self.scale.to_score(self.means[index]):.3g} on average."
        elif self.offer_ids[index] in self.among_asked_ids:
            text = f"{self.means[index]:.1%} of the customers who were asked have taken it."
        else:
            text = f"{self.means[index]:.1%} of customers have taken it."
        return OfferReason(kind="popularity", text=text, effect=None)


class _Catalogue(NamedTuple):
    offers: Mapping[str, Offer]
    open_ids: set[str]  # to one customer


def recommend(platform: Platform, customer_id: str, query: OfferQuery) -> OffersSummary:
    with platform.records.read() as connection:
        customer = get_customer(connection, customer_id)
    try:
        live = MODELS.live(platform)
    except NoModel:
        live = None
    return recommend_many(platform, live, [customer], query)[0]


def get_summary(platform: Platform, customer_id: str, *, with_traits: bool) -> OffersSummary:
    summary = recommend(platform, customer_id, OfferQuery(SUMMARY_OFFERS, with_traits))
    if summary.note == NO_OFFERS:
        raise NotEnoughData(NO_OFFERS)
    return summary


def recommend_many(
    platform: Platform, live: Live[Version] | None, customers: Sequence[Customer], query: OfferQuery
) -> list[OffersSummary]:
    """Rank the offers for each customer: by popularity without a model, and for those who opted out."""
    with platform.records.read() as connection:
        offers = all_offers(connection)
    baseline = _baseline(platform, live, list(offers))
    ids = [customer.id for customer in customers]
    feedback = read_feedback_matrix(platform, ids, baseline.offer_ids, baseline.scale)
    scores = {}
    if live:
        rows = [row for row, customer in enumerate(customers) if not customer.opted_out]
        profiled = [customers[row] for row in rows]
        scores = score_customers(platform, live.model.served, profiled, feedback[rows], query.with_traits)
    allowed = open_offers(platform, ids, offers.values())
    return [
        _summarise(
            customer, feedback[row], scores.get(customer.id), _Catalogue(offers, allowed[customer.id]), baseline, query
        )
        for row, customer in enumerate(customers)
    ]


def _baseline(platform: Platform, live: Live[Version] | None, offer_ids: list[str]) -> _Baseline:
    if live is None:
        popularity = recent_popularity(platform)
        unanswered = set(offer_ids) - popularity.means.keys()
        means = popularity.means_of(offer_ids)
        return _Baseline(POPULARITY, popularity.scale, offer_ids, means, unanswered, set(popularity.among_asked), None)
    model = live.model.served
    new_ids = [offer_id for offer_id in offer_ids if offer_id not in model.offers]
    if not new_ids:
        return _Baseline(
            live.ref, model.scale, model.offers, model.effects.base, set(), set(live.model.asked), live.model
        )
    popularity = recent_popularity(platform, UnmodelledOffers(new_ids, model.scale, float(model.effects.base.mean())))
    means = np.append(model.effects.base, popularity.means_of(new_ids))
    unanswered = set(new_ids) - popularity.means.keys()
    among_asked = {*live.model.asked, *popularity.among_asked}
    return _Baseline(live.ref, model.scale, model.offers + new_ids, means, unanswered, among_asked, live.model)


def _summarise(
    customer: Customer,
    feedback: FeedbackMatrix,
    scores: CustomerScores | None,
    catalogue: _Catalogue,
    baseline: _Baseline,
    query: OfferQuery,
) -> OffersSummary:
    items = _recommendations(customer, feedback, scores, catalogue, baseline, query)
    attributes_used = int((~np.isnan(scores.codes)).sum()) if scores else 0
    answers_used = int((~np.isnan(scores.answers)).sum()) if scores else 0
    is_personal = attributes_used + answers_used > 0
    until_s = scores.profile.readings_until_s if scores else None
    data_until = to_time(until_s) if until_s else None
    notes = {
        NO_OFFERS: not catalogue.offers,
        NONE_LEFT: not items,
        OPTED_OUT: customer.opted_out,
        UNTRAINED: baseline.model == POPULARITY,
        UNKNOWN: not is_personal,
    }
    return OffersSummary(
        customer_id=customer.id,
        items=items,
        model=baseline.model,
        basis="personal" if is_personal else "popularity",
        note=next((note for note, applies in notes.items() if applies), None),
        score_kind=baseline.scale.score_kind,
        segment=scores.model.segment(scores.codes) if scores else None,
        attributes_used=attributes_used,
        answers_used=answers_used,
        meter_reads_zero=scores.profile.meter_reads_zero if scores else False,
        data_until=data_until,
        stale=is_stale(data_until),
    )


def _recommendations(
    customer: Customer,
    feedback: FeedbackMatrix,
    scores: CustomerScores | None,
    catalogue: _Catalogue,
    baseline: _Baseline,
    query: OfferQuery,
) -> list[Recommendation]:
    values = baseline.means if customer.opted_out else with_own_feedback(baseline.means, feedback)
    if scores:
        values[: len(scores.final)] = scores.final
    offers, open_ids = catalogue
    statuses = feedback.status.tolist()
    chosen = [
        index
        for index in np.argsort(-values, kind="stable").tolist()
        if baseline.offer_ids[index] in open_ids
        and query.category in (None, offers[baseline.offer_ids[index]].category)
        and (query.include_answered or statuses[index] in (NEW, SHOWN))
    ][: query.limit]
    personal_reasons = _personal_reasons(scores, chosen, offers, query.with_traits) if scores else {}
    on_scale = baseline.scale.to_score(values).tolist()
    items = []
    for index in chosen:
        offer = offers[baseline.offer_ids[index]]
        is_unlike = bool(
            scores and baseline.version and baseline.version.is_unlike_asked(offer.id, scores.profile.inputs)
        )
        caveats = [OfferReason(kind="feedback", text=UNLIKE, effect=None)] if is_unlike else []
        items.append(
            Recommendation(
                offer_id=offer.id,
                name=offer.name,
                category=offer.category,
                score=on_scale[index],
                status=STATUSES[statuses[index]],
                unlike_those_asked=is_unlike,
                reasons=[
                    *caveats,
                    *personal_reasons.get(index, []),
                    baseline.reason(index),
                    *_status_reasons(statuses[index]),
                ],
            )
        )
    return items


def _personal_reasons(
    scores: CustomerScores, chosen: Sequence[int], offers: Mapping[str, Offer], with_traits: bool
) -> dict[int, list[OfferReason]]:
    """Explain those of the chosen offers that the model estimated, the largest effect first."""
    model = scores.model
    estimated = [index for index in chosen if index < len(model.offers) and np.isnan(scores.answers[index])]
    names = [offers[offer_id].name if offer_id in offers else offer_id for offer_id in model.offers]
    of_feedback = feedback_reasons(model, scores.from_profile, scores.corrected, scores.answers, estimated, names)
    of_attributes = attribute_reasons(model, scores.profile.inputs, scores.codes, estimated, with_traits)
    return {
        index: sorted(first + second, key=lambda reason: -(reason.effect or 0))
        for index, first, second in zip(estimated, of_feedback, of_attributes, strict=True)
    }


def _status_reasons(status: int) -> list[OfferReason]:
    if status == NEW:
        return []
    text = "They have seen it and not answered." if status == SHOWN else f"They have {STATUSES[status]} it."
    return [OfferReason(kind="feedback", text=text, effect=None)]
