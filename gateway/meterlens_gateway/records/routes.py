"""Routes for customers, meters and their readings. Those that export and erase them are in `privacy`."""

from typing import Annotated, Literal

import orjson
from fastapi import Query, Response

from meterlens_gateway.imports.undo import service as undo
from meterlens_gateway.records import service
from meterlens_gateway.records.reading_rows import joined_tables
from meterlens_shared.schemas.admin.jobs import Job
from meterlens_shared.schemas.common import Id, Page, Text, Time
from meterlens_shared.schemas.data.import_history import DeletedReadings, TimezoneCorrection
from meterlens_shared.schemas.data.records import (
    Consent,
    Customer,
    CustomerChange,
    CustomerTenure,
    Meter,
    MeterChange,
    MeterTenure,
    Reading,
)
from meterlens_shared.series.local_time import Step
from meterlens_shared.web.access import ReadsRecords, UsesPlatform, WritesConsent, WritesRecords
from meterlens_shared.web.routing import (
    ALSO_CSV_OR_PARQUET,
    Cursor,
    From,
    Limit,
    To,
    api_router,
    csv_tables_response,
    parquet_response,
    period_s,
)

Format = Annotated[
    Literal["json", "csv", "parquet"], Query(alias="format", description="CSV and Parquet come whole, unpaged.")
]
Reinstate = Annotated[bool, Query(description="Creates a customer under an id that was erased.")]

router = api_router("/v1", "Records")


@router.get("/customers")
def list_customers(
    _: ReadsRecords, platform: UsesPlatform, search: Text | None = None, cursor: Cursor = None, limit: Limit = 1000
) -> Page[Customer]:
    """List customers in order of id. Each word of `search` is part of an id, a contact field or a meter's id."""
    return service.list_customers(platform, search, cursor, limit)


@router.get("/customers/{customer_id}")
def get_customer(_: ReadsRecords, platform: UsesPlatform, customer_id: Id) -> Customer:
    """Get one customer's record."""
    return service.get_customer(platform, customer_id)


@router.put("/customers/{customer_id}")
def put_customer(
    _: WritesRecords, platform: UsesPlatform, customer_id: Id, change: CustomerChange, reinstate: Reinstate = False
) -> Customer:
    """Create or change a customer. What the body leaves out keeps its value, so a sync cannot undo an opt-out."""
    return service.put_customer(platform, customer_id, change, reinstate)


@router.put("/customers/{customer_id}/consent")
def put_consent(_: WritesConsent, platform: UsesPlatform, customer_id: Id, consent: Consent) -> Consent:
    """Let a customer opt out of profiling, or back in. It changes nothing else, so it has a scope of its own."""
    return service.put_consent(platform, customer_id, consent)


@router.get("/customers/{customer_id}/tenures")
def list_customer_tenures(_: ReadsRecords, platform: UsesPlatform, customer_id: Id) -> Page[CustomerTenure]:
    """List a customer's past, present and booked meters, and which of them replaced which, in one page."""
    return service.list_customer_tenures(platform, customer_id)


@router.get("/meters")
def list_meters(
    _: ReadsRecords,
    platform: UsesPlatform,
    customer_id: Id | None = None,
    site_id: Id | None = None,
    search: Text | None = None,
    cursor: Cursor = None,
    limit: Limit = 1000,
) -> Page[Meter]:
    """List meters in order of id. `customer_id` keeps this customer's present ones; `search` finds part of an id."""
    return service.list_meters(platform, customer_id, site_id, search, cursor, limit)


@router.get("/meters/{meter_id}")
def get_meter(_: ReadsRecords, platform: UsesPlatform, meter_id: Id) -> Meter:
    """Get one meter's record."""
    return service.get_meter(platform, meter_id)


@router.put("/meters/{meter_id}")
def put_meter(_: WritesRecords, platform: UsesPlatform, meter_id: Id, change: MeterChange) -> Meter:
    """Create or change a meter. A new `customer_id` hands it over, and creates that customer if need be."""
    return service.put_meter(platform, meter_id, change)


@router.get("/meters/{meter_id}/tenures")
def list_meter_tenures(_: ReadsRecords, platform: UsesPlatform, meter_id: Id) -> Page[MeterTenure]:
    """List whose the meter was, is and is booked to be, in order of time."""
    return service.list_tenures(platform, meter_id)


@router.get("/meters/{meter_id}/readings", response_model=Page[Reading], responses=ALSO_CSV_OR_PARQUET)
def list_meter_readings(
    _: ReadsRecords,
    platform: UsesPlatform,
    meter_id: Id,
    since: From = None,
    to: To = None,
    step: Step | None = None,
    cursor: Cursor = None,
    limit: Limit = 10_000,
    file_format: Format = "json",
) -> Response:
    """List every stored interval, or with `step` their sums by local hour, day or month."""
    query = service.ReadingsQuery(*period_s(since, to), step, cursor)
    return _readings_response(service.meter_readings(platform, meter_id, query), limit, file_format)


@router.delete("/meters/{meter_id}/readings")
def delete_meter_readings(
    _: WritesRecords,
    platform: UsesPlatform,
    meter_id: Id,
    since: Annotated[Time, Query(alias="from", description="Included.")],
    to: Annotated[Time, Query(description="Excluded.")],
) -> DeletedReadings:
    """Delete for good the readings that start in a period: those that a list with the same `from` and `to` shows."""
    return undo.delete_readings(platform, meter_id, *period_s(since, to))


@router.post("/meters/{meter_id}/timezone-corrections", status_code=202)
def correct_meter_timezone(
    caller: WritesRecords, platform: UsesPlatform, meter_id: Id, body: TimezoneCorrection
) -> Job:
    """Move readings whose local times were read in the wrong zone, and give the meter the right one.

    Each keeps its time on the clock. The job is listed among the imports, and is undone as they are.
    """
    return undo.start_timezone_correction(platform, caller, meter_id, body)


@router.get("/customers/{customer_id}/readings", response_model=Page[Reading], responses=ALSO_CSV_OR_PARQUET)
def list_customer_readings(
    _: ReadsRecords,
    platform: UsesPlatform,
    customer_id: Id,
    since: From = None,
    to: To = None,
    step: Step | None = None,
    cursor: Cursor = None,
    limit: Limit = 10_000,
    file_format: Format = "json",
) -> Response:
    """List the readings of the customer's own time at each of their meters, meter by meter."""
    query = service.ReadingsQuery(*period_s(since, to), step, cursor)
    return _readings_response(service.customer_readings(platform, customer_id, query), limit, file_format)


def _readings_response(readings: service.Readings, limit: int, file_format: str) -> Response:
    if file_format == "csv":
        return csv_tables_response("readings", list(Reading.model_fields), readings.tables())
    if file_format == "parquet":
        return parquet_response("readings", joined_tables(readings.tables()))
    body = orjson.dumps(service.first_page(readings.rows(), limit), option=orjson.OPT_UTC_Z)
    return Response(body, media_type="application/json")
