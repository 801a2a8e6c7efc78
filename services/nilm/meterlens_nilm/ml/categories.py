"""Always-on, EV charging, heating, cooling, solar output and the rest, from readings too coarse to show appliances.

What a home used is its import and the solar power that it kept. Always-on is taken from that first, then EV charging,
and then heating and cooling, which are the shared weather response's.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from meterlens_nilm.ml.equipment.net_load import quantiles
from meterlens_nilm.ml.equipment.profile import Profile
from meterlens_nilm.ml.equipment.supply import overlapping
from meterlens_shared.series.arrays import HOUR_S, Intervals

CATEGORIES = ("always_on", "heating", "cooling", "ev_charging", "solar", "rest")
_MEDIAN_RADIUS_DAYS = 7
_MAX_UNTOLD_SHARE = 0.1  # of a total's time, so that a day without weather does not cost its month
_RIDGE = 1e-6  # keeps the regression solvable where a response is absent
_EPSILON = 1e-12


@dataclass(frozen=True)
class Categories:
    """kWh in each reading, by category. NaN means that the readings cannot tell, and that energy is in the rest."""

    imported: Intervals
    kwh: dict[str, np.ndarray]  # these add up to the import, and `solar` is the part that was used at home
    exported: Intervals
    is_solar_export: np.ndarray


@dataclass(frozen=True)
class Totals:
    """kWh between each two edges, by name, and the seconds that the data covers there. NaN means "cannot tell"."""

    kwh: dict[str, np.ndarray]
    covered_s: np.ndarray
    lacks_export: bool = False  # there are panels, and `solar` is only what was used at home


def category_totals(profile: Profile, edges: np.ndarray, since_s: int, until_s: int) -> Totals:
    """Sum each category between the edges, over the readings in [since, until). They add up to import less export."""
    found = split_into_categories(profile, max(since_s, edges[0]), min(until_s, edges[-1]))
    own = slice(*np.searchsorted(found.imported.start, [max(since_s, edges[0] - HOUR_S), min(until_s, edges[-1])]))
    readings = found.imported[own]

    total = _summing(readings, edges)
    total_export = _summing(found.exported, edges)
    duration_s = readings.end - readings.start
    covered_s = total(duration_s).round()
    is_own = (found.exported.start >= since_s) & (found.exported.end <= until_s)
    export_kwh = total_export(found.exported.kwh * is_own)
    kwh = {name: total(found.kwh[name][own]) for name in CATEGORIES[:-1]}
    lacks_export = bool(kwh["solar"].any() and not export_kwh.any() and (readings.kwh >= 0).all())
    kwh["solar"] -= total_export(found.exported.kwh * (is_own & found.is_solar_export))
    for name, own_kwh in kwh.items():
        if (is_untold := np.isnan(found.kwh[name][own])).any():
            own_kwh[total(duration_s * is_untold) > _MAX_UNTOLD_SHARE * covered_s] = np.nan
    kwh["rest"] = total(readings.kwh) - export_kwh - np.nansum(list(kwh.values()), axis=0)
    return Totals(kwh, covered_s, lacks_export)


def _summing(intervals: Intervals, edges: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Make a function that sums a value of each interval between the edges. It shares by time, and skips NaN."""
    if not len(intervals):
        return lambda _: np.zeros(len(edges) - 1)
    last = np.maximum(intervals.start.searchsorted(edges, "right") - 1, 0)
    share_after = np.clip((intervals.end[last] - edges) / (intervals.end - intervals.start)[last], 0, 1)

    def total(values: np.ndarray) -> np.ndarray:
        known = np.where(np.isnan(values), 0.0, values)
        if not known.any():
            return np.zeros(len(edges) - 1)
        running = known.cumsum()[last] - known[last] * share_after
        return running[1:] - running[:-1]

    return total


