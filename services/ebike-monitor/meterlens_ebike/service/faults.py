"""Meters whose clock is wrong, or whose windows cannot be used."""

import re
from collections.abc import Sequence

from meterlens_ebike.alerts.repository.heartbeats import SILENT_AFTER
from meterlens_ebike.repository import meters as repository
from meterlens_shared.clock import now
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.common import ID_PATTERN
from meterlens_shared.schemas.ebike.windows import MeterFault

_MAX_DETAIL = 300


def clock_fault(meter_id: str, offset_s: float) -> MeterFault:
    detail = f"Its clock is {offset_s:,.0f} s behind. Its windows are examined, and dated by the server's clock."
    return MeterFault(meter_id=meter_id, kind="clock", detail=detail, clock_offset_s=round(offset_s, 1), seen_at=now())


def unusable_fault(meter_id: str, cause: str) -> MeterFault:
    detail = cause.replace("\x00", "")[:_MAX_DETAIL]  # it may quote the meter's own field names
    return MeterFault(meter_id=meter_id, kind="unusable", detail=detail, clock_offset_s=None, seen_at=now())


def record_faults(platform: Platform, faults: Sequence[MeterFault]) -> None:
    if by_meter := {fault.meter_id: fault for fault in faults if re.match(ID_PATTERN, fault.meter_id)}:
        with platform.records.write() as connection:
            repository.save_faults(connection, by_meter)


def list_faults(platform: Platform, after: str, limit: int) -> list[MeterFault]:
    with platform.records.read() as connection:
        return repository.list_faults(connection, now() - SILENT_AFTER, after, limit)
