"""How a charger's power moves over a charge, and how the mains voltage moves over a day.

The ranges are those of common charging methods, taken wide. Only the creep's pace was measured.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from meterlens_ebike.ml.simulator.loads import log_uniform

STEP_S = 10
_STEPS_PER_MINUTE = 60 // STEP_S
_CUT_OFF = 0.08  # of the first level, at which a charger stops
_MAX_GAIN = 0.25  # a battery's voltage rises by about a quarter as it fills
_RIPPLE = (0.0003, 0.002)  # two measured Bosch charges varied by under 0.5% in ten minutes
_VOLTAGE_DRIFT = 0.015  # a standard deviation, over hours
_VOLTAGE_FLICKER = 0.002  # from minute to minute, as the neighbours' loads switch


def creeping(rng: Generator) -> np.ndarray:
    """Draw the level at each `STEP_S` of a lithium battery at constant current, and then at constant voltage."""
    return _with_taper(rng, _constant_current(rng, rng.uniform(0.0005, 0.0015)))


def flat(rng: Generator) -> np.ndarray:
    """Draw the levels of a charger of constant power, or of a battery on its plateau, as iron phosphate is."""
    return _with_taper(rng, _constant_current(rng, rng.uniform(0, 0.0001)))


def steep(rng: Generator) -> np.ndarray:
    """Draw the levels of a small battery on a fast charger."""
    return _with_taper(rng, _constant_current(rng, rng.uniform(0.003, 0.006)))


def tapering(rng: Generator) -> np.ndarray:
    """Draw levels that fall from the start, as with an unregulated charger or a battery that is nearly full."""
    return _with_taper(rng, np.ones(1), half_life_minutes=log_uniform(rng, 40, 200))


def multi_stage(rng: Generator) -> np.ndarray:
    """Draw the levels of a charger that steps its current down two or three times."""
    shares = np.cumprod([1, *rng.uniform(0.6, 0.8, rng.integers(2, 4))])
    stages = [share * _constant_current(rng, rng.uniform(0.0003, 0.002), minutes=(20, 90)) for share in shares]
    return _with_taper(rng, np.concatenate(stages))


def pulsed(rng: Generator) -> np.ndarray:
    """Draw the levels of a lead-acid pulse charger, which rests for 10 s to 2 minutes after every 2 to 10."""
    levels = creeping(rng)
    on = round(log_uniform(rng, 120, 600) / STEP_S)
    rest = round(log_uniform(rng, 10, min(120, on * STEP_S / 2)) / STEP_S)
    return levels * np.where(np.arange(len(levels)) % (on + rest) < on, 1, rng.uniform(0, 0.08))


CHARGES: dict[str, Callable[[Generator], np.ndarray]] = {
    make.__name__: make for make in (creeping, flat, steep, tapering, multi_stage, pulsed)
}


def moving_voltage(rng: Generator, steps: int) -> np.ndarray:
    """Draw the mains voltage at each `STEP_S`, as a multiple of its nominal value."""
    drift = _VOLTAGE_DRIFT * _smooth_noise(rng, steps, 120 * _STEPS_PER_MINUTE)
    return 1 + drift + _VOLTAGE_FLICKER * _smooth_noise(rng, steps, _STEPS_PER_MINUTE)


def _constant_current(rng: Generator, creep_per_minute: float, minutes: tuple[int, int] = (60, 300)) -> np.ndarray:
    levels = 1 + creep_per_minute * np.arange(rng.integers(*minutes) * _STEPS_PER_MINUTE) / _STEPS_PER_MINUTE
    return levels[levels <= 1 + _MAX_GAIN]


def _with_taper(rng: Generator, levels: np.ndarray, half_life_minutes: float | None = None) -> np.ndarray:
    """Add the fall at constant voltage, and a slight ripple throughout."""
    half_life = (half_life_minutes or log_uniform(rng, 8, 30)) * _STEPS_PER_MINUTE
    taper = levels[-1] * 0.5 ** (np.arange(half_life * np.log2(levels[-1] / _CUT_OFF)) / half_life)
    whole = np.concatenate((levels, taper))
    return whole * (1 + log_uniform(rng, *_RIPPLE) * _smooth_noise(rng, len(whole), _STEPS_PER_MINUTE))


def _smooth_noise(rng: Generator, steps: int, spacing: int) -> np.ndarray:
    knots = np.arange(0, steps + spacing, spacing)
    return np.interp(np.arange(steps), knots, rng.normal(size=len(knots)))
