"""A file of readings, in any format, as each meter's intervals and a receipt."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from meterlens_shared.clock import to_time
from meterlens_shared.formats.energy_columns import TOTAL, energy_layout
from meterlens_shared.formats.green_button import read_green_button
from meterlens_shared.formats.grid import Grid
from meterlens_shared.formats.intake import Intake, Stream, Values
from meterlens_shared.formats.intervals import IntervalMaker, Placed, scaled
from meterlens_shared.formats.journal import MAX_LISTED, Journal, Progress
from meterlens_shared.formats.nem12 import read_nem12
from meterlens_shared.formats.parts import Document, read_parts
from meterlens_shared.formats.refusals import NoData
from meterlens_shared.formats.spans import usual_step
from meterlens_shared.formats.spool import Spool
from meterlens_shared.formats.table import find_series_table
from meterlens_shared.formats.table_values import TableValues
from meterlens_shared.schemas.imports import Gap, PreviewRow, ReadingsReceipt, ReadOptions, SeriesReceipt
from meterlens_shared.series import HOUR_S, Channel, Intervals, Quality

CHANNELS: tuple[Channel, ...] = ("import", "export")
PREVIEW_ROWS = 12
Meter = tuple[str, list[tuple[Stream, Values]]]
# A mean power is implausible above the floor and so many times the meter's 90th percentile, or above the ceiling.
# Among 429 Swiss homes the highest real ratio is 126.
SPIKE_RATIO, SPIKE_FLOOR_KW, CEILING_KW = 200, 50, 1e10


def summed(parts: list[Placed]) -> Placed:
    """Adds up streams. Where their intervals differ, the sum is over the shortest spans that they share."""
    if len(parts) == 1:
        return parts[0]
    joined = Placed.joined(parts)
    joined = joined[np.argsort(joined.start, kind="stable")]
    firsts = np.flatnonzero(np.append(True, joined.start[1:] >= np.maximum.accumulate(joined.end)[:-1]))
    end, quality, place = (np.maximum.reduceat(each, firsts) for each in (joined.end, joined.quality, joined.place))
    return Placed(joined.start[firsts], end, np.add.reduceat(joined.kwh, firsts).round(9), quality, place)


def implausible(intervals: Intervals) -> np.ndarray:
    kw = intervals.kwh * HOUR_S / (intervals.end - intervals.start)
    limit = CEILING_KW
    if kw.max() > SPIKE_FLOOR_KW:
        limit = min(max(SPIKE_RATIO * np.quantile(kw[kw > 0], 0.9, method="lower"), SPIKE_FLOOR_KW), CEILING_KW)
    return (kw < 0) | (kw > limit)


def widen_span(receipt: SeriesReceipt, first_s: int, last_s: int) -> None:
    first, last = to_time(first_s), to_time(last_s)
    receipt.first_start, receipt.last_end = (
        min(receipt.first_start or first, first),
        max(receipt.last_end or last, last),
    )


class Readings:
    """Reads and checks the whole file when made, so that a refusal comes before anything is stored.

    `stored_step` gives the length in seconds of a meter's stored intervals, for a file too sparse to show it.
    """

    def __init__(
        self,
        path: Path,
        scratch: Path,
        options: ReadOptions,
        progress: Progress = lambda _: None,
        stored_step: Callable[[str], int | None] = lambda _: None,
    ) -> None:
        self.receipt = ReadingsReceipt(kind="readings")
        self.meter_ids: list[str] = []
        self._options, self._journal = options, Journal(self.receipt)
        self._intake = Intake(scratch, self._journal, options.meter_id)
        self._spool = Spool(scratch / "intervals")
        read_parts(path, scratch, options, self._journal, lambda share: progress(0.7 * share), self._read_part)

        maker, total, done = IntervalMaker(options, self._journal, stored_step), self.receipt.values_used, 0
        for meter_id, streams in _longer_first(self._intake.by_owner()):
            self._add_meter(meter_id, streams, maker)
            done += sum(len(values) for _, values in streams)
            progress(0.7 + 0.3 * done / total)
        maker.finish()
        self._finish()

    def __iter__(self) -> Iterator[tuple[str, Channel, Intervals]]:
        for code, columns in self._spool.by_owner():
            start, end = columns["start"], columns["start"] + columns["length"]
            yield (
                self.meter_ids[code // 2],
                CHANNELS[code % 2],
                Intervals(start, end, columns["kwh"], columns["quality"]),
            )

    def _read_part(self, part: Grid | Document, progress: Progress) -> None:
        if isinstance(part, Grid):
            table = find_series_table(part)
            layout = energy_layout(table, self._options, self._journal)
            TableValues(table.begun(self._journal), layout, self._options, self._intake).read(progress)
        elif part.reading.format == "nem12":
            read_nem12(part, self._intake, progress)
        else:
            read_green_button(part, self._options, self._intake, progress)

    def _add_meter(self, meter_id: str, streams: list[tuple[Stream, Values]], maker: IntervalMaker) -> None:
        found: dict[str, dict[str, Placed]] = defaultdict(dict)
        for stream, values in _in_one_unit(sorted(streams, key=lambda pair: -len(pair[1]))):
            if intervals := maker.intervals(meter_id, stream, values):
                if stream.name in found[stream.channel]:
                    intervals = self._preferred(found[stream.channel][stream.name], intervals)
                found[stream.channel][stream.name] = intervals
        channels = {
            channel: named[TOTAL] if TOTAL in named else summed(list(named.values()))
            for channel, named in found.items()
        }
        if any(TOTAL in named and len(named) > 1 for named in found.values()):
            self._journal.warn("The file has both a total and its tariffs. The total was used.")
        if net := channels.pop("net", None):
            split = {
                "import": replace(net, kwh=net.kwh.clip(min=0)),
                "export": replace(net, kwh=(-net.kwh).clip(min=0)),
            }
            channels = split | channels
        if (export := channels.get("export")) and export.kwh.min() < 0 and export.kwh.max() <= 0:
            channels["export"] = replace(export, kwh=np.abs(export.kwh))
            self._journal.warn("Export is written as negative numbers. It was stored as positive.")
        for number, channel in enumerate(CHANNELS):
            if channel in channels:
                self._add_channel(2 * len(self.meter_ids) + number, meter_id, channel, channels[channel])
        self.meter_ids += [meter_id] if channels else []

    def _preferred(self, first: Placed, later: Placed) -> Placed:
        """One series that the file gives in two forms, such as power and energy: the later, where they overlap."""
        gives_way = np.searchsorted(later.end, first.start, "right") < np.searchsorted(later.start, first.end)
        self._journal.remark(
            self.receipt.duplicates, first.place[gives_way], "the file has this interval in another form"
        )
        self.receipt.values_used -= int(gives_way.sum())
        joined = Placed.joined([first[~gives_way], later])
        return joined[np.argsort(joined.start)]

    def _add_channel(self, code: int, meter_id: str, channel: Channel, found: Placed) -> None:
        receipt, length = self.receipt, found.end - found.start
        quality = np.where(implausible(found), np.uint8(Quality.IMPLAUSIBLE), found.quality)
        if quality.any():
            flagged = found[quality == Quality.IMPLAUSIBLE]
            reasons = (
                "the file flags it as faulty"
                if flag == Quality.IMPLAUSIBLE
                else f"{kwh:.10g} kWh is {'negative' if kwh < 0 else 'far above the usual'}"
                for kwh, flag in zip(flagged.kwh, flagged.quality, strict=True)
            )
            self._journal.remark(receipt.implausible, flagged.place, reasons)
            receipt.estimated += int(np.count_nonzero(quality == Quality.ESTIMATED))
            receipt.substituted += int(np.count_nonzero(quality == Quality.SUBSTITUTED))
        owner = np.full(len(found), code, np.int32)
        self._spool.add({"owner": owner, "start": found.start, "length": length, "kwh": found.kwh, "quality": quality})

        receipt.intervals += len(found)
        setattr(receipt, f"{channel}_kwh", getattr(receipt, f"{channel}_kwh") + float(found.kwh.sum()))
        widen_span(receipt, found.start[0], found.end[-1])
        if (minutes := usual_step(length) / 60) not in receipt.interval_minutes and len(receipt.interval_minutes) < 20:
            receipt.interval_minutes.append(minutes)
        gaps = np.flatnonzero(found.start[1:] > found.end[:-1])
        receipt.gaps.count += len(gaps)
        receipt.gaps.hours += float((found.start[gaps + 1] - found.end[gaps]).sum()) / HOUR_S
        for at in gaps[: MAX_LISTED - len(receipt.gaps.items)]:
            start, end = to_time(found.end[at]), to_time(found.start[at + 1])
            receipt.gaps.items.append(Gap(meter_id=meter_id, channel=channel, start=start, end=end))
        for at in range(min(PREVIEW_ROWS - len(receipt.preview), len(found))):
            start, end = to_time(found.start[at]), to_time(found.end[at])
            receipt.preview.append(
                PreviewRow(meter_id=meter_id, channel=channel, start=start, end=end, kwh=found.kwh[at])
            )

    def _finish(self) -> None:
        receipt = self.receipt
        self._intake.require_values()
        if not receipt.intervals:
            raise NoData("The register has no two readings from one meter, so there is no interval to import.")
        self._intake.require_one_series()
        receipt.meters = len(self.meter_ids)
        receipt.import_kwh, receipt.export_kwh = round(receipt.import_kwh, 6), round(receipt.export_kwh, 6)
        receipt.interval_minutes.sort()


def _in_one_unit(streams: list[tuple[Stream, Values]]) -> list[tuple[Stream, Values]]:
    """Joins the streams that differ in scale alone, such as Wh and kWh. Power comes first, so that energy wins."""
    if len(streams) == 1:
        return streams
    alike: dict[Stream, list[tuple[Stream, Values]]] = defaultdict(list)
    for stream, values in sorted(streams, key=lambda pair: not pair[0].is_power):
        alike[stream._replace(exponent=0)].append((stream, values))
    joined = []
    for common, group in alike.items():
        if len(group) > 1:
            values = Values.joined([replace(values, value=scaled(values.value, own.exponent)) for own, values in group])
            group = [(common, values[np.argsort(values.place, kind="stable")])]
        joined += group
    return joined


def _longer_first(meters: Iterator[Meter]) -> Iterator[Meter]:
    """Brings forward the first meter with several readings, whose interval serves those that have only one."""
    singles = []
    for meter in meters:
        if len(singles) == MAX_LISTED or any(len(values) > 1 for _, values in meter[1]):
            yield meter
            break
        singles.append(meter)
    yield from singles
    yield from meters
