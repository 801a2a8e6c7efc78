"""What the store knows of customers, in the form that the model takes. Contact fields are never part of it."""

from collections.abc import Collection, Iterator, Sequence
from datetime import timedelta
from functools import lru_cache
from sys import intern
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row

from meterlens_recommender.encoding import ATTRIBUTE, TRAIT, USAGE, Value
from meterlens_recommender.feedback import Histories, Scale, histories
from meterlens_recommender.load_shape import load_shape
from meterlens_shared.clock import FOREVER_S, now
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.records import Customer
from meterlens_shared.series import DAY_S
from meterlens_shared.store.database import Database
from meterlens_shared.store.extents import get_extents
from meterlens_shared.store.meters import tenures_by_customer
from meterlens_shared.store.offers import events_of, ratings_of
from meterlens_shared.store.readings import read_readings
from meterlens_shared.store.traits import inferred_traits

# A whole year where there is one, so that the season of the request does not matter.
USAGE_S = 364 * DAY_S
SHOWING_COUNTS_FOR = timedelta(days=90)


class _Readings(NamedTuple):
    meter_id: str
    timezone: str | None
    since_s: int
    version: str  # changes with the data, which ends the life of a cached shape


class Known(NamedTuple):
    profile: dict[str, Value]
    readings_until_s: int | None


def attributes_of(customer: Customer) -> dict[str, Value]:
    return customer.attributes | ({"class": customer.customer_class} if customer.customer_class else {})


@lru_cache(maxsize=10_000)
def _usage(series: Database, meters: tuple[_Readings, ...]) -> dict[str, float]:
    with series.read() as connection:
        found = [(read_readings(connection, m.meter_id, "import", m.since_s).plausible(), m.timezone) for m in meters]
    return {f"{USAGE}:{name}": value for name, value in load_shape(found).items()}


def _usages(platform: Platform, customer_ids: Sequence[str]) -> dict[str, tuple[dict[str, float], int]]:
    """The load shape of the meters that each customer has now, since they got them, and where its readings end."""
    with platform.records.read() as connection:
        tenures = tenures_by_customer(connection, customer_ids)
    with platform.series.read() as connection:
        extents = get_extents(connection, "readings", [t.meter.id for own in tenures.values() for t in own])
    usages = {}
    for customer_id, own in tenures.items():
        current = [(t, extents[t.meter.id]) for t in own if t.until_s == FOREVER_S and t.meter.id in extents]
        meters = tuple(
            _Readings(t.meter.id, t.meter.timezone, max(t.since_s, extent.last_s - USAGE_S), extent.version)
            for t, extent in current
        )
        if meters and (usage := _usage(platform.series, meters)):
            usages[customer_id] = usage, max(extent.last_s for _, extent in current)
    return usages


def read_profiles(platform: Platform, customers: Sequence[Customer], sources: Collection[str]) -> list[Known]:
    """Attributes, and usage and traits if they are among `sources`."""
    ids = [customer.id for customer in customers]
    usages, traits = _usages(platform, ids) if USAGE in sources else {}, {}
    if TRAIT in sources:
        with platform.records.read() as connection:
            traits = inferred_traits(connection, ids)
    known = []
    for customer in customers:
        usage, until_s = usages.get(customer.id, ({}, None))
        profile = {intern(f"{ATTRIBUTE}:{name}"): value for name, value in attributes_of(customer).items()}
        profile |= {intern(f"{TRAIT}:{name}"): value for name, value in traits.get(customer.id, {}).items()}
        known.append(Known(profile | usage, until_s))
    return known


def current_events(connection: Connection, customer_ids: Sequence[str]) -> Iterator[Row[Any]]:
    since = now() - SHOWING_COUNTS_FOR
    return (event for event in events_of(connection, customer_ids) if event.kind != "shown" or event.time > since)


def read_histories(
    platform: Platform, customer_ids: Sequence[str], offer_ids: Sequence[str], scale: Scale
) -> Histories:
    with platform.records.read() as connection:
        ratings, events = ratings_of(connection, customer_ids), current_events(connection, customer_ids)
        return histories(customer_ids, offer_ids, scale, ratings, events)
