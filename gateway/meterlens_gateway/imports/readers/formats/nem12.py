"""Reads NEM12, the interval format of AEMO's Meter Data File Format."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone

import numpy as np
import polars as pl

from meterlens_gateway.imports.readers.formats.text import blocks
from meterlens_gateway.imports.readers.journal import Progress
from meterlens_gateway.imports.readers.parts import Document
from meterlens_gateway.imports.readers.refusals import NoData, quoted
from meterlens_gateway.imports.readers.series.collector import Stream, ValueCollector
from meterlens_gateway.imports.readers.tables.cells import id_faults
from meterlens_gateway.imports.readers.units import Scale
from meterlens_shared.errors import InvalidInput
from meterlens_shared.schemas.common import EARLIEST, LATEST
from meterlens_shared.schemas.data.imports import ColumnUse
from meterlens_shared.series.arrays import DAY_S, Quality

MARKET_TIME = timezone(timedelta(hours=10))  # all year, in every state
# A suffix's first letter, from AEMO's NMI procedure, whose own words are from the grid's side. Each direction may come
# as the average of two meters, from the master meter, and from the check meter, which is the order of preference.
SUFFIXES = {
    letter: (channel, form)
    for channel, letters in (("import", "DEF"), ("export", "ABC"), ("net", "N"))
    for form, letter in enumerate(letters)
}
MAX_PENDING_DAYS = 5000
MAX_LISTED_SERIES = 100
PREFIXES = {"": -3, "k": 0, "m": 3}
NULL = 255
QUALITIES = {"A": Quality.ACTUAL, "E": Quality.ESTIMATED, "S": Quality.SUBSTITUTED, "F": Quality.SUBSTITUTED, "N": NULL}
BLOCK_CHARACTERS = 2**21
_FIRST_RECORD = re.compile(r'(?m)^\s*"?[12]00"?([,;\t])')


@dataclass(frozen=True)
class _Series:
    """A 200 record."""

    nmi: str
    step_s: int
    stream: Stream | None
    description: str


@dataclass(frozen=True)
class _Day:
    """A 300 record, and the 400 records after it."""

    series: _Series
    place: int
    start_s: int
    version: int  # its UpdateDateTime
    values: np.ndarray
    quality: np.ndarray


def _series(fields: list[str]) -> _Series:
    """Parse a 200 record."""
    if len(fields) < 9 or not fields[8].isdecimal() or not int(fields[8]) or DAY_S % (int(fields[8]) * 60):
        raise ValueError("a 200 record needs an interval length, in minutes, that divides a day")
    nmi = fields[1]
    suffix = fields[4].upper()
    unit_name = fields[7]
    if not (nmi.isascii() and nmi.isalnum() and len(nmi) < 30) and (fault := id_faults(pl.Series([nmi])).item()):
        raise ValueError(fault)
    stream = None
    if suffix[:1] in SUFFIXES and (unit := _unit(unit_name)):
        channel, form = SUFFIXES[suffix[0]]
        stream = Stream(channel, "", unit.exponent, unit.is_power, form=form, element=suffix[1:])
    return _Series(nmi, int(fields[8]) * 60, stream, f"{suffix} in {unit_name}")


def _unit(name: str) -> Scale | None:
    """Look up a unit of active energy or power. Case means nothing here, so MWH is not mWh."""
    prefix, watt, rest = name.lower().partition("w")
    return Scale(PREFIXES[prefix], is_power=not rest) if watt and prefix in PREFIXES and rest in ("", "h") else None


def _version(text: str) -> int:
    """Turn a date and time in digits into a number that sorts as it does, or into 0 if it is none."""
    return int(text.ljust(14, "0")) if text.isascii() and text.isdigit() and 8 <= len(text) <= 14 else 0


def _flag(method: str) -> int:
    if method[:1].upper() not in QUALITIES:
        raise ValueError(f"{quoted(method)} is not a quality flag")
    return QUALITIES[method[:1].upper()]


def _day(series: _Series, place: int, fields: list[str], file_version: int) -> _Day:
    """Parse a 300 record."""
    count = DAY_S // series.step_s
    if len(fields) < count + 3 or not fields[count + 2][:1].isalpha():
        found = next((at for at, field in enumerate(fields[2:]) if field[:1].isalpha()), len(fields) - 2)
        raise ValueError(f"a day of {series.step_s // 60}-minute intervals has {count} values and a flag, not {found}")
    start = datetime.fromisoformat(fields[1]).replace(tzinfo=MARKET_TIME)
    if not EARLIEST <= start < LATEST:
        raise ValueError(f"{quoted(fields[1])} is not a plausible date")
    values = np.array([field.replace(",", ".") or "nan" for field in fields[2 : count + 2]], float)
    if np.isinf(values).any():
        raise ValueError("a value is infinite")
    method, _, _, updated, *_ = [*fields[count + 2 :], "", "", ""]
    # V leaves the flags to the 400 records. An interval that they miss is not known to be actual.
    flag = Quality.ESTIMATED if method[0].upper() == "V" else _flag(method)
    return _Day(
        series, place, int(start.timestamp()), _version(updated) or file_version, values, np.full(count, flag, np.uint8)
    )


def _apply_event(day: _Day | None, fields: list[str]) -> None:
    """Apply a 400 record's quality flag to the day before it."""
    if day is None or len(fields) < 4 or not 1 <= int(fields[1]) <= int(fields[2]) <= len(day.values):
        raise ValueError("a 400 record must name intervals of the 300 record before it")
    day.quality[int(fields[1]) - 1 : int(fields[2])] = _flag(fields[3])


