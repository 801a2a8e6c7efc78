"""When an alarm is raised, and when it ends. The caller holds the lock on the source."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from sqlalchemy import Connection

from meterlens_gateway.sources import repository as sources
from meterlens_gateway.sources.alarms import repository
from meterlens_gateway.sources.alarms.repository import AlarmRow
from meterlens_gateway.sources.listing import name_digest
from meterlens_gateway.sources.repository import StoredSource
from meterlens_gateway.sources.schedule import next_deadline, with_dates
from meterlens_shared.clock import now
from meterlens_shared.schemas.data.sources import AlarmKind

FAILURES_BEFORE_ALARM = 3
RETRY_AFTER_S = 300
MAX_WAIT = timedelta(hours=1)  # for a file to be complete. It then raises an alarm, and holds up no other
GRACE = timedelta(minutes=30)  # for the look at a deadline, and for the files that it finds unsettled
RAISED = "source.alarm_raised"
ENDED = "source.alarm_ended"


def _announce(connection: Connection, event_type: str, alarm: AlarmRow) -> None:
    data = {name: getattr(alarm, name) for name in ("id", "source", "kind", "detail", "import_id")}
    repository.queue_messages(connection, {"type": event_type, "timestamp": now().isoformat(), "data": data})


def _raise(connection: Connection, source: str, kind: AlarmKind, digest: str, detail: str, **more: Any) -> None:
    """Raise an alarm, in place of any about the same thing.

    People are told of each missing file, but of a run of bad ones only once, until those have been dealt with.
    """
    is_news = kind == "missing" or not repository.open_alarms(connection, source, kind)
    repository.delete_alarms(connection, source, kind, digest)
    alarm = repository.add_alarm(connection, source=source, kind=kind, name_digest=digest, detail=detail, **more)
    if is_news:
        _announce(connection, RAISED, alarm)


def _end(connection: Connection, source: str, kind: AlarmKind, digest: str = "") -> None:
    for alarm in repository.delete_alarms(connection, source, kind, digest):
        if kind == "missing" or not repository.open_alarms(connection, source, kind):
            _announce(connection, ENDED, alarm)


def review_reachability(connection: Connection, source: str, failures: int, error: str | None) -> None:
    if failures == FAILURES_BEFORE_ALARM:
        _raise(connection, source, "unreachable", "", f"{failures} looks in a row have failed. {error}")
    elif not failures:
        _end(connection, source, "unreachable")


def review_waiting(connection: Connection, source: str, waiting: Sequence[Mapping[str, Any]]) -> None:
    """Compare the files that wait now with those that are stored as waiting. An overdue one `is_reviewed`."""
    reported = {digest for digest, row in sources.waiting_files(connection, source).items() if row.is_reviewed}
    overdue = {row["name_digest"]: row["reason"] for row in waiting if row["is_reviewed"]}
    for digest in overdue.keys() - reported:
        _raise(connection, source, "incomplete", digest, f"A file has waited for over an hour. {overdue[digest]}")
    for alarm in repository.open_alarms(connection, source, "incomplete"):
        if alarm.name_digest not in overdue:
            _end(connection, source, "incomplete", alarm.name_digest)


def review_files(connection: Connection, source: StoredSource) -> None:
    """Raise an alarm for each file that has been refused, and end those that a later file has answered."""
    for file in sources.unreviewed_files(connection, source.name):
        if file.status == "refused":
            why = f"Its import failed with `{file.error['code']}`." if file.error else file.reason
            detail = f"A file was refused. {why}"
            _raise(connection, source.name, "refused", file.name_digest, detail, import_id=file.import_id)
        elif file.status == "imported":
            _end(connection, source.name, "refused", file.name_digest)
        sources.update_file(connection, file.id, is_reviewed=True)
    for alarm in repository.open_alarms(connection, source.name, "missing"):
        if sources.count_arrivals(connection, source.name, alarm.raised_at, alarm.name_digest) >= alarm.files_owed:
            _end(connection, source.name, "missing", alarm.name_digest)
            # A file that is nearer the deadline that it missed than the next one does not count for both.
            if source.due_at and now() - alarm.raised_at < source.due_at - now():
                sources.update_source(connection, source.name, counted_from=now())


def review_deadline(connection: Connection, source: StoredSource) -> None:
    """Once a deadline has passed and the source has been looked at, raise an alarm if too little has come."""
    due_at = source.due_at
    if due_at is None or due_at > now():
        return
    schedule = source.definition.schedule
    name = with_dates(schedule.name_due, due_at, schedule.timezone) if schedule.name_due else None
    digest = name_digest(name) if name else ""
    waiting = [row for key, row in sources.waiting_files(connection, source.name).items() if digest in ("", key)]
    was_looked_at = source.looked_at is not None and source.looked_at >= due_at
    pending_since = [row.recorded_at for row in waiting]
    if not was_looked_at:
        pending_since.append(sources.unfinished_look_time(connection, source.name) or due_at)
    if any(now() - time < GRACE for time in pending_since):
        return
    arrived = sources.count_arrivals(connection, source.name, source.counted_from, digest)
    if (owed := schedule.files_due - arrived) > 0:
        lacking = f"Only {arrived} of {schedule.files_due} files had" if arrived else "No new file had"
        has_duplicates = sources.has_duplicates(connection, source.name, source.counted_from)
        sentences = [
            f"{f'{name} had not' if name else lacking} come by {_local(due_at, schedule.timezone)}.",
            f"Files that are not complete: {len(waiting)}." if waiting else None,
            "A file came with the same bytes as an earlier one." if has_duplicates else None,
            source.error if was_looked_at else "No worker has looked since then.",
        ]
        _raise(connection, source.name, "missing", digest, " ".join(filter(None, sentences)), files_owed=owed)
    # After an outage, each night's file is asked after by its name. Without names, the nights count as one.
    next_due_at = next_deadline(schedule, due_at if name else now())
    sources.update_source(connection, source.name, due_at=next_due_at, counted_from=now())


def _local(time: datetime, timezone: str) -> str:
    return f"{time.astimezone(ZoneInfo(timezone)):%H:%M %Z on %Y-%m-%d}"
