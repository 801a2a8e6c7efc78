"""What a job can do to a series. Each is a function of the series' state, so that it can be done again on another."""

from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, Field, TypeAdapter

from meterlens_gateway.imports.readers.time.zones import to_utc
from meterlens_shared.clock import BEGINNING_S, FOREVER_S
from meterlens_shared.series.arrays import HOUR_S, Intervals
from meterlens_shared.series.edits import Edit, Period, difference, in_order, merge, overlapping
from meterlens_shared.series.local_time import utc_offsets


class Merge(BaseModel, frozen=True):
    """Lays a file's intervals over the stored ones."""

    name: Literal["merge"] = "merge"
    replace_finer: bool = False

    def apply(self, state: Intervals, given: Intervals) -> Edit:
        return merge(state, given, self.replace_finer)


class Withdraw(BaseModel, frozen=True):
    """Removes the intervals with these starts and ends, which a register's next reading has shown to be wrong."""

    name: Literal["withdraw"] = "withdraw"
    spans: tuple[tuple[int, int], ...]

    def apply(self, state: Intervals, given: Intervals) -> Edit:
        unwanted = np.any([(state.start == start_s) & (state.end == end_s) for start_s, end_s in self.spans], axis=0)
        return difference(state, state[~unwanted])


class Rezone(BaseModel, frozen=True):
    """Keeps the clock times of the intervals that start in a period, and takes them in another zone."""

    name: Literal["rezone"] = "rezone"
    read_as: str
    timezone: str
    since_s: int
    until_s: int

    def apply(self, state: Intervals, given: Intervals) -> Edit:
        """Move the intervals. One is left out if the new clock skips its time, or if it lands on another."""
        is_chosen = Period(self.since_s, self.until_s, by_start=True).selects(state)
        chosen = state[is_chosen]
        others = state[~is_chosen]
        start, exists = move_times(chosen.start, self.read_as, self.timezone)
        length = chosen.end - chosen.start
        # A day or a month keeps to the calendar, and a shorter interval keeps its length.
        end = np.where(length > HOUR_S, move_times(chosen.end, self.read_as, self.timezone)[0], start + length)
        moved = in_order([Intervals(start, end, chosen.kwh, chosen.quality)[exists & (end > start)]])
        is_clear = moved.start >= np.maximum.accumulate(np.append(BEGINNING_S, moved.end))[:-1]
        return difference(state, in_order([others, moved[is_clear & ~overlapping(moved, others)]]))

    def origin_of(self, period: Period) -> Period:
        """Find where the readings that now lie in a period were before they moved."""

        def origin(time_s: int) -> int:
            if time_s in (BEGINNING_S, FOREVER_S):
                return time_s
            before_s = int(move_times(np.array([time_s]), self.timezone, self.read_as)[0][0])
            return before_s if self.since_s <= before_s < self.until_s else time_s

        return period._replace(since_s=origin(period.since_s), until_s=origin(period.until_s))


Operation = Merge | Withdraw | Rezone
OPERATION: TypeAdapter[Operation] = TypeAdapter(Annotated[Operation, Field(discriminator="name")])


def move_times(times: np.ndarray, read_as: str, timezone: str) -> tuple[np.ndarray, np.ndarray]:
    """Find when the clock of `timezone` shows what that of `read_as` did at these times, and whether it ever does."""
    return to_utc(times + utc_offsets(times, read_as), timezone)
