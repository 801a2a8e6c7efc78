"""Gathers signs, over all of a file's meters, that its values do not mean what they were taken to mean."""

import numpy as np

from meterlens_gateway.imports.readers.journal import Journal
from meterlens_gateway.imports.readers.refusals import OptionNeeded, looks_like_register, needs_values, quoted
from meterlens_gateway.imports.readers.roles.energy_columns import NONE
from meterlens_gateway.imports.readers.series import registers
from meterlens_gateway.imports.readers.series.channels import sum_over
from meterlens_gateway.imports.readers.series.energy import SourcedIntervals, StreamEnergy
from meterlens_gateway.imports.readers.series.registers import MIN_CERTAIN_RISES, MIN_LOW_START_RISES
from meterlens_gateway.imports.readers.series.stored_readings import StoredReadings
from meterlens_gateway.imports.readers.time.conventions import StampCheck
from meterlens_shared.schemas.data.imports import ReadingsReceipt, ReadOptions
from meterlens_shared.series.arrays import Quality

# Scattered negative values are faults. Runs of them, or a share like this, are export.
MIN_NEGATIVE_PAIRS = 2
MIN_NEGATIVES = 3
MIN_NEGATIVE_SHARE = 0.05
MIN_NEGATIVE_SHARE_OF_FILE = 0.25
# While much is exported, next to nothing is imported.
MAX_IMPORT_PER_EXPORT = 0.01


class Doubts:
    def __init__(self, options: ReadOptions, journal: Journal[ReadingsReceipt], stored: StoredReadings) -> None:
        self.stamp_checks: list[StampCheck] = []
        self._options = options
        self._journal = journal
        self._stored = stored
        self._varying = 0
        self._like_registers: list[str] = []
        self._register_question: OptionNeeded | None = None  # once some meter leaves no doubt
        self._values = 0
        self._negatives = 0
        self._first_negative: str | None = None
        self._is_signed = False
        self._generation: tuple[str, str] | None = None
        self._generation_votes = 0  # meters whose generation does not behave as export, less those whose does

    def watch_stream(self, meter: str, energy: StreamEnergy) -> None:
        if len(energy.intervals) and not energy.stream.is_register:
            if self._options.values is None and not energy.stream.is_power:
                self._watch_for_register(meter, energy.intervals)
            if self._options.signed is None and energy.stream.channel == "import":
                self._watch_signs(energy.intervals)

    def watch_channels(self, streams: list[StreamEnergy], channels: dict[str, SourcedIntervals]) -> None:
        """Check that what was taken for export behaves as export does."""
        if self._options.signed is None and list(channels) == ["export"]:
            self._watch_signs(channels["export"])
        generation = next((each.stream.generation for each in streams if each.stream.generation), None)
        if generation is None or "export" not in channels:
            return
        self._generation = generation
        exported = channels["export"]
        if "import" in channels and exported.kwh.max() > 0:
            high = exported[exported.kwh > exported.kwh.max() / 2]
            imported = sum_over(high, channels["import"])
            is_export = np.mean(~(imported > MAX_IMPORT_PER_EXPORT * high.kwh)) >= 0.5
            self._generation_votes += -1 if is_export else 1

    def _watch_for_register(self, meter: str, intervals: SourcedIntervals) -> None:
        if self._register_question:
            return
        if len(intervals) < MIN_LOW_START_RISES and self._stored.registers(meter):
            self._register_question = needs_values(f"The last file for meter {meter!r} had the readings of a register.")
        elif not (intervals.kwh == intervals.kwh[0]).all():
            self._varying += 1
            rises = registers.register_evidence(intervals.start, intervals.kwh)
            self._like_registers += [meter] if rises else []
            # In a large file, some meter's use climbs steadily for a few hours by chance, but not from far above zero.
            starts_high = intervals.kwh[0] > intervals.kwh.max() / 2
            if rises >= MIN_CERTAIN_RISES * (1 if starts_high else 3):
                self._register_question = looks_like_register(meter)

    def _watch_signs(self, intervals: SourcedIntervals) -> None:
        self._values += len(intervals)
        if intervals.kwh.min() >= 0:
            return
        negative = (intervals.kwh < 0) & (intervals.quality != Quality.IMPLAUSIBLE)
        count = int(negative.sum())
        self._negatives += count
        is_signed = np.count_nonzero(negative[1:] & negative[:-1]) >= MIN_NEGATIVE_PAIRS or count >= max(
            MIN_NEGATIVES, MIN_NEGATIVE_SHARE * len(intervals)
        )
        if count and not self._is_signed and (is_signed or not self._first_negative):
            self._first_negative = self._journal.where(intervals.place[negative][0])
        self._is_signed |= bool(is_signed)

    def ask(self) -> None:
        """Raise the first question that the signs leave open."""
        if self._register_question or 2 * len(self._like_registers) > self._varying:
            raise self._register_question or looks_like_register(self._like_registers[0])
        for check in self.stamp_checks if self._options.values != "register" else ():
            check.require_stamp()
        if self._is_signed or self._negatives > MIN_NEGATIVE_SHARE_OF_FILE * self._values:
            cause = f"Some values are negative, as at {self._first_negative}."
            raise OptionNeeded(
                cause, "signed", "true if those flow the other way, or false if they are faults", ["true", "false"]
            )
        if self._generation:
            name, option = self._generation
            if self._generation_votes > 0:
                cause = f"{quoted(name)} may be all that was generated, and not only what was fed into the grid."
                raise OptionNeeded(cause, option, f"that name if it is export, or to {NONE}", [name, NONE])
            self._journal.warn(f"{quoted(name)} was read as export. If it is all that was generated, set `{option}`.")
