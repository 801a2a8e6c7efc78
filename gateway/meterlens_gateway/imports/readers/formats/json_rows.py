"""Flattens JSON and JSON Lines to rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import orjson
import polars as pl

from meterlens_gateway.imports.readers.containers import Source
from meterlens_gateway.imports.readers.formats.grid import Grid, check_width, grid_of, joined_grid
from meterlens_gateway.imports.readers.formats.open_meteo import from_open_meteo
from meterlens_gateway.imports.readers.formats.text import blocks
from meterlens_gateway.imports.readers.limits import MAX_JSON_BYTES, MAX_NESTING, MAX_RECORD_CELLS, MAX_TEXT_BYTES
from meterlens_gateway.imports.readers.refusals import NoData, listed
from meterlens_shared.errors import InvalidInput, TooLarge
from meterlens_shared.schemas.data.imports import Interpretation

Row = dict[str, str | None]


def _split(record: dict[str, Any], depth: int, prefix: str = "") -> tuple[Row, dict[str, list[Any]]]:
    """Separate a record's fields, those of nested objects included, from its lists."""
    _check_depth(depth)
    fields: Row = {}
    lists: dict[str, list[Any]] = {}
    columns: dict[str, list[Any]] = {}
    for name, value in record.items():
        if isinstance(value, dict):
            inner_fields, inner_lists = _split(value, depth + 1, "" if name in ("attributes", "data") else f"{name}_")
            fields |= inner_fields
            lists |= inner_lists
        elif isinstance(value, list):
            if value and isinstance(value[0], dict | list):
                lists[prefix + name] = value
            elif value:
                columns[name] = value
        else:
            fields[prefix + name] = value if value is None or isinstance(value, str) else str(value)
    lengths = set(map(len, columns.values()))
    if not (depth or lists) and len(lengths) > 1:
        sizes = [f"{name} has {len(cells)}" for name, cells in columns.items()]
        raise InvalidInput(f"The JSON's lists differ in length: {listed(sizes)}. Give each a value for every row.")
    if not lists and len(columns) > 1 and len(lengths) == 1:
        lists[prefix.rstrip("_") or "columns"] = [
            dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)
        ]
    return fields, lists


def _check_depth(depth: int) -> None:
    if depth > MAX_NESTING:
        raise TooLarge(f"The JSON is nested more than {MAX_NESTING} deep. Send a list of flat objects.")


def _rows(node: Any, outer: Row, depth: int) -> Iterator[Row]:
    """Yield each innermost record, with the fields of the objects around it."""
    _check_depth(depth)
    if isinstance(node, dict):
        fields, lists = _split(node, depth)
        if not lists:
            yield outer | fields
        for name, items in lists.items():
            # Lists side by side, such as `import` and `export`, are told apart by their names.
            yield from _rows(items, outer | fields | ({"channel": name} if len(lists) > 1 else {}), depth + 1)
    elif not isinstance(node, list):
        raise NoData(f"The JSON has {listed([str(node)])} where a record should be. Send a list of objects.")
    elif node and not isinstance(node[0], dict | list):
        yield outer | {f"column {at}": None if cell is None else str(cell) for at, cell in enumerate(node, 1)}
    else:
        for item in node:
            yield from _rows(item, outer, depth + 1)


def _as_records(document: Any) -> Any:
    """Convert pandas' default layout, an object for each column keyed by row number or time, to records."""
    columns = list(document.values()) if isinstance(document, dict) else []
    if not columns or not all(isinstance(cells, dict) and cells.keys() == columns[0].keys() for cells in columns):
        return document
    if not columns[0] or not all(label.isdigit() for label in columns[0]):
        return document
    return [
        ({"timestamp": label} if len(label) >= 12 else {}) | {name: cells[label] for name, cells in document.items()}
        for label in columns[0]
    ]


def _broken(error: orjson.JSONDecodeError, line: int) -> InvalidInput:
    return InvalidInput(f"The JSON is broken at line {line}, column {error.colno}: {error.msg}. Mend it there.")


def _parsed(text: str) -> Any:
    """Parse text as one JSON document, or else as JSON Lines."""
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        as_one_document = _broken(error, error.lineno)
    records = []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            records += [orjson.loads(line)] if line.strip() else []
        except orjson.JSONDecodeError as error:
            # Only a file whose first line is whole was meant as JSON Lines.
            raise (_broken(error, number) if records else as_one_document) from error
    return records


def _document(source: Source, encoding: str) -> Any:
    if source.size > MAX_JSON_BYTES:
        raise TooLarge(f"JSON may be {MAX_JSON_BYTES // 2**20} MiB at most. Send it in parts, or as CSV or Parquet.")
    text = "".join(block for block, _ in blocks(source, encoding, source.size))
    if text.count("{") + text.count("[") > MAX_JSON_BYTES // 16 or text.count(",") > MAX_JSON_BYTES // 6:
        raise TooLarge("The JSON has too many objects and values. Send it in parts, or as CSV or Parquet.")
    return _parsed(text)


def read_json(sources: Sequence[Source], encoding: str) -> Grid:
    """Read one JSON file, or several with the same fields, as one grid."""
    columns: dict[str, list[str | None]] = {}
    warnings: list[str] = []
    first_lines = []
    count = size = 0
    for source in sources:
        first_lines.append(count + 1)
        for row in _rows(_as_records(from_open_meteo(_document(source, encoding), warnings)), {}, 0):
            if not row.keys() <= columns.keys():
                check_width(len(columns.keys() | row.keys()))
                columns |= {name: [None] * count for name in row if name not in columns}
            size += sum(map(len, filter(None, row.values())))
            if count * len(columns) > MAX_RECORD_CELLS or size > MAX_TEXT_BYTES:
                raise TooLarge(
                    "The JSON makes too large a table, with its outer fields in every row. Send it in parts."
                )
            for name, cells in columns.items():
                cells.append(row.get(name))
            count += 1
    frame = pl.DataFrame([pl.Series(str(at), cells, pl.String) for at, cells in enumerate(columns.values())])
    grid = grid_of(frame, Interpretation(part=sources[0].name, format="json", encoding=encoding), list(columns))
    return joined_grid(replace(grid, warnings=tuple(warnings)), [each.name for each in sources[1:]], first_lines[1:], 1)
