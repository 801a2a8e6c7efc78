"""What each tariff would have cost on a customer's own year."""

from datetime import timedelta

import numpy as np

from meterlens_nilm.bills.ledger import Ledger, make_ledger
from meterlens_nilm.bills.repository import read_account, read_billed
from meterlens_nilm.bills.service import ESTIMATE_NOTE
from meterlens_nilm.tariffs import repository
from meterlens_shared.consumption.periods import Period, add_days, latest_period
from meterlens_shared.errors import NotEnoughData
from meterlens_shared.platform import Platform
from meterlens_shared.pricing import tariff_prices
from meterlens_shared.schemas.nilm.tariffs import Tariff, TariffComparison, TariffCost
from meterlens_shared.series.arrays import HOUR_S

YEAR_DAYS = 365
MIN_DAYS_READ = 28
_MIN_HOURLY_SHARE = 0.9  # of the import, for prices by time of day to be applied to it


def compare_tariffs(platform: Platform, customer_id: str) -> TariffComparison:
    """Price the customer's last year, gaps filled in, on their own tariff and on each open one in its currency."""
    billed = read_billed(platform, customer_id)
    end_s = latest_period(billed.subject).end_s
    period = Period(max(add_days(end_s, -YEAR_DAYS, billed.timezone), billed.read.start_s), end_s)
    account = read_account(platform, billed, period)
    ledger = make_ledger(account, period)
    if (days_read := ledger.read.max(axis=0) @ ledger.slots.days) < MIN_DAYS_READ - 0.01:
        raise NotEnoughData(
            f"Comparing tariffs needs {MIN_DAYS_READ} days of readings in the last year. There are {days_read:.0f}."
        )
    end = account.frame.local_time(end_s)
    held = [tariff for since, tariff in billed.schedule if since <= (end - timedelta(seconds=1)).date()]
    current = held[-1] if held else None
    tariffs = [
        tariff
        for tariff in repository.list_tariffs(platform)
        if tariff == current or (not tariff.closed and (current is None or tariff.currency == current.currency))
    ]
    is_hourly = _hourly_share(ledger) >= _MIN_HOURLY_SHARE
    costs = {tariff.id: _cost(tariff, ledger) for tariff in tariffs if is_hourly or not _follows_the_clock(tariff)}
    current_cost = costs.get(current.id) if current else None
    items = [
        TariffCost(
            tariff_id=tariff.id,
            name=tariff.name,
            currency=tariff.currency,
            is_current=tariff == current,
            cost=(cost := costs.get(tariff.id)),
            saving=None if cost is None or current_cost is None else round(current_cost - cost, 2),
            detail="Prices by time of day need readings of an hour or shorter." if cost is None else None,
        )
        for tariff in tariffs
    ]
    notes = [ESTIMATE_NOTE]
    if ledger.days < YEAR_DAYS - 1:
        notes.append(f"These are the costs of {ledger.days:.0f} days. Over all the seasons, the order may differ.")
    return TariffComparison(
        start=account.frame.local_time(period.start_s),
        end=end,
        import_kwh=round(ledger.import_kwh.sum(), 3),
        export_kwh=round(ledger.export_kwh.sum(), 3),
        estimated_kwh=round(ledger.estimated_kwh.sum(), 3),
        items=sorted(items, key=lambda item: (item.currency, item.cost is None, item.cost or 0)),
        notes=notes,
    )


def _follows_the_clock(tariff: Tariff) -> bool:
    return any((rate.start, rate.end) != ("00:00", "24:00") for rate in tariff.rates)


def _hourly_share(ledger: Ledger) -> float:
    hourly = [readings.no_longer_than(HOUR_S) for readings in ledger.account.imported]
    total_kwh = ledger.import_kwh.sum()
    return float(ledger.slots.kwh(hourly).sum() / total_kwh) if total_kwh > 0 else 1


def _cost(tariff: Tariff, ledger: Ledger) -> float:
    imported = (ledger.import_kwh + ledger.estimated_kwh).sum(axis=0)
    exported = (ledger.export_kwh + ledger.estimated_export_kwh).sum(axis=0)
    prices = tariff_prices(tariff, ledger.slots, imported, ledger.account.imported)
    prices = prices._replace(standing=prices.standing * ledger.is_customer)
    return round(float(np.sum(prices.cost(imported, exported))), 2)
