"""When a source is next looked at, when its next file is due, and the dates in names and URLs."""

import re
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from meterlens_gateway.fleet.schedules import next_due_time
from meterlens_shared.schemas.data.sources import WEEKDAYS, SourceSchedule

_DATE = re.compile(r"\{date([+-]\d{1,4})?(?::([^{}]{1,40}))?\}")


def next_deadline(schedule: SourceSchedule, after: datetime) -> datetime | None:
    """Find the first time past `after` by which a file is due, if any ever is."""
    while schedule.due_by:
        after = next_due_time(schedule.due_by, schedule.timezone, 1, after, after)
        if WEEKDAYS[after.astimezone(ZoneInfo(schedule.timezone)).weekday()] in schedule.due_on:
            return after
    return None


def next_look(schedule: SourceSchedule, after: datetime) -> datetime:
    regular = after + timedelta(minutes=schedule.every_minutes)
    return min(regular, next_deadline(schedule, after) or regular)


def with_dates(template: str, time: datetime, timezone: str) -> str:
    """Fill in `{date}`, `{date-1}` and `{date-1:%Y%m%d}` from the local date of `time`."""
    today = time.astimezone(ZoneInfo(timezone)).date()
    return _DATE.sub(lambda found: format(today + timedelta(int(found[1] or 0)), found[2] or ""), template)
