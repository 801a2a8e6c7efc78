"""Meters at approved charging points, which raise no alerts."""

from collections.abc import Sequence

from sqlalchemy import BindParameter, Connection, bindparam, delete, select

from meterlens_ebike.desk.alert_rows import Row
from meterlens_ebike.desk.changes import changing
from meterlens_shared.clock import now, to_seconds
from meterlens_shared.errors import InvalidInput, NotFound
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.alerts import OPEN_STATES, Exemption, ExemptionRequest
from meterlens_shared.store.database import batches, upsert
from meterlens_shared.store.meters import get_meter
from meterlens_shared.store.tables.alerts import alerts, exemptions
from meterlens_shared.store.tables.records import tenures

_NOW_S: BindParameter[int] = bindparam("now_s", callable_=lambda: to_seconds(now()))
_WITH_TENURE = select(exemptions, tenures.c.since_s).outerjoin(
    tenures,
    (tenures.c.meter_id == exemptions.c.meter_id) & (tenures.c.since_s <= _NOW_S) & (tenures.c.until_s > _NOW_S),
)
_AMONG = _WITH_TENURE.where(exemptions.c.meter_id.in_(bindparam("ids", expanding=True)))
_PAGE = (
    _WITH_TENURE.where(exemptions.c.meter_id > bindparam("after"))
    .order_by(exemptions.c.meter_id)
    .limit(bindparam("limit"))
)


def _exemption(row: Row) -> Exemption:
    """An approval is of one customer's charging point, so it does not pass to the next."""
    same_customer = row["created_at"].timestamp() >= (row["since_s"] or 0)
    active = same_customer and (row["until"] is None or row["until"] > now())
    return Exemption(**{column.name: row[column.name] for column in exemptions.c}, active=active)


def exempt_among(connection: Connection, meter_ids: Sequence[str]) -> set[str]:
    rows = (row for ids in batches(meter_ids) for row in connection.execute(_AMONG, {"ids": ids}).mappings())
    return {row["meter_id"] for row in rows if _exemption(row).active}


def is_exempt(connection: Connection, meter_id: str) -> bool:
    return bool(exempt_among(connection, [meter_id]))


def list_exemptions(connection: Connection, after: str, limit: int) -> list[Exemption]:
    return [_exemption(row) for row in connection.execute(_PAGE, {"after": after, "limit": limit}).mappings()]


def get_exemption(connection: Connection, meter_id: str) -> Exemption:
    if (row := connection.execute(_AMONG, {"ids": [meter_id]}).mappings().first()) is None:
        raise NotFound(f"Meter {meter_id!r} has no exemption. GET /v1/ebike-monitor/exemptions lists them.")
    return _exemption(row)


def exempt(platform: Platform, meter_id: str, request: ExemptionRequest, key_id: str) -> Exemption:
    """Also clears the meter's open alerts."""
    if request.until is not None and request.until <= now():
        raise InvalidInput("`until` has passed already. Give a later time, or leave it out.")
    with changing(platform) as changes:
        connection = changes.connection
        get_meter(connection, meter_id)
        granted = {"meter_id": meter_id, "created_at": changes.time, "created_by": key_id}
        upsert(connection, exemptions, [granted | request.model_dump()])
        query = select(alerts).where(alerts.c.meter_id == meter_id, alerts.c.state.in_(OPEN_STATES))
        for row in connection.execute(query.order_by(alerts.c.id).with_for_update()).mappings().all():
            changes.close(row, "cleared", reason="Its meter was exempted.")
        return get_exemption(connection, meter_id)


def end_exemption(platform: Platform, meter_id: str) -> None:
    with platform.records.write() as connection:
        get_exemption(connection, meter_id)
        connection.execute(delete(exemptions).filter_by(meter_id=meter_id))
