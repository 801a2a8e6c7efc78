"""A meter passing from one customer to the next."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, delete, insert, select

from meterlens_shared.clock import BEGINNING_S, FOREVER_S, now, to_seconds, to_time
from meterlens_shared.errors import Conflict
from meterlens_shared.store.customers import forget_profiles
from meterlens_shared.store.database import batches
from meterlens_shared.store.tables.records import tenures

# Since when each customer has had a meter, in order. None is a vacancy.
History = list[tuple[int, str | None]]


def handed_over(meter_id: str, history: History, customer_id: str | None, since_s: int | None) -> History:
    if not history:
        return [(BEGINNING_S, customer_id)] if customer_id else []
    if customer_id == history[-1][1]:
        if since_s is None or len(history) == 1:
            return history
        history = history[:-1]  # the same customer with another date corrects the date
    since_s = max(to_seconds(now()), history[-1][0] + 1) if since_s is None else since_s
    if since_s == history[-1][0]:
        return handed_over(meter_id, history[:-1], customer_id, since_s)  # the same date corrects the customer
    if since_s < history[-1][0]:
        raise Conflict(
            f"Meter {meter_id!r} last changed customer at {to_time(history[-1][0]).isoformat()}. "
            "Give a `customer_since` that is not before that."
        )
    return [*history, (since_s, customer_id)]


def _replayed(meter_id: str, history: History, changes: list[Mapping[str, Any]]) -> History:
    """Passes over what the history already has, so that a file of past customers can be sent again."""
    for number, change in enumerate(changes):
        customer_id, since = change["customer_id"], change.get("customer_since")
        since_s = to_seconds(since) if since else None
        is_past_row = since_s is not None or number < len(changes) - 1
        is_first = number == 0 and (BEGINNING_S, customer_id) in history
        predates_second = since_s is None or len(history) < 2 or since_s < history[1][0]
        if (since_s, customer_id) not in history and not (is_first and is_past_row and predates_second):
            history = handed_over(meter_id, history, customer_id, since_s)
    return history


def apply_handovers(connection: Connection, changes: Sequence[Mapping[str, Any]]) -> None:
    by_meter = defaultdict(list)
    for change in changes:
        by_meter[change["id"]].append(change)
    for meter_ids in batches(list(by_meter)):
        before: dict[str, History] = {meter_id: [] for meter_id in meter_ids}
        for row in connection.execute(select(tenures).where(tenures.c.meter_id.in_(meter_ids)).order_by("since_s")):
            before[row.meter_id].append((row.since_s, row.customer_id))
        after = {meter_id: _replayed(meter_id, before[meter_id], by_meter[meter_id]) for meter_id in meter_ids}
        changed = [meter_id for meter_id in meter_ids if after[meter_id] != before[meter_id]]
        connection.execute(delete(tenures).where(tenures.c.meter_id.in_(changed)))
        if rows := [row for meter_id in changed for row in _tenure_rows(meter_id, after[meter_id])]:
            connection.execute(insert(tenures), rows)
        forget_profiles(connection, [owner for meter_id in changed for _, owner in before[meter_id] if owner])


def _tenure_rows(meter_id: str, history: History) -> list[dict[str, Any]]:
    ends = [since_s for since_s, _ in history[1:]] + [FOREVER_S]
    return [
        {"meter_id": meter_id, "since_s": since_s, "until_s": until_s, "customer_id": customer_id}
        for (since_s, customer_id), until_s in zip(history, ends, strict=False)
    ]
