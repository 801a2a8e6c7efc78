"""A run of local months, with its days and hours."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, lru_cache
from zoneinfo import ZoneInfo

import numpy as np

from meterlens_shared.series.arrays import DAY_S, HOUR_S
from meterlens_shared.series.local_time import QUARTER_HOUR_S, Step, step_edges, utc_offsets


@dataclass(frozen=True, eq=False)
class Frame:
    """Whole local months. Edges are UTC seconds, and `hour_*` have an entry for each hour that really passes."""

    timezone: str
    first_day: int  # since 1970
    edges: dict[Step, np.ndarray]
    hour_day: np.ndarray
    hour_clock: np.ndarray

    @property
    def days(self) -> int:
        return len(self.edges["day"]) - 1

    def hours_in(self, step: Step) -> np.ndarray:
        """Give the length of each hour, day or month, in hours."""
        return self._hours[step]

    def index(self, step: Step, time_s: int) -> int:
        """Find the hour, day or month that holds this time."""
        return int(self.edges[step].searchsorted(time_s, "right")) - 1

    def local_time(self, time_s: int) -> datetime:
        return datetime.fromtimestamp(int(time_s), ZoneInfo(self.timezone))

    def on_clock(self, hourly: np.ndarray) -> np.ndarray:
        """Lay hours out as days × 24. One that the clock skips is NaN, and one that it repeats has its second value."""
        grid = np.full(self.days * 24, np.nan)
        grid[self._clock_cells] = hourly
        return grid.reshape(-1, 24)

    @cached_property
    def first_hours(self) -> np.ndarray:
        """The index of each day's first hour."""
        return self.hour_day.searchsorted(np.arange(self.days))

    @cached_property
    def _hours(self) -> dict[Step, np.ndarray]:
        return {step: np.diff(edges) / HOUR_S for step, edges in self.edges.items()}

    @cached_property
    def _clock_cells(self) -> np.ndarray:
        return self.hour_day * 24 + self.hour_clock


def frame_of(start_s: int, end_s: int, timezone: str) -> Frame:
    """Make the frame of the months that cover [start, end)."""
    first, last = (_month_around(int(time_s) // QUARTER_HOUR_S, timezone) for time_s in (start_s, end_s - 1))
    return _months(first[0], last[-1], timezone)


@lru_cache(maxsize=4096)
def _month_around(quarter: int, timezone: str) -> list[int]:
    """Find the edges of the month that holds a quarter-hour, counted from 1970."""
    return step_edges(quarter * QUARTER_HOUR_S, quarter * QUARTER_HOUR_S + 1, "month", timezone).tolist()


@lru_cache(maxsize=16)  # each is up to a megabyte
def _months(start_s: int, end_s: int, timezone: str) -> Frame:
    steps: tuple[Step, ...] = ("hour", "day", "month")
    edges = {step: step_edges(start_s, end_s, step, timezone) for step in steps}
    starts = edges["hour"][:-1]
    local = starts + utc_offsets(starts, timezone)
    hour_day = np.maximum(np.searchsorted(edges["day"], starts, "right") - 1, 0)
    return Frame(timezone, int(local[0] // DAY_S), edges, hour_day, local % DAY_S // HOUR_S)
