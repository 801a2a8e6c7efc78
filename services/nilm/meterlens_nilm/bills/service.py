"""A customer's bill: what was read and what it costs, against the period before and against last year."""

from collections.abc import Iterator, Sequence

import numpy as np

from meterlens_nilm.bills import repository
from meterlens_nilm.bills.causes import (
    EQUIPMENT_CAUSES,
    WEATHER_CAUSES,
    Categories,
    Change,
    Side,
    explain_change,
    is_well_read,
    rounded_charges,
    rounded_cost,
)
from meterlens_nilm.bills.ledger import Account, Ledger, make_ledger
from meterlens_nilm.bills.periods import BillPeriods, BillQuery, choose_periods
from meterlens_nilm.bills.profiles import account_profiles
from meterlens_nilm.bills.projection import MAX_DAYS_AHEAD, RECENT_DAYS, project
from meterlens_nilm.bills.repository import Billed
from meterlens_nilm.bills.sentences import date_in_words, days_in_words, describe_change, describe_period
from meterlens_nilm.ml.categories import category_totals
from meterlens_nilm.ml.equipment.supply import overlapping
from meterlens_nilm.ml.model import Model
from meterlens_nilm.models import MODELS
from meterlens_nilm.service.categories import SupplyProfile
from meterlens_nilm.service.summaries import prepare_summary
from meterlens_shared.clock import BEGINNING_S, FOREVER_S, now, to_seconds, to_time
from meterlens_shared.consumption.periods import Period, latest_period
from meterlens_shared.consumption.spans import Supply
from meterlens_shared.errors import NotEnoughData
from meterlens_shared.platform import Platform
from meterlens_shared.registry.live import Live
from meterlens_shared.schemas.common import is_stale
from meterlens_shared.schemas.data.records import Customer
from meterlens_shared.schemas.nilm.bills import Bill, BillCost, BillPeriod, CauseName, EarlierBill
from meterlens_shared.series.arrays import DAY_S, HOUR_S
from meterlens_shared.series.local_time import step_edges

ESTIMATE_NOTE = "Costs are estimates from the readings and the stored tariffs, not invoices."
_MAX_MISSING_SHARE = 0.02  # of the earlier period's energy, for a change to be given in percent
_MIN_WEATHER_SHARE = 0.8  # of a period's days, for it to have a mean temperature
_UNTOLD = {
    "heating": "heating",
    "cooling": "cooling",
    "ev_charging": "EV charging",
    "solar": "solar output",
    "always_on": "always-on use",
}


def get_bill(platform: Platform, customer_id: str, query: BillQuery) -> Bill:
    """Make a customer's bill. One who opted out gets its figures, and no cause that is inferred from their habits."""
    billed = repository.read_billed(platform, customer_id)
    periods = choose_periods(billed.subject, query)
    now_s = to_seconds(now())
    today_s = min(int(step_edges(now_s, now_s + 1, "day", billed.timezone)[0]), periods.billed.end_s)
    names = _inferred_causes(billed.customer)
    live = MODELS.live(platform)
    key = ("bill", periods, today_s, names, billed.schedule, billed.snapshot.version, live.identity)
    bill = platform.cache.get(key, lambda: _make_bill(platform, billed, periods, today_s, names, live))
    return bill.model_copy(update={"stale": is_stale(bill.data_until)})  # it changes with the clock alone


def _inferred_causes(customer: Customer) -> tuple[CauseName, ...]:
    if customer.opted_out:
        return ()
    return WEATHER_CAUSES if customer.customer_class == "business" else WEATHER_CAUSES + EQUIPMENT_CAUSES


