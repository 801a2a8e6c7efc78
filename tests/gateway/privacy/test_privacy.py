from datetime import timedelta

import numpy as np
import pytest
from sqlalchemy import func, insert, select, update

from meterlens_gateway.imports.readers.time.parsing import parse_time
from meterlens_gateway.imports.readers.words import fold
from meterlens_gateway.privacy.receipts import WITHHELD
from meterlens_gateway.privacy.service import erase_customer
from meterlens_gateway.privacy.tasks import expire_receipts
from meterlens_gateway.records.repository import upsert_answers
from meterlens_shared.clock import now
from meterlens_shared.platform import meter_state_key
from meterlens_shared.series.arrays import Samples
from meterlens_shared.store.series.samples import write_power
from meterlens_shared.store.tables import complete_metadata
from meterlens_shared.store.tables.operations import jobs
from meterlens_shared.store.tables.series import registers
from tests.support.data import intervals, seconds
from tests.support.in_process import assert_problem, run_job
from tests.support.stored import store_readings

MOVE = "2025-01-01T01:00:00Z"
# What stays after an erasure on purpose: the records of it, and rows that are not about a person.
IMPERSONAL = {"audit_log", "api_keys", "erasures", "meter_changes"}


@pytest.fixture(autouse=True)
def _two_customers_in_turn(gateway, each_platform):
    gateway.put("/v1/meters/m", json={"timezone": "UTC", "customer_id": "old"})
    gateway.put("/v1/meters/m", json={"customer_id": "new", "customer_since": MOVE})
    store_readings(each_platform, "m", intervals("2025-01-01T00:00Z", [1, 2, 4, 8]))
    with each_platform.series.write() as connection:
        write_power(connection, "m", Samples(seconds(MOVE) + np.array([-1, 0]), np.array([100.0, 200.0])))
    with each_platform.records.write() as connection:
        upsert_answers(connection, [("old", "retired", True), ("new", "rooms", 3)])
    each_platform.redis.hset(meter_state_key("m"), "detector", "state")


def held_about(gateway, customer):
    export = gateway.get(f"/v1/customers/{customer}/export").json()
    return (
        [row["import_kwh"] for row in export["readings"]],
        [watts for day in export["power"] for watts in day["power_w"]],
        [row["question"] for row in export["records"]["labels"]],
    )


def test_an_export_has_the_customers_own_time_alone(gateway):
    assert held_about(gateway, "old") == ([1, 2], [100], ["retired"])
    assert held_about(gateway, "new") == ([4, 8], [200], ["rooms"])


def test_an_export_needs_the_traits_scope(gateway, key_with):
    assert_problem(
        gateway.get("/v1/customers/old/export", headers=key_with("records:read")), 403, "forbidden", "traits:read"
    )


def test_erasing_a_customer_leaves_the_other_whole(gateway, each_platform):
    assert gateway.delete("/v1/customers/old").status_code == 204
    assert_problem(gateway.get("/v1/customers/old"), 404, "not_found")
    assert [row["import_kwh"] for row in gateway.get("/v1/meters/m/readings").json()["items"]] == [4, 8]
    assert held_about(gateway, "new") == ([4, 8], [200], ["rooms"])
    assert not each_platform.redis.exists(meter_state_key("m"))

    gateway.delete("/v1/customers/new")
    assert gateway.get("/v1/meters/m/readings").json()["items"] == []


def test_nothing_is_left_once_the_meter_and_its_customers_are_deleted(gateway, each_platform):
    for path in ("/v1/meters/m", "/v1/customers/old", "/v1/customers/new"):
        assert gateway.delete(path).status_code == 204
    left = set()
    for part, metadata in complete_metadata().items():
        with getattr(each_platform, part).read() as connection:
            left |= {
                name
                for name, table in metadata.tables.items()
                if connection.scalar(select(func.count()).select_from(table))
            }
    assert left <= IMPERSONAL
    assert not each_platform.redis.exists(meter_state_key("m"))


