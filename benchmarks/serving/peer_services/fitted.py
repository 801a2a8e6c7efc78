"""The live traits model's weights and calibration, as the benchmark saved them for the peers."""

import os

import numpy as np

with np.load(os.environ["FITTED_MODEL"]) as arrays:
    WEIGHTS, BIAS = arrays["weights"], arrays["bias"]


def probabilities(row: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-(row @ WEIGHTS + BIAS)))
