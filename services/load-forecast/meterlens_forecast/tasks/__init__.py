"""The load-forecast service's jobs: training on the fleet, and fleet runs."""

from typing import Any

from meterlens_forecast.groups.tasks import assess_rated_groups
from meterlens_forecast.models import MODELS
from meterlens_forecast.tasks.fleet import FLEET
from meterlens_forecast.tasks.training import train
from meterlens_shared.jobs.fleet import RUN, fleet_jobs
from meterlens_shared.jobs.runner import RunningJob
from meterlens_shared.jobs.training import model_jobs
from meterlens_shared.schemas.forecast.forecasts import ForecastTrainRequest

_FLEET_JOBS = fleet_jobs(FLEET)


def _start_run(job: RunningJob) -> Any:
    """Assess the rated groups, and then hand the customers out in shards."""
    assess_rated_groups(job)
    return _FLEET_JOBS[RUN](job)


JOBS = model_jobs(MODELS, ForecastTrainRequest, train) | _FLEET_JOBS | {RUN: _start_run}
