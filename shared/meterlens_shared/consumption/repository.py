"""Reads subjects and their readings from the store, for one or for a shard in the same few queries."""

from collections.abc import Iterator, Mapping, Sequence

from meterlens_shared.clock import BEGINNING_S, FOREVER_S
from meterlens_shared.consumption.spans import Span, Subject, Supply, Tenure
from meterlens_shared.consumption.tenures import tenures_by_customer
from meterlens_shared.platform import Platform
from meterlens_shared.series.arrays import Channel, Intervals
from meterlens_shared.store.database import batches
from meterlens_shared.store.series.extents import get_extents
from meterlens_shared.store.series.readings import CHANNELS, read_many_meters
from meterlens_shared.store.series.stretches import get_stretches

SUPPLIES_PER_QUERY = 50  # three years of their quarter-hours take about 130 MB


def subjects_of(platform: Platform, tenures: Mapping[str, Sequence[Tenure]]) -> dict[str, Subject]:
    """Make a subject of each named list of tenures."""
    meter_ids = list({tenure.meter.id for own in tenures.values() for tenure in own})
    with platform.series.read() as connection:
        # The versions come first, so that readings that arrive meanwhile can never hide behind a newer one.
        extents = get_extents(connection, "readings", meter_ids)
        stretches = get_stretches(connection, list(extents))

    def span(tenure: Tenure) -> Span | None:
        meter_id = tenure.meter.id
        own = {channel: stretches.get((meter_id, channel), []) for channel in CHANNELS}
        return Span.of(tenure, extents[meter_id].version, own) if meter_id in extents else None

    return {name: Subject(tuple(own), tuple(filter(None, map(span, own)))) for name, own in tenures.items()}


def subject_of(platform: Platform, tenures: Sequence[Tenure]) -> Subject:
    """Make one subject of these tenures: a meter's, or a group's."""
    return subjects_of(platform, {"": tenures})[""]


def customer_subjects(platform: Platform, customer_ids: Sequence[str]) -> dict[str, Subject]:
    """Make each customer's subject. It is empty for an unknown id, and consent is the caller's to check."""
    with platform.records.read() as connection:
        tenures = tenures_by_customer(connection, customer_ids)
    return subjects_of(platform, tenures)


def read_supplies(
    platform: Platform,
    supplies: Sequence[Supply],
    channel: Channel = "import",
    since_s: int = BEGINNING_S,
    until_s: int = FOREVER_S,
) -> Iterator[Intervals]:
    """Yield each supply's plausible readings that lie wholly in [since, until).

    To give supplies periods of their own, narrow their spans with `Span.between`.
    """
    for some in batches(supplies, SUPPLIES_PER_QUERY):
        narrowed = [[span.between(since_s, until_s) for span in supply] for supply in some]
        spans = [span for supply in narrowed for span in supply if span.stretches(channel)]
        found = {}
        if spans:
            meter_ids = list({span.meter.id for span in spans})
            first_s = min(span.first_s for span in spans)
            last_s = max(span.last_s for span in spans)
            with platform.series.read() as connection:
                found = read_many_meters(connection, meter_ids, channel, first_s, last_s)
        for supply in narrowed:
            parts = [
                found[span.meter.id].within(span.first_s, span.last_s) for span in supply if span.meter.id in found
            ]
            yield (parts[0] if len(parts) == 1 else Intervals.joined([Intervals.empty(), *parts])).plausible()
