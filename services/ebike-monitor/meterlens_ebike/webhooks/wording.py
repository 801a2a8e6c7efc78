"""An alert's event in words, for e-mail, SMS and chat. What matters most comes first, since an SMS may be cut short."""

from zoneinfo import ZoneInfo

from meterlens_shared.outbound.apprise_client import plain_text
from meterlens_shared.schemas.ebike.alerts import Alert, AlertEvent, DeletedAlert, EventType

_TITLES: dict[EventType, str] = {
    "alert.suspected": "Possible e-bike charging",
    "alert.confirmed": "E-bike charging",
    "alert.escalated": "Unanswered e-bike alert",
    "alert.stale": "Meter silent, e-bike may still be charging",
    "alert.resumed": "Meter is back, e-bike alert still open",
    "alert.ended": "E-bike alert ended",
    "alert.cleared": "E-bike alert cleared",
    "alert.acknowledged": "E-bike alert acknowledged",
    "alert.judged": "E-bike alert judged",
    "alert.verdict_withdrawn": "Verdict on e-bike alert taken back",
    "alert.noted": "Note on e-bike alert",
    "alert.handled": "E-bike alert dealt with",
}


def describe_event(event: AlertEvent, timezone: str | None) -> tuple[str, str]:
    """Write a title and a body, with the time in the meter's zone."""
    alert = event.data
    if isinstance(alert, DeletedAlert):
        return "E-bike alert withdrawn", f"{alert.reason}\nAlert {alert.id}"
    onset = alert.onset.astimezone(ZoneInfo(timezone or "UTC"))
    lines = [
        f"{alert.power_step_w:.0f} W from {onset:%H:%M %Z on %Y-%m-%d}. State: {alert.state}.",
        "Nobody has acknowledged it." if event.type == "alert.escalated" else None,
        alert.reason,
        f"Meter {plain_text(alert.meter_id)}, alert {alert.id}",
    ]
    return f"{_TITLES[event.type]}: {_place(alert)}", "\n".join(filter(None, lines))


def _place(alert: Alert) -> str:
    place = alert.address or f"meter {alert.meter_id}"
    return plain_text(f"{place} ({alert.building})" if alert.building else place)
