"""Reads a file of readings, in any format, into each meter's intervals and a receipt."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from meterlens_gateway.imports.readers.formats.green_button import read_green_button
from meterlens_gateway.imports.readers.formats.grid import Grid
from meterlens_gateway.imports.readers.formats.nem12 import Nem12Reader
from meterlens_gateway.imports.readers.journal import MAX_LISTED, Journal, Progress
from meterlens_gateway.imports.readers.parts import Document, read_parts
from meterlens_gateway.imports.readers.roles.energy_roles import find_energy_roles
from meterlens_gateway.imports.readers.roles.meter_columns import EACH
from meterlens_gateway.imports.readers.series.channels import (
    changes_to,
    combine_channels,
    order_streams,
    with_shared_times,
)
from meterlens_gateway.imports.readers.series.cleaning import widen_span
from meterlens_gateway.imports.readers.series.collector import RawValues, Stream, ValueCollector
from meterlens_gateway.imports.readers.series.doubts import Doubts
from meterlens_gateway.imports.readers.series.duplicates import Duplicates
from meterlens_gateway.imports.readers.series.energy import NO_INTERVALS, SourcedIntervals
from meterlens_gateway.imports.readers.series.intervals import IntervalBuilder
from meterlens_gateway.imports.readers.series.lengths import usual_step
from meterlens_gateway.imports.readers.series.plausibility import implausible, why_implausible
from meterlens_gateway.imports.readers.series.spool import Spool
from meterlens_gateway.imports.readers.series.stored_readings import StoredReadings
from meterlens_gateway.imports.readers.tables.table import Table, find_series_table
from meterlens_gateway.imports.readers.tables.values import TableValues
from meterlens_shared.clock import to_time
from meterlens_shared.schemas.data.imports import Gap, PreviewRow, ReadingsReceipt, ReadOptions
from meterlens_shared.series.arrays import HOUR_S, Channel, Intervals, Quality

CHANNELS: tuple[Channel, ...] = ("import", "export")
PREVIEW_ROWS = 12
MAX_LISTED_STEPS = 20
PARSING_SHARE = 0.7  # of the progress
Meter = tuple[str, list[tuple[Stream, RawValues]]]


class ReadingsFile:
    """Reads and checks the whole file when made, so that a refusal comes before anything is stored."""

    def __init__(
        self,
        path: Path,
        scratch: Path,
        options: ReadOptions,
        stored_readings: StoredReadings,
        progress: Progress = lambda _: None,
    ) -> None:
        self.receipt = ReadingsReceipt(kind="readings")
        self.meter_ids: list[str] = []
        self.withdrawn: list[tuple[str, Channel, list[tuple[int, int]]]] = []
        """The spans of stored intervals that a register's new readings show to be wrong. They go before storing."""
        self._options = options
        self._stored = stored_readings
        self._journal = Journal(self.receipt)
        self._collector = ValueCollector(scratch, self._journal, options.meter_id)
        self._spool = Spool(scratch / "intervals")
        self._duplicates = Duplicates(options, self._journal)
        self._doubts = Doubts(options, self._journal, stored_readings)
        self._builder = IntervalBuilder(options, self._journal, self._duplicates, stored_readings)
        self._nem12 = Nem12Reader(self._collector)
        self.register_updates = self._builder.registers.latest
        read_parts(
            path,
            scratch,
            options,
            self._journal,
            lambda share: progress(PARSING_SHARE * share),
            self._read_part,
            self._find_table,
        )
        self._nem12.flush()

        total = self.receipt.values_used
        done = 0
        for meter_id, streams in _multi_reading_meter_first(self._collector.by_owner()):
            self._add_meter(meter_id, streams)
            done += sum(len(values) for _, values in streams)
            progress(min(PARSING_SHARE + (1 - PARSING_SHARE) * done / total, 1))
        self._finish()

    def __iter__(self) -> Iterator[tuple[str, Channel, Intervals]]:
        for code, columns in self._spool.by_owner():
            start = columns["start"]
            end = start + columns["length"]
            yield (
                self.meter_ids[code // 2],
                CHANNELS[code % 2],
                Intervals(start, end, columns["kwh"], columns["quality"]),
            )

    def _find_table(self, grid: Grid) -> Table:
        return find_series_table(grid, names_are_ids=self._options.meter_column == EACH)

    def _read_part(self, part: Grid | Document, progress: Progress) -> None:
        if isinstance(part, Grid):
            self._read_table(self._find_table(part), progress)
        elif part.interpretation.format == "nem12":
            self._nem12.read(part, progress)
        else:
            read_green_button(part, self._options, self._collector, progress)

    def _read_table(self, table: Table, progress: Progress) -> None:
        roles, resolver = find_energy_roles(table, self._options, self._journal)
        table = table.register_in(self._journal)
        values = TableValues(table, roles, self._options, self._collector)
        values.read(progress)
        resolver.finish(self.receipt)
        self._doubts.stamp_checks.append(values.stamp_check)
        self._duplicates.add_table(table, roles)

    def _add_meter(self, meter_id: str, streams: list[tuple[Stream, RawValues]]) -> None:
        streams = with_shared_times(order_streams(streams))
        energies = [self._builder.energy(meter_id, stream, values) for stream, values in streams]
        for energy in energies:
            self._doubts.watch_stream(meter_id, energy)
        channels = combine_channels(energies, bool(self._options.signed), self._journal)
        self._doubts.watch_channels(energies, channels)
        for number, channel in enumerate(CHANNELS):
            intervals, withdrawn = changes_to(channel, channels.get(channel, NO_INTERVALS), energies)
            if len(intervals):
                self._add_channel(2 * len(self.meter_ids) + number, meter_id, channel, intervals)
            if withdrawn:
                self.withdrawn.append((meter_id, channel, withdrawn))
        if channels or meter_id in self.register_updates:
            self.meter_ids.append(meter_id)

    def _add_channel(self, code: int, meter_id: str, channel: Channel, found: SourcedIntervals) -> None:
        """Flag implausible intervals, spool the channel, and add its totals and gaps to the receipt."""
        receipt = self.receipt
        length = found.end - found.start
        quality = np.where(
            implausible(found, lambda: self._stored.last_day(meter_id)), np.uint8(Quality.IMPLAUSIBLE), found.quality
        )
        if quality.any():
            flagged = found[quality == Quality.IMPLAUSIBLE]
            self._journal.remark(receipt.implausible, flagged.place, partial(why_implausible, flagged))
            receipt.estimated += int(np.count_nonzero(quality == Quality.ESTIMATED))
            receipt.substituted += int(np.count_nonzero(quality == Quality.SUBSTITUTED))
        owner = np.full(len(found), code, np.int32)
        self._spool.add({"owner": owner, "start": found.start, "length": length, "kwh": found.kwh, "quality": quality})

        receipt.intervals += len(found)
        setattr(receipt, f"{channel}_kwh", getattr(receipt, f"{channel}_kwh") + float(found.kwh.sum()))
        widen_span(receipt, found.start[0], found.end[-1])
        if (minutes := usual_step(length) / 60) not in receipt.interval_minutes and len(
            receipt.interval_minutes
        ) < MAX_LISTED_STEPS:
            receipt.interval_minutes.append(minutes)
        gaps = np.flatnonzero(found.start[1:] > found.end[:-1])
        receipt.gaps.count += len(gaps)
        receipt.gaps.hours += float((found.start[gaps + 1] - found.end[gaps]).sum()) / HOUR_S
        for at in gaps[: MAX_LISTED - len(receipt.gaps.items)]:
            start = to_time(found.end[at])
            end = to_time(found.start[at + 1])
            receipt.gaps.items.append(Gap(meter_id=meter_id, channel=channel, start=start, end=end))
        for at in range(min(PREVIEW_ROWS - len(receipt.preview), len(found))):
            start = to_time(found.start[at])
            end = to_time(found.end[at])
            receipt.preview.append(
                PreviewRow(meter_id=meter_id, channel=channel, start=start, end=end, kwh=found.kwh[at])
            )

    def _finish(self) -> None:
        receipt = self.receipt
        self._duplicates.require_one_series(list(self._collector.named))
        self._doubts.ask()
        # A register's reading that is rejected is kept all the same, since later ones may bear it out.
        if not self.register_updates:
            self._collector.require_values()
        if not receipt.intervals:
            self._journal.warn("The register's readings give no interval yet. The next file will carry on from them.")
        receipt.meters = len(self.meter_ids)
        receipt.import_kwh = round(receipt.import_kwh, 6)
        receipt.export_kwh = round(receipt.export_kwh, 6)
        receipt.interval_minutes.sort()
        self._journal.write_receipt()


def _multi_reading_meter_first(meters: Iterator[Meter]) -> Iterator[Meter]:
    """Move the first meter with several readings to the front, so that those with one can borrow its interval."""
    singles: list[Meter] = []
    for meter in meters:
        if len(singles) == MAX_LISTED or any(len(values) > 1 for _, values in meter[1]):
            yield meter
            break
        singles.append(meter)
    yield from singles
    yield from meters
