"""The roles of a table's columns, as far as readings, power and weather have them in common."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import timedelta, timezone
from typing import NamedTuple

import polars as pl

from meterlens_gateway.imports.readers.refusals import OptionNeeded, listed
from meterlens_gateway.imports.readers.series.collector import Stream
from meterlens_gateway.imports.readers.tables.cells import is_blank
from meterlens_gateway.imports.readers.tables.numbers import NUMBER_LIKE
from meterlens_gateway.imports.readers.tables.table import Table
from meterlens_gateway.imports.readers.time.slots import Slots
from meterlens_gateway.imports.readers.time.timing import Timing
from meterlens_gateway.imports.readers.units import Scale, unit_in
from meterlens_gateway.imports.readers.words import Direction, direction_of, fold
from meterlens_shared.schemas.data.imports import ColumnUse, ReadOptions


class Measure(NamedTuple):
    """One quantity: a column, or in a wide table the columns of a day or of several meters."""

    name: str
    keys: list[str]
    slots: Slots | None = None
    owners: list[str] | None = None  # each column's meter
    group: str = ""  # what an upper row of the header says of it
    cell_unit: str = ""  # what its column of units says first
    others: frozenset[str] = frozenset()  # the columns of units and of flags that belong to other measures

    @property
    def unit(self) -> Scale | None:
        return unit_in(self.name) or unit_in(self.cell_unit) or unit_in(self.group)

    @property
    def direction(self) -> Direction | None:
        own = direction_of(fold(self.name))
        group = direction_of(fold(self.group))
        # Under Export, Usage is only a word for energy.
        return group if own is None or (own, group) == ("import", "export") else own


class UnreadRows(NamedTuple):
    """Why rows with some label are not read."""

    reason: str
    is_fault: bool = True  # they are then rejected, and otherwise skipped
    question: OptionNeeded | None = None  # asked if any of them has a value


class RowLabels(NamedTuple):
    """What some rows say about their values."""

    cells: dict[str, str]  # by the key of the column
    heading: str  # of their block, where that is not the table's first
    rows: int


@dataclass(frozen=True)
class ColumnRoles:
    """Columns are given by their keys."""

    timing: Timing
    owner: str | None
    measures: list[Measure]
    streams: Callable[[Measure, list[RowLabels]], Sequence[Stream | UnreadRows]]
    """What a measure's values are in each kind of row."""
    labels: list[str] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)
    slot_flags: Slots | None = None
    multiplier: str | None = None
    serial: str | None = None
    heading: str = ""  # a title that says what the table's values are
    left_out: dict[str, str] = field(default_factory=dict)
    """Why each unused column of numbers is unused."""

    @property
    def value_keys(self) -> list[str]:
        return [key for measure in self.measures for key in measure.keys]

    def spare_keys(self, table: Table) -> list[str]:
        """List the columns that hold no time, owner, value or flag."""
        used = {*self.timing.keys, *self.flags, *self.value_keys, self.owner}
        return [key for key in table.names if key not in used]


def number_columns(table: Table, keys: list[str]) -> list[str]:
    """Select the columns whose name has a unit, or whose first cells are mostly numbers or all blank."""
    filled = {key: table.sample[key].filter(~is_blank(table.sample[key])) for key in keys}
    return [
        key
        for key, cells in filled.items()
        if unit_in(table.names[key]) or 2 * cells.str.normalize("NFKC").str.contains(NUMBER_LIKE).sum() >= len(cells)
    ]


def find_owner(table: Table, options: ReadOptions, patterns: Sequence[re.Pattern[str]]) -> str | None:
    """Find the column of ids, by the first pattern that some name fits."""
    if options.meter_column:
        return table.key_of(options.meter_column, "meter_column")
    for pattern in patterns:
        for key, name in table.names.items():
            if pattern.fullmatch(fold(name)) and (table.sample[key] != "").any():
                return key
    return None


def _distinguishes_rows(sample: pl.DataFrame, identity: list[str], key: str) -> bool:
    return sample[key].n_unique() <= len(sample) / 2 and sample.n_unique([*identity, key]) >= 0.9 * len(sample)


def require_owner(roles: ColumnRoles, table: Table, given_owner: str | None, noun: str, hint: str = "") -> None:
    """Ask for the meter or site where nothing names it."""
    if roles.owner is None and given_owner is None and not roles.measures[0].owners:
        names = table.choices(key for key in roles.spare_keys(table) if key not in roles.labels)
        also = f", or `meter_column` to one of {listed(names)}" if names else ""
        raise OptionNeeded(f"No column is known to name the {noun}.", f"{noun}_id", f"the {noun}'s id{also}", hint=hint)


def require_times_of_day(roles: ColumnRoles, table: Table) -> None:
    """Ask for a column of times where several rows share each date, and no label or id tells them apart."""
    if not roles.timing.dates_only:
        return
    spare = [key for key in roles.spare_keys(table) if key not in roles.labels]
    identity = list({*roles.timing.keys, *roles.labels, *([roles.owner] if roles.owner else [])})
    sample = table.sample.unique(list(table.names), maintain_order=True)
    if 3 * sample.n_unique(identity) <= len(sample) and not any(
        _distinguishes_rows(sample, identity, key) for key in spare
    ):
        cause = "Several rows share each date, and no column is known to give their times of day."
        raise OptionNeeded(cause, "time_column", "a column of times such as 23:30", table.choices(spare))


def describe(roles: ColumnRoles, table: Table, noun: str, uses: list[ColumnUse]) -> None:
    """Write the columns' roles into the interpretation. `uses` are those of the measures."""
    timing = roles.timing
    interpretation = table.grid.interpretation
    by_key = dict.fromkeys(roles.flags, "quality") | dict.fromkeys(roles.labels, "label")
    by_key |= dict.fromkeys(timing.keys, "time") | {timing.end_date or "": "end", timing.end_clock or "": "end"}
    by_key |= {roles.owner or "": noun, roles.multiplier or "": "multiplier"}
    by_key.setdefault(roles.serial or "", "serial")
    measured = {*roles.value_keys, *(roles.slot_flags.keys if roles.slot_flags else ())}
    others = [
        ColumnUse(name=name, role=by_key.get(key, "ignored"), detail=roles.left_out.get(key))
        for key, name in table.names.items()
        if key not in measured
    ]
    interpretation.columns = [*others, *uses]
    interpretation.shape = "wide" if roles.measures[0].slots or roles.measures[0].owners else "long"
    interpretation.day_first = timing.day_first
    interpretation.timezone = None if timing.offset_s is None else str(timezone(timedelta(seconds=timing.offset_s)))
