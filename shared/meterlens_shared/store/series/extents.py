"""How far each series reaches, and a version that changes whenever its data does: the key for any cache."""

import secrets
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from sqlalchemy import Connection, bindparam, delete, select

from meterlens_shared.store.database import batches, upsert
from meterlens_shared.store.queries import fetch
from meterlens_shared.store.tables.series import extents

Kind = Literal["readings", "power", "weather"]

_EXTENTS = select(extents.c.owner_id, extents.c.version, extents.c.first_s, extents.c.last_s)
_MANY = _EXTENTS.where(extents.c.kind == bindparam("kind"), extents.c.owner_id.in_(bindparam("ids")))


class Extent(NamedTuple):
    version: str
    first_s: int
    last_s: int


def get_extent(connection: Connection, kind: Kind, owner_id: str) -> Extent | None:
    """Return the extent of a meter's data, or of a site's weather, or None where it has none."""
    return get_extents(connection, kind, [owner_id]).get(owner_id)


def get_extents(connection: Connection, kind: Kind, owner_ids: Sequence[str]) -> dict[str, Extent]:
    found = (fetch(connection, _MANY, kind=kind, ids=ids) for ids in batches(owner_ids))
    return {owner_id: Extent(*extent) for rows in found for owner_id, *extent in rows}


def set_extent(connection: Connection, kind: Kind, owner_id: str, span: tuple[int, int] | None) -> None:
    """Set an extent and renew its version, in the transaction that changes the data. No span deletes it."""
    if span is None:
        connection.execute(delete(extents).where(extents.c.kind == kind, extents.c.owner_id == owner_id))
    else:
        set_extents(connection, kind, {owner_id: span})


def set_extents(connection: Connection, kind: Kind, spans: Mapping[str, tuple[int, int]]) -> None:
    rows = [
        {"kind": kind, "owner_id": owner_id, "version": secrets.token_hex(8), "first_s": first_s, "last_s": last_s}
        for owner_id, (first_s, last_s) in spans.items()
    ]
    upsert(connection, extents, rows)


def widen_extent(connection: Connection, kind: Kind, owner_id: str, first_s: int, last_s: int) -> None:
    if known := get_extent(connection, kind, owner_id):
        first_s = min(first_s, known.first_s)
        last_s = max(last_s, known.last_s)
    set_extent(connection, kind, owner_id, (first_s, last_s))
