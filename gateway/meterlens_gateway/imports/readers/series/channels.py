"""Combines a meter's streams into its import and its export."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from meterlens_gateway.imports.readers.journal import Journal
from meterlens_gateway.imports.readers.series.collector import NO_LENGTH, RawValues, Stream
from meterlens_gateway.imports.readers.series.energy import NO_INTERVALS, STORED, SourcedIntervals, StreamEnergy
from meterlens_gateway.imports.readers.series.lengths import usual_step
from meterlens_gateway.imports.readers.units import scaled
from meterlens_shared.schemas.data.imports import ReadingsReceipt
from meterlens_shared.series.arrays import Intervals, Quality

MAX_ALTERNATING_STREAMS = 24
MAX_SHARED_TIMES = 0.1  # as a share; the hour that the clock repeats may be in two streams


def order_streams(streams: list[tuple[Stream, RawValues]]) -> list[tuple[Stream, RawValues]]:
    """Order streams by preference: energy before power or a register, then by size.

    Those that differ only in scale are joined.
    """
    if len(streams) == 1:
        return streams
    alike: dict[Stream, list[tuple[Stream, RawValues]]] = defaultdict(list)
    for stream, values in streams:
        alike[stream._replace(exponent=0)].append((stream, values))
    joined = []
    for common, group in alike.items():
        if len(group) > 1:
            values = RawValues.joined(
                [replace(values, value=scaled(values.value, own.exponent)) for own, values in group]
            )
            group = [(common, values[np.argsort(values.place, kind="stable")])]
        joined += group
    return sorted(joined, key=lambda pair: (pair[0].is_power, pair[0].is_register, -len(pair[1])))


def with_shared_times(streams: list[tuple[Stream, RawValues]]) -> list[tuple[Stream, RawValues]]:
    """Give streams that take turns, as tariffs do, a blank row at each other's times.

    A tariff of one hour a day would otherwise seem to have intervals of a day.
    """
    if not 1 < len(streams) <= MAX_ALTERNATING_STREAMS:
        return streams
    spaced = {
        stream: values for stream, values in streams if not stream.is_register and (values.length == NO_LENGTH).all()
    }
    padded = {}
    for stream, values in spaced.items():
        others = [each for each in spaced.values() if each is not values and _take_turns(values.time, each.time)]
        if others:
            joined = RawValues.joined([values, *(replace(each, value=np.full(len(each), np.nan)) for each in others)])
            padded[stream] = joined[np.argsort(joined.place, kind="stable")]
    return [(stream, padded.get(stream, values)) for stream, values in streams]


def _take_turns(these: np.ndarray, those: np.ndarray) -> bool:
    if these[0] == those[0] or these.min() > those.max() or those.min() > these.max():
        return False
    return len(np.intersect1d(these, those)) <= MAX_SHARED_TIMES * min(len(these), len(those))


def _sum_parts(parts: list[SourcedIntervals]) -> SourcedIntervals:
    """Add up series of intervals. Where their intervals differ, the sum is over the shortest spans that they share."""
    if len(parts) == 1:
        return parts[0]
    joined = SourcedIntervals.joined(parts)
    joined = joined[np.argsort(joined.start, kind="stable")]
    firsts = np.flatnonzero(np.append(True, joined.start[1:] >= np.maximum.accumulate(joined.end)[:-1]))
    end, quality, place = (np.maximum.reduceat(each, firsts) for each in (joined.end, joined.quality, joined.place))
    return SourcedIntervals(joined.start[firsts], end, np.add.reduceat(joined.kwh, firsts).round(9), quality, place)


def _fill_gaps(forms: list[SourcedIntervals], journal: Journal[ReadingsReceipt]) -> SourcedIntervals:
    """Fill the gaps in the first from each of the others, which are the same energy, such as by day or by tariff."""
    best, *others = forms
    for other in others:
        gives_way = other.overlap(best)
        _count_duplicates(other[gives_way], journal)
        best = _in_order(SourcedIntervals.joined([best, other[~gives_way]]))
    return best


def _count_duplicates(intervals: SourcedIntervals, journal: Journal[ReadingsReceipt]) -> None:
    places = intervals.place[intervals.place != STORED]
    journal.remark(journal.receipt.duplicates, places, "the file has this energy in another form too")
    journal.receipt.values_used -= len(places)


def _in_order(intervals: SourcedIntervals) -> SourcedIntervals:
    return intervals[np.argsort(intervals.start, kind="stable")]


def sum_over(spans: Intervals, intervals: Intervals) -> np.ndarray:
    """Add up intervals over each of the spans, with NaN for a span that they do not fill exactly."""
    first = np.searchsorted(intervals.start, spans.start)
    end = np.maximum(np.searchsorted(intervals.end, spans.end, "right"), first)
    kwh = np.append(0, np.cumsum(intervals.kwh))
    seconds = np.append(0, np.cumsum(intervals.end - intervals.start))
    return np.where(seconds[end] - seconds[first] == spans.end - spans.start, kwh[end] - kwh[first], np.nan)


def _one_channel(streams: list[StreamEnergy], journal: Journal[ReadingsReceipt]) -> SourcedIntervals:
    """Sum the streams of each form, and take the finest form, or of several as fine the lowest."""
    if len(streams) == 1:
        return streams[0].intervals
    forms: dict[int, dict[str, list[SourcedIntervals]]] = defaultdict(lambda: defaultdict(list))
    for each in streams:
        forms[each.stream.form][each.stream.name].append(each.intervals)
    sums = [_sum_parts([_fill_gaps(alike, journal) for alike in forms[form].values()]) for form in sorted(forms)]
    return _fill_gaps(sorted(sums, key=lambda each: usual_step(each.end - each.start)), journal)


def _with_net(
    channels: dict[str, SourcedIntervals], net: SourcedIntervals, journal: Journal[ReadingsReceipt]
) -> dict[str, SourcedIntervals]:
    """Complete import and export from net energy: by adding the other direction where it is known, or else by sign."""
    imported = channels.get("import", NO_INTERVALS)
    exported = channels.get("export", NO_INTERVALS)
    _count_duplicates(net[net.overlap(imported) & net.overlap(exported)], journal)
    completed = {}
    for channel, known, other, sign in (("import", imported, exported, 1), ("export", exported, imported, -1)):
        missing = net[~net.overlap(known)]
        kwh = np.maximum(sign * missing.kwh + np.nan_to_num(sum_over(missing, other)), 0).round(9) + 0.0
        completed[channel] = _in_order(SourcedIntervals.joined([known, replace(missing, kwh=kwh)]))
    return completed


def _one_element(
    streams: list[StreamEnergy], signed: bool, journal: Journal[ReadingsReceipt]
) -> dict[str, SourcedIntervals]:
    by_channel = defaultdict(list)
    for each in streams:
        by_channel[each.stream.channel].append(each)
    channels = {channel: _one_channel(own, journal) for channel, own in by_channel.items()}
    if (export := channels.get("export")) and export.kwh.min() < 0 and export.kwh.max() <= 0:
        channels["export"] = replace(export, kwh=np.abs(export.kwh))
        journal.warn("Export is written as negative numbers. It was stored as positive.")
    elif signed and export and export.kwh.min() < 0 and len(channels) == 1:
        channels = {"net": replace(export, kwh=-export.kwh)}
    if signed and "import" in channels and "net" not in channels and (not export or channels["import"].kwh.min() < 0):
        channels["net"] = channels.pop("import")
    net = channels.pop("net", None)
    return channels if net is None else _with_net(channels, net, journal)


def combine_channels(
    streams: list[StreamEnergy], signed: bool, journal: Journal[ReadingsReceipt]
) -> dict[str, SourcedIntervals]:
    """Put together a meter's import and export. A sum that lacks one of its parts is flagged as estimated."""
    elements = defaultdict(list)
    for each in streams:
        if len(each.intervals):
            elements[each.stream.element].append(each)
    found = [_one_element(own, signed, journal) for own in elements.values()]
    channels = {
        name: _sum_parts([each[name] for each in found if name in each])
        for name in {name for each in found for name in each}
    }
    for each in streams:
        for name in channels if len(each.unknown) else ():
            if each.stream.channel in (name, "net"):
                lacking = channels[name].overlap(each.unknown) * np.uint8(Quality.ESTIMATED)
                channels[name] = replace(channels[name], quality=np.maximum(channels[name].quality, lacking))
    return channels


def changes_to(
    channel: str, intervals: SourcedIntervals, streams: list[StreamEnergy]
) -> tuple[SourcedIntervals, list[tuple[int, int]]]:
    """Select the intervals that this file gives or changes, and list the spans of stored ones that it withdraws."""
    own = [each for each in streams if each.stream.is_register and each.stream.channel in (channel, "net")]
    if not own:
        return intervals, []
    is_new = intervals.place != STORED
    withdrawn: set[tuple[int, int]] = set()
    for each in own:
        is_new |= intervals.overlap(each.withdrawn)
        withdrawn |= _spans(each.withdrawn)
    changed = replace(intervals, place=np.maximum(intervals.place, 0))[is_new]
    return changed, sorted(withdrawn - _spans(intervals)) if withdrawn else []


def _spans(intervals: Intervals) -> set[tuple[int, int]]:
    return set(zip(intervals.start.tolist(), intervals.end.tolist(), strict=True))
