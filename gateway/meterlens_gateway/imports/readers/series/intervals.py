"""Turns one stream's values into intervals of energy."""

from dataclasses import replace

import numpy as np

from meterlens_gateway.imports.readers.journal import Journal
from meterlens_gateway.imports.readers.limits import MAX_VALUE
from meterlens_gateway.imports.readers.refusals import OptionNeeded, looks_like_register, needs_stamp
from meterlens_gateway.imports.readers.series.cleaning import by_time, in_utc, reject, reject_future, without_blanks
from meterlens_gateway.imports.readers.series.collector import NO_LENGTH, RawValues, Stream
from meterlens_gateway.imports.readers.series.duplicates import Duplicates
from meterlens_gateway.imports.readers.series.energy import NO_INTERVALS, SourcedIntervals, StreamEnergy
from meterlens_gateway.imports.readers.series.lengths import (
    MAX_PERIOD_STRETCH,
    MAX_STRETCH,
    calendar_lengths,
    has_rhythm,
    interval_lengths,
    usual_step,
)
from meterlens_gateway.imports.readers.series.overlaps import without_closing_total, without_overlaps
from meterlens_gateway.imports.readers.series.register_energy import RegisterReader
from meterlens_gateway.imports.readers.series.registers import register_evidence
from meterlens_gateway.imports.readers.series.stored_readings import StoredReadings
from meterlens_gateway.imports.readers.time.zones import instants
from meterlens_gateway.imports.readers.units import scaled
from meterlens_shared.clock import now, to_seconds
from meterlens_shared.schemas.data.imports import ReadingsReceipt, ReadOptions
from meterlens_shared.series.arrays import DAY_S, HOUR_S
from meterlens_shared.series.local_time import utc_offsets

MAX_DAILY_STEP_S = 6 * DAY_S  # dates further apart than this are periods, and not days with gaps between


