"""Stored readings as flat rows: as they were sent, or summed by local hour, day or month."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from math import isnan
from typing import TYPE_CHECKING, NamedTuple, TypedDict
from zoneinfo import ZoneInfo

import numpy as np

from meterlens_shared.consumption.spans import Tenure
from meterlens_shared.platform import Platform
from meterlens_shared.series.arrays import DAY_S, Intervals, Quality
from meterlens_shared.series.local_time import Step, resample, step_edges
from meterlens_shared.store.records.meters import require_timezone
from meterlens_shared.store.series.extents import get_extent
from meterlens_shared.store.series.readings import CHANNELS, read_readings

if TYPE_CHECKING:
    import polars as pl

BATCH_S = 120 * DAY_S  # read at a time, so that memory does not grow with a meter's history
MAX_INTERVAL_S = 367 * DAY_S
LENGTH_STRIDE = 2**28  # above any interval's length in seconds
KWH_DECIMALS = 9  # hides the rounding errors of a sum
QUALITY_NAMES = [quality.name.lower() for quality in Quality]


class ReadingRow(TypedDict):
    """A `Reading` as plain values."""

    meter_id: str
    start: datetime
    end: datetime
    import_kwh: float | None
    export_kwh: float | None
    quality: str
    coverage: float


class _Columns(NamedTuple):
    start_s: np.ndarray
    end_s: np.ndarray
    import_kwh: np.ndarray
    export_kwh: np.ndarray
    quality: np.ndarray
    coverage: np.ndarray


def reading_rows(
    platform: Platform, tenure: Tenure, since_s: int, until_s: int, step: Step | None
) -> Iterator[ReadingRow]:
    """Yield a tenure's rows in order of time. A step is whole even where the period cuts into it."""
    for columns in _batches(platform, tenure, since_s, until_s, step):
        yield from _as_rows(tenure, columns)


def reading_tables(
    platform: Platform, tenure: Tenure, since_s: int, until_s: int, step: Step | None
) -> Iterator["pl.DataFrame"]:
    """Yield the same rows as `reading_rows`, a few months to a table."""
    for columns in _batches(platform, tenure, since_s, until_s, step):
        yield _as_table(tenure.meter.id, tenure.meter.timezone or "UTC", columns)


def joined_tables(tables: Iterable["pl.DataFrame"]) -> "pl.DataFrame":
    """Make one table of any number. Its times are in the meters' zone, or in UTC if they have several."""
    import polars as pl

    parts = list(tables) or [_as_table("", "UTC", _pair_channels([Intervals.empty()] * len(CHANNELS)))]
    if len({part.schema["start"] for part in parts}) > 1:
        parts = [part.with_columns(pl.col("start", "end").dt.convert_time_zone("UTC")) for part in parts]
    return pl.concat(parts)


def _batches(platform: Platform, tenure: Tenure, since_s: int, until_s: int, step: Step | None) -> Iterator[_Columns]:
    with platform.series.read() as connection:
        if (extent := get_extent(connection, "readings", tenure.meter.id)) is None:
            return
    since_s = max(since_s, tenure.since_s, extent.first_s)
    until_s = min(until_s, tenure.until_s, extent.last_s)
    while since_s < until_s:
        end_s = min(since_s + BATCH_S, until_s)
        if step:
            edges = step_edges(since_s, end_s, step, require_timezone(tenure.meter))
            end_s = int(edges[-1])
            columns = _sum_by_step(_read_channels(platform, tenure, int(edges[0]) - MAX_INTERVAL_S, end_s), edges)
        else:
            columns = _pair_channels(_read_channels(platform, tenure, since_s, end_s))
        yield columns
        since_s = end_s


def _read_channels(platform: Platform, tenure: Tenure, since_s: int, until_s: int) -> list[Intervals]:
    """Read the tenure's own import and export intervals that start in [since, until)."""
    with platform.series.read() as connection:
        return [tenure.own(read_readings(connection, tenure.meter.id, name, since_s, until_s)) for name in CHANNELS]


def _sum_by_step(channels: list[Intervals], edges: np.ndarray) -> _Columns:
    imported, exported = (resample(intervals, edges) for intervals in channels)
    return _Columns(
        start_s=edges[:-1],
        end_s=edges[1:],
        import_kwh=imported.kwh.round(KWH_DECIMALS),
        export_kwh=exported.kwh.round(KWH_DECIMALS),
        quality=np.maximum(imported.quality, exported.quality),
        coverage=np.where(imported.coverage > 0, imported.coverage, exported.coverage),
    )


def _pair_channels(channels: list[Intervals]) -> _Columns:
    """Put import and export in one row where they have the same interval."""
    both = Intervals.joined(channels)
    # One number for each interval sorts many times faster than pairs do.
    bounds, row = np.unique(both.start * LENGTH_STRIDE + (both.end - both.start), return_inverse=True)
    start_s, length_s = np.divmod(bounds, LENGTH_STRIDE)
    kwh = np.full((2, len(bounds)), np.nan)
    kwh[np.repeat([0, 1], [len(intervals) for intervals in channels]), row] = both.kwh
    quality = np.zeros(len(bounds), np.uint8)
    np.maximum.at(quality, row, both.quality)
    return _Columns(start_s, start_s + length_s, kwh[0], kwh[1], quality, np.ones(len(bounds)))


def _as_table(meter_id: str, timezone: str, columns: _Columns) -> "pl.DataFrame":
    import polars as pl

    time = pl.Datetime("us", timezone)
    # Series by series: `pl.repeat` and a frame's own `nan_to_null` cost ten times as much on a month of rows.
    return pl.DataFrame(
        {
            "meter_id": pl.Series([meter_id]).new_from_index(0, len(columns.start_s)),
            "start": pl.Series(columns.start_s * 10**6).cast(time),
            "end": pl.Series(columns.end_s * 10**6).cast(time),
            "import_kwh": pl.Series(columns.import_kwh, nan_to_null=True),
            "export_kwh": pl.Series(columns.export_kwh, nan_to_null=True),
            "quality": pl.Series(QUALITY_NAMES)[columns.quality],
            "coverage": columns.coverage,
        }
    )


def _as_rows(tenure: Tenure, columns: _Columns) -> Iterator[ReadingRow]:
    zone = ZoneInfo(tenure.meter.timezone or "UTC")
    values = zip(*(column.tolist() for column in columns), strict=True)
    for start_s, end_s, import_kwh, export_kwh, quality, coverage in values:
        yield {
            "meter_id": tenure.meter.id,
            "start": datetime.fromtimestamp(start_s, zone),
            "end": datetime.fromtimestamp(end_s, zone),
            "import_kwh": None if isnan(import_kwh) else import_kwh,
            "export_kwh": None if isnan(export_kwh) else export_kwh,
            "quality": QUALITY_NAMES[quality],
            "coverage": coverage,
        }
