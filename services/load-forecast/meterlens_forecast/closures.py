"""The days on which a site is closed."""

from datetime import date

from sqlalchemy import Connection, bindparam, delete, select

from meterlens_shared.store.database import upsert
from meterlens_shared.store.tables.forecast import closure_days

_OF_SITE = select(closure_days.c.day).where(closure_days.c.site_id == bindparam("site")).order_by(closure_days.c.day)


def get_closures(connection: Connection, site_id: str) -> list[date]:
    return list(connection.scalars(_OF_SITE, {"site": site_id}))


def set_closures(connection: Connection, site_id: str, days: list[date]) -> None:
    connection.execute(delete(closure_days).filter_by(site_id=site_id))
    upsert(connection, closure_days, [{"site_id": site_id, "day": day} for day in sorted(set(days))])
