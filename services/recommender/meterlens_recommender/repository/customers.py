"""Customers who have not opted out of profiling."""

from collections.abc import Sequence

from sqlalchemy import Connection, func, select

from meterlens_shared.schemas.data.records import Customer
from meterlens_shared.store.records.changes import missing_ids
from meterlens_shared.store.records.customers import get_customers
from meterlens_shared.store.tables.records import customers

IS_PROFILED = ~customers.c.opted_out


def count_profiled(connection: Connection) -> int:
    return connection.execute(select(func.count()).where(IS_PROFILED)).scalar_one()


def profiled_ids(connection: Connection) -> Sequence[str]:
    return connection.scalars(select(customers.c.id).where(IS_PROFILED)).all()


def profiled_customers(connection: Connection, customer_ids: Sequence[str]) -> list[Customer]:
    """Read a batch of customers in the order given, without those who are gone or have opted out."""
    found = get_customers(connection, customer_ids)
    return [found[id_] for id_ in customer_ids if id_ in found and not found[id_].opted_out]


def unknown_customer_ids(connection: Connection, customer_ids: list[str]) -> list[str]:
    return missing_ids(connection, customers, customer_ids)
