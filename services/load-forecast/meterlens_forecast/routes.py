"""Forecasts, backtests, the customer view's summary, and training."""

from typing import Annotated

from fastapi import Query, Response

from meterlens_forecast.groups.repository import PORTFOLIO, GroupId
from meterlens_forecast.groups.routes import Attribute
from meterlens_forecast.service.backtests import get_backtest
from meterlens_forecast.service.forecasts import get_forecast
from meterlens_forecast.service.peaks import get_peaks
from meterlens_forecast.service.replies import Reply
from meterlens_forecast.service.subjects import find_customer, find_group, find_meter
from meterlens_forecast.service.summary import get_summary
from meterlens_shared.jobs.training import submit_training
from meterlens_shared.schemas.admin.jobs import Job
from meterlens_shared.schemas.common import Id
from meterlens_shared.schemas.forecast.forecasts import (
    Backtest,
    BacktestQuery,
    DailyPeak,
    ForecastQuery,
    ForecastRow,
    ForecastSummary,
    ForecastTrainRequest,
    LoadForecast,
    PeakQuery,
    PeakReply,
)
from meterlens_shared.web.access import ReadsForecasts, UsesPlatform, WritesModels
from meterlens_shared.web.routing import ALSO_CSV_OR_PARQUET, api_router, csv_response, parquet_response

ForecastOptions = Annotated[ForecastQuery, Query()]
PeakOptions = Annotated[PeakQuery, Query()]
BacktestOptions = Annotated[BacktestQuery, Query()]

router = api_router("/v1/load-forecast", "Load forecast")


@router.get("/meters/{meter_id}", response_model=LoadForecast, responses=ALSO_CSV_OR_PARQUET)
def get_meter_forecast(
    caller: ReadsForecasts, platform: UsesPlatform, meter_id: Id, query: ForecastOptions
) -> LoadForecast | Response:
    """Forecast a meter's hours up to 14 days ahead, or its days or months up to a year. The default is 90 days."""
    return _in_format(get_forecast(platform, caller, find_meter(platform, meter_id), query), query)


@router.get("/customers/{customer_id}", response_model=LoadForecast, responses=ALSO_CSV_OR_PARQUET)
def get_customer_forecast(
    caller: ReadsForecasts, platform: UsesPlatform, customer_id: Id, query: ForecastOptions
) -> LoadForecast | Response:
    """Forecast the total of a customer's present meters, from the readings of their own time alone."""
    return _in_format(get_forecast(platform, caller, find_customer(platform, customer_id), query), query)


@router.get("/groups/{attribute}/{value}", response_model=LoadForecast, responses=ALSO_CSV_OR_PARQUET)
def get_group_forecast(
    caller: ReadsForecasts, platform: UsesPlatform, attribute: Attribute, value: Id, query: ForecastOptions
) -> LoadForecast | Response:
    """Forecast the total of the meters that share an attribute, such as a site, a transformer or a feeder."""
    return _in_format(get_forecast(platform, caller, find_group(platform, GroupId(attribute, value)), query), query)


@router.get("/portfolio", response_model=LoadForecast, responses=ALSO_CSV_OR_PARQUET)
def get_portfolio_forecast(
    caller: ReadsForecasts, platform: UsesPlatform, query: ForecastOptions
) -> LoadForecast | Response:
    """Forecast the total of all the meters."""
    return _in_format(get_forecast(platform, caller, find_group(platform, PORTFOLIO), query), query)


@router.get("/meters/{meter_id}/peaks", response_model=PeakReply, responses=ALSO_CSV_OR_PARQUET)
def get_meter_peaks(
    caller: ReadsForecasts, platform: UsesPlatform, meter_id: Id, query: PeakOptions
) -> PeakReply | Response:
    """Forecast each day's highest demand and export, and the chance that they pass a limit. The default is 14 days."""
    return _in_format(get_peaks(platform, caller, find_meter(platform, meter_id), query), query)


