"""Each household's equipment, for audiences and eligibility."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import Connection, Select, bindparam, select

from meterlens_shared.schemas.nilm.equipment import HOME_EQUIPMENT, EquipmentRecord, equipment_records
from meterlens_shared.store.database import batches
from meterlens_shared.store.queries import fetch
from meterlens_shared.store.records.traits import IS_PROFILED_HOUSEHOLD
from meterlens_shared.store.tables.equipment import equipment_inferences
from meterlens_shared.store.tables.records import customers

_INFERRED = (
    select(*equipment_inferences.c["customer_id", "name", "probability"])
    .join(customers)
    .where(IS_PROFILED_HOUSEHOLD, equipment_inferences.c.name.in_(HOME_EQUIPMENT))
)
_ATTRIBUTES = select(customers.c.id, customers.c.attributes).where(IS_PROFILED_HOUSEHOLD)
_OF_CUSTOMERS = {query: query.where(customers.c.id.in_(bindparam("ids"))) for query in (_INFERRED, _ATTRIBUTES)}


def known_equipment(connection: Connection, customer_ids: Sequence[str] | None = None) -> dict[str, dict[str, float]]:
    """Give probabilities by customer and then equipment, for these customers or for all, as of the last fleet run.

    The utility's record takes an inference's place, as 1 or 0. What is unknown is absent, and so are businesses, those
    who opted out, and e-bikes.
    """
    found: dict[str, dict[str, float]] = defaultdict(dict)
    for customer_id, name, probability in _rows(connection, _INFERRED, customer_ids):
        found[customer_id][name] = probability
    for customer_id, records in read_equipment_records(connection, customer_ids).items():
        found[customer_id] |= {name: float(record.present) for name, record in records.items()}
    return dict(found)


def read_equipment_records(
    connection: Connection, customer_ids: Sequence[str] | None = None
) -> dict[str, dict[str, EquipmentRecord]]:
    """Read the records of these customers, or of all, without businesses, those who opted out and those with none."""
    rows = _rows(connection, _ATTRIBUTES, customer_ids)
    return {customer_id: records for customer_id, attributes in rows if (records := equipment_records(attributes))}


def _rows(connection: Connection, query: Select[*tuple[Any, ...]], customer_ids: Sequence[str] | None) -> Iterator[Any]:
    if customer_ids is None:
        yield from connection.execute(query)
    for ids in batches(customer_ids or []):
        yield from fetch(connection, _OF_CUSTOMERS[query], ids=ids)
