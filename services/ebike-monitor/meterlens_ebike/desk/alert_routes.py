"""Routes for alerts, their stream, exemptions and silent meters."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from datetime import datetime, timedelta
from typing import Annotated

from fastapi import Header, Query
from fastapi.responses import StreamingResponse
from pydantic import TypeAdapter, ValidationError
from starlette.types import Receive, Scope, Send

from meterlens_ebike.desk import exemptions, silence, triage
from meterlens_ebike.desk.stream import open_stream
from meterlens_ebike.desk.summary import customer_summary
from meterlens_shared.errors import BadCursor
from meterlens_shared.schemas.alerts import (
    AlertDetail,
    AlertsSummary,
    AlertState,
    EventChoice,
    Exemption,
    ExemptionRequest,
    VerdictRequest,
    WatchedMeter,
)
from meterlens_shared.schemas.common import Id, Page, Time
from meterlens_shared.web.access import ReadsAlerts, UsesPlatform, WritesAlerts
from meterlens_shared.web.routing import Cursor, From, Limit, To, api_router, paged, text_cursor

router = api_router("/v1/ebike-monitor", "E-bike alerts")

_POSITION = TypeAdapter(tuple[Time, Id])


def _position(cursor: str | None) -> tuple[datetime, str] | None:
    try:
        return _POSITION.validate_json(text) if (text := text_cursor(cursor)) else None
    except ValidationError as error:
        raise BadCursor from error


@router.get("/alerts")
def list_alerts(
    _: ReadsAlerts,
    platform: UsesPlatform,
    meter_id: Id | None = None,
    customer_id: Id | None = None,
    state: Annotated[list[AlertState] | None, Query(description="Repeat it for several.")] = None,
    acknowledged: bool | None = None,
    judged: bool | None = None,
    since: From = None,
    to: To = None,
    evidence: Annotated[bool, Query(description="False leaves it out, which is much quicker.")] = True,
    cursor: Cursor = None,
    limit: Annotated[int, Query(ge=1, le=1000, description="Rows in a page, at most.")] = 100,
) -> Page[AlertDetail]:
    """Alerts, the latest onset first. `from` and `to` apply to the onset, and `customer_id` to whose it was then."""
    wanted = triage.AlertFilter(meter_id, customer_id, state, acknowledged, judged, since, to)
    found = triage.list_alerts(platform, wanted, _position(cursor), limit + 1, evidence)
    items, next_cursor = paged(found, limit, lambda alert: _POSITION.dump_json((alert.onset, alert.id)).decode())
    return Page(items=items, next_cursor=next_cursor)


@router.get("/alerts/{alert_id}")
def get_alert(_: ReadsAlerts, platform: UsesPlatform, alert_id: Id) -> AlertDetail:
    """One alert, with its address and evidence."""
    return triage.get_alert(platform, alert_id)


@router.post("/alerts/{alert_id}/acknowledge")
def acknowledge_alert(caller: WritesAlerts, platform: UsesPlatform, alert_id: Id) -> AlertDetail:
    """Says that someone has it in hand. The first acknowledgement stands."""
    return triage.acknowledge(platform, alert_id, caller.key_id)


@router.put("/alerts/{alert_id}/verdict")
def put_verdict(caller: WritesAlerts, platform: UsesPlatform, alert_id: Id, request: VerdictRequest) -> AlertDetail:
    """Says whether it was a charger, which teaches this meter's model and feeds retraining. It also acknowledges it.

    A verdict can be corrected, but an alert that a false one cleared does not open again.
    """
    return triage.judge(platform, alert_id, request, caller.key_id)


@router.post("/alerts/{alert_id}/close")
def close_alert(_: WritesAlerts, platform: UsesPlatform, alert_id: Id) -> AlertDetail:
    """Closes a stale alert whose meter will not be back. One whose load is still seen cannot be closed."""
    return triage.close_stale(platform, alert_id)


class EventStream(StreamingResponse):
    media_type = "text/event-stream"
    body_iterator: AsyncGenerator[str, None]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with aclosing(self.body_iterator):
            await super().__call__(scope, receive, send)


_FIELDS = {name: {"type": "string"} for name in ("id", "event", "data")}
_EACH_EVENT = {"type": "object", "properties": _FIELDS, "description": "`data` is an alert event, as a webhook's body."}


@router.get(
    "/stream",
    response_class=EventStream,
    responses={200: {"content": {EventStream.media_type: {"schema": _EACH_EVENT}}}},
)
async def stream_alert_events(
    caller: ReadsAlerts,
    platform: UsesPlatform,
    events: EventChoice = "confirmed",
    last_event_id: Annotated[int | None, Header(ge=0, description="0 is the beginning; without it, now.")] = None,
    wait_s: Annotated[float | None, Query(ge=0, le=86_400, description="Ends it after this long, for polling.")] = None,
) -> EventStream:
    """Server-sent events, each with the `id`, `type`, `timestamp` and `data` (the alert) that a webhook gets.

    `confirmed` gives an alert's confirmation and each later change of its state; `all` gives every event.
    A comment line comes at least every five seconds.
    """
    stream = await open_stream(platform, caller.key_id, events, last_event_id, wait_s)
    return EventStream(stream, headers={"Cache-Control": "no-store", "X-Accel-Buffering": "no"})


@router.get("/customers/{customer_id}/summary")
def get_alerts_summary(_: ReadsAlerts, platform: UsesPlatform, customer_id: Id) -> AlertsSummary:
    """The alerts of a customer's own time at each meter, and whether those meters are being heard."""
    return customer_summary(platform, customer_id)


