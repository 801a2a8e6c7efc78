"""The recommender's part in fleet runs."""

from collections import defaultdict
from typing import NamedTuple

from meterlens_recommender.ml.model import Version
from meterlens_recommender.models import MODELS
from meterlens_recommender.repository.customers import profiled_customers
from meterlens_recommender.repository.offers import all_offers
from meterlens_recommender.service.eligibility import open_offers
from meterlens_recommender.service.feedback import current_feedback
from meterlens_recommender.service.profiles import attributes_of
from meterlens_recommender.service.recommendations import OfferQuery, recommend_many
from meterlens_shared.consumption.repository import customer_subjects
from meterlens_shared.errors import OptedOut
from meterlens_shared.fingerprints import fingerprint
from meterlens_shared.jobs.fleet import Fleet, Rows
from meterlens_shared.platform import Platform
from meterlens_shared.registry.live import Live
from meterlens_shared.schemas.recommender.offers import OffersSummary

# Runs are exported to keys without the traits scope, so traits have no part in them.
QUERY = OfferQuery(limit=100, with_traits=False)


class _Inputs(NamedTuple):
    version: str


def _read(platform: Platform, customer_ids: list[str]) -> dict[str, _Inputs | Exception]:
    with platform.records.read() as connection:
        customers = profiled_customers(connection, customer_ids)
        offers = all_offers(connection)
    catalogue = fingerprint(offers)
    allowed = open_offers(platform, customer_ids, offers.values())
    subjects = customer_subjects(platform, customer_ids)
    ratings, events = current_feedback(platform, customer_ids)
    feedback = defaultdict(list)
    for customer_id, *fields in [*sorted(ratings), *sorted(events)]:
        feedback[customer_id].append(fields)
    return _opted_out(customer_ids) | {
        one.id: _Inputs(
            fingerprint(
                catalogue, sorted(allowed[one.id]), attributes_of(one), subjects[one.id].version, feedback[one.id]
            )
        )
        for one in customers
    }


def _rows(platform: Platform, live: Live[Version], inputs: dict[str, _Inputs]) -> dict[str, Rows | Exception]:
    customer_ids = list(inputs)
    with platform.records.read() as connection:
        customers = profiled_customers(connection, customer_ids)
    summaries = recommend_many(platform, live, customers, QUERY)
    return _opted_out(customer_ids) | {summary.customer_id: _flatten(summary) for summary in summaries}


def _opted_out(customer_ids: list[str]) -> dict[str, Exception]:
    """Make the outcome of those of these customers who turn out not to be profiled."""
    return {id_: OptedOut(f"Customer {id_!r} has opted out of profiling.") for id_ in customer_ids}


def _flatten(summary: OffersSummary) -> Rows:
    return [
        {
            "rank": rank,
            "offer_id": item.offer_id,
            "score": item.score,
            "reason": item.reasons[0].text,
            "basis": summary.basis,
            "segment": summary.segment,
            "model_version": summary.model.version,
            "unlike_those_asked": item.unlike_those_asked,
            "meter_reads_zero": summary.meter_reads_zero,
        }
        for rank, item in enumerate(summary.items, 1)
    ]


FLEET = Fleet(MODELS, _read, _rows)
