"""Dates and times as people write them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from meterlens_shared.clock import to_seconds
from meterlens_shared.formats.cells import distinct
from meterlens_shared.formats.refusals import OptionNeeded, quoted
from meterlens_shared.formats.zones import instants, require_zone
from meterlens_shared.schemas.common import EARLIEST, LATEST
from meterlens_shared.series import DAY_S

DATE, CLOCK, OFFSET = 1, 2, 4

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = f"({'|'.join(_MONTHS)})[a-z]*\\.?"
_REWRITES = (
    (r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]? +", ""),
    (rf"^([0-9]{{1,2}})(?:st|nd|rd|th|\.)?[-/ ]?{_MONTH}[-/, ]*([0-9]{{4}}|[0-9]{{2}}):?", "${3}年${2}月${1} "),
    (rf"^{_MONTH}[-/ ]([0-9]{{1,2}})(?:st|nd|rd|th)?[-/, ]+([0-9]{{4}}|[0-9]{{2}})", "${3}年${1}月${2} "),
    (r"^((?:19|20)[0-9]{2})([01][0-9])([0-3][0-9])(?:\.0)?( +[0-9]+:.*)?$", "${1}-${2}-${3}${4}"),
    (
        r"^((?:19|20)[0-9]{2})-?([01][0-9])-?([0-3][0-9])[t ]?([0-2][0-9])([0-5][0-9])([0-5][0-9])?(z|[-+].*)?$",
        "${1}-${2}-${3} ${4}:${5}:0${6}${7}",
    ),
    # A spreadsheet keeps a time of day as a moment on its day zero.
    (r"^1899-12-3[01] ", ""),
    (r"^1900-01-01 00:00:00$", "24:00"),
)
_STAMP = (
    r"^(?:(?P<a>[0-9]{4}|[0-9]{1,2})(?P<mark>[-/.年]) ?(?P<b>[0-9]{1,2}|[a-z]{3})[-/.月] ?(?P<c>[0-9]{4}|[0-9]{1,2})[日.]?"
    r"[ t,_-]*)?"
    r"(?:(?P<noon>上午|下午)? ?(?P<h>[0-9]{1,2})(?:(?P<colon>[:h时点.])(?P<m>[0-9]{2})分?(?:[:.]?(?P<s>[0-9]{1,3}(?:[.,][0-9]+)?)秒?)?|[时点]|(?P<bare> ?[ap]m))"
    r" ?(?P<half>[ap])?(?:\.?m\.?)?)?"
    r" ?(?P<zone>z|utc|gmt)? ?(?:(?P<sign>[-+])(?P<oh>[0-9]{1,2}):?(?P<om>[0-9]{2})?)?(?: ?\(?[a-z]{1,3}[tz]\)?|\[.*\]| uhr)?$"
)
_RANGE = r"^(.*[0-9]:[0-9]{2}(?: ?[aApP][mM]|Z)?)(?: +(?:-|to|bis) +| *[~–至] *)(.*[0-9]:[0-9]{2}.*)$|^([0-9]{1,2}:[0-9]{2})-([0-9]{1,2}:[0-9]{2})$"
_SPREADSHEET_DAY_ZERO = -25569  # 1899-12-30, in days from 1970
_TICKS_PER_S = {"ms": 10**3, "us": 10**6, "ns": 10**9}


@dataclass(frozen=True)
class Stamps:
    seconds: np.ndarray  # the date plus the clock, less the offset
    clock: np.ndarray  # seconds from midnight, as written
    has: np.ndarray  # the sum of DATE, CLOCK and OFFSET, for those given; 0 where the cell is not a time

    def __getitem__(self, rows: np.ndarray) -> "Stamps":
        return Stamps(self.seconds[rows], self.clock[rows], self.has[rows])


def range_sides(texts: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Splits cells such as `00:00-00:15`. Any other cell is its own start, and has a null end."""
    sides = texts.str.extract_groups(_RANGE).struct.unnest()
    found = sides.select(start=pl.coalesce("1", "3", pl.lit(texts)), end=pl.coalesce("2", "4"))
    return found["start"], found["end"]


def _fields(texts: pl.Series) -> pl.DataFrame:
    texts = texts.str.slice(0, 80).str.normalize("NFKC").str.to_lowercase()
    fields = texts.str.extract_groups(_STAMP).struct.unnest()
    unusual = fields["a"].is_null() | (fields["a"] == "1899") | (fields["a"] == "1900")
    if unusual.any():
        for pattern, replacement in _REWRITES:
            texts = texts.str.replace(pattern, replacement)
        fields = texts.str.extract_groups(_STAMP).struct.unnest()
    return fields.with_columns(
        pl.col("a", "c", "h", "m", "oh", "om").cast(pl.Int64),
        pl.col("b").replace(_MONTHS, [str(number) for number in range(1, 13)]).cast(pl.Int64, strict=False),
        pl.col("s").str.replace(",", ".").cast(pl.Float64).round().cast(pl.Int64),
        year_first=(pl.col("a").str.len_bytes() == 4) | (pl.col("mark") == "年"),
    )


