"""Writes and lists tariffs, and who is on which."""

from collections.abc import Sequence
from datetime import date

from sqlalchemy import delete, func, select

from meterlens_shared.errors import Conflict, NotFound
from meterlens_shared.platform import Platform
from meterlens_shared.pricing import Schedule
from meterlens_shared.schemas.nilm.tariffs import Tariff, TariffTerms
from meterlens_shared.store.database import batches, upsert
from meterlens_shared.store.records.customers import get_customer
from meterlens_shared.store.records.tariffs import get_tariff, tariff_schedules
from meterlens_shared.store.tables.records import customers
from meterlens_shared.store.tables.tariffs import tariff_assignments, tariffs


def read_tariff(platform: Platform, tariff_id: str) -> Tariff:
    with platform.records.read() as connection:
        return get_tariff(connection, tariff_id)


def list_tariffs(platform: Platform, after: str = "", limit: int | None = None) -> list[Tariff]:
    query = select(tariffs).where(tariffs.c.id > after).order_by(tariffs.c.id).limit(limit)
    with platform.records.read() as connection:
        return [Tariff(id=row.id, **row.terms) for row in connection.execute(query)]


def write_tariff(platform: Platform, tariff_id: str, terms: TariffTerms) -> None:
    with platform.records.write() as connection:
        upsert(connection, tariffs, [{"id": tariff_id, "terms": terms.model_dump(mode="json")}])


def delete_tariff(platform: Platform, tariff_id: str) -> None:
    """Delete a tariff, or raise if any customer has or had it."""
    with platform.records.write() as connection:
        connection.execute(select(tariffs.c.id).filter_by(id=tariff_id).with_for_update())
        get_tariff(connection, tariff_id)
        users = select(func.count(tariff_assignments.c.customer_id.distinct())).filter_by(tariff_id=tariff_id)
        if count := connection.scalar(users):
            raise Conflict(
                f"Tariff {tariff_id!r} prices the bills of {count} customer(s). To take it off offer, set `closed`."
            )
        connection.execute(delete(tariffs).filter_by(id=tariff_id))


def read_schedule(platform: Platform, customer_id: str) -> Schedule:
    with platform.records.read() as connection:
        get_customer(connection, customer_id)
        return tariff_schedules(connection, [customer_id])[customer_id]


def write_assignments(platform: Platform, tariff_id: str, customer_ids: Sequence[str], since: date) -> None:
    """Put customers on a tariff from a date: all of them, or none if the tariff or any of them is unknown."""
    with platform.records.write() as connection:
        connection.execute(select(tariffs.c.id).filter_by(id=tariff_id).with_for_update(read=True))
        get_tariff(connection, tariff_id)
        queries = (select(customers.c.id).where(customers.c.id.in_(ids)) for ids in batches(customer_ids))
        known = {id_ for query in queries for id_ in connection.scalars(query.with_for_update(read=True))}
        if unknown := [id_ for id_ in customer_ids if id_ not in known]:
            more = f", nor {len(unknown) - 1} more of these" if len(unknown) > 1 else ""
            raise NotFound(f"There is no customer {unknown[0]!r}{more}. Nobody was assigned.")
        rows = [{"customer_id": id_, "since": since.isoformat(), "tariff_id": tariff_id} for id_ in sorted(known)]
        upsert(connection, tariff_assignments, rows)


def delete_assignment(platform: Platform, customer_id: str, since: date) -> None:
    with platform.records.write() as connection:
        get_customer(connection, customer_id)
        statement = delete(tariff_assignments).filter_by(customer_id=customer_id, since=since.isoformat())
        if not connection.execute(statement).rowcount:
            raise NotFound(f"No tariff of customer {customer_id!r} begins on {since}.")
