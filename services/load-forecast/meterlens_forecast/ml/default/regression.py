"""One meter's own response to the calendar and to temperature, by robust ridge regression."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from meterlens_forecast.ml.default.cohorts import by_cohort
from meterlens_forecast.ml.features.history import LoadHistory
from meterlens_forecast.ml.features.temperature import Weather
from meterlens_forecast.ml.features.workdays import Calendar, DayKind
from meterlens_shared.series.ranks import median

HEATING_BELOW_C = np.array([5.0, 11.0, 17.0])
COOLING_ABOVE_C = np.array([11.0, 17.0, 22.0, 27.0])
MAIN_DEGREE_TERMS = [2, 4]  # of `degree_terms`: heating below, and cooling above, 17 °C
TEMPERATURE_LAG_WEIGHTS = [0, 0.5, 0.3, 0.2]  # of today and the three days before

SPECIAL_DAYS = np.array(
    [DayKind.HOLIDAY, DayKind.MINOR_HOLIDAY, DayKind.BRIDGE, DayKind.MAKE_UP_WORKDAY, DayKind.CLOSURE]
)
# What a special day is taken to be before the meter has had one, as a share of the way to a day off.
BRIDGE_OFF_SHARE = 0.4
YEAR_END_OFF_SHARE = 0.5

# Ridge penalties, in days of evidence. Temperatures are in tens of °C.
CONSTANT_PENALTY = 1e-9
DAY_TYPE_PENALTY = 0.01
WEEKDAY_PENALTY = 1.0
SPECIAL_DAY_PENALTY = 1.0
TEMPERATURE_PENALTY = 0.5

HUBER_THRESHOLD = 1.5  # in mean absolute residuals
# A fit leaves out older days, which would have next to no weight.
MAX_HALF_LIVES = 8
MAX_AGE_DAYS = 1100


@lru_cache(maxsize=64)
def off_share(calendar: Calendar) -> np.ndarray:
    """Give 0 for a working day, 1 for a day off, and a share in between for a day that many take off."""
    partly = np.maximum(BRIDGE_OFF_SHARE * (calendar.kind == DayKind.BRIDGE), YEAR_END_OFF_SHARE * calendar.year_end)
    return np.maximum(calendar.off, partly)


def calendar_terms(calendar: Calendar) -> tuple[np.ndarray, np.ndarray]:
    """Make days × terms, and each term's penalty: the constant, day off, weekdays, special days and the year end."""
    terms = np.column_stack(
        [
            np.ones(len(calendar.day)),
            off_share(calendar),
            calendar.effective_weekday[:, None] == np.arange(7),
            calendar.kind[:, None] == SPECIAL_DAYS,
            calendar.year_end,
        ]
    )
    penalties = [CONSTANT_PENALTY, DAY_TYPE_PENALTY, WEEKDAY_PENALTY, SPECIAL_DAY_PENALTY]
    return terms, np.repeat(penalties, [1, 1, 7, len(SPECIAL_DAYS) + 1])


def degree_terms(temp_c: np.ndarray) -> np.ndarray:
    """Make heating and then cooling degrees, in tens of °C, along a new last axis."""
    temp_c = temp_c[..., None]
    return np.concatenate([HEATING_BELOW_C - temp_c, temp_c - COOLING_ABOVE_C], axis=-1).clip(0, np.inf) / 10


def temperature_terms(temp_c: np.ndarray, calendar: Calendar) -> np.ndarray:
    """Make days × terms: today's degrees, the last days' (which a building's mass still holds), and a day off's."""
    today = degree_terms(temp_c)
    padded_c = np.pad(temp_c, (len(TEMPERATURE_LAG_WEIGHTS) - 1, 0), "edge")
    lagged = degree_terms(np.convolve(padded_c, TEMPERATURE_LAG_WEIGHTS, "valid"))[:, MAIN_DEGREE_TERMS]
    return np.column_stack([today, lagged, today[:, MAIN_DEGREE_TERMS] * off_share(calendar)[:, None]])


def robust_ridge(
    terms: np.ndarray, y: np.ndarray, weight: np.ndarray, penalty: np.ndarray, rounds: int = 3
) -> np.ndarray:
    """Fit ridge coefficients under Huber's loss, by iteratively reweighted least squares.

    Args:
        terms: Rows × terms. Any leading axes, here and in `y` and `weight`, are separate problems.
        y: Each row's target.
        weight: Each row's weight.
        penalty: Each term's ridge penalty.
        rounds: The number of fits, of which the first is ordinary ridge.
    """
    # A term that is zero throughout, such as cooling in a cold place, has no effect and need not be solved for.
    is_used = terms.any(axis=tuple(range(terms.ndim - 1)))
    ridge = np.diag(penalty[is_used])
    terms = terms.compress(is_used, axis=-1)
    by_term = np.ascontiguousarray(terms.swapaxes(-1, -2))

    def solve(row_weight: np.ndarray) -> np.ndarray:
        weighted = by_term * row_weight[..., None, :]
        return np.linalg.solve(weighted @ terms + ridge, weighted @ y[..., None])[..., 0]

    def solve_alike(problems: list[int]) -> np.ndarray:
        """Solve problems that differ in `y` alone, with one factorisation."""
        weighted = by_term * weight[problems[0]]
        return np.linalg.solve(weighted @ terms + ridge, weighted @ y[problems].T).T

    robust = weight
    if terms.ndim == weight.ndim == 2:
        fitted = np.array(by_cohort(range(len(y)), lambda problem: weight[problem].tobytes(), solve_alike))
    else:
        fitted = solve(weight)
    for _ in range(rounds - 1):
        robust = huber_weights(y - np.vecmat(fitted, by_term), weight, robust)
        fitted = solve(robust)
    coefficients = np.zeros((*fitted.shape[:-1], len(penalty)))
    coefficients[..., is_used] = fitted
    return coefficients


