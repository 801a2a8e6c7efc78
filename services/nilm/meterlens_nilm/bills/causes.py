"""Splits the change between two periods into causes that add up to it.

A supply's energy, gaps filled, is (the customer's days) × (its share of them in service) × (its kWh a day). A change in
the first is `more_days`, in the second a meter added or stopped, and in the third a change in use, which the categories
split further. The fill itself is taken off again as `missing_readings`, and `rest` is what is left.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from meterlens_nilm.bills.ledger import Ledger
from meterlens_shared.schemas.nilm.bills import BillCause, CauseName

WEATHER_CAUSES: tuple[CauseName, ...] = ("heating", "cooling")
EQUIPMENT_CAUSES: tuple[CauseName, ...] = ("ev_charging", "solar", "always_on")
_EXPORTING_CAUSES = ("solar", "meter_added", "meter_stopped")
MIN_COVERAGE = 0.5
_MIN_DAYS_READ = 7  # or half of a shorter period
_MIN_TOLD_SHARE = 0.8  # of the time that was read, for a category's daily rate to stand for the period
_TINY = 1e-9

Categories = Mapping[str, np.ndarray]  # one supply's kWh by name and slot; NaN where it cannot be told


class Side(NamedTuple):
    """One of the two periods, with the categories of each supply."""

    ledger: Ledger
    categories: Sequence[Categories]


@dataclass(frozen=True)
class Change:
    kwh: float
    cost: float | None
    causes: list[BillCause]
    untold: list[CauseName]  # categories that were sought and could not be told for some supply
    is_rest_known: bool  # whether `rest` is free of every category

    def kwh_of(self, name: CauseName) -> float:
        return sum(cause.kwh for cause in self.causes if cause.name == name)


def is_well_read(ledger: Ledger) -> bool:
    """Tell whether enough was read to speak of the period's use."""
    days_read = ledger.read.max(axis=0) @ ledger.slots.days
    return ledger.coverage >= MIN_COVERAGE and days_read >= min(_MIN_DAYS_READ, ledger.days / 2)


def explain_change(now: Side, before: Side, names: Sequence[CauseName]) -> Change:
    """Explain `now` less `before`, which both have readings, by those of the categories `names` that can be told."""
    new = now.ledger
    old = before.ledger
    pricing = _Pricing(now, before) if _have_one_currency(new, old) else None
    kwh: dict[CauseName, float] = defaultdict(float)
    cost: dict[CauseName, float] = defaultdict(float)
    untold: set[CauseName] = set()

    more_days = new.days / old.days - 1
    kwh["more_days"] = more_days * (old.net_kwh + old.estimated_net_kwh)
    kwh["missing_readings"] = old.estimated_net_kwh - new.estimated_net_kwh
    if pricing:
        cost["more_days"] = more_days * (old.cost(old.prices) + old.estimated_cost)
        cost["missing_readings"] = old.estimated_cost - new.estimated_cost
        cost["price"] = new.cost(new.prices) - new.cost(pricing.as_before)
        kwh["price"] = 0
    for index in range(len(new.account.supplies)):
        new_share, old_share = (_days_in_service(own, index) / own.days for own in (new, old))
        parts: dict[CauseName, float] = {}
        if new_share > old_share + _TINY:
            parts["meter_added"] = new.days * (new_share - old_share) * _daily_kwh(new, index)
        elif new_share < old_share - _TINY:
            parts["meter_stopped"] = new.days * (new_share - old_share) * _daily_kwh(old, index)
        if common_days := new.days * min(new_share, old_share):
            changes = _daily_changes(now, before, index, names)
            parts |= {name: common_days * change for name, change in changes.items() if np.isfinite(change)}
            untold |= set(names) - set(parts)
        for name, part_kwh in parts.items():
            kwh[name] += part_kwh
            cost[name] += part_kwh * pricing.per_kwh(name, index) if pricing else 0

    causes = [
        BillCause(name=name, kwh=round(own, 3) + 0.0, cost=round(cost[name], 2) + 0.0 if pricing else None)
        for name, own in kwh.items()
        if name in names or round(own, 3) or round(cost[name], 2)
    ]
    change_kwh = round(rounded_net_kwh(new) - rounded_net_kwh(old), 3)
    change_cost = round(rounded_cost(new) - rounded_cost(old), 2) if pricing else None
    rest_kwh = round(change_kwh - sum(cause.kwh for cause in causes), 3)
    rest_cost = None if change_cost is None else round(change_cost - sum(cause.cost or 0 for cause in causes), 2)
    causes.append(BillCause(name="rest", kwh=rest_kwh, cost=rest_cost))
    causes.sort(key=lambda cause: -abs(cause.kwh))
    is_rest_known = {*WEATHER_CAUSES, *EQUIPMENT_CAUSES} <= set(names) - untold
    return Change(change_kwh, change_cost, causes, [name for name in names if name in untold], is_rest_known)


