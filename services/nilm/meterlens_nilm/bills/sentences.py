"""A bill in words that an agent can read out."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from meterlens_nilm.bills.causes import Change
from meterlens_shared.schemas.nilm.bills import BillCause, BillPeriod, CauseName

# For a cause that raised the bill, and for one that lowered it.
_CAUSES: dict[CauseName, tuple[str, str]] = {
    "heating": ("more heating", "less heating"),
    "cooling": ("more cooling", "less cooling"),
    "ev_charging": ("more electric car charging", "less electric car charging"),
    "solar": ("less solar output", "more solar output"),
    "always_on": ("more use by things that are always on", "less use by things that are always on"),
    "more_days": ("having more days", "having fewer days"),
    "meter_added": ("a meter that was added", "a meter that was added"),
    "meter_stopped": ("a meter that stopped", "a meter that stopped"),
    "missing_readings": ("readings that were missing then", "readings that are missing now"),
    "rest": ("more everyday use", "less everyday use"),
}
_SYMBOLS = {"GBP": "£", "EUR": "€", "CNY": "¥", "JPY": "¥", "INR": "₹", "KRW": "₩"} | dict.fromkeys(
    ("USD", "CAD", "AUD", "NZD", "SGD", "HKD"), "$"
)
_SAME_SHARE = 0.03  # of the earlier period's energy: a change within it is none, and so is a cause
_MIN_SECOND_SHARE = 0.4  # of the main cause, for another to be named
_MIN_PRICE_SHARE = 0.02  # of the earlier cost, for a change of price to be named


def date_in_words(time: datetime, with_year: bool = True) -> str:
    return f"{time.day} {time:%B %Y}" if with_year else f"{time.day} {time:%B}"


def kwh_in_words(kwh: float) -> str:
    return f"{abs(kwh):,.0f} kWh" if abs(kwh) >= 10 else f"{round(abs(kwh), 1):g} kWh"


def money_in_words(amount: float, currency: str) -> str:
    """Write an estimate as it would be said: with the currency's symbol, and in whole units from 10 up."""
    number = f"{abs(amount):,.{0 if abs(amount) >= 10 else 2}f}"
    return _SYMBOLS[currency] + number if currency in _SYMBOLS else f"{number} {currency}"


def days_in_words(days: float) -> str:
    count, unit = (round(days), "day") if days >= 0.98 else (max(round(24 * days), 1), "hour")
    return f"{count} {unit}" + "s" * (count != 1)


def describe_period(bill: BillPeriod, days_with_gaps: float, until: datetime) -> str:
    """Say what was read up to `until`, what it costs and what is missing."""
    last = until - timedelta(seconds=1)
    when = f"From {date_in_words(bill.start, bill.start.year != last.year)} to {date_in_words(last)}"
    if bill.start.date() == last.date():
        when = f"On {date_in_words(last)}"
    what = f"you used {kwh_in_words(bill.import_kwh)}"
    if bill.import_kwh < 0:  # a meter that gives export as negative import
        what = f"you sent back {kwh_in_words(bill.export_kwh - bill.import_kwh)} more than you took from the grid"
    elif bill.export_kwh:
        what = f"you took {kwh_in_words(bill.import_kwh)} from the grid and sent back {kwh_in_words(bill.export_kwh)}"
    if cost := bill.cost:
        amount = f"about {money_in_words(cost.total, cost.currency)}"
        what += f", which comes to {amount}" if cost.total >= 0 else f", which leaves {amount} in your favour"
    if bill.estimated_kwh >= max(1, 0.01 * bill.import_kwh):
        what += (
            f"; readings are missing for {days_in_words(days_with_gaps)}, in which you probably used another"
            f" {kwh_in_words(bill.estimated_kwh)}"
        )
    return f"{when} {what}."


def describe_change(change: Change, now: BillPeriod, before: BillPeriod, then: str) -> str:
    """Say how the bill differs from that of `then`, such as "the 30 days before", and mainly why."""
    opening = "After export, that" if now.export_kwh or before.export_kwh else "That"
    small_kwh = _SAME_SHARE * (abs(before.import_kwh) + before.export_kwh)
    causes = [cause for cause in change.causes if abs(cause.kwh) > small_kwh]
    if abs(change.kwh) <= small_kwh:
        sentence = f"{opening} is about the same as in {then}"
        if named := [cause for cause in causes if cause.name != "rest"]:
            sentence += f", despite {_cause_in_words(named[0])}"
    else:
        sentence = f"{opening} is {kwh_in_words(change.kwh)} {'more' if change.kwh > 0 else 'less'} than in {then}"
        sentence += _reasons(change, causes)
    price = sum(cause.cost or 0 for cause in change.causes if cause.name == "price")
    if before.cost and abs(price) > _MIN_PRICE_SHARE * abs(before.cost.total):
        sentence += f"; a change of price {'added' if price > 0 else 'saved'} about "
        sentence += money_in_words(price, before.cost.currency)
    return f"{sentence}."


def _reasons(change: Change, large: Sequence[BillCause]) -> str:
    """Name the largest cause that goes the change's way, and one more if it is nearly as large."""
    main = next(cause for cause in change.causes if cause.kwh * change.kwh > 0)
    # While heating or an EV may hide in the rest, it cannot be called everyday use.
    others = [cause for cause in large if cause is not main and (cause.name != "rest" or change.is_rest_known)]
    is_unknown = main.name == "rest" and not change.is_rest_known
    reasons = (
        ", mainly for reasons that cannot be told apart"
        if is_unknown
        else f", mainly because of {_cause_in_words(main)}"
    )
    if others and abs(others[0].kwh) >= _MIN_SECOND_SHARE * abs(main.kwh):
        link = "partly because of" if others[0].kwh * change.kwh > 0 else "despite"
        reasons += f" and {link} {_cause_in_words(others[0])}"
    return reasons


def _cause_in_words(cause: BillCause) -> str:
    return f"{_CAUSES[cause.name][cause.kwh < 0]} (about {kwh_in_words(cause.kwh)})"
