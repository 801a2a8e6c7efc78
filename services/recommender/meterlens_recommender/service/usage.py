"""Customers' load shapes, from the readings of the supplies that they have now."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from meterlens_recommender.ml.features.load_shape import SupplyUse, load_shape
from meterlens_shared.consumption.needs import OFFERS
from meterlens_shared.consumption.repository import SUPPLIES_PER_QUERY, read_supplies
from meterlens_shared.consumption.spans import Subject, Supply
from meterlens_shared.platform import Platform
from meterlens_shared.series.arrays import DAY_S
from meterlens_shared.store.database import batches


class Usage(NamedTuple):
    figures: dict[str, float]  # empty where there are too few readings
    until_s: int | None
    reads_zero: bool = False  # on every supply, which leaves no figures


def read_usage(platform: Platform, subjects: Mapping[str, Subject]) -> dict[str, Usage]:
    """Get each customer's load shape, from the cache where their readings are unchanged."""
    usage: dict[str, Usage] = {}
    for batch in batches(list(subjects.items()), SUPPLIES_PER_QUERY):
        usage |= _cached(platform, dict(batch))
    return usage


def _cached(platform: Platform, subjects: Mapping[str, Subject]) -> dict[str, Usage]:
    computed: dict[str, Usage] = {}

    def compute(customer_id: str) -> Usage:
        if not computed:  # the first miss reads the whole batch, in one query
            computed.update(_compute(platform, subjects))
        return computed[customer_id]

    return {
        id_: platform.cache.get(("load shape", subject.version), partial(compute, id_))
        if subject.spans
        else Usage({}, None)
        for id_, subject in subjects.items()
    }


def _compute(platform: Platform, subjects: Mapping[str, Subject]) -> dict[str, Usage]:
    supplies = {customer_id: _recent_supplies(subject) for customer_id, subject in subjects.items()}
    readings = read_supplies(platform, [supply for own in supplies.values() for supply in own])
    usage = {}
    for customer_id, own in supplies.items():
        read = [SupplyUse(next(readings), _timezone(supply)) for supply in own]
        found = [use for use in read if not use.reads_zero]
        figures = load_shape(found)
        until_s = max(int(use.readings.end[-1]) for use in found if len(use.readings)) if figures else None
        usage[customer_id] = Usage(figures, until_s, reads_zero=not figures and len(found) < len(read))
    return usage


def _recent_supplies(subject: Subject) -> list[Supply]:
    """Narrow the supplies to the year before the latest reading of any, which leaves nothing of one long stopped."""
    if not OFFERS.is_met(subject):
        return []
    supplies = OFFERS.supplies(subject)
    until_s = max(supply[-1].last_s for supply in supplies)
    since_s = until_s - OFFERS.history_days * DAY_S
    return [tuple(span.between(since_s, until_s) for span in supply) for supply in supplies]


def _timezone(supply: Supply) -> str | None:
    return next((span.meter.timezone for span in reversed(supply) if span.meter.timezone), None)
