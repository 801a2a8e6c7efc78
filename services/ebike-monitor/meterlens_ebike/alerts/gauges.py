"""Prometheus gauges of alerts. Each describes the whole installation, so every replica reports the same."""

from prometheus_client import Gauge

from meterlens_ebike.alerts.repository.alerts import count_alerts
from meterlens_ebike.alerts.repository.heartbeats import count_silent_meters
from meterlens_ebike.alerts.repository.queue import oldest_unacknowledged_time
from meterlens_shared.clock import now
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.ebike.alerts import OPEN_STATES

OPEN_ALERTS = Gauge("meterlens_open_alerts", "Open e-bike alerts", ["state"])
SILENT_METERS = Gauge("meterlens_silent_meters", "Meters that once sent windows, and none for ten minutes")
UNACKNOWLEDGED = Gauge("meterlens_oldest_unacknowledged_alert_seconds", "The longest that a confirmed alert has waited")


def update_gauges(platform: Platform) -> None:
    with platform.records.read() as connection:
        for state in OPEN_STATES:
            OPEN_ALERTS.labels(state).set(count_alerts(connection, state))
        SILENT_METERS.set(count_silent_meters(connection))
        queued_at = oldest_unacknowledged_time(connection)
    UNACKNOWLEDGED.set((now() - queued_at).total_seconds() if queued_at else 0)
