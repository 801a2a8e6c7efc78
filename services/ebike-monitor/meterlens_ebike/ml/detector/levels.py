"""How much of a home's total is one load: a hidden Markov model of its level, in multiples of its template.

The home is read through a filter that has learnt to ignore the other loads. What it still lets through, the
background, mostly stays as it is, and otherwise jumps, often to where it was before the load came on. A charger holds
its level, tapers, rests or stops. Each window is weighed between these, so a wrong guess is put right by later ones.
"""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from meterlens_ebike.ml.features.signatures import BINS, SINE, has_shape, is_distorted, phasors, project, watts

OFF_LEVEL = 0.15
_STEP = 0.025
_GRID = np.arange(51) * _STEP  # a battery's voltage rises by about a quarter as it fills
_LEVELS = np.tile(_GRID, 2)  # the states: holding at each level, then tapering
_IS_OFF = _LEVELS < OFF_LEVEL
_FIRST_LEVEL_SCALE = 0.01
_ABOVE_CEILING_FACTOR = 1e-3

# Rates of transition, per minute.
_TICK_S = 10.0
_MAX_TICKS = 1440
_STOP_RATE = 0.01
_CREEP_RATE = 0.002
_SAG_RATE = 0.001
_TAPER_RATE = 0.015
_START_TAPER_RATE = 0.015
_END_TAPER_RATE = 0.01
_JUMP_RATE = 0.0005
_STAGE_RATE = 0.004  # of a step down to a lower current
_MIN_STAGE_SHARE = 0.55
_RETURN_PROBABILITY = 0.15  # from a rest, at each row
_REST_PROBABILITY = 0.1  # at each row, for a load that has rested before
_OFF_DECAY = 1.2  # times the stop rate, or time alone would be evidence of a stop
# A load that may not be a charger also wanders, above this level, and stops sooner.
_WANDER_RATE = 0.2
_MIN_WANDER_LEVEL = 0.4
_WANDER_STOP_FACTOR = 3
_MAX_WANDER = 0.7  # a larger change is a rest, a stop or another load

# The filter.
_DIAGONAL_LOADING = 0.05  # keeps it from relying on slight differences in shape
_MIN_NUISANCE_ACROSS = 0.25  # over the part along the template, for a change to be another load's
_MIN_DISTINCT_ACROSS = 0.07  # how far a template must lie off a heater's shape to be told from it
_MAX_HEATER_ACROSS = 0.025  # a heater's current is as distorted as the voltage
_ACROSS_MARGIN = 2
_OWN_STEP_TOLERANCE = 0.35

# The background.
_MAX_BASELINE_ROWS = 16
_JUMP_EVERY_S = 600
_MIN_JUMP_PROBABILITY = 0.1
_HEAVY_TAIL_SHARE = 0.15
_OWN_SHAPE_FACTOR = 0.15  # how much less often it moves in just this load's shape
_LINGER_S = 1500  # at an unusual value, that counts as much as a jump to it
# The density of where it jumps to.
_NEAR_BASELINE_MARGIN = 0.02
_ANY_BASELINE_SHARE = 0.25
_NEAREST_BASELINE_SHARE = 0.15
_ANYWHERE_SCALE = 2.0
_ABOVE_LOWEST_SHARE = 0.6
_BELOW_LOWEST_SHARE = 0.15
_EMPTYING_SHARE = 0.2
_MIN_BACKGROUND = -0.1

# The background's noise, which is a running mean of its changes.
_FIRST_NOISE_CHANGES = 15
_MEDIAN_TO_DEVIATION = 1.5  # of a normal distribution's absolute values
_MEAN_TO_DEVIATION = 1.25
_MAX_NOISE_SPREADS = 3
_OLD_NOISE_SHARE = 0.85
_NEW_NOISE_SHARE = 0.15
_GRID_NOISE = 0.6 * _STEP


@dataclass(frozen=True, slots=True)
class Belief:
    """What is known of a load's level, and of the home around it."""

    probabilities: np.ndarray  # of each of `_LEVELS`
    baseline: np.ndarray  # the home's signatures before the load, in order of time
    nuisance: np.ndarray  # the sum of outer products of the other loads' changes
    noise: float  # of the background, from one window to the next
    own_changes: int = 0  # those beyond the noise that had just this load's shape

    @property
    def off_probability(self) -> float:
        return float(self.probabilities[_IS_OFF].sum())

    @property
    def level(self) -> float:
        """The expected level, given that the load is on."""
        on = self.probabilities * ~_IS_OFF + 1e-300
        return float(on @ _LEVELS / on.sum())

    def narrowed_to(self, level: float) -> "Belief":
        """Take in other evidence that the load is at about this level."""
        probabilities = self.probabilities * _cauchy(_LEVELS - level, 2 * _STEP)
        return replace(self, probabilities=probabilities / probabilities.sum())

    def switched_off(self) -> "Belief":
        return replace(self, probabilities=_around(0.0))


