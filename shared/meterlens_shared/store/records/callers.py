"""Keys and signed-in people alike: their names, and whether they may still call."""

from collections.abc import Iterable

from sqlalchemy import ColumnElement, Connection, select, union_all

from meterlens_shared.clock import now
from meterlens_shared.schemas.admin.keys import Caller
from meterlens_shared.store.database import batches
from meterlens_shared.store.tables.operations import api_keys, sessions, staff


def is_live_key() -> ColumnElement[bool]:
    return api_keys.c.revoked_at.is_(None) & (api_keys.c.expires_at.is_(None) | (api_keys.c.expires_at > now()))


def caller_names(connection: Connection, ids: Iterable[str | None]) -> dict[str, str]:
    """Find the names of these keys and people. The configured admin key has none."""
    names: dict[str, str] = {}
    for some in batches([id_ for id_ in set(ids) if id_]):
        query = union_all(
            *(select(table.c.id, table.c.name).where(table.c.id.in_(some)) for table in (api_keys, staff))
        )
        names |= {row.id: row.name for row in connection.execute(query)}
    return names


def has_lapsed(connection: Connection, caller: Caller) -> bool:
    """Tell whether a caller's key or session has ended since they were let in, as a long stream must know."""
    if caller.session:
        live = select(sessions.c.digest).where(sessions.c.digest == caller.session, sessions.c.expires_at > now())
        return connection.scalar(live) is None
    return connection.scalar(select(api_keys.c.id).where(api_keys.c.id == caller.key_id, ~is_live_key())) is not None
