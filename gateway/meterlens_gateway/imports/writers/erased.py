"""Keeps what belongs to erased customers out of an import."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

import numpy as np

from meterlens_gateway.imports.readers.series.stored_readings import RegisterUpdate
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.data.imports import Receipt
from meterlens_shared.series.arrays import Intervals, Samples
from meterlens_shared.store.records.erasures import erased_periods

Label = TypeVar("Label", bound=str)
Values = TypeVar("Values", Intervals, Samples)


def without_erased_time(
    platform: Platform, batch: Sequence[tuple[str, Label, Values]], receipt: Receipt
) -> list[tuple[str, Label, Values]]:
    """Leave out the meters' values of erased time, and count them in the receipt.

    Call it inside the write. An erasure marks its time before it deletes, so one of the two then sees the other.
    """
    with platform.records.read() as connection:
        periods = erased_periods(connection, list({meter_id for meter_id, _, _ in batch}))
    kept = []
    for meter_id, label, values in batch:
        for since_s, until_s in periods.get(meter_id, ()):
            erased = _overlapping(values, since_s, until_s)
            receipt.erased += int(erased.sum())
            values = values[~erased]
        if len(values):
            kept.append((meter_id, label, values))
    return kept


def without_erased_registers(
    platform: Platform, updates: Mapping[str, Mapping[str, RegisterUpdate]]
) -> dict[str, dict[str, RegisterUpdate]]:
    """Leave out the register readings of erased time, from which its consumption could be worked out."""
    with platform.records.read() as connection:
        periods = erased_periods(connection, list(updates))

    def kept(meter_id: str, update: RegisterUpdate) -> RegisterUpdate:
        erased = periods.get(meter_id, ())
        added = [one for one in update.added if not any(since_s <= one.time_s < until_s for since_s, until_s in erased)]
        return update._replace(added=added)

    return {
        meter_id: {name: kept(meter_id, each) for name, each in named.items()} for meter_id, named in updates.items()
    }


def _overlapping(values: Intervals | Samples, since_s: int, until_s: int) -> np.ndarray:
    if isinstance(values, Samples):
        return (values.time >= since_s) & (values.time < until_s)
    return (values.end > since_s) & (values.start < until_s)