@router.get("/silent-meters")
def list_silent_meters(
    _: ReadsAlerts,
    platform: UsesPlatform,
    minutes: Annotated[int, Query(ge=1, le=1_000_000, description="Silent for at least this long.")] = 10,
    never_heard: Annotated[bool, Query(description="Adds the meters that have never sent a window.")] = False,
    cursor: Cursor = None,
    limit: Limit = 1000,
) -> Page[WatchedMeter]:
    """Meters whose windows have stopped arriving, in order of id. No alert can come from them."""
    with platform.records.read() as connection:
        found = silence.silent_meters(
            connection, timedelta(minutes=minutes), never_heard, text_cursor(cursor), limit + 1
        )
    items, next_cursor = paged(found, limit, lambda meter: meter.meter_id)
    return Page(items=items, next_cursor=next_cursor)


@router.get("/exemptions")
def list_exemptions(
    _: ReadsAlerts, platform: UsesPlatform, cursor: Cursor = None, limit: Limit = 1000
) -> Page[Exemption]:
    """Exemptions in order of meter, those that have lapsed included."""
    with platform.records.read() as connection:
        found = exemptions.list_exemptions(connection, text_cursor(cursor), limit + 1)
    items, next_cursor = paged(found, limit, lambda exemption: exemption.meter_id)
    return Page(items=items, next_cursor=next_cursor)


@router.get("/meters/{meter_id}/exemption")
def get_exemption(_: ReadsAlerts, platform: UsesPlatform, meter_id: Id) -> Exemption:
    """A meter's exemption."""
    with platform.records.read() as connection:
        return exemptions.get_exemption(connection, meter_id)


@router.put("/meters/{meter_id}/exemption")
def put_exemption(caller: WritesAlerts, platform: UsesPlatform, meter_id: Id, request: ExemptionRequest) -> Exemption:
    """Marks a meter as an approved charging point: it raises no alerts, and its open ones are cleared."""
    return exemptions.exempt(platform, meter_id, request, caller.key_id)


@router.delete("/meters/{meter_id}/exemption", status_code=204)
def delete_exemption(_: WritesAlerts, platform: UsesPlatform, meter_id: Id) -> None:
    """Lets the meter raise alerts again."""
    exemptions.end_exemption(platform, meter_id)
