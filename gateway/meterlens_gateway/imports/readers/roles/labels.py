"""Finds the columns and titles that describe the values of a readings table."""

import re

import polars as pl

from meterlens_gateway.imports.readers import words
from meterlens_gateway.imports.readers.journal import Journal
from meterlens_gateway.imports.readers.refusals import listed, quoted
from meterlens_gateway.imports.readers.tables.cells import is_blank
from meterlens_gateway.imports.readers.tables.table import Table
from meterlens_gateway.imports.readers.units import BARE_UNIT, Scale, unit_in
from meterlens_gateway.imports.readers.words import fold, tariff_of
from meterlens_shared.schemas.data.imports import Receipt

MAX_TITLE_WORDS = 6
MAX_UNKNOWN_KINDS = 4


def unit_in_titles(table: Table) -> Scale | None:
    """Find the unit that the title rows state, if they state exactly one."""
    stated = set()
    for above, row in zip([[""] * len(table.header), *table.above], table.above, strict=False):
        for at, cell in enumerate(row):
            beside = " ".join([cell, *row[max(at - 1, 0) : at], *above[at : at + 1]])
            unit = unit_in(cell)
            in_title = unit and not unit.is_power and sum(map(bool, row)) == 1 and not re.search(r"\d ?[kM]?W|/", cell)
            if unit and row != table.header and (words.UNIT.search(fold(beside)) or in_title or cell == str(unit)):
                stated.add(unit)
    return stated.pop() if len(stated) == 1 else None


def heading_in_titles(table: Table, may_be_export: bool) -> str:
    """Find a title, or a sheet's or file's name, which says that the table holds another commodity or export."""
    rows = [[part_title(table.grid.interpretation.part)], *(row for row in table.above if row != table.header)]
    cells = [cell for row in rows for cell in row if 0 < len(fold(cell).split()) <= MAX_TITLE_WORDS]
    alone = [cell for row in rows if sum(map(bool, row)) == 1 for cell in row]
    if other := next((cell for cell in alone if words.OTHER_COMMODITY.fullmatch(fold(cell))), None):
        return "" if any(words.ELECTRICITY.search(fold(cell)) for cell in alone) else other
    if not may_be_export or any(words.IMPORT.search(fold(cell)) for cell in cells):
        return ""
    return next((cell for cell in cells if words.FED_IN.search(fold(cell))), "")


def part_title(name: str | None) -> str:
    """Reduce the name of a sheet or file to its words, if they say what it holds, and otherwise to nothing."""
    title = " ".join(re.sub(r"\.\w+$|[\d_-]", " ", (name or "").rpartition("/")[2]).split())
    return title if any(each.search(fold(title)) for each in (words.OTHER_COMMODITY, words.FED_IN)) else ""


def warn_of_unknown_kinds(table: Table, keys: list[str], owner: str | None, journal: Journal[Receipt]) -> None:
    """Warn of an unused column of words that sorts one meter's rows into a few kinds, as a direction would."""
    rows = table.sample.filter(pl.col(owner) == pl.col(owner).first()) if owner else table.sample
    for key in keys:
        kinds = [cell for cell in rows[key].unique(maintain_order=True) if cell]
        is_few = 1 < len(kinds) <= min(MAX_UNKNOWN_KINDS, len(rows) // MAX_UNKNOWN_KINDS)
        is_time = words.TIME.search(fold(table.names[key]))
        if is_few and not is_time and all(re.search(r"[^\W\d]", kind) and not tariff_of(fold(kind)) for kind in kinds):
            journal.warn(
                f"Rows of {listed(kinds)} were read alike. If {quoted(table.names[key])} gives their direction, "
                "set `channel_column`."
            )


def label_columns(table: Table, keys: list[str]) -> list[str]:
    """Select the columns whose cells say what a row's values are, such as a direction, a tariff or a unit."""

    def tells(cell: str) -> bool:
        folded = fold(cell)
        return len(folded.split()) <= MAX_TITLE_WORDS and bool(
            words.IMPORT.search(folded) or words.EXPORT.search(folded) or unit_in(cell)
        )

    def is_label(key: str) -> bool:
        name = fold(table.names[key])
        cells = table.sample[key].unique()
        if "heat" in name:
            return False  # what a home heats with says nothing of its rows
        if words.CHANNEL.fullmatch(name) or words.COMMODITY.fullmatch(name) or words.LABEL.search(name):
            return True
        return (
            not words.QUALITY.search(name)
            and not re.search("name|addr|source|file|名|址", name)
            and len(cells) <= 12
            and all(map(tells, cells))
        )

    return [key for key in keys if is_label(key)]


def is_unit_column(name: str, sample: pl.Series) -> bool:
    cells = sample.filter(~is_blank(sample)).unique()
    return bool(words.UNIT.search(fold(name))) or (len(cells) > 0 and all(map(BARE_UNIT.fullmatch, cells)))


def companions(value_key: str, keys: list[str], value_keys: list[str]) -> list[str]:
    """Select, of several columns of units or of flags, those that belong to one column of values.

    Where they alternate with values, each belongs to the values before it, or after it if one of them comes first.
    """
    places = sorted(map(int, keys))
    values = sorted(map(int, value_keys))
    if len(places) < 2 or not any(places[0] < value < places[-1] for value in values):
        return keys
    if places[0] < values[0]:
        own = [place for place in places if place < int(value_key)][-1:]
    else:
        own = [place for place in places if place > int(value_key)][:1]
    return [str(place) for place in own]
