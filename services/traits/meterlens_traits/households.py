"""Households, their meters and the versions of their readings. Nobody who opted out is ever found here."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select

from meterlens_shared.errors import MeterlensError
from meterlens_shared.platform import Platform
from meterlens_shared.store.customers import get_profiled_household
from meterlens_shared.store.database import IDS_PER_QUERY, batches
from meterlens_shared.store.extents import Extent, get_extents
from meterlens_shared.store.tables.records import customers, meters, tenures
from meterlens_shared.store.tables.series import extents
from meterlens_shared.store.traits import IS_PROFILED_HOUSEHOLD

_SUPPLIES = (
    select(tenures.c.customer_id, tenures.c.meter_id, meters.c.timezone, tenures.c.since_s, tenures.c.until_s)
    .select_from(tenures.join(customers).join(meters))
    .where(IS_PROFILED_HOUSEHOLD)
    .order_by(tenures.c.meter_id, tenures.c.since_s)
)
_OF_CUSTOMERS = _SUPPLIES.where(tenures.c.customer_id.in_(bindparam("ids")))
METERED_IDS = select(customers.c.id).where(
    IS_PROFILED_HOUSEHOLD, select(tenures).where(tenures.c.customer_id == customers.c.id).exists()
)


class Supply(NamedTuple):
    """A meter, for the time in which it was the household's."""

    meter_id: str
    timezone: str | None
    since_s: int
    until_s: int


class Household(NamedTuple):
    id: str
    supplies: tuple[Supply, ...]
    extents: tuple[Extent | None, ...]  # One for each supply.

    @property
    def data_version(self) -> str:
        return hashlib.blake2b(repr(self).encode(), digest_size=12).hexdigest()


def get_households(
    platform: Platform, records: Connection, customer_ids: Sequence[str]
) -> tuple[list[Household], dict[str, MeterlensError]]:
    """Those of the customers who are households, with or without a meter, and why each of the others is not."""
    supplies, refusals = supplies_of(records, customer_ids), {}
    for customer_id in set(customer_ids) - supplies.keys():
        try:
            get_profiled_household(records, customer_id)
            supplies[customer_id] = ()
        except MeterlensError as error:
            refusals[customer_id] = error
    return _with_extents(platform, supplies), refusals


def supplies_of(records: Connection, customer_ids: Sequence[str]) -> dict[str, tuple[Supply, ...]]:
    found: dict[str, tuple[Supply, ...]] = defaultdict(tuple)
    for customer_id, *supply in records.execute(_OF_CUSTOMERS, {"ids": customer_ids}).all():
        found[customer_id] += (Supply(*supply),)
    return dict(found)


def find_households(platform: Platform, customer_ids: Sequence[str]) -> Iterator[Household]:
    """In the order given, leaving out those who are not households with a meter."""
    for ids in batches(customer_ids, IDS_PER_QUERY):
        with platform.records.read() as records:
            supplies = supplies_of(records, ids)
        yield from _with_extents(platform, {id_: supplies[id_] for id_ in ids if id_ in supplies})


def sample_households(platform: Platform, most: int, seen_at_s: int | None = None) -> list[str]:
    """The ids of a sample of the households with readings, or with readings on both sides of a time."""
    query = select(extents.c.owner_id).where(extents.c.kind == "readings")
    if seen_at_s is not None:
        query = query.where(extents.c.first_s <= seen_at_s, extents.c.last_s >= seen_at_s)
    with platform.series.read() as series:
        # Versions are random text, so their order is a fair draw. Spare meters make up for businesses.
        meter_ids = series.scalars(query.order_by(extents.c.version).limit(2 * most)).all()
    owners: dict[str, str] = {}
    with platform.records.read() as records:
        for ids in batches(meter_ids):
            owners |= {r.meter_id: r.customer_id for r in records.execute(_SUPPLIES.where(tenures.c.meter_id.in_(ids)))}
    return list(dict.fromkeys(owners[meter_id] for meter_id in meter_ids if meter_id in owners))[:most]


def _with_extents(platform: Platform, supplies: dict[str, tuple[Supply, ...]]) -> list[Household]:
    meter_ids = [supply.meter_id for own in supplies.values() for supply in own]
    with platform.series.read() as series:
        known = get_extents(series, "readings", meter_ids)
    return [Household(id_, own, tuple(known.get(supply.meter_id) for supply in own)) for id_, own in supplies.items()]
