"""A fleet run: each customer's next 90 days, which are also kept to be scored."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from meterlens_forecast.accuracy.service import record_forecasts, score_customers
from meterlens_forecast.ml.default.pooled import PooledModel
from meterlens_forecast.models import MODELS
from meterlens_forecast.service.forecasts import make_forecast
from meterlens_forecast.service.inputs import add_up, build_inputs
from meterlens_forecast.service.plans import InputPlan, plan_forecast
from meterlens_forecast.service.readings import read_windows
from meterlens_forecast.service.subjects import ForecastSubject, find_customers
from meterlens_shared.jobs.fleet import Fleet, Rows, each_customer
from meterlens_shared.platform import Platform
from meterlens_shared.registry.live import Live
from meterlens_shared.schemas.forecast.forecasts import ForecastQuery, LoadForecast

QUERY = ForecastQuery()
COLUMNS = {"start", "expected_kwh", "kwh", "lower_kwh", "upper_kwh"}

Before = TypeVar("Before")
After = TypeVar("After")


def _rows(
    platform: Platform, live: Live[PooledModel], subjects: dict[str, ForecastSubject]
) -> dict[str, Rows | Exception]:
    plans = _then(subjects, lambda subject: plan_forecast(subject, QUERY))
    series = read_windows(platform, [plan.window for plan in _answers(plans).values()])

    def forecast_next(plan: InputPlan) -> LoadForecast:
        total = add_up(platform, plan, next(series))
        return make_forecast(platform, build_inputs(platform, plan, total), QUERY, live)

    forecasts = _then(plans, forecast_next)
    score_customers(platform, subjects)
    record_forecasts(platform, _answers(forecasts), live.record)
    return _then(forecasts, _as_rows)


def _as_rows(forecast: LoadForecast) -> Rows:
    return [row.model_dump(include=COLUMNS) | {"from_peers": forecast.from_peers} for row in forecast.items]


def _answers(outcomes: Mapping[str, Before | Exception]) -> dict[str, Before]:
    return {customer_id: outcome for customer_id, outcome in outcomes.items() if not isinstance(outcome, Exception)}


def _then(outcomes: Mapping[str, Before | Exception], step: Callable[[Before], After]) -> dict[str, After | Exception]:
    """Apply a step to each customer's answer, in order, and pass on the others' errors."""
    answers = _answers(outcomes)
    errors = {customer_id: outcome for customer_id, outcome in outcomes.items() if isinstance(outcome, Exception)}
    return errors | each_customer(answers, lambda customer_id: step(answers[customer_id]))


FLEET = Fleet(MODELS, find_customers, _rows)
