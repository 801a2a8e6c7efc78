"""A customer's latest week by appliance, or latest 30 days by category."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from meterlens_nilm.ml.appliances import SOLAR
from meterlens_nilm.ml.model import Model
from meterlens_nilm.repository import Owner, Snapshot
from meterlens_nilm.service.categories import SupplyProfile
from meterlens_nilm.service.caveats import Caveats
from meterlens_nilm.service.estimates import (
    Estimates,
    cached_answer,
    category_estimates,
    explain_missing_data,
    open_appliances,
)
from meterlens_shared.clock import to_time
from meterlens_shared.consumption.periods import latest_period
from meterlens_shared.consumption.spans import Subject
from meterlens_shared.errors import MeterlensError
from meterlens_shared.platform import Platform
from meterlens_shared.registry.live import Live
from meterlens_shared.schemas.common import SkippedMeter, is_stale
from meterlens_shared.schemas.nilm.appliances import AppliancesSummary, EnergyShare
from meterlens_shared.series.arrays import DAY_S, HOUR_S

_APPLIANCES_PERIOD_S = 7 * DAY_S  # a month of fine power would cost four times as much


def customer_summary(platform: Platform, customer_id: str) -> AppliancesSummary:
    """Summarise one customer's latest data."""
    owner = Owner("customer", customer_id)
    cached = cached_answer(
        platform, owner, basis=None, method=None, period_s=None, query=["nilm-summary"], answer=_summarise
    )
    return cached.model_copy(update={"stale": is_stale(cached.data_until)})  # it changes with the clock alone


def summary_from_profiles(
    platform: Platform, snapshot: Snapshot, profiles: Sequence[SupplyProfile], live: Live[Model]
) -> AppliancesSummary | MeterlensError:
    """Summarise a customer whose readings are at hand, or give the reason for having no summary. It is not cached."""
    found = open_appliances(platform, snapshot, live, None, None) or category_estimates(snapshot, profiles, live)
    return _summarise(found) if found else explain_missing_data(snapshot)


def _period_of(found: Estimates) -> tuple[int, int]:
    first_s = min(source.first_s for source in found.sources)
    last_s = max(source.last_s for source in found.sources)
    start_s, end_s = last_s - _APPLIANCES_PERIOD_S, last_s
    if found.basis == "categories":
        spans = tuple(source.span.between(source.first_s, source.last_s) for source in found.sources)
        start_s, end_s = latest_period(Subject((), spans))
    return max(start_s, first_s), min(end_s, last_s)


def _summarise(found: Estimates) -> AppliancesSummary:
    start_s, end_s = _period_of(found)
    edges = np.array([start_s, end_s])
    caveats = Caveats(found.basis)
    kwh: dict[str, float] = defaultdict(float)
    covered_s = 0.0
    meter_ids = set()
    skipped = list(found.skipped)
    for source in found.sources:
        if source.last_s <= start_s:
            skipped.append(SkippedMeter(meter_id=source.span.meter.id, reason="its data ends before this period"))
            continue
        totals = source.totals(edges)
        caveats.add(source.span.meter.id, edges, totals)
        for name, (own,) in totals.kwh.items():
            if not np.isnan(own):
                kwh[name] += own
        covered_s += totals.covered_s[0]
        meter_ids.add(source.span.meter.id)
    total = sum(kwh.values())
    used = total - kwh.get(SOLAR, 0)
    return AppliancesSummary(
        data_until=to_time(end_s),
        stale=is_stale(to_time(end_s)),
        basis=found.basis,
        model=found.model,
        start=to_time(start_s),
        hours_of_data=round(covered_s / HOUR_S, 2),
        total_kwh=total,
        items=[
            EnergyShare(
                name=name, kwh=own, share=own / used if used > 0 else 0, reliability=found.reliability.get(name)
            )
            for name, own in kwh.items()
        ],
        note=caveats.note,
        cannot_tell=caveats.cannot_tell,
        meter_ids=sorted(meter_ids),
        skipped_meters=skipped,
    )
