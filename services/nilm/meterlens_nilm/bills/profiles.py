"""The profiles behind a bill's categories, made from the readings and the weather fits that the bill already has."""

import numpy as np

from meterlens_nilm.bills.ledger import Account
from meterlens_nilm.bills.meters import MeteredSupply
from meterlens_nilm.ml.equipment.model import EquipmentModel
from meterlens_nilm.ml.equipment.profile import Profile
from meterlens_nilm.ml.equipment.supply import SupplyData
from meterlens_nilm.repository import Snapshot, place_of
from meterlens_nilm.service.categories import SupplyProfile, open_profiles
from meterlens_shared.consumption import needs
from meterlens_shared.platform import Platform
from meterlens_shared.series.arrays import Samples


def account_profiles(
    platform: Platform, snapshot: Snapshot, account: Account, model: EquipmentModel, since_s: int
) -> list[SupplyProfile]:
    """Open the profiles for the days from `since_s` on. They are read afresh only where the account's will not do."""
    supplies = [own for own in account.supplies if len(own.imported)]
    if not needs.CATEGORIES.is_met(snapshot.readings) or not all(map(_is_shared, supplies)):
        return open_profiles(platform, {"": snapshot}, model, since_s)[""]
    return [SupplyProfile(own.supply, Profile(_supply_data(own), model, snapshot.supply_records)) for own in supplies]


def _is_shared(own: MeteredSupply) -> bool:
    """Tell whether a profile would see the same readings as the bill does, on the same clock."""
    longest_s = (own.imported.end - own.imported.start).max()
    return bool(longest_s <= needs.CATEGORIES.max_step_s) and place_of(own.supply)[0] == own.frame.timezone


def _supply_data(own: MeteredSupply) -> SupplyData:
    response = own.weather if np.isfinite(own.temp_c).any() else None
    return SupplyData(own.imported, own.exported, Samples.empty(), *place_of(own.supply), response)
