"""A few figures that say how much a customer uses, and when.

A stored model finds each figure by its name, so renaming one takes that input away from every such model.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from meterlens_shared.consumption.needs import OFFERS
from meterlens_shared.series.arrays import DAY_S, HOUR_S, Intervals
from meterlens_shared.series.local_time import QUARTER_HOUR_S, utc_offsets, weekday_of
from meterlens_shared.series.stretches import ANY_STEP_S, Stretch, join

SHARES_BY_LOCAL_HOURS = {
    "night_share_of_use": slice(0, 6),
    "daytime_share_of_use": slice(9, 17),
    "evening_share_of_use": slice(17, 22),
}
ZERO_DAYS = 28
MIN_ZERO_SHARE = 0.99


@dataclass(frozen=True)
class SupplyUse:
    """A supply's imported energy, and its time zone."""

    readings: Intervals
    timezone: str | None

    @cached_property
    def lengths_s(self) -> np.ndarray:
        return self.readings.end - self.readings.start

    @cached_property
    def days_read(self) -> float:
        return float(self.lengths_s.sum() / DAY_S)

    @property
    def reads_zero(self) -> bool:
        """Whether its last four weeks are zeros, as those of a dead meter or an empty site are."""
        if self.days_read < OFFERS.min_days_read:
            return False
        ends = self.readings.end
        kwh = self.readings.kwh[ends.searchsorted(ends[-1] - ZERO_DAYS * DAY_S, "right") :]
        return bool(np.count_nonzero(kwh == 0) / len(kwh) >= MIN_ZERO_SHARE)

    def hourly_kw(self) -> np.ndarray:
        """Average the power in each local hour of a weekday, then of a weekend day, with NaN where it is not known."""
        fine = self if self.lengths_s.max() <= HOUR_S else replace(self, readings=self.readings.no_longer_than(HOUR_S))
        if self.timezone is None or not len(fine.readings):
            return np.full(48, np.nan)
        starts = fine.readings.start
        first_day = int(starts[0]) // DAY_S
        by_quarter_hour = _slots(first_day, int(starts[-1]) // DAY_S, self.timezone)
        slot = by_quarter_hour.take((starts - first_day * DAY_S) // QUARTER_HOUR_S)
        hours = np.bincount(slot, fine.lengths_s, 48) / HOUR_S
        return np.bincount(slot, fine.readings.kwh, 48) / np.where(hours > 0, hours, np.nan)


def load_shape(supplies: Sequence[SupplyUse]) -> dict[str, float]:
    """Compute daily energy in kWh, and ratios of use by time.

    Gaps are left out, and so is a supply with under a week of readings. Readings longer than an hour, or without a
    zone, give the daily energy alone.
    """
    usable = [supply for supply in supplies if supply.days_read >= OFFERS.min_days_read]
    if not usable:
        return {}
    weights = _shares_of_time([supply.readings for supply in usable])
    figures = {"daily_consumption": weights @ [supply.readings.kwh.sum() / supply.days_read for supply in usable]}
    weekday, weekend = (weights @ [supply.hourly_kw() for supply in usable]).reshape(2, 24)
    day = (5 * weekday + 2 * weekend) / 7
    if (total := day.sum()) > 0:
        figures |= {name: day[hours].sum() / total for name, hours in SHARES_BY_LOCAL_HOURS.items()}
        figures["weekend_share_of_use"] = 2 * weekend.sum() / (7 * total)
        figures["base_load_share"] = day.min() / (total / 24)
        figures["peak_to_mean_ratio"] = day.max() / (total / 24)
    return {name: float(value) for name, value in figures.items()}


def _shares_of_time(supplies: Sequence[Intervals]) -> np.ndarray:
    """Find each supply's share of the time in which any was in service.

    With these weights, supplies that ran side by side add up, and those that ran one after the other are averaged.
    """
    periods = [Stretch(int(readings.start[0]), int(readings.end[-1]), ANY_STEP_S) for readings in supplies]
    in_service_s = sum(period.end_s - period.start_s for period in join(periods))
    return np.array([period.end_s - period.start_s for period in periods]) / in_service_s


@lru_cache(maxsize=32)  # most of a fleet is read over the same days
def _slots(first_day: int, last_day: int, timezone: str) -> np.ndarray:
    """Give each quarter-hour of these UTC days its local hour, plus 24 at weekends."""
    times = np.arange(first_day * DAY_S, (last_day + 1) * DAY_S, QUARTER_HOUR_S)
    days, seconds = np.divmod(times + utc_offsets(times, timezone), DAY_S)
    return (weekday_of(days) >= 5) * 24 + seconds // HOUR_S
