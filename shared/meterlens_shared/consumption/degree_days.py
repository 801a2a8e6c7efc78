"""A robust degree-day regression of daily energy, beside a level that may drift and jump.

    kWh = level of the fortnight + weekday + a · max(heating point − T, 0) + b · max(T − cooling point, 0)

The free level keeps a new load, or a change of habits, from being put down to the season. Balance points, and whether
the home heats or cools at all, are averaged by their likelihood, not chosen, so one more day changes little.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from meterlens_shared.series.ranks import median

MIN_DAYS = 21
# Daily means in °C below which a home may heat, and above which it may cool.
_HEATING_POINTS_C = np.array([7.0, 9, 11, 13, 15, 17, 19])
_COOLING_POINTS_C = np.array([16.0, 18, 20, 22, 24, 26])
_USUAL_POINTS_C = np.array([15.0, 21.0])
_POINT_SD_C = 2.0  # of the prior around the usual points
# A building may follow the day's temperature, or this mix of today's, yesterday's and the day's before.
_LAG_WEIGHTS = (0.5, 0.3, 0.2)
_LEVEL_DAYS = 14
_LEVEL_STIFFNESS = 10.0  # a day's variance over that of the level's usual step
_DAYS_PER_OBSERVATION = 1.5  # days in a row are alike
_RESPONSE_COST = 5.0  # in log likelihood: a response needs about three standard errors to count
_HUBER_SDS = 1.5
_REWEIGHTINGS = 2
# A figure is told if its standard error is within this share of the subject's use, or of the figure itself.
# A history of one season must do better, since it has not seen the level fall when the season ends.
_MAX_ERROR_OF_USE = 0.4
_MAX_ERROR_OF_USE_IN_ONE_SEASON = 0.08
_SEASON_DAYS = 150
_MAX_ERROR_OF_FIGURE = 0.4
_TINY = 1e-9

_HEATING = len(_HEATING_POINTS_C)
_POINTS = _HEATING + len(_COOLING_POINTS_C)
_IS_HEATING = np.tile(np.arange(_POINTS) < _HEATING, 2)
_SIDES = np.array([_IS_HEATING, ~_IS_HEATING], float)
_POINTS_C = np.concatenate([_HEATING_POINTS_C, _COOLING_POINTS_C])
_ABSENT = 2 * _POINTS  # the series of zeros, which stands for no response


class Thermal(NamedTuple):
    """kWh for each day. NaN means that the day has no temperature, or that the history cannot tell; it is never 0."""

    heating_kwh: np.ndarray
    cooling_kwh: np.ndarray


@dataclass(frozen=True)
class Curve:
    """One fit. Without enough days its `slopes` are None."""

    slopes: np.ndarray | None = None  # kWh per degree-day, for each row of `_degree_days`
    slope_errors: tuple[float, float] = (np.inf, np.inf)  # of heating and cooling, at the usual balance points
    max_error_kwh: float = 0.0  # a day, for a figure that is small or 0

    def kwh(self, temp_c: np.ndarray, days: slice = slice(None)) -> Thermal:
        """Estimate `days` of these consecutive daily mean temperatures, in °C.

        Whether the history can tell is judged for the days together. Mild days need no history of cold or heat.
        """
        first, end, _ = days.indices(len(temp_c))
        lead = min(first, len(_LAG_WEIGHTS) - 1)
        is_known = np.isfinite(temp_c[days])
        if self.slopes is None or not is_known.any():
            return Thermal(*np.full((2, len(is_known)), np.nan))
        kwh = _SIDES * self.slopes @ _degree_days(temp_c[first - lead : end])[:, lead:]
        degrees = _usual_degree_days(temp_c[days])
        count = np.count_nonzero(is_known)
        error_kwh = degrees.sum(axis=1, where=is_known) / count * self.slope_errors
        limit_kwh = np.maximum(self.max_error_kwh, _MAX_ERROR_OF_FIGURE * kwh.sum(axis=1, where=is_known) / count)
        return Thermal(*np.where((error_kwh > limit_kwh + _TINY)[:, None] & (degrees > 0), np.nan, kwh))


def fit_curve(first_day: int, kwh: np.ndarray, temp_c: np.ndarray) -> Curve:
    """Fit consecutive days' energy to their mean temperature in °C. Either may be NaN. Days count from 1970."""
    known = np.isfinite(kwh + temp_c).nonzero()[0]
    if len(known) < MIN_DAYS:
        return Curve()
    day = first_day + known
    # The series: each degree-day, the absent response, the usual heating and cooling, and last the energy.
    series = np.concatenate([_degree_days(temp_c), np.zeros((1, len(kwh))), _usual_degree_days(temp_c), kwh[None]])
    series = series.take(known, axis=1)
    means = series.mean(axis=1)
    series -= means[:, None]
    mean_kwh = max(float(means[-1]), 0)
    fortnight = day // _LEVEL_DAYS - day[0] // _LEVEL_DAYS
    levels = fortnight[-1] + 1
    background = np.zeros((levels + 7, len(day)))
    background[[fortnight, levels + day % 7], np.arange(len(day))] = 1
    steps = np.eye(levels - 1, levels + 7, 1) - np.eye(levels - 1, levels + 7)
    weekday_ridge = np.diag(np.arange(levels + 7) >= levels)

    weights = np.ones(len(day))
    stiffness = np.full(levels - 1, _LEVEL_STIFFNESS)
    for reweightings_left in range(_REWEIGHTINGS, -1, -1):
        # Taking the background out of every series at once leaves each candidate a 2 × 2 problem.
        weighted = background * weights
        shared = weighted @ series.T
        effects = np.linalg.solve(weighted @ background.T + steps.T * stiffness @ steps + weekday_ridge, shared)
        gram = series * weights @ series.T - shared.T @ effects
        slopes, variance = _average_candidates(gram, len(day), means, mean_kwh)
        if reweightings_left:
            unexplained = np.concatenate([-slopes, [0, 0, 0, 1]])
            effect = effects @ unexplained
            weights = _day_weights(unexplained @ series - effect @ background, fortnight)
            stiffness = _LEVEL_STIFFNESS / (1 + (steps @ effect) ** 2 / variance)  # a jump, once seen, is nearly free
    errors = np.sqrt(_DAYS_PER_OBSERVATION * variance / np.maximum(gram.diagonal()[-3:-1], _TINY**2))
    max_error = _MAX_ERROR_OF_USE if len(day) > _SEASON_DAYS else _MAX_ERROR_OF_USE_IN_ONE_SEASON
    return Curve(slopes, (errors[0], errors[1]), max_error * mean_kwh)


