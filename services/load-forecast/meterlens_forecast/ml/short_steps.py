"""Steps of 15 and 30 minutes, as hours that are shared out by the load's usual shape within them."""

import numpy as np

from meterlens_forecast.ml.default.regression import decay_weights
from meterlens_forecast.ml.energy import EnergyRows
from meterlens_forecast.ml.features.quarters import Quarters, clock_slots, quarter_edges
from meterlens_shared.series.arrays import DAY_S, HOUR_S
from meterlens_shared.series.local_time import QUARTER_HOUR_S

SHAPE_DAYS = 84
SHAPE_HALF_LIFE_DAYS = 21


def split_hours(
    hours: EnergyRows, quarters: Quarters, off: np.ndarray, step_s: int, level: float, floor: float
) -> EnergyRows:
    """Split hours into steps that add up to them. A step that was read is its reading.

    Args:
        hours: Consecutive hours' energy.
        quarters: The readings.
        off: Whether each day of their frame is a day off.
        step_s: 900 or 1800.
        level: The share, 0 to 1, that the intervals hold. They widen by what the shape leaves unexplained.
        floor: The least that a step can be.
    """
    frame = quarters.frame
    per_step = step_s // QUARTER_HOUR_S
    start_s = quarter_edges(frame)[:-1:per_step]
    kwh = quarters.kw.reshape(-1, per_step).mean(axis=1) * step_s / HOUR_S
    is_read = quarters.coverage.reshape(-1, per_step).min(axis=1) == 1
    hour = np.searchsorted(frame.edges["hour"], start_s, "right") - 1
    day, slot = clock_slots(frame, start_s, step_s)
    kind = off[day] * (DAY_S // step_s) + slot

    ripple = kwh - (np.bincount(hour, kwh) / np.bincount(hour))[hour]
    past = np.flatnonzero(np.isfinite(ripple))[-SHAPE_DAYS * DAY_S // step_s :]
    weight = decay_weights(day[past[-1]] - day[past], SHAPE_HALF_LIFE_DAYS)

    def usual(values: np.ndarray) -> np.ndarray:
        size = 2 * DAY_S // step_s
        return np.bincount(kind[past], weight * values, size) / (np.bincount(kind[past], weight, size) + 1e-12)

    shape = usual(ripple[past])
    usual_kwh = usual(kwh[past])
    miss = np.abs(ripple[past] - shape[kind[past]])
    usual_miss = usual(miss) + 1e-12
    noise = usual_miss * np.quantile(miss / usual_miss[kind[past]], level)

    wanted = np.isin(frame.edges["hour"][hour], hours.start_s)
    row = np.searchsorted(hours.start_s, frame.edges["hour"][hour[wanted]])
    steps_in_hour = np.bincount(row)[row]
    is_read = is_read[wanted]
    read_kwh = quarters.read_kwh.reshape(-1, per_step).sum(axis=1)[wanted] * is_read

    def share_out(hour_kwh: np.ndarray) -> np.ndarray:
        left = np.maximum(hour_kwh - np.bincount(row, read_kwh), floor)[row]
        if floor == 0:
            shares = (usual_kwh[kind[wanted]].clip(0) + 1e-12) * ~is_read
            return read_kwh + left * shares / (np.bincount(row, shares)[row] + 1e-300)
        # A net load may be near zero, so its shape is added and not multiplied.
        unread = np.maximum(np.bincount(row, ~is_read), 1)[row]
        offset = shape[kind[wanted]] * ~is_read
        return np.where(is_read, read_kwh, offset + (left - np.bincount(row, offset)[row]) / unread)

    median = share_out(hours.kwh[:, 1])
    widths = np.hypot((hours.kwh - hours.kwh[:, 1:2])[row] / steps_in_hour[:, None], noise[kind[wanted], None])
    bounds = np.maximum(median[:, None] + widths * [-1, 0, 1] * ~is_read[:, None], floor)
    hour_kwh = hours.kwh[row, 1]
    part_share = median / np.where(hour_kwh > 0, hour_kwh, np.inf) if floor == 0 else 1 / steps_in_hour
    return EnergyRows(start_s[wanted], bounds, share_out(hours.expected_kwh), hours.parts[row] * part_share[:, None])
