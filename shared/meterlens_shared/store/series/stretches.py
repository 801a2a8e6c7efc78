"""The stored stretches of each series of readings. `store.series.readings` keeps them up to date."""

import struct
from collections.abc import Mapping, Sequence

from sqlalchemy import Connection, bindparam, delete, select

from meterlens_shared.series.arrays import Channel
from meterlens_shared.series.stretches import Stretch
from meterlens_shared.store.database import batches, upsert
from meterlens_shared.store.queries import fetch
from meterlens_shared.store.tables.series import reading_stretches

_TRIPLE = struct.Struct("<3q")
_OF_METERS = select(reading_stretches).where(reading_stretches.c.meter_id.in_(bindparam("ids")))


def get_stretches(connection: Connection, meter_ids: Sequence[str]) -> dict[tuple[str, Channel], list[Stretch]]:
    """Return the stretches by meter and channel."""
    return {
        (meter_id, channel): list(map(Stretch._make, _TRIPLE.iter_unpack(packed)))
        for ids in batches(meter_ids)
        for meter_id, channel, packed in fetch(connection, _OF_METERS, ids=ids)
    }


def set_stretches(connection: Connection, stretches: Mapping[tuple[str, Channel], Sequence[Stretch]]) -> None:
    rows = [
        {"meter_id": meter_id, "channel": channel, "stretches": b"".join(_TRIPLE.pack(*one) for one in own)}
        for (meter_id, channel), own in stretches.items()
    ]
    upsert(connection, reading_stretches, rows)


def delete_stretches(connection: Connection, meter_id: str) -> None:
    connection.execute(delete(reading_stretches).filter_by(meter_id=meter_id))
