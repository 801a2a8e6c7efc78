"""Routes for alerts, their stream, exemptions and silent meters."""

from collections.abc import AsyncIterator
from datetime import datetime, timedelta
from typing import Annotated

from fastapi import Depends, Header, Query, Response
from fastapi.sse import EventSourceResponse, ServerSentEvent
from pydantic import TypeAdapter, ValidationError

from meterlens_ebike.alerts.service import exemptions, report, silence, stream, summary, triage, verdicts
from meterlens_shared.errors import BadCursor
from meterlens_shared.schemas.common import Id, Page, Text, Time
from meterlens_shared.schemas.ebike.alerts import (
    AlertDetail,
    AlertFilter,
    AlertsSummary,
    AlertState,
    DeskReport,
    EventChoice,
    Exemption,
    ExemptionRequest,
    HistoryEntry,
    NoteRequest,
    Silencing,
    VerdictRequest,
    Version,
    WatchedMeter,
)
from meterlens_shared.web.access import ReadsAlerts, UsesPlatform, WritesAlerts
from meterlens_shared.web.routing import Cursor, From, Limit, To, api_router, paged, text_cursor

router = api_router("/v1/ebike-monitor", "E-bike alerts")

_RECONNECT_MS = 2000
_POSITION = TypeAdapter(tuple[Time, Id])

Building = Annotated[Text | None, Query(description="The meter's `building` attribute, in any case.")]


def _position(cursor: str | None) -> tuple[datetime, str] | None:
    """Read the onset and id of the last alert on the page before."""
    try:
        return _POSITION.validate_json(text) if (text := text_cursor(cursor)) else None
    except ValidationError as error:
        raise BadCursor from error


@router.get("/alerts")
def list_alerts(
    _: ReadsAlerts,
    platform: UsesPlatform,
    meter_id: Annotated[Id | None, Query(description="Only this meter's.")] = None,
    customer_id: Annotated[Id | None, Query(description="Whose meter it was at the onset.")] = None,
    address: Annotated[Text | None, Query(description="Any part of the address, in any case.")] = None,
    building: Building = None,
    state: Annotated[list[AlertState] | None, Query(description="Repeat it for several.")] = None,
    in_queue: Annotated[bool | None, Query(description="Confirmed, and nobody has dealt with it yet.")] = None,
    acknowledged: Annotated[bool | None, Query(description="Whether someone has taken it in hand.")] = None,
    judged: Annotated[bool | None, Query(description="Whether it has a verdict.")] = None,
    verdict: Annotated[bool | None, Query(description="True for e-bikes, and false for false alarms.")] = None,
    confirmed: Annotated[bool | None, Query(description="Whether it ever reached the queue.")] = None,
    in_building: Annotated[bool | None, Query(description="Whether its meter has a `building` attribute.")] = None,
    since: From = None,
    to: To = None,
    evidence: Annotated[bool, Query(description="False leaves it out, which is much quicker.")] = True,
    cursor: Cursor = None,
    limit: Annotated[int, Query(ge=1, le=1000, description="Rows in a page, at most.")] = 100,
) -> Page[AlertDetail]:
    """List alerts, the latest onset first. `from` and `to` apply to the onset."""
    wanted = AlertFilter(
        meter_id,
        customer_id,
        state,
        acknowledged,
        judged,
        since,
        to,
        address,
        building,
        in_queue,
        confirmed,
        verdict,
        in_building,
    )
    found = triage.list_alerts(platform, wanted, _position(cursor), limit + 1, evidence)
    items, next_cursor = paged(found, limit, lambda alert: _POSITION.dump_json((alert.onset, alert.id)).decode())
    return Page(items=items, next_cursor=next_cursor)


@router.get("/alerts/{alert_id}")
def get_alert(_: ReadsAlerts, platform: UsesPlatform, alert_id: Id) -> AlertDetail:
    """Get one alert, with its address and evidence."""
    return triage.get_alert(platform, alert_id)


@router.get("/alerts/{alert_id}/history")
def get_alert_history(_: ReadsAlerts, platform: UsesPlatform, alert_id: Id) -> Page[HistoryEntry]:
    """List what happened to an alert and who did it, with the notes, oldest first and in one page."""
    return Page(items=triage.get_history(platform, alert_id))


@router.post("/alerts/{alert_id}/notes")
def add_alert_note(caller: WritesAlerts, platform: UsesPlatform, alert_id: Id, request: NoteRequest) -> AlertDetail:
    """Add a note to an alert's history."""
    return triage.add_note(platform, alert_id, request.note, caller.key_id)


@router.post("/alerts/{alert_id}/acknowledge")
def acknowledge_alert(caller: WritesAlerts, platform: UsesPlatform, alert_id: Id) -> AlertDetail:
    """Say that someone has it in hand, so that it goes to no further contact. The first acknowledgement stands."""
    return triage.acknowledge(platform, alert_id, caller.key_id)


@router.put("/alerts/{alert_id}/verdict")
def put_verdict(caller: WritesAlerts, platform: UsesPlatform, alert_id: Id, request: VerdictRequest) -> AlertDetail:
    """Say whether it was a charger, which teaches this meter's model and feeds retraining. It also acknowledges it.

    It is refused with 409 if the alert has changed since `version`, or has had a verdict and there is no `version`.
    """
    return verdicts.judge(platform, alert_id, request, caller.key_id)


