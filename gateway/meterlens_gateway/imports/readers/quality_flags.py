"""Reads the flags that say how a value was obtained."""

import re

import numpy as np
import polars as pl

from meterlens_gateway.imports.readers import words
from meterlens_gateway.imports.readers.journal import Journal
from meterlens_gateway.imports.readers.refusals import listed
from meterlens_gateway.imports.readers.tables.cells import distinct
from meterlens_gateway.imports.readers.units import is_other_quantity, unit_in
from meterlens_gateway.imports.readers.words import any_word, fold
from meterlens_shared.schemas.data.imports import Receipt
from meterlens_shared.series.arrays import Quality

_MEANINGS = {
    Quality.IMPLAUSIBLE: any_word(
        r"implausible invalid\w* bad error faulty? missing "
        r"ungultig fehler\w* fehlend\w* gestort ongeldig ugyldig mangler",
        "无效 异常",
    ),
    Quality.SUBSTITUTED: any_word(
        r"s f [sf]\d\d sub subst\w* interpol\w* calcul\w* calcolat[oa] manu[ae]l\w* l2 berechnet "
        r"berekend ber[ae]\w*n[ae]\w",
        "ersatz 补 替代 拟合",
    ),
    Quality.ESTIMATED: any_word(
        r"e e\d\d est estim\w* l3 provis\w* stimat[oa] gescha(?:e)?tz?t uppskatt\w* arvio\w* szacow\w* vorlaufig\w*",
        "估 推定 推計",
    ),
    Quality.ACTUAL: any_word(
        r"a r act actual active val valid\w* verified ok good true normal billable raw measured metered read "
        r"real[ei]? reel(?:le)? brute? effettiv[oa] mesuree? medid[oa] misurat[oa] gemessen gultig wahrer "
        r"gemeten uitgelezen malt (?:upp)?matt mitattu l1",
        "正常 实测 采集 有效 実績 確定",
    ),
}
_NEGATION = re.compile(r"(?:no|not|non|nicht|niet|ikke|ej)\b|无异常")
# Actual or real, estimated, and substituted.
_LETTERS = {"A", "R", "E", "S"}
_MARKS_OF_YES = {"e", "*", "x"}
MAX_DISTINCT_FLAGS = 12


def quality_of(flag: str) -> Quality | None:
    """Translate a flag into a quality, or return None for one that is not known."""
    folded = fold(flag)
    quality = next((quality for quality, pattern in _MEANINGS.items() if pattern.search(folded)), None)
    if quality is not None and _NEGATION.match(folded):
        return Quality.ESTIMATED if quality == Quality.ACTUAL else Quality.ACTUAL
    return quality


def is_flag_column(name: str, sample: pl.Series) -> bool:
    """Tell a column of flags by its name or, in any language, by cells that are words for a quality."""
    folded = fold(name)
    if unit_in(name) or is_other_quantity(name) or sample.str.contains(r"^-?[0-9]*[.,][0-9]+$").any():
        return False
    if words.QUALITY.search(folded) or words.NOTES.search(folded):
        return True
    cells = [cell for cell in sample.unique() if cell.lower() not in words.BLANK]
    if _asks_yes_or_no(name):
        return all(
            cell.lower() in words.YES | words.NO | _MARKS_OF_YES or quality_of(cell) is not None for cell in cells
        )
    if "E" in cells and len(cells) > 1 and set(cells) <= _LETTERS:
        return True
    spelt_out = [
        cell for cell in cells if cell.isalpha() and len(cell) > 2 and fold(cell) not in ("active", "normal", "true")
    ]
    return len(cells) <= MAX_DISTINCT_FLAGS and any(quality_of(cell) is not None for cell in spelt_out)


def _asks_yes_or_no(name: str) -> bool:
    """Tell whether a header such as `Estimated?` names the flag, which its cells then only affirm or deny."""
    return len(name) > 3 and len(fold(name).split()) <= 3 and bool(quality_of(name))


class FlagReader:
    """Reads columns of flags. One that is not known counts as estimated, with a warning."""

    def __init__(self, actual_flags: list[str], journal: Journal[Receipt]) -> None:
        self._actual = words.BLANK | {flag.strip().lower() for flag in actual_flags}
        self._journal = journal

    def read(self, cells: pl.Series, name: str) -> np.ndarray:
        texts, codes = distinct(cells)
        known = [self._quality(text, name) for text in texts]
        if unknown := [text for text, quality in zip(texts, known, strict=True) if quality is None]:
            self._journal.warn(
                f"Quality flags that are not known were stored as estimated: {listed(unknown)}. "
                "Name those that mean a measured value in `actual_flags`."
            )
        return np.array([Quality.ESTIMATED if quality is None else quality for quality in known], np.uint8)[codes]

    def _quality(self, text: str, name: str) -> Quality | None:
        flag = text.lower()
        if flag in self._actual:
            return Quality.ACTUAL
        if _asks_yes_or_no(name) and flag in words.YES | words.NO | _MARKS_OF_YES:
            return Quality.ACTUAL if flag in words.NO else quality_of(name)
        if words.NOTES.search(fold(name)):
            return quality_of(text) or Quality.ACTUAL  # free text, most of which is about something else
        return quality_of(text)
