"""Analysis with no server. Each function imports its data into a scratch store and calls the service's own use case."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, TypedDict, TypeVar, Unpack

import polars as pl
from pydantic import BaseModel, ValidationError

from meterlens import frames, results
from meterlens.errors import InvalidInput
from meterlens.frames import Frame, Library
from meterlens.results import Reply, Result
from meterlens.scratch import ScratchPlatform, scratch_platform
from meterlens_forecast.service.forecasts import get_forecast
from meterlens_forecast.service.subjects import find_meter
from meterlens_gateway.records import service as records
from meterlens_gateway.records.reading_rows import joined_tables
from meterlens_nilm import service as nilm
from meterlens_nilm.equipment.service import get_equipment
from meterlens_shared.clock import BEGINNING_S, FOREVER_S
from meterlens_shared.schemas.admin.keys import Caller
from meterlens_shared.schemas.data.imports import ImportOptions
from meterlens_shared.schemas.data.records import MeterChange
from meterlens_shared.schemas.forecast.forecasts import ForecastQuery, ForecastStep
from meterlens_shared.schemas.nilm.appliances import DisaggregationRequest, NilmMethod
from meterlens_shared.series.local_time import Step
from meterlens_shared.web.problems import describe_faults
from meterlens_shared.web.routing import number_cursor

Options = TypeVar("Options", bound=BaseModel)

METER_ID = "meter"  # where the data names none
SITE_ID = "site"
METERS_PER_PAGE = 10_000
_CALLER = Caller(key_id="local", scopes=["admin"])


class Place(TypedDict, total=False):
    """What a meter's record would say, and its site's weather."""

    timezone: str  # by default the zone of the frame's times, unless that is UTC
    country: str  # with `subdivision`, for holidays
    subdivision: str
    latitude: float  # with `longitude`, for the sun
    longitude: float
    temperatures: Frame  # times and `temp_c`


def read_meter_file(path: str | os.PathLike[str], *, library: Library = "polars", **options: Any) -> Result:
    """Read a file of readings in any format that an import takes, with an import's options.

    The frame has a row for each interval of each meter, and `details` is the receipt.
    """
    with scratch_platform() as platform:
        file = Path(shutil.copyfile(path, platform.settings.data_dir / "upload"))
        receipt = platform.import_file(file, _checked(ImportOptions, **options, kind="readings"))
        query = records.ReadingsQuery(BEGINNING_S, FOREVER_S, None, None)
        tables = (
            table for id_ in _meter_ids(platform) for table in records.meter_readings(platform, id_, query).tables()
        )
        return results.readings_result(joined_tables(tables), receipt.model_dump(mode="json"), library)


def forecast(
    readings: Frame | Result,
    *,
    step: ForecastStep = "day",
    since: datetime | str | None = None,
    to: datetime | str | None = None,
    **options: Any,
) -> Result:
    """Forecast one meter from its readings. `options` are those of `Place` and of the forecast's route."""
    place: Any = {name: options.pop(name) for name in Place.__optional_keys__ & options.keys()}
    query = _checked(ForecastQuery, start=since, to=to, step=step, **options)
    with _stored(readings, place) as (platform, meter_id, library):
        reply = get_forecast(platform, _CALLER, find_meter(platform, meter_id), query)
    return results.forecast_result(reply.model_dump(mode="json"), library)


def equipment(readings: Frame | Result, **place: Unpack[Place]) -> Result:
    """Estimate from a home's readings whether it has an EV, solar panels, electric heating or air conditioning."""
    with _stored(readings, place) as (platform, meter_id, library):
        reply = get_equipment(platform, nilm.Owner("meter", meter_id))
    return results.equipment_result(reply.model_dump(mode="json"), library)