@router.delete("/alerts/{alert_id}/verdict")
def withdraw_verdict(
    caller: WritesAlerts,
    platform: UsesPlatform,
    alert_id: Id,
    version: Annotated[Version, Query(description="The `version` of the alert as you saw it.")],
) -> AlertDetail:
    """Take a verdict back. A false one's silencing is lifted, and its alert opens again if the load still draws."""
    return verdicts.withdraw_verdict(platform, alert_id, version, caller.key_id)


@router.post("/alerts/{alert_id}/close")
def close_alert(caller: WritesAlerts, platform: UsesPlatform, alert_id: Id) -> AlertDetail:
    """Take an ended or stale alert off the queue without a verdict. One whose load is still seen cannot be closed."""
    return triage.close(platform, alert_id, caller.key_id)


@router.get("/report")
def get_desk_report(
    _: ReadsAlerts, platform: UsesPlatform, building: Building = None, since: From = None, to: To = None
) -> DeskReport:
    """Report each building's confirmed alerts, time to acknowledge and repeat addresses, by their onsets' period."""
    return report.make_report(platform, AlertFilter(since=since, until=to, building=building))


async def _open_stream(
    caller: ReadsAlerts,
    platform: UsesPlatform,
    response: Response,
    last_event_id: Annotated[int | None, Header(ge=0, description="0 is the beginning; without it, now.")] = None,
) -> AsyncIterator[stream.EventStream]:
    """Open the stream before the reply has begun, while an error can still have its status."""
    response.headers["Cache-Control"] = "no-store"  # events hold home addresses
    async with stream.open_stream(platform, caller, last_event_id) as opened:
        yield opened


@router.get("/stream", response_class=EventSourceResponse)
async def stream_alert_events(
    opened: Annotated[stream.EventStream, Depends(_open_stream)],
    events: EventChoice = "confirmed",
    wait_s: Annotated[float | None, Query(ge=0, le=86_400, description="Ends it after this long, for polling.")] = None,
) -> AsyncIterator[ServerSentEvent]:
    """Stream server-sent events, each with the `id`, `type`, `timestamp` and `data` (the alert) that a webhook gets.

    `confirmed` gives an alert's confirmation and each later change of its state; `all` gives every event.
    A comment line comes at least every five seconds.
    """
    # With this id, a client that is cut off before its first event can resume too.
    yield ServerSentEvent(id=str(opened.last_event_id), retry=_RECONNECT_MS)
    async for found in opened.follow(events, wait_s):
        for event in found:
            yield ServerSentEvent(id=str(event.id), event=event.type, data=event)
        if not found:
            yield ServerSentEvent(comment="heartbeat")


@router.get("/customers/{customer_id}/summary")
def get_alerts_summary(_: ReadsAlerts, platform: UsesPlatform, customer_id: Id) -> AlertsSummary:
    """Get the alerts of a customer's own time at each meter, and whether those meters are being heard."""
    return summary.summarize_customer(platform, customer_id)


@router.get("/silent-meters")
def list_silent_meters(
    _: ReadsAlerts,
    platform: UsesPlatform,
    minutes: Annotated[int, Query(ge=1, le=1_000_000, description="Silent for at least this long.")] = 10,
    never_heard: Annotated[bool, Query(description="Adds the meters that have never sent a window.")] = False,
    cursor: Cursor = None,
    limit: Limit = 1000,
) -> Page[WatchedMeter]:
    """List the meters whose windows have stopped arriving, in order of id. No alert can come from them."""
    found = silence.list_silent_meters(
        platform, timedelta(minutes=minutes), never_heard, text_cursor(cursor), limit + 1
    )
    items, next_cursor = paged(found, limit, lambda meter: meter.meter_id)
    return Page(items=items, next_cursor=next_cursor)


@router.get("/exemptions")
def list_exemptions(
    _: ReadsAlerts, platform: UsesPlatform, cursor: Cursor = None, limit: Limit = 1000
) -> Page[Exemption]:
    """List exemptions in order of meter, those that have lapsed included."""
    found = exemptions.list_exemptions(platform, text_cursor(cursor), limit + 1)
    items, next_cursor = paged(found, limit, lambda exemption: exemption.meter_id)
    return Page(items=items, next_cursor=next_cursor)


@router.get("/meters/{meter_id}/exemption")
def get_exemption(_: ReadsAlerts, platform: UsesPlatform, meter_id: Id) -> Exemption:
    """Get a meter's exemption."""
    return exemptions.get_exemption(platform, meter_id)


@router.put("/meters/{meter_id}/exemption")
def put_exemption(caller: WritesAlerts, platform: UsesPlatform, meter_id: Id, request: ExemptionRequest) -> Exemption:
    """Mark a meter as an approved charging point: it raises no alerts, and its open ones are cleared."""
    return exemptions.exempt_meter(platform, meter_id, request, caller.key_id)


@router.delete("/meters/{meter_id}/exemption", status_code=204)
def delete_exemption(caller: WritesAlerts, platform: UsesPlatform, meter_id: Id) -> None:
    """Let the meter raise alerts again, also for a charge that is under way."""
    exemptions.delete_exemption(platform, meter_id, caller.key_id)


@router.get("/meters/{meter_id}/silenced")
def get_silenced(_: ReadsAlerts, platform: UsesPlatform, meter_id: Id) -> Silencing:
    """List what raises no alert at a meter: its exemption, and the appliances that were judged not to be chargers."""
    return verdicts.get_silencing(platform, meter_id)
