"""Takes the values out of a table whose columns have their roles."""

import zlib
from collections.abc import Callable
from functools import reduce

import numpy as np
import polars as pl

from meterlens_gateway.imports.readers.journal import Progress
from meterlens_gateway.imports.readers.quality_flags import FlagReader, quality_of
from meterlens_gateway.imports.readers.refusals import listed, quoted
from meterlens_gateway.imports.readers.roles.columns import ColumnRoles, Measure, RowLabels, UnreadRows
from meterlens_gateway.imports.readers.series.collector import NO_LENGTH, Stream, ValueCollector
from meterlens_gateway.imports.readers.series.spool import Rows
from meterlens_gateway.imports.readers.tables.cells import as_text, by_row, distinct, stacked
from meterlens_gateway.imports.readers.tables.numbers import NumberReader
from meterlens_gateway.imports.readers.tables.rows import RowReader, SoundRows
from meterlens_gateway.imports.readers.tables.table import Table
from meterlens_gateway.imports.readers.time.conventions import StampCheck
from meterlens_gateway.imports.readers.time.slots import slot_times
from meterlens_gateway.imports.readers.time.zones import require_zone
from meterlens_shared.errors import InvalidInput
from meterlens_shared.schemas.data.imports import ReadOptions, Remarks

MAX_LABELS = 100_000
LABEL_SEPARATOR = "\x1f"
# A shorter label, such as E or F1, is a channel or a tariff.
MIN_SPELT_OUT_FLAG = 4


