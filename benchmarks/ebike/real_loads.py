"""Recorded waveforms as per-cycle signatures, scaled to one watt."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from meterlens_ebike.ml.features.events import join_windows
from meterlens_ebike.ml.features.signatures import watts
from meterlens_ebike.ml.features.windows import Window, summarize_window

LOOP = 24  # even, since some loads alternate from cycle to cycle


@dataclass(frozen=True)
class Shape:
    """`start` is empty for a load that was recorded running. After it, `running` repeats."""

    start: np.ndarray
    running: np.ndarray
    power_w: float
    pfc: bool
    is_regulated: bool = False  # whether it is known to keep its power when the voltage moves

    def cycles(self, count: int, from_off: bool, offset: int = 0) -> np.ndarray:
        cycles = self.running[(np.arange(count) + offset) % LOOP]
        if from_off:
            cycles[: len(self.start)] = self.start[:count]
        return cycles


def read_shapes(folder: Path, name: str) -> dict[str, list[Shape]]:
    """Read a waveform set's recordings, by appliance."""
    with np.load(folder / f"{name}.npz") as arrays:
        all_volts = arrays["v"]
        all_amps = arrays["i"]
    shapes = defaultdict(list)
    for row in pl.read_csv(folder / f"{name}_index.csv").iter_rows(named=True):
        span = slice(row["offset"], row["offset"] + row["n"])
        volts = all_volts[span] / all_volts[span].std() * 230  # one set's voltage reads low
        cycles = join_windows(
            [summarize_window(Window(0, row["fs"], 50, volts, all_amps[span] * row["i_scale"]), 60)]
        ).cycles
        if row["onset"] >= 0:
            cycles = cycles[row["onset"] * 50 // row["fs"] - 3 :]
            level = np.abs(watts(cycles))
            cycles = cycles[: np.flatnonzero(level > 0.3 * np.median(level[5:60]))[-1] - 2]  # before any switch-off
        power_w = float(watts(cycles[-LOOP:]).mean())
        start = cycles[:-LOOP] if row["onset"] >= 0 else cycles[:0]
        shapes[row["appliance"]].append(
            Shape(start / power_w, cycles[-LOOP:] / power_w, abs(power_w), bool(row.get("pfc")))
        )
    return shapes
