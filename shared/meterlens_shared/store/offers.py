"""Offers, and customers' feedback on them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, Row, Select, Table, bindparam, case, delete, exists, func, or_, select

from meterlens_shared.errors import NotFound
from meterlens_shared.store.database import batches, conflict_insert, upsert
from meterlens_shared.store.tables.offers import offer_events, offers, ratings
from meterlens_shared.store.tables.records import customers

_CATALOGUE = select(offers).order_by(offers.c.id)
_RATINGS = select(ratings.c.customer_id, ratings.c.offer_id, ratings.c.rating, ratings.c.rated_at)
_EVENTS = select(offer_events.c.customer_id, offer_events.c.offer_id, offer_events.c.kind, offer_events.c.time)
_RATINGS_OF = _RATINGS.where(ratings.c.customer_id.in_(bindparam("ids", expanding=True)))
_EVENTS_OF = _EVENTS.where(offer_events.c.customer_id.in_(bindparam("ids", expanding=True)))
_PROFILED = ~customers.c.opted_out


def offer_ids(connection: Connection) -> set[str]:
    return set(connection.scalars(select(offers.c.id)))


def all_offers(connection: Connection) -> Sequence[Row[*tuple[Any, ...]]]:
    return connection.execute(_CATALOGUE).all()


def list_offers(connection: Connection, after: str, limit: int) -> Sequence[Row[*tuple[Any, ...]]]:
    return connection.execute(_CATALOGUE.where(offers.c.id > after).limit(limit)).all()


def lock_offer(connection: Connection, offer_id: str) -> Row[*tuple[Any, ...]] | None:
    return connection.execute(select(offers).filter_by(id=offer_id).with_for_update(key_share=True)).first()


def get_offer(connection: Connection, offer_id: str) -> Row[*tuple[Any, ...]]:
    if (offer := connection.execute(select(offers).filter_by(id=offer_id)).first()) is None:
        raise NotFound(
            f"There is no offer {offer_id!r}. Create it with PUT /v1/recommender/offers/{{id}}, or import it."
        )
    return offer


def upsert_offers(connection: Connection, rows: Sequence[Mapping[str, Any]]) -> None:
    """Rows have `id`, `name` and `category`. Columns that they leave out keep their values."""
    upsert(connection, offers, rows)


def delete_offer(connection: Connection, offer_id: str) -> None:
    connection.execute(delete(offers).filter_by(id=offer_id))


def upsert_ratings(connection: Connection, rows: Sequence[Mapping[str, Any]]) -> None:
    """Rows have `customer_id`, `offer_id`, `rating` and `rated_at`, which may be None.

    A rating replaces the stored one, unless both are dated and the stored one is later.
    """
    if not rows:
        return
    insert = conflict_insert(connection, ratings)
    new = insert.excluded
    replace = insert.on_conflict_do_update(
        index_elements=["customer_id", "offer_id"],
        set_={"rating": new.rating, "rated_at": new.rated_at},
        where=func.coalesce(new.rated_at >= ratings.c.rated_at, True),
    )
    connection.execute(replace, rows)


def add_events(connection: Connection, rows: Sequence[Mapping[str, Any]]) -> None:
    """Rows have `customer_id`, `offer_id`, `kind` and `time`. One that is already stored is not counted twice."""
    upsert(connection, offer_events, rows)


def ratings_of(connection: Connection, customer_ids: Sequence[str]) -> Iterator[Row[*tuple[Any, ...]]]:
    for ids in batches(customer_ids):
        yield from connection.execute(_RATINGS_OF, {"ids": ids}).all()


def events_of(connection: Connection, customer_ids: Sequence[str]) -> Iterator[Row[*tuple[Any, ...]]]:
    for ids in batches(customer_ids):
        yield from connection.execute(_EVENTS_OF, {"ids": ids}).all()


def delete_feedback(connection: Connection, customer_id: str, offer_id: str) -> None:
    for table in (ratings, offer_events):
        connection.execute(delete(table).filter_by(customer_id=customer_id, offer_id=offer_id))


def has_feedback(connection: Connection, offer_id: str) -> bool:
    found = (exists().where(table.c.offer_id == offer_id) for table in (ratings, offer_events))
    return bool(connection.scalar(select(or_(*found))))


def answered_by(connection: Connection, offer_id: str) -> set[str]:
    """The customers who have rated, accepted or declined it."""
    decided = select(offer_events.c.customer_id).filter_by(offer_id=offer_id).where(offer_events.c.kind != "shown")
    return set(connection.scalars(decided.union_all(select(ratings.c.customer_id).filter_by(offer_id=offer_id))))


def count_profiled(connection: Connection) -> int:
    """The customers who have not opted out. The queries below cover them alone."""
    return connection.execute(select(func.count()).where(_PROFILED)).scalar_one()


def profiled_ids(connection: Connection, *, with_answers: bool = False) -> Sequence[str]:
    """`with_answers` keeps those who have rated, accepted or declined something."""
    query: Select[*tuple[Any, ...]] = select(customers.c.id).where(_PROFILED).order_by(customers.c.id)
    if with_answers:
        rated = exists().where(ratings.c.customer_id == customers.c.id)
        decided = exists().where(offer_events.c.customer_id == customers.c.id, offer_events.c.kind != "shown")
        query = query.where(rated | decided)
    return connection.scalars(query).all()


def rating_range(connection: Connection) -> tuple[int, float, float]:
    """How many ratings there are, the lowest and the highest."""
    facts = select(func.count(), func.min(ratings.c.rating), func.max(ratings.c.rating))
    count, low, high = connection.execute(facts.join_from(ratings, customers).where(_PROFILED)).one()
    return count, low or 0.0, high or 0.0


def _profiled_rows(
    query: Select[*tuple[Any, ...]], table: Table, offer_ids: Sequence[str] | None
) -> Select[*tuple[Any, ...]]:
    query = query.join_from(table, customers).where(_PROFILED)
    return query if offer_ids is None else query.where(table.c.offer_id.in_(offer_ids))


def rating_tallies(
    connection: Connection, liked_from: float, offer_ids: Sequence[str] | None
) -> Sequence[Row[*tuple[Any, ...]]]:
    """For each of these offers, or of all: `offer_id`, `ratings`, their `mean`, and how many `liked` it."""
    tallies = select(
        ratings.c.offer_id,
        func.count().label("ratings"),
        func.avg(ratings.c.rating).label("mean"),
        func.count(case((ratings.c.rating >= liked_from, 1))).label("liked"),
    )
    return connection.execute(_profiled_rows(tallies, ratings, offer_ids).group_by(ratings.c.offer_id)).all()


def verdict_tallies(connection: Connection, offer_ids: Sequence[str] | None) -> Sequence[Row[*tuple[Any, ...]]]:
    """For each of these offers, or of all: `offer_id`, `kind` (accepted or declined), and how many `customers` did."""
    subject = offer_events.c.offer_id, offer_events.c.kind
    tallies = select(*subject, func.count(offer_events.c.customer_id.distinct()).label("customers"))
    query = _profiled_rows(tallies, offer_events, offer_ids).where(offer_events.c.kind != "shown")
    return connection.execute(query.group_by(*subject)).all()
