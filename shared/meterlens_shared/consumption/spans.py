"""Which meter counts for a customer or a group, and when."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from meterlens_shared.clock import BEGINNING_S, FOREVER_S, now, to_seconds
from meterlens_shared.fingerprints import fingerprint
from meterlens_shared.schemas.data.records import Meter
from meterlens_shared.series.arrays import DAY_S, Channel, Intervals
from meterlens_shared.series.stretches import Stretch, bounds_without_strays, cut

# How far a replacement's first reading may lie before, and after, the old meter's last.
MAX_OVERLAP_S = DAY_S
MAX_GAP_S = 14 * DAY_S


@dataclass(frozen=True)
class Tenure:
    """The time in which a meter's data is one customer's. `meter.customer_id` is that customer."""

    meter: Meter
    since_s: int = BEGINNING_S
    until_s: int = FOREVER_S

    def covers(self, time_s: float) -> bool:
        return self.since_s <= time_s < self.until_s

    @property
    def is_current(self) -> bool:
        return self.covers(to_seconds(now()))

    def own(self, readings: Intervals) -> Intervals:
        """Keep the readings of this tenure. One that spans a change of customer is shown to neither of them."""
        return readings.within(self.since_s, self.until_s)


@dataclass(frozen=True)
class Span:
    """The plausible readings of a tenure, from `first_s` to `last_s`."""

    tenure: Tenure
    first_s: int
    last_s: int
    version: str  # changes with the meter's readings
    meter_stretches: Mapping[Channel, Sequence[Stretch]]  # over the meter's whole life, without strays

    @classmethod
    def of(cls, tenure: Tenure, version: str, stretches: Mapping[Channel, Sequence[Stretch]]) -> Self | None:
        """Make the span of a tenure, or None where it has no readings but stray ones."""
        tomorrow_s = to_seconds(now()) + DAY_S  # release 0.1 stored readings from the future
        parts = [part for whole in stretches.values() for part in whole if part.start_s < tomorrow_s]
        life = bounds_without_strays(parts)
        if life is None:
            return None
        stretches = {channel: cut(whole, *life) for channel, whole in stretches.items()}
        own = [part for whole in stretches.values() for part in cut(whole, tenure.since_s, tenure.until_s)]
        bounds = life if own == parts else bounds_without_strays(own)
        return cls(tenure, *bounds, version, stretches) if bounds else None

    @property
    def meter(self) -> Meter:
        return self.tenure.meter

    def stretches(self, channel: Channel) -> list[Stretch]:
        return cut(self.meter_stretches.get(channel, ()), self.first_s, self.last_s)

    def between(self, since_s: int, until_s: int) -> Self:
        """Narrow the span to a period. Outside it, the result is empty."""
        if since_s <= self.first_s and self.last_s <= until_s:
            return self
        first_s = max(self.first_s, since_s)
        return replace(self, first_s=first_s, last_s=max(min(self.last_s, until_s), first_s))

    def replaces(self, old: "Span") -> bool:
        """Tell whether this meter began to read as that one stopped, with no sign that they serve different places."""
        began_s = min(own[0].start_s for own in self.meter_stretches.values() if own)
        stopped_s = max(own[-1].end_s for own in old.meter_stretches.values() if own)
        customers = {self.meter.customer_id, old.meter.customer_id} - {None}
        sites = {self.meter.site_id, old.meter.site_id} - {None}
        return (
            -MAX_OVERLAP_S <= began_s - stopped_s <= MAX_GAP_S
            and self.first_s > old.first_s + DAY_S
            and len(customers) <= 1
            and len(sites) <= 1
        )


Supply = tuple[Span, ...]  # One meter, or those that replaced one another, in order and without overlap.


@dataclass(frozen=True)
class Subject:
    """A customer, a meter or a group: its tenures, past and present, and the spans of those that have readings."""

    tenures: tuple[Tenure, ...]
    spans: tuple[Span, ...]

    @cached_property
    def supplies(self) -> list[Supply]:
        """The spans, with each replaced meter joined to its successor so that the two are never added up."""
        return _join_replacements(self.spans)

    @property
    def current_supplies(self) -> list[Supply]:
        """The supplies that are the subject's today."""
        return [supply for supply in self.supplies if supply[-1].tenure.is_current]

    @property
    def unread(self) -> list[Tenure]:
        """The tenures that have no readings."""
        read = {(span.meter.id, span.tenure.since_s) for span in self.spans}
        return [tenure for tenure in self.tenures if (tenure.meter.id, tenure.since_s) not in read]

    @property
    def version(self) -> str:
        """Text that changes with the subject's meters, their places and their readings. Results store it."""
        places = [
            (t.meter.id, t.meter.timezone, t.meter.site_id, t.meter.country, t.meter.subdivision) for t in self.tenures
        ]
        times = [(tenure.since_s, tenure.until_s, tenure.is_current) for tenure in self.tenures]
        supplies = [[(span.meter.id, span.version) for span in supply] for supply in self.supplies]
        return fingerprint(places, times, supplies)


def _join_replacements(spans: Iterable[Span]) -> list[Supply]:
    supplies: list[Supply] = []
    ends: list[tuple[int, int]] = []  # each supply's end and index, sorted, so that a large group is searched quickly
    for span in sorted(spans, key=lambda span: span.first_s):
        first = bisect_left(ends, (span.first_s - MAX_GAP_S, 0))
        last = bisect_right(ends, (span.first_s + MAX_OVERLAP_S, len(supplies)))
        stopped = [end for end in ends[first:last] if span.replaces(supplies[end[1]][-1])]
        if stopped:
            # In a group, the customer's own old meter comes before one that has no customer.
            end = max(stopped, key=lambda end: supplies[end[1]][-1].meter.customer_id == span.meter.customer_id)
            ends.remove(end)
            index = end[1]
            *earlier, old = supplies[index]
            supplies[index] = (*earlier, old.between(old.first_s, span.first_s), span)
        else:
            index = len(supplies)
            supplies.append((span,))
        insort(ends, (span.last_s, index))
    return supplies
