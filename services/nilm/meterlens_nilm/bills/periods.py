"""Which periods a bill is about."""

from datetime import datetime, time
from typing import NamedTuple
from zoneinfo import ZoneInfo

from meterlens_shared.clock import to_seconds
from meterlens_shared.consumption.periods import LATEST_PERIOD_DAYS, Period, add_days, latest_period, subject_timezone
from meterlens_shared.consumption.spans import Subject
from meterlens_shared.errors import InvalidInput
from meterlens_shared.series.arrays import DAY_S, HOUR_S
from meterlens_shared.series.local_time import step_edges

MAX_DAYS = 1100
MAX_METER_DAYS = 20_000  # a period takes about 5 kB of memory for each meter and day


class BillQuery(NamedTuple):
    start_s: int | None = None
    end_s: int | None = None
    previous_start_s: int | None = None


class BillPeriods(NamedTuple):
    billed: Period
    previous: Period
    last_year: Period
    under_way: Period | None  # the period to project


def choose_periods(subject: Subject, query: BillQuery) -> BillPeriods:
    """Fill in what the query leaves open, and find the periods that go with it."""
    timezone = subject_timezone(subject)
    latest_s = max(span.last_s for span in subject.spans)
    end_s = query.end_s or latest_period(subject).end_s
    start_s = query.start_s or add_days(end_s, -LATEST_PERIOD_DAYS, timezone)
    if query.end_s is None and start_s >= end_s:
        end_s = add_days(start_s, 1, timezone)
    max_days = min(MAX_DAYS, MAX_METER_DAYS // len(subject.supplies))
    billed = _checked(Period(start_s, end_s), max_days, "`from` must be before `to`")
    previous = Period(query.previous_start_s or _equally_long_before(billed, timezone), start_s)
    previous = _checked(previous, max_days, "`previous_from` must be before `from`")
    last_year = Period(*(_year_before(time_s, timezone) for time_s in billed))
    if last_year.start_s >= last_year.end_s:  # 29 February
        last_year = Period(last_year.end_s - (end_s - start_s), last_year.end_s)
    under_way = billed if end_s > latest_s else None
    if query.start_s is None and query.end_s is None:
        under_way = Period(*step_edges(latest_s, latest_s + 1, "month", timezone).tolist())
    return BillPeriods(billed, previous, last_year, under_way)


def _checked(period: Period, max_days: int, rule: str) -> Period:
    if not 0 < period.end_s - period.start_s <= max_days * DAY_S + HOUR_S:
        raise InvalidInput(f"{rule}, by at most {max_days:,} days.")
    return period


def _equally_long_before(period: Period, timezone: str) -> int:
    """Find the start of the period before. Whole local days are counted as days, whatever the clocks did."""
    start, end = (datetime.fromtimestamp(time_s, ZoneInfo(timezone)) for time_s in period)
    if start.time() == end.time() == time():
        return add_days(period.start_s, (start.date() - end.date()).days, timezone)
    return 2 * period.start_s - period.end_s


def _year_before(time_s: int, timezone: str) -> int:
    local = datetime.fromtimestamp(time_s, ZoneInfo(timezone))
    if (local.month, local.day) == (2, 29):
        local = local.replace(month=3, day=1, hour=0, minute=0, second=0)
    return to_seconds(local.replace(year=local.year - 1))