def test_erasure_takes_only_the_customers_rows_out_of_receipts(gateway, each_platform):
    rows = [f"{meter},2025-01-01T0{hour}:00Z,{kwh}" for meter in ("m", "M") for hour, kwh in enumerate((0.7, 0.2))]
    file = "\n".join(["meter_id,timestamp,kwh", *rows])
    job = run_job(each_platform, gateway.post("/v1/imports?kind=readings&dry_run=true", content=file))
    gateway.delete("/v1/customers/old")
    preview = each_platform.jobs.get(job.id).result["preview"]
    assert sorted((row["meter_id"], row["kwh"]) for row in preview) == [("M", 0.2), ("M", 0.7), ("m", 0.2)]


def test_a_receipt_loses_its_rows_after_30_days(gateway, each_platform):
    file = "meter_id,timestamp,kwh\nm,2025-01-01T00:00Z,1\nm,2025-01-01T00:30Z,1\nm,2025-01-01T01:00Z,call Ann"
    imports = [run_job(each_platform, gateway.post("/v1/imports?kind=readings", content=file)) for _ in range(2)]
    with each_platform.records.write() as connection:
        for job, days in zip(imports, (31, 29), strict=True):
            connection.execute(update(jobs).filter_by(id=job.id).values(ended_at=now() - timedelta(days=days)))
    expire_receipts(each_platform)
    rejected = [each_platform.jobs.get(job.id).result["rejected"] for job in imports]
    assert [(each["count"], len(each["items"])) for each in rejected] == [(1, 0), (1, 1)]


@pytest.mark.parametrize("customer_id", ["ann", "O'Brien \\ Sons", "a" * 70], ids=["plain", "escaped", "cut short"])
def test_erasure_reaches_warnings_and_errors_that_quote_the_customer(gateway, each_platform, customer_id):
    def imported(options, *ids):
        file = "\n".join(["customer_id,retired", *(f"{id_},yes" for id_ in ids)])
        return run_job(each_platform, gateway.post(f"/v1/imports?kind=labels{options}", content=file))

    failed, other = (imported("&create_missing=false", id_) for id_ in (customer_id, "somebody else"))
    warned = imported("", customer_id, f"{customer_id}.")
    assert customer_id[:7] in failed.error.detail
    assert customer_id[:7] in warned.result["warnings"][0]

    erase_customer(each_platform, customer_id)
    failed, kept, warned = (each_platform.jobs.get(job.id) for job in (failed, other, warned))
    assert (failed.error.code, failed.error.detail, kept) == ("invalid_input", WITHHELD, other)
    assert (warned.result["warnings"], warned.result["rows"]) == ([], 2)


def test_a_failed_import_loses_its_reason_after_30_days(gateway, each_platform):
    reply = gateway.post("/v1/imports?kind=labels&create_missing=false", content="customer_id,retired\nann,yes")
    job = run_job(each_platform, reply)
    for days, detail in ((29, job.error.detail), (31, WITHHELD)):
        with each_platform.records.write() as connection:
            connection.execute(update(jobs).values(ended_at=now() - timedelta(days=days)))
        expire_receipts(each_platform)
        assert each_platform.jobs.get(job.id).error.detail == detail


def test_a_worker_remembers_no_cell_of_a_file(gateway, each_platform):
    file = "meter_id,timestamp,kwh\nm,2025-01-01T00:00Z,1\nm,2025-01-01T00:30Z,1"
    assert run_job(each_platform, gateway.post("/v1/imports?kind=readings", content=file)).status == "succeeded"
    assert (parse_time.cache_info().currsize, fold.cache_info().currsize) == (0, 0)


def test_an_export_has_the_last_register_reading_of_the_customers_own_time(gateway, each_platform):
    with each_platform.series.write() as connection:
        row = {"meter_id": "m", "name": "import", "time_s": seconds(MOVE) + 3600, "value": 4711.0, "multiplier": 1.0}
        row |= {"serial": 0, "quality": 0}
        connection.execute(insert(registers), row)
    exports = [gateway.get(f"/v1/customers/{customer}/export").json() for customer in ("old", "new")]
    assert [export["records"]["registers"] for export in exports] == [[], [row]]
