"""Runs the queries that every request and every batch of a run makes, at the least cost for each.

On SQLite, SQLAlchemy's work for a short query is several times the database's. So a statement is compiled once, with
its types' conversions, and goes straight to the driver. PostgreSQL keeps SQLAlchemy's handling of lost connections.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from sqlalchemy import BindParameter, Connection, Dialect, Select
from sqlalchemy.sql.compiler import SQLCompiler

Convert = Callable[[Any], Any]


class _Compiled(NamedTuple):
    sql: str
    parameters: list[tuple[str, BindParameter[Any], Convert | None]]  # in the order of their places
    conversions: list[tuple[int, Convert]]  # by column


def fetch(connection: Connection, query: Select[*tuple[Any, ...]], **values: Any) -> Sequence[Sequence[Any]]:
    """Return the rows of a query that was built once, with a `bindparam` for each of these values."""
    if connection.dialect.name != "sqlite":
        return connection.execute(query, values).all()
    sizes = tuple((name, len(value) if isinstance(value, list | tuple) else None) for name, value in values.items())
    compiled = _compile(query, connection.dialect, sizes)
    arguments: list[Any] = []
    for name, parameter, convert in compiled.parameters:
        value = values[name] if parameter.required else parameter.effective_value
        items: Any = value if parameter.expanding else [value]
        arguments += map(convert, items) if convert else items
    driver: Any = connection.connection.driver_connection
    rows: list[Any] = driver.execute(compiled.sql, arguments).fetchall()
    if compiled.conversions:
        rows = list(map(list, rows))
        for column, convert in compiled.conversions:
            for row in rows:
                row[column] = convert(row[column])
    return rows


def fetch_dicts(connection: Connection, query: Select[*tuple[Any, ...]], **values: Any) -> list[dict[str, Any]]:
    """Return the same rows by their columns' names."""
    names = _column_names(query)
    return [dict(zip(names, row, strict=True)) for row in fetch(connection, query, **values)]


@lru_cache(maxsize=256)
def _column_names(query: Select[*tuple[Any, ...]]) -> list[str]:
    return list(map(str, query.selected_columns.keys()))


@lru_cache(maxsize=256)
def _compile(query: Select[*tuple[Any, ...]], dialect: Dialect, sizes: tuple[tuple[str, int | None], ...]) -> _Compiled:
    """Compile a query for lists of these sizes."""
    compiler = query.compile(dialect=dialect)
    assert isinstance(compiler, SQLCompiler)
    examples = {name: None if size is None else [None] * size for name, size in sizes}
    parameters = [(name, compiler.binds[name]) for name in compiler.positiontup or ()]
    conversions = [
        column.type.dialect_impl(dialect).result_processor(dialect, None) for column in query.selected_columns
    ]
    return _Compiled(
        compiler.construct_expanded_state(examples).statement,
        [(name, one, one.type.dialect_impl(dialect).bind_processor(dialect)) for name, one in parameters],
        [(column, convert) for column, convert in enumerate(conversions) if convert],
    )
