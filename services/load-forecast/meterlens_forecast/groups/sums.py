"""Keeps the right meters in a large group's sums. The store itself keeps their readings up to date."""

import time
from dataclasses import dataclass, replace
from functools import cached_property

from sqlalchemy import Row

from meterlens_forecast.groups import repository
from meterlens_forecast.groups.repository import GroupId
from meterlens_forecast.ml.features.summed import QuarterSums
from meterlens_forecast.service.places import Locality, commonest_locality
from meterlens_forecast.service.readings import count_customers
from meterlens_shared.errors import Conflict, NotEnoughData
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.forecast.forecasts import ForecastChannel
from meterlens_shared.series.local_time import QUARTER_HOUR_S
from meterlens_shared.store.database import batches
from meterlens_shared.store.series import group_sums as columns

MAX_DIRECT_METERS = 100  # a larger group is summed
METERS_PER_MOVE = 25  # their whole histories are read while imports wait
REQUEST_BUDGET_S = 20
CHORE_BUDGET_S = 50


class StillSumming(Conflict):
    code = "still_summing"


@dataclass(frozen=True)
class SummedGroup:
    version: str
    meters: int
    customers: int
    locality: Locality
    imported: QuarterSums
    exported: QuarterSums

    @cached_property
    def extent_s(self) -> tuple[int, int]:
        return (self.imported if len(self.imported.days) else self.exported).extent_s

    def channel(self, channel: ForecastChannel) -> QuarterSums:
        if channel != "net":
            return self.imported if channel == "import" else self.exported
        if len(self.imported.days):
            return self.imported.minus(self.exported)
        return replace(self.exported, kwh=-self.exported.kwh)  # a group of generators


def find_members(platform: Platform, group: GroupId) -> SummedGroup | list[str]:
    """Return a large group's sums, brought up to date, or the ids of a small one's meters."""
    deadline = time.monotonic() + REQUEST_BUDGET_S
    while True:
        found = _synchronise(platform, group, deadline)
        if isinstance(found, list):
            return found
        if found is not None:
            return _open(platform, group, found)


def keep_sums(platform: Platform) -> None:
    """Follow changes to the meters in every summed group, so that requests seldom have to."""
    repository.compact_meters_version(platform)
    deadline = time.monotonic() + CHORE_BUDGET_S
    for group in repository.read_summed_groups(platform):
        try:
            _synchronise(platform, group, deadline)
        except (StillSumming, NotEnoughData):  # the next turn goes on, and a request says what is missing
            continue


def _synchronise(platform: Platform, group: GroupId, deadline: float) -> Row | list[str] | None:
    """Return a summed group's state, or a small group's ids, or None if another process got in the way."""
    meters_version = repository.read_meters_version(platform)
    state = repository.read_summed_group(platform, group)
    if state and state.meters_version == meters_version and not state.has_stale:
        return state
    rows = repository.read_group(platform, group)
    if len(rows) <= MAX_DIRECT_METERS:
        if state:
            repository.drop_sums(platform, group)
        return [row.id for row in rows]

    profile = {"meters": len(rows), "customers": count_customers(rows), "locality": commonest_locality(rows)._asdict()}
    wanted = {row.id for row in rows}
    members = repository.read_members(platform, group)
    moving = sorted((wanted ^ members.keys()) | {meter_id for meter_id, is_stale in members.items() if is_stale})
    for number, meter_ids in enumerate(batches(moving, METERS_PER_MOVE)):
        repository.move_members(platform, group, meter_ids, wanted)
        if (left := len(moving) - (number + 1) * METERS_PER_MOVE) > 0 and time.monotonic() > deadline:
            raise StillSumming(
                f"{group.name} is being summed, with {left:,} of its {len(rows):,} meters to go. That goes on by "
                "itself, and is needed only once. Ask again in a few minutes.",
                meters_left=left,
            )
    repository.finish_summing(platform, group, wanted, meters_version, profile)
    state = repository.read_summed_group(platform, group)
    if state and state.meters_version:
        return state
    if time.monotonic() > deadline:
        raise StillSumming(f"{group.name} is being summed anew, since its meters have changed. Ask again in a minute.")
    return None


def _open(platform: Platform, group: GroupId, state: Row) -> SummedGroup:
    def read() -> tuple[QuarterSums, ...]:
        return tuple(
            QuarterSums(
                days,
                kwh=sums[:, columns.ENERGY] / columns.MWH_PER_KWH,
                meters=sums[:, columns.SECONDS] / QUARTER_HOUR_S,
                weight=sums[:, columns.WEIGHTED_SECONDS] / QUARTER_HOUR_S,
                by_step=sums[:, columns.STEP_SECONDS].copy(),
            )
            for days, sums in repository.read_sums(platform, group)
        )

    imported, exported = platform.cache.get(("group-sums", group.key, state.version), read)
    if not len(imported.days) and not len(exported.days):
        raise NotEnoughData(f"{group.name} has no readings. Import some with POST /v1/imports?kind=readings.")
    profile = state.profile
    locality = Locality(**profile["locality"])
    return SummedGroup(state.version, profile["meters"], profile["customers"], locality, imported, exported)
