"""One meter's stored data as estimates: appliances from fine power, or categories from readings."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from meterlens_nilm import repository
from meterlens_nilm.ml.appliances import SOLAR, UNEXPLAINED
from meterlens_nilm.ml.categories import Totals, category_totals
from meterlens_nilm.ml.disaggregation import Network, disaggregate
from meterlens_nilm.ml.equipment.profile import Profile
from meterlens_nilm.ml.features.export import EXPORT_CONTEXT_S, lift_above_export
from meterlens_nilm.ml.features.grid import CELL_S, MAX_BRIDGED_GAP_S, durations, energy_kwh, median_step_s
from meterlens_nilm.ml.model import Model
from meterlens_nilm.ml.runs import find_bursts, join_into_runs
from meterlens_shared.consumption.spans import Span
from meterlens_shared.platform import Platform
from meterlens_shared.registry.live import Live
from meterlens_shared.series.arrays import DAY_S, HOUR_S, Samples

# Power is read this much at a time, which bounds memory however long the period is.
_READ_S = 7 * DAY_S


class Run(NamedTuple):
    start_s: int
    appliance: str
    duration_s: int
    kwh: float


class _Block(NamedTuple):
    """Power as it was read, with margins so wide that the cuts change nothing."""

    power: Samples
    duration_s: np.ndarray
    own: slice  # the samples inside the margins


class _Piece(NamedTuple):
    """A block's estimates, without its margins."""

    time_s: np.ndarray
    duration_s: np.ndarray
    used_w: np.ndarray  # the mains and `solar_w`
    solar_w: np.ndarray
    appliances_w: np.ndarray


@dataclass(frozen=True)
class ApplianceSource:
    """A span of power that is disaggregated as it is read. Its usable part ends at `last_s`, at steps of `step_s`."""

    platform: Platform
    span: Span
    live: Live[Model]
    last_s: int
    step_s: float

    @classmethod
    def open(cls, platform: Platform, span: Span, live: Live[Model]) -> Self | None:
        """Look back for the span's latest power at a usable step, and return None if it has none."""
        for until_s in range(span.last_s, span.first_s, -_READ_S):
            power, duration_s = _read_usable_power(platform, span, until_s - _READ_S, until_s)
            if len(power):
                return cls(platform, span, live, int(power.time[-1] + duration_s[-1]), median_step_s(duration_s))
        return None

    @property
    def first_s(self) -> int:
        return self.span.first_s

    @property
    def network(self) -> Network:
        return self.live.model.network

    def totals(self, edges: np.ndarray) -> Totals:
        """Sum each appliance's energy, the unexplained rest and any solar output between the edges."""
        names = (*self.network.appliances, UNEXPLAINED, SOLAR)
        sums = np.zeros((len(names) + 1, len(edges) - 1))
        for block in self._blocks(int(edges[0]), int(edges[-1])):
            step = np.searchsorted(edges, block.power.time[block.own], "right") - 1
            # Keyed by the samples themselves, so that new power costs only the weeks that it changes.
            arrays = block.power.time, block.power.value, block.duration_s, step - step[0]
            digest = hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()
            key = ("nilm-block", self.live.identity, digest, block.own.start)
            sums[:, step[0] : step[-1] + 1] += self.platform.cache.get(key, partial(self._sum, block, step - step[0]))
        kwh = {name: own for name, own in zip(names, sums[:-1], strict=True) if name != SOLAR or own.any()}
        return Totals(kwh, sums[-1])

    def runs(self, since_s: int, until_s: int) -> list[Run]:
        """List the runs that start in the period, in order, each followed for up to a day past its end."""
        bursts = {name: [np.empty((0, 3))] for name in self.network.appliances}
        # The hour before shows whether a run was already under way.
        for piece in map(self._disaggregate, self._blocks(since_s - HOUR_S, until_s + DAY_S)):
            for name, power_w in zip(bursts, piece.appliances_w, strict=True):
                bursts[name].append(find_bursts(name, piece.time_s, piece.duration_s, power_w))
        return sorted(
            Run(int(start_s), name, int(end_s - start_s), kwh)
            for name, parts in bursts.items()
            for start_s, end_s, kwh in join_into_runs(name, np.concatenate(parts)).tolist()
            if since_s <= start_s < until_s
        )

    def _blocks(self, since_s: int, until_s: int) -> Iterator[_Block]:
        """Read a period in blocks, which are cut at the same times whatever the period."""
        margin_s = (self.network.context + self.network.block) * CELL_S + MAX_BRIDGED_GAP_S + EXPORT_CONTEXT_S
        since_s = max(since_s, self.first_s)
        until_s = min(until_s, self.last_s)
        for cut_s in range(since_s // _READ_S * _READ_S, until_s, _READ_S):
            start_s = max(cut_s, since_s)
            stop_s = min(cut_s + _READ_S, until_s)
            power, duration_s = _read_usable_power(self.platform, self.span, start_s - margin_s, stop_s + margin_s)
            own = slice(*np.searchsorted(power.time, [start_s, stop_s]).tolist())
            if len(power[own]):
                yield _Block(power, duration_s, own)

    def _disaggregate(self, block: _Block) -> _Piece:
        power, duration_s, own = block
        used_w, solar_w = lift_above_export(power.time, power.value)
        estimate = disaggregate(self.network, power.time, duration_s, used_w)
        return _Piece(power.time[own], duration_s[own], used_w[own], solar_w[own], estimate[:, own])

    def _sum(self, block: _Block, step: np.ndarray) -> np.ndarray:
        """Sum the kWh of the appliances, the unexplained rest and solar output, and then the seconds read, by step."""
        piece = self._disaggregate(block)
        unexplained_w = np.maximum(piece.used_w - piece.appliances_w.sum(axis=0), 0)
        kwh = [energy_kwh(own, piece.duration_s) for own in (*piece.appliances_w, unexplained_w, -piece.solar_w)]
        return np.array([np.bincount(step, values) for values in (*kwh, piece.duration_s)])


def _read_usable_power(platform: Platform, span: Span, since_s: int, until_s: int) -> tuple[Samples, np.ndarray]:
    """Read a span's samples with their durations, less those that stand alone or last past a change of customer."""
    part = span.between(since_s, until_s)
    power = repository.read_power(platform, span.meter.id, part.first_s, part.last_s)
    duration_s = durations(power.time)
    usable = (duration_s > 0) & (power.time + duration_s <= span.tenure.until_s)
    return power[usable], duration_s[usable]


@dataclass(frozen=True)
class CategorySource:
    """A span's readings, from `first_s` to `last_s`, which its supply's profile splits into categories."""

    span: Span
    profile: Profile
    first_s: int
    last_s: int

    @classmethod
    def of(cls, span: Span, profile: Profile) -> Self | None:
        """Take one meter's part of a supply, or return None if it has no readings of an hour or shorter."""
        readings = profile.data.imported.within(span.first_s, span.last_s)
        return cls(span, profile, int(readings.start[0]), int(readings.end[-1])) if len(readings) else None

    def totals(self, edges: np.ndarray) -> Totals:
        """Sum each category's energy between the edges."""
        return category_totals(self.profile, edges, self.span.first_s, self.span.last_s)


Source = ApplianceSource | CategorySource
