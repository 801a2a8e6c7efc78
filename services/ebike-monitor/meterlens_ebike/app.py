"""Builds the e-bike monitor's app."""

from fastapi import FastAPI

from meterlens_ebike.alerts import gauges as alert_gauges
from meterlens_ebike.alerts import pubsub
from meterlens_ebike.alerts import routes as alert_routes
from meterlens_ebike.alerts.service import escalation, handovers, silence, stream
from meterlens_ebike.models import MODELS
from meterlens_ebike.mqtt import consumer
from meterlens_ebike.repository import held_states
from meterlens_ebike.routes import training, windows
from meterlens_ebike.webhooks import gauges as webhook_gauges
from meterlens_ebike.webhooks import routes as webhook_routes
from meterlens_ebike.webhooks import sender
from meterlens_shared.platform import Platform
from meterlens_shared.web.app import Background, service_app
from meterlens_shared.web.periodic import every

ROUTERS = [windows.router, training.router, alert_routes.router, webhook_routes.router]
BACKGROUND: list[Background] = [
    pubsub.relay_notifications,
    sender.send_forever,
    consumer.consume_forever,
    stream.end_streams_at_shutdown,
    every(2, silence.save_heartbeats),
    every(1, escalation.escalate_alerts),
    every(5, handovers.split_alerts),
    every(10, silence.update_stale_alerts),
    every(15, alert_gauges.update_gauges),
    every(15, webhook_gauges.update_gauges),
    every(60, held_states.drop_expired_states),
]


def create_app(platform: Platform) -> FastAPI:
    return service_app(platform, MODELS, ROUTERS, background=BACKGROUND)
