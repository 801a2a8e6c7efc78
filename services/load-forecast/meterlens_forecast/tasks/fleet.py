"""A fleet run: each customer's next 90 days, which are also kept to be scored."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import TypeVar

from pydantic_core import to_jsonable_python

from meterlens_forecast.accuracy.service import record_forecasts, score_customers
from meterlens_forecast.ml.default.pooled import PooledModel
from meterlens_forecast.ml.energy import EnergyRows
from meterlens_forecast.ml.forecasting import EnergyRequest, forecast_energies
from meterlens_forecast.models import MODELS
from meterlens_forecast.service.forecasts import energy_request
from meterlens_forecast.service.inputs import add_up, build_inputs
from meterlens_forecast.service.plans import InputPlan, plan_forecast
from meterlens_forecast.service.readings import read_windows
from meterlens_forecast.service.replies import ActualSteps, numbers
from meterlens_forecast.service.subjects import ForecastSubject, find_customers
from meterlens_shared.consumption.frame import Frame
from meterlens_shared.jobs.fleet import Fleet, Rows, each_customer
from meterlens_shared.platform import Platform
from meterlens_shared.registry.live import Live
from meterlens_shared.schemas.forecast.forecasts import ForecastQuery
from meterlens_shared.store.database import batches

QUERY = ForecastQuery()
CUSTOMERS_PER_BATCH = 250  # a whole shard, in which even a small place has several
CUSTOMERS_IN_MEMORY = 32  # three years of one's hours take about 2 MB

Before = TypeVar("Before")
After = TypeVar("After")


def _rows(
    platform: Platform, live: Live[PooledModel], subjects: dict[str, ForecastSubject]
) -> dict[str, Rows | Exception]:
    plans = _then(subjects, lambda subject: plan_forecast(subject, QUERY))
    # Neighbours are forecast together, so each place's customers are taken in a row.
    by_place = sorted(_answers(plans).items(), key=lambda item: _place_and_time(item[1]))
    outcomes: dict[str, Rows | Exception] = dict(_errors(plans))
    days: dict[str, EnergyRows] = {}
    read: dict[str, ActualSteps] = {}
    for some in batches(by_place, CUSTOMERS_IN_MEMORY):
        requests = _requests(platform, dict(some))
        outcomes |= _errors(requests)
        ready = _answers(requests)
        forecasts = forecast_energies(list(ready.values()), live.model)
        for (customer_id, request), forecast in zip(ready.items(), forecasts, strict=True):
            days[customer_id] = forecast.rows
            outcomes[customer_id] = _as_rows(request, forecast.rows)
            if len(subjects[customer_id].consumption.supplies) == 1:
                read[customer_id] = ActualSteps(request.series.frame.edges["day"], request.series.days)
    score_customers(platform, subjects, read)
    record_forecasts(platform, days, live.record)
    return outcomes


def _place_and_time(plan: InputPlan) -> tuple[str, str, str, int, int]:
    place = plan.subject.place
    site_id = place.site.id if place.site else ""
    return place.timezone, place.region.code or "", site_id, plan.window.frame.first_day, plan.window.until_s


def _requests(platform: Platform, plans: Mapping[str, InputPlan]) -> dict[str, EnergyRequest | Exception]:
    series = read_windows(platform, [plan.window for plan in plans.values()])

    def read_next(plan: InputPlan) -> EnergyRequest:
        return energy_request(platform, build_inputs(platform, plan, add_up(platform, plan, next(series))), QUERY)

    return _then(plans, read_next)


def _as_rows(request: EnergyRequest, days: EnergyRows) -> Rows:
    starts = _day_starts(request.series.frame, request.days[0], len(days))
    from_peers = request.borrowed is not None
    return [
        {
            "start": start,
            "expected_kwh": expected_kwh,
            "kwh": kwh,
            "lower_kwh": lower_kwh,
            "upper_kwh": upper_kwh,
            "from_peers": from_peers,
        }
        for start, expected_kwh, lower_kwh, kwh, upper_kwh in zip(
            starts, *map(numbers, [days.expected_kwh, *days.kwh.T]), strict=True
        )
    ]


@lru_cache(maxsize=16)
def _day_starts(frame: Frame, first: int, count: int) -> list[str]:
    """Write the starts of some days as a reply does."""
    return to_jsonable_python([frame.local_time(start_s) for start_s in frame.edges["day"][first : first + count]])


def _errors(outcomes: Mapping[str, object]) -> dict[str, Exception]:
    return {customer_id: outcome for customer_id, outcome in outcomes.items() if isinstance(outcome, Exception)}


def _answers(outcomes: Mapping[str, Before | Exception]) -> dict[str, Before]:
    return {customer_id: outcome for customer_id, outcome in outcomes.items() if not isinstance(outcome, Exception)}


def _then(outcomes: Mapping[str, Before | Exception], step: Callable[[Before], After]) -> dict[str, After | Exception]:
    """Apply a step to each customer's answer, in order, and pass on the others' errors."""
    answers = _answers(outcomes)
    return _errors(outcomes) | each_customer(answers, lambda customer_id: step(answers[customer_id]))


FLEET = Fleet(MODELS, find_customers, _rows, CUSTOMERS_PER_BATCH)
