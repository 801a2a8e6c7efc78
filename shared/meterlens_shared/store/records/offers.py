"""Writes offers and ratings, which both the recommender and an import do."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, func

from meterlens_shared.store.database import conflict_insert, upsert
from meterlens_shared.store.tables.offers import offers, ratings


def upsert_offers(connection: Connection, rows: Sequence[Mapping[str, Any]]) -> None:
    """Store rows that have `id`, `name` and `category`. Columns that they leave out keep their values."""
    upsert(connection, offers, rows)


def upsert_ratings(connection: Connection, rows: Sequence[Mapping[str, Any]]) -> None:
    """Store rows that have `customer_id`, `offer_id`, `rating` and `rated_at`, which may be None.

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