class IntervalBuilder:
    def __init__(
        self, options: ReadOptions, journal: Journal[ReadingsReceipt], duplicates: Duplicates, stored: StoredReadings
    ) -> None:
        self.registers = RegisterReader(journal, duplicates, stored)
        self._options = options
        self._journal = journal
        self._duplicates = duplicates
        self._stored = stored
        self._now_s = to_seconds(now())
        self._last_step: int | None = None

    def energy(self, meter: str, stream: Stream, values: RawValues) -> StreamEnergy:
        """Convert one stream of a meter to intervals."""
        journal = self._journal
        values = reject(values, np.abs(values.value) > MAX_VALUE, "{value} is too large a number", journal)
        if stream.is_register and self._options.values is None and not _may_be_register(values):
            journal.warn(
                "Values that the file calls a register fall too often for one, and were read as values per interval."
            )
            stream = stream._replace(is_register=False)
        if stream.is_register and (values.length > 0).all():
            values = replace(values, time=values.time + values.length, length=np.full(len(values), NO_LENGTH))
            stream = stream._replace(stamp="end")
        is_end = stream.stamp == "end" and not (values.length != NO_LENGTH).any()
        values = reject_future(
            in_utc(values, is_end, self._options.timezone, journal), self._now_s + is_end * DAY_S, journal
        )
        if stream.is_register:
            return self.registers.energy(
                meter, stream, by_time(without_blanks(reject_future(values, self._now_s, journal)))
            )

        backwards = (values.length != NO_LENGTH) & (values.length <= 0)
        values = without_closing_total(
            reject(values, backwards, "its end is not after its start", journal), self._duplicates
        )
        blank = np.isnan(values.value)
        # Readers pass on a blank that has a length only where it stands for energy that is not known.
        nulls = by_time(values[blank & (values.length > 0)]) if blank.any() else None
        intervals = NO_INTERVALS if blank.all() else self._intervals(meter, stream, values)
        if not nulls:
            return StreamEnergy(stream, intervals)
        unknown = SourcedIntervals.spanning(nulls.time, np.maximum.accumulate(nulls.time + nulls.length))
        return StreamEnergy(stream, intervals, unknown[~unknown.overlap(intervals)])

    def _intervals(self, meter: str, stream: Stream, values: RawValues) -> SourcedIntervals:
        try:
            values = self._with_spans(meter, stream, values)
        except OptionNeeded:
            # How long an interval is, or where it begins, is the wrong question to ask of a register.
            known = by_time(without_blanks(values))
            if self._options.values is None and register_evidence(known.time, known.value):
                raise looks_like_register(meter) from None
            raise
        values = reject_future(without_blanks(values), self._now_s, self._journal)
        values = without_overlaps(values, self._duplicates, self._options.duplicates == "sum", self._journal)
        kwh = scaled(values.value, stream.exponent) * values.multiplier
        kwh = kwh * (values.length / HOUR_S) if stream.is_power else kwh
        return SourcedIntervals(values.time, values.time + values.length, kwh, values.quality, values.place)

    def _with_spans(self, meter: str, stream: Stream, values: RawValues) -> RawValues:
        """Give a start and a length to the values whose rows have only one time."""
        missing = values.length == NO_LENGTH
        if not missing.any():
            return values
        if missing.all() and (values.time[1:] > values.time[:-1]).all():
            length = self._lengths(meter, stream, values.time)
        else:
            times, index = np.unique(values.time[missing], return_inverse=True)
            length = values.length.astype(np.int64)
            length[missing] = self._lengths(meter, stream, times)[index]
        return replace(
            values, time=values.time - length * missing if stream.stamp == "end" else values.time, length=length
        )

    def _lengths(self, meter: str, stream: Stream, times: np.ndarray) -> np.ndarray:
        is_end = stream.stamp == "end"
        step = self._step(meter, stream, times)
        self._last_step = step if len(times) > 1 else self._last_step
        if step < DAY_S - HOUR_S:
            return interval_lengths(times, step, is_end, fixed=self._options.interval_minutes is not None)
        zone = self._options.timezone or "UTC"
        wall = times + utc_offsets(times, zone)
        if step > MAX_DAILY_STEP_S and stream.stamp is None and not _opens_months(wall):
            raise needs_stamp(
                f"The dates of meter {meter!r} are about {step / DAY_S:.0f} days apart, and each may "
                "begin or close its period."
            )
        reach = calendar_lengths(wall, round(step / DAY_S) * DAY_S, is_end)
        return np.maximum(np.abs(instants(wall - reach if is_end else wall + reach, zone)[0] - times), 1)

    def _step(self, meter: str, stream: Stream, times: np.ndarray) -> int:
        """Choose the length of a stream's intervals, from the options, its own spacing or the stored intervals."""
        if self._options.interval_minutes:
            return self._options.interval_minutes * 60
        steps = times[1:] - times[:-1]
        step = usual_step(steps) if len(steps) else None
        if stream.dates_only and not (step and step < DAY_S - HOUR_S):
            return _days_step(times, self._options.timezone or "UTC")
        if step and step <= HOUR_S and has_rhythm(steps, step):
            return step
        # A few corrections, hours apart, must not be taken for intervals that are hours long.
        last_day = self._stored.last_day(meter)
        stored = usual_step(last_day.end - last_day.start) if len(last_day) else None
        if stored and step and step > stored * MAX_STRETCH and not (steps % stored).any():
            if len(steps) > 1 and (steps == step).mean() > 0.5:
                cause = f"Meter {meter!r} has intervals of {stored / 60:g} minutes, and these are {step / 60:g} apart."
                raise OptionNeeded(cause, "interval_minutes", "the length of each")
            return stored
        if step and not has_rhythm(steps, step) and steps.min() >= 60 and not (steps % steps.min()).any():
            return int(steps.min())
        if not (step := step or stored or self._last_step):
            cause = f"Meter {meter!r} has a single reading, which does not show how long its interval is."
            raise OptionNeeded(cause, "interval_minutes", "that length")
        return step


def _may_be_register(values: RawValues) -> bool:
    steps = np.diff(by_time(without_blanks(values)).value)
    return bool(np.count_nonzero(steps < 0) <= max(int(np.count_nonzero(steps)) // 4, 1))


def _days_step(times: np.ndarray, zone: str) -> int:
    """Choose the step of dates without times: a day, unless they are weeks, months or bills apart throughout."""
    steps = np.diff(times)
    if not len(steps) or steps.min() <= MAX_DAILY_STEP_S:
        return DAY_S
    if _opens_months(times + utc_offsets(times, zone)):
        return int(steps.min())
    typical = int(np.quantile(steps, 0.5, method="lower"))
    return typical if len(steps) > 1 and steps.min() * MAX_PERIOD_STRETCH >= typical else DAY_S


def _opens_months(wall: np.ndarray) -> bool:
    days = wall.astype("datetime64[s]").astype("datetime64[D]")
    return bool((days == days.astype("datetime64[M]")).all())
