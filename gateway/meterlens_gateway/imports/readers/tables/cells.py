"""Reads columns of cells as text, ids, whole numbers and yes/no."""

import numpy as np
import polars as pl

from meterlens_gateway.imports.readers import words
from meterlens_gateway.imports.readers.refusals import listed
from meterlens_gateway.imports.readers.words import BLANK
from meterlens_shared.schemas.common import ID_LENGTH, ID_PATTERN
from meterlens_shared.series.arrays import DAY_S


def as_text(cells: pl.Series) -> pl.Series:
    """Convert cells to trimmed text that is never null. A whole float, such as the id 12.0, becomes `12`."""
    text = cells.cast(pl.String).fill_null("")
    if cells.dtype.is_float():
        return text.str.replace(r"\.0$|^NaN$", "")
    # ="007" and '007 are how a file keeps a spreadsheet from dropping the zeros.
    text = text.str.replace(r"""^(?:="([^"]*)"|'([0-9]+))$""", "${1}${2}")
    return (
        text.str.strip_chars(" \t\r\n\x00\u00a0\u3000\ufeff")
        .str.normalize("NFC")
        .str.replace_all("\u00a0", " ", literal=True)
    )


def distinct(cells: pl.Series) -> tuple[pl.Series, np.ndarray]:
    """Find the distinct texts and each cell's index among them, so that each text is interpreted only once."""
    text = (as_text(cells) if cells.dtype.is_float() else cells.cast(pl.String)).fill_null("")
    values = text.unique(maintain_order=True)
    return as_text(values), text.cast(pl.Enum(values)).to_physical().to_numpy().astype(np.intp)


def is_blank(text: pl.Series) -> pl.Series:
    return text.str.to_lowercase().is_in(list(BLANK))


def near_duplicate_warning(texts: pl.Series) -> str | None:
    """Word a warning if two texts differ only in case, width or a closing full stop."""
    texts = texts.drop_nulls().unique(maintain_order=True)
    plain = texts.str.normalize("NFKC").str.to_lowercase().str.strip_chars_end(".。")
    if (twins := plain.filter(plain.is_duplicated())).is_empty():
        return None
    return f"{listed(texts.filter(plain == twins[0]))} are spelt almost alike, and were kept apart."


def id_faults(ids: pl.Series) -> pl.Series:
    """Say why each text is not a valid id, with null for one that is."""
    text = pl.first()
    shown = pl.format("the id '{}' ", text.str.slice(0, 60))
    fault = (
        pl.when(text == "")
        .then(pl.lit("the id is empty"))
        .when(text.str.contains(r"^(?:[0-9][.,][0-9]+[eE]\+[0-9]+|[0-9]{5,}[.,]0+|[0-9]{1,3}(?:,[0-9]{3})+)$"))
        .then(shown + "has been turned into a number; save its column as text")
        .when(~text.str.contains(ID_PATTERN) | (text.str.len_chars() > ID_LENGTH))
        .then(shown + f"has a slash or a control character, or over {ID_LENGTH} characters")
    )
    return ids.to_frame().select(fault).to_series()


def parse_yes_no(text: pl.Series) -> pl.Series:
    """Read texts as booleans, with null for any that is neither yes nor no."""
    meanings = dict.fromkeys(words.YES, True) | dict.fromkeys(words.NO, False)
    plain = text.str.normalize("NFKC").str.to_lowercase().str.replace(r"[.,]0*$|。$", "")
    return plain.replace_strict(meanings, default=None, return_dtype=pl.Boolean)


def whole_numbers(cells: pl.Series) -> np.ndarray:
    """Read cells as whole numbers, with -1 for any other cell."""
    return as_text(cells).cast(pl.Int32, strict=False).fill_null(-1).clip(-1, DAY_S).to_numpy().astype(np.int64)


def stacked(frame: pl.DataFrame, keys: list[str]) -> pl.Series:
    """Join the cells of these columns, column after column."""
    columns = [frame[key] for key in keys]
    return pl.concat(columns if len({column.dtype for column in columns}) == 1 else [as_text(c) for c in columns])


def by_row(stacked: np.ndarray, columns: int) -> np.ndarray:
    """Reorder stacked cells so that they run row after row."""
    return stacked.reshape(columns, -1).T.ravel()
