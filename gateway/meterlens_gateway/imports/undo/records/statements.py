"""Which fields of which records each kind of import speaks of."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, assert_never

from meterlens_gateway.imports.undo.records.images import ATTRIBUTE, EXISTS, Image, Kind, Record, rating_value
from meterlens_shared.clock import now, to_seconds
from meterlens_shared.schemas.data.imports import RecordKind

Row = Mapping[str, Any]


class Statement(NamedTuple):
    """What a row says of one field. It has taken effect, unless the image shows another value."""

    record: Record
    field: str
    value: Any = None  # given only where a writer may pass over the row


def statements_of(kind: RecordKind, rows: Sequence[Row]) -> Iterator[Statement]:
    """Yield what checked rows state. A handover without a date has no `since_s`."""
    for row in rows:
        if row.get("customer_id"):
            yield Statement(Record("customer", row["customer_id"]), EXISTS)
        match kind:
            case "customers" | "opt_outs":
                yield from _of_fields("customer", row)
            case "offers":
                yield from _of_fields("offer", row)
            case "meters":
                yield from _of_fields("meter", row)
                if "customer_id" in row:
                    since_s = to_seconds(row["customer_since"]) if row.get("customer_since") else None
                    yield Statement(Record("handover", row["id"], row["customer_id"], since_s), EXISTS)
            case "labels":
                yield from (Statement(Record("answers", row["customer_id"]), question) for question in row["answers"])
            case "ratings":
                value = rating_value(row["rating"], row["rated_at"])
                yield Statement(Record("ratings", row["customer_id"]), row["offer_id"], value)
            case _:
                assert_never(kind)


def meter_statements(meter_ids: Sequence[str], timezone: str | None) -> Iterator[Statement]:
    """Yield what a file of readings or power states: that its meters exist, and any zone that they lack."""
    for meter_id in dict.fromkeys(meter_ids):
        yield Statement(Record("meter", meter_id), EXISTS)
        if timezone:
            yield Statement(Record("meter", meter_id), "timezone", timezone)


def fields_in_effect(statements: Sequence[Statement], images: Mapping[Record, Image]) -> set[tuple[Record, str]]:
    """Find the fields that hold what these statements say. An undated handover stands for its customer's latest."""
    now_s = to_seconds(now())
    begun = sorted((r for r in images if r.since_s is not None and r.since_s <= now_s), key=lambda r: r.since_s or 0)
    latest = {record._replace(since_s=None): record for record in begun}
    return {
        (latest.get(record, record), field)
        for record, field, value in statements
        if value is None or images.get(record, {}).get(field) == value
    }


def _of_fields(kind: Kind, row: Row) -> Iterator[Statement]:
    record = Record(kind, row["id"])
    for field in (EXISTS, *row, *(ATTRIBUTE + name for name in row.get("attributes", ()))):
        yield Statement(record, field)
