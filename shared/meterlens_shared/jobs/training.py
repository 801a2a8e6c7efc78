"""Train, evaluate, publish: the job that all five services share. Importing a model ends the same way."""

import importlib.util
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from meterlens_shared.errors import InvalidInput, MeterlensError, MissingExtra, NoModel
from meterlens_shared.jobs.runner import Handler, RunningJob
from meterlens_shared.ml.split import SPLIT_VERSION
from meterlens_shared.platform import Platform
from meterlens_shared.registry.archive import Files, finite_metrics, pack_model, unpack_model
from meterlens_shared.registry.live import Model, Models
from meterlens_shared.schemas.admin.jobs import Job
from meterlens_shared.schemas.admin.keys import Caller
from meterlens_shared.schemas.admin.models import ModelVersion, Promotion, TrainingOutcome, TrainRequest
from meterlens_shared.settings import ServiceName
from meterlens_shared.store.series.files import read_chunks

Request = TypeVar("Request", bound=TrainRequest)


@dataclass(frozen=True)
class Trained(Generic[Model]):
    method: str
    files: Files
    # Scores the new model, and then the live one, on validation data that neither was fitted on.
    evaluate: Callable[[Model], dict[str, float]]
    summary: dict[str, Any]


def require_train_extra(module: str) -> None:
    if importlib.util.find_spec(module) is None:
        raise MissingExtra(
            f"This training needs {module}, which the worker does not have. Install Meterlens with its `train` extra "
            "there: `make install-train`, or `pip install '.[train]'` in the checkout."
        )


def model_lane(service: str) -> str:
    return f"models:{service}"


def submit_training(
    platform: Platform, caller: Caller, service: ServiceName, request: TrainRequest, kind: str = "train"
) -> Job:
    params = request.model_dump(mode="json")
    return platform.jobs.submit(service, kind, params, key_id=caller.key_id, lane=model_lane(service))


def model_jobs(
    models: Models[Model], request_type: type[Request], train: Callable[[RunningJob, Request], Trained[Model]]
) -> dict[str, Handler]:
    """Make a service's handlers for the `train` and `model-import` jobs."""

    def run_training(job: RunningJob) -> TrainingOutcome:
        registry = job.platform.registry
        # An attempt that was killed may have stored its version already.
        if (version := registry.stored_by(models.service, job.id)) is None:
            request = request_type.model_validate(job.params)
            version = _publish(job, models, train(job, request), request)
        promotion = version.promotion or Promotion(promoted=version.live, reason="An earlier attempt stored it.")
        return TrainingOutcome(
            **version.model_dump(include={"version", "method", "metrics", "summary"}), **dict(promotion)
        )

    return {"train": run_training, "model-import": lambda job: _import(job, models)}


def _publish(job: RunningJob, models: Models[Model], trained: Trained[Model], request: TrainRequest) -> ModelVersion:
    job.progress(0.9, "Scoring")
    metrics = finite_metrics(trained.evaluate(models.load(trained.method, trained.files)))
    if request.promote == "if_better":
        promotion = _compare_with_live(job.platform, models, trained, metrics)
    else:
        promotion = Promotion(promoted=request.promote == "always", reason=f"`promote` was {request.promote}.")
    job.progress(0.98, "Publishing", force=True)
    summary = trained.summary | {"validation_split": SPLIT_VERSION}
    archive = pack_model(models.service, trained.method, trained.files, metrics, summary)
    return job.platform.registry.add(archive, unpack_model(archive).manifest, "trained", job.id, promotion)


def _compare_with_live(
    platform: Platform, models: Models[Model], trained: Trained[Model], metrics: dict[str, float]
) -> Promotion:
    """Decide whether a new version is no worse than the live one."""
    try:
        live = models.live(platform)
    except NoModel:
        return Promotion(promoted=True, reason="No version was live.")
    # Under another split it was fitted on some of this validation data, and would look better than it is.
    has_seen_data = live.record.origin == "trained" and live.record.summary.get("validation_split") != SPLIT_VERSION
    rival = live.record.metrics if has_seen_data else finite_metrics(trained.evaluate(live.model))

    metric = models.metric
    if metric not in metrics:
        promoted = False
        reason = f"The validation data gives it no {metric}, so the live version stays."
    elif metric not in rival:
        promoted = True
        reason = f"The live version cannot be given a {metric} on this validation data."
    else:
        new = metrics[metric]
        old = rival[metric]
        promoted = new >= old if models.higher_is_better else new <= old
        data = "its own validation data" if has_seen_data else "the same data"
        reason = f"Its {metric} is {new:.4g}, against the live version's {old:.4g} on {data}."
    return Promotion(promoted=promoted, reason=reason, compared_with=live.record.version, compared_metrics=rival)


def _import(job: RunningJob, models: Models[Model]) -> ModelVersion:
    data = b"".join(read_chunks(job.platform.series, job.upload_id))
    archive = unpack_model(data)
    if archive.manifest.service != models.service:
        raise InvalidInput(f"This is a model of {archive.manifest.service!r}, not of {models.service}.")
    try:
        models.load(archive.manifest.method, archive.files)
    except MeterlensError:
        raise
    except Exception as error:
        raise InvalidInput(f"{models.service} cannot open this model: its files are not those of an export.") from error
    promote = job.params["promote"]
    promotion = Promotion(promoted=promote, reason=f"`promote` was {str(promote).lower()}.")
    return job.platform.registry.add(data, archive.manifest, "imported", job.id, promotion)
