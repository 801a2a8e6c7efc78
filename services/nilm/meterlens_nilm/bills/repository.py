"""Reads what a customer's bills are made from."""

from dataclasses import dataclass

import numpy as np

from meterlens_nilm.bills.ledger import Account
from meterlens_nilm.bills.meters import MeteredSupply, service_period
from meterlens_nilm.repository import Snapshot, site_with_weather, snapshot_of
from meterlens_shared.consumption.frame import Frame, frame_of
from meterlens_shared.consumption.periods import Period, subject_timezone
from meterlens_shared.consumption.repository import customer_subjects, read_supplies
from meterlens_shared.consumption.spans import Subject, Supply
from meterlens_shared.consumption.weather import daily_temperature
from meterlens_shared.errors import NotApplicable, NotEnoughData
from meterlens_shared.platform import Platform
from meterlens_shared.pricing import Schedule
from meterlens_shared.schemas.data.records import Customer
from meterlens_shared.series.arrays import DAY_S
from meterlens_shared.store.records.customers import get_customer
from meterlens_shared.store.records.tariffs import tariff_schedules
from meterlens_shared.store.series.samples import read_observed_weather

MAX_METERS = 50
# Read on each side of the periods asked about: for the weather's fit, yearly tiers, gaps, and very long readings.
_MARGIN_S = 400 * DAY_S


@dataclass(frozen=True)
class Billed:
    """A customer who has readings, as the store had them at one moment."""

    customer: Customer
    snapshot: Snapshot
    schedule: Schedule

    @property
    def subject(self) -> Subject:
        return self.snapshot.readings

    @property
    def timezone(self) -> str:
        return subject_timezone(self.subject)

    @property
    def read(self) -> Period:
        """The time from the first reading's start to the last one's end."""
        spans = self.subject.spans
        return Period(min(span.first_s for span in spans), max(span.last_s for span in spans))


def read_billed(platform: Platform, customer_id: str) -> Billed:
    """Look a customer up, whether or not they may be profiled. Raise if they have no readings."""
    with platform.records.read() as connection:
        customer = get_customer(connection, customer_id)
        schedule = tariff_schedules(connection, [customer_id])[customer_id]
    subject = customer_subjects(platform, [customer_id])[customer_id]
    if not subject.tenures:
        raise NotEnoughData("This customer has no meter. Give one their `customer_id`.")
    if not subject.spans:
        raise NotEnoughData("This customer has no readings. Import some (kind=readings).")
    if len(subject.supplies) > MAX_METERS:
        raise NotApplicable(f"Bills are explained for up to {MAX_METERS} meters, and this customer has had more.")
    return Billed(customer, snapshot_of(platform, subject), schedule)


def read_account(platform: Platform, billed: Billed, covering: Period, today_s: int = 0) -> Account:
    """Read the readings and the weather around a period. Readings are due up to the latest one, or up to `today_s`."""
    first_s, latest_s = billed.read
    since_s = min(covering.start_s, max(first_s, covering.start_s - _MARGIN_S))
    until_s = max(covering.end_s, min(latest_s, covering.end_s + _MARGIN_S))
    frame = frame_of(since_s, until_s, billed.timezone)
    supplies = billed.subject.supplies

    imported = read_supplies(platform, supplies, "import", since_s, until_s)
    exported = read_supplies(platform, supplies, "export", since_s, until_s)
    temperatures = (_daily_temperature(platform, billed.snapshot, supply, frame) for supply in supplies)
    metered = [
        MeteredSupply(supply, service_period(supply, latest_s, today_s), taken, given, frame, temp_c)
        for supply, taken, given, temp_c in zip(supplies, imported, exported, temperatures, strict=True)
    ]
    return Account(frame, metered, billed.schedule)


def _daily_temperature(platform: Platform, snapshot: Snapshot, supply: Supply, frame: Frame) -> np.ndarray:
    """Read each day's mean temperature at a supply's site, or NaN. Its neighbours share the cached result."""
    site_id = site_with_weather(snapshot, supply)
    if site_id is None:
        return np.full(frame.days, np.nan)
    bounds = frame.edges["day"][[0, -1]].tolist()

    def read() -> np.ndarray:
        with platform.series.read() as connection:
            return daily_temperature(read_observed_weather(connection, site_id, *bounds), frame)

    return platform.cache.get(
        ("bill-weather", site_id, snapshot.weather_versions[site_id], frame.timezone, bounds), read
    )
