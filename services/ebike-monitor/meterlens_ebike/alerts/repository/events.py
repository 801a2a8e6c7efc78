"""The log of alerts' events, and the Redis channel that tells every replica of new ones."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from redis import RedisError
from redis.asyncio import Redis
from sqlalchemy import Connection, RowMapping, func, select, update

from meterlens_ebike.alerts.repository.alerts import with_addresses
from meterlens_shared.platform import Platform
from meterlens_shared.redis_client import REDIS_TIMEOUT_S
from meterlens_shared.schemas.ebike.alerts import Alert, AlertEvent, DeletedAlert, EventChoice, EventType, HistoryEntry
from meterlens_shared.store.records.callers import caller_names
from meterlens_shared.store.tables.alerts import alert_events

EVENTS_PER_READ = 200
_CHANNEL = "alerts:news"
_PING_EVERY_S = 10


def latest_event_id(connection: Connection) -> int:
    return connection.scalar(select(func.max(alert_events.c.id))) or 0


def get_events(connection: Connection, event_ids: Iterable[int]) -> dict[int, AlertEvent]:
    rows = connection.execute(select(alert_events).where(alert_events.c.id.in_(event_ids))).mappings().all()
    return {event.id: event for event in _as_events(connection, rows)}


def events_after(connection: Connection, after: int, choice: EventChoice) -> tuple[list[AlertEvent], int]:
    """Read the next events to push, and the id up to which there are no others."""
    latest = latest_event_id(connection)
    if latest <= after:
        return [], after
    query = select(alert_events).where(alert_events.c.id > after, alert_events.c.id <= latest, ~alert_events.c.shadow)
    if choice != "all":
        query = query.where(alert_events.c.urgent)
    rows = connection.execute(query.order_by(alert_events.c.id).limit(EVENTS_PER_READ)).mappings().all()
    return _as_events(connection, rows), rows[-1]["id"] if len(rows) == EVENTS_PER_READ else latest


def _as_events(connection: Connection, rows: Sequence[RowMapping]) -> list[AlertEvent]:
    found = iter(with_addresses(connection, [Alert.model_validate(row["alert"]) for row in rows if row["alert_id"]]))
    return [
        AlertEvent(
            id=row["id"],
            type=row["type"],
            timestamp=row["created_at"],
            data=next(found) if row["alert_id"] else DeletedAlert.model_validate(row["alert"]),
        )
        for row in rows
    ]


def alert_history(connection: Connection, alert_id: str) -> list[HistoryEntry]:
    """List an alert's events, the oldest first. Those of release 0.1 carry no version, and are counted."""
    rows = connection.execute(select(alert_events).filter_by(alert_id=alert_id).order_by(alert_events.c.id)).all()
    names = caller_names(connection, (row.key_id for row in rows))
    return [
        HistoryEntry(
            version=row.alert.get("version", number),
            type=row.type,
            time=row.created_at,
            key_id=row.key_id,
            key_name=names.get(row.key_id),
            note=row.note,
            **{name: row.alert[name] for name in ("state", "reason", "verdict")},
        )
        for number, row in enumerate(rows, start=1)
    ]


def was_ever_judged(connection: Connection, alert_id: str) -> bool:
    return _count_events(connection, alert_id, "alert.judged") > 0


def count_notes(connection: Connection, alert_id: str) -> int:
    return _count_events(connection, alert_id, "alert.noted")


def _count_events(connection: Connection, alert_id: str, kind: EventType) -> int:
    query = select(func.count()).select_from(alert_events).filter_by(alert_id=alert_id, type=kind)
    return connection.execute(query).scalar_one()


def move_events(connection: Connection, from_alert_id: str, to_alert_id: str) -> None:
    connection.execute(update(alert_events).filter_by(alert_id=from_alert_id).values(alert_id=to_alert_id))


def publish_notification(platform: Platform) -> None:
    """Tell every replica to look for new events and deliveries. While Redis is away, they find them by polling."""
    with suppress(RedisError):
        platform.redis.publish(_CHANNEL, b"")


async def listen_for_notifications(platform: Platform, on_notification: Callable[[], None]) -> None:
    """Call back once subscribed and at each notification, until the connection to Redis is lost."""
    redis = Redis.from_url(platform.redis_url, socket_connect_timeout=REDIS_TIMEOUT_S, socket_keepalive=True)
    with suppress(RedisError, OSError):
        async with redis, redis.pubsub() as subscription:
            await subscription.subscribe(_CHANNEL)
            while True:
                if await subscription.get_message(timeout=_PING_EVERY_S) is None:
                    await subscription.ping()  # finds out a connection that died without a word
                on_notification()
