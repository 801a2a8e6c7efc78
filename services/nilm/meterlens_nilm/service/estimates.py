"""Chooses the kind of estimate that a customer's or a meter's data allows, and opens its sources."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from meterlens_nilm import repository
from meterlens_nilm.ml.model import Model
from meterlens_nilm.ml.reliability import grade_appliances
from meterlens_nilm.models import MODELS
from meterlens_nilm.repository import Owner, Snapshot
from meterlens_nilm.service.categories import SupplyProfile, equipment_ref, fine_readings_end_s, open_profiles
from meterlens_nilm.service.sources import ApplianceSource, CategorySource, Source
from meterlens_shared.clock import FOREVER_S
from meterlens_shared.consumption import needs
from meterlens_shared.errors import NotEnoughData
from meterlens_shared.platform import Platform
from meterlens_shared.registry.live import Live
from meterlens_shared.schemas.common import ModelRef, SkippedMeter
from meterlens_shared.schemas.nilm.appliances import Basis, NilmMethod, Reliability
from meterlens_shared.series.arrays import DAY_S

Answer = TypeVar("Answer")

_MAX_POWER_LAG_S = 7 * DAY_S
_NO_POWER = "it has no power at steps of 60 s or less (import kind=power)"
_NO_READINGS = "it has no readings of an hour or shorter (import kind=readings)"


@dataclass(frozen=True)
class Estimates:
    """The sources of one answer, meter by meter, and what the reply says about them."""

    snapshot: Snapshot
    basis: Basis
    model: ModelRef
    sources: Sequence[Source]
    reliability: dict[str, Reliability]
    skipped: list[SkippedMeter]


def cached_answer(
    platform: Platform,
    owner: Owner,
    basis: Basis | None,
    method: NilmMethod | None,
    period_s: tuple[int, int] | None,
    query: Sequence[Any],
    answer: Callable[[Estimates], Answer],
) -> Answer:
    """Make an answer from the owner's estimates, or take it from the cache. Consent is checked either way.

    `period_s` is None for the latest data. `query` is the answer's name, and whatever else `answer` depends on.
    """
    snapshot = repository.read_snapshot(platform, owner)
    live = MODELS.live(platform)
    chosen = MODELS.live(platform, method) if method and basis != "categories" else live

    def compute() -> Answer:
        found = open_appliances(platform, snapshot, chosen, basis, period_s)
        if found is None and basis != "appliances":
            since_s = period_s[0] if period_s else FOREVER_S
            profiles = open_profiles(platform, {owner.id: snapshot}, live.model.equipment, since_s)
            found = category_estimates(snapshot, profiles[owner.id], live)
        if found is None:
            raise explain_missing_data(snapshot, basis)
        return answer(found)

    return platform.cache.get(answer_key(query, basis, live, chosen, snapshot), compute)


def answer_key(
    query: Sequence[Any], basis: Basis | None, live: Live[Model], chosen: Live[Model], snapshot: Snapshot
) -> tuple[Any, ...]:
    return *query, basis, live.identity, chosen.identity, snapshot.version


def open_appliances(
    platform: Platform, snapshot: Snapshot, live: Live[Model], basis: Basis | None, period_s: tuple[int, int] | None
) -> Estimates | None:
    """Open the estimates by appliance, or return None if there is no fine power or categories should answer.

    Unless `basis` insists, they should where readings cover the period and power does not. For the latest data, that is
    where the power ended long before the readings.
    """
    spans = [span for supply in snapshot.power.supplies for span in supply] if basis != "categories" else []
    sources = [source for span in spans if (source := ApplianceSource.open(platform, span, live))]
    if not sources:
        return None
    if basis is None and needs.CATEGORIES.is_met(snapshot.readings):
        read_until_s = max(map(fine_readings_end_s, snapshot.readings.supplies))
        since_s, until_s = period_s or (read_until_s - _MAX_POWER_LAG_S, FOREVER_S)
        if not any(source.first_s < until_s and source.last_s > since_s for source in sources):
            return None
    reliability = grade_appliances(live.model.card, max(source.step_s for source in sources))
    return Estimates(
        snapshot, "appliances", live.ref, _by_meter(sources), reliability, _skipped(snapshot, sources, _NO_POWER)
    )


def category_estimates(snapshot: Snapshot, profiles: Sequence[SupplyProfile], live: Live[Model]) -> Estimates | None:
    """Make the estimates by category, or return None if no supply has the readings."""
    sources = [
        source for supply, profile in profiles for span in supply if (source := CategorySource.of(span, profile))
    ]
    if not sources:
        return None
    return Estimates(
        snapshot, "categories", equipment_ref(live), _by_meter(sources), {}, _skipped(snapshot, sources, _NO_READINGS)
    )


def explain_missing_data(snapshot: Snapshot, basis: Basis | None = None) -> NotEnoughData:
    """Make the error for a snapshot that gave no estimates."""
    if not snapshot.readings.tenures:
        return NotEnoughData("There is nothing to break down: this customer has no meter.")
    sentences = ["There is nothing to break down."]
    if basis != "categories":
        sentences.append("Appliances need power at steps of 60 s or less (import kind=power).")
    if basis != "appliances" and (shortfall := needs.CATEGORIES.shortfall(snapshot.readings)):
        sentences += ["Categories come from readings (import kind=readings).", shortfall]
    return NotEnoughData(" ".join(sentences))


def _by_meter(sources: Sequence[Source]) -> list[Source]:
    """Sort sources by meter id and then time. A cursor counts in this order, which new data does not change."""
    return sorted(sources, key=lambda source: (source.span.meter.id, source.first_s))


def _skipped(snapshot: Snapshot, sources: Sequence[Source], reason: str) -> list[SkippedMeter]:
    used = [source.span.tenure for source in sources]
    return [SkippedMeter(meter_id=own.meter.id, reason=reason) for own in snapshot.readings.tenures if own not in used]
