"""The size of a home's equipment, and the day on which it first shows."""

from datetime import date

import numpy as np

from meterlens_nilm.ml.equipment.evidence import solar_signs
from meterlens_nilm.ml.equipment.net_load import SLOT_H, WINDOW_DAYS
from meterlens_nilm.ml.equipment.profile import CHARGERS, Profile

_SIZE_MONTHS = 3
# A day with this much charging, or heating or cooling, shows the equipment.
_MIN_DAILY_KWH = {"ev": 4, "ebike": 0.3, "electric_heating": 1, "air_conditioning": 1}
_CHARGER_QUANTILE = 0.75  # of its energy, by power: a charge's first and last readings hold less than the full power


def estimate_size_kw(profile: Profile, name: str) -> float | None:
    """Estimate the size of equipment that the home has now, or return None if the readings do not show it."""
    month = profile.last_month
    if name in CHARGERS:
        kw = np.sort(np.concatenate([profile.charging_kw(name, own) for own in _latest_months(profile)]), axis=None)
        energy = kw.cumsum()
        size_kw = kw[np.searchsorted(energy, _CHARGER_QUANTILE * energy[-1])]
    elif name == "solar":
        size_kw = profile.panels(month).kw if profile.load.has_export[profile.history(month, WINDOW_DAYS)].any() else 0
    else:
        thermal = profile.thermal_evidence(name, month)
        size_kw = thermal.extreme_kw if thermal else 0
    return round(float(size_kw), 2) or None


def find_first_day(profile: Profile, name: str) -> date:
    """Find the first day that shows equipment which the home has now.

    It is in, or just before, the first of the latest months in which the equipment is likely.
    """
    first = profile.last_month
    for month in reversed(range(first)):
        if profile.is_likely(name, month):
            first = month
        elif profile.probability(name, month) is not None:
            break
    months = range(max(first - 1, 0), first + 1)
    shows = np.concatenate([_shows(profile, name, month) for month in months])
    is_read = profile.load.coverage[profile.month_starts[months[0]] :] > 0
    day = np.argmax(shows) if shows.any() else np.argmax(is_read)
    return profile.date_of(profile.month_starts[months[0]] + day)


def _latest_months(profile: Profile) -> range:
    return range(max(profile.last_month - _SIZE_MONTHS + 1, 0), profile.last_month + 1)


def _shows(profile: Profile, name: str, month: int) -> np.ndarray:
    days = profile.days_of(month)
    if name == "solar":
        return solar_signs(profile.load[days]).sum(axis=0) > 0
    if name in CHARGERS:
        return profile.charging_kw(name, month).sum(axis=1) * SLOT_H >= _MIN_DAILY_KWH[name]
    assert profile.data.response
    thermal = profile.data.response.past(days.start, days.stop)
    return (thermal.heating_kwh if name == "electric_heating" else thermal.cooling_kwh) >= _MIN_DAILY_KWH[name]
