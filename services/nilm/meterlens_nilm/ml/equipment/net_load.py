"""A supply's import less export by local day and half-hour, which is all that the equipment model sees."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from meterlens_shared.ml.sun import Location, SunPosition, sun_position
from meterlens_shared.series.arrays import DAY_S, HOUR_S

SLOT_S = 1800
SLOTS = DAY_S // SLOT_S
SLOT_H = SLOT_S / HOUR_S
WINDOW_DAYS = 28  # what is usual for a home is judged over this many days
FORTNIGHT_DAYS = 14
_NIGHT_H = 4  # on either side of solar midnight
_MIDDAY_H = 3  # on either side of solar noon


@dataclass(frozen=True)
class NetLoad:
    """Consecutive local days of one supply. Night and midday are placed by the first day's clock."""

    kw: np.ndarray  # days × half-hours, NaN in gaps
    has_export: np.ndarray  # by day: whether export is read. Where it is not, `kw` is import alone
    midnight_s: np.ndarray  # by day, in UTC
    location: Location

    def __len__(self) -> int:
        return len(self.kw)

    def __getitem__(self, days: slice) -> Self:
        return type(self)(self.kw[days], self.has_export[days], self.midnight_s[days], self.location)

    @cached_property
    def coverage(self) -> np.ndarray:
        """The share of each day that was read."""
        return np.isfinite(self.kw).mean(axis=1)

    @property
    def night_slots(self) -> np.ndarray:
        return self._hours_from_noon >= 12 - _NIGHT_H

    @property
    def midday_slots(self) -> np.ndarray:
        return self._hours_from_noon <= _MIDDAY_H

    @cached_property
    def min_kw(self) -> np.ndarray:
        return np.fmin.reduce(self.kw, axis=1)

    @cached_property
    def night_min_kw(self) -> np.ndarray:
        """Each day's lowest power in the dark, which panels do not hide."""
        return np.fmin.reduce(self.kw[:, self.night_slots], axis=1)

    def sun(self, days: slice | np.ndarray = slice(None)) -> SunPosition:
        """Find the sun in the middle of each half-hour."""
        return sun_position(self.midnight_s[days, None] + (np.arange(SLOTS) + 0.5) * SLOT_S, self.location)

    @cached_property
    def _hours_from_noon(self) -> np.ndarray:
        solar_hour = self.midnight_s[0] % DAY_S / HOUR_S + self.location.longitude / 15 + (np.arange(SLOTS) + 0.5) / 2
        return np.abs(solar_hour % 24 - 12)


def quantiles(values: np.ndarray, levels: tuple[float, ...]) -> np.ndarray:
    """Take quantiles along the first axis, passing over NaN. Where all are NaN, give 0.

    `np.nanquantile` takes a hundred times as long on arrays this small.
    """
    ordered = np.sort(values, axis=0)
    if np.isfinite(ordered[-1]).all():  # NaN sorts last
        return ordered[[round(level * (len(values) - 1)) for level in levels]]
    known = np.isfinite(values).sum(axis=0)
    ranks = np.rint(np.multiply.outer(levels, np.maximum(known - 1, 0))).astype(int)
    return np.where(known > 0, np.take_along_axis(ordered, ranks, axis=0), 0)
