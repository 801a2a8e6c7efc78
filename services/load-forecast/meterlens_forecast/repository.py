"""Reads meters and weather from the store. Readings come through `meterlens_shared.consumption`."""

from collections.abc import Sequence

from sqlalchemy import Row, select

from meterlens_shared.clock import BEGINNING_S
from meterlens_shared.consumption.spans import Tenure
from meterlens_shared.consumption.tenures import meter_tenures
from meterlens_shared.ml.split import sample
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.data.records import Meter
from meterlens_shared.series.arrays import DAY_S, Samples
from meterlens_shared.store.records.customers import get_customer, opted_out_ids
from meterlens_shared.store.records.meters import METERS_WITH_CUSTOMER, get_meter, meter_from_row
from meterlens_shared.store.series.extents import Extent, get_extents
from meterlens_shared.store.series.samples import (
    read_irradiance_forecast,
    read_observed_irradiance,
    read_observed_weather,
    read_weather_forecast,
)
from meterlens_shared.store.tables.records import meters
from meterlens_shared.store.tables.series import extents

MeterRow = Row  # a meter's record as stored, which a large group reads without making a schema of each

WEATHER_OVERLAP_S = 2 * DAY_S  # forecasts also stand in for the last, partly observed days
WEATHER_READERS = {
    "temperature": (read_observed_weather, read_weather_forecast),
    "irradiance": (read_observed_irradiance, read_irradiance_forecast),
}


def read_meter(platform: Platform, meter_id: str) -> Meter:
    with platform.records.read() as connection:
        return get_meter(connection, meter_id)


def require_customer(platform: Platform, customer_id: str) -> None:
    with platform.records.read() as connection:
        get_customer(connection, customer_id)


def sample_meter_ids(platform: Platform, size: int, seed: int) -> list[str]:
    """Choose up to `size` of the meters that have readings."""
    with platform.series.read() as connection:
        ids = connection.scalars(select(extents.c.owner_id).where(extents.c.kind == "readings"))
        return sample(ids, size, f"forecast-training/{seed}")


def read_training_tenure(platform: Platform, meter_id: str) -> Tenure | None:
    """Return the time of a meter's latest customer, or None if they have opted out."""
    with platform.records.read() as connection:
        *_, tenure = meter_tenures(connection, meter_id) or [Tenure(get_meter(connection, meter_id))]
        customer_id = tenure.meter.customer_id
        return None if customer_id and get_customer(connection, customer_id).opted_out else tenure


def read_weather_extents(platform: Platform, site_ids: Sequence[str]) -> dict[str, Extent]:
    with platform.series.read() as connection:
        return get_extents(connection, "weather", site_ids)


def read_weather(
    platform: Platform, site_id: str, quantity: str, since_s: int, until_s: int, as_of_s: int
) -> tuple[Samples, Samples]:
    """Read a period's observations, and the forecasts beyond them, as they were known at `as_of_s`."""
    read_observed, read_forecast = WEATHER_READERS[quantity]
    with platform.series.read() as connection:
        observed = read_observed(connection, site_id, since_s, min(as_of_s, until_s))
        forecast_since_s = observed.time[-1] - WEATHER_OVERLAP_S if len(observed) else since_s
        return observed, read_forecast(connection, site_id, forecast_since_s, until_s, as_of_s)


def read_peer_tenures(platform: Platform, site_id: str | None, timezone: str, limit: int) -> list[Tenure]:
    """List the present tenures of some meters at a site, or in a time zone, but for those who have opted out."""
    query = METERS_WITH_CUSTOMER.where(
        meters.c.timezone == timezone, *([meters.c.site_id == site_id] if site_id else [])
    )
    # Asked in one query, PostgreSQL reads every customer. Twice the limit leaves room for those who opted out.
    with platform.records.read() as connection:
        found = connection.execute(query.order_by(meters.c.id).limit(2 * limit)).mappings().all()
        opted_out = opted_out_ids(connection, (row["customer_id"] for row in found))
    rows = [row for row in found if row["customer_id"] not in opted_out][:limit]
    return [Tenure(meter_from_row(row), BEGINNING_S if row["since_s"] is None else row["since_s"]) for row in rows]
