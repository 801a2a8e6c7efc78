"""The customers who suit an offer."""

from collections.abc import Iterator, Sequence
from functools import partial
from statistics import fmean
from typing import NamedTuple

from meterlens_recommender.campaigns.repository import held_back_ids
from meterlens_recommender.ml.features.encoding import TRAIT, USAGE
from meterlens_recommender.ml.model import Version
from meterlens_recommender.models import MODELS
from meterlens_recommender.repository.customers import profiled_customers, profiled_ids
from meterlens_recommender.repository.feedback import ids_who_answered
from meterlens_recommender.repository.offers import all_offers, get_offer
from meterlens_recommender.repository.results import run_rows
from meterlens_recommender.service.eligibility import open_offers
from meterlens_recommender.service.feedback import read_feedback_matrix
from meterlens_recommender.service.popularity import POPULARITY, recent_popularity
from meterlens_recommender.service.profiles import read_profiles
from meterlens_recommender.service.traits import TRAITS_OUTDATED, are_traits_outdated
from meterlens_shared.audiences.facts import require_known, require_scopes, select_customers
from meterlens_shared.audiences.pages import Source, parse_conditions
from meterlens_shared.audiences.ranking import Candidates, rank_audience
from meterlens_shared.audiences.repository import profiled_among
from meterlens_shared.errors import Conflict, NoModel, NotEnoughData
from meterlens_shared.jobs.isolation import skip_failures
from meterlens_shared.platform import Platform
from meterlens_shared.registry.live import Live
from meterlens_shared.schemas.admin.keys import Caller
from meterlens_shared.schemas.audience import AudienceChoice, AudienceQuery, Condition
from meterlens_shared.schemas.recommender.offers import Offer
from meterlens_shared.store.database import batches

# More candidates than this cannot be scored within a request, so their scores come from the latest fleet run.
MAX_SCORED_NOW = 20_000
MAX_SCORED_NOW_FROM_READINGS = 5000
CUSTOMERS_PER_BATCH = 2000

AT_RANDOM = (
    "No model has learnt this offer or another of its category, so the order is random, which suits a first wave."
)
BY_SIMILAR_OFFERS = "The model has not learnt this offer, so the scores are those of the others in its category."
ASKED_UNKNOWN = (
    "The feedback does not say who was asked, so everyone who has not taken this offer counts as a no. If only some "
    "were asked, the lift mostly measures who they were. Post `shown` or `declined` for them, and train again."
)


class _Score(NamedTuple):
    value: float
    is_unlike_those_asked: bool
    meter_reads_zero: bool


def get_source(platform: Platform, offer_id: str, query: AudienceQuery, caller: Caller) -> Source:
    """Describe an offer's audience, to be paged or exported."""
    conditions = parse_conditions(query)
    require_scopes(conditions, caller)
    offer = _running_offer(platform, offer_id)
    with_traits = caller.may("traits:read")

    def keep_allowed(ids: list[str]) -> set[str]:
        with platform.records.read() as connection:
            return profiled_among(connection, ids) - held_back_ids(connection, offer_id)

    return Source(
        ("offer", offer_id, with_traits), partial(_candidates, platform, offer, conditions, with_traits), keep_allowed
    )


def audience_ids(platform: Platform, offer_id: str, choice: AudienceChoice, caller: Caller) -> list[str]:
    """List the top of an offer's audience."""
    require_scopes(choice.where, caller)
    candidates = _candidates(platform, _running_offer(platform, offer_id), choice.where, caller.may("traits:read"))
    return list(map(str, rank_audience(candidates, choice.size).ids))


def _running_offer(platform: Platform, offer_id: str) -> Offer:
    with platform.records.read() as connection:
        offer = get_offer(connection, offer_id)
    if offer.paused:
        raise Conflict(f"Offer {offer_id!r} is paused, so it has no audience. Set `paused` to false first.")
    return offer


def _candidates(platform: Platform, offer: Offer, conditions: Sequence[Condition], with_traits: bool) -> Candidates:
    """Score the customers who meet the conditions, may be given the offer, and have neither answered nor opted out."""
    require_known(platform, conditions)
    if any(condition.trait for condition in [*conditions, *offer.eligibility]) and are_traits_outdated(platform):
        raise Conflict(TRAITS_OUTDATED)
    ids = list(_candidate_ids(platform, offer, conditions))
    try:
        live = MODELS.live(platform)
    except NoModel:
        return _in_random_order(platform, offer, ids)
    if not (scored_offers := _offers_to_rank_by(platform, live.model, offer)):
        return _in_random_order(platform, offer, ids)
    scored = _score(platform, live, scored_offers, ids, with_traits)
    scores = {id_: score.value for id_, score in scored.items() if not score.meter_reads_zero}
    notes = []
    if zero_meters := len(scored) - len(scores):
        notes.append(
            f"{zero_meters} customers are left out, since their meters read zero: they are dead or the site is empty."
        )
    if scored_offers != [offer.id]:
        return Candidates(offer.id, live.ref, scores, [], "similar_offers", [BY_SIMILAR_OFFERS, *notes])
    if not live.model.is_among_asked(offer.id):
        notes.append(ASKED_UNKNOWN)
    unlike_ids = {id_ for id_, score in scored.items() if score.is_unlike_those_asked}
    return Candidates(offer.id, live.ref, scores, live.model.lift[offer.id], "model", notes, unlike_ids)


