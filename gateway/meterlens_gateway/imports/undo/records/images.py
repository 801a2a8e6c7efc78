"""Records as flat images, which are compared before and after a write and so need to know nothing of the writer."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from functools import cache
from operator import attrgetter
from typing import Any, Literal, NamedTuple

from sqlalchemy import Column, ColumnDefault, Connection, RowMapping, Table, bindparam, delete, select, update

from meterlens_shared.store.database import upsert
from meterlens_shared.store.records.changes import apply_changes, missing_ids
from meterlens_shared.store.records.customers import upsert_customers
from meterlens_shared.store.records.erasures import erased_customers
from meterlens_shared.store.records.handovers import HistoryChange, read_histories, write_histories
from meterlens_shared.store.records.meter_changes import note_meter_change
from meterlens_shared.store.records.meter_history import NEW_HISTORY, Handover, Holder
from meterlens_shared.store.tables import complete_metadata
from meterlens_shared.store.tables.offers import offers, ratings
from meterlens_shared.store.tables.records import customers, labels, meters

Kind = Literal["handover", "answers", "ratings", "meter", "customer", "offer"]
Image = dict[str, Any]  # JSON values by field. One that is empty, or has its default, is left out.

EXISTS = ""  # the field that is true of a record that is there at all
ATTRIBUTE = "attributes."
# The kinds that are a row with an id. The others refer to these.
TABLES: dict[Kind, Table] = {"meter": meters, "customer": customers, "offer": offers}
DERIVED_COLUMNS = ("search_text",)


class Record(NamedTuple):
    """A row with an id, all a customer's answers or ratings, or one handover of a meter."""

    kind: Kind
    owner_id: str
    holder_id: str | None = None  # with `since_s`, which of the meter's handovers
    since_s: int | None = None

    @property
    def customer_id(self) -> str | None:
        return self.owner_id if self.kind in ("customer", "answers", "ratings") else self.holder_id

    @property
    def meter_id(self) -> str | None:
        return self.owner_id if self.kind in ("meter", "handover") else None


def rating_value(rating: float, rated_at: datetime | None) -> list[Any]:
    return [rating, rated_at and rated_at.astimezone(UTC).isoformat()]


def read_images(connection: Connection, kind: Kind, owner_ids: Sequence[str]) -> dict[Record, Image]:
    """Read these owners' records of one kind. Rows with an id are locked, so that no other write comes in between."""
    images: dict[Record, Image] = defaultdict(dict)
    if kind in TABLES:
        table = TABLES[kind]
        defaults = _defaults(table)
        query = select(table).where(table.c.id.in_(owner_ids)).order_by("id").with_for_update(key_share=True)
        for fields in connection.execute(query).mappings():
            images[Record(kind, fields["id"])] = _flattened(fields, defaults)
    elif kind == "answers":
        for row in connection.execute(select(labels).where(labels.c.customer_id.in_(owner_ids))):
            images[Record(kind, row.customer_id)][row.question] = row.answer
    elif kind == "ratings":
        for row in connection.execute(select(ratings).where(ratings.c.customer_id.in_(owner_ids))):
            images[Record(kind, row.customer_id)][row.offer_id] = rating_value(row.rating, row.rated_at)
    else:
        for meter_id, history in read_histories(connection, owner_ids).items():
            for handover in history:
                # An erased customer's time is never given back, so it has no image.
                if handover not in NEW_HISTORY and handover.holder.erased_s is None:
                    images[Record(kind, meter_id, handover.holder.customer_id, handover.since_s)] = {EXISTS: True}
    return dict(images)


def write_fields(connection: Connection, kind: Kind, changes: Mapping[Record, Image]) -> None:
    """Set these fields of records that have an owner. None empties a field."""
    if kind == "customer":
        upsert_customers(connection, [_nested(record, fields) for record, fields in changes.items()])
    elif kind == "meter":
        apply_changes(connection, meters, [_nested(record, fields) for record, fields in changes.items()])
    elif kind == "offer":
        for record, fields in changes.items():
            # An offer that stays needs its name.
            values = {n: v for n, v in _nested(record, fields).items() if v is not None or offers.c[n].nullable}
            connection.execute(update(offers).filter_by(id=record.owner_id).values(values))
    elif kind == "answers":
        _write_rows(connection, labels, changes, lambda answer: {"answer": answer})
    elif kind == "ratings":
        gone = set(missing_ids(connection, offers, (offer_id for fields in changes.values() for offer_id in fields)))
        living = {record: {n: v for n, v in fields.items() if n not in gone} for record, fields in changes.items()}
        _write_rows(connection, ratings, living, _rating_columns)
    else:
        _write_handovers(connection, changes)


