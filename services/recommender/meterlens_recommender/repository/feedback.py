"""Customers' ratings of offers, and each time that one was shown, accepted or declined."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, Select, Table, bindparam, case, delete, exists, func, literal, or_, select, union

from meterlens_recommender.ml.features.feedback import Event, Rating
from meterlens_recommender.repository.customers import IS_PROFILED
from meterlens_shared.schemas.common import EARLIEST
from meterlens_shared.store.database import batches, upsert
from meterlens_shared.store.queries import fetch
from meterlens_shared.store.records.offers import upsert_ratings
from meterlens_shared.store.tables.base import UtcTime
from meterlens_shared.store.tables.offers import offer_events, ratings
from meterlens_shared.store.tables.records import customers

_RATINGS = select(*ratings.c["customer_id", "offer_id", "rating", "rated_at"]).where(
    ratings.c.customer_id.in_(bindparam("ids"))
)
_IS_DECISION = offer_events.c.kind != "shown"
_EVENTS = select(*offer_events.c["customer_id", "offer_id", "kind", "time"]).where(
    offer_events.c.customer_id.in_(bindparam("ids")), _IS_DECISION | (offer_events.c.time >= bindparam("since"))
)


class RatingRange(NamedTuple):
    ratings: int
    low: float
    high: float


class RatingTally(NamedTuple):
    offer_id: str
    ratings: int
    mean: float
    liked: int


class DecisionTally(NamedTuple):
    offer_id: str
    kind: str  # accepted or declined
    customers: int


def add_ratings(connection: Connection, new: Sequence[Rating]) -> None:
    rows = [
        {"customer_id": customer_id, "offer_id": offer_id, "rating": rating, "rated_at": time}
        for customer_id, offer_id, rating, time in new
    ]
    upsert_ratings(connection, rows)


def add_events(connection: Connection, new: Sequence[Event]) -> None:
    """Store events. One that is stored already is not counted twice."""
    rows = [
        {"customer_id": customer_id, "offer_id": offer_id, "kind": kind, "time": time}
        for customer_id, offer_id, kind, time in new
    ]
    upsert(connection, offer_events, rows)


def ratings_of(connection: Connection, customer_ids: Sequence[str]) -> list[Rating]:
    return [Rating(*row) for ids in batches(customer_ids) for row in fetch(connection, _RATINGS, ids=ids)]


def events_of(connection: Connection, customer_ids: Sequence[str], shown_since: datetime = EARLIEST) -> list[Event]:
    """Read these customers' events. Showings before `shown_since` are left out, and decisions are not."""
    return [
        Event(*row) for ids in batches(customer_ids) for row in fetch(connection, _EVENTS, ids=ids, since=shown_since)
    ]


def delete_feedback(connection: Connection, customer_id: str, offer_id: str) -> None:
    for table in (ratings, offer_events):
        connection.execute(delete(table).filter_by(customer_id=customer_id, offer_id=offer_id))


def has_feedback(connection: Connection, offer_id: str) -> bool:
    found = (exists().where(table.c.offer_id == offer_id) for table in (ratings, offer_events))
    return bool(connection.scalar(select(or_(*found))))


def ids_who_answered(connection: Connection, offer_id: str) -> set[str]:
    """Find the customers who have rated, accepted or declined an offer."""
    decided = select(offer_events.c.customer_id).filter_by(offer_id=offer_id).where(_IS_DECISION)
    return set(connection.scalars(decided.union_all(select(ratings.c.customer_id).filter_by(offer_id=offer_id))))


def ids_who_accepted(connection: Connection, offer_id: str, since: datetime, until: datetime) -> set[str]:
    query = select(offer_events.c.customer_id).filter_by(offer_id=offer_id, kind="accepted")
    return set(connection.scalars(query.where(offer_events.c.time >= since, offer_events.c.time < until)))


def ids_who_rated(
    connection: Connection, offer_id: str, min_rating: float, since: datetime, until: datetime
) -> set[str]:
    """Find who gave an offer at least this rating in a period. An undated rating is as old as can be."""
    time = func.coalesce(ratings.c.rated_at, literal(EARLIEST, UtcTime))
    query = select(ratings.c.customer_id).filter_by(offer_id=offer_id).where(ratings.c.rating >= min_rating)
    return set(connection.scalars(query.where(time >= since, time < until)))


def profiled_ids_with_answers(connection: Connection) -> Sequence[str]:
    """List the customers who have rated, accepted or declined any offer, and have not opted out."""
    rated = exists().where(ratings.c.customer_id == customers.c.id)
    decided = exists().where(offer_events.c.customer_id == customers.c.id, _IS_DECISION)
    return connection.scalars(select(customers.c.id).where(IS_PROFILED, rated | decided)).all()


def rating_range(connection: Connection) -> RatingRange:
    """Count the ratings of those who have not opted out, and find the lowest and the highest."""
    query = select(func.count(), func.min(ratings.c.rating), func.max(ratings.c.rating))
    count, low, high = connection.execute(_of_profiled(query, ratings, None)).one()
    return RatingRange(count, low or 0.0, high or 0.0)


def rating_tallies(connection: Connection, liked_from: float, offer_ids: Sequence[str] | None) -> list[RatingTally]:
    """Sum up the ratings of these offers, or of all, by those who have not opted out."""
    liked = func.count(case((ratings.c.rating >= liked_from, 1)))
    query = select(ratings.c.offer_id, func.count(), func.avg(ratings.c.rating), liked).group_by(ratings.c.offer_id)
    return [RatingTally(*row) for row in connection.execute(_of_profiled(query, ratings, offer_ids))]


def decision_tallies(connection: Connection, offer_ids: Sequence[str] | None) -> list[DecisionTally]:
    """Count who accepted and who declined these offers, or all, among those who have not opted out."""
    groups = offer_events.c["offer_id", "kind"]
    query = select(*groups, func.count(offer_events.c.customer_id.distinct())).where(_IS_DECISION).group_by(*groups)
    return [DecisionTally(*row) for row in connection.execute(_of_profiled(query, offer_events, offer_ids))]


def count_asked(connection: Connection, offer_ids: Sequence[str] | None) -> dict[str, int]:
    """Count who was shown or has answered these offers, or all, among those who have not opted out."""
    pairs = (
        _of_profiled(select(*table.c["offer_id", "customer_id"]), table, offer_ids) for table in (ratings, offer_events)
    )
    asked = union(*pairs).subquery()
    return dict(connection.execute(select(asked.c.offer_id, func.count()).group_by(asked.c.offer_id)).all())


def _of_profiled(query: Select, table: Table, offer_ids: Sequence[str] | None) -> Select:
    query = query.join_from(table, customers).where(IS_PROFILED)
    return query if offer_ids is None else query.where(table.c.offer_id.in_(offer_ids))
