"""Everything that the nilm service reads from the store, and the checkpoints that it writes there."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from meterlens_nilm.ml.equipment.supply import SupplyData
from meterlens_nilm.ml.features.grid import MAX_STEP_S
from meterlens_shared.consumption.repository import customer_subjects, read_supplies, subject_of
from meterlens_shared.consumption.spans import Span, Subject, Supply, Tenure
from meterlens_shared.consumption.tenures import current_tenure, customer_tenures
from meterlens_shared.errors import MeterlensError
from meterlens_shared.fingerprints import fingerprint
from meterlens_shared.jobs.runner import RunningJob
from meterlens_shared.ml.sun import Location, zone_location
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.nilm.equipment import EquipmentRecord
from meterlens_shared.series.arrays import DAY_S, Samples
from meterlens_shared.series.stretches import HOURLY_S, Stretch
from meterlens_shared.store.records.customers import get_profiled_household, profiling_refusals
from meterlens_shared.store.records.equipment import read_equipment_records
from meterlens_shared.store.series import samples
from meterlens_shared.store.series.extents import Extent, get_extent, get_extents
from meterlens_shared.store.series.files import read_chunks, replace_file


class Owner(NamedTuple):
    """The customer or the meter that a request names."""

    kind: Literal["customer", "meter"]
    id: str


@dataclass(frozen=True)
class Snapshot:
    """Which series a customer or a meter had at one moment, and their versions.

    An answer reads no series that its snapshot lacks. A version never recurs, but "no data" does, after an erasure, so
    data that arrived during a request could otherwise outlive its erasure in the cache.
    """

    readings: Subject
    power: Subject  # the same tenures, with the spans of their mains power
    weather_versions: Mapping[str, str]  # by site
    records: Mapping[str, EquipmentRecord]  # the customer's
    has_other_meters: bool = False  # where it is one meter's

    @property
    def supply_records(self) -> Mapping[str, EquipmentRecord]:
        """The records that hold for each supply. Of several, any one may be the one that has the equipment."""
        is_sole = len(self.readings.supplies) == 1 and not self.has_other_meters
        return {name: record for name, record in self.records.items() if is_sole or not record.present}

    @property
    def version(self) -> str:
        """Text that changes whenever an answer from this data would."""
        places = [(tenure.meter.latitude, tenure.meter.longitude) for tenure in self.readings.tenures]
        records = (self.records, self.has_other_meters)
        return fingerprint(self.readings.version, self.power.version, self.weather_versions, places, records)


def read_snapshot(platform: Platform, owner: Owner) -> Snapshot:
    """Take the snapshot of a customer, or of a meter's current tenure. Raise if they may not be profiled."""
    if owner.kind == "meter":
        tenures = [read_profiled_tenure(platform, owner.id)]
    else:
        with platform.records.read() as connection:
            get_profiled_household(connection, owner.id)
            tenures = customer_tenures(connection, owner.id)
    snapshot = _snapshots_of(platform, {owner.id: subject_of(platform, tenures)})[owner.id]
    if owner.kind == "meter" and snapshot.records:
        with platform.records.read() as connection:
            return replace(
                snapshot, has_other_meters=len(customer_tenures(connection, str(tenures[0].meter.customer_id))) > 1
            )
    return snapshot


def read_snapshots(
    platform: Platform, customer_ids: Sequence[str]
) -> tuple[dict[str, Snapshot], dict[str, MeterlensError]]:
    """Take the snapshots of those customers who may be profiled, and give the reason for each of the others."""
    with platform.records.read() as connection:
        refusals = profiling_refusals(connection, customer_ids)
    subjects = customer_subjects(platform, [id_ for id_ in customer_ids if id_ not in refusals])
    return _snapshots_of(platform, subjects), refusals


def read_profiled_tenure(platform: Platform, meter_id: str) -> Tenure:
    """Read a meter's current tenure. Raise if it has a customer who may not be profiled."""
    with platform.records.read() as connection:
        tenure = current_tenure(connection, meter_id)
        if tenure.meter.customer_id is not None:
            get_profiled_household(connection, tenure.meter.customer_id)
    return tenure


def snapshot_of(platform: Platform, subject: Subject) -> Snapshot:
    """Take a subject's snapshot. Consent is the caller's to check."""
    return _snapshots_of(platform, {"": subject})[""]


