"""Reads tables with a column for each meter, whose id is the column's name."""

import re
from collections import defaultdict

import polars as pl

from meterlens_gateway.imports.readers import words
from meterlens_gateway.imports.readers.journal import Journal
from meterlens_gateway.imports.readers.refusals import NoData, listed, quoted
from meterlens_gateway.imports.readers.roles.columns import Measure
from meterlens_gateway.imports.readers.roles.energy_columns import Chosen
from meterlens_gateway.imports.readers.tables.cells import id_faults
from meterlens_gateway.imports.readers.tables.table import Table
from meterlens_gateway.imports.readers.units import is_other_quantity
from meterlens_gateway.imports.readers.words import Direction, direction_of
from meterlens_shared.errors import InvalidInput
from meterlens_shared.schemas.data.imports import Receipt

EACH = "each"  # as `meter_column`
EACH_HINT = f"If each column of numbers is a meter of its own, set `meter_column` to {EACH} instead."
# A W outside brackets is more likely part of the id, as in Block W.
_ENDING = re.compile(r"(?i)(?:[\s_-]*[(\[（](?:{0}|w)[)\]）]|[\s_-]+(?:{0}))$".format("import|export|[kmg]wh?|wh"))


def _id_and_ending(name: str) -> tuple[str, str]:
    """Split a name such as `m1 export (kWh)` into `m1` and `export (kWh)`."""
    meter_id = name
    for _ in ("unit", "channel"):
        meter_id = _ENDING.sub("", meter_id)
    return meter_id, name[len(meter_id) :].strip(" _-")


def meter_columns(table: Table, keys: list[str]) -> Chosen:
    """Select the columns of numbers that may be a meter's, each with its channel."""
    chosen: Chosen = []
    for key in keys:
        name = table.names[key]
        meter_id, ending = _id_and_ending(name)
        is_total = words.SUM_ROW.fullmatch(words.fold(meter_id))
        # Outside brackets, m3 and Q1 are ids here, and not a volume or a quadrant of reactive energy.
        is_other = is_other_quantity(re.sub(r"(?<![(\[])\b[A-Za-z][0-9]\b", "", name))
        if not (table.is_unnamed(key) or is_total or is_other):
            chosen.append((Measure(name, [key]), direction_of(words.fold(ending)) or "import"))
    if not chosen:
        raise NoData(f"No column of numbers has a meter's id for a name. The file has {listed(table.names.values())}.")
    return chosen


def grouped(chosen: Chosen) -> Chosen:
    """Merge the columns of one channel and unit into one measure, so that a thousand meters are read in one pass."""
    groups: dict[tuple[str, Direction], dict[str, str]] = defaultdict(dict)
    for measure, channel in chosen:
        meter_id, ending = _id_and_ending(measure.name)
        if meter_id in groups[ending, channel]:
            raise InvalidInput(f"Two columns are named {quoted(measure.name)}. Rename one.")
        groups[ending, channel][meter_id] = measure.keys[0]
    ids = pl.Series([meter_id for keys in groups.values() for meter_id in keys])
    if fault := id_faults(ids).drop_nulls().first():
        raise InvalidInput(f"In the header, {fault!s}. Name each column by its meter's id.")
    return [
        (Measure(ending, list(keys.values()), owners=list(keys)), channel) for (ending, channel), keys in groups.items()
    ]


def warn_of_unread(table: Table, journal: Journal[Receipt]) -> None:
    """Warn of the columns that were not read, since any of them might have been a meter's."""
    if unread := [use.name for use in table.grid.interpretation.columns if use.role in ("ignored", "quality", "label")]:
        journal.warn(f"These columns were not read as meters: {listed(unread)}.")
