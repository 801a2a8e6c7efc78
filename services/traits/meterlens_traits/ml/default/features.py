"""The default features: the shape, spread and rhythm of hourly use.

Nine in ten use whole hours only. The rest compare half-hours with hours, and count as typical on an hourly meter.
"""

import numpy as np

from meterlens_traits.ml.features.blocks import WEEKEND, count_true
from meterlens_traits.ml.features.feature_set import FeatureSet, Group, Groups, autocorrelations

PERIODS = {
    "just after midnight": slice(0, 2),
    "at night": slice(2, 6),
    "in the early morning": slice(6, 9),
    "in the late morning": slice(9, 12),
    "in the afternoon": slice(12, 16),
    "in the early evening": slice(16, 19),
    "in the evening": slice(19, 22),
    "in the late evening": slice(22, 24),
}
FLOOR_KW = 0.02  # Added before a logarithm, so that a meter's resolution does not dominate quiet hours.
FLOOR_LOG_CHANGE = 0.01  # Keeps a ratio finite for a load that never changes.
QUANTILES = np.array([0, 0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97, 0.995])
EDGES_KW = np.array([0.004, 0.01, 0.02, 0.04, 0.07, 0.12, 0.2, 0.3, 0.5, 0.8, 1.2, 2, 3])
SIZES = {
    "under 20 W": slice(0, 3),
    "of 20 to 120 W": slice(3, 6),
    "of 120 to 500 W": slice(6, 9),
    "of 0.5 to 1.2 kW": slice(9, 11),
    "over 1.2 kW": slice(11, 14),
}
SPIKES_KW = np.array([0.02, 0.05, 0.1, 0.2, 0.4, 0.8, 1.5])
LAGS_H = (1, 2, 3, 4, 6, 12, 24, 48)
MICRO = 1e6  # Power is compared with a limit in whole millionths of a kW, so that float noise decides no tie.
FLAT_DAY = 0.25  # The spread of log power over a day on which, most likely, nobody was in.


def profile_groups(kwh: np.ndarray) -> Groups:
    """Compute the default's 305 features from blocks × 28 days × 48 half-hours in kWh."""
    kw = (kwh[:, :, ::2] + kwh[:, :, 1::2]).round(6)
    log = np.log(kw + FLOOR_KW)
    by_hour = _first(kw, axis=2)
    standby = _second_lowest(by_hour)  # since a day's lowest hour may be a power cut
    yield from _by_hour(kw, log)
    yield from _distribution(kw, log, standby)
    yield from _by_day(by_hour, log, standby)
    yield from _rhythm(kw.reshape(len(kw), -1), log.reshape(len(kw), -1))
    yield from (group._replace(needs_half_hours=True) for group in _within_hours(2 * kwh, kw, by_hour, log))


