"""The recommender's part in fleet runs."""

from meterlens_recommender.ml.model import Version
from meterlens_recommender.models import MODELS
from meterlens_recommender.repository.customers import profiled_customers
from meterlens_recommender.service.facts import CustomerFacts, read_customer_facts
from meterlens_recommender.service.recommendations import OfferQuery, recommend_many
from meterlens_shared.errors import OptedOut
from meterlens_shared.jobs.fleet import Fleet, Rows
from meterlens_shared.platform import Platform
from meterlens_shared.registry.live import Live
from meterlens_shared.schemas.recommender.offers import OffersSummary

# Runs are exported to keys without the traits scope, so traits have no part in them.
QUERY = OfferQuery(limit=100, with_traits=False, max_reasons=1)


def _read(platform: Platform, customer_ids: list[str]) -> dict[str, CustomerFacts | Exception]:
    with platform.records.read() as connection:
        customers = profiled_customers(connection, customer_ids)
    found = {facts.customer.id: facts for facts in read_customer_facts(platform, customers)}
    return {id_: found.get(id_) or OptedOut(f"Customer {id_!r} has opted out of profiling.") for id_ in customer_ids}


def _rows(platform: Platform, live: Live[Version], facts: dict[str, CustomerFacts]) -> dict[str, Rows]:
    return {one.customer_id: _flatten(one) for one in recommend_many(platform, live, list(facts.values()), QUERY)}


def _flatten(summary: OffersSummary) -> Rows:
    shared = {"basis": summary.basis, "segment": summary.segment, "model_version": summary.model.version}
    return [
        {
            "rank": rank,
            "offer_id": item.offer_id,
            "score": item.score,
            "reason": item.reasons[0].text,
            **shared,
            "unlike_those_asked": item.unlike_those_asked,
            "meter_reads_zero": summary.meter_reads_zero,
        }
        for rank, item in enumerate(summary.items, 1)
    ]


FLEET = Fleet(MODELS, _read, _rows, batch_size=250)
