"""Households and their meters. A business, or a customer who opted out, is never found here."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from sqlalchemy import Connection, bindparam, select

from meterlens_shared.consumption.repository import customer_subjects
from meterlens_shared.consumption.spans import Subject
from meterlens_shared.consumption.tenures import tenures_by_customer
from meterlens_shared.jobs.fleet import each_customer
from meterlens_shared.ml.split import sample
from meterlens_shared.platform import Platform
from meterlens_shared.store.database import batches
from meterlens_shared.store.queries import fetch
from meterlens_shared.store.records.customers import get_profiled_household
from meterlens_shared.store.records.traits import IS_PROFILED_HOUSEHOLD
from meterlens_shared.store.tables.records import customers, tenures
from meterlens_shared.store.tables.series import extents

METERS_PER_SAMPLED_HOUSEHOLD = 2  # the spare ones make up for businesses

METERED_IDS = select(customers.c.id).where(
    IS_PROFILED_HOUSEHOLD, select(tenures).where(tenures.c.customer_id == customers.c.id).exists()
)
_PROFILED_IDS = select(customers.c.id).where(IS_PROFILED_HOUSEHOLD, customers.c.id.in_(bindparam("ids")))
_LOCK_PROFILED = _PROFILED_IDS.order_by(customers.c.id).with_for_update(read=True)
_OWNERS = (
    select(tenures.c.meter_id, tenures.c.customer_id)
    .join(customers)
    .where(IS_PROFILED_HOUSEHOLD, tenures.c.meter_id.in_(bindparam("ids")))
    .order_by(tenures.c.since_s)
)


@dataclass(frozen=True)
class Household:
    id: str
    subject: Subject

    @cached_property
    def data_version(self) -> str:
        return self.subject.version


def get_household(platform: Platform, customer_id: str) -> Household:
    """Read one household, or raise the reason why the customer is not one."""
    with platform.records.read() as connection:
        get_profiled_household(connection, customer_id)
    return Household(customer_id, customer_subjects(platform, [customer_id])[customer_id])


def find_households(platform: Platform, customer_ids: Sequence[str]) -> list[Household]:
    """Read those of a batch of customers who are households, with or without a meter, in the order given."""
    with platform.records.read() as connection:
        profiled = {id_ for (id_,) in fetch(connection, _PROFILED_IDS, ids=customer_ids)}
    subjects = customer_subjects(platform, [id_ for id_ in customer_ids if id_ in profiled])
    return [Household(id_, subject) for id_, subject in subjects.items()]


def households_or_errors(platform: Platform, customer_ids: Sequence[str]) -> dict[str, Household | Exception]:
    """Read each of a batch of customers as a household, or give the reason why they are not one."""
    found = {household.id: household for household in find_households(platform, customer_ids)}
    return each_customer(customer_ids, lambda id_: found.get(id_) or get_household(platform, id_))


def sample_household_ids(platform: Platform, size: int, read_at_s: int | None = None) -> list[str]:
    """Choose up to `size` of the households with readings, or with readings on both sides of a time."""
    query = select(extents.c.owner_id).where(extents.c.kind == "readings")
    if read_at_s is not None:
        query = query.where(extents.c.first_s <= read_at_s, extents.c.last_s >= read_at_s)
    with platform.series.read() as connection:
        meter_ids = sample(connection.scalars(query), METERS_PER_SAMPLED_HOUSEHOLD * size)
    with platform.records.read() as connection:
        rows = (row for ids in batches(meter_ids) for row in connection.execute(_OWNERS, {"ids": ids}))
        owners = {row.meter_id: row.customer_id for row in rows}
    return list(dict.fromkeys(owners[meter_id] for meter_id in meter_ids if meter_id in owners))[:size]


def lock_unchanged(connection: Connection, households: Sequence[Household]) -> list[Household]:
    """Keep the households that still have their consent and the same meters, and hold them so until the write ends.

    Whoever was deleted, opted out or lost a meter while their traits were computed must not get a profile back.
    """
    ids = [household.id for household in households]
    current = tenures_by_customer(connection, [id_ for (id_,) in fetch(connection, _LOCK_PROFILED, ids=ids)])
    return [household for household in households if current.get(household.id) == list(household.subject.tenures)]
