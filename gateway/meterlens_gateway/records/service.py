"""Use cases for customers, meters and their readings."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import islice, pairwise
from typing import TYPE_CHECKING, TypedDict

from meterlens_gateway.imports.undo.records.changes import make_opt_out_final
from meterlens_gateway.records import repository
from meterlens_gateway.records.reading_rows import ReadingRow, reading_rows, reading_tables
from meterlens_shared.clock import FOREVER_S, to_seconds, to_time
from meterlens_shared.consumption.repository import subject_of
from meterlens_shared.consumption.spans import Tenure
from meterlens_shared.consumption.tenures import customer_tenures, meter_tenures
from meterlens_shared.errors import Erased, InvalidInput, NotFound
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.common import Page
from meterlens_shared.schemas.data.records import (
    Consent,
    Customer,
    CustomerChange,
    CustomerTenure,
    Meter,
    MeterChange,
    MeterTenure,
)
from meterlens_shared.series.local_time import Step
from meterlens_shared.store.records import customers, erasures, meters
from meterlens_shared.store.search import fold_word
from meterlens_shared.web.routing import METER_STRIDE, encode_cursor, number_cursor, page_by_id, text_cursor

if TYPE_CHECKING:
    import polars as pl

MAX_SEARCH_WORDS = 30

PositionedRows = Iterator[tuple[int, ReadingRow]]


@dataclass(frozen=True)
class ReadingsQuery:
    since_s: int
    until_s: int
    step: Step | None
    cursor: str | None


@dataclass(frozen=True)
class Readings:
    """A query's readings, which are read as they are used: as rows with their positions, or as tables."""

    platform: Platform
    parts: list[tuple[int, Tenure, int]]  # each tenure with its number, and the time from which it is wanted
    query: ReadingsQuery

    def rows(self) -> PositionedRows:
        for number, tenure, since_s in self.parts:
            for row in reading_rows(self.platform, tenure, since_s, self.query.until_s, self.query.step):
                yield number * METER_STRIDE + to_seconds(row["start"]), row

    def tables(self) -> Iterator["pl.DataFrame"]:
        for _, tenure, since_s in self.parts:
            yield from reading_tables(self.platform, tenure, since_s, self.query.until_s, self.query.step)


class ReadingsPage(TypedDict):
    """A `Page[Reading]` as plain values, which `benchmarks.interfaces.in_process` holds against the schema."""

    items: list[ReadingRow]
    next_cursor: str | None


def list_customers(platform: Platform, search: str | None, cursor: str | None, limit: int) -> Page[Customer]:
    conditions = map(repository.customer_matches, _search_words(search or ""))
    with platform.records.read() as connection:
        found = customers.list_customers(connection, text_cursor(cursor), limit + 1, *conditions)
    return page_by_id(found, limit)


def _search_words(search: str) -> list[str]:
    """Split a search into words. Stray punctuation counts only where there is nothing else."""
    parts = search.replace(",", " ").replace("，", " ").split() or search.split()
    words = [part for part in parts if fold_word(part)] or parts
    if len(words) > MAX_SEARCH_WORDS:
        raise InvalidInput(f"`search` may have {MAX_SEARCH_WORDS} words at most.")
    return words


def get_customer(platform: Platform, customer_id: str) -> Customer:
    with platform.records.read() as connection:
        return customers.get_customer(connection, customer_id)


def put_customer(platform: Platform, customer_id: str, change: CustomerChange, reinstates: bool) -> Customer:
    fields = change.model_dump(exclude_unset=True, by_alias=False)
    with platform.records.write() as connection:
        if reinstates:
            erasures.reinstate(connection, customer_id)
        elif erasures.erased_customers(connection, [customer_id]):
            raise Erased(f"Customer {customer_id!r} was erased. If they have come back, add `?reinstate=true`.")
        is_new = customers.upsert_customers(connection, [{"id": customer_id, **fields}]) > 0
        if is_new and fields.keys() == {"opted_out"}:
            raise NotFound(
                f"There is no customer {customer_id!r}, so nobody's choice was recorded. Check the id. To create a "
                "customer who has opted out, send another field too, such as `class`."
            )
        if fields.get("opted_out"):
            make_opt_out_final(connection, customer_id)
        return customers.get_customer(connection, customer_id)


