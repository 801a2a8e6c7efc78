"""Rows of alarms, of their contacts, and of the messages that those have yet to get."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, delete, exists, func, insert, select, update

from meterlens_shared.clock import now
from meterlens_shared.errors import NotFound
from meterlens_shared.schemas.data.sources import AlarmKind, SourceAlarm
from meterlens_shared.store.database import upsert
from meterlens_shared.store.records.alert_events import new_message_id
from meterlens_shared.store.tables.sources import source_alarms as alarms
from meterlens_shared.store.tables.sources import source_contacts as contacts
from meterlens_shared.store.tables.sources import source_files as files
from meterlens_shared.store.tables.sources import source_messages as messages

AlarmRow = Row[Any]
ContactRow = Row[Any]

_FILE_NAME = select(func.max(files.c.name)).where(
    files.c.source == alarms.c.source, files.c.name_digest == alarms.c.name_digest
)
_ALARMS = select(alarms, _FILE_NAME.scalar_subquery().label("file_name")).order_by(alarms.c.id.desc())
_IS_FOR_CONTACT = messages.c.contact == contacts.c.name
_CONTACTS = select(contacts, select(func.count()).where(_IS_FOR_CONTACT).scalar_subquery().label("pending"))


def list_alarms(connection: Connection, source: str | None, before: int | None, limit: int) -> list[SourceAlarm]:
    query = _ALARMS.limit(limit)
    if source is not None:
        query = query.where(alarms.c.source == source)
    if before is not None:
        query = query.where(alarms.c.id < before)
    rows = connection.execute(query).mappings()
    return [SourceAlarm(**{name: row[name] for name in SourceAlarm.model_fields}) for row in rows]


def open_alarms(connection: Connection, source: str, kind: AlarmKind) -> Sequence[AlarmRow]:
    return connection.execute(select(alarms).filter_by(source=source, kind=kind)).all()


def get_alarm(connection: Connection, alarm_id: int) -> AlarmRow:
    if (row := connection.execute(select(alarms).filter_by(id=alarm_id)).first()) is None:
        raise NotFound(f"There is no open alarm {alarm_id}. GET /v1/source-alarms lists them.")
    return row


def add_alarm(connection: Connection, **columns: Any) -> AlarmRow:
    return connection.execute(insert(alarms).values(**columns, raised_at=now()).returning(alarms)).one()


def delete_alarms(connection: Connection, source: str, kind: AlarmKind, name_digest: str = "") -> Sequence[AlarmRow]:
    statement = delete(alarms).filter_by(source=source, kind=kind, name_digest=name_digest)
    return connection.execute(statement.returning(alarms)).all()


def count_alarms(connection: Connection) -> dict[tuple[str, str], int]:
    query = select(alarms.c.source, alarms.c.kind, func.count()).group_by(alarms.c.source, alarms.c.kind)
    return {(source, kind): count for source, kind, count in connection.execute(query)}


def list_contacts(connection: Connection) -> Sequence[ContactRow]:
    return connection.execute(_CONTACTS.order_by(contacts.c.name)).all()


def find_contact(connection: Connection, name: str) -> ContactRow | None:
    return connection.execute(_CONTACTS.where(contacts.c.name == name)).first()


def get_contact(connection: Connection, name: str) -> ContactRow:
    if (row := find_contact(connection, name)) is None:
        raise NotFound(f"There is no contact {name!r}. GET /v1/source-contacts lists them.")
    return row


def put_contact(connection: Connection, **columns: Any) -> None:
    upsert(connection, contacts, [columns])


def update_contact(connection: Connection, name: str, **columns: Any) -> None:
    connection.execute(update(contacts).filter_by(name=name).values(columns))


def delete_contact(connection: Connection, name: str) -> None:
    connection.execute(delete(contacts).filter_by(name=name))


def queue_messages(connection: Connection, event: Mapping[str, Any]) -> None:
    """Queue an event for every contact."""
    for name in connection.scalars(select(contacts.c.name).with_for_update(read=True, key_share=True)).all():
        row = {"contact": name, "message_id": new_message_id(), "event": event, "queued_at": now()}
        connection.execute(insert(messages), row)


def _is_due() -> ColumnElement[bool]:
    return (contacts.c.next_attempt_at <= now()) & exists().where(_IS_FOR_CONTACT)


def has_due_messages(connection: Connection) -> bool:
    return connection.scalar(select(contacts.c.name).where(_is_due()).limit(1)) is not None


def lease_contacts(connection: Connection, until: datetime) -> Sequence[ContactRow]:
    """Lease the contacts that are due a message."""
    return connection.execute(update(contacts).where(_is_due()).values(next_attempt_at=until).returning(contacts)).all()


def first_message(connection: Connection, contact: str) -> Row[Any] | None:
    return connection.execute(select(messages).filter_by(contact=contact).order_by("id").limit(1)).first()


def delete_message(connection: Connection, message_id: int) -> None:
    connection.execute(delete(messages).filter_by(id=message_id))


def delete_old_messages(connection: Connection, contact: str, queued_before: datetime) -> None:
    connection.execute(delete(messages).filter_by(contact=contact).where(messages.c.queued_at < queued_before))


def oldest_message_time(connection: Connection) -> datetime | None:
    return connection.scalar(select(func.min(messages.c.queued_at)))
