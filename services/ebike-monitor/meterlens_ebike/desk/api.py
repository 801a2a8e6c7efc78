"""The desk's routes and background loops, for the service's app."""

from meterlens_ebike.desk import alert_routes, gauges, news, sender, silence, stream, webhook_routes
from meterlens_shared.web.app import Background
from meterlens_shared.web.periodic import every

ROUTERS = [alert_routes.router, webhook_routes.router]
BACKGROUND: list[Background] = [
    news.relay,
    sender.send_forever,
    stream.end_streams_at_shutdown,
    every(2, silence.save_heard),
    every(10, silence.sweep),
    every(15, gauges.measure),
]
