"""What is already known of a meter, for a file too short to speak for itself."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from meterlens_shared.series.arrays import Intervals, RegisterReading


class StoredReadings(NamedTuple):
    """Look-ups in the store, by meter id."""

    last_day: Callable[[str], Intervals] = lambda _: Intervals.empty()
    registers: Callable[[str], Mapping[str, list[RegisterReading]]] = lambda _: {}


class RegisterUpdate(NamedTuple):
    """How a file changes the readings that are kept of one register."""

    oldest_s: int  # those before this go
    first_s: int  # and so do those from the file's first time to its last
    last_s: int
    added: list[RegisterReading]
