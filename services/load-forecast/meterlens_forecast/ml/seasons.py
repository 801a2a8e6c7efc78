"""Days in a season that a meter has not been through: naming them, and taking their level from similar meters."""

from dataclasses import replace

import numpy as np

from meterlens_forecast.ml.default.experts import recent_means
from meterlens_forecast.ml.features.cleaning import Notes
from meterlens_forecast.ml.features.history import LoadHistory
from meterlens_forecast.ml.features.peers import RECENT_DAYS, seasonal_ratio
from meterlens_forecast.ml.quantiles import MEDIAN, PowerQuantiles

# A day goes from seen to unseen between these distances: from any known day of the year, and from any known weather.
UNSEEN_DAYS = (30, 60)
UNSEEN_C = (0, 3)
MIN_NAMED_SHARE = 0.5


def allow_for_unseen_seasons(power: PowerQuantiles, history: LoadHistory) -> tuple[PowerQuantiles, Notes]:
    """Move the days of an unseen season to the level that similar meters' last year suggests, and name them."""
    days = power.days
    share = _unseen_share(history, days)
    if not share.any():
        return power, {}
    ratio = seasonal_ratio(history.load, history.peers, days) if history.peers else None
    if ratio is None or not np.isfinite(ratio.mean[share > 0]).any():
        return power, _note(history, days, share, "No similar meters have either, so those days are extrapolated.")

    recent = history.load.known_days[-RECENT_DAYS:]
    kw = history.load.kw[recent]
    weekday = history.calendar.effective_weekday
    usual_kw = recent_means(kw, np.zeros(len(recent)), weekday[recent], 7, half_life=1)[weekday[days]]
    target_kw = usual_kw * ratio.mean
    moved = power.shifted(np.nan_to_num(share * (target_kw - power.daily[:, MEDIAN])))
    moved = replace(moved, mean_kw=power.mean_kw + np.nan_to_num(share * (target_kw - power.mean_kw)))
    sd_kw = np.nan_to_num(share * usual_kw * ratio.sd)
    note = _note(history, days, share, "Their level follows similar meters that have.")
    return moved.widened(sd_kw, sd_kw[power.hour_days - days[0], None]), note


def _unseen_share(history: LoadHistory, days: np.ndarray) -> np.ndarray:
    """Tell, from 0 to 1, how far each day lies from all that the meter has been through."""
    known = history.load.known_days
    seen = np.bincount(known % 365).nonzero()[0]
    seen = np.concatenate([seen[-1:] - 365, seen, seen[:1] + 365])
    date = days % 365
    later = seen.searchsorted(date)
    share = np.interp(np.minimum(seen[later] - date, date - seen[later - 1]), UNSEEN_DAYS, (0, 1))
    if share.any() and history.uses_temperature:
        temp_c = history.weather.mean_c
        outside_c = np.maximum(temp_c[days] - temp_c[known].max(), temp_c[known].min() - temp_c[days])
        share *= np.interp(outside_c, UNSEEN_C, (0, 1))
    return share


def _note(history: LoadHistory, days: np.ndarray, share: np.ndarray, remedy: str) -> Notes:
    dates = history.calendar.day[days[share >= MIN_NAMED_SHARE]].astype("datetime64[D]")
    if not len(dates):
        return {}
    return {"unseen_season": f"The readings have seen no season like {dates[0]} to {dates[-1]}. {remedy}"}
