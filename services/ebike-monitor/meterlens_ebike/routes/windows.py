"""Routes that take meters' windows."""

from typing import Annotated, Any

from fastapi import Query

from meterlens_ebike.routes.bodies import PAIRS, SIGNATURES, RawBody, describe_body, parse_batch, parse_window
from meterlens_ebike.service import faults, windows
from meterlens_shared.schemas.common import Id, Page
from meterlens_shared.schemas.ebike.windows import (
    BatchReceipt,
    BatchWindow,
    BinaryWindow,
    MeterFault,
    MeterWindow,
    WindowBatch,
    WindowReceipt,
)
from meterlens_shared.settings import MIB
from meterlens_shared.web.access import PostsWindows, ReadsAlerts, UsesPlatform
from meterlens_shared.web.routing import Cursor, Limit, api_router, paged, text_cursor

router = api_router("/v1/ebike-monitor", "E-bike monitor")

MAX_WINDOW_BYTES = 16 * MIB  # ten seconds at 25.6 kHz as JSON, with every digit
MAX_BATCH_BYTES = 40 * MIB


def _batch_schema() -> dict[str, Any]:
    schema = WindowBatch.model_json_schema()
    schema["properties"]["items"]["items"] = schema.pop("$defs")[BatchWindow.__name__]
    return schema


@router.post(
    "/meters/{meter_id}/windows",
    openapi_extra=describe_body(MeterWindow.model_json_schema(), (PAIRS, SIGNATURES)),
    max_body_size=MAX_WINDOW_BYTES,
)
def post_window(
    _: PostsWindows, platform: UsesPlatform, meter_id: Id, query: Annotated[BinaryWindow, Query()], body: RawBody
) -> WindowReceipt:
    """Take 0.2 to 10 s of voltage and current, as JSON or as little-endian int16 pairs with the query parameters.

    A meter on a thin link sends a message of per-cycle signatures instead, as the vendor's guide defines it.
    Windows may be late, repeated or out of order. An alert is stored before this answers.
    """
    return windows.take_window(platform, parse_window(meter_id, body, query))


@router.post("/windows", openapi_extra=describe_body(_batch_schema(), (SIGNATURES,)), max_body_size=MAX_BATCH_BYTES)
def post_windows(_: PostsWindows, platform: UsesPlatform, body: RawBody) -> BatchReceipt:
    """Take up to 1,000 windows of any meters, in one pass. A bad one gets an `error`, and the rest are still taken."""
    return windows.take_batch(platform, parse_batch(body))


@router.get("/meter-faults")
def list_meter_faults(
    _: ReadsAlerts, platform: UsesPlatform, cursor: Cursor = None, limit: Limit = 1000
) -> Page[MeterFault]:
    """List the meters whose clock is wrong or whose windows are refused, in order of id, from the last ten minutes."""
    found = faults.list_faults(platform, text_cursor(cursor), limit + 1)
    items, next_cursor = paged(found, limit, lambda fault: fault.meter_id)
    return Page(items=items, next_cursor=next_cursor)