def huber_weights(residual: np.ndarray, weight: np.ndarray, fitted_weight: np.ndarray) -> np.ndarray:
    """Lower the `weight` of rows with large residuals, from a fit that was made with `fitted_weight`."""
    size = np.abs(residual)
    limit = HUBER_THRESHOLD * (np.vecdot(size, fitted_weight) / fitted_weight.sum(axis=-1) + 1e-12)[..., None]
    size += 1e-12
    return weight * (limit / np.maximum(size, limit, out=size))


def decay_weights(age: np.ndarray, half_life: float | np.ndarray) -> np.ndarray:
    return np.exp2(-age / half_life)


class DailyTerms:
    """The daily regression's terms for every day of a calendar: those of the calendar, and then the weather's."""

    def __init__(self, calendar: Calendar, weather: Weather, uses_temperature: bool) -> None:
        self.calendar = calendar
        self.weather = weather
        by_calendar, calendar_penalty = calendar_terms(calendar)
        by_weather = temperature_terms(weather.mean_c, calendar)
        self.values = np.column_stack([by_calendar, by_weather * uses_temperature])
        self.penalty = np.append(calendar_penalty, np.full(by_weather.shape[1], TEMPERATURE_PENALTY))
        self.of_calendar = slice(0, len(calendar_penalty))
        self.of_weather = slice(len(calendar_penalty), len(self.penalty))

    @cached_property
    def weather_errors(self) -> np.ndarray:
        """How the weather's terms change if every day is a standard deviation colder, and warmer."""
        temp_c = self.weather.mean_c
        extremes = [temperature_terms(temp_c + sign * self.weather.sd_c, self.calendar) for sign in (-1, 1)]
        return extremes - temperature_terms(temp_c, self.calendar)


_shared_terms = lru_cache(maxsize=32)(DailyTerms)  # each holds up to a megabyte


def daily_terms(history: LoadHistory) -> DailyTerms:
    """Give a history's terms, which are made once for the meters of a place."""
    return _shared_terms(history.calendar, history.weather, history.uses_temperature)


@dataclass(frozen=True)
class DailyFit:
    """A fitted regression, in kW for every day of the calendar, past and future. A leading axis is the meter."""

    terms: DailyTerms
    centre_kw: np.ndarray
    coefficients: np.ndarray

    @cached_property
    def kw(self) -> np.ndarray:
        return self.centre_kw + self._effect_kw(slice(None))

    @cached_property
    def temperature_kw(self) -> np.ndarray:
        """The weather's part, of which only differences between days mean anything."""
        return self._effect_kw(self.terms.of_weather)

    @cached_property
    def calendar_kw(self) -> np.ndarray:
        """The calendar's part, against an ordinary working day."""
        kw = self._effect_kw(self.terms.of_calendar)
        is_ordinary = self.terms.calendar.is_ordinary
        workday_kw = median(kw.compress(is_ordinary, axis=-1)) if is_ordinary.any() else kw.max(axis=-1)
        return kw - workday_kw[..., None]

    def weather_sd_kw(self, days: np.ndarray) -> np.ndarray:
        """Estimate the error that an uncertain temperature adds on the days with these indexes."""
        slopes = self.coefficients[..., self.terms.of_weather]
        colder, warmer = (slopes @ errors[days].T for errors in self.terms.weather_errors)
        return np.sqrt((colder**2 + warmer**2) / 2)

    def _effect_kw(self, columns: slice) -> np.ndarray:
        return self.coefficients[..., columns] @ self.terms.values[:, columns].T


class DailyRegression:
    """One meter's days, or several meters', to be fitted in several ways."""

    def __init__(self, history: LoadHistory, kw: np.ndarray | None = None) -> None:
        """Take the history's load, or `kw` as meters × days. They share its calendar, weather and last known day."""
        kw = history.load.kw if kw is None else kw
        is_known = np.isfinite(kw)
        self.terms = daily_terms(history)
        self.past = np.arange(is_known.argmax(axis=-1).min(), history.load.known_days[-1] + 1)
        self.age = self.past[-1] - self.past
        self.is_known = is_known.take(self.past, axis=-1)
        self.kw = np.where(self.is_known, kw.take(self.past, axis=-1), 0)

    def fit(self, half_life_days: float, knot_days: int | None = None, drift_penalty: float = 0.0) -> DailyFit:
        """Fit the daily load, with most weight on recent days.

        Args:
            half_life_days: The age at which a day has half its weight.
            knot_days: Lets the level drift in steps of this length, so that day-to-day swings set the coefficients.
            drift_penalty: The ridge penalty on each such step.
        """
        used = slice(-min(math.ceil(MAX_HALF_LIVES * half_life_days), MAX_AGE_DAYS), None)
        age = self.age[used]
        terms = self.terms.values[self.past[used]]
        penalty = self.terms.penalty
        if knot_days:
            # Each ramp is one step of a random walk back from today, so the fit ahead keeps today's level.
            ramps = (age[:, None] / knot_days - np.arange(age[0] // knot_days + 1)).clip(0, 1)
            terms = np.concatenate([terms, ramps], axis=1)
            penalty = np.concatenate([penalty, np.full(ramps.shape[1], drift_penalty)])
        centre_kw = self.kw[..., -1:]
        weight = self.is_known[..., used] * decay_weights(age, half_life_days)
        fitted = robust_ridge(terms, self.kw[..., used] - centre_kw, weight, penalty)
        return DailyFit(self.terms, centre_kw, fitted[..., : len(self.terms.penalty)])
