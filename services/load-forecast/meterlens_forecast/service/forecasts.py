"""A subject's forecast for the period that a query asks for."""

from dataclasses import replace

import numpy as np

from meterlens_forecast.ml.default.pooled import PooledModel
from meterlens_forecast.ml.features.quarters import quarter_edges
from meterlens_forecast.ml.forecasting import SHORT_STEPS_S, EnergyRequest, edges_of, forecast_energies, whole_step
from meterlens_forecast.models import MODELS
from meterlens_forecast.service.access import permitted_query
from meterlens_forecast.service.inputs import ForecastInputs, read_actual, read_inputs, read_quarters
from meterlens_forecast.service.plans import DEFAULT_DAYS, plan_forecast
from meterlens_forecast.service.replies import ActualSteps, dated, forecast_reply
from meterlens_forecast.service.subjects import ForecastSubject
from meterlens_shared.clock import to_seconds
from meterlens_shared.consumption.weather import WeatherResponse
from meterlens_shared.errors import InvalidInput, NotEnoughData
from meterlens_shared.platform import Platform
from meterlens_shared.registry.live import Live
from meterlens_shared.schemas.admin.keys import Caller
from meterlens_shared.schemas.common import ModelRef
from meterlens_shared.schemas.forecast.forecasts import ForecastQuery, ForecastStep, LoadForecast
from meterlens_shared.series.arrays import DAY_S, HOUR_S

DEFAULT_MONTHS = 12
# By the whole step that a forecast is made from.
MAX_DAYS_AHEAD = {"hour": 14, "day": 366, "month": 397}
MAX_DAYS_IN_REPLY = {"hour": 62, "day": 1500, "month": 1500}
MAX_CLOCK_CHANGE_S = 2 * HOUR_S


def get_forecast(platform: Platform, caller: Caller, subject: ForecastSubject, query: ForecastQuery) -> LoadForecast:
    """Forecast with the live model, or return the cached answer."""
    live = MODELS.live(platform)
    query = permitted_query(platform, caller, subject, query)

    def compute() -> LoadForecast:
        return make_forecast(platform, read_inputs(platform, plan_forecast(subject, query)), query, live)

    return dated(platform.cache.get(("forecast", live.identity, subject.version, query), compute))


def make_forecast(
    platform: Platform, inputs: ForecastInputs, query: ForecastQuery, live: Live[PooledModel], days: int | None = None
) -> LoadForecast:
    """Answer a query from inputs that were planned for it, with the same `days`."""
    inputs = with_scenario(inputs, query.temp_offset_c)
    request = energy_request(platform, inputs, query, days, inputs.response)
    (forecast,) = forecast_energies([request], live.model)
    actual = _read_actual_steps(platform, inputs, query.step) if query.actuals else None
    model = live.ref if query.method == "pooled" else ModelRef(method=query.method, version=0)
    return forecast_reply(inputs, forecast, query, model, actual)


def energy_request(
    platform: Platform,
    inputs: ForecastInputs,
    query: ForecastQuery,
    days: int | None = None,
    response: WeatherResponse | None = None,
) -> EnergyRequest:
    """Put a query to the model. Only with a `response` does the answer have the temperature's part."""
    start_s, end_s = _period(inputs, query, days or DEFAULT_DAYS[query.step])
    quarters = None
    if query.step in SHORT_STEPS_S:
        quarters = read_quarters(platform, inputs.plan, inputs.total, inputs.plan.window.until_s)
    return EnergyRequest(
        inputs.history,
        inputs.series,
        method=query.method,
        step=query.step,
        start_s=start_s,
        end_s=end_s,
        level=query.level / 100,
        response=response,
        quarters=quarters,
        borrowed=inputs.borrowed,
    )


def _read_actual_steps(platform: Platform, inputs: ForecastInputs, step: ForecastStep) -> ActualSteps:
    total = read_actual(platform, inputs)
    if step in SHORT_STEPS_S:
        return ActualSteps(quarter_edges(inputs.frame), read_quarters(platform, inputs.plan, total).steps)
    if step == "hour":
        return ActualSteps(inputs.frame.edges["hour"], total.series.hours)
    return ActualSteps(inputs.frame.edges["day"], total.series.days)


def _period(inputs: ForecastInputs, query: ForecastQuery, default_days: int) -> tuple[int, int]:
    """Find the period in seconds, and refuse one that is too long.

    By default it starts with the first whole hour or day after the readings, or with the month under way.
    """
    frame = inputs.frame
    step = whole_step(query.step)
    edges = edges_of(frame, query.step)
    after_readings = frame.index(step, inputs.end_s) if step == "month" else np.searchsorted(edges, inputs.end_s)
    start_s = to_seconds(query.start) if query.start else int(edges[after_readings])
    if query.to:
        end_s = to_seconds(query.to)
    elif step == "hour":
        end_s = start_s + default_days * DAY_S
    else:
        rows = DEFAULT_MONTHS if step == "month" else default_days
        end_s = int(edges[min(max(frame.index(step, start_s), 0) + rows, len(edges) - 1)])
    # Nothing is made up for the time before the first reading.
    start_s = max(start_s, int(frame.edges["day"][np.argmax(inputs.series.days.coverage > 0)]))
    if end_s <= start_s:
        raise InvalidInput(f"`to` must come after the forecast's start, {frame.local_time(start_s).isoformat()}.")
    if end_s - max(start_s, inputs.end_s) > MAX_DAYS_AHEAD[step] * DAY_S + MAX_CLOCK_CHANGE_S:
        raise InvalidInput(f"With `step={query.step}` a forecast covers up to {MAX_DAYS_AHEAD[step]} days.")
    if end_s - start_s > MAX_DAYS_IN_REPLY[step] * DAY_S:
        raise InvalidInput(f"With `step={query.step}` a reply has up to {MAX_DAYS_IN_REPLY[step]} days. Start later.")
    return start_s, end_s


def with_scenario(inputs: ForecastInputs, offset_c: float) -> ForecastInputs:
    """Make every day ahead warmer by `offset_c`."""
    if not offset_c:
        return inputs
    if not inputs.history.uses_temperature:
        raise NotEnoughData("A scenario needs the weather of the readings' own days. Set `site_id` and import weather.")
    weather = inputs.history.weather.shifted(inputs.frame.index("day", inputs.end_s), offset_c)
    return replace(inputs, history=replace(inputs.history, weather=weather))
