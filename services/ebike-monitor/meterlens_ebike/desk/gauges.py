"""Prometheus gauges. Each describes the whole installation, so every replica reports the same."""

from prometheus_client import Gauge
from sqlalchemy import func, select

from meterlens_ebike.desk.silence import count_silent
from meterlens_shared.clock import now
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.alerts import OPEN_STATES
from meterlens_shared.store.tables.alerts import alerts, deliveries

DELIVERIES = Gauge("meterlens_alert_deliveries", "Webhook messages that have not been delivered", ["status"])
OLDEST = Gauge("meterlens_oldest_undelivered_alert_seconds", "How long the oldest pending message has waited")
SILENT = Gauge("meterlens_silent_meters", "Meters that once sent windows, and none for ten minutes")
OPEN = Gauge("meterlens_open_alerts", "Open e-bike alerts", ["state"])


def measure(platform: Platform) -> None:
    with platform.records.read() as connection:
        for gauge, column, values in (
            (DELIVERIES, deliveries.c.status, ("pending", "failed")),
            (OPEN, alerts.c.state, OPEN_STATES),
        ):
            for value in values:
                gauge.labels(value).set(connection.execute(select(func.count()).where(column == value)).scalar_one())
        oldest = connection.scalar(select(func.min(deliveries.c.queued_at)).where(deliveries.c.status == "pending"))
        OLDEST.set((now() - oldest).total_seconds() if oldest else 0)
        SILENT.set(count_silent(connection))