@router.get("/customers/{customer_id}/peaks", response_model=PeakReply, responses=ALSO_CSV_OR_PARQUET)
def get_customer_peaks(
    caller: ReadsForecasts, platform: UsesPlatform, customer_id: Id, query: PeakOptions
) -> PeakReply | Response:
    """Forecast the daily peaks of the total of a customer's meters."""
    return _in_format(get_peaks(platform, caller, find_customer(platform, customer_id), query), query)


@router.get("/groups/{attribute}/{value}/peaks", response_model=PeakReply, responses=ALSO_CSV_OR_PARQUET)
def get_group_peaks(
    caller: ReadsForecasts, platform: UsesPlatform, attribute: Attribute, value: Id, query: PeakOptions
) -> PeakReply | Response:
    """Forecast the daily peaks of a group's total, such as a transformer's load."""
    return _in_format(get_peaks(platform, caller, find_group(platform, GroupId(attribute, value)), query), query)


@router.get("/portfolio/peaks", response_model=PeakReply, responses=ALSO_CSV_OR_PARQUET)
def get_portfolio_peaks(caller: ReadsForecasts, platform: UsesPlatform, query: PeakOptions) -> PeakReply | Response:
    """Forecast the daily peaks of the total of all the meters."""
    return _in_format(get_peaks(platform, caller, find_group(platform, PORTFOLIO), query), query)


@router.get("/meters/{meter_id}/backtest")
def backtest_meter(caller: ReadsForecasts, platform: UsesPlatform, meter_id: Id, query: BacktestOptions) -> Backtest:
    """Score a forecast made at `from`, beside seasonal naive. The default is the last 90 days."""
    return get_backtest(platform, caller, find_meter(platform, meter_id), query)


@router.get("/customers/{customer_id}/backtest")
def backtest_customer(
    caller: ReadsForecasts, platform: UsesPlatform, customer_id: Id, query: BacktestOptions
) -> Backtest:
    """Backtest the total of a customer's meters."""
    return get_backtest(platform, caller, find_customer(platform, customer_id), query)


@router.get("/groups/{attribute}/{value}/backtest")
def backtest_group(
    caller: ReadsForecasts, platform: UsesPlatform, attribute: Attribute, value: Id, query: BacktestOptions
) -> Backtest:
    """Backtest a group's total."""
    return get_backtest(platform, caller, find_group(platform, GroupId(attribute, value)), query)


@router.get("/portfolio/backtest")
def backtest_portfolio(caller: ReadsForecasts, platform: UsesPlatform, query: BacktestOptions) -> Backtest:
    """Backtest the total of all the meters."""
    return get_backtest(platform, caller, find_group(platform, PORTFOLIO), query)


@router.get("/customers/{customer_id}/summary")
def get_forecast_summary(caller: ReadsForecasts, platform: UsesPlatform, customer_id: Id) -> ForecastSummary:
    """Forecast the next 30 days, and compare the last 30 with the 30 before and with last year.

    The past periods are readings, so they are null for a key without `records:read`.
    """
    return get_summary(platform, customer_id, with_readings=caller.may("records:read"))


@router.post("/train", status_code=202)
def train_load_forecast(
    caller: WritesModels, platform: UsesPlatform, request: ForecastTrainRequest | None = None
) -> Job:
    """Fine-tune the shipped pooled model on this fleet. Forecasts work without it."""
    return submit_training(platform, caller, "load-forecast", request or ForecastTrainRequest())


def _in_format(reply: Reply, query: ForecastQuery | PeakQuery) -> Reply | Response:
    if query.format == "json":
        return reply
    name, schema = ("peaks", DailyPeak) if isinstance(reply, PeakReply) else ("forecast", ForecastRow)
    if query.format == "parquet":
        from meterlens_shared.frames import typed_table  # Polars is slow to import, and large

        return parquet_response(name, typed_table(schema, reply.model_dump(mode="json")["items"], reply.timezone))
    return csv_response(name, list(schema.model_fields), map(dict, reply.items))
