"""Time series as plain arrays. Times are whole seconds since 1970 UTC, in int64, and rise."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Literal, NamedTuple, Self

import numpy as np

HOUR_S = 3600
DAY_S = 86400

Channel = Literal["import", "export"]


class Quality(IntEnum):
    """Ordered from best to worst, so that a sum of intervals takes the highest of its parts."""

    ACTUAL = 0
    ESTIMATED = 1
    SUBSTITUTED = 2
    IMPLAUSIBLE = 3


@dataclass(frozen=True)
class Columns:
    """Arrays of one length. A selection may share them, so nothing may write into them."""

    def __len__(self) -> int:
        return len(getattr(self, next(iter(self.__dataclass_fields__))))

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return type(self)(*[getattr(self, name)[rows] for name in self.__dataclass_fields__])

    def where(self, is_kept: np.ndarray) -> Self:
        """Keep the marked rows, with no copy if that is all of them."""
        return self if is_kept.all() else self[is_kept]

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in cls.__dataclass_fields__))


@dataclass(frozen=True)
class Intervals(Columns):
    """Energy over intervals that do not overlap. What is missing is absent, never zero."""

    start: np.ndarray
    end: np.ndarray
    kwh: np.ndarray
    quality: np.ndarray

    @classmethod
    def empty(cls) -> Self:
        return cls(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0), np.empty(0, np.uint8))

    def within(self, since_s: int, until_s: int) -> Self:
        """Keep the intervals that lie wholly in [since, until)."""
        first = self.start.searchsorted(since_s)
        return self[first : max(first, self.end.searchsorted(until_s, "right"))]

    def no_longer_than(self, step_s: int) -> Self:
        return self.where(self.end - self.start <= step_s)

    def plausible(self) -> Self:
        """Keep the intervals that a model may see."""
        return self.where(self.quality != Quality.IMPLAUSIBLE.value)


@dataclass(frozen=True)
class Samples(Columns):
    """Values at instants: power in W, temperature in °C, or irradiance in W/m²."""

    time: np.ndarray
    value: np.ndarray

    @classmethod
    def empty(cls) -> Self:
        return cls(np.empty(0, np.int64), np.empty(0))


class RegisterReading(NamedTuple):
    """A register's running total at one time."""

    time_s: int
    value: float
    multiplier: float
    serial: int = 0  # a checksum of the device's serial number, or 0 where that is not known
    quality: int = Quality.ACTUAL
