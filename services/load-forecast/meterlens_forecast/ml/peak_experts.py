"""The inputs of the network for the peaks of homes. Its experts and its outputs are logarithms of kW.

A few homes' peak is one chance coincidence, so its past values are noisy. The experts follow steadier measures of each
day too, such as its highest hours and its energy, and scale them by their usual ratio to the peak.
"""

import numpy as np

from meterlens_forecast.ml.default.experts import NetworkInputs, network_inputs
from meterlens_forecast.ml.default.layout import Layout
from meterlens_forecast.ml.default.regression import MAIN_DEGREE_TERMS, decay_weights, degree_terms, robust_ridge
from meterlens_forecast.ml.features.history import LoadHistory

MIN_NETWORK_DAYS = 21
MAX_DAYS = 84
MAX_LEAD_DAYS = 14
TOP_QUARTERS = (1, 8, 24, 96)  # a measure is the mean of so many of a day's highest quarter-hours
BUSY_POWER = 5
HALF_LIVES = (0.5, 2, 6, 18)
RATIO_HALF_LIFE = 30
DRIFT_HALF_LIFE = 4
PENALTIES = np.repeat([2, 12, 0.1], [1, 7, 2])  # in days: day off, weekdays, and tens of °C
MIN_ERROR = 0.01

_MEASURES = [*(f"top{top}" for top in TOP_QUARTERS), "busy_hours"]
_LEVELS = [f"{measure}_hl{life}" for measure in _MEASURES for life in HALF_LIVES]
_EFFECTS = [f"{measure}_{effect}" for measure in _MEASURES for effect in ("day_off", "weekday", "temperature")]
_NOISES = [f"{measure}_noise" for measure in _MEASURES]
_RATIOS = [f"{measure}_ratio" for measure in _MEASURES[1:]]
PEAK_LAYOUT = Layout(
    experts=(*_LEVELS, *_EFFECTS, "median_last7", "median_last21"),
    context=(
        *_NOISES,
        *_RATIOS,
        "log_lead",
        "is_off",
        "day_after_is_off",
        "skew",
        "history_length",
        "scale_over_error",
    ),
)


def peak_inputs(history: LoadHistory, quarter_kw: np.ndarray, known: np.ndarray, days: np.ndarray) -> NetworkInputs:
    """Make the inputs for the days with these indexes.

    Args:
        history: Gives the calendar and the weather.
        quarter_kw: Days × 96 quarter-hours of the clock, none of them negative.
        known: The indexes of at least `MIN_NETWORK_DAYS` days whose peaks are known and above zero.
        days: Later days.
    """
    past = known[-MAX_DAYS:]
    age = past[-1] - past
    usual = _mean_weights(age, RATIO_HALF_LIFE)
    measures = _log_measures(np.nan_to_num(quarter_kw[past]), usual)
    ratios = (measures[0] - measures) @ usual
    level = measures[0] @ usual
    measures += ratios[:, None] - level

    both = np.append(past, days)
    calendar = history.calendar
    degrees = degree_terms(history.weather.mean_c[both])[:, MAIN_DEGREE_TERMS] * history.uses_temperature
    weekdays = calendar.effective_weekday[both, None] == np.arange(7)
    terms = np.column_stack([calendar.off[both], weekdays, degrees])
    # Each day is set against the days before it, so that a drifting level is not put down to the weather.
    before = np.tril(decay_weights(np.abs(age[:, None] - age), DRIFT_HALF_LIFE), -1)[1:]
    change = np.eye(len(past))[1:] - before / before.sum(axis=1, keepdims=True)
    weight = np.ones((len(measures), len(change)))
    slopes = robust_ridge(change @ terms[: len(past)], measures @ change.T, weight, PENALTIES, rounds=1)
    fitted = (slopes @ terms.T).mean(axis=0)
    residuals = measures - fitted[: len(past)]
    base = level + fitted[len(past) :]
    levels = (residuals @ np.array([_mean_weights(age, life) for life in HALF_LIVES]).T).reshape(-1, 1)
    unusual = terms[len(past) :] - _mean_weights(age, DRIFT_HALF_LIFE) @ terms[: len(past)]
    effects = np.add.reduceat(slopes[:, :, None] * unusual.T, [0, 1, 8], axis=1).reshape(len(_EFFECTS), -1)
    by_name = {
        **dict(zip(_LEVELS, base + levels, strict=True)),
        **dict(zip(_EFFECTS, base + levels.mean() + effects, strict=True)),
        **{f"median_last{last}": base + np.median(residuals[0, -last:]) for last in (7, 21)},
    }
    noise = np.abs(np.diff(residuals)) @ _mean_weights(age[1:], RATIO_HALF_LIFE / 2) + MIN_ERROR
    context = {
        **dict(zip(_NOISES, np.log(noise) + 2, strict=True)),
        **dict(zip(_RATIOS, 2 * ratios[1:] - 1, strict=True)),
        "log_lead": np.log((days - past[-1]).clip(1, MAX_LEAD_DAYS)) - 1,
        "is_off": calendar.off[days],
        "day_after_is_off": calendar.off.take(days + 1, mode="clip"),
        "skew": np.arcsinh(((residuals[0] - residuals[0] @ usual) / noise[0]) ** 3 @ usual),
        "history_length": np.log(len(past) / MAX_DAYS),
    }
    experts = {name: np.broadcast_to(values, (1, len(days))) for name, values in by_name.items()}
    return network_inputs(PEAK_LAYOUT, experts, context, noise[:1], noise[:1])[0]


def _log_measures(kw: np.ndarray, day_weight: np.ndarray) -> np.ndarray:
    """Make measures × days. The first is the peak, and the last is the load at the times that are usually busy."""
    top = np.array(TOP_QUARTERS)
    highest_kw = np.sort(kw, axis=1)[:, ::-1].cumsum(axis=1)[:, top - 1] / top
    usual_kw = day_weight @ kw
    busy = (usual_kw / usual_kw.max()) ** BUSY_POWER + 1e-3
    return np.log([*highest_kw.T, kw @ busy / busy.sum()])


def _mean_weights(age: np.ndarray, half_life: float) -> np.ndarray:
    weight = decay_weights(age, half_life)
    return weight / weight.sum()
