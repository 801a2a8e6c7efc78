"""Reads Parquet files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from meterlens_gateway.imports.readers.formats.grid import BATCH_CELLS, Grid, check_width, numbered
from meterlens_gateway.imports.readers.limits import MAX_TEXT_BYTES, MAX_VALUES
from meterlens_gateway.imports.readers.refusals import quoted
from meterlens_shared.errors import InvalidInput, TooLarge
from meterlens_shared.schemas.data.imports import Interpretation


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InvalidInput(f"The Parquet file is damaged or cut short ({str(error)[:200]}). Send it again.") from error


def read_parquet(path: Path, part: str | None) -> Grid:
    with _refusing_damage():
        table = pl.scan_parquet(path, glob=False, hive_partitioning=False).select(pl.exclude("^__index_level_.*$"))
        schema = table.collect_schema()
        rows = table.select(pl.len()).collect().item()
    check_width(len(schema))
    if rows > MAX_VALUES:
        raise TooLarge(f"The file has over {MAX_VALUES:,} rows. Send it in parts.")
    for name, dtype in schema.items():
        if dtype.is_nested() or dtype in (pl.Binary, pl.Duration):
            raise InvalidInput(f"Column {quoted(name)} is of type {dtype}. Use text, numbers, yes/no and times.")
    size = 2 * BATCH_CELLS // max(len(schema), 4)

    def batches() -> Iterator[tuple[pl.DataFrame, float]]:
        for first in range(0, rows, size):
            with _refusing_damage():
                frame = table.slice(first, size).collect()
            lengths = pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String).str.len_bytes().cast(pl.Int64).sum()
            if sum(column.item() for column in frame.select(lengths)) > MAX_TEXT_BYTES:
                raise TooLarge("The file's texts are far too long for ids, times and attributes. Remove those columns.")
            yield numbered(frame, first + 1), (first + len(frame)) / rows

    return Grid(Interpretation(part=part, format="parquet"), batches, schema.names())
