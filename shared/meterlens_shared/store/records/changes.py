"""Partial changes to the records that have an id and attributes: customers and meters."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Table, select

from meterlens_shared.errors import Conflict, TooLarge
from meterlens_shared.schemas.data.records import MAX_ATTRIBUTES
from meterlens_shared.store.database import batches, upsert
from meterlens_shared.store.records.meter_changes import note_meter_change
from meterlens_shared.store.tables.records import meters


def missing_ids(connection: Connection, table: Table, ids: Iterable[str]) -> list[str]:
    wanted = sorted(set(ids))
    found = {
        id_ for part in batches(wanted) for id_ in connection.scalars(select(table.c.id).where(table.c.id.in_(part)))
    }
    return [id_ for id_ in wanted if id_ not in found]


def create_missing(connection: Connection, table: Table, ids: Iterable[str]) -> int:
    """Create a bare record for each id that has none, and return how many."""
    missing = missing_ids(connection, table, ids)
    upsert(connection, table, [{"id": id_} for id_ in missing])
    if missing and table is meters:
        note_meter_change(connection)
    return len(missing)


class AppliedChanges(NamedTuple):
    created: int
    altered: list[tuple[str, str, Any]]  # the id, the column and its new value, for each field that was given another


def apply_changes(
    connection: Connection,
    table: Table,
    changes: Sequence[Mapping[str, Any]],
    derived: Callable[[dict[str, Any]], dict[str, Any]] = lambda _: {},
) -> AppliedChanges:
    """Apply changes in order. A field or attribute that a change leaves out keeps its value, and None clears it.

    `derived` gives the columns that follow from a changed row's others.
    """
    # Creating first gives every change a row to lock, so that two writers never lose each other's fields.
    created = create_missing(connection, table, (change["id"] for change in changes))
    columns = set(table.c.keys()) - {"attributes"}
    altered: list[tuple[str, str, Any]] = []
    for part in batches(changes):
        query = select(table).where(table.c.id.in_({change["id"] for change in part})).order_by(table.c.id)
        rows = {row["id"]: dict(row) for row in connection.execute(query.with_for_update(key_share=True)).mappings()}
        for change in part:
            if (row := rows.get(change["id"])) is None:
                raise Conflict(f"{change['id']!r} was deleted while it was being changed.")
            fields = {name: value for name, value in change.items() if name in columns and value != row[name]}
            altered += [(row["id"], name, value) for name, value in fields.items()]
            row |= fields
            attributes = row["attributes"] | change.get("attributes", {})
            row["attributes"] = {name: value for name, value in attributes.items() if value is not None}
            if len(row["attributes"]) > MAX_ATTRIBUTES:
                raise TooLarge(f"{row['id']!r} would have over {MAX_ATTRIBUTES} attributes. Clear some first.")
        upsert(connection, table, [row | derived(row) for row in rows.values()])
    if changes and table is meters:
        note_meter_change(connection)
    return AppliedChanges(created, altered)
