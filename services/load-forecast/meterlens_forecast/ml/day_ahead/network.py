"""Attention over past days, and then an MLP-Mixer (Tolstikhin et al. 2021) over the 24 hours ahead.

It is written once for NumPy, which serves it, and for torch, which trains it.
"""

from types import ModuleType
from typing import Any

import numpy as np

from meterlens_forecast.ml.day_ahead.inputs import CONTEXT, EXPERTS, PAST_CONTEXT, DayAheadInputs
from meterlens_forecast.ml.default.network import GAPS
from meterlens_forecast.ml.quantiles import QUANTILES

BLOCKS = 3
WIDTH = 96
KEY_WIDTH = 32
HEADS = 6  # each recalls a mean of past residuals, and one of past loads
# The outputs are scaled by these, so that an untrained network starts near a sound answer.
EXPERT_GAIN = 0.1
GAP_GAIN = 0.7
MAX_SCORE = 15  # of the attention and the gaps, before they are exponentiated

Weights = dict[str, Any]  # arrays or tensors, by name


def weight_shapes() -> dict[str, tuple[int, ...]]:
    experts = EXPERTS + 2 * HEADS
    dense = {
        "key": (PAST_CONTEXT, KEY_WIDTH),
        "score": (KEY_WIDTH, HEADS),
        "embed": (experts + CONTEXT, WIDTH),
        **{f"up{block}": (2 * WIDTH, 2 * WIDTH) for block in range(BLOCKS)},
        "expert": (WIDTH, experts),
        "offset": (WIDTH, 1),
        "gap": (WIDTH, len(QUANTILES) - 1),
    }
    return {
        **dense,
        **{f"{name}_bias": shape[1:] for name, shape in dense.items()},
        **{f"mix{block}": (24, 24) for block in range(BLOCKS)},
        **{f"down{block}": (2 * WIDTH, WIDTH) for block in range(BLOCKS)},
        "lead": (24, WIDTH),
    }


def predict_day_ahead(weights: Weights, inputs: DayAheadInputs) -> np.ndarray:
    """Predict batch × 24 × `QUANTILES` in kW."""
    median, gaps = forward(weights, inputs)
    return inputs.centre_kw[..., None] + inputs.scale_kw[..., None] * (median[..., None] + gaps @ GAPS)


def forward(weights: Weights, inputs: DayAheadInputs, xp: ModuleType = np) -> tuple[Any, Any]:
    """Give batch × 24 medians, and the gaps between their `QUANTILES`, in the form of the inputs' experts."""
    relu = getattr(xp, "relu", lambda x: x.clip(0, np.inf))  # torch's own has a much faster gradient

    def dense(x: Any, name: str) -> Any:
        return x @ weights[name] + weights[f"{name}_bias"]

    score = dense(relu(dense(inputs.past_context, "key")), "score")
    attention = xp.exp(score.clip(-MAX_SCORE, MAX_SCORE))
    recalled = inputs.past @ (attention / attention.sum(axis=1, keepdims=True))
    experts = xp.concatenate([inputs.experts, recalled[:, :24], recalled[:, 24:]], axis=2)

    x = dense(xp.concatenate([experts / xp.sqrt(1 + abs(experts)), inputs.context], axis=2), "embed") + weights["lead"]
    for block in range(BLOCKS):
        mixed = xp.concatenate([x, weights[f"mix{block}"] @ x], axis=2)
        x = x + relu(dense(mixed, f"up{block}")) @ weights[f"down{block}"]
    median = EXPERT_GAIN * (dense(x, "expert") * experts).sum(axis=2) + dense(x, "offset")[..., 0]
    return median, GAP_GAIN * xp.exp(dense(x, "gap").clip(-MAX_SCORE, MAX_SCORE))
