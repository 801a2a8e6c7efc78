"""Disaggregates a series that a request brings."""

from typing import Any

import numpy as np

from meterlens_nilm.ml.disaggregation import disaggregate
from meterlens_nilm.ml.features.export import lift_above_export
from meterlens_nilm.ml.features.grid import durations, energy_kwh, median_step_s
from meterlens_nilm.ml.reliability import grade_appliances
from meterlens_nilm.models import MODELS
from meterlens_shared.errors import InvalidInput, NotEnoughData
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.nilm.appliances import AppliancePower, Disaggregation, DisaggregationRequest, Reliability

_STEPS_PER_W = 10  # estimates are rounded down to 0.1 W
_ROUNDING_MARGIN = 1e-9  # and a hair further, so that their sum stays within the mains however a client adds them


def disaggregate_series(platform: Platform, request: DisaggregationRequest) -> Disaggregation:
    """Split a posted series into appliances.

    Each `power_w` of the result is a NumPy array with NaN in gaps, since millions of Python floats are slow and large.
    """
    time_s, duration_s = _sample_times(request)
    mains_w = np.where(duration_s > 0, np.array(request.power_w, float), np.nan)
    known = ~np.isnan(mains_w)
    if not known.any():
        raise NotEnoughData("`power_w` has no usable value. Send power at steps of 1 to 60 s.")
    live = MODELS.live(platform, request.method)
    grades = grade_appliances(live.model.card, median_step_s(duration_s[known]))
    used_w, solar_w = lift_above_export(time_s, mains_w)
    estimate = disaggregate(live.model.network, time_s, duration_s, used_w)
    appliances = [
        _appliance_power(name, power_w, duration_s, grades[name])
        for name, power_w in zip(grades, estimate, strict=True)
    ]
    total_kwh = float(np.nansum(energy_kwh(used_w, duration_s)))
    return Disaggregation(
        model=live.ref,
        samples=int(known.sum()),
        total_kwh=total_kwh,
        solar_kwh=float(energy_kwh(solar_w, duration_s).sum()),
        unexplained_kwh=total_kwh - sum(appliance.energy_kwh for appliance in appliances),
        appliances=appliances,
    )


def _appliance_power(name: str, power_w: np.ndarray, duration_s: np.ndarray, grade: Reliability) -> AppliancePower:
    rounded_w: Any = np.floor(power_w * (_STEPS_PER_W - _ROUNDING_MARGIN)) / _STEPS_PER_W
    kwh = float(np.nansum(energy_kwh(rounded_w, duration_s)))
    return AppliancePower.model_construct(name=name, energy_kwh=kwh, power_w=rounded_w, reliability=grade)


def _sample_times(request: DisaggregationRequest) -> tuple[np.ndarray, np.ndarray]:
    """Compute each sample's time and duration, in s."""
    start_s = request.start.timestamp()
    count = len(request.power_w)
    if request.step_s:
        return start_s + request.step_s * np.arange(count), np.full(count, request.step_s)
    time_s = start_s + np.array(request.offsets_s)
    if (np.diff(time_s) <= 0).any():
        raise InvalidInput("`offsets_s` must rise. Sort the samples by time, and drop those that repeat one.")
    return time_s, durations(time_s)
