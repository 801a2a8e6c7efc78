"""A customer's latest 30 days, which are the bill's, by appliance or by category."""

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
    answer_key,
    cached_answer,
    category_estimates,
    explain_missing_data,
    open_appliances,
)
from meterlens_shared.clock import to_time
from meterlens_shared.consumption.periods import LATEST_PERIOD_DAYS, Period, latest_period
from meterlens_shared.consumption.spans import Subject
from meterlens_shared.errors import MeterlensError
from meterlens_shared.platform import Platform
from meterlens_shared.registry.live import Live
from meterlens_shared.schemas.common import SkippedMeter, is_stale
from meterlens_shared.schemas.nilm.appliances import AppliancesSummary, EnergyShare
from meterlens_shared.series.arrays import DAY_S, HOUR_S

_QUERY = ["nilm-summary"]
_FLEET_APPLIANCE_DAYS = 7  # a month of fine power would cost a fleet run four times as much


def customer_summary(platform: Platform, customer_id: str) -> AppliancesSummary:
    """Summarise one customer's latest data."""
    owner = Owner("customer", customer_id)
    cached = cached_answer(platform, owner, basis=None, method=None, period_s=None, query=_QUERY, answer=_summarise)
    return cached.model_copy(update={"stale": is_stale(cached.data_until)})  # it changes with the clock alone


def prepare_summary(
    platform: Platform, snapshot: Snapshot, profiles: Sequence[SupplyProfile], live: Live[Model]
) -> None:
    """Cache the summary by category from profiles that are open. The customer view asks for it after the bill."""
    if not snapshot.power.spans and (found := category_estimates(snapshot, profiles, live)):
        platform.cache.get(answer_key(_QUERY, None, live, live, snapshot), lambda: _summarise(found))


def fleet_summary(
    platform: Platform, snapshot: Snapshot, profiles: Sequence[SupplyProfile], live: Live[Model]
) -> AppliancesSummary | MeterlensError:
    """Summarise the latest week of power, or else the profiles, or give the reason for having no summary."""
    if found := open_appliances(platform, snapshot, live, None, None):
        return _summarise(found, _latest_days(found, _FLEET_APPLIANCE_DAYS))
    found = category_estimates(snapshot, profiles, live)
    return _summarise(found) if found else explain_missing_data(snapshot)


def _latest_days(found: Estimates, days: int) -> Period:
    last_s = max(source.last_s for source in found.sources)
    return Period(last_s - days * DAY_S, last_s)


def _choose_period(found: Estimates) -> Period:
    """Take the bill's period or, if there is no bill or the sources have nothing in it, their own latest days."""
    if found.snapshot.readings.spans:
        billed = latest_period(found.snapshot.readings)
        if any(source.first_s < billed.end_s and source.last_s > billed.start_s for source in found.sources):
            return billed
    if found.basis == "appliances":
        return _latest_days(found, LATEST_PERIOD_DAYS)
    return latest_period(Subject((), tuple(own.span.between(own.first_s, own.last_s) for own in found.sources)))


def _summarise(found: Estimates, period: Period | None = None) -> AppliancesSummary:
    period = period or _choose_period(found)
    start_s = max(period.start_s, min(source.first_s for source in found.sources))
    end_s = min(period.end_s, max(source.last_s for source in found.sources))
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
