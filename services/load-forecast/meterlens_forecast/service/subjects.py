"""What is forecast: a meter, a customer or a group, with the place whose clock, holidays and weather apply."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from meterlens_forecast import repository
from meterlens_forecast.groups.repository import PORTFOLIO, GroupId, read_meters
from meterlens_forecast.groups.sums import MAX_DIRECT_METERS, SummedGroup, find_members
from meterlens_forecast.service.peers import PeerFinder, peer_versions
from meterlens_forecast.service.places import Place, Site, commonest_locality, place_of, read_sites
from meterlens_shared.clock import BEGINNING_S
from meterlens_shared.consumption import needs
from meterlens_shared.consumption.repository import customer_subjects, subject_of
from meterlens_shared.consumption.spans import Span, Subject, Supply, Tenure
from meterlens_shared.errors import NotEnoughData, NotFound
from meterlens_shared.fingerprints import fingerprint
from meterlens_shared.jobs.fleet import each_customer
from meterlens_shared.platform import Platform
from meterlens_shared.series.arrays import DAY_S

# A meter that is silent for this long leaves a total. A group waits longer: a meter that has lost its link still loads
# its feeder, whereas a customer's forecast stands beside their last 30 days.
MAX_SILENT_S = 30 * DAY_S
MAX_SILENT_IN_GROUP_S = 90 * DAY_S


@dataclass(frozen=True)
class ForecastSubject:
    consumption: Subject
    place: Place
    is_group: bool = False
    peers: tuple[Span, ...] = ()  # only where it has under a year of readings
    sums: SummedGroup | None = None  # of a large group, whose `consumption` is then empty

    @cached_property
    def supplies(self) -> list[Supply]:
        """The supplies whose total is forecast."""
        return needs.FORECAST.supplies(self.consumption)

    @property
    def max_silent_s(self) -> int:
        return MAX_SILENT_IN_GROUP_S if self.is_group else MAX_SILENT_S

    @cached_property
    def typical_end_s(self) -> int:
        """The time from which a supply's silence counts: a group's median end, and otherwise the latest."""
        ends = sorted(supply[-1].last_s for supply in self.supplies)
        return ends[len(ends) // 2 if self.is_group else -1]

    @property
    def first_s(self) -> int:
        return self.sums.extent_s[0] if self.sums else min(span.first_s for span in self.consumption.spans)

    @property
    def occupied_since_s(self) -> int:
        """When one of its meters last changed hands. Readings from before then are someone else's."""
        times = (tenure.meter.customer_since for tenure in self.consumption.tenures if tenure.since_s == BEGINNING_S)
        return max((int(time.timestamp()) for time in times if time), default=BEGINNING_S)

    @property
    def last_s(self) -> int:
        """The end of the readings that may be used. One meter with a wrong clock does not move it for a group."""
        if self.sums:
            return self.sums.extent_s[1]
        return min(max(supply[-1].last_s for supply in self.supplies), self.typical_end_s + self.max_silent_s)

    @property
    def version(self) -> str:
        """Text that changes with all the stored data that a forecast rests on."""
        readings = (self.sums.version, self.sums.customers) if self.sums else self.consumption.version
        return fingerprint(readings, self.place, self.is_group, peer_versions(self.peers))


def find_meter(platform: Platform, meter_id: str) -> ForecastSubject:
    """Make the subject of all a meter's readings, whoever the customer was."""
    return find_tenure(platform, Tenure(repository.read_meter(platform, meter_id)))


def find_tenure(platform: Platform, tenure: Tenure) -> ForecastSubject:
    subject = subject_of(platform, [tenure])
    return _make_subject(f"Meter {tenure.meter.id!r}", subject, _read_sites(platform, [subject]), PeerFinder(platform))


def find_group(platform: Platform, group: GroupId, meter_ids: list[str] | None = None) -> ForecastSubject:
    """Make a group's subject: from its meters if they are few, and else from its sums. The caller may know its ids."""
    members = (
        meter_ids if meter_ids is not None and len(meter_ids) <= MAX_DIRECT_METERS else find_members(platform, group)
    )
    if isinstance(members, SummedGroup):
        place = place_of(members.locality, read_sites(platform, [members.locality.site_id]))
        peers = PeerFinder(platform).find(place, *members.extent_s)
        return ForecastSubject(Subject((), ()), place, is_group=True, peers=peers, sums=members)
    if not members and group != PORTFOLIO:
        raise NotFound(f"No meter has {group.attribute} {group.value!r}. Set the attribute with a `meters` import.")
    subject = subject_of(platform, [Tenure(meter) for meter in read_meters(platform, members)])
    return _make_subject(group.name, subject, _read_sites(platform, [subject]), PeerFinder(platform), is_group=True)


def find_customer(platform: Platform, customer_id: str) -> ForecastSubject:
    found = find_customers(platform, [customer_id])[customer_id]
    if isinstance(found, Exception):
        repository.require_customer(platform, customer_id)  # an unknown id has no meter either
        raise found
    return found


def find_customers(platform: Platform, customer_ids: Sequence[str]) -> dict[str, ForecastSubject | Exception]:
    """Make each customer's subject, or the error that says why they have none, in the same few queries."""
    subjects = customer_subjects(platform, customer_ids)
    sites = _read_sites(platform, subjects.values())
    peers = PeerFinder(platform)

    def find(customer_id: str) -> ForecastSubject:
        subject = subjects[customer_id]
        if not any(tenure.is_current for tenure in subject.tenures):
            raise NotEnoughData(f"Customer {customer_id!r} has no meter. Set `customer_id` with PUT /v1/meters/{{id}}.")
        return _make_subject(f"Customer {customer_id!r}", subject, sites, peers)

    return each_customer(customer_ids, find)


def _make_subject(
    name: str, subject: Subject, sites: Mapping[str, Site], peers: PeerFinder, is_group: bool = False
) -> ForecastSubject:
    """Find a subject's place and peers. `name` is for the refusal where none of its meters has readings."""
    spans = (span for supply in needs.FORECAST.supplies(subject) for span in supply)
    meters = sorted((span.meter for span in spans), key=lambda meter: meter.id)
    if not meters:
        raise NotEnoughData(f"{name} has no readings. Import some with POST /v1/imports?kind=readings.")
    found = ForecastSubject(subject, place_of(commonest_locality(meters), sites), is_group)
    own_ids = (tenure.meter.id for tenure in subject.tenures)
    return replace(found, peers=peers.find(found.place, found.first_s, found.last_s, own_ids))


def _read_sites(platform: Platform, subjects: Iterable[Subject]) -> dict[str, Site]:
    return read_sites(platform, (span.meter.site_id for subject in subjects for span in subject.spans))
