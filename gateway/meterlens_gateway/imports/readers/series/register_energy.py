"""Turns a register's readings into intervals, carrying on from the readings of earlier files.

The latest readings are kept, and judged again with each new file. So readings that come one at a time give what they
would give in one file, even where it takes later readings to show that one was wrong.
"""

from dataclasses import replace

import numpy as np

from meterlens_gateway.imports.readers.journal import Journal
from meterlens_gateway.imports.readers.refusals import needs_unit, needs_values
from meterlens_gateway.imports.readers.series import registers
from meterlens_gateway.imports.readers.series.cleaning import reject, repeats, shown
from meterlens_gateway.imports.readers.series.collector import RawValues, Stream
from meterlens_gateway.imports.readers.series.duplicates import Duplicates
from meterlens_gateway.imports.readers.series.energy import NO_INTERVALS, STORED, SourcedIntervals, StreamEnergy
from meterlens_gateway.imports.readers.series.registers import MAX_DIP_READINGS
from meterlens_gateway.imports.readers.series.stored_readings import RegisterUpdate, StoredReadings
from meterlens_gateway.imports.readers.units import scaled
from meterlens_shared.schemas.data.imports import ReadingsReceipt
from meterlens_shared.series.arrays import Quality, RegisterReading

KEPT_READINGS = MAX_DIP_READINGS + 4
# The oldest kept readings have lost those before them, so what they gave is not judged again.
SETTLED_READINGS = 3
EXCHANGE_STEPS = 100  # two readings of one time that are so many steps apart are from two meters


class RegisterReader:
    def __init__(self, journal: Journal[ReadingsReceipt], duplicates: Duplicates, stored: StoredReadings) -> None:
        self.latest: dict[str, dict[str, RegisterUpdate]] = {}
        """By meter and register, what to keep for the next file."""
        self._journal = journal
        self._duplicates = duplicates
        self._stored = stored

    def energy(self, meter: str, stream: Stream, values: RawValues) -> StreamEnergy:
        """Give the intervals of the file's readings and the kept ones. Unchanged ones have the place `STORED`."""
        if stream.is_power:
            raise needs_unit("a register, which counts energy and not power")
        values = self._one_per_time(values)
        if not len(values):
            return StreamEnergy(stream, NO_INTERVALS)
        if not registers.mostly_rises(values.value):
            raise needs_values(f"The values of meter {meter!r} fall too often for a register.")
        name = f"{stream.channel} {stream.name} {stream.exponent}"
        kept = self._stored.registers(meter).get(name, [])
        is_backfill = bool(kept) and values.time[-1] < kept[0].time_s
        earlier = _as_values([] if is_backfill else kept, values)
        # The file replaces the kept readings of its own span.
        readings = RawValues.joined(
            [earlier[earlier.time < values.time[0]], values, earlier[earlier.time > values.time[-1]]]
        )
        if not is_backfill:
            self.latest.setdefault(meter, {})[name] = _to_keep(readings, values)

        wrong = _wrong_readings(readings)
        was_wrong = _wrong_readings(earlier)
        self._report_wrong(readings, wrong, earlier.time[was_wrong], values.place[0])
        intervals = _between(readings[~wrong], stream, self._journal)
        unknown = SourcedIntervals.spanning(
            np.append(readings.time[0], intervals.end), np.append(intervals.start, readings.time[-1])
        )
        before = _between(earlier[~was_wrong], stream, None)
        settled_s = earlier.time[SETTLED_READINGS - 1] if len(earlier) >= KEPT_READINGS else 0
        is_changed = (
            ~_among(intervals, before) & (intervals.place == STORED) & (intervals.end > min(settled_s, values.time[0]))
        )
        intervals = replace(intervals, place=np.where(is_changed, values.place[0], intervals.place))
        withdrawn = before[~_among(before, intervals) & (before.end > settled_s)]
        return StreamEnergy(stream, intervals, unknown[unknown.start < unknown.end], withdrawn)

    def _one_per_time(self, values: RawValues) -> RawValues:
        """Drop repeated times, except where the old meter's last reading and the new one's first share one."""
        old, new = repeats(values.time)
        last_rise = values.value[old] - values.value[np.maximum(old - 1, 0)]
        first_rise = values.value[np.minimum(new + 1, len(values) - 1)] - values.value[new]
        apart = np.abs(values.value[new] - values.value[old]) > EXCHANGE_STEPS * (last_rise + first_rise)
        exchange = (last_rise >= 0) & (first_rise >= 0) & apart & (last_rise + first_rise > 0)
        exchange = (new == old + 1) & (exchange | (values.serial[old] != values.serial[new]))
        self._duplicates.exchanges += int(exchange.sum())
        return self._duplicates.supersede(values, old[~exchange], new[~exchange])

    def _report_wrong(self, readings: RawValues, wrong: np.ndarray, known_times: np.ndarray, first_place: int) -> None:
        is_stored = readings.place == STORED
        reject(readings, wrong & ~is_stored, "the register reads {value}, which is off its course", self._journal)
        found = readings[wrong & is_stored & ~np.isin(readings.time, known_times)]
        self._journal.remark(
            self._journal.receipt.register_events,
            np.full(len(found), first_place),
            lambda at: (
                f"the earlier reading of {found.value[at]:.10g} at {shown(found.time[at])} UTC was "
                "off the register's course"
            ),
        )


