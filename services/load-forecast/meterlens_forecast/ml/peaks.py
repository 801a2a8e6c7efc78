"""Each day's highest demand and highest export, as forecasts of their own."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from meterlens_forecast.ml.default.homes import is_like_homes
from meterlens_forecast.ml.default.network import predict_kw
from meterlens_forecast.ml.default.pooled import PooledModel, days_guided_by_hours, forecast_pooled
from meterlens_forecast.ml.default.regression import decay_weights
from meterlens_forecast.ml.default.solar import estimate_solar_effect
from meterlens_forecast.ml.features.cleaning import Notes, clean_load
from meterlens_forecast.ml.features.history import LoadHistory
from meterlens_forecast.ml.features.load import Load
from meterlens_forecast.ml.peak_experts import MAX_LEAD_DAYS, MIN_NETWORK_DAYS, peak_inputs
from meterlens_forecast.ml.quantiles import MEDIAN, NORMAL_SCORES, PowerQuantiles, normal_cdf, normal_score
from meterlens_forecast.ml.seasons import allow_for_unseen_seasons
from meterlens_shared.errors import NotEnoughData

MIN_DAYS = 5
MIN_KNOWN_SHARE = 0.9  # of a day's quarter-hours, for its peak to count
RECENT_DAYS = 120
EXPORT_DAYS = 366  # a load that exported within these may do so again

# These were chosen on sums of London homes that are marked for training.
ENERGY_EXPONENT = 0.9  # a peak grows a little more slowly than its day's energy
RATIO_HALF_LIFE_DAYS = 10
RATIO_WEIGHT = 0.5  # of the ratio to energy on the first day, against the pooled network
RATIO_FADE_DAYS = 60
OTHER_TYPE_WEIGHT = 0.5  # of a day off for a working day, and the reverse
SPREAD_HALF_LIFE_DAYS = 28
CHANGE_TO_SD = 1.15 / np.sqrt(2)  # from the change between two days to the error of one, with the level's own
NETWORK_WIDENING = 1.1
HOMES_WEIGHT = 0.5  # of the network for the peaks of homes, against those two
HOMES_FADE_DAYS = (7, MAX_LEAD_DAYS)
TIME_HALF_LIFE_DAYS = 14

DAY_CORRELATION = 0.3  # assumed between the errors of two days' peaks
_SHARED_SCORES, _SHARED_WEIGHTS = np.polynomial.hermite_e.hermegauss(21)


class Peaks(NamedTuple):
    kw: np.ndarray  # days × quantiles
    quarter: np.ndarray  # by day: the likeliest quarter-hour of the clock


@dataclass(frozen=True)
class PeakForecast:
    demand: Peaks
    export: Peaks | None  # None for a load that does not export
    history_days: int
    notes: Notes


def forecast_peaks(history: LoadHistory, quarter_kw: np.ndarray, model: PooledModel, days: np.ndarray) -> PeakForecast:
    """Forecast the peaks of the days with these indexes, in kW.

    Args:
        history: The load, with its calendar and weather.
        quarter_kw: The same load as days × 96 quarter-hours of the clock.
        model: The default method's networks.
        days: Consecutive days after the history.
    """
    cleaned = clean_load(history)
    # A day that cleaning left out has no peak, and one that it moved to a new level moves its peak.
    quarter_kw = quarter_kw[: len(history.load.kw)] + (cleaned.load.kw - history.load.kw)[:, None]
    quarter_kw[np.isfinite(quarter_kw).mean(axis=1) < MIN_KNOWN_SHARE] = np.nan
    known = np.flatnonzero(np.isfinite(quarter_kw).any(axis=1))
    if len(known) < MIN_DAYS or not cleaned.load.has_recent_hours:
        raise NotEnoughData("A forecast of peaks needs a recent week of hourly or finer readings. Import some.")
    history = replace(history, load=cleaned.load)
    model = model.suited_to(history)

    highest_kw = np.fmax.reduce(quarter_kw, axis=1)
    power, notes = _forecast_daily(model, history, highest_kw, days)
    demand_kw = power.daily
    exports = np.nanmin(quarter_kw[known[-EXPORT_DAYS:]]) < 0
    if not exports and (highest_kw[known[-RECENT_DAYS:]] > 0).all() and cleaned.dead_kw is None:
        demand_kw = _blend_with_energy(model, history, highest_kw, days, demand_kw)
        if model.peaks and len(known) >= MIN_NETWORK_DAYS and is_like_homes(history):
            share = np.interp(days - known[-1], HOMES_FADE_DAYS, (HOMES_WEIGHT, 0))[:, None]
            log_kw = predict_kw(model.peaks, peak_inputs(history, quarter_kw, known, days))
            demand_kw = demand_kw + share * (np.exp(log_kw) - demand_kw)
    demand = Peaks(np.maximum(demand_kw, 0), _likely_quarter(history, quarter_kw, known, days))
    export = None
    if exports:
        export_kw = _forecast_export(model, history, -quarter_kw, days)
        export = Peaks(np.maximum(export_kw, 0), _likely_quarter(history, -quarter_kw, known, days))
    return PeakForecast(demand, export, len(known), cleaned.notes | notes)


def exceed_probability(quantiles_kw: np.ndarray, limit_kw: float) -> np.ndarray:
    """Give each day's chance that its peak, given as days × quantiles, passes a limit."""
    return normal_cdf(-normal_score(quantiles_kw, limit_kw))


