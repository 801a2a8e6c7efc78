"""The catalogue of offers."""

from functools import lru_cache

import orjson
from pydantic import TypeAdapter
from sqlalchemy import Connection, Row, delete, select

from meterlens_shared.errors import NotFound
from meterlens_shared.schemas.recommender.offers import Offer
from meterlens_shared.store.queries import fetch_dicts
from meterlens_shared.store.records.changes import missing_ids
from meterlens_shared.store.tables.offers import offers

_CATALOGUE = select(offers).order_by(offers.c.id)
_parse = lru_cache(maxsize=1)(TypeAdapter(list[Offer]).validate_json)  # it is read at each request, and seldom changes


def all_offers(connection: Connection) -> dict[str, Offer]:
    """Read the whole catalogue, by id and in that order. Callers share the offers, so none may change one."""
    return {offer.id: offer for offer in _parse(orjson.dumps(fetch_dicts(connection, _CATALOGUE)))}


def list_offers(connection: Connection, after: str, limit: int) -> list[Offer]:
    return list(map(_offer, connection.execute(_CATALOGUE.where(offers.c.id > after).limit(limit))))


def get_offer(connection: Connection, offer_id: str) -> Offer:
    if (row := connection.execute(select(offers).filter_by(id=offer_id)).first()) is None:
        raise NotFound(
            f"There is no offer {offer_id!r}. Create it with PUT /v1/recommender/offers/{{id}}, or import it."
        )
    return _offer(row)


def lock_offer(connection: Connection, offer_id: str) -> Offer | None:
    """Read an offer, if it exists, and keep others from changing it until the write ends."""
    row = connection.execute(select(offers).filter_by(id=offer_id).with_for_update(key_share=True)).first()
    return _offer(row) if row else None


def unknown_offer_ids(connection: Connection, offer_ids: list[str]) -> list[str]:
    return missing_ids(connection, offers, offer_ids)


def delete_offer(connection: Connection, offer_id: str) -> None:
    connection.execute(delete(offers).filter_by(id=offer_id))


def _offer(row: Row) -> Offer:
    return Offer(**row._mapping)
