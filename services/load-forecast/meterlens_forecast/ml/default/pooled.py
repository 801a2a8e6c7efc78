"""A forecast by the default method, from a meter's history and the pooled networks."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from meterlens_forecast.ml.day_ahead.network import Weights
from meterlens_forecast.ml.day_ahead.revision import revise_first_hours
from meterlens_forecast.ml.default.cohorts import by_cohort
from meterlens_forecast.ml.default.daily_experts import daily_inputs, fit_daily
from meterlens_forecast.ml.default.experts import NetworkInputs
from meterlens_forecast.ml.default.homes import is_like_homes
from meterlens_forecast.ml.default.hourly_experts import hourly_inputs
from meterlens_forecast.ml.default.mean import forecast_mean, linear_forecast, reconcile_with_mean
from meterlens_forecast.ml.default.network import Layers, predict_kw
from meterlens_forecast.ml.default.regression import DailyRegression
from meterlens_forecast.ml.default.solar import estimate_solar_effect
from meterlens_forecast.ml.default.yearly import YearlyEffects, estimate_yearly_effects
from meterlens_forecast.ml.features.history import LoadHistory
from meterlens_forecast.ml.features.load import Load
from meterlens_forecast.ml.quantiles import MEDIAN, NO_HOURS, P10, P90, PowerQuantiles, add_normal_error

# The days ahead whose total also draws on their hours. That pull is whole on the first, and gone after the last.
HOUR_GUIDED_DAYS = 14
SWANSON_TAIL_WEIGHT = 0.3  # Swanson's rule: a mean is about 0.3 × P10 + 0.4 × P50 + 0.3 × P90
CORRELATED_WIDTH_RATIO = 0.7  # a day's interval is at least this share of its hours' where they err together
ROWS_PER_PASS = 800  # through a network. The activations of more outgrow the processor's cache.


@dataclass(frozen=True, eq=False)
class PooledModel:
    daily: list[Layers]  # an ensemble
    hourly: list[Layers]
    day_correlation: float  # between the errors of two days in one total
    homes: "PooledModel | None" = None  # for homes and their sums. Release 0.1's models have none.
    near_daily: list[Layers] | None = None  # set by `suited_to`: it takes the place of `daily` for the first days
    day_ahead: Weights | None = None  # revises the first 24 hours. Release 0.1's models have none.
    peaks: list[Layers] | None = None  # for the peaks of homes and their sums. Likewise.

    def suited_to(self, history: LoadHistory) -> "PooledModel":
        """Choose the networks for a load.

        Those for homes have seen one year of one city, and know its seasons by heart. So they give only the hours and
        the first days.
        """
        if self.homes and is_like_homes(history):
            return replace(self, hourly=self.homes.hourly, near_daily=self.homes.daily, homes=None)
        return replace(self, homes=None)


class PowerRequest(NamedTuple):
    """The indexes of the consecutive days to forecast from a history, and of those of them whose hours are wanted."""

    history: LoadHistory
    days: np.ndarray
    hour_days: np.ndarray


class CohortExperts:
    """The fits of meters that have the same calendar, weather and last known day. Inputs are listed by meter."""

    def __init__(self, histories: Sequence[LoadHistory]) -> None:
        self.histories = histories
        end = histories[0].load.known_days[-1] + 1
        self.regression = DailyRegression(histories[0], np.array([history.load.kw[:end] for history in histories]))
        self.fits = fit_daily(self.regression)

    def daily(self, days: np.ndarray) -> list[NetworkInputs]:
        return daily_inputs(self.histories[0], self.regression, self.fits, days)

    def hourly(self, days: np.ndarray) -> list[NetworkInputs]:
        return hourly_inputs(self.histories, self.fits.long, days)


class FittedExperts:
    """One history's fits, for days up to `last_day`. The networks' inputs are of the load less `yearly_kw`."""

    def __init__(self, history: LoadHistory, last_day: int) -> None:
        (effects,) = estimate_yearly_effects([history], [last_day])
        self.yearly_kw = effects.kw
        self.yearly_hourly_kw = effects.hourly_kw
        self.history = effects.remainder
        self._cohort = CohortExperts([self.history])

    def daily(self, days: np.ndarray) -> NetworkInputs:
        return self._cohort.daily(days)[0]

    def hourly(self, days: np.ndarray) -> NetworkInputs:
        return self._cohort.hourly(days)[0]


class _Meter:
    """A request with its networks, and with the sun's part and the yearly habits taken out of its load."""

    yearly: YearlyEffects  # set for all the meters at once

    def __init__(self, model: PooledModel, request: PowerRequest) -> None:
        history, self.days, self.hour_days = request
        self.solar = estimate_solar_effect(history)
        self.has_panels = self.solar is not None or history.load.exports
        # Panels give any load an evening peak, so its shape does not show that it is made of homes.
        self.model = model if self.solar else model.suited_to(history)
        self.history = replace(history, load=history.load.minus(self.solar.kw)) if self.solar else history

    def cohort_key(self) -> Hashable:
        history = self.yearly.remainder
        place = history.calendar, history.weather, history.uses_temperature
        period = history.load.known_days[-1], self.days.tobytes(), self.hour_days.tobytes()
        return place, period, history.exports, self.has_panels

    def with_sun(self, power: PowerQuantiles) -> PowerQuantiles:
        if self.solar is None:
            return power
        kw, sd_kw = self.solar
        power = replace(power.shifted(kw[self.days].mean(axis=1)), hourly=power.hourly + kw[self.hour_days, :, None])
        return power.widened(sd_kw[self.days].mean(axis=1), sd_kw[self.hour_days])


