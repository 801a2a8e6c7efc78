"""What the store says of the meters in a batch, and the faults in their windows."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from sqlalchemy import Connection, exists, select

from meterlens_shared.schemas.ebike.alerts import OPEN_STATES, AlertState
from meterlens_shared.schemas.ebike.windows import MeterFault
from meterlens_shared.store.database import batches, conflict_insert
from meterlens_shared.store.tables.alerts import alerts
from meterlens_shared.store.tables.ebike import meter_faults
from meterlens_shared.store.tables.records import meters


def have_alerted(connection: Connection, meter_ids: Sequence[str]) -> dict[str, bool]:
    """Tell of each of these meters that exists whether it has had an alert."""
    query = select(meters.c.id, exists().where(alerts.c.meter_id == meters.c.id))
    queries = (query.where(meters.c.id.in_(ids)) for ids in batches(meter_ids))
    return {meter_id: bool(has_alerted) for each in queries for meter_id, has_alerted in connection.execute(each)}


def open_alert_states(connection: Connection, meter_ids: Sequence[str]) -> dict[str, dict[str, AlertState]]:
    """Read the state of each open alert, by meter and then by alert."""
    states: dict[str, dict[str, AlertState]] = {meter_id: {} for meter_id in meter_ids}
    query = select(alerts.c.meter_id, alerts.c.id, alerts.c.state).where(alerts.c.state.in_(OPEN_STATES))
    for ids in batches(meter_ids):
        for meter_id, alert_id, state in connection.execute(query.where(alerts.c.meter_id.in_(ids))):
            states[meter_id][alert_id] = state
    return states


def save_faults(connection: Connection, by_meter: Mapping[str, MeterFault]) -> None:
    """Save the latest fault of each of these meters that exists."""
    insert = conflict_insert(connection, meter_faults)
    upsert = insert.on_conflict_do_update(index_elements=["meter_id"], set_=dict(insert.excluded))
    for ids in batches(sorted(by_meter)):
        undeleted = select(meters.c.id).where(meters.c.id.in_(ids)).order_by(meters.c.id)
        if found := connection.scalars(undeleted.with_for_update(read=True, key_share=True)).all():
            connection.execute(upsert, [by_meter[meter_id].model_dump() for meter_id in found])


def list_faults(connection: Connection, since: datetime, after: str, limit: int) -> list[MeterFault]:
    query = select(meter_faults).where(meter_faults.c.seen_at >= since, meter_faults.c.meter_id > after)
    rows = connection.execute(query.order_by(meter_faults.c.meter_id).limit(limit)).mappings()
    return [MeterFault(**row) for row in rows]
