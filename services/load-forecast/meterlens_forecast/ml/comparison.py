"""A customer's use in 30 days, and how much of a change between two such periods weather and the calendar explain."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from meterlens_forecast.ml.default.regression import DailyFit, DailyRegression
from meterlens_forecast.ml.features.cleaning import remove_spikes
from meterlens_forecast.ml.features.history import LoadHistory
from meterlens_shared.consumption.series import Steps
from meterlens_shared.consumption.weather import WeatherResponse

PERIOD_DAYS = 30
MIN_DAYS_READ = 24
COVERAGE_TOLERANCE = 1e-9


@dataclass(frozen=True)
class SupplyUse:
    """One supply's days, with its response to the weather, and a fit that gives its calendar and fills its gaps."""

    days: Steps
    in_service: np.ndarray  # the share of each day in which readings are expected
    response: WeatherResponse
    fit: DailyFit | None  # None where no day is known

    @property
    def is_known(self) -> np.ndarray:
        return np.isfinite(self.days.kw)


class PeriodUse(NamedTuple):
    read_kwh: float
    estimated_kwh: float
    days_read: int


class ExplainedChange(NamedTuple):
    weather_kwh: float | None  # None where no supply's history can tell
    calendar_kwh: float


def fit_supply(response: WeatherResponse, history: LoadHistory, since_s: int, until_s: int) -> SupplyUse:
    """Fit a supply that is in service in [since, until). `history` holds the load of the response's series."""
    series = response.series
    edges = series.frame.edges["day"]
    in_service = np.diff(np.clip(edges, since_s, until_s)) / np.diff(edges)
    if not len(history.load.known_days):
        return SupplyUse(series.days, in_service, response, None)
    regression = DailyRegression(replace(history, load=remove_spikes(history.load)[0]))
    # A level that may drift keeps a change of habits from being put down to the season.
    return SupplyUse(
        series.days, in_service, response, regression.fit(half_life_days=365, knot_days=28, drift_penalty=20.0)
    )


def period_use(supplies: Sequence[SupplyUse], days: np.ndarray) -> PeriodUse:
    """Add up the readings on the days with these indexes, and, apart from them, what their gaps probably held."""
    return PeriodUse(
        read_kwh=float(sum(supply.days.read_kwh[days].sum() for supply in supplies)),
        estimated_kwh=sum(_estimate_gaps(supply, days) for supply in supplies),
        days_read=int(np.any([supply.is_known[days] for supply in supplies], axis=0).sum()),
    )


def explain_change(supplies: Sequence[SupplyUse], latest: np.ndarray, earlier: np.ndarray) -> ExplainedChange | None:
    """Estimate the kWh that temperature, and the calendar, added from the `earlier` days to the `latest`.

    Only supplies that were read through both periods count, so that a new meter is not put down to the weather.
    Without any, it returns None.
    """
    periods = [slice(days[0], days[-1] + 1) for days in (latest, earlier)]
    weather_kwh = []
    calendar_kwh = []
    for supply in supplies:
        if supply.fit and all(supply.is_known[days].sum() >= MIN_DAYS_READ for days in periods):
            now, before = supply.response.compared(*periods)
            weather_kwh += (np.sum(now, axis=1) - np.sum(before, axis=1)).tolist()
            by_calendar = supply.fit.calendar_kw * supply.days.hours
            calendar_kwh.append(float(by_calendar[latest].sum() - by_calendar[earlier].sum()))
    if not calendar_kwh:
        return None
    return ExplainedChange(float(np.nansum(weather_kwh)) if np.isfinite(weather_kwh).any() else None, sum(calendar_kwh))


def _estimate_gaps(supply: SupplyUse, days: np.ndarray) -> float:
    """Estimate the kWh that were not read while a supply was in service.

    A small gap keeps the series' own estimate. Any other day takes the fit, at the level of the nearest known days.
    """
    steps = supply.days
    gap_days = days[steps.coverage[days] + COVERAGE_TOLERANCE < supply.in_service[days]]
    if supply.fit is None or not len(gap_days):
        return 0.0
    known = np.flatnonzero(supply.is_known)
    nearest = known[np.argsort(np.abs(known - days.mean()), kind="stable")[:MIN_DAYS_READ]]
    usual_kw = supply.fit.kw + (steps.kw[nearest] - supply.fit.kw[nearest]).mean()
    unread_kwh = usual_kw * steps.hours * supply.in_service - steps.read_kwh
    if steps.read_kwh.min() >= 0:  # a supply that never exports cannot have given energy back in a gap
        unread_kwh = np.maximum(unread_kwh, 0)
    estimated_kwh = np.where(supply.is_known & (supply.in_service == 1), steps.estimated_kwh, unread_kwh)
    return float(estimated_kwh[gap_days].sum())
