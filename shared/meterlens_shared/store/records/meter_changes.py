"""A version of all the meters' records, by which what is derived from many of them knows that it is out of date."""

import secrets

from sqlalchemy import Connection, delete, func, select

from meterlens_shared.store.database import batches, upsert
from meterlens_shared.store.tables.records import meter_changes

TOKEN_BITS = 38  # so that millions of them add up within 63 bits
MAX_KEPT = 1000


def note_meter_change(connection: Connection) -> None:
    """Renew the version. Each change adds a row of its own, so that writers never wait for one another."""
    upsert(connection, meter_changes, [{"token": secrets.randbits(TOKEN_BITS)}])


def get_meters_version(connection: Connection) -> str:
    count, total = connection.execute(select(func.count(), func.sum(meter_changes.c.token))).one()
    return f"{count}:{total}"


def needs_compacting(connection: Connection) -> bool:
    return connection.execute(select(func.count()).select_from(meter_changes)).scalar_one() > MAX_KEPT


def compact_meter_changes(connection: Connection) -> None:
    """Put one row in the place of all. That is a new version too."""
    for tokens in batches(connection.scalars(select(meter_changes.c.token)).all()):
        connection.execute(delete(meter_changes).where(meter_changes.c.token.in_(tokens)))
    note_meter_change(connection)
