"""Trains or fine-tunes on the store's sub-metered homes. It needs the `train` extra."""

import time

import numpy as np

from meterlens_nilm import repository
from meterlens_nilm.ml.equipment.model import shipped_equipment_model
from meterlens_nilm.ml.model import Model
from meterlens_nilm.ml.scores import mean_over_appliances, score_homes
from meterlens_nilm.ml.training import loop
from meterlens_nilm.ml.training.checkpoints import pack_checkpoint, restore_checkpoint
from meterlens_nilm.ml.training.objective import Objective
from meterlens_nilm.ml.training.onnx_export import load_weights
from meterlens_nilm.ml.training.recipes import RECIPES, export_model, seeded_mixer
from meterlens_nilm.ml.training.validation import appliances_that_ran, split_homes
from meterlens_nilm.models import MODELS
from meterlens_nilm.tasks.submetered import read_homes
from meterlens_shared.fingerprints import fingerprint
from meterlens_shared.jobs.runner import RunningJob
from meterlens_shared.jobs.training import Trained
from meterlens_shared.schemas.nilm.appliances import NilmTrainRequest
from meterlens_shared.series.arrays import DAY_S

CHECKPOINT_EVERY_S = 30
BATCH_SIZE = 8  # small enough for a CPU
_FINE_TUNING_RATE_FACTOR = 0.25
_FITTING_PROGRESS = 0.9  # the share of the job that is done when scoring starts


def train(job: RunningJob, request: NilmTrainRequest) -> Trained[Model]:
    """Fit a network to the sub-metered homes, going on from an earlier attempt's checkpoint if there is one."""
    homes = []
    for home in read_homes(job.platform):
        homes.append(home)
        job.progress(0, f"Reading home {len(homes)}")
    split = split_homes(homes)
    base = MODELS.live(job.platform, request.method) if request.fine_tune else None
    known = base.model.network.appliances if base else ()
    metered = appliances_that_ran(split.training)
    appliances = (*known, *sorted(metered - set(known)))

    mixer = seeded_mixer(split.training, [], appliances, request.seed)
    objective = RECIPES[request.method].objective(mixer, BATCH_SIZE)
    if base:
        load_weights(objective.network, base.model.onnx)
        objective.freeze(set(known) - metered)
    # A checkpoint is of no use once the starting point or the homes have changed, as by an opt-out.
    origin = fingerprint(appliances, base and base.identity, [home.name for home in split.training])
    _fit(job, objective, request, origin)

    def evaluate(model: Model) -> dict[str, float]:
        return mean_over_appliances(score_homes(model.network, split.validation))

    summary = {
        "appliances": appliances,
        "homes": len(homes),
        "home_days": round(sum((~np.isnan(home.mains_w)).sum() * home.step_s for home in homes) / DAY_S, 1),
        "steps": request.steps,
        "seed": request.seed,
        "fine_tuned_from": base.ref.version if base else None,
        "scored_on": split.description,
    }
    files = export_model(objective, split.validation, split.description)
    equipment = MODELS.live(job.platform).model.equipment
    if equipment is not shipped_equipment_model():  # what the utility's records taught goes on into this version
        files |= equipment.classifier_files()
    return Trained(request.method, files, evaluate, summary)


def _fit(job: RunningJob, objective: Objective, request: NilmTrainRequest, origin: str) -> None:
    """Take the steps that are left. The last is saved too, so that an attempt cut off while scoring loses none."""
    checkpoint = repository.read_checkpoint(job)
    done = restore_checkpoint(objective, origin, checkpoint) if checkpoint else 0
    rate_factor = _FINE_TUNING_RATE_FACTOR if request.fine_tune else 1
    saved_at = time.monotonic()
    for step in loop.train(objective, request.steps, done, rate_factor):
        is_due = step == request.steps or time.monotonic() - saved_at >= CHECKPOINT_EVERY_S
        # A forced report stops an attempt that has lost its lease, before it can overwrite its successor's checkpoint.
        job.progress(_FITTING_PROGRESS * step / request.steps, f"Step {step} of {request.steps}", force=is_due)
        if is_due:
            repository.write_checkpoint(job, pack_checkpoint(objective, origin, step))
            saved_at = time.monotonic()
