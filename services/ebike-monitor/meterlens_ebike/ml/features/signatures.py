"""A signature is one mains cycle of current, in 16 numbers.

The cycle starts at the voltage's rising zero and is averaged into 32 bins. Its second half is turned over and folded
onto the first, which keeps the odd harmonics up to the 15th and drops a sensor's offset. It is multiplied by the RMS
voltage, so it is in VA, and a load of constant power keeps its signature when the voltage moves. Signatures add up
as their loads do.
"""

from typing import Any

import numpy as np

BINS = 16
ANGLES = (np.arange(BINS) + 0.5) * np.pi / BINS
SINE = np.sqrt(2) * np.sin(ANGLES)  # the signature of a resistor of 1 W
_COSINE = np.sqrt(2) * np.cos(ANGLES)
_ORDERS = np.arange(1, BINS, 2)
_TO_PHASORS = 1j * np.sqrt(2) / BINS * np.exp(-1j * np.outer(ANGLES, _ORDERS))
_TO_WATTS = SINE / BINS
_TO_DISTORTION = np.eye(BINS) - (np.outer(SINE, SINE) + np.outer(_COSINE, _COSINE)) / BINS

# With room around 36 V at 2 A and 72 V at 8 A.
MIN_CHARGER_W = 55.0
MAX_CHARGER_W = 1000.0

_MIN_DISTORTED_SHARE = 0.45  # of the apparent power
# How far a change may lie off a template and still have its shape, as a share of the part along it.
_PLAIN_SHAPE_TOLERANCE = 0.15
_PFC_SHAPE_TOLERANCE = 0.04
_SHAPE_NOISE = 0.01  # of the template
# A load with PFC. Leads are Q / P.
_MAX_PFC_MISFIT = 0.15
_MIN_PFC_LEAD = 0.03
_MAX_PFC_LEAD = 0.2
# A plain rectifier, which is one without power-factor correction (PFC).
_RECTIFIER_THIRD = 0.88  # over the fundamental
_MIN_RECTIFIER_FIFTH = 0.4  # over the third
_MAX_RECTIFIER_LEAD_RAD = 0.5


def fold(bins: np.ndarray) -> np.ndarray:
    """Fold cycles of 32 bins into cycles of 16."""
    return (bins[..., :BINS] - bins[..., BINS:]) / 2


def watts(signatures: np.ndarray) -> np.ndarray:
    """Compute the active power in W at the fundamental, of one signature or of each row."""
    return signatures @ _TO_WATTS


def apparent_power(signature: np.ndarray) -> float:
    """Compute the apparent power in VA, which is the signature's RMS."""
    return float(signature @ signature / BINS) ** 0.5


def phasors(signature: np.ndarray) -> np.ndarray:
    """Compute harmonics 1, 3, ... 15 in VA. The first is P - jQ."""
    return signature @ _TO_PHASORS


def distortion(signatures: np.ndarray) -> np.ndarray:
    """Remove the fundamental. Heaters and motors add little to what is left."""
    return signatures @ _TO_DISTORTION


def project(change: np.ndarray, template: np.ndarray) -> tuple[float, float]:
    """Measure how much of `change` lies along `template` and how much across it, as multiples of the template."""
    scale = float(template @ template)
    along = float(change @ template) / scale
    return along, max(float(change @ change) / scale - along**2, 0.0) ** 0.5


def is_distorted(signatures: np.ndarray) -> Any:
    """Tell of a load, or of each row, whether its harmonics are enough to follow it by. With PFC they are not."""
    harmonics = np.vecdot(signatures, distortion(signatures))
    return harmonics > _MIN_DISTORTED_SHARE**2 * np.vecdot(signatures, signatures)


def pfc_misfit(signatures: np.ndarray) -> Any:
    """Measure how far a load, or each row, is from a clean sine that may lead a little, as a share of its power."""
    first = phasors(signatures)[..., 0]
    lead = first.imag / first.real
    harmonics = np.maximum(np.vecdot(signatures, distortion(signatures)), 0) / BINS / first.real**2
    return (harmonics + (lead - np.clip(lead, 0, _MAX_PFC_LEAD)) ** 2) ** 0.5


def is_corrected_sine(signature: np.ndarray) -> bool:
    """Tell whether a load draws as one with PFC does and a heater does not: its filter capacitors make it lead."""
    first = phasors(signature)[0]
    return bool(first.imag > _MIN_PFC_LEAD * first.real and pfc_misfit(signature) < _MAX_PFC_MISFIT)


def has_shape(changes: np.ndarray, template: np.ndarray) -> Any:
    """Tell whether a change, or each row, has the template's shape. With PFC that is nearly a heater's."""
    scale = template @ template
    along = changes @ template / scale
    tolerance = _PLAIN_SHAPE_TOLERANCE if is_distorted(template) else _PFC_SHAPE_TOLERANCE
    return np.vecdot(changes, changes) / scale - along**2 < (tolerance * abs(along) + _SHAPE_NOISE) ** 2


def rectifier_part(signature: np.ndarray) -> np.ndarray | None:
    """Estimate the signature of the plain rectifier that would explain these harmonics, or None if none would.

    Such a load draws one pulse near each crest, so its third harmonic is nearly as large as its fundamental, its fifth
    is not far behind, and both peak with the pulse. A small bulk capacitor brings the pulse forward.
    """
    _, third, fifth = phasors(signature)[:3]
    lead = float(np.angle(-third)) / 3
    if abs(lead) > _MAX_RECTIFIER_LEAD_RAD or (fifth * np.exp(-5j * lead)).real <= _MIN_RECTIFIER_FIFTH * abs(third):
        return None
    return distortion(signature) + (SINE * np.cos(lead) + _COSINE * np.sin(lead)) * abs(third) / _RECTIFIER_THIRD


def interquartile_mean(cycles: np.ndarray) -> np.ndarray:
    """Average each bin's middle half of values, which an inrush or a step near either end does not move."""
    quarter = len(cycles) // 4
    middle = np.sort(cycles, axis=0)[quarter : len(cycles) - quarter]
    return middle.sum(axis=0) / len(middle)
