"""Reads a file of customers, meters, labels, offers, ratings or opt-outs into typed rows."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from meterlens_gateway.imports.readers.formats.grid import Grid
from meterlens_gateway.imports.readers.journal import Journal, Progress, describe_line
from meterlens_gateway.imports.readers.limits import MAX_RECORD_CELLS, MAX_TEXT_BYTES
from meterlens_gateway.imports.readers.parts import Document, read_parts
from meterlens_gateway.imports.readers.records.fields import (
    CONTACT_FIELDS,
    SHAPES,
    CellType,
    find_fields,
    find_record_table,
)
from meterlens_gateway.imports.readers.records.personal_columns import (
    PersonalColumns,
    contact_field,
    find_personal_columns,
)
from meterlens_gateway.imports.readers.refusals import NoData, listed, quoted
from meterlens_gateway.imports.readers.tables.cells import (
    as_text,
    id_faults,
    is_blank,
    near_duplicate_warning,
    parse_yes_no,
)
from meterlens_gateway.imports.readers.tables.numbers import NUMBER_LIKE, NumberReader
from meterlens_gateway.imports.readers.tables.table import REPEATED_HEADER, Table
from meterlens_gateway.imports.readers.time.stamps import settle_day_first, utc_seconds
from meterlens_shared.errors import InvalidInput, TooLarge
from meterlens_shared.schemas.data.imports import ColumnUse, ReadOptions, Receipt, RecordKind, Remarks

_ATTRIBUTE = "."  # before an attribute's name, to keep it apart from the fields
MAX_FAULTS_IN_MESSAGE = 20


class RecordFile:
    """Reads the whole file when made, and leaves out its faulty rows.

    One fault refuses the file, since records depend on one another. Callers add the faults that they find, and then
    call `require_no_faults`, so that all are reported at once.
    """

    def __init__(
        self, path: Path, scratch: Path, kind: RecordKind, options: ReadOptions, progress: Progress = lambda _: None
    ) -> None:
        self.receipt = Receipt(kind=kind)
        self.journal = Journal(self.receipt)
        self.personal_names: set[str] = set()  # the headers that may not be attributes
        self._kind = kind
        self._shape = SHAPES[kind]
        self._options = options
        self._frames: list[pl.DataFrame] = []
        self._faults = Remarks()
        self._faulty_places: set[int] = set()
        self._cells = self._bytes = 0
        read_parts(path, scratch, options, self.journal, progress, self._read_part)
        self.journal.write_receipt()

    def __len__(self) -> int:
        return sum(map(len, self._frames))

    def ids(self, name: str) -> list[str]:
        """List the distinct ids in the field `name`."""
        columns = [frame[name] for frame in self._frames if name in frame.columns]
        return pl.concat(columns).drop_nulls().unique(maintain_order=True).to_list() if columns else []

    def __iter__(self) -> Iterator[tuple[int, dict[str, Any], dict[str, Any]]]:
        """Yield each row's place, fields and other columns, leaving out empty cells."""
        for frame in self._frames:
            for row in frame.iter_rows(named=True):
                place = row.pop("line")
                fields = {name: cell for name, cell in row.items() if cell is not None and name[0] != _ATTRIBUTE}
                others = {name[2:]: cell for name, cell in row.items() if cell is not None and name[0] == _ATTRIBUTE}
                yield place, fields, others

    def add_fault(self, place: int, why: str) -> None:
        self.journal.remark(self._faults, [place], why)

    def require_no_faults(self) -> None:
        """Refuse the file if it has any fault. The message has the first few, and `faults` has the first 1,000."""
        if not (count := self._faults.count):
            return
        self.journal.write_receipt()
        shown = self._faults.items[:MAX_FAULTS_IN_MESSAGE]
        each = [f"At {describe_line(fault.part, fault.line)}: {fault.reason}." for fault in shown]
        more = [f"And {count - len(shown):,} more."] if count > len(shown) else []
        opening = f"The file has {count:,} faults." if count > 1 else "The file has a fault."
        raise InvalidInput(" ".join([opening, *each, *more, "Mend the file."]), faults=self._faults.model_dump())

    def _read_part(self, part: Grid | Document, progress: Progress) -> None:
        if isinstance(part, Document):
            raise NoData(
                f"The file is no table of {self.receipt.kind}. Green Button and NEM12 are imported as readings."
            )
        table = find_record_table(part, self._shape, self._options.field_columns)
        fields = find_fields(table, self._shape, self._options.field_columns)
        if missing := [name for name in self._shape.required if name not in fields]:
            raise NoData(
                f"{self.receipt.kind.capitalize()} need {listed(missing)}. "
                f"The file has {listed(table.names.values())}. Use `field_columns` to say which is which."
            )
        table = table.register_in(self.journal)
        frame = self._data_rows(table, progress)
        types = self._shape.types
        numbers = NumberReader(self._options.decimal, part.interpretation.separator)
        personal = self._personal_columns(table, frame, fields)
        columns = [frame["line"], *self._personal_fields(personal, frame, numbers)]
        part.interpretation.columns += [
            ColumnUse(name=table.names[key], role=personal.field_of(key) or "ignored", detail="personal data")
            for key in personal.keys
        ]
        fields = {name: key for name, key in fields.items() if name not in personal.contact}
        for name, key in fields.items():
            columns.append(self._field(frame[key], frame["line"], name, types[name], numbers).alias(name))
            part.interpretation.columns.append(ColumnUse(name=table.names[key], role=name))
        others = {key: name for key, name in table.names.items() if key not in (*fields.values(), *personal.keys)}
        for key, name in others.items():
            use = ColumnUse(name=name, role="ignored" if name == f"column {int(key) + 1}" else self._shape.others)
            if use.role != "ignored":
                if list(others.values()).count(name) > 1:
                    raise InvalidInput(f"Two columns are named {quoted(name)}. Rename one.")
                typed = self._typed(frame[key], frame["line"], name, numbers)
                columns += [cells.alias(f"{_ATTRIBUTE}{at}{name}") for at, cells in enumerate(typed.values())]
                use.detail = " and ".join(typed)
            part.interpretation.columns.append(use)
        part.interpretation.decimal = numbers.mark
        for column in columns:
            is_category = column.dtype == pl.String and column.name not in (*CONTACT_FIELDS, "class", "country")
            if is_category and (twins := near_duplicate_warning(column)):
                self.journal.warn(twins)
        self.receipt.rows += len(frame)
        sound = pl.DataFrame(columns).filter(~pl.col("line").is_in(self._faulty_places))
        self._frames.append(self._merge_duplicates(sound))

    def _personal_columns(self, table: Table, frame: pl.DataFrame, fields: dict[str, str]) -> PersonalColumns:
        if self._kind in ("offers", "ratings"):
            return PersonalColumns({})
        personal = find_personal_columns(table, frame, self._kind, fields, self._options)
        self.personal_names |= {table.names[key] for key, role in personal.roles.items() if role != "locality"}
        left_out = [table.names[key] for key in personal.keys if not personal.field_of(key)]
        if left_out and self._shape.others != "ignored":
            self.journal.warn(f"Left out as personal data: {listed(left_out)}. `attribute_columns` keeps a column.")
        return personal

    def _personal_fields(
        self, personal: PersonalColumns, frame: pl.DataFrame, numbers: NumberReader
    ) -> list[pl.Series]:
        contact = personal.contact.items()
        columns = [contact_field(name, [frame[key] for key in keys]).alias(name) for name, keys in contact]
        if personal.consent is not None:
            is_yes = self._field(frame[personal.consent], frame["line"], "consent", "yes/no", numbers)
            opts_out = is_yes if personal.yes_opts_out else ~is_yes
            # A routine file of customers must not undo an opt-out that was made elsewhere.
            columns.append(
                (opts_out.replace(False, None) if self._kind == "customers" else opts_out).alias("opted_out")
            )
        return columns

    def _data_rows(self, table: Table, progress: Progress) -> pl.DataFrame:
        """Load the table's rows, without blank rows, repeated headers, totals and notes."""
        frames = []
        for batch in table.batches(progress):
            frames.append(batch.with_columns(non_data=table.non_data(batch)).filter(pl.col("non_data").ne_missing("")))
            self._cells += len(frames[-1]) * len(table.names)
            self._bytes += int(frames[-1].estimated_size())
            if self._cells > MAX_RECORD_CELLS or self._bytes > MAX_TEXT_BYTES:
                raise TooLarge(f"The file has over {MAX_RECORD_CELLS:,} cells, or 512 MiB in them. Send it in parts.")
        frame = pl.concat(frames)
        # Totals and notes stand below the data. Higher up, such a word is somebody's id or name.
        is_below = pl.col("non_data").is_null().cum_sum(reverse=True) == 0
        is_skipped = pl.col("non_data").eq_missing(REPEATED_HEADER) | (is_below & (table.grid.names is None))
        skipped = frame.filter(is_skipped)
        frame = frame.filter(~is_skipped)
        self.journal.remark(self.receipt.skipped, skipped["line"].to_numpy(), skipped["non_data"].item)
        if table.overflow:
            spilt = as_text(frame[table.overflow]) != ""
            why = "the row has more cells than the header; put a text with commas in quotes"
            self._note_faults(spilt, frame["line"], lambda _: why)
            frame = frame.filter(~spilt)
        return frame

    def _note_faults(self, faulty: pl.Series | np.ndarray, places: pl.Series, why: Callable[[int], str]) -> None:
        """Record the faulty rows. `why` takes the index of a row."""
        rows = np.flatnonzero(np.asarray(faulty))
        found = places.to_numpy()[rows]
        self.journal.remark(self._faults, found, lambda at: why(int(rows[at])))
        self._faulty_places.update(found.tolist())

    def _field(
        self, cells: pl.Series, places: pl.Series, name: str, wanted: CellType, numbers: NumberReader
    ) -> pl.Series:
        """Convert a field's column to its type."""
        text = as_text(cells)
        # NA is Namibia, and could be anybody's id.
        empty = text == "" if wanted in ("id", "text") else is_blank(text)
        if name in self._shape.required:
            self._note_faults(empty, places, lambda _: f"{name} is empty")
        if wanted == "id":
            faults = id_faults(text)
            self._note_faults(faults.is_not_null() & ~empty, places, lambda row: f"in {name}, {faults[row]}")
        if wanted in ("id", "text"):
            return text.replace("", None)
        if wanted == "number":
            typed = pl.Series(numbers.read(cells)[0], nan_to_null=True)
        elif wanted == "yes/no":
            typed = parse_yes_no(text)
        else:
            day_first = settle_day_first([text]) if self._options.day_first is None else self._options.day_first
            seconds = pl.Series(utc_seconds(text, day_first, self._options.timezone), dtype=pl.Int64)
            typed = pl.from_epoch(seconds).dt.replace_time_zone("UTC")
        self._note_faults(
            typed.is_null() & ~empty, places, lambda row: f"{name} is {quoted(text[row])}, which is not a {wanted}"
        )
        return typed

    def _typed(
        self, cells: pl.Series, places: pl.Series, name: str, numbers: NumberReader
    ) -> dict[CellType, pl.Series]:
        """Infer a column's type, and split its cells by type. Odd texts among numbers or yes/no stay text."""
        if cells.dtype == pl.Boolean:
            return {"yes/no": cells}
        text = as_text(cells)
        text = text.set(is_blank(text) & (text != "NA") | text.is_in(["NaN", "nan"]), None)
        yes_no = parse_yes_no(text)
        filled = text.count()
        number_like = text.str.normalize("NFKC").str.contains(NUMBER_LIKE).fill_null(False)
        # F and T alone are more often categories, and only in a survey are 0 and 1 sure to mean no and yes.
        is_worded = (yes_no.is_not_null() & ~number_like & ~text.str.to_lowercase().is_in(["f", "t", "n"])).any()
        may_be_yes_no = is_worded or (self._shape.others == "answer" and yes_no.count() == filled)
        if filled and may_be_yes_no and 2 * yes_no.count() > filled and not (number_like & yes_no.is_null()).any():
            typed: dict[CellType, pl.Series] = {"yes/no": yes_no}
        elif cells.dtype.is_numeric() or (
            2 * number_like.sum() > filled and not text.str.contains(r"^0[0-9]|^[0-9]{16,}$").any()
        ):
            values, bad = numbers.read(cells if cells.dtype.is_numeric() else text)
            is_infinite = bad & text.str.contains(r"(?i)^-?inf").fill_null(False).to_numpy()
            self._note_faults(is_infinite, places, lambda _: f"{quoted(name)} is infinite")
            whole = np.array_equal(values, values.round(), equal_nan=True) and not (np.abs(values) > 2**53).any()
            typed = {"number": pl.Series(values, nan_to_null=True).cast(pl.Int64 if whole else pl.Float64)}
            text = text.replace("NA", None)
        else:
            return {"text": text}
        odd = text.set(next(iter(typed.values())).is_not_null(), None)
        if odd.count():
            where = self.journal.where(places.filter(odd.is_not_null())[0])
            self.journal.warn(
                f"Column {quoted(name)} is mostly {next(iter(typed))}, but has text at {where}. It was kept as text."
            )
            typed["text"] = odd
        return typed

    def _merge_duplicates(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Merge rows that share a key: the later wins, cell by cell. Of dated rows, later means by the date."""
        key = [name for name in self._shape.key if name in frame.columns]
        order = [name for name in ("meter_id", "customer_since", "timestamp") if name in frame.columns]
        frame = frame.sort(order, maintain_order=True) if order else frame
        if not frame.select(key).is_duplicated().any():
            return frame
        last = pl.col("line").last().over(key)
        earlier = frame.select("line", last=last).filter(pl.col("line") != pl.col("last"))
        self.journal.remark(
            self.receipt.duplicates,
            earlier["line"].to_numpy(),
            lambda at: f"gives way to {self.journal.where(earlier['last'][at])}",
        )
        return frame.group_by(key, maintain_order=True).agg(pl.all().drop_nulls().last())
