"""What every tabular format is read as: rows of cells, before any of them is known to be a header."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from meterlens_gateway.imports.readers.journal import PART_STRIDE
from meterlens_gateway.imports.readers.limits import MAX_COLUMNS
from meterlens_shared.errors import TooLarge
from meterlens_shared.schemas.data.imports import Interpretation

BATCH_CELLS = 2_000_000


@dataclass(frozen=True)
class Grid:
    interpretation: Interpretation
    batches: Callable[[], Iterator[tuple[pl.DataFrame, float]]]
    """From the top on each call: frames of the columns `0`, `1`... and `line`, each with the share read so far."""
    names: list[str] | None = None
    """Where the format itself names the columns."""
    joined_parts: tuple[str | None, ...] = ()
    """Further files whose rows follow the first's. Each adds `PART_STRIDE` to its lines."""
    warnings: tuple[str, ...] = ()


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise TooLarge(f"The table has over {MAX_COLUMNS:,} columns. Remove those that are not needed.")


def numbered(frame: pl.DataFrame, first_line: int = 1) -> pl.DataFrame:
    """Rename the columns to their positions, and add the column `line`."""
    cells = frame.rename({name: str(number) for number, name in enumerate(frame.columns)})
    return cells.with_columns(line=pl.int_range(first_line, first_line + len(frame), dtype=pl.Int64))


def joined_grid(grid: Grid, parts: Sequence[str | None], first_lines: Sequence[int], own_first_line: int) -> Grid:
    """Renumber a grid whose rows come from several files, so that each row has its own file's line.

    `parts` are the files after the first. Each begins at one of `first_lines`, which is its `own_first_line`.
    """
    firsts = np.array([own_first_line, *first_lines])

    def batches() -> Iterator[tuple[pl.DataFrame, float]]:
        for frame, share in grid.batches():
            lines = frame["line"].to_numpy()
            numbers = np.searchsorted(firsts[1:], lines, "right")
            yield frame.with_columns(line=numbers * PART_STRIDE + lines - firsts[numbers] + own_first_line), share

    return replace(grid, batches=batches, joined_parts=tuple(parts))


def grid_of(frame: pl.DataFrame, interpretation: Interpretation, names: list[str] | None = None) -> Grid:
    """Wrap a frame that is already in memory as a grid."""
    check_width(frame.width)
    cells = numbered(frame)
    size = BATCH_CELLS // max(frame.width, 1)
    starts = range(0, len(cells), size)
    return Grid(
        interpretation, lambda: ((cells.slice(at, size), min((at + size) / len(cells), 1)) for at in starts), names
    )
