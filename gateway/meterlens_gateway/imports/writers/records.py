"""Stores customers, meters, labels, offers, ratings and opt-outs."""

from collections.abc import Callable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, TypeAdapter, ValidationError
from sqlalchemy import Connection

from meterlens_gateway.imports.profiles.layouts import require_profile_layouts
from meterlens_gateway.imports.readers.records.file import RecordFile
from meterlens_gateway.imports.readers.refusals import listed, quoted
from meterlens_gateway.imports.undo.records.changes import recording
from meterlens_gateway.imports.undo.records.statements import statements_of
from meterlens_gateway.imports.writers.steps import READING_SHARE, count_missing, reading_progress, report_storing
from meterlens_gateway.records.repository import create_missing_customers, upsert_answers
from meterlens_shared.clock import now
from meterlens_shared.errors import InvalidInput
from meterlens_shared.jobs.runner import RunningJob
from meterlens_shared.schemas.data.imports import ImportOptions, Receipt, RecordKind
from meterlens_shared.schemas.data.records import AttributeChanges, CustomerChange, MeterChange
from meterlens_shared.schemas.recommender.offers import CLOCK_SKEW, MAX_RATING, OfferChange
from meterlens_shared.store.records.changes import missing_ids
from meterlens_shared.store.records.customers import upsert_customers
from meterlens_shared.store.records.erasures import erased_customers
from meterlens_shared.store.records.handovers import plan_handovers
from meterlens_shared.store.records.meters import get_meters, upsert_meters
from meterlens_shared.store.records.offers import upsert_offers, upsert_ratings
from meterlens_shared.store.tables.offers import offers
from meterlens_shared.store.tables.records import customers, meters

Row = dict[str, Any]

BATCH_ROWS = 2000
CLASSES = {"residential": "household", "居民": "household", "commercial": "business", "非居民": "business"}
_ANSWERS: TypeAdapter[Row] = TypeAdapter(AttributeChanges)


class _Writer(NamedTuple):
    check: Callable[[Row, Row], Row]  # from a row's known fields and its other columns
    write: Callable[[Connection, list[Row]], object]


def _validated(schema: type[BaseModel], record_id: str, fields: Row) -> Row:
    return {"id": record_id, **schema.model_validate(fields).model_dump(exclude_unset=True, by_alias=False)}


def _check_customer(fields: Row, others: Row) -> Row:
    if given := fields.get("class", "").lower():
        fields["class"] = CLASSES.get(given, given)
    return _validated(CustomerChange, fields.pop("customer_id"), fields | {"attributes": others})


def _check_opt_out(fields: Row, _: Row) -> Row:
    return {"id": fields["customer_id"], "opted_out": fields.get("opted_out", True)}


def _check_meter(fields: Row, others: Row) -> Row:
    if fields.get("corrects_customer") and not {"customer_id", "customer_since"} & fields.keys():
        raise ValueError("corrects_customer needs a customer_id or a customer_since")
    if "customer_since" in fields:
        fields.setdefault("customer_id", None)  # vacant from then on
    return _validated(MeterChange, fields.pop("meter_id"), fields | {"attributes": others})


def _check_answers(fields: Row, others: Row) -> Row:
    return fields | {"answers": _ANSWERS.validate_python(others)}


def _check_offer(fields: Row, _: Row) -> Row:
    return _validated(OfferChange, fields.pop("offer_id"), fields)


def _check_rating(fields: Row, _: Row) -> Row:
    rated_at = fields.pop("timestamp", None)
    if abs(fields["rating"]) > MAX_RATING:
        raise ValueError(f"the rating is beyond ±{MAX_RATING:g}")
    if rated_at and rated_at > now() + CLOCK_SKEW:
        raise ValueError("the timestamp is in the future")
    return fields | {"rated_at": rated_at}


def _write_answers(connection: Connection, rows: list[Row]) -> None:
    upsert_answers(connection, ((row["customer_id"], *answer) for row in rows for answer in row["answers"].items()))


def _write_offers(connection: Connection, rows: list[Row]) -> None:
    for _, alike in groupby(rows, key=set):
        upsert_offers(connection, list(alike))


WRITERS: dict[RecordKind, _Writer] = {
    "customers": _Writer(_check_customer, upsert_customers),
    "opt_outs": _Writer(_check_opt_out, upsert_customers),
    "meters": _Writer(_check_meter, upsert_meters),
    "labels": _Writer(_check_answers, _write_answers),
    "offers": _Writer(_check_offer, _write_offers),
    "ratings": _Writer(_check_rating, upsert_ratings),
}


def _describe_faults(error: ValueError) -> list[str]:
    if not isinstance(error, ValidationError):
        return [str(error)]
    # A field that may be of several types fails once for each.
    by_field = {" ".join(map(str, each["loc"][:2])): each for each in reversed(error.errors())}
    return [
        f"{field} is {quoted(each['input'])}. {each['msg'].removeprefix('Value error, ').rstrip('.')}"
        for field, each in reversed(by_field.items())
    ]