def settle_day_first(batches: Iterable[pl.Series]) -> bool | None:
    """Reads on until a date shows its order. None where the order makes no difference."""
    unclear = None
    for cells in batches:
        texts = range_sides(distinct(cells)[0])[0]
        fields = _fields(texts).with_columns(text=texts).filter(~pl.col("year_first"))
        if fields.is_empty() and unclear is None:
            return None
        # Nobody writes the month first with dots.
        by_day = fields.filter((pl.col("a") > 12) | (pl.col("mark") == "."), pl.col("b") <= 12)["text"]
        by_month = fields.filter(pl.col("b").is_between(13, 31), pl.col("a") <= 12)["text"]
        if len(by_day) and len(by_month):
            cause = f"The file has both {quoted(by_day[0])} and {quoted(by_month[0])}: day and month change places."
            raise OptionNeeded(cause, "day_first", "true or false, and the others are rejected", ["true", "false"])
        if len(by_day) or len(by_month):
            return len(by_day) > 0
        unclear = unclear or fields.filter(pl.col("a") != pl.col("b"))["text"].first() or ""
    if unclear:
        cause = f"No date shows whether the day or the month comes first in {quoted(unclear)}."
        raise OptionNeeded(cause, "day_first", "true or false", ["true", "false"])
    return None


def _written(texts: pl.Series, day_first: bool | None) -> Stamps:
    a, b, c, h, m, s, year_first = (pl.col(name) for name in ("a", "b", "c", "h", "m", "s", "year_first"))
    year = pl.when(year_first).then(a).otherwise(c)
    year = pl.when(year < 71).then(year + 2000).when(year < 100).then(year + 1900).otherwise(year)
    month = pl.when(year_first).then(b).otherwise(b if day_first else a)
    day = pl.when(year_first).then(c).otherwise(a if day_first else b)
    date = pl.format("{}-{}-{}", year, month, day).str.to_date("%Y-%m-%d", strict=False).cast(pl.Int64)
    half = pl.coalesce("half", pl.col("bare").str.strip_chars(" m"), pl.col("noon").replace({"上午": "a", "下午": "p"}))
    hour = pl.when(half.is_null() | (h > 12)).then(h).otherwise(h % 12 + 12 * (half == "p").cast(pl.Int64))
    clock = hour * 3600 + m.fill_null(0) * 60 + s.fill_null(0)
    offset = (pl.col("oh") * 3600 + pl.col("om").fill_null(0) * 60) * pl.when(pl.col("sign") == "-").then(-1).otherwise(
        1
    )
    wrong = (a.is_not_null() & date.is_null()) | (clock > DAY_S) | (m > 59) | (s > 60) | (offset.abs() > 14 * 3600)
    wrong |= a.is_null() & (pl.col("colon") == ".")
    zoned = offset.is_not_null() | pl.col("zone").is_not_null()
    has = date.is_not_null() * DATE + clock.is_not_null() * CLOCK + zoned * OFFSET
    found = _fields(texts).select(
        seconds=date.fill_null(0) * DAY_S + clock.fill_null(0) - offset.fill_null(0),
        clock=clock.fill_null(0).cast(pl.Int32),
        has=pl.when(wrong | (has == OFFSET)).then(0).otherwise(has).cast(pl.UInt8),
    )
    return Stamps(*(column.to_numpy(writable=True) for column in found))


def _counted(texts: pl.Series) -> Stamps:
    """Spreadsheet serial numbers, and seconds or milliseconds since 1970."""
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
    """`numbers` says whether a bare number may be a time."""
    if isinstance(cells.dtype, pl.Datetime):
        ticks = _TICKS_PER_S[cells.dtype.time_unit]
        seconds = (cells.to_physical().fill_null(0).to_numpy() + ticks // 2) // ticks
        has = np.full(len(cells), DATE | CLOCK | (OFFSET if cells.dtype.time_zone else 0), np.uint8)
        return _in_range(Stamps(seconds, (seconds % DAY_S).astype(np.int32), has))
    texts, codes = distinct(cells)
    stamps = _written(texts, day_first)
    if numbers and len(rest := np.flatnonzero(stamps.has == 0)):
        counted = _counted(texts.gather(rest))
        stamps.seconds[rest], stamps.clock[rest], stamps.has[rest] = counted.seconds, counted.clock, counted.has
    return _in_range(stamps)[codes]


def _in_range(stamps: Stamps) -> Stamps:
    outside = (stamps.seconds < to_seconds(EARLIEST)) | (stamps.seconds >= to_seconds(LATEST))
    stamps.has[outside & (stamps.has & DATE > 0)] = 0
    return stamps


def stamp_parts(texts: pl.Series, numbers: bool = False) -> np.ndarray:
    """What each cell has, in whichever order of day and month makes it a time."""
    texts = range_sides(texts)[0]
    has = read_stamps(texts, True, numbers).has
    if len(rest := np.flatnonzero((has == 0) & texts.str.contains("^[0-9]+[-/]").to_numpy())):
        has[rest] = read_stamps(texts.gather(rest), False, numbers).has
    return has


def utc_seconds(cells: pl.Series, day_first: bool | None, timezone: str | None) -> list[int | None]:
    """For times that are no series. One in the repeated hour is taken as the earlier."""
    stamps = read_stamps(cells, day_first)
    seconds, dated = stamps.seconds.copy(), stamps.has & DATE > 0
    if (local := dated & (stamps.has & OFFSET == 0)).any():
        seconds[local] = instants(seconds[local], require_zone(timezone))[0]
    return [second if ok else None for second, ok in zip(seconds.tolist(), dated.tolist(), strict=True)]
