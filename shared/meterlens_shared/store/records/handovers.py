"""Reads and writes meters' histories of customers, which are stored as tenures."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, insert, select

from meterlens_shared.clock import FOREVER_S, now, to_seconds
from meterlens_shared.store.database import batches
from meterlens_shared.store.records.customers import forget_profiles
from meterlens_shared.store.records.erasures import erased_customers
from meterlens_shared.store.records.meter_history import (
    NEW_HISTORY,
    Change,
    Handover,
    Holder,
    MeterHistory,
    changed_history,
    stays,
)
from meterlens_shared.store.tables.records import tenures


class HistoryChange(NamedTuple):
    meter_id: str
    before: MeterHistory
    after: MeterHistory

    @property
    def affected_customers(self) -> set[str]:
        """The customers who had time at this meter, and now have other time or none."""
        after = set(_periods(self.after))
        lost = (period for period in _periods(self.before) if period not in after)
        return {holder.customer_id for holder, _, _ in lost if holder.customer_id}


def plan_handovers(connection: Connection, changes: Sequence[Mapping[str, Any]]) -> Iterator[HistoryChange]:
    """Work out which histories these changes of meters would alter, and raise `Conflict` for one that clashes.

    An erased customer's time is handed to nobody, so that neither they nor the customer before them gets it.
    """
    named = [change for change in changes if "customer_id" in change]
    erased = erased_customers(connection, [change["customer_id"] for change in named if change["customer_id"]])
    by_meter = defaultdict(list)
    for change in named:
        customer_id = change["customer_id"]
        holder = Holder(None, erased[customer_id]) if customer_id in erased else Holder(customer_id)
        since = change.get("customer_since")
        corrects = change.get("corrects_customer", False)
        by_meter[change["id"]].append(Change(holder, to_seconds(since) if since else None, corrects))
    now_s = to_seconds(now())
    for meter_ids in batches(list(by_meter)):
        stored = read_histories(connection, meter_ids)
        for meter_id in meter_ids:
            before = stored.get(meter_id, NEW_HISTORY)
            if (after := changed_history(meter_id, before, by_meter[meter_id], now_s)) != before:
                yield HistoryChange(meter_id, before, after)


def apply_handovers(connection: Connection, changes: Sequence[Mapping[str, Any]]) -> None:
    """Rewrite the tenures of the meters that change customer, and delete what was inferred about their customers."""
    write_histories(connection, list(plan_handovers(connection, changes)))


def write_histories(connection: Connection, changes: Sequence[HistoryChange]) -> None:
    for planned in batches(changes):
        connection.execute(delete(tenures).where(tenures.c.meter_id.in_([change.meter_id for change in planned])))
        held = [change for change in planned if change.after != NEW_HISTORY]
        if rows := [row for change in held for row in _tenure_rows(change.meter_id, change.after)]:
            connection.execute(insert(tenures), rows)
        forget_profiles(connection, [customer for change in planned for customer in change.affected_customers])


def read_histories(connection: Connection, meter_ids: Sequence[str]) -> dict[str, MeterHistory]:
    histories: dict[str, MeterHistory] = defaultdict(list)
    for row in connection.execute(select(tenures).where(tenures.c.meter_id.in_(meter_ids)).order_by("since_s")):
        holder = Holder(None, row.erased_s) if row.erased_s is not None else Holder(row.customer_id)
        renewals = [Handover(each["since_s"], holder, each["is_correction"]) for each in row.renewals or ()]
        histories[row.meter_id] += [Handover(row.since_s, holder), *renewals]
    return histories


def _periods(history: MeterHistory) -> list[tuple[Holder, int, int]]:
    starts = [stay[0] for stay in stays(history)]
    ends_s = [start.since_s for start in starts[1:]] + [FOREVER_S]
    return [(start.holder, start.since_s, until_s) for start, until_s in zip(starts, ends_s, strict=True)]


def _tenure_rows(meter_id: str, history: MeterHistory) -> list[dict[str, Any]]:
    return [
        {
            "meter_id": meter_id,
            "since_s": since_s,
            "until_s": until_s,
            "customer_id": holder.customer_id,
            "erased_s": holder.erased_s,
            "renewals": [{"since_s": each.since_s, "is_correction": each.is_correction} for each in stay[1:]],
        }
        for (holder, since_s, until_s), stay in zip(_periods(history), stays(history), strict=True)
    ]