def _checked_batches(file: RecordFile, kind: RecordKind) -> Iterator[list[Row]]:
    """Check each row, and yield them in batches. One meter's rows stay together, since they are its history."""
    batch: list[Row] = []
    # An earlier import may have stored these columns as attributes.
    cleared = dict.fromkeys(file.personal_names) if kind in ("customers", "meters") else {}
    for place, fields, others in file:
        try:
            row = WRITERS[kind].check(fields, cleared | others)
        except ValueError as error:
            for fault in _describe_faults(error):
                file.add_fault(place, fault)
            continue
        if len(batch) >= BATCH_ROWS and (kind != "meters" or row["id"] != batch[-1]["id"]):
            yield batch
            batch = []
        batch.append(row)
    file.require_no_faults()
    yield batch


def _write(connection: Connection, kind: RecordKind, rows: list[Row]) -> None:
    """Store rows, without those about erased customers. A meter's row is stored, and its erased time stays nameless."""
    if kind != "meters":
        erased = erased_customers(connection, filter(None, (_customer_of(kind, row) for row in rows)))
        rows = [row for row in rows if _customer_of(kind, row) not in erased]
    create_missing_customers(connection, (row["customer_id"] for row in rows if row.get("customer_id")))
    WRITERS[kind].write(connection, rows)


def _customer_of(kind: RecordKind, row: Row) -> str | None:
    return row["id"] if kind in ("customers", "opt_outs") else row.get("customer_id")


def _meters_changing_hands(job: RunningJob, rows: list[Row]) -> list[str]:
    """List the meters at which these rows take time from a customer. A clash shows here, before any batch is kept."""
    with job.platform.records.read() as connection:
        return [change.meter_id for change in plan_handovers(connection, rows) if change.affected_customers]


def _count_new_customers(job: RunningJob, ids: list[str], kind: RecordKind, options: ImportOptions) -> int:
    """Count the customers that the file would create, or refuse it if it may not."""
    if kind != "opt_outs":
        return count_missing(job, customers, ids, options.create_missing or kind == "customers")
    with job.platform.records.read() as connection:
        if unknown := missing_ids(connection, customers, ids):
            raise InvalidInput(
                f"The file names customers that do not exist: {listed(unknown)}. Nobody was opted out. Check the ids "
                "and their leading zeros. To create customers who have opted out, import them as `customers`."
            )
    return 0


def _count_zoneless(job: RunningJob, rows: list[Row]) -> int:
    """Count the meters that have no time zone, either in these rows or stored."""
    unstated = {row["id"] for row in rows} - {row["id"] for row in rows if "timezone" in row}
    with job.platform.records.read() as connection:
        return len(unstated) - sum(bool(meter.timezone) for meter in get_meters(connection, list(unstated)).values())


def import_records(job: RunningJob, path: Path, kind: RecordKind, options: ImportOptions) -> Receipt:
    """Check every row of a file, and then store them unless it is a dry run."""
    file = RecordFile(path, path.parent, kind, options, reading_progress(job))
    receipt = file.receipt
    require_profile_layouts(job.params, receipt.interpretation)
    zoneless = 0
    changing_hands = []
    customer_ids = file.ids("customer_id")
    with job.platform.records.read() as connection:
        erased = erased_customers(connection, customer_ids)
    living = [customer_id for customer_id in customer_ids if customer_id not in erased]
    receipt.customers_created = _count_new_customers(job, living, kind, options)
    receipt.meters_created = count_missing(job, meters, file.ids("meter_id"), may_create=True)
    count_missing(job, offers, file.ids("offer_id"), may_create=kind == "offers")
    for rows in _checked_batches(file, kind):
        job.progress(READING_SHARE, "Checking")
        receipt.erased += sum(_customer_of(kind, row) in erased for row in rows)
        if kind == "meters":
            changing_hands += _meters_changing_hands(job, rows)
            zoneless += _count_zoneless(job, rows)
    if zoneless:
        file.journal.warn(f"Meters with no `timezone`: {zoneless:,}. They need one for traits and forecasts.")
    if changing_hands:
        file.journal.warn(f"Meters that change customer: {len(changing_hands):,} ({listed(changing_hands)}).")
    if receipt.erased:
        file.journal.warn(f"Rows that name an erased customer, who was not stored again: {receipt.erased:,}.")
    for number, rows in enumerate(() if options.dry_run else _checked_batches(file, kind)):
        report_storing(job, number * BATCH_ROWS / max(len(file), 1))
        with job.platform.records.write() as connection, recording(connection, job.number, statements_of(kind, rows)):
            _write(connection, kind, rows)
    return receipt