def _make_bill(
    platform: Platform,
    billed: Billed,
    periods: BillPeriods,
    today_s: int,
    names: Sequence[CauseName],
    live: Live[Model],
) -> Bill:
    latest_s = billed.read.end_s
    under_way = periods.under_way
    if under_way and under_way.end_s > latest_s + MAX_DAYS_AHEAD * DAY_S:
        under_way = None
    times = [*periods.billed, *periods.previous, *periods.last_year]
    if under_way:
        times += [*under_way, latest_s - RECENT_DAYS * DAY_S]
    account = repository.read_account(platform, billed, Period(min(times), max(times)), today_s)
    ledger = make_ledger(account, periods.billed)
    if not ledger.has_readings:
        first, last = (to_time(time_s).isoformat() for time_s in billed.read)
        raise NotEnoughData(f"This customer has no readings in that period. Theirs lie between {first} and {last}.")
    profiles = []
    if set(names) >= set(EQUIPMENT_CAUSES):
        profiles = account_profiles(platform, billed.snapshot, account, live.model.equipment, min(times))
        if periods.billed == latest_period(billed.subject):
            prepare_summary(platform, billed.snapshot, profiles, live)
    present = _with_categories(ledger, profiles)
    figures = _figures(ledger)
    untold: set[CauseName] = set()

    def compare(period: Period, then: str) -> tuple[EarlierBill | None, str | None]:
        earlier = make_ledger(account, period) if period.end_s > billed.read.start_s else None
        if period.end_s > periods.billed.start_s:
            return None, f"There is no comparison with {then}, because this period is longer than a year."
        if earlier is None or not earlier.has_readings:
            return None, f"There is no comparison with {then}, because {_why_unread(billed, account, period)}."
        change = explain_change(present, _with_categories(earlier, profiles), names)
        if period is periods.previous:
            untold.update(change.untold)
        return _earlier_bill(ledger, figures, earlier, change, then), None

    previous_days = (periods.previous.end_s - periods.previous.start_s) / DAY_S
    previous, previous_detail = compare(periods.previous, f"the {days_in_words(previous_days)} before")
    last_year, last_year_detail = compare(periods.last_year, "the same days a year earlier")
    projection = project(account, under_way, latest_s) if under_way else None
    until = account.frame.local_time(ledger.slots.edges[1:][ledger.is_customer > 0][-1])
    opening = describe_period(figures, ledger.days_with_gaps, until)
    notes = list(_notes(ledger, names, untold))
    if periods.under_way and not projection:
        notes.append(
            "There is no projection: it needs a meter in service with a week of recent readings, and a period that"
            f" ends within {MAX_DAYS_AHEAD} days of them."
        )
    return Bill(
        **dict(figures),
        data_until=to_time(latest_s),
        stale=False,
        summary=f"{opening} {previous.sentence if previous else previous_detail}",
        causes=previous.causes if previous else [],
        previous=previous,
        previous_detail=previous_detail,
        last_year=last_year,
        last_year_detail=last_year_detail,
        projection=projection,
        meter_ids=_meters_read(billed, periods.billed),
        notes=notes,
    )


def _meters_read(billed: Billed, period: Period) -> list[str]:
    spans = (span.between(*period) for supply in billed.subject.supplies for span in supply)
    return sorted({span.meter.id for span in spans if span.stretches("import") or span.stretches("export")})


def _why_unread(billed: Billed, account: Account, period: Period) -> str:
    local_time = account.frame.local_time
    if (since_s := min(tenure.since_s for tenure in billed.subject.tenures)) >= period.end_s:
        return f"you have been the customer here only since {date_in_words(local_time(since_s))}"
    if billed.read.start_s >= period.end_s:
        return f"the readings begin on {date_in_words(local_time(billed.read.start_s))}"
    return "there are no readings from then"


def _with_categories(ledger: Ledger, profiles: Sequence[SupplyProfile]) -> Side:
    """Split a period's readings by category, for the supplies that have a profile."""

    def categories(supply: Supply) -> Categories:
        profile = next((own.profile for own in profiles if own.supply == supply), None)
        if profile is None:
            return {}
        totals = category_totals(profile, ledger.slots.edges, BEGINNING_S, FOREVER_S)
        # Readings that are too long to be split are in no category, which is not the same as using none.
        return {name: np.where(totals.covered_s > 0, kwh, np.nan) for name, kwh in totals.kwh.items()}

    return Side(ledger, [categories(own.supply) for own in ledger.account.supplies])


