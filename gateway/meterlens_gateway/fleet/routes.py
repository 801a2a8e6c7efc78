"""Routes for fleet runs and schedules. A run is a job, so /v1/jobs shows its progress and cancels it."""

from typing import Annotated, Literal

from fastapi import Query, Response

from meterlens_gateway.fleet import result_files
from meterlens_gateway.fleet import service as fleet
from meterlens_shared.schemas.admin.jobs import Job
from meterlens_shared.schemas.admin.keys import Scope
from meterlens_shared.schemas.admin.runs import (
    FLEET_SERVICES,
    FleetService,
    NoResult,
    RunCustomer,
    RunFailure,
    RunRequest,
    RunRow,
    Schedule,
    ScheduleRequest,
)
from meterlens_shared.schemas.common import Page, Time
from meterlens_shared.settings import ServiceName
from meterlens_shared.web.access import ReadsModels, UsesPlatform, WritesModels, needs
from meterlens_shared.web.routing import ALSO_CSV_OR_PARQUET, Cursor, Limit, api_router

READ_SCOPES: dict[FleetService, Scope] = {
    "traits": "traits:read",
    "recommender": "offers:read",
    "nilm": "appliances:read",
    "load-forecast": "forecasts:read",
}

Since = Annotated[Time | None, Query(description="Keeps the customers whose results were computed from then on.")]
ResultFormat = Annotated[
    Literal["json", "csv", "parquet"], Query(alias="format", description="A file has every row, whatever `limit` is.")
]

router = api_router("/v1", "Fleet runs")


@router.post("/runs", status_code=202)
def start_all_runs(caller: WritesModels, platform: UsesPlatform, request: RunRequest | None = None) -> Page[Job]:
    """Start a run of each of traits, recommendations, breakdowns and forecasts, for every customer."""
    return Page(items=fleet.start_runs(platform, caller, FLEET_SERVICES, request))


@router.post("/runs/{service}", status_code=202)
def start_run(
    caller: WritesModels, platform: UsesPlatform, service: FleetService, request: RunRequest | None = None
) -> Job:
    """Compute one service's answer for every customer whose data or model has changed. The result has the counts."""
    return fleet.start_runs(platform, caller, [service], request)[0]


@router.get("/runs")
def list_runs(
    _: ReadsModels,
    platform: UsesPlatform,
    service: FleetService | None = None,
    cursor: Cursor = None,
    limit: Limit = 100,
) -> Page[Job]:
    """List every run, whether a key or a schedule started it, newest first."""
    return fleet.list_runs(platform, service, cursor, limit)


def _add_result_routes(service: FleetService) -> None:
    """Add a service's own routes for results and failures, which declare that service's scope."""
    scope_check = [needs(READ_SCOPES[service])]
    name = service.replace("-", "_")

    @router.get(
        f"/runs/{service}/results",
        name=f"list_{name}_results",
        dependencies=scope_check,
        response_model=Page[RunRow],
        responses=ALSO_CSV_OR_PARQUET,
    )
    def list_results(
        platform: UsesPlatform,
        since: Since = None,
        file_format: ResultFormat = "json",
        cursor: Cursor = None,
        limit: Limit = 1000,
    ) -> Page[RunRow] | Response:
        """List each customer's latest result, as flat rows in order of customer."""
        if file_format == "json":
            return fleet.list_results(platform, service, since, cursor, limit)
        as_file = result_files.as_csv if file_format == "csv" else result_files.as_parquet
        return as_file(service, fleet.all_results(platform, service, since, cursor))

    @router.get(f"/runs/{service}/customers", name=f"list_{name}_run_customers", dependencies=scope_check)
    def list_customers(platform: UsesPlatform, cursor: Cursor = None, limit: Limit = 1000) -> Page[RunCustomer]:
        """List the customers who have a result, and when each was computed."""
        return fleet.list_customers(platform, service, cursor, limit)

    @router.get(f"/runs/{service}/failures", name=f"list_{name}_failures", dependencies=scope_check)
    def list_failures(
        platform: UsesPlatform, status: NoResult = "failed", cursor: Cursor = None, limit: Limit = 1000
    ) -> Page[RunFailure]:
        """List the customers who have no result, and why: by default, those whose computation failed."""
        return fleet.list_failures(platform, service, status, cursor, limit)


for fleet_service in FLEET_SERVICES:
    _add_result_routes(fleet_service)


@router.get("/schedules")
def list_schedules(_: ReadsModels, platform: UsesPlatform) -> Page[Schedule]:
    """List every schedule. A new installation has none."""
    return fleet.list_schedules(platform)


@router.put("/schedules/{service}/run")
def schedule_runs(_: WritesModels, platform: UsesPlatform, service: FleetService, request: ScheduleRequest) -> Schedule:
    """Run the service for every customer, nightly by default, from the next time that the clock shows `at`."""
    return fleet.put_schedule(platform, service, "run", request)


@router.put("/schedules/{service}/train")
def schedule_training(
    _: WritesModels, platform: UsesPlatform, service: ServiceName, request: ScheduleRequest
) -> Schedule:
    """Retrain the service's default method on a schedule. A version that scores worse does not go live."""
    return fleet.put_schedule(platform, service, "train", request)


@router.delete("/schedules/{service}/run", status_code=204)
def unschedule_runs(_: WritesModels, platform: UsesPlatform, service: FleetService) -> None:
    """End the schedule. A run that has started goes on."""
    fleet.delete_schedule(platform, service, "run")


@router.delete("/schedules/{service}/train", status_code=204)
def unschedule_training(_: WritesModels, platform: UsesPlatform, service: ServiceName) -> None:
    """End the schedule. A training that has started goes on."""
    fleet.delete_schedule(platform, service, "train")
