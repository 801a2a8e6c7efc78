"""Tables to Parquet and back, alike for SQLite and PostgreSQL.

Tables are reflected from the database, not taken from the code, since a backup can have an older schema.
"""

import io
from collections.abc import Iterator
from datetime import date, datetime
from typing import Any

import polars as pl
from sqlalchemy import JSON, Column, Connection, Table, Text, cast, column, func, insert, select, table

from meterlens_shared.settings import MIB
from meterlens_shared.store.bulk import insert_rows

ROWS_PER_FETCH = 16  # a row can hold 4 MiB
PART_BYTES = 8 * MIB
CELL_BYTES = 50  # what Python needs for a value beside its content
DTYPES: dict[type, Any] = {
    bool: pl.Boolean,
    bytes: pl.Binary,
    date: pl.Date,
    datetime: pl.Datetime("us"),
    float: pl.Float64,
    int: pl.Int64,
    str: pl.String,
}


def _is_json(field: Column[Any]) -> bool:
    """Tell whether a column is JSON, which travels as its text so that JSON's null stays apart from SQL's."""
    return isinstance(field.type, JSON)


def dump_table(connection: Connection, source: Table) -> Iterator[bytes]:
    """Yield a table's rows as Parquet files that hold about `PART_BYTES` each."""
    fields = [cast(field, Text).label(field.name) if _is_json(field) else field for field in source.c]
    schema = {field.name: DTYPES[field.type.python_type] for field in fields}
    sized = [at for at, field in enumerate(fields) if field.type.python_type in (bytes, str)]
    rows: list[Any] = []
    size = 0
    with connection.execute(select(*fields), execution_options={"yield_per": ROWS_PER_FETCH}) as found:
        for row in found:
            rows.append(row)
            size += CELL_BYTES * len(fields) + sum(len(row[at] or "") for at in sized)
            if size > PART_BYTES:
                yield _to_parquet(rows, schema)
                rows = []
                size = 0
    if rows:
        yield _to_parquet(rows, schema)


def _to_parquet(rows: list[Any], schema: dict[str, Any]) -> bytes:
    buffer = io.BytesIO()
    frame = pl.DataFrame(dict(zip(schema, zip(*rows, strict=True), strict=True)), schema)
    frame.write_parquet(buffer, compression_level=1, statistics=False)
    return buffer.getvalue()


def load_part(connection: Connection, target: Table, part: bytes) -> None:
    frame = pl.read_parquet(part)
    if connection.dialect.name == "sqlite":
        if any(dtype.is_temporal() for dtype in frame.dtypes):  # SQLAlchemy decides how SQLite holds a time
            as_text = table(target.name, *(column(c.name, Text() if _is_json(c) else c.type) for c in target.c))
            connection.execute(insert(as_text), frame.to_dicts())
        else:
            insert_rows(connection, target, frame.select(target.c.keys()).rows())
        return
    quote = connection.dialect.identifier_preparer.quote
    names = ", ".join(quote(target.c[name].name) for name in frame.columns)
    cursor: Any = connection.connection.cursor()
    with cursor, cursor.copy(f"COPY {quote(target.name)} ({names}) FROM STDIN") as copy:
        for row in frame.iter_rows():
            copy.write_row(row)


def finish_table(connection: Connection, target: Table) -> None:
    """Make PostgreSQL count on from the restored rows, and plan its queries for them. SQLite needs neither."""
    if connection.dialect.name == "sqlite":
        return
    if (serial := target.autoincrement_column) is not None:
        connection.execute(select(func.setval(func.pg_get_serial_sequence(target.name, serial.name), func.max(serial))))
    connection.exec_driver_sql(f"ANALYZE {connection.dialect.identifier_preparer.quote(target.name)}")