def rounded_net_kwh(ledger: Ledger) -> float:
    """Return import less export as a reply shows them, so that its figures add up to the last digit."""
    return float(round(ledger.import_kwh.sum(), 3) - round(ledger.export_kwh.sum(), 3))


def rounded_charges(ledger: Ledger) -> tuple[float, float, float]:
    """Return the charges for energy and standing, and the credit for export, as a reply shows them."""
    prices = ledger.prices
    energy = ledger.import_kwh.sum(axis=0) @ prices.import_per_kwh
    credit = ledger.export_kwh.sum(axis=0) @ prices.export_per_kwh
    return round(float(energy), 2), round(float(prices.standing.sum()), 2), round(float(credit), 2)


def rounded_cost(ledger: Ledger) -> float:
    energy, standing, credit = rounded_charges(ledger)
    return round(energy + standing - credit, 2)


def _have_one_currency(new: Ledger, old: Ledger) -> bool:
    return bool(new.tariffs and old.tariffs) and new.tariffs[0].currency == old.tariffs[0].currency


def _days_in_service(ledger: Ledger, index: int) -> float:
    return float(ledger.in_service[index] @ ledger.slots.days)


def _daily_kwh(ledger: Ledger, index: int) -> float:
    kwh = ledger.import_kwh + ledger.estimated_kwh - ledger.export_kwh - ledger.estimated_export_kwh
    return float(kwh[index].sum()) / _days_in_service(ledger, index)


def _daily_changes(now: Side, before: Side, index: int, names: Sequence[CauseName]) -> dict[CauseName, float]:
    """Find how each category's kWh a day changed for one supply, or NaN."""
    ledgers = now.ledger, before.ledger
    if not names or not all(map(is_well_read, ledgers)):
        return {}
    # The weather's part comes from one fit for both periods. Two fits would differ even in the same weather.
    periods = [slice(ledger.frame_days[0], ledger.frame_days[-1] + 1) for ledger in ledgers]
    thermal = now.ledger.account.supplies[index].weather.compared(*periods)
    rates = []
    for (ledger, categories), days, by_day in zip((now, before), periods, thermal, strict=True):
        read_days = ledger.read[index] * ledger.slots.days
        by_slot = dict(categories[index])
        for name, day_kwh in zip(WEATHER_CAUSES, by_day, strict=True):
            by_slot[name] = day_kwh[ledger.frame_days - days.start] * read_days
        rates.append({name: _daily_rate(by_slot[name], read_days) for name in names if name in by_slot})
    return {name: rates[0][name] - rates[1][name] for name in names if name in rates[0] and name in rates[1]}


def _daily_rate(kwh: np.ndarray, read_days: np.ndarray) -> float:
    told_days = read_days[np.isfinite(kwh)].sum()
    return float(np.nansum(kwh) / told_days) if told_days > _MIN_TOLD_SHARE * read_days.sum() else np.nan


class _Pricing:
    """Prices both periods as the earlier one was priced, so that a change of price is a cause of its own."""

    def __init__(self, now: Side, before: Side) -> None:
        old = before.ledger
        slots = now.ledger.slots
        # Each slot keeps its weekday and time, and takes the tariff and season of its place in the earlier period.
        served = np.flatnonzero(old.is_customer)
        place = served[np.arange(len(slots.dates)) * len(served) // len(slots.dates)]
        self.as_before = now.ledger.prices_on(replace(slots, months=old.slots.months[place]), old.slots.dates[place])
        self._sides = now, before
        self._import_per_kwh = np.r_[self.as_before.import_per_kwh, old.prices.import_per_kwh]
        self._export_per_kwh = np.r_[self.as_before.export_per_kwh, old.prices.export_per_kwh]

    def per_kwh(self, name: CauseName, index: int) -> float:
        """Return the mean price at the times when a cause drew energy from a supply, or else when the supply did."""
        imported = np.concatenate([side.ledger.import_kwh[index] for side in self._sides])
        exported = np.concatenate([side.ledger.export_kwh[index] for side in self._sides])
        own = np.concatenate(
            [side.categories[index].get(name, np.zeros(len(side.ledger.slots.days))) for side in self._sides]
        )
        own = np.abs(np.nan_to_num(own))
        if name not in _EXPORTING_CAUSES:
            exported = np.zeros(len(own))
        if not own.any():
            own = np.abs(imported) + exported
        # What left the home earns the export price, and the rest of the panels' output saves the import price.
        exported = np.minimum(exported, own)
        value = (own - exported) @ self._import_per_kwh + exported @ self._export_per_kwh
        return float(value / max(own.sum(), _TINY))