def _wrong(line: int, error: Exception) -> InvalidInput:
    return InvalidInput(f"The NEM12 file is wrong at line {line}: {error}. Ask for it again.")


def _records(document: Document, progress: Progress) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and fields of each record."""
    line = 0
    separator = None
    for block, share in blocks(document.source, document.interpretation.encoding or "utf-8", BLOCK_CHARACTERS):
        separator = separator or (found[1] if (found := _FIRST_RECORD.search(block)) else ",")
        try:
            for row in csv.reader(io.StringIO(block), delimiter=separator):
                line += 1
                if any(fields := [field.strip() for field in row]):
                    yield line, fields
        except csv.Error as error:
            raise _wrong(line + 1, error) from error
        progress(share)


class Nem12Reader:
    """Reads an upload's NEM12 files. Days are passed to the collector in batches, so call `flush` after the last."""

    def __init__(self, collector: ValueCollector) -> None:
        self._collector = collector
        self._journal = collector.journal
        self._days: list[_Day] = []

    def read(self, document: Document, progress: Progress) -> None:
        """Read one file. A broken record refuses it, since the records after it cannot be trusted."""
        interpretation = document.interpretation
        first_place = self._journal.begin(interpretation)
        interpretation.timezone = "UTC+10:00"
        interpretation.values = "interval"
        series = day = kind = None
        file_version = 1
        uses: dict[str, str] = {}
        for line, fields in _records(document, progress):
            try:
                match kind := fields[0]:
                    case "100" if fields[1:2] and fields[1].upper() != "NEM12":
                        raise NoData(f"The file is {quoted(fields[1])}, which has no intervals. Send NEM12.")
                    case "100":
                        file_version = _version("".join(fields[2:3])) or 1
                    case "200":
                        series = _series(fields)
                        day = None
                        uses[series.description] = series.stream.channel if series.stream else "ignored"
                    case "300" if series:
                        if len(self._days) == MAX_PENDING_DAYS:
                            self.flush()
                        self._days.append(day := _day(series, first_place + line, fields, file_version))
                    case "400":
                        _apply_event(day, fields)
                    case "500" | "900":
                        pass
                    case _ if series is None and kind != "300":
                        self._journal.remark(
                            self._journal.receipt.skipped, [first_place + line], "above the first record"
                        )
                    case _:
                        raise ValueError(f"a record {quoted(kind)} has no place here")
            except ValueError as error:
                raise _wrong(line, error) from error
        interpretation.columns = [
            ColumnUse(name=name, role=role) for name, role in list(uses.items())[:MAX_LISTED_SERIES]
        ]
        if kind != "900":
            self._journal.warn("The NEM12 file has no end record (900), so it may have been cut short.")

    def flush(self) -> None:
        """Pass the days of active energy to the collector, and count the others as skipped."""
        collector = self._collector
        receipt = self._journal.receipt
        others = [day for day in self._days if day.series.stream is None]
        days = [day for day in self._days if day.series.stream]
        self._days = []
        self._journal.remark(
            receipt.skipped,
            [day.place for day in others],
            lambda at: f"{others[at].series.description} is not active import or export",
        )
        if not days:
            return
        counts = [len(day.values) for day in days]
        values = np.concatenate([day.values for day in days])
        quality = np.concatenate([day.quality for day in days])
        places = np.repeat([day.place for day in days], counts)
        values[quality == NULL] = np.nan
        receipt.rows += len(days)
        receipt.values += len(values)
        self._journal.remark(receipt.empty, places[np.isnan(values)], "an interval is null or blank")
        collector.add(
            values,
            owner=np.repeat(collector.owner_codes([day.series.nmi for day in days]), counts),
            stream=np.repeat([collector.stream_code(day.series.stream) for day in days if day.series.stream], counts),
            time=np.concatenate([np.arange(day.start_s, day.start_s + DAY_S, day.series.step_s) for day in days]),
            length=np.repeat([day.series.step_s for day in days], counts),
            version=np.repeat([day.version for day in days], counts),
            quality=quality,
            place=places,
        )
