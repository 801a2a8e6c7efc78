"""Parses columns of dates and times."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain, repeat

import numpy as np
import polars as pl

from meterlens_gateway.imports.readers.refusals import OptionNeeded, quoted
from meterlens_gateway.imports.readers.tables.cells import distinct
from meterlens_gateway.imports.readers.time.parsing import CLOCK, DATE, OFFSET, open_date, parse_time, possible_orders
from meterlens_gateway.imports.readers.time.zones import instants, require_zone
from meterlens_shared.clock import to_seconds
from meterlens_shared.errors import InvalidInput
from meterlens_shared.schemas.common import EARLIEST, LATEST
from meterlens_shared.series.arrays import DAY_S

MIN_TEXTS_FOR_POLARS = 2000
UNIX_TIME = "^1[0-9]{9}(?:[0-9]{3})?$"  # in seconds or milliseconds
_ISO = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9]{2}:[0-9]{2}"
_RANGE = (
    r"^(.*[0-9]:[0-9]{2}(?: ?[aApP][mM]|Z)?)(?:\s+(?:-|to|bis)\s+|\s*[~–至]\s*)(.*[0-9]:[0-9]{2}.*)$"
    r"|^([0-9]{1,2}:[0-9]{2})-([0-9]{1,2}:[0-9]{2})$"
    r"|^([0-9-]{10}T[^/]+)/([0-9-]{10}T[^/]+)$"
    r"|^([0-9]+[./-][0-9]+[./-][0-9]+)\s+(?:[-–~]|to|bis)\s+([0-9]+[./-][0-9]+[./-][0-9]+)$"
)
_SPREADSHEET_DAY_ZERO = -25569  # 1899-12-30, in days from 1970
_TICKS_PER_S = {"ms": 10**3, "us": 10**6, "ns": 10**9}


@dataclass(frozen=True)
class Stamps:
    """The fields of `ParsedTime`, for a column."""

    seconds: np.ndarray
    clock: np.ndarray
    has: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Stamps":
        return Stamps(self.seconds[rows], self.clock[rows], self.has[rows])


def range_sides(texts: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Split cells such as `00:00-00:15`, or two dates. Any other cell is its own start, and has a null end."""
    if not texts.str.contains(_RANGE).any():
        return texts, texts.clear(len(texts))
    sides = texts.str.extract_groups(_RANGE).struct.unnest()
    found = sides.select(start=pl.coalesce("1", "3", "5", "7", pl.lit(texts)), end=pl.coalesce("2", "4", "6", "8"))
    return found["start"], found["end"]


def settle_day_first(batches: Iterable[pl.Series]) -> bool | None:
    """Read on until a date shows whether the day comes first. Return None where that makes no difference."""
    unclear = None
    at_stake = False
    for cells in batches:
        texts = pl.concat(range_sides(distinct(cells)[0])).drop_nulls().to_list()
        dates = set(filter(None, map(open_date, texts)))
        if not (at_stake := at_stake or bool(dates)):
            return None
        years = {year for _, year in dates if len(year) == 2}
        if len(years) > len({day for day, _ in dates}):
            raise InvalidInput(
                f"Dates such as {quoted(texts[0])} seem to begin with the year. Write it in four digits."
            )
        examples = {frozenset(orders): text for text in reversed(texts) if (orders := possible_orders(text))}
        by_day = examples.get(frozenset([True]))
        by_month = examples.get(frozenset([False]))
        if by_day and by_month:
            cause = f"The file has both {quoted(by_day)} and {quoted(by_month)}: day and month change places."
            raise OptionNeeded(cause, "day_first", "true or false, and the others are rejected", ["true", "false"])
        if by_day or by_month:
            return bool(by_day)
        unclear = unclear or next(iter(examples.values()), None)
    if unclear:
        cause = f"No date shows whether the day or the month comes first in {quoted(unclear)}."
        raise OptionNeeded(cause, "day_first", "true or false", ["true", "false"])
    return None


def _parse_each(texts: pl.Series, day_first: bool | None) -> np.ndarray:
    written = chain.from_iterable(map(parse_time, texts.to_list(), repeat(day_first)))
    return np.fromiter(written, np.int64, 3 * len(texts)).reshape(-1, 3)


