"""Days laid out in slots: wide tables with a column per time of day, and numbered periods."""

import re
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import polars as pl

from meterlens_gateway.imports.readers import words
from meterlens_gateway.imports.readers.tables.header import MIN_NUMBERED_COLUMNS
from meterlens_gateway.imports.readers.time.parsing import CLOCK
from meterlens_gateway.imports.readers.time.stamps import read_stamps
from meterlens_gateway.imports.readers.time.zones import instants, require_zone
from meterlens_shared.schemas.data.imports import ReadOptions
from meterlens_shared.series.arrays import DAY_S, HOUR_S

MIN_CLOCK_COLUMNS = 3
_CLOCK = re.compile(r"(?:1899-12-3[01] |1900-01-01 )?\d{1,2}[:：h]\d\d(?::\d\d)?(?: ?[ap]m)?", re.IGNORECASE)
_NUMBER = re.compile(r"(\D*)(\d{1,4})(\D*)")


@dataclass(frozen=True)
class Slots:
    """The columns of one quantity."""

    keys: list[str]
    offsets: np.ndarray  # of each column's interval's start, or of its register's reading, in seconds from midnight
    step_s: int
    numbered: bool
    is_end: bool


def slot_length(count: int) -> int | None:
    """Work out the length of a slot from their number in a day, which may be an hour short or long."""
    lengths = (HOUR_S, 1800, 900, 600, 300)
    return next((length for length in lengths if abs(count * length - DAY_S) <= HOUR_S), None)


def _by_clock(keys: list[str], labels: list[list[str]], options: ReadOptions) -> Slots | None:
    stamps = read_stamps(pl.Series([label[0] for label in labels]), None)
    clocks = stamps.clock.astype(np.int64)
    if len(set(clocks)) < MIN_CLOCK_COLUMNS or (stamps.has != CLOCK).any():
        return None
    step_s = int(np.diff(np.unique(clocks)).min())
    if all(len(label) > 1 for label in labels):
        return Slots(keys, clocks + step_s * (options.values == "register"), step_s, False, False)
    if clocks[-1] == 0 and clocks[-2] > clocks[0]:
        clocks[-1] = DAY_S
    if step_s % 60 == 59 or (clocks % 300 == 240).all():
        clocks += 60 - clocks % 60
    is_end = options.stamp == "end" if options.stamp else clocks.max() >= DAY_S and clocks.min() > 0
    return Slots(keys, clocks - step_s * (is_end and options.values != "register"), step_s, False, bool(is_end))


def _by_number(keys: list[str], numbers: list[int], options: ReadOptions) -> Slots | None:
    step_s = slot_length(len(keys))
    if step_s and sorted(numbers) == list(range(min(numbers), min(numbers) + len(keys))) and min(numbers) <= 1:
        is_end = options.stamp == "end" and options.values == "register"
        return Slots(keys, (np.array(numbers) - min(numbers) + is_end) * step_s, step_s, True, is_end)
    if all(number % 100 < 60 and number <= 2400 for number in numbers) and max(numbers) >= 2300:
        return _by_clock(keys, [[f"{number // 100}:{number % 100:02}"] for number in numbers], options)
    return None


def find_slots(names: dict[str, str], options: ReadOptions) -> dict[str, Slots]:
    """Group the columns that are times of day by the rest of their names, such as a unit or `status`."""
    clocked: dict[str, dict[str, list[str]]] = defaultdict(dict)
    numbered: dict[str, dict[str, int]] = defaultdict(dict)
    for key, name in names.items():
        if clocks := _CLOCK.findall(name):
            rest = re.sub(r"\b(?:to|bis)\b", "", _CLOCK.sub("", name)).strip(" -–~_至")
            clocked[rest][key] = clocks
        elif (match := _NUMBER.fullmatch(name.removesuffix(".0"))) and name != f"column {int(key) + 1}":
            numbered[f"{match[1]} {match[3]}".strip(" _")][key] = int(match[2])
    found = {
        rest: _by_number(list(columns), list(columns.values()), options)
        for rest, columns in numbered.items()
        if len(columns) >= MIN_NUMBERED_COLUMNS
    } | {rest: _by_clock(list(columns), list(columns.values()), options) for rest, columns in clocked.items()}
    return {rest: slots for rest, slots in found.items() if slots}


def flag_slots(groups: dict[str, Slots]) -> str | None:
    """Find the group of slots that holds quality flags."""
    return next((name for name in groups if words.QUALITY.search(words.fold(name))), None)


def slot_times(
    midnight: np.ndarray,
    local: np.ndarray,
    index: np.ndarray,
    step_s: int,
    filled: np.ndarray,
    timezone: str | None,
    numbered: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Compute each slot's time, whether that is local, and whether the slot falls within its day.

    On the day of a clock change, slots either follow the clock, or count on from midnight so that there are more or
    fewer than usual. The last one that is filled shows which.
    """
    offset = index * step_s
    time = midnight + offset
    local = local.copy()
    fits = offset < DAY_S
    if not (local & filled).any():
        return time, local, fits
    days = np.unique(midnight[local & filled])
    begins, ends = (instants(days + shift, require_zone(timezone))[0] for shift in (0, DAY_S))
    for changed in np.flatnonzero(ends - begins != DAY_S):
        rows = (midnight == days[changed]) & local
        day_s = ends[changed] - begins[changed]
        reach = offset[rows & filled].max() + step_s
        if reach == day_s or (numbered and reach != DAY_S):
            time[rows] = begins[changed] + offset[rows]
            local[rows] = False
            fits[rows] = offset[rows] < day_s
    return time, local, fits