def _degree_days(temp_c: np.ndarray) -> np.ndarray:
    """Return degrees past each heating and cooling point × days, of the day's temperature and then the lagged."""
    lagged_c = np.convolve(np.concatenate([[np.nan] * (len(_LAG_WEIGHTS) - 1), temp_c]), _LAG_WEIGHTS, "valid")
    above = np.array([temp_c, np.where(np.isnan(lagged_c), temp_c, lagged_c)])[:, None] - _POINTS_C[:, None]
    above[:, :_HEATING] *= -1
    return above.clip(0, np.inf).reshape(-1, len(temp_c))


def _usual_degree_days(temp_c: np.ndarray) -> np.ndarray:
    return np.maximum([_USUAL_POINTS_C[0] - temp_c, temp_c - _USUAL_POINTS_C[1]], 0)


def _list_candidates() -> tuple[np.ndarray, np.ndarray]:
    """List (heating, cooling) × candidates of the series that each uses, and the log of each one's prior."""
    points_c = np.tile(_POINTS_C, 2)
    closeness = np.exp(-0.5 * ((points_c - np.where(_IS_HEATING, *_USUAL_POINTS_C)) / _POINT_SD_C) ** 2)
    side_total = np.where(_IS_HEATING, closeness[_IS_HEATING].sum(), closeness[~_IS_HEATING].sum())
    log_prior = np.append(np.log(closeness / side_total) - _RESPONSE_COST, 0)
    pairs = [
        (heating, cooling)
        for heating in [*np.flatnonzero(_IS_HEATING), _ABSENT]
        for cooling in [*np.flatnonzero(~_IS_HEATING), _ABSENT]
        if _ABSENT in (heating, cooling) or points_c[heating] <= points_c[cooling]
    ]
    columns = np.array(pairs).T.copy()
    return columns, log_prior[columns].sum(axis=0)


_CANDIDATES = _list_candidates()


def _average_candidates(gram: np.ndarray, days: int, means: np.ndarray, mean_kwh: float) -> tuple[np.ndarray, float]:
    """Return the candidates' slopes, averaged by their posterior, and the variance that the best one leaves."""
    used, log_prior = _CANDIDATES
    # One degree-day of ridge keeps a point that few days have passed from taking a wild slope.
    own = (gram.diagonal() + 1)[used]
    mutual = gram[used[0], used[1]]
    with_kwh = gram[:, -1][used]
    slopes = np.maximum((with_kwh * own[::-1] - with_kwh[::-1] * mutual) / (own[0] * own[1] - mutual**2), 0)
    explained_kwh = (slopes * means[used]).sum(axis=0)
    slopes *= np.minimum(1, mean_kwh / np.maximum(explained_kwh, _TINY))  # never more than the whole load
    squares = gram[-1, -1] + (slopes * (slopes * own + slopes[::-1] * mutual - 2 * with_kwh)).sum(axis=0)
    squares = np.maximum(squares, _TINY)
    log_posterior = log_prior - days / _DAYS_PER_OBSERVATION / 2 * np.log(squares)
    posterior = np.exp(log_posterior - log_posterior.max())
    posterior /= posterior.sum()
    averaged = np.bincount(used.ravel(), (slopes * posterior).ravel())
    # What is probably absent is exactly 0, and the rest fades in from there.
    fade = (2 * ((slopes > 0) @ posterior) - 1).clip(0, 1)
    return averaged[:_ABSENT] * (fade @ _SIDES), float(squares.min() / days)


def _day_weights(residual: np.ndarray, fortnight: np.ndarray) -> np.ndarray:
    """Weigh down unsteady fortnights, such as those with an EV, and odd days within each."""
    count = np.bincount(fortnight)
    variance = np.bincount(fortnight, residual**2) / np.maximum(count, 1)
    usual = median(variance[count > 0]) + _TINY
    own = (variance[fortnight] + usual) / 2
    return usual / own / np.maximum(np.abs(residual) / (_HUBER_SDS * np.sqrt(own)), 1)
