"""A year of London homes by the day, read through the product's own resampling."""

from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from meterlens_shared.consumption.frame import frame_of
from meterlens_shared.consumption.series import local_series
from meterlens_shared.consumption.weather import daily_temperature
from meterlens_shared.series.arrays import Intervals, Samples

TIMEZONE = "Europe/London"
HALF_HOUR_S = 1800


class Homes(NamedTuple):
    first_day: int
    kwh: np.ndarray  # homes × days
    temp_c: np.ndarray


def read_homes(data: Path, scored_limit: int | None = None) -> Homes:
    """Read all the homes, or the first few of those that no choice of method was made on."""
    folder = data / "homes/london"
    meters = pl.read_parquet(folder / "meters.parquet").sort("meter_id")
    ids = (meters.filter("scored").head(scored_limit) if scored_limit else meters)["meter_id"].to_list()
    start_s, end_s = (int(datetime(year, 1, 1, tzinfo=UTC).timestamp()) for year in (2013, 2014))
    frame = frame_of(start_s, end_s, TIMEZONE)
    readings = pl.scan_parquet(folder / "readings.parquet").filter(pl.col("meter_id").is_in(ids)).collect()
    by_meter = readings.partition_by("meter_id", as_dict=True, include_key=False)
    kwh = []
    for meter_id in ids:
        rows = by_meter[(meter_id,)].sort("timestamp")
        start = rows["timestamp"].dt.epoch("s").to_numpy()
        intervals = Intervals(start, start + HALF_HOUR_S, rows["kwh"].to_numpy(), np.zeros(len(start), np.uint8))
        days = local_series(intervals, frame).days
        kwh.append(days.kw * days.hours)
    weather = pl.read_parquet(folder / "weather.parquet").drop_nulls().sort("timestamp")
    samples = Samples(weather["timestamp"].dt.epoch("s").to_numpy(), weather["temp_c"].to_numpy())
    return Homes(frame.first_day, np.array(kwh), daily_temperature(samples, frame))
