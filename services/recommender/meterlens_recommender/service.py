"""Offers for one customer, with reasons."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import Row

from meterlens_recommender.eligibility import is_eligible
from meterlens_recommender.explanation import attribute_reasons, feedback_reasons
from meterlens_recommender.feedback import NEW, SHOWN, STATUSES, Scale, with_own_feedback
from meterlens_recommender.model import Model
from meterlens_recommender.popularity import Unmodelled, recent_popularity
from meterlens_recommender.profiles import attributes_of, read_histories
from meterlens_recommender.scoring import MODELS, Scored, score
from meterlens_shared.clock import to_time
from meterlens_shared.errors import NoModel, NotEnoughData
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.common import ModelRef, is_stale
from meterlens_shared.schemas.recommender import OffersSummary
from meterlens_shared.store.customers import get_customer
from meterlens_shared.store.offers import all_offers

POPULARITY = ModelRef(method="popularity", version=0)
SUMMARY_OFFERS = 5

NO_OFFERS = "There are no offers. Import some, or load the examples with POST /v1/recommender/starter-catalogue."
NONE_LEFT = "No offer is left for this customer: each is paused, answered already, or not open to them."
OPTED_OUT = "This customer has opted out of profiling, so these are the popular offers."
UNTRAINED = "There is no model yet, so these are the popular offers. Train one with POST /v1/recommender/train."
UNKNOWN = "Nothing that the model uses is known of this customer, so these are the popular offers."


Reason = dict[str, Any]


@dataclass(frozen=True)
class Baseline:
    """Every offer's mean, from 0 to 1. The model's offers come first, and may include deleted ones."""

    scale: Scale
    offer_ids: list[str]
    means: np.ndarray
    untried: set[str]

    def reason(self, index: int) -> Reason:
        if self.offer_ids[index] in self.untried:
            text = "Nobody has answered it yet."
        elif self.scale.graded:
            text = f"Customers rate it {self.scale.to_score(self.means[index]):.3g} on average."
        else:
            text = f"{self.means[index]:.1%} of customers have taken it."
        return {"kind": "popularity", "text": text, "effect": None}


def _baseline(platform: Platform, model: Model | None, catalogue: Sequence[str]) -> Baseline:
    modelled = set(model.offers if model else ())
    others = [offer_id for offer_id in catalogue if offer_id not in modelled]
    if model and not others:
        return Baseline(model.scale, model.offers, model.effects.base, set())
    only = Unmodelled(others, model.scale, float(model.effects.base.mean())) if model else None
    counted = recent_popularity(platform, only)
    means = np.array([counted.means.get(offer_id, counted.overall) for offer_id in others])
    untried = set(others) - counted.means.keys()
    if model is None:
        return Baseline(counted.scale, others, means, untried)
    return Baseline(model.scale, model.offers + others, np.append(model.effects.base, means), untried)


def _personal_reasons(
    scored: Scored, chosen: Sequence[int], offers: dict[str, Row[Any]], with_traits: bool
) -> dict[int, list[Reason]]:
    model, known = scored.model, scored.known[0]
    estimated = [index for index in chosen if index < len(known) and np.isnan(known[index])]
    names = [offers[offer_id].name if offer_id in offers else offer_id for offer_id in model.offers]
    of_feedback = feedback_reasons(model, scored.from_attributes[0], scored.corrected[0], known, estimated, names)
    of_attributes = attribute_reasons(model, scored.codes[0], estimated, with_traits)
    return {
        index: sorted(first + second, key=lambda reason: -reason["effect"])
        for index, first, second in zip(estimated, of_feedback, of_attributes, strict=True)
    }


def _item(offer: Row[Any], offer_score: float, status: int, reasons: list[Reason]) -> dict[str, Any]:
    if status != NEW:
        text = "They have seen it and not answered." if status == SHOWN else f"They have {STATUSES[status]} it."
        reasons.append({"kind": "feedback", "text": text, "effect": None})
    facts = {"offer_id": offer.id, "name": offer.name, "category": offer.category}
    return facts | {"score": offer_score, "status": STATUSES[status], "reasons": reasons}


def _grounds(scored: Scored | None) -> dict[str, Any]:
    """The reply's fields that say what it rests on."""
    attributes, answers = (int((~np.isnan(part)).sum()) for part in (scored.codes, scored.known)) if scored else (0, 0)
    data_until = to_time(until_s) if scored and (until_s := scored.readings_until_s[0]) else None
    return {
        "basis": "personal" if attributes or answers else "popularity",
        "segment": scored.model.segment(scored.codes) if scored else None,
        "attributes_used": attributes,
        "answers_used": answers,
        "data_until": data_until,
        "stale": is_stale(data_until),
    }


def recommend(
    platform: Platform,
    customer_id: str,
    limit: int,
    *,
    with_traits: bool,
    category: str | None = None,
    include_answered: bool = False,
) -> OffersSummary:
    with platform.records.read() as connection:
        customer = get_customer(connection, customer_id)
        offers = {offer.id: offer for offer in all_offers(connection)}
    model, ref = None, POPULARITY
    with suppress(NoModel):
        live = MODELS.live(platform)
        model, ref = live.model.served, live.ref
    baseline = _baseline(platform, model, list(offers))
    offer_ids, scale = baseline.offer_ids, baseline.scale
    history = read_histories(platform, [customer_id], offer_ids, scale)

    values, scored = baseline.means if customer.opted_out else with_own_feedback(baseline.means, history)[0], None
    if model and not customer.opted_out:
        scored = score(platform, model, [customer], history.first_offers(len(model.offers)))
        values[: len(model.offers)] = scored.values[0]

    attributes, statuses, scores = attributes_of(customer), history.status[0].tolist(), scale.to_score(values).tolist()
    chosen = [
        index
        for index in np.argsort(-values, kind="stable").tolist()
        if (offer := offers.get(offer_ids[index]))
        and not offer.paused
        and category in (None, offer.category)
        and (include_answered or statuses[index] <= SHOWN)
        and is_eligible(offer.eligibility, attributes)
    ][:limit]
    personal = _personal_reasons(scored, chosen, offers, with_traits) if scored else {}
    reasons = {index: [*personal.get(index, []), baseline.reason(index)] for index in chosen}

    grounds = _grounds(scored)
    notes = {
        NO_OFFERS: not offers,
        NONE_LEFT: not chosen,
        OPTED_OUT: customer.opted_out,
        UNTRAINED: model is None,
        UNKNOWN: grounds["basis"] == "popularity",
    }
    answer = {
        "customer_id": customer_id,
        "items": [_item(offers[offer_ids[index]], scores[index], statuses[index], reasons[index]) for index in chosen],
        "model": ref,
        "note": next((note for note, applies in notes.items() if applies), None),
        "score_kind": scale.score_kind,
    }
    return OffersSummary.model_validate(answer | grounds)


def summarise(platform: Platform, customer_id: str, *, with_traits: bool) -> OffersSummary:
    answer = recommend(platform, customer_id, SUMMARY_OFFERS, with_traits=with_traits)
    if answer.note == NO_OFFERS:
        raise NotEnoughData(NO_OFFERS)
    return answer
