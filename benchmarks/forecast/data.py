"""The public data sets, as the forecaster's inputs."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from meterlens_forecast.ml.features.history import LoadHistory
from meterlens_forecast.ml.features.irradiance import clear_sky, complete_irradiance
from meterlens_forecast.ml.features.load import Load
from meterlens_forecast.ml.features.regions import holiday_region
from meterlens_forecast.ml.features.temperature import by_clock_hour, complete_weather
from meterlens_forecast.ml.features.workdays import make_calendar
from meterlens_shared.consumption.frame import frame_of
from meterlens_shared.consumption.series import LocalSeries, local_series
from meterlens_shared.ml.sun import Location, zone_location
from meterlens_shared.series.arrays import Intervals, Samples


@dataclass(frozen=True)
class MeterData:
    meter: dict
    readings: Intervals
    temperature: Samples
    irradiance: Samples | None = None


def _seconds(table: pl.DataFrame) -> np.ndarray:
    return table["timestamp"].dt.epoch("s").to_numpy()


def read_set(folder: Path, chosen: pl.Expr | None = None) -> Iterator[MeterData]:
    """Yield the meters of a data set that `chosen` selects, or all of them."""
    meters = pl.read_parquet(folder / "meters.parquet").sort("meter_id")
    meters = meters if chosen is None else meters.filter(chosen)
    readings = pl.scan_parquet(folder / "readings.parquet").filter(
        pl.col("meter_id").is_in(meters["meter_id"].to_list())
    )
    by_meter = readings.drop_nulls().sort("timestamp").collect().partition_by("meter_id", as_dict=True)
    by_site = {}
    sunshine = {}
    if (folder / "weather.parquet").exists():
        sites = pl.read_parquet(folder / "weather.parquet").drop_nulls("temp_c").sort("timestamp")
        by_site = {
            site: Samples(_seconds(rows), rows["temp_c"].to_numpy()) for (site,), rows in sites.group_by("site_id")
        }
        if "irradiance_w_m2" in sites.columns:
            lit = sites.drop_nulls("irradiance_w_m2").group_by("site_id")
            sunshine = {site: Samples(_seconds(rows), rows["irradiance_w_m2"].to_numpy()) for (site,), rows in lit}
    for meter in meters.iter_rows(named=True):
        rows = by_meter[meter["meter_id"],]
        start = _seconds(rows)
        end = start + int(np.median(np.diff(start)))
        kwh = rows["kwh" if "kwh" in rows.columns else "net_kwh"].to_numpy().astype(float)
        intervals = Intervals(start, end, kwh, np.zeros(len(start), np.uint8))
        site_id = meter.get("site_id")
        yield MeterData(meter, intervals, by_site.get(site_id, Samples.empty()), sunshine.get(site_id))


def history_of(series: MeterData, local: LocalSeries, weather_until_s: int | None = None) -> LoadHistory:
    """Set a meter's calendar and weather beside its load. Days after `weather_until_s` get the seasonal normal."""
    frame = local.frame
    region = holiday_region(series.meter["country"], series.meter.get("subdivision"), frame.timezone)
    calendar = make_calendar(frame.first_day, frame.first_day + frame.days, *region)
    samples = series.temperature
    if weather_until_s is not None:
        samples = samples[samples.time < weather_until_s]
    observed_c = by_clock_hour(samples, frame.edges["day"])
    load = Load.of(local, local.end_s)
    latitude = zone_location(frame.timezone).latitude
    weather = complete_weather(calendar.day, observed_c, observed_c * np.nan, len(load.kw), latitude)
    if "latitude" not in series.meter:
        return LoadHistory(load, calendar, weather)
    observed_w_m2 = by_clock_hour(series.irradiance or Samples.empty(), frame.edges["day"])
    sky = clear_sky(frame.edges["day"], Location(series.meter["latitude"], series.meter["longitude"]))
    irradiance = complete_irradiance(observed_w_m2, observed_w_m2 * np.nan, *sky)
    return LoadHistory(load, calendar, weather, irradiance, load.exports)


def whole_history(series: MeterData) -> LoadHistory:
    frame = frame_of(series.readings.start[0], series.readings.end[-1], series.meter["timezone"])
    return history_of(series, local_series(series.readings, frame))
