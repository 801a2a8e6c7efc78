"""From a load's history to energy in each local hour, day or month, by any method."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from meterlens_forecast.ml.default.pooled import PooledModel, PowerRequest, days_guided_by_hours, forecast_together
from meterlens_forecast.ml.energy import HOUR_CORRELATION, EnergyRows, to_energy
from meterlens_forecast.ml.features.cleaning import CleanedLoad, Notes, clean_load
from meterlens_forecast.ml.features.history import LoadHistory
from meterlens_forecast.ml.features.load import Load
from meterlens_forecast.ml.features.peers import BorrowedLoad
from meterlens_forecast.ml.features.quarters import Quarters, quarter_edges
from meterlens_forecast.ml.naive import forecast_naive
from meterlens_forecast.ml.quantiles import MEDIAN, NORMAL_SCORES, P90, QUANTILES, PowerQuantiles
from meterlens_forecast.ml.seasons import allow_for_unseen_seasons
from meterlens_forecast.ml.short_steps import split_hours
from meterlens_shared.consumption.frame import Frame
from meterlens_shared.consumption.series import LocalSeries
from meterlens_shared.consumption.weather import WeatherResponse
from meterlens_shared.errors import NotEnoughData
from meterlens_shared.schemas.forecast.forecasts import ForecastMethod, ForecastStep
from meterlens_shared.series.local_time import QUARTER_HOUR_S, Step

SHORT_STEPS_S = {"15min": QUARTER_HOUR_S, "30min": 2 * QUARTER_HOUR_S}
SHORT_HISTORY_DAYS = 42
GAP_WINDOW_DAYS = 90
MIN_SHARE_WITHOUT_GAP_NOTE = 0.9
RETURN_DAYS = 60  # after a level shift, the interval takes this long to reach the old level


@dataclass(frozen=True)
class EnergyForecast:
    edges: np.ndarray  # of the rows, in seconds
    rows: EnergyRows
    total: EnergyRows
    history_days: int
    notes: Notes


def whole_step(step: ForecastStep) -> Step:
    """Name the step of the local calendar that a forecast of this step is made from."""
    return "hour" if step in SHORT_STEPS_S else cast(Step, step)


def edges_of(frame: Frame, step: ForecastStep) -> np.ndarray:
    if step in SHORT_STEPS_S:
        return quarter_edges(frame)[:: SHORT_STEPS_S[step] // QUARTER_HOUR_S]
    return frame.edges[whole_step(step)]


class EnergyRequest:
    """A forecast, in kWh, of the whole steps that cover [start, end), checked and ready for `forecast_energies`."""

    def __init__(
        self,
        history: LoadHistory,
        series: LocalSeries,
        *,
        method: ForecastMethod,
        step: ForecastStep,
        start_s: int,
        end_s: int,
        level: float,
        response: WeatherResponse | None = None,
        quarters: Quarters | None = None,
        borrowed: BorrowedLoad | None = None,
    ) -> None:
        """Clean the load, and refuse one whose readings are too coarse.

        Args:
            history: The load, which must have a known day, with its calendar and weather.
            series: The readings that the load was laid out from. Within the period, they are taken as read.
            method: The default, the paper's or the baseline.
            step: The length of a row.
            start_s: Seconds since 1970.
            end_s: Likewise.
            level: The share, 0 to 1, that the intervals should hold.
            response: The load's heating and cooling. Without it, the temperature's part is NaN.
            quarters: The readings by quarter-hours, which a step shorter than an hour needs.
            borrowed: Where the history's load is a new meter's peers', how far one meter may be from it.
        """
        load = history.load
        # The baseline stays as it is defined, with no repairs.
        self.cleaned = CleanedLoad(load, {}) if method == "seasonal-naive" else clean_load(history)
        has_hours = self.cleaned.load.has_recent_hours
        self.in_hours = whole_step(step) == "hour"
        if self.in_hours and not has_hours:
            raise NotEnoughData(
                "A forecast of hours needs a recent week of hourly or finer readings. Ask for `step=day`."
            )
        if quarters and quarters.step_s > SHORT_STEPS_S[step]:
            raise NotEnoughData(
                f"The readings are of {quarters.step_s // 60} minutes. Ask for a step at least that long."
            )
        is_repaired = self.cleaned.load is not load and self.cleaned.dead_kw is None
        self.history = replace(history, load=self.cleaned.load) if is_repaired else history
        self.series = series
        self.method = method
        self.step = step
        self.level = level
        self.response = response
        self.quarters = quarters
        self.borrowed = borrowed
        self.notes = _history_notes(load) | self.cleaned.notes
        self.floor = -np.inf if (load.kw < 0).any() or (load.hourly_kw < 0).any() else 0.0

        frame = series.frame
        edges = edges_of(frame, step)
        self.edges = edges[edges.searchsorted(start_s, "right") - 1 : edges.searchsorted(end_s) + 1]
        self.days = np.arange(frame.index("day", self.edges[0]), frame.index("day", self.edges[-1] - 1) + 1)
        self.day_under_way = len(load.kw) - 1 if has_hours and np.isnan(load.kw[-1]) else None
        is_under_way = self.days == (-1 if self.day_under_way is None else self.day_under_way)
        self.hour_days = self.days if self.in_hours else self.days[is_under_way]


def forecast_energy(history: LoadHistory, series: LocalSeries, model: PooledModel, **options: Any) -> EnergyForecast:
    """Forecast one load. The options are those of `EnergyRequest`."""
    return forecast_energies([EnergyRequest(history, series, **options)], model)[0]


def forecast_energies(requests: Sequence[EnergyRequest], model: PooledModel) -> list[EnergyForecast]:
    """Answer requests, those for the default method together. Every method uses the model's day correlation."""
    pooled = {
        request: PowerRequest(request.history, request.days, _pooled_hour_days(request))
        for request in requests
        if request.method == "pooled" and request.cleaned.dead_kw is None
    }
    powers = dict(zip(pooled, forecast_together(model, list(pooled.values())), strict=True))
    return [_in_energy(request, powers.get(request) or _other_power(request), model) for request in requests]


