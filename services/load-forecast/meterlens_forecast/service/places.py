"""Where most of a subject's meters are, which sets its clock, holidays, weather and sun."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from typing import NamedTuple

from meterlens_forecast import repository
from meterlens_forecast.closures.repository import read_closures
from meterlens_forecast.ml.features.regions import Region, find_subdivision, holiday_region
from meterlens_forecast.repository import MeterRow
from meterlens_shared.errors import NotEnoughData
from meterlens_shared.ml.sun import Location, zone_location
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.data.records import Meter
from meterlens_shared.store.series.extents import Extent


class Locality(NamedTuple):
    """What most of some meters' records say. A large group's is stored, by these names."""

    timezone: str
    country: str | None
    subdivision: str | None
    site_id: str | None
    is_mostly_at_site: bool
    is_mixed: bool
    latitude: float
    longitude: float


class Site(NamedTuple):
    id: str
    weather: Extent | None
    closures: list[date]


class Place(NamedTuple):
    timezone: str
    region: Region
    site: Site | None
    is_mixed: bool
    location: Location
    unknown_subdivision: str | None


def commonest_locality(meters: Sequence[Meter] | Sequence[MeterRow]) -> Locality:
    """Find the commonest zone, region and site, and the median position. There must be a meter."""
    regions = Counter((meter.timezone, meter.country, meter.subdivision) for meter in meters if meter.timezone)
    if not regions:
        raise NotEnoughData(f"Meter {meters[0].id!r} has no time zone. Set `timezone` with PUT /v1/meters/{{id}}.")
    timezone, country, subdivision = regions.most_common(1)[0][0]
    sites = Counter(meter.site_id for meter in meters if meter.site_id)
    site_id, at_site = sites.most_common(1)[0] if sites else (None, 0)
    positions = sorted(
        (meter.latitude, meter.longitude)
        for meter in meters
        if meter.latitude is not None and meter.longitude is not None
    )
    latitude, longitude = positions[len(positions) // 2] if positions else zone_location(timezone)
    is_mixed = len(regions) > 1 or len(sites) > 1
    return Locality(timezone, country, subdivision, site_id, 2 * at_site > len(meters), is_mixed, latitude, longitude)


def read_sites(platform: Platform, site_ids: Iterable[str | None]) -> dict[str, Site]:
    ids = list(set(filter(None, site_ids)))
    if not ids:
        return {}
    weather = repository.read_weather_extents(platform, ids)
    closures = read_closures(platform, ids)
    return {site_id: Site(site_id, weather.get(site_id), closures[site_id]) for site_id in ids}


def place_of(locality: Locality, sites: Mapping[str, Site]) -> Place:
    site = sites[locality.site_id] if locality.site_id else None
    if site and not locality.is_mostly_at_site:  # one site's closure is not a whole feeder's
        site = site._replace(closures=[])
    region = holiday_region(locality.country, locality.subdivision, locality.timezone)
    given = locality.subdivision
    unknown = given if given and region.country and not find_subdivision(region.country, given) else None
    location = Location(locality.latitude, locality.longitude)
    return Place(locality.timezone, region, site, locality.is_mixed, location, unknown)