def any_day_probability(probabilities: np.ndarray) -> float:
    """Combine days' chances into that of at least one, allowing for what the days' errors share."""
    scores = np.interp(probabilities, normal_cdf(grid := np.linspace(-8, 8, 1601)), grid)
    given = normal_cdf((scores + np.sqrt(DAY_CORRELATION) * _SHARED_SCORES[:, None]) / np.sqrt(1 - DAY_CORRELATION))
    return float(1 - np.average(np.prod(1 - given, axis=1), weights=_SHARED_WEIGHTS))


def _forecast_daily(
    model: PooledModel, history: LoadHistory, kw: np.ndarray, days: np.ndarray
) -> tuple[PowerQuantiles, Notes]:
    """Forecast any one figure a day as if it were a load."""
    history = replace(history, load=Load(kw, np.full((len(kw), 24), np.nan)))
    return allow_for_unseen_seasons(forecast_pooled(model, history, days, days[:0]), history)


def _forecast_export(model: PooledModel, history: LoadHistory, export_kw: np.ndarray, days: np.ndarray) -> np.ndarray:
    """Forecast the highest export as the day's highest sunshine, and what is left beside it."""
    solar = estimate_solar_effect(history)
    sun_kw = -solar.kw.min(axis=1) if solar else np.zeros(len(history.calendar.day))
    rest_kw = np.fmax.reduce(export_kw, axis=1) - sun_kw[: len(export_kw)]
    power = _forecast_daily(model, replace(history, peers=None), rest_kw, days)[0].shifted(sun_kw[days])
    return power.widened(solar.sd_kw[days].max(axis=1), np.empty((0, 1))).daily if solar else power.daily


def _blend_with_energy(
    model: PooledModel, history: LoadHistory, peak_kw: np.ndarray, days: np.ndarray, network_kw: np.ndarray
) -> np.ndarray:
    """Average the network's quantiles with a lognormal around the recent ratio of the peak to the day's energy."""
    past = np.flatnonzero(np.isfinite(peak_kw))[-RECENT_DAYS:]
    off = history.calendar.off
    age = past[-1] - past
    log_peak = np.log(peak_kw[past])
    energy = forecast_pooled(model, history, days, days_guided_by_hours(history.load, days))
    energy_kw = np.maximum(allow_for_unseen_seasons(energy, history)[0].daily[:, MEDIAN], 0)
    weight = np.where(off[days, None] == off[past], 1, OTHER_TYPE_WEIGHT) * decay_weights(age, RATIO_HALF_LIFE_DAYS)
    log_ratio = log_peak - ENERGY_EXPONENT * np.log(np.maximum(history.load.kw[past], 1e-12))
    # Where days off have a ratio of their own, as in an office, the other kind of day says nothing.
    if off[past].any() and not off[past].all():
        on_days_off, on_workdays = log_ratio[off[past]], log_ratio[~off[past]]
        if abs(on_days_off.mean() - on_workdays.mean()) > on_days_off.std() + on_workdays.std():
            weight *= off[days, None] == off[past]
    by_ratio_kw = np.exp(weight @ log_ratio / weight.sum(axis=1)) * energy_kw**ENERGY_EXPONENT

    trust = np.exp(-np.maximum(days - past[-1] - 1, 0) / RATIO_FADE_DAYS)[:, None]
    network_median = network_kw[:, MEDIAN, None]
    median = network_median + trust * RATIO_WEIGHT * (by_ratio_kw[:, None] - network_median)
    is_like_pair = off[past[1:]] == off[past[:-1]]
    pair_weight = (is_like_pair + 1e-9) * decay_weights(age[1:], SPREAD_HALF_LIFE_DAYS)
    sd = CHANGE_TO_SD * np.sqrt(np.average(np.diff(log_peak) ** 2, weights=pair_weight))
    lognormal_spread = np.maximum(median, 0) * np.expm1(sd * NORMAL_SCORES)
    network_spread = NETWORK_WIDENING * (network_kw - network_median)
    return median + network_spread + trust / 2 * (lognormal_spread - network_spread)


def _likely_quarter(history: LoadHistory, quarter_kw: np.ndarray, known: np.ndarray, days: np.ndarray) -> np.ndarray:
    """Find, for each day ahead, where the recent profile of its kind of day is highest."""
    past = known[-RECENT_DAYS:]
    off = history.calendar.off
    weight = ((off[days, None] == off[past]) + 1e-6) * decay_weights(past[-1] - past, TIME_HALF_LIFE_DAYS)
    is_known = np.isfinite(quarter_kw[past])
    profiles = weight @ np.nan_to_num(quarter_kw[past]) / np.maximum(weight @ is_known, 1e-30)
    return np.argmax(profiles, axis=1)
