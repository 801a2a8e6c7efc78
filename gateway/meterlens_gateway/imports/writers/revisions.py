"""Compares a file's values with the stored ones, for its receipt and its warnings."""

from collections.abc import Mapping

import numpy as np

from meterlens_gateway.imports.readers.refusals import listed
from meterlens_shared.schemas.data.imports import ReadingsReceipt, SeriesReceipt
from meterlens_shared.series.arrays import Quality
from meterlens_shared.series.edits import Edit, SeriesKey, SeriesKind, overlapping

# A change is large where the replaced values move by this share of their size, and by so much on average or in all.
MIN_LARGE_SHARE = 0.2
MIN_LARGE_KWH = 1
MIN_LARGE_MEAN: dict[SeriesKind, float] = {"power": 50, "weather": 3, "irradiance": 50}  # W, °C and W/m²


class Revisions:
    def __init__(self, receipt: SeriesReceipt) -> None:
        self._receipt = receipt
        self._much_changed: dict[str, None] = {}
        self._withheld_at: dict[str, None] = {}

    def add(self, edits: Mapping[SeriesKey, Edit]) -> None:
        for key, edit in edits.items():
            if isinstance(self._receipt, ReadingsReceipt):
                _count(self._receipt, edit)
            if len(edit.withheld):
                self._withheld_at[key.owner_id] = None
            if len(edit.removed) and _is_large(key.kind, edit):
                self._much_changed[key.owner_id] = None

    def finish(self) -> None:
        receipt = self._receipt
        if owners := self._much_changed:
            noun = "Sites" if receipt.kind == "weather" else "Meters"
            receipt.warnings.append(
                f"{noun} whose stored values change by much: {len(owners):,} ({listed(owners)}). "
                "Check the file's unit, zone and ids."
            )
        if owners := self._withheld_at:
            receipt.warnings.append(
                f"Meters whose finer stored readings stay in place of this file's: {len(owners):,} ({listed(owners)}). "
                "To replace them, set `replace_finer`."
            )
        if isinstance(receipt, ReadingsReceipt):
            receipt.revised_kwh = round(receipt.revised_kwh, 6)


def _count(receipt: ReadingsReceipt, edit: Edit) -> None:
    revised = 0
    if len(edit.removed):
        revising = overlapping(edit.added, edit.removed)
        revised = int(revising.sum())
        receipt.revised += revised
        receipt.revised_kwh += float(edit.added.kwh[revising].sum() - edit.removed.kwh.sum())
    receipt.new += len(edit.added) - revised
    receipt.unchanged += len(edit.unchanged)
    receipt.withheld += len(edit.withheld)


def _is_large(kind: SeriesKind, edit: Edit) -> bool:
    """Tell whether an edit moves measured values by much. An estimate is expected to give way to another value."""
    old = edit.removed[edit.removed.quality == Quality.ACTUAL]
    new = edit.added[overlapping(edit.added, old)]
    if np.array_equal(old.start, new.start) and np.array_equal(old.end, new.end):
        moved = np.abs(new.kwh - old.kwh).sum()
    else:
        moved = abs(new.kwh.sum() - old.kwh.sum())
    minimum = MIN_LARGE_KWH if kind == "readings" else MIN_LARGE_MEAN[kind] * len(old)
    # A temperature has no true zero, of which a share could be taken.
    return bool(moved > minimum and (kind == "weather" or moved > MIN_LARGE_SHARE * np.abs(old.kwh).sum()))
