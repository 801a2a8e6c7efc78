"""Composes a home's day from single appliances' measured power, each drawn with a recorded waveform."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.ebike.real_loads import LOOP, Shape, read_shapes
from meterlens_ebike import send_rule
from meterlens_ebike.windows import Digest, condense

STEP_S, TICKS = 10, 8640
HEARTBEAT_TICKS = 6  # once a minute, the least that a meter may send
BURST_CYCLES = 500
APPLIANCES = 14  # and a fridge
EPOCH_S = 1_777_852_800

# Each class of `plug_days` takes one of these recordings. `switch_on` ones have their real start. `steady` ones, and
# the `running` laptop, come on in one cycle, as from standby.
WAVEFORMS = {
    "switch_on/kettle": "WaterKettle Coffeemaker BeanToCupCoffeemaker Cookingstove Dishwasher Iron Printer",
    "switch_on/toaster": "Toaster",
    "switch_on/halogen_lamp": "Lamp",
    "switch_on/microwave": "MicrowaveOven",
    "switch_on/fridge": "Refrigerator",
    "switch_on/coffee_grinder": "Washingmachine Breadcutter VacuumCleaner",
    "switch_on/laptop": "PC-Laptop",
    "steady/water_dispenser": "WaterFountain",
    "steady/desktop_pc": "PC-Desktop RemoteDesktop Playstation3",
    "steady/tv": "TV-LCD",
}
OTHER_ELECTRONICS = "running/laptop"
COLD_STARTERS = ("PC-Desktop", "RemoteDesktop", "Playstation3", "TV-LCD", "TV-CRT", "Monitor-CRT", "Monitor-TFT")


@dataclass(frozen=True)
class Session:
    on_s: float
    off_s: float
    energy_wh: float
    pfc: bool
    plug_in_sent: bool


class Town:
    """With `cold_starts`, every computer and screen is a plain rectifier that starts as the recorded laptop does."""

    def __init__(self, data: Path, cold_starts: bool = False) -> None:
        folder = data / "ebike"
        days = pl.read_parquet(folder / "plug_days.parquet")
        self.classes, self.watts = days["appliance"].to_numpy(), np.array(days["power_w"].to_list(), float)
        self.shapes = {
            f"{name}/{appliance}": shapes
            for name in ("switch_on", "steady")
            for appliance, shapes in read_shapes(folder, name).items()
        }
        laptops = self.shapes["switch_on/laptop"]
        self.shapes[OTHER_ELECTRONICS] = [Shape(s.start[:0], s.running, s.power_w, False) for s in laptops]
        self.waveform = {name: waveform for waveform, names in WAVEFORMS.items() for name in names.split()}
        if cold_starts:
            self.waveform |= dict.fromkeys(COLD_STARTERS, "switch_on/laptop")
        (self.chargers,) = read_shapes(folder, "simulated_chargers").values()
        self.curves = list(_charge_curves(folder / "ebike_charge_curves.csv"))

    def day(self, seed: int, with_charger: bool, plug_in_sent: bool = True) -> tuple[list[Digest], Session | None]:
        rng = np.random.default_rng(seed)
        rows = [*rng.choice(len(self.classes), APPLIANCES), rng.choice(np.flatnonzero(self.classes == "Refrigerator"))]
        shapes = [rng.choice(self.shapes[self.waveform.get(self.classes[row], OTHER_ELECTRONICS)]) for row in rows]
        watts, session, unsent = self.watts[rows], None, -1
        if with_charger:
            charger, curve = rng.choice(self.chargers), self.curves[rng.integers(len(self.curves))]
            on = int(rng.integers(360, TICKS - len(curve) - 60))
            power_w = np.pad(curve * charger.power_w, (on, TICKS - on - len(curve)))
            shapes, watts, unsent = [*shapes, charger], np.vstack((watts, power_w)), -1 if plug_in_sent else on
            on_s, off_s = EPOCH_S + on * STEP_S, EPOCH_S + (on + len(curve)) * STEP_S
            session = Session(on_s, off_s, power_w.sum() * STEP_S / 3600, charger.pfc, plug_in_sent)
        return list(_windows(rng, watts, shapes, unsent)), session


def _charge_curves(path: Path) -> Iterator[np.ndarray]:
    """Each battery's measured charge, relative to its start. One session charges two in turn, with a dip between."""
    for _, session in pl.read_csv(path).group_by("session", maintain_order=True):
        power_w = np.interp(np.arange(0, session["t_s"].max(), STEP_S), session["t_s"], session["power_w"])
        on = np.flatnonzero(power_w > 155)[0] + 6
        yield power_w[on : np.flatnonzero(power_w > 10)[-1]] / power_w[on]


def _windows(rng: np.random.Generator, watts: np.ndarray, shapes: list[Shape], unsent: int) -> Iterator[Digest]:
    """What the send rule sends. The changes within one step of the data fall at random within four seconds."""
    rises = np.diff(watts, prepend=np.inf).max(axis=0) >= send_rule.RISE_W
    running = np.array([shape.running for shape in shapes])
    for tick in np.flatnonzero(rises | (np.arange(TICKS) % HEARTBEAT_TICKS == 0)).tolist():
        at_s, now_w, offset = EPOCH_S + tick * STEP_S, watts[:, tick], int(rng.integers(LOOP))
        if not rises[tick] or tick == unsent:
            cycles = np.tensordot(now_w, running[:, offset // 2 : offset // 2 + 10], 1)
            yield condense(at_s + 5.0, 0.2, 50, 230.0, cycles + rng.normal(0, 1, cycles.shape))
            continue
        earlier_w, loop = watts[:, tick - 1], (np.arange(BURST_CYCLES) + offset) % LOOP
        changed = np.flatnonzero(np.abs(now_w - earlier_w) > 5)
        cycles = np.tensordot(earlier_w, running, 1)[loop]
        for load in changed:
            step_w, from_off = now_w[load] - earlier_w[load], earlier_w[load] < 0.2 * now_w[load]
            at = int(rng.integers(100, 300))
            cycles[at:] += step_w * shapes[load].cycles(BURST_CYCLES - at, from_off, at + offset)
        yield condense(at_s - 4, BURST_CYCLES / 50, 50, 230.0, cycles + rng.normal(0, 1, cycles.shape))
