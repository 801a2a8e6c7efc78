from datetime import timedelta

import pytest
from sqlalchemy import func, select

from meterlens_gateway.imports.undo import tasks
from meterlens_gateway.imports.writers import series
from meterlens_shared.clock import now, to_time
from meterlens_shared.jobs.runner import Stopped
from meterlens_shared.store.series.extents import get_extent
from meterlens_shared.store.series.samples import read_power
from meterlens_shared.store.tables.imports import record_changes, record_confirmations, series_changes
from tests.support.in_process import assert_problem, run_job

MIDNIGHT = 1736899200  # 2025-01-15 00:00 UTC


def at(hour):
    return to_time(MIDNIGHT + 3600 * hour).strftime("%Y-%m-%dT%H:%MZ")


def hours(values, first=0, step=1, meter_id="m"):
    rows = [f"{meter_id},{at(first + step * n)},{at(first + step * (n + 1))},{kwh}" for n, kwh in enumerate(values)]
    return "\n".join(["meter_id,start,end,kwh", *rows])


def energy(gateway, path="meters/m"):
    return [row["import_kwh"] for row in gateway.get(f"{path}/readings")["items"]]


def version(gateway):
    with gateway.platform.series.read() as connection:
        return get_extent(connection, "readings", "m").version


def count(database, table):
    with database.read() as connection:
        return connection.scalar(select(func.count()).select_from(table))


def correct(gateway, **body):
    return run_job(gateway.platform, gateway.client.post("/v1/meters/m/timezone-corrections", json=body))


def test_coarser_readings_replace_finer_ones_only_when_allowed(gateway):
    gateway.send("readings", hours([1, 2, 3]))
    days = hours([20, 30], step=24)
    receipt = gateway.send("readings", days)
    assert (receipt["withheld"], receipt["new"], energy(gateway)) == (1, 1, [1, 2, 3, 30])
    assert "'m'" in receipt["warnings"][-1]
    replacing = gateway.job("readings", days, replace_finer=True)
    assert energy(gateway) == [20, 30]
    gateway.undo(replacing)
    assert energy(gateway) == [1, 2, 3, 30]


@pytest.mark.parametrize("dry_run", [True, False])
@pytest.mark.parametrize(
    ("kind", "column", "small", "large"),
    [
        ("readings", "kwh", (2.1, 6), (6, 2)),
        ("power", "kW", (2.1, 6), (20, 60)),
        ("weather", "temp_c", (3, 7), (36, 43)),
    ],
)
def test_a_large_change_is_warned_of_by_name(gateway, dry_run, kind, column, small, large):
    def file(**values):
        rows = [f"{owner},{at(hour)},{value}" for owner, own in values.items() for hour, value in enumerate(own)]
        return "\n".join([f"{'site' if kind == 'weather' else 'meter'}_id,timestamp,{column}", *rows])

    gateway.send(kind, file(a=(2, 6), b=(2, 6)))
    warnings = gateway.send(kind, file(a=small, b=large), dry_run=dry_run)["warnings"]
    assert [warning for warning in warnings if "by much: 1 ('b')" in warning], warnings


def test_an_import_is_listed_reopened_and_undone_once(each_gateway):
    gateway = each_gateway
    gateway.send("readings", hours([1, 2]))
    wrong = gateway.job("readings", hours([7, 8], first=1), file_name="wrong.csv")
    dry_run = gateway.job("readings", hours([3]), dry_run=True)
    page = gateway.get("imports?limit=2")
    assert [(each["id"], bool(each["undoable_until"])) for each in page["items"]] == [
        (dry_run.id, False),
        (wrong.id, True),
    ]
    assert len(gateway.get(f"imports?cursor={page['next_cursor']}")["items"]) == 1
    reopened = gateway.get(f"imports/{wrong.id}")
    assert (reopened["receipt"], reopened["file_name"], len(reopened["sha256"])) == (wrong.result, "wrong.csv", 64)

    before = version(gateway)
    receipt = gateway.undo(wrong)
    assert (receipt["values_removed"], receipt["values_restored"], energy(gateway)) == (2, 1, [1, 2])
    assert version(gateway) != before
    assert gateway.get(f"imports/{wrong.id}")["undone_by"]
    assert_problem(gateway.client.post(f"/v1/imports/{wrong.id}/undo"), 409, "conflict", "already")
    assert_problem(gateway.client.post(f"/v1/imports/{dry_run.id}/undo"), 409, "conflict", "dry run")
    assert_problem(gateway.client.post("/v1/imports/job_0/undo"), 404, "not_found")


