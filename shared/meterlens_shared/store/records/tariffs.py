"""Reads tariffs, and who is on which."""

from collections.abc import Sequence
from datetime import date

from sqlalchemy import Connection, select

from meterlens_shared.errors import NotFound
from meterlens_shared.pricing import Schedule
from meterlens_shared.schemas.nilm.tariffs import Tariff
from meterlens_shared.store.database import batches
from meterlens_shared.store.tables.tariffs import tariff_assignments, tariffs


def get_tariff(connection: Connection, tariff_id: str) -> Tariff:
    if (terms := connection.scalar(select(tariffs.c.terms).filter_by(id=tariff_id))) is None:
        raise NotFound(f"There is no tariff {tariff_id!r}. Create it with PUT /v1/nilm/tariffs/{{id}}.")
    return Tariff(id=tariff_id, **terms)


def tariff_schedules(connection: Connection, customer_ids: Sequence[str]) -> dict[str, Schedule]:
    """Read each customer's tariffs in order of date. One who has none gets an empty schedule."""
    schedules: dict[str, Schedule] = {customer_id: [] for customer_id in customer_ids}
    known: dict[str, Tariff] = {}
    query = select(tariff_assignments, tariffs.c.terms).join(tariffs).order_by(tariff_assignments.c.since)
    for ids in batches(list(schedules)):
        for row in connection.execute(query.where(tariff_assignments.c.customer_id.in_(ids))):
            if row.tariff_id not in known:
                known[row.tariff_id] = Tariff(id=row.tariff_id, **row.terms)
            schedules[row.customer_id].append((date.fromisoformat(row.since), known[row.tariff_id]))
    return schedules
