"""Fine-tunes the shipped model on a sample of the fleet's meters."""

from dataclasses import replace

import numpy as np

from meterlens_forecast import repository
from meterlens_forecast.ml.default.pooled import PooledModel
from meterlens_forecast.ml.features.history import LoadHistory
from meterlens_forecast.ml.model import METHOD, save_model, shipped_model
from meterlens_forecast.ml.training.evaluation import evaluate
from meterlens_forecast.ml.training.examples import MIN_TRAINING_DAYS
from meterlens_forecast.ml.training.fitting import fine_tune
from meterlens_forecast.service.inputs import read_inputs
from meterlens_forecast.service.plans import plan_inputs
from meterlens_forecast.service.subjects import find_tenure
from meterlens_shared.errors import NotEnoughData, NotFound
from meterlens_shared.jobs.runner import RunningJob
from meterlens_shared.jobs.training import Trained
from meterlens_shared.ml.split import is_held_out
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.forecast.forecasts import ForecastTrainRequest

MIN_METERS = 4
VALIDATION_SHARE = 0.25
CANDIDATES_PER_METER = 10  # many may have opted out or have too few readings


def train(job: RunningJob, request: ForecastTrainRequest) -> Trained[PooledModel]:
    histories = _sample_histories(job, request)
    if len(histories) < MIN_METERS:
        raise NotEnoughData(
            f"Training needs {MIN_METERS} meters with a time zone and {MIN_TRAINING_DAYS} days of readings, and "
            f"there are {len(histories)}. Import more, or keep the shipped model, which needs no training."
        )
    validation, training = _split(histories)
    model = fine_tune(shipped_model(), training, request.seed, lambda done: job.progress(0.1 + 0.8 * done, "Training"))
    summary = {"meters": len(training), "validation_meters": len(validation), "seed": request.seed}
    return Trained(METHOD, save_model(model), lambda rival: evaluate(rival, validation, request.seed), summary)


def _split(histories: dict[str, LoadHistory]) -> tuple[list[LoadHistory], list[LoadHistory]]:
    """Split into validation and training meters by id, so that the live model has not seen these validation ones.

    Where a small fleet falls all on one side, one meter goes to the other.
    """
    held_out = {meter_id for meter_id in histories if is_held_out(meter_id, VALIDATION_SHARE)}
    ordered = [histories[meter_id] for meter_id in sorted(held_out) + sorted(histories.keys() - held_out)]
    count = min(max(len(held_out), 1), len(ordered) - 1)
    return ordered[:count], ordered[count:]


def _sample_histories(job: RunningJob, request: ForecastTrainRequest) -> dict[str, LoadHistory]:
    histories: dict[str, LoadHistory] = {}
    for meter_id in repository.sample_meter_ids(job.platform, CANDIDATES_PER_METER * request.max_meters, request.seed):
        job.progress(0.1 * len(histories) / request.max_meters, "Reading meters")
        if history := _read_history(job.platform, meter_id):
            histories[meter_id] = history
            if len(histories) == request.max_meters:
                break
    return histories


def _read_history(platform: Platform, meter_id: str) -> LoadHistory | None:
    """Read the history of a meter's latest customer, or return None if it may not or cannot be trained on."""
    try:
        tenure = repository.read_training_tenure(platform, meter_id)
        if tenure is None:
            return None
        history = read_inputs(platform, plan_inputs(replace(find_tenure(platform, tenure), peers=()))).history
    except (NotEnoughData, NotFound):
        return None
    kw = history.load.kw[history.load.known_days]
    return history if len(kw) >= MIN_TRAINING_DAYS and np.ptp(kw) > 0 else None
