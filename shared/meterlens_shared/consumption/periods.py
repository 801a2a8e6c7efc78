"""Periods on a subject's own calendar. The customer view's sections all speak of `latest_period`."""

from datetime import datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from meterlens_shared.clock import to_seconds
from meterlens_shared.consumption.spans import Subject
from meterlens_shared.series.local_time import step_edges

LATEST_PERIOD_DAYS = 30


class Period(NamedTuple):
    start_s: int
    end_s: int


def subject_timezone(subject: Subject) -> str:
    """Return the zone of the meter that was read last, or UTC where no meter has one."""
    spans = sorted(subject.spans, key=lambda span: -span.last_s)
    return next((span.meter.timezone for span in spans if span.meter.timezone), "UTC")


def add_days(time_s: int, days: int, timezone: str) -> int:
    """Move a time by whole days, keeping its time on the local clock."""
    return to_seconds(datetime.fromtimestamp(time_s, ZoneInfo(timezone)) + timedelta(days=days))


def latest_period(subject: Subject) -> Period:
    """Return the last 30 whole local days of a subject that has readings.

    It ends at the last midnight that the readings reach, or at the next one if they all lie within a day.
    """
    timezone = subject_timezone(subject)
    last_s = max(span.last_s for span in subject.spans)
    midnight_s, next_midnight_s = step_edges(last_s, last_s + 1, "day", timezone).tolist()
    end_s = midnight_s if midnight_s > min(span.first_s for span in subject.spans) else next_midnight_s
    return Period(add_days(end_s, -LATEST_PERIOD_DAYS, timezone), end_s)
