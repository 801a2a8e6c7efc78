"""Homes and single-appliance traces, prepared as the tracks that training windows are mixed from."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter1d, median_filter

from meterlens_nilm.ml.appliances import in_use_w
from meterlens_nilm.ml.features.grid import CELL_S, MAX_STEP_CELLS, MAX_STEP_S, to_cells
from meterlens_nilm.ml.homes import Home
from meterlens_nilm.ml.training import simulator
from meterlens_shared.series.arrays import HOUR_S

_MAX_FINE_STEP_S = 10  # a home that is read this often counts as read in every cell
_COARSE_HOME_PENALTY = 2
_LENGTH_EXPONENT = 0.25  # a long record is still only one home, so its length counts for little

# A plug is faulty where it reads this far above the highest mains nearby.
_MAX_PLUG_RATIO = 1.2
_MAX_PLUG_EXCESS_W = 200
_NEARBY_CELLS = 11

# Around a step of this size in the sub-meters, what they leave over is replaced by its running median.
_MIN_SWITCHING_W = 30
_SWITCHING_CELLS = 7
_MEDIAN_CELLS = 25

_STANDBY_QUANTILE = 0.05
_MIN_ACTIVE_W = 30
_MAX_IDLE_CELLS = 5 * HOUR_S // CELL_S
_ONSET_DIVISOR = 3  # an onset is a rise above a third of the device's peak

_SIMULATED_DEVICES = 300
_SIMULATED_SHARE = 0.4
# The chance that a window gets each device of a kind. Nearly every home has a fridge, and some have two.
_CHANCES = {"fridge": (0.85, 0.1), "kettle": (0.6,), "microwave": (0.6,)}
_DEFAULT_CHANCES = (0.4,)
_OTHER_TRACE_CHANCE = 0.5

Trace = tuple[str, np.ndarray]  # one device's appliance name, and its power in W per cell


@dataclass(frozen=True)
class Background:
    """A home in cells. `rows` holds its mains, the residual that its sub-meters leave, then each appliance."""

    rows: np.ndarray
    step_cells: int
    weight: float


@dataclass(frozen=True)
class Layer:
    """Devices of one kind, one of which joins a window with some `chance`. `target` is its appliance's index."""

    tracks: list[np.ndarray]
    weights: np.ndarray
    chance: float
    target: int | None


def make_background(home: Home, appliances: tuple[str, ...]) -> Background:
    """Put a home into cells, without its gaps. It is cut on whole minutes, so that coarse samples stay whole."""
    first = home.start_s // MAX_STEP_S * MAX_STEP_CELLS
    count = (int(home.time_s[-1]) // MAX_STEP_S + 1) * MAX_STEP_CELLS - first
    mains = to_cells(home.time_s, home.mains_w, first, count)
    kept = np.repeat(~np.isnan(mains).reshape(-1, MAX_STEP_CELLS).all(axis=1), MAX_STEP_CELLS)
    mains = mains[kept]
    labels = np.full((len(appliances), len(mains)), np.nan, np.float32)
    for row, name in zip(labels, appliances, strict=True):
        if name in home.appliances_w:
            row[:] = to_cells(home.time_s, home.appliances_w[name], first, count)[kept]
    nearby_peak = maximum_filter1d(np.nan_to_num(mains), _NEARBY_CELLS)
    labels[labels > _MAX_PLUG_RATIO * nearby_peak + _MAX_PLUG_EXCESS_W] = np.nan
    step_cells = 1 if home.step_s <= _MAX_FINE_STEP_S else round(home.step_s / CELL_S)
    weight = (~np.isnan(labels)).mean() * len(mains) ** _LENGTH_EXPONENT / min(step_cells, _COARSE_HOME_PENALTY)
    return Background(np.vstack([mains, _residual(mains, labels), labels]), step_cells, float(weight))


def _residual(mains: np.ndarray, labels: np.ndarray) -> np.ndarray:
    metered = np.nansum(labels, axis=0)
    residual = np.nan_to_num(mains - metered)
    # Plugs and mains are not read at the same instant, so subtracting leaves a spike at every switching.
    is_switching = maximum_filter1d(np.abs(np.diff(metered, prepend=0)) > _MIN_SWITCHING_W, _SWITCHING_CELLS)
    smoothed = np.where(is_switching, median_filter(residual, _MEDIAN_CELLS), residual)
    return np.where(np.isnan(mains), np.nan, np.maximum(smoothed, 0))


def make_layers(
    backgrounds: list[Background], traces: list[Trace], appliances: tuple[str, ...], rng: np.random.Generator
) -> list[Layer]:
    """Gather recorded and simulated devices: first for each appliance, then for the loads that are no target."""
    layers = []
    for index, name in enumerate(appliances):
        metered = [(home.step_cells, _make_track(home.rows[2 + index], name)) for home in backgrounds]
        metered = [(step, track) for step, track in metered if len(track)]
        finest = min((step for step, _ in metered), default=1)
        real = [track for step, track in metered if step == finest]
        real += [track for kind, power in traces if kind == name and len(track := _make_track(power, name))]
        simulate = simulator.APPLIANCES.get(name)
        simulated = [simulate(rng) for _ in range(_SIMULATED_DEVICES)] if simulate else []
        weights = np.array(
            [(1 - _SIMULATED_SHARE) / len(real) for _ in real] + [_SIMULATED_SHARE / len(simulated) for _ in simulated]
        )
        layers += [Layer(real + simulated, weights, chance, index) for chance in _CHANCES.get(name, _DEFAULT_CHANCES)]
    others = [track for kind, power in traces if kind not in appliances and len(track := _make_track(power, kind))]
    layers.append(Layer(others, np.ones(len(others)), _OTHER_TRACE_CHANCE, None))
    for simulate, chance in simulator.OTHER_LOADS:
        simulated = [simulate(rng) for _ in range(_SIMULATED_DEVICES)]
        layers.append(Layer(simulated, np.ones(_SIMULATED_DEVICES), chance, None))
    return [layer for layer in layers if layer.tracks]


def _make_track(power_w: np.ndarray, appliance: str) -> np.ndarray:
    """Remove gaps, standby (which no mains reveals) and long idle stretches. A device that never ran leaves nothing."""
    power = power_w[~np.isnan(power_w)]
    if not len(power):
        return power
    power = np.maximum(power - np.quantile(power, _STANDBY_QUANTILE), 0)
    return power[maximum_filter1d(power > max(in_use_w(appliance), _MIN_ACTIVE_W), _MAX_IDLE_CELLS)]


def find_onsets(track: np.ndarray, count: int) -> np.ndarray:
    """Find `count` cells, spread over the track, at which the device switches to its higher power."""
    high = track > track.max() / _ONSET_DIVISOR
    rises = np.append(np.flatnonzero(high[1:] & ~high[:-1]), high.argmax())
    return rises[np.arange(count) * len(rises) // count]
