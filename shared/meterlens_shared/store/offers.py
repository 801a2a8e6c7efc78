"""Offers and ratings."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, select

from meterlens_shared.store.database import upsert
from meterlens_shared.store.tables.offers import offers, ratings


def offer_ids(connection: Connection) -> set[str]:
    return set(connection.scalars(select(offers.c.id)))


def upsert_offers(connection: Connection, rows: Sequence[Mapping[str, Any]]) -> None:
    """Rows have `id`, `name` and `category`."""
    upsert(connection, offers, rows)


def upsert_ratings(connection: Connection, rows: Sequence[Mapping[str, Any]]) -> None:
    """Rows have `customer_id`, `offer_id`, `rating` and `rated_at`, which may be None."""
    upsert(connection, ratings, rows)
