"""The networks' inputs: channels × days × half-hours. A trained network depends on their order and scales."""

import numpy as np

from meterlens_nilm.ml.equipment.net_load import FORTNIGHT_DAYS, SLOTS, NetLoad, quantiles
from meterlens_nilm.ml.equipment.panels import Panels
from meterlens_shared.ml.sun import clear_sky_output

CHANNELS = 16
_PROFILE_LEVELS = (0.15, 0.5, 0.85)
_FORTNIGHT_LEVELS = (0, 0.2, 0.5, 0.8)
_CLOCK = 2 * np.pi * np.arange(SLOTS) / SLOTS
_MAX_KW = 40  # no home in training drew more
_MIN_SCALE_KW = 0.3


def charging_inputs(window: NetLoad) -> np.ndarray:
    """Describe each half-hour against what is usual in the window, at an EV's scale and at an e-bike's."""
    kw, (low, usual, high), floor = _filled(window)
    step = np.zeros_like(kw)
    step.ravel()[1:] = kw.ravel()[1:] - kw.ravel()[:-1]
    return _stack(
        kw.shape,
        kw / 4,
        np.arcsinh((kw - floor) / 0.05) / 2,
        _within((kw - floor) / 0.2, -1, 3),
        _within((kw - low) / 0.2, -1, 3),
        _within((kw - kw.min(axis=1, keepdims=True)) / 0.2, 0, 3),
        np.arcsinh((kw - usual) / 0.15) / 2,
        np.arcsinh(step / 0.02) / 3,
        step / 2,
        np.arcsinh((low - floor) / 0.05) / 2,
        np.arcsinh((usual - low) / 0.05) / 2,
        np.arcsinh((high - usual) / 0.2) / 2,
        np.arcsinh(floor / 0.1) - 1,
        np.partition(kw.ravel(), -6)[-6] / 4,  # about the charger's power, if there is one
        np.sin(_CLOCK),
        np.cos(_CLOCK),
        np.isnan(window.kw),
    )


def solar_inputs(window: NetLoad, panels: Panels) -> tuple[np.ndarray, np.ndarray]:
    """Describe each half-hour beside the panels' clear-sky output. Also return the kW that an output of 1 means."""
    kw, (low, usual, high), floor = _filled(window)
    sun = window.sun()
    fitted = clear_sky_output(sun, panels.tilt, panels.azimuth)
    flat = clear_sky_output(sun, 0, 0)
    scale_kw = max(panels.kw, float(usual.max()), _MIN_SCALE_KW)
    clear_kw = panels.kw * fitted
    inputs = _stack(
        kw.shape,
        np.arcsinh(2 * kw / scale_kw),
        np.arcsinh(8 * (kw - floor + clear_kw) / scale_kw) / 2,
        np.tanh(kw / 0.05),
        2 * clear_kw / scale_kw,
        2 * fitted,
        2 * flat,
        *(np.arcsinh(2 * profile / scale_kw) for profile in (kw.min(axis=0), low, usual, high)),
        np.arcsinh(8 * (low - floor + clear_kw) / scale_kw) / 2,
        4 * floor / scale_kw,
        np.log(scale_kw),
        np.sin(_CLOCK),
        window.has_export[:, None],
        np.isnan(window.kw),
    )
    return inputs, scale_kw * np.sqrt(flat)


def fortnight_inputs(load: NetLoad) -> np.ndarray:
    """Describe each fortnight's low and usual loads beside the sun, with fortnights in the place of days.

    They are counted back from the last day, so the first may be short.
    """
    count = -(-len(load) // FORTNIGHT_DAYS)
    kw = np.full((count * FORTNIGHT_DAYS, SLOTS), np.nan, np.float32)
    kw[-len(load) :] = _within(load.kw, -_MAX_KW, _MAX_KW)
    by_day = kw.reshape(count, FORTNIGHT_DAYS, SLOTS).swapaxes(0, 1)
    profiles = quantiles(by_day, _FORTNIGHT_LEVELS)
    logs = np.arcsinh(profiles / 0.01)
    night = (load.night_slots / load.night_slots.sum()).astype(np.float32)[:, None]
    floor_kw = profiles[:3] @ night
    last_days = len(load) - 1 - FORTNIGHT_DAYS * np.arange(count)[::-1]
    sun = load.sun(np.maximum(last_days - FORTNIGHT_DAYS // 2, 0))
    return _stack(
        (count, SLOTS),
        *(logs / 3 - 1),
        *(logs - logs @ night),
        *_within(2 * (profiles[:3] - floor_kw) / (np.abs(floor_kw) + 0.02), -4, 4),
        2 * np.maximum(sun.up, 0),
        _within(8 * sun.up, -1, 1),
        sun.east,
        load.has_export[last_days, None],
        np.isnan(by_day).mean(axis=0, dtype=np.float32),
    )


def _filled(window: NetLoad) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the power with gaps at their usual level, its quantiles by time of day, and the usual night's minimum."""
    kw = _within(window.kw, -_MAX_KW, _MAX_KW).astype(np.float32)
    profiles = quantiles(kw, _PROFILE_LEVELS)
    floor_kw = float(quantiles(window.night_min_kw, (0.5,))[0])
    return np.where(np.isnan(kw), profiles[1], kw), profiles, min(max(floor_kw, 0), _MAX_KW)


def _within(values: np.ndarray, low: float, high: float) -> np.ndarray:
    return np.minimum(np.maximum(values, low), high)  # `np.clip` takes longer to check its arguments


def _stack(shape: tuple[int, ...], *channels: np.ndarray | float) -> np.ndarray:
    stacked = np.empty((CHANNELS, *shape), np.float32)
    for row, channel in zip(stacked, channels, strict=True):
        row[:] = channel
    return stacked
