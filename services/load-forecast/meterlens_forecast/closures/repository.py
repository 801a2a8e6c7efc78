"""Closure days in the store."""

from collections.abc import Sequence
from datetime import date

from sqlalchemy import bindparam, delete, select

from meterlens_shared.platform import Platform
from meterlens_shared.store.database import batches, upsert
from meterlens_shared.store.queries import fetch
from meterlens_shared.store.tables.forecast import closure_days

_OF_SITES = select(closure_days).where(closure_days.c.site_id.in_(bindparam("ids"))).order_by(closure_days.c.day)


def read_closures(platform: Platform, site_ids: Sequence[str]) -> dict[str, list[date]]:
    """List each site's closure days in order."""
    found: dict[str, list[date]] = {site_id: [] for site_id in site_ids}
    with platform.records.read() as connection:
        for ids in batches(site_ids):
            for site_id, day in fetch(connection, _OF_SITES, ids=ids):
                found[site_id].append(day)
    return found


def replace_closures(platform: Platform, site_id: str, days: Sequence[date]) -> None:
    with platform.records.write() as connection:
        connection.execute(delete(closure_days).filter_by(site_id=site_id))
        upsert(connection, closure_days, [{"site_id": site_id, "day": day} for day in days])
