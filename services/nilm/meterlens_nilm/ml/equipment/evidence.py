"""What each classifier sees of a home. Saved classifiers depend on the order and the scales of these features."""

from typing import NamedTuple

import numpy as np

from meterlens_nilm.ml.equipment.net_load import FORTNIGHT_DAYS, SLOTS, WINDOW_DAYS, NetLoad, quantiles
from meterlens_shared.consumption.degree_days import Curve, Thermal

# The channels of `daily_charging`.
_AMOUNTS = slice(0, 8)
_CHANCE = 5
_SURE = 6
_POWER_MOMENTS = slice(8, 10)
_WAVES = slice(10, 14)
_CLOCK_WAVES = np.array([wave(n * 2 * np.pi * np.arange(SLOTS) / SLOTS) for n in (1, 2) for wave in (np.cos, np.sin)])
_ONES = np.ones(SLOTS, np.float32)
_MIN_CHANCE = 1e-6  # powers of less would be subnormal numbers, which are slow
_DAILY_LEVELS = (0.15, 0.4, 0.65, 0.9)
_CHARGING_FLOOR = 1e-4  # keeps the logarithms finite, as in the network's training
_MIN_LIVE_KW = 0.01  # below it a home is switched off, and a dip means nothing
_MIN_EXPORT_KW = 0.02
_DIP_SHARE = 0.05  # of the night's minimum
# A day is cold, or hot, if its mean is this far past 15 °C, or 21 °C. The sign turns cold into a positive number.
_THERMAL_SIDES = {"electric_heating": (0, -1, 15.0), "air_conditioning": (1, 1, 21.0)}
_MIN_DEGREES = 1.5
_EXTREME_DAYS = 7
_YEAR_DAYS = 330  # after which a home that never needed heating, or cooling, counts as having none


class ThermalEvidence(NamedTuple):
    features: np.ndarray
    extreme_kw: float  # the mean heating or cooling power of the coldest or hottest days


def daily_charging(outputs: np.ndarray, chance: np.ndarray, is_read: np.ndarray) -> np.ndarray:
    """Average the network's outputs into the chargers × channels × days that are pooled.

    `outputs` are chargers × channels × days × half-hours, and `chance` is the sigmoid of the second channel.
    """
    log_kw = np.log(outputs[:, 0] / np.maximum(chance, 1e-3) + 0.01)  # the power, supposing that it is charging
    chance = np.maximum(chance, _MIN_CHANCE) * is_read
    sure = chance * chance * chance
    surest = np.square(np.square(np.maximum(sure, _MIN_CHANCE)))
    read = outputs * is_read
    channels = (read[:, 0], *read[:, 2:].swapaxes(0, 1), chance, sure, surest, sure * log_kw, sure * log_kw * log_kw)
    by_clock = np.moveaxis(chance @ _CLOCK_WAVES.T, -1, 0)
    return np.array([*(channel @ _ONES for channel in channels), *by_clock], float).swapaxes(0, 1) / SLOTS


def charging_features(daily: np.ndarray, coverage: np.ndarray) -> np.ndarray:
    """Pool how much charging there is, over all the days and over the latest."""
    days = coverage.sum()
    overall = _log(daily[_AMOUNTS].sum(axis=1) / days)
    latest = _log(daily[_AMOUNTS, -WINDOW_DAYS:].sum(axis=1) / max(coverage[-WINDOW_DAYS:].sum(), 1))
    length = np.log(days / WINDOW_DAYS)
    return np.concatenate([overall, latest, length * overall, [length]])


