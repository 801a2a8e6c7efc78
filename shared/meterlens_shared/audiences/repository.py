"""Reads what conditions test, and finds out whether a name is in use."""

from collections.abc import Iterator, Sequence

import orjson
from sqlalchemy import Connection, Table, Text, bindparam, cast, exists, select

from meterlens_shared.schemas.admin.models import ModelVersion
from meterlens_shared.store.database import batches
from meterlens_shared.store.queries import fetch
from meterlens_shared.store.records.traits import INFERENCES, model_parameters
from meterlens_shared.store.tables.records import customers, labels, meters
from meterlens_shared.store.tables.traits import trait_inferences

Attributes = dict[str, bool | int | float | str]

_ATTRIBUTES = select(*customers.c["id", "customer_class", "attributes"]).where(customers.c.id.in_(bindparam("ids")))
_INFERENCES = INFERENCES.where(trait_inferences.c.customer_id.in_(bindparam("ids")))


def profiled_among(connection: Connection, customer_ids: Sequence[str]) -> set[str]:
    """Keep those of the customers who exist and have not opted out."""
    query = select(customers.c.id).where(~customers.c.opted_out)
    return {id_ for ids in batches(customer_ids) for id_ in connection.scalars(query.where(customers.c.id.in_(ids)))}


def customer_attributes(connection: Connection, customer_ids: Sequence[str]) -> Iterator[tuple[str, Attributes]]:
    """Yield each customer's id and attributes, with `class` among them."""
    for ids in batches(customer_ids):
        for id_, customer_class, attributes in fetch(connection, _ATTRIBUTES, ids=ids):
            yield id_, attributes | ({"class": customer_class} if customer_class else {})


def trait_probabilities(
    connection: Connection, traits_model: ModelVersion, customer_ids: Sequence[str]
) -> dict[str, dict[str, float]]:
    """Read what this traits model inferred, by customer and trait. Weak traits, and customers with none, are absent."""
    model = model_parameters(traits_model)
    return {
        customer_id: probabilities
        for ids in batches(customer_ids)
        for customer_id, probabilities in fetch(connection, _INFERENCES, ids=ids, **model)
        if probabilities
    }


def is_question(connection: Connection, name: str) -> bool:
    return bool(connection.scalar(select(exists().where(labels.c.question == name))))


def is_customer_attribute(connection: Connection, name: str) -> bool:
    return name == "class" or _has_attribute(connection, customers, name)


def is_meter_attribute(connection: Connection, name: str) -> bool:
    return name == "site_id" or _has_attribute(connection, meters, name)


def _has_attribute(connection: Connection, table: Table, name: str) -> bool:
    key = f"{orjson.dumps(name).decode()}:"
    query = select(table.c.attributes).where(cast(table.c.attributes, Text).contains(key, autoescape=True))
    # The search of the text only narrows it down: SQLite ignores case, and the name may stand within a value.
    with connection.execute(query) as rows:
        return any(name in row.attributes for row in rows)
