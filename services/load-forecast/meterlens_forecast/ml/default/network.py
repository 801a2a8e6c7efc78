"""The pooled network: from the context it weighs a meter's experts into a median, and sets the quantiles around it.

It is small enough for numpy alone, so serving and retraining need no deep-learning library.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from meterlens_forecast.ml.default.experts import NetworkInputs
from meterlens_forecast.ml.default.layout import Layout
from meterlens_forecast.ml.quantiles import MEDIAN, QUANTILES

# Quantile i lies these gaps away from the median. Gaps are positive, so quantiles never cross.
GAPS = np.array(
    [[(MEDIAN <= gap < i) - (i <= gap < MEDIAN) for i in range(len(QUANTILES))] for gap in range(len(QUANTILES) - 1)],
    np.float32,
)
LOSS_WEIGHT = np.array([1, 1, 1, 0.5, 3, 0.5, 1, 1, 1], np.float32)  # of each quantile
# The outputs are scaled by these, so that an untrained network starts near a sound answer.
_EXPERT_GAIN = 0.25
_GAP_GAIN = 0.7
_MAX_INPUT = 4.0

Layers = list[np.ndarray]  # weights and biases in turn


@dataclass(frozen=True)
class Examples:
    """Rows to train on."""

    base_forecasts: np.ndarray
    context: np.ndarray
    target: np.ndarray  # as (kW − centre) / scale
    weight: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Examples":
        return Examples(self.base_forecasts[rows], self.context[rows], self.target[rows], self.weight[rows])


class _ForwardPass(NamedTuple):
    quantiles: np.ndarray
    gaps: np.ndarray
    activations: list[np.ndarray]  # each layer's input


def predict_kw(ensemble: list[Layers], inputs: NetworkInputs) -> np.ndarray:
    """Predict rows × `QUANTILES` in kW, as the mean over an ensemble's networks."""
    clipped = _clipped(inputs.base_forecasts, inputs.context)
    outputs = np.array([_activations(layers, clipped)[-1].T for layers in ensemble])
    median, gaps = _median_and_gaps(outputs, inputs.base_forecasts)
    quantiles = (median.sum(axis=0)[:, None] + gaps.sum(axis=0).T @ GAPS) / len(ensemble)
    return inputs.centre_kw[:, None] + inputs.scale_kw[:, None] * quantiles


def layer_sizes(layout: Layout, hidden: tuple[int, ...]) -> list[int]:
    """List a network's widths. Its outputs are a weight for each expert, an offset, and the gaps between quantiles."""
    return [len(layout.experts) + len(layout.context), *hidden, len(layout.experts) + len(QUANTILES)]


def initial_layers(layout: Layout, hidden: tuple[int, ...], rng: np.random.Generator) -> Layers:
    """Make an untrained network, whose median is the experts' mean."""
    layers = []
    for inputs, outputs in pairwise(layer_sizes(layout, hidden)):
        layers += [rng.normal(0, inputs**-0.5, (inputs, outputs)).astype(np.float32), np.zeros(outputs, np.float32)]
    layers[-2] *= 0
    return layers


def gradients(layers: Layers, batch: Examples) -> Layers:
    """Compute the gradient of the mean weighted pinball loss for each weight and bias, by backpropagation."""
    quantiles, gaps, activations = _forward(layers, batch.base_forecasts, batch.context)
    slope = ((quantiles > batch.target[:, None]) - QUANTILES) * LOSS_WEIGHT * batch.weight[:, None] / len(quantiles)
    to_median = slope.sum(axis=1, keepdims=True)
    to_gaps = slope @ GAPS.T * _GAP_GAIN * -np.expm1(-gaps / _GAP_GAIN)
    upstream = np.hstack([_EXPERT_GAIN * to_median * batch.base_forecasts, to_median, to_gaps])
    found: Layers = []
    for depth in reversed(range(len(activations))):
        found = [activations[depth].T @ upstream, upstream.sum(axis=0), *found]
        if depth:
            upstream = upstream @ layers[2 * depth].T * (activations[depth] > 0)
    return found


def _forward(layers: Layers, base_forecasts: np.ndarray, context: np.ndarray) -> _ForwardPass:
    *activations, outputs = _activations(layers, _clipped(base_forecasts, context))
    median, gaps = _median_and_gaps(outputs.T, base_forecasts)
    return _ForwardPass(median[:, None] + gaps.T @ GAPS, gaps.T, activations)


def _clipped(base_forecasts: np.ndarray, context: np.ndarray) -> np.ndarray:
    return np.concatenate([base_forecasts, context], axis=1).clip(-_MAX_INPUT, _MAX_INPUT)


def _activations(layers: Layers, inputs: np.ndarray) -> list[np.ndarray]:
    """List each layer's input and then the outputs, as rows × units."""
    found = [inputs]
    for weights, bias in zip(layers[::2], layers[1::2], strict=True):
        if len(found) > 1:
            found[-1].clip(0, np.inf, out=found[-1])  # a third of the time of `maximum`
        found.append(found[-1] @ weights)
        found[-1] += bias
    return found


def _median_and_gaps(outputs: np.ndarray, base_forecasts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Read outputs × rows, of one network or of a stack, as each row's median, and gaps × rows."""
    experts = base_forecasts.shape[1]
    weighed = np.einsum("...er,re->...r", outputs[..., :experts, :], base_forecasts)
    raw_gaps = outputs[..., experts + 1 :, :]
    # Softplus: its bounded slope trains stably.
    gaps = _GAP_GAIN * (np.maximum(raw_gaps, 0) + np.log1p(np.exp(-np.abs(raw_gaps))))
    return _EXPERT_GAIN * weighed + outputs[..., experts, :], gaps
