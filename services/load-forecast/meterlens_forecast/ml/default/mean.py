"""The mean of each day ahead, by a forecast that is linear in the load, so that meters' means add up to their sum's."""

import numpy as np

from meterlens_forecast.ml.default.regression import DailyRegression, decay_weights, robust_ridge
from meterlens_forecast.ml.quantiles import MEAN_WEIGHTS

FIT_HALF_LIFE_DAYS = 120
# The latest days' residual is carried forward, and fades with the lead.
RESIDUAL_HALF_LIFE_DAYS = 1.5
SOLAR_HALF_LIFE_DAYS = 3  # behind panels the latest residuals are largely cloud, which does not last
RESIDUAL_FADE_DAYS = 30
OTHER_TYPE_WEIGHT = 0.5  # of a day off for a working day, and the reverse
FIRST_DAY_SHARE = 0.5  # of the way to the quantiles that a solar load's mean goes. It halves with each day.


def linear_forecast(regression: DailyRegression, days: np.ndarray, has_panels: bool) -> np.ndarray:
    """Forecast meters × the days with these indexes, in kW, by plain ridge regression and its latest residuals."""
    past = regression.past
    terms = regression.terms
    off = terms.calendar.off.astype(int)
    weight = regression.is_known * decay_weights(regression.age, FIT_HALF_LIFE_DAYS)
    fit_kw = robust_ridge(terms.values[past], regression.kw, weight, terms.penalty, rounds=1) @ terms.values.T
    recent = np.where(off[past, None] == np.arange(2), 1, OTHER_TYPE_WEIGHT)
    recent *= decay_weights(regression.age, SOLAR_HALF_LIFE_DAYS if has_panels else RESIDUAL_HALF_LIFE_DAYS)[:, None]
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


def reconcile_with_mean(
    quantiles_kw: np.ndarray, mean_kw: np.ndarray, lead_days: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Centre a solar load's daily quantiles on its mean, and return both.

    The networks have seen no net load. They discount overcast days as outliers, and run too low. They do know the
    latest hours, so on the first days the two forecasts meet in between.
    """
    gap_kw = mean_kw - quantiles_kw @ MEAN_WEIGHTS
    share = FIRST_DAY_SHARE * decay_weights(np.maximum(lead_days, 0), 1)
    return quantiles_kw + ((1 - share) * gap_kw)[..., None], mean_kw - share * gap_kw
