"""Drops values that repeat a time, and asks where they are several series rather than corrections."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np
import polars as pl

from meterlens_gateway.imports.readers import words
from meterlens_gateway.imports.readers.journal import Journal, part_numbers
from meterlens_gateway.imports.readers.limits import MAX_METERS
from meterlens_gateway.imports.readers.refusals import OptionNeeded, listed, quoted
from meterlens_gateway.imports.readers.roles.columns import ColumnRoles
from meterlens_gateway.imports.readers.series.collector import RawValues
from meterlens_gateway.imports.readers.tables.cells import as_text
from meterlens_gateway.imports.readers.tables.table import Table
from meterlens_gateway.imports.readers.time.stamps import stamp_parts
from meterlens_gateway.imports.readers.units import is_other_quantity, unit_in
from meterlens_gateway.imports.readers.words import fold
from meterlens_shared.errors import InvalidInput
from meterlens_shared.schemas.data.imports import ReadOptions, SeriesReceipt

MAX_KEPT_TABLES = 20
MAX_KEPT_CONFLICTS = 500
# More changed rows than these, in one series, are a pattern.
MAX_CORRECTED_ROWS = 2
MAX_CORRECTED_SHARE = 0.05
MIN_TELLING_SHARE = 0.5
MAX_CHANNELS = 12


class Duplicates:
    """A *conflict* is a pair of rows that give different values for the same time."""

    def __init__(self, options: ReadOptions, journal: Journal[SeriesReceipt]) -> None:
        self.exchanges = 0  # the times at which two devices were read
        self._options = options
        self._journal = journal
        self._tables: list[tuple[Table, ColumnRoles]] = []
        self._conflicts: set[tuple[int, int]] = set()  # some of them, by their places
        self._pattern: str | None = None  # the first series with too many conflicts, described

    def add_table(self, table: Table, roles: ColumnRoles) -> None:
        """Keep a table whose unused columns may explain its conflicts."""
        if roles.spare_keys(table) and len(self._tables) < MAX_KEPT_TABLES:
            self._tables.append((table, roles))

    def supersede(self, values: RawValues, old: np.ndarray, new: np.ndarray) -> RawValues:
        """Drop the rows `old` as duplicates, each giving way to the row at the same index of `new`."""
        if not len(old):
            return values
        differs = values.value[old] != values.value[new]
        is_versioned = (values.version[old] > 0) | (values.version[new] > 0)
        if self._options.duplicates is None:
            self._note_conflicts(values, old, new, differs & ~is_versioned)

        def reason(index: int) -> str:
            where = self._journal.where(values.place[new[index]])
            if differs[index]:
                return f"{values.value[old[index]]:.10g} is replaced by {values.value[new[index]]:.10g} at {where}"
            return f"repeated at {where}"

        return self.drop(values, old, reason)

    def drop(self, values: RawValues, rows: np.ndarray, reason: str | Callable[[int], str]) -> RawValues:
        """List rows as duplicates, and return the rest."""
        if not len(rows):
            return values
        self._journal.remark(self._journal.receipt.duplicates, values.place[rows], reason)
        self._journal.receipt.values_used -= len(rows)
        kept = np.ones(len(values), bool)
        kept[rows] = False
        return values[kept]

    def _note_conflicts(self, values: RawValues, old: np.ndarray, new: np.ndarray, differs: np.ndarray) -> None:
        if (
            self._options.meter_id
            and (differs & (part_numbers(values.place[old]) != part_numbers(values.place[new]))).mean() > 0.5
        ):
            cause = "Several sheets or files have different values for the same times, so they are not one series."
            parts = [name or "" for name in self._journal.part_names]
            raise OptionNeeded(
                cause,
                "part",
                "one of them, and send the others in turn",
                parts,
                "If the later ones are corrections, set `duplicates` to last.",
            )
        room = MAX_KEPT_CONFLICTS - len(self._conflicts)
        self._conflicts.update(
            zip(values.place[old[differs]][:room].tolist(), values.place[new[differs]][:room].tolist(), strict=True)
        )
        # An estimate that gives way to a reading is a correction, however often it happens.
        changed = old[differs & (values.quality[new] >= values.quality[old])]
        rows = np.unique(values.place[changed])
        is_many = len(rows) > MAX_CORRECTED_ROWS and len(changed) > MAX_CORRECTED_SHARE * len(values)
        is_all = len(rows) > 1 and 2 * len(changed) >= len(values)
        if not self._pattern and (is_many or is_all):
            self._pattern = f"{len(rows):,} rows, from {self._journal.where(rows[0])} on,"

    def require_one_series(self, named: list[str]) -> None:
        """Refuse a file whose duplicates show that rows of several series were taken for one. `named` are its ids."""
        receipt = self._journal.receipt
        given = self._options.site_id if receipt.kind == "weather" else self._options.meter_id
        # An exchange may leave one time to both the old meter and the new.
        if given and len(named) > 1 and receipt.duplicates.count + self.exchanges >= len(named):
            noun = "site" if receipt.kind == "weather" else "meter"
            raise InvalidInput(
                f"The file has several {noun}s at the same times: {listed(named)}. Leave out `{noun}_id`."
            )
        for table, roles in self._tables if self._conflicts else ():
            self._ask_for_column(table, roles)
        if self._pattern:
            can_sum = receipt.kind == "readings" and self._options.values != "register"
            cause = (
                f"{self._pattern} repeat the time of another row with a different value, and nothing tells them apart."
            )
            remedy = "last if they are corrections" + (", or sum if they are loads of one meter" if can_sum else "")
            hint = "If they are different meters or directions, send each by itself."
            raise OptionNeeded(cause, "duplicates", remedy, ["last", "sum"] if can_sum else ["last"], hint)

    def _ask_for_column(self, table: Table, roles: ColumnRoles) -> None:
        """Look up the conflicting rows, and ask about an unused column that tells them apart."""
        keys = [key for key in roles.spare_keys(table) if _may_label_rows(table, key)]
        places = list({place for pair in self._conflicts for place in pair})
        cells: dict[int, tuple[str, ...]] = {}
        texts: dict[str, set[str]] = defaultdict(set)
        rows = 0
        for frame in table.batches() if keys else ():
            text = pl.DataFrame([frame["line"], *(as_text(frame[key]) for key in keys)])
            cells |= {row[0]: row[1:] for row in text.filter(pl.col("line").is_in(places)).iter_rows()}
            for key in keys:
                texts[key].update(text[key].unique().head(MAX_METERS - len(texts[key])).to_list())
            rows += len(frame)
        pairs = [(cells[old], cells[new]) for old, new in self._conflicts if old in cells and new in cells]
        telling = {key: sum(old[at] != new[at] for old, new in pairs) for at, key in enumerate(keys)}
        # A column that has another text in nearly every row numbers the rows, and labels none.
        found = [
            key for key in keys if telling[key] > MIN_TELLING_SHARE * len(pairs) and len(texts[key]) <= max(rows / 2, 2)
        ]
        if not found:
            return
        key = max(found, key=lambda key: (telling[key], -len(texts[key])))
        cause = f"Rows repeat their times, and column {quoted(table.names[key])} tells them apart."
        choices = table.choices([key, *(other for other in found if other != key)])
        if_corrections = "If the later rows are corrections, set `duplicates` to last."
        is_id = len(texts[key]) > MAX_CHANNELS or any(each.fullmatch(fold(table.names[key])) for each in words.METER)
        if is_id or self._journal.receipt.kind != "readings":
            raise OptionNeeded(
                cause, "meter_column", "that column if it names the meter or site", choices, if_corrections
            )
        hint = f"If it names the meter, set `meter_column` instead. {if_corrections}"
        raise OptionNeeded(cause, "channel_column", "that column if it gives the direction or the load", choices, hint)


def _may_label_rows(table: Table, key: str) -> bool:
    """Tell whether a column holds neither times nor amounts."""
    cells = table.sample[key].filter(table.sample[key] != "")
    is_amount = (
        cells.str.contains(r"^\PL?-?[0-9]*[.,][0-9]+$").any()
        or is_other_quantity(table.names[key])
        or unit_in(table.names[key])
    )
    return not is_amount and not (
        len(cells) and (stamp_parts(cells) > 0).all() and cells.str.contains(r"[0-9]{4}|:").all()
    )
