"""Collects the values that the readers find, and hands them back by meter or site."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from meterlens_gateway.imports.readers.journal import Journal
from meterlens_gateway.imports.readers.limits import MAX_METERS, MAX_VALUES, MAX_VALUES_PER_METER
from meterlens_gateway.imports.readers.series.spool import Rows, Spool
from meterlens_gateway.imports.readers.tables.cells import near_duplicate_warning
from meterlens_shared.errors import InvalidInput, TooLarge
from meterlens_shared.schemas.data.imports import SeriesReceipt
from meterlens_shared.series.arrays import Columns

NO_LENGTH = np.iinfo(np.int32).min


class Stream(NamedTuple):
    """One of an owner's series. A channel's streams of one form are summed."""

    channel: str  # import, export or net; for power the appliance, and for weather the time of issue
    name: str = ""  # such as a tariff; for weather the unit
    exponent: int = 0  # the unit, as a power of ten of kWh or kW
    is_power: bool = False
    is_register: bool = False
    stamp: Literal["start", "end"] | None = "start"  # None where nothing says, and the start is assumed
    dates_only: bool = False
    form: int = 0  # streams of different forms, such as a total and its tariffs, are the same energy; the lowest wins
    element: str = ""  # where one connection has several meters, each with its own import, export and net
    generation: tuple[str, str] | None = None  # the name of generation that is taken for export, and the option for it


@dataclass(frozen=True)
class RawValues(Columns):
    """Values as the file gave them, in its order."""

    owner: np.ndarray
    stream: np.ndarray
    time: np.ndarray  # seconds since 1970
    local: np.ndarray  # whether that is by the local clock, and not UTC
    length: np.ndarray  # seconds by the same clock, or NO_LENGTH
    value: np.ndarray  # NaN in a blank row, whose time still shows how long the intervals are
    multiplier: np.ndarray
    serial: np.ndarray  # a hash of the serial number of the device, where a register has one
    version: np.ndarray  # when the value was last changed, where the format says; otherwise 0
    quality: np.ndarray
    place: np.ndarray


_DTYPES = {
    "owner": np.int32,
    "stream": np.int32,
    "time": np.int64,
    "local": np.bool_,
    "length": np.int32,
    "value": np.float64,
    "multiplier": np.float64,
    "serial": np.int64,
    "version": np.int64,
    "quality": np.uint8,
    "place": np.int64,
}


class ValueCollector:
    def __init__(self, scratch: Path, journal: Journal[SeriesReceipt], given_owner: str | None) -> None:
        self.journal = journal
        self.given_owner = given_owner
        self.named: dict[str, int] = {}
        self._streams: dict[Stream, int] = {}
        self._spool = Spool(scratch / "values")

    def owner_codes(self, names: Sequence[str]) -> np.ndarray:
        """Give each meter or site a small integer, which is the same for all when an option names the owner."""
        codes = np.array([self.named.setdefault(name, len(self.named)) for name in names], np.int32)
        if len(self.named) > MAX_METERS:
            raise TooLarge(f"The file names over {MAX_METERS:,} meters or sites. Send it in parts.")
        return np.zeros_like(codes) if self.given_owner else codes

    def stream_code(self, stream: Stream) -> int:
        return self._streams.setdefault(stream, len(self._streams))

    def add(self, value: np.ndarray, **columns: np.ndarray | float) -> None:
        """Add rows, given as the fields of `RawValues`. A scalar stands for a whole column."""
        if not len(value):
            return
        given = {
            "local": False,
            "length": NO_LENGTH,
            "multiplier": 1,
            "serial": 0,
            "version": 0,
            "quality": 0,
            "value": value,
        } | columns
        rows: Rows = {
            name: np.broadcast_to(np.asarray(given[name], dtype), len(value)) for name, dtype in _DTYPES.items()
        }
        self._spool.add(rows)
        self.journal.receipt.values_used += len(value) - int(np.count_nonzero(np.isnan(value)))
        if self.journal.receipt.values_used > MAX_VALUES:
            raise TooLarge(f"The file has over {MAX_VALUES:,} values. Send it in parts.")
        if self._spool.counts.max(initial=0) > MAX_VALUES_PER_METER:
            raise TooLarge(f"The file has over {MAX_VALUES_PER_METER:,} values for one meter. Send it in parts.")

    def by_owner(self) -> Iterator[tuple[str, list[tuple[Stream, RawValues]]]]:
        """Yield each meter or site with the values of each of its streams."""
        self.require_values()
        if not self.given_owner and (twins := near_duplicate_warning(pl.Series(list(self.named), dtype=pl.String))):
            self.journal.warn(twins)
        owners = [self.given_owner] if self.given_owner else list(self.named)
        streams = list(self._streams)
        for owner, columns in self._spool.by_owner():
            values = RawValues(**columns)
            codes = columns["stream"]
            if (codes == codes[0]).all():
                yield owners[owner], [(streams[codes[0]], values)]
            else:
                order = np.argsort(codes, kind="stable")
                groups = np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)
                yield owners[owner], [(streams[codes[rows[0]]], values[rows]) for rows in groups]

    def require_values(self) -> None:
        """Refuse a file in which no value could be used."""
        receipt = self.journal.receipt
        if not receipt.values_used:
            self.journal.write_receipt()
            remarks = receipt.rejected.items[:1] or receipt.skipped.items[-1:]
            why = f"line {remarks[0].line}: {remarks[0].reason}" if remarks else "every value is empty"
            raise InvalidInput(f"Nothing in the file can be imported as {receipt.kind} ({why}). Mend the file.")
