"""Whether one load among others draws as a charger does.

In its constant-current phase a charger's power varies by under 0.5% in ten minutes, and creeps up by about 0.1% a
minute with its battery's voltage (two measured Bosch charges). Near the end it tapers smoothly.
"""

from dataclasses import dataclass

import numpy as np

from meterlens_ebike.history import History
from meterlens_ebike.signatures import SINE, is_distorted, level_filter, watts

CALM = 0.006  # the most that a charger's level moves between two windows, beyond its trend
NOISIEST = 0.04  # and the most that a restless home may widen that to
TREND_PER_S = (-0.03 / 60, 0.006 / 60)  # from a fast taper to a small battery's rise
CREEP_PER_S = (0.0003 / 60, 0.005 / 60)
_FEWEST_INTERVALS = 7


@dataclass(frozen=True)
class Steadiness:
    """`steady` allows for noise and for a stray step; `flat` does not. `wandering` is evidence against a charger."""

    steady: bool = False
    flat: bool = False
    creep_fit: float = 0.0  # the R² of a straight rise at a battery's pace, or 0 if there is none
    wandering: bool = False

    @property
    def creeping(self) -> bool:
        return self.creep_fit > 0.93


def assess(template: np.ndarray, during: History, before: History, least_s: float) -> Steadiness:
    """Judges the load with this signature over `during`, if that lasts `least_s`. `before` is the home without it."""
    if len(during) <= _FEWEST_INTERVALS or during.span_s < least_s:
        return Steadiness()
    unit = template / np.linalg.norm(template)
    changes, earlier = (np.diff(part.signatures, axis=0) / np.linalg.norm(template) for part in (during, before))
    along = changes @ unit
    across = np.sqrt(np.maximum((changes**2).sum(axis=1) - along**2, 0))
    weights = _fine_filter(unit, np.concatenate((earlier, changes[across > 0.7 * np.abs(along)])))
    own, intervals_s = changes @ weights, np.diff(during.times_s)

    trend = min(max(_quantile(own / intervals_s, 0.5), TREND_PER_S[0]), TREND_PER_S[1])
    surprise = np.abs(own - trend * intervals_s)
    noise = min(CALM + 3 * _quantile(np.abs(earlier @ weights), 0.7), NOISIEST)
    # A heater's power follows the square of the voltage, and may pass for this load's.
    heaters = np.abs(watts(during.signatures[1:]) - watts(template)) * abs(weights @ SINE) / np.linalg.norm(template)
    sag = 2 * np.abs(np.diff(during.volts)) / during.volts[1:] * heaters
    moved = (surprise > noise + sag + 0.5 * across) & (np.abs(own) < 1.1)  # a larger step is another load's
    steady = moved.sum() <= max(1, 0.1 * len(own))

    clean = surprise <= noise
    # With correction a charger has nearly a heater's shape, so only a very close match is its own.
    exact = (np.abs(own) > 5 * noise) & (across < (0.15 if is_distorted(template) else 0.02) * np.abs(along))
    return Steadiness(
        steady=bool(steady),
        flat=bool(steady and (surprise <= CALM / 2).mean() >= 0.9),
        creep_fit=_creep_fit(intervals_s[clean], own[clean]) if steady and clean.mean() >= 0.85 else 0.0,
        wandering=bool(noise < NOISIEST and exact.mean() > 0.5),
    )


def _fine_filter(unit: np.ndarray, nuisances: np.ndarray) -> np.ndarray:
    """Every change above 2% of the load counts the same here, so that a kettle does not drown a computer."""
    # Sampling blurs a narrow pulse by an amount that varies from window to window.
    blur = np.diff(np.concatenate((-unit[-1:], unit, -unit[:1])), 2)
    blur -= unit * (blur @ unit)
    directions = np.vstack((nuisances, blur))
    directions /= np.maximum(np.linalg.norm(directions, axis=1, keepdims=True), 0.02)
    return level_filter(unit, directions.T @ directions, 0.03)


def _creep_fit(intervals_s: np.ndarray, gains: np.ndarray) -> float:
    """The pace has to be a battery's in each third of the time."""
    times_s, level = np.concatenate(([0], intervals_s.cumsum())), np.concatenate(([0], gains.cumsum()))
    thirds = np.linspace(0, len(gains), 4).astype(int)
    rates = np.diff(level[thirds]) / np.diff(times_s[thirds])
    if rates.min() < CREEP_PER_S[0] or rates.max() > CREEP_PER_S[1]:
        return 0.0
    return float(np.corrcoef(times_s, level)[0, 1] ** 2)


def _quantile(values: np.ndarray, share: float) -> float:
    return float(np.sort(values)[int(share * len(values))]) if len(values) else 0.0
