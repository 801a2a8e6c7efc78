"""Fits the equipment classifiers to the utility's own records. It needs no torch."""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from meterlens_nilm.equipment import repository
from meterlens_nilm.equipment.service import present_profiles
from meterlens_nilm.ml.equipment.model import shipped_equipment_model
from meterlens_nilm.ml.model import Model, save_model
from meterlens_nilm.models import MODELS
from meterlens_nilm.repository import read_snapshots
from meterlens_nilm.service.categories import open_profiles
from meterlens_shared.errors import NotEnoughData
from meterlens_shared.jobs.runner import RunningJob
from meterlens_shared.jobs.training import Trained, model_jobs
from meterlens_shared.ml.split import is_held_out, sample
from meterlens_shared.schemas.nilm.equipment import EquipmentTrainRequest
from meterlens_shared.store.database import batches

TRAIN = "train-equipment"
METRIC = "equipment_log_loss"
MAX_HOMES = 20_000
MIN_HOMES = 10  # with the equipment, and without it, besides those held out
_VALIDATION_SHARE = 0.25
_RIDGE = 10.0  # toward the shipped weights, which a few records should move little
_BATCH_SIZE = 50
_READING_PROGRESS = 0.85


class _Examples(NamedTuple):
    features: np.ndarray
    has_it: np.ndarray
    is_held_out: np.ndarray

    def part(self, *, held_out: bool) -> Self:
        return type(self)(*(column[self.is_held_out == held_out] for column in self))

    @property
    def is_enough(self) -> bool:
        counts = np.bincount(self.part(held_out=False).has_it, minlength=2)
        return bool(counts.min() >= MIN_HOMES and self.is_held_out.any())


def _train(job: RunningJob, _: EquipmentTrainRequest) -> Trained[Model]:
    # Imported here, since only this job needs SciPy's optimiser.
    from meterlens_nilm.ml.equipment.logistic import fit_classifier, log_loss

    found = _read_examples(job)
    examples = {name: own for name, own in found.items() if own.is_enough}
    if not examples:
        counts = "; ".join(
            f"{name}, {own.has_it.sum()} with and {(~own.has_it).sum()} without" for name, own in found.items()
        )
        raise NotEnoughData(
            f"Training needs about {round(MIN_HOMES / (1 - _VALIDATION_SHARE))} households on record with some "
            "equipment and as many without it, each with one supply and four weeks of readings. Set the attribute "
            f"`has_ev` or `has_solar` to true or false. There are: {counts or 'none'}."
        )
    live = MODELS.live(job.platform)
    shipped = shipped_equipment_model().classifiers
    fitted = {
        name: fit_classifier(*own.part(held_out=False)[:2], _RIDGE, shipped[name]) for name, own in examples.items()
    }
    equipment = replace(live.model.equipment, classifiers={**live.model.equipment.classifiers, **fitted})
    validation = {name: own.part(held_out=True) for name, own in examples.items()}

    def evaluate(model: Model) -> dict[str, float]:
        losses = {
            f"{name}_log_loss": log_loss(model.equipment.classifiers[name].probability(own.features), own.has_it)
            for name, own in validation.items()
        }
        # The appliance network is the live one, and keeps its scores.
        return live.record.metrics | losses | {METRIC: float(np.mean(list(losses.values())))}

    homes = {name: {"homes": len(own.has_it), "with_it": int(own.has_it.sum())} for name, own in examples.items()}
    files = save_model(live.model.onnx, live.model.card) | equipment.classifier_files()
    return Trained(live.record.method, files, evaluate, live.record.summary | {"equipment": homes})


def _read_examples(job: RunningJob) -> dict[str, _Examples]:
    """Describe the households that have a record. One with several supplies is left out, since any may have it."""
    ids = sample(repository.read_records(job.platform), MAX_HOMES)
    rows = defaultdict(list)
    for number, batch in enumerate(batches(ids, _BATCH_SIZE)):
        job.progress(_READING_PROGRESS * number * _BATCH_SIZE / len(ids), "Reading homes")
        snapshots, _ = read_snapshots(job.platform, batch)
        for id_, opened in open_profiles(job.platform, snapshots, shipped_equipment_model()).items():
            if len(profiles := present_profiles(opened)) != 1:
                continue
            profile = profiles[0].profile
            for name, record in snapshots[id_].records.items():
                is_later = record.since is not None and record.since >= profile.last_date
                if not is_later and (features := profile.features(name, profile.last_month)) is not None:
                    rows[name].append((features, record.present, is_held_out(id_, _VALIDATION_SHARE)))
    return {name: _Examples(*map(np.array, zip(*own, strict=True))) for name, own in rows.items()}


EQUIPMENT_JOBS = {TRAIN: model_jobs(replace(MODELS, metric=METRIC), EquipmentTrainRequest, _train)["train"]}