def _pooled_hour_days(request: EnergyRequest) -> np.ndarray:
    guided = days_guided_by_hours(request.history.load, request.days)
    return np.union1d(request.hour_days, guided) if len(request.hour_days) else guided


def _other_power(request: EnergyRequest) -> PowerQuantiles:
    if request.cleaned.dead_kw is not None:
        return _constant_power(request.cleaned.dead_kw, request.days, request.hour_days)
    if request.method == "gbdt":
        from meterlens_forecast.ml.paper.gbdt import forecast_gbdt  # LightGBM is slow to import, and large

        return forecast_gbdt(request.history, request.days, request.hour_days)
    return forecast_naive(request.history, request.days, request.hour_days)


def _in_energy(request: EnergyRequest, power: PowerQuantiles, model: PooledModel) -> EnergyForecast:
    """Allow for what a method cannot know, and add its forecast up to the rows that were asked for."""
    history = request.history
    level = request.level
    floor = request.floor
    notes = request.notes
    power = power.with_hours_of(request.hour_days)
    if request.method != "seasonal-naive" and request.cleaned.dead_kw is None:
        power, season_notes = allow_for_unseen_seasons(power, history)
        notes = notes | season_notes
    if borrowed := request.borrowed:
        day_sd_kw = borrowed.day_sd_share * np.abs(power.daily[..., MEDIAN])
        power = power.widened(day_sd_kw, borrowed.hour_sd_share * np.abs(power.hourly[..., MEDIAN]))
    if request.cleaned.level_shift_kw:
        power = _widen_to_old_level(power, request.cleaned)

    temperature_kwh = _heating_and_cooling(history, request.response, request.days)
    by_day, by_hour = to_energy(power, request.series, temperature_kwh, request.day_under_way, level, floor)
    parts = by_hour if request.in_hours else by_day
    if request.quarters:
        parts = split_hours(by_hour, request.quarters, history.calendar.off, SHORT_STEPS_S[request.step], level, floor)
    correlation = HOUR_CORRELATION if request.in_hours else model.day_correlation
    rows = by_day if request.step == "day" else parts.sum_between(request.edges, correlation, floor)
    total = parts.sum_between(request.edges[[0, -1]], correlation, floor)
    return EnergyForecast(
        request.edges,
        rows=rows.allowing_for_mean(level, floor) if request.step == "month" else rows,
        total=total.allowing_for_mean(level, floor) if len(request.days) > 1 else total,
        history_days=len(request.cleaned.load.known_days),
        notes=notes,
    )


def _heating_and_cooling(history: LoadHistory, response: WeatherResponse | None, days: np.ndarray) -> np.ndarray:
    """Estimate each day's kWh of heating and cooling, or NaN where the history cannot tell."""
    if response is None or not history.uses_temperature:
        return np.full(len(days), np.nan)
    return np.sum(response.expected(history.weather.mean_c, slice(days[0], days[-1] + 1)), axis=0)


def _constant_power(kw: float, days: np.ndarray, hour_days: np.ndarray) -> PowerQuantiles:
    daily = np.full((len(days), len(QUANTILES)), kw)
    hourly = np.full((len(hour_days), 24, len(QUANTILES)), kw)
    return PowerQuantiles(days, hour_days, daily, hourly, daily[:, MEDIAN], np.zeros(len(days)))


def _widen_to_old_level(power: PowerQuantiles, cleaned: CleanedLoad) -> PowerQuantiles:
    """Stretch the 80% interval to the level that the meter left: at once if it is dead, and otherwise in time."""
    scores = np.where(NORMAL_SCORES * cleaned.level_shift_kw > 0, NORMAL_SCORES / NORMAL_SCORES[P90], 0)

    def stretch_kw(days: np.ndarray) -> np.ndarray:
        share = np.clip((days - len(cleaned.load.kw)) / RETURN_DAYS, cleaned.dead_kw is not None, 1)
        return share[:, None] * abs(cleaned.level_shift_kw) * scores

    daily = power.daily + stretch_kw(power.days)
    hourly = power.hourly + stretch_kw(power.hour_days)[:, None]
    return replace(power, daily=daily, hourly=hourly)


def _history_notes(load: Load) -> Notes:
    days = load.known_days
    notes = {}
    if len(days) < SHORT_HISTORY_DAYS:
        notes["short_history"] = (
            f"Only {len(days)} days are known, so this rests on the weekly pattern, not on seasons."
        )
    recent = load.kw[days[0] : days[-1] + 1][-GAP_WINDOW_DAYS:]
    if np.isfinite(recent).mean() < MIN_SHARE_WITHOUT_GAP_NOTE:
        missing = int(np.isnan(recent).sum())
        notes["gaps"] = f"{missing} of the last {len(recent)} days are missing. They were left out, not taken as zero."
    return notes
