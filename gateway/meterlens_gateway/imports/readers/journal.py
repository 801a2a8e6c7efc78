"""Fills in a receipt while a file is read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Generic, TypeVar

import numpy as np

from meterlens_shared.schemas.data.imports import Interpretation, Receipt, Remark, Remarks, SeriesReceipt

MAX_LISTED = 1000
MAX_LISTED_REJECTIONS = 10_000
MAX_WARNINGS = 100
PART_STRIDE = 1 << 40  # more than any file's lines

R = TypeVar("R", bound=Receipt, covariant=True)
Progress = Callable[[float], None]


@dataclass
class _Listing:
    """The remarks of one kind that have the lowest places so far."""

    remarks: Remarks
    limit: int
    found: list[tuple[int, str]] = field(default_factory=list)
    cutoff: float = np.inf  # no place from here on can get listed

    def add(self, places: np.ndarray, reason: str | Callable[[int], str]) -> None:
        wanted = np.flatnonzero(places < self.cutoff)
        for index in wanted[np.argsort(places[wanted], kind="stable")[: self.limit]].tolist():
            self.found.append((int(places[index]), reason if isinstance(reason, str) else reason(index)))
        if len(self.found) >= 2 * self.limit:
            self.trim()
            self.cutoff = self.found[-1][0]

    def trim(self) -> None:
        self.found = sorted(self.found, key=itemgetter(0))[: self.limit]


class Journal(Generic[R]):
    """Records warnings and remarks about rows in a receipt.

    A row's *place* is one integer: the number of its part times `PART_STRIDE`, plus its line.
    """

    def __init__(self, receipt: R) -> None:
        self.receipt = receipt
        self.part_names: list[str | None] = []
        self._interpretations: list[Interpretation] = []
        self._listings: dict[int, _Listing] = {}

    def begin(self, interpretation: Interpretation, joined_parts: Sequence[str | None] = ()) -> int:
        """Add a part, and any that are read with it, and return the offset that turns its lines into places."""
        offset = len(self.part_names) * PART_STRIDE
        self.part_names += [interpretation.part, *joined_parts]
        self._interpretations += [interpretation] * (1 + len(joined_parts))
        return offset

    def remark(self, remarks: Remarks, places: np.ndarray | list[int], reason: str | Callable[[int], str]) -> None:
        """Count the rows at `places`. A `reason` that is a function takes an index into them, if it gets listed."""
        if len(places):
            remarks.count += len(places)
            limit = MAX_LISTED_REJECTIONS if remarks is getattr(self.receipt, "rejected", None) else MAX_LISTED
            self._listings.setdefault(id(remarks), _Listing(remarks, limit)).add(np.asarray(places), reason)

    def warn(self, warning: str) -> None:
        if warning not in self.receipt.warnings and len(self.receipt.warnings) < MAX_WARNINGS:
            self.receipt.warnings.append(warning)

    def where(self, place: int) -> str:
        """Describe a place for a message, such as `line 7 of 'May'`."""
        number, line = divmod(int(place), PART_STRIDE)
        return describe_line(self.part_names[number], line)

    def write_receipt(self) -> None:
        """Write the interpretations and the remarks so far into the receipt, in order of line."""
        self.receipt.interpretation = [
            each if each.part == name else each.model_copy(update={"part": name})
            for each, name in zip(self._interpretations, self.part_names, strict=True)
        ]
        for listing in self._listings.values():
            listing.trim()
            listing.remarks.items = [
                Remark(part=self.part_names[place // PART_STRIDE], line=place % PART_STRIDE, reason=reason)
                for place, reason in listing.found
            ]
        if isinstance(self.receipt, SeriesReceipt):
            self.receipt.empty_values = self.receipt.empty.count


def describe_line(part: str | None, line: int) -> str:
    return f"line {line} of {part!r}" if part else f"line {line}"


def part_numbers(places: np.ndarray) -> np.ndarray:
    """Extract the number of the part from each place."""
    return places // PART_STRIDE
