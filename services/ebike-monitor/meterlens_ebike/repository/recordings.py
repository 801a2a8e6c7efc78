"""Labelled recordings in the store."""

from collections.abc import Iterator

import numpy as np
from sqlalchemy import Connection, delete, select

from meterlens_ebike.ml.features.windows import WindowSummary
from meterlens_shared.errors import IncompatibleStore, NotFound
from meterlens_shared.ml.arrays import pack_arrays, unpack_arrays
from meterlens_shared.schemas.ebike.windows import Recording
from meterlens_shared.store.database import upsert
from meterlens_shared.store.tables.ebike import ebike_recordings

_FORMAT = 1
_ROWS_PER_QUERY = 200
_LISTED = select(*(ebike_recordings.c[name] for name in Recording.model_fields)).order_by(ebike_recordings.c.id)


def save_recording(connection: Connection, recording: Recording, window: WindowSummary) -> None:
    about = np.array([window.duration_s, window.mains_hz, window.volts, window.low_w, window.high_w])
    cycles = pack_arrays({"format": np.array(_FORMAT), "about": about, "cycles": window.cycles})
    upsert(connection, ebike_recordings, [dict(recording) | {"cycles": cycles}])


def list_recordings(connection: Connection, after: str, limit: int) -> list[Recording]:
    query = _LISTED.where(ebike_recordings.c.id > after).limit(limit)
    return [Recording(**row) for row in connection.execute(query).mappings()]


def delete_recording(connection: Connection, recording_id: str) -> None:
    if not connection.execute(delete(ebike_recordings).filter_by(id=recording_id)).rowcount:
        raise NotFound(f"There is no recording {recording_id!r}. GET /v1/ebike-monitor/recordings lists them.")


def read_recordings(connection: Connection) -> Iterator[tuple[Recording, WindowSummary]]:
    """Yield every recording with its signatures."""
    query = _LISTED.add_columns(ebike_recordings.c.cycles).limit(_ROWS_PER_QUERY)
    after = ""
    while rows := connection.execute(query.where(ebike_recordings.c.id > after)).mappings().all():
        for row in rows:
            yield Recording(**{name: row[name] for name in Recording.model_fields}), _unpack(row["id"], row["cycles"])
        after = rows[-1]["id"]


def _unpack(recording_id: str, data: bytes) -> WindowSummary:
    arrays = unpack_arrays(data)
    if arrays["format"] != _FORMAT:
        raise IncompatibleStore(f"A newer release stored recording {recording_id!r}. Upgrade Meterlens, or delete it.")
    duration_s, mains_hz, volts, low_w, high_w = arrays["about"].tolist()
    return WindowSummary(0.0, duration_s, mains_hz, volts, low_w, high_w, arrays["cycles"])
