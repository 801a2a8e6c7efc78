"""Composes homes whose equipment is known: a real home's load, with equipment added, as a meter would read it."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from meterlens_nilm.ml.equipment.net_load import SLOT_H, SLOT_S, SLOTS, NetLoad
from meterlens_nilm.ml.equipment.supply import SupplyData
from meterlens_nilm.ml.training.equipment import loads
from meterlens_nilm.ml.training.equipment.public_data import YEAR_DAYS, Corpus
from meterlens_shared.ml.sun import Location
from meterlens_shared.series.arrays import DAY_S, HOUR_S, Intervals, Samples

_NEW_YEAR_S = 1_356_998_400  # 2013, the year of the real homes


@dataclass(frozen=True)
class Shares:
    """The chance that a home is given each kind of equipment."""

    ev: float = 0.35
    ebike: float = 0.4
    solar: float = 0.15
    new: float = 0.15  # that a piece of equipment arrives during the readings
    plain: float = 0.45  # that a home is given no heating, cooling or other large load
    unusual: float = 0  # that a home with panels, or at half this chance one with an EV, is a hard case
    misleading: float = 0  # that a home's own load has a pattern that hides panels, or looks like them
    hybrid: float = 0  # that an EV takes small charges, as a plug-in hybrid does
    outbuilding: float = 0  # that the meter has the equipment and some standby, but no home's load
    min_solar_kw: float = 1


@dataclass(frozen=True)
class ComposedHome:
    load: NetLoad
    use_kw: np.ndarray  # all that the home used, from the grid and from its panels
    kw: dict[str, np.ndarray]  # by the name of the equipment that it has
    rated_kw: dict[str, float]
    temp_c: np.ndarray

    def as_read(self) -> SupplyData:
        """Turn the home into the readings and the weather that the store would hold."""
        first_s = int(self.load.midnight_s[0])
        start = first_s + SLOT_S * np.arange(self.load.kw.size)
        net = Intervals(start, start + SLOT_S, self.load.kw.ravel() * SLOT_H, np.zeros(len(start), np.uint8))
        net = net[np.isfinite(net.kwh)]
        exported = replace(net, kwh=np.maximum(-net.kwh, 0)) if self.load.has_export[0] else Intervals.empty()
        timezone = f"Etc/GMT{(first_s // HOUR_S + 12) % 24 - 12:+d}"
        weather = Samples(start, self.temp_c.ravel())
        return SupplyData(replace(net, kwh=np.maximum(net.kwh, 0)), exported, weather, timezone, self.load.location)


class Composer:
    def __init__(self, corpus: Corpus, rng: Generator, shares: Shares) -> None:
        self.corpus = corpus
        self.rng = rng
        self.shares = shares
        self._homes = list(corpus.homes.values())

    def compose(self, days: int) -> ComposedHome:
        """Compose a home's readings for these many days, from a random day of the year on."""
        rng = self.rng
        day = (rng.integers(YEAR_DAYS) + np.arange(days)) % YEAR_DAYS
        location = Location(rng.uniform(27, 56), rng.uniform(-22, 8))  # the longitude shifts noon on the clock
        midnight_s = _NEW_YEAR_S + DAY_S * day
        has_solar = rng.random() < self.shares.solar
        roof = None
        if has_solar and rng.random() < 0.25:
            roof = self.corpus.roofs[rng.integers(len(self.corpus.roofs))]
            location = roof.location
            midnight_s = roof.midnight_s[day]
        temp_c = loads.temperature(rng, day, location.latitude)

        is_plain = rng.random() < self.shares.plain
        kw = {} if is_plain else self._other_loads(temp_c, abs(location.latitude))
        rated_kw = {}
        if rng.random() < self.shares.ev:
            scale = rng.uniform(0.5, 0.8) if self.shares.hybrid and rng.random() < self.shares.hybrid else 1
            power, rated_kw["ev"] = loads.ev(rng, days, self.corpus.drivers, scale)
            if self.shares.unusual and rng.random() < self.shares.unusual / 2:
                power = loads.seldom(rng, power)
            kw["ev"] = self._maybe_new(power)
        if rng.random() < self.shares.ebike:
            kw["ebike"] = self._maybe_new(loads.ebike(rng, days, self.corpus.ebike_curve))
        base_kw = self._base(day, is_plain)
        if self.shares.outbuilding and rng.random() < self.shares.outbuilding:
            base_kw = np.full(base_kw.shape, rng.exponential(0.03))
        place = NetLoad(base_kw, np.ones(days, bool), midnight_s, location)
        if self.shares.misleading and rng.random() < self.shares.misleading:
            base_kw = self._misleading(place)
        use_kw = base_kw + sum(kw.values())

        net_kw = use_kw
        if has_solar:
            output = 0.8 * roof.output[day] if roof else loads.panels(rng, place.sun(), temp_c, location.latitude)
            rated_kw["solar"] = loads.log_uniform(rng, self.shares.min_solar_kw, 10)
            kw["solar"] = self._maybe_new(rated_kw["solar"] * output)
            if rng.random() < 0.4:  # owners move their chores into the sunny hours
                use_kw = use_kw + rng.exponential(0.6) * output * np.nan_to_num(self._base(day, is_plain=True))
            if self.shares.unusual and rng.random() < self.shares.unusual:
                use_kw, kw["solar"] = self._unusual_with_panels(use_kw, kw["solar"], temp_c)
            net_kw = use_kw - kw["solar"]
        has_export = rng.random() < (0.65 if has_solar else 0.2)
        if has_solar and not has_export:
            net_kw = self._import_alone(use_kw, kw["solar"])
        if rng.random() < 0.3:  # the meter has no coordinates, and its zone's chief city stands in
            location = Location(location.latitude + rng.normal(0, 3), location.longitude + rng.normal(0, 5))
        if rng.random() < 0.35:
            net_kw = _hourly(net_kw)
            use_kw = _hourly(use_kw)
            kw = {name: _hourly(power) for name, power in kw.items()}
        load = NetLoad(self._with_gaps(net_kw), np.full(days, has_export), midnight_s, location)
        return ComposedHome(load, use_kw, kw, rated_kw, temp_c)

    def _base(self, day: np.ndarray, is_plain: bool) -> np.ndarray:
        """Take a real home's days, rescaled and shifted so that it cannot be learnt by heart, or add two homes up."""
        rng = self.rng
        first, second = (self._homes[number][day] for number in rng.integers(len(self._homes), size=2))
        base = np.roll(first, rng.integers(-2, 3)) * rng.lognormal(0, 0.2)
        if is_plain:
            return base + rng.exponential(0.01)
        if rng.random() < 0.1:  # unlike any real home here, so that the networks do not rely on their texture
            return np.nan_to_num(second).mean(axis=0) * rng.uniform(0.5, 1.5, base.shape) * rng.uniform(0.7, 2.5)
        return base + second * rng.uniform(0, 1.3) * (rng.random() < 0.6) + rng.exponential(0.07)

    def _other_loads(self, temp_c: np.ndarray, latitude: float) -> dict[str, np.ndarray]:
        rng = self.rng
        days = len(temp_c)
        chances = {
            "air_conditioning": (0.85 if latitude < 42 else 0.2, lambda: loads.air_conditioning(rng, temp_c)),
            "electric_heating": (0.35, lambda: loads.heating(rng, temp_c)),
            "water_heater": (0.25, lambda: loads.water_heater(rng, days)),
            "pool_pump": (0.15, lambda: loads.pool_pump(rng, days)),
            "dryer_or_oven": (0.4, lambda: loads.dryer_or_oven(rng, days)),
        }
        return {name: simulate() for name, (chance, simulate) in chances.items() if rng.random() < chance}

    def _misleading(self, base: NetLoad) -> np.ndarray:
        """Change a home's load so that it dips by day without panels, or that their dips are hard to see."""
        rng = self.rng
        days = len(base)
        kw = base.kw
        if rng.random() < 0.25:  # shift work
            kw = np.roll(kw, rng.integers(SLOTS))
        if rng.random() < 0.25:  # next to no standby
            kw = np.maximum(kw - rng.uniform(0.6, 1.5) * np.fmin.reduce(kw, axis=1, keepdims=True), 0)
        elif rng.random() < 0.25:  # a large one
            kw = kw + loads.log_uniform(rng, 0.1, 1.2) * rng.lognormal(0, rng.uniform(0, 0.25), kw.shape)
        if rng.random() < 0.2:  # lamps from dusk to dawn
            kw = kw + loads.log_uniform(rng, 0.02, 0.6) * np.clip(0.5 - 10 * base.sun().up, 0, 1)
        if rng.random() < 0.25:
            kw = kw + loads.overnight_load(rng, days)
        if rng.random() < 0.15:  # things are switched off while everyone is out
            kw = kw * (1 - rng.uniform(0.3, 1) * loads.hours_out(rng, days))
        if rng.random() < 0.15:  # the meter drops readings to nothing
            kw = kw * (rng.random(kw.shape) > loads.log_uniform(rng, 0.002, 0.1))
        if rng.random() < 0.2:  # the home stands empty for a while, or is switched off
            kw = kw.copy()
            kw[rng.integers(days) :][: rng.integers(days)] = rng.choice([0, rng.exponential(0.05)])
        return kw

    def _unusual_with_panels(
        self, use_kw: np.ndarray, solar_kw: np.ndarray, temp_c: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the use and the output of a home that is large, busy by day or has a battery, or of failing panels."""
        rng = self.rng
        days = len(use_kw)
        if rng.random() < 0.5:
            use_kw = use_kw * rng.uniform(1, 2)
        if rng.random() < 0.5:
            use_kw = use_kw + loads.daytime_load(rng, days)
        if rng.random() < 0.4:
            use_kw = use_kw + loads.air_conditioning(rng, temp_c + rng.uniform(0, 6))
        if rng.random() < 0.25:  # the meter's clock is out
            solar_kw = np.roll(solar_kw, rng.integers(-3, 4))
        if rng.random() < 0.15:  # the inverter is down for a while
            solar_kw = solar_kw.copy()
            solar_kw[rng.integers(days) :][: rng.integers(2, max(days // 4, 3))] = 0
        if rng.random() < 0.25:
            use_kw = use_kw + loads.battery(rng, np.nan_to_num(solar_kw - use_kw))
        return use_kw, solar_kw

    def _maybe_new(self, kw: np.ndarray) -> np.ndarray:
        if self.rng.random() < self.shares.new:
            kw[: self.rng.integers(len(kw) - 6)] = 0
        return kw

    def _import_alone(self, use_kw: np.ndarray, solar_kw: np.ndarray) -> np.ndarray:
        """Read the import. Load comes in bursts, so a half-hour can import although it exports on balance."""
        burst_kw = self.rng.uniform(0, 0.7) * (use_kw - np.fmin.reduce(use_kw, axis=1, keepdims=True))
        share = self.rng.uniform(0.1, 0.5, use_kw.shape)
        calm_kw = use_kw - burst_kw - solar_kw
        return share * np.maximum(calm_kw + burst_kw / share, 0) + (1 - share) * np.maximum(calm_kw, 0)

    def _with_gaps(self, kw: np.ndarray) -> np.ndarray:
        read = kw.round(3).ravel()
        for start in self.rng.integers(read.size, size=self.rng.poisson(len(kw) / 60)):
            read[start : start + int(loads.log_uniform(self.rng, 1, 8 * SLOTS))] = np.nan
        return read.reshape(kw.shape)


def _hourly(kw: np.ndarray) -> np.ndarray:
    return np.repeat((kw[:, ::2] + kw[:, 1::2]) / 2, 2, axis=1)