def normal_scores(features: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Give every feature the standard normal's quantile at each level, as levels × features."""
    from scipy.special import ndtri  # only training needs SciPy

    return np.repeat(ndtri(levels)[:, None], features.shape[1], axis=1)


def _by_hour(kw: np.ndarray, log: np.ndarray) -> Groups:
    series = log.reshape(len(log), -1)
    level = series.mean(axis=1)[:, None]
    weekdays = _mean_of_days(log[:, ~WEEKEND])
    weekends = _mean_of_days(log[:, WEEKEND])
    usual_kw = _mean_of_days(kw)
    changes = np.abs(series - np.roll(series, 1, axis=1)).reshape(log.shape)
    by_day = _first(log, axis=1)
    profiles = [
        Group("use {}", weekdays, is_seasonal=True),
        Group("use {}", weekends, is_seasonal=True),
        Group("the share of energy used {}", weekdays - level),
        Group("the share of energy used {}", weekends - level),
        Group("the share of energy used {}", usual_kw / (usual_kw.mean(axis=1)[:, None] + FLOOR_KW)),
        Group("day-to-day variation {}", by_day.std(axis=0)),
        Group("hour-to-hour change {}", _mean_of_days(changes)),
        Group("the lowest use {}, for a home of this size,", by_day.min(axis=0) - level),
    ]
    for meaning, values, _, is_seasonal in profiles:
        for period, hours in PERIODS.items():
            yield Group(meaning.format(period), values[:, hours], is_seasonal=is_seasonal)


def _distribution(kw: np.ndarray, log: np.ndarray, standby: np.ndarray) -> Groups:
    ordered = np.sort(log.reshape(len(log), -1))
    quantiles = ordered[:, (QUANTILES * (ordered.shape[1] - 1)).astype(int)]
    yield Group("standby use", quantiles[:, :3])
    yield Group("typical use", np.column_stack([quantiles[:, 3:6], kw.mean(axis=(1, 2))]))
    yield Group("peak use", quantiles[:, 6:])
    yield Group("variation among quiet hours", np.diff(quantiles[:, :5]))
    yield Group("the jump from typical use to peaks", np.diff(quantiles[:, 4:]))
    steps = _histogram(np.abs(np.diff(kw.reshape(len(kw), -1))))
    loads = _histogram(kw - standby[:, :, None])
    for size, bins in SIZES.items():
        yield Group(f"the number of hour-to-hour changes {size}", steps[:, bins])
        yield Group(f"time spent with a load {size} on top of standby", loads[:, bins])


def _by_day(by_hour: np.ndarray, log: np.ndarray, standby_kw: np.ndarray) -> Groups:
    total = np.log(by_hour.mean(axis=0) + FLOOR_KW)
    swing = _first(log, axis=2).std(axis=0)
    standby = np.log(standby_kw + FLOOR_KW / 2)
    peak = np.log(by_hour.max(axis=0) + FLOOR_KW)
    usual = total.mean(axis=1)
    variation = [total.std(axis=1), usual - total.min(axis=1), total.max(axis=1) - usual]
    yield Group("variation between days", np.column_stack([*variation, swing.std(axis=1), peak.std(axis=1)]))
    yield Group("the swing within a day", np.column_stack([swing.min(axis=1), swing.mean(axis=1), swing.max(axis=1)]))
    yield Group("the number of days with almost no activity", (swing < FLAT_DAY).mean(axis=1))
    yield Group("standby use", standby.mean(axis=1))
    yield Group("variation in standby use", standby.std(axis=1))
    yield Group("peak use", peak.mean(axis=1))


def _rhythm(kw: np.ndarray, log: np.ndarray) -> Groups:
    correlations = np.stack([autocorrelations(series, LAGS_H) for series in (kw, log, np.diff(log))], axis=2)
    yield Group("steadiness from hour to hour", correlations[:, :4].reshape(len(kw), -1))
    yield Group("evenness across the day", correlations[:, 4:6].reshape(len(kw), -1))
    yield Group("the regularity of the daily routine", correlations[:, 6:].reshape(len(kw), -1))


def _within_hours(half_hour_kw: np.ndarray, kw: np.ndarray, by_hour: np.ndarray, log: np.ndarray) -> Groups:
    fine = half_hour_kw.reshape(len(kw), -1)
    coarse = kw.reshape(len(kw), -1)
    log_fine = np.log(fine + FLOOR_KW)
    shares = _count_above(fine[:, 1:-1] - np.maximum(fine[:, :-2], fine[:, 2:]), SPIKES_KW) / (fine.shape[1] - 2)
    yield Group("the number of small half-hour spikes", shares[:, :4])
    yield Group("the number of large half-hour spikes", shares[:, 4:])
    changes = np.diff(fine)
    variants = (fine, log_fine, changes, np.diff(log_fine))
    yield Group("steadiness between half-hours", np.hstack([autocorrelations(one, (1, 2, 3)) for one in variants]))

    within = _mean_of_days(np.abs(log_fine[:, ::2] - log_fine[:, 1::2]).reshape(kw.shape))
    between = np.abs(np.diff(log.reshape(len(kw), -1))).mean(axis=1) + FLOOR_LOG_CHANGE
    for period, hours in PERIODS.items():
        meaning = f"the share of brief ups and downs {period}"
        yield Group(meaning, within[:, hours].mean(axis=1) / between)

    # How much an hour smooths away. Each ratio has a floor in its own unit, which keeps it finite.
    by_half_hour = _first(half_hour_kw, axis=2)
    ratios = [
        (by_half_hour.max(axis=0).mean(axis=1), by_hour.max(axis=0).mean(axis=1), 0.01),
        (by_hour.min(axis=0).mean(axis=1), by_half_hour.min(axis=0).mean(axis=1), 0.01),
        (fine.var(axis=1), coarse.var(axis=1), 1e-6),
        (np.abs(changes).mean(axis=1), np.abs(np.diff(coarse)).mean(axis=1), 0.001),
    ]
    bursts = np.column_stack([(above + floor) / (below + floor) for above, below, floor in ratios])
    yield Group("use in bursts of a half-hour or less", bursts, is_seasonal=True)


def _first(values: np.ndarray, axis: int) -> np.ndarray:
    """Copy blocks × days × times with one axis in front. numpy reduces that several times faster than a short one."""
    return np.ascontiguousarray(values.transpose(axis, 0, 3 - axis))


def _mean_of_days(values: np.ndarray) -> np.ndarray:
    return np.einsum("bdt->bt", values) / values.shape[1]


def _second_lowest(by_hour: np.ndarray) -> np.ndarray:
    lowest_so_far = np.minimum.accumulate(by_hour)
    return np.maximum(lowest_so_far[:-1], by_hour[1:]).min(axis=0)


def _count_above(kw: np.ndarray, limits_kw: np.ndarray) -> np.ndarray:
    """Count the values of blocks × time that exceed each limit, as blocks × limits."""
    # float32 holds whole numbers exactly up to far above the highest limit.
    micro_kw, limits = (np.rint(values * MICRO).astype(np.float32) for values in (kw, limits_kw))
    return count_true(micro_kw > limits[:, None, None]).T


def _histogram(kw: np.ndarray) -> np.ndarray:
    series = kw.reshape(len(kw), -1)
    above = _count_above(series, np.array([-np.inf, *EDGES_KW, np.inf]))
    return (above[:, :-1] - above[:, 1:]) / series.shape[1]


PROFILE = FeatureSet("profile-1", profile_groups, normal_scores)
