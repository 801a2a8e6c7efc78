"""The overview: what data has arrived, and how many customers each service can answer for."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence

from meterlens_gateway.status import repository
from meterlens_gateway.status.data_coverage import (
    CustomerData,
    first_missing_requirement,
    has_power,
    has_windows,
    readings_shortfall,
)
from meterlens_shared.clock import now
from meterlens_shared.consumption import needs
from meterlens_shared.consumption.repository import customer_subjects
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.common import STALE_AFTER, Page
from meterlens_shared.schemas.data.overview import (
    CustomerCoverage,
    DataKind,
    DataSource,
    DataSources,
    MissingRequirement,
    Overview,
    ServiceCoverage,
)
from meterlens_shared.settings import SERVICES, ServiceName
from meterlens_shared.store.series.extents import Kind, get_extents
from meterlens_shared.web.routing import encode_cursor, page_by_id, text_cursor

CUSTOMERS_PER_QUERY = 1000
MAX_SCANNED_CUSTOMERS = 20_000  # for one page, so that a rare reason in a large fleet still answers in seconds
SERIES_KINDS: tuple[Kind, ...] = ("readings", "power", "weather")
MAX_UNCACHED_COST_S = 0.25
CACHED_FOR_TIMES_COST = 20


class OverviewCache:
    """Reuses an overview that was slow to make, so that a large fleet's takes at most a twentieth of the time."""

    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._overview: Overview | None = None
        self._expires_at = 0.0

    def get(self) -> Overview:
        began = time.monotonic()
        if self._overview is not None and began < self._expires_at:
            return self._overview
        overview = make_overview(self._platform)
        cost_s = time.monotonic() - began
        if cost_s > MAX_UNCACHED_COST_S:
            self._overview = overview
            self._expires_at = began + CACHED_FOR_TIMES_COST * cost_s
        return overview


def make_overview(platform: Platform) -> Overview:
    """Count every customer, in time that is linear in their number and memory that does not grow with it."""
    customers = Counter(data for _, data in _all_customer_data(platform))
    with platform.records.read() as connection:
        has_offers = repository.has_offers(connection)
        meters = repository.count_meters(connection)
    return Overview(
        as_of=now(),
        synthetic=platform.settings.synthetic_data,
        customers=customers.total(),
        meters=meters,
        data=_data_sources(platform),
        services=[_coverage(platform, service, customers, has_offers) for service in SERVICES],
    )


def list_sources(
    platform: Platform, kind: DataKind, fresh: bool | None, search: str | None, cursor: str | None, limit: int
) -> Page[DataSource]:
    fresh_after = now() - STALE_AFTER
    wanted = repository.SourceFilter(fresh, search, text_cursor(cursor))
    if kind == "windows":
        with platform.records.read() as connection:
            return page_by_id(repository.list_window_senders(connection, fresh_after, wanted, limit + 1), limit)
    with platform.series.read() as connection:
        return page_by_id(repository.list_series(connection, kind, fresh_after, wanted, limit + 1), limit)


def list_coverage(
    platform: Platform, service: ServiceName, lacks: str | None, cursor: str | None, limit: int
) -> Page[CustomerCoverage]:
    """List the customers who lack this for a service, or with None those whom it can answer for."""
    has_model = platform.registry.live(service) is not None
    with platform.records.read() as connection:
        has_offers = repository.has_offers(connection)
    found = []
    for scanned, (customer_id, data) in enumerate(_all_customer_data(platform, text_cursor(cursor)), 1):
        if first_missing_requirement(service, data, has_model, has_offers) == lacks:
            found.append(CustomerCoverage(id=customer_id, lacks=lacks))
        if len(found) > limit:
            break
        if scanned == MAX_SCANNED_CUSTOMERS:
            return Page(items=found, next_cursor=encode_cursor(customer_id))
    return page_by_id(found, limit)


def _data_sources(platform: Platform) -> list[DataSources]:
    fresh_after = now() - STALE_AFTER
    with platform.series.read() as connection:
        series = [repository.count_series(connection, kind, fresh_after) for kind in SERIES_KINDS]
    with platform.records.read() as connection:
        return [*series, repository.count_window_senders(connection, fresh_after)]


def _coverage(
    platform: Platform, service: ServiceName, customers: Counter[CustomerData], has_offers: bool
) -> ServiceCoverage:
    has_model = platform.registry.live(service) is not None
    missing: Counter[str | None] = Counter()
    for data, count in customers.items():
        missing[first_missing_requirement(service, data, has_model, has_offers)] += count
    lacking = [MissingRequirement(reason=reason, customers=count) for reason, count in missing.most_common() if reason]
    return ServiceCoverage(service=service, customers=missing[None], lacking=lacking)


def _all_customer_data(platform: Platform, after: str = "") -> Iterator[tuple[str, CustomerData]]:
    while True:
        with platform.records.read() as connection:
            customers = repository.list_customer_flags(connection, after, CUSTOMERS_PER_QUERY)
        if not customers:
            return
        yield from zip((customer.id for customer in customers), _customer_data(platform, customers), strict=True)
        after = customers[-1].id


def _customer_data(platform: Platform, customers: Sequence[repository.CustomerFlags]) -> Iterator[CustomerData]:
    subjects = customer_subjects(platform, [customer.id for customer in customers])
    meter_ids = list({tenure.meter.id for subject in subjects.values() for tenure in subject.tenures})
    with platform.series.read() as connection:
        power = get_extents(connection, "power", meter_ids)
    with platform.records.read() as connection:
        windows = repository.window_times(connection, meter_ids)
    for customer in customers:
        subject = subjects[customer.id]
        yield CustomerData(
            is_business=customer.customer_class == "business",
            opted_out=customer.opted_out,
            has_meter=bool(subject.tenures),
            has_power=has_power(subject, power),
            has_windows=has_windows(subject, windows),
            traits_shortfall=readings_shortfall(needs.TRAITS, subject),
            categories_shortfall=readings_shortfall(needs.CATEGORIES, subject),
            forecast_shortfall=readings_shortfall(needs.FORECAST, subject),
        )
