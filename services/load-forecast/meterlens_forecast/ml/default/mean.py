"""The mean of each day ahead, by a forecast that is linear in the load, so that meters' means add up to their sum's."""

import numpy as np

from meterlens_forecast.ml.default.regression import DailyRegression, decay_weights, robust_ridge
from meterlens_forecast.ml.quantiles import MEAN_WEIGHTS

FIT_HALF_LIFE_DAYS = 120
# The latest days' residual is carried forward, and fades with the lead.
RESIDUAL_HALF_LIFE_DAYS = 1.5
RESIDUAL_FADE_DAYS = 30
OTHER_TYPE_WEIGHT = 0.5  # of a day off for a working day, and the reverse


def linear_forecast(regression: DailyRegression, days: np.ndarray) -> np.ndarray:
    """Forecast meters × the days with these indexes, in kW, by plain ridge regression and its latest residuals."""
    past = regression.past
    terms = regression.terms
    off = terms.calendar.off.astype(int)
    weight = regression.is_known * decay_weights(regression.age, FIT_HALF_LIFE_DAYS)
    fit_kw = robust_ridge(terms.values[past], regression.kw, weight, terms.penalty, rounds=1) @ terms.values.T
    recent = np.where(off[past, None] == np.arange(2), 1, OTHER_TYPE_WEIGHT)
    recent *= decay_weights(regression.age, RESIDUAL_HALF_LIFE_DAYS)[:, None]
    residual_kw = (regression.is_known * (regression.kw - fit_kw[:, past])) @ recent / (regression.is_known @ recent)
    fade = np.exp(-np.maximum(days - past[-1] - 1, 0) / RESIDUAL_FADE_DAYS)
    return fit_kw[:, days] + residual_kw[:, off[days]] * fade


def forecast_mean(linear_kw: np.ndarray, quantiles_kw: np.ndarray) -> np.ndarray:
    """Forecast each day's mean power in kW, from its linear forecast and its quantiles.

    The networks discount rare high days, as a median should, so their quantiles' mean is about 5% low for a home. The
    linear forecast is not, but it is led astray more easily: it is held within one mean deviation of theirs.
    """
    centre_kw = quantiles_kw @ MEAN_WEIGHTS
    deviation_kw = np.abs(quantiles_kw - centre_kw[..., None]) @ MEAN_WEIGHTS
    return linear_kw.clip(centre_kw - deviation_kw, centre_kw + deviation_kw)