def split_into_categories(profile: Profile, since_s: int, until_s: int) -> Categories:
    """Split the readings of those local months that a period touches."""
    data = profile.data
    edges = data.frame.edges["month"]
    # A reading belongs to the month in which it starts, which may be before the period does.
    starts = overlapping(data.imported, since_s, until_s).start
    first, last = (data.frame.index("month", start_s) for start_s in starts[[0, -1]]) if len(starts) else (0, -1)
    firsts = np.searchsorted(data.imported.start, edges)
    exported = overlapping(data.exported, since_s, until_s)
    has_panels = np.zeros(data.frame.days, bool)
    months = [np.empty((len(CATEGORIES), 0))]
    for month in range(first, last + 1):
        if len(readings := data.imported[firsts[month] : firsts[month + 1]]):
            solar_days = profile.solar_days(month)
            has_panels[profile.days_of(month)] = solar_days is not None and solar_days
            if month not in profile.categories:
                profile.categories[month] = _split_month(profile, month, readings, solar_days)
            months.append(profile.categories[month])
    kwh = dict(zip(CATEGORIES, np.hstack(months), strict=True))
    is_solar_export = has_panels[data.day_of(exported.start).clip(0, data.frame.days - 1)]
    return Categories(data.imported[firsts[first] : firsts[last + 1]], kwh, exported, is_solar_export)


def _split_month(profile: Profile, month: int, readings: Intervals, solar_days: np.ndarray | None) -> np.ndarray:
    """Return categories × readings, in kWh."""
    data = profile.data
    days = profile.days_of(month)
    day = data.day_of(readings.start) - days.start
    hours = (readings.end - readings.start) / HOUR_S
    unknown = np.full(len(readings), np.nan)

    used_kw = np.nan_to_num(profile.load.kw[days]).clip(0)
    used_kwh = np.maximum(readings.kwh, 0)
    solar = unknown if solar_days is None else np.zeros(len(readings))
    if solar_days is not None and solar_days.any():
        solar_kw = profile.used_solar_kw(month) * solar_days[:, None]
        used_kw = used_kw + solar_kw
        kept_kwh = data.energy_in(solar_kw, days.start, readings)
        used_kwh = used_kwh + kept_kwh
        solar = np.minimum(readings.kwh, 0) * solar_days[day] - kept_kwh  # a negative reading is export

    may_have_panels = solar_days is None or bool(solar_days.any())
    always_on = np.minimum(used_kwh, _always_on_kw(profile, month, may_have_panels)[day] * hours)
    left_kwh = used_kwh - always_on

    ev_kw = profile.ev_kw(month)
    ev = unknown if ev_kw is None else np.zeros(len(readings))
    if ev_kw is not None and ev_kw.any():
        # As a share, so that a quarter-hour gets its own part of the half-hour's charging.
        share = data.energy_in(ev_kw, days.start, readings) / (data.energy_in(used_kw, days.start, readings) + _EPSILON)
        ev = np.minimum(share * used_kwh, left_kwh)
        left_kwh = left_kwh - ev

    heating = cooling = unknown
    if data.response:
        read_share = np.bincount(day, hours, len(used_kw)) / data.frame.hours_in("day")[days]
        thermal_kwh = np.array(data.response.past(days.start, days.stop)) * read_share
        available_kwh = np.maximum(np.bincount(day, left_kwh, len(used_kw)), np.nansum(thermal_kwh, axis=0))
        heating, cooling = (thermal_kwh / np.maximum(available_kwh, _EPSILON))[:, day] * left_kwh
    parts = np.array([always_on, heating, cooling, ev, solar])
    return np.vstack([parts, readings.kwh - np.nansum(parts, axis=0)])


def _always_on_kw(profile: Profile, month: int, may_have_panels: bool) -> np.ndarray:
    """Estimate each day's usual minimum, less the part of it that follows the temperature."""
    days = profile.days_of(month)
    history = profile.history(month)
    load = profile.load
    min_kw = load.min_kw[history]
    if may_have_panels:
        # Panels hide the day's minimum, so the night's stands in.
        night_kw = load[history].night_min_kw
        min_kw = np.where(np.isfinite(night_kw), night_kw, min_kw)
    if response := profile.data.response:
        thermal_kw = np.nan_to_num(profile.thermal_history(month)[1]).T / 24
        is_known = np.isfinite(min_kw + response.temp_c[history])
        if thermal_kw[is_known].any():
            centred = thermal_kw[is_known] - thermal_kw[is_known].mean(axis=0)
            shares = np.linalg.solve(centred.T @ centred + _RIDGE * np.eye(2), centred.T @ min_kw[is_known])
            min_kw = min_kw - thermal_kw @ shares.clip(0, 1)

    around = np.full(len(load) + 2 * _MEDIAN_RADIUS_DAYS, np.nan)
    around[_MEDIAN_RADIUS_DAYS:][history] = min_kw
    nearby = sliding_window_view(around, 2 * _MEDIAN_RADIUS_DAYS + 1)[days]
    return quantiles(nearby.T, (0.5,))[0].clip(0)
