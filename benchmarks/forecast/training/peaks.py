"""Trains the shipped network for the peaks of homes, on sums of the London homes that are not marked `scored`.

python -m benchmarks.forecast.training.peaks DATA_FOLDER
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.forecast.training.buildings import update_shipped
from benchmarks.forecast.training.homes import DAYS, read_homes, sums_of_homes
from meterlens_forecast.ml.default.network import Examples, Layers, initial_layers
from meterlens_forecast.ml.model import shipped_model
from meterlens_forecast.ml.peak_experts import MAX_LEAD_DAYS, MIN_NETWORK_DAYS, PEAK_LAYOUT, peak_inputs
from meterlens_forecast.ml.training.examples import join_examples
from meterlens_forecast.ml.training.optimiser import train_layers

SEED = 0
SIZES = (1, 2, 3, 5, 5, 8, 10, 15, 20, 30, 50, 120) * 400
ORIGINS_PER_SUM = 12
NETWORKS = 3
HIDDEN = (64, 32)
STEPS = 6000
LEARNING_RATE = 3e-3
WEIGHT_DECAY = 0.3


def draw_examples(homes_kw: np.ndarray, rng: np.random.Generator) -> Examples:
    parts = []
    for history, half_hour_kw in sums_of_homes(homes_kw, SIZES, rng):
        peak_kw = half_hour_kw.max(axis=1)
        if peak_kw.min() <= 0:
            continue
        quarter_kw = half_hour_kw.repeat(2, axis=1)
        for origin in rng.integers(MIN_NETWORK_DAYS, DAYS - MAX_LEAD_DAYS, ORIGINS_PER_SUM):
            days = origin + np.array([0, 1, 2, *rng.integers(3, MAX_LEAD_DAYS, 2)])
            inputs = peak_inputs(history, quarter_kw, np.arange(origin), days)
            target = ((np.log(peak_kw[days]) - inputs.centre_kw) / inputs.scale_kw).astype(np.float32)
            parts.append(Examples(inputs.base_forecasts, inputs.context, target, np.ones_like(target)))
    return join_examples(parts)


def train(examples: Examples, rng: np.random.Generator) -> list[Layers]:
    recipe = {"steps": STEPS, "rate": LEARNING_RATE, "weight_decay": WEIGHT_DECAY}
    return [train_layers(initial_layers(PEAK_LAYOUT, HIDDEN, rng), examples, rng, **recipe) for _ in range(NETWORKS)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    rng = np.random.default_rng(SEED)
    examples = draw_examples(read_homes(parser.parse_args().data), rng)
    update_shipped(replace(shipped_model(), peaks=train(examples, rng)), {})


if __name__ == "__main__":
    main()
