"""The nilm service's jobs."""

from meterlens_nilm.equipment.tasks import EQUIPMENT_JOBS
from meterlens_nilm.ml.model import Model
from meterlens_nilm.models import MODELS
from meterlens_nilm.tasks.fleet import FLEET
from meterlens_shared.jobs.fleet import fleet_jobs
from meterlens_shared.jobs.runner import RunningJob
from meterlens_shared.jobs.training import Trained, model_jobs, require_train_extra
from meterlens_shared.schemas.nilm.appliances import NilmTrainRequest


def _train(job: RunningJob, request: NilmTrainRequest) -> Trained[Model]:
    for module in ("torch", "onnx"):
        require_train_extra(module)
    # Imported here, since a worker without torch still does fleet runs.
    from meterlens_nilm.tasks.training import train

    return train(job, request)


JOBS = model_jobs(MODELS, NilmTrainRequest, _train) | fleet_jobs(FLEET) | EQUIPMENT_JOBS
