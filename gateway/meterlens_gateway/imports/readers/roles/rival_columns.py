"""Leaves out the columns of numbers that add nothing to the others, each with its reason."""

import math
from collections.abc import Callable

import numpy as np

from meterlens_gateway.imports.readers import words
from meterlens_gateway.imports.readers.journal import Journal
from meterlens_gateway.imports.readers.refusals import quoted
from meterlens_gateway.imports.readers.roles.columns import Measure
from meterlens_gateway.imports.readers.roles.contents import TOLERANCE, ColumnContents, same_values
from meterlens_gateway.imports.readers.units import scaled, unit_in
from meterlens_gateway.imports.readers.words import TOTAL_TARIFF, fold, tariff_of
from meterlens_shared.schemas.data.imports import ReadOptions, Receipt

MAX_COMPARED_COLUMNS = 30
MIN_CONSTANT_ROWS = 8
MIN_IDLE_SHARE = 0.2
MAX_CODE = 24  # whole numbers up to this may be flags, tariffs or hours


class Rivals:
    """Narrows down lists of measures, and records why each one went."""

    def __init__(self, contents: ColumnContents, options: ReadOptions, journal: Journal[Receipt]) -> None:
        self.contents = contents
        self.left_out: dict[str, str] = {}
        self._options = options
        self._journal = journal

    def leave_out(self, measures: list[Measure], reason: str) -> None:
        for key in (key for measure in measures for key in measure.keys):
            self.left_out.setdefault(key, reason)

    def without(self, measures: list[Measure], test: Callable[[Measure], object], reason: str) -> list[Measure]:
        """Leave out the measures that pass a test."""
        unwanted = [measure for measure in measures if test(measure)]
        self.leave_out(unwanted, reason)
        return [measure for measure in measures if measure not in unwanted]

    def narrowed(self, measures: list[Measure], test: Callable[[Measure], object], reason: str) -> list[Measure]:
        """Leave out the measures that pass a test, unless that would leave none."""
        return measures if len(measures) < 2 or all(map(test, measures)) else self.without(measures, test, reason)

    def without_non_energy(self, measures: list[Measure], named: list[Measure]) -> list[Measure]:
        """Leave out columns that have no unit or direction, where their contents show that they are no energy."""
        everything = [*measures, *named]
        plain = [each for each in measures if not (unit_in(each.name) or each.direction or _part_name(each))]
        if not plain or not 1 < len(everything) <= MAX_COMPARED_COLUMNS:
            return measures
        known = [each for each in everything if each not in plain or words.ENERGY.search(fold(each.name))]
        has_fractions = any(not self.contents[each].is_whole for each in everything)
        has_unit = any(unit_in(each.name) for each in everything)

        def reason_against(measure: Measure) -> str | None:
            numbers = self.contents[measure]
            if not numbers.filled:
                return "empty"
            if measure not in known:
                if words.COUNTER.search(fold(measure.name)):
                    return "a count or a part of the date"
                if numbers.low == numbers.high and (known or len(numbers.sample) >= MIN_CONSTANT_ROWS):
                    return "the same in every row"
                if numbers.is_whole and has_fractions:
                    return "whole numbers with no unit, such as ids or codes"
            # Export and controlled loads are zero for much of the day.
            is_often_idle = (np.nan_to_num(numbers.sample) == 0).mean() >= MIN_IDLE_SHARE
            is_code = numbers.is_whole and (has_fractions or numbers.high <= MAX_CODE)
            if has_unit and not measure.unit and (is_code or not is_often_idle):
                self._journal.warn(f"{quoted(measure.name)} was left out, since it has no unit and another column has.")
                return "no unit, beside a column that has one"
            return None

        reasons = [(measure, reason) for measure in plain if (reason := reason_against(measure))]
        if len(reasons) == len(everything):
            return self.narrowed(measures, lambda each: not self.contents[each].filled, "empty")
        for measure, reason in reasons:
            self.leave_out([measure], reason)
        return [measure for measure in measures if measure.keys[0] not in self.left_out]

    def reduce(self, rivals: list[Measure]) -> list[Measure] | None:
        """Choose among one direction's measures: one, or several tariffs to be summed. Return None if it is open."""
        if wanted := unit_in(self._options.unit or ""):
            rivals = self.narrowed(rivals, lambda each: each.unit not in (wanted, None), "not in the unit asked for")
        if len(rivals) < 2 or _are_parts(rivals):
            return rivals
        if len(rivals) > MAX_COMPARED_COLUMNS:
            return None
        energy = max((self.contents[each].filled for each in rivals if each.unit and not each.unit.is_power), default=0)

        def is_spare_power(measure: Measure) -> bool:
            return bool(measure.unit and measure.unit.is_power and self.contents[measure].filled <= energy)

        rivals = self.narrowed(rivals, is_spare_power, "power, beside energy")
        rivals = self.narrowed(rivals, lambda each: not self.contents[each].filled, "empty")
        if len(rivals) < 2 or _are_parts(rivals):
            return rivals
        if settled := self._total_or_parts(rivals):
            return settled
        rivals = self.narrowed(rivals, lambda each: self.contents[each].is_zero, "zero in every row")
        finest = max(rivals, key=lambda each: (self.contents[each].filled, bool(each.direction)))
        rivals = self.without(
            rivals, lambda each: each != finest and self.repeats(each, [finest]), "the same energy again"
        )
        return rivals if len(rivals) == 1 or _are_parts(rivals) else None

    def repeats(self, measure: Measure, used: list[Measure]) -> bool:
        """Tell whether a measure is the sum of these: row by row, or in all where it has far fewer values."""
        numbers = self.contents[measure]
        shift = measure.unit.exponent - used[0].unit.exponent if measure.unit and used[0].unit else 0
        if 2 * numbers.filled <= self.contents[used[0]].filled:
            return math.isclose(
                numbers.total * 10.0**shift, sum(self.contents[each].total for each in used), rel_tol=TOLERANCE
            )
        return same_values(scaled(numbers.sample, shift), self.contents.sum_of(used))

    def _total_or_parts(self, rivals: list[Measure]) -> list[Measure] | None:
        """Choose between tariffs or phases and a column that is their sum. A total with holes loses to its parts."""
        parts = [each for each in rivals if _part_name(each) not in ("", TOTAL_TARIFF)]
        totals = [each for each in rivals if each not in parts]
        if len(totals) != 1 or not _are_parts(parts):
            return None
        total = self.contents[totals[0]].sample
        summed = self.contents.sum_of(parts)
        if same_values(total, summed) and self.contents[totals[0]].filled >= max(
            self.contents[each].filled for each in parts
        ):
            self.leave_out(parts, f"a part of {quoted(totals[0].name)}")
            return totals
        if total.shape == summed.shape and same_values(total, np.where(np.isnan(total), 0, summed)):
            self.leave_out(totals, "a total with holes, whose parts were summed")
            return parts
        return None


def _part_name(measure: Measure) -> str:
    """Name the tariff or phase that a measure is for, or `TOTAL_TARIFF` for a total."""
    folded = fold(measure.name)
    return f"{tariff_of(folded)} {' '.join(words.PHASE.findall(folded))}".strip()


def _are_parts(measures: list[Measure]) -> bool:
    """Tell whether measures are different tariffs, or different phases, of one quantity."""
    names = {_part_name(each) for each in measures}
    kinds = {(bool(words.PHASE.search(fold(each.name))), bool(each.unit and each.unit.is_power)) for each in measures}
    return len(names) == len(measures) and not names & {"", TOTAL_TARIFF} and len(kinds) == 1
