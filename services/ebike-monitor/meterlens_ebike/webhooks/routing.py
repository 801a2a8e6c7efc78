"""Which receivers are told of an alert."""

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from meterlens_ebike.webhooks.repository import Row, list_routes
from meterlens_shared.store.records.alert_events import receivers_told
from meterlens_shared.store.records.meters import get_meters

if TYPE_CHECKING:
    from sqlalchemy import Connection


class RoutedEvent(NamedTuple):
    row: dict[str, Any]  # of `alert_events`
    meter_id: str
    also_tell: Collection[str]  # the ids of receivers that get it whatever their routing


def choose_receivers(connection: "Connection", events: Sequence[RoutedEvent]) -> list[set[str]]:
    """Choose each event's receivers: its meter's first contacts, and whoever was told of the alert before."""
    if not (routes := list_routes(connection)):
        return [set() for _ in events]
    wants_all = {route["id"] for route in routes if route["events"] == "all"}
    contacts = contacts_by_meter(connection, routes, {event.meter_id for event in events})
    told = receivers_told(connection, list({event.row["alert_id"] for event in events}))
    chosen = []
    for row, meter_id, also_tell in events:
        audience = told[row["alert_id"]] | {id_ for id_, delay_s in contacts[meter_id].items() if delay_s == 0}
        wanted = (audience if row["urgent"] else audience & wants_all) | set(also_tell)
        chosen.append(set() if row["shadow"] else wanted)
        told[row["alert_id"]] |= chosen[-1]
    return chosen


def contacts_by_meter(
    connection: "Connection", routes: Sequence[Row], meter_ids: Collection[str]
) -> dict[str, dict[str, int]]:
    """Find each meter's receivers, with the seconds for which an alert waits before it goes to each."""
    meters = get_meters(connection, list(meter_ids))
    return {meter_id: _contacts(routes, meter.attributes) for meter_id, meter in meters.items()}


def _contacts(routes: Sequence[Row], attributes: Mapping[str, Any]) -> dict[str, int]:
    matching = [route for route in routes if _matches(route["meter_attributes"], attributes)]
    is_claimed = any(
        route["meter_attributes"] and not route["fallback"] and not route["escalate_after_s"] for route in matching
    )
    return {route["id"]: route["escalate_after_s"] for route in matching if not (route["fallback"] and is_claimed)}


def _matches(wanted: Mapping[str, Any], attributes: Mapping[str, Any]) -> bool:
    return all(
        name in attributes and _as_text(attributes[name]) in map(_as_text, each if isinstance(each, list) else [each])
        for name, each in wanted.items()
    )


def _as_text(value: object) -> str:
    """Spell a value so that 7, 7.0 and "7" are one building, as are "Mill Court" and "mill court"."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip().casefold()