def _figures(ledger: Ledger) -> BillPeriod:
    frame = ledger.account.frame
    return BillPeriod(
        start=frame.local_time(ledger.period.start_s),
        end=frame.local_time(ledger.period.end_s),
        days=round(ledger.days, 3),
        import_kwh=round(ledger.import_kwh.sum(), 3),
        export_kwh=round(ledger.export_kwh.sum(), 3),
        estimated_kwh=round(ledger.estimated_kwh.sum(), 3),
        estimated_export_kwh=round(ledger.estimated_export_kwh.sum(), 3),
        coverage=round(ledger.coverage, 4),
        mean_temp_c=_mean_temp_c(ledger),
        cost=_cost(ledger),
    )


def _mean_temp_c(ledger: Ledger) -> float | None:
    main = ledger.account.supplies[ledger.import_kwh.sum(axis=1).argmax()]
    temp_c = main.temp_c[ledger.frame_days[ledger.is_customer > 0]]
    return round(float(np.nanmean(temp_c)), 1) if np.isfinite(temp_c).mean() >= _MIN_WEATHER_SHARE else None


def _cost(ledger: Ledger) -> BillCost | None:
    if not ledger.tariffs:
        return None
    energy, standing, export_credit = rounded_charges(ledger)
    return BillCost(
        currency=ledger.tariffs[0].currency,
        tariff_ids=[tariff.id for tariff in ledger.tariffs],
        total=rounded_cost(ledger),
        energy=energy,
        standing=standing,
        export_credit=export_credit,
        estimated=round(ledger.estimated_cost, 2),
    )


def _earlier_bill(ledger: Ledger, figures: BillPeriod, earlier: Ledger, change: Change, then: str) -> EarlierBill:
    before = _figures(earlier)
    is_fair = is_well_read(ledger) and is_well_read(earlier)
    sentence = f"There are too few readings for a fair comparison with {then}."
    if is_fair:
        sentence = describe_change(change, figures, before, then)
    is_complete = abs(change.kwh_of("missing_readings")) <= _MAX_MISSING_SHARE * earlier.net_kwh
    return EarlierBill(
        **dict(before),
        change_kwh=change.kwh,
        change_pct=round(100 * change.kwh / earlier.net_kwh, 1)
        if is_fair and is_complete and earlier.net_kwh
        else None,
        change_cost=change.cost,
        causes=change.causes,
        sentence=sentence,
    )


def _notes(ledger: Ledger, names: Sequence[CauseName], untold: set[CauseName]) -> Iterator[str]:
    if not names:
        yield "The customer has opted out of profiling, so changes in their use are not split by cause."
    for group, needs in (
        (WEATHER_CAUSES, "the site's weather, and enough weeks of daily or finer readings in weather like this"),
        (EQUIPMENT_CAUSES, "some weeks of readings of an hour or shorter"),
    ):
        if lacking := [_UNTOLD[name] for name in group if name in untold]:
            yield f"Any change in {' or '.join(lacking)} could not be told and is within the rest. That needs {needs}."
    start_s, end_s = ledger.period
    near = [overlapping(own, start_s, end_s) for own in ledger.account.imported]
    long = [own[own.end - own.start > HOUR_S] for own in near]
    if any(((own.start < start_s) | (own.end > end_s)).any() for own in long):
        yield "A reading lies across the period's start or end, and is shared out by time."
    if ledger.tariffs:
        yield ESTIMATE_NOTE
        if any(map(len, long)) and any(tariff.rates for tariff in ledger.tariffs):
            yield "Some readings are longer than an hour, and are priced as if their use had been even."
    elif ledger.account.schedule:
        yield "There is no cost, because tariffs of one currency do not cover the whole period."
