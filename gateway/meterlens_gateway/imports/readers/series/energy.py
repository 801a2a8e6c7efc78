"""The intervals that a stream comes to, before its channel is put together."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from meterlens_gateway.imports.readers.series.collector import Stream
from meterlens_shared.series.arrays import Intervals

STORED = -1  # the place of what an earlier file gave


@dataclass(frozen=True)
class SourcedIntervals(Intervals):
    """Intervals, each with the place of the row that it came from."""

    place: np.ndarray

    @classmethod
    def spanning(cls, start: np.ndarray, end: np.ndarray) -> Self:
        """Make intervals that only mark time."""
        return cls(start, end, np.zeros(len(start)), np.zeros(len(start), np.uint8), np.full(len(start), STORED))

    def overlap(self, others: Intervals) -> np.ndarray:
        """Mark the intervals that overlap any of `others`."""
        return np.searchsorted(others.end, self.start, "right") < np.searchsorted(others.start, self.end)


NO_INTERVALS = SourcedIntervals.spanning(np.empty(0, np.int64), np.empty(0, np.int64))


class StreamEnergy(NamedTuple):
    stream: Stream
    intervals: SourcedIntervals
    unknown: SourcedIntervals = NO_INTERVALS
    """Where the file says that the stream's energy is not known, so that a sum with it falls short."""
    withdrawn: SourcedIntervals = NO_INTERVALS
    """What a register's earlier readings gave, and no longer give."""
