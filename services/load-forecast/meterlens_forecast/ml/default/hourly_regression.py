"""A robust ridge regression for each clock hour, on the calendar and the temperature."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from meterlens_forecast.ml.default.cohorts import by_cohort
from meterlens_forecast.ml.default.regression import (
    MAIN_DEGREE_TERMS,
    TEMPERATURE_PENALTY,
    DailyTerms,
    daily_terms,
    decay_weights,
    degree_terms,
    huber_weights,
)
from meterlens_forecast.ml.features.history import LoadHistory

CALENDAR_TERMS = 10  # the first of `calendar_terms`: the constant, day off, seven weekdays and holiday
HOUR_DEGREE_TERMS = [1, 3, 5]  # of `degree_terms`: heating below 11 °C, and cooling above 11 and 22


def fit_each_hour(
    history: LoadHistory, kw: np.ndarray, past: np.ndarray, days: np.ndarray, half_lives: Sequence[float]
) -> np.ndarray:
    """Fit meters × `past` days × 24 of power, with NaN for gaps, on a history's calendar and weather.

    It returns half-lives × meters × (`past`, then `days`) × 24, in kW. A half-life counts the days in `past`.
    """
    terms = _shared_terms(daily_terms(history), history.uses_temperature, tuple(past.tolist()), tuple(days.tolist()))
    is_read = np.isfinite(kw)
    centre = kw.mean(axis=(1, 2), where=is_read, keepdims=True)
    # From here on: hours × half-lives × meters × days.
    y = np.where(is_read, kw - centre, 0).transpose(2, 0, 1)[:, None].copy()
    decay = decay_weights(np.arange(len(past))[::-1], np.array(half_lives)[:, None, None])
    weight = (is_read.transpose(2, 0, 1)[:, None].copy() + 1e-6) * decay

    def of_alike(meters: list[int]) -> np.ndarray:
        """Fit meters that have the same gaps, and so the same weights, with one factorisation."""
        return terms.solve(y.take(meters, axis=2), weight.take(meters[:1], axis=2)).transpose(2, 0, 1, 3)

    plain = np.stack(by_cohort(range(len(kw)), lambda meter: is_read[meter].tobytes(), of_alike), axis=2)
    residual = terms.predict(plain, len(past))
    residual -= y
    fitted = terms.predict(terms.solve(y, huber_weights(residual, weight, weight)), len(past) + len(days))
    return np.add(centre, fitted.transpose(1, 2, 3, 0), order="C")


class _HourlyTerms:
    """Each hour's terms: those that are the same all day, and then its own degrees.

    A fit needs the weighted sum of each product of two terms. With the products kept, those of all the fits come from
    two matrix multiplications.
    """

    def __init__(self, daily: DailyTerms, uses_temperature: bool, past: tuple[int, ...], days: tuple[int, ...]) -> None:
        rows = [*past, *days]
        temp_c = daily.weather.hourly_c[rows] * uses_temperature
        day_degrees = degree_terms(temp_c.mean(axis=1))[:, MAIN_DEGREE_TERMS]
        all_day = np.column_stack([daily.values[rows, :CALENDAR_TERMS], day_degrees]).T
        own = degree_terms(temp_c.T)[..., HOUR_DEGREE_TERMS].swapaxes(1, 2)
        count = len(all_day) + len(HOUR_DEGREE_TERMS)
        self._by_term = np.empty((24, count, len(rows)))
        self._by_term[:, : len(all_day)] = all_day
        self._by_term[:, len(all_day) :] = own
        self._ridge = np.diag([*daily.penalty[:CALENDAR_TERMS], *[TEMPERATURE_PENALTY] * (count - CALENDAR_TERMS)])

        self._past = self._by_term[..., : len(past)]
        later, earlier = np.tril_indices(count)
        is_own = later >= len(all_day)
        self._all_day_products = self._past[0, later[~is_own]] * self._past[0, earlier[~is_own]]
        self._own_products = self._past.take(later[is_own], axis=1) * self._past.take(earlier[is_own], axis=1)
        self._product_of = np.empty((count, count), int)
        self._product_of[later, earlier] = self._product_of[earlier, later] = np.arange(len(later))

    def solve(self, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """Fit hours × half-lives × meters × days by ridge regression. Meters may share one `weight`."""
        fits = weight.reshape(24, -1, weight.shape[-1])
        all_day = (fits.reshape(-1, fits.shape[2]) @ self._all_day_products.T).reshape(*fits.shape[:2], -1)
        sums = np.concatenate([all_day, fits @ self._own_products.swapaxes(1, 2)], axis=2)
        gram = sums.take(self._product_of, axis=2)
        gram += self._ridge
        weighted = weight * y
        moments = weighted.reshape(24, -1, y.shape[-1]) @ self._past.swapaxes(1, 2)
        by_gram = moments.reshape(*gram.shape[:2], -1, gram.shape[2])
        return np.linalg.solve(gram, by_gram.swapaxes(2, 3)).swapaxes(2, 3).reshape(*weighted.shape[:3], -1)

    def predict(self, coefficients: np.ndarray, days: int) -> np.ndarray:
        """Give hours × half-lives × meters × the first `days`, which start with the past ones."""
        by_fit = coefficients.reshape(24, -1, coefficients.shape[-1]) @ self._by_term[..., :days]
        return by_fit.reshape(*coefficients.shape[:3], days)


_shared_terms = lru_cache(maxsize=8)(_HourlyTerms)  # each holds up to 2 MB