@pytest.mark.parametrize(("cause", "status"), [(MemoryError, "failed"), (Stopped, "cancelled")])
def test_an_import_that_stopped_part_way_is_undone(gateway, monkeypatch, cause, status):
    def stop(*_):
        raise cause

    monkeypatch.setattr(series, "BATCH_SERIES", 1)
    monkeypatch.setattr(series, "report_storing", stop)
    job = gateway.job("readings", hours([1, 2]) + f"\nn,{at(0)},{at(1)},3")
    assert (job.status, energy(gateway)) == (status, [1, 2])
    assert gateway.undo(job)["records_deleted"] == 1
    assert gateway.get("meters")["items"] == []


def test_an_undo_that_stopped_part_way_is_finished_by_the_next(gateway, monkeypatch):
    job = gateway.job("readings", hours([1, 2]))
    with monkeypatch.context() as patch:
        patch.setattr(tasks, "undo_records", None)
        assert run_job(gateway.platform, gateway.client.post(f"/v1/imports/{job.id}/undo")).status == "failed"
    assert gateway.undo(job)["records_deleted"] == 1


def test_a_wrong_register_reading_is_not_carried_on_from(each_gateway):
    def push(day, kwh):
        return each_gateway.job("readings", f"time,kwh\n{at(24 * day)},{kwh}", meter_id="m", values="register")

    push(0, 8000)
    push(1, 8010)
    each_gateway.undo(push(2, 8035))
    push(2, 8020)
    push(3, 8031)
    assert energy(each_gateway) == [10, 10, 11]


def test_what_a_request_changed_since_stands(gateway):
    gateway.client.put("/v1/customers/a", json={"name": "Old", "phone": "1"})
    job = gateway.job("customers", "customer_id,name,phone,opted_out\na,Wrong,2,yes\nb,New,3,no")
    gateway.client.put("/v1/customers/a", json={"phone": "4", "opted_out": True})
    gateway.client.put("/v1/meters/m", json={"timezone": "UTC", "customer_id": "b"})
    assert "'a', 'b'" in gateway.undo(job)["warnings"][0]
    found = [(c["name"], c["phone"], c["opted_out"]) for c in gateway.get("customers")["items"]]
    assert found == [("Old", "4", True), (None, None, False)]
    assert [customer["id"] for customer in gateway.get("customers?search=old")["items"]] == ["a"]


def test_offers_and_ratings_are_undone_by_a_key_that_may_write_them(each_gateway):
    gateway = each_gateway
    offers = gateway.job("offers", "offer_id,name,category\nrated,A,tariff\nunused,B,tariff")
    ratings = gateway.job("ratings", f"customer_id,offer_id,rating,timestamp\nc,rated,4,{at(0)}")
    assert gateway.undo(gateway.job("ratings", f"customer_id,offer_id,rating,timestamp\nc,rated,1,{at(1)}"))
    key = gateway.client.post("/v1/keys", json={"name": "feed", "scopes": ["records:write"]}).json()["key"]
    refused = gateway.client.post(f"/v1/imports/{ratings.id}/undo", headers={"Authorization": f"Bearer {key}"})
    assert_problem(refused, 403, "forbidden", "offers:write")
    receipt = gateway.undo(offers)
    assert (receipt["records_deleted"], receipt["records_kept"]) == (1, 1)
    (rating,) = gateway.get("customers/c/export")["records"]["ratings"]
    assert (rating["rating"], rating["rated_at"][:16]) == (4, at(0)[:16])


