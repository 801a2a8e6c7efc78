"""One global mlforecast model with intervals, in the peers' environment: `python mlforecast_peer.py INPUTS.npz`.

It starts from half-hours in memory, and prints its CPU seconds: in all, and of predicting alone. Reading the inputs and
importing are not counted.
"""

import sys
import time

import lightgbm
import numpy as np
import pandas as pd
from mlforecast import MLForecast
from mlforecast.lag_transforms import RollingMean
from mlforecast.utils import PredictionIntervals

DAYS_AHEAD = 90
ZONE = "Europe/London"
MIN_HALF_HOURS = 36  # of a day that counts as read


def local_days(times_s: np.ndarray) -> np.ndarray:
    """Give each time's local date, converting each distinct time once."""
    codes, distinct = pd.factorize(times_s)
    return pd.to_datetime(distinct, unit="s", utc=True).tz_convert(ZONE).tz_localize(None).normalize().to_numpy()[codes]


def daily_energy(home: np.ndarray, times_s: np.ndarray, kwh: np.ndarray) -> pd.DataFrame:
    """Sum half-hours by local day. mlforecast takes no gaps, so a missing day repeats the one before."""
    half_hours = pd.DataFrame({"unique_id": home, "ds": local_days(times_s), "y": kwh}, copy=False)
    days = half_hours.groupby(["ds", "unique_id"]).y.agg(["mean", "size"])
    by_home = (48 * days["mean"].where(days["size"] >= MIN_HALF_HOURS)).unstack().asfreq("D").ffill().bfill()
    return by_home.unstack().rename("y").reset_index()


def fit(inputs: dict[str, np.ndarray], temp_c: pd.Series) -> MLForecast:
    """Fit one model to all the homes' days, with intervals from the fewest windows that mlforecast allows."""
    past = daily_energy(inputs["home"], inputs["times_s"], inputs["kwh"]).join(temp_c, on="ds")
    model = MLForecast(
        {"trees": lightgbm.LGBMRegressor(n_jobs=1, random_state=0, verbose=-1)},
        freq="D",
        lags=[1, 7, 14],
        lag_transforms={7: [RollingMean(28)]},
        date_features=["dayofweek"],
    )
    model.fit(past, static_features=[], prediction_intervals=PredictionIntervals(n_windows=2, h=DAYS_AHEAD))
    return model


def predict(model: MLForecast, temp_c: pd.Series) -> pd.DataFrame:
    """Forecast every home's next days, with an 80% interval."""
    ahead = model.make_future_dataframe(DAYS_AHEAD).join(temp_c, on="ds").fillna({"temp_c": temp_c.iloc[-1]})
    return model.predict(DAYS_AHEAD, X_df=ahead, level=[80])


if __name__ == "__main__":
    given = dict(np.load(sys.argv[1]))
    started = time.process_time()
    daily_c = pd.Series(given["temp_c"], name="temp_c").groupby(local_days(given["temp_s"])).mean()
    fitted = fit(given, daily_c)
    fitted_at = time.process_time()
    rows = predict(fitted, daily_c)
    ended = time.process_time()
    assert len(rows) == DAYS_AHEAD * len(np.unique(given["home"]))
    assert rows.notna().all(axis=None)
    print(ended - started, ended - fitted_at)
