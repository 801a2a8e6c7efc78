"""The one account of a subject's heating and cooling: which fit holds for which day, and what it is fitted to.

Each local month has a fit of its own, to the year that ends with it, so later readings never change its figures.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from meterlens_shared.consumption.degree_days import Curve, Thermal, fit_curve
from meterlens_shared.consumption.frame import Frame
from meterlens_shared.consumption.series import LocalSeries
from meterlens_shared.series.arrays import Samples

HISTORY_DAYS = 365
_MIN_SEASONS_DAYS = 240  # enough to hold both cold and warm weather
_RECENT_DAYS = 28
_MAX_WAIT_MONTHS = 12  # for a fit that can tell
_DARK_HOURS = [20, 21, 22, 23, 0, 1, 2, 3, 4, 5]
# Panels show as middays on which a home that is in use draws next to nothing, or exports.
_MIDDAY_HOURS = slice(10, 15)
_EVENING_HOURS = slice(19, 22)
_MAX_SUNNY_MIDDAY_SHARE = 0.02  # of the evening's power
_MIN_SUNNY_DAYS = 5


def daily_temperature(weather: Samples, frame: Frame) -> np.ndarray:
    """Average the temperature on each day of a frame, in °C, or give NaN.

    A day with under half the usual number of values has none. A single such day takes the mean of its neighbours.
    """
    inside = weather[slice(*weather.time.searchsorted(frame.edges["day"][[0, -1]]))]
    if not len(inside):
        return np.full(frame.days, np.nan)
    day = np.searchsorted(frame.edges["day"], inside.time, "right") - 1
    count = np.bincount(day, minlength=frame.days)
    # The neighbours set what is usual, so that a site may change from daily to hourly values.
    padded = np.pad(count, 1, mode="edge")
    is_known = (count > 0) & (2 * count >= np.minimum(padded[:-2], padded[2:]))
    temp_c = np.bincount(day, inside.value, frame.days) / np.where(is_known, count, np.nan)
    around = np.pad(temp_c, 1, constant_values=np.nan)
    return np.where(is_known, temp_c, (around[:-2] + around[2:]) / 2)


@dataclass(frozen=True)
class WeatherResponse:
    """How a subject's use follows the temperature. Days index the series' frame, and fits are made on demand.

    `series` is import, or import less export, as it was read: an EV and panels need not be taken out. `temp_c` is each
    day's observed mean, as from `daily_temperature`.
    """

    series: LocalSeries
    temp_c: np.ndarray
    _curves: dict[int, Curve] = field(default_factory=dict, repr=False, compare=False)

    def past(self, first: int = 0, end: int | None = None) -> Thermal:
        """Estimate the heating and cooling of days [first, end), each by its own month's fit.

        A month that its own fit cannot tell takes the first later fit that can, and is NaN until there is one.
        """
        end = self.series.frame.days if end is None else end
        kwh = np.full((2, self.series.frame.days), np.nan)
        for month in range(self._month_of(first), min(self._month_of(end - 1), self._last_month) + 1):
            days = slice(*self._month_starts[month : month + 2])
            is_wanted = np.isfinite(self._metered_c[days])
            for later in range(month, min(month + _MAX_WAIT_MONTHS, self._last_month) + 1):
                is_open = np.isnan(kwh[:, days]) & is_wanted
                if not is_open.any():
                    break
                kwh[:, days] = np.where(is_open, self.curve(later).kwh(self._metered_c, days), kwh[:, days])
        return self._within_use(kwh[:, first:end], slice(first, end))

    def compared(self, days: slice, earlier: slice) -> tuple[Thermal, Thermal]:
        """Estimate two periods by one fit, so that they differ by their weather alone.

        Where the seasons have been seen before `days`, the fit ends before them, and nothing new in them can bend it.
        """
        month = self._month_of(days.start) - 1
        if np.isfinite(self.series.days.kw + self.temp_c)[: self._month_starts[month + 1]].sum() < _MIN_SEASONS_DAYS:
            month = self._month_of(days.stop - 1)
        month = min(month, self._last_month)
        for later in range(month, min(month + _MAX_WAIT_MONTHS, self._last_month) + 1):
            curve = self.curve(later)
            kwh = [np.array(curve.kwh(self.temp_c, period)) for period in (days, earlier)]
            if (np.isfinite(np.hstack(kwh)) == np.isfinite(np.r_[self.temp_c[days], self.temp_c[earlier]])).all():
                break
        return self._within_use(kwh[0], days), self._within_use(kwh[1], earlier)

    def expected(self, temp_c: np.ndarray, days: slice = slice(None)) -> Thermal:
        """Estimate heating and cooling at any consecutive daily temperatures, or `days` of them, by the latest fit.

        Where that fit gives the last weeks more than they used, it is scaled down to what they did.
        """
        curve = self.curve(self._last_month)
        recent = slice(max(self._last_day + 1 - _RECENT_DAYS, 0), self._last_day + 1)
        fitted_kwh = np.array(curve.kwh(self.temp_c, recent))
        fitted_total = np.nansum(fitted_kwh)
        share = np.nansum(self._within_use(fitted_kwh, recent)) / fitted_total if fitted_total else 1
        return Thermal(*share * np.array(curve.kwh(temp_c, days)))

    @cached_property
    def _month_starts(self) -> np.ndarray:
        edges = self.series.frame.edges
        return np.searchsorted(edges["day"], edges["month"])

    def _month_of(self, day: int) -> int:
        month = np.searchsorted(self._month_starts, day, "right") - 1
        return int(np.clip(month, 0, len(self._month_starts) - 2))

    @cached_property
    def _last_day(self) -> int:
        return int(np.flatnonzero(self.series.days.coverage > 0).max(initial=0))

    @cached_property
    def _last_month(self) -> int:
        return self._month_of(self._last_day)

    @cached_property
    def _metered_c(self) -> np.ndarray:
        """The temperatures from the first reading to the last. Other days have no say in what can be told."""
        has_begun = np.logical_or.accumulate(self.series.days.coverage > 0)
        return np.where(has_begun & (np.arange(len(has_begun)) <= self._last_day), self.temp_c, np.nan)

    @cached_property
    def _hourly_kw(self) -> np.ndarray:
        return self.series.frame.on_clock(self.series.hours.kw)

    @cached_property
    def _is_sunny(self) -> np.ndarray:
        evening_kw = self._hourly_kw[:, _EVENING_HOURS].min(axis=1)
        midday_kw = self._hourly_kw[:, _MIDDAY_HOURS].min(axis=1)
        return (evening_kw > 0) & (midday_kw <= _MAX_SUNNY_MIDDAY_SHARE * evening_kw)

    @cached_property
    def _dark_kwh(self) -> np.ndarray:
        """Each day's energy if it had all been like its hours of darkness."""
        return 24 * self._hourly_kw[:, _DARK_HOURS].mean(axis=1)

    def curve(self, month: int) -> Curve:
        """Return the fit to the year that ends with this month of the frame."""
        if month not in self._curves:
            end = min(int(self._month_starts[month + 1]), self._last_day + 1)
            days = slice(max(end - HISTORY_DAYS, 0), end)
            # Sunshine goes with warmth, so behind panels only the dark hours show what the temperature does.
            has_panels = self._is_sunny[days].sum() >= _MIN_SUNNY_DAYS
            kwh = self._dark_kwh[days] if has_panels else 24 * self.series.days.kw[days]
            self._curves[month] = fit_curve(self.series.frame.first_day + days.start, kwh, self._metered_c[days])
        return self._curves[month]

    def _within_use(self, kwh: np.ndarray, days: slice) -> Thermal:
        """Scale heating and cooling down on days that used less, such as those of an empty home."""
        used_kwh = self.series.days.kw[days] * self.series.days.hours[days]
        used_kwh = np.where(self._is_sunny[days], np.maximum(used_kwh, self._dark_kwh[days]), used_kwh).clip(0)
        total_kwh = np.nansum(kwh, axis=0)
        return Thermal(*kwh * np.divide(used_kwh, total_kwh, out=np.ones(len(total_kwh)), where=total_kwh > used_kwh))
