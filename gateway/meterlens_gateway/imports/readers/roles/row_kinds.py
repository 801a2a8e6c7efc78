"""Works out what each kind of row holds, from the header, the options and the row's labels.

Every kind of row is used, or left out and counted, or else asked about.
"""

from collections import Counter, defaultdict

from meterlens_gateway.imports.readers import words
from meterlens_gateway.imports.readers.quality_flags import quality_of
from meterlens_gateway.imports.readers.refusals import OptionNeeded, listed, needs_unit, quoted
from meterlens_gateway.imports.readers.roles.columns import Measure, RowLabels, UnreadRows
from meterlens_gateway.imports.readers.roles.energy_columns import NONE, Chosen, measure_name
from meterlens_gateway.imports.readers.roles.labels import unit_in_titles
from meterlens_gateway.imports.readers.series.collector import Stream
from meterlens_gateway.imports.readers.tables.table import Table
from meterlens_gateway.imports.readers.time.timing import Timing
from meterlens_gateway.imports.readers.units import BARE_UNIT, is_extreme, is_other_quantity, unit_in
from meterlens_gateway.imports.readers.words import TOTAL_TARIFF, Direction, direction_of, fold, tariff_of
from meterlens_shared.schemas.data.imports import ColumnUse, ReadingsReceipt, ReadOptions, RowKind

HEADING = "heading"  # as `channel_column`: the header of each block of rows
MAX_LISTED_KINDS = 100
# Rarer values in a column of directions are slips, whose rows are rejected.
MAX_SLIP_SHARE = 0.01
# Streams of different forms are the same energy over again.
TOTAL_FORM = 0
ROWS_FORM = 1
COLUMNS_FORM = 2


def _is_unwanted(label: str) -> bool:
    return is_other_quantity(label) or is_extreme(label)


def _is_understood(label: str) -> bool:
    folded = fold(label)
    return bool(
        direction_of(folded)
        or tariff_of(folded)
        or _is_unwanted(label)
        or BARE_UNIT.fullmatch(label)
        or (len(label) > 3 and quality_of(label) is not None)
    )


