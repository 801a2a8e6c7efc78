"""Export and erasure. An erasure deletes the record last, so that one that is cut off can be sent again."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from meterlens_gateway.imports.undo.series.changes import forget_values
from meterlens_gateway.imports.undo.service import forget_in_imports, values_kept_for_undo
from meterlens_gateway.privacy import repository
from meterlens_gateway.privacy.receipts import redact_receipts_of
from meterlens_gateway.records.reading_rows import ReadingRow, reading_rows
from meterlens_shared.clock import BEGINNING_S, FOREVER_S, to_time
from meterlens_shared.consumption.spans import Tenure
from meterlens_shared.consumption.tenures import customer_tenures, meter_tenures
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.data.records import Customer, Meter
from meterlens_shared.series.arrays import DAY_S
from meterlens_shared.series.edits import Period
from meterlens_shared.store.records.customers import forget_profiles, get_customer
from meterlens_shared.store.records.erasures import mark_erased
from meterlens_shared.store.records.meters import get_meter
from meterlens_shared.store.series.group_sums import forget_member
from meterlens_shared.store.series.readings import erase_readings
from meterlens_shared.store.series.samples import erase_power, read_power


@dataclass(frozen=True)
class LazyExport:
    """A `CustomerExport` whose readings and power are read from the store as they are sent."""

    customer: Customer
    meters: list[Meter]
    records: dict[str, list[dict[str, Any]]]
    readings: Iterator[ReadingRow]
    power: Iterator[dict[str, Any]]


def export_customer(platform: Platform, customer_id: str) -> LazyExport:
    with platform.records.read() as connection:
        customer = get_customer(connection, customer_id)
        tenures = customer_tenures(connection, customer_id)
        records = repository.read_customer_rows(connection, customer_id, tenures)
    with platform.series.read() as connection:
        records["registers"] = [row for tenure in tenures for row in repository.read_register_rows(connection, tenure)]
    records["series_changes"] = [row for tenure in tenures for row in values_kept_for_undo(platform, tenure)]
    return LazyExport(
        customer=customer,
        meters=[tenure.meter for tenure in tenures],
        records=records,
        readings=(row for tenure in tenures for row in reading_rows(platform, tenure, BEGINNING_S, FOREVER_S, None)),
        power=(day for tenure in tenures for day in _power_days(platform, tenure)),
    )


def _power_days(platform: Platform, tenure: Tenure) -> Iterator[dict[str, Any]]:
    """Yield the fields of a `PowerDay` for each appliance and UTC day of the tenure that has samples."""
    meter_id = tenure.meter.id
    with platform.series.read() as connection:
        days = repository.list_power_days(connection, meter_id)
    for appliance, day_s in days:
        since_s = max(day_s, tenure.since_s)
        until_s = min(day_s + DAY_S, tenure.until_s)
        with platform.series.read() as connection:
            samples = read_power(connection, meter_id, since_s, until_s, appliance)
        if len(samples):
            yield {
                "meter_id": meter_id,
                "appliance": appliance or None,
                "day": to_time(day_s),
                "seconds": samples.time - day_s,
                "power_w": samples.value,
            }


def erase_customer(platform: Platform, customer_id: str) -> None:
    with platform.records.write(repeatable=True) as connection:
        customer = get_customer(connection, customer_id)
        mark_erased(connection, customer_id)  # first, so that an import under way stores no more of theirs
        tenures = customer_tenures(connection, customer_id)
    meter_ids = [tenure.meter.id for tenure in tenures]
    forget_in_imports(platform, customer, meter_ids)
    for tenure in tenures:
        _erase_series(platform, tenure.meter.id, tenure.since_s, tenure.until_s)
    redact_receipts_of(platform, [customer_id], tenures)
    with _clearing_meter_states(platform, meter_ids), platform.records.write() as connection:
        repository.delete_customer(connection, customer_id, tenures)
    repository.rewrite_customers(platform.records)
    empty_logs(platform)


def erase_meter(platform: Platform, meter_id: str) -> None:
    with platform.records.read() as connection:
        meter = get_meter(connection, meter_id)
    forget_in_imports(platform, None, [meter_id])
    _erase_series(platform, meter_id, BEGINNING_S, FOREVER_S)
    redact_receipts_of(platform, [], [Tenure(meter)])
    with _clearing_meter_states(platform, [meter_id]), platform.records.write() as connection:
        owners = [tenure.meter.customer_id for tenure in meter_tenures(connection, meter_id)]
        repository.delete_meter(connection, meter_id)
        forget_profiles(connection, [owner for owner in owners if owner])
    _erase_series(platform, meter_id, BEGINNING_S, FOREVER_S)  # what an import wrote meanwhile
    with platform.series.write() as connection:
        erase_readings(connection, meter_id)  # its groups' sums can give up readings only while it is a member
        forget_member(connection, meter_id)
    empty_logs(platform)


def empty_logs(platform: Platform) -> None:
    """Empty SQLite's logs of deleted rows. A backup can hold this up, so it is also a chore."""
    platform.records.empty_log()
    platform.series.empty_log()


def _erase_series(platform: Platform, meter_id: str, since_s: int, until_s: int) -> None:
    with platform.series.write() as connection:
        erase_readings(connection, meter_id, since_s, until_s)
        erase_power(connection, meter_id, since_s, until_s)
        forget_values(connection, "readings", meter_id, Period(since_s, until_s))
        forget_values(connection, "power", meter_id, Period(since_s, until_s))


@contextmanager
def _clearing_meter_states(platform: Platform, meter_ids: list[str]) -> Iterator[None]:
    """Delete the meters' state in Redis both before and after the block.

    The first time lets a Redis that is down stop the erasure. The second covers a window that arrived meanwhile.
    """
    repository.delete_meter_states(platform.state_redis, meter_ids)
    yield
    repository.delete_meter_states(platform.state_redis, meter_ids)
