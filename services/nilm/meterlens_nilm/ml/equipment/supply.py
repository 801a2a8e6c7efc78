"""One supply's readings and weather, laid out on its local calendar."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from meterlens_nilm.ml.equipment.net_load import SLOT_H, SLOTS, NetLoad
from meterlens_shared.consumption.frame import Frame, frame_of
from meterlens_shared.consumption.series import net_series
from meterlens_shared.consumption.weather import WeatherResponse, daily_temperature
from meterlens_shared.ml.sun import Location
from meterlens_shared.series.arrays import HOUR_S, Intervals, Samples
from meterlens_shared.series.local_time import resample
from meterlens_shared.series.stretches import HOURLY_S

_MIN_SLOT_COVERAGE = 0.5


def overlapping(readings: Intervals, since_s: int, until_s: int) -> Intervals:
    """Keep the readings that lie in [since, until), wholly or in part."""
    return readings[readings.end.searchsorted(since_s, "right") : readings.start.searchsorted(until_s)]


@dataclass(frozen=True)
class SupplyData:
    imported: Intervals  # at least one, and none longer than an hour
    exported: Intervals
    weather: Samples  # °C
    timezone: str
    location: Location
    # A response to these very readings that is already made. It takes the place of `weather`, and its frame is used.
    known_response: WeatherResponse | None = None

    @cached_property
    def frame(self) -> Frame:
        if self.known_response:
            return self.known_response.series.frame
        return frame_of(int(self.imported.start[0]), int(self.imported.end[-1]), self.timezone)

    @cached_property
    def load(self) -> NetLoad:
        """The net load on every day of the frame. Export that is read by the day is not in it."""
        import_kw = self._on_clock(self.imported)
        has_export = np.isfinite(self._export_kw).any(axis=1) | np.logical_or.accumulate((import_kw < 0).any(axis=1))
        midnight_s = self.frame.edges["day"][1:] - 24 * HOUR_S  # by the clock as it stands after a change
        return NetLoad(import_kw - np.fmax(self._export_kw, 0), has_export, midnight_s, self.location)

    @cached_property
    def two_way_kw(self) -> np.ndarray:
        """What a half-hour both imported and exported, which cancels in the net load."""
        return np.fmax(self._export_kw - np.maximum(-self.load.kw, 0), 0)

    @cached_property
    def response(self) -> WeatherResponse | None:
        if self.known_response or not len(self.weather):
            return self.known_response
        series = net_series(self.imported, self.exported, self.frame)
        return WeatherResponse(series, daily_temperature(self.weather, self.frame))

    def day_of(self, time_s: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.frame.edges["day"], time_s, "right") - 1

    def energy_in(self, kw: np.ndarray, first_day: int, readings: Intervals) -> np.ndarray:
        """Sum a power, given as days × half-hours from `first_day` on, over each of these readings."""
        own = slice(*2 * np.searchsorted(self.frame.hour_day, [first_day, first_day + len(kw)]))
        edges = self._slot_edges[own.start : own.stop + 1]
        slot_kwh = kw.ravel()[self._slot_cells[own] - first_day * SLOTS] * np.diff(edges) / HOUR_S
        running_kwh = np.append(0, slot_kwh.cumsum())
        return np.interp(readings.end, edges, running_kwh) - np.interp(readings.start, edges, running_kwh)

    @cached_property
    def _export_kw(self) -> np.ndarray:
        return self._on_clock(self.exported.no_longer_than(HOURLY_S))

    @cached_property
    def _slot_edges(self) -> np.ndarray:
        hours = self.frame.edges["hour"]
        edges = hours.repeat(2)[:-1]
        edges[1::2] += np.diff(hours) // 2
        return edges

    @cached_property
    def _slot_cells(self) -> np.ndarray:
        """The place of each half-hour that passes, in a flat array of days × half-hours."""
        cells = (self.frame.hour_day * SLOTS + 2 * self.frame.hour_clock).repeat(2)
        cells[1::2] += 1
        return cells

    def _on_clock(self, readings: Intervals) -> np.ndarray:
        kw = np.full(self.frame.days * SLOTS, np.nan)
        if len(readings):
            binned = resample(readings, self._slot_edges)
            is_read = binned.coverage >= _MIN_SLOT_COVERAGE
            kw[self._slot_cells[is_read]] = binned.kwh[is_read] / (binned.coverage[is_read] * SLOT_H)
        return kw.reshape(-1, SLOTS)
