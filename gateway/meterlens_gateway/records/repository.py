"""The queries on records that only the gateway makes. Those that the services share are in `meterlens_shared.store`."""

from collections.abc import Iterable

import orjson
from sqlalchemy import ColumnElement, Connection, false, select

from meterlens_shared.clock import now, to_seconds
from meterlens_shared.ml.trait_rules import Answer
from meterlens_shared.schemas.data.records import Meter
from meterlens_shared.store.database import upsert
from meterlens_shared.store.records.changes import create_missing
from meterlens_shared.store.records.erasures import erased_customers
from meterlens_shared.store.records.meters import METERS_WITH_CUSTOMER, meter_from_row
from meterlens_shared.store.search import fold_word
from meterlens_shared.store.tables.records import customers, labels, meters, tenures


def create_missing_customers(connection: Connection, customer_ids: Iterable[str]) -> None:
    """Create a bare record for each id that has none, unless it was erased."""
    wanted = set(customer_ids)
    create_missing(connection, customers, wanted - erased_customers(connection, wanted).keys())


def customer_matches(word: str) -> ColumnElement[bool]:
    """Match a word to part of a customer's id, contact fields, or the id of a meter that they have or had."""
    had_meter = select(tenures.c.customer_id).where(
        tenures.c.meter_id.icontains(word, autoescape=True), tenures.c.since_s <= to_seconds(now())
    )
    in_text = customers.c.search_text.contains(folded) if (folded := fold_word(word)) else false()
    return in_text | customers.c.id.icontains(word, autoescape=True) | customers.c.id.in_(had_meter)


def list_meters(
    connection: Connection, after: str, limit: int, customer_id: str | None, site_id: str | None, search: str | None
) -> list[Meter]:
    """List meters in order of id. `search` finds part of an id."""
    query = METERS_WITH_CUSTOMER.where(meters.c.id > after).order_by(meters.c.id).limit(limit)
    if customer_id is not None:
        query = query.where(query.selected_columns.customer_id == customer_id)
    if site_id is not None:
        query = query.where(meters.c.site_id == site_id)
    if search:
        query = query.where(meters.c.id.icontains(search, autoescape=True))
    return [meter_from_row(row) for row in connection.execute(query).mappings()]


def upsert_answers(connection: Connection, answers: Iterable[tuple[str, str, Answer]]) -> None:
    """Store survey answers, each given as (customer id, question, answer). The customers must exist."""
    latest = {(customer_id, question): answer for customer_id, question, answer in answers}
    rows = [
        {"customer_id": customer_id, "question": question, "answer": orjson.dumps(answer).decode()}
        for (customer_id, question), answer in latest.items()
    ]
    upsert(connection, labels, rows)