def put_consent(platform: Platform, customer_id: str, consent: Consent) -> Consent:
    changed = put_customer(platform, customer_id, CustomerChange(opted_out=consent.opted_out), reinstates=False)
    return Consent(opted_out=changed.opted_out)


def list_meters(
    platform: Platform, customer_id: str | None, site_id: str | None, search: str | None, cursor: str | None, limit: int
) -> Page[Meter]:
    with platform.records.read() as connection:
        found = repository.list_meters(connection, text_cursor(cursor), limit + 1, customer_id, site_id, search)
    return page_by_id(found, limit)


def get_meter(platform: Platform, meter_id: str) -> Meter:
    with platform.records.read() as connection:
        return meters.get_meter(connection, meter_id)


def put_meter(platform: Platform, meter_id: str, change: MeterChange) -> Meter:
    fields = change.model_dump(exclude_unset=True)
    for name in ("customer_since", "corrects_customer"):
        if fields.get(name) and "customer_id" not in fields:
            raise InvalidInput(f"`{name}` needs `customer_id`, to say whose the meter is.")
    with platform.records.write() as connection:
        repository.create_missing_customers(connection, [change.customer_id] if change.customer_id else [])
        is_new = meters.upsert_meters(connection, [{"id": meter_id, **fields}]) > 0
        if is_new and change.timezone is None:
            raise InvalidInput("A new meter needs `timezone`, an IANA name such as Europe/London.")
        return meters.get_meter(connection, meter_id)


def list_tenures(platform: Platform, meter_id: str) -> Page[MeterTenure]:
    with platform.records.read() as connection:
        meters.get_meter(connection, meter_id)
        found = meter_tenures(connection, meter_id)
    items = [
        MeterTenure(
            customer_id=tenure.meter.customer_id,
            since=tenure.meter.customer_since,
            until=_end_of(tenure),
        )
        for tenure in found
    ]
    return Page(items=items, next_cursor=None)


def list_customer_tenures(platform: Platform, customer_id: str) -> Page[CustomerTenure]:
    with platform.records.read() as connection:
        customers.get_customer(connection, customer_id)
        found = customer_tenures(connection, customer_id)
    supplies = subject_of(platform, found).supplies
    successors = {
        (old.meter.id, old.tenure.since_s): new.meter.id for supply in supplies for old, new in pairwise(supply)
    }
    items = [
        CustomerTenure(
            meter_id=tenure.meter.id,
            timezone=tenure.meter.timezone,
            since=tenure.meter.customer_since,
            until=_end_of(tenure),
            replaced_by=successors.get((tenure.meter.id, tenure.since_s)),
        )
        for tenure in found
    ]
    return Page(items=items, next_cursor=None)


def _end_of(tenure: Tenure) -> datetime | None:
    return to_time(tenure.until_s) if tenure.until_s < FOREVER_S else None


def meter_readings(platform: Platform, meter_id: str, query: ReadingsQuery) -> Readings:
    """Read a meter's readings, whoever's they were."""
    return _readings(platform, [Tenure(get_meter(platform, meter_id))], query)


def customer_readings(platform: Platform, customer_id: str, query: ReadingsQuery) -> Readings:
    """Read the readings of a customer's own time, meter by meter."""
    with platform.records.read() as connection:
        customers.get_customer(connection, customer_id)
        tenures = customer_tenures(connection, customer_id)
    return _readings(platform, tenures, query)


def _readings(platform: Platform, tenures: list[Tenure], query: ReadingsQuery) -> Readings:
    """Check the query now, before a reply begins. Nothing is read yet."""
    if query.step:
        for tenure in tenures:
            meters.require_timezone(tenure.meter)
    first, resume_s = divmod(number_cursor(query.cursor) or 0, METER_STRIDE)
    parts = [
        (number, tenure, max(query.since_s, resume_s) if number == first else query.since_s)
        for number, tenure in enumerate(tenures[first:], first)
    ]
    return Readings(platform, parts, query)


def first_page(rows: PositionedRows, limit: int) -> ReadingsPage:
    """Take `limit` rows, or one more where an import and an export start together but end apart."""
    page = list(islice(rows, limit))
    next_cursor = None
    for position, row in rows:
        if position != page[-1][0]:
            next_cursor = encode_cursor(position)
            break
        page.append((position, row))
    return {"items": [row for _, row in page], "next_cursor": next_cursor}
