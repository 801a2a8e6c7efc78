"""A phase's recent load: at most one signature in each 20 s, in order of time."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from meterlens_ebike.ml.features.signatures import BINS

COLUMNS = 2 + BINS
LOOK_BACK_S = 64 * 60.0  # how much of it a decision rests on
MAX_GAP_S = 150.0  # a meter sends at least once a minute, so in a longer gap windows are missing
_SLOT_S = 20.0
_BLOCK_S = LOOK_BACK_S / 6


def block_start(at_s: float) -> float:
    """Round a time down to its block. Rows are dropped and stored by the block, so most windows change the last."""
    return at_s // _BLOCK_S * _BLOCK_S


@dataclass(frozen=True, slots=True)
class SignatureHistory:
    """Each row is a time in seconds since the epoch, the RMS voltage and a signature."""

    rows: np.ndarray

    @classmethod
    def empty(cls) -> Self:
        return cls(np.empty((0, COLUMNS)))

    @classmethod
    def concatenate(cls, earlier: Self, later: Self) -> Self:
        return cls(np.concatenate((earlier.rows, later.rows)))

    @property
    def times_s(self) -> np.ndarray:
        return self.rows[:, 0]

    @property
    def volts(self) -> np.ndarray:
        return self.rows[:, 1]

    @property
    def signatures(self) -> np.ndarray:
        return self.rows[:, 2:]

    @property
    def span_s(self) -> float:
        return float(self.rows[-1, 0] - self.rows[0, 0]) if len(self.rows) else 0.0

    def __len__(self) -> int:
        return len(self.rows)

    def with_row(self, at_s: float, volts: float, signature: np.ndarray) -> "SignatureHistory":
        """Insert a row, or return this same history if its slot has an earlier one.

        Slots are fixed in time, so the rows do not depend on the order in which windows arrive.
        """
        slot_s = at_s // _SLOT_S * _SLOT_S
        first, end = self.times_s.searchsorted((slot_s, slot_s + _SLOT_S)).tolist()
        if first < end and self.rows[first, 0] <= at_s:
            return self
        row = np.concatenate(((at_s, volts), signature))
        return SignatureHistory(np.concatenate((self.rows[:first], row[None], self.rows[end:])))

    def between(self, start_s: float, end_s: float) -> "SignatureHistory":
        """Select the rows of a period, with both ends included."""
        times_s = self.times_s
        return SignatureHistory(self.rows[times_s.searchsorted(start_s) : times_s.searchsorted(end_s, "right")])

    def as_of(self, at_s: float) -> "SignatureHistory":
        """Select the rows that a decision at this time rests on."""
        return self.between(at_s - LOOK_BACK_S, at_s)

    def shifted(self, seconds: float) -> "SignatureHistory":
        return SignatureHistory(np.column_stack((self.times_s + seconds, self.rows[:, 1:])))

    def with_sensor_reversed(self) -> "SignatureHistory":
        return SignatureHistory(self.rows * np.repeat((1, -1), (2, BINS)))
