"""A forecast replayed from a past time, and held against what was read since."""

from itertools import compress, groupby

import numpy as np

from meterlens_forecast.ml.forecasting import whole_step
from meterlens_forecast.ml.measures import error_measures, is_scorable
from meterlens_forecast.service.access import may_see_readings, refusal
from meterlens_forecast.service.forecasts import get_forecast
from meterlens_forecast.service.subjects import ForecastSubject
from meterlens_shared.clock import to_seconds, to_time
from meterlens_shared.errors import NotEnoughData
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.admin.keys import Caller
from meterlens_shared.schemas.forecast.forecasts import (
    Backtest,
    BacktestMonth,
    BacktestQuery,
    ForecastMeasures,
    ForecastQuery,
    ForecastRow,
    LoadForecast,
)
from meterlens_shared.series.arrays import DAY_S
from meterlens_shared.series.local_time import step_edges

DEFAULT_DAYS = {"15min": 2, "30min": 2, "hour": 7, "day": 90, "month": 90}
MAX_DEFAULT_SHARE = 1 / 3  # of the readings, so that most are left to forecast from


def get_backtest(platform: Platform, caller: Caller, subject: ForecastSubject, query: BacktestQuery) -> Backtest:
    """Score the forecast that would have been made at the period's start, beside seasonal naive's."""
    start, end = map(to_time, _period(subject, query))
    replay = ForecastQuery(**dict(query)).model_copy(
        update={"start": start, "to": end, "as_of": start, "actuals": True}
    )
    if not may_see_readings(platform, caller, subject, replay):
        raise refusal("A backtest")
    forecast = get_forecast(platform, caller, subject, replay)
    rows = _scorable_rows(forecast)
    if not rows:
        raise NotEnoughData(
            f"No {query.step} from {start.isoformat()} on was read fully enough to score. Give an earlier `from`."
        )
    naive = get_forecast(platform, caller, subject, replay.model_copy(update={"method": "seasonal-naive"}))
    return Backtest(
        **forecast.model_dump(include={"model", "step", "history_days", "temperature_sources", "fallbacks"}),
        start=forecast.total.start,
        end=forecast.total.end,
        rows=len(rows),
        measures=_measures(rows, query.level),
        seasonal_naive=_measures(_scorable_rows(naive), query.level),
        months=[_month_summary(month, list(own), query.level) for month, own in groupby(rows, _month)],
    )


def _period(subject: ForecastSubject, query: BacktestQuery) -> tuple[int, int]:
    """Find the period in seconds: by default, the last days of the readings.

    It starts on a whole step, so that no row is partly known.
    """
    length_s = DEFAULT_DAYS[query.step] * DAY_S
    end_s = to_seconds(query.to) if query.to else subject.last_s
    if query.start:
        start_s = to_seconds(query.start)
        end_s = end_s if query.to else start_s + length_s
    else:
        read_s = end_s - subject.first_s
        start_s = end_s - max(min(length_s, int(MAX_DEFAULT_SHARE * read_s)), DAY_S)
    return int(step_edges(start_s, start_s + 1, whole_step(query.step), subject.place.timezone)[0]), end_s


def _column(rows: list[ForecastRow], name: str) -> np.ndarray:
    """Take one field of each row, with NaN for null."""
    return np.array([getattr(row, name) for row in rows], float)


def _scorable_rows(forecast: LoadForecast) -> list[ForecastRow]:
    rows = forecast.items
    return list(compress(rows, is_scorable(_column(rows, "actual_kwh"), _column(rows, "estimated_kwh"))))


def _month(row: ForecastRow) -> str:
    return f"{row.start:%Y-%m}"


def _month_summary(month: str, rows: list[ForecastRow], level: float) -> BacktestMonth:
    sums = {name: round(_column(rows, name).sum(), 3) for name in ("kwh", "actual_kwh", "estimated_kwh")}
    return BacktestMonth(month=month, rows=len(rows), measures=_measures(rows, level), **sums)


def _measures(rows: list[ForecastRow], level: float) -> ForecastMeasures:
    estimated_kwh = _column(rows, "estimated_kwh")
    kwh = np.column_stack([_column(rows, name) - estimated_kwh for name in ("lower_kwh", "kwh", "upper_kwh")])
    found = error_measures(kwh, _column(rows, "actual_kwh"), np.array([_month(row) for row in rows]), level / 100)
    return ForecastMeasures.model_validate({name: value and round(value, 4) for name, value in found.items()})