class StreamResolver:
    """Gives each measure its stream in each kind of row, and keeps count of the kinds."""

    def __init__(
        self, table: Table, chosen: Chosen, channel_key: str | None, timing: Timing, options: ReadOptions
    ) -> None:
        self._table = table
        self._channel_key = channel_key
        self._timing = timing
        self._options = options
        self._first = chosen[0][0]
        self._directions = {measure.keys[0]: direction for measure, direction in chosen}
        self._column_counts = Counter(direction for measure, direction in chosen if not measure.owners)
        self._named_values: dict[str, Direction] = {
            value.strip().casefold(): "import" for value in options.import_values
        }
        self._named_values |= {value.strip().casefold(): "export" for value in options.export_values}
        self._named_values.pop(NONE, None)
        self._values: dict[str, Counter[str]] = defaultdict(Counter)  # each label column's cells, with their rows
        self._kinds: Counter[tuple[str, str]] = Counter()
        stated = [measure.unit for measure, _ in chosen]
        unit_option = unit_in(options.unit or "")
        self.overrules_header = (
            unit_option is not None and unit_option not in stated and any(unit_in(each.name) for each, _ in chosen)
        )
        self._fallback_unit = unit_option or unit_in_titles(table)
        self.uses = {
            measure.keys[0]: ColumnUse(
                name=measure_name(table, measure), role="export" if direction == "generation" else direction
            )
            for measure, direction in chosen
        }

    def __call__(self, measure: Measure, kinds: list[RowLabels]) -> list[Stream | UnreadRows]:
        streams = [self._stream(measure, kind) for kind in kinds]
        if measure is self._first:
            for kind, stream in zip(kinds, streams, strict=True):
                for key, cell in (kind.cells | {HEADING: kind.heading}).items():
                    self._values[key][cell] += kind.rows
                name = " ".join(filter(None, [kind.heading, *kind.cells.values()]))
                self._kinds[name, stream.channel if isinstance(stream, Stream) else "ignored"] += kind.rows
        return streams

    def _stream(self, measure: Measure, kind: RowLabels) -> Stream | UnreadRows:
        cells = {key: cell for key, cell in kind.cells.items() if key not in measure.others} | {HEADING: kind.heading}
        value = cells.get(self._channel_key or "", "") or (measure.name if self._channel_key == HEADING else "")
        is_named = value.casefold() in self._named_values
        labels = [cell for key, cell in cells.items() if cell and not (is_named and key == self._channel_key)]
        if any(map(_is_unwanted, labels)):
            return UnreadRows(f"{quoted(' '.join(labels))} is not active electricity", is_fault=False)
        direction = self._by_option(value) if self._channel_key else self._by_words(cells)
        if isinstance(direction, UnreadRows):
            return direction
        own = self._directions[measure.keys[0]]
        if direction is None or not (
            kind.heading
            or self._channel_key == HEADING
            or set(self._directions.values()) == {"import"}
            or (self._channel_key and own == "import")
        ):
            direction = own
        header_unit = None if self.overrules_header else unit_in(measure.name) or unit_in(measure.group)
        unit = next(filter(None, map(unit_in, cells.values())), None) or header_unit or self._fallback_unit
        if unit is None:
            return UnreadRows("it has no unit", question=needs_unit(measure.name))
        use = self.uses[measure.keys[0]]
        use.detail = ", ".join(sorted({*(use.detail.split(", ") if use.detail else ()), str(unit)}))

        tariff = tariff_of(" ".join(fold(label) for label in labels if label != kind.heading))
        is_summed = self._column_counts[own] > 1
        parts = [
            tariff,
            value.casefold() if is_named else "",
            fold(measure.name) + measure.keys[0] if is_summed else "",
        ]
        doubt = None
        if direction == "generation":
            doubt = (
                (self._table.choices(measure.keys)[0], "export_columns")
                if own == direction
                else (" ".join(labels), "export_values")
            )
        return Stream(
            "export" if direction == "generation" else direction,
            " ".join(filter(None, parts)),
            unit.exponent,
            unit.is_power,
            is_register=self._options.values == "register",
            stamp="end" if self._timing.is_end else "start" if self._timing.stamp_is_stated else None,
            dates_only=self._timing.dates_only,
            form=TOTAL_FORM if tariff == TOTAL_TARIFF else COLUMNS_FORM if is_summed else ROWS_FORM,
            generation=doubt,
        )

    def _by_option(self, value: str) -> Direction | UnreadRows:
        """Find the direction of a value of `channel_column`: as the options name it, or else as it says itself."""
        if named := self._named_values.get(value.casefold()):
            return named
        direction = direction_of(fold(value)) or ("import" if tariff_of(fold(value)) else None)
        is_settled = (
            self._options.export_values if direction in ("export", "generation") else self._options.import_values
        )
        if direction is None or is_settled:
            return UnreadRows(f"{quoted(value)} is not among the values read", is_fault=False)
        return direction

    def _by_words(self, cells: dict[str, str]) -> Direction | UnreadRows | None:
        for key, cell in cells.items():
            if cell and self._names_channel(key) and not _is_understood(cell):
                return UnreadRows(f"the channel {quoted(cell)} is neither import nor export")
        return direction_of(" ".join(map(fold, cells.values())))

    def _names_channel(self, key: str) -> bool:
        return key == HEADING or bool(words.CHANNEL.fullmatch(fold(self._table.names[key])))

    def finish(self, receipt: ReadingsReceipt) -> None:
        """Ask about the kinds of row that are still open, and list all the kinds in the receipt."""
        if self._channel_key:
            values = self._values[self._channel_key]
            self._require_values(
                [value or (self._first.name if self._channel_key == HEADING else "") for value in values]
            )
        else:
            self._require_channel_column()
        listed_kinds = {(kind.name, kind.role): kind for kind in receipt.row_kinds.items}
        for (name, role), rows in self._kinds.items() if any(name for name, _ in self._kinds) else ():
            if (name, role) in listed_kinds:
                listed_kinds[name, role].rows += rows
            elif len(receipt.row_kinds.items) < MAX_LISTED_KINDS:
                receipt.row_kinds.items.append(RowKind(name=name, role=role, rows=rows))

    def _require_channel_column(self) -> None:
        """Ask about a column that gives some rows' direction, and has other values that are not understood."""
        for key, values in self._values.items():
            unknown = [value for value in values if value.lower() not in words.BLANK and not _is_understood(value)]
            if self._names_channel(key):
                is_open = sum(values[value] for value in unknown) > MAX_SLIP_SHARE * values.total() or (
                    key == HEADING and unknown
                )
            else:
                is_open = unknown and any(direction_of(fold(value)) for value in values)
            if is_open:
                name = HEADING if key == HEADING else self._table.choices([key])[0]
                cause = f"It is not known which way the energy flowed in the rows of {listed(unknown)}."
                raise OptionNeeded(cause, "channel_column", f"{quoted(name)}, and then name its values", [name])

    def _require_values(self, values: list[str]) -> None:
        """Ask which values of `channel_column` are import, and then which are export, unless their words say so."""
        free = [value for value in values if value.casefold() not in self._named_values and not _is_unwanted(value)]
        directions = {
            value: direction_of(fold(value)) or ("import" if tariff_of(fold(value)) else None) for value in free
        }
        unknown = [value for value in free if directions[value] is None]
        imports = [value for value in free if directions[value] == "import"]
        exports = [value for value in free if directions[value] in ("export", "generation")]
        is_misspelt = self._named_values and not any(value.casefold() in self._named_values for value in values)
        if (not self._options.import_values and (unknown or _may_overlap(imports))) or (is_misspelt and free):
            raise _needs_values_of("import", free)
        if not self._options.export_values and (_may_overlap(exports) or (unknown and not exports)):
            raise _needs_values_of("export", exports + unknown)


def _may_overlap(values: list[str]) -> bool:
    """Tell whether some of these labels are not different tariffs, so that one may include another."""
    return len({tariff_of(fold(value)) for value in values}) < len(values)


def _needs_values_of(channel: str, values: list[str]) -> OptionNeeded:
    values = values[:MAX_LISTED_KINDS]
    remedy = f"those to be summed, of {listed(values)}, or to {NONE}"
    return OptionNeeded(f"It is not known which rows are {channel}.", f"{channel}_values", remedy, [*values, NONE])
