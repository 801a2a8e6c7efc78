"""The alerts that the detector learns from."""

from collections.abc import Iterator, Sequence

from sqlalchemy import ColumnElement, Connection, select

from meterlens_ebike.alerts.repository.alerts import AlertRow
from meterlens_shared.consumption.tenures import owned_during, tenure_at, tenures_by_meter
from meterlens_shared.store.records.customers import opted_out_ids
from meterlens_shared.store.tables.alerts import alerts

_ROWS_PER_QUERY = 1000
_JUDGED = select(alerts).where(alerts.c.verdict.is_not(None))


def judged_alerts(connection: Connection, meter_id: str, at_s: float, limit: int) -> Sequence[AlertRow]:
    """List a meter's judged alerts from the tenure that covers `at_s`, the latest verdict first."""
    query = _JUDGED.where(_in_tenure(connection, meter_id, at_s)).order_by(alerts.c.verdict_at.desc())
    return connection.execute(query.limit(limit)).mappings().all()


def unjudged_confirmed_alerts(connection: Connection, meter_id: str, at_s: float, limit: int) -> Sequence[AlertRow]:
    """List a meter's confirmed alerts without a verdict from the tenure that covers `at_s`, the latest first."""
    query = select(alerts).where(alerts.c.verdict.is_(None), alerts.c.confirmed_at.is_not(None))
    query = query.where(_in_tenure(connection, meter_id, at_s)).order_by(alerts.c.onset.desc())
    return connection.execute(query.limit(limit)).mappings().all()


def _in_tenure(connection: Connection, meter_id: str, at_s: float) -> ColumnElement[bool]:
    tenure = tenure_at(tenures_by_meter(connection, [meter_id])[meter_id], at_s)
    return owned_during(alerts, [tenure] if tenure else [])


def training_verdicts(connection: Connection) -> Iterator[AlertRow]:
    """Yield the judged alerts, in bounded memory, less those of customers who have opted out."""
    query = _JUDGED.order_by(alerts.c.id).limit(_ROWS_PER_QUERY)
    after = ""
    while rows := connection.execute(query.where(alerts.c.id > after)).mappings().all():
        tenures = tenures_by_meter(connection, [row["meter_id"] for row in rows])
        at_onset = (tenure_at(tenures[row["meter_id"]], row["onset"].timestamp()) for row in rows)
        owners = [tenure.meter.customer_id if tenure else None for tenure in at_onset]
        opted_out = opted_out_ids(connection, owners)
        yield from (row for row, owner in zip(rows, owners, strict=True) if owner not in opted_out)
        after = rows[-1]["id"]
