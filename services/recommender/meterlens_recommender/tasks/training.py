"""Trains a version on the feedback of the customers who have not opted out."""

import heapq
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from meterlens_recommender.campaigns.repository import offers_sent
from meterlens_recommender.ml.features.encoding import TRAIT, USAGE, Profile
from meterlens_recommender.ml.features.feedback import feedback_matrix
from meterlens_recommender.ml.model import AskedLimits, Version, save_version
from meterlens_recommender.ml.training.asked import find_asked, find_limits
from meterlens_recommender.ml.training.examples import Examples
from meterlens_recommender.ml.training.validation import evaluate, is_validation, train_version
from meterlens_recommender.repository.customers import profiled_customers, profiled_ids
from meterlens_recommender.repository.feedback import events_of, profiled_ids_with_answers, ratings_of
from meterlens_recommender.service.popularity import count_popularity
from meterlens_recommender.service.profiles import read_profiles
from meterlens_recommender.service.traits import TRAITS_OUTDATED, are_traits_outdated
from meterlens_shared.errors import Unavailable
from meterlens_shared.jobs.isolation import skip_failures
from meterlens_shared.jobs.runner import RunningJob
from meterlens_shared.jobs.training import Trained
from meterlens_shared.ml.split import sample
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.recommender.offers import RecommenderTraining
from meterlens_shared.store.database import batches

# Beyond these, training takes a fixed sample of the customers, and the offers with the most answers.
MAX_CUSTOMERS = 100_000
MAX_OFFERS = 100
CUSTOMERS_PER_BATCH = 1000
MAX_SAMPLED_FOR_LIMITS = 5000


def train(job: RunningJob, request: RecommenderTraining) -> Trained[Version]:
    if request.use_traits and are_traits_outdated(job.platform):
        raise Unavailable(TRAITS_OUTDATED)  # the job is tried again
    sources = [source for source, used in ((USAGE, request.use_readings), (TRAIT, request.use_traits)) if used]
    customer_ids, examples = _read_examples(job, sources)
    held_out = is_validation(customer_ids)
    version = train_version(examples, held_out, request.method, lambda done: job.progress(0.3 + 0.6 * done, "Fitting"))
    version = replace(version, asked=_limits_of_asked(job, examples, sources))
    summary = {
        "customers": len(customer_ids),
        "validation_customers": int(held_out.sum()),
        "offers": len(examples.offers),
        "answers": int((~np.isnan(examples.ratings)).sum()),
        "score_kind": examples.scale.score_kind,
        "offers_learnt_among_asked": sum(map(version.is_among_asked, examples.offers)),
        "inputs": dict(Counter(column.source for column in version.served.columns)),
        "segments": len(version.segments),
    }
    return Trained(request.method, save_version(version), lambda other: evaluate(other, examples[held_out]), summary)


def _read_examples(job: RunningJob, sources: Collection[str]) -> tuple[list[str], Examples]:
    """Read a sample of the customers, in no particular order, and return their ids and examples."""
    platform = job.platform
    popularity = count_popularity(platform)
    scale = popularity.scale
    offer_ids = sorted(heapq.nlargest(MAX_OFFERS, sorted(popularity.answers), popularity.answers.__getitem__))
    with platform.records.read() as connection:
        # Where acceptances are what is learnt, those who took nothing are examples too.
        everyone = profiled_ids_with_answers(connection) if scale.graded else profiled_ids(connection)
    customer_ids = sample(everyone, MAX_CUSTOMERS)

    profiles: dict[str, Profile] = {}
    shape = 0, len(offer_ids)
    ratings = [np.empty(shape, np.float32)]
    was_shown = [np.empty(shape, bool)]
    was_target = [np.empty(shape, bool)]
    for ids in batches(customer_ids, CUSTOMERS_PER_BATCH):
        job.progress(0.3 * len(profiles) / len(customer_ids), "Reading customers and their feedback")
        batch = _read_inputs(platform, ids, sources)
        profiles |= batch
        ids = list(batch)
        with platform.records.read() as connection:
            # However old: a showing stops lowering a score, but it still says who was asked.
            feedback = feedback_matrix(ids, offer_ids, scale, ratings_of(connection, ids), events_of(connection, ids))
            was_target.append(_mark(ids, offer_ids, offers_sent(connection, ids)))
        ratings.append(feedback.values.astype(np.float32))
        was_shown.append(feedback.showings > 0)
    answers = np.vstack(ratings)
    asked = None if scale.graded else find_asked(answers, np.vstack(was_shown), np.vstack(was_target))
    return list(profiles), Examples(list(profiles.values()), offer_ids, answers, scale, asked)


def _read_inputs(platform: Platform, customer_ids: Sequence[str], sources: Collection[str]) -> dict[str, Profile]:
    def read(ids: list[str]) -> dict[str, Profile]:
        with platform.records.read() as connection:
            customers = profiled_customers(connection, ids)
        found = read_profiles(platform, customers, sources)
        return {customer.id: profile.inputs for customer, profile in zip(customers, found, strict=True)}

    return skip_failures(read, customer_ids)


def _mark(customer_ids: list[str], offer_ids: list[str], pairs: Iterable[Sequence[str]]) -> np.ndarray:
    rows = {customer_id: row for row, customer_id in enumerate(customer_ids)}
    marks = np.zeros((len(customer_ids), len(offer_ids)), bool)
    for customer_id, offer_id in pairs:
        if offer_id in offer_ids:
            marks[rows[customer_id], offer_ids.index(offer_id)] = True
    return marks


def _limits_of_asked(job: RunningJob, examples: Examples, sources: Collection[str]) -> dict[str, AskedLimits]:
    """Find how those who were asked differ from customers at large, for the offers where it is known who they were."""
    asked = ~np.isnan(examples.targets)
    profiles = list(examples.profiles)
    if examples.scale.graded:  # the examples are the raters alone
        with job.platform.records.read() as connection:
            silent_ids = set(profiled_ids(connection)) - set(profiled_ids_with_answers(connection))
        silent = _read_inputs(job.platform, sample(silent_ids, MAX_SAMPLED_FOR_LIMITS), sources)
        profiles = [*silent.values(), *profiles]
        asked = np.vstack([np.zeros((len(silent), len(examples.offers)), bool), asked])
    is_recorded = examples.asked.sum(axis=0) > 0 if examples.asked is not None else np.ones(len(examples.offers), bool)
    return dict(compress(zip(examples.offers, find_limits(profiles, asked), strict=True), is_recorded.tolist()))
