from dataclasses import dataclass, field
from functools import partial
from types import SimpleNamespace

import pytest

from meterlens_gateway.app import create_app
from meterlens_shared.consumption.tenures import customer_tenures
from meterlens_shared.jobs.fleet import Fleet, each_customer, fleet_jobs
from meterlens_shared.jobs.runner import run_next_job
from meterlens_shared.registry.archive import pack_model, unpack_model
from meterlens_shared.registry.live import Models
from meterlens_shared.store.series.extents import get_extent
from meterlens_shared.store.series.readings import read_readings
from tests.support.data import intervals
from tests.support.in_process import admin_client
from tests.support.stored import store_readings

START = "2026-01-01T00:00:00Z"


@dataclass
class Totals:
    """A service whose result is each meter's energy. `before` maps a customer to what happens as they are computed."""

    platform: object
    computed: list = field(default_factory=list)
    before: dict = field(default_factory=dict)

    def read(self, platform, customer_id):
        with platform.records.read() as records, platform.series.read() as series:
            held = customer_tenures(records, customer_id)
            return SimpleNamespace(version=repr([(one, get_extent(series, "readings", one.meter.id)) for one in held]))

    def rows(self, platform, customer_id):
        self.computed.append(customer_id)
        self.before.pop(customer_id, lambda: None)()
        with platform.records.read() as records, platform.series.read() as series:
            return [
                {
                    "meter_id": t.meter.id,
                    "kwh": read_readings(series, t.meter.id, "import", t.since_s, t.until_s).kwh.sum(),
                }
                for t in customer_tenures(records, customer_id)
            ]

    def fleet(self):
        return Fleet(
            Models("traits", lambda *_: None, "auc", True),
            lambda platform, ids: each_customer(ids, partial(self.read, platform)),
            lambda platform, _, ids: each_customer(ids, partial(self.rows, platform)),
            batch_size=1,
        )

    def enter_model(self, content):
        archive = pack_model("traits", "totals", {"content": content}, {}, {})
        added = self.platform.registry.add(archive, unpack_model(archive).manifest, "trained")
        self.platform.registry.promote("traits", added.version)

    def work_once(self):
        handlers = fleet_jobs(self.fleet())
        return run_next_job(self.platform, lambda _, kind: handlers[kind])

    def work(self):
        while self.work_once():
            pass


@pytest.fixture
def gateway(each_platform):
    """Seven customers, `c0` to `c6`, in three shards. Customer N's meter has used N kWh."""
    each_platform.settings.shard_size = 3
    with admin_client(create_app(each_platform)) as client:
        for number in range(7):
            client.put(f"/v1/meters/m{number}", json={"timezone": "UTC", "customer_id": f"c{number}"})
            store_readings(each_platform, f"m{number}", intervals(START, [number]))
        yield client


@pytest.fixture
def totals(each_platform):
    totals = Totals(each_platform)
    totals.enter_model(b"first")
    return totals


@pytest.fixture
def run(gateway, totals):
    def start_and_finish(**body):
        job = gateway.post("/v1/runs/traits", json=body).json()
        totals.work()
        return gateway.get(f"/v1/jobs/{job['id']}").json()

    return start_and_finish
