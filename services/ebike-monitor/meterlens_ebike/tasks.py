"""The e-bike monitor's jobs."""

from meterlens_ebike import training
from meterlens_ebike.lessons import verdict_examples
from meterlens_ebike.model import Model
from meterlens_ebike.recordings import recorded_examples
from meterlens_ebike.service import MODELS
from meterlens_shared.job_runner import RunningJob
from meterlens_shared.schemas.ebike import EbikeTrainRequest
from meterlens_shared.training import Trained, model_jobs


def train(job: RunningJob, request: EbikeTrainRequest) -> Trained[Model]:
    with job.platform.records.read() as connection:
        recorded, judged = list(recorded_examples(connection)), list(verdict_examples(connection))
    fitted = training.train(request.method, recorded + judged, request.simulated_scenes, job.progress)
    summary = fitted.summary | {"recordings": len(recorded), "verdicts": len(judged)}
    return Trained(request.method, fitted.model.files(), fitted.evaluate, summary)


JOBS = model_jobs(MODELS, EbikeTrainRequest, train)
