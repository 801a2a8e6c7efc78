"""What is forecast: a meter, and the day from which its readings are hidden."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from benchmarks.forecast.data import MeterData, history_of, read_set
from meterlens_forecast.ml.default.pooled import PooledModel
from meterlens_forecast.ml.features.history import LoadHistory
from meterlens_forecast.ml.forecasting import EnergyForecast, forecast_energy
from meterlens_forecast.ml.measures import error_measures
from meterlens_forecast.service.plans import HISTORY_S, MARGIN_S
from meterlens_shared.consumption.frame import frame_of
from meterlens_shared.consumption.series import LocalSeries, local_series
from meterlens_shared.schemas.forecast.forecasts import ForecastMethod
from meterlens_shared.series.arrays import DAY_S
from meterlens_shared.series.local_time import Step, resample

# Origins, in days after each office's first reading.
OFFICE_DAYS = (225, 270)
OFFICE_HOUR_DAYS = range(233, 342, 9)
QUARTERS = [f"{year}-{month:02}-01" for year in (2013, 2014) for month in (1, 4, 7, 10)]
# Cambridge's last origin follows a year of lockdowns.
ORIGINS = {
    "Cambridge": ("forecast/cambridge", ["2019-02-01", "2019-10-01", "2021-05-01"]),
    "Victoria": ("forecast/vic", QUARTERS),
    "China": ("forecast/china", QUARTERS),
    "London": ("homes/london", ["2013-04-01", "2013-09-30"]),
}
EVERY_NTH_HOME = 5  # of those that were not trained on
LEVEL = 0.8


class CaseInputs(NamedTuple):
    history: LoadHistory
    local: LocalSeries


@dataclass(frozen=True)
class Case:
    series: MeterData
    origin: datetime
    days: int

    @property
    def start_s(self) -> int:
        return int(self.origin.timestamp())

    @property
    def end_s(self) -> int:
        return int((self.origin + timedelta(days=self.days)).timestamp())

    def inputs(self, normal: bool = False) -> CaseInputs:
        """Make the inputs. With `normal`, the temperature ahead is the seasonal normal and not what occurred."""
        readings = self.series.readings
        readings = readings[(readings.end <= self.start_s) & (readings.start >= self.start_s - HISTORY_S)]
        frame = frame_of(readings.start[0], self.end_s + MARGIN_S, self.series.meter["timezone"])
        local = local_series(readings, frame)
        return CaseInputs(history_of(self.series, local, self.start_s if normal else None), local)

    def forecast(
        self, model: PooledModel, method: ForecastMethod, step: Step = "day", inputs: CaseInputs | None = None
    ) -> EnergyForecast:
        period = {"start_s": self.start_s, "end_s": self.end_s}
        return forecast_energy(*(inputs or self.inputs()), model, method=method, step=step, level=LEVEL, **period)

    def actual_kwh(self, step: Step) -> np.ndarray:
        """Sum the readings in each step, with NaN unless all of it was read."""
        edges = frame_of(self.start_s, self.end_s, self.series.meter["timezone"]).edges[step]
        binned = resample(self.series.readings, edges[(edges >= self.start_s) & (edges <= self.end_s)])
        return np.where(binned.coverage == 1, binned.kwh, np.nan)


def cases_after(series: MeterData, offsets: range | tuple[int, ...], days: int) -> list[Case]:
    first = datetime.fromtimestamp(series.readings.start[0], ZoneInfo(series.meter["timezone"]))
    return [Case(series, first.replace(hour=0, minute=0) + timedelta(days=offset), days) for offset in offsets]


def _is_usable(case: Case) -> bool:
    """Tell whether the meter read for most of the fortnight before the origin, and has something to be scored on."""
    fortnight = resample(case.series.readings, np.array([case.start_s - 14 * DAY_S, case.start_s]))
    return fortnight.coverage[0] > 0.9 and np.nansum(case.actual_kwh("day")) > 0


def data_sets(data: Path) -> Iterator[tuple[str, list[Case], list[Case]]]:
    """Yield each set's name, its cases of 90 days, and its cases of a week of hours."""
    offices = list(read_set(data / "forecast/bdg1", pl.col("scored")))
    yield (
        "Offices",
        [case for series in offices for case in cases_after(series, OFFICE_DAYS, 90)],
        [case for series in offices for case in cases_after(series, OFFICE_HOUR_DAYS[::3], 7)],
    )
    for name, (folder, origins) in ORIGINS.items():
        chosen = pl.col("scored") & (pl.col("scored").cum_sum() % EVERY_NTH_HOME == 0) if name == "London" else None
        starts = [
            (series, datetime.fromisoformat(origin).replace(tzinfo=ZoneInfo(series.meter["timezone"])))
            for series in read_set(data / folder, chosen)
            for origin in origins
        ]
        daily, hourly = (list(filter(_is_usable, (Case(*start, days) for start in starts))) for days in (90, 7))
        yield name, daily, hourly


def scores(cases: list[Case], forecasts: list[np.ndarray], step: Step, rows: int | None = None) -> dict[str, float]:
    """Score rows × (lower, forecast, upper) in kWh: medians over meters, but a mean for coverage."""
    by_meter: dict[str, list[np.ndarray]] = {}
    for number, (case, kwh) in enumerate(zip(cases, forecasts, strict=True)):
        month = 3 * number + np.arange(len(kwh)) // 30 if step == "day" else np.full(len(kwh), number)
        table = np.column_stack([kwh, case.actual_kwh(step), month])[:rows]
        by_meter.setdefault(case.series.meter["meter_id"], []).append(table[np.isfinite(table[:, 3])])
    tables = [table for table in map(np.concatenate, by_meter.values()) if len(table)]
    found = [error_measures(table[:, :3], table[:, 3], table[:, 4], LEVEL) for table in tables]
    return {
        name: float(
            (np.nanmean if name == "coverage_pct" else np.nanmedian)(np.array([one[name] for one in found], float))
        )
        for name in found[0]
    }
