"""The customer view's section: the next 30 days, and the last 30 against the 30 before and against last year."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from meterlens_forecast.ml.comparison import (
    MIN_DAYS_READ,
    PERIOD_DAYS,
    SupplyUse,
    explain_change,
    fit_supply,
    period_use,
)
from meterlens_forecast.ml.default.pooled import PooledModel
from meterlens_forecast.ml.features.load import Load
from meterlens_forecast.models import MODELS
from meterlens_forecast.service.forecasts import make_forecast
from meterlens_forecast.service.inputs import ForecastInputs, included_supplies, read_inputs
from meterlens_forecast.service.plans import plan_forecast
from meterlens_forecast.service.readings import ReadingWindow, read_window
from meterlens_forecast.service.replies import dated
from meterlens_forecast.service.subjects import ForecastSubject, find_customer
from meterlens_shared.consumption.periods import latest_period
from meterlens_shared.consumption.spans import Supply
from meterlens_shared.consumption.weather import WeatherResponse
from meterlens_shared.platform import Platform
from meterlens_shared.registry.live import Live
from meterlens_shared.schemas.common import is_stale
from meterlens_shared.schemas.forecast.forecasts import (
    ConsumptionChange,
    ConsumptionPeriod,
    ForecastQuery,
    ForecastSummary,
)
from meterlens_shared.series.arrays import DAY_S

YEAR_DAYS = 365
# Of the earlier period's energy. Where missing readings make more of a change, it gets no percentage.
MAX_MISSING_SHARE = 0.02
_WITHOUT_READINGS = dict.fromkeys(("last_30_days", "against_previous_30_days", "against_last_year"))


def get_summary(platform: Platform, customer_id: str, *, with_readings: bool) -> ForecastSummary:
    live = MODELS.live(platform)
    subject = find_customer(platform, customer_id)
    key = ("forecast-summary", live.identity, subject.version)
    summary = platform.cache.get(key, lambda: _summarise(platform, subject, live))
    if not with_readings:
        summary = summary.model_copy(update=_WITHOUT_READINGS)
    return summary.model_copy(update={"stale": is_stale(summary.data_until), "forecast": dated(summary.forecast)})


def _summarise(platform: Platform, subject: ForecastSubject, live: Live[PooledModel]) -> ForecastSummary:
    query = ForecastQuery()
    inputs = read_inputs(platform, plan_forecast(subject, query, PERIOD_DAYS))
    forecast = make_forecast(platform, inputs, query, live, PERIOD_DAYS)
    supplies = _fit_supplies(platform, inputs)
    days = inputs.frame.index("day", latest_period(subject.consumption).end_s) - PERIOD_DAYS + np.arange(PERIOD_DAYS)
    latest = _period(inputs, supplies, days)
    return ForecastSummary(
        data_until=forecast.data_until,
        stale=False,
        model=forecast.model,
        forecast=forecast,
        last_30_days=latest,
        against_previous_30_days=_change(inputs, supplies, latest, days, days - PERIOD_DAYS),
        against_last_year=_change(inputs, supplies, latest, days, days - YEAR_DAYS),
        skipped_meters=forecast.skipped_meters,
    )


def _fit_supplies(platform: Platform, inputs: ForecastInputs) -> list[SupplyUse]:
    """Fit each supply that the customer has or had, since a meter that has gone is still in their past use."""
    supplies = inputs.subject.consumption.supplies
    responses = [inputs.response]
    if len(supplies) > 1:
        series = read_window(platform, ReadingWindow(supplies, inputs.frame))
        responses = [WeatherResponse(own, inputs.response.temp_c) for own in series]
    first_s = min(supply[0].first_s for supply in supplies)
    return [
        fit_supply(
            response,
            replace(inputs.history, load=Load.of(response.series, inputs.end_s)),
            *_in_service(supply, first_s, inputs),
        )
        for supply, response in zip(supplies, responses, strict=True)
    ]


def _in_service(supply: Supply, first_s: int, inputs: ForecastInputs) -> tuple[int, int]:
    """Find the time in which a supply should have readings. `first_s` is the customer's first reading.

    One that began later was added then, and one that the forecast leaves out has stopped. Otherwise they are missing.
    """
    since_s = supply[0].tenure.since_s if supply[0].first_s <= first_s + DAY_S else supply[0].first_s
    is_forecast = supply in included_supplies(inputs.plan, inputs.total)
    until_s = supply[-1].tenure.until_s if is_forecast else supply[-1].last_s
    return since_s, until_s


def _period(inputs: ForecastInputs, supplies: Sequence[SupplyUse], days: np.ndarray) -> ConsumptionPeriod | None:
    """Describe the use on the days with these indexes, or return None where too few were read."""
    if days[0] < 0 or days[-1] >= inputs.frame.days or (use := period_use(supplies, days)).days_read < MIN_DAYS_READ:
        return None
    frame = inputs.frame
    weather = inputs.history.weather
    has_weather = weather.is_real[days].sum() >= MIN_DAYS_READ
    return ConsumptionPeriod(
        start=frame.local_time(frame.edges["day"][days[0]]),
        end=frame.local_time(frame.edges["day"][days[-1] + 1]),
        kwh=round(use.read_kwh, 3),
        estimated_kwh=round(use.estimated_kwh, 3),
        days_read=use.days_read,
        mean_temp_c=round(weather.mean_c[days].mean(), 1) if has_weather else None,
    )


def _change(
    inputs: ForecastInputs,
    supplies: Sequence[SupplyUse],
    latest: ConsumptionPeriod | None,
    latest_days: np.ndarray,
    earlier_days: np.ndarray,
) -> ConsumptionChange | None:
    """Compare two periods' readings, or return None where either has too few or began before the customer did."""
    earlier = _period(inputs, supplies, earlier_days)
    customer_since_s = min(tenure.since_s for tenure in inputs.subject.consumption.tenures)
    if latest is None or earlier is None or earlier.start.timestamp() < customer_since_s:
        return None
    change_kwh = round(latest.kwh - earlier.kwh, 3)
    missing_kwh = round(earlier.estimated_kwh - latest.estimated_kwh, 3)
    is_comparable = abs(missing_kwh) <= MAX_MISSING_SHARE * abs(earlier.kwh)
    explained = explain_change(supplies, latest_days, earlier_days)
    has_weather = latest.mean_temp_c is not None and earlier.mean_temp_c is not None
    weather_kwh = (
        round(explained.weather_kwh, 3) if explained and has_weather and explained.weather_kwh is not None else None
    )
    has_share = is_comparable and change_kwh != 0
    return ConsumptionChange(
        earlier=earlier,
        change_kwh=change_kwh,
        change_pct=round(100 * change_kwh / abs(earlier.kwh), 1) if is_comparable and earlier.kwh else None,
        missing_readings_kwh=missing_kwh,
        weather_kwh=weather_kwh,
        weather_share=round(weather_kwh / change_kwh, 3) if has_share and weather_kwh is not None else None,
        calendar_kwh=round(explained.calendar_kwh, 3) if explained else 0.0,
    )