def _as_values(kept: list[RegisterReading], like: RawValues) -> RawValues:
    time, value, multiplier, serial, quality = np.array(kept, float).reshape(-1, len(RegisterReading._fields)).T
    return replace(
        like[np.zeros(len(kept), int)],
        time=time.astype(np.int64),
        value=value,
        multiplier=multiplier,
        serial=serial.astype(np.int64),
        quality=quality.astype(np.uint8),
        place=np.full(len(kept), STORED),
    )


def _to_keep(readings: RawValues, from_file: RawValues) -> RegisterUpdate:
    last = readings[np.append(np.diff(readings.time) > 0, True)][-KEPT_READINGS:]
    new = last[last.place != STORED]
    columns = (new.time, new.value, new.multiplier, new.serial, new.quality)
    added = [RegisterReading(*fields) for fields in zip(*(column.tolist() for column in columns), strict=True)]
    return RegisterUpdate(int(last.time[0]), int(from_file.time[0]), int(from_file.time[-1]), added)


def _wrong_readings(readings: RawValues) -> np.ndarray:
    """Mark glitches. In a counter that resets each day, a zero or a fall is none."""
    if registers.daily_resets(readings.time, readings.value).any():
        return np.zeros(len(readings), bool)
    return registers.glitches(readings.time, readings.value)


def _between(readings: RawValues, stream: Stream, journal: Journal[ReadingsReceipt] | None) -> SourcedIntervals:
    """Compute the energy between each two readings, where it is known, and list the events that the file brings."""
    if len(readings) < 2:
        return NO_INTERVALS
    first = readings[:-1]
    last = readings[1:]
    rise, rolled_over = registers.register_steps(readings.time, readings.value, 10.0**stream.exponent)
    # What was counted between the last reading and a reset is lost, so the count since then is an estimate.
    resets = registers.daily_resets(readings.time, readings.value) & (last.time > first.time)
    rise[resets] = np.where(last.value[resets] > 0, last.value[resets], np.nan)
    is_other_device = (last.serial != first.serial) & (last.serial > 0) & (first.serial > 0)
    rise[(last.multiplier != first.multiplier) | is_other_device] = np.nan
    known = ~np.isnan(rise)
    events = np.flatnonzero((rolled_over | resets | ~known) & (last.place != STORED))

    def reason(index: int) -> str:
        at = events[index]
        event = "a daily reset" if resets[at] else "a rollover" if known[at] else "a meter exchange or reset"
        return f"from {first.value[at]:.10g} to {last.value[at]:.10g}: {event}" + (
            "" if known[at] else ", so the energy in between is unknown"
        )

    if journal:
        journal.remark(journal.receipt.register_events, last.place[events], reason)
    kwh = scaled(rise * last.multiplier, stream.exponent).round(10)
    quality = np.maximum.reduce([first.quality, last.quality, resets * np.uint8(Quality.ESTIMATED)])
    return SourcedIntervals(first.time, last.time, kwh, quality, last.place)[known]


def _among(these: SourcedIntervals, those: SourcedIntervals) -> np.ndarray:
    """Mark the intervals that are also in `those`, with the same energy and quality."""
    if not len(those):
        return np.zeros(len(these), bool)
    twin = those[np.minimum(np.searchsorted(those.start, these.start), len(those) - 1)]
    return (
        (twin.start == these.start)
        & (twin.end == these.end)
        & (twin.kwh == these.kwh)
        & (twin.quality == these.quality)
    )
