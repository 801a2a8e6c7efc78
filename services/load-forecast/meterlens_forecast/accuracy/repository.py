"""Issued forecasts and their scores in the store."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import bindparam, func, select, update

from meterlens_shared.clock import now
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.admin.models import ModelVersion
from meterlens_shared.store.database import conflict_insert
from meterlens_shared.store.queries import fetch
from meterlens_shared.store.tables.forecast import issued_forecasts as issued
from meterlens_shared.store.tables.records import customers

SCORED_DAYS = 14
CHECK_EVERY = timedelta(minutes=15)
GIVE_UP_AFTER = timedelta(days=45)


class IssuedForecast(NamedTuple):
    customer_id: str
    start: datetime
    issued_at: datetime
    days: list[list[float]]  # each day's start in seconds, lower bound, forecast and upper bound
    readings_version: str | None = None  # of the readings that it was last scored on


class Score(NamedTuple):
    days_scored: int = 0
    days_inside: int = 0
    error_kwh: float = 0.0
    actual_kwh: float = 0.0


_IS_OPEN = issued.c.customer_id.in_(bindparam("ids")) & issued.c.check_at.is_not(None)
_OPEN = select(*issued.c[IssuedForecast._fields]).where(_IS_OPEN)


def add_forecasts(platform: Platform, forecasts: Sequence[IssuedForecast], model: ModelVersion) -> None:
    """Store the forecasts of customers who still exist.

    The first forecast from each day stands, so that a later run cannot improve the record.
    """
    common = Score()._asdict() | {"model": model.identity, "model_version": model.version, "check_at": now()}
    rows = {forecast.customer_id: forecast._asdict() | common for forecast in forecasts}
    with platform.records.write() as connection:
        remaining = select(customers.c.id).where(customers.c.id.in_(rows)).with_for_update(read=True)
        if kept := [rows[customer_id] for customer_id in connection.scalars(remaining)]:
            connection.execute(conflict_insert(connection, issued).on_conflict_do_nothing(), kept)


def read_due_customers(platform: Platform, limit: int) -> list[str]:
    """List the customers whose forecasts have waited longest to be scored."""
    due = select(issued.c.customer_id).where(issued.c.check_at <= now()).order_by(issued.c.check_at)
    with platform.records.read() as connection:
        return list(dict.fromkeys(connection.scalars(due.limit(limit * SCORED_DAYS))))[:limit]


def read_open_forecasts(platform: Platform, customer_ids: Sequence[str]) -> dict[str, list[IssuedForecast]]:
    """List, by customer, the forecasts that still wait for readings."""
    found = defaultdict(list)
    with platform.records.read() as connection:
        for forecast in map(IssuedForecast._make, fetch(connection, _OPEN, ids=customer_ids)):
            found[forecast.customer_id].append(forecast)
    return found


def save_scores(
    platform: Platform, customer_ids: Sequence[str], scores: Sequence[tuple[IssuedForecast, Score]]
) -> None:
    """Store new scores, and close those of these customers' forecasts that are fully scored or too old."""
    is_row = (issued.c.customer_id == bindparam("customer")) & (issued.c.start == bindparam("first_day"))
    rows = [
        {"customer": forecast.customer_id, "first_day": forecast.start, "readings_version": forecast.readings_version}
        | score._asdict()
        for forecast, score in scores
    ]
    is_finished = (issued.c.days_scored == SCORED_DAYS) | (issued.c.issued_at < now() - GIVE_UP_AFTER)
    with platform.records.write() as connection:
        if rows:
            connection.execute(update(issued).where(is_row), rows)
        connection.execute(update(issued).where(_IS_OPEN, is_finished).values(check_at=None), {"ids": customer_ids})


def postpone_checks(platform: Platform, customer_ids: Sequence[str]) -> None:
    """Send these customers' open forecasts to the back of the queue."""
    with platform.records.write() as connection:
        connection.execute(update(issued).where(_IS_OPEN).values(check_at=now() + CHECK_EVERY), {"ids": customer_ids})


def sum_scores(platform: Platform, since: datetime, until: datetime) -> tuple[int, Score]:
    """Count the forecasts that were issued in a period, and add up their scores."""
    sums = [func.coalesce(func.sum(issued.c[name]), 0) for name in Score._fields]
    query = select(func.count(), *sums).where(issued.c.issued_at.between(since, until))
    with platform.records.read() as connection:
        count, *totals = connection.execute(query).one()
    return count, Score(*totals)
