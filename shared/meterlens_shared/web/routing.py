"""Routers, and the parameters and replies that many routes share."""

import base64
import binascii
import io
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from functools import wraps
from inspect import isasyncgenfunction, iscoroutinefunction, isgeneratorfunction
from operator import attrgetter
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from fastapi import APIRouter, Query
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import Response, StreamingResponse
from fastapi.routing import APIRoute

from meterlens_shared.clock import BEGINNING_S, FOREVER_S, to_seconds
from meterlens_shared.errors import BadCursor, InvalidInput
from meterlens_shared.schemas.common import Page, Time
from meterlens_shared.web.spreadsheet import csv_chunks, csv_of_tables

if TYPE_CHECKING:
    import polars as pl

Row = TypeVar("Row")

PARQUET = "application/vnd.apache.parquet"
MAX_CURSOR_DIGITS = 15
METER_STRIDE = 10**10  # a cursor into several meters' series is one number: which of them, then the time within it

Cursor = Annotated[str | None, Query(max_length=2000, description="The `next_cursor` of the page before.")]
Limit = Annotated[int, Query(ge=1, le=10_000, description="Rows in a page, at most.")]
From = Annotated[Time | None, Query(alias="from", description="Included.")]
To = Annotated[Time | None, Query(description="Excluded.")]

# For a route's `responses=` and `openapi_extra=`.
ALSO_CSV: dict[int | str, dict[str, Any]] = {200: {"content": {"text/csv": {"schema": {"type": "string"}}}}}
BINARY = {"schema": {"type": "string", "format": "binary"}}
ALSO_CSV_OR_PARQUET: dict[int | str, dict[str, Any]] = {200: {"content": ALSO_CSV[200]["content"] | {PARQUET: BINARY}}}


class _Route(APIRoute):
    """Calls a blocking route in a thread. FastAPI would too, and would then take a second turn there for the reply."""

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        @wraps(endpoint)
        async def in_thread(**values: Any) -> Any:
            return await run_in_threadpool(endpoint, **values)

        is_blocking = not (
            iscoroutinefunction(endpoint) or isasyncgenfunction(endpoint) or isgeneratorfunction(endpoint)
        )
        super().__init__(path, in_thread if is_blocking else endpoint, **options)


def api_router(prefix: str, tag: str) -> APIRouter:
    """Make a router. An operation's id is its function's name, which must be unique across the whole API."""
    return APIRouter(
        prefix=prefix, tags=[tag], route_class=_Route, generate_unique_id_function=lambda route: route.name
    )


def period_s(since: datetime | None, to: datetime | None) -> tuple[int, int]:
    """Convert `from` and `to` to seconds. Either may be open."""
    since_s = to_seconds(since) if since else BEGINNING_S
    until_s = to_seconds(to) if to else FOREVER_S
    if since_s >= until_s:
        raise InvalidInput("`from` must be before `to`.")
    return since_s, until_s


def encode_cursor(position: str | int) -> str:
    return base64.urlsafe_b64encode(str(position).encode()).decode().rstrip("=")


def text_cursor(cursor: str | None) -> str:
    """Decode a cursor's text, which is empty for the first page."""
    try:
        position = base64.b64decode(f"{cursor or ''}{'=' * (-len(cursor or '') % 4)}", b"-_", validate=True).decode()
    except (binascii.Error, ValueError):
        position = "\0"
    if "\0" in position:
        raise BadCursor
    return position


def number_cursor(cursor: str | None) -> int | None:
    """Decode a cursor's number, which is None for the first page."""
    position = text_cursor(cursor)
    if position and not (position.isascii() and position.isdigit() and len(position) <= MAX_CURSOR_DIGITS):
        raise BadCursor
    return int(position) if position else None


def paged(rows: Sequence[Row], limit: int, position: Callable[[Row], str | int]) -> tuple[list[Row], str | None]:
    """Cut a page and its `next_cursor` from rows that were fetched with a limit of one more."""
    return list(rows[:limit]), encode_cursor(position(rows[limit - 1])) if len(rows) > limit else None


def page_by_id(records: Sequence[Row], limit: int) -> Page[Row]:
    """Make a page of records that were fetched in order of id, with a limit of one more."""
    items, next_cursor = paged(records, limit, attrgetter("id"))
    return Page(items=items, next_cursor=next_cursor)


def page_by_position(rows: Sequence[tuple[str | int, Row]], limit: int) -> Page[Row]:
    """Make a page of (position, item) pairs that were fetched with a limit of one more."""
    shown, next_cursor = paged(rows, limit, lambda row: row[0])
    return Page(items=[item for _, item in shown], next_cursor=next_cursor)


def json_response(body: bytes) -> Response:
    """Send a reply that is JSON already. The route's `response_model` describes it."""
    return Response(body, media_type="application/json")


def csv_response(name: str, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> StreamingResponse:
    """Stream rows as a CSV file."""
    return StreamingResponse(csv_chunks(columns, rows), media_type="text/csv", headers=_attachment(f"{name}.csv"))


def csv_tables_response(name: str, columns: Sequence[str], tables: Iterable["pl.DataFrame"]) -> StreamingResponse:
    """Stream tables as one CSV file. For a long series it is far quicker than `csv_response`."""
    return StreamingResponse(csv_of_tables(columns, tables), media_type="text/csv", headers=_attachment(f"{name}.csv"))


def parquet_response(name: str, table: "pl.DataFrame") -> Response:
    table.write_parquet(file := io.BytesIO())
    return Response(file.getvalue(), media_type=PARQUET, headers=_attachment(f"{name}.parquet"))


def _attachment(file_name: str) -> dict[str, str]:
    """Make the header that names a download. The name is a constant, and never a user's text."""
    return {"Content-Disposition": f'attachment; filename="{file_name}"'}
