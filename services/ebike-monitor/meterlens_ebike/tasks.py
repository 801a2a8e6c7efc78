"""The e-bike monitor's jobs."""

from meterlens_ebike.ml.model import Model
from meterlens_ebike.ml.training import fitting
from meterlens_ebike.models import MODELS
from meterlens_ebike.service.operator_labels import verdict_examples
from meterlens_ebike.service.recordings import recorded_examples
from meterlens_shared.jobs.runner import RunningJob
from meterlens_shared.jobs.training import Trained, model_jobs
from meterlens_shared.schemas.ebike.windows import EbikeTrainRequest


def train(job: RunningJob, request: EbikeTrainRequest) -> Trained[Model]:
    recorded = recorded_examples(job.platform)
    judged = verdict_examples(job.platform)
    fitted = fitting.train(request.method, recorded + judged, request.simulated_scenes, job.progress)
    summary = fitted.summary | {"recordings": len(recorded), "verdicts": len(judged)}
    return Trained(request.method, fitted.model.to_files(), fitted.evaluate, summary)


JOBS = model_jobs(MODELS, EbikeTrainRequest, train)
