"""The last eight weeks of a load and the day after them, in blocks of 24 hours that end at the last reading."""

from typing import NamedTuple

import numpy as np

from meterlens_forecast.ml.default.regression import off_share
from meterlens_forecast.ml.features.history import LoadHistory
from meterlens_forecast.ml.features.workdays import Calendar, DayKind

DAYS = 56
HOURS = 24 * DAYS
MIN_READ_SHARE = 0.85  # of the window, and of its last day
SPECIAL_DAYS = [DayKind.HOLIDAY, DayKind.MINOR_HOLIDAY, DayKind.BRIDGE, DayKind.CLOSURE]
WEEKDAY_COLUMNS = slice(0, 7)  # of `Window.calendar`
SPECIAL_COLUMNS = slice(7, None)


class Window(NamedTuple):
    """One window, or a batch with a leading axis. All but `kw` have one more block: the one to forecast."""

    kw: np.ndarray  # blocks × 24, without gaps
    temp_c: np.ndarray  # blocks × 24; zero where temperature is not used
    off: np.ndarray  # blocks × 24, from 0 on a working day to 1 on a day off
    calendar: np.ndarray  # blocks × flags, of the day that holds the block's middle
    first_hour: np.ndarray  # the clock hour at which the blocks start


class Timeline:
    """A history's calendar and weather by clock hour, along which the windows of any load of that place are cut."""

    def __init__(self, history: LoadHistory) -> None:
        self.temp_c = (history.weather.hourly_c * history.uses_temperature).ravel().astype(np.float32)
        self.off = np.repeat(off_share(history.calendar), 24).astype(np.float32)
        self.calendar = _day_flags(history.calendar)

    def window(self, kw: np.ndarray, hour: int) -> Window | None:
        """Cut the window that forecasts from the hour with this index, or return None if too little of it was read.

        `kw` is the load of the `HOURS` before it, or fewer at the start of a history.
        """
        start = hour - HOURS
        if start < 0 or hour + 24 > len(self.off):
            return None
        is_read = np.isfinite(kw)
        if not is_read.all():
            by_week = is_read.reshape(-1, 7 * 24).sum(axis=0)
            if min(is_read.mean(), is_read[-24:].mean()) < MIN_READ_SHARE or not by_week.all():
                return None
            usual_kw = np.nansum(kw.reshape(-1, 7 * 24), axis=0) / by_week
            kw = np.where(is_read, kw, np.tile(usual_kw, DAYS // 7))
        first_day = (start + 12) // 24
        return Window(
            kw.reshape(-1, 24).astype(np.float32),
            self.temp_c[start : hour + 24].reshape(-1, 24),
            self.off[start : hour + 24].reshape(-1, 24),
            self.calendar[first_day : first_day + DAYS + 1],
            np.array(hour % 24),
        )


def stack_windows(windows: list[Window]) -> Window:
    return Window(*map(np.array, zip(*windows, strict=True)))


def _day_flags(calendar: Calendar) -> np.ndarray:
    off = np.pad(calendar.off, 1, "edge")
    holiday, minor, bridge, closure = calendar.kind == np.array(SPECIAL_DAYS)[:, None]
    weekdays = calendar.effective_weekday[:, None] == np.arange(7)
    flags = [weekdays, holiday | closure, minor, bridge, calendar.year_end, off[:-2], off[2:]]
    return np.column_stack(flags).astype(np.float32)
