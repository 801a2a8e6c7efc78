"""Homes for choosing between designs, without the appliance-days and waveforms that the detector is scored on.

Every waveform is SIMULATED. Kitchen and laundry power is measured (`nilm/tracebase_6s`, less each day that resembles
one in `ebike/plug_days`), and so is what three homes drew besides their metered appliances. The power of the other
electronics and of the lamps is SIMULATED. The two charge curves are the same as in the scored homes, and some
appliances are the same ones on other days.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import filterfalse, islice
from pathlib import Path

import numpy as np
import polars as pl
from numpy.random import Generator
from scipy.ndimage import uniform_filter1d
from scipy.signal import lfilter, medfilt

from benchmarks.ebike.homes import FRIDGE, TICKS, Appliance, Town, charge_curves
from benchmarks.ebike.measured_town import read_plug_days
from benchmarks.ebike.real_loads import LOOP, Shape
from meterlens_ebike.ml.features.events import join_windows
from meterlens_ebike.ml.features.signatures import BINS, watts
from meterlens_ebike.ml.features.windows import summarize_window
from meterlens_ebike.ml.simulator import appliances, loads
from meterlens_ebike.ml.simulator.charges import STEP_S
from meterlens_ebike.ml.simulator.circuits import Supply
from meterlens_ebike.ml.simulator.loads import Load, log_uniform
from meterlens_ebike.ml.simulator.scenes import Home, Use

SUPPLY = Supply()
WAVEFORMS = {
    appliances.heater: ("coffee_maker", "dishwasher", "dryer", "iron", "kettle", "stove", "toaster"),
    appliances.induction_motor: ("fridge", "freezer"),
    appliances.microwave: ("microwave",),
    appliances.universal_motor: ("washing_machine", "vacuum"),
}
WHOLE_HOMES = ("ukdale_1_6s", "ukdale_3_6s", "refit_2_8s")
_DAYS_OF_A_KIND = 20
_SHAPES_OF_A_KIND = 30
_DAYS_OF_A_HOME = 8
_DAYS_OF_A_DEVICE = 4
_PLUG_STEP_W = 2.1
_MAX_CORRELATION = 0.8
_SMOOTHING_TICKS = 12

Maker = Callable[[Generator, Supply], Load]


def practice_town(data: Path) -> Town:
    rng = np.random.default_rng(1)

    def shapes(make: Maker, fluctuation: float = 0.05, pfc: bool = False) -> list[Shape]:
        return [
            _shape(rng, make(rng, SUPPLY), log_uniform(rng, fluctuation / 20, fluctuation), pfc)
            for _ in range(_SHAPES_OF_A_KIND)
        ]

    plugs = pl.read_parquet(data / "nilm" / "tracebase_6s.parquet")
    is_scored = resemblance_check(np.array(read_plug_days(data)["power_w"].to_list(), float))
    devices = []
    for make, kinds in WAVEFORMS.items():
        drawn = shapes(make, 0.005 if make is appliances.heater else 0.05)
        for kind in kinds:
            unscored = filterfalse(is_scored, _days(plugs.filter(pl.col("appliance") == kind), "trace"))
            devices += _as_devices(FRIDGE if kind == "fridge" else kind, list(islice(unscored, _DAYS_OF_A_KIND)), drawn)
    electronics = [replace(each, is_regulated=True) for each in shapes(appliances.electronics)]
    adapters = shapes(appliances.adapter)  # they start cold, as a charger does
    lamps = shapes(appliances.filament_lamp, 0.005)
    for name in WHOLE_HOMES:
        devices += _as_devices("rest", _unmetered_days(data / "nilm" / f"{name}.parquet"), electronics)
    simulated = [("electronics", 30, 250, 0.3, adapters, 40), ("electronics", 15, 250, 0.3, electronics, 30)]
    simulated += [("adapter", 8, 70, 0.4, adapters, 25), ("lamp", 20, 250, 0.02, lamps, 15)]
    for kind, low_w, high_w, max_wander, drawn, count in simulated:
        devices += [Appliance(kind, _simulated_days(rng, low_w, high_w, max_wander), drawn, 2) for _ in range(count)]
    chargers = [each for pfc in (False, False, True) for each in shapes(partial(loads.charger, pfc=pfc), 0.005, pfc)]
    return Town(devices, chargers, list(charge_curves(data)))


def _as_devices(kind: str, days: list[np.ndarray], shapes: list[Shape]) -> list[Appliance]:
    """Take every few consecutive days as those of one device."""
    firsts = range(0, len(days), _DAYS_OF_A_DEVICE)
    return [Appliance(kind, days[first : first + _DAYS_OF_A_DEVICE], shapes, _DAYS_OF_A_DEVICE) for first in firsts]


def resemblance_check(days: np.ndarray) -> Callable[[np.ndarray], bool]:
    """Make a test of whether a day's power correlates with any of these days', at any shift in time.

    Two copies of one recording start at different times and were sampled at different steps, so they are never
    equal. The test errs towards a match: it also takes out a kettle's day that only looks like a scored one.
    """

    def spectra(power_w: np.ndarray) -> np.ndarray:
        smooth = uniform_filter1d(power_w, _SMOOTHING_TICKS, mode="wrap")
        centred = smooth - smooth.mean(axis=-1, keepdims=True)
        return np.fft.rfft((centred / (np.linalg.norm(centred, axis=-1, keepdims=True) + 1e-9)).astype(np.float32))

    known = spectra(days)
    return lambda day: bool(np.fft.irfft(known * spectra(day).conj()).max() > _MAX_CORRELATION)


def _shape(rng: Generator, load: Load, fluctuation: float, pfc: bool) -> Shape:
    """Record a simulated load, and vary it from cycle to cycle by `fluctuation`, as recordings vary."""
    cycles = join_windows([summarize_window(Home(SUPPLY, [Use(load, 0.1)], rng=rng).window(0, 8))]).cycles[2:]
    power_w = float(watts(cycles[-LOOP:]).mean())
    cycles = cycles / power_w + rng.normal(0, fluctuation, (len(cycles), BINS))
    return Shape(cycles[:-LOOP], cycles[-LOOP:], power_w, pfc)


def _days(readings: pl.DataFrame, by: str | pl.Expr) -> Iterator[np.ndarray]:
    """Yield the first day of each group of readings, at `STEP_S`."""
    for _, day in readings.drop_nulls("power_w").group_by(by, maintain_order=True):
        times_s = day["timestamp"].dt.epoch("s").to_numpy()
        if len(day) > TICKS:
            rows = times_s.searchsorted(times_s[0] + STEP_S * np.arange(TICKS)).clip(max=len(day) - 1)
            yield day["power_w"].to_numpy()[rows].astype(float)


def _unmetered_days(path: Path) -> list[np.ndarray]:
    """Read what a home drew besides its plugs and its base load, smoothed since they were read at other moments."""
    rest = pl.col("aggregate_w") - pl.sum_horizontal(pl.exclude("timestamp", "aggregate_w"))
    readings = pl.read_parquet(path).select("timestamp", power_w=rest)
    days = [medfilt(day, 5) for day in _days(readings, pl.col("timestamp").dt.date())][:_DAYS_OF_A_HOME]
    return [(day - np.quantile(day, 0.05)).clip(0, 400) for day in days]


def _simulated_days(rng: Generator, low_w: float, high_w: float, max_wander: float) -> list[np.ndarray]:
    """Simulate a device that is on for some spells a day, as a plug would read it.

    It warms up and wanders. Like a computer, it may draw more as it boots, and be busy at times and idle at others.
    """
    on_w = log_uniform(rng, low_w, high_w)
    depth = log_uniform(rng, 0.001, max_wander)
    memory = 1 - log_uniform(rng, 0.01, 1)
    warm_up = rng.normal(0, 0.03)
    warm_up_ticks = log_uniform(rng, 30, 300)
    is_computer = rng.random() < max_wander * 1.5
    flicker = rng.uniform(0, 0.5)  # of the plug's last digit
    days = []
    for _ in range(2 * _DAYS_OF_A_DEVICE):
        power_w = np.zeros(TICKS)
        for _ in range(rng.integers(1, 4)):
            spell = power_w[rng.integers(TICKS) :][: round(log_uniform(rng, 300, 20_000) / STEP_S)]
            ticks = np.arange(len(spell))
            booting = is_computer * rng.uniform(0, 0.4) * (ticks < rng.integers(3, 20))
            spell[:] = on_w * (1 + booting + warm_up * (1 - np.exp(-ticks / warm_up_ticks)))
        wander = lfilter([(1 - memory**2) ** 0.5], [1, -memory], rng.standard_t(4, TICKS))
        if is_computer:
            is_busy = np.cumsum(rng.random(TICKS) < 1 / log_uniform(rng, 30, 300)) % 2
            wander = np.where(is_busy, 1 + wander, 0.1 * wander)
        power_w *= np.maximum(1 + depth * wander, 0.1)
        days.append(np.round((power_w / _PLUG_STEP_W + rng.uniform(-flicker, flicker, TICKS)).round() * _PLUG_STEP_W))
    return days
