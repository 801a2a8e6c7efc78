"""Reads the top of a file's table, so that a person can point at its columns."""

from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from meterlens_gateway.imports.readers.formats.grid import Grid
from meterlens_gateway.imports.readers.journal import Journal, Progress
from meterlens_gateway.imports.readers.parts import Document, read_parts
from meterlens_gateway.imports.readers.records.fields import SHAPES, find_fields, find_record_table
from meterlens_gateway.imports.readers.roles.meter_columns import EACH
from meterlens_gateway.imports.readers.tables.table import Table, find_series_table
from meterlens_shared.errors import InvalidInput, TooLarge
from meterlens_shared.schemas.data.imports import FileColumn, FirstRows, ImportOptions, Receipt

MAX_ROWS = 6
MAX_COLUMNS = 60
MAX_CELL_LENGTH = 80
MAX_PARTS_TRIED = 20


class _Enough(Exception):
    """The remaining parts need not be opened."""


def read_first_rows(path: Path, options: ImportOptions) -> FirstRows:
    """Read the first table of the kind. Of records that lack a required field everywhere, read the widest table."""
    shape = next((shape for kind, shape in SHAPES.items() if kind == options.kind), None)
    tables: list[Table] = []

    def read(part: Grid | Document, _: Progress) -> None:
        if isinstance(part, Document):
            raise _Enough
        if shape is None:
            tables.append(find_series_table(part, names_are_ids=options.meter_column == EACH))
            raise _Enough
        tables.append(table := find_record_table(part, shape, options.field_columns))
        if find_fields(table, shape, options.field_columns).keys() >= shape.required.keys():
            tables[:] = [table]
            raise _Enough
        if len(tables) >= MAX_PARTS_TRIED:
            raise _Enough

    # What is wrong with the file is for the dry run itself to say.
    with TemporaryDirectory(dir=path.parent) as scratch, suppress(_Enough, InvalidInput, TooLarge):
        read_parts(path, Path(scratch), options, Journal(Receipt(kind=options.kind)), lambda _: None, read)
    if not tables:
        return FirstRows()
    table = max(tables, key=lambda table: len(table.names))
    keys = list(table.names)[:MAX_COLUMNS]
    cells = table.sample.head(MAX_ROWS)
    columns = [
        FileColumn(name=table.names[key], option_value=value, cells=cells[key].str.head(MAX_CELL_LENGTH).to_list())
        for key, value in zip(keys, table.choices(keys), strict=True)
    ]
    fields = list(shape.types) if shape else []
    return FirstRows(part=table.grid.interpretation.part, columns=columns, column_count=len(table.names), fields=fields)
