"""The desk without a detector: findings are handed to it as the detector would."""

from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from sqlalchemy import select, update

from meterlens_ebike.alerts.service import silence
from meterlens_ebike.alerts.service.findings import Finding, make_alert_id, record_findings
from meterlens_ebike.app import ROUTERS
from meterlens_ebike.models import MODELS
from meterlens_shared.clock import now
from meterlens_shared.schemas.common import ModelRef
from meterlens_shared.schemas.ebike.alerts import LoadEvidence
from meterlens_shared.store.records.customers import upsert_customers
from meterlens_shared.store.records.meters import upsert_meters
from meterlens_shared.store.tables.alerts import alert_events, alerts, heartbeats
from meterlens_shared.web.app import service_app
from tests.support.in_process import admin_client

API = "/v1/ebike-monitor"
ONSET = datetime(2026, 5, 4, 19, tzinfo=UTC)
ONSET_S = ONSET.timestamp()
EVIDENCE = LoadEvidence(features={"thd": 1.3}, deciding_features=["thd"], voltage_v=[0, 325], current_a=[0, 4])


@contextmanager
def desk_client(platform, background=()):
    with admin_client(service_app(platform, MODELS, ROUTERS, background=background)) as client:
        yield client


def add_home(platform, meter_id="m1", customer_id="c1", since=None, **customer):
    with platform.records.write() as connection:
        upsert_customers(connection, [{"id": customer_id, "address": f"Home of {customer_id}", **customer}])
        upsert_meters(connection, [{"id": meter_id, "customer_id": customer_id, "customer_since": since}])


def set_attributes(platform, meter_id, **attributes):
    with platform.records.write() as connection:
        upsert_meters(connection, [{"id": meter_id, "attributes": attributes}])


def finding(state, after_s=5, meter_id="m1", onset_s=ONSET_S, **fields):
    usual = {
        "id": make_alert_id(meter_id, None, onset_s),
        "power_step_w": 180,
        "model": ModelRef(method="forest", version=1),
        "evidence": EVIDENCE,
        "power": [(onset_s + after_s, 180)],
        "energy_kwh": after_s / 20_000,
    }
    return Finding(state=state, onset_s=onset_s, data_until_s=onset_s + after_s, **usual | fields)


def report(platform, state, after_s=5, meter_id="m1", onset_s=ONSET_S, **fields):
    """Returns the alert's id."""
    found = finding(state, after_s, meter_id, onset_s, **fields)
    record_findings(platform, meter_id, [found])
    return found.id


def hear(platform, meter_id="m1", data_until_s=ONSET_S):
    silence.note_heartbeat(platform, meter_id, data_until_s)
    silence.save_heartbeats(platform)


def let_minutes_pass(platform, minutes, check=True):
    then = now() - timedelta(minutes=minutes)
    with platform.records.write() as connection:
        connection.execute(update(heartbeats).values(heard_at=then))
        connection.execute(update(alerts).values(measured_at=then))
    if check:
        silence.update_stale_alerts(platform)


def event_types(platform):
    with platform.records.read() as connection:
        types = connection.scalars(select(alert_events.c.type).order_by(alert_events.c.id))
        return [name.removeprefix("alert.") for name in types]


def call(client, method, path, **request):
    reply = client.request(method, API + path, **request)
    assert reply.is_success, reply.text
    return reply.json() if reply.content else None


def judge(client, alert_id, verdict, **fields):
    """Give a verdict on the alert as it now is."""
    version = call(client, "GET", f"/alerts/{alert_id}")["version"]
    return call(client, "PUT", f"/alerts/{alert_id}/verdict", json={"verdict": verdict, "version": version, **fields})


def withdraw(client, alert_id):
    version = call(client, "GET", f"/alerts/{alert_id}")["version"]
    return call(client, "DELETE", f"/alerts/{alert_id}/verdict", params={"version": version})


def listed(client, path, **params):
    return call(client, "GET", path, params=params)["items"]
