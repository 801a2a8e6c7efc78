"""Reads tariffs, and who is on which."""

from collections.abc import Sequence
from datetime import date

from sqlalchemy import Connection, bindparam, select

from meterlens_shared.errors import NotFound
from meterlens_shared.pricing import Schedule
from meterlens_shared.schemas.nilm.tariffs import Tariff
from meterlens_shared.store.database import batches
from meterlens_shared.store.queries import fetch
from meterlens_shared.store.tables.tariffs import tariff_assignments, tariffs

_SCHEDULES = (
    select(*tariff_assignments.c["customer_id", "since", "tariff_id"], tariffs.c.terms)
    .join(tariffs)
    .where(tariff_assignments.c.customer_id.in_(bindparam("ids")))
    .order_by(tariff_assignments.c.since)
)


def get_tariff(connection: Connection, tariff_id: str) -> Tariff:
    if (terms := connection.scalar(select(tariffs.c.terms).filter_by(id=tariff_id))) is None:
        raise NotFound(f"There is no tariff {tariff_id!r}. Create it with PUT /v1/nilm/tariffs/{{id}}.")
    return Tariff(id=tariff_id, **terms)


def tariff_schedules(connection: Connection, customer_ids: Sequence[str]) -> dict[str, Schedule]:
    """Read each customer's tariffs in order of date. One who has none gets an empty schedule."""
    schedules: dict[str, Schedule] = {customer_id: [] for customer_id in customer_ids}
    known: dict[str, Tariff] = {}
    for ids in batches(list(schedules)):
        for customer_id, since, tariff_id, terms in fetch(connection, _SCHEDULES, ids=ids):
            if tariff_id not in known:
                known[tariff_id] = Tariff(id=tariff_id, **terms)
            schedules[customer_id].append((date.fromisoformat(since), known[tariff_id]))
    return schedules
