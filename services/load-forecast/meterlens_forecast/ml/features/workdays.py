"""What kind of day each local date is. Dates are days since 1970-01-01."""

from dataclasses import dataclass
from datetime import date
from enum import IntEnum
from functools import cached_property, lru_cache

import holidays
import numpy as np

from meterlens_shared.series.local_time import weekday_of

# Official days off on which the US buildings of the training set stayed open.
MINOR_US_HOLIDAYS = ("Columbus", "Indigenous", "Veterans", "Washington", "President", "Lincoln", "Anthony", "Election")
SPRING_FESTIVAL_COUNTRIES = frozenset({"CN", "HK", "MO", "TW", "VN"})
FESTIVAL_REACH_DAYS = 60
NO_FESTIVAL = 999
YEAR_END_DAYS_BEFORE = 8  # from 24 December
YEAR_END_DAYS_AFTER = 2  # to 2 January
NEAR_HOLIDAY_DAYS = 2
WEDNESDAY = 2
SATURDAY = 5


class DayKind(IntEnum):
    WORKDAY = 0
    WEEKEND = 1
    HOLIDAY = 2
    MINOR_HOLIDAY = 3
    BRIDGE = 4  # a lone working day between a holiday and another day off
    MAKE_UP_WORKDAY = 5
    CLOSURE = 6


@dataclass(frozen=True, eq=False)
class Calendar:
    """One entry per consecutive local date. The meters of a place share one, and it is compared by identity."""

    day: np.ndarray
    kind: np.ndarray
    effective_weekday: np.ndarray  # 0 for Monday; a holiday counts as the last day of a weekend
    off: np.ndarray
    year_end: np.ndarray  # 24 December to 2 January, where Christmas is a holiday
    festival_day: np.ndarray  # days since the nearest lunar new year, where it is kept

    @property
    def weekday(self) -> np.ndarray:
        return weekday_of(self.day)

    @property
    def month(self) -> np.ndarray:
        """Months since January 1970."""
        return self.day.astype("datetime64[D]").astype("datetime64[M]").astype(int)

    @cached_property
    def is_ordinary(self) -> np.ndarray:
        """Whether each day is a working day outside the year end."""
        return (self.kind == DayKind.WORKDAY) & ~self.year_end

    @cached_property
    def is_holiday(self) -> np.ndarray:
        """Whether each day is a holiday or a closure."""
        return (self.kind == DayKind.HOLIDAY) | (self.kind == DayKind.CLOSURE)

    @cached_property
    def is_near_holiday(self) -> np.ndarray:
        return np.convolve(np.pad(self.is_holiday, NEAR_HOLIDAY_DAYS), np.ones(2 * NEAR_HOLIDAY_DAYS + 1), "valid") > 0


def day_number(day: date) -> int:
    return (day - date(1970, 1, 1)).days


def first_unannounced_year(country: str | None, years: range) -> int | None:
    """Find the first of these years for which China's make-up workdays, which are decreed yearly, are not known."""
    if country != "CN":
        return None
    return next((year for year in years if DayKind.MAKE_UP_WORKDAY not in _official_days("CN", None, year)[0]), None)


@lru_cache(maxsize=256)
def make_calendar(
    first_day: int, end_day: int, country: str | None, subdivision: str | None, closures: tuple[int, ...] = ()
) -> Calendar:
    """Classify the days from `first_day` up to `end_day`, in a region that `holiday_region` gave."""
    day = np.arange(first_day - 1, end_day + 1)  # a day's margin, to see the bridges at either end
    dates = day.astype("datetime64[D]")
    years = range(dates[0].item().year, dates[-1].item().year + 1)
    first_new_year = day_number(date(years[0], 1, 1))
    whole_years = np.hstack([_official_days(country, subdivision, year) for year in years])
    kind, weekend = whole_years[:, day - first_new_year]

    holiday = kind == DayKind.HOLIDAY
    free = holiday | (kind == DayKind.WEEKEND)
    between = (holiday[:-2] & free[2:]) | (free[:-2] & holiday[2:])
    kind[1:-1][between & (kind[1:-1] == DayKind.WORKDAY)] = DayKind.BRIDGE
    kind[np.isin(day, closures) & ~free] = DayKind.CLOSURE
    off = free | (kind == DayKind.CLOSURE)

    effective_weekday = weekday_of(day)
    weekend_days = weekday_of(first_new_year + np.flatnonzero(whole_years[1, :7]))
    effective_weekday[off & (weekend == 0)] = weekend_days.max(initial=0)
    effective_weekday[kind == DayKind.MAKE_UP_WORKDAY] = WEDNESDAY

    year_end = _is_year_end(dates) & _keeps_christmas(country, years[0])
    columns = day, kind, effective_weekday, off, year_end, _festival_days(day, years, country)
    return Calendar(*(column[1:-1] for column in columns))


def _is_year_end(dates: np.ndarray) -> np.ndarray:
    year = dates.astype("datetime64[Y]")
    days_gone = (dates - year).astype(int)
    days_left = ((year + 1).astype("datetime64[D]") - dates).astype(int)
    return (days_left <= YEAR_END_DAYS_BEFORE) | (days_gone < YEAR_END_DAYS_AFTER)


def _festival_days(day: np.ndarray, years: range, country: str | None) -> np.ndarray:
    """Count days from the nearest lunar new year, giving `NO_FESTIVAL` far from it or where it is not kept."""
    festival_day = np.full(len(day), NO_FESTIVAL)
    if country in SPRING_FESTIVAL_COUNTRIES:
        for new_year in filter(None, map(_lunar_new_year, years)):
            festival_day = np.where(np.abs(day - new_year) < FESTIVAL_REACH_DAYS, day - new_year, festival_day)
    return festival_day


@lru_cache(maxsize=1024)
def _official_days(country: str | None, subdivision: str | None, year: int) -> np.ndarray:
    """Return two rows: each day's kind before bridges and closures, and whether its weekday is usually a weekend."""
    dates = np.arange(f"{year:04}", f"{year + 1:04}", dtype="datetime64[D]").tolist()
    if country is None:
        weekend = [day.weekday() >= SATURDAY for day in dates]
        return np.array([np.where(weekend, DayKind.WEEKEND, DayKind.WORKDAY), weekend])
    # A make-up workday in late December is listed with the next year's holidays.
    official = holidays.country_holidays(country, subdiv=subdivision, years=(year, year + 1), language="en_US")

    def kind(day: date) -> DayKind:
        if official.is_weekend(day):
            return DayKind.MAKE_UP_WORKDAY if official.is_working_day(day) else DayKind.WEEKEND
        if official.is_working_day(day):
            return DayKind.WORKDAY
        minor = country == "US" and any(name in official[day] for name in MINOR_US_HOLIDAYS)
        return DayKind.MINOR_HOLIDAY if minor else DayKind.HOLIDAY

    return np.array([[kind(day) for day in dates], [official.is_weekend(day) for day in dates]])


@lru_cache(maxsize=256)
def _lunar_new_year(year: int) -> int | None:
    """Find its date, or None for a year that the library does not cover."""
    days = holidays.country_holidays("CN", years=year, language="en_US")
    new_year = [day for day in days if "Chinese New Year (Spring Festival)" in days.get_list(day)]
    return min(map(day_number, new_year), default=None)


@lru_cache(maxsize=1024)
def _keeps_christmas(country: str | None, year: int) -> bool:
    return country is not None and date(year, 12, 25) in holidays.country_holidays(country, years=year)