def _around(level: float) -> np.ndarray:
    """Make the probabilities of a load that holds at about this level."""
    holding = _cauchy(_GRID - level, _FIRST_LEVEL_SCALE)
    return np.concatenate((holding / holding.sum(), np.zeros(len(_GRID))))


def first_belief(template: np.ndarray, baseline: np.ndarray) -> Belief:
    """Make the belief that a load is at level 1. `baseline` ends with the home just before it came on."""
    changes = np.diff(baseline, axis=0)
    nuisance = _as_nuisance(changes, template)
    noise = 0.0
    if len(changes):
        gains = changes[-_FIRST_NOISE_CHANGES:] @ _level_filter(template, nuisance)
        noise = _MEDIAN_TO_DEVIATION * float(np.median(np.abs(gains)))
    kept = np.unique(np.linspace(len(baseline) - 1, 0, _MAX_BASELINE_ROWS).round().astype(int))
    return Belief(_around(1.0), baseline[kept], nuisance, noise)


def next_belief(
    belief: Belief,
    template: np.ndarray,
    home: np.ndarray,
    change: np.ndarray,
    elapsed_s: float,
    ceiling: float,
    is_charger: bool,
    resting_from: float | None,
    has_rested: bool,
) -> Belief:
    """Update a belief after `change` has brought the home's signature to `home`. Signatures are in VA.

    `ceiling` is the highest level that the home leaves room for. Until it is known to be a charger, the load may also
    wander. One that has just gone off may come back to the level that it is `resting_from`.
    """
    other_change = _less_own_step(change, template, resting_from or -belief.level)
    nuisance = belief.nuisance + _as_nuisance(other_change[None], template)
    weights = _level_filter(template, nuisance)
    spread = belief.noise + _GRID_NOISE
    gain = float(weights @ change)
    is_own = abs(gain) > 2 * max(_STEP, belief.noise) and has_shape(change, template)
    # Other loads seldom make a change in just this one's shape, unless that is a heater's.
    along, across = project(change, template)
    is_distinct = is_own and is_unlike_heater(template, across / abs(along))
    may_wander = is_own and not is_charger and (is_distinct or belief.own_changes >= 1)
    rarity = _OWN_SHAPE_FACTOR if may_wander or is_distinct else 1.0

    usual = _background_density(weights @ home - _GRID, belief.baseline @ weights, spread)
    likelihood = _likelihood(gain, usual, spread, elapsed_s, rarity)
    transitions = _transitions(min(max(round(elapsed_s / _TICK_S), 1), _MAX_TICKS), may_wander)
    # These are only added, since it says nothing of a load that it has not rested, or not come back.
    if has_rested and is_own:
        transitions = transitions + _REST_PROBABILITY * np.outer(~_IS_OFF, _around(0.0) * _IS_OFF)
    if resting_from is not None and gain > OFF_LEVEL:
        transitions = transitions + _RETURN_PROBABILITY * np.outer(_IS_OFF, _around(resting_from))
    by_mode = transitions.reshape(2, len(_GRID), 2, len(_GRID)) * likelihood[:, None]
    probabilities = belief.probabilities @ by_mode.reshape(transitions.shape)
    probabilities *= np.where(ceiling + _STEP < _LEVELS, _ABOVE_CEILING_FACTOR, 1)

    new_noise = 0.0 if is_own else min(_MEAN_TO_DEVIATION * abs(gain), _MAX_NOISE_SPREADS * spread)
    return Belief(
        probabilities=probabilities / probabilities.sum(),
        baseline=belief.baseline,
        nuisance=belief.nuisance if resting_from and other_change is change else nuisance,  # it may hold a return
        noise=_OLD_NOISE_SHARE * belief.noise + _NEW_NOISE_SHARE * new_noise,
        own_changes=belief.own_changes + int(is_own and abs(gain) < _MAX_WANDER * (resting_from or belief.level)),
    )


def is_unlike_heater(template: np.ndarray, uncertainty: float = np.inf) -> bool:
    """Tell whether changes in this load's shape can be told from a heater's. `uncertainty` is that of their shape."""
    from_heater = project(template, SINE * watts(template))[1]
    return from_heater > min(_MIN_DISTINCT_ACROSS, _MAX_HEATER_ACROSS + _ACROSS_MARGIN * uncertainty)


