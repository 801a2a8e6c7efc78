"""A few figures that say how much a customer uses, and when.

A stored model finds each figure by its name, so renaming one takes that input away from every such model.
"""

from collections.abc import Sequence

import numpy as np

from meterlens_shared.consumption.needs import OFFERS
from meterlens_shared.series.arrays import DAY_S, HOUR_S, Intervals
from meterlens_shared.series.local_time import utc_offsets, weekday_of
from meterlens_shared.series.stretches import ANY_STEP_S, Stretch, join

SHARES_BY_LOCAL_HOURS = {
    "night_share_of_use": slice(0, 6),
    "daytime_share_of_use": slice(9, 17),
    "evening_share_of_use": slice(17, 22),
}
ZERO_DAYS = 28
MIN_ZERO_SHARE = 0.99


def reads_zero(readings: Intervals) -> bool:
    """Tell whether a supply's last four weeks are zeros, as those of a dead meter or an empty site are."""
    if _days_read(readings) < OFFERS.min_days_read:
        return False
    return bool((readings.kwh[readings.end > readings.end[-1] - ZERO_DAYS * DAY_S] == 0).mean() >= MIN_ZERO_SHARE)


def load_shape(supplies: Sequence[tuple[Intervals, str | None]]) -> dict[str, float]:
    """Compute daily energy in kWh, and ratios of use by time, from each supply's imported energy and time zone.

    Gaps are left out, and so is a supply with under a week of readings. Readings longer than an hour, or without a
    zone, give the daily energy alone.
    """
    usable = [(readings, timezone) for readings, timezone in supplies if _days_read(readings) >= OFFERS.min_days_read]
    if not usable:
        return {}
    weights = _shares_of_time([readings for readings, _ in usable])
    figures = {"daily_consumption": weights @ [readings.kwh.sum() / _days_read(readings) for readings, _ in usable]}
    weekday, weekend = (weights @ [_hourly_kw(readings, timezone) for readings, timezone in usable]).reshape(2, 24)
    day = (5 * weekday + 2 * weekend) / 7
    if day.sum() > 0:
        figures |= {name: day[hours].sum() / day.sum() for name, hours in SHARES_BY_LOCAL_HOURS.items()}
        figures["weekend_share_of_use"] = 2 * weekend.sum() / (7 * day.sum())
        figures["base_load_share"] = day.min() / day.mean()
        figures["peak_to_mean_ratio"] = day.max() / day.mean()
    return {name: float(value) for name, value in figures.items()}


def _days_read(readings: Intervals) -> float:
    return float((readings.end - readings.start).sum() / DAY_S)


def _shares_of_time(supplies: Sequence[Intervals]) -> np.ndarray:
    """Find each supply's share of the time in which any was in service.

    With these weights, supplies that ran side by side add up, and those that ran one after the other are averaged.
    """
    periods = [Stretch(int(readings.start[0]), int(readings.end[-1]), ANY_STEP_S) for readings in supplies]
    in_service_s = sum(period.end_s - period.start_s for period in join(periods))
    return np.array([period.end_s - period.start_s for period in periods]) / in_service_s


def _hourly_kw(readings: Intervals, timezone: str | None) -> np.ndarray:
    """Average the power in each local hour of a weekday, then of a weekend day, giving NaN where it is not known."""
    if timezone is None:
        return np.full(48, np.nan)
    fine = readings.no_longer_than(HOUR_S)
    days, seconds = np.divmod(fine.start + utc_offsets(fine.start, timezone), DAY_S)
    slot = (weekday_of(days) >= 5) * 24 + seconds // HOUR_S
    hours = np.bincount(slot, fine.end - fine.start, 48) / HOUR_S
    return np.bincount(slot, fine.kwh, 48) / np.where(hours > 0, hours, np.nan)