def tenancy(gateway, customer_id, hour, corrects="no"):
    return gateway.job(
        "meters", f"meter_id,customer_id,customer_since,corrects_customer\nm,{customer_id},{at(hour)},{corrects}"
    )


def test_corrections_of_a_customer_are_undone_in_any_order(gateway):
    gateway.send("readings", hours([1, 2, 3]))
    tenancy(gateway, "first", 0)
    tenancy(gateway, "second", 1)
    for job in [tenancy(gateway, "wrong", 1, "yes"), tenancy(gateway, "worse", 1, "yes")]:
        gateway.undo(job)
    assert (energy(gateway, "customers/first"), energy(gateway, "customers/second")) == ([1], [2, 3])


def test_the_right_customer_gets_the_past_once_the_wrong_first_one_is_undone(each_gateway):
    gateway = each_gateway
    gateway.send("readings", hours([1, 2, 3]))
    wrong, right = (gateway.job("meters", f"meter_id,customer_id\nm,{name}") for name in ("wrong", "right"))
    assert energy(gateway, "customers/right") == []
    gateway.undo(wrong)
    assert energy(gateway, "customers/right") == [1, 2, 3]
    gateway.undo(right)
    assert (gateway.get("customers")["items"], gateway.get("meters/m")["customer_id"]) == ([], None)


def test_an_erased_customer_does_not_come_back(each_gateway):
    gateway = each_gateway
    jobs = [
        gateway.job("customers", "customer_id,name\ngone,Ada Quill", file_name="for ADA.csv"),
        tenancy(gateway, "stays", 0),
        tenancy(gateway, "gone", 1),
        gateway.job("readings", hours([1, 2, 3]), file_name="nightly.csv"),
        gateway.job("power", f"meter_id,timestamp,kW\nm,{at(0)},1\nm,{at(1)},2"),
    ]
    later = [
        gateway.job("customers", "customer_id,name\ngone,Ada Other"),
        gateway.job("readings", hours([4, 5, 6])),
        gateway.job("power", f"meter_id,timestamp,kW\nm,{at(0)},3\nm,{at(1)},4"),
    ]
    kept = gateway.get("customers/gone/export")["records"]
    assert [row["value"] for row in kept["series_changes"]] == [[2, 3], [2000]]
    assert "Ada Quill" in str(kept["record_changes"])
    gateway.client.delete("/v1/customers/gone").raise_for_status()
    for job in [*later, jobs[2], jobs[0]]:
        gateway.undo(job)
    assert [customer["id"] for customer in gateway.get("customers")["items"]] == ["stays"]
    assert energy(gateway) == [1]
    with gateway.platform.series.read() as connection:
        assert read_power(connection, "m").value.tolist() == [1000]
    assert {each["file_name"] for each in gateway.get("imports")["items"]} == {None, "nightly.csv"}


def test_an_undo_gives_nobody_the_time_of_a_customer_who_was_erased_since(gateway):
    gateway.send("readings", hours([1, 2, 3]))
    tenancy(gateway, "first", 0)
    tenancy(gateway, "gone", 1)
    wrong = tenancy(gateway, "wrong", 1, "yes")
    gateway.client.delete("/v1/customers/gone").raise_for_status()
    gateway.undo(wrong)
    assert (energy(gateway, "customers/first"), gateway.get("meters/m")["customer_id"]) == ([1], None)


