"""Offers for customers, with reasons."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np

from meterlens_recommender.ml.explanation import Explainer
from meterlens_recommender.ml.features.feedback import (
    NEW,
    SHOWN,
    STATUSES,
    FeedbackMatrix,
    Scale,
    feedback_matrix,
    with_own_feedback,
)
from meterlens_recommender.ml.model import Model, Scores, Version
from meterlens_recommender.models import MODELS
from meterlens_recommender.service.facts import CustomerFacts, read_customer_facts
from meterlens_recommender.service.popularity import POPULARITY, UnmodelledOffers, recent_popularity
from meterlens_recommender.service.profiles import CustomerProfile, read_profiles
from meterlens_shared.clock import to_time
from meterlens_shared.errors import NoModel, NotEnoughData
from meterlens_shared.platform import Platform
from meterlens_shared.registry.live import Live
from meterlens_shared.schemas.common import ModelRef, is_stale
from meterlens_shared.schemas.recommender.offers import Offer, OfferReason, OffersSummary, Recommendation
from meterlens_shared.store.records.customers import get_customer

SUMMARY_OFFERS = 5

NO_OFFERS = "There are no offers. Import some, or load the examples with POST /v1/recommender/starter-catalogue."
NONE_LEFT = "No offer is left for this customer: each is paused, answered already, or not open to them."
OPTED_OUT = "This customer has opted out of profiling, so these are the popular offers."
UNTRAINED = "There is no model yet, so these are the popular offers. Train one with POST /v1/recommender/train."
UNLIKE = OfferReason(
    kind="feedback",
    text="Few or none of those who were asked about it are like this customer, so the score is a guess.",
    effect=None,
)
UNKNOWN = "Nothing that the model uses is known of this customer, so these are the popular offers."


@dataclass(frozen=True)
class OfferQuery:
    limit: int
    with_traits: bool  # whether traits may move scores and be named in reasons
    category: str | None = None
    include_answered: bool = False
    max_reasons: int | None = None  # for each offer


@dataclass(frozen=True)
class _Baseline:
    """Every offer's mean, from 0 to 1. The model's offers come first, and may include deleted ones."""

    model: ModelRef
    scale: Scale
    offer_ids: list[str]
    means: np.ndarray
    unanswered_ids: set[str]
    among_asked_ids: set[str]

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


class _Personal(NamedTuple):
    """What the model made of one customer."""

    profile: CustomerProfile | None = None
    segment: int | None = None
    attributes_used: int = 0
    answers_used: int = 0
    reasons: Mapping[int, list[OfferReason]] = {}  # by the offer's index
    unlike_ids: Collection[str] = ()  # of the offers that nobody like them was asked about


def recommend(platform: Platform, customer_id: str, query: OfferQuery) -> OffersSummary:
    with platform.records.read() as connection:
        customer = get_customer(connection, customer_id)
    try:
        live = MODELS.live(platform)
    except NoModel:
        live = None
    return recommend_many(platform, live, read_customer_facts(platform, [customer]), query)[0]


def get_summary(platform: Platform, customer_id: str, *, with_traits: bool) -> OffersSummary:
    summary = recommend(platform, customer_id, OfferQuery(SUMMARY_OFFERS, with_traits))
    if summary.note == NO_OFFERS:
        raise NotEnoughData(NO_OFFERS)
    return summary


def recommend_many(
    platform: Platform, live: Live[Version] | None, facts: Sequence[CustomerFacts], query: OfferQuery
) -> list[OffersSummary]:
    """Rank the offers for customers who were read together: by popularity without a model, and after an opt-out."""
    offers = facts[0].catalogue.offers
    baseline = _baseline(platform, live, list(offers))
    feedback = feedback_matrix(
        [own.customer.id for own in facts],
        baseline.offer_ids,
        baseline.scale,
        (rating for own in facts for rating in own.ratings),
        (event for own in facts for event in own.events),
    )
    is_profiled = np.array([not own.customer.opted_out for own in facts])
    values = np.where(is_profiled[:, None], with_own_feedback(baseline.means, feedback), baseline.means)
    if live is None:
        personal = [_Personal()] * len(facts)
        ranked = _rank(values, facts, feedback, baseline, query)
    else:
        profiles, scores = _score(platform, live.model.served, facts, feedback, query)
        values[is_profiled, : scores.final.shape[1]] = scores.final[is_profiled]
        ranked = _rank(values, facts, feedback, baseline, query)
        personal = _personalise(live.model, profiles, scores, ranked, offers, query)

    popularity_reason = cache(baseline.reason)
    summaries = []
    for own, found, chosen, on_scale, statuses in zip(
        facts, personal, ranked, baseline.scale.to_score(values).tolist(), feedback.status.tolist(), strict=True
    ):
        items = []
        for index in chosen:
            offer = offers[baseline.offer_ids[index]]
            is_unlike = offer.id in found.unlike_ids
            reasons = [*found.reasons.get(index, ()), popularity_reason(index), *_status_reasons(statuses[index])]
            items.append(
                Recommendation(
                    offer_id=offer.id,
                    name=offer.name,
                    category=offer.category,
                    score=on_scale[index],
                    status=STATUSES[statuses[index]],
                    unlike_those_asked=is_unlike,
                    reasons=([UNLIKE, *reasons] if is_unlike else reasons)[: query.max_reasons],
                )
            )
        summaries.append(_summarise(own, items, found, baseline))
    return summaries


def _baseline(platform: Platform, live: Live[Version] | None, offer_ids: list[str]) -> _Baseline:
    if live is None:
        popularity = recent_popularity(platform)
        unanswered = set(offer_ids) - popularity.means.keys()
        means = popularity.means_of(offer_ids)
        return _Baseline(POPULARITY, popularity.scale, offer_ids, means, unanswered, set(popularity.among_asked))
    model = live.model.served
    new_ids = [offer_id for offer_id in offer_ids if offer_id not in model.offers]
    if not new_ids:
        return _Baseline(live.ref, model.scale, model.offers, model.effects.base, set(), set(live.model.asked))
    popularity = recent_popularity(platform, UnmodelledOffers(new_ids, model.scale, float(model.effects.base.mean())))
    means = np.append(model.effects.base, popularity.means_of(new_ids))
    unanswered = set(new_ids) - popularity.means.keys()
    among_asked = {*live.model.asked, *popularity.among_asked}
    return _Baseline(live.ref, model.scale, model.offers + new_ids, means, unanswered, among_asked)


def _score(
    platform: Platform, model: Model, facts: Sequence[CustomerFacts], feedback: FeedbackMatrix, query: OfferQuery
) -> tuple[list[CustomerProfile | None], Scores]:
    """Score every customer. One who has opted out has no profile, and is scored as if nothing were known of them."""
    profiled = [own for own in facts if not own.customer.opted_out]
    subjects = {own.customer.id: own.subject for own in profiled}
    sources = model.visible_sources(query.with_traits)
    found = dict(
        zip(subjects, read_profiles(platform, [own.customer for own in profiled], sources, subjects), strict=True)
    )
    profiles = [found.get(own.customer.id) for own in facts]
    answers = np.where([[profile is not None] for profile in profiles], feedback.values, np.nan)
    inputs = [profile.inputs if profile else {} for profile in profiles]
    return profiles, model.score(inputs, replace(feedback, values=answers))


def _rank(
    values: np.ndarray, facts: Sequence[CustomerFacts], feedback: FeedbackMatrix, baseline: _Baseline, query: OfferQuery
) -> list[list[int]]:
    """List the indexes of the offers to give each customer, best first."""
    offers = facts[0].catalogue.offers
    is_wanted = np.array(
        [id_ in offers and query.category in (None, offers[id_].category) for id_ in baseline.offer_ids], bool
    )
    is_open = np.array([[id_ in own.open_ids for id_ in baseline.offer_ids] for own in facts], bool)
    is_candidate = (
        is_wanted & is_open & (query.include_answered | (feedback.status == NEW) | (feedback.status == SHOWN))
    )
    orders = np.argsort(np.where(is_candidate, -values, np.inf), kind="stable")[:, : query.limit].tolist()
    return [order[:count] for order, count in zip(orders, is_candidate.sum(axis=1).tolist(), strict=True)]


def _personalise(
    version: Version,
    profiles: Sequence[CustomerProfile | None],
    scores: Scores,
    ranked: Sequence[Sequence[int]],
    offers: Mapping[str, Offer],
    query: OfferQuery,
) -> list[_Personal]:
    model = version.served
    inputs = [profile.inputs if profile else {} for profile in profiles]
    names = [offers[id_].name if id_ in offers else id_ for id_ in model.offers]
    modelled = [[index for index in chosen if index < len(names)] for chosen in ranked]
    reasons = Explainer(model, inputs, scores, names, query.with_traits).explain(modelled, query.max_reasons)
    segments = model.segments(scores.codes)
    attributes, answers = ((~np.isnan(known)).sum(axis=1).tolist() for known in (scores.codes, scores.answers))
    unlike = map(version.unlike_asked, inputs)
    return list(map(_Personal, profiles, segments, attributes, answers, reasons, unlike))


def _summarise(
    facts: CustomerFacts, items: list[Recommendation], personal: _Personal, baseline: _Baseline
) -> OffersSummary:
    is_personal = personal.attributes_used + personal.answers_used > 0
    until_s = personal.profile.readings_until_s if personal.profile else None
    data_until = to_time(until_s) if until_s else None
    notes = {
        NO_OFFERS: not facts.catalogue.offers,
        NONE_LEFT: not items,
        OPTED_OUT: facts.customer.opted_out,
        UNTRAINED: baseline.model is POPULARITY,
        UNKNOWN: not is_personal,
    }
    return OffersSummary(
        customer_id=facts.customer.id,
        items=items,
        model=baseline.model,
        basis="personal" if is_personal else "popularity",
        note=next((note for note, applies in notes.items() if applies), None),
        score_kind=baseline.scale.score_kind,
        segment=personal.segment,
        attributes_used=personal.attributes_used,
        answers_used=personal.answers_used,
        meter_reads_zero=personal.profile.meter_reads_zero if personal.profile else False,
        data_until=data_until,
        stale=is_stale(data_until),
    )


@cache
def _status_reasons(status: int) -> list[OfferReason]:
    if status == NEW:
        return []
    text = "They have seen it and not answered." if status == SHOWN else f"They have {STATUSES[status]} it."
    return [OfferReason(kind="feedback", text=text, effect=None)]
