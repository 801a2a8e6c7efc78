"""What energy costs on a tariff. The results are estimates: an invoice has taxes, rounding and rules of its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from typing import NamedTuple, get_args

import numpy as np

from meterlens_shared.schemas.nilm.tariffs import Tariff, TariffRate, TariffTerms, Weekday
from meterlens_shared.series.arrays import DAY_S, Intervals
from meterlens_shared.series.local_time import QUARTER_HOUR_S, resample, step_edges, utc_offsets, weekday_of

Schedule = list[tuple[date, Tariff]]  # A customer's tariffs, each from a local date, in order.

_WEEKDAYS = get_args(Weekday)
_RESET_UNITS = {"day": "datetime64[D]", "month": "datetime64[M]", "year": "datetime64[Y]"}


@dataclass(frozen=True)
class Slots:
    """A period cut into quarter-hours, in each of which a price is constant. The first and last may be shorter."""

    timezone: str
    edges: np.ndarray  # UTC seconds
    dates: np.ndarray  # local, as `datetime64[D]`
    months: np.ndarray  # 1 to 12
    weekdays: np.ndarray  # 0 for Monday
    minutes: np.ndarray  # since midnight, on the local clock
    days: np.ndarray  # each slot's share of its own local day, which may last 23 or 25 hours

    def kwh(self, readings: Sequence[Intervals]) -> np.ndarray:
        """Sum the readings of any number of supplies by slot. A longer reading is spread evenly."""
        return _sum_between(readings, self.edges)


@lru_cache(maxsize=8)  # a bill has five periods, and they are much the same for every customer
def slots_of(start_s: int, end_s: int, timezone: str) -> Slots:
    """Cut [start, end) at each quarter-hour. Callers share the result, so none may write into it."""
    ticks = np.arange(start_s // QUARTER_HOUR_S + 1, (end_s - 1) // QUARTER_HOUR_S + 1) * QUARTER_HOUR_S
    edges = np.r_[start_s, ticks, end_s]
    day, second = np.divmod(edges[:-1] + utc_offsets(edges[:-1], timezone), DAY_S)
    dates = day.astype("datetime64[D]")
    midnights = step_edges(start_s, end_s, "day", timezone)
    day_s = np.diff(midnights)[np.searchsorted(midnights, edges[:-1], "right") - 1]
    months = dates.astype("datetime64[M]").astype(int) % 12 + 1
    return Slots(timezone, edges, dates, months, weekday_of(day), second // 60, np.diff(edges) / day_s)


class Prices(NamedTuple):
    """For each slot: the prices of a kWh, with the tiers that were reached, and the standing charge."""

    import_per_kwh: np.ndarray
    export_per_kwh: np.ndarray
    standing: np.ndarray

    def cost(self, import_kwh: np.ndarray, export_kwh: np.ndarray | float = 0) -> np.ndarray:
        """Return each slot's whole cost."""
        return self.standing + import_kwh * self.import_per_kwh - export_kwh * self.export_per_kwh


def tariff_prices(
    tariff: TariffTerms, slots: Slots, import_kwh: np.ndarray, readings: Sequence[Intervals] = ()
) -> Prices:
    """Price the slots on one tariff.

    Tiers count `import_kwh`, after what the import `readings` hold between their last reset and the first slot.
    """
    per_kwh = np.full(len(import_kwh), float(tariff.price_per_kwh))
    for rate in reversed(tariff.rates):
        per_kwh[_holds(rate, slots)] = rate.price_per_kwh
    if tariff.tiers:
        per_kwh += _tier_extras(tariff, slots, import_kwh, readings)
    export_per_kwh = np.full(len(import_kwh), float(tariff.export_price_per_kwh))
    return Prices(per_kwh, export_per_kwh, tariff.standing_charge_per_day * slots.days)


def tariff_indexes(schedule: Schedule, dates: np.ndarray) -> np.ndarray:
    """Find the schedule's entry for each local date, or -1 before its first."""
    return np.searchsorted(np.array([since for since, _ in schedule], "datetime64[D]"), dates, "right") - 1


def schedule_prices(
    schedule: Schedule,
    slots: Slots,
    import_kwh: np.ndarray,
    readings: Sequence[Intervals] = (),
    dates: np.ndarray | None = None,
) -> Prices:
    """Price each slot on the tariff of its date, or of its entry in `dates`. Prices are NaN where there is none."""
    indexes = tariff_indexes(schedule, slots.dates if dates is None else dates)
    prices = np.full((3, len(indexes)), np.nan)
    for index in np.unique(indexes[indexes >= 0]):
        prices = np.where(indexes == index, tariff_prices(schedule[index][1], slots, import_kwh, readings), prices)
    return Prices(*prices)


def _sum_between(readings: Sequence[Intervals], edges: np.ndarray) -> np.ndarray:
    return sum((np.nan_to_num(resample(own, edges).kwh) for own in readings), np.zeros(len(edges) - 1))


def _holds(rate: TariffRate, slots: Slots) -> np.ndarray:
    start, end = (60 * int(time[:2]) + int(time[3:]) for time in (rate.start, rate.end))
    has_begun = slots.minutes >= start
    has_not_ended = slots.minutes < end
    holds = has_begun & has_not_ended if start < end else has_begun | has_not_ended
    if rate.weekdays:
        holds &= np.isin(slots.weekdays, [_WEEKDAYS.index(day) for day in rate.weekdays])
    if rate.months:
        holds &= np.isin(slots.months, rate.months)
    return holds


def _tier_extras(
    tariff: TariffTerms, slots: Slots, import_kwh: np.ndarray, readings: Sequence[Intervals]
) -> np.ndarray:
    """Return what the tiers add to each slot's price. A slot that crosses a threshold pays each side's share."""
    periods = slots.dates.astype(_RESET_UNITS[tariff.tiers_reset])
    _, firsts, period = np.unique(periods, return_index=True, return_inverse=True)
    before_kwh = np.cumsum(import_kwh) - import_kwh
    before_kwh -= before_kwh[firsts][period]
    noon_s = int(periods[0].astype("datetime64[s]").astype(int)) + DAY_S // 2
    noon_s -= int(utc_offsets(np.array([noon_s]), slots.timezone)[0])
    reset_s = step_edges(noon_s, noon_s + 1, "day", slots.timezone)[0]
    if reset_s < slots.edges[0]:
        before_kwh[period == 0] += _sum_between(readings, np.array([reset_s, slots.edges[0]]))[0]
    thresholds = np.array([tier.above_kwh for tier in tariff.tiers])[:, None]
    share_above = np.clip(1 + (before_kwh - thresholds) / np.maximum(import_kwh, 1e-12), 0, 1)
    return np.diff([0, *(tier.extra_per_kwh for tier in tariff.tiers)]) @ share_above
