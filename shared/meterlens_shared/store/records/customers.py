"""Customers."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, delete, select

from meterlens_shared.errors import MeterlensError, NotApplicable, NotFound, OptedOut
from meterlens_shared.schemas.data.records import Customer
from meterlens_shared.store.database import batches
from meterlens_shared.store.queries import fetch_dicts
from meterlens_shared.store.records.changes import apply_changes
from meterlens_shared.store.search import search_text
from meterlens_shared.store.tables import complete_metadata
from meterlens_shared.store.tables.forecast import issued_forecasts
from meterlens_shared.store.tables.records import customers

_FIELDS = tuple(Customer.model_fields)
_BY_IDS = select(*customers.c[_FIELDS]).where(customers.c.id.in_(bindparam("ids")))
_UNPROFILED = (("opted_out", True), ("customer_class", "business"))


def customer_from_row(row: Mapping[Any, Any]) -> Customer:
    return Customer.model_validate({name: row[name] for name in _FIELDS})


def get_customer(connection: Connection, customer_id: str) -> Customer:
    if (customer := get_customers(connection, [customer_id]).get(customer_id)) is None:
        raise _no_customer(customer_id)
    return customer


def get_customers(connection: Connection, customer_ids: Sequence[str]) -> dict[str, Customer]:
    """Return those of the customers who exist, by id."""
    rows = (row for ids in batches(customer_ids) for row in fetch_dicts(connection, _BY_IDS, ids=ids))
    return {row["id"]: customer_from_row(row) for row in rows}


def opted_out_ids(connection: Connection, customer_ids: Iterable[str | None]) -> set[str]:
    """Find those of the customers who have opted out. None stands for a meter with no customer."""
    is_listed = customers.c.id.in_(set(customer_ids) - {None})
    return set(connection.scalars(select(customers.c.id).where(is_listed, customers.c.opted_out)))


def get_profiled_household(connection: Connection, customer_id: str) -> Customer:
    """Return the customer, or raise if traits and appliance breakdowns may not be made for them."""
    customer = get_customer(connection, customer_id)
    if refusal := _profiling_refusal(customer):
        raise refusal
    return customer


def profiling_refusals(connection: Connection, customer_ids: Sequence[str]) -> dict[str, MeterlensError]:
    """Find those of the customers who may not be profiled, each with the error that says why."""
    found = get_customers(connection, customer_ids)
    refusals = {id_: _profiling_refusal(found[id_]) if id_ in found else _no_customer(id_) for id_ in customer_ids}
    return {id_: refusal for id_, refusal in refusals.items() if refusal}


def _no_customer(customer_id: str) -> NotFound:
    return NotFound(f"There is no customer {customer_id!r}. Create it with PUT /v1/customers/{{id}}, or import it.")


def _profiling_refusal(customer: Customer) -> MeterlensError | None:
    if customer.opted_out:
        return OptedOut(f"Customer {customer.id!r} has opted out of profiling.")
    if customer.customer_class == "business":
        return NotApplicable(f"Customer {customer.id!r} is a business, and this applies to households only.")
    return None


def list_customers(connection: Connection, after: str, limit: int, *conditions: ColumnElement[bool]) -> list[Customer]:
    """List customers in order of id."""
    query = select(customers).where(customers.c.id > after, *conditions).order_by(customers.c.id).limit(limit)
    return [customer_from_row(row) for row in connection.execute(query).mappings()]


def upsert_customers(connection: Connection, changes: Sequence[Mapping[str, Any]]) -> int:
    """Create or change customers, and return how many are new.

    Each change has `id` and any fields of `CustomerChange`, already validated.
    """
    created, altered = apply_changes(connection, customers, changes, lambda row: {"search_text": search_text(row)})
    # Only at the change: a routine sync must not take away the offers that such customers still get.
    unprofiled = [id_ for id_, name, value in altered if (name, value) in _UNPROFILED]
    forget_profiles(connection, unprofiled, keep_forecasts=True)
    return created


def forget_profiles(connection: Connection, customer_ids: Sequence[str], keep_forecasts: bool = False) -> None:
    """Delete what was inferred about these customers."""
    for ids in batches(customer_ids):
        for table in complete_metadata()["records"].tables.values():
            if table.info.get("profiling") and not (keep_forecasts and table is issued_forecasts):
                spared = [table.c.service != "load-forecast"] if keep_forecasts and "service" in table.c else []
                connection.execute(delete(table).where(table.c.customer_id.in_(ids), *spared))
