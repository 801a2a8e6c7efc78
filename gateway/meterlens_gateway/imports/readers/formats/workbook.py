"""Reads Excel workbooks."""

import re
import zipfile
from collections.abc import Iterator
from functools import reduce
from pathlib import Path

import fastexcel
import polars as pl

from meterlens_gateway.imports.readers.containers import ARCHIVE_ERRORS, MIB, open_zip
from meterlens_gateway.imports.readers.formats.grid import Grid, grid_of
from meterlens_gateway.imports.readers.limits import MAX_SHEET_CELLS, MAX_TEXT_BYTES, MAX_WORKBOOK_BYTES
from meterlens_shared.errors import InvalidInput, TooLarge
from meterlens_shared.schemas.data.imports import Interpretation

_CELL = r"""\br\s*=\s*["'][A-Za-z]+[0-9]+"""


def _area(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> int:
    """Count the cells in the rectangle around a sheet's contents, all of which the reader allocates."""
    rows = columns = cells = 0
    with archive.open(entry) as file:
        tail = b""
        while block := file.read(8 * MIB):
            text = pl.Series([(tail + block).decode("latin-1")])
            names = text.str.extract_all(_CELL).explode().drop_nulls().str.extract_groups("([A-Za-z]+)([0-9]+)$")
            for letters in names.struct.field("1").unique():
                columns = max(columns, reduce(lambda number, letter: number * 26 + ord(letter) % 32, letters[:9], 0))
            rows = max([rows, *names.struct.field("2").cast(pl.Float64).top_k(1).clip(0, 1e12).cast(pl.Int64)])
            cells += len(re.findall(rb"</(?:\w+:)?c>", block)) if names.is_empty() else 0
            tail = block[-32:]
    return max(rows * columns, cells)


def _shared_text_bytes(archive: zipfile.ZipFile) -> int:
    """Give an upper bound on the size of the cells that refer to a shared text."""
    longest = open_length = references = 0
    for entry in archive.infolist():
        with archive.open(entry) as file:
            while block := file.read(8 * MIB):
                references += block.count(b'"s"') + block.count(b"'s'")
                if "sharedstrings" in entry.filename.lower():
                    lengths = [len(text) for text in block.split(b"si>")]
                    lengths[0] += open_length
                    longest = max(longest, *lengths)
                    open_length = lengths[-1]
    return longest * references


def _check_size(path: Path) -> None:
    with open_zip(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_WORKBOOK_BYTES:
            raise TooLarge(f"The workbook unpacks to over {MAX_WORKBOOK_BYTES // MIB} MiB. Save it as CSV.")
        if sum(_area(archive, entry) for entry in archive.infolist()) > MAX_SHEET_CELLS:
            raise TooLarge(f"The workbook's sheets span over {MAX_SHEET_CELLS:,} cells. Save it as CSV.")
        if _shared_text_bytes(archive) > 2 * MAX_TEXT_BYTES:
            raise TooLarge("The workbook has very long texts and very many cells of text. Save it as CSV.")


def read_workbook(path: Path, part: str | None) -> Iterator[Grid]:
    """Yield a grid for each sheet. Cells come as text, so that an id keeps its leading zeros."""
    try:
        _check_size(path)
        workbook = fastexcel.read_excel(path.read_bytes())
        for name in workbook.sheet_names:
            sheet = workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            yield grid_of(sheet.to_polars(), Interpretation(part=f"{part}/{name}" if part else name, format="xlsx"))
    except (fastexcel.FastExcelError, *ARCHIVE_ERRORS, OSError, ValueError) as error:
        raise InvalidInput(f"The workbook is damaged ({str(error)[:200]}). Save it again, or as CSV.") from error
