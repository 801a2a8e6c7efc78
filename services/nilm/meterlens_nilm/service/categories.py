"""Opens the profile of each supply, from which come its categories and its equipment."""

from collections.abc import Mapping
from typing import NamedTuple

from meterlens_nilm import repository
from meterlens_nilm.ml.equipment.model import EquipmentModel
from meterlens_nilm.ml.equipment.profile import HISTORY_DAYS, Profile
from meterlens_nilm.ml.model import Model
from meterlens_nilm.repository import Snapshot
from meterlens_shared.clock import BEGINNING_S, FOREVER_S
from meterlens_shared.consumption import needs
from meterlens_shared.consumption.periods import LATEST_PERIOD_DAYS
from meterlens_shared.consumption.spans import Supply
from meterlens_shared.platform import Platform
from meterlens_shared.registry.live import Live
from meterlens_shared.schemas.common import ModelRef
from meterlens_shared.series.arrays import DAY_S

_LATEST_S = (LATEST_PERIOD_DAYS + 2) * DAY_S
_HISTORY_S = (HISTORY_DAYS + 4) * DAY_S  # with the days by which buildings lag the weather


class SupplyProfile(NamedTuple):
    supply: Supply
    profile: Profile


def equipment_ref(live: Live[Model]) -> ModelRef:
    return ModelRef(method="equipment", version=live.record.version)


def open_profiles(
    platform: Platform, snapshots: Mapping[str, Snapshot], model: EquipmentModel, since_s: int = FOREVER_S
) -> dict[str, list[SupplyProfile]]:
    """Open the supplies of each snapshot that has enough readings, in the same few queries for all.

    Only the history is read that the days from `since_s` on, and each supply's latest days, are judged by.
    """
    wanted = [
        (name, supply, min(since_s, end_s - _LATEST_S) - _HISTORY_S)
        for name, snapshot in snapshots.items()
        if needs.CATEGORIES.is_met(snapshot.readings)
        for supply in needs.CATEGORIES.supplies(snapshot.readings)
        if (end_s := fine_readings_end_s(supply)) > BEGINNING_S
    ]
    narrowed = [
        (snapshots[name], tuple(span.between(first_s, FOREVER_S) for span in supply))
        for name, supply, first_s in wanted
    ]
    profiles: dict[str, list[SupplyProfile]] = {name: [] for name in snapshots}
    for (name, supply, _), data in zip(wanted, repository.read_supply_data(platform, narrowed), strict=True):
        if data:
            profiles[name].append(SupplyProfile(supply, Profile(data, model, snapshots[name].supply_records)))
    return profiles


def fine_readings_end_s(supply: Supply) -> int:
    """Return the end of a supply's last import of an hour or shorter, or `BEGINNING_S` if it has none."""
    stretches = (stretch for span in supply for stretch in span.stretches("import"))
    return max((own.end_s for own in stretches if own.max_step_s <= needs.CATEGORIES.max_step_s), default=BEGINNING_S)