class TableValues:
    def __init__(self, table: Table, roles: ColumnRoles, options: ReadOptions, collector: ValueCollector) -> None:
        self.stamp_check = StampCheck(roles.timing, table.names[roles.timing.date])
        self._table = table
        self._roles = roles
        self._options = options
        self._collector = collector
        self._journal = collector.journal
        self._receipt = collector.journal.receipt
        self._numbers = NumberReader(options.decimal, table.grid.interpretation.separator)
        self._flags = FlagReader(options.actual_flags, collector.journal)

    def read(self, progress: Progress) -> None:
        """Pass every value to the collector, and account for every other cell and row in the receipt."""
        interpretation = self._table.grid.interpretation
        self._numbers.settle(stacked(self._table.sample, self._roles.value_keys))
        for batch in RowReader(self._table, self._roles, self._collector).batches(progress):
            if batch.times.local.any():
                interpretation.timezone = require_zone(self._options.timezone)
                self._warn_of_other_zones(batch, interpretation.timezone)
            self.stamp_check.watch(batch.times)
            self._read_rows(batch)
        interpretation.decimal = self._numbers.mark

    def _warn_of_other_zones(self, batch: SoundRows, timezone: str) -> None:
        if key := self._roles.timing.zone:
            named = distinct(batch.frame[key].filter(batch.times.local))[0]
            if others := [name for name in named if "/" in name and name != timezone]:
                self._journal.warn(f"The file names the zones {listed(others)}. Its times were read in {timezone}.")

    def _read_rows(self, batch: SoundRows) -> None:
        frame = batch.frame
        kinds, codes = self._row_kinds(batch)
        rows = self._row_fields(batch) | {"kind": codes}
        spelt_out = [
            [quality_of(cell) or 0 for cell in kind.cells.values() if len(cell) >= MIN_SPELT_OUT_FLAG] for kind in kinds
        ]
        rows["quality"] = np.array([max(flags, default=0) for flags in spelt_out], np.uint8)[codes]
        streams = [list(self._roles.streams(measure, kinds)) for measure in self._roles.measures]
        is_unwanted = [
            all(isinstance(each, UnreadRows) and not each.is_fault for each in kind)
            for kind in zip(*streams, strict=True)
        ]
        if any(is_unwanted):
            unwanted = np.array(is_unwanted)[codes]
            skipped_kinds = codes[unwanted]
            self._journal.remark(
                self._receipt.skipped, rows["place"][unwanted], lambda at: streams[0][skipped_kinds[at]][0]
            )
            frame = frame.filter(~unwanted)
            rows = {name: column[~unwanted] for name, column in rows.items()}
        self._receipt.rows += len(frame)
        for measure, own in zip(self._roles.measures, streams, strict=True) if len(frame) else ():
            flags = [
                self._flags.read(frame[key], self._table.names[key])
                for key in self._roles.flags
                if key not in measure.others
            ]
            self._read_measure(frame, measure, own, rows | {"quality": reduce(np.maximum, flags, rows["quality"])})

    def _row_kinds(self, batch: SoundRows) -> tuple[list[RowLabels], np.ndarray]:
        """Find the distinct combinations of labels, and each row's index among them."""
        keys = self._roles.labels
        size = len(batch.frame)
        if not keys and batch.headings is None:
            return [RowLabels({}, "", size)], np.zeros(size, np.intp)
        cells = [pl.lit(batch.frame[key]).cast(pl.String).fill_null("") for key in keys]
        heading = pl.lit("" if batch.headings is None else batch.headings)
        joined = pl.select(
            pl.concat_str([pl.lit("|"), heading, *cells, pl.lit("|")], separator=LABEL_SEPARATOR)
        ).to_series()
        labels, codes = distinct(joined)
        if len(labels) > MAX_LABELS:
            raise InvalidInput(f"Columns {listed(self._table.choices(keys))} have over {MAX_LABELS:,} labels.")
        split = labels.str.split(LABEL_SEPARATOR)
        columns = [as_text(split.list.get(1 + at)) for at in range(1 + len(keys))]
        kinds = zip(np.bincount(codes).tolist(), *columns, strict=True)
        return [RowLabels(dict(zip(keys, texts, strict=True)), own, count) for count, own, *texts in kinds], codes

    def _row_fields(self, batch: SoundRows) -> Rows:
        """Gather the fields of `RawValues` that all of a row's values share."""
        frame, times, owners, _ = batch
        rows = {"owner": owners, "time": times.time, "local": times.local, "place": frame["line"].to_numpy()}
        if isinstance(times.length, np.ndarray) or times.length != NO_LENGTH:
            rows["length"] = np.broadcast_to(times.length, len(frame))
        if self._roles.serial:
            serials, codes = distinct(frame[self._roles.serial])
            rows["serial"] = np.array([zlib.crc32(serial.encode()) for serial in serials])[codes]
        if self._roles.multiplier:
            factors, bad = self._numbers.read(frame[self._roles.multiplier])
            # A column that is blank throughout is one that this file has no use for.
            if bad.any() or not np.isnan(factors).all():
                rows["multiplier"] = factors
        return rows

    def _read_measure(
        self, frame: pl.DataFrame, measure: Measure, streams: list[Stream | UnreadRows], rows: Rows
    ) -> None:
        width = len(measure.keys)
        cells = stacked(frame, measure.keys)
        value, bad = (by_row(each, width) for each in self._numbers.read(cells))
        filled = ~np.isnan(value)

        def cell(index: int) -> str:
            text = cells[int(index % width * len(frame) + index // width)]
            return "" if text is None else str(text).strip()

        def why_empty(index: int) -> str:
            name = self._table.names[measure.keys[index % width]]
            return f"{quoted(name)} is {quoted(cell(index)) if cell(index) else 'blank'}"

        faults: list[tuple[np.ndarray, Callable[[int], str]]] = [
            (bad, lambda at: f"{quoted(cell(at))} is not a number")
        ]
        if width > 1:
            rows = {name: np.repeat(column, width) for name, column in rows.items()}
        if measure.owners:
            rows["owner"] = np.tile(self._collector.owner_codes(measure.owners), len(frame))
        if measure.slots:
            fits = self._place_slots(frame, measure, rows, filled)
            filled &= fits | (value != 0)
            faults.append((filled & ~fits, lambda _: "the day has no such period"))
        if "multiplier" in rows:
            faults.append((filled & ~(rows["multiplier"] > 0), lambda _: "the multiplier is not a number above 0"))
        kind = rows.pop("kind")
        codes = [self._collector.stream_code(each) if isinstance(each, Stream) else -1 for each in streams]
        rows["stream"] = np.array(codes, np.int32)[kind]
        if -1 in codes:
            unread = filled & (rows["stream"] < 0)
            for stream in (streams[code] for code in np.unique(kind[unread])):
                if isinstance(stream, UnreadRows) and stream.question:
                    raise stream.question
            faults.append((unread, lambda at: streams[kind[at]][0]))

        self._receipt.values += len(value)
        self._list(self._receipt.empty, rows["place"], ~(filled | bad), why_empty)
        for faulty, reason in faults:
            faulty = faulty & (filled | bad)
            self._list(self._receipt.rejected, rows["place"], faulty, reason)
            filled &= ~faulty
        value[~filled] = np.nan
        # Where rows have no length of their own, a blank one still shows the spacing.
        kept = filled | (rows["stream"] >= 0) if filled.any() and "length" not in rows else filled
        if not kept.all():
            value = value[kept]
            rows = {name: column[kept] for name, column in rows.items()}
        self._collector.add(value, **rows)

    def _list(self, remarks: Remarks, places: np.ndarray, marked: np.ndarray, reason: Callable[[int], str]) -> None:
        cells = np.flatnonzero(marked)
        self._journal.remark(remarks, places[cells], lambda at: reason(int(cells[at])))

    def _place_slots(
        self, frame: pl.DataFrame, measure: Measure, rows: dict[str, np.ndarray], filled: np.ndarray
    ) -> np.ndarray:
        """Give each cell its own time and flag, and return which cells fall within their day."""
        slots = measure.slots
        flags = self._roles.slot_flags
        assert slots
        shift = int(slots.offsets.min()) % slots.step_s
        index = np.tile(slots.offsets // slots.step_s, len(frame))
        time, rows["local"], fits = slot_times(
            rows["time"], rows["local"], index, slots.step_s, filled, self._options.timezone, slots.numbered
        )
        rows["time"] = time + shift
        if flags and len(flags.keys) == len(slots.keys):
            own = by_row(self._flags.read(stacked(frame, flags.keys), ""), len(flags.keys))
            rows["quality"] = np.maximum(rows["quality"], own)
        if self._options.values == "register":
            return np.ones_like(fits)
        rows["length"] = np.full(len(index), slots.step_s)
        return fits
