"""Tells a home, or a sum of homes, from other loads by its shape. They have networks of their own."""

import numpy as np

from meterlens_forecast.ml.features.history import LoadHistory

RECENT_DAYS = 56
EVENING_HOURS = slice(18, 22)
MIDDAY_HOURS = slice(10, 15)
# Of the training data, these pass 87% of homes, 99% of sums of twenty, a third of dormitories and no other building.
MIN_DAY_OFF_RATIO = 0.9  # of a working day's energy
MIN_EVENING_RATIO = 1.1  # of midday's power
MIN_UNEVENNESS = 0.25  # an hour's change from one day to the next, as a share of the mean load


def is_like_homes(history: LoadHistory) -> bool:
    """Tell whether a load keeps up on days off, and either peaks in the evening or is very uneven."""
    days = history.load.days_with_all_hours[-RECENT_DAYS:]
    off = history.calendar.off[days]
    on_workdays = history.load.hourly_kw[days[~off]]
    if len(on_workdays) < 2 or not off.any() or (mean_kw := on_workdays.mean()) <= 0:
        return False
    keeps_up = history.load.hourly_kw[days[off]].mean() > MIN_DAY_OFF_RATIO * mean_kw
    peaks_in_evening = on_workdays[:, EVENING_HOURS].mean() > MIN_EVENING_RATIO * on_workdays[:, MIDDAY_HOURS].mean()
    is_uneven = np.abs(np.diff(on_workdays, axis=0)).mean() > MIN_UNEVENNESS * mean_kw
    return bool(keeps_up and (peaks_in_evening or is_uneven))
