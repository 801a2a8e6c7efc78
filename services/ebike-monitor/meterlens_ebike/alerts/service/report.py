"""The desk's report: by building, how soon alerts were acknowledged and which addresses keep charging."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from meterlens_ebike.alerts.repository.alerts import AlertRow
from meterlens_ebike.alerts.repository.queue import alerts_to_report
from meterlens_shared.errors import TooLarge
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.ebike.alerts import AlertFilter, BuildingReport, DeskReport, RepeatAddress

MAX_ALERTS = 200_000


def make_report(platform: Platform, wanted: AlertFilter) -> DeskReport:
    with platform.records.read() as connection:
        rows = alerts_to_report(connection, wanted, MAX_ALERTS + 1)
    if len(rows) > MAX_ALERTS:
        raise TooLarge(f"There are over {MAX_ALERTS:,} confirmed alerts. Narrow it with `from`, `to` or `building`.")
    by_building = defaultdict(list)
    for row in rows:
        by_building[row["building"]].append(row)
    names = sorted(by_building, key=lambda name: (name is None, name))
    return DeskReport(buildings=[_building_report(name, by_building[name]) for name in names])


def _building_report(building: str | None, rows: Sequence[AlertRow]) -> BuildingReport:
    pushed = [row for row in rows if not row["shadow"]]
    # One that was acknowledged while it was only suspected did not wait at all.
    waits_s = [max((r["acknowledged_at"] - r["queued_at"]).total_seconds(), 0) for r in pushed if r["acknowledged_at"]]
    median_s, p90_s, max_s = np.percentile(waits_s, [50, 90, 100]).round(1).tolist() if waits_s else [None] * 3
    return BuildingReport(
        building=building,
        confirmed=len(rows),
        judged_false=sum(row["verdict"] is False for row in rows),
        in_queue=sum(row["handled_at"] is None for row in rows),
        unacknowledged=len(pushed) - len(waits_s),
        median_acknowledge_s=median_s,
        p90_acknowledge_s=p90_s,
        max_acknowledge_s=max_s,
        repeat_addresses=_repeat_addresses([row for row in rows if row["verdict"] is not False]),
    )


def _repeat_addresses(rows: Sequence[AlertRow]) -> list[RepeatAddress]:
    by_place = defaultdict(list)
    for row in rows:
        by_place[row["address"], None if row["address"] else row["meter_id"]].append(row)
    repeats = [
        RepeatAddress(
            address=address,
            meter_ids=sorted({row["meter_id"] for row in own}),
            alerts=len(own),
            latest_onset=max(row["onset"] for row in own),
        )
        for (address, _), own in by_place.items()
        if len(own) > 1
    ]
    return sorted(repeats, key=lambda repeat: (repeat.alerts, repeat.latest_onset), reverse=True)