def disaggregate(
    data: Frame | Result, *, step: Step = "day", method: NilmMethod | None = None, **place: Unpack[Place]
) -> Result:
    """Split a home's `power_w` into appliances, sample by sample; or its readings into categories, by `step`."""
    data = data.frame if isinstance(data, Result) else data
    table = frames.to_polars(data)
    if "power_w" in table.columns:
        samples = frames.power_samples(table, place.get("timezone"))
        request = _checked(DisaggregationRequest, **frames.disaggregation_request(samples, method))
        with scratch_platform() as platform:
            reply = nilm.disaggregate_series(platform, request)
        # Each `power_w` is an array, which its schema does not expect.
        return results.disaggregation_result(samples, reply.model_dump(warnings=False), frames.library_of(data))
    if step not in ("hour", "day", "month"):
        raise InvalidInput("`step` must be hour, day or month.")
    with _stored(table, place) as (platform, meter_id, _):
        pages = _breakdown_pages(platform, meter_id, step)
        return results.breakdown_result(pages, _timezone(table, place), frames.library_of(data))


def _breakdown_pages(platform: ScratchPlatform, meter_id: str, step: Step) -> Iterator[Reply]:
    cursor: int | None = 0
    while cursor is not None:
        period = nilm.Period(BEGINNING_S, FOREVER_S, cursor)
        page = nilm.breakdown(platform, nilm.Owner("meter", meter_id), period, step, "categories", None)
        yield page.model_dump(mode="json")
        cursor = number_cursor(page.next_cursor)


def _meter_ids(platform: ScratchPlatform, cursor: str | None = None) -> list[str]:
    page = records.list_meters(platform, None, None, None, cursor, METERS_PER_PAGE)
    return [meter.id for meter in page.items] + (_meter_ids(platform, page.next_cursor) if page.next_cursor else [])


def _checked(schema: type[Options], **fields: Any) -> Options:
    """Check options as their route would, and refuse one that it does not know."""
    try:
        return schema.model_validate(fields, extra="forbid")
    except ValidationError as error:
        raise InvalidInput(describe_faults(error.errors())) from None


def _timezone(table: pl.DataFrame, place: Place) -> str:
    """Find the meter's zone. Times in UTC do not tell it, and a wrong one would shift every day and habit."""
    if not (timezone := place.get("timezone")) and (timezone := frames.zone_of(table)) in (None, "UTC"):
        raise InvalidInput("The meter's zone is needed. Pass `timezone`, an IANA name such as Europe/London.")
    return str(timezone)


def _usable_rows(table: pl.DataFrame) -> pl.DataFrame:
    """Leave out what Meterlens's own rows mark as implausible, or as the sum of only part of their time."""
    if "quality" in table.columns:
        table = table.filter(pl.col("quality").cast(pl.String).ne_missing("implausible"))
    return table.filter(pl.col("coverage") == 1).drop("coverage") if "coverage" in table.columns else table


@contextmanager
def _stored(readings: Frame | Result, place: Place) -> Iterator[tuple[ScratchPlatform, str, Library]]:
    """Store one meter with its readings and weather. Yield the store, the meter's id and the readings' library."""
    readings = readings.frame if isinstance(readings, Result) else readings
    table = frames.to_polars(readings)
    frames.require_one(table, "meter_id")
    table = _usable_rows(table)
    meter_id = str(table["meter_id"][0]) if "meter_id" in table.columns and len(table) else METER_ID
    record: dict[str, Any] = {**place, "timezone": (timezone := _timezone(table, place))}
    temperatures = record.pop("temperatures", None)
    meter = _checked(MeterChange, **record, site_id=None if temperatures is None else SITE_ID)
    with scratch_platform() as platform:
        _import_table(platform, table, kind="readings", timezone=timezone, meter_id=meter_id)
        records.put_meter(platform, meter_id, meter)
        if temperatures is not None:
            frames.require_one(weather := frames.to_polars(temperatures), "site_id")
            weather = weather.drop("site_id", strict=False)
            _import_table(platform, weather, kind="weather", timezone=timezone, site_id=SITE_ID)
        yield platform, meter_id, frames.library_of(readings)


def _import_table(platform: ScratchPlatform, table: pl.DataFrame, **options: Any) -> None:
    # The readers spool beside the file, so each has a folder of its own.
    (folder := platform.settings.data_dir / options["kind"]).mkdir()
    table.write_parquet(file := folder / "upload")
    platform.import_file(file, _checked(ImportOptions, **options))