def _less_own_step(change: np.ndarray, template: np.ndarray, step: float) -> np.ndarray:
    """Take the load's stop or return out of a change whose harmonics show it, so that the filter does not ignore it."""
    if not is_distorted(template):
        return change
    rest = change - step * template
    left, own = np.linalg.norm(phasors(np.array((rest, step * template)))[:, 2:], axis=1)  # a motor has a third
    return rest if left < _OWN_STEP_TOLERANCE * own else change


def _likelihood(gain: float, usual: np.ndarray, spread: float, elapsed_s: float, rarity: float) -> np.ndarray:
    """Compute the likelihood of the filtered change `gain`, for a move from each level (row) to each (column)."""
    background_change = gain - (_GRID - _GRID[:, None])
    jump = rarity * max(1 - np.exp(-elapsed_s / _JUMP_EVERY_S), _MIN_JUMP_PROBABILITY)
    tail = rarity * _HEAVY_TAIL_SHARE
    stays = (1 - tail) * _normal(background_change, spread) + tail * _cauchy(background_change, 2 * spread)
    # A background that lingers where it never was tells against a level too, though only slowly.
    return ((1 - jump) * stays + jump * usual) * usual ** min(elapsed_s / _LINGER_S, 1)


def _background_density(background: np.ndarray, baseline: np.ndarray, spread: float) -> np.ndarray:
    """Rate each value of the background: it is as before the load, or above its lowest, or down to an empty home."""
    near = _cauchy(background[:, None] - baseline, spread + _NEAR_BASELINE_MARGIN)
    lowest = float(baseline.min())
    shares = np.where(background > lowest, _ABOVE_LOWEST_SHARE, _BELOW_LOWEST_SHARE)
    anywhere = _cauchy(background - lowest, _ANYWHERE_SCALE) * shares
    emptying = ((background > _MIN_BACKGROUND) & (background <= lowest)) * _EMPTYING_SHARE / max(lowest, 1)
    return _ANY_BASELINE_SHARE * near.mean(axis=1) + _NEAREST_BASELINE_SHARE * near.max(axis=1) + anywhere + emptying


@lru_cache(maxsize=32)
def _transitions(ticks: int, may_wander: bool) -> np.ndarray:
    """Compute the probability of going from each of `_LEVELS` to each in this many ticks."""
    same, up, down = (np.eye(len(_GRID), k=k) for k in (0, 1, -1))
    jumps = np.ones_like(same) * (_JUMP_RATE + _WANDER_RATE * may_wander * (_GRID > _MIN_WANDER_LEVEL)) / len(_GRID)
    is_lower_stage = (_GRID[:, None] > _GRID) & (_MIN_STAGE_SHARE * _GRID[:, None] < _GRID)
    jumps += _STAGE_RATE * is_lower_stage / is_lower_stage.sum(axis=1, keepdims=True).clip(1)
    jumps[:, 0] = _STOP_RATE * (_WANDER_STOP_FACTOR if may_wander else 1)
    holding = jumps + _CREEP_RATE / _STEP * up + _SAG_RATE / _STEP * down
    tapering = jumps + _TAPER_RATE / _STEP * down
    per_minute = np.block([[holding, _START_TAPER_RATE * same], [_END_TAPER_RATE * same, tapering]])
    rates = per_minute * (_LEVELS > 0)[:, None] * _TICK_S / 60
    tick = rates + np.diag(1 - rates.sum(axis=1))
    tick[_IS_OFF] *= 1 - _OFF_DECAY * _STOP_RATE * _TICK_S / 60
    return np.linalg.matrix_power(tick, ticks)


def _as_nuisance(changes: np.ndarray, template: np.ndarray) -> np.ndarray:
    """Sum the changes' outer products, less those in this load's shape, which the filter must not ignore."""
    along_squared = (changes @ template) ** 2 / (template @ template)
    others = changes[np.vecdot(changes, changes) > (1 + _MIN_NUISANCE_ACROSS**2) * along_squared]
    return others.T @ others


def _level_filter(template: np.ndarray, nuisance: np.ndarray) -> np.ndarray:
    """Compute Capon's minimum-variance filter: it reads the template as 1, and the nuisance as little as it can."""
    weights = np.linalg.solve(nuisance / (template @ template) + _DIAGONAL_LOADING * np.eye(BINS), template)
    return weights / (weights @ template)


def _normal(values: np.ndarray, scale: float) -> np.ndarray:
    return np.exp(-0.5 * (values / scale) ** 2) / (scale * np.sqrt(2 * np.pi))


def _cauchy(values: np.ndarray, scale: float) -> np.ndarray:
    return scale / np.pi / (values**2 + scale**2)