def _candidate_ids(platform: Platform, offer: Offer, conditions: Sequence[Condition]) -> Iterator[str]:
    with platform.records.read() as connection:
        unanswered = sorted(set(profiled_ids(connection)) - ids_who_answered(connection, offer.id))
    for ids in batches(select_customers(platform, unanswered, conditions), CUSTOMERS_PER_BATCH):
        yield from (id_ for id_, offer_ids in open_offers(platform, ids, [offer]).items() if offer_ids)


def _in_random_order(platform: Platform, offer: Offer, customer_ids: list[str]) -> Candidates:
    popularity = recent_popularity(platform)
    score = float(popularity.scale.to_score(popularity.means_of([offer.id]))[0])
    return Candidates(offer.id, POPULARITY, dict.fromkeys(customer_ids, score), [], "random", [AT_RANDOM])


def _offers_to_rank_by(platform: Platform, version: Version, offer: Offer) -> list[str]:
    """Choose the offer itself or, if the model has not learnt it, those of its category that it has."""
    if offer.id in version.served.offers:
        return [offer.id]
    with platform.records.read() as connection:
        offers = all_offers(connection)
    return [id_ for id_ in version.served.offers if id_ in offers and offers[id_].category == offer.category]


def _score(
    platform: Platform, live: Live[Version], offer_ids: list[str], customer_ids: list[str], with_traits: bool
) -> dict[str, _Score]:
    sources = live.model.served.sources
    if len(customer_ids) > (MAX_SCORED_NOW_FROM_READINGS if USAGE in sources else MAX_SCORED_NOW):
        return _scores_of_run(platform, live, offer_ids, customer_ids)
    if with_traits and TRAIT in sources and are_traits_outdated(platform):
        raise Conflict(TRAITS_OUTDATED)
    score = partial(_score_now, platform, live.model, offer_ids, with_traits)
    return {
        id_: one for ids in batches(customer_ids, CUSTOMERS_PER_BATCH) for id_, one in skip_failures(score, ids).items()
    }


def _score_now(
    platform: Platform, version: Version, offer_ids: list[str], with_traits: bool, customer_ids: list[str]
) -> dict[str, _Score]:
    model = version.served
    columns = [model.offers.index(offer_id) for offer_id in offer_ids]
    with platform.records.read() as connection:
        customers = profiled_customers(connection, customer_ids)
    feedback = read_feedback_matrix(platform, [customer.id for customer in customers], model.offers, model.scale)
    profiles = read_profiles(platform, customers, model.visible_sources(with_traits))
    final = model.score([profile.inputs for profile in profiles], feedback).final
    scores = model.scale.to_score(final[:, columns].mean(axis=1)).tolist()
    return {
        customer.id: _Score(score, offer_ids[0] in version.unlike_asked(profile.inputs), profile.meter_reads_zero)
        for customer, profile, score in zip(customers, profiles, scores, strict=True)
    }


def _scores_of_run(
    platform: Platform, live: Live[Version], offer_ids: list[str], customer_ids: list[str]
) -> dict[str, _Score]:
    scores = {}
    for ids in batches(customer_ids, CUSTOMERS_PER_BATCH):
        with platform.records.read() as connection:
            stored = run_rows(connection, live.record, offer_ids, ids)
        for id_, (rows, is_of_model) in stored.items():
            if not is_of_model:
                raise _needs_run("the latest was made with another model")
            flags = (rows[0].get(name, False) for name in ("unlike_those_asked", "meter_reads_zero"))
            scores[id_] = _Score(fmean(row["score"] for row in rows), *flags)
    if not scores:
        raise _needs_run("none has scored this offer")
    return scores


def _needs_run(why: str) -> NotEnoughData:
    return NotEnoughData(
        f"With this many customers, an audience is ranked by a fleet run of the recommender, and {why}. "
        "Start one with POST /v1/runs/recommender, and ask again when it has ended."
    )
