"""Trains the shipped day-ahead network, with torch, on the buildings and homes that are not marked `scored`.

python -m benchmarks.forecast.training.day_ahead DATA_FOLDER
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from benchmarks.forecast.training.buildings import training_sites, update_shipped
from benchmarks.forecast.training.homes import read_homes, sums_of_homes
from meterlens_forecast.ml.day_ahead.inputs import DayAheadInputs, day_ahead_inputs
from meterlens_forecast.ml.day_ahead.network import Weights, forward, weight_shapes
from meterlens_forecast.ml.day_ahead.window import DAYS, HOURS, Timeline, Window, stack_windows
from meterlens_forecast.ml.default.network import GAPS, LOSS_WEIGHT
from meterlens_forecast.ml.features.history import LoadHistory
from meterlens_forecast.ml.model import shipped_model
from meterlens_forecast.ml.quantiles import QUANTILES
from meterlens_forecast.ml.training.examples import (
    MID_DAY_SHARE,
    NO_WEATHER_SHARE,
    RELATIVE_ERROR_LIMITS,
    TYPICAL_RELATIVE_ERROR,
)

SEED = 0
HOMES_SHARE = 0.25  # of the windows
HOMES_SIZES = (1, 1, 3, 5, 5, 8, 10, 15, 20, 40, 80, 150) * 100
MIXED_BUILDINGS = (1, 1, 1, 1, 2, 2, 2, 3, 3, 8)  # in a window. Mixtures keep the network from learning meters by heart

BATCH = 64
BATCHES_IN_MEMORY = 4000  # 3 GB
STEPS = 12_000
WARM_UP_STEPS = 100
LEARNING_RATE = 3e-3
WEIGHT_DECAY = 0.1


class Batch(NamedTuple):
    inputs: DayAheadInputs  # of tensors, without the fields in kW
    target: torch.Tensor  # windows × 24, as (kW − centre) / scale
    weight: torch.Tensor  # by window


def _building_groups(sites: list[list[LoadHistory]]) -> list[tuple[Timeline, np.ndarray]]:
    """List each building's timeline, with the loads of all those that share it: buildings × hours, with a mean of 1."""
    alike = defaultdict(list)
    for number, site in enumerate(sites):
        for history in site:
            alike[number, history.calendar.day[0], len(history.load.kw)].append(history)
    groups = []
    for histories in alike.values():
        kw = np.array([history.load.hourly_kw.ravel() / np.nanmean(history.load.kw) for history in histories])
        groups += [(Timeline(histories[0]), kw)] * len(histories)
    return groups


def _draw_windows(
    sites: list[list[LoadHistory]], homes_kw: np.ndarray, rng: np.random.Generator
) -> Iterator[tuple[Window, np.ndarray]]:
    """Yield random windows without end, each with the 24 hours that followed it."""
    buildings = _building_groups(sites)
    sums = [history for history, _ in sums_of_homes(homes_kw, HOMES_SIZES, rng)]
    homes = [(Timeline(history), history.load.hourly_kw.reshape(1, -1)) for history in sums]
    while True:
        groups = homes if rng.random() < HOMES_SHARE else buildings
        timeline, loads = groups[rng.integers(len(groups))]
        hour = 24 * rng.integers(DAYS, loads.shape[1] // 24 - 1) + rng.integers(24) * (rng.random() < MID_DAY_SHARE)
        count = MIXED_BUILDINGS[rng.integers(len(MIXED_BUILDINGS))]
        kw = rng.exponential(size=count) @ loads[rng.integers(len(loads), size=count), hour - HOURS : hour + 24]
        window = timeline.window(kw[:-24], hour)
        if window and np.isfinite(kw[-24:]).all() and np.ptp(window.kw[-3:]) > 0:
            yield window._replace(temp_c=window.temp_c * (rng.random() > NO_WEATHER_SHARE)), kw[-24:]


def draw_batches(sites: list[list[LoadHistory]], homes_kw: np.ndarray, count: int) -> list[Batch]:
    drawn = _draw_windows(sites, homes_kw, np.random.default_rng(SEED))
    batches = []
    for _ in range(count):
        windows, actual_kw = zip(*islice(drawn, BATCH), strict=True)
        window = stack_windows(list(windows))
        *features, centre_kw, scale_kw = day_ahead_inputs(window)
        relative_error = (scale_kw[:, 0] / window.kw.mean(axis=(1, 2))).clip(*RELATIVE_ERROR_LIMITS)
        tensors = [torch.from_numpy(values).bfloat16().contiguous() for values in features]
        target = torch.tensor((np.array(actual_kw) - centre_kw) / scale_kw, dtype=torch.float32)
        weight = torch.from_numpy(np.sqrt(relative_error / TYPICAL_RELATIVE_ERROR))
        batches.append(Batch(DayAheadInputs(*tensors, None, None), target, weight))
    return batches


def _initial_weights() -> Weights:
    """Start with random hidden layers, and with outputs that give the regression's forecast."""
    weights = {name: torch.zeros(shape) for name, shape in weight_shapes().items()}
    for name, values in weights.items():
        if values.ndim == 2 and name.startswith(("key", "score", "embed", "up", "mix")):
            values.normal_(0, len(values) ** -0.5)
    return {name: values.requires_grad_() for name, values in weights.items()}


def _pinball_loss(weights: Weights, batch: Batch) -> torch.Tensor:
    median, gaps = forward({name: values.bfloat16() for name, values in weights.items()}, batch.inputs, torch)
    residual = (batch.target - median.float())[..., None] - gaps.float() @ torch.from_numpy(GAPS)
    losses = residual * torch.from_numpy(QUANTILES) + torch.relu(-residual)
    return (batch.weight[:, None] * (losses @ torch.from_numpy(LOSS_WEIGHT))).mean()


def train(batches: list[Batch], steps: int) -> Weights:
    """Fit the hidden layers by Muon (Jordan et al. 2024), which needs fewer steps than AdamW, and the rest by AdamW."""
    torch.manual_seed(SEED)
    weights = _initial_weights()
    hidden = [name for name, values in weights.items() if values.ndim == 2 and name.startswith(("embed", "up", "down"))]
    rates = {"lr": LEARNING_RATE, "weight_decay": WEIGHT_DECAY}
    optimisers = [
        torch.optim.Muon([weights[name] for name in hidden], adjust_lr_fn="match_rms_adamw", **rates),
        torch.optim.AdamW([values for name, values in weights.items() if name not in hidden], fused=True, **rates),
    ]
    for step in range(steps):
        _pinball_loss(weights, batches[step % len(batches)]).backward()
        torch.nn.utils.clip_grad_norm_(weights.values(), 1, foreach=True)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = LEARNING_RATE * min((step + 1) / WARM_UP_STEPS, 1 - step / steps)
            optimiser.step()
            optimiser.zero_grad()
    return {name: values.detach().numpy() for name, values in weights.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    batches = draw_batches(list(training_sites(data).values()), read_homes(data), BATCHES_IN_MEMORY)
    weights = train(batches, STEPS)
    update_shipped(replace(shipped_model(), day_ahead=weights), {})


if __name__ == "__main__":
    main()
