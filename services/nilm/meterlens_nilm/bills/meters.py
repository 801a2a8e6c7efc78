"""One supply's readings around a bill: when it should have been read, and what it probably used when it was not."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from meterlens_shared.consumption.frame import Frame
from meterlens_shared.consumption.periods import Period
from meterlens_shared.consumption.series import LocalSeries, local_series, net_series, without_gaps
from meterlens_shared.consumption.spans import MAX_GAP_S, Supply
from meterlens_shared.consumption.weather import WeatherResponse
from meterlens_shared.series.arrays import DAY_S, HOUR_S, Intervals
from meterlens_shared.series.local_time import resample
from meterlens_shared.series.stretches import DAILY_S

_MAX_MANUAL_READ_GAP_S = 100 * DAY_S  # for a meter that is read by the month or the quarter


def service_period(supply: Supply, latest_s: int, today_s: int) -> Period:
    """Find the time in which a supply should have readings. `latest_s` is the end of the customer's last reading.

    It has stopped, and is not merely late, once the customer's other meters have gone on for two weeks without it.
    """
    first = supply[0]
    last = supply[-1]
    start_s = first.tenure.since_s if first.first_s - first.tenure.since_s <= MAX_GAP_S else first.first_s
    is_read_by_hand = any(stretch.max_step_s > DAILY_S for stretch in last.stretches("import")[-1:])
    silent_s = min(last.tenure.until_s, latest_s) - last.last_s
    if silent_s > (_MAX_MANUAL_READ_GAP_S if is_read_by_hand else MAX_GAP_S):
        return Period(start_s, last.last_s)
    return Period(start_s, min(last.tenure.until_s, max(latest_s, today_s)))


@dataclass(frozen=True)
class MeteredSupply:
    supply: Supply
    in_service: Period
    imported: Intervals
    exported: Intervals
    frame: Frame
    temp_c: np.ndarray  # for each day of the frame

    @property
    def has_import(self) -> bool:
        """Whether it ever read import. A meter on the panels alone does not."""
        return any(span.stretches("import") for span in self.supply)

    @cached_property
    def series(self) -> LocalSeries:
        return local_series(self.imported, self.frame)

    @cached_property
    def weather(self) -> WeatherResponse:
        net = net_series(self.imported, self.exported, self.frame) if len(self.exported) else self.series
        return WeatherResponse(net, self.temp_c)

    @cached_property
    def likely_import_kw(self) -> np.ndarray:
        """The power in each hour of the frame, whether it was read or not."""
        return _likely_kw(self.imported, self.series)

    @cached_property
    def likely_export_kw(self) -> np.ndarray:
        if not len(self.exported):
            return np.zeros(len(self.frame.hour_day))
        # Some meters send export only while there is some, so on a day that has any, no row means none.
        hours = self.frame.edges["hour"]
        by_hour = resample(self.exported, hours)
        kwh = np.nan_to_num(by_hour.kwh)
        is_read = (np.bincount(self.frame.hour_day, by_hour.coverage) > 0)[self.frame.hour_day]
        hourly = Intervals(hours[:-1], hours[1:], kwh, by_hour.quality)[is_read]
        return _likely_kw(hourly, local_series(hourly, self.frame)) * (hours[1:] > self.exported.start[0])


def _likely_kw(readings: Intervals, series: LocalSeries) -> np.ndarray:
    if np.isfinite(series.days.kw).any():
        return np.maximum(without_gaps(series)[0], 0)
    starts = series.frame.edges["hour"][:-1]
    if not len(readings):
        return np.zeros(len(starts))
    kw = np.maximum(readings.kwh, 0) / (readings.end - readings.start) * HOUR_S
    if (readings.end - readings.start).max() <= DAILY_S:
        return np.full(len(starts), kw.mean())
    return np.interp(starts, (readings.start + readings.end) / 2, kw)
