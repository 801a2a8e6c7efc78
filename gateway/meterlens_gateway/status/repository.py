"""Counts of what the installation holds and is doing."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from redis import Redis
from sqlalchemy import ColumnElement, Connection, func, select

from meterlens_shared.clock import FOREVER_S, now, to_seconds, to_time
from meterlens_shared.jobs.fleet import RUN
from meterlens_shared.jobs.queue import UNFINISHED, WORKER_SILENCE_S, WORKERS_KEY, claimable
from meterlens_shared.schemas.data.overview import DataSource, DataSources
from meterlens_shared.series.arrays import DAY_S
from meterlens_shared.store.database import batches
from meterlens_shared.store.series.extents import Kind
from meterlens_shared.store.tables.alerts import alerts, heartbeats
from meterlens_shared.store.tables.offers import offers
from meterlens_shared.store.tables.operations import jobs
from meterlens_shared.store.tables.records import customers, meters
from meterlens_shared.store.tables.series import extents

_IS_NOT_SHARD = jobs.c.parent_id.is_(None)

MAX_AHEAD_S = 32 * DAY_S  # the present month's reading ends in the future


class CustomerFlags(NamedTuple):
    id: str
    customer_class: str | None
    opted_out: bool


class SourceFilter(NamedTuple):
    fresh: bool | None
    search: str | None
    after: str

    def conditions(self, source_id: ColumnElement[str], is_fresh: ColumnElement[bool]) -> Iterator[ColumnElement[bool]]:
        yield source_id > self.after
        if self.fresh is not None:
            yield is_fresh if self.fresh else ~is_fresh
        if self.search:
            yield source_id.icontains(self.search, autoescape=True)


def list_customer_flags(connection: Connection, after: str, limit: int) -> list[CustomerFlags]:
    query = select(*customers.c[CustomerFlags._fields]).where(customers.c.id > after).order_by(customers.c.id)
    return list(map(CustomerFlags._make, connection.execute(query.limit(limit))))


def window_times(connection: Connection, meter_ids: Sequence[str]) -> dict[str, list[datetime]]:
    """List the stored traces of each meter's waveform windows: the end of the latest, and each alert's onset."""
    times = defaultdict(list)
    for ids in batches(meter_ids):
        latest = select(heartbeats.c.meter_id, heartbeats.c.data_until).where(heartbeats.c.meter_id.in_(ids))
        onsets = select(alerts.c.meter_id, alerts.c.onset).where(alerts.c.meter_id.in_(ids))
        for meter_id, seen_at in connection.execute(latest.union_all(onsets)):
            times[meter_id].append(seen_at)
    return dict(times)


def has_offers(connection: Connection) -> bool:
    return connection.scalar(select(offers.c.id).limit(1)) is not None


def count_meters(connection: Connection) -> int:
    return connection.execute(select(func.count()).select_from(meters)).scalar_one()


def _is_sound(kind: Kind) -> ColumnElement[bool]:
    # Forecasts of the weather reach ahead. Other data does so only by a wrong date, which release 0.1 let in.
    return extents.c.last_s < (FOREVER_S if kind == "weather" else to_seconds(now()) + MAX_AHEAD_S)


def _is_fresh(kind: Kind, fresh_after: datetime) -> ColumnElement[bool]:
    return _is_sound(kind) & (extents.c.last_s > to_seconds(fresh_after))


def count_series(connection: Connection, kind: Kind, fresh_after: datetime) -> DataSources:
    latest = func.max(extents.c.last_s).filter(_is_sound(kind))
    query = select(func.count(), func.count().filter(_is_fresh(kind, fresh_after)), latest)
    sources, fresh, latest_s = connection.execute(query.where(extents.c.kind == kind)).one()
    return DataSources(kind=kind, sources=sources, fresh=fresh, latest=to_time(latest_s) if latest_s else None)


def count_window_senders(connection: Connection, fresh_after: datetime) -> DataSources:
    data_until = heartbeats.c.data_until
    query = select(func.count(), func.count().filter(data_until > fresh_after), func.max(data_until))
    sources, fresh, latest = connection.execute(query).one()
    return DataSources(kind="windows", sources=sources, fresh=fresh, latest=latest)


def list_series(
    connection: Connection, kind: Kind, fresh_after: datetime, wanted: SourceFilter, limit: int
) -> list[DataSource]:
    owner_id = extents.c.owner_id
    is_fresh = _is_fresh(kind, fresh_after)
    query = select(owner_id, extents.c.last_s, is_fresh).order_by(owner_id).limit(limit)
    rows = connection.execute(query.where(extents.c.kind == kind, *wanted.conditions(owner_id, is_fresh)))
    return [DataSource(id=id_, latest=to_time(last_s), fresh=fresh) for id_, last_s, fresh in rows]


def list_window_senders(
    connection: Connection, fresh_after: datetime, wanted: SourceFilter, limit: int
) -> list[DataSource]:
    meter_id = heartbeats.c.meter_id
    is_fresh = heartbeats.c.data_until > fresh_after
    query = select(meter_id, heartbeats.c.data_until, is_fresh).order_by(meter_id).limit(limit)
    rows = connection.execute(query.where(*wanted.conditions(meter_id, is_fresh)))
    return [DataSource(id=id_, latest=latest, fresh=fresh) for id_, latest, fresh in rows]


def count_workers(redis: Redis) -> int:
    return int(redis.zcount(WORKERS_KEY, time.time() - WORKER_SILENCE_S, "+inf"))


def count_unfinished_jobs(connection: Connection) -> dict[str, int]:
    """Count jobs and shards by status."""
    query = select(jobs.c.status, func.count()).where(jobs.c.status.in_(UNFINISHED)).group_by(jobs.c.status)
    return dict(connection.execute(query).all())


def oldest_waiting_job_time(connection: Connection) -> datetime | None:
    """Return since when the oldest job that lacks only a worker has waited."""
    return connection.scalar(select(func.min(jobs.c.leased_until)).where(claimable(), _IS_NOT_SHARD))


def count_failed_jobs(connection: Connection, since: datetime) -> dict[tuple[str, str], int]:
    """Count failed jobs by service and kind."""
    query = select(jobs.c.service, jobs.c.kind, func.count()).group_by(jobs.c.service, jobs.c.kind)
    query = query.where(_IS_NOT_SHARD, jobs.c.status == "failed", jobs.c.ended_at > since)
    return {(service, kind): count for service, kind, count in connection.execute(query)}


def latest_run_results(connection: Connection, since: datetime) -> dict[str, dict[str, int]]:
    """Return the counts of each service's latest fleet run that has succeeded since then."""
    query = select(jobs.c.service, jobs.c.result).filter_by(kind=RUN, status="succeeded").order_by(jobs.c.position)
    return dict(connection.execute(query.where(_IS_NOT_SHARD, jobs.c.ended_at > since)).all())
