"""Keeps the offers, and customers' feedback on them."""

from datetime import timedelta

from meterlens_recommender.starter_catalogue import STARTER_OFFERS
from meterlens_shared.clock import now
from meterlens_shared.errors import Conflict, InvalidInput, NotFound
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.common import EARLIEST
from meterlens_shared.schemas.recommender import (
    CatalogueReceipt,
    Feedback,
    FeedbackBatch,
    FeedbackReceipt,
    Offer,
    OfferChange,
)
from meterlens_shared.store import offers as store
from meterlens_shared.store.changes import missing_ids
from meterlens_shared.store.customers import get_customer
from meterlens_shared.store.tables.offers import offers
from meterlens_shared.store.tables.records import customers


def list_offers(platform: Platform, after: str, limit: int) -> list[Offer]:
    with platform.records.read() as connection:
        return [Offer(**row._mapping) for row in store.list_offers(connection, after, limit)]


def get_offer(platform: Platform, offer_id: str) -> Offer:
    with platform.records.read() as connection:
        return Offer(**store.get_offer(connection, offer_id)._mapping)


def put_offer(platform: Platform, offer_id: str, change: OfferChange) -> Offer:
    given = change.model_dump()
    with platform.records.write() as connection:
        stored = store.lock_offer(connection, offer_id)
        fields = given | dict(stored._mapping if stored else {"id": offer_id})
        fields |= {name: value for name, value in given.items() if name in change.model_fields_set}
        if fields["name"] is None or fields["category"] is None:
            raise InvalidInput(f"Offer {offer_id!r} needs a `name` and a `category`.")
        store.upsert_offers(connection, [fields])
    return Offer(**fields)


def delete_offer(platform: Platform, offer_id: str, with_feedback: bool) -> None:
    with platform.records.write() as connection:
        store.get_offer(connection, offer_id)
        if not with_feedback and store.has_feedback(connection, offer_id):
            raise Conflict(
                f"Customers have given feedback on {offer_id!r}. Pause it, or delete it with `with_feedback=true`."
            )
        store.delete_offer(connection, offer_id)


def load_starter_catalogue(platform: Platform) -> CatalogueReceipt:
    with platform.records.write() as connection:
        taken = store.offer_ids(connection)
        new = [offer.model_dump() for offer in STARTER_OFFERS if offer.id not in taken]
        store.upsert_offers(connection, new)
    return CatalogueReceipt(added=len(new), kept=len(STARTER_OFFERS) - len(new))


def add_feedback(platform: Platform, batch: FeedbackBatch) -> FeedbackReceipt:
    ratings, events, received_at = [], [], now()
    for position, item in enumerate(batch.items):
        subject = {"customer_id": item.customer_id, "offer_id": item.offer_id}
        time = item.time or received_at + timedelta(microseconds=position)  # so that undated items keep their order
        if item.kind == "rating":
            ratings.append(subject | {"rating": item.rating, "rated_at": time})
        else:
            events.append(subject | {"kind": item.kind, "time": time})
    with platform.records.write() as connection:
        for noun, table in (("customer", customers), ("offer", offers)):
            if missing := missing_ids(connection, table, (getattr(item, f"{noun}_id") for item in batch.items)):
                raise NotFound(
                    f"There is no {noun} {missing[0]!r}, so none of this feedback was stored. Create it first."
                )
        store.upsert_ratings(connection, ratings)
        store.add_events(connection, events)
    return FeedbackReceipt(received=len(batch.items))


def list_feedback(platform: Platform, customer_id: str) -> list[Feedback]:
    """The latest first."""
    with platform.records.read() as connection:
        get_customer(connection, customer_id)
        items = [Feedback(**event._mapping, rating=None) for event in store.events_of(connection, [customer_id])]
        items += [
            Feedback(
                customer_id=customer_id, offer_id=row.offer_id, kind="rating", rating=row.rating, time=row.rated_at
            )
            for row in store.ratings_of(connection, [customer_id])
        ]
    return sorted(items, key=lambda item: (item.time or EARLIEST, item.offer_id, item.kind), reverse=True)


def delete_feedback(platform: Platform, customer_id: str, offer_id: str) -> None:
    with platform.records.write() as connection:
        get_customer(connection, customer_id)
        store.get_offer(connection, offer_id)
        store.delete_feedback(connection, customer_id, offer_id)
