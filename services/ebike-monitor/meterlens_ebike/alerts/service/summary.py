"""A customer's alerts, for the customer view."""

from meterlens_ebike.alerts.repository.alerts import alerts_during
from meterlens_ebike.alerts.repository.heartbeats import get_watched_meters
from meterlens_ebike.alerts.service.silence import save_heartbeats
from meterlens_ebike.models import MODELS
from meterlens_shared.consumption.spans import Tenure
from meterlens_shared.consumption.tenures import customer_tenures
from meterlens_shared.errors import NotEnoughData
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.common import SkippedMeter, is_stale
from meterlens_shared.schemas.ebike.alerts import AlertsSummary, WatchedMeter
from meterlens_shared.store.records.customers import get_customer

MAX_ALERTS_SHOWN = 20
_UNWATCHED = "It sends no windows, or is no longer this customer's."
_EXEMPT = "It is exempt as an approved charging point, so charging there raises no alert."


def summarize_customer(platform: Platform, customer_id: str) -> AlertsSummary:
    """Summarise a customer's alerts and meters. It also answers for a business, and after an opt-out of profiling."""
    with platform.records.read() as connection:
        if not (tenures := customer_tenures(connection, customer_id)):
            get_customer(connection, customer_id)
        found, open_count, total_count = alerts_during(connection, tenures, MAX_ALERTS_SHOWN)
    meter_ids = sorted({tenure.meter.id for tenure in tenures})
    watched = _watched_meters(platform, tenures, meter_ids)
    if len(watched) < len(meter_ids) or any(meter.silent for meter in watched):
        save_heartbeats(platform, meter_ids)  # a meter's first window may be known only to this process so far
        watched = _watched_meters(platform, tenures, meter_ids)
    if not watched and not found:
        raise NotEnoughData(
            f"No meter has sent a window in the time of customer {customer_id!r}, so nothing is known about charging "
            "there. Post them to /v1/ebike-monitor/meters/{id}/windows."
        )
    ends = [meter.data_until for meter in watched if meter.data_until] + [alert.data_until for alert in found]
    skipped = dict.fromkeys(meter_ids, _UNWATCHED)
    skipped |= {meter.meter_id: _EXEMPT if meter.exempt else "" for meter in watched}
    return AlertsSummary(
        data_until=max(ends),
        stale=not watched or any(meter.silent or is_stale(meter.data_until) for meter in watched),
        model=MODELS.live(platform).ref,
        open_alerts=open_count,
        total_alerts=total_count,
        alerts=found,
        meters=watched,
        skipped_meters=[SkippedMeter(meter_id=id_, reason=reason) for id_, reason in skipped.items() if reason],
    )


def _watched_meters(platform: Platform, tenures: list[Tenure], meter_ids: list[str]) -> list[WatchedMeter]:
    """List the meters whose latest window falls in one of these tenures."""
    with platform.records.read() as connection:
        meters = get_watched_meters(connection, meter_ids)
    return [
        meter
        for meter in meters
        if meter.data_until
        and any(t.meter.id == meter.meter_id and t.covers(meter.data_until.timestamp()) for t in tenures)
    ]
