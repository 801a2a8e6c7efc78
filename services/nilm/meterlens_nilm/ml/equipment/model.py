"""The equipment model: three networks in ONNX Runtime, and a logistic classifier for each kind of equipment."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from meterlens_nilm.ml.onnx_session import open_session
from meterlens_shared.errors import InvalidInput
from meterlens_shared.registry.archive import Files, unpack_model

SHIPPED_PATH = Path(__file__).parents[1] / "shipped" / "equipment.zip"
NETWORK_FILES = ("charging.onnx", "solar.onnx", "panels.onnx")
CLASSIFIERS_FILE = "equipment.json"
_EVIDENCE_VERSION = b"2"  # raise it when `evidence.py` changes, so that a utility's older classifiers are set aside
_MIN_PROBABILITY = 1e-4  # only a record is ever certain

Network = Callable[[np.ndarray], np.ndarray]  # takes channels × days × half-hours


def sigmoid(logit: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(logit / 2)) / 2


class Classifier(NamedTuple):
    weights: tuple[float, ...]  # the intercept is last
    base_rate: float  # the share of homes that its probabilities assume to have the equipment

    def probability(self, features: np.ndarray) -> np.ndarray:
        logit = features @ self.weights[:-1] + self.weights[-1]
        return np.clip(sigmoid(logit), _MIN_PROBABILITY, 1 - _MIN_PROBABILITY)


@dataclass(frozen=True)
class EquipmentModel:
    charging: Network  # these two give outputs for each day and half-hour
    solar: Network
    panels: Network  # and this one, evidence from them all
    networks_sha256: str
    classifiers: Mapping[str, Classifier]

    @classmethod
    def from_networks(cls, files: Files) -> Self:
        """Open the networks, with no classifier yet."""
        networks = [files[name] for name in NETWORK_FILES]
        checksum = hashlib.sha256(b"".join(networks) + _EVIDENCE_VERSION).hexdigest()
        charging, solar, panels = map(_open_network, networks)
        return cls(_by_day(charging), _by_day(solar), panels, checksum, {})

    def with_classifiers(self, files: Files) -> Self:
        """Take the classifiers in a model's files, unless it has none or they were fitted to other networks."""
        saved = json.loads(files.get(CLASSIFIERS_FILE, b"{}"))
        if saved.get("networks_sha256") != self.networks_sha256:
            return self
        found = {
            name: Classifier(tuple(map(float, row[0])), float(row[1])) for name, row in saved["classifiers"].items()
        }
        for name, own in self.classifiers.items():
            if name not in found or np.isfinite(found[name].weights).sum() != len(own.weights):
                raise InvalidInput(f"This model's classifier for {name} does not fit the equipment networks.")
        return replace(self, classifiers=found)

    def classifier_files(self) -> Files:
        saved = {"networks_sha256": self.networks_sha256, "classifiers": self.classifiers}
        return {CLASSIFIERS_FILE: json.dumps(saved, indent=2).encode() + b"\n"}


@cache
def shipped_equipment_model() -> EquipmentModel:
    files = unpack_model(SHIPPED_PATH.read_bytes()).files
    return EquipmentModel.from_networks(files).with_classifiers(files)


def _open_network(onnx: bytes) -> Network:
    session = open_session(onnx)
    return lambda inputs: session.run(None, {"inputs": inputs.reshape(1, len(inputs), 1, -1)})[0][0]


def _by_day(network: Network) -> Network:
    def run(inputs: np.ndarray) -> np.ndarray:
        outputs = network(inputs)
        return outputs.reshape(*outputs.shape[:-1], *inputs.shape[1:])

    return run
