"""Follows a table that comes in blocks, each under a header or title of its own, such as Delivered and Received."""

import re
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np
import polars as pl

from meterlens_gateway.imports.readers import words
from meterlens_gateway.imports.readers.journal import Journal, part_numbers
from meterlens_gateway.imports.readers.refusals import quoted
from meterlens_gateway.imports.readers.roles.columns import ColumnRoles
from meterlens_gateway.imports.readers.roles.labels import MAX_TITLE_WORDS
from meterlens_gateway.imports.readers.tables.table import REPEATED_HEADER, Table
from meterlens_gateway.imports.readers.units import BARE_UNIT, unit_in
from meterlens_gateway.imports.readers.words import direction_of, fold
from meterlens_shared.errors import InvalidInput
from meterlens_shared.schemas.data.imports import Receipt

Row = dict[str, Any]


class Blocks:
    """Keeps the heading in force from batch to batch. The first is that of `roles`, and mostly the empty text."""

    def __init__(self, table: Table, roles: ColumnRoles, journal: Journal[Receipt]) -> None:
        self._table = table
        self._roles = roles
        self._journal = journal
        self._places = [0]
        self._headings = [roles.heading]
        self._titles_above = {cell for row in table.above for cell in row}

    def read(self, timeless: pl.DataFrame) -> None:
        """Note the headings among rows that have no time. `run` counts the rows of data above each."""
        for _, group in groupby(timeless.iter_rows(named=True), itemgetter("run")):
            rows = list(group)
            if (heading := self._block_heading(rows)) is not None:
                self._places.append(rows[-1]["line"])
                self._headings.append(heading)

    def headings(self, places: np.ndarray) -> pl.Series | None:
        """Give the heading of each row, or None if the table has had no other than its own."""
        if not any(self._headings):
            return None
        index = np.searchsorted(self._places, places) - 1
        in_same_file = part_numbers(np.array(self._places)[index]) == part_numbers(places)
        return pl.Series(self._headings).gather(index * in_same_file)

    def _block_heading(self, rows: list[Row]) -> str | None:
        """Find the heading that neighbouring rows set, or return None if they begin no block."""
        found = [heading for row in rows if not row["non_data"] and (heading := self._heading(row)) is not None]
        # A header that says nothing new belongs to the block of the title above it.
        if named := next(filter(None, reversed(found)), None):
            return named
        if not found and not any(row["non_data"] == REPEATED_HEADER for row in rows):
            return None
        return self._changed_details(rows) or ("" if found else self._roles.heading)

    def _changed_details(self, rows: list[Row]) -> str:
        """Join the cells above a repeated header that give another direction or unit than the first titles did."""
        cells = [
            str(cell) for row in rows if not row["non_data"] for key, cell in row.items() if key.isdigit() and cell
        ]
        titles = self._titles_above - set(self._table.header)
        directions = {direction_of(fold(title)) for title in titles} - {None}
        has_unit = any(map(unit_in, titles))
        return " ".join(
            cell
            for cell in cells
            if cell not in self._titles_above
            and (
                (directions and direction_of(fold(cell)) not in (None, *directions))
                or (has_unit and BARE_UNIT.fullmatch(cell))
            )
        )

    def _heading(self, row: Row) -> str | None:
        cells = {key: str(row[key] or "").strip() for key in self._table.names}
        filled = [cell for cell in cells.values() if cell]
        if len(filled) == 1:
            return self._title_heading(filled[0])
        return self._header_heading(cells, row) if self._is_header(cells, row["digits"]) else None

    def _title_heading(self, title: str) -> str | None:
        folded = fold(title)
        if len(folded.split()) > MAX_TITLE_WORDS or re.search(r"\d", folded) or title in self._titles_above:
            return None
        if direction_of(folded) or words.OTHER_COMMODITY.fullmatch(folded):
            return title
        return "" if words.ELECTRICITY.search(folded) else None

    def _is_header(self, cells: dict[str, str], has_digits: bool) -> bool:
        date = self._roles.timing.date
        name = cells[self._roles.value_keys[0]]
        same_time_name = fold(cells[date]) == fold(self._table.layout_names[date])
        if self._roles.measures[0].owners:
            return bool(name) and same_time_name
        names_energy = unit_in(name) or direction_of(fold(name))
        return not has_digits and bool(
            (same_time_name and name) or (words.TIME.search(fold(cells[date])) and names_energy)
        )

    def _header_heading(self, cells: dict[str, str], row: Row) -> str:
        """Take the heading from a header that differs from the first only in its one column of values."""
        key, *more = self._roles.value_keys
        own = {key, *self._roles.timing.keys}
        header = self._table.header
        if (
            more
            or self._roles.measures[0].owners
            or not header
            or any(cell != header[int(at)] for at, cell in cells.items() if at not in own)
        ):
            where = self._journal.where(row["line"])
            raise InvalidInput(
                f"Another table, of {quoted(cells[key])}, begins at {where}. Send each in a file of its own."
            )
        time_name = cells[self._roles.timing.date]
        if direction_of(fold(time_name)) and not direction_of(fold(cells[key])):
            return f"{time_name} {cells[key]}"
        return "" if cells[key] == header[int(key)] else cells[key]
