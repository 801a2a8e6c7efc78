"""The recommender's jobs: training, and fleet runs."""

import heapq
from collections import Counter
from collections.abc import Collection
from typing import Any

import numpy as np
from sqlalchemy import select

from meterlens_recommender.encoding import TRAIT, USAGE, Profile
from meterlens_recommender.fitting import Examples
from meterlens_recommender.model import Version
from meterlens_recommender.popularity import count_popularity
from meterlens_recommender.profiles import current_events, read_histories, read_profiles
from meterlens_recommender.scoring import MODELS
from meterlens_recommender.service import recommend
from meterlens_recommender.validation import draw, evaluate, is_validation, train_version
from meterlens_shared.errors import OptedOut
from meterlens_shared.fleet import Fleet, data_fingerprint, fleet_jobs
from meterlens_shared.job_runner import RunningJob
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.recommender import RecommenderTraining
from meterlens_shared.schemas.records import Customer
from meterlens_shared.store import offers as store
from meterlens_shared.store.customers import get_customer
from meterlens_shared.store.database import batches
from meterlens_shared.store.tables.records import customers
from meterlens_shared.store.traits import inferred_traits
from meterlens_shared.training import Trained, model_jobs

# Beyond these, training takes a fixed sample of the customers, and the offers with the most answers.
MAX_CUSTOMERS, MAX_OFFERS = 100_000, 100
READ_AT_ONCE = 1000


def _profiles(platform: Platform, customer_ids: Collection[str], sources: Collection[str]) -> dict[str, Profile]:
    with platform.records.read() as connection:
        rows = connection.execute(select(customers).where(customers.c.id.in_(customer_ids), ~customers.c.opted_out))
        found = [Customer.model_validate(dict(row)) for row in rows.mappings()]
    known = read_profiles(platform, found, sources)
    return {customer.id: each.profile for customer, each in zip(found, known, strict=True)}


def _examples(job: RunningJob, sources: Collection[str]) -> tuple[list[str], Examples]:
    platform = job.platform
    popularity = count_popularity(platform)
    offer_ids = sorted(heapq.nlargest(MAX_OFFERS, sorted(popularity.answers), popularity.answers.__getitem__))
    with platform.records.read() as connection:
        # Where acceptances are what is learnt, those who took nothing are examples too.
        everyone = store.profiled_ids(connection, with_answers=popularity.scale.graded)
    sample = heapq.nsmallest(MAX_CUSTOMERS, everyone, lambda customer_id: draw(customer_id, b"sample"))
    profiles: dict[str, Profile] = {}
    ratings = [np.empty((0, len(offer_ids)), np.float32)]
    for ids in batches(sample, READ_AT_ONCE):
        job.progress(0.3 * len(profiles) / len(sample), "Reading customers and their feedback")
        found = _profiles(platform, ids, sources)
        present = [customer_id for customer_id in ids if customer_id in found]
        profiles |= {customer_id: found[customer_id] for customer_id in present}
        ratings.append(read_histories(platform, present, offer_ids, popularity.scale).values.astype(np.float32))
    return list(profiles), Examples(list(profiles.values()), offer_ids, np.vstack(ratings), popularity.scale)


def train(job: RunningJob, request: RecommenderTraining) -> Trained[Version]:
    sources = [source for source, used in ((USAGE, request.use_readings), (TRAIT, request.use_traits)) if used]
    customer_ids, examples = _examples(job, sources)
    held_out = is_validation(customer_ids)
    version = train_version(examples, held_out, request.method, lambda done: job.progress(0.3 + 0.6 * done, "Fitting"))
    summary = {
        "customers": len(customer_ids),
        "validation_customers": int(held_out.sum()),
        "offers": len(examples.offers),
        "answers": int((~np.isnan(examples.ratings)).sum()),
        "score_kind": examples.scale.score_kind,
        "inputs": dict(Counter(column.source for column in version.served.columns)),
        "segments": len(version.segments),
    }
    return Trained(request.method, version.to_files(), lambda other: evaluate(other, examples[held_out]), summary)


def _fingerprint(platform: Platform, customer_id: str) -> str:
    live = MODELS.live(platform)
    with platform.records.read() as connection:
        if (customer := get_customer(connection, customer_id)).opted_out:
            raise OptedOut(f"Customer {customer_id!r} has opted out of profiling.")
        ids, catalogue = [customer_id], store.all_offers(connection)
        feedback = sorted(map(repr, [*store.ratings_of(connection, ids), *current_events(connection, ids)]))
        inputs = customer.customer_class, customer.attributes, inferred_traits(connection, ids), feedback
    offers = [tuple(offer) for offer in catalogue]
    return repr((live.ref, offers, inputs, data_fingerprint(platform, customer_id, "readings")))


def _rows(platform: Platform, customer_id: str) -> list[dict[str, Any]]:
    """Runs are exported to keys without the traits scope, so no reason names a trait."""
    answer = recommend(platform, customer_id, MAX_OFFERS, with_traits=False)
    return [
        {
            "rank": rank,
            "offer_id": item.offer_id,
            "score": item.score,
            "reason": item.reasons[0].text,
            "basis": answer.basis,
            "segment": answer.segment,
            "model_version": answer.model.version,
        }
        for rank, item in enumerate(answer.items, 1)
    ]


JOBS = model_jobs(MODELS, RecommenderTraining, train) | fleet_jobs(Fleet(_fingerprint, _rows))
