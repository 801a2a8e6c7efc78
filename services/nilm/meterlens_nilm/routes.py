"""The nilm service's routes."""

from typing import Annotated

import orjson
from fastapi import Depends, Query, Response

from meterlens_nilm import service
from meterlens_nilm.service import Owner, Period
from meterlens_shared.jobs.training import submit_training
from meterlens_shared.schemas.admin.jobs import Job
from meterlens_shared.schemas.common import Id
from meterlens_shared.schemas.nilm.appliances import (
    ApplianceRunPage,
    AppliancesSummary,
    Basis,
    BreakdownPage,
    Disaggregation,
    DisaggregationRequest,
    NilmMethod,
    NilmTrainRequest,
)
from meterlens_shared.series.local_time import Step
from meterlens_shared.settings import MIB
from meterlens_shared.web.access import ReadsAppliances, UsesPlatform, WritesModels
from meterlens_shared.web.routing import Cursor, From, To, api_router, json_response, number_cursor, period_s

router = api_router("/v1/nilm", "Appliances")


async def _period(since: From = None, to: To = None, cursor: Cursor = None) -> Period:
    return Period(*period_s(since, to), number_cursor(cursor) or 0)


InPeriod = Annotated[Period, Depends(_period)]
ByBasis = Annotated[Basis | None, Query(description="By default, appliances if the period has power at 60 s or finer.")]


@router.post("/disaggregate", response_model=Disaggregation, max_body_size=64 * MIB)  # 31 days at 1 s
def disaggregate_power(_: ReadsAppliances, platform: UsesPlatform, request: DisaggregationRequest) -> Response:
    """Split a series of mains power into appliances. Nothing is stored."""
    reply = service.disaggregate_series(platform, request)
    # orjson writes the arrays as they are. benchmarks/nilm/replies.py measures what that saves.
    return json_response(orjson.dumps(reply, default=dict, option=orjson.OPT_SERIALIZE_NUMPY))


@router.get("/meters/{meter_id}/breakdown")
def get_meter_breakdown(
    _: ReadsAppliances,
    platform: UsesPlatform,
    meter_id: Id,
    period: InPeriod,
    step: Step = "day",
    basis: ByBasis = None,
    method: NilmMethod | None = None,
) -> BreakdownPage:
    """Get energy by appliance or category for each local hour, day or month since the meter last changed hands."""
    return service.breakdown(platform, Owner("meter", meter_id), period, step, basis, method)


@router.get("/customers/{customer_id}/breakdown")
def get_customer_breakdown(
    _: ReadsAppliances,
    platform: UsesPlatform,
    customer_id: Id,
    period: InPeriod,
    step: Step = "day",
    basis: ByBasis = None,
    method: NilmMethod | None = None,
) -> BreakdownPage:
    """Get energy by appliance or category for the customer's own time at each of their meters, meter by meter."""
    return service.breakdown(platform, Owner("customer", customer_id), period, step, basis, method)


@router.get("/meters/{meter_id}/runs")
def list_meter_appliance_runs(
    _: ReadsAppliances, platform: UsesPlatform, meter_id: Id, period: InPeriod, method: NilmMethod | None = None
) -> ApplianceRunPage:
    """List the estimated runs of appliances since the meter last changed hands, in order of their start."""
    return service.appliance_runs(platform, Owner("meter", meter_id), period, method)


@router.get("/customers/{customer_id}/runs")
def list_customer_appliance_runs(
    _: ReadsAppliances, platform: UsesPlatform, customer_id: Id, period: InPeriod, method: NilmMethod | None = None
) -> ApplianceRunPage:
    """List the estimated runs of appliances in the customer's own time at each of their meters, meter by meter."""
    return service.appliance_runs(platform, Owner("customer", customer_id), period, method)


@router.get("/customers/{customer_id}/summary")
def get_appliances_summary(_: ReadsAppliances, platform: UsesPlatform, customer_id: Id) -> AppliancesSummary:
    """Get the appliances section of the customer view."""
    return service.customer_summary(platform, customer_id)


@router.post("/train", status_code=202)
def train_nilm(caller: WritesModels, platform: UsesPlatform, request: NilmTrainRequest | None = None) -> Job:
    """Train or fine-tune on stored sub-metered power, for new appliances too. The worker needs the `train` extra."""
    return submit_training(platform, caller, "nilm", request or NilmTrainRequest())
