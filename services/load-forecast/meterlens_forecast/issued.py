"""The forecasts that fleet runs issue: kept, scored as readings arrive, and summed up for a drift alarm."""

import hashlib
from datetime import timedelta
from typing import Any

import numpy as np
from prometheus_client import Gauge
from sqlalchemy import RowMapping, func, select, update

from meterlens_forecast.frame import frame_of
from meterlens_forecast.inputs import read_load
from meterlens_forecast.subjects import Subject, customer_subject
from meterlens_shared.clock import FOREVER_S, now, to_seconds
from meterlens_shared.errors import NotEnoughData, NotFound
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.forecast import FleetAccuracy, IssuedAccuracy, LoadForecast
from meterlens_shared.store.customers import get_customer
from meterlens_shared.store.database import conflict_insert
from meterlens_shared.store.tables.forecast import issued_forecasts as issued

SCORED_DAYS = 14
CHECK_EVERY, GIVE_UP_AFTER = timedelta(minutes=15), timedelta(days=45)
CUSTOMERS_PER_CHECK = 200
WINDOWS = {"recent": (timedelta(days=14), timedelta()), "baseline": (timedelta(days=70), timedelta(days=14))}

_ABOUT = "of fleet runs' forecasts over their first 14 days, by when they were issued"
WAPE = Gauge("meterlens_forecast_wape", f"Absolute error over actual energy, {_ABOUT}.", ["window"])
COVERAGE = Gauge(
    "meterlens_forecast_interval_coverage", f"Share of days inside the 80% interval, {_ABOUT}.", ["window"]
)
DAYS = Gauge("meterlens_forecast_scored_days", f"Days with readings, {_ABOUT}.", ["window"])


def keep(platform: Platform, customer_id: str, forecast: LoadForecast) -> None:
    """The first forecast from each day stands, so that a later run cannot improve the record."""
    days = [[to_seconds(row.start), row.lower_kwh, row.kwh, row.upper_kwh] for row in forecast.items[:SCORED_DAYS]]
    row = {
        "customer_id": customer_id,
        "start": forecast.total.start,
        "model_version": forecast.model.version,
        "days": days,
    }
    unscored = {
        "days_scored": 0,
        "days_inside": 0,
        "error_kwh": 0,
        "actual_kwh": 0,
        "issued_at": now(),
        "check_at": now(),
    }
    with platform.records.write() as connection:
        get_customer(connection, customer_id)
        connection.execute(conflict_insert(connection, issued).on_conflict_do_nothing(), row | unscored)


def _scores(platform: Platform, subject: Subject, rows: list[RowMapping]) -> list[dict[str, Any]]:
    starts = [day[0] for row in rows for day in row["days"]]
    frame = frame_of(min(starts), max(starts) + 1, subject.timezone)
    kwh = read_load(platform, subject.supplies, "net", frame, FOREVER_S)[0].day_kw * frame.hours_in("day")
    scores = []
    for row in rows:
        start_s, lower, point, upper = np.array(row["days"]).T
        actual = kwh[np.searchsorted(frame.edges["day"], start_s, "right") - 1].round(6)
        scores.append(
            {
                "days_scored": int(np.isfinite(actual).sum()),
                "days_inside": int(((lower <= actual) & (actual <= upper)).sum()),
                "error_kwh": float(np.nansum(np.abs(point - actual))),
                "actual_kwh": float(np.nansum(np.abs(actual))),
            }
        )
    return scores


def score_customer(platform: Platform, customer_id: str) -> None:
    """Scores the customer's open forecasts, if their readings have changed."""
    is_open = (issued.c.customer_id == customer_id) & issued.c.check_at.is_not(None)
    with platform.records.read() as connection:
        rows = connection.execute(select(issued).where(is_open)).mappings().all()
    if not rows:
        return
    try:
        subject = customer_subject(platform, customer_id)
        version = hashlib.blake2b(repr(subject.supplies).encode(), digest_size=8).hexdigest()
        changed = [row for row in rows if row["readings_version"] != version]
        scores = _scores(platform, subject, changed) if changed else []
    except (NotFound, NotEnoughData):  # The customer or their meters have gone since.
        changed, scores = [], []
    finished = (issued.c.days_scored == SCORED_DAYS) | (issued.c.issued_at < now() - GIVE_UP_AFTER)
    with platform.records.write() as connection:
        for row, score in zip(changed, scores, strict=True):
            this = update(issued).where(is_open, issued.c.start == row["start"])
            connection.execute(this.values(**score, readings_version=version))
        connection.execute(update(issued).where(is_open).values(check_at=now() + CHECK_EVERY))
        connection.execute(update(issued).where(is_open, finished).values(check_at=None))


def score_due(platform: Platform) -> None:
    """Scores those that have waited longest. A large fleet does not depend on it: each run scores as it issues."""
    due = select(issued.c.customer_id).where(issued.c.check_at <= now()).order_by(issued.c.check_at)
    with platform.records.read() as connection:
        customer_ids = dict.fromkeys(connection.scalars(due.limit(CUSTOMERS_PER_CHECK)))
    for customer_id in customer_ids:
        score_customer(platform, customer_id)


def get_accuracy(platform: Platform) -> FleetAccuracy:
    sums = [
        func.coalesce(func.sum(issued.c[name]), 0) for name in ("days_scored", "days_inside", "error_kwh", "actual_kwh")
    ]
    items = []
    with platform.records.read() as connection:
        for window, (oldest, newest) in WINDOWS.items():
            within = issued.c.issued_at.between(now() - oldest, now() - newest)
            count, days, inside, error, actual = connection.execute(select(func.count(), *sums).where(within)).one()
            shares = {
                "wape_pct": 100 * error / actual if actual else None,
                "coverage_pct": 100 * inside / days if days else None,
            }
            items.append(
                IssuedAccuracy.model_validate({"window": window, "forecasts": count, "days_scored": days} | shares)
            )
    return FleetAccuracy(items=items)


def set_gauges(platform: Platform) -> None:
    for item in get_accuracy(platform).items:
        DAYS.labels(item.window).set(item.days_scored)
        for gauge, percent in ((WAPE, item.wape_pct), (COVERAGE, item.coverage_pct)):
            gauge.labels(item.window).set(np.nan if percent is None else percent / 100)
