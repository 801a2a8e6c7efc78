"""Offers for one customer, with reasons, and the segments."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from sqlalchemy import Row

from meterlens_recommender.eligibility import is_eligible
from meterlens_recommender.encoding import TRAIT
from meterlens_recommender.explanation import attribute_reasons, feedback_reasons
from meterlens_recommender.feedback import SHOWN, STATUSES, Histories, Scale, with_own_feedback
from meterlens_recommender.model import Model
from meterlens_recommender.popularity import recent_popularity
from meterlens_recommender.profiles import attributes_of, read_histories
from meterlens_recommender.scoring import MODELS, Scored, score
from meterlens_shared.clock import to_time
from meterlens_shared.errors import NoModel, NotEnoughData, NotFound
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.common import ModelRef, is_stale
from meterlens_shared.schemas.recommender import OffersSummary, Segment
from meterlens_shared.store.customers import get_customer
from meterlens_shared.store.offers import all_offers

POPULARITY = ModelRef(method="popularity", version=0)
SUMMARY_OFFERS = 5
DESCRIBING_FEATURES, LISTED_FEATURES = 3, 6

NO_OFFERS = "There are no offers. Import some, or load the examples with POST /v1/recommender/starter-catalogue."
NONE_LEFT = "No offer is left for this customer: each is paused, answered already, or not open to them."
OPTED_OUT = "This customer has opted out of profiling, so these are the popular offers."
UNTRAINED = "There is no model yet, so these are the popular offers. Train one with POST /v1/recommender/train."
UNKNOWN = "Nothing that the model uses is known of this customer, so these are the popular offers."


def _standing(mean: float, scale: Scale) -> str:
    if scale.graded:
        return f"Customers rate it {scale.to_score(np.array(mean)):.3g} on average."
    return f"{mean:.0%} of customers have taken it."


def _popular(
    platform: Platform, model: Model | None, catalogue: Sequence[str]
) -> tuple[Scale, list[str], np.ndarray, set[str]]:
    """The scale, the offers (the model's first), their means, and those that nobody has answered."""
    modelled = set(model.offers if model else ())
    others = [offer_id for offer_id in catalogue if offer_id not in modelled]
    if model and not others:
        return model.scale, model.offers, model.effects.base, set()
    counted = recent_popularity(platform)
    means = np.array([counted.means.get(offer_id, counted.overall) for offer_id in others])
    untried = set(others) - counted.means.keys()
    if model is None:
        return counted.scale, others, means, untried
    return model.scale, model.offers + others, np.append(model.effects.base, means), untried


def _personal_reasons(
    model: Model,
    scored: Scored,
    history: Histories,
    chosen: Sequence[int],
    offers: dict[str, Row[Any]],
    with_traits: bool,
) -> dict[int, list[dict[str, Any]]]:
    estimated = [index for index in chosen if index < len(model.offers) and np.isnan(history.values[0, index])]
    names = [offers[offer_id].name if offer_id in offers else offer_id for offer_id in model.offers]
    known = history.values[0, : len(model.offers)]
    of_feedback = feedback_reasons(model, scored.from_attributes[0], scored.corrected[0], known, estimated, names)
    of_attributes = attribute_reasons(model, scored.codes[0], estimated, with_traits)
    return {
        index: sorted(first + second, key=lambda reason: -reason["effect"])
        for index, first, second in zip(estimated, of_feedback, of_attributes, strict=True)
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
    scale, offer_ids, means, untried = _popular(platform, model, list(offers))
    history = read_histories(platform, [customer_id], offer_ids, scale)

    values, scored = means, None
    if not customer.opted_out:
        values = with_own_feedback(means, history)[0]
        if model:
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
    personal = _personal_reasons(model, scored, history, chosen, offers, with_traits) if model and scored else {}

    def item(index: int) -> dict[str, Any]:
        offer, status = offers[offer_ids[index]], STATUSES[statuses[index]]
        standing = "Nobody has answered it yet." if offer.id in untried else _standing(means[index], scale)
        reasons = [*personal.get(index, []), {"kind": "popularity", "text": standing, "effect": None}]
        if status != "new" and not customer.opted_out:
            own = "They have seen it and not answered." if status == "shown" else f"They have {status} it."
            reasons.append({"kind": "feedback", "text": own, "effect": None})
        facts = {"offer_id": offer.id, "name": offer.name, "category": offer.category}
        return facts | {"score": scores[index], "status": status, "reasons": reasons}

    attributes_used = int((~np.isnan(scored.codes)).sum()) if scored else 0
    answers_used = int((~np.isnan(history.values[0, : len(model.offers)])).sum()) if model and scored else 0
    is_personal = bool(attributes_used or answers_used)
    notes = [
        (not offers, NO_OFFERS),
        (not chosen, NONE_LEFT),
        (customer.opted_out, OPTED_OUT),
        (not model, UNTRAINED),
        (not is_personal, UNKNOWN),
    ]
    data_until = to_time(until_s) if scored and (until_s := scored.readings_until_s[0]) else None
    return OffersSummary.model_validate(
        {
            "customer_id": customer_id,
            "items": list(map(item, chosen)),
            "model": ref,
            "basis": "personal" if is_personal else "popularity",
            "note": next((note for applies, note in notes if applies), None),
            "score_kind": "rating" if scale.graded else "probability",
            "segment": model.segment(scored.codes) if model and scored else None,
            "attributes_used": attributes_used,
            "answers_used": answers_used,
            "data_until": data_until,
            "stale": is_stale(data_until),
        }
    )


def summarise(platform: Platform, customer_id: str, *, with_traits: bool) -> OffersSummary:
    answer = recommend(platform, customer_id, SUMMARY_OFFERS, with_traits=with_traits)
    if answer.note == NO_OFFERS:
        raise NotEnoughData(NO_OFFERS)
    return answer


def _segment(stored: dict[str, Any], ref: ModelRef, names: dict[str, str], with_traits: bool) -> Segment:
    features = [feature for feature in stored["features"] if with_traits or feature["kind"] != TRAIT]
    favourites = [
        each | {"name": names[each["offer_id"]]} for each in stored["favourites"] if each["offer_id"] in names
    ]
    marks = ", and whose ".join(feature["text"] for feature in features[:DESCRIBING_FEATURES])
    description = f"More often than others, customers whose {marks}." if marks else "No attribute sets them apart."
    if favourites:
        description += f" They favour {'; '.join(each['name'] for each in favourites)}."
    shown = {"model": ref, "description": description, "features": features[:LISTED_FEATURES], "favourites": favourites}
    return Segment.model_validate(stored | shown)


def list_segments(platform: Platform, *, with_traits: bool) -> list[Segment]:
    live = MODELS.live(platform)
    with platform.records.read() as connection:
        names = {offer.id: offer.name for offer in all_offers(connection)}
    return [_segment(stored, live.ref, names, with_traits) for stored in live.model.segments]


def get_segment(platform: Platform, segment_id: int, *, with_traits: bool) -> Segment:
    segments = list_segments(platform, with_traits=with_traits)
    if not 1 <= segment_id <= len(segments):
        raise NotFound(f"There is no segment {segment_id}. The live model has 1 to {len(segments)}.")
    return segments[segment_id - 1]
