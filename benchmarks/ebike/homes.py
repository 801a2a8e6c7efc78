"""Composes a home's days from single appliances' power, each drawn with a waveform."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from numpy.random import Generator

from benchmarks.ebike.real_loads import LOOP, Shape
from meterlens_ebike.ml import send_rule
from meterlens_ebike.ml.features.signatures import SINE, distortion, is_distorted, project
from meterlens_ebike.ml.features.windows import WindowSummary, summarize_cycles
from meterlens_ebike.ml.simulator.charges import CHARGES, STEP_S, moving_voltage
from meterlens_shared.series.arrays import DAY_S

TICKS = 8640  # steps in a day
HEARTBEAT_TICKS = 6  # once a minute, the least that a meter may send
BURST_CYCLES = 500
APPLIANCES = 14  # in a home, besides its fridge
FRIDGE = "Refrigerator"
EPOCH_S = 1_777_852_800
MAINS_HZ = 50
VOLTS = 230.0
CHARGING_W = 155  # the measured charges pass this as they start
CURVES = ("bosch", "flat", "steep", "tapering", "multi_stage", "pulsed")
LOST_SHARE = 0.2  # of bursts, a charger's or not, so that a lost burst does not give a charger away
UNPLUGGED_SHARE = 0.3  # of charges, that are cut short after 40 minutes or more
MAX_CHARGE_TICKS = 8 * 360
MAX_SHIFT_TICKS = 2 * 360  # by which an appliance's day is moved
SAG_PER_W = 0.3 / VOLTS**2  # behind a supply of 0.3 ohms
HARMONICS_EXPONENT = 0.3  # a rectifier's pulse narrows as the voltage rises
RESISTIVE_MISFIT = 0.05
# Of a charger, at which an alert counts as its own.
MIN_LEVEL = 0.4
MAX_LEVEL = 2


@dataclass(frozen=True)
class Session:
    """One charge, as it really was."""

    on_s: float
    off_s: float
    energy_wh: float
    pfc: bool
    plug_in_sent: bool
    curve: str
    signature: np.ndarray  # the charger's, at its first power

    def is_like(self, signature: np.ndarray) -> bool:
        """Tell whether a load is mostly this charger, and not another that came on while it ran."""
        harmonics = distortion if is_distorted(self.signature) else np.asarray
        along, across = project(harmonics(signature), harmonics(self.signature))
        return MIN_LEVEL < along < MAX_LEVEL and across < along / 2


@dataclass(frozen=True)
class Day:
    number: int  # of the home's days, from 0
    windows: list[WindowSummary]
    session: Session | None


@dataclass(frozen=True)
class Appliance:
    """One device's days, and the waveforms that it may be drawn with."""

    kind: str
    days: Sequence[np.ndarray]
    shapes: list[Shape]
    weight: int  # how often it is drawn for a home


