"""The people who have signed in, and their sessions. Only a session's SHA-256 is stored."""

import secrets
from datetime import datetime

from sqlalchemy import Connection, delete, insert, select

from meterlens_gateway.admin.repository import key_digest
from meterlens_gateway.sign_in.roles import scopes_of
from meterlens_shared.clock import now
from meterlens_shared.errors import NotFound
from meterlens_shared.schemas.admin.keys import Caller, Person
from meterlens_shared.store.database import upsert
from meterlens_shared.store.tables.operations import sessions, staff


def start_session(connection: Connection, person: Person, expires_at: datetime) -> str:
    """Store the person as their provider now describes them, and return a new session's secret."""
    upsert(connection, staff, [person.model_dump()])
    secret = secrets.token_urlsafe(32)
    row = {"digest": key_digest(secret.encode()), "person_id": person.id, "expires_at": expires_at}
    connection.execute(insert(sessions), row)
    return secret


def find_signed_in(connection: Connection, digest: str) -> Caller | None:
    query = select(staff).join(sessions).where(sessions.c.digest == digest, sessions.c.expires_at > now())
    if (row := connection.execute(query).first()) is None:
        return None
    return Caller(key_id=row.id, scopes=scopes_of(row.roles), session=digest)


def get_person(connection: Connection, person_id: str) -> Person:
    if (row := connection.execute(select(staff).filter_by(id=person_id)).mappings().first()) is None:
        raise NotFound(f"There is no person {person_id!r}. GET /v1/staff lists them.")
    return Person(**row)


def list_people(connection: Connection, after: str, limit: int, search: str | None) -> list[Person]:
    query = select(staff).where(staff.c.id > after).order_by(staff.c.id).limit(limit)
    for word in (search or "").split():
        query = query.where(
            staff.c.name.icontains(word, autoescape=True) | staff.c.email.icontains(word, autoescape=True)
        )
    return [Person(**row) for row in connection.execute(query).mappings()]


def end_session(connection: Connection, digest: str) -> None:
    connection.execute(delete(sessions).filter_by(digest=digest))


def end_sessions_of(connection: Connection, person_id: str) -> None:
    connection.execute(delete(sessions).filter_by(person_id=person_id))


def delete_expired_sessions(connection: Connection) -> None:
    connection.execute(delete(sessions).where(sessions.c.expires_at <= now()))
