"""Reads CSV and other delimited text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator

import polars as pl

from meterlens_gateway.imports.readers.containers import Source
from meterlens_gateway.imports.readers.formats.grid import Grid, check_width, numbered
from meterlens_gateway.imports.readers.formats.text import blocks
from meterlens_gateway.imports.readers.limits import MAX_ROW_BYTES
from meterlens_shared.errors import InvalidInput
from meterlens_shared.schemas.data.imports import Interpretation

SEPARATORS = "\t;|,"
HEAD_CHARACTERS = 2**17
HEAD_LINES = 300
# A block of nothing but line ends still fits in memory as a table.
BLOCK_CELLS = 32_000_000

csv.field_size_limit(MAX_ROW_BYTES)


def separator_of(lines: list[str]) -> str:
    """Choose the separator that splits the most lines alike, and leaves no other separator in their cells."""
    lines = [re.sub(r'"[^"]*"', "", line) for line in lines]

    def score(separator: str) -> tuple[int, int, bool]:
        split = [line for line in lines if separator in line]
        others = re.compile(f"[{SEPARATORS.replace(separator, '')}]")
        number = re.compile(
            rf"(?<![^{separator}]) *[-+]?[\d.' ]*\d,\d+(?:[eE][-+]?\d+)?[^\d{SEPARATORS}]{{0,5}}(?![^{separator}])"
        )
        clean = sum(not others.search(line if separator == "," else number.sub("", line[:20_000])) for line in split)
        alike = max(Counter(line.count(separator) for line in split).values(), default=0)
        return alike + clean, clean, separator == "," and not split

    return max(SEPARATORS, key=score)


def _cells(block: str, separator: str, width: int) -> pl.DataFrame:
    """Split a block of lines into `width` columns of text."""
    schema = dict.fromkeys(map(str, range(width)), pl.String)
    if '"' in block and re.search(f'[^{separator}\n"]"[^{separator}\n"]|[{separator}] +"', block[:HEAD_CHARACTERS]):
        # Polars follows RFC 4180 to the letter, which has no room for a space before a quote or for 5" in a text.
        rows = csv.reader(io.StringIO(block), delimiter=separator, skipinitialspace=True, strict=True)
        return pl.DataFrame([(row + [""] * width)[:width] for row in rows], schema, orient="row")
    # The added line fixes the number of columns, and keeps blank lines at the top from being dropped.
    data = (separator * (width - 1) + "\n").encode() + block.encode()
    return pl.read_csv(data, has_header=False, separator=separator, schema=schema, truncate_ragged_lines=True).slice(1)


def read_delimited(source: Source, encoding: str) -> Grid:
    head = next(blocks(source, encoding, HEAD_CHARACTERS), ("", 1))[0].split("\n")[:HEAD_LINES]
    separator = separator_of(head)
    # One column more than the top of the file has shows up a row with too many cells.
    width = max(re.sub(r'"[^"]*"', "", line).count(separator) for line in head) + 2
    check_width(width - 1)

    def batches() -> Iterator[tuple[pl.DataFrame, float]]:
        line = 1
        for block, share in blocks(source, encoding, BLOCK_CELLS // max(width, 4)):
            try:
                frame = numbered(_cells(block, separator, width), line)
            except (pl.exceptions.ComputeError, csv.Error) as error:
                odd = next((at for at, text in enumerate(block.split("\n"), line) if text.count('"') % 2), line)
                raise InvalidInput(f"A quotation mark is out of place at or after line {odd}. Mend it.") from error
            line += len(frame)
            if '"' in block and block.count("\n") > len(frame):
                breaks = pl.sum_horizontal(pl.col(pl.String).str.count_matches("\n", literal=True)).cast(pl.Int64)
                line += frame.select(breaks.sum()).item()
                frame = frame.with_columns(pl.col("line") + breaks.cum_sum() - breaks)
            yield frame, share

    return Grid(Interpretation(part=source.name, format="csv", encoding=encoding, separator=separator), batches)
