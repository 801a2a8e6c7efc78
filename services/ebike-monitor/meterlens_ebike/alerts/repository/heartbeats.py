"""When each meter was last heard, and the alerts that this makes stale or brings back."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, case, exists, func, select

from meterlens_ebike.alerts.repository.alerts import AlertRow
from meterlens_ebike.alerts.repository.exemptions import exempt_meters
from meterlens_shared.clock import now, to_time
from meterlens_shared.schemas.ebike.alerts import WatchedMeter
from meterlens_shared.store.database import conflict_insert
from meterlens_shared.store.queries import fetch
from meterlens_shared.store.tables.alerts import alerts, heartbeats
from meterlens_shared.store.tables.ebike import meter_faults
from meterlens_shared.store.tables.records import meters

SILENT_AFTER = timedelta(minutes=10)

_WATCHED = meters.outerjoin(heartbeats).outerjoin(meter_faults)
_REPORTS = (
    select(meters.c.id, *heartbeats.c["heard_at", "data_until"], *meter_faults.c["detail", "seen_at"])
    .select_from(_WATCHED)
    .order_by(meters.c.id)
)
_REPORTS_OF_METERS = _REPORTS.where(meters.c.id.in_(bindparam("ids", expanding=True)))
_ONLY_REFUSED = heartbeats.c.heard_at.is_(None) & meter_faults.c.seen_at.is_not(None)


class Heartbeat(NamedTuple):
    heard_s: float  # on the server's clock
    data_until_s: float  # on the meter's


def save_heartbeats(connection: Connection, by_meter: Mapping[str, Heartbeat]) -> None:
    """Save the heartbeats of meters that still exist. The later of each time stays, as replicas save in any order."""
    undeleted = select(meters.c.id).where(meters.c.id.in_(by_meter)).order_by(meters.c.id)
    rows = [
        {"meter_id": id_, "heard_at": to_time(by_meter[id_].heard_s), "data_until": to_time(by_meter[id_].data_until_s)}
        for id_ in connection.scalars(undeleted.with_for_update(read=True, key_share=True))
    ]
    insert = conflict_insert(connection, heartbeats)
    pairs = {name: (insert.excluded[name], heartbeats.c[name]) for name in ("heard_at", "data_until")}
    later = {name: case((new > old, new), else_=old) for name, (new, old) in pairs.items()}
    if rows:
        connection.execute(insert.on_conflict_do_update(index_elements=["meter_id"], set_=later), rows)


def find_outdated_alerts(connection: Connection, cutoff: datetime) -> Sequence[str]:
    """List the ids of live alerts whose meters are unheard since `cutoff`, and of stale ones whose meters are back."""
    return connection.scalars(select(alerts.c.id).where(_is_outdated(cutoff)).order_by(alerts.c.id)).all()


def lock_outdated_alerts(connection: Connection, alert_ids: Sequence[str], cutoff: datetime) -> Sequence[AlertRow]:
    """Lock those of these alerts that are outdated still."""
    query = select(alerts).where(alerts.c.id.in_(alert_ids), _is_outdated(cutoff)).order_by(alerts.c.id)
    return connection.execute(query.with_for_update()).mappings().all()


def _is_outdated(cutoff: datetime) -> ColumnElement[bool]:
    # Later windows that have not moved an alert on are of the meter's other phases.
    is_its_phase = (alerts.c.measured_at >= cutoff) | (heartbeats.c.data_until <= alerts.c.data_until)
    is_heard = exists().where(heartbeats.c.meter_id == alerts.c.meter_id, heartbeats.c.heard_at >= cutoff, is_its_phase)
    # The last term covers an alert whose meter's heartbeat is still in another replica's memory.
    fell_silent = alerts.c.state.in_(("suspected", "confirmed")) & ~is_heard & (alerts.c.measured_at < cutoff)
    return fell_silent | ((alerts.c.state == "stale") & is_heard)


def get_watched_meters(connection: Connection, meter_ids: Sequence[str]) -> list[WatchedMeter]:
    return _watched_meters(connection, fetch(connection, _REPORTS_OF_METERS, ids=list(meter_ids)))


def list_silent_meters(
    connection: Connection, silence: timedelta, never_heard: bool, after: str, limit: int
) -> list[WatchedMeter]:
    is_silent = (heartbeats.c.heard_at < now() - silence) | _ONLY_REFUSED
    if never_heard:
        is_silent |= heartbeats.c.heard_at.is_(None)
    query = _REPORTS.where(is_silent, meters.c.id > after).limit(limit)
    return _watched_meters(connection, connection.execute(query).all())


def count_silent_meters(connection: Connection) -> int:
    is_silent = (heartbeats.c.heard_at < now() - SILENT_AFTER) | _ONLY_REFUSED
    return connection.execute(select(func.count()).select_from(_WATCHED).where(is_silent)).scalar_one()


def _watched_meters(connection: Connection, rows: Sequence[Sequence[Any]]) -> list[WatchedMeter]:
    exempt = exempt_meters(connection, [row[0] for row in rows])
    cutoff = now() - SILENT_AFTER
    return [
        WatchedMeter(
            meter_id=meter_id,
            heard_at=heard_at,
            data_until=data_until,
            silent=heard_at is None or heard_at < cutoff,
            exempt=meter_id in exempt,
            fault=fault if fault_at and fault_at >= cutoff else None,
        )
        for meter_id, heard_at, data_until, fault, fault_at in rows
    ]