def habit_features(daily: np.ndarray, coverage: np.ndarray) -> np.ndarray:
    """Describe how regular the charging is: on some days and not on others, in every fortnight, at one power and hour.

    A single charge looks like much else, so this is what tells it from a television, an oven or a spell of heating.
    """
    is_read = coverage >= min(0.5, *quantiles(coverage[coverage > 0], (0.5,)))
    amounts = daily[_AMOUNTS, is_read] / coverage[is_read]
    days = amounts.shape[1]
    starts = np.linspace(0, days, max(days // FORTNIGHT_DAYS, 2), endpoint=False).astype(int)
    fortnights = _log(np.add.reduceat(amounts, starts, axis=1) / np.diff(starts, append=days))
    change = amounts[_CHANCE] - amounts[_CHANCE].mean()
    variance = change @ change / days + 1e-9
    autocorrelation = [change[lag:] @ change[:-lag] / days / variance for lag in (1, 2, 7)]
    total = daily.sum(axis=1)
    mean_log_kw, mean_square = total[_POWER_MOMENTS] / (total[_SURE] + 1e-9)
    log_spread = np.log(np.sqrt(max(mean_square - mean_log_kw**2, 0)) + 0.02)
    waves = total[_WAVES] / (total[_CHANCE] + 1e-9)
    length = np.log(days / WINDOW_DAYS)
    regularity = np.concatenate([fortnights.std(axis=1), autocorrelation, [log_spread], waves])
    return np.concatenate(
        [
            _log(quantiles(amounts.T, _DAILY_LEVELS)).ravel(),
            fortnights.mean(axis=1),
            [mean_log_kw, mean_log_kw**2, np.log(variance), waves @ waves],
            regularity,
            length * regularity,
        ]
    )


def _log(mean_output: np.ndarray) -> np.ndarray:
    return np.log(mean_output + _CHARGING_FLOOR)


def solar_signs(load: NetLoad) -> np.ndarray:
    """Mark the days with export at midday, and those with a lasting dip to nothing, as signs × days."""
    midday = load.kw[:, load.midday_slots]
    night_kw = load.night_min_kw
    # A cycling fridge, alone, reads nothing in some half-hours, but never for long.
    lasting_kw = np.fmin.reduce(midday[:, :-2] + midday[:, 1:-1] + midday[:, 2:], axis=1) / 3
    exports = np.fmin.reduce(midday, axis=1) < np.minimum(night_kw, 0) - _MIN_EXPORT_KW
    return np.array([exports, (night_kw > _MIN_LIVE_KW) & (lasting_kw < _DIP_SHARE * night_kw)])


def solar_features(network_evidence: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """Join the panels network's log odds with the number of days that show each plain sign."""
    return np.append(network_evidence.sum(), np.log1p(signs.sum(axis=1)))


def thermal_evidence(
    name: str, curve: Curve, thermal: Thermal, daily_kwh: np.ndarray, temp_c: np.ndarray
) -> ThermalEvidence | None:
    """Describe a weather response on the coldest or hottest of these days, or return None if they cannot tell."""
    side, sign, point_c = _THERMAL_SIDES[name]
    known = np.flatnonzero(np.isfinite(daily_kwh + temp_c))
    if curve.slopes is None:
        return None
    extreme = known[np.argsort(sign * temp_c[known])[-_EXTREME_DAYS:]]
    degrees = np.maximum(sign * (temp_c[extreme] - point_c), 0).mean()
    kwh = thermal[side][extreme].mean()
    if len(known) < _YEAR_DAYS and (degrees < _MIN_DEGREES or np.isnan(kwh)):
        return None
    kwh = np.nan_to_num(kwh)
    error_kwh = min(curve.slope_errors[side], 1e3) * degrees
    (median_kwh,) = quantiles(daily_kwh[known], (0.5,))
    usual_kwh = max(median_kwh, 1)
    excess_kwh = daily_kwh[extreme].mean() - median_kwh
    ratios = [kwh, 10 * kwh / usual_kwh, kwh / (error_kwh + 0.1), error_kwh, degrees, excess_kwh, usual_kwh]
    return ThermalEvidence(np.append(np.arcsinh(ratios), np.log(len(known) / WINDOW_DAYS)), float(kwh / 24))