def days_guided_by_hours(load: Load, days: np.ndarray) -> np.ndarray:
    """Pick those of `days` whose totals draw on their hours."""
    return days[(_hour_pull(load, days) > 0) & load.has_recent_hours]


def forecast_pooled(
    model: PooledModel, history: LoadHistory, days: np.ndarray, hour_days: np.ndarray
) -> PowerQuantiles:
    """Forecast the days with these indexes, and the hours of `hour_days`.

    Where those include `days_guided_by_hours`, a day's forecast does not depend on which hours were asked for.
    """
    return forecast_together(model, [PowerRequest(history, days, hour_days)])[0]


def forecast_together(model: PooledModel, requests: Sequence[PowerRequest]) -> list[PowerQuantiles]:
    """Answer each request as `forecast_pooled` does. Those of one place and period share most of the work."""
    meters = [_Meter(model, request) for request in requests]
    effects = estimate_yearly_effects([meter.history for meter in meters], [meter.days[-1] for meter in meters])
    for meter, own in zip(meters, effects, strict=True):
        meter.yearly = own
    return by_cohort(meters, _Meter.cohort_key, _forecast_cohort)


def _forecast_cohort(meters: Sequence[_Meter]) -> list[PowerQuantiles]:
    models = [meter.model for meter in meters]
    days = meters[0].days
    hour_days = meters[0].hour_days
    histories = [meter.yearly.remainder for meter in meters]
    experts = CohortExperts(histories)
    yearly_kw = np.array([meter.yearly.kw[days] for meter in meters])
    sd_kw = experts.fits.long.weather_sd_kw(days)
    pull = _hour_pull(histories[0].load, days)

    inputs = experts.daily(days)
    daily = _predict([model.daily for model in models], inputs)
    near = pull.nonzero()[0]
    homes = {number: model.near_daily for number, model in enumerate(models) if model.near_daily}
    if homes and len(near):
        cells = np.ix_(np.array(list(homes)), near)
        near_kw = _predict(list(homes.values()), [inputs[number][near] for number in homes])
        daily[cells] += pull[near, None] * (near_kw - daily[cells])
    daily += yearly_kw[..., None]

    hourly = np.empty((len(meters), *NO_HOURS.shape))
    if len(rows := hour_days - days[0]):
        hourly = _predict([model.hourly for model in models], experts.hourly(hour_days))
        hourly = hourly.reshape(len(meters), len(rows), 24, -1)
        if day_ahead := models[0].day_ahead:
            revise_first_hours(day_ahead, histories, hour_days, hourly)
        hourly += np.array([meter.yearly.hourly_kw[hour_days, :, None] for meter in meters])
        if sd_kw[:, rows].any():
            hourly = add_normal_error(hourly, sd_kw[:, rows, None])
        difference = _day_from_hours(hourly, daily[:, rows]) - daily[:, rows, MEDIAN]
        daily[:, rows] += (pull[rows] * difference)[..., None]

    daily = add_normal_error(daily, sd_kw)
    has_panels = meters[0].has_panels
    linear_kw = linear_forecast(experts.regression, days, has_panels) + yearly_kw
    mean_kw = forecast_mean(linear_kw, daily)
    if has_panels:
        daily, mean_kw = reconcile_with_mean(daily, mean_kw, days - histories[0].load.known_days[-1] - 1)
    calendar_kw = experts.fits.long.calendar_kw[:, days] + yearly_kw
    return [
        meter.with_sun(PowerQuantiles(days, hour_days, *own))
        for meter, *own in zip(meters, daily, hourly, mean_kw, calendar_kw, strict=True)
    ]


def _predict(ensembles: Sequence[list[Layers]], inputs: Sequence[NetworkInputs]) -> np.ndarray:
    """Predict meters × rows × quantiles in kW, each meter by its own ensemble."""
    rows = len(inputs[0].centre_kw)

    def of_some(meters: list[int]) -> np.ndarray:
        joined = NetworkInputs.joined([inputs[meter] for meter in meters])
        return predict_kw(ensembles[meters[0]], joined).reshape(len(meters), rows, -1)

    size = max(ROWS_PER_PASS // rows, 1)
    return np.array(by_cohort(range(len(inputs)), lambda meter: id(ensembles[meter]), of_some, size))


def _hour_pull(load: Load, days: np.ndarray) -> np.ndarray:
    """Give the share, 0 to 1, by which each day's total moves toward its hours'."""
    lead = days - load.known_days[-1] - 1
    return np.maximum(1 - lead / HOUR_GUIDED_DAYS, 0) * (lead >= 0)


def _day_from_hours(hourly: np.ndarray, daily: np.ndarray) -> np.ndarray:
    """Estimate each day's median from its hours.

    Where hours err together, their medians add up to it. Where they err apart, as in a home, it lies nearer the sum of
    their means.
    """
    lower, median, upper = (hourly[..., quantile].mean(axis=-1) for quantile in (P10, MEDIAN, P90))
    independence = np.clip(1 - (daily[..., P90] - daily[..., P10]) / (CORRELATED_WIDTH_RATIO * (upper - lower)), 0, 1)
    return median + independence * SWANSON_TAIL_WEIGHT * (lower + upper - 2 * median)
