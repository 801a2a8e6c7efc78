"""Flags intervals whose energy cannot be right."""

from collections.abc import Callable

import numpy as np

from meterlens_shared.series.arrays import HOUR_S, Intervals, Quality

# A mean power is implausible above the floor and so many times the meter's 90th percentile, or above the ceiling.
# Among 429 Swiss homes the highest real ratio is 126.
SPIKE_RATIO = 200
SPIKE_FLOOR_KW = 50
CEILING_KW = 1e10
MIN_OWN_INTERVALS = 24


def implausible(intervals: Intervals, earlier: Callable[[], Intervals]) -> np.ndarray:
    """Mark negative and far too large intervals. A short series is judged by the meter's earlier intervals."""
    kw = _mean_kw(intervals)
    limit = CEILING_KW
    if kw.max() > SPIKE_FLOOR_KW:
        before = _mean_kw(earlier().plausible()) if len(kw) < MIN_OWN_INTERVALS else kw
        known = before if (before > 0).any() else kw
        limit = min(max(SPIKE_RATIO * np.quantile(known[known > 0], 0.9, method="lower"), SPIKE_FLOOR_KW), limit)
    return (kw < 0) | (kw > limit)


def _mean_kw(intervals: Intervals) -> np.ndarray:
    return intervals.kwh * HOUR_S / (intervals.end - intervals.start)


def why_implausible(intervals: Intervals, index: int) -> str:
    kwh = intervals.kwh[index]
    if intervals.quality[index] == Quality.IMPLAUSIBLE:
        return "the file flags it as faulty"
    return f"{kwh:.10g} kWh is {'negative' if kwh < 0 else 'far above the usual'}"
