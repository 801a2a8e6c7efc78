"""Fleet runs and schedules."""

from datetime import datetime
from typing import Annotated, Literal, get_args

from pydantic import ConfigDict, Field, StringConstraints

from meterlens_shared.schemas.common import Schema, Timezone, example
from meterlens_shared.settings import ServiceName

FleetService = Literal["traits", "recommender", "nilm", "load-forecast"]
FLEET_SERVICES: tuple[FleetService, ...] = get_args(FleetService)
NoResult = Literal["failed", "no_data", "not_applicable", "opted_out"]
ScheduledTask = Literal["run", "train"]
ClockTime = Annotated[str, StringConstraints(pattern=r"^([01][0-9]|2[0-3]):[0-5][0-9]$")]


class RunRequest(Schema):
    model_config = example(force=False)

    force: bool = False
    """Computes every customer again, even where neither their data nor the model has changed."""


class RunRow(Schema):
    """A row of a customer's latest result. The service adds columns of its own."""

    model_config = ConfigDict(extra="allow") | example(
        customer_id="c-17", trait="has_children", probability=0.71, computed_at="2026-01-15T02:10:00Z"
    )

    customer_id: str
    computed_at: datetime


class RunCustomer(Schema):
    """A customer who has a result."""

    model_config = example(customer_id="c-17", computed_at="2026-01-15T02:10:00Z")

    customer_id: str
    computed_at: datetime


class RunFailure(Schema):
    """A customer for whom the latest run has no result."""

    model_config = example(
        customer_id="c-18",
        status="no_data",
        detail="Meter 'm-18' has no time zone. Set `timezone` with PUT /v1/meters/{id}.",
        since="2026-01-15T02:10:00Z",
    )

    customer_id: str
    status: NoResult
    detail: str
    since: datetime
    """When a run first met this."""


class ScheduleRequest(Schema):
    model_config = example(at="02:00", timezone="Europe/London", every_days=1)

    at: ClockTime = "02:00"
    """On the local clock. If the clock skips it, the task starts after the jump. If it repeats, the first counts."""
    timezone: Timezone
    every_days: int = Field(1, ge=1, le=366)


class Schedule(Schema):
    model_config = example(
        service="traits",
        task="run",
        at="02:00",
        timezone="Europe/London",
        every_days=1,
        next_run_at="2026-01-16T02:00:00Z",
    )

    service: ServiceName
    task: ScheduledTask
    at: str
    timezone: str
    every_days: int
    next_run_at: datetime
