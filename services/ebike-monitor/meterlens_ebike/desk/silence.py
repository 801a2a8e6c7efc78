"""When each meter was last heard, and the alerts that go stale without it.

Silence is judged on the server's clock, since a silent meter has no other.
"""

import threading
from collections.abc import Sequence
from datetime import timedelta
from time import time
from weakref import WeakKeyDictionary

from sqlalchemy import ColumnElement, Connection, case, exists, func, select

from meterlens_ebike.desk.changes import changing
from meterlens_ebike.desk.exemptions import exempt_among
from meterlens_ebike.desk.recording import resume
from meterlens_shared.clock import now, to_time
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.alerts import WatchedMeter
from meterlens_shared.store.database import batches, conflict_insert
from meterlens_shared.store.tables.alerts import alerts, heartbeats
from meterlens_shared.store.tables.records import meters

SILENT_AFTER = timedelta(minutes=10)
_ROWS_PER_WRITE = 200  # a short transaction, which holds up no new alert for long

_noting, _saving = threading.Lock(), threading.Lock()
_unsaved: WeakKeyDictionary[Platform, dict[str, tuple[float, float]]] = WeakKeyDictionary()


def note_heard(platform: Platform, meter_id: str, data_until_s: float) -> None:
    """Touches only memory. A note lost in a crash is made good by the meter's next window."""
    with _noting:
        notes = _unsaved.setdefault(platform, {})
        notes[meter_id] = (time(), max(data_until_s, notes.get(meter_id, (0, 0))[1]))


def save_heard(platform: Platform, only: Sequence[str] | None = None) -> None:
    with _saving:
        with _noting:
            unsaved = _unsaved.get(platform, {})
            notes = {key: unsaved.pop(key) for key in (list(unsaved) if only is None else only) if key in unsaved}
        for ids in batches(sorted(notes), _ROWS_PER_WRITE):
            with platform.records.write() as connection:
                undeleted = select(meters.c.id).where(meters.c.id.in_(ids)).order_by(meters.c.id)
                found = connection.scalars(undeleted.with_for_update(read=True, key_share=True))
                _store(connection, {meter_id: notes[meter_id] for meter_id in found})


def _store(connection: Connection, notes: dict[str, tuple[float, float]]) -> None:
    """Keeps the later of each time, since replicas save in any order."""
    rows = [
        {"meter_id": meter_id, "heard_at": to_time(heard_s), "data_until": to_time(data_until_s)}
        for meter_id, (heard_s, data_until_s) in notes.items()
    ]
    insert = conflict_insert(connection, heartbeats)
    pairs = {name: (insert.excluded[name], heartbeats.c[name]) for name in ("heard_at", "data_until")}
    later = {name: case((new > old, new), else_=old) for name, (new, old) in pairs.items()}
    if rows:
        connection.execute(insert.on_conflict_do_update(index_elements=["meter_id"], set_=later), rows)


def sweep(platform: Platform) -> None:
    """Marks the open alerts of silent meters stale, and resumes those whose meters are back."""
    cutoff = now() - SILENT_AFTER
    heard = exists().where(heartbeats.c.meter_id == alerts.c.meter_id, heartbeats.c.heard_at >= cutoff)
    # The last term covers an alert whose meter's note is still in another replica's memory.
    fell_silent = alerts.c.state.in_(("suspected", "confirmed")) & ~heard & (alerts.c.updated_at < cutoff)
    due = fell_silent | ((alerts.c.state == "stale") & heard)
    with platform.records.read() as connection:
        alert_ids = connection.scalars(select(alerts.c.id).where(due).order_by(alerts.c.id)).all()
    for ids in batches(alert_ids, _ROWS_PER_WRITE):
        with changing(platform) as changes:
            query = select(alerts).where(alerts.c.id.in_(ids), due).order_by(alerts.c.id).with_for_update()
            for row in changes.connection.execute(query).mappings().all():
                if row["state"] == "stale":
                    resume(changes, row)
                else:
                    reason = "Nothing has arrived from its meter for ten minutes. The charger may still be on."
                    changes.update(row, "alert.stale", state="stale", reason=reason)


def watched_meters(
    connection: Connection, condition: ColumnElement[bool], limit: int | None = None
) -> list[WatchedMeter]:
    query = select(meters.c.id, heartbeats.c.heard_at, heartbeats.c.data_until).select_from(
        meters.outerjoin(heartbeats)
    )
    rows = connection.execute(query.where(condition).order_by(meters.c.id).limit(limit)).all()
    exempt, cutoff = exempt_among(connection, [row.id for row in rows]), now() - SILENT_AFTER
    return [
        WatchedMeter(
            meter_id=meter_id,
            heard_at=heard_at,
            data_until=data_until,
            silent=heard_at is None or heard_at < cutoff,
            exempt=meter_id in exempt,
        )
        for meter_id, heard_at, data_until in rows
    ]


def silent_meters(
    connection: Connection, silence: timedelta, never_heard: bool, after: str, limit: int
) -> list[WatchedMeter]:
    silent = heartbeats.c.heard_at < now() - silence
    if never_heard:
        silent |= heartbeats.c.heard_at.is_(None)
    return watched_meters(connection, silent & (meters.c.id > after), limit)


def count_silent(connection: Connection) -> int:
    return connection.execute(select(func.count()).where(heartbeats.c.heard_at < now() - SILENT_AFTER)).scalar_one()
