"""Finds the table in a grid, among titles, side tables, repeated headers and footnotes."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from meterlens_gateway.imports.readers import words
from meterlens_gateway.imports.readers.formats.grid import Grid
from meterlens_gateway.imports.readers.journal import PART_STRIDE, Journal, Progress
from meterlens_gateway.imports.readers.refusals import NoData, OptionNeeded, listed, quoted
from meterlens_gateway.imports.readers.tables.cells import as_text, stacked
from meterlens_gateway.imports.readers.tables.header import (
    MAX_QUIET_TITLES,
    Header,
    TextRows,
    column_groups,
    column_names,
    find_series_header,
    main_columns,
)
from meterlens_gateway.imports.readers.tables.numbers import WITH_UNIT
from meterlens_gateway.imports.readers.time.parsing import DATE
from meterlens_gateway.imports.readers.time.stamps import stamp_parts
from meterlens_gateway.imports.readers.units import unit_in
from meterlens_gateway.imports.readers.words import fold
from meterlens_shared.fingerprints import fingerprint
from meterlens_shared.schemas.data.imports import Layout, Receipt

HEAD_ROWS = 300
REPEATED_HEADER = "the header again"


@dataclass(frozen=True)
class Table:
    grid: Grid
    names: dict[str, str]  # by the column's key in a batch
    sample: pl.DataFrame  # the first rows of data, as text
    above: TextRows  # the rows above the data
    above_lines: list[int]
    header: list[str]
    overflow: str | None  # the column after the last, which is empty in a sound row
    groups: dict[str, str]  # what an upper row of the header says of each column
    layout_names: dict[str, str]  # the names, without any unit taken from the cells
    first_place: int = 0
    cell_units: dict[str, str] = field(default_factory=dict)
    joined: tuple[pl.Expr, ...] = ()  # each replaces the first of several columns that hold the parts of a time

    def batches(self, progress: Progress = lambda _: None) -> Iterator[pl.DataFrame]:
        """Yield the rows below the header, with each one's place in `line`."""
        skip = len(self.above)
        for frame, share in self.grid.batches():
            if len(frame) > skip:
                yield self._without_units(frame.slice(skip)).with_columns(
                    pl.col("line") + self.first_place, *self.joined
                )
            skip = max(skip - len(frame), 0)
            progress(share)

    def with_units_named(self) -> "Table":
        """Move a unit that stands in the cells, as in `0.5 kWh`, into its column's name."""
        found = {key: self.sample[key].str.extract(WITH_UNIT).drop_nulls() for key in self.names}
        units = {key: cells[0] for key, cells in found.items() if cells.n_unique() == 1}
        units = {key: unit for key, unit in units.items() if unit_in(self.names[key]) in (None, unit_in(unit))}
        names = self.names | {
            key: f"{self.names[key]} {unit}" for key, unit in units.items() if unit not in self.names[key]
        }
        table = replace(self, names=names, cell_units=units)
        return replace(table, sample=table._without_units(self.sample))

    def with_time_joined(self) -> "Table":
        """Join columns of years, months and days into one of dates, and hours and minutes into one of times."""
        keys = [
            next((key for key, name in self.names.items() if pattern.fullmatch(fold(name))), "")
            for pattern in words.TIME_PARTS
        ]
        year, month, day, hour, minute = keys
        if not (year and month and day) or (stamp_parts(stacked(self.sample.head(3), list(self.names))) & DATE).any():
            return self
        part = {key: pl.col(key).cast(pl.String).str.strip_chars().str.strip_suffix(".0").str.zfill(2) for key in keys}
        joined = [pl.format("{}-{}-{}", part[year], part[month], part[day]).alias(year)]
        gone = {month, day}
        if hour and minute:
            joined.append(pl.format("{}:{}", part[hour], part[minute]).alias(hour))
            gone.add(minute)
        names = {key: name for key, name in self.names.items() if key not in gone}
        sample = self.sample.with_columns(each.fill_null("") for each in joined)
        return replace(self, names=names, joined=tuple(joined), sample=sample)

    def _without_units(self, frame: pl.DataFrame) -> pl.DataFrame:
        return frame.with_columns(
            as_text(frame[key]).str.strip_suffix(unit).str.strip_chars() for key, unit in self.cell_units.items()
        )

    def register_in(self, journal: Journal[Receipt]) -> "Table":
        """Enter the table and its title rows in the receipt, and return it with its places set."""
        first_place = journal.begin(self.grid.interpretation, self.grid.joined_parts)
        titles = [
            line for line, row in zip(self.above_lines, self.above, strict=True) if any(row) and row != self.header
        ]
        parts = first_place + PART_STRIDE * np.arange(1 + len(self.grid.joined_parts))
        journal.remark(
            journal.receipt.skipped, np.add.outer(parts, np.array(titles, int)).ravel(), "above the table's first row"
        )
        if len(titles) > MAX_QUIET_TITLES:
            journal.warn(
                f"The {len(titles)} rows above line {self.above_lines[-1]} were passed over. They may be another table."
            )
        for warning in self.grid.warnings:
            journal.warn(warning)
        return replace(self, first_place=first_place)

    def layout(self, without: Collection[str] = ()) -> Layout:
        """Describe the columns, less those with the keys `without`, so that another file can be compared."""
        columns = [" ".join(name.split()) for key, name in self.layout_names.items() if key not in without]
        return Layout(columns=columns, fingerprint=fingerprint([name.casefold() for name in columns]))

    def key_of(self, name: str, option: str) -> str:
        """Find the column that an option names, by its header or its position, or else ask for the option again."""
        name = name.strip()
        position = [key for key in self.names if name == f"#{int(key) + 1}"]
        exact = [key for key, own in self.names.items() if name in (own, self.layout_names[key])]
        in_header = [key for key in self.names if self.header and self.header[int(key)] == name]
        alike = [key for key, own in self.names.items() if fold(own) == fold(name) and not name.startswith("#")]
        keys = exact or position or in_header or alike
        if len(keys) == 1:
            return keys[0]
        cause = f"Several columns are named {quoted(name)}." if keys else f"There is no column {quoted(name)}."
        choices = self.choices(keys or self.names)
        raise OptionNeeded(cause, option, f"one of {listed(choices)}", choices)

    def choices(self, keys: Iterable[str]) -> list[str]:
        """Name columns as an option would: by header, or by position where the header repeats."""
        counts = Counter(self.names.values())
        return [self.names[key] if counts[self.names[key]] == 1 else f"#{int(key) + 1}" for key in keys]

    def is_unnamed(self, key: str) -> bool:
        return self.names[key] == f"column {int(key) + 1}"

    def non_data(self, frame: pl.DataFrame) -> pl.Series:
        """Say why each row is not data: the empty text for a blank row, and null for a row that may be data."""
        cells = pl.DataFrame([as_text(frame[key]) for key in self.names])
        filled = pl.sum_horizontal(pl.all() != "")
        first = pl.coalesce(pl.all().replace("", None))
        repeated = (
            pl.all_horizontal(pl.col(key) == self.header[int(key)] for key in self.names) if self.header else False
        )
        reason = (
            pl.when(filled == 0)
            .then(pl.lit(""))
            .when(repeated)
            .then(pl.lit(REPEATED_HEADER))
            .when(first.str.to_lowercase().str.contains(f"^{words.SUM_ROW.pattern}:?$"))
            .then(pl.lit("a row of totals"))
            .when((filled == 1) & first.str.contains(words.FOOTNOTE.pattern))
            .then(pl.lit("a note"))
        )
        return cells.select(reason).to_series()


