"""Averages the day-ahead network's forecast into the hourly networks'."""

from collections.abc import Sequence

import numpy as np

from meterlens_forecast.ml.day_ahead.inputs import day_ahead_inputs
from meterlens_forecast.ml.day_ahead.network import Weights, predict_day_ahead
from meterlens_forecast.ml.day_ahead.window import HOURS, Timeline, stack_windows
from meterlens_forecast.ml.features.history import LoadHistory

SHARE = 0.6  # of the day-ahead network in the average; chosen on sites and homes that it was not trained on


def revise_first_hours(
    weights: Weights, histories: Sequence[LoadHistory], hour_days: np.ndarray, hourly_kw: np.ndarray
) -> None:
    """Revise, in place, the 24 hours after each load's last reading, if most of the last eight weeks were read.

    Args:
        weights: The day-ahead network.
        histories: Loads that have hours, with one calendar and weather.
        hour_days: The rising indexes of the days that are forecast.
        hourly_kw: Loads × those days × 24 × quantiles.
    """
    timeline = Timeline(histories[0])
    windows = {}
    for number, history in enumerate(histories):
        hourly = history.load.hourly_kw
        last_day = history.load.days_with_hours[-1]
        hour = 24 * last_day + np.isfinite(hourly[last_day]).nonzero()[0][-1] + 1
        if hour_days[0] <= last_day + 1 and (window := timeline.window(hourly.ravel()[:hour][-HOURS:], hour)):
            windows[number, hour] = window
    if not windows:
        return
    kw = predict_day_ahead(weights, day_ahead_inputs(stack_windows(list(windows.values()))))
    numbers, first_hours = np.array(list(windows)).T
    day, clock = np.divmod(first_hours[:, None] + np.arange(24), 24)
    is_asked = np.isin(day, hour_days)
    cells = numbers[is_asked.nonzero()[0]], np.searchsorted(hour_days, day[is_asked]), clock[is_asked]
    hourly_kw[cells] += SHARE * (kw[is_asked] - hourly_kw[cells])
