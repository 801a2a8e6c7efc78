"""What a customer lacks for each service, judged by the needs that the services refuse by, and without reading data."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from meterlens_shared.consumption import needs
from meterlens_shared.consumption.spans import Subject, Tenure
from meterlens_shared.settings import ServiceName
from meterlens_shared.store.series.extents import Extent

OPTED_OUT = "opted out of profiling"
BUSINESS = "a business, not a household"
NO_METER = "no meter"
NO_READINGS = "no readings"
NO_TIMEZONE = "no time zone for the meter"


class CustomerData(NamedTuple):
    """All that decides whether the services can answer for a customer. Customers with the same are counted together."""

    is_business: bool
    opted_out: bool
    has_meter: bool
    has_power: bool
    has_windows: bool
    # Why their readings fall short of each need, or None where they meet it.
    traits_shortfall: str | None
    categories_shortfall: str | None
    forecast_shortfall: str | None


def readings_shortfall(need: needs.Need, subject: Subject) -> str | None:
    """Say why a subject's readings do not meet a need, in words that many customers share, or return None."""
    if need.is_met(subject):
        return None
    if not any(need.counts_past_meters or tenure.is_current for tenure in subject.tenures):
        return NO_METER
    if not (spans := [span for supply in need.supplies(subject) for span in supply]):
        return NO_READINGS
    if need.needs_timezone and not any(span.meter.timezone for span in spans):
        return NO_TIMEZONE
    return f"under {need.wording}"


def has_power(subject: Subject, extents: Mapping[str, Extent]) -> bool:
    """Tell whether any meter's power reaches into the subject's time at it. An extent does not tell its step."""

    def overlaps(tenure: Tenure, extent: Extent | None) -> bool:
        return extent is not None and max(extent.first_s, tenure.since_s) < min(extent.last_s, tenure.until_s)

    return any(overlaps(tenure, extents.get(tenure.meter.id)) for tenure in subject.tenures)


def has_windows(subject: Subject, times: Mapping[str, Sequence[datetime]]) -> bool:
    """Tell whether any meter is known to have sent a waveform window in the subject's time at it."""
    return any(tenure.covers(time.timestamp()) for tenure in subject.tenures for time in times.get(tenure.meter.id, ()))


def first_missing_requirement(
    service: ServiceName, customer: CustomerData, has_model: bool, has_offers: bool
) -> str | None:
    """Name the first thing that keeps a service from answering for a customer, or return None if nothing does."""
    not_profiled = OPTED_OUT if customer.opted_out else BUSINESS if customer.is_business else None
    match service:
        case "traits":
            return not_profiled or customer.traits_shortfall or (None if has_model else "no trained model")
        case "recommender":
            return None if has_offers else "no offers in the catalogue"
        case "ebike-monitor":
            if customer.has_windows:
                return None
            return "no waveform windows from the meter" if customer.has_meter else NO_METER
        case "nilm":
            return not_profiled or (None if customer.has_power else customer.categories_shortfall)
        case "load-forecast":
            return customer.forecast_shortfall