def _snapshots_of(platform: Platform, subjects: Mapping[str, Subject]) -> dict[str, Snapshot]:
    meters = [tenure.meter for subject in subjects.values() for tenure in subject.tenures]
    with platform.series.read() as connection:
        power = get_extents(connection, "power", list({meter.id for meter in meters}))
        weather = get_extents(connection, "weather", list({meter.site_id for meter in meters if meter.site_id}))
    with platform.records.read() as connection:
        records = read_equipment_records(connection, list({meter.customer_id for meter in meters if meter.customer_id}))

    def snapshot(subject: Subject) -> Snapshot:
        spans = (_power_span(tenure, power[tenure.meter.id]) for tenure in subject.tenures if tenure.meter.id in power)
        site_ids = {tenure.meter.site_id for tenure in subject.tenures}
        versions = {site_id: weather[site_id].version for site_id in weather.keys() & site_ids}
        own_records = records.get(subject.tenures[0].meter.customer_id or "", {}) if subject.tenures else {}
        return Snapshot(subject, Subject(subject.tenures, tuple(filter(None, spans))), versions, own_records)

    return {name: snapshot(subject) for name, subject in subjects.items()}


def _power_span(tenure: Tenure, extent: Extent) -> Span | None:
    # An extent of power ends on its last sample, and a span just after.
    return Span.of(tenure, extent.version, {"import": [Stretch(extent.first_s, extent.last_s + 1, MAX_STEP_S)]})


def read_supply_data(platform: Platform, supplies: Sequence[tuple[Snapshot, Supply]]) -> Iterator[SupplyData | None]:
    """Yield each supply's readings with its site's temperatures, or None if it has no import of an hour or shorter.

    Each site is read once.
    """
    site_ids = [site_with_weather(snapshot, supply) for snapshot, supply in supplies]
    periods = [(supply[0].first_s - 3 * DAY_S, supply[-1].last_s + DAY_S) for _, supply in supplies]
    bounds_by_site: dict[str | None, list[int]] = defaultdict(list)
    for site_id, period in zip(site_ids, periods, strict=True):
        bounds_by_site[site_id] += period
    with platform.series.read() as connection:
        weather = {
            site_id: samples.read_observed_weather(connection, site_id, min(bounds), max(bounds))
            for site_id, bounds in bounds_by_site.items()
            if site_id
        }
    own = [supply for _, supply in supplies]
    found = zip(own, read_supplies(platform, own), read_supplies(platform, own, "export"), strict=True)
    for (supply, all_imported, exported), site_id, period in zip(found, site_ids, periods, strict=True):
        temperatures = weather[site_id] if site_id else Samples.empty()
        temperatures = temperatures[slice(*temperatures.time.searchsorted(period))]
        imported = all_imported.no_longer_than(HOURLY_S)
        yield SupplyData(imported, exported, temperatures, *place_of(supply)) if len(imported) else None


def place_of(supply: Supply) -> tuple[str, Location]:
    """Return the time zone and the location of the latest meter that has them."""
    meters = [span.meter for span in reversed(supply)]
    timezone = next((meter.timezone for meter in meters if meter.timezone), "UTC")
    for meter in meters:
        if meter.latitude is not None and meter.longitude is not None:
            return timezone, Location(meter.latitude, meter.longitude)
    return timezone, zone_location(timezone)


def site_with_weather(snapshot: Snapshot, supply: Supply) -> str | None:
    site_ids = (span.meter.site_id for span in reversed(supply))
    return next((site_id for site_id in site_ids if site_id in snapshot.weather_versions), None)


def read_power(
    platform: Platform, meter_id: str, since_s: int, until_s: int, appliance: str = samples.MAINS
) -> Samples:
    """Read the power of a meter's mains, or of one of its sub-meters, in [since, until)."""
    with platform.series.read() as connection:
        return samples.read_power(connection, meter_id, since_s, until_s, appliance)


def read_power_span(platform: Platform, tenure: Tenure) -> Span | None:
    """Find the time in which a tenure has mains power."""
    with platform.series.read() as connection:
        extent = get_extent(connection, "power", tenure.meter.id)
    return _power_span(tenure, extent) if extent else None


def read_submetered_appliances(platform: Platform) -> dict[str, list[str]]:
    """List the sub-metered appliances of each meter that has any."""
    appliances = defaultdict(list)
    with platform.series.read() as connection:
        for meter_id, appliance in samples.submetered_appliances(connection):
            appliances[meter_id].append(appliance)
    return appliances


def read_checkpoint(job: RunningJob) -> bytes:
    """Read what an earlier attempt at this job saved, which may be nothing."""
    return b"".join(read_chunks(job.platform.series, job.checkpoint_id))


def write_checkpoint(job: RunningJob, checkpoint: bytes) -> None:
    """Replace a job's checkpoint. The runner deletes it when the job ends."""
    replace_file(job.platform.series, job.checkpoint_id, checkpoint)