@dataclass(frozen=True)
class Town:
    """`curves` are the measured charges, relative to their start."""

    appliances: list[Appliance]
    chargers: list[Shape]
    curves: list[np.ndarray]

    def home(self, seed: int, days: int, charge_every: int = 2) -> Iterator[Day]:
        """Compose a home's days. It keeps its devices and its charger, and charges every few days."""
        rng = np.random.default_rng(seed)
        weights = np.array([each.weight for each in self.appliances])
        fridge_weights = weights * [each.kind == FRIDGE for each in self.appliances]
        rows = rng.choice(len(weights), APPLIANCES, p=weights / weights.sum()).tolist()
        rows.append(rng.choice(len(weights), p=fridge_weights / fridge_weights.sum()))
        home = [self.appliances[row] for row in rows]
        charger = rng.choice(self.chargers)
        shapes = [*(rng.choice(each.shapes) for each in home), charger]
        curve = CURVES[seed % len(CURVES)]
        for number in range(days):
            start_s = EPOCH_S + number * DAY_S
            watts = np.array([*(_any_day(rng, each) for each in home), np.zeros(TICKS)])
            is_sent = rng.random(TICKS) >= LOST_SHARE
            session = None
            on = -1
            if (seed // len(CURVES) + number) % charge_every == 0:
                power_w = self._charge(rng, curve) * charger.power_w
                on = int(rng.integers(360, TICKS - len(power_w) - 60))
                watts[-1, on : on + len(power_w)] = power_w
                on_s = start_s + on * STEP_S
                off_s = on_s + len(power_w) * STEP_S
                energy_wh = power_w.sum() * STEP_S / 3600
                signature = charger.running.mean(axis=0) * charger.power_w
                session = Session(on_s, off_s, energy_wh, charger.pfc, bool(is_sent[on]), curve, signature)
            yield Day(number, list(_windows(rng, start_s, watts, shapes, is_sent, on)), session)

    def _charge(self, rng: Generator, curve: str) -> np.ndarray:
        levels = self.curves[rng.integers(len(self.curves))] if curve == "bosch" else CHARGES[curve](rng)
        is_unplugged = rng.random() < UNPLUGGED_SHARE
        return levels[: rng.integers(240, max(len(levels), 241)) if is_unplugged else MAX_CHARGE_TICKS][
            :MAX_CHARGE_TICKS
        ]


def charge_curves(data: Path) -> Iterator[np.ndarray]:
    """Yield each measured charge, relative to its start. One charges two batteries in turn, with a dip between."""
    measured = pl.read_csv(data / "ebike" / "ebike_charge_curves.csv")
    for _, session in measured.group_by("session", maintain_order=True):
        power_w = np.interp(np.arange(0, session["t_s"].max(), STEP_S), session["t_s"], session["power_w"])
        on = np.flatnonzero(power_w > CHARGING_W)[0] + 6
        yield power_w[on : np.flatnonzero(power_w > 10)[-1]] / power_w[on]


def _any_day(rng: Generator, appliance: Appliance) -> np.ndarray:
    day = appliance.days[rng.integers(len(appliance.days))]
    return np.roll(day, rng.integers(-MAX_SHIFT_TICKS, MAX_SHIFT_TICKS))


def _voltage_exponent(shape: Shape) -> float:
    """Guess from its waveform how a load's power goes with the voltage: a heater's as its square, a motor's as it."""
    signature = shape.running.mean(axis=0)
    if shape.pfc or shape.is_regulated or is_distorted(signature):
        return 0
    return 2 if project(signature, SINE)[1] < RESISTIVE_MISFIT else 1


def _windows(
    rng: Generator, start_s: float, watts: np.ndarray, shapes: list[Shape], is_sent: np.ndarray, plug_in: int
) -> Iterator[WindowSummary]:
    """Yield what the send rule sends, with a short window in place of each burst that is lost.

    The last load is the charger, which has an inrush only at the tick `plug_in`. The changes within one step of the
    data fall at random within four seconds.
    """
    rises = np.diff(watts, prepend=np.inf).max(axis=0) >= send_rule.RISE_W
    swells = moving_voltage(rng, TICKS) - SAG_PER_W * watts.sum(axis=0)
    gains = swells ** np.array([_voltage_exponent(shape) for shape in shapes])[:, None]
    running = np.array([shape.running for shape in shapes])
    flat_running = running.reshape(len(shapes), -1)
    noise = rng.normal(0, 1, (2 * BURST_CYCLES, running.shape[-1]))
    for tick in np.flatnonzero(rises | (np.arange(TICKS) % HEARTBEAT_TICKS == 0)).tolist():
        at_s = start_s + tick * STEP_S
        now_w = watts[:, tick] * gains[:, tick]
        offset = int(rng.integers(BURST_CYCLES))
        if rises[tick] and is_sent[tick]:
            earlier_w = watts[:, tick - 1] * gains[:, tick]
            cycles = (earlier_w @ flat_running).reshape(LOOP, -1)[(np.arange(BURST_CYCLES) + offset) % LOOP]
            for load in np.flatnonzero(np.abs(now_w - earlier_w) > 5):
                from_off = tick == plug_in if load == len(shapes) - 1 else earlier_w[load] < 0.2 * now_w[load]
                at = int(rng.integers(100, 300))
                step_w = now_w[load] - earlier_w[load]
                cycles[at:] += step_w * shapes[load].cycles(BURST_CYCLES - at, from_off, at + offset)
            at_s -= 4
        else:
            cycles = (now_w @ flat_running).reshape(LOOP, -1)[offset % (LOOP // 2) :][:10]
            at_s += 5
        cycles = cycles + (swells[tick] ** HARMONICS_EXPONENT - 1) * distortion(cycles) + noise[offset:][: len(cycles)]
        yield summarize_cycles(at_s, len(cycles) / MAINS_HZ, MAINS_HZ, VOLTS * float(swells[tick]), cycles)