def test_what_is_kept_grows_with_the_change_and_goes_in_time(each_gateway, monkeypatch):
    gateway = each_gateway
    platform = gateway.platform
    customers = "\n".join(["customer_id,name", *(f"c{n},Name {n}" for n in range(200))])
    year = [1 + n % 7 for n in range(8760)]
    for _ in range(2):
        gateway.send("customers", customers)
        job = gateway.job("readings", hours(year), file_name="year.csv")
        year[100] += 1
    with platform.series.read() as connection:
        rows = connection.execute(select(*series_changes.c["added", "unchanged", "removed", "withheld"])).all()
    assert sum(len(blob) for row in rows for blob in row) < 120
    assert (count(platform.records, record_changes), count(platform.records, record_confirmations)) == (201, 3)

    tasks.expire_changes(platform)
    assert count(platform.series, series_changes) == 2
    monkeypatch.setattr(tasks, "now", lambda: now() + timedelta(days=31))
    tasks.expire_changes(platform)
    left = [
        count(platform.series, series_changes),
        *(count(platform.records, t) for t in (record_changes, record_confirmations)),
    ]
    assert (left, gateway.get(f"imports/{job.id}")["file_name"]) == ([0, 0, 0], None)
    assert_problem(gateway.client.post(f"/v1/imports/{job.id}/undo"), 409, "conflict", "30 days")


def test_deleted_readings_stay_deleted(each_gateway):
    gateway = each_gateway
    gateway.send("readings", hours([1, 2, 3, 4]))
    later = gateway.job("readings", hours([5, 6, 7, 8]))
    before = version(gateway)
    assert_problem(gateway.client.delete("/v1/meters/m/readings"), 422, "invalid_input", "from")
    assert gateway.client.delete("/v1/meters/m/readings", params={"from": at(0.5), "to": at(3)}).json() == {
        "deleted": 2
    }
    assert (energy(gateway), version(gateway) != before) == ([5, 8], True)
    gateway.undo(later)
    assert energy(gateway) == [1, 4]


def test_a_corrected_zone_gives_what_the_right_one_would_have(each_gateway):
    gateway = each_gateway
    clock = [f"2025-03-{29 + hour // 24} {hour % 24:02}:00" for hour in range(48) if hour != 26]  # Paris skips 02:00
    file = "\n".join(["time,kwh", *(f"{time},{1 + n % 5}" for n, time in enumerate(clock))])
    imported = gateway.job("readings", file, meter_id="m", timezone="UTC")
    gateway.send("readings", file, meter_id="right", timezone="Europe/Paris")
    wrong = gateway.get("meters/m/readings")["items"]
    correction = correct(gateway, timezone="Europe/Paris")
    assert (correction.result["intervals"], correction.result["left_out"]) == (47, 0)
    right = [row | {"meter_id": "m"} for row in gateway.get("meters/right/readings")["items"]]
    assert gateway.get("meters/m/readings")["items"] == right
    again = gateway.client.post("/v1/meters/m/timezone-corrections", json={"timezone": "Europe/Paris"})
    assert_problem(again, 422, "invalid_input", "read_as")
    gateway.undo(correction)
    assert gateway.get("meters/m/readings")["items"] == wrong
    correct(gateway, timezone="Europe/Paris")
    gateway.undo(imported)
    assert energy(gateway) == []


def test_readings_that_were_moved_and_then_deleted_do_not_come_back(gateway):
    gateway.send("readings", hours([1, 2, 3, 4]), timezone="UTC")
    correction = correct(gateway, timezone="Europe/Athens")
    gateway.client.delete("/v1/meters/m/readings", params={"from": at(-2), "to": at(-1)})
    gateway.undo(correction)
    assert energy(gateway) == [2, 3, 4]


def test_a_correction_that_is_asked_for_twice_moves_readings_once(gateway):
    gateway.send("readings", hours([1, 2]), timezone="UTC")
    gateway.client.post("/v1/meters/m/timezone-corrections", json={"timezone": "Asia/Tokyo"})
    assert correct(gateway, timezone="Asia/Tokyo").error.code == "conflict"
    assert gateway.get("meters/m/readings")["items"][0]["start"] == "2025-01-15T00:00:00+09:00"
