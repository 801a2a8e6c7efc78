"""The second stage's evidence and weights, and the rule by which they confirm a suspected load.

The log odds that a load is a charger are a weighted sum of named terms: first those of the load itself, and then those
of its earlier uses in the same home. Model files store the weights by name, and
`benchmarks/ebike/fit_second_stage.py` fits them.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from meterlens_ebike.ml.detector.past_loads import Precedents
from meterlens_ebike.ml.detector.steadiness import STEADY_FLUCTUATION, Steadiness
from meterlens_ebike.ml.features.signatures import pfc_misfit, phasors, watts

_SUSPECT_LOG_ODDS = -3  # from which a load whose plug-in was not recognised is followed, so that its taper is seen
_ODDS_MARGIN = 0.005  # so that a certain start has finite odds
_USUAL_WATCH_S = 11 * 60.0
_USUAL_AGE_S = 3600.0
_USUAL_POWER_W = 150.0  # many more appliances than chargers draw less
# The range in which a fluctuation says something, as shares of the load.
_FLUCTUATIONS = (0.002, 0.1)
# A battery's pace, per minute: rising at constant current, and falling at constant voltage.
_RISING = (0.0004, 0.008)
_FALLING = (-0.04, -0.002)
_SLOPE_SIGMAS = (3, 40)  # the standard errors at which a slope begins and ceases to count
_MAX_COUNT = 4
_MAX_MISFIT = 0.4
_HEATER_LEAD = 0.02  # Q / P. A charger's filter capacitors usually make it lead by more


class Evidence(NamedTuple):
    """What is known of a load at one review. Each value may also be an array, of many reviews."""

    onset_s: Any
    template: Any
    delay_s: Any
    reviewed_s: Any
    watched_s: Any  # the span of the rows that were measured
    plug_in_seen: Any
    was_on_before: Any  # the history, or a gap in it, hides when it came on
    start_probability: Any  # NaN if no rise was measured
    has_pfc: Any
    power_w: Any
    shape_misfit: Any
    level: Any  # over its first power
    own_changes: Any  # clear changes in just its shape, since it came on
    steadiness: Steadiness


def own_terms(seen: Evidence) -> dict[str, Any]:
    """Compute the terms of how a load started and how it draws.

    `plain` is a rectifier without power-factor correction, and `pfc` a load with it. Heaters and lamps share that
    shape, so its fluctuations say less and its start more. `running` is a load whose plug-in was not recognised.
    """
    steadiness = seen.steadiness
    started = 1.0 * seen.plug_in_seen
    running = 1 - started
    pfc = 1.0 * seen.has_pfc
    plain = 1 - pfc
    has_rise = ~np.isnan(seen.start_probability)
    probability = np.where(has_rise, seen.start_probability, 0.5)
    start_log_odds = np.log((probability + _ODDS_MARGIN) / (1 - probability + _ODDS_MARGIN))
    misfit = np.minimum(np.minimum(seen.shape_misfit, pfc_misfit(seen.template)), _MAX_MISFIT)
    fluctuation = _log_size(steadiness.fluctuation)
    own_fluctuation = np.log1p(np.minimum(steadiness.own_fluctuation, _FLUCTUATIONS[1]) / STEADY_FLUCTUATION)
    watch = np.log(seen.watched_s / _USUAL_WATCH_S)
    rising = _slope_evidence(steadiness, *_RISING)
    falling = _slope_evidence(steadiness, *_FALLING)
    return {
        "started": started,
        "started_pfc": started * pfc,
        "start_log_odds": started * start_log_odds,
        "start_log_odds_pfc": started * pfc * start_log_odds,
        "started_shape_misfit": started * misfit,
        "running": running,
        "running_pfc": running * pfc,
        "running_from_other_start": running * has_rise,
        "running_all_along": 1.0 * seen.was_on_before,
        "running_shape_misfit": running * misfit,
        "running_like_heater": running * pfc * _heater_likeness(seen.template),
        "low_power": np.log(np.maximum(_USUAL_POWER_W / seen.power_w, 1)),
        "plain_fluctuation": plain * fluctuation,
        "pfc_fluctuation": pfc * fluctuation,
        "plain_own_fluctuation": plain * own_fluctuation,
        "pfc_own_fluctuation": pfc * own_fluctuation,
        "scatter": _log_size(steadiness.scatter),
        "jump_share": steadiness.jump_share,
        "own_jump_share": steadiness.own_jump_share,
        "plain_own_changes": plain * _log_count(seen.own_changes),
        "pfc_own_changes": pfc * _log_count(seen.own_changes),
        "short_watch": np.maximum(-watch, 0),
        "long_watch": np.maximum(watch, 0) * started,
        "age": np.log(np.maximum((seen.reviewed_s - seen.onset_s) / _USUAL_AGE_S, 1)),
        "rising": rising,
        "rising_for_long": rising * np.maximum(watch, 0),
        "falling": falling,
        "falling_for_long": falling * np.maximum(watch, 0),
        "plain_rests": plain * _log_count(steadiness.rests),
        "pfc_rests": pfc * _log_count(steadiness.rests),
    }


def past_terms(precedents: Precedents, plug_in_seen: Any) -> dict[str, Any]:
    """Compute the terms of how the same appliance, and others of its shape, behaved in this home before."""
    return {
        "known": precedents.known_share,
        "known_log_odds": precedents.log_odds,
        "known_and_running": precedents.known_share * (1 - 1.0 * plug_in_seen),
        "was_brief": _log_count(precedents.brief),
        "was_cut_off": _log_count(precedents.cut_off),
        "had_tapered": _log_count(precedents.tapered),
        "kin_log_odds": precedents.kin_log_odds,
    }


@dataclass(frozen=True)
class SecondStage:
    weights: dict[str, float]  # of each term

    def own_log_odds(self, seen: Evidence) -> Any:
        """Compute the log odds that a load is a charger, in a home of which nothing else is known."""
        return self._weigh(own_terms(seen))

    def log_odds(self, own_log_odds: Any, precedents: Precedents, plug_in_seen: Any) -> Any:
        return own_log_odds + self._weigh(past_terms(precedents, plug_in_seen))

    def judge(self, seen: Evidence, precedents: Precedents) -> "Judgement":
        own_log_odds = float(self.own_log_odds(seen))
        log_odds = float(self.log_odds(own_log_odds, precedents, seen.plug_in_seen))
        return Judgement(own_log_odds, is_suspected=log_odds > _SUSPECT_LOG_ODDS, is_confirmed=log_odds > 0)

    def _weigh(self, terms: dict[str, Any]) -> Any:
        return sum(self.weights[name] * value for name, value in terms.items())


class Judgement(NamedTuple):
    own_log_odds: float
    is_suspected: bool
    is_confirmed: bool


def _heater_likeness(template: np.ndarray) -> Any:
    """Rate a load from 0, if its current clearly leads the voltage, to 1, if it is in phase or lags."""
    lead = phasors(template)[..., 0].imag / watts(template)
    return np.exp(-((np.maximum(lead, 0) / _HEATER_LEAD) ** 2))


def _log_size(fluctuation: Any) -> Any:
    return np.log(np.minimum(np.maximum(fluctuation, _FLUCTUATIONS[0]), _FLUCTUATIONS[1]) / STEADY_FLUCTUATION)


def _log_count(count: Any) -> Any:
    return np.log1p(np.minimum(count, _MAX_COUNT))


def _slope_evidence(steadiness: Steadiness, low: float, high: float) -> Any:
    """Rate how clearly a load has kept to a slope in this range, from 0."""
    sigmas = np.minimum(np.abs(steadiness.creep) / steadiness.creep_error, _SLOPE_SIGMAS[1])
    is_in_range = (steadiness.creep > low) & (steadiness.creep < high) & steadiness.is_straight
    return np.log1p(sigmas / _SLOPE_SIGMAS[0]) * is_in_range