def find_series_table(grid: Grid, names_are_ids: bool = False) -> Table:
    return find_table(grid, lambda rows: find_series_header(rows, names_are_ids)).with_units_named().with_time_joined()


def _head(grid: Grid) -> pl.DataFrame:
    frames: list[pl.DataFrame] = []
    for frame, _ in grid.batches():
        frames.append(frame.head(HEAD_ROWS))
        if sum(map(len, frames)) >= HEAD_ROWS:
            break
    if not frames:
        raise NoData("The file has no rows of data.")
    head = pl.concat(frames).head(HEAD_ROWS)
    return pl.DataFrame([column if column.name == "line" else as_text(column) for column in head])


def find_table(grid: Grid, find_header: Callable[[TextRows], Header]) -> Table:
    """Find the header, the main columns and a sample of the rows."""
    head = _head(grid)
    lines = head["line"].to_list()
    rows = [list(row) for row in head.drop("line").iter_rows()]
    header = Header(None, 0) if grid.names is not None else find_header(rows)
    names = [name.strip() for name in grid.names] if grid.names is not None else column_names(rows, header)
    top = header.first_data_row
    columns = main_columns(names, rows[top:])
    if not columns or not any(map(any, rows[top:])):
        raise NoData("The file has no rows of data.")
    grid.interpretation.header_line = None if header.row is None else lines[header.row]
    named = {str(column): names[column] or f"column {column + 1}" for column in columns}
    groups = column_groups(rows, header)
    table = Table(
        grid,
        names=named,
        layout_names=named,
        groups={str(column): groups[column] for column in columns},
        sample=head.slice(top),
        above=rows[:top],
        above_lines=lines[:top],
        header=[] if header.row is None else rows[header.row],
        overflow=str(columns[-1] + 1) if grid.interpretation.format == "csv" and columns[-1] + 1 < len(names) else None,
    )
    grid.interpretation.layout = table.layout()
    return replace(table, sample=table.sample.filter(table.non_data(table.sample).is_null()))
