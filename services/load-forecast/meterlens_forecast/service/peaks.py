"""Each day's highest demand and export of a subject, with the chance of passing a limit."""

import numpy as np

from meterlens_forecast.ml.default.pooled import PooledModel
from meterlens_forecast.ml.features.quarters import Quarters
from meterlens_forecast.ml.features.temperature import WeatherSource
from meterlens_forecast.ml.peaks import PeakForecast, Peaks, exceed_probability, forecast_peaks
from meterlens_forecast.ml.quantiles import central_interval
from meterlens_forecast.models import MODELS
from meterlens_forecast.service.access import permitted_query
from meterlens_forecast.service.forecasts import with_scenario
from meterlens_forecast.service.inputs import ForecastInputs, read_inputs, read_quarters
from meterlens_forecast.service.plans import plan_forecast
from meterlens_forecast.service.replies import Columns, dated, list_fallbacks, numbers, rows_of
from meterlens_forecast.service.subjects import ForecastSubject
from meterlens_shared.clock import to_seconds
from meterlens_shared.consumption.frame import Frame
from meterlens_shared.errors import InvalidInput, NotEnoughData
from meterlens_shared.platform import Platform
from meterlens_shared.registry.live import Live
from meterlens_shared.schemas.admin.keys import Caller
from meterlens_shared.schemas.forecast.forecasts import DailyPeak, ForecastQuery, PeakQuery, PeakReply
from meterlens_shared.series.arrays import DAY_S
from meterlens_shared.series.local_time import QUARTER_HOUR_S, utc_offsets

DEFAULT_DAYS = 14
MAX_DAYS = 366


def get_peaks(platform: Platform, caller: Caller, subject: ForecastSubject, query: PeakQuery) -> PeakReply:
    """Forecast with the live model, or return the cached answer."""
    live = MODELS.live(platform)
    permitted_query(platform, caller, subject, _as_forecast_query(query))
    key = ("peaks", live.identity, subject.version, query)
    return dated(platform.cache.get(key, lambda: _reply(platform, subject, query, live)))


def predict_peaks(
    platform: Platform, subject: ForecastSubject, query: PeakQuery, model: PooledModel
) -> tuple[ForecastInputs, Quarters, np.ndarray, PeakForecast]:
    """Forecast a query's peaks, and return them after the inputs, the readings and the days' indexes."""
    plan = plan_forecast(subject, _as_forecast_query(query), DEFAULT_DAYS)
    if plan.shortfall:
        raise NotEnoughData(plan.shortfall)
    inputs = with_scenario(read_inputs(platform, plan), query.temp_offset_c)
    frame = inputs.frame
    first = frame.index("day", to_seconds(query.start) if query.start else inputs.end_s)
    end = frame.index("day", to_seconds(query.to) - 1) + 1 if query.to else first + DEFAULT_DAYS
    if not 0 < end - first <= MAX_DAYS:
        start = frame.local_time(frame.edges["day"][first]).isoformat()
        raise InvalidInput(f"`to` must come after the forecast's start, {start}, by at most {MAX_DAYS} days.")
    days = np.arange(first, end)
    quarters = read_quarters(platform, plan, inputs.total, plan.window.until_s)
    return inputs, quarters, days, forecast_peaks(inputs.history, quarters.on_clock(), model, days)


def peak_times(frame: Frame, days: np.ndarray, quarter: np.ndarray, step_s: int) -> np.ndarray:
    """Find when, in seconds, the step that holds each day's quarter-hour of the clock begins."""
    midnight_s = frame.edges["day"][days]
    local_s = (frame.first_day + days) * DAY_S + quarter * QUARTER_HOUR_S // step_s * step_s
    guess_s = local_s - utc_offsets(midnight_s, frame.timezone)
    return np.maximum(local_s - utc_offsets(guess_s, frame.timezone), midnight_s)


def _as_forecast_query(query: PeakQuery) -> ForecastQuery:
    return ForecastQuery(start=query.start, to=query.to, channel=query.channel, weather=query.weather)


def _reply(platform: Platform, subject: ForecastSubject, query: PeakQuery, live: Live[PooledModel]) -> PeakReply:
    inputs, quarters, days, forecast = predict_peaks(platform, subject, query, live.model)
    frame = inputs.frame

    def columns(prefix: str, peaks: Peaks | None) -> Columns:
        names = [prefix + name for name in ("lower_kw", "peak_kw", "upper_kw", "peak_time", "exceed_probability")]
        if peaks is None:
            return {name: [None] * len(days) for name in names}
        bounds_kw = np.maximum(central_interval(peaks.kw, query.level / 100), 0)
        times = [frame.local_time(time_s) for time_s in peak_times(frame, days, peaks.quarter, quarters.step_s)]
        chance = np.full(len(days), np.nan) if query.limit_kw is None else exceed_probability(peaks.kw, query.limit_kw)
        return dict(zip(names, [*map(numbers, bounds_kw.T), times, numbers(chance.round(4))], strict=True))

    edges = [frame.local_time(time_s) for time_s in frame.edges["day"][days[0] : days[-1] + 2]]
    table = {
        "start": edges[:-1],
        "end": edges[1:],
        **columns("", forecast.demand),
        **columns("export_", forecast.export),
    }
    history = inputs.history
    source = history.weather.source[days] if history.uses_temperature else np.array([WeatherSource.NONE])
    return PeakReply(
        items=rows_of(DailyPeak, table),
        model=live.ref,
        level=query.level,
        limit_kw=query.limit_kw,
        step_minutes=quarters.step_s // 60,
        timezone=frame.timezone,
        data_until=frame.local_time(inputs.end_s),
        stale=False,
        history_days=forecast.history_days,
        meters=inputs.total.meters,
        skipped_meters=inputs.skipped,
        fallbacks=list_fallbacks(inputs, forecast.notes, frame.edges["day"][[days[0], days[-1] + 1]], source),
    )
