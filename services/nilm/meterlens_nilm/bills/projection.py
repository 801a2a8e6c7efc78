"""Projects a period to its end, by carrying on the last two weeks' use at each time of the week."""

import numpy as np

from meterlens_nilm.bills.ledger import Account, Ledger, make_ledger, tariffs_on
from meterlens_shared.consumption.periods import Period
from meterlens_shared.pricing import Slots, schedule_prices
from meterlens_shared.schemas.nilm.bills import BillProjection
from meterlens_shared.series.arrays import DAY_S
from meterlens_shared.series.local_time import QUARTER_HOUR_S

LEVEL = 80
MAX_DAYS_AHEAD = 100
RECENT_DAYS = 14
_MIN_DAYS_READ = 7
_SLOTS_PER_DAY = DAY_S // QUARTER_HOUR_S
# A home's own past errors count beside this many days of the usual one, as the log of a ratio.
_USUAL_ERROR = 0.25
_USUAL_ERROR_DAYS = 60


def project(account: Account, period: Period, latest_s: int) -> BillProjection | None:
    """Project a period past `latest_s`, where the readings end. Return None if under a week was read lately."""
    recent = make_ledger(account, Period(latest_s - RECENT_DAYS * DAY_S, latest_s))
    ledger = make_ledger(account, period)
    slots = ledger.slots
    edges = np.maximum(slots.edges, latest_s)
    # The share of each slot that is still to come, for each supply that goes on.
    ahead = np.array(
        [
            np.diff(np.minimum(edges, supply.supply[-1].tenure.until_s)) * (supply.in_service.end_s >= latest_s)
            for supply in account.supplies
        ]
    ) / np.diff(slots.edges)
    goes_on = ahead.any(axis=1)
    if not goes_on.any() or recent.read[goes_on].max(axis=0) @ recent.slots.days < _MIN_DAYS_READ:
        return None

    behind = 1 - np.diff(edges) / np.diff(slots.edges)
    import_so_far = (ledger.import_kwh + ledger.estimated_kwh * behind).sum(axis=0)
    export_so_far = (ledger.export_kwh + ledger.estimated_export_kwh * behind).sum(axis=0)
    import_ahead = (_carried_on(recent, recent.import_kwh + recent.estimated_kwh, slots) * ahead).sum(axis=0)
    export_ahead = (_carried_on(recent, recent.export_kwh + recent.estimated_export_kwh, slots) * ahead).sum(axis=0)
    is_customer = np.minimum(ledger.is_customer * behind + ahead.max(axis=0), 1)
    tariffs = tariffs_on(account.schedule, slots.dates[is_customer > 0])

    error = _log_error(account, goes_on, int(np.ceil(ahead.max(axis=0) @ slots.days)))
    kwh = []
    costs = []
    for factor in np.exp([-error, 0, error]):
        imported = import_so_far + import_ahead * factor
        exported = export_so_far + export_ahead / factor
        kwh.append(round(imported.sum() - exported.sum(), 1))
        if tariffs:
            prices = schedule_prices(account.schedule, slots, imported, account.imported)
            cost = prices._replace(standing=prices.standing * is_customer).cost(imported, exported)
            costs.append(round(np.nansum(cost), 2))
    return BillProjection(
        start=account.frame.local_time(period.start_s),
        end=account.frame.local_time(period.end_s),
        level=LEVEL,
        lower_kwh=min(kwh),
        kwh=kwh[1],
        upper_kwh=max(kwh),
        currency=tariffs[0].currency if tariffs else None,
        lower_cost=min(costs, default=None),
        cost=costs[1] if costs else None,
        upper_cost=max(costs, default=None),
    )


def _time_of_week(slots: Slots) -> np.ndarray:
    return slots.weekdays * _SLOTS_PER_DAY + slots.minutes * 60 // QUARTER_HOUR_S


def _carried_on(recent: Ledger, kwh: np.ndarray, slots: Slots) -> np.ndarray:
    """Give each supply, in each slot, its recent mean power at that time of the week, or else at any time."""
    known = _time_of_week(recent.slots)
    carried = []
    for own_kwh, seconds in zip(kwh, recent.in_service * np.diff(recent.slots.edges), strict=True):
        sums, totals = (np.bincount(known, values, 7 * _SLOTS_PER_DAY) for values in (own_kwh, seconds))
        per_second = np.where(totals > 0, sums / np.maximum(totals, 1), sums.sum() / max(totals.sum(), 1))
        carried.append(per_second[_time_of_week(slots)] * np.diff(slots.edges))
    return np.array(carried)


def _log_error(account: Account, goes_on: np.ndarray, days_ahead: int) -> float:
    """Find the error that this projection would have kept within, `LEVEL` percent of the time, in the past year."""
    kw = np.sum([supply.series.days.kw for supply, own in zip(account.supplies, goes_on, strict=True) if own], axis=0)
    kw = kw[kw > 0][-365:]
    if len(kw) < RECENT_DAYS + days_ahead:
        return _USUAL_ERROR
    sums = np.r_[0, np.cumsum(kw)]
    day = np.arange(RECENT_DAYS, len(kw) - days_ahead + 1)
    ratios = (sums[day + days_ahead] - sums[day]) / days_ahead / ((sums[day] - sums[day - RECENT_DAYS]) / RECENT_DAYS)
    own = np.percentile(np.abs(np.log(ratios)), LEVEL)
    return float(np.average([own, _USUAL_ERROR], weights=[len(day), _USUAL_ERROR_DAYS]))