def _parse_texts(texts: pl.Series, day_first: bool | None) -> Stamps:
    """Parse distinct texts. Where there are many, Polars reads the RFC 3339 ones and leaves only their endings."""
    found = np.zeros((len(texts), 3), np.int64)
    rest = np.ones(len(texts), bool)
    if len(texts) >= MIN_TEXTS_FOR_POLARS:
        whole = pl.select(
            pl.when(texts.str.contains(_ISO)).then(texts.str.slice(0, 19).str.replace("T", " ", literal=True))
        )
        wall = whole.to_series().str.to_datetime("%Y-%m-%d %H:%M:%S", strict=False, cache=False).dt.epoch("s")
        quick = wall.is_not_null() & ~texts.str.contains("[aApP][. ]?[mM]")
        endings, codes = distinct(texts.filter(quick).str.slice(19))
        seconds = wall.filter(quick).to_numpy()
        at_epoch = _parse_each("1970-01-01 00:00:00" + endings, None)[codes]
        found[quick] = at_epoch + np.column_stack([seconds, seconds % DAY_S, np.zeros_like(seconds)])
        rest = ~(quick | texts.str.contains(UNIX_TIME)).to_numpy()
    found[rest] = _parse_each(texts.filter(rest), day_first)
    return Stamps(found[:, 0].copy(), found[:, 1].astype(np.int32), found[:, 2].astype(np.uint8))


def _parse_numbers(texts: pl.Series) -> Stamps:
    """Parse spreadsheet serial numbers, and seconds or milliseconds since 1970."""
    number = texts.str.replace(",", ".").cast(pl.Float64, strict=False).fill_nan(None).fill_null(0).to_numpy()
    serial, unix, unix_ms = ((low <= number) & (number < high) for low, high in ((3e4, 8e4), (3e8, 5e9), (3e11, 5e12)))
    seconds = np.select(
        [serial, unix, unix_ms], [(number.clip(0, 1e5) + _SPREADSHEET_DAY_ZERO) * DAY_S, number, number / 1000]
    )
    seconds = seconds.round().astype(np.int64)
    has = np.select(
        [serial & (seconds % DAY_S == 0), serial, unix | unix_ms], [DATE, DATE | CLOCK, DATE | CLOCK | OFFSET]
    )
    return Stamps(seconds, (seconds % DAY_S).astype(np.int32), has.astype(np.uint8))


def read_stamps(cells: pl.Series, day_first: bool | None, numbers: bool = True) -> Stamps:
    """Parse a column of times. `numbers` says whether a bare number may be a time."""
    if isinstance(cells.dtype, pl.Datetime):
        ticks = _TICKS_PER_S[cells.dtype.time_unit]
        seconds = (cells.to_physical().fill_null(0).to_numpy() + ticks // 2) // ticks
        has = np.full(len(cells), DATE | CLOCK | (OFFSET if cells.dtype.time_zone else 0), np.uint8)
        return _in_range(Stamps(seconds, (seconds % DAY_S).astype(np.int32), has))
    texts, codes = distinct(cells)
    stamps = _parse_texts(texts, day_first)
    if numbers and len(rest := np.flatnonzero(stamps.has == 0)):
        counted = _parse_numbers(texts.gather(rest))
        stamps.seconds[rest] = counted.seconds
        stamps.clock[rest] = counted.clock
        stamps.has[rest] = counted.has
    return _in_range(stamps)[codes]


def _in_range(stamps: Stamps) -> Stamps:
    outside = (stamps.seconds < to_seconds(EARLIEST)) | (stamps.seconds >= to_seconds(LATEST))
    stamps.has[outside & (stamps.has & DATE > 0)] = 0
    return stamps


def stamp_parts(texts: pl.Series, numbers: bool = False) -> np.ndarray:
    """Find which of date, clock and offset each cell has, in whichever order of day and month makes it a time."""
    texts = range_sides(texts)[0]
    has = read_stamps(texts, True, numbers).has
    if len(rest := np.flatnonzero((has == 0) & texts.str.contains("^[0-9]+[-/]").to_numpy())):
        has[rest] = read_stamps(texts.gather(rest), False, numbers).has
    return has


def utc_seconds(cells: pl.Series, day_first: bool | None, timezone: str | None) -> list[int | None]:
    """Convert times that are no series to UTC. One in the repeated hour is taken as the earlier."""
    stamps = read_stamps(cells, day_first)
    seconds = stamps.seconds.copy()
    dated = stamps.has & DATE > 0
    if (local := dated & (stamps.has & OFFSET == 0)).any():
        seconds[local] = instants(seconds[local], require_zone(timezone))[0]
    return [second if ok else None for second, ok in zip(seconds.tolist(), dated.tolist(), strict=True)]