def delete_unused(connection: Connection, kind: Kind, ids: Sequence[str]) -> set[str]:
    """Delete those of these rows that nothing but inferences refers to, and return their ids."""
    table = TABLES[kind]
    unused = set(ids)
    for other in complete_metadata()["records"].tables.values():
        for key in other.foreign_keys:
            if key.references(table) and not other.info.get("profiling"):
                unused -= set(connection.scalars(select(key.parent).where(key.parent.in_(ids)).distinct()))
    connection.execute(delete(table).where(table.c.id.in_(unused)))
    if unused and table is meters:
        note_meter_change(connection)
    return unused


@cache
def _defaults(table: Table) -> dict[str, Any]:
    """Return the value that each of a table's own fields has in a bare row."""

    def default_of(column: Column[Any]) -> Any:
        if not isinstance(column.default, ColumnDefault):
            return None
        return column.default.arg(None) if column.default.is_callable else column.default.arg

    return {str(c.name): default_of(c) for c in table.c if c.name not in ("id", "attributes", *DERIVED_COLUMNS)}


def _flattened(row: RowMapping, defaults: Mapping[str, Any]) -> Image:
    image = {name: row[name] for name, default in defaults.items() if row[name] != default}
    return {EXISTS: True} | image | {ATTRIBUTE + name: value for name, value in row.get("attributes", {}).items()}


def _nested(record: Record, fields: Image) -> dict[str, Any]:
    """Turn fields of an image into a change, as the store takes it."""
    defaults = _defaults(TABLES[record.kind])
    change = {name: defaults[name] if value is None else value for name, value in fields.items() if name in defaults}
    if attributes := {n.removeprefix(ATTRIBUTE): v for n, v in fields.items() if n.startswith(ATTRIBUTE)}:
        change["attributes"] = attributes
    return {"id": record.owner_id, **change}


def _rating_columns(value: list[Any]) -> dict[str, Any]:
    return {"rating": value[0], "rated_at": value[1] and datetime.fromisoformat(value[1])}


def _write_rows(
    connection: Connection, table: Table, changes: Mapping[Record, Image], columns: Callable[[Any], dict[str, Any]]
) -> None:
    """Write to a table whose key is a customer and a field."""
    _, field = table.primary_key.columns
    cells = [(record.owner_id, name, value) for record, fields in changes.items() for name, value in fields.items()]
    if emptied := [{"owner": owner_id, "field": name} for owner_id, name, value in cells if value is None]:
        is_cell = (table.c.customer_id == bindparam("owner")) & (field == bindparam("field"))
        connection.execute(delete(table).where(is_cell), emptied)
    rows = [
        {"customer_id": owner_id, field.name: name, **columns(value)}
        for owner_id, name, value in cells
        if value is not None
    ]
    upsert(connection, table, rows)


def _write_handovers(connection: Connection, changes: Mapping[Record, Image]) -> None:
    """Remove handovers, and then put others back where their date is free."""
    before = read_histories(connection, list({record.owner_id for record in changes}))
    erased = erased_customers(connection, [record.holder_id for record in changes if record.holder_id])
    dates = {meter_id: {h.since_s: h for h in history if h not in NEW_HISTORY} for meter_id, history in before.items()}
    for record, fields in sorted(changes.items(), key=lambda change: bool(change[1][EXISTS])):
        assert record.since_s is not None
        own = dates.setdefault(record.owner_id, {})
        if fields[EXISTS]:
            holder = Holder(None, erased[record.holder_id]) if record.holder_id in erased else Holder(record.holder_id)
            own.setdefault(record.since_s, Handover(record.since_s, holder))
        else:
            del own[record.since_s]
    opening = {handover.since_s: handover for handover in NEW_HISTORY}
    after = {meter_id: sorted((opening | own).values(), key=attrgetter("since_s")) for meter_id, own in dates.items()}
    write_histories(connection, [HistoryChange(id_, before.get(id_, NEW_HISTORY), new) for id_, new in after.items()])
