"""Keeps customers' feedback on offers."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from meterlens_recommender.ml.features.feedback import Event, FeedbackMatrix, Rating, Scale, feedback_matrix
from meterlens_recommender.repository import feedback as repository
from meterlens_recommender.repository.customers import unknown_customer_ids
from meterlens_recommender.repository.offers import get_offer, unknown_offer_ids
from meterlens_shared.clock import now
from meterlens_shared.errors import NotFound
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.common import EARLIEST, LATEST
from meterlens_shared.schemas.recommender.offers import Feedback, FeedbackBatch, FeedbackReceipt
from meterlens_shared.store.records.customers import get_customer

SHOWING_COUNTS_FOR = timedelta(days=90)


def add_feedback(platform: Platform, batch: FeedbackBatch) -> FeedbackReceipt:
    """Store all of a batch, or none of it."""
    received_at = now()
    ratings = []
    events = []
    for position, item in enumerate(batch.items):
        time = item.time or received_at + timedelta(microseconds=position)  # so that undated items keep their order
        if item.rating is None:
            events.append(Event(item.customer_id, item.offer_id, item.kind, time))
        else:
            ratings.append(Rating(item.customer_id, item.offer_id, item.rating, time))
    with platform.records.write() as connection:
        _refuse_unknown("customer", unknown_customer_ids(connection, [item.customer_id for item in batch.items]))
        _refuse_unknown("offer", unknown_offer_ids(connection, [item.offer_id for item in batch.items]))
        repository.add_ratings(connection, ratings)
        repository.add_events(connection, events)
    return FeedbackReceipt(received=len(batch.items))


def list_feedback(platform: Platform, customer_id: str) -> list[Feedback]:
    """List a customer's feedback, the latest first."""
    with platform.records.read() as connection:
        get_customer(connection, customer_id)
        items = [Feedback(**one._asdict(), rating=None) for one in repository.events_of(connection, [customer_id])]
        items += [Feedback(**one._asdict(), kind="rating") for one in repository.ratings_of(connection, [customer_id])]
    return sorted(items, key=lambda item: (item.time or EARLIEST, item.offer_id, item.kind), reverse=True)


def delete_feedback(platform: Platform, customer_id: str, offer_id: str) -> None:
    with platform.records.write() as connection:
        get_customer(connection, customer_id)
        get_offer(connection, offer_id)
        repository.delete_feedback(connection, customer_id, offer_id)


def current_feedback(platform: Platform, customer_ids: Sequence[str]) -> tuple[list[Rating], list[Event]]:
    """Read the feedback that counts today: every answer, and the recent showings."""
    with platform.records.read() as connection:
        ratings = repository.ratings_of(connection, customer_ids)
        return ratings, repository.events_of(connection, customer_ids, shown_since=now() - SHOWING_COUNTS_FOR)


def read_feedback_matrix(
    platform: Platform, customer_ids: Sequence[str], offer_ids: Sequence[str], scale: Scale
) -> FeedbackMatrix:
    return feedback_matrix(customer_ids, offer_ids, scale, *current_feedback(platform, customer_ids))


def ids_who_took(platform: Platform, offer_id: str, since: datetime = EARLIEST, until: datetime = LATEST) -> set[str]:
    """Find who took an offer in a period. Ratings count where they are yes or no, as in a file of acceptances."""
    with platform.records.read() as connection:
        ids = repository.ids_who_accepted(connection, offer_id, since, until)
        _, low, high = repository.rating_range(connection)
        if high == low or (low, high) == (0, 1):
            ids |= repository.ids_who_rated(
                connection, offer_id, Scale(low, high, graded=False).taken_from, since, until
            )
    return ids


def _refuse_unknown(noun: str, unknown_ids: list[str]) -> None:
    if unknown_ids:
        raise NotFound(f"There is no {noun} {unknown_ids[0]!r}, so none of this feedback was stored. Create it first.")
