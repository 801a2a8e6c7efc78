"""A period's energy by supply and quarter-hour, with what was read kept apart from what is estimated, and its cost."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from meterlens_nilm.bills.meters import MeteredSupply
from meterlens_nilm.ml.equipment.supply import overlapping
from meterlens_shared.consumption.frame import Frame
from meterlens_shared.consumption.periods import Period
from meterlens_shared.pricing import Prices, Schedule, Slots, schedule_prices, slots_of, tariff_indexes
from meterlens_shared.schemas.nilm.tariffs import Tariff
from meterlens_shared.series.arrays import HOUR_S, Intervals
from meterlens_shared.series.local_time import resample


@dataclass(frozen=True)
class Account:
    """What a customer's bills are made from. The frame covers every period that is asked about."""

    frame: Frame
    supplies: Sequence[MeteredSupply]
    schedule: Schedule

    @property
    def imported(self) -> list[Intervals]:
        return [supply.imported for supply in self.supplies]


@dataclass(frozen=True)
class Ledger:
    """Arrays are supplies × slots."""

    account: Account
    period: Period
    slots: Slots
    in_service: np.ndarray  # the share of the slot, 0 to 1
    read: np.ndarray  # likewise
    import_kwh: np.ndarray
    export_kwh: np.ndarray
    estimated_kwh: np.ndarray
    estimated_export_kwh: np.ndarray

    @cached_property
    def is_customer(self) -> np.ndarray:
        """The share of each slot in which some meter was in service."""
        return self.in_service.max(axis=0)

    @cached_property
    def frame_days(self) -> np.ndarray:
        """Each slot's day in the account's frame."""
        return np.searchsorted(self.account.frame.edges["day"], self.slots.edges[:-1], "right") - 1

    @property
    def days(self) -> float:
        return float(self.is_customer @ self.slots.days)

    @property
    def has_readings(self) -> bool:
        return bool(self.read.any())

    @property
    def coverage(self) -> float:
        return float((self.read @ self.slots.days).sum() / (self.in_service @ self.slots.days).sum())

    @property
    def days_with_gaps(self) -> float:
        """The time in which any meter lacks readings."""
        return float((self.in_service - self.read).max(axis=0) @ self.slots.days)

    @property
    def net_kwh(self) -> float:
        return float(self.import_kwh.sum() - self.export_kwh.sum())

    @property
    def estimated_net_kwh(self) -> float:
        return float(self.estimated_kwh.sum() - self.estimated_export_kwh.sum())

    @cached_property
    def tariffs(self) -> list[Tariff]:
        """The tariffs that held, or none unless they cover the customer's whole time here in one currency."""
        return tariffs_on(self.account.schedule, self.slots.dates[self.is_customer > 0])

    @cached_property
    def prices(self) -> Prices:
        """The prices of the period's own tariffs. It must have some."""
        return self.prices_on(self.slots)

    def prices_on(self, slots: Slots, dates: np.ndarray | None = None) -> Prices:
        """Price the readings as if the slots' seasons were those of `slots`, and their tariffs those of `dates`."""
        account = self.account
        prices = schedule_prices(account.schedule, slots, self.import_kwh.sum(axis=0), account.imported, dates)
        per_kwh, export_per_kwh, standing = np.nan_to_num(prices)
        return Prices(per_kwh, export_per_kwh, standing * self.is_customer)

    def cost(self, prices: Prices) -> float:
        """Return the cost of the readings, with the standing charge."""
        return float(prices.cost(self.import_kwh.sum(axis=0), self.export_kwh.sum(axis=0)).sum())

    @property
    def estimated_cost(self) -> float:
        import_cost = self.estimated_kwh.sum(axis=0) @ self.prices.import_per_kwh
        return float(import_cost - self.estimated_export_kwh.sum(axis=0) @ self.prices.export_per_kwh)


def tariffs_on(schedule: Schedule, dates: np.ndarray) -> list[Tariff]:
    """List the tariffs of these local dates in order, or none unless tariffs of one currency cover them all."""
    indexes = np.unique(tariff_indexes(schedule, dates))
    if (indexes < 0).any():
        return []
    tariffs = [schedule[index][1] for index in indexes]
    return tariffs if len({tariff.currency for tariff in tariffs}) == 1 else []


def make_ledger(account: Account, period: Period) -> Ledger:
    """Lay out a period. A reading that lies across its start or end is shared out by time."""
    slots = slots_of(*period, account.frame.timezone)
    by_supply = np.array([_supply_rows(supply, slots.edges) for supply in account.supplies])
    return Ledger(account, period, slots, *by_supply.swapaxes(0, 1))


def _supply_rows(supply: MeteredSupply, edges: np.ndarray) -> list[np.ndarray]:
    """Return one supply's row of each of a ledger's arrays."""
    seconds = np.diff(edges)
    in_service = np.diff(np.clip(edges, *supply.in_service)) / seconds
    imported = resample(overlapping(supply.imported, edges[0], edges[-1]), edges)
    exported = resample(overlapping(supply.exported, edges[0], edges[-1]), edges)
    read = imported.coverage if supply.has_import else exported.coverage
    estimated_kwh = np.zeros(len(seconds))
    estimated_export_kwh = np.zeros(len(seconds))
    hour = np.searchsorted(supply.frame.edges["hour"], edges[:-1], "right") - 1
    if (unread := in_service - imported.coverage).any():
        estimated_kwh = supply.likely_import_kw[hour] * unread * seconds / HOUR_S
    if len(supply.exported):
        # On a day with some export, a slot that has only import exported nothing.
        day = supply.frame.hour_day[hour]
        has_export = resample(supply.exported, supply.frame.edges["day"]).coverage[day] > 0
        unread = in_service - np.maximum(exported.coverage, has_export * imported.coverage)
        estimated_export_kwh = supply.likely_export_kw[hour] * unread * seconds / HOUR_S
    kwh = np.nan_to_num([imported.kwh, exported.kwh])
    return [in_service, read, *kwh, estimated_kwh, estimated_export_kwh]
