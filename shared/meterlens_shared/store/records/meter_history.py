"""The rules by which a meter passes from one customer to the next.

A history keeps every date that it was told, renewals included, so rows can come in any order. A date moves only by a
correction, since moving it gives one person's readings to another.
"""

from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from meterlens_shared.clock import BEGINNING_S, to_time
from meterlens_shared.errors import Conflict


class Holder(NamedTuple):
    """Whose a meter is: a customer's, nobody's, or that of somebody who was erased at `erased_s`."""

    customer_id: str | None
    erased_s: int | None = None


class Handover(NamedTuple):
    """The statement that a meter is this holder's from a date. One that repeats the holder before it is a renewal."""

    since_s: int
    holder: Holder
    is_correction: bool = False  # so that a correction which is sent again does not then move the date


class Change(NamedTuple):
    """What a request or a file's row says about a meter's customer."""

    holder: Holder
    since_s: int | None = None
    corrects: bool = False


MeterHistory = list[Handover]  # in order of time, and the first is at `BEGINNING_S`

NOBODY = Holder(None)
NEW_HISTORY = [Handover(BEGINNING_S, NOBODY)]


def stays(history: MeterHistory) -> list[list[Handover]]:
    """Split a history at each change of holder, into lists of a handover and its renewals."""
    return [list(stay) for _, stay in groupby(history, attrgetter("holder"))]


def changed_history(meter_id: str, history: MeterHistory, changes: Sequence[Change], now_s: int) -> MeterHistory:
    """Apply one meter's changes from one request or file. Applying them again changes nothing."""
    restated = {Handover(change.since_s, change.holder) for change in changes if change.since_s is not None}
    for change in changes:
        if change.since_s is not None:
            dated = Handover(change.since_s, change.holder)
            if change.corrects:
                history = _corrected(meter_id, history, dated)
            else:
                history = _added(meter_id, history, dated, restated, now_s)
        elif change.corrects:
            history = _renamed(history, _stay_at(history, now_s), change.holder)
        else:
            history = _undated(history, change.holder, now_s, opens_history=bool(restated))
    return history


def _stay_at(history: MeterHistory, time_s: int) -> list[Handover]:
    return [stay for stay in stays(history) if stay[0].since_s <= time_s][-1]


def _with(history: MeterHistory, handover: Handover) -> MeterHistory:
    """Insert a handover, in place of any at its date."""
    others = [other for other in history if other.since_s != handover.since_s]
    return sorted([*others, handover], key=attrgetter("since_s"))


def _undated(history: MeterHistory, holder: Holder, now_s: int, opens_history: bool) -> MeterHistory:
    """Hand a meter over now. Its first customer owns all the past, as does an undated row among dated ones."""
    is_present_or_booked = holder == _stay_at(history, now_s)[0].holder or any(
        handover.holder == holder and handover.since_s > now_s for handover in history
    )
    is_known = any(handover.holder == holder for handover in history)
    is_erased = holder.erased_s is not None
    if is_present_or_booked or (is_known and (opens_history or is_erased)):
        return history
    owns_past = history == NEW_HISTORY or (opens_history and history[0].holder == NOBODY)
    return _with(history, Handover(BEGINNING_S if owns_past else now_s, holder))


def _added(meter_id: str, history: MeterHistory, new: Handover, restated: set[Handover], now_s: int) -> MeterHistory:
    """Add a dated handover or a renewal, unless it contradicts the history."""
    before = [handover for handover in history if handover.since_s <= new.since_s][-1]
    if before.since_s == new.since_s and before.holder == new.holder:
        return history
    if before.since_s == new.since_s and before.holder != NOBODY and new.since_s <= now_s:
        raise Conflict(
            f"Meter {meter_id!r} has another customer from {_date(new)}. Give a later `customer_since`, or none for "
            "now. If the customer of that date was wrong, add `corrects_customer`."
        )
    after = next((handover for handover in history if handover.since_s > new.since_s), None)
    moves_date = after is not None and after.holder == new.holder != before.holder
    if after and moves_date and Handover(after.since_s, after.holder) not in restated:
        raise Conflict(
            f"Meter {meter_id!r} passed to this customer at {_date(after)}, and `customer_since` is earlier. "
            "To move the date, add `corrects_customer`."
        )
    return _with(history, new)


def _corrected(meter_id: str, history: MeterHistory, new: Handover) -> MeterHistory:
    """Replace the customer of a stored date, or else move this customer's date."""
    stay = _stay_at(history, new.since_s)
    stored = next((handover for handover in stay if handover.since_s == new.since_s), None)
    if stored and stored.holder != new.holder:
        return _renamed(history, stay[stay.index(stored) :], new.holder)
    if stored and (stored.is_correction or stored == stay[0]):
        return history
    if history == NEW_HISTORY:
        return _with(history, new)
    return _moved(meter_id, history, new)


def _renamed(history: MeterHistory, wrong: list[Handover], holder: Holder) -> MeterHistory:
    if wrong[0].holder == holder:
        return history
    kept = [handover for handover in history if handover not in wrong]
    return _with(kept, Handover(wrong[0].since_s, holder, is_correction=True))


def _moved(meter_id: str, history: MeterHistory, new: Handover) -> MeterHistory:
    """Move the start of the stay that holds the new date, or of the one that follows it."""
    all_stays = stays(history)
    at = all_stays.index(_stay_at(history, new.since_s))
    own = next((stay for stay in all_stays[at : at + 2] if stay[0].holder == new.holder), None)
    if own is None:
        raise Conflict(
            f"Meter {meter_id!r} has no change of customer at {_date(new)}, and that date is neither in this "
            "customer's time nor in the time just before it. To replace a customer, give their stored "
            "`customer_since`, or none for the present one."
        )
    earliest_s, latest_s = sorted((own[0].since_s, new.since_s))
    kept = [handover for handover in history if not earliest_s <= handover.since_s <= latest_s]
    return _with(kept if earliest_s > BEGINNING_S else [*NEW_HISTORY, *kept], new)


def _date(handover: Handover) -> str:
    return to_time(handover.since_s).isoformat()
