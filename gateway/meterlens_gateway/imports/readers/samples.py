"""Reads a file of power or temperature into each meter's or site's samples and a receipt."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from meterlens_gateway.imports.readers.formats.grid import Grid
from meterlens_gateway.imports.readers.journal import Journal, Progress
from meterlens_gateway.imports.readers.limits import MAX_VALUE
from meterlens_gateway.imports.readers.parts import Document, read_parts
from meterlens_gateway.imports.readers.refusals import NoData
from meterlens_gateway.imports.readers.roles.sample_roles import IRRADIANCE, find_sample_roles
from meterlens_gateway.imports.readers.series.cleaning import (
    by_time,
    in_utc,
    reject,
    reject_future,
    repeats,
    widen_span,
    without_blanks,
)
from meterlens_gateway.imports.readers.series.collector import NO_LENGTH, RawValues, Stream, ValueCollector
from meterlens_gateway.imports.readers.series.duplicates import Duplicates
from meterlens_gateway.imports.readers.series.spool import Spool
from meterlens_gateway.imports.readers.tables.table import find_series_table
from meterlens_gateway.imports.readers.tables.values import TableValues
from meterlens_gateway.imports.readers.units import scaled, to_celsius
from meterlens_shared.clock import now, to_seconds
from meterlens_shared.schemas.data.imports import ReadOptions, SeriesReceipt
from meterlens_shared.series.arrays import DAY_S, HOUR_S, Samples

# A little beyond what has been measured on Earth, and beyond any one meter.
RANGES = {"power": (-1e10, 1e10), "weather": (-95, 65), IRRADIANCE: (-50, 2000)}
MAX_FORECAST_LEAD_S = 366 * DAY_S


class SampleFile:
    """Reads and checks the whole file when made. A series' label is the appliance, or the forecast's time of issue."""

    def __init__(
        self,
        path: Path,
        scratch: Path,
        kind: Literal["power", "weather"],
        options: ReadOptions,
        progress: Progress = lambda _: None,
    ) -> None:
        self.receipt = SeriesReceipt(kind=kind)
        self._kind = kind
        self._options = options
        self._journal = Journal(self.receipt)
        given_owner = options.meter_id if kind == "power" else options.site_id
        self._collector = ValueCollector(scratch, self._journal, given_owner)
        self._spool = Spool(scratch / "samples")
        self._series: list[tuple[str, str]] = []
        self._duplicates = Duplicates(options, self._journal)
        self._now_s = to_seconds(now())
        read_parts(path, scratch, options, self._journal, progress, self._read_part, find_series_table)
        for owner, streams in self._collector.by_owner():
            for label, values in _by_label(streams).items():
                self._add(owner, label, values)
        self._collector.require_values()
        self._duplicates.require_one_series(list(self._collector.named))
        self.owner_ids = list(dict.fromkeys(owner for owner, _ in self._series))
        setattr(self.receipt, "meters" if kind == "power" else "sites", len(self.owner_ids))
        self._journal.write_receipt()

    def __iter__(self) -> Iterator[tuple[str, str, Samples]]:
        for code, columns in self._spool.by_owner():
            yield *self._series[code], Samples(columns["time"], columns["value"])

    def _read_part(self, part: Grid | Document, progress: Progress) -> None:
        if isinstance(part, Document):
            raise NoData(f"The file is no table of {self._kind}. Green Button and NEM12 are imported as readings.")
        table = find_series_table(part)
        roles = find_sample_roles(table, self._kind, self._options, self._journal)
        table = table.register_in(self._journal)
        TableValues(table, roles, self._options, self._collector).read(progress)
        self._duplicates.add_table(table, roles)

    def _add(self, owner: str, label: str, values: RawValues) -> None:
        """Convert one series to UTC, clean it, and spool it."""
        values = replace(values, length=np.broadcast_to(NO_LENGTH, len(values)))
        values = by_time(without_blanks(in_utc(values, False, self._options.timezone, self._journal)))
        low, high = RANGES[IRRADIANCE if label.startswith(IRRADIANCE) else self._kind]
        values = reject(values, (values.value < low) | (values.value > high), "{value} is not plausible", self._journal)
        values = reject_future(values, self._now_s + MAX_FORECAST_LEAD_S * (self._kind == "weather"), self._journal)
        values = self._duplicates.supersede(values, *repeats(values.time))
        if self._kind == "weather" and self._options.issued_at and label in ("", IRRADIANCE):
            issued_s = to_seconds(self._options.issued_at)
            is_observed = (values.time <= issued_s) & self._options.past_observed
            self._keep(owner, f"{label}{issued_s}", values[~is_observed])
            values = values[is_observed]
        self._keep(owner, label, values)

    def _keep(self, owner: str, label: str, values: RawValues) -> None:
        if len(values):
            self._spool.add(
                {"owner": np.full(len(values), len(self._series), np.int32), "time": values.time, "value": values.value}
            )
            self._series.append((owner, label))
            widen_span(self.receipt, values.time[0], values.time[-1])


def _by_label(streams: list[tuple[Stream, RawValues]]) -> dict[str, RawValues]:
    """Convert values to W or °C, and join the streams that differed only in their unit."""
    found = defaultdict(list)
    for stream, values in streams:
        value = to_celsius(scaled(values.value.clip(-MAX_VALUE, MAX_VALUE), stream.exponent), stream.name)
        time = values.time
        if stream.stamp == "end":  # a mean of the step before its time is a sample in the middle of that step
            time = time - int(np.diff(np.unique(time)).min(initial=HOUR_S)) // 2
        found[stream.channel].append(replace(values, time=time, value=value))
    joined = {label: RawValues.joined(parts) for label, parts in found.items() if len(parts) > 1}
    return {label: parts[0] for label, parts in found.items()} | {
        label: values[np.argsort(values.place, kind="stable")] for label, values in joined.items()
    }
